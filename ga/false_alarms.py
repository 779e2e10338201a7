"""Fit calibration curves to the false boxes found on held-out photos."""

import math
from itertools import pairwise

import numpy as np
from bitspot.detectors.calibration import Curve

_TRUSTED_COUNT = 8  # false boxes; rarer rates are extrapolated
_FEWEST_IN_A_BAND = 40


def fit_curves(span: int, false: np.ndarray, levels: np.ndarray, min_size: int) -> list[Curve]:
    """Fit a curve to each octave of sizes; an octave with too few false boxes joins a neighbour.

    `false` has rows of width and score, and `levels` rows of object width and probes.
    """
    edges = [0.0]
    for edge in min_size << np.arange(1, 16):
        above = np.sum(false[:, 0] >= edge)
        if min(above, np.sum(false[:, 0] >= edges[-1]) - above) >= _FEWEST_IN_A_BAND:
            edges.append(edge)
    curves = []
    for low, high in pairwise([*edges, math.inf]):
        scores, probes = (rows[(rows[:, 0] >= low) & (rows[:, 0] < high), 1] for rows in (false, levels))
        curves.append(_curve(span, int(low), scores, max(probes.sum(), len(scores), 1)))
    return curves


def _curve(span: int, size: int, scores: np.ndarray, probes: float) -> Curve:
    """Count false boxes at a ladder of thresholds, and continue the ladder along their tail."""
    scores, points = np.sort(scores)[::-1], {1: float(max(len(scores), 1))}
    rank = len(scores) // 2
    while rank >= _TRUSTED_COUNT:
        threshold = int(scores[rank]) + 1
        if 0 < (count := float(np.sum(scores >= threshold))) < min(points.values()):
            points[threshold] = count
        rank //= 2
    last = max(points)
    excess = np.sqrt(scores[scores >= last] + 1) - math.sqrt(last)
    # The median, because a few of the worst "false" boxes are usually objects that nobody labelled.
    halving = float(np.median(excess)) if len(excess) else 1.0
    points[math.ceil((math.sqrt(last) + 4 * halving) ** 2)] = points[last] / 16
    return Curve(
        span, tuple(points), tuple(float(f"{count / probes:.3g}") for count in points.values()), size
    )
