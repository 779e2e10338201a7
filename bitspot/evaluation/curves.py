"""Curves from scores, and their intervals. Equal scores pass or fail together."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bitspot.ga.truth.curves import Curve

RESAMPLES = 400
Figure = dict[str, Any]  # "value", and "low" and "high" of a 95% interval; None where there is no number
Measure = Callable[[np.ndarray], dict[str, float]]


class Ranking:
    """Right and false scores, kept image by image so that images can be resampled."""

    def __init__(
        self,
        right: Sequence[np.ndarray],
        false: Sequence[np.ndarray],
        false_counts: Sequence[np.ndarray] | None = None,
    ) -> None:
        falling = np.unique(-np.concatenate([[np.inf], *right, *false]))

        def tally(scores: Sequence[np.ndarray], counts: Sequence[np.ndarray] | None) -> csr_array:
            images = np.repeat(np.arange(len(scores)), [len(some) for some in scores])
            weights = np.ones(len(images)) if counts is None else np.concatenate(counts)
            places = falling.searchsorted(-np.concatenate(scores))
            return csr_array((weights, (places, images)), (len(falling), len(scores)))

        self._thresholds = -falling
        self._right, self._false = tally(right, None), tally(false, false_counts)

    def curve(self, weights: np.ndarray, false_weights: np.ndarray | None = None) -> Curve:
        """`weights` says how often each image counts."""
        false = self._false @ (weights if false_weights is None else false_weights)
        return Curve(self._thresholds, np.cumsum(self._right @ weights), np.cumsum(false))


def figure(value: float, low: float = np.nan, high: float = np.nan) -> Figure:
    numbers = {"value": value, "low": low, "high": high}
    return {name: float(number) if np.isfinite(number) else None for name, number in numbers.items()}


def missing(reason: str) -> Figure:
    return figure(np.nan) | {"reason": reason}


def converted(source: Figure, convert: Callable[[float], float]) -> Figure:
    """Restate a figure through a function that only rises or only falls."""
    if source["value"] is None:
        return dict(source)
    value, *ends = (
        np.nan if source[key] is None else convert(source[key]) for key in ("value", "low", "high")
    )
    return figure(value, *(ends[::-1] if ends[0] > value or ends[1] < value else ends))


def resample(measure: Measure, count: int, seed: int) -> dict[str, np.ndarray]:
    """Return each figure that `measure` makes from weights on `count` units: as they are, then resampled.

    A figure is nan where it is undefined, and inf where it is out of reach.
    """
    rng = np.random.default_rng(seed)
    with np.errstate(divide="ignore", invalid="ignore"):
        draws = [measure(np.ones(count))]
        for _ in range(RESAMPLES if count > 1 else 0):
            draws.append(measure(np.bincount(rng.integers(count, size=count), minlength=count).astype(float)))
    return {name: np.array([draw[name] for draw in draws], float) for name in draws[0]}


def figures_from(draws: dict[str, np.ndarray]) -> dict[str, Figure]:
    """Give each figure a percentile interval, from the resamples in which it is defined."""
    figures = {}
    for name, values in draws.items():
        value, defined = values[0], values[1:][~np.isnan(values[1:])]
        known = len(defined) and np.isfinite(value)
        figures[name] = figure(
            value, *(np.quantile(defined, [0.025, 0.975], method="nearest") if known else ())
        )
    return figures


def bootstrap(measure: Measure, count: int, seed: int) -> dict[str, Figure]:
    return figures_from(resample(measure, count, seed))


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    if not weights.any():
        return np.nan
    order = values.argsort()
    running = weights[order].cumsum()
    return float(values[order[running.searchsorted(running[-1] / 2)]])
