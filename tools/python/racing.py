"""Times Wick and its rivals on one case, in turns."""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from common import call_wick, example_inputs

WARM_UP_RUNS = 2

# Short turns meet the same disturbances.
TURN_MS = 600

# Long enough for every runtime's idle threads to stop spinning.
PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Case:
    model: str
    shape: tuple[int, ...]
    threads: int
    onnx: Path
    dtype: str = "f32"
    only_avx2: bool = False


Forward = Callable[[], object]


def start_pytorch(case: Case) -> Forward:
    import torch
    from seeded_models import for_deployment, seeded

    torch.set_num_threads(case.threads)
    model = for_deployment(seeded(case.model)).to(memory_format=torch.channels_last)
    image = torch.from_numpy(example_inputs(case.shape)[0]).contiguous(memory_format=torch.channels_last)
    if case.dtype == "bf16":
        model, image = model.bfloat16(), image.bfloat16()
    return torch.inference_mode()(lambda: model(image))


def start_onnxruntime(case: Case) -> Forward:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = case.threads
    session = onnxruntime.InferenceSession(case.onnx, options, providers=["CPUExecutionProvider"])
    inputs = {own.name: value for own, value in zip(session.get_inputs(), example_inputs(case.shape), strict=True)}
    return lambda: session.run(None, inputs)


def start_openvino(case: Case) -> Forward:
    if case.only_avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": case.dtype,
        "INFERENCE_NUM_THREADS": case.threads,
    }
    request = openvino.Core().compile_model(case.onnx, "CPU", settings).create_infer_request()
    for index, value in enumerate(example_inputs(case.shape)):
        request.set_input_tensor(index, openvino.Tensor(value))
    return lambda: request.infer(share_outputs=True)


RIVALS = {"PyTorch": start_pytorch, "ONNX Runtime": start_onnxruntime, "OpenVINO": start_openvino}


@cache
def started(rival: str, case: Case) -> Forward:
    return RIVALS[rival](case)


def time_rival(rival: str, case: Case, runs: int) -> float:
    """Median milliseconds, measured as `wick bench` does."""
    forward = started(rival, case)
    times = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        forward()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times[WARM_UP_RUNS:])


def race(
    arguments: argparse.Namespace, case: Case, rivals: list[str], ours: dict[str, list[object]]
) -> dict[str, float]:
    """Each runtime's median over the rounds. Each has a process to itself, as their thread pools would interfere."""
    probe = ["bench", "--shape", case.shape, "--threads", case.threads, "--runs", 1, *next(iter(ours.values()))]
    runs = max(3, min(arguments.runs, int(TURN_MS / call_wick(arguments.wick, *probe)["median_ms"])))
    bench = ["bench", "--shape", case.shape, "--threads", case.threads, "--runs", runs, "--dtype", case.dtype]
    env = os.environ | ({"WICK_CPU_ISA": "avx2"} if case.only_avx2 else {})
    times: dict[str, list[float]] = {name: [] for name in [*rivals, *ours]}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = {rival: stack.enter_context(ProcessPoolExecutor(1, spawn)) for rival in rivals}
        for _ in range(arguments.rounds):
            for rival, process in processes.items():
                times[rival].append(process.submit(time_rival, rival, case, runs).result())
                time.sleep(PAUSE_SECONDS)
            for name, source in ours.items():
                times[name].append(call_wick(arguments.wick, *bench, *source, env=env)["median_ms"])
    return {name: statistics.median(values) for name, values in times.items()}
