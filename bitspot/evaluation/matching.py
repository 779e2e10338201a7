"""Which detections and windows are right, which are false, and which do not count."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from bitspot.detectors.baselines.results import Grid, centres_of
from bitspot.evaluation.task import Truth
from bitspot.ga.truth.matching import ANY_KIND, CentreRule, Kinds, Rule, match

_MAX_EYE_GAP = 4  # between a pair's centres, in widths of an eye's box


def match_truth(boxes: np.ndarray, kinds: np.ndarray, truth: Truth, rule: Rule) -> np.ndarray:
    regions = np.full(len(truth.ignored), ANY_KIND)
    return match(boxes, truth.boxes, rule, truth.ignored, Kinds(kinds, truth.kinds, regions))


def _inside(grid: Grid, box: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of the windows centred in a box."""
    x, y, width, height = box
    return (
        slice(grid.y.searchsorted(y), grid.y.searchsorted(y + height, "right")),
        slice(grid.x.searchsorted(x), grid.x.searchsorted(x + width, "right")),
    )


def judge_windows(
    grids: Iterable[Grid], kinds: np.ndarray, truth: Truth, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each object's best window score, then the background probes' distinct scores and their counts.

    `kinds` has the kind of each of the grids' labels. A probe's score is that of its best label.
    """
    best = np.full(len(truth.boxes), -np.inf, np.float32)
    tallies = [(np.empty(0, np.float32), np.empty(0, int))]
    for grid in grids:
        probes = grid.scores.max(axis=0, where=(kinds >= 0)[:, None, None], initial=-np.inf)
        background = np.ones(probes.shape, bool)
        sides = np.column_stack([np.full(len(kinds), grid.width), grid.heights])
        for region in truth.ignored:
            background[_inside(grid, region)] = False
        for index, box in enumerate(truth.boxes):
            labels = CentreRule().alike(sides, box[2:]) & (kinds == truth.kinds[index])
            if labels.any():
                rows, columns = _inside(grid, box)
                background[rows, columns] = False
                x, y = centres_of(box)
                near = (
                    np.hypot((grid.x[columns] - x) / box[2], (grid.y[rows, None] - y) / box[3]) <= tolerance
                )
                best[index] = grid.scores[labels, rows, columns].max(where=near, initial=best[index])
        tallies.append(np.unique(probes[background], return_counts=True))
    values, counts = map(np.concatenate, zip(*tallies, strict=True))
    distinct, places = np.unique(values, return_inverse=True)
    return best, distinct, np.bincount(places, counts, len(distinct))


def worse_eye_errors(centres: np.ndarray, truth: Truth) -> np.ndarray:
    """For each pair of eyes, the worse eye's distance to the nearest of `centres`, over the eye distance.

    Two eyes are a pair when each is the other's nearest, and they are not labelled as the same side.
    """
    eyes = centres_of(truth.boxes)
    if len(eyes) < 2:
        return np.empty(0)
    gaps, partners = (column[:, 1] for column in KDTree(eyes).query(eyes, 2))
    own = np.arange(len(eyes))
    paired = (partners[partners] == own) & (own < partners) & (gaps > 0)
    paired &= (gaps <= _MAX_EYE_GAP * truth.boxes[:, 2]) & (
        (truth.sides != truth.sides[partners]) | (truth.sides == "")
    )
    errors = KDTree(centres).query(eyes)[0]
    return np.maximum(errors, errors[partners])[paired] / gaps[paired]
