"""Scanning speed beside OpenCV's cascades: python -m bench.speed DATA [PART...]"""

import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from bitspot.detectors.baselines.cascade import Cascade, haar, one_opencv_thread
from bitspot.detectors.grouping import best_candidates, group_hits
from bitspot.detectors.hits import hit_capacity
from bitspot.detectors.levels import Level, ladder_of
from bitspot.detectors.model import STAGE
from bitspot.detectors.scanner import Scanner
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import kernel

import bitspot
from bench.common import SIZES, best_times, kind_of, print_table, run, run_parts
from bench.fitness import time_fitness
from bitspot.images import list_images, write_image

LBP_CASCADE = Path("/usr/share/opencv4/lbpcascades/lbpcascade_frontalface.xml")  # Debian's opencv-data


def photo_frames(data: Path, count: int = 12) -> list[np.ndarray]:
    """640×480 frames from the test sets: scenes that are about that large, and webcam portraits."""
    scenes = [
        grey for grey in map(bitspot.read_grey, list_images(data / "faces/test")) if grey.shape[1] >= 500
    ]
    portraits = list_images(data / "bioid/images")
    chosen = scenes[: count // 2] + [
        bitspot.read_grey(path) for path in portraits[:: len(portraits) // count * 2][: count // 2]
    ]
    return [cv2.resize(grey, (640, 480)) for grey in chosen]


def small_frames(frames: list[np.ndarray]) -> list[np.ndarray]:
    """96×96, from the middle."""
    return [np.ascontiguousarray(frame[200:296, 250:346]) for frame in frames]


def scan_with(name: str, **options: Any) -> Callable[[np.ndarray], object]:
    low, high = SIZES[kind_of(name)]
    return partial(bitspot.load(name).detect, min_size=low, max_size=high, **options)


def peers(data: Path) -> None:
    races = [
        ("left + right eye", haar("eye"), ["eye", "eye-20", "eye-8"]),
        ("`frontalface_alt2`", haar("face"), ["face"]),
    ]
    if LBP_CASCADE.exists():
        races.append(("LBP `frontalface`", Cascade([LBP_CASCADE]), ["face"]))

    def rows() -> Iterator[list[str]]:
        for title, cascade, names in races:
            rivals = [partial(cascade.plain, sizes=SIZES[kind_of(names[0])]), *map(scan_with, names)]
            theirs, *ours = best_times(rivals, photo_frames(data))
            for name, seconds in zip(names, ours, strict=True):
                yield [
                    f"`{name}`",
                    f"{seconds * 1e3:.2f}",
                    title,
                    f"{theirs * 1e3:.0f}",
                    f"{theirs / seconds:.0f}×",
                ]

    with one_opencv_thread():
        print_table([f"model ({simd.simd_path()})", "ms", "cascade", "ms", "ratio"], rows())


def tiled(frames: list[np.ndarray], width: int, height: int) -> np.ndarray:
    rows = [
        [frames[(y * 5 + x) % len(frames)] for x in range(-(-width // 640))] for y in range(-(-height // 480))
    ]
    return np.ascontiguousarray(np.block(rows)[:height, :width])


def inputs(data: Path) -> None:
    frames, rng = photo_frames(data), np.random.default_rng(0)
    cases = {
        "96×96": small_frames(frames),
        "320×240": [np.ascontiguousarray(frame[120:360, 160:480]) for frame in frames],
        "640×480": frames,
        "640×480, colour": [cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) for frame in frames],
        "640×480, every other column": [frame.repeat(2, axis=1)[:, ::2] for frame in frames],
        "640×480, blank": [np.full((480, 640), 128, np.uint8)],
        "640×480, noise": [rng.integers(0, 256, (480, 640), np.uint8)],
        "640×480, a crowd of 48 faces": [crowd(data)],
        "1920×1080": [tiled(frames, 1920, 1080)],
        "8000×6000": [tiled(frames, 8000, 6000)],
    }
    names = ("eye", "eye-8", "face")
    rows = (
        [
            title,
            *(
                f"{seconds * 1e9 / np.prod(images[0].shape[:2]):.1f}"
                for seconds in best_times(list(map(scan_with, names)), images)
            ),
        ]
        for title, images in cases.items()
    )
    with one_opencv_thread():
        print_table(["ns per pixel", *names], rows)
    one, two = best_times(
        [scan_with("eye"), scan_with("eye", threads=2)], cases["1920×1080"], 30, threaded=True
    )
    print(f"\nTwo threads on 1920×1080, `eye`: {one / two:.2f}×")


def crowd(data: Path) -> np.ndarray:
    faces = [bitspot.read_grey(path) for path in list_images(data / "faces/test") if "_0" in path.name][:48]
    return np.block(
        [[cv2.resize(face[65:185, 65:185], (80, 80)) for face in faces[row::6]] for row in range(6)]
    )


@kernel
def _shuffles(tables: np.ndarray, codes: np.ndarray, rounds: int) -> None:
    """Nothing but independent shuffles: four vectors, each looked up again and again."""
    wide = simd.load(codes, 0, 256)
    for _ in range(rounds):
        wide = simd.look_up(tables, 0, wide)
    simd.store(codes, 0, wide)


def after_hits(
    scanner: Scanner, levels: Sequence[Level], frames: list[np.ndarray], hits: list[np.ndarray]
) -> tuple[float, float]:
    """Return the seconds that grouping and the second look take."""
    model, looker = scanner.model, scanner.looker
    if looker is None:
        return best_times([partial(group_hits, model, levels)], hits, 10)[0], 0
    group = partial(
        best_candidates, model, ladder_of(levels), most=looker.look.candidates_in(frames[0].shape)
    )
    work = [(scanner.picture(frame), group(some).boxes) for frame, some in zip(frames, hits, strict=True)]
    lowest = np.array([label.threshold or 1 for label in model.labels], np.int64)
    (looking,) = best_times([lambda given: looker.detect(*given, lowest, 1)], work, 10)
    return best_times([group], hits, 10)[0], looking


def profile(data: Path) -> None:
    """Split a frame's time by timing tables whose windows all stop after a set number of stages."""
    frames = photo_frames(data)

    def row(name: str) -> list[str]:
        model, sizes, capacity = bitspot.load(name).model, SIZES[kind_of(name)], hit_capacity(frames[0].shape)
        scanner = Scanner(model)
        levels = scanner.levels(frames[0].shape, sizes)

        def stopping_after(stages: int) -> Callable[[np.ndarray], np.ndarray]:
            tables = (
                replace(t, bounds=(np.arange(len(t.bounds)) >= stages - 1) * (len(t.cells) + 1))
                for t in model.tables
            )
            return partial(
                Scanner(replace(model, tables=tuple(tables))).hits, levels=levels, capacity=capacity
            )

        scan = partial(scanner.hits, levels=levels, capacity=capacity)
        whole, hits, one, eight = best_times(
            [scan_with(name), scan, stopping_after(1), stopping_after(8)], frames, 10
        )
        grouping, looking = after_hits(scanner, levels, frames, list(map(scan, frames)))
        stage = (eight - one) / 7
        blocks = len(model.tables) * sum(-(-level.columns // simd.LANES) * level.rows for level in levels)
        parts = (
            one - stage,
            hits - one + stage,
            grouping,
            looking,
            max(whole - hits - grouping - looking, 0),
        )
        depth = STAGE * parts[1] / stage
        return [
            f"`{name}`",
            *(f"{part * 1e3:.2f}" for part in parts),
            f"{depth:.0f}",
            f"{stage / STAGE / blocks * 1e9:.2f}",
        ]

    header = [
        "ms",
        "pyramid and codes",
        "scoring",
        "grouping",
        "second look",
        "the rest",
        "cells a block",
        "ns a cell and block",
    ]
    print_table(header, map(row, ("eye", "eye-8", "face")))
    (seconds,) = best_times([partial(_shuffles, padded(16), padded(256))], [10**7])
    print(f"\nA bare shuffle of 64 codes: {seconds / 4e7 * 1e9:.2f} ns")


def commands(data: Path) -> None:
    def median(program: str, *arguments: object, count: int = 5) -> float:
        return statistics.median(run(program, *arguments).seconds for _ in range(count))

    frames = photo_frames(data)
    with tempfile.TemporaryDirectory() as scratch:
        folder, huge = Path(scratch) / "frames", Path(scratch) / "huge.jpg"
        folder.mkdir()
        for number in range(1200):
            write_image(folder / f"{number}.jpg", frames[number % len(frames)])
        write_image(huge, cv2.cvtColor(tiled(frames, 8000, 6000), cv2.COLOR_GRAY2BGR))
        photo = folder / "0.jpg"
        first = run("bitspot", "scan", photo, NUMBA_CACHE_DIR=f"{scratch}/cache").seconds
        bare, scan = median("python", "-c", "import cv2, numba"), median("bitspot", "scan", photo)
        one, two = (
            median("bitspot", "scan", folder, "--json", "--threads", n, count=3) - scan for n in (1, 2)
        )
        large = run("bitspot", "scan", huge)
        roc = median("bitspot", "roc", "--data", data / "faces/test.json", "--out", f"{scratch}/roc", count=1)
    rows = [
        ["`bitspot --help`", f"{median('bitspot', '--help'):.2f} s"],
        ["`bitspot scan` of one photo", f"{scan:.2f} s, {scan / bare:.1f}× `import cv2, numba`"],
        ["the first scan, which compiles", f"{first:.1f} s"],
        ["1,200 frames in a folder, after start-up", f"{one:.1f} s; two threads {one / two:.2f}× as fast"],
        ["a 48-megapixel colour JPEG", f"{large.seconds:.1f} s, {large.megabytes:.0f} MB"],
        ["`bitspot roc` on 601 images, with its report", f"{roc:.1f} s"],
    ]
    print_table(["command", "cost"], rows)


def fitness(data: Path) -> None:
    times = time_fitness()
    rows = (
        [name, f"{seconds * 1e3:.1f}", f"{times['plain'] / seconds:.0f}×"] for name, seconds in times.items()
    )
    print_table(["64 tables, 16,384 samples of 20×20", "ms", "against plain"], rows)


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (peers, inputs, profile, commands, fitness)})
