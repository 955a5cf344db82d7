#!/usr/bin/env python3
"""Tests the CUDA back end on a GPU and times it beside PyTorch. Goes on past failures, and ends in eight minutes."""

import argparse
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from processes import FOLDER, Outcome, run, wick_environment

SUITES = ("ops", "gradients", "runtime", "models", "training")
PARTS = (*SUITES, "ranks", "sanitizer", "timings")
TOTAL_SECONDS = 470
TESTING_SECONDS = 230  # if timings are to follow

WICK = str(FOLDER / "bin/wick")
TESTS = [str(FOLDER / "bin/wick-device-tests"), "--no-colors"]


@dataclass(frozen=True)
class Row:
    name: str
    verdict: str  # passed, skipped, measured, or in capitals what went wrong
    detail: str = ""
    output: str = ""


@dataclass(frozen=True)
class Case:
    """ResNet-50, and how many times faster than PyTorch's better way Wick should be on an H100."""

    name: str
    batch: int
    runs: int
    target: float
    trains: bool = False


CASES = (Case("batch 1", 1, 300, 1.5), Case("batch 64", 64, 100, 1.1), Case("SGD step", 64, 30, 1.1, trains=True))


def failure_of(outcome: Outcome) -> str:
    return "OUT OF TIME" if outcome.status is None else "FAILED"


def median_of(outcome: Outcome) -> float | None:
    found = re.search(r'"median_ms": ?([\d.e+-]+)', outcome.output)
    return float(found[1]) if found and outcome.status == 0 else None


