"""Fitness is the logistic loss of a table's scores at the best threshold.

Unlike ROC area it never saturates: once the classes are apart, widening the gap still lowers it.
"""

import numpy as np
from bitspot.lbp.jit import kernel

_FINE = 4  # thresholds tried per vote


class Loss:
    def __init__(self, cells: int, slope: float) -> None:
        """`slope` is the log-odds that one vote is worth."""
        self.slope = slope
        self._softplus = np.logaddexp(
            0, np.arange(-_FINE * (cells + 1), _FINE * (cells + 1) + 1) * slope / _FINE
        )

    def __call__(self, histograms: np.ndarray) -> np.ndarray:
        """For (n, 2, cells + 1) histograms, return (n, 2): the mean loss and the best threshold."""
        result = np.empty((len(histograms), 2))
        _minimise(histograms, self._softplus, result)
        return result


@kernel
def _loss_at(counts: np.ndarray, low: int, high: int, softplus: np.ndarray, threshold: int) -> float:
    middle, loss = len(softplus) // 2, 0.0
    for score in range(low, high + 1):
        margin = _FINE * score - threshold
        loss += counts[0, score] * softplus[middle - margin] + counts[1, score] * softplus[middle + margin]
    return loss


@kernel
def _minimise(histograms: np.ndarray, softplus: np.ndarray, result: np.ndarray) -> None:
    for table in range(len(histograms)):
        counts = histograms[table]
        low, high, samples = counts.shape[1], 0, 0
        for score in range(counts.shape[1]):
            if counts[0, score] or counts[1, score]:
                low, high = min(low, score), score
                samples += counts[0, score] + counts[1, score]
        left, right = np.int64(0), _FINE * (counts.shape[1] - 1)
        while left < right:  # the loss is convex in the threshold
            middle = (left + right) // 2
            if _loss_at(counts, low, high, softplus, middle) <= _loss_at(
                counts, low, high, softplus, middle + 1
            ):
                right = middle
            else:
                left = middle + 1
        # The grid's error would hide the gain of one bit, so a parabola finds the minimum between its points.
        before = _loss_at(counts, low, high, softplus, left - 1)
        best = _loss_at(counts, low, high, softplus, left)
        after = _loss_at(counts, low, high, softplus, left + 1)
        if before > best <= after:
            best -= (after - before) ** 2 / (8 * (before + after - 2 * best))
        result[table, 0], result[table, 1] = best / samples, left / _FINE
