"""Times a training step beside PyTorch, and one small op beside LibTorch, in turns."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from common import call_wick

HERE = Path(__file__).parent

# Model, shape, dtype and timed steps per round.
STEPS = [
    ("resnet18", "16,3,224,224", "f32", 6),
    ("resnet18", "64,3,32,32", "f32", 30),
    ("resnet18", "16,3,224,224", "bf16", 6),
    ("yolo11n", "4,3,320,320", "f32", 15),
]


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def race_steps(wick: Path, models: list[str], threads: int, rounds: int) -> None:
    print(f"\nSGD step on {threads} threads; PyTorch's memory is less that of its imports\n")
    print("| Model | Input | Precision | PyTorch, ms | Wick, ms | Ratio | PyTorch, peak MB | Wick, peak MB |")
    print("|---" * 8 + "|")
    for model, shape, dtype, runs in (step for step in STEPS if step[0] in models):
        options = [model, "--shape", shape, "--dtype", dtype, "--threads", threads, "--runs", runs]
        theirs, ours = [], []
        for _ in range(rounds):
            theirs.append(json.loads(output_of(sys.executable, HERE / "pytorch_step.py", *options)))
            ours.append(call_wick(wick, "bench", "--train", *options))
        ms = [statistics.median(run["median_ms"] for run in side) for side in (theirs, ours)]
        mb = [statistics.median(run["peak_mb"] for run in side) for side in (theirs, ours)]
        print(
            f"| {model} | {shape} | {dtype} | {ms[0]:.1f} | {ms[1]:.1f} | {ms[0] / ms[1]:.2f}x",
            f"| {mb[0]:.0f} | {mb[1]:.0f} |",
            flush=True,
        )


def race_ranks(wick: Path, folder: Path, rounds: int) -> None:
    batch = 16
    options = ["resnet18", "--shape", f"{batch},3,224,224", "--dtype", "f32", "--threads", 1, "--runs", 5]
    programs: dict[str, list[object]] = {
        "PyTorch": [sys.executable, HERE / "pytorch_step.py", "--meeting", folder / "meeting"],
        "Wick": [wick, "bench", "--train", "--json"],
    }

    def rate(name: str, ranks: int) -> float:
        (folder / "meeting").unlink(missing_ok=True)
        launch = ["mpirun", "--allow-run-as-root", "-x", "GLOO_SOCKET_IFNAME=lo", "-n", ranks]
        return float(1e3 * batch * ranks / json.loads(output_of(*launch, *programs[name], *options))["median_ms"])

    turns = [{name: (rate(name, 1), rate(name, 2)) for name in programs} for _ in range(rounds)]
    print(f"\nResNet-18's SGD step with {batch} images for each one-thread rank; images a second\n")
    print("| Runtime | One rank | Two ranks | Ratio |\n" + "|---" * 4 + "|")
    for name in programs:
        one, two = (statistics.median(turn[name][side] for turn in turns) for side in (0, 1))
        print(f"| {name} | {one:.1f} | {two:.1f} | {two / one:.2f}x |")


def race_small_op(wick: Path, folder: Path, rounds: int) -> None:
    root, libtorch = Path(torch.__file__).parent, folder / "small_op"
    options = [
        "-std=c++20",
        "-O2",
        "-w",
        "-DWITH_LIBTORCH",
        f"-I{root}/include",
        f"-L{root}/lib",
        f"-Wl,-rpath,{root}/lib",
    ]
    output_of("c++", HERE.parent / "oracle" / "small_op.cpp", "-o", libtorch, *options, "-ltorch_cpu", "-lc10")
    turns = [(float(output_of(libtorch)), float(output_of(wick.with_name("small_op")))) for _ in range(rounds)]
    theirs, ours = (statistics.median(side) for side in zip(*turns, strict=True))
    print(f"\nAdding two tensors of 8 elements: LibTorch {theirs:.0f} ns, Wick {ours:.0f} ns, {theirs / ours:.2f}x")


def race_compilers(folder: Path, rounds: int) -> None:
    root, source = Path(torch.__file__).parent, folder / "includes.cpp"
    includes = {
        "torch/torch.h": [root / "include", root / "include/torch/csrc/api/include"],
        "wick/wick.h": list(HERE.parents[1].glob("*/include")),
    }

    def seconds(header: str) -> float:
        source.write_text(
            f"#include <{header}>\nint main() {{ return int({header.split('/')[0]}::rand({{2}}).numel()); }}"
        )
        start = time.perf_counter()
        output_of(
            "c++", "-std=c++20", "-O2", "-c", source, "-o", folder / "includes.o", *(f"-I{i}" for i in includes[header])
        )
        return time.perf_counter() - start

    turns = [[seconds(header) for header in includes] for _ in range(rounds)]
    theirs, ours = (statistics.median(side) for side in zip(*turns, strict=True))
    print(f"\nCompiling with the main header: LibTorch {theirs:.1f} s, Wick {ours:.1f} s, {theirs / ours:.2f}x")
