"""A bounded pool of training patches."""

from collections.abc import Sequence

import numpy as np
from bitspot.ga.samples import Samples
from bitspot.lbp.buffers import padded
from bitspot.lbp.nibbles import BLOCK, HALF, block_count, encode_patches
from bitspot.lbp.planes import Plane
from bitspot.lbp.threads import thread_map

_BLOCKS_PER_JOB = 16


def encode_samples(
    positives: np.ndarray, negatives: np.ndarray, planes: Sequence[Plane], reach: int, threads: int = 1
) -> Samples:
    """Encode patches that have `reach` pixels around their windows."""
    cells = len(planes) * (positives.shape[1] - 2 * reach) * (positives.shape[2] - 2 * reach)
    split = block_count(len(positives))
    packed = padded((split + block_count(len(negatives)), cells, HALF))
    jobs = [
        (patches[block * BLOCK : (block + _BLOCKS_PER_JOB) * BLOCK], part[block:])
        for patches, part in ((positives, packed[:split]), (negatives, packed[split:]))
        for block in range(0, block_count(len(patches)), _BLOCKS_PER_JOB)
    ]
    thread_map(lambda job: encode_patches(job[0], planes, reach, job[1]), jobs, threads)
    return Samples(packed, len(positives), len(negatives))


class Pool:
    """New patches replace the oldest positives, and negatives drawn by lot.

    Replacing the easiest instead would select against what the table does well,
    and each round would undo the last.
    """

    def __init__(
        self, positives: np.ndarray, negatives: np.ndarray, capacity: int, reach: int, threads: int
    ) -> None:
        """`capacity` counts the patches of each class."""
        self.positives, self.negatives = positives, negatives
        self._capacity, self._reach, self._threads = capacity, reach, threads

    def add(self, positives: np.ndarray, negatives: np.ndarray, rng: np.random.Generator) -> None:
        self.positives = np.concatenate([self.positives, positives])[-self._capacity :]
        self.negatives = np.concatenate([self.negatives, negatives])
        if len(self.negatives) > self._capacity:
            self.negatives = self.negatives[
                np.sort(rng.choice(len(self.negatives), self._capacity, replace=False))
            ]

    def samples(self, planes: Sequence[Plane]) -> Samples:
        return encode_samples(self.positives, self.negatives, planes, self._reach, self._threads)
