"""Compares imported ONNX models with ONNX Runtime."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from common import Result, call_wick, example_inputs
from onnx_exports import EXPORTERS, NETWORKS, exported
from safetensors.numpy import load_file, save_file

TOLERANCE = 1e-4


def l2_error(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected))


def error_of(actual: np.ndarray, expected: np.ndarray, name: str) -> float:
    """A detector's boxes and scores count apart."""
    if actual.shape != expected.shape:
        return float("inf")
    if name == "yolo11n":
        return max(l2_error(actual[:, part], expected[:, part]) for part in (slice(4), slice(4, None)))
    return l2_error(actual, expected)


def selection_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """Near-ties reorder, so the scores count in order, and each row above the cut against its nearest."""
    errors = [l2_error(actual[..., 4], expected[..., 4])]
    for ours, theirs in zip(actual, expected, strict=True):
        clear = ours[ours[:, 4] > theirs[:, 4].min() * (1 + TOLERANCE)]
        nearest = theirs[np.abs(clear[:, None] - theirs).sum(2).argmin(1)]
        errors += [l2_error(clear[:, :4], nearest[:, :4])] if len(clear) else []
    return max(errors)


class OnnxComparison:
    def __init__(self, wick: Path, folder: Path) -> None:
        self.wick, self.folder = wick, folder

    def with_scores_before_selection(self, file: Path) -> Path:
        model = onnx.load(file)
        for node in model.graph.node:
            if node.op_type == "TopK":
                model.graph.output.append(onnx.helper.make_empty_tensor_value_info(node.input[0]))
                onnx.save(model, self.folder / "selecting.onnx")
                return self.folder / "selecting.onnx"
        return file

    def compare(self, name: str, kind: str) -> Result:
        network, source = NETWORKS[name], exported(name, kind)
        file = self.with_scores_before_selection(source)
        session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
        given, produced = self.folder / "input.safetensors", self.folder / "output.safetensors"
        errors = []
        for shape in [network.usual, network.other] if kind == "dynamic" else [network.usual]:
            inputs = {own.name: value for own, value in zip(session.get_inputs(), example_inputs(shape), strict=True)}
            save_file(inputs, given)
            expected = session.run(None, inputs)
            for mode in ([], ["--eager"]):
                call_wick(self.wick, "run", file, "--input", given, "--output", produced, *mode)
                for index, output in enumerate(session.get_outputs()):
                    pair = (load_file(produced)[output.name], expected[index])
                    errors.append(selection_error(*pair) if file != source and index == 0 else error_of(*pair, name))
        return f"{name}, {kind} ONNX: outputs", float(np.max(errors)), TOLERANCE

    def all(self) -> Iterator[Result]:
        for name in NETWORKS:
            for kind in EXPORTERS:
                yield self.compare(name, kind)
