"""What any detector hands to the evaluator."""

from typing import NamedTuple

import numpy as np
from bitspot.detectors.suppression import survivors

Sizes = tuple[int, int]  # the smallest and largest object widths to scan for, in pixels
MAX_ENLARGEMENT = 4
HIT = np.dtype([("box", float, 4), ("score", float), ("label", int)])  # before grouping


class Found(NamedTuple):
    """Grouped detections, best first."""

    boxes: np.ndarray  # (n, 4) x, y, width, height
    centres: np.ndarray  # (n, 2), as finely as the detector gives them
    scores: np.ndarray
    labels: np.ndarray  # indices into the detector's labels
    kept: np.ndarray  # whether the detector's default setting reports it

    def take(self, rows: np.ndarray) -> "Found":
        return Found(*(field[rows] for field in self))


class Grid(NamedTuple):
    """Every window at one scale."""

    scores: np.ndarray  # (sources, rows, columns); -inf where the detector gives no score
    x: np.ndarray  # (columns,) centres of the windows' boxes, in the image's pixels
    y: np.ndarray  # (rows,)
    width: float  # of a window's box
    heights: np.ndarray  # (sources,)
    sources: list[int]  # indices of the detector's tables, cascades or templates


def centres_of(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., :2] + boxes[..., 2:] / 2


def boxes_around(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return np.hstack([centres - sides / 2, sides])


def suppress(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """List boxes best first, without those centred within half the larger width of a better survivor."""
    centres, widths = centres_of(boxes), boxes[:, 2]

    def beats(index: int, near: np.ndarray) -> np.ndarray:
        return 2 * np.hypot(*(centres[near] - centres[index]).T) <= np.maximum(widths[near], widths[index])

    return survivors(scores, centres[:, 0], widths.max(initial=0) / 2, beats)
