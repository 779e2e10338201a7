"""The WebAssembly module's time beside Python's, or the Pico example's cycles, as a Markdown table.

Each run is a model and a folder of photos. Every result is checked against Python's.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import bitspot
from bitspot.images import list_images
from tests.detectors.export.builds import run
from tests.detectors.export.ports import tools
from tests.detectors.export.vectors import Vector

REPEATS = 15
PICO_MHZ = 125
_TIMER = """
    import { readFileSync } from "node:fs";
    const [count, repeats] = process.argv.slice(1).map(Number);
    const { detect } = await (await import("./m.mjs")).load();
    const frames = Array.from({ length: count }, (_, i) => readFileSync(`${i}.raw`));
    const best = (data) => Math.min(...Array.from({ length: repeats }, () => {
        const start = performance.now();
        detect({ data, width: 640, height: 480 });
        return performance.now() - start;
    }));
    frames.forEach(best); // until the optimising compiler has finished
    console.log(JSON.stringify(frames.map(best)));
"""


def photos(folder: Path, count: int, size: tuple[int, int]) -> list[np.ndarray]:
    paths = list_images(folder)
    chosen = paths[:: max(len(paths) // count, 1)][:count]
    return [cv2.resize(bitspot.read_colour(path), size, interpolation=cv2.INTER_AREA) for path in chosen]


def python_milliseconds(detector: bitspot.Detector, photo: np.ndarray) -> float:
    start = time.perf_counter()
    detector.detect(photo)
    return 1000 * (time.perf_counter() - start)


def wasm(vector: Vector, source: Path, count: int, folder: Path) -> list[str]:
    vector.export(folder, "wasm")
    frames = photos(source, count, (640, 480))
    shots = [vector.shot(cv2.cvtColor(frame, cv2.COLOR_BGR2RGBA), "rgba") for frame in frames]
    results = tools.wasm_boxes(folder, [("m", shot.pixels) for shot in shots])
    if [[box[:6] for box in boxes] for boxes in results] != [shot.boxes for shot in shots]:
        raise SystemExit("the module's boxes differ from Python's")
    times = run("node", "--input-type=module", "-e", _TIMER, len(frames), REPEATS, cwd=folder)
    module = statistics.mean(json.loads(times))
    python = statistics.mean(
        min(python_milliseconds(vector.detector, frame) for _ in range(REPEATS)) for frame in frames
    )
    size = (folder / "m.wasm").stat().st_size
    return [f"{size:,}", f"{module:.1f}", f"{python:.1f}", f"{module / python:.1f}"]


def pico(vector: Vector, source: Path, count: int, folder: Path) -> list[str]:
    vector.export(folder, frame=(160, 120))
    colour = vector.detector.model.colour_planes
    code, format = (cv2.COLOR_BGR2BGR565, "rgb565-le") if colour else (cv2.COLOR_BGR2GRAY, "grey")
    shots = [vector.shot(cv2.cvtColor(frame, code), format) for frame in photos(source, count, (160, 120))]
    replies = tools.run_pico_example(tools.build_pico_example(folder, "m"), [shot.pixels for shot in shots])
    for (_, lines), shot in zip(replies, shots, strict=True):
        if lines != tools.box_lines(vector.detector.labels, shot.boxes):
            raise SystemExit("the firmware's boxes differ from Python's")
    millions = [microseconds * PICO_MHZ / 1e6 for microseconds, _ in replies]
    mean = statistics.mean(millions)
    return [format, f"{mean:.1f} ({max(millions):.1f})", f"{1000 * mean / PICO_MHZ:.0f}"]


TARGETS = {
    "wasm": (wasm, "module, bytes | WebAssembly, ms | Python, ms | ratio"),
    "pico": (pico, "frame | million cycles | ms at 125 MHz"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--run", nargs=2, action="append", required=True, metavar=("MODEL", "PHOTOS"))
    parser.add_argument("--frames", type=int, default=10)
    options = parser.parse_args()
    measure, headings = TARGETS[options.target]
    print(f"| model | photos | {headings} |\n|---|---|" + "--:|" * (headings.count("|") + 1))
    for model, source in options.run:
        with tempfile.TemporaryDirectory() as scratch:
            cells = measure(
                Vector("m", bitspot.load(model), {}, []), Path(source), options.frames, Path(scratch)
            )
        print(f"| `{Path(model).stem}` | {Path(source).name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
