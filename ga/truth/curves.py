"""Recall, precision and F1 at every threshold. Equal scores pass or fail together."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """Counts at falling thresholds, from one that accepts nothing. A score of -inf is never accepted."""

    thresholds: np.ndarray
    right: np.ndarray
    false: np.ndarray

    def right_within(self, allowed: float | np.ndarray) -> float:
        return self.right[self.point_within(allowed)]

    def point_within(self, allowed: float | np.ndarray) -> int:
        """The loosest threshold that has at most this many false ones."""
        return int(np.flatnonzero((self.false <= allowed) & (self.thresholds > -np.inf))[-1])

    def point_reaching(self, right: float) -> int | None:
        """The strictest threshold that has this many right ones."""
        point = int(self.right.searchsorted(right - 1e-9))
        return point if point < len(self.right) and self.thresholds[point] > -np.inf else None

    def roc_area(self) -> float:
        """The chance that a right one outscores a false one, where a tie counts half."""
        pairs = self.right[-1] * self.false[-1]
        return float(np.trapezoid(self.right, self.false) / pairs) if pairs else np.nan

    def precision(self) -> np.ndarray:
        """At each threshold, the best precision at that recall or more."""
        return np.maximum.accumulate((self.right / np.maximum(self.right + self.false, 1))[::-1])[::-1]

    def average_precision(self, objects: float) -> float:
        """COCO's mean of the precision at 101 recalls."""
        points = (self.right / objects).searchsorted(np.linspace(0, 1, 101))
        return float(np.append(self.precision(), 0)[points].mean())

    def f1(self, objects: float) -> np.ndarray:
        """At each threshold."""
        return 2 * self.right / np.maximum(self.right + self.false + objects, 1)


def curve_of(right: np.ndarray, false: np.ndarray) -> Curve:
    """Make the curve from the scores of the hits and of the false boxes."""
    falling = np.unique(-np.concatenate([[np.inf], right, false]))
    return Curve(
        -falling, *(np.sort(-1.0 * scores).searchsorted(falling, "right") for scores in (right, false))
    )
