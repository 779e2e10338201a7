"""Score a whole population on packed samples, with the scanner's byte shuffle."""

from typing import NamedTuple

import numpy as np

from detectors.model import spread
from lbp import simd
from lbp.buffers import padded
from lbp.jit import kernel
from lbp.nibbles import BLOCK, HALF, block_count

MAX_WEIGHT = 15
_RUN = 255  # votes that a byte can add up
_WEIGHT_RUN = 255 // (2 * MAX_WEIGHT)  # blocks whose weights a byte can add up


class Samples(NamedTuple):
    """Codes in the layout of `lbp.nibbles`. Positives come first; negatives start on a new block."""

    packed: np.ndarray  # (blocks, cells, HALF) uint8
    positives: int
    negatives: int

    @property
    def cells(self) -> int:
        return self.packed.shape[1]

    @property
    def first_negative(self) -> int:
        return block_count(self.positives) * BLOCK

    def by_class(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split one value a slot into the positives' and the negatives'."""
        return values[: self.positives], values[self.first_negative :][: self.negatives]


class CpuScorer:
    """Scores tables by their difference from an anchor table, since a child shares most cells with it."""

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self._anchor = np.zeros(samples.cells, np.uint16)
        self._scores = padded(len(samples.packed) * BLOCK, np.uint16)

    def scores(self, words: np.ndarray) -> np.ndarray:
        """Return the score of every slot, valid until the next call, and make this table the anchor."""
        self._run(words[None], np.empty((0, 2, 0), np.int32))
        self._anchor = words.copy()
        return self._scores

    def histograms(self, population: np.ndarray) -> np.ndarray:
        """For (n, cells) words, return (n, 2, cells + 1): how many positives and negatives get each score."""
        counts = np.zeros((len(population), 2, self.samples.cells + 1), np.int32)
        self._run(population, counts)
        return counts

    def _run(self, population: np.ndarray, histograms: np.ndarray) -> None:
        # A score gains the votes that a table adds to the anchor, and loses those that it removes.
        changes = np.concatenate([population & ~self._anchor, self._anchor & ~population], axis=1)
        changed = np.flatnonzero(changes)
        cells = self.samples.cells
        starts = np.searchsorted(changed, np.arange(2 * len(population) + 1) * cells)
        edits = (starts, changed % cells * HALF, spread(changes.ravel()[changed]))
        _score(*self.samples, edits, self._scores, padded(BLOCK, np.uint16), histograms)


@kernel
def _score(
    packed: np.ndarray,
    positives: int,
    negatives: int,
    edits: tuple[np.ndarray, np.ndarray, np.ndarray],
    anchor_scores: np.ndarray,
    scores: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Fill the histograms or, if there are none, update the anchor's scores."""
    starts, offsets, votes = edits
    positive_blocks = (positives + BLOCK - 1) // BLOCK
    for block in range(len(packed)):
        codes = packed[block]
        for table in range(len(starts) // 2):
            simd.store(scores, 0, simd.load(anchor_scores, block * BLOCK, BLOCK))
            for removing in range(2):
                end = starts[2 * table + removing + 1]
                for run in range(starts[2 * table + removing], end, _RUN):
                    low = high = simd.zeros(8, HALF)
                    for edit in range(run, min(run + _RUN, end)):
                        both = simd.load(codes, offsets[np.uint64(edit)], HALF)
                        low = simd.add(low, simd.look_up(votes, 16 * edit, simd.bit_and(both, 15)))
                        high = simd.add(high, simd.look_up(votes, 16 * edit, simd.shift_right(both, 4)))
                    for start, tally in ((0, low), (HALF, high)):
                        change = simd.multiply(simd.widen(tally), 1 - 2 * removing)
                        simd.store(scores, start, simd.add(simd.load(scores, start, HALF), change))
            if len(histograms) == 0:
                simd.store(anchor_scores, block * BLOCK, simd.load(scores, 0, BLOCK))
                continue
            negative = block >= positive_blocks
            left = negatives - (block - positive_blocks) * BLOCK if negative else positives - block * BLOCK
            counts = histograms[table, np.int64(negative)]
            for slot in range(min(left, BLOCK)):
                counts[scores[slot]] += 1


def code_counts(samples: Samples, weights: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return (2, len(cells), 16): the summed weight of the positives and the negatives that show each code.

    `weights` has one uint8 a slot, at most MAX_WEIGHT, and 0 in empty slots.
    """
    counts = np.zeros((2, len(cells), 16), np.int64)
    split = block_count(samples.positives)
    _count(samples.packed[:split], weights, cells, counts[0])
    _count(samples.packed[split:], weights[split * BLOCK :], cells, counts[1])
    return counts


@kernel
def _count(packed: np.ndarray, weights: np.ndarray, cells: np.ndarray, counts: np.ndarray) -> None:
    for run in range(0, len(packed), _WEIGHT_RUN):
        for i in range(len(cells)):
            for code in range(16):
                tally = simd.zeros(8, HALF)
                for block in range(run, min(run + _WEIGHT_RUN, len(packed))):
                    both = simd.load(packed, (block * packed.shape[1] + cells[i]) * HALF, HALF)
                    low = simd.if_equal(simd.bit_and(both, 15), code, simd.load(weights, block * BLOCK, HALF))
                    high_weights = simd.load(weights, block * BLOCK + HALF, HALF)
                    high = simd.if_equal(simd.bit_and(both, 240), code << 4, high_weights)
                    tally = simd.add(simd.add(tally, low), high)
                counts[i, code] += simd.total(tally)
