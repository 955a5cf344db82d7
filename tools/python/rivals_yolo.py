"""Times YOLO11n from its file to a first result, and over a folder of photos, beside the rivals."""

import copy
import statistics
import sys
import time
from pathlib import Path

import torch
from common import call_wick
from originals import ultralytics
from PIL import Image
from rivals_training import HERE, output_of
from rivals_utilities import race_yolo_utilities
from seeded_models import for_deployment, seeded

PHOTO = Path("/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg")
PHOTOS = 60


def race_first_result(wick: Path, checkpoint: Path, onnx: Path, threads: int, rounds: int) -> None:
    runs: dict[str, list[tuple[float, ...]]] = {"onnxruntime": [], "openvino": [], "Wick": []}
    for _ in range(rounds):
        for package in ("onnxruntime", "openvino"):
            figures = output_of(sys.executable, HERE / "first_result.py", package, onnx, threads).split()
            runs[package].append(tuple(map(float, figures)))
        runs["Wick"].append(tuple(map(float, output_of(wick.with_name("first_result"), checkpoint, threads).split())))
    print(f"\nLoad, compile and first result of YOLO11n on {threads} threads; a rival's memory is less its Python\n")
    print("| Runtime | ms | Peak MB |\n|---|---|---|")
    for name, figures_of_runs in runs.items():
        ms, megabytes = (statistics.median(column) for column in zip(*figures_of_runs, strict=True))
        print(f"| {name} | {ms:.0f} | {megabytes:.0f} |", flush=True)


def race_folder(wick: Path, checkpoint: Path, folder: Path, threads: int, rounds: int) -> None:
    folder.mkdir()
    for index in range(PHOTOS):
        Image.open(PHOTO).resize((1280, 960)).rotate(index).save(folder / f"{index}.jpg", quality=90)
    model = ultralytics().YOLO(checkpoint)
    model(PHOTO)
    torch.set_num_threads(threads)
    turns = []
    for _ in range(rounds):
        start = time.perf_counter()
        model(folder)
        between = time.perf_counter()
        call_wick(wick, "predict", checkpoint, folder, "--threads", threads)
        turns.append((PHOTOS / (between - start), PHOTOS / (time.perf_counter() - between)))
    theirs, ours = (statistics.median(side) for side in zip(*turns, strict=True))
    print(f"\nPhotos of 1280 by 960 a second, from files to boxes: Ultralytics {theirs:.1f} once warm, ", end="")
    print(f"wick predict {ours:.1f} with its start, {ours / theirs:.2f}x")


def race_yolo(wick: Path, folder: Path, threads: int, rounds: int) -> None:
    model, checkpoint, onnx = seeded("yolo11n"), folder / "first.pt", folder / "first.onnx"
    torch.save({"model": copy.deepcopy(model).half(), "train_args": {}}, checkpoint)
    torch.onnx.export(for_deployment(model), (torch.rand(1, 3, 640, 640),), onnx, verbose=False, external_data=False)
    race_first_result(wick, checkpoint, onnx, threads, rounds)
    race_folder(wick, checkpoint, folder / "photos", threads, rounds)
    race_yolo_utilities(wick, folder, threads)
    print(f"\nMedian ms of YOLO11n through each interface on {threads} threads; Predictor's frame is twice as wide\n")
    print(output_of(wick.with_name("interfaces"), checkpoint, threads))
    print("\nMedian / p99 ms of one caller of YOLO11n at 160, on one thread\n")
    print(output_of(wick.with_name("serving"), checkpoint, 160, 100))
