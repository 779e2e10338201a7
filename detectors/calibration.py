"""From false alarms per frame to a threshold on grouped scores."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

REFERENCE_FRAME = (480, 640)  # height, width
DEFAULT_FALSE_ALARMS = 0.1


@dataclass(frozen=True)
class Curve:
    """False boxes per probe at rising thresholds, measured with scans of `levels` pyramid levels."""

    levels: int
    thresholds: tuple[int, ...]
    rates: tuple[float, ...]

    def __post_init__(self) -> None:
        sound = (
            len(self.thresholds) == len(self.rates) >= 2
            and all(0 < low < high < 2**53 for low, high in pairwise(self.thresholds))
            and all(1e3 > high > low > 1e-30 for high, low in pairwise(self.rates))
        )
        if not sound:
            raise ValueError("the calibration is out of range")

    def threshold(self, rate: float) -> float:
        # False boxes thin out about exponentially with the root of their score, also past the last point.
        rarity, roots = -np.log(self.rates), np.sqrt(self.thresholds)
        wanted = -math.log(max(rate, 1e-300))
        slope = (roots[-1] - roots[-2]) / (rarity[-1] - rarity[-2])
        return float(np.interp(wanted, rarity, roots) + slope * max(0, wanted - rarity[-1])) ** 2


@dataclass(frozen=True)
class Calibration:
    """A group's score grows with the levels that feed it, so narrow size ranges have curves of their own."""

    curves: tuple[Curve, ...]

    def __post_init__(self) -> None:
        if not self.curves or not all(0 < a.levels < b.levels < 1000 for a, b in pairwise(self.curves)):
            raise ValueError("the calibration is out of range")

    def threshold(self, false_alarms: float, probes: int, levels: int) -> int:
        """Return the lowest score to keep in a scan that has this many probes and levels on a reference frame."""
        thresholds = [curve.threshold(false_alarms / max(probes, 1)) for curve in self.curves]
        return math.ceil(np.interp(levels, [curve.levels for curve in self.curves], thresholds))
