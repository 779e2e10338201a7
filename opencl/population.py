"""Score histograms for a population of tables, on samples that stay on the device."""

from typing import NamedTuple

import numpy as np
import pyopencl as cl
from bitspot.opencl.runtime import Runtime

_BLOCK = 512  # samples
_GROUP_BLOCKS = 16  # a work-group's share, large enough to pay for merging its histogram
_PART_BYTES = 64 << 20
_ADDED_TOGETHER = 8  # edits
_MOVE_COST = 32  # of moving the anchor, in edits


class _Part(NamedTuple):
    """Samples of one class that fit in one buffer."""

    kind: int
    samples: int
    codes: cl.Buffer
    anchor_scores: cl.Buffer

    @property
    def groups(self) -> int:
        return -(-self.samples // (_BLOCK * _GROUP_BLOCKS))


class DeviceScorer:
    """Keeps every sample's score under an anchor table, and looks up only the cells that differ from it."""

    def __init__(self, runtime: Runtime, packed: np.ndarray, positives: int, negatives: int) -> None:
        """`packed` is (blocks, cells, 256) nibble pairs. Negatives follow positives, on a new block."""
        self._runtime, self._cells, limits = runtime, packed.shape[1], runtime.limits
        if packed.nbytes + 2 * _BLOCK * len(packed) > limits.memory_bytes * 3 // 4:
            raise OSError(
                f"the samples need {packed.nbytes >> 20:,} MiB, too much for the "
                f"{limits.memory_bytes >> 20:,} MiB of {runtime.name}. Use --backend cpu."
            )
        self._anchor, self._bias = np.zeros(self._cells, np.uint16), 0
        local_counts = 4 * (self._cells + 1) <= limits.local_bytes // 2
        self._counts = cl.LocalMemory(4 * (self._cells + 1) if local_counts else 4)
        with runtime.working():
            self._queue = runtime.queue()
            self._kernels = runtime.kernels(
                "population.cl",
                LANES=16 if limits.group == 1 else 1,
                GROUP_BLOCKS=_GROUP_BLOCKS,
                LOCAL_COUNTS=int(local_counts),
            )
            part_bytes = min(_PART_BYTES, limits.buffer_bytes, limits.memory_bytes // 8)
            step = max(1, part_bytes // (256 * max(self._cells, 4))) * _BLOCK
            self._parts = [
                self._upload(kind, blocks[first // _BLOCK :], min(step, count - first))
                for kind, count, blocks in (
                    (0, positives, packed),
                    (1, negatives, packed[-(-positives // _BLOCK) :]),
                )
                for first in range(0, count, step)
            ]

    def _upload(self, kind: int, packed: np.ndarray, samples: int) -> _Part:
        runtime, blocks = self._runtime, packed[: -(-samples // _BLOCK)]
        codes, nibbles = runtime.empty(blocks.nbytes), runtime.upload(blocks)
        self._kernels["slice_bits"](self._queue, (len(blocks), 1), nibbles, self._cells, codes)
        self._queue.finish()
        return _Part(kind, samples, codes, runtime.upload(np.zeros((len(blocks), _BLOCK), np.uint16)))

    def histograms(self, population: np.ndarray) -> np.ndarray:
        """For (n, cells) words, return (n, 2, cells + 1): how many positives and negatives get each score."""
        counts = np.zeros((len(population), 2, self._cells + 1), np.int32)
        if len(population) == 0:
            return counts
        with self._runtime.working():
            self._move_anchor(self._best_anchor(population))
            edits, histograms = map(self._runtime.upload, (self._edits(population), counts))
            for part in self._parts:
                samples = (part.codes, part.anchor_scores, self._cells, part.samples)
                self._kernels["count_scores"](
                    self._queue,
                    (len(counts), part.groups),
                    *samples,
                    edits,
                    part.kind,
                    histograms,
                    self._counts,
                )
            cl.enqueue_copy(self._queue, counts, histograms)
        return counts

    def _best_anchor(self, population: np.ndarray) -> np.ndarray:
        """Relatives are near the majority of any three of them; strangers are nearest to the empty table."""
        a, b, c = population[0], population[len(population) // 2], population[-1]

        def cost(anchor: np.ndarray) -> int:
            move = np.count_nonzero(anchor != self._anchor)
            return int(np.count_nonzero(_changes(population, anchor)) + (move and move + _MOVE_COST))

        return min((self._anchor, a & b | a & c | b & c, np.zeros_like(a)), key=cost)

    def _move_anchor(self, anchor: np.ndarray) -> None:
        if anchor is self._anchor:
            return
        edits = self._edits(anchor[None])
        on_device = self._runtime.upload(edits)
        for part in self._parts:
            samples = (part.codes, part.anchor_scores, self._cells, part.samples)
            self._kernels["move_anchor"](self._queue, (1, part.groups), *samples, on_device)
        self._anchor, self._bias = anchor, int(edits[1])

    def _edits(self, population: np.ndarray) -> np.ndarray:
        """Lay out each table's differences from the anchor, as population.cl reads them.

        The device only adds. Votes are removed by adding their opposite, which leaves a bias of one.
        """
        changes = _changes(population, self._anchor)
        changed = np.flatnonzero(changes != 0)
        side, cell = np.divmod(changed, self._cells)
        table, removed = side >> 1, side & 1
        sizes = np.bincount(table, minlength=len(population))
        padding = -sizes % _ADDED_TOGETHER
        header = 2 * len(population) + 1
        edits = np.zeros(header + len(changed) + padding.sum(), np.uint32)
        edits[0:header:2] = header + np.append(0, np.cumsum(sizes + padding))
        edits[1:header:2] = (self._bias + np.count_nonzero(changes[:, 1], axis=1)) & 0xFFFF
        places = np.arange(header, header + len(changed)) + (np.cumsum(padding) - padding)[table]
        edits[places] = cell << 16 | changes.ravel()[changed] ^ removed * 0xFFFF
        return edits


def _changes(population: np.ndarray, anchor: np.ndarray) -> np.ndarray:
    """Return (n, 2, cells): the bits that each table sets, and those that it clears."""
    return np.stack([population & ~anchor, anchor & ~population], axis=1)
