"""Times Wick beside PyTorch, ONNX Runtime and OpenVINO: the same weights, shape, precision and threads, in turns."""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import onnxruntime
import openvino
import torch
from common import argument_parser, call_wick, example_inputs
from rivals_training import race_compilers, race_ranks, race_small_op, race_steps
from rivals_utilities import race_utilities
from rivals_yolo import race_yolo
from safetensors.torch import save_file
from seeded_models import for_deployment, seeded, usual_shape

MODELS = ["resnet18", "resnet50", "yolo11n", "yolov8n", "yolo26n", "vit_b_16"]
WARM_UP_RUNS = 5

# Long enough for every runtime's idle threads to stop spinning.
PAUSE_SECONDS = 0.25


@dataclass(frozen=True)
class Case:
    model: str
    shape: tuple[int, ...]
    threads: int
    onnx: Path


Forward = Callable[[], object]


def start_pytorch(case: Case) -> Forward:
    torch.set_num_threads(case.threads)
    model = for_deployment(seeded(case.model)).to(memory_format=torch.channels_last)
    image = torch.from_numpy(example_inputs(case.shape)[0]).contiguous(memory_format=torch.channels_last)
    return torch.inference_mode()(lambda: model(image))


def start_onnxruntime(case: Case) -> Forward:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = case.threads
    session = onnxruntime.InferenceSession(case.onnx, options, providers=["CPUExecutionProvider"])
    inputs = {own.name: value for own, value in zip(session.get_inputs(), example_inputs(case.shape), strict=True)}
    return lambda: session.run(None, inputs)


def start_openvino(case: Case) -> Forward:
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": case.threads}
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
    bench = ["bench", "--shape", case.shape, "--threads", case.threads, "--runs", arguments.runs]
    times: dict[str, list[float]] = {name: [] for name in [*rivals, *ours]}
    with ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = {rival: stack.enter_context(ProcessPoolExecutor(1, spawn)) for rival in rivals}
        for _ in range(arguments.rounds):
            for rival, process in processes.items():
                times[rival].append(process.submit(time_rival, rival, case, arguments.runs).result())
                time.sleep(PAUSE_SECONDS)
            for name, source in ours.items():
                times[name].append(call_wick(arguments.wick, *bench, *source)["median_ms"])
    return {name: statistics.median(values) for name, values in times.items()}


def race_imported(arguments: argparse.Namespace) -> None:
    from onnx_exports import EXPORTERS, NETWORKS, exported  # slow to import, and the rivals' processes need none of it
    from trained_yolo import checkpoint

    threads = arguments.threads[-1]
    print(f"\nONNX files in f32 on {threads} threads; median ms\n")
    print("| Model | Export | ONNX Runtime | Wick | Ratio | Wick without ONNX |\n" + "|---" * 6 + "|")
    for name in (name for name in NETWORKS if arguments.models == MODELS or name in arguments.models):
        for kind in EXPORTERS:
            network, file = NETWORKS[name], exported(name, kind)
            ours: dict[str, list[object]] = {"Wick": [file]}
            if name.startswith("yolo"):
                ours["native"] = [checkpoint(name), *(["--nms-free"] if name.startswith("yolo26") else [])]
            elif network.native:
                ours["native"] = [network.native]
            ms = race(arguments, Case(name, network.usual, threads, file), ["ONNX Runtime"], ours)
            cells = f"{ms['ONNX Runtime']:.2f} | {ms['Wick']:.2f} | {ms['ONNX Runtime'] / ms['Wick']:.2f}x"
            native = f"{ms['native']:.2f}" if "native" in ms else ""
            print(f"| {name} | {kind} | {cells} | {native} |", flush=True)


def race_inference(arguments: argparse.Namespace, folder: Path) -> None:
    print(f"\nInference in f32 on {arguments.shape or 'one image of the usual size'}; median ms\n")
    print(f"| Model | Threads | {' | '.join(RIVALS)} | Wick eager | Wick | Over the fastest rival |")
    print("|---" * (len(RIVALS) + 5) + "|")
    for name in arguments.models:
        model = seeded(name)
        weights, onnx = folder / f"{name}.safetensors", folder / f"{name}.onnx"
        shape = tuple(map(int, arguments.shape.split(","))) if arguments.shape else usual_shape(name)
        if hasattr(model, "save_pretrained"):  # which gives the keys of its files
            weights = folder / name / "model.safetensors"
            type(model).save_pretrained(model, weights.parent)
        else:
            save_file(model.state_dict(), weights)
        torch.onnx.export(for_deployment(model), (torch.rand(shape),), onnx, verbose=False)
        for threads in arguments.threads:
            source: list[object] = [name, "--weights", weights]
            ours = {"Wick eager": [*source, "--eager"], "Wick": source}
            ms = race(arguments, Case(name, shape, threads, onnx), list(RIVALS), ours)
            cells = " | ".join(f"{value:.2f}" for value in ms.values())
            print(
                f"| {name} | {threads} | {cells} | {min(ms[rival] for rival in RIVALS) / ms['Wick']:.2f}x |", flush=True
            )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--only", choices=["inference", "onnx", "training", "ranks", "small-op", "compiler", "utilities", "yolo"]
    )
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="training and utilities take the last")
    parser.add_argument("--shape", help="by default each model's own")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=30, help="timed passes per round")
    arguments = parser.parse_args()

    facts = call_wick(arguments.wick, "env")
    versions = ", ".join(f"{package} {version(package)}" for package in ("torch", "onnxruntime", "openvino"))
    print(f"{facts['cpu']} ({facts['cpu.isa']}); {versions}")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "inference"):
            race_inference(arguments, Path(folder))
        if arguments.only in (None, "onnx"):
            race_imported(arguments)
        if arguments.only in (None, "training"):
            race_steps(arguments.wick, arguments.models, arguments.threads[-1], arguments.rounds)
        if arguments.only in (None, "ranks"):
            race_ranks(arguments.wick, Path(folder), arguments.rounds)
        if arguments.only in (None, "small-op"):
            race_small_op(arguments.wick, Path(folder), arguments.rounds)
        if arguments.only in (None, "compiler"):
            race_compilers(Path(folder), arguments.rounds)
        if arguments.only in (None, "utilities"):
            race_utilities(arguments.wick, Path(folder), arguments.threads[-1])
        if arguments.only in (None, "yolo"):
            race_yolo(arguments.wick, Path(folder), arguments.threads[-1], arguments.rounds)


if __name__ == "__main__":
    main()
