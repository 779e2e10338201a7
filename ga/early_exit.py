"""Order a table's cells, and learn how low a running score may be before a window is given up."""

import math
from typing import Any, NamedTuple

import numpy as np
from bitspot.detectors.model import STAGE, stage_count
from bitspot.ga.samples import Samples
from bitspot.lbp.nibbles import unpack

_CHOSEN_ONE_BY_ONE = 96  # most windows stop within this many cells
_CHOSEN_BY_STAGE = 512
_CAUTION = 3.5  # standard deviations
_EARLY_STAGES = 4  # half of the loss is spent on these


class ExitPlan(NamedTuple):
    order: np.ndarray
    running: np.ndarray  # (stages, objects): typical objects' scores after each stage

    def bounds(self, floor: int, loss: float) -> np.ndarray:
        """Return bounds that stop at most `loss` of the objects that would reach the floor.

        Most of the loss is spent on the early stages, where it saves the most work.
        """
        stages, final = len(self.running), self.running[-1]
        # Running scores are about linear in final ones, which predicts an object that just reaches the floor.
        centred = final - final.mean()
        share = (self.running * centred).mean(axis=1) / max(centred.var(), 1e-9)
        residuals = self.running - share[:, None] * final
        cautious = residuals.mean(axis=1) + share * floor - _CAUTION * residuals.std(axis=1)
        bounds = np.ceil(cautious).clip(0, floor).astype(np.uint16)
        alive = self.running[:, final >= floor]
        allowed = loss * alive.shape[1] * (1 - 1 / (1 + np.arange(1, stages + 1) / _EARLY_STAGES))
        stopped = np.zeros(alive.shape[1], bool)
        for stage in range(stages - 1 if allowed[-1] >= 1 else 0):
            spare = max(int(allowed[stage] - stopped.sum()), 0)
            lowest = np.partition(alive[stage, ~stopped], spare)[spare]
            bounds[stage] = min(max(bounds[stage], lowest), floor)
            stopped |= alive[stage] < bounds[stage]
        bounds[-1] = floor
        return bounds


def plan_exit(samples: Samples, words: np.ndarray, used: np.ndarray) -> ExitPlan:
    """`samples` are typical objects and random backgrounds, a few thousand of each."""
    cells = np.flatnonzero(used)
    codes = samples.by_class(unpack(samples.packed[:, cells], samples.first_negative + samples.negatives))
    low, high = words[cells].astype(np.uint8), (words[cells] >> 8).astype(np.uint8)  # bytes halve the memory
    objects, backgrounds = (np.where(part < 8, low, high) >> (part & 7) & 1 for part in codes)
    # The weak objects set the bounds, and a block of windows runs until its strongest background stops.
    weak = objects[np.argsort(objects.sum(axis=1), kind="stable")[: math.ceil(0.3 * len(objects))]]
    strong = backgrounds[np.argsort(backgrounds.sum(axis=1), kind="stable")[int(0.85 * len(backgrounds)) :]]
    order = _order(*(np.ascontiguousarray(votes.T, np.float32) for votes in (weak, strong)))
    ends = np.minimum(np.arange(1, stage_count(len(cells)) + 1) * STAGE, len(cells)) - 1
    return ExitPlan(
        cells[order], np.cumsum(objects[:, order], axis=1, dtype=np.uint16)[:, ends].T.astype(np.float64)
    )


def _order(objects: np.ndarray, backgrounds: np.ndarray) -> np.ndarray:
    """Greedily add the cells that most raise the running score's separation, d'. Inputs are (cells, samples).

    The products are small whole numbers, so their float32 sums are exact in any order and on any threads.
    """
    classes = (objects, backgrounds)
    means = [votes.mean(axis=1, dtype=np.float64) for votes in classes]
    gap, variance = means[0] - means[1], sum(mean * (1 - mean) for mean in means)
    covariance, total_gap, total_variance = np.zeros(len(gap)), 0.0, 1e-3
    order: list[int] = []
    while len(order) < len(gap):
        separation = (total_gap + gap) / np.sqrt(np.maximum(total_variance + variance + 2 * covariance, 1e-3))
        separation[order] = -np.inf
        take = 1 if len(order) < _CHOSEN_ONE_BY_ONE else STAGE if len(order) < _CHOSEN_BY_STAGE else len(gap)
        best = np.argsort(-separation, kind="stable")[: min(take, len(gap) - len(order))]
        order += best.tolist()
        added: Any = sum(
            (votes @ votes[best].sum(axis=0)).astype(np.float64) / votes.shape[1] - mean * mean[best].sum()
            for votes, mean in zip(classes, means, strict=True)
        )
        total_variance += 2 * covariance[best].sum() + added[best].sum()
        total_gap += gap[best].sum()
        covariance += added
    return np.array(order)
