"""From false alarms per frame to a threshold on scores, and from a score to a confidence."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from bitspot.lbp.jit import kernel

REFERENCE_FRAME = (480, 640)  # height, width
DEFAULT_FALSE_ALARMS = 0.1
SCORES = np.unique(np.geomspace(1, 1 << 40, 4000).astype(np.int64))  # from which thresholds are chosen
CONFIDENCE = np.dtype([("slope", float), ("offset", float), ("logarithmic", float)])


@dataclass(frozen=True)
class Curve:
    """False boxes per probe at rising thresholds, measured with scans of `levels` pyramid levels."""

    levels: int
    thresholds: tuple[int, ...]
    rates: tuple[float, ...]
    size: int = 0  # it holds for objects from this width up to the next curve's

    def __post_init__(self) -> None:
        sound = (
            0 < self.levels < 1000
            and 0 <= self.size < 1 << 20
            and len(self.thresholds) == len(self.rates) >= 2
            and all(0 < low < high < 1 << 40 for low, high in pairwise(self.thresholds))
            and all(high < 1e3 and 0.9999 * high > low > 1e-30 for high, low in pairwise(self.rates))
        )
        if not sound:
            raise ValueError("the calibration is out of range")

    def rates_at(self, thresholds: np.ndarray) -> np.ndarray:
        """False boxes thin out about exponentially with the root of their score, also past the last point."""
        logs, roots, wanted = np.log(self.rates), np.sqrt(self.thresholds), np.sqrt(thresholds)
        slope = (logs[-1] - logs[-2]) / (roots[-1] - roots[-2])
        return np.exp(np.interp(wanted, roots, logs) + slope * np.maximum(wanted - roots[-1], 0))


@dataclass(frozen=True)
class Calibration:
    """Several curves, since clutter differs by scale and a score grows with the levels that feed it."""

    curves: tuple[Curve, ...]

    def __post_init__(self) -> None:
        if not self.curves or not all(
            (a.levels, a.size) < (b.levels, b.size) for a, b in pairwise(self.curves)
        ):
            raise ValueError("the calibration is out of range")

    def shared(self, labels: int) -> "Calibration":
        """Return one label's equal part of a calibration that counted several labels' false boxes."""
        return Calibration(
            tuple(replace(curve, rates=tuple(rate / labels for rate in curve.rates)) for curve in self.curves)
        )

    def false_boxes(self, scores: np.ndarray, levels: Sequence[tuple[float, int]]) -> dict[int, np.ndarray]:
        """Return the false boxes expected at or above each score, for each span that was measured.

        `levels` are object sizes and a reference frame's probes.
        """
        by_span: dict[int, Any] = {}
        for measured in sorted({curve.levels for curve in self.curves}):
            curves = [curve for curve in self.curves if curve.levels == measured]
            bands = np.searchsorted(
                [curve.size for curve in curves[1:]], [size for size, _ in levels], "right"
            )
            probes = np.bincount(bands, [count for _, count in levels], len(curves))
            by_span[measured] = sum(
                count * curve.rates_at(scores) for curve, count in zip(curves, probes, strict=True)
            )
        return by_span

    def threshold(self, false_alarms: float, levels: Sequence[tuple[float, int]], span: int) -> int:
        """Return the lowest score to keep in a scan of `span` levels."""
        by_span = self.false_boxes(SCORES, levels)
        found = [SCORES[min(int(np.sum(one > false_alarms)), len(SCORES) - 1)] for one in by_span.values()]
        return math.ceil(np.interp(span, list(by_span), found))


@dataclass(frozen=True)
class Confidence:
    """The chance that a box is right: the logistic function of `slope * score + offset`."""

    slope: float
    offset: float
    logarithmic: bool = False  # take the natural logarithm of the score first

    def __post_init__(self) -> None:
        if not (0 <= self.slope < 1e6 and abs(self.offset) < 1e9):
            raise ValueError("the confidence is out of range")

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        result, labels = np.empty(len(scores)), np.zeros(len(scores), np.int64)
        logistic(np.array([astuple(self)], CONFIDENCE), labels, scores, result)
        return result


@kernel
def logistic(records: np.ndarray, labels: np.ndarray, scores: np.ndarray, result: np.ndarray) -> None:
    """Write each score's confidence. `records` has a CONFIDENCE for each label."""
    for i in range(len(scores)):
        own = records[labels[i]]
        value = math.log(max(scores[i], 1)) if own["logarithmic"] else scores[i]
        result[i] = 1 / (1 + math.exp(-own["slope"] * value - own["offset"]))
