"""Writes torch_expected.safetensors: what PyTorch gives where Wick must follow its conventions. See generate.py."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.optim import lr_scheduler

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
results = {}


def add_interpolations():
    x = results["image"] = torch.randn(1, 1, 5, 7)
    for mode in ("nearest", "nearest-exact", "area", "bilinear", "bicubic"):
        blends = mode.startswith("bi")
        for name, options in (("plain", {}), ("aligned", {"align_corners": True}), ("antialias", {"antialias": True})):
            if options and not blends:
                continue
            results[f"{mode} {name} size"] = functional.interpolate(x, (3, 12), mode=mode, **options)
            results[f"{mode} {name} factor"] = functional.interpolate(x, None, (1.7, 0.45), mode=mode, **options)


def add_subscripts():
    x = torch.arange(120).view(2, 3, 4, 5)
    a, b, mask = torch.tensor([[0], [-1]]), torch.tensor([1, 3, 0]), torch.tensor([True, False, True])
    results["x[..., None, 1:-1:2]"] = x[..., None, 1:-1:2]
    results["x[:, a, b]"] = x[:, a, b]
    results["x[a, :, b]"] = x[a, :, b]
    results["x[1, :, b, 2]"] = x[1, :, b, 2]
    results["x[:, mask, ..., -1]"] = x[:, mask, ..., -1]
    results["x[x % 7 == 0]"] = x[x % 7 == 0]
    results["nonzero"] = torch.nonzero(x % 17 == 0)
    y = x.clone()
    y[a, :, b] = -torch.arange(5)
    y[:, mask, 2] = 7
    y[y > 110] = 0
    results["assigned"] = y


def add_einsums():
    a, b, c = (results.setdefault(name, torch.randn(2, 3, 3)) for name in ("a", "b", "c"))
    for equation in ("bii->bi", "bii", "bij->", "...ji"):
        results[equation] = torch.einsum(equation, a)
    for equation in ("bij,bkj->bik", "...ij,...jk", "bij,bij->b", "bij,ckk->jc"):
        results[equation] = torch.einsum(equation, a, b)
    results["bij,bjk,cki->bc"] = torch.einsum("bij,bjk,cki->bc", a, b, c)
    results["broadcast einsum"] = torch.einsum("...j,...j->...", a, b[0, :1])


def add_losses():
    x, t, w = results["logits"], results["shares"], results["weight"] = (
        torch.randn(4, 3),
        torch.rand(4, 3),
        torch.rand(3),
    )
    labels = torch.tensor([2, -100, 0, 1])
    for reduction in ("none", "mean", "sum"):
        both = {"weight": w, "reduction": reduction}
        results[f"labels {reduction}"] = functional.cross_entropy(x, labels, label_smoothing=0.1, **both)
        results[f"soft {reduction}"] = functional.cross_entropy(x, t, label_smoothing=0.1, **both)
        results[f"nll {reduction}"] = functional.nll_loss(x, labels, **both)
        results[f"logits {reduction}"] = functional.binary_cross_entropy_with_logits(x, t, pos_weight=w + 1, **both)
        results[f"bce {reduction}"] = functional.binary_cross_entropy(x.clamp(0, 1), t, **both)
        results[f"smooth {reduction}"] = functional.smooth_l1_loss(x, t, reduction=reduction, beta=0.7)
    results["kl batchmean"] = functional.kl_div(x, t.round(), reduction="batchmean")
    results["kl log"] = functional.kl_div(x, t, reduction="sum", log_target=True)


def add_module(name, module):
    for key, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.1, 0.6)
        results[f"{name}/{key}"] = tensor.clone()
    return module


def add_layers():
    x = results["sequence"] = torch.randn(3, 2, 4)
    padding = torch.tensor([[False, False, True], [False, False, False]])
    future = torch.ones(3, 3, dtype=torch.bool).triu(1)
    attention = add_module("attention", nn.MultiheadAttention(4, 2))
    results["attention"], results["attention weights"] = attention(x, x, x, padding, attn_mask=future)
    cross = add_module("cross", nn.MultiheadAttention(4, 2, kdim=3, vdim=1, batch_first=True, bias=False))
    results["cross"] = cross(x, x[:, :, :3], x[:, :, 3:])[0]
    for first in (False, True):
        layer = nn.TransformerEncoderLayer(4, 2, 5, dropout=0, activation="gelu", norm_first=first)
        results[f"encoder {first:d}"] = add_module(f"encoder {first:d}", layer)(x, future)
    q, k = x.view(1, 4, 3, 2), x.view(2, 2, 3, 2)[:1]
    results["grouped"] = functional.scaled_dot_product_attention(q, k, k, scale=0.3, enable_gqa=True)
    results["indices"] = functional.max_pool2d_with_indices(results["image"], 3, 2, 1, ceil_mode=True)[1]

    images = nn.Sequential(
        *(nn.Conv2d(1, 4, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 4), nn.PReLU(4)),
        *(nn.ConvTranspose2d(4, 4, 3, 2, 1, 1, groups=2), nn.BatchNorm2d(4, momentum=None), nn.PixelShuffle(2)),
        *(nn.AdaptiveMaxPool2d((3, 8)), nn.Flatten(1, 2), nn.Conv1d(3, 2, 3, padding=2, dilation=2), nn.ELU(0.5)),
        *(nn.BatchNorm1d(2), nn.MaxPool1d(3, 2, ceil_mode=True), nn.AvgPool1d(2, 1, 1), nn.RMSNorm(5)),
        *(nn.LayerNorm((2, 5)), nn.AdaptiveAvgPool1d(3), nn.LogSoftmax(1)),
    )
    results["layers"] = add_module("layers", images)(results["image"])
    results["layers in eval"] = images.eval()(results["image"])


def add_optimizers():
    optimizers = {
        "sgd": (torch.optim.SGD, {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
        "nesterov": (torch.optim.SGD, {"momentum": 0.8, "nesterov": True}),
        "plain sgd": (torch.optim.SGD, {}),
        "adam": (torch.optim.Adam, {"weight_decay": 0.1}),
        "amsgrad": (torch.optim.Adam, {"betas": (0.8, 0.5), "amsgrad": True}),
        "adamw": (torch.optim.AdamW, {}),
        "rmsprop": (torch.optim.RMSprop, {"weight_decay": 0.1}),
        "centered": (torch.optim.RMSprop, {"alpha": 0.9, "centered": True}),
        "centered momentum": (torch.optim.RMSprop, {"momentum": 0.5, "centered": True}),
    }
    for name, (kind, options) in optimizers.items():
        x = torch.linspace(-2, 3, 19).requires_grad_()
        optimizer = kind([x], lr=0.05, **options)
        for _ in range(6):
            optimizer.zero_grad()
            (x * x.sin()).sum().backward()
            nn.utils.clip_grad_norm_([x], 5.5)
            optimizer.step()
        results[name] = x


def add_schedules():
    def warmed(optimizer):
        parts = [lr_scheduler.LinearLR(optimizer, 0.2, 1, 3), lr_scheduler.CosineAnnealingLR(optimizer, 6, 0.01)]
        return lr_scheduler.SequentialLR(optimizer, parts, [3])

    schedules = {
        "lambda": lambda optimizer: lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (1 + step)),
        "step": lambda optimizer: lr_scheduler.StepLR(optimizer, 3, 0.5),
        "multistep": lambda optimizer: lr_scheduler.MultiStepLR(optimizer, [2, 7]),
        "warm cosine": warmed,
    }
    for name, make in schedules.items():
        optimizer = torch.optim.SGD([{"params": [torch.zeros(1)], "lr": lr} for lr in (0.1, 2)])
        schedule, rates = make(optimizer), []
        for _ in range(10):
            rates += schedule.get_last_lr()
            optimizer.step()
            schedule.step()
        results[name] = torch.tensor(rates)


for add in (add_interpolations, add_subscripts, add_einsums, add_losses, add_layers, add_optimizers, add_schedules):
    add()
copies = {name: tensor.detach().clone(memory_format=torch.contiguous_format) for name, tensor in results.items()}
save_file(copies, Path(__file__).parent / "torch_expected.safetensors")
