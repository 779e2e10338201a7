"""Users' own objects, beside a small CNN: python -m bench.objects DATA [SET...] [--models DIR]

Each set is trained by `train-ga --data train.json` with no other option, and measured on test.json.
  AP50, AP75  by pycocotools, the mean over labels, at 30 false alarms per frame
  dim, large  AP50 with the photos at half brightness, and enlarged 1.5 times
  F1          at the default threshold and IoU 0.5, the mean over labels; "best" at each one's best threshold
  ms          a decoded colour photo to boxes, on one thread, in turns; the CNN's resize is included
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import bitspot
from bench.cnn import Cnn, Sighting
from bench.coco import LOOSE, TestSet, sightings
from bench.common import Cost, best_times, print_table, run

DIM, ZOOM = 0.5, 1.5
_TIMED_PHOTOS = 30
_CNN_LOOSE = 0.01


def object_sets(data: Path) -> list[Path]:
    return sorted(path.parent for path in (data / "objects").glob("*/train.json"))


def trained(folder: Path, models: Path) -> tuple[Path, Cost]:
    """Train a set's model unless `models` has it, in which case the cost is nan."""
    model = models / f"{folder.name}.bitspot"
    if model.exists():
        return model, Cost(np.nan, np.nan)
    models.mkdir(parents=True, exist_ok=True)
    return model, run("train-ga", "--data", folder / "train.json", "--out", model)


class Race:
    """One set's test photos, model and CNN. The CNNs are in `peers`, beside the sets."""

    def __init__(self, folder: Path, model: Path) -> None:
        self.test, self.detector = TestSet(folder / "test.json"), bitspot.load(model)
        self.cnn = Cnn(folder.parent / "peers" / f"{folder.name}.onnx", self.test.labels)
        self.ours_loose = partial(sightings, self.detector, false_alarms=LOOSE)
        self.cnn_loose = partial(self.cnn.detect, lowest=_CNN_LOOSE)

    def milliseconds(self) -> list[float]:
        """Ours, then the CNN's."""
        times = best_times(
            [partial(sightings, self.detector), self.cnn.detect], self.test.images[:_TIMED_PHOTOS]
        )
        return [1000 * seconds for seconds in times]

    def accuracy(self, detect: Callable[[np.ndarray], list[Sighting]]) -> dict[str, float]:
        images, judge = self.test.images, self.test.judge
        plain = judge([detect(image) for image in images])
        dim = judge([detect(cv2.convertScaleAbs(image, alpha=DIM)) for image in images])
        large = judge([detect(cv2.resize(image, None, fx=ZOOM, fy=ZOOM)) for image in images], ZOOM)
        return {
            "AP50": plain.ap50,
            "AP75": plain.ap75,
            "dim": dim.ap50,
            "large": large.ap50,
            "best F1": plain.best_f1,
        }


def measure(folder: Path, models: Path) -> dict[str, float]:
    model, cost = trained(folder, models)
    race, row = Race(folder, model), dict[str, float]()
    ours, theirs = race.accuracy(race.ours_loose), race.accuracy(race.cnn_loose)
    for name in ours:
        row |= {name: ours[name], f"CNN {name}": theirs[name]}
    row["F1"] = race.test.judge([sightings(race.detector, image) for image in race.test.images]).f1
    row["ms"], row["CNN ms"] = race.milliseconds()
    return row | {"file KB": model.stat().st_size / 1000, "train s": cost.seconds, "train MB": cost.megabytes}


def _shown(value: float) -> str:
    return (
        "–"
        if np.isnan(value)
        else f"{value:.3f}"
        if value <= 1
        else f"{value:.2f}"
        if value < 20
        else f"{value:.0f}"
    )


def report(folders: list[Path], models: Path) -> None:
    table = [measure(folders[0], models)]

    def rows() -> Iterator[list[str]]:
        for number, folder in enumerate(folders):
            if number:
                table.append(measure(folder, models))
            yield [f"`{folder.name}`", *map(_shown, table[-1].values())]
        yield ["mean", *map(_shown, np.mean([list(row.values()) for row in table], axis=0))]

    print_table(["set", *table[0]], rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", help="folders of DATA/objects; default: all")
    parser.add_argument("--models", type=Path, help="keeps the trained models, and reuses those it has")
    options = parser.parse_args()
    sets = {folder.name: folder for folder in object_sets(options.data)}
    if not sets or set(options.sets) - set(sets):
        parser.error(f"{options.data / 'objects'} has these sets: {', '.join(sets) or 'none'}")
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        report([sets[name] for name in options.sets or sets], options.models or Path(scratch))
