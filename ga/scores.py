"""From the scores of right and false boxes to each label's default threshold and its confidence."""

from collections.abc import Sequence

import numpy as np
from bitspot.detectors.calibration import Confidence
from bitspot.ga.false_alarms import TRUSTED_COUNT
from bitspot.ga.truth.curves import curve_of
from bitspot.ga.validation import Tally

_FEWEST_OBJECTS = 5
_POOLED_OBJECTS = 10  # all labels' F1 weighs as much as this many of a label's own objects
_F1_NOISE = 0.1  # over the root of the objects: about what chance does to the F1 of nearby thresholds
_STEPS = 400


def best_thresholds(tallies: Sequence[Tally], comparable: bool, quiet: Sequence[int]) -> list[int | None]:
    """Return the scores with the best F1, or None where there is too little to tell.

    The very best is an accident of a few boxes, so this is the mean of all thresholds that come close to it.
    Where the labels' scores are `comparable`, one with few objects leans on the others. A label has almost no
    false boxes from its `quiet` score up, so a higher threshold would only lose objects in harder scenes.
    """
    everything, thresholds = pool(tallies), list[int | None]()
    for tally, enough in zip(tallies, quiet, strict=True):
        support = everything if comparable else tally
        if support.objects < _FEWEST_OBJECTS or len(support.right) == 0:
            thresholds.append(None)
            continue
        scores = np.maximum(np.concatenate([support.right, support.false]), 1)
        lowest = scores.min() if scores.min() < support.right.min() else 1  # leave room under the weakest
        roots = np.linspace(np.sqrt(lowest), np.sqrt(scores.max()), _STEPS)
        own = tally.objects / (tally.objects + _POOLED_OBJECTS)
        f1 = own * f1_at(tally, roots**2) + (1 - own) * f1_at(support, roots**2)
        weights = np.exp((f1 - f1.max()) * np.sqrt(max(tally.objects, _FEWEST_OBJECTS)) / _F1_NOISE)
        best = float(np.average(roots, weights=weights))
        f1_when_quiet, best_f1 = np.interp([enough**0.5, best], roots, f1)
        lowered = f1_when_quiet >= best_f1 and len(tally.false) >= TRUSTED_COUNT  # else `quiet` is a guess
        thresholds.append(min(round(best**2), enough) if lowered else round(best**2))
    return thresholds


def pool(tallies: Sequence[Tally]) -> Tally:
    objects, right, false = zip(*tallies, strict=True)
    return Tally(sum(objects), np.concatenate(right), np.concatenate(false))


def f1_at(tally: Tally, thresholds: np.ndarray) -> np.ndarray:
    curve = curve_of(tally.right, tally.false)
    return curve.f1(tally.objects)[np.searchsorted(-curve.thresholds, 1e-6 - thresholds, "right") - 1]


def fit_confidences(tallies: Sequence[Tally], logarithmic: bool) -> list[Confidence | None]:
    """Fit a logistic curve to all labels' boxes, and then each label's own, which stays near it."""
    everything = pool(tallies)
    if len(everything.right) == 0:
        return [None] * len(tallies)

    def values(tally: Tally) -> np.ndarray:
        scores = np.concatenate([tally.right, tally.false])
        return np.log(np.maximum(scores, 1)) if logarithmic else scores

    mean, spread = values(everything).mean(), max(values(everything).std(), 0.1)

    def fit(tally: Tally, prior: np.ndarray, firmness: float) -> np.ndarray:
        right = np.arange(len(tally.right) + len(tally.false)) < len(tally.right)
        return _logistic((values(tally) - mean) / spread, right, prior, firmness)

    shared, confidences = fit(everything, np.array([1.0, 0.0]), 0.02), list[Confidence | None]()
    for tally in tallies:
        slope, offset = fit(tally, shared, 0.25) if tally.objects else shared
        slope = float(f"{max(slope, 0.01) / spread:.4g}")
        confidences.append(Confidence(slope, round(float(offset - slope * mean), 2), logarithmic))
    return confidences


def _logistic(values: np.ndarray, right: np.ndarray, prior: np.ndarray, firmness: float) -> np.ndarray:
    """Return slope and offset, by Newton's method. The prior keeps them finite when the classes are apart."""
    inputs, weights = np.stack([values, np.ones(len(values))]), prior.copy()
    for _ in range(60):
        chances = 0.5 + 0.5 * np.tanh(weights @ inputs / 2)
        gradient = inputs @ (chances - right) + firmness * (weights - prior)
        step = np.linalg.solve(inputs * chances * (1 - chances) @ inputs.T + firmness * np.eye(2), gradient)
        weights -= step / max(np.abs(step).max(), 1)  # a long step can overshoot
        if np.abs(step).max() < 1e-6:
            break
    return weights
