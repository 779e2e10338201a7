"""Score a whole population on packed samples, with the scanner's byte shuffle."""

from typing import Any

import numpy as np
from bitspot.detectors.model import spread
from bitspot.ga.samples import Samples
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import kernel
from bitspot.lbp.nibbles import BLOCK, HALF
from bitspot.lbp.simd import LANES

_GROUP = 8  # tables that share a shuffle
_SPREAD = spread(np.arange(256)).view(np.uint64)[:, 0].copy()  # a byte for each of eight bits
_STEP = 16  # cells whose votes are added together
_RUN = 240  # cells whose votes a byte can add up, in whole steps


class CpuScorer:
    """Looks up only the cells where some table differs from an anchor table, since relatives share most.

    One shuffle serves eight tables: each bit of the byte that it picks is one table's vote.
    """

    def __init__(self, samples: Samples, threads: int = 1) -> None:
        self.samples, self._threads = samples, threads
        self._anchor = np.zeros(samples.cells, np.uint16)
        self._scores = padded(len(samples.packed) * BLOCK, np.uint16)

    def scores(self, words: np.ndarray) -> np.ndarray:
        """Return the score of every slot, valid until the next call, and make this table the anchor."""
        self._run(words[None], 0)
        self._anchor = words.copy()
        return self._scores

    def histograms(self, population: np.ndarray) -> np.ndarray:
        """For (n, cells) words, return (n, 2, cells + 1): how many positives and negatives get each score."""
        return self._run(population, len(population)).swapaxes(0, 1)

    def _run(self, population: np.ndarray, histograms: int) -> np.ndarray:
        changed = np.flatnonzero((population != self._anchor).any(axis=0))
        offsets = np.zeros(-(-len(changed) // _STEP) * _STEP, np.int64)
        offsets[: len(changed)] = changed * HALF
        groups = -(-len(population) // _GROUP)
        votes = np.zeros((1 + groups, len(offsets), 16), np.uint8)
        _lay_out(self._anchor[None], changed, votes[:1].view(np.uint64))
        _lay_out(population, changed, votes[1:].view(np.uint64))
        edits = (offsets, votes[0], votes[1:])

        def score(blocks: tuple[int, int]) -> np.ndarray:
            counts = np.zeros((2, histograms, self.samples.cells + 1), np.int32)
            buffers = (padded(_RUN * LANES), padded((groups * _GROUP, LANES), np.uint16))
            _score(*self.samples, blocks, edits, self._scores, buffers, counts)
            return counts

        return self.samples.sum_over_blocks(score, self._threads)


@kernel
def _lay_out(population: np.ndarray, cells: np.ndarray, votes: np.ndarray) -> None:
    """Give each group of tables a shuffle table a cell, as two words of 64 bits."""
    for table in range(len(population)):
        words, group, bit = population[table], votes[table // _GROUP], np.uint64(table % _GROUP)
        for i in range(len(cells)):
            group[i, 0] |= _SPREAD[words[cells[i]] & 255] << bit
            group[i, 1] |= _SPREAD[words[cells[i]] >> 8] << bit


@kernel
def _add_bits(total: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """A full adder on every bit: return the sum and the carry."""
    odd = simd.bit_xor(a, b)
    return simd.bit_xor(total, odd), simd.bit_or(simd.bit_and(a, b), simd.bit_and(odd, total))


@kernel
def _add_four(ones: Any, twos: Any, votes: np.ndarray, edit: int, codes: np.ndarray, row: int) -> Any:
    """Add four cells' votes to the two lowest bits of their counters, and return those and the carry."""
    a = simd.look_up_bytes(votes, 16 * edit, simd.load(codes, row * LANES, LANES))
    b = simd.look_up_bytes(votes, 16 * edit + 16, simd.load(codes, (row + 1) * LANES, LANES))
    ones, first = _add_bits(ones, a, b)
    a = simd.look_up_bytes(votes, 16 * edit + 32, simd.load(codes, (row + 2) * LANES, LANES))
    b = simd.look_up_bytes(votes, 16 * edit + 48, simd.load(codes, (row + 3) * LANES, LANES))
    ones, second = _add_bits(ones, a, b)
    twos, carry = _add_bits(twos, first, second)
    return ones, twos, carry


@kernel
def _add_run(votes: np.ndarray, first: int, count: int, codes: np.ndarray, scores: np.ndarray) -> None:
    """Add a run of cells' votes to eight tables' scores. Bit t of `twos` is bit 1 of table t's count."""
    ones = twos = fours = eights = bit4 = bit5 = bit6 = bit7 = none = simd.zeros(8, LANES)
    for row in range(0, count, _STEP):
        ones, twos, a = _add_four(ones, twos, votes, first + row, codes, row)
        ones, twos, b = _add_four(ones, twos, votes, first + row + 4, codes, row + 4)
        fours, early = _add_bits(fours, a, b)
        ones, twos, a = _add_four(ones, twos, votes, first + row + 8, codes, row + 8)
        ones, twos, b = _add_four(ones, twos, votes, first + row + 12, codes, row + 12)
        fours, late = _add_bits(fours, a, b)
        eights, carry = _add_bits(eights, early, late)
        bit4, carry = _add_bits(bit4, carry, none)
        bit5, carry = _add_bits(bit5, carry, none)
        bit6, carry = _add_bits(bit6, carry, none)
        bit7 = simd.bit_or(bit7, carry)
    for table in range(_GROUP):
        tally = none
        for bits in (bit7, bit6, bit5, bit4, eights, fours, twos, ones):
            is_set = simd.if_equal(simd.bit_and(bits, 1 << table), 1 << table, 1)
            tally = simd.add(simd.add(tally, tally), is_set)
        simd.store(
            scores, table * LANES, simd.add(simd.load(scores, table * LANES, LANES), simd.widen(tally))
        )


@kernel
def _score(
    packed: np.ndarray,
    positives: int,
    negatives: int,
    blocks: tuple[int, int],
    edits: tuple[np.ndarray, np.ndarray, np.ndarray],
    anchor_scores: np.ndarray,
    buffers: tuple[np.ndarray, np.ndarray],
    histograms: np.ndarray,
) -> None:
    """Fill the histograms or, if there are none, make the first table's scores the anchor's."""
    (offsets, anchor_votes, votes), (codes, scores) = edits, buffers
    first_negative, tables = (positives + BLOCK - 1) // BLOCK * BLOCK, histograms.shape[1]
    for slot in range(blocks[0] * BLOCK, blocks[1] * BLOCK, LANES):
        origin, high = slot // BLOCK * packed.shape[1] * HALF + slot % HALF, slot % BLOCK >= HALF
        for table in range(len(scores)):
            simd.store(scores, table * LANES, simd.zeros(16, LANES))
        shared = simd.load(anchor_scores, slot, LANES)
        for run in range(0, len(offsets), _RUN):
            count, tally = min(_RUN, len(offsets) - run), simd.zeros(8, LANES)
            for row in range(count):
                both = simd.load(packed, origin + offsets[np.uint64(run + row)], LANES)
                code = simd.shift_right(both, 4) if high else simd.bit_and(both, 15)
                simd.store(codes, row * LANES, code)
                tally = simd.add(tally, simd.look_up(anchor_votes, 16 * (run + row), code))
            shared = simd.subtract(shared, simd.widen(tally))
            for group in range(len(votes)):
                _add_run(votes[group], run, count, codes, scores[group * _GROUP :])
        for table in range(len(scores)):
            simd.store(scores, table * LANES, simd.add(simd.load(scores, table * LANES, LANES), shared))
        if tables == 0:
            simd.store(anchor_scores, slot, simd.load(scores, 0, LANES))
        negative = slot >= first_negative
        left = first_negative + negatives - slot if negative else positives - slot
        for table in range(tables):
            counts, own = histograms[np.int64(negative), table], scores[table]
            for lane in range(min(left, LANES)):
                counts[own[lane]] += 1
