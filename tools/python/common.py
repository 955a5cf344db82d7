"""What the comparisons with other runtimes share."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import torch

# What was compared, the measured difference, and its limit.
Result = tuple[str, float, float]


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--wick", type=Path, required=True, help="the wick program")
    return parser


def call_wick(program: Path, *arguments: object, env: dict[str, str] | None = None) -> Any:
    """Runs a command of the wick program and returns its JSON."""
    command = [str(program), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, env=env).stdout)


def example_inputs(shape: tuple[int, ...]) -> list[np.ndarray]:
    """Images, or else tokens and a mask that ends each text a little earlier."""
    generator = np.random.default_rng(0)
    if len(shape) == 4:
        return [generator.random(shape, dtype=np.float32)]
    lengths = shape[1] - 3 * np.arange(1, shape[0] + 1)
    return [generator.integers(1000, 20000, shape), (np.arange(shape[1]) < lengths[:, None]).astype(np.int64)]


def calibrated(model: torch.nn.Module, images: torch.Tensor | None = None) -> torch.nn.Module:
    """Gives a new model random batch-norm weights, and statistics from inputs like the ones it will see."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.2, 0.6)
            torch.nn.init.normal_(module.bias, 0, 0.2)
            module.momentum = None
            module.reset_running_stats()
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 128, 128) if images is None else images)
    return model.eval()
