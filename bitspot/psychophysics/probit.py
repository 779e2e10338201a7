"""Place trials with a staircase, and read thresholds from them. Positions are rungs: 0 is the easiest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, ndtri

from bitspot.evaluation.curves import Figure, bootstrap, missing

RUNGS = 41
CORRECT = 0.75
KEPT_RECALL = 0.9
MIN_OBJECTS, MIN_TRIALS = 20, 60
TOO_LITTLE = "too little data"
_FIRST_STEP = 4
_IMPLAUSIBLE = 25  # a curve whose log likelihood is this far behind wins no resample

# The likelihood is maximised over this grid, which is fast enough to bootstrap and has no local optima.
# One object against a whole scene can lose more often than it wins, so the floor may be under a half.
_MIDDLES, _SPREADS, _FLOORS, _LAPSES = np.ix_(
    np.arange(-4, RUNGS + 3, 0.2),
    np.geomspace(0.3, 60, 14),
    np.array([0.01, 0.25, 0.5]),
    np.array([0.005, 0.04, 0.1, 0.17]),
)


class Trials(NamedTuple):
    rungs: np.ndarray
    objects: np.ndarray  # which object each trial showed
    correct: np.ndarray


def staircase(
    trial: Callable[[int, int], bool], objects: int, count: int, rng: np.random.Generator
) -> Trials:
    """Run `trial(rung, object)`: harder after three right in a row, easier after one wrong.

    The step halves at each of the first errors. Objects are dealt like cards, so all are used equally.
    """
    order = np.concatenate([rng.permutation(objects) for _ in range(-(-count // objects))])[:count]
    rungs, correct = np.empty(count, int), np.empty(count, bool)
    rung, run, step = 0, 0, _FIRST_STEP
    for index, shown in enumerate(order.tolist()):
        rungs[index], correct[index] = rung, trial(rung, shown)
        run = run + 1 if correct[index] else 0
        if not run:
            step = max(step // 2, 1)
            rung = max(rung - step, 0)
        elif run % 3 == 0:
            rung = min(rung + step, RUNGS - 1)
    return Trials(rungs, order, correct)


def _probit(rungs: np.ndarray) -> np.ndarray:
    """Return (grid points, rungs): the chance of a right answer. Each curve is at CORRECT at its middle."""
    middle, spread, floor, lapse = (axis[..., None] for axis in (_MIDDLES, _SPREADS, _FLOORS, _LAPSES))
    span = 1 - floor - lapse
    chance = floor + span * ndtr((middle - rungs) / spread + ndtri((CORRECT - floor) / span))
    return chance.reshape(-1, len(rungs))


def fit_threshold(trials: Trials, seed: int) -> tuple[Figure, np.ndarray | None]:
    """Return the rung of 75% correct, with an interval from resampling objects, and the fitted curve."""
    shown, objects = np.unique(trials.objects, return_inverse=True)
    if len(shown) < MIN_OBJECTS or len(objects) < MIN_TRIALS:
        return missing(TOO_LITTLE), None
    chance = _probit(np.arange(RUNGS))
    middles = _MIDDLES.ravel().repeat(len(chance) // _MIDDLES.size)
    outcomes, kinds = np.unique(trials.rungs + RUNGS * trials.correct, return_inverse=True)
    logs = np.log(np.hstack([1 - chance, chance])[:, outcomes])
    likelihoods = logs @ np.bincount(kinds)
    plausible = np.flatnonzero(likelihoods > likelihoods.max() - _IMPLAUSIBLE)
    logs = logs[plausible]

    def best(weights: np.ndarray) -> int:
        return plausible[np.einsum("gk,k", logs, np.bincount(kinds, weights[objects])).argmax()]

    rung = bootstrap(lambda weights: {"": middles[best(weights)]}, len(shown), seed)[""]
    if rung["low"] < 0:
        rung = missing("never clearly 75% correct")
    elif rung["high"] > RUNGS - 1:
        rung = missing("never clearly under 75% correct")
    return rung, chance[best(np.ones(len(shown)))]


def recall_threshold(clean: np.ndarray, found: np.ndarray, rungs: np.ndarray, seed: int) -> Figure:
    """Return the rung where recall falls to 90% of its clean value. `found` is (objects, rungs) bool."""
    if clean.sum() < MIN_OBJECTS:
        return missing(TOO_LITTLE)

    def crossing(weights: np.ndarray) -> dict[str, float]:
        recalls, wanted = (
            isotonic_regression(weights @ found, increasing=False).x,
            KEPT_RECALL * weights @ clean,
        )
        under = int(np.count_nonzero(recalls >= wanted))
        if under in (0, len(rungs)):
            return {"": RUNGS if under else -1}
        return {"": float(np.interp(wanted, recalls[[under, under - 1]], rungs[[under, under - 1]]))}

    rung = bootstrap(crossing, len(clean), seed)[""]
    if rung["value"] < 0:
        return missing("not reached at any level")
    if rung["value"] == RUNGS:
        return missing("kept at every level")
    return {key: value if 0 <= value < RUNGS else None for key, value in rung.items()}
