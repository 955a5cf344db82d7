"""Times Wick beside PyTorch, ONNX Runtime and OpenVINO: the same weights, shape, precision and threads, in turns."""

import tempfile
from importlib.metadata import version
from pathlib import Path

from common import argument_parser, call_wick

PARTS = ["inference", "onnx", "wide", "training", "ranks", "ops", "small-op", "compiler", "utilities", "yolo"]


def main() -> None:
    # Each rival's process imports this file again, and needs none of these.
    from rivals_inference import MODELS, race_imported, race_inference
    from rivals_ops import race_ops
    from rivals_training import race_compilers, race_ranks, race_small_op, race_steps
    from rivals_utilities import race_utilities
    from rivals_wide import race_wide
    from rivals_yolo import race_yolo

    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--chart", type=Path, help="draws the inference table into this SVG file")
    parser.add_argument("--ops", nargs="+", help="only the ops whose text holds one of these")
    parser.add_argument("--dtypes", nargs="+", choices=["f32", "bf16"], default=["f32", "bf16"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="training and utilities take the last")
    parser.add_argument("--shape", help="by default each model's own")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=30, help="the most timed passes per round")
    arguments = parser.parse_args()

    facts = call_wick(arguments.wick, "env")
    versions = ", ".join(f"{package} {version(package)}" for package in ("torch", "onnxruntime", "openvino"))
    print(f"{facts['cpu']} ({facts['cpu.isa']}); {versions}")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "inference"):
            race_inference(arguments, Path(folder))
        if arguments.only in (None, "onnx"):
            race_imported(arguments)
        if arguments.only in (None, "wide"):
            race_wide(arguments, None if arguments.models == MODELS else arguments.models)
        if arguments.only in (None, "training"):
            race_steps(arguments.wick, arguments.models, arguments.threads[-1], arguments.rounds)
        if arguments.only in (None, "ranks"):
            race_ranks(arguments.wick, Path(folder), arguments.rounds)
        if arguments.only in (None, "ops"):
            race_ops(arguments.wick, arguments.threads[-1], arguments.ops)
        if arguments.only in (None, "small-op"):
            race_small_op(arguments.wick, Path(folder), arguments.rounds)
        if arguments.only in (None, "compiler"):
            race_compilers(Path(folder), arguments.rounds)
        if arguments.only in (None, "utilities"):
            race_utilities(arguments.wick, Path(folder), arguments.threads[-1])
        if arguments.only in (None, "yolo"):
            race_yolo(arguments.wick, Path(folder), arguments.threads[-1], arguments.rounds)


if __name__ == "__main__":
    main()
