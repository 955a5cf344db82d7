"""PyTorch's counterpart of `wick bench --train --json`. Its process loads nothing else, so that its memory is fair."""

import argparse
import json
import os
import statistics
import time

import torch
from originals import ultralytics
from peak_memory import peak_megabytes
from seeded_models import new_model
from torch.utils._pytree import tree_leaves

WARM_UP_RUNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    for option in ("--shape", "--dtype", "--threads", "--runs"):
        parser.add_argument(option, required=True)
    parser.add_argument("--meeting", help="under mpirun, a new file through which the ranks find each other")
    arguments = parser.parse_args()
    torch.set_num_threads(int(arguments.threads))
    torch.optim.SGD([torch.zeros(1)])  # the first optimizer imports much of the library
    if arguments.model.startswith("yolo"):
        ultralytics(".models")
    idle = peak_megabytes()

    model = new_model(arguments.model).train().to(memory_format=torch.channels_last)
    rank, ranks = (int(os.environ.get(f"OMPI_COMM_WORLD_{name}", alone)) for name, alone in (("RANK", 0), ("SIZE", 1)))
    if ranks > 1:
        torch.distributed.init_process_group("gloo", f"file://{arguments.meeting}", rank=rank, world_size=ranks)
        model = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    images = torch.rand([int(size) for size in arguments.shape.split(",")]).to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9)
    times = []
    for _ in range(WARM_UP_RUNS + int(arguments.runs)):
        start = time.perf_counter()
        with torch.autocast("cpu", enabled=arguments.dtype == "bf16"):
            loss = torch.stack([output.mean() for output in tree_leaves(model(images))]).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        times.append((time.perf_counter() - start) * 1e3)
    if ranks > 1:
        torch.distributed.destroy_process_group()
    if rank == 0:
        print(json.dumps({"median_ms": statistics.median(times[WARM_UP_RUNS:]), "peak_mb": peak_megabytes() - idle}))


if __name__ == "__main__":
    main()
