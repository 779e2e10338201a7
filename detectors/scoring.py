"""The scanner's inner loops: pyramid, codes and scores for one cache-sized tile at a time."""

from typing import NamedTuple

import numpy as np
from bitspot.detectors.hits import COLUMN_SHIFT, LEVEL_SHIFT, MARGIN_SHIFT, MAX_MARGIN, ROW_SHIFT
from bitspot.detectors.model import STAGE, Model, spread
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.codes import encode
from bitspot.lbp.jit import kernel
from bitspot.lbp.planes import plane_array
from bitspot.lbp.pyramid import Scratch, new_scratch, resample
from bitspot.lbp.simd import LANES

TILE_COLUMNS, TILE_ROWS = 448, 128  # in windows
_STRIDE = 576  # fits the widest tile; an odd number of cache lines spreads rows over the cache's sets
_ALIVE = 0x8000  # added to a running score, and lost for good when its window stops
_LANE_NUMBERS = np.arange(LANES, dtype=np.uint16)


class Program(NamedTuple):
    """A model laid out for `score_tiles`. Each table is padded to whole stages with cells that never vote."""

    reach: int
    overhangs: np.ndarray  # (tables, 2)
    planes: np.ndarray
    first_stages: np.ndarray  # where each table starts, and the last one ends
    offsets: np.ndarray  # of each cell's code from its window's first
    votes: np.ndarray  # 16 bytes a cell
    bounds: np.ndarray  # a stage's highest running score that stops a window


def build_program(model: Model, dense: bool = False) -> Program:
    """With `dense`, no window stops early and every score is kept."""
    if model.colour_planes:
        raise ValueError("colour planes cannot be scanned yet")
    padding = [np.pad(table.cells, ((0, -len(table.cells) % STAGE), (0, 0))) for table in model.tables]
    plane, x, y, word = np.concatenate(padding).astype(np.int32).T
    bounds = np.concatenate([table.bounds for table in model.tables]).astype(np.int32)
    votes = padded((len(word), 16))
    votes[:] = spread(word)
    return Program(
        model.reach,
        np.array([table.overhang for table in model.tables]),
        plane_array(model.grey_planes),
        np.cumsum([0] + [len(table.bounds) for table in model.tables]),
        (y * _row_step(len(model.planes)) + plane * _STRIDE + x).astype(np.int32),
        votes,
        ((0 * bounds if dense else bounds) + _ALIVE - 1).astype(np.uint16),
    )


def _row_step(planes: int) -> int:
    return (planes | 1) * _STRIDE


class Workspace(NamedTuple):
    """One thread's buffers."""

    pixels: np.ndarray
    codes: np.ndarray
    scores: np.ndarray
    scratch: Scratch


def new_workspace(model: Model) -> Workspace:
    rows = TILE_ROWS + max(table.window[1] for table in model.tables)
    return Workspace(
        padded(2 * (rows + 2 * model.reach) * _STRIDE),
        padded((rows, _row_step(len(model.planes)))),
        padded(LANES, np.uint16),
        new_scratch(),
    )


@kernel
def _score_block(
    program: Program, table: int, codes: np.ndarray, start: int, first: int, end: int, scores: np.ndarray
) -> bool:
    """Score the lanes from `first` to `end`, and say whether any passed every bound."""
    offsets, votes, bounds = program.offsets, program.votes, program.bounds
    lanes = simd.subtract(simd.load(_LANE_NUMBERS, 0, LANES), first)
    running = simd.if_greater(simd.add(simd.zeros(16, LANES), end - first), lanes, _ALIVE)
    for stage in range(program.first_stages[table], program.first_stages[table + 1]):
        tally = simd.zeros(8, LANES)
        for i in range(STAGE):
            cell = np.uint64(stage * STAGE + i)
            tally = simd.add(
                tally, simd.look_up(votes, cell << 4, simd.load(codes, start + offsets[cell], LANES))
            )
        running = simd.add(running, simd.widen(tally))
        running = simd.if_greater(running, bounds[np.uint64(stage)], running)
        if not simd.any_top_bit(running):
            return False
    simd.store(scores, 0, running)
    return True


@kernel
def score_tiles(
    program: Program,
    pixels: np.ndarray,
    layout: np.ndarray,
    tiles: np.ndarray,
    grids: np.ndarray,
    workspace: Workspace,
    hits: np.ndarray,
    dense: np.ndarray,
) -> tuple[int, int]:
    """Score tiles (rows of level, octave, ratio, x, y, columns, rows, width, height), and write their hits.

    Return the numbers of tiles done and of hits, early if `hits` might not hold the next tile.
    If `dense` (tables, rows, columns) is not empty, scores go there instead.
    """
    reach, overhangs = program.reach, program.overhangs
    codes, scores = workspace.codes, workspace.scores
    tables, row_step, stride = len(program.first_stages) - 1, codes.shape[1], np.int64(_STRIDE)
    count = 0
    for tile in range(len(tiles)):
        level, octave, ratio, left, top, columns, rows, width, height = tiles[tile]
        if dense.size == 0 and count + tables * columns * rows > len(hits):
            return tile, count
        size = (width, height)
        region = (
            left - reach,
            top - reach,
            size[0] + 2 * reach,
            size[1] + 2 * reach,
        )
        source = (layout[octave, 0], layout[octave, 1], layout[octave, 2])
        resample(pixels, source, ratio, region, workspace.pixels, stride, workspace.scratch)
        encode(
            workspace.pixels, (np.int64(1), stride), program.planes, reach, size, codes, (stride, row_step)
        )
        # Going down a column of blocks reuses the codes that the block above loaded.
        for x in range(0, columns, LANES):
            for y in range(rows):
                for table in range(tables):
                    column, row = left + x + overhangs[table, 0], top + y + overhangs[table, 1]
                    first, end = max(-column, 0), min(LANES, grids[level, table, 0] - column)
                    if first >= end or not 0 <= row < grids[level, table, 1]:
                        continue
                    if not _score_block(program, table, codes, y * row_step + x, first, end, scores):
                        continue
                    lowest = program.bounds[program.first_stages[table + 1] - 1] + 1
                    place = level << LEVEL_SHIFT | row << ROW_SHIFT | table
                    for lane in range(first, end):
                        margin = np.int64(scores[lane]) - lowest
                        if dense.size:
                            dense[table, row, column + lane] = margin
                        elif margin >= 0:
                            hits[count] = (
                                (MAX_MARGIN - margin) << MARGIN_SHIFT
                                | place
                                | (column + lane) << COLUMN_SHIFT
                            )
                            count += 1
    return len(tiles), count
