"""Labels in the form that the C runtime reads."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from bitspot.detectors.export.job import MAX_SCORE, Job
from bitspot.detectors.model import Model
from bitspot.detectors.thresholds import confidences

_MOST_ERROR = 0.006  # of a confidence, before it is rounded
_CHECKED = np.linspace(0, 1, 17)  # places along a line at which its error is measured


class PackedLabel(NamedTuple):
    name: bytes
    threshold: int
    grey_threshold: int
    confidence: list[tuple[int, int]]  # scores and thousandths
    rivals: int


def pack_labels(job: Job) -> list[PackedLabel]:
    return [
        PackedLabel(label.name.encode(errors="replace"), colour, grey, _knots(job.model, index), label.rivals)
        for index, (label, colour, grey) in enumerate(
            zip(job.model.labels, job.thresholds, job.grey_thresholds, strict=True)
        )
    ]


def _knots(model: Model, label: int) -> list[tuple[int, int]]:
    """Follow a label's confidence with straight lines, each as long as it can be. C has no floating point."""

    def curve(scores: np.ndarray) -> np.ndarray:
        return confidences(model, np.full(len(scores), label), scores)

    def strays(end: int) -> bool:
        scores = np.round(knots[-1] + _CHECKED * (end - knots[-1]))
        values = curve(scores)
        return bool(abs(np.interp(scores, scores[[0, -1]], values[[0, -1]]) - values).max() > _MOST_ERROR)

    knots = [0]
    while knots[-1] < MAX_SCORE:
        ends = range(knots[-1] + 1, MAX_SCORE + 1)
        knots.append(ends[bisect_left(ends, True, key=strays) - 1] if strays(MAX_SCORE) else MAX_SCORE)
    return list(zip(knots, np.round(1000 * curve(np.array(knots))).astype(int).tolist(), strict=True))
