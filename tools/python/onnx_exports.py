"""ONNX files as their users export them. That takes minutes, so they are kept in the user's cache."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from common import calibrated, example_inputs
from originals import ultralytics
from torch import nn
from trained_yolo import CACHE as YOLO_CACHE
from trained_yolo import checkpoint

CACHE = YOLO_CACHE.with_name(f"onnx-{torch.__version__}")


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (3, 32, 64, 128, 256)) -> None:
        super().__init__()

        def block(given: int, width: int) -> nn.Module:
            pair = (torchvision.ops.Conv2dNormActivation(channels, width) for channels in (given, width))
            return nn.Sequential(*pair)

        self.down = nn.ModuleList(map(block, widths, widths[1:]))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2:0:-1])
        self.up = nn.ModuleList(block(2 * width, width) for width in widths[-2:0:-1])
        self.head = nn.Conv2d(widths[1], 2, 1)

    def forward(self, x: torch.Tensor) -> Any:
        skips: list[torch.Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for enlarge, block, skip in zip(self.enlarge, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, enlarge(x)], 1))
        return self.head(x)


class FirstOutput(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> Any:
        return next(iter(self.model(x).values()))


class Sentences(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def seeded(name: str, **options: Any) -> Callable[[], nn.Module]:
    return lambda: calibrated(torchvision.models.get_model(name, **options), torch.rand(4, 3, 224, 224))


def from_timm(name: str) -> Callable[[], nn.Module]:
    return lambda: calibrated(timm.create_model(name), torch.rand(4, 3, 224, 224))


@dataclass(frozen=True)
class Network:
    build: Callable[[], nn.Module] | None  # None for Ultralytics' own exporter
    usual: tuple[int, ...] = (1, 3, 224, 224)
    other: tuple[int, ...] = (3, 3, 160, 192)  # for the dynamic export
    native: str | None = None  # the same model as Wick opens it without ONNX


VIT, SAME_SIZE = "google/vit-base-patch16-224", (2, 3, 224, 224)
NETWORKS = {
    "yolo11n": Network(None, (1, 3, 640, 640)),
    "yolo26n": Network(None, (1, 3, 640, 640)),
    "rtdetr-l": Network(None, (1, 3, 640, 640), (2, 3, 320, 320)),
    "resnet50": Network(lambda: timm.create_model("resnet50.a1_in1k", pretrained=True), native="resnet50"),
    "mobilenet_v3_large": Network(seeded("mobilenet_v3_large")),
    "vit": Network(
        lambda: FirstOutput(transformers.ViTForImageClassification.from_pretrained(VIT)), other=SAME_SIZE, native=VIT
    ),
    "swin_t": Network(seeded("swin_t"), other=SAME_SIZE),
    "unet": Network(lambda: calibrated(UNet()), (1, 3, 256, 256)),
    "minilm": Network(lambda: Sentences("sentence-transformers/all-MiniLM-L6-v2"), (1, 128), (3, 37)),
}
# How PyTorch's exporters are called: the older one at the oldest opset that it can, and the newer at its default.
EXPORTERS: dict[str, dict[str, Any]] = {"static": {"dynamo": True}, "dynamic": {"dynamo": False, "opset_version": 14}}


def export_by_ultralytics(name: str, folder: Path, **options: Any) -> Path:
    source = folder / f"{name}.pt"
    if name.startswith("rtdetr"):
        model = ultralytics().RTDETR(f"{name}.yaml").model
        for parameter in model.model[-1].parameters():  # many start at zero
            parameter.data += 0.02 * torch.randn_like(parameter)
        calibrated(model, torch.rand(2, 3, 320, 320))
        torch.save({"model": model}, source)
    else:
        shutil.copy(checkpoint(name), source)
    loader = ultralytics().RTDETR if name.startswith("rtdetr") else ultralytics().YOLO
    return Path(loader(source).export(format="onnx", **options))


def export_by_pytorch(network: Network, file: Path, kind: str) -> None:
    assert network.build is not None
    example = tuple(map(torch.from_numpy, example_inputs(network.usual)))
    names = ["images"] if len(example) == 1 else ["input_ids", "attention_mask"]
    varying = {d: f"size{d}" for d, size in enumerate(network.usual) if size != network.other[d]}
    options: dict[str, Any] = {"input_names": names, "output_names": ["result"], "verbose": False, **EXPORTERS[kind]}
    if kind == "dynamic":
        options["dynamic_axes"] = dict.fromkeys(names, varying)
    torch.onnx.export(network.build().eval(), example, file, **options)


def exported(name: str, kind: str) -> Path:
    """`kind` is a key of EXPORTERS."""
    network, home = NETWORKS[name], CACHE / f"{name}-{kind}"
    if not home.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
            folder = Path(temporary) / "export"
            folder.mkdir()
            if network.build is None:
                heads = {"nms": False} if name.startswith("yolo26") else {}
                export_by_ultralytics(name, folder, imgsz=640, dynamic=kind == "dynamic", **heads)
            else:
                export_by_pytorch(network, folder / f"{name}.onnx", kind)
            folder.rename(home)
    return home / f"{name}.onnx"
