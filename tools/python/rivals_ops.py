"""Times single ops beside PyTorch: small and large, contiguous and not, forward and backward."""

import math
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

SIDES = (8, 1024)
LAYOUTS = ("contiguous", "transposed")
SLOW = 1.25
ROUNDS = 3

# Until the other side's idle threads have stopped spinning.
PAUSE_SECONDS = 0.004


def operands(side: int, layout: str) -> dict[str, Any]:
    """As op_times.cpp has them."""

    def matrix(values: torch.Tensor) -> torch.Tensor:
        return values.t() if layout == "transposed" else values

    a, index, edge = matrix(torch.randn(side, side)), matrix(torch.randint(side, (side, side))), max(side // 16, 4)
    image_format = torch.channels_last if layout == "transposed" else torch.contiguous_format
    leaves = {
        "a": a,
        "b": torch.randn(side, side),
        "p": matrix(torch.rand(side, side) * 0.8 + 0.1),
        "row": torch.randn(side),
        "half": a.half(),
        "brain": a.bfloat16(),
        "wide": a.double(),
        "images": torch.randn(4, edge, edge, edge).contiguous(memory_format=image_format),
        "filters": torch.randn(edge, edge, 3, 3),
        "grid": torch.rand(4, edge, edge, 2) * 2 - 1,
        "heads": torch.randn(edge, 2 * edge, edge),
    }
    whole = {"mask": a > 0, "index": index, "bytes": index.byte(), "picks": torch.randint(side, (side,))}
    lists = {"pair": [a, leaves["b"]], "length": (side,), "last": (1,), "margins": (1, 1, 1, 1)}
    dtypes = {"f16": torch.float16, "f32": torch.float32, "i64": torch.int64}
    return {**whole, **lists, **dtypes, **leaves, "leaves": [leaf.requires_grad_() for leaf in leaves.values()]}


def least_nanoseconds(work: Callable[[], object]) -> float:
    end, times = time.perf_counter() + 0.004, list[int]()
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter_ns()
        work()
        times.append(time.perf_counter_ns() - start)
    return min(times)


def time_pytorch(text: str, names: dict[str, Any]) -> tuple[float, float]:
    op = eval(f"lambda: {text}", names)
    result = op()
    result = result[0] if isinstance(result, tuple) else result
    seed = torch.ones_like(result)

    def gradient() -> None:
        for leaf in names["leaves"]:
            leaf.grad = None
        result.backward(seed, retain_graph=True)

    backward = least_nanoseconds(gradient) if result.requires_grad else 0
    with torch.no_grad():
        return least_nanoseconds(op), backward


def race_form(wick: Path, side: int, layout: str, threads: int, only: list[str] | None) -> dict[str, list[float]]:
    """PyTorch's and Wick's nanoseconds for each op and pass."""
    names = {**vars(torch), **vars(functional), **operands(side, layout)}
    names["dropout"] = functional.dropout
    command = [str(wick.with_name("op_times")), str(side), layout, str(threads)]
    times: dict[str, list[float]] = {}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ours:
        assert ours.stdin is not None and ours.stdout is not None
        texts = [line.strip() for line in iter(ours.stdout.readline, "\n")]
        for number, text in list(enumerate(texts)) * ROUNDS:
            if only and not any(part in text for part in only):
                continue
            theirs = time_pytorch(text, names)
            time.sleep(PAUSE_SECONDS)
            print(number, file=ours.stdin, flush=True)
            own = map(float, ours.stdout.readline().split())
            for name, *pair in zip((text, f"{text}, backward"), theirs, own, strict=True):
                if all(pair):
                    times[name] = list(map(min, pair, times.get(name, [math.inf, math.inf])))
    return times


def race_ops(wick: Path, threads: int, only: list[str] | None) -> None:
    torch.set_num_threads(threads)
    print(f"\nSingle ops on {threads} threads, over PyTorch from Python; least of several calls\n")
    print("| Side | Layout | Cases | Geometric mean | More than 25% slower |\n" + "|---" * 5 + "|")
    slow = []
    for side in SIDES:
        for layout in LAYOUTS:
            times = race_form(wick, side, layout, threads, only)
            behind = [(ours / theirs, name, ours) for name, (theirs, ours) in times.items() if ours > SLOW * theirs]
            mean = statistics.geometric_mean(theirs / ours for theirs, ours in times.values())
            print(f"| {side} | {layout} | {len(times)} | {mean:.2f}x | {len(behind)} |", flush=True)
            slow += [(ratio, f"{name}, {side}, {layout}: {ours / 1e3:.0f} us") for ratio, name, ours in behind]
    for ratio, label in sorted(slow, reverse=True):
        print(f"{ratio:.2f} times as long: {label}")
