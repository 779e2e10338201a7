"""Instructions, flash and RAM of the C export on QEMU's Cortex-M4, as a Markdown table.

The shipped models see BioID's webcam photos, each with a face, and scenes without faces. A model of other
objects sees its own set's test photos. Every result is checked against Python's.
"""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import bitspot
from bitspot.images import list_images
from tests.detectors.export import builds
from tests.detectors.export.vectors import python_boxes


class Run(NamedTuple):
    model: str | Path
    frame: tuple[int, int]
    min_size: int | None
    format: str = "grey"


SHIPPED = (
    Run("face", (160, 120), 24),
    Run("face", (320, 240), 24),
    Run("eye-8", (160, 120), 16),
    Run("eye-8", (320, 240), 16),
    Run("eye-20", (160, 120), 20),
    Run("eye", (160, 120), 20),
    Run("face-wild", (160, 120), 20, "rgb565-le"),
)


def frames(paths: list[Path], count: int, run: Run) -> list[np.ndarray]:
    chosen = paths[:: max(len(paths) // count, 1)][:count]
    small = [
        cv2.resize(bitspot.read_colour(path), run.frame, interpolation=cv2.INTER_AREA) for path in chosen
    ]
    return [
        cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY if run.format == "grey" else cv2.COLOR_BGR2BGR565)
        for bgr in small
    ]


def measure(run: Run, parts: list[list[Path]], options: argparse.Namespace) -> list[str]:
    detector = bitspot.load(run.model)
    compiler = [*builds.arm_compiler(options.core), f"-O{options.optimise}"]
    counts, stack = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export = bitspot.export_c(run.model, folder, run.min_size, frame=run.frame)
        command = builds.build_harness(folder, [export.name], compiler)
        flash = builds.link_alone(folder, compiler, [export.name])[0]
        for paths in parts:
            cases = [builds.Case(0, pixels, run.format) for pixels in frames(paths, options.frames, run)]
            results = builds.run_cases(folder, command, cases)
            for case, result in zip(cases, results, strict=True):
                image = bitspot.camera_pixels(case.pixels, case.format)
                if result.boxes != python_boxes(detector, image, min_size=run.min_size):
                    raise SystemExit(f"{run.model}: the firmware's boxes differ from Python's")
            millions = [result.instructions / 1e6 for result in results]
            counts.append(f"{statistics.mean(millions):.1f} ({max(millions):.1f})")
            stack = max(stack, *(result.stack_bytes for result in results))
    frame = f"{run.frame[0]}×{run.frame[1]} {run.format}"
    memory = f"{flash:,}", f"{export.work_bytes + stack:,}"
    return [f"`{Path(run.model).stem}`", frame, f"{export.sizes[0]} px", *counts, *memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds bioid/, backgrounds/ and objects/")
    parser.add_argument("models", type=Path, nargs="*", help="files named after sets in objects/")
    parser.add_argument("--min-size", type=int, help="for those files")
    parser.add_argument("--frames", type=int, default=20, help="with objects, and as many without")
    parser.add_argument("--core", default="cortex-m4", help="cortex-m0 code also runs on this board")
    parser.add_argument("--optimise", default="2", help="GCC's level, such as s")
    options = parser.parse_args()
    print("| model | frame | from | with objects | without | flash, bytes | RAM, bytes |")
    print("|---|---|---|--:|--:|--:|--:|")
    own = [Run(path, (160, 120), options.min_size, "rgb565-le") for path in options.models]
    for run in own or SHIPPED:
        if own:
            test = bitspot.load_dataset(options.data / "objects" / Path(run.model).stem / "test.json")
            photos = [Path(photo.name) for photo in test.photos]
        else:
            photos = list_images(options.data / "bioid")
        parts = [photos, list_images(options.data / "backgrounds")]
        print("|", " | ".join(measure(run, parts, options)), "|", flush=True)


if __name__ == "__main__":
    main()
