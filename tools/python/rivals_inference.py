"""Times compiled inference: of the usual networks, and of the same as ONNX files."""

import argparse
import math
from pathlib import Path

import torch
from matplotlib import rc_context
from matplotlib.figure import Figure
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


def draw(ratios: dict[tuple[str, str, int], float], file: Path) -> None:
    """A bar for each model, dtype and thread count, and a mark at each target."""
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    names, dtypes, threads = (list(dict.fromkeys(parts)) for parts in zip(*ratios, strict=True))
    panels = figure.subplots(1, len(dtypes), sharex=True, sharey=True, squeeze=False)[0]
    for axes, dtype in zip(panels, dtypes, strict=True):
        height = 0.8 / len(threads)
        for index, count in enumerate(threads):
            places = [row - 0.4 + (index + 0.5) * height for row in range(len(names))]
            axes.barh(places, [ratios[name, dtype, count] for name in names], height, label=f"{count} thread(s)")
        targets = [TARGETS.get(name, {}).get(dtype, math.nan) for name in names]
        axes.plot(targets, range(len(names)), "k|", markersize=20, markeredgewidth=2, label="target")
        axes.axvline(1, color="grey", linewidth=1)
        axes.set(title=dtype, xlabel="speed over the fastest rival", ylim=(len(names) - 0.5, -0.5))
        axes.set_yticks(range(len(names)), names)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", labelspacing=1.2)
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, metadata={"Creator": None, "Date": None})


def race_inference(arguments: argparse.Namespace, folder: Path) -> None:
    print(f"\nInference on {arguments.shape or 'one image of the usual size'}; median ms\n")
    print(f"| Model | Dtype | Threads | {' | '.join(RIVALS)} | Wick eager | Wick | Over the fastest rival | Target |")
    print("|---" * (len(RIVALS) + 7) + "|")
    ratios = {}
    for name in arguments.models:
        shape = tuple(map(int, arguments.shape.split(","))) if arguments.shape else usual_shape(name)
        source, onnx = write_files(name, shape, folder)
        ours = {"Wick eager": [*source, "--eager"], "Wick": source}
        for dtype in arguments.dtypes:
            rivals = [rival for rival in RIVALS if dtype == "f32" or rival != "ONNX Runtime"]  # which has no bf16
            for threads in arguments.threads:
                ms = race(arguments, Case(name, shape, threads, onnx, dtype), rivals, ours)
                cells = " | ".join(f"{ms[runtime]:.2f}" if runtime in ms else "" for runtime in [*RIVALS, *ours])
                ratio = ratios[name, dtype, threads] = min(ms[rival] for rival in rivals) / ms["Wick"]
                target = f"{TARGETS[name][dtype]}x" if name in TARGETS else ""
                print(f"| {name} | {dtype} | {threads} | {cells} | {ratio:.2f}x | {target} |", flush=True)
    if arguments.chart:
        draw(ratios, arguments.chart)
