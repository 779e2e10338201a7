"""What the benchmarks share. Each takes the data folder that docs/benchmarks.md describes."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bitspot

SIZES = {"eye": (20, 90), "face": (24, 1000)}
WILD_MIN_SIZE = 20
TEST_SETS = ("faces/test.json", "bioid/test.json")
EYES = ["--label", "left-eye", "--label", "right-eye"]


def run_parts(description: str | None, parts: dict[str, Callable[[Path], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default: all")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part is named {unknown.pop()}")
    for name in options.parts or parts:
        parts[name](options.data)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def best_times(
    rivals: Sequence[Callable[[Any], object]], inputs: Sequence[Any], rounds: int = 3, threaded: bool = False
) -> list[float]:
    """Return each rival's mean over the inputs of its best time. They take turns, so noise hits all alike.

    Unless `threaded`, this is CPU time, since a busy machine interrupts the slow rival more often.
    """
    clock = time.perf_counter if threaded or sys.platform == "win32" else time.process_time  # coarse there
    best = np.full((len(rivals), len(inputs)), np.inf)
    for _ in range(rounds):
        for rival, times in zip(rivals, best, strict=True):
            for index, given in enumerate(inputs):
                started = clock()
                rival(given)
                times[index] = min(times[index], clock() - started)
    return best.mean(axis=1).tolist()


def kind_of(name: str) -> str:
    return name.split("-")[0]


def face_photos(data: Path) -> list[object]:
    return ["--data", data / "faces/train.json", "--backgrounds", data / "backgrounds"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak; 0 where the system does not say


def run(program: str, *arguments: object, **environment: str) -> Cost:
    """Run one of this environment's programs quietly, as a whole process."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    started, megabytes = time.perf_counter(), 0.0
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=os.environ | environment
    ) as process:
        complaints = process.stderr.read().decode() if process.stderr else ""
        if hasattr(os, "wait4"):
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    if process.returncode:
        raise SystemExit(complaints)
    return Cost(time.perf_counter() - started, megabytes)


def figures(models: Any, data: Any, kind: str | None = None, **options: Any) -> dict[str, dict[str, Any]]:
    """Return `bitspot roc`'s figures by detector, over the usual sizes of a kind."""
    sizes = dict(zip(("min_size", "max_size"), SIZES[kind], strict=True)) if kind else {}
    result = bitspot.roc(models, data, **sizes, **options)
    return {
        name: {key: figure["value"] for key, figure in detector["figures"].items()}
        for name, detector in result["detectors"].items()
    }


def figures_of(model: Any, data: Any, kind: str | None = None, **options: Any) -> dict[str, Any]:
    return next(iter(figures([model], data, kind, **options).values()))
