"""Instructions, flash and RAM of the C export on QEMU's Cortex-M4, as a Markdown table.

Frames are BioID's webcam photos, each with a face, and scenes without faces. Every result is checked
against Python's.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import cv2
import numpy as np

import bitspot
from bitspot.images import list_images
from tests.detectors.export import builds
from tests.detectors.export.vectors import python_boxes

RUNS = (  # model, frame, smallest object
    ("face", (160, 120), 24),
    ("face", (320, 240), 24),
    ("eye-8", (160, 120), 16),
    ("eye-8", (320, 240), 16),
    ("eye-20", (160, 120), 20),
    ("eye", (160, 120), 20),
)


def frames(folder: Path, count: int, size: tuple[int, int]) -> list[np.ndarray]:
    paths = list_images(folder)
    chosen = paths[:: max(len(paths) // count, 1)][:count]
    return [cv2.resize(bitspot.read_grey(path), size, interpolation=cv2.INTER_AREA) for path in chosen]


def measure(name: str, size: tuple[int, int], min_size: int, options: argparse.Namespace) -> list[str]:
    detector = bitspot.load(name)
    compiler = [*builds.arm_compiler(options.core), f"-O{options.optimise}"]
    counts, stack = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export = bitspot.export_c(name, folder, min_size, frame=size)
        command = builds.build_harness(folder, [export.name], compiler)
        flash = builds.link_alone(folder, compiler, [export.name])[0]
        for part in ("bioid", "backgrounds"):
            greys = frames(options.data / part, options.frames, size)
            results = builds.run_cases(folder, command, [builds.Case(0, grey) for grey in greys])
            for grey, result in zip(greys, results, strict=True):
                if result.boxes != python_boxes(detector, grey, min_size=min_size):
                    raise SystemExit(f"{name}: the firmware's boxes differ from Python's")
            millions = [result.instructions / 1e6 for result in results]
            counts.append(f"{statistics.mean(millions):.1f} ({max(millions):.1f})")
            stack = max(stack, *(result.stack_bytes for result in results))
    ram = export.work_bytes + stack
    return [f"`{name}`", f"{size[0]}×{size[1]}", f"{min_size} px", *counts, f"{flash:,}", f"{ram:,}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds bioid/ and backgrounds/")
    parser.add_argument("--frames", type=int, default=20, help="from each of the two")
    parser.add_argument("--core", default="cortex-m4", help="cortex-m0 code also runs on this board")
    parser.add_argument("--optimise", default="2", help="GCC's level, such as s")
    options = parser.parse_args()
    print("| model | frame | from | with a face | without | flash, bytes | RAM, bytes |")
    print("|---|---|---|--:|--:|--:|--:|")
    for run in RUNS:
        print("|", " | ".join(measure(*run, options)), "|", flush=True)


if __name__ == "__main__":
    main()
