"""What the second look is shown, and what it should say."""

import math
from typing import NamedTuple

import numpy as np
from bitspot.detectors.look import SIDE_BITS, SIDES
from bitspot.ga.twostage.poses import Symmetry, anywhere, jittered, match, moved, object_poses, varied
from bitspot.ga.twostage.render import draw_shots
from bitspot.ga.twostage.shelf import Shelf, balanced
from bitspot.lbp.jit import kernel

LOGIT = 64  # a score's steps per unit of log-odds
LEAST_LOG_ODDS = -3.0  # a score of 0; weaker boxes are dropped
_EASIEST = 0.02
_SIDE = 1 << SIDE_BITS
_OBJECTS, _MISTAKES, _ELSEWHERE = 0.4, 0.25, 0.05  # shares of the lessons; the rest are candidates
_PASTED, _COVERED = 0.2, 0.2  # shares that get another background, or are partly hidden
_RELIT = 0.4  # of those, which get their own pixels there instead, in shadow or glare
_MOST_MISTAKES = 30_000
_UNIT = np.array([-0.5, -0.5, 0.5, 0.5], np.float32)
# A score should rise from no to yes between these overlaps, mostly judged after the look's own move.
_POOR, _GOOD, _AFTER_MOVING = 0.35, 0.75, 0.7
_REACHABLE, _SIDE_WEIGHT, _SIDE_SLACK = 0.25, 3.0, 0.05  # an overlap; against the scores; of a box's size


class Lessons(NamedTuple):
    shots: np.ndarray
    matches: np.ndarray
    aspects: np.ndarray  # as `encode_patch` takes them
    candidates: np.ndarray  # the candidate that each shows, or -1


