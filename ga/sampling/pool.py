"""A bounded pool of the hardest training patches."""

from collections.abc import Sequence

import numpy as np

from ga.population import CpuScorer, Samples
from lbp.buffers import padded
from lbp.nibbles import BLOCK, HALF, block_count, encode_patches
from lbp.planes import Plane
from lbp.threads import thread_map

_BLOCKS_A_JOB = 16


def encode_samples(
    positives: np.ndarray, negatives: np.ndarray, planes: Sequence[Plane], reach: int, threads: int = 1
) -> Samples:
    """Encode patches that have `reach` pixels around their windows."""
    cells = len(planes) * (positives.shape[1] - 2 * reach) * (positives.shape[2] - 2 * reach)
    split = block_count(len(positives))
    packed = padded((split + block_count(len(negatives)), cells, HALF))
    jobs = [
        (patches[block * BLOCK : (block + _BLOCKS_A_JOB) * BLOCK], part[block:])
        for patches, part in ((positives, packed[:split]), (negatives, packed[split:]))
        for block in range(0, block_count(len(patches)), _BLOCKS_A_JOB)
    ]
    thread_map(lambda job: encode_patches(job[0], planes, reach, job[1]), jobs, threads)
    return Samples(packed, len(positives), len(negatives))


class Pool:
    def __init__(self, patch: tuple[int, int], reach: int, capacity: int, threads: int) -> None:
        """`capacity` counts the patches of each class."""
        self._reach, self._capacity, self._threads = reach, capacity, threads
        self.positives = self.negatives = np.empty((0, patch[1], patch[0]), np.uint8)

    def add(self, positives: np.ndarray, negatives: np.ndarray) -> None:
        self.positives = np.concatenate([self.positives, positives])
        self.negatives = np.concatenate([self.negatives, negatives])

    def samples(self, planes: Sequence[Plane]) -> Samples:
        return encode_samples(self.positives, self.negatives, planes, self._reach, self._threads)

    def make_room(self, samples: Samples, words: np.ndarray, safe: float, room: tuple[int, int]) -> None:
        """Make room for this many new positives and negatives. `samples` must be the pool's own.

        The easiest negatives go. Positives that score above `safe` go first, and then the oldest: keeping the
        very hardest of both classes would leave only mislabelled and hopeless patches, and invert the table.
        """
        scores = samples.by_class(CpuScorer(samples).scores(words))
        hardness = -np.maximum(scores[0] - safe, 0), scores[1]
        self.positives, self.negatives = (
            np.delete(patches, np.argsort(hard, kind="stable")[:excess], axis=0)
            if (excess := len(patches) + spare - self._capacity) > 0
            else patches
            for patches, hard, spare in zip((self.positives, self.negatives), hardness, room, strict=True)
        )
