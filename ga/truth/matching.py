"""What counts as a hit, for the trainer and the evaluator alike. Boxes are arrays as in `geometry`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from bitspot.ga.truth.geometry import (
    NO_BOXES,
    areas_of,
    centres_of,
    overlaps,
    shared_areas,
    sides_of,
    touching,
)
from bitspot.ga.truth.labels import kind_of

FALSE, IGNORED = -1, -2  # verdicts; any other is the index of the object that was hit
ANY_KIND = -1  # of an ignore region that holds for every label
_EYE_TOLERANCE = 1 / 3  # of a box 0.75 eye distances wide: the usual quarter of the eye distance
_UNCLEAR_TOLERANCE = 0.4  # a near miss teaches nothing as a negative


@dataclass(frozen=True)
class CentreRule:
    """A hit's centre is in an ellipse around the object's, and each of its sides is near the object's."""

    tolerance: float = 0.25  # a share of the object's sides, at most 0.5; this is the UIUC car evaluator's
    size_factor: float = 2

    def alike(self, sides: np.ndarray, true_sides: np.ndarray) -> np.ndarray:
        factor = self.size_factor
        return ((sides <= factor * true_sides) & (factor * sides >= true_sides)).all(axis=-1)

    def costs(self, boxes: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """Row by row: lower for a better hit, and inf for none."""
        distances = np.linalg.norm((centres_of(boxes) - centres_of(objects)) / sides_of(objects), axis=-1)
        hit = (distances <= self.tolerance) & self.alike(sides_of(boxes), sides_of(objects))
        return np.where(hit, distances, np.inf)

    def inside(self, boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
        return (np.abs(centres_of(boxes) - centres_of(regions)) <= sides_of(regions) / 2).all(axis=-1)


@dataclass(frozen=True)
class OverlapRule:
    """COCO's rule: a hit has at least this intersection over union."""

    least: float = 0.5

    def costs(self, boxes: np.ndarray, objects: np.ndarray) -> np.ndarray:
        shares = overlaps(boxes, objects)
        return np.where(shares >= self.least, -shares, np.inf)

    def inside(self, boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
        return shared_areas(boxes, regions) >= self.least * areas_of(boxes)


Rule = CentreRule | OverlapRule


class Kinds(NamedTuple):
    """An integer for each box. Only boxes of one kind meet."""

    boxes: np.ndarray
    objects: np.ndarray
    regions: np.ndarray  # or ANY_KIND


class Offers(NamedTuple):
    """Every pair in which the box would hit the object."""

    boxes: np.ndarray  # indices
    objects: np.ndarray
    costs: np.ndarray


def centre_rule(label: str) -> CentreRule:
    """The default rule for a label."""
    return CentreRule(_EYE_TOLERANCE) if kind_of(label) == "eye" else CentreRule()


def offers(boxes: np.ndarray, objects: np.ndarray, rule: Rule) -> Offers:
    rows, columns = touching(boxes, objects)
    costs = rule.costs(boxes[rows], objects[columns])
    hit = np.isfinite(costs)
    return Offers(rows[hit], columns[hit], costs[hit])


def match(
    boxes: np.ndarray,
    objects: np.ndarray,
    rule: Rule,
    regions: np.ndarray = NO_BOXES,
    kinds: Kinds | None = None,
) -> np.ndarray:
    """Return a verdict for each of `boxes`, which come best first and each take the nearest free object.

    A box that gets none is FALSE, or IGNORED if it is inside one of the ignore `regions`.
    """
    pairs = offers(boxes, objects, rule)
    order = np.lexsort((pairs.objects, pairs.costs, pairs.boxes))
    if kinds is not None:
        order = order[(kinds.boxes[pairs.boxes] == kinds.objects[pairs.objects])[order]]
    verdicts, taken = np.where(_excused(boxes, regions, rule, kinds), IGNORED, FALSE), set()
    for box, target in zip(pairs.boxes[order].tolist(), pairs.objects[order].tolist(), strict=True):
        if target not in taken and verdicts[box] < 0:
            verdicts[box] = target
            taken.add(target)
    return verdicts


def _excused(boxes: np.ndarray, regions: np.ndarray, rule: Rule, kinds: Kinds | None = None) -> np.ndarray:
    rows, columns = touching(boxes, regions)
    inside = rule.inside(boxes[rows], regions[columns])
    if kinds is not None:
        inside &= (kinds.regions[columns] == ANY_KIND) | (kinds.regions[columns] == kinds.boxes[rows])
    return np.bincount(rows[inside], minlength=len(boxes)) > 0


def best_scores(boxes: np.ndarray, scores: np.ndarray, objects: np.ndarray, rule: Rule) -> np.ndarray:
    """Return each object's best score, or -inf. This is for ungrouped windows: one may serve many objects."""
    pairs, best = offers(boxes, objects, rule), np.full(len(objects), -np.inf)
    np.maximum.at(best, pairs.objects, scores[pairs.boxes])
    return best


def best_overlaps(boxes: np.ndarray, objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each box's highest IoU with an object, and that object's index; 0 and -1 where it has none."""
    pairs = offers(boxes, objects, OverlapRule(np.finfo(float).tiny.item()))
    order = np.lexsort((pairs.objects, pairs.costs, pairs.boxes))
    rows, first = np.unique(pairs.boxes[order], return_index=True)
    shares, indices = np.zeros(len(boxes)), np.full(len(boxes), -1)
    shares[rows], indices[rows] = -pairs.costs[order[first]], pairs.objects[order[first]]
    return shares, indices


def is_background(
    boxes: np.ndarray, objects: np.ndarray, regions: np.ndarray, size_factor: float = 2
) -> np.ndarray:
    """Whether each box is safe as a negative: it neither nearly hits an object nor lies in a region."""
    rule = CentreRule(_UNCLEAR_TOLERANCE, size_factor)
    clear = ~_excused(boxes, regions, rule)
    clear[offers(boxes, objects, rule).boxes] = False
    return clear