class Teacher:
    """Draws lessons from one shelf, and returns to the candidates and boxes that the look gets wrong."""

    def __init__(
        self, shelf: Shelf, candidates: np.ndarray, scores: np.ndarray, symmetry: Symmetry, augment: float
    ) -> None:
        """`scores` are the look's, for the candidates."""
        self._shelf, self._symmetry, self._augment = shelf, symmetry, augment
        objects = shelf.objects
        self._objects, self._chances = object_poses(objects), balanced(objects)
        if not len(candidates):
            candidates, scores = self._objects, np.zeros(len(objects))
        self._candidates, self._mistakes = candidates, candidates[:0]
        chances = 1 / (1 + np.exp(-LEAST_LOG_ODDS - scores / LOGIT))
        self._hardness = _hardness(chances, match(shelf, candidates, symmetry))

    def draw(self, count: int, rng: np.random.Generator) -> Lessons:
        shelf, symmetry = self._shelf, self._symmetry
        objects, elsewhere = int(count * _OBJECTS), int(count * _ELSEWHERE)
        mistakes = int(count * _MISTAKES) if len(self._mistakes) else 0
        chosen = rng.choice(
            len(self._candidates),
            count - objects - elsewhere - mistakes,
            p=self._hardness / self._hardness.sum(),
        )
        true = varied(rng.choice(self._objects, objects + elsewhere, p=self._chances), symmetry, rng)
        off = rng.random(objects)  # from the boxes of a last look to those of a poor candidate
        order = rng.permutation(count)
        poses = np.concatenate(
            [
                jittered(varied(self._candidates[chosen], symmetry, rng), 0.05, 0.1, 0.1, rng),
                jittered(true[:objects], 0.03 + 0.2 * off, 0.05 + 0.4 * off, 0.03 + 0.2 * off, rng),
                jittered(rng.choice(self._mistakes, mistakes), 0.03, 0.05, 0.04, rng),
                anywhere(shelf, jittered(true[objects:], 0, 0.7, 0.2, rng), rng),
            ]
        )[order]
        matches, shots = match(shelf, poses, symmetry), draw_shots(poses, self._augment, rng)
        self._paste(shots, matches, rng)
        aspects = (256 * poses["width"] / poses["height"]).astype(np.int64)
        return Lessons(
            shots, matches, aspects, np.pad(chosen, (0, count - len(chosen)), constant_values=-1)[order]
        )

    def _paste(self, shots: np.ndarray, matches: np.ndarray, rng: np.random.Generator) -> None:
        """Backgrounds are pasted as often as objects, so that a seam says nothing."""
        count = int(len(shots) * (_PASTED + _COVERED))
        shots, matches, covered = shots[:count], matches[:count], int(len(shots) * _COVERED)
        shots["behind"] = anywhere(self._shelf, shots["pose"], rng)
        behind = match(self._shelf, np.ascontiguousarray(shots["behind"]), self._symmetry)
        shots["pasted"] = (behind["overlap"] < 0.1) & ~behind["ignored"]
        relit = rng.random(count) < _RELIT * self._augment
        shots["behind"][relit], shots["pasted"][relit] = shots["pose"][relit], 1
        shots["behind_gain"][relit] = 2 ** rng.uniform(-2, 2, count)[relit]
        sides = np.where(matches["overlap"][:, None] > 0.2, matches["sides"], rng.normal(0, 0.15, (count, 4)))
        shots["keep"], shots["cover"] = sides + _UNIT * rng.uniform(1, 1.3, (count, 4)), 9
        middle, size = rng.uniform(-0.7, 0.7, (covered, 2)), rng.uniform(0.3, 0.8, (covered, 2))
        shots["keep"][:covered], shots["cover"][:covered] = (
            9 * _UNIT,
            np.tile(middle, 2) + _UNIT * np.tile(size, 2),
        )

    def review(
        self, lessons: Lessons, sides: np.ndarray, chances: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Take note of the look's (n, 4) side outputs, and its chance of any label."""
        shown = lessons.candidates >= 0
        self._hardness[lessons.candidates[shown]] = _hardness(chances[shown], lessons.matches[shown])
        # A box that the look believes in is what its next look will see.
        poses = moved(lessons.shots["pose"], np.clip(sides / _SIDE, -0.5, 0.5))
        matches, sizes = (
            match(self._shelf, poses, self._symmetry),
            np.array([poses["width"], poses["height"]]),
        )
        wrong = (matches["overlap"] < 0.5) & ~matches["ignored"]
        kept = rng.random(len(poses)) < chances * np.where(wrong, 2, 0.15)
        kept &= (sizes.min(axis=0) > 2) & (sizes.max(axis=0) < 2 * self._shelf.sizes.max())
        self._mistakes = np.concatenate([self._mistakes, poses[kept]])[-_MOST_MISTAKES:]


def _hardness(chances: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """How often to draw candidates: false ones that the look believes in most."""
    return (_EASIEST + chances * np.where(matches["overlap"] < 0.5, 1, 0.1)) * (1.001 - matches["ignored"])


@kernel
def grade(
    outputs: np.ndarray,
    matches: np.ndarray,
    labels: int,
    slopes: np.ndarray,
    sides: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Write the loss's slope at each output, and keep the side outputs and each lesson's highest chance.

    The loss is Huber's for the sides, and logistic for each label.
    """
    for i in range(len(outputs)):
        said, truth, slope = outputs[i], matches[i], slopes[i]
        pull = _SIDE_WEIGHT / _SIDE * min(max(truth.overlap - _REACHABLE, 0) / 0.15, 1)
        shared = own = true = 1.0
        for axis in range(2):
            start, end = said[axis] / _SIDE - 0.5, said[2 + axis] / _SIDE + 0.5
            true_start, true_end = truth.sides[axis] - 0.5, truth.sides[2 + axis] + 0.5
            shared *= max(min(end, true_end) - max(start, true_start), 0)
            own, true = own * max(end - start, 0.1), true * (true_end - true_start)
        quality = _AFTER_MOVING * shared / (own + true - shared) + (1 - _AFTER_MOVING) * truth.overlap
        wanted = min(max((quality - _POOR) / (_GOOD - _POOR), 0), 1)
        for side in range(SIDES):
            sides[i, side] = said[side]
            slope[side] = pull * min(max((said[side] / _SIDE - truth.sides[side]) / _SIDE_SLACK, -1), 1)
        counts, chances[i] = not truth.ignored or truth.overlap > 0.4, 0
        for label in range(len(said) - SIDES):
            chance = 1 / (1 + math.exp(-max(said[SIDES + label] / LOGIT, -30))) if label < labels else 0
            slope[SIDES + label] = counts * (chance - wanted * (label == truth.label)) / LOGIT
            chances[i] = max(chances[i], chance)
