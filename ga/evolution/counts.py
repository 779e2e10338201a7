"""Count how often each cell shows each code, with a weight for every sample."""

import numpy as np
from bitspot.ga.samples import Samples
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import kernel
from bitspot.lbp.nibbles import BLOCK, HALF, block_count

MAX_WEIGHT = 15
_WEIGHT_RUN = 255 // (2 * MAX_WEIGHT)  # blocks whose weights a byte can add up


def code_counts(samples: Samples, weights: np.ndarray, cells: np.ndarray, threads: int = 1) -> np.ndarray:
    """Return (2, len(cells), 16): the summed weight of the positives and the negatives that show each code.

    `weights` has one uint8 a slot, at most MAX_WEIGHT, and 0 in empty slots.
    """
    split = block_count(samples.positives)

    def count(blocks: tuple[int, int]) -> np.ndarray:
        counts, codes = np.zeros((2, len(cells), 16), np.int64), padded(_WEIGHT_RUN * BLOCK)
        for kind, (first, end) in enumerate((np.minimum(blocks, split), np.maximum(blocks, split))):
            _count(samples.packed[first:end], weights[first * BLOCK :], cells, codes, counts[kind])
        return counts

    return samples.sum_over_blocks(count, threads)


@kernel
def _count(
    packed: np.ndarray, weights: np.ndarray, cells: np.ndarray, codes: np.ndarray, counts: np.ndarray
) -> None:
    for run in range(0, len(packed), _WEIGHT_RUN):
        blocks = min(_WEIGHT_RUN, len(packed) - run)
        for i in range(len(cells)):
            for block in range(blocks):
                both = simd.load(packed, ((run + block) * packed.shape[1] + cells[i]) * HALF, HALF)
                simd.store(codes, block * BLOCK, simd.bit_and(both, 15))
                simd.store(codes, block * BLOCK + HALF, simd.shift_right(both, 4))
            for code in range(16):
                tally = simd.zeros(8, HALF)
                for slot in range(0, blocks * BLOCK, HALF):
                    weight = simd.load(weights, run * BLOCK + slot, HALF)
                    tally = simd.add(tally, simd.if_equal(simd.load(codes, slot, HALF), code, weight))
                counts[i, code] += simd.total(tally)
