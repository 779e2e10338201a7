"""Order a table's cells, and learn how low a running score may be before a window is given up."""

from typing import NamedTuple

import numpy as np

from detectors.model import STAGE, stage_count
from ga.population import Samples
from lbp.nibbles import unpack

_CHOSEN_ONE_BY_ONE = 96  # most windows stop within this many cells
_CHOSEN_BY_STAGE = 512
_LEAST_CAUTION, _MOST_CAUTION = 0.5, 3.5  # standard deviations


class ExitPlan(NamedTuple):
    """Among objects, the running score after each stage is about linear in the final score."""

    order: np.ndarray
    running: np.ndarray  # (stages, objects) scores
    offset: np.ndarray
    share: np.ndarray
    spread: np.ndarray

    def bounds(self, floor: int, loss: float) -> np.ndarray:
        """Stop windows that lag the objects which just reach the floor, and lose at most `loss` of those above it."""
        expected = self.offset + self.share * floor
        above = self.running[:, self.running[-1] >= floor]
        lags = ((expected[:, None] - above) / self.spread[:, None])[:-1].max(axis=0, initial=_LEAST_CAUTION)
        caution = min(np.quantile(lags, 1 - loss), _MOST_CAUTION) if len(lags) > 1 / loss else _MOST_CAUTION
        bounds = np.ceil(expected - caution * self.spread).clip(0, floor)
        bounds[-1] = floor
        return bounds.astype(np.uint16)


def plan_exit(samples: Samples, words: np.ndarray, used: np.ndarray) -> ExitPlan:
    """`samples` are typical objects and random backgrounds, a few thousand of each."""
    cells = np.flatnonzero(used)
    codes = samples.by_class(unpack(samples.packed[:, cells], samples.first_negative + samples.negatives))
    objects, backgrounds = (np.ascontiguousarray((words[cells] >> part & 1).T, np.float32) for part in codes)
    # A block of windows runs until its best one stops, so only the better backgrounds matter.
    backgrounds = backgrounds[
        :, np.argsort(-backgrounds.sum(axis=0), kind="stable")[: -(-samples.negatives // 2)]
    ]
    order = _order(objects, np.ascontiguousarray(backgrounds))
    ends = np.minimum(np.arange(1, stage_count(len(cells)) + 1) * STAGE, len(cells)) - 1
    running = np.cumsum(objects[order], axis=0)[ends].astype(np.float64)
    scores = running[-1]
    centred = scores - scores.mean()
    share = (running * centred).mean(axis=1) / max(centred.var(), 1e-9)
    offset = running.mean(axis=1) - share * scores.mean()
    return ExitPlan(
        cells[order], running, offset, share, (running - share[:, None] * scores).std(axis=1) + 1e-3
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
        added = sum(
            (votes @ votes[best].sum(axis=0)).astype(np.float64) / votes.shape[1] - mean * mean[best].sum()
            for votes, mean in zip(classes, means, strict=True)
        )
        total_variance += 2 * covariance[best].sum() + added[best].sum()
        total_gap += gap[best].sum()
        covariance += added
    return np.array(order)
