"""Compares Wick's gradients and optimizer steps with PyTorch's, through tools/oracle/training_probe.cpp."""

import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import torch
import torchvision
from common import Result, call_wick
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.nn import functional

STEPS = 20
STEP_TOLERANCE = 1e-8
F32_TOLERANCE = 1e-4

Tensors = dict[str, torch.Tensor]


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


@dataclass
class Layer:
    kind: str
    shapes: list[tuple[int, ...]]
    function: Callable[..., torch.Tensor]
    settings: dict[str, str] = field(default_factory=dict)

    def results(self, inputs: list[torch.Tensor], grad: torch.Tensor, mixed: bool = False) -> Tensors:
        leaves = [tensor.clone().requires_grad_() for tensor in inputs]
        with torch.autocast("cpu", enabled=mixed):
            output = self.function(*leaves)
        grads = torch.autograd.grad(output, leaves, grad.to(output.dtype))
        return {"output": output.detach()} | {str(i): tensor for i, tensor in enumerate(grads)}


def convolution(inputs: int, outputs: int, kernel: int, stride: int, side: int) -> Layer:
    shapes: list[tuple[int, ...]] = [(8, inputs, side, side), (outputs, inputs, kernel, kernel)]
    return Layer(
        "conv2d", shapes, lambda x, w: functional.conv2d(x, w, None, stride, kernel // 2), {"stride": str(stride)}
    )


def layers() -> Iterator[Layer]:
    """Each kind and shape of layer in ResNet-18 at 224 pixels, and in a transformer block."""
    yield convolution(3, 64, 7, 2, 224)
    yield Layer("max_pool2d", [(8, 64, 112, 112)], lambda x: functional.max_pool2d(x, 3, 2, 1))
    for width, side in ((64, 56), (128, 28), (256, 14), (512, 7)):
        yield convolution(width, width, 3, 1, side)
        shapes: list[tuple[int, ...]] = [(8, width, side, side), (width,), (width,)]
        yield Layer("batch_norm", shapes, lambda x, w, b: functional.batch_norm(x, None, None, w, b, True))
        if width < 512:
            yield from (convolution(width, 2 * width, kernel, 2, side) for kernel in (3, 1))
    yield Layer("linear", [(8, 512), (1000, 512), (1000,)], functional.linear)
    yield Layer("linear", [(4, 197, 384), (1536, 384), (1536,)], functional.linear)
    yield Layer("layer_norm", [(4, 197, 384), (384,), (384,)], lambda x, w, b: functional.layer_norm(x, (384,), w, b))
    yield Layer("gelu", [(4, 197, 1536)], functional.gelu)
    yield Layer(
        "attention", [(4, 6, 197, 64)] * 3, lambda *x: functional.scaled_dot_product_attention(*x, is_causal=True)
    )


class TrainingComparison:
    def __init__(self, wick: Path, folder: Path) -> None:
        self.wick = wick
        self.folder = folder
        self.isas: list[str] = call_wick(wick, "env")["cpu.available_isas"].split()

    def probe(self, command: str, tensors: Tensors, settings: dict[str, str], isa: str = "") -> Tensors:
        given, produced = self.folder / "given.safetensors", self.folder / "produced.safetensors"
        save_file(tensors, given, settings)
        probe = self.wick.with_name("training_probe")
        subprocess.run([probe, command, given, produced], check=True, env=os.environ | {"WICK_CPU_ISA": isa})
        return load_file(produced)

    def steps(self, name: str) -> Iterator[Result]:
        """In f64, where two correct runs stay together. Each step has a batch of its own."""
        torch.manual_seed(0)
        optimizer: torch.optim.Optimizer
        if name == "resnet18":
            model = torchvision.models.resnet18().double()
            inputs, labels = torch.randn(STEPS, 8, 3, 64, 64).double(), torch.randint(1000, (STEPS, 8))
            optimizer = torch.optim.SGD(model.parameters(), 0.002, 0.9, weight_decay=5e-4, nesterov=True)
        else:
            model = torch.nn.TransformerEncoderLayer(64, 4, 256, 0, "gelu", batch_first=True, norm_first=True).double()
            inputs, labels = torch.randn(STEPS, 4, 60, 64).double(), torch.randint(64, (STEPS, 240))
            optimizer = torch.optim.AdamW(model.parameters(), 0.002)
        state = {f"state/{key}": tensor for key, tensor in model.state_dict().items()}
        found = self.probe("steps", state | {"inputs": inputs, "labels": labels}, {"model": name})

        future = torch.ones(60, 60, dtype=torch.bool).triu(1)
        losses = []
        for batch, classes in zip(inputs, labels, strict=True):
            logits = model(batch) if name == "resnet18" else model(batch, future).flatten(0, 1)
            losses.append(functional.cross_entropy(logits, classes, label_smoothing=0.1))
            optimizer.zero_grad()
            losses[-1].backward()
            if len(losses) == 1:
                worst = max(relative_error(found[f"grad/{key}"], p.grad) for key, p in model.named_parameters())
                yield f"{name} in f64: the worst gradient", worst, STEP_TOLERANCE
            optimizer.step()
        yield (
            f"{name} in f64: {STEPS} losses",
            relative_error(found["losses"], torch.stack(losses).detach()),
            STEP_TOLERANCE,
        )
        worst = max(relative_error(found[key], tensor) for key, tensor in state.items())
        yield f"{name} in f64: the worst tensor after {STEPS} steps", worst, STEP_TOLERANCE

    def layer(self, layer: Layer) -> Iterator[Result]:
        """The result and each gradient against f64 on identical inputs, the worst over the instruction sets."""
        torch.manual_seed(0)
        title = f"{layer.kind} {' '.join(str(list(shape)) for shape in layer.shapes[:2])}"
        for dtype in ("f32", "bf16"):
            inputs = [torch.randn(shape) for shape in layer.shapes]
            if dtype == "bf16":
                inputs[0] = inputs[0].bfloat16()  # as the layer before would hand it on
            grad = torch.randn(layer.function(*(tensor.float() for tensor in inputs)).shape).bfloat16().float()
            exact = layer.results([tensor.double() for tensor in inputs], grad)
            theirs = layer.results(inputs, grad, mixed=dtype == "bf16")
            limits = {key: max(F32_TOLERANCE, 2 * relative_error(theirs[key], exact[key])) for key in exact}
            tensors = {str(i): tensor for i, tensor in enumerate(inputs)} | {"grad": grad}
            settings = layer.settings | {"kind": layer.kind, "dtype": dtype}
            runs = [self.probe("layer", tensors, settings, isa) for isa in self.isas]
            errors = [(relative_error(run[key], exact[key]), limits[key]) for run in runs for key in exact]
            yield f"{title} in {dtype}: result and gradients", *max(errors, key=lambda pair: pair[0] / pair[1])

    def fine_tuning(self) -> Iterator[Result]:
        """Whether Python's reader opens a checkpoint, and PyTorch takes its averaged model."""
        source = self.folder / "photos"
        for name in ("dark", "light"):
            (source / name).mkdir(parents=True)
            for number in range(8):
                pixels = torch.rand(3, 70, 90) / 2 + (0.5 if name == "light" else 0)
                torchvision.utils.save_image(pixels, source / name / f"{number}.jpg")
        options = ["--data", source, "--out", self.folder / "run", "--shape", 64, "--batch", 7]
        run = call_wick(self.wick, "train", "timm/resnet18.a1_in1k", *options)
        yield "a fine-tuned timm/resnet18.a1_in1k: top-1", 1 - run["top1"], 0
        with safe_open(run["last"], "pt") as file:
            state = {key[4:]: file.get_tensor(key) for key in list(file.keys()) if key.startswith("ema/")}
        model = torchvision.models.resnet18(num_classes=2)
        model.load_state_dict(state)
        images = torch.randn(2, 3, 64, 64)
        save_file({"images": images}, self.folder / "images.safetensors")
        logits = self.folder / "logits.safetensors"
        call_wick(self.wick, "run", run["last"], "--input", self.folder / "images.safetensors", "--output", logits)
        error = relative_error(load_file(logits)["output0"], model.eval().double()(images.double()).detach())
        yield "its checkpoint in PyTorch: logits", error, F32_TOLERANCE

    def all(self) -> Iterator[Result]:
        yield from self.steps("resnet18")
        yield from self.steps("transformer block")
        for layer in layers():
            yield from self.layer(layer)
        yield from self.fine_tuning()
