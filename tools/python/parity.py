"""Compares Wick's models, training and utilities with their Python originals."""

import copy
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from common import Result, argument_parser, calibrated, call_wick
from parity_bf16 import Bf16Comparison
from parity_onnx import OnnxComparison
from parity_training import TrainingComparison
from parity_utilities import UtilityComparison
from parity_yolo import YoloComparison
from PIL import Image, ImageOps
from safetensors.torch import load_file, save_file
from seeded_models import seeded
from torch.utils.flop_counter import FlopCounterMode

PHOTO = Path("/usr/share/matplotlib/mpl-data/sample_data/grace_hopper.jpg")
LOGIT_TOLERANCE = 1e-4
SCORE_TOLERANCE = 0.01
TIMM_MODELS = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]
TRANSFORMERS_MODELS = ["microsoft/resnet-50", "google/vit-base-patch16-224"]
BUILT_IN_MODELS = ["resnet18", "resnet34", "resnet50", "resnet101", "resnext50_32x4d", "wide_resnet50_2"]


def logits_of(model: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        is_vit = isinstance(model, transformers.ViTForImageClassification)
        output = model(images, interpolate_pos_encoding=True) if is_vit else model(images)
    logits: torch.Tensor = getattr(output, "logits", output)
    return logits


class Comparison:
    def __init__(self, wick: Path, folder: Path) -> None:
        self.wick = wick
        self.folder = folder
        self.isas: list[str] = call_wick(wick, "env")["cpu.available_isas"].split()

    def logits(
        self, title: str, model: torch.nn.Module, source: list[object], images: torch.Tensor
    ) -> Iterator[Result]:
        """The worst relative L2 error over the instruction sets, compiled and eager."""
        expected = logits_of(copy.deepcopy(model).double(), images.double())
        given, produced = self.folder / "input.safetensors", self.folder / "output.safetensors"
        save_file({"images": images.contiguous()}, given)
        errors = []
        for isa in self.isas:
            for mode in ([], ["--eager"]):
                env = os.environ | {"WICK_CPU_ISA": isa}
                call_wick(self.wick, "run", *source, "--input", given, "--output", produced, *mode, env=env)
                errors.append((load_file(produced)["output0"] - expected).norm() / expected.norm())
        yield f"{title} {list(images.shape)}: logits", float(torch.stack(errors).max()), LOGIT_TOLERANCE

    def counts(self, title: str, model: torch.nn.Module, source: list[object]) -> Iterator[Result]:
        with FlopCounterMode(display=False) as counter:
            logits_of(model, torch.zeros(1, 3, 224, 224))
        info = call_wick(self.wick, "info", *source, "--shape", "1,3,224,224")
        yield f"{title}: FLOPs", abs(round(info["gflops"] * 1e9) - counter.get_total_flops()), 0
        yield f"{title}: parameters", abs(info["parameters"] - sum(p.numel() for p in model.parameters())), 0

    def top_classes(self, source: str, photo: Path, expected: list[tuple[Any, float]], key: str) -> Iterator[Result]:
        found = call_wick(self.wick, "predict", source, photo)[0]["predictions"]
        pairs = list(zip(found, expected, strict=True))
        yield f"{source} {photo.name}: top-5 classes", sum(ours[key] != name for ours, (name, _) in pairs), 0
        difference = max(abs(ours["score"] - score) for ours, (_, score) in pairs)
        yield f"{source} {photo.name}: scores", difference, SCORE_TOLERANCE

    def photos(self) -> list[Path]:
        """The sample photo, and forms of it that take other paths through decoding and resizing."""
        photo = Image.open(PHOTO)
        sideways = Image.Exif()
        sideways[0x0112] = 6
        photo.rotate(90, expand=True).save(self.folder / "sideways.jpg", exif=sideways, progressive=True, quality=95)
        photo.convert("CMYK").save(self.folder / "cmyk.jpg", quality=95)
        photo.resize((151, 97)).convert("P").save(self.folder / "small palette.png")
        photo.resize((3001, 2000)).convert("L").save(self.folder / "large grey.png")
        return [PHOTO, *sorted([*self.folder.glob("*.jpg"), *self.folder.glob("*.png")])]

    def hub_models(self) -> Iterator[Result]:
        photos = self.photos()
        for name in TRANSFORMERS_MODELS:
            # PyTorch's counter does not see the products of its fused attention on a CPU.
            settings = {"attn_implementation": "eager"}
            pipeline = transformers.pipeline("image-classification", model=name, device="cpu", model_kwargs=settings)
            for photo in photos:
                labels = [(entry["label"], entry["score"]) for entry in pipeline(str(photo))]
                yield from self.top_classes(name, photo, labels, "label")
            images = torch.cat([pipeline.preprocess(str(photo))["pixel_values"] for photo in photos[:3]])
            for batch in (images[:1], images[:, :, :96, :160]):
                yield from self.logits(name, pipeline.model, [name], batch)
            yield from self.counts(name, pipeline.model, [name])

        for name in TIMM_MODELS:
            model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
            transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
            batch = torch.stack([transform(ImageOps.exif_transpose(Image.open(p)).convert("RGB")) for p in photos])
            for photo, scores in zip(photos, logits_of(model, batch).softmax(1), strict=True):
                classes = [(int(index), float(scores[index])) for index in scores.topk(5).indices]
                yield from self.top_classes(name, photo, classes, "class")
            yield from self.logits(name, model, [name], batch[:1])
            yield from self.logits(name, model, [name], batch)

    def seeded_models(self) -> Iterator[Result]:
        for name in BUILT_IN_MODELS:
            model = seeded(name)
            save_file(model.state_dict(), self.folder / "weights.safetensors")
            source: list[object] = [name, "--weights", self.folder / "weights.safetensors"]
            yield from self.logits(name, model, source, torch.randn(2, 3, 131, 158))
            yield from self.counts(name, model, source)

        torch.manual_seed(0)
        vit = torchvision.models.vit_b_32().eval()
        torch.nn.init.normal_(vit.heads.head.weight, 0, 0.02)
        torch.save(vit.state_dict(), self.folder / "vit.pt")
        yield from self.logits(
            "vit_b_32", vit, ["vit_b_32", "--weights", self.folder / "vit.pt"], torch.randn(1, 3, 224, 224)
        )

        for layer_type in ("basic", "bottleneck"):
            config = transformers.ResNetConfig(
                layer_type=layer_type,
                embedding_size=24,
                hidden_sizes=[40, 72, 136],
                depths=[2, 1, 3],
                downsample_in_first_stage=True,
                downsample_in_bottleneck=True,
                num_labels=7,
            )
            saved: Any = calibrated(transformers.ResNetForImageClassification(config))
            saved.save_pretrained(self.folder / layer_type, max_shard_size="200KB")
            title = f"sharded transformers ResNet, {layer_type}"
            yield from self.logits(title, saved, [self.folder / layer_type], torch.randn(3, 3, 97, 120))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["inference", "bf16", "training", "utilities", "yolo", "onnx"])
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        comparison = Comparison(arguments.wick, Path(folder))
        parts = {
            "inference": [comparison.hub_models(), comparison.seeded_models()],
            "bf16": [Bf16Comparison(arguments.wick, Path(folder)).all()],
            "training": [TrainingComparison(arguments.wick, Path(folder)).all()],
            "utilities": [UtilityComparison(arguments.wick, Path(folder)).all()],
            "onnx": [OnnxComparison(arguments.wick, Path(folder)).all()],
            "yolo": [YoloComparison(arguments.wick, Path(folder)).all()],
        }
        for results in parts.get(arguments.only, [part for group in parts.values() for part in group]):
            for title, difference, limit in results:
                outcomes.append(difference <= limit)
                print(
                    f"{'ok  ' if outcomes[-1] else 'FAIL'} {title} off by {difference:.2g} (limit {limit:.2g})",
                    flush=True,
                )
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
