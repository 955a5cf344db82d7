"""Times compiled inference: of the usual networks, and of the same as ONNX files."""

import argparse
from pathlib import Path

import torch
from onnx_exports import EXPORTERS, NETWORKS, exported
from racing import RIVALS, Case, race
from safetensors.torch import save_file
from seeded_models import for_deployment, seeded, usual_shape
from trained_yolo import checkpoint

# Over the fastest rival.
TARGETS = {
    "yolo11n": {"f32": 1.6, "bf16": 1.5},
    "yolov8n": {"f32": 2.0, "bf16": 1.6},
    "yolo26n": {"f32": 1.5, "bf16": 1.5},
    "resnet18": {"f32": 1.8, "bf16": 1.4},
    "resnet50": {"f32": 1.3, "bf16": 1.15},
    "mobilenet_v3_large": {"f32": 1.3, "bf16": 1.2},
    "vit_b_16": {"f32": 1.05, "bf16": 1.1},
}
MODELS = list(TARGETS)


def race_imported(arguments: argparse.Namespace) -> None:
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


def write_files(name: str, shape: tuple[int, ...], folder: Path) -> tuple[list[object], Path]:
    """How Wick opens the model, and its ONNX file."""
    model = seeded(name)
    weights, onnx = folder / f"{name}.safetensors", folder / f"{name}.onnx"
    if hasattr(model, "save_pretrained"):  # which gives the keys of its files
        weights = folder / name / "model.safetensors"
        type(model).save_pretrained(model, weights.parent)
    else:
        save_file(model.state_dict(), weights)
    torch.onnx.export(for_deployment(model), (torch.rand(shape),), onnx, verbose=False)
    is_built_in = not name.startswith("mobilenet")
    return [name, "--weights", weights] if is_built_in else [onnx], onnx


def race_inference(arguments: argparse.Namespace, folder: Path) -> None:
    print(f"\nInference on {arguments.shape or 'one image of the usual size'}; median ms\n")
    print(f"| Model | Dtype | Threads | {' | '.join(RIVALS)} | Wick eager | Wick | Over the fastest rival | Target |")
    print("|---" * (len(RIVALS) + 7) + "|")
    for name in arguments.models:
        shape = tuple(map(int, arguments.shape.split(","))) if arguments.shape else usual_shape(name)
        source, onnx = write_files(name, shape, folder)
        ours = {"Wick eager": [*source, "--eager"], "Wick": source}
        for dtype in arguments.dtypes:
            rivals = [rival for rival in RIVALS if dtype == "f32" or rival != "ONNX Runtime"]  # which has no bf16
            for threads in arguments.threads:
                ms = race(arguments, Case(name, shape, threads, onnx, dtype), rivals, ours)
                cells = " | ".join(f"{ms[runtime]:.2f}" if runtime in ms else "" for runtime in [*RIVALS, *ours])
                ratio = min(ms[rival] for rival in rivals) / ms["Wick"]
                target = f"{TARGETS[name][dtype]}x" if name in TARGETS else ""
                print(f"| {name} | {dtype} | {threads} | {cells} | {ratio:.2f}x | {target} |", flush=True)