class Check:
    def __init__(self, device: str, logs: Path) -> None:
        self.device = device
        self.logs = logs
        self.start = time.monotonic()
        self.environment = {**wick_environment(), "WICK_TEST_DEVICE": device}

    def run_wick(self, name: str, command: list[str], seconds: float, **variables: str) -> Outcome:
        return run(name, command, {**self.environment, **variables}, self.start + seconds, self.logs)

    def test(self, name: str, command: list[str], seconds: float, **variables: str) -> Row:
        outcome = self.run_wick(name, command, seconds, **variables)
        counts = re.search(r"test cases:.*?(\d+) passed \| +(\d+) failed", outcome.output)
        passed, failed = map(int, counts.groups()) if counts else (0, 0)
        detail = f"{passed} cases passed, {failed} failed, {outcome.seconds:.0f} s"
        if outcome.status != 0:
            return Row(name, failure_of(outcome), detail, outcome.output)
        return Row(name, "passed", detail) if passed > 0 else Row(name, "skipped", "nothing to run here")

    def sanitize(self, tool: str, seconds: float) -> Row:
        """Wick's own kernels, with each tensor in a block of its exact size."""
        name = f"sanitizer: {tool}"
        program = shutil.which("compute-sanitizer", path=os.environ["PATH"] + ":/usr/local/cuda/bin")
        if program is None or self.device == "cpu":
            return Row(name, "skipped", "needs a GPU and compute-sanitizer")
        options = ["--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=wick", "--report-api-errors", "no"]
        cases = ["--source-file=*large_ops*,*values*,*transfer*,*training*", "--test-case-exclude=*32*,training*"]
        row = self.test(name, [program, *options, *TESTS, *cases], seconds, WICK_CUDA_NO_CACHING="1")
        if "Device not supported" in row.output:
            return Row(name, "skipped", "compute-sanitizer does not support this device")
        return row

    def test_ranks(self, gpus: int, seconds: float) -> Row:
        """NCCL between two GPUs. The training suite has it on one."""
        mpirun = shutil.which("mpirun")
        if mpirun is None or (self.device != "cpu" and gpus < 2):
            return Row("ranks", "skipped", "needs two GPUs and mpirun")
        launch = [mpirun, "--allow-run-as-root", "--oversubscribe", "-n", "2"]
        return self.test("ranks", [*launch, str(FOLDER / "bin/wick-rank-tests"), "--no-colors"], seconds)

    def options_of(self, case: Case) -> list[str]:
        """On the CPU it is only a rehearsal, so it is small."""
        shape, dtype, runs = f"{case.batch},3,224,224", "f16", case.runs
        if self.device == "cpu":
            shape, dtype, runs = f"{min(case.batch, 2)},3,64,64", "f32", 3
        options = ["--shape", shape, "--dtype", dtype, "--device", self.device, "--runs", str(runs)]
        return [*options, "--train"] if case.trains else options

    def run_pytorch(self, case: Case, way: str, seconds: float) -> Outcome:
        command = [sys.executable, str(FOLDER / "pytorch_times.py"), *self.options_of(case)]
        command += ["--compile"] if way == "compiled" else []
        # What the compiler tuned while it shared the GPU must not reach the timed run.
        environment = {**os.environ, "TORCHINDUCTOR_AUTOTUNE_LOCAL_CACHE": "0", "TORCHINDUCTOR_COMPILE_THREADS": "4"}
        return run(f"pytorch {way} {case.name}", command, environment, self.start + seconds, self.logs)

    def time(self, case: Case) -> Row:
        name = f"ResNet-50, {case.name}"
        command = [
            WICK,
            "bench",
            "resnet50",
            "--json",
            *self.options_of(case),
            *([] if case.trains else ["--autotune"]),
        ]
        outcomes = {"Wick": self.run_wick(f"wick {case.name}", command, TOTAL_SECONDS)}
        for way in ("eager", "compiled"):
            outcomes[f"PyTorch {way}"] = self.run_pytorch(case, way, TOTAL_SECONDS)
        times = {who: median for who, outcome in outcomes.items() if (median := median_of(outcome)) is not None}
        detail = ", ".join(f"{who} {median:.3f} ms" for who, median in times.items())
        for who, outcome in outcomes.items():
            if who not in times:
                return Row(name, failure_of(outcome), f"{detail}; no time for {who}", outcome.output)
        own = times.pop("Wick")
        ratio = min(times.values()) / own
        if self.device == "cpu":
            return Row(name, "measured", f"{detail}: {ratio:.2f}x")
        return Row(name, "passed" if ratio >= case.target else "SHORT", f"{detail}: {ratio:.2f}x of {case.target}x")

    def run_parts(self, parts: list[str], gpus: int) -> list[Row]:
        """The tests share the GPU with PyTorch's compiler, which fills its cache. Each timing then has it alone."""
        times = "timings" in parts and importlib.util.find_spec("torch") is not None
        seconds = TESTING_SECONDS if times else TOTAL_SECONDS
        with ThreadPoolExecutor(len(PARTS) + len(CASES) + 1) as pool:
            tests = [pool.submit(self.test, s, [*TESTS, f"--test-suite={s}"], seconds) for s in SUITES if s in parts]
            if "ranks" in parts:
                tests.append(pool.submit(self.test_ranks, gpus, seconds))
            if "sanitizer" in parts:
                tests += [pool.submit(self.sanitize, tool, seconds) for tool in ("memcheck", "racecheck")]
            for case in CASES if times else ():
                pool.submit(self.run_pytorch, case, "compiled", seconds)
        rows = [test.result() for test in tests]
        if times:
            return rows + [self.time(case) for case in CASES]
        return [*rows, Row("timings", "skipped", "this Python has no PyTorch")] if "timings" in parts else rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses the check itself")
    parser.add_argument("--logs", type=Path, help="a folder for each program's whole output")
    parser.add_argument("--wick", nargs=argparse.REMAINDER, help="only run the packed wick program with what follows")
    arguments = parser.parse_args()
    if arguments.wick is not None:
        os.execve(WICK, [WICK, *arguments.wick], wick_environment())
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    logs = arguments.logs or Path(tempfile.mkdtemp(prefix="wick-gpu-check-"))
    logs.mkdir(parents=True, exist_ok=True)

    check = Check(arguments.device, logs)
    facts = check.run_wick("env", [WICK, "env"], TOTAL_SECONDS)
    print(facts.output, flush=True)
    parts = arguments.parts or list(PARTS)
    if facts.status != 0:
        rows = [Row("wick env", failure_of(facts))]
    elif arguments.device == "cuda" and "cuda:0" not in facts.output:
        rows = [Row(part, "skipped", "CUDA is unavailable") for part in parts]
    else:
        rows = check.run_parts(parts, len(set(re.findall(r"cuda:\d+", facts.output))))

    for row in rows:
        if row.output:
            shown = row.output if len(row.output) < 2000 else f"{row.output[:1300]}\n...\n{row.output[-600:]}"
            print(f"== {row.name}\n{shown}")
    print(f"Device {arguments.device}, {time.monotonic() - check.start:.0f} s; the logs are in {logs}")
    for row in rows:
        print(f"{row.name:22} {row.verdict:12} {row.detail}")
    verdicts = {row.verdict for row in rows} - {"skipped"}
    return 0 if verdicts and verdicts <= {"passed", "measured"} else 1


if __name__ == "__main__":
    sys.exit(main())
