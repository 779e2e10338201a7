"""The shipped models on the test sets, beside Haar: python -m bench.accuracy DATA [PART...]"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from bitspot.detectors.model import Model
from bitspot.detectors.modelfile import shipped_names
from bitspot.ga.truth.photos import Box, Photo

import bitspot
from bench.coco import LOOSE, TestSet, sightings
from bench.common import SIZES, TEST_SETS, WILD_MIN_SIZE, figures, figures_of, kind_of, print_table, run_parts
from bitspot.datasets import Dataset, load_dataset

FAMILIES = {"eye": ["eye", "eye-20", "eye-8"], "face": ["face", "face-wild"]}


def shown(value: float | None, form: str = ".3f") -> str:
    return "–" if value is None else format(value, form)


def recall(data: Path) -> None:
    keys = ("recall@0.01", "recall@0.1", "recall@1", "side_correct", "worse_eye@0.1")

    def rows() -> Iterator[list[str]]:
        for kind, names in FAMILIES.items():
            sets: dict[str, Any] = {name: data / name for name in TEST_SETS}
            if kind == "face":
                sets |= {f"{name}, 26 px": shrunk(load_dataset(data / name), 26) for name in TEST_SETS}
            for title, photos in sets.items():
                for name, found in figures(names, photos, kind, baselines="haar").items():
                    empty = found.get("false_per_empty_probe@90")
                    per_probe = "–" if empty is None else f"{100 * empty:.7f}%"
                    yield [
                        title.replace("/test.json", ""),
                        name,
                        *(shown(found.get(key)) for key in keys),
                        per_probe,
                    ]

    print_table(["set", "detector", "0.01", "0.1", "1", "side", "worse eye ≤ 0.1", "false per probe"], rows())


def shrunk(dataset: Dataset, width: int) -> Dataset:
    """Resize each photo so that its face is this wide. Scenes without one stay as they are."""

    def resized(photo: Photo, scale: float) -> np.ndarray:
        return cv2.resize(photo.read(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    photos = []
    for photo in dataset.photos:
        scale = next((width / box.width for box in photo.boxes if box.label == "face" and not box.ignore), 1)
        boxes = (
            Box(b.label, b.x * scale, b.y * scale, b.width * scale, b.height * scale, b.ignore)
            for b in photo.boxes
        )
        photos.append(Photo(photo.name, partial(resized, photo, scale), tuple(boxes)))
    return replace(dataset, photos=photos)


def wild(data: Path) -> None:
    """Faces in any pose, judged by pycocotools. F1 is at the model's own threshold."""
    test = TestSet(data / "wild-faces/test.json")
    greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in test.images]

    def row(name: str, title: str, images: list[np.ndarray]) -> list[str]:
        scan = partial(sightings, bitspot.load(name), min_size=WILD_MIN_SIZE)
        loose = test.judge([scan(image, false_alarms=LOOSE) for image in images])
        return [
            f"`{name}`",
            title,
            *map(shown, (loose.ap50, loose.ap75, test.judge(list(map(scan, images))).f1)),
        ]

    runs = ("face-wild", "colour", test.images), ("face-wild", "grey", greys), ("face", "grey", greys)
    print_table(["model", "photos", "AP50", "AP75", "F1"], (row(*run) for run in runs))


def without_early_exit(model: Model) -> Model:
    last_only = (
        replace(t, bounds=t.bounds * (np.arange(len(t.bounds)) == len(t.bounds) - 1)) for t in model.tables
    )
    return replace(model, tables=tuple(last_only))


def shortcuts(data: Path) -> None:
    def row(name: str) -> list[str]:
        fast = bitspot.load(name)
        both = (fast, bitspot.Detector(without_early_exit(fast.model)))
        found = [figures_of(one, data / part, kind_of(name)) for part in TEST_SETS for one in both]
        return [name, *(shown(one["recall@0.1"]) for one in found)]

    print_table(["model", "faces", "faces, dense", "bioid", "bioid, dense"], map(row, shipped_names()))


def calibration(data: Path) -> None:
    """Count false boxes on the test scenes that have no face, per 640×480 of their pixels."""
    scenes = [photo.read() for photo in load_dataset(data / TEST_SETS[0]).photos if not photo.boxes]
    frames, rates = sum(scene.size for scene in scenes) / (640 * 480), (None, 0.1, 1, 10, 30)

    def row(name: str) -> list[str]:
        detect, sizes = bitspot.load(name).detect, SIZES[kind_of(name)]
        return [
            name,
            *(f"{sum(len(detect(scene, *sizes, rate)) for scene in scenes) / frames:.2g}" for rate in rates),
        ]

    print_table(
        [
            f"on {frames:.0f} frames' worth",
            *(f"asked for {rate}" if rate else "by default" for rate in rates),
        ],
        map(row, shipped_names()),
    )


if __name__ == "__main__":
    run_parts(__doc__, {part.__name__: part for part in (recall, wild, shortcuts, calibration)})
