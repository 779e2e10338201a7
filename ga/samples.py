"""Training samples of both classes, as packed codes."""

from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from bitspot.lbp.nibbles import BLOCK, block_count
from bitspot.lbp.threads import thread_map

_BLOCKS_PER_THREAD = 16  # fewer would not pay for waking it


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

    def sum_over_blocks(self, work: Callable[[tuple[int, int]], np.ndarray], threads: int) -> np.ndarray:
        """Give each thread a range of blocks, and add up their results."""
        parts = max(min(threads, len(self.packed) // _BLOCKS_PER_THREAD), 1)
        edges = [len(self.packed) * part // parts for part in range(parts + 1)]
        return reduce(np.add, thread_map(work, pairwise(edges), parts))
