"""Score boxes with pycocotools, so that no figure rests on our own matching."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import bitspot
from bench.cnn import Sighting
from bitspot.images import read_colour

LOOSE = 30  # false alarms per frame, at which curves are drawn
_MOST_BOXES = 300  # per image and label


class Figures(NamedTuple):
    """Each is the mean over the labels. F1 is at IoU 0.5."""

    ap50: float
    ap75: float
    f1: float  # of all the boxes given
    best_f1: float  # at each label's best threshold


def sightings(detector: bitspot.Detector, image: np.ndarray, **options: Any) -> list[Sighting]:
    found = detector.detect(image, **options)
    return list(map(Sighting, found.labels, found.boxes.tolist(), map(float, found.scores)))


class TestSet:
    def __init__(self, path: Path) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._truth = COCO(path)
        self._ids = {category["name"]: number for number, category in self._truth.cats.items()}
        self.labels = list(self._ids)
        self.images = [read_colour(path.parent / one["file_name"]) for one in self._truth.imgs.values()]

    def judge(self, found: Sequence[Sequence[Sighting]], zoom: float = 1) -> Figures:
        """`found` has a list for each image, which was enlarged by `zoom`."""
        rows = [
            {
                "image_id": image,
                "category_id": self._ids[label],
                "bbox": [v / zoom for v in box],
                "score": score,
            }
            for image, some in zip(self._truth.imgs, found, strict=True)
            for label, box, score in some
        ]
        if not rows:
            return Figures(0, 0, 0, 0)
        with contextlib.redirect_stdout(io.StringIO()):
            result = COCOeval(self._truth, self._truth.loadRes(rows), "bbox")
            settings = result.params
            settings.iouThrs, settings.maxDets = np.array([0.5, 0.75]), [_MOST_BOXES]
            settings.areaRng, settings.areaRngLbl = settings.areaRng[:1], settings.areaRngLbl[:1]
            result.evaluate()
            result.accumulate()
        figures, recall = [], settings.recThrs
        for index, label in enumerate(settings.catIds):
            precision, strict_precision = result.eval["precision"][:, :, index, 0, 0]
            if precision[0] < 0:  # the label has no object
                continue
            right = boxes_and_objects = 0
            for one in result.evalImgs:
                if one and one["category_id"] == label:
                    counted = one["dtIgnore"][0] == 0
                    right += np.sum((one["dtMatches"][0] > 0) & counted)
                    boxes_and_objects += np.sum(counted) + np.sum(one["gtIgnore"] == 0)
            best = max(2 * precision * recall / (precision + recall + 1e-9))
            figures.append(
                Figures(precision.mean(), strict_precision.mean(), 2 * right / boxes_and_objects, best)
            )
        return Figures(*np.mean(figures, axis=0).tolist())
