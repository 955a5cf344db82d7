"""Times ONNX files of other families, scales and sizes than those that the kernels were tuned on."""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
from common import example_inputs
from onnx_exports import CACHE, Sentences, UNet, from_timm, seeded
from racing import Case, race
from seeded_models import for_deployment
from seeded_models import seeded as seeded_yolo

Build = Callable[[], torch.nn.Module]


def yolo(name: str) -> Build:
    return lambda: for_deployment(seeded_yolo(name))


def bert() -> torch.nn.Module:
    return Sentences("google-bert/bert-base-uncased")


IMAGE = (1, 3, 224, 224)
CASES: list[tuple[str, Build, tuple[int, ...]]] = [
    ("yolo11s", yolo("yolo11s"), (1, 3, 640, 640)),
    ("yolov8m", yolo("yolov8m"), (1, 3, 352, 608)),
    ("yolo12n", yolo("yolo12n"), (1, 3, 416, 416)),
    ("yolov5n", yolo("yolov5n"), (8, 3, 320, 320)),
    ("resnet34", seeded("resnet34"), (32, 3, 112, 112)),
    ("resnext50_32x4d", seeded("resnext50_32x4d"), IMAGE),
    ("densenet121", seeded("densenet121"), IMAGE),
    ("regnet_y_800mf", seeded("regnet_y_800mf"), (1, 3, 211, 333)),
    ("mobilenet_v2_1.3", seeded("mobilenet_v2", width_mult=1.3), (8, 3, 193, 193)),
    ("shufflenet_v2_x1_0", seeded("shufflenet_v2_x1_0"), IMAGE),
    ("efficientnet_b2", from_timm("efficientnet_b2"), (1, 3, 260, 260)),
    ("convnext_tiny", from_timm("convnext_tiny"), IMAGE),
    ("inception_v3", from_timm("inception_v3"), (1, 3, 299, 299)),
    ("unet_odd_widths", lambda: UNet((3, 19, 38, 76)), (1, 3, 200, 312)),
    ("bert", bert, (1, 16)),
    ("bert", bert, (1, 128)),
    ("bert", bert, (1, 512)),
]
# ONNX Runtime cannot be held to AVX2, so these run against OpenVINO alone.
AVX2_CASES: list[tuple[str, Build, tuple[int, ...]]] = [
    ("yolo11n", yolo("yolo11n"), (1, 3, 640, 640)),
    ("resnet50", seeded("resnet50"), IMAGE),
    ("bert", bert, (1, 128)),
]


def exported(name: str, build: Build, shape: tuple[int, ...]) -> Path:
    file = CACHE / "wide" / f"{name}-{'x'.join(map(str, shape))}.onnx"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        example, unfinished = tuple(map(torch.from_numpy, example_inputs(shape))), file.with_suffix(".part")
        torch.onnx.export(build().eval(), example, unfinished, dynamo=False, opset_version=17)
        unfinished.rename(file)
    return file


def race_wide(arguments: argparse.Namespace, names: list[str] | None) -> None:
    threads = arguments.threads[-1]
    print(f"\nOther networks in f32 on {threads} threads; median ms\n")
    print("| Model | Input | ONNX Runtime | OpenVINO | Wick | Over the fastest rival |\n" + "|---" * 6 + "|")
    for cases, rivals in ((CASES, ["ONNX Runtime", "OpenVINO"]), (AVX2_CASES, ["OpenVINO"])):
        for name, build, shape in (case for case in cases if names is None or case[0] in names):
            case = Case(name, shape, threads, exported(name, build, shape), only_avx2=cases is AVX2_CASES)
            ms = race(arguments, case, rivals, {"Wick": [case.onnx]})
            cells = " | ".join(f"{ms[key]:.2f}" if key in ms else "" for key in ("ONNX Runtime", "OpenVINO", "Wick"))
            label = f"{name}{', AVX2' if case.only_avx2 else ''} | {' x '.join(map(str, shape))}"
            print(f"| {label} | {cells} | {min(ms[rival] for rival in rivals) / ms['Wick']:.2f}x |", flush=True)
