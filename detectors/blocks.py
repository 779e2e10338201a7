"""Score blocks of LANES neighbouring windows.

A tile's rows lie end to end, `stride` bytes apart, so on a narrow level one block covers several rows.
"""

from typing import NamedTuple

import numpy as np
from bitspot.detectors.model import STAGE
from bitspot.detectors.program import Program
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import inner
from bitspot.lbp.simd import LANES

_BATCH = 64  # blocks that go through the early stages together, one bit each
EARLY_STAGES = 31  # whose scores fit a byte
_LANE_NUMBERS = np.arange(LANES, dtype=np.uint16)


class Area(NamedTuple):
    """Windows by their top left corners, in a level's pixels."""

    left: int
    top: int
    right: int  # this and `bottom` are just outside
    bottom: int


class Batch(NamedTuple):
    starts: np.ndarray  # of each block, in a plane
    lanes: np.ndarray  # for each block, a bit for each window that has passed every bound so far
    scores: np.ndarray  # running scores, plus 1
    totals: np.ndarray  # one block's final scores, plus 1


def new_batch() -> Batch:
    return Batch(
        padded(_BATCH, np.int64), padded(_BATCH, np.int64), padded(_BATCH * LANES), padded(LANES, np.uint16)
    )


@inner
def set_stride(places: np.ndarray, steps: tuple[int, int], offsets: np.ndarray, columns: np.ndarray) -> None:
    """Fill a workspace's `offsets` and `columns`. `steps` are the bytes to the next plane and row."""
    plane, stride = steps
    for cell in range(len(offsets)):
        offsets[cell] = places[0, cell] * plane + places[1, cell] + places[2, cell] * stride
    for start in range(0, stride + LANES, stride):
        for x in range(0, min(stride, stride + LANES - start), LANES):
            simd.store(columns, start + x, simd.add(simd.load(_LANE_NUMBERS, 0, LANES), x))


@inner
def start_batch(
    area: Area, stride: int, x: int, row: int, columns: np.ndarray, batch: Batch
) -> tuple[int, int, int]:
    """List blocks from column x of the row at `row`. Return a bit for each, and the next x and row."""
    widths = simd.add(simd.zeros(16, LANES), area.right - area.left)
    end, block, started = area.bottom * stride, 0, 0
    while row < end and block < _BATCH:
        inside = simd.top_bits(
            simd.if_greater(widths, simd.subtract(simd.load(columns, x, LANES), area.left), -1)
        )
        batch.lanes[np.uint64(block)] = inside & ~(-1 << end - row - x) if end - row - x < LANES else inside
        batch.starts[np.uint64(block)] = row + x
        simd.store(batch.scores, block * LANES, simd.add(simd.zeros(8, LANES), 1))
        started |= 1 << block
        block += 1
        x += LANES
        while x >= area.right:
            x, row = x - stride, row + stride
        x = max(x, area.left)
    return started, x, row


@inner
def early_stage(
    stage: int,
    votes: np.ndarray,
    offsets: np.ndarray,
    bound: int,
    codes: np.ndarray,
    batch: Batch,
    waiting: int,
) -> int:
    """Score one stage of the blocks whose bits are set in `waiting`, and return the bits of those that go on.

    The stage's votes stay in registers for the whole batch, and dropping a block takes no branch.
    """
    cell = stage * STAGE
    v = (
        simd.load(votes, 16 * cell, 16),
        simd.load(votes, 16 * cell + 16, 16),
        simd.load(votes, 16 * cell + 32, 16),
        simd.load(votes, 16 * cell + 48, 16),
        simd.load(votes, 16 * cell + 64, 16),
        simd.load(votes, 16 * cell + 80, 16),
        simd.load(votes, 16 * cell + 96, 16),
        simd.load(votes, 16 * cell + 112, 16),
    )
    own = offsets[np.uint64(cell) :]
    o = (own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7])
    bar, alive = min(bound, 255), 0
    while waiting:
        block, waiting = simd.lowest_bit(waiting), waiting & (waiting - 1)
        start, running = batch.starts[np.uint64(block)], simd.load(batch.scores, block * LANES, LANES)
        for i in range(STAGE):
            running = simd.add(running, simd.look_up_in(v[i], simd.load(codes, start + o[i], LANES)))
        simd.store(batch.scores, block * LANES, running)
        lanes = batch.lanes[np.uint64(block)] & simd.top_bits(simd.if_greater(running, bar, -1))
        batch.lanes[np.uint64(block)] = lanes
        alive |= np.int64(lanes != 0) << block
    return alive


@inner
def late_stages(
    program: Program, first: int, end: int, block: int, offsets: np.ndarray, codes: np.ndarray, batch: Batch
) -> int:
    """Take one block through the rest of its stages in 16 bits. Return its lanes that are hits."""
    start, lanes = batch.starts[np.uint64(block)], batch.lanes[np.uint64(block)]
    running = simd.widen(simd.load(batch.scores, block * LANES, LANES))
    for stage in range(first, end):
        tally = simd.zeros(8, LANES)
        for i in range(STAGE):
            cell = np.uint64(stage * STAGE + i)
            own = simd.load(codes, start + offsets[cell], LANES)
            tally = simd.add(tally, simd.look_up(program.votes, cell << 4, own))
        running = simd.add(running, simd.widen(tally))
        lanes &= simd.top_bits(simd.if_greater(running, program.bounds[np.uint64(stage)], -1))
        if lanes == 0:
            break
    simd.store(batch.totals, 0, running)
    return lanes
