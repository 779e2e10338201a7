"""Fit calibration curves to the false boxes found on held-out photos."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from bitspot.detectors.calibration import Curve

TRUSTED_COUNT = 8  # false boxes; rarer rates are extrapolated
_FEWEST_IN_A_BAND = 40


class FalseBoxes(NamedTuple):
    widths: np.ndarray
    scores: np.ndarray
    probe_sizes: np.ndarray  # the width of the objects that each scanned level finds
    probes: np.ndarray  # and its windows


def fit_curves(span: int, false: FalseBoxes, min_size: int, coarse: bool = False) -> list[Curve]:
    """Fit a curve to each octave of sizes; an octave with too few false boxes joins a neighbour.

    A `coarse` fit is one curve of few points, for a file with little room.
    """
    # A second look may fit a box of a size that no level was scanned for.
    widths = np.minimum(false.widths, false.probe_sizes.max(initial=0))
    edges = [0.0]
    for edge in () if coarse else min_size << np.arange(1, 16):
        above = np.sum(widths >= edge)
        if min(above, np.sum(widths >= edges[-1]) - above) >= _FEWEST_IN_A_BAND:
            edges.append(edge)
    curves = []
    for low, high in pairwise([*edges, math.inf]):
        scores = false.scores[(widths >= low) & (widths < high)]
        probes = false.probes[(false.probe_sizes >= low) & (false.probe_sizes < high)].sum()
        points = _ladder(scores, 6 if coarse else 2)
        rates = (float(f"{count / max(probes, len(scores), 1):.3g}") for count in points.values())
        curves.append(Curve(span, tuple(points), tuple(rates), int(low)))
    return curves


def _ladder(scores: np.ndarray, ratio: int) -> dict[int, float]:
    """Count false boxes at thresholds that each keep `ratio` times fewer, and continue along their tail."""
    scores = np.sort(np.maximum(scores, 1))[::-1]
    points = {int(scores[-1]): float(len(scores))} if len(scores) else {1: 1.0}
    rank = len(scores) // ratio
    while rank >= TRUSTED_COUNT:
        threshold = int(scores[rank]) + 1
        if 0 < (count := float(np.sum(scores >= threshold))) < 0.9 * min(points.values()):
            points[threshold] = count
        rank //= ratio
    last = max(points)
    excess = np.sqrt(scores[scores >= last] + 1) - math.sqrt(last)
    # The median, because a few of the worst "false" boxes are usually objects that nobody labelled.
    halving = float(np.median(excess)) if len(excess) else 1.0
    points[math.ceil((math.sqrt(last) + 4 * halving) ** 2)] = points[last] / 16
    return points
