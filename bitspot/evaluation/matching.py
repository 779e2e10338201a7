"""Which detections and windows are right, which are false, and which do not count."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from bitspot.detectors.baselines.results import Grid, centres_of
from bitspot.evaluation.task import Truth

FALSE, IGNORED = -1, -2  # verdicts; any other is the index of the object that was hit
MIN_OVERLAP = 0.5
_MAX_EYE_GAP = 4  # between a pair's centres, in widths of an eye's box


def _alike(sides: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Whether each (width, height) is within a factor of two of the box's."""
    return ((sides <= 2 * box[2:]) & (2 * sides >= box[2:])).all(axis=-1)


def miss_distances(boxes: np.ndarray, box: np.ndarray, tolerance: float) -> np.ndarray:
    """Return how far each centre is from a true box's, as a share of that box; inf where it is no hit."""
    distances = np.sqrt((((centres_of(boxes) - centres_of(box)) / box[2:]) ** 2).sum(axis=1))
    return np.where((distances <= tolerance) & _alike(boxes[:, 2:], box), distances, np.inf)


def _shared_areas(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:])
    return np.maximum(ends - np.maximum(boxes[:, :2], box[:2]), 0).prod(axis=1)


def _assign(costs: Iterable[np.ndarray], kinds: np.ndarray, truth: Truth, excused: np.ndarray) -> np.ndarray:
    """From the best detection down, each takes the cheapest free object. `costs` has a row an object."""
    offers = [
        (detection, cost[detection], target)
        for target, cost in enumerate(costs)
        for detection in np.flatnonzero(np.isfinite(cost) & (kinds == truth.kinds[target])).tolist()
    ]
    verdicts, taken = np.where(excused, IGNORED, FALSE), set()
    for detection, _, target in sorted(offers):
        if verdicts[detection] < 0 and target not in taken:
            verdicts[detection] = target
            taken.add(target)
    return verdicts


def match_centres(boxes: np.ndarray, kinds: np.ndarray, truth: Truth, tolerance: float) -> np.ndarray:
    """Judge boxes, best first, by their centres. One centred in an ignored region is not false."""
    excused = np.zeros(len(boxes), bool)
    for region in truth.ignored:
        excused |= (np.abs(centres_of(boxes) - centres_of(region)) <= region[2:] / 2).all(axis=1)
    return _assign((miss_distances(boxes, box, tolerance) for box in truth.boxes), kinds, truth, excused)


def match_overlaps(boxes: np.ndarray, kinds: np.ndarray, truth: Truth) -> np.ndarray:
    """Judge boxes, best first, by COCO's rule at an intersection over union of 0.5."""
    areas = boxes[:, 2] * boxes[:, 3]

    def cost(box: np.ndarray) -> np.ndarray:
        shared = _shared_areas(boxes, box)
        overlap = shared / (areas + box[2] * box[3] - shared)
        return np.where(overlap >= MIN_OVERLAP, -overlap, np.inf)

    excused = np.zeros(len(boxes), bool)
    for region in truth.ignored:
        excused |= _shared_areas(boxes, region) >= MIN_OVERLAP * areas
    return _assign(map(cost, truth.boxes), kinds, truth, excused)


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
            labels = _alike(sides, box) & (kinds == truth.kinds[index])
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
