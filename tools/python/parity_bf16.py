"""Holds inference in bf16 to twice the error of PyTorch's own autocast."""

import copy
from collections.abc import Callable, Iterator
from pathlib import Path

import timm
import torch
import transformers
from common import Result, call_wick
from onnx_exports import VIT, FirstOutput
from originals import ultralytics
from parity_yolo import Expected, l2_error, leading_outputs, pictures
from PIL import Image
from rivals_yolo import PHOTO
from safetensors.torch import load_file, save_file
from torchvision.transforms.functional import to_tensor
from trained_yolo import checkpoint


class Bf16Comparison:
    def __init__(self, wick: Path, folder: Path) -> None:
        self.wick, self.given, self.produced = wick, folder / "input.safetensors", folder / "output.safetensors"

    def worst(self, source: object, images: torch.Tensor, error: Callable[[torch.Tensor], float]) -> float:
        """Of compiled and eager."""
        save_file({"images": images}, self.given)
        errors = []
        for mode in ([], ["--eager"]):
            call_wick(
                self.wick, "run", source, "--input", self.given, "--output", self.produced, "--dtype", "bf16", *mode
            )
            errors.append(error(load_file(self.produced)["output0"]))
        return max(errors)

    def classifier(self, name: str, model: torch.nn.Module) -> Result:
        photo = Image.open(PHOTO).resize((224, 224))
        images = torch.stack([to_tensor(photo.rotate(angle)) for angle in range(0, 360, 45)]) * 4 - 2
        with torch.no_grad():
            expected = copy.deepcopy(model).eval().double()(images.double())
            with torch.autocast("cpu"):
                limit = 2 * l2_error(model.eval()(images), expected)
        return f"{name} in bf16: logits", self.worst(name, images, lambda logits: l2_error(logits, expected)), limit

    def detector(self, name: str) -> Result:
        model, images = ultralytics().YOLO(checkpoint(name)).model.float().eval(), pictures(2, 320, 320)
        expected = Expected(model, images)
        with torch.autocast("cpu"):
            limit = 2 * expected.error(leading_outputs(model, images))
        return (
            f"{name} in bf16: raw outputs",
            self.worst(checkpoint(name), images, lambda x: expected.error([x])),
            limit,
        )

    def all(self) -> Iterator[Result]:
        for name in ("timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"):
            yield self.classifier(name, timm.create_model(f"hf-hub:{name}", pretrained=True))
        for name in ("microsoft/resnet-50", VIT):
            yield self.classifier(name, FirstOutput(transformers.AutoModelForImageClassification.from_pretrained(name)))
        yield from map(self.detector, ("yolov8n", "yolo11n", "yolo26n"))
