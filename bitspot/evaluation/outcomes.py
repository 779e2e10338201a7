"""What one detector did on one image: which boxes are right, which are false, and which do not count."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bitspot.detectors.baselines.results import Found
from bitspot.evaluation.finders import Entrant
from bitspot.evaluation.task import Task, Truth
from bitspot.evaluation.windows import Windows, judge_windows
from bitspot.ga.truth.geometry import centres_of, sides_of
from bitspot.ga.truth.matching import FALSE, IGNORED, CentreRule, Kinds, OverlapRule, Rule, match

OVERLAPS = {"ap50": OverlapRule(0.5), "ap75": OverlapRule(0.75)}
_MAX_EYE_GAP = 4  # between a pair's centres, in widths of an eye's box


class Outcome(NamedTuple):
    truth: Truth
    found: Found
    kinds: np.ndarray  # of the boxes found
    verdicts: np.ndarray  # by centres
    overlap_verdicts: dict[str, np.ndarray]  # by each of OVERLAPS
    windows: Windows


def _verdicts(boxes: np.ndarray, kinds: np.ndarray, truth: Truth, rule: Rule) -> np.ndarray:
    return match(boxes, truth.boxes, rule, truth.ignored, Kinds(kinds, truth.kinds, truth.ignored_kinds))


def centre_verdicts(
    boxes: np.ndarray, kinds: np.ndarray, truth: Truth, rules: Sequence[CentreRule]
) -> np.ndarray:
    """Judge boxes, best first, each by the rule of its kind."""
    verdicts = np.full(len(boxes), FALSE)
    for rule in set(rules):
        own = np.array([one == rule for one in rules])[kinds]
        verdicts[own] = _verdicts(boxes[own], kinds[own], truth, rule)
    return verdicts


def judge(entrant: Entrant, task: Task, image: np.ndarray, truth: Truth) -> Outcome:
    found, grids = entrant.finder.examine(image, task.sizes)
    found = found.take(entrant.kinds[found.labels] >= 0)
    kinds, outlines = entrant.kinds[found.labels], entrant.outlines(found)
    return Outcome(
        truth,
        found,
        kinds,
        centre_verdicts(found.boxes, kinds, truth, task.rules),
        {name: _verdicts(outlines, kinds, truth, rule) for name, rule in OVERLAPS.items()},
        judge_windows(grids, entrant.serves, truth, task.rules),
    )


def confusion(outcomes: Sequence[Outcome], task: Task) -> np.ndarray:
    """Count (true kind, reported kind) at the default threshold. The last row and column stand for none."""
    none, rule = len(task.kinds), CentreRule(task.tolerance)
    counts = np.zeros((none + 1, none + 1), int)
    for outcome in outcomes:
        truth, kept = outcome.truth, outcome.found.kept
        named_as = np.full(len(truth.boxes), none)
        right, false = kept & (outcome.verdicts >= 0), kept & (outcome.verdicts == FALSE)
        named_as[outcome.verdicts[right]] = outcome.kinds[right]
        # What is left may be an object under another name.
        (missed,) = (named_as == none).nonzero()
        false_kinds, taken = (
            outcome.kinds[false],
            match(outcome.found.boxes[false], truth.boxes[missed], rule),
        )
        confused = taken >= 0
        confused[confused] = truth.kinds[missed[taken[confused]]] != false_kinds[confused]
        named_as[missed[taken[confused]]] = false_kinds[confused]
        np.add.at(counts, (truth.kinds, named_as), 1)
        np.add.at(counts, (none, false_kinds[~confused]), 1)
    return counts


def worse_eye_errors(outcome: Outcome, kind: int) -> np.ndarray:
    """For each pair of eyes, the worse eye's distance to the nearest answer, over the eye distance.

    Two eyes are a pair when each is the other's nearest, and they are not labelled as the same side. The
    answers are the best boxes, as many as there are eyes: the truth does not choose them.
    """
    own = outcome.truth.kinds == kind
    boxes, sides = outcome.truth.boxes[own], outcome.truth.sides[own]
    if len(boxes) < 2:
        return np.empty(0)
    eyes, numbers = centres_of(boxes), np.arange(len(boxes))
    answers = outcome.found.centres[(outcome.verdicts != IGNORED) & (outcome.kinds == kind)][: len(eyes)]
    gaps, partners = (column[:, 0] for column in KDTree(eyes).query(eyes, [2]))
    paired = (partners[partners] == numbers) & (numbers < partners) & (gaps > 0)
    paired &= (gaps <= _MAX_EYE_GAP * sides_of(boxes)[:, 0]) & ((sides != sides[partners]) | (sides == ""))
    errors = KDTree(answers).query(eyes)[0]
    return np.maximum(errors, errors[partners])[paired] / gaps[paired]
