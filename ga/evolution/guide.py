"""Which bits are worth flipping, judged by the codes of the samples that a table scores worst."""

from typing import NamedTuple

import numpy as np
from bitspot.detectors.model import spread
from bitspot.ga.evolution.counts import MAX_WEIGHT, code_counts
from bitspot.ga.samples import Samples
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import kernel


class Guide(NamedTuple):
    cells: np.ndarray
    shares: np.ndarray  # (2, len(cells), 16): of the positives' and the negatives' weight, by code
    slope: float

    def flip_gains(self, words: np.ndarray) -> np.ndarray:
        """Return (len(cells), 16): by how much flipping each bit alone should lower the log of the loss."""
        change = self.slope * (1.0 - 2 * spread(words[self.cells]))
        return -np.log1p(self.shares[0] * np.expm1(-change)) - np.log1p(self.shares[1] * np.expm1(change))

    def best_words(self) -> np.ndarray:
        """Vote for each code that is more common among positives."""
        return np.packbits(self.shares[0] > self.shares[1], axis=1, bitorder="little").view("<u2").ravel()

    def word_gains(self, words: np.ndarray, sign: int) -> np.ndarray:
        """Like `flip_gains`, for adding (sign 1) or removing (-1) a whole word in each of the cells."""
        voting = (self.shares * spread(words)).sum(axis=2)
        change = sign * self.slope
        return -np.log1p(voting[0] * np.expm1(-change)) - np.log1p(voting[1] * np.expm1(change))


def _guide(samples: Samples, weights: np.ndarray, cells: np.ndarray, slope: float, threads: int = 1) -> Guide:
    counts = code_counts(samples, weights, cells, threads)
    return Guide(cells, counts / np.maximum(counts.sum(axis=2, keepdims=True), 1), slope)


def counting_guide(samples: Samples, slope: float) -> Guide:
    """Weigh all samples alike."""
    weights = padded(samples.packed[:, 0].size * 2)
    for part in samples.by_class(weights):
        part[:] = 1
    return _guide(samples, weights, np.arange(samples.cells), slope)


def loss_guide(
    samples: Samples, scores: np.ndarray, threshold: float, slope: float, cells: np.ndarray, threads: int = 1
) -> Guide:
    """Weigh each sample by the slope of its loss."""
    weights = padded(len(scores))
    margins = slope * (np.arange(samples.cells + 1) - threshold)
    for sign, part, out in zip((1, -1), samples.by_class(scores), samples.by_class(weights), strict=True):
        log_slopes = -np.logaddexp(0, sign * margins)
        steepest = log_slopes[part.min() if sign > 0 else part.max()]
        _round_evenly(
            part, (np.exp(np.minimum(log_slopes - steepest, 0)) * MAX_WEIGHT * 65536).astype(np.int64), out
        )
    return _guide(samples, weights, cells, slope, threads)


@kernel
def _round_evenly(scores: np.ndarray, weight_of: np.ndarray, weights: np.ndarray) -> None:
    """Carry each rounding error on to the next sample, so that many small weights still count."""
    carried = 0
    for i in range(len(scores)):
        carried += weight_of[scores[i]]
        weights[i] = carried >> 16
        carried &= 65535
