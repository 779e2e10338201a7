"""The scanner's inner loops: pyramid, codes and scores for one cache-sized tile at a time.

A tile's rows lie end to end, with no padding. A block is LANES neighbouring windows in that order, so on a
narrow level one block covers several rows.
"""

from typing import Any, NamedTuple

import numpy as np
from bitspot.detectors.hits import COLUMN_SHIFT, LEVEL_SHIFT, MARGIN_SHIFT, MAX_MARGIN, ROW_SHIFT
from bitspot.detectors.model import MAX_WINDOW, STAGE
from bitspot.detectors.program import Program
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.codes import encode
from bitspot.lbp.jit import kernel
from bitspot.lbp.picture import Picture, sample_colours
from bitspot.lbp.planes import MAX_OFFSET
from bitspot.lbp.pyramid import ONE, Scratch, new_scratch, resample
from bitspot.lbp.simd import LANES

TILE_COLUMNS, TILE_ROWS = 400, 128  # in windows, at most
_MARGINS = MAX_WINDOW + 2 * (MAX_OFFSET + 1)
_MOST_STRIDE = TILE_COLUMNS + _MARGINS + 16
# Bytes of one plane of a tile. An odd number of cache lines spreads the planes over the cache's sets.
_PLANE = (_MOST_STRIDE * (TILE_ROWS + _MARGINS) // 64 + 2 | 1) * 64
_BATCH = 64  # blocks that go through the stages together
_ALIVE = 0x8000  # added to a running score, and lost for good when its window stops
_LANE_NUMBERS = np.arange(LANES, dtype=np.uint16)


class Workspace(NamedTuple):
    """One thread's buffers."""

    pixels: np.ndarray
    codes: np.ndarray
    offsets: np.ndarray  # of each cell's code from its window's first
    columns: np.ndarray  # the column of each place in a tile's first row and just beyond
    blocks: np.ndarray  # where each of a batch's blocks starts
    scores: np.ndarray  # their running scores
    hits: np.ndarray
    scratch: Scratch


def new_workspace(program: Program) -> Workspace:
    return Workspace(
        padded(2 * _PLANE),
        padded((len(program.planes) + 2 * program.colour) * _PLANE),
        padded(len(program.votes), np.int32),
        padded(_MOST_STRIDE + 2 * LANES, np.uint16),
        padded(_BATCH, np.int64),
        padded(_BATCH * LANES, np.uint16),
        np.empty(2 * len(program.tables) * TILE_COLUMNS * TILE_ROWS, np.int64),
        new_scratch(),
    )


class _Area(NamedTuple):
    """Windows by their top left corners, in a level's pixels."""

    left: int
    top: int
    right: int  # this and `bottom` are just outside
    bottom: int


@kernel
def _windows_of(table: Any, across: int, down: int) -> _Area:
    right = across - table["width"] + table["overhang_x"] + 1
    return _Area(
        -table["overhang_x"], -table["overhang_y"], right, down - table["height"] + table["overhang_y"] + 1
    )


@kernel
def _is_empty(area: _Area) -> bool:
    return area.left >= area.right or area.top >= area.bottom


@kernel
def _common(a: _Area, b: _Area) -> _Area:
    return _Area(max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom))


@kernel
def _all_windows(tables: np.ndarray, scanning: int, across: int, down: int) -> tuple[_Area, int, int]:
    """Return the area that holds the windows of the tables whose bits are set, and their largest sides."""
    left = top = width = height = 0
    right = bottom = -MAX_WINDOW
    for index in range(len(tables)):
        table = tables[index]
        own = _windows_of(table, across, down)
        if scanning >> index & 1 and not _is_empty(own):
            left, top = min(left, own.left), min(top, own.top)
            right, bottom = max(right, own.right), max(bottom, own.bottom)
            width, height = max(width, table["width"]), max(height, table["height"])
    return _Area(left, top, right, bottom), width, height


@kernel
def _make_codes(
    program: Program,
    picture: Picture,
    rung: Any,
    cells: tuple[int, int, int, int],
    stride: int,
    workspace: Workspace,
) -> None:
    """Fill the workspace's codes for a region (x, y, width, height) of a level."""
    (left, top, width, height), reach, codes = cells, program.reach, workspace.codes
    octave, ratio, layout = rung["octave"], rung["ratio"], picture.layout
    if len(program.planes):
        source = (layout[octave, 0], layout[octave, 1], layout[octave, 2])
        region = (left - reach, top - reach, width + 2 * reach, height + 2 * reach)
        resample(picture.pixels, source, ratio, region, workspace.pixels, stride, workspace.scratch)
        steps, code_steps = (np.int64(1), stride), (np.int64(_PLANE), stride)
        encode(workspace.pixels, steps, program.planes, reach, (width, height), codes, code_steps)
    if program.colour:
        start, places = len(program.planes) * _PLANE, workspace.scratch.places
        sample_colours(picture.colours, picture.shape, ratio << octave, cells, codes, start, stride, places)
        for at in range(start, start + height * stride, LANES):
            both = simd.load(codes, at, LANES)
            simd.store(codes, at, simd.bit_and(both, 15))
            simd.store(codes, at + _PLANE, simd.shift_right(both, 4))


@kernel
def _set_stride(places: np.ndarray, stride: int, offsets: np.ndarray, columns: np.ndarray) -> None:
    for cell in range(len(offsets)):
        offsets[cell] = places[0, cell] * _PLANE + places[1, cell] + places[2, cell] * stride
    for start in range(0, stride + LANES, stride):
        for x in range(0, min(stride, stride + LANES - start), LANES):
            simd.store(columns, start + x, simd.add(simd.load(_LANE_NUMBERS, 0, LANES), x))


@kernel
def _start_blocks(
    area: _Area, stride: int, x: int, row: int, columns: np.ndarray, blocks: np.ndarray, scores: np.ndarray
) -> tuple[int, int, int]:
    """List blocks from column x of the row at `row`. Return how many, and the next x and row."""
    widths = simd.add(simd.zeros(16, LANES), area.right - area.left)
    end, count = area.bottom * stride, 0
    while row < end and count < _BATCH:
        blocks[np.uint64(count)] = row + x
        alive = simd.if_greater(widths, simd.subtract(simd.load(columns, x, LANES), area.left), _ALIVE)
        if end - row - x < LANES:
            remaining = simd.add(simd.zeros(16, LANES), end - row - x)
            alive = simd.if_greater(remaining, simd.load(_LANE_NUMBERS, 0, LANES), alive)
        simd.store(scores, count * LANES, alive)
        count += 1
        x += LANES
        while x >= area.right:
            x, row = x - stride, row + stride
        x = max(x, area.left)
    return count, x, row


@kernel
def _score_blocks(program: Program, table: Any, count: int, workspace: Workspace) -> int:
    """Take a batch through a table's stages, and return the number of blocks left with a hit.

    One stage's votes stay in registers for the whole batch, and dropping a block takes no branch.
    """
    votes, offsets, codes, blocks, scores = (
        program.votes,
        workspace.offsets,
        workspace.codes,
        workspace.blocks,
        workspace.scores,
    )
    for stage in range(table["first_stage"], table["end_stage"]):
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
        own = offsets[cell:]
        o = (own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7])
        bar, kept = program.bounds[np.uint64(stage)] + _ALIVE - 1, 0
        for block in range(count):
            start, tally = blocks[np.uint64(block)], simd.zeros(8, LANES)
            for i in range(STAGE):
                tally = simd.add(tally, simd.look_up_in(v[i], simd.load(codes, start + o[i], LANES)))
            running = simd.add(simd.load(scores, block * LANES, LANES), simd.widen(tally))
            running = simd.if_greater(running, bar, running)
            blocks[np.uint64(kept)] = start
            simd.store(scores, kept * LANES, running)
            kept += simd.any_top_bit(running)
        count = kept
        if count == 0:
            break
    return count


@kernel
def _score_table(
    program: Program,
    index: int,
    area: _Area,
    corner: tuple[int, int, int],
    stride: int,
    workspace: Workspace,
    count: int,
    dense: np.ndarray,
) -> int:
    """Score a table in an area of the tile at `corner` (level, x, y). Add to `count` hits; return the sum."""
    table, (level, left, top) = program.tables[index], corner
    blocks, scores, hits = workspace.blocks, workspace.scores, workspace.hits
    floor = program.bounds[table["end_stage"] - 1] + _ALIVE
    x, row = area.left, area.top * stride
    while row < area.bottom * stride:
        started, x, row = _start_blocks(area, stride, x, row, workspace.columns, blocks, scores)
        for block in range(_score_blocks(program, table, started, workspace)):
            lanes = simd.top_bits(simd.load(scores, block * LANES, LANES))
            while lanes:
                lane = simd.lowest_bit(lanes)
                lanes &= lanes - 1
                place = np.uint32(blocks[np.uint64(block)] + lane)
                down = np.int64(place // np.uint32(stride))
                hit_row = top + down + table["overhang_y"]
                hit_column = left + place - down * stride + table["overhang_x"]
                margin = np.int64(scores[np.uint64(block * LANES + lane)]) - floor
                if dense.size:
                    dense[index, hit_row, hit_column] = margin
                else:
                    where = level << LEVEL_SHIFT | hit_row << ROW_SHIFT | hit_column << COLUMN_SHIFT | index
                    hits[np.uint64(count)] = (MAX_MARGIN - margin) << MARGIN_SHIFT | where
                    count += 1
    return count


@kernel
def score_tiles(
    program: Program,
    picture: Picture,
    ladder: np.ndarray,
    first: int,
    every: int,
    workspace: Workspace,
    dense: np.ndarray,
) -> tuple[int, int]:
    """Score the tiles numbered `first`, `first + every` and so on, over a ladder of `levels.RUNG`.

    Return the next tile, or -1 if all are done, and the number of hits in the workspace. It returns early
    when they might not hold the next tile's. Scores go to `dense` (tables, rows, columns) if it has any.
    """
    tables, tile, tiles_before, count = program.tables, first, 0, 0
    for level in range(len(ladder)):
        rung = ladder[level]
        step = rung["ratio"] << rung["octave"]
        across, down = picture.shape[1] * ONE // step, picture.shape[0] * ONE // step
        if min(across, down) < 2:
            break
        whole, width, height = _all_windows(tables, rung["tables"], across, down)
        if _is_empty(whole):
            continue
        columns, rows = whole.right - whole.left, whole.bottom - whole.top
        tiles_across, tiles_down = -(-columns // TILE_COLUMNS), -(-rows // TILE_ROWS)
        columns, rows = -(-columns // tiles_across), -(-rows // tiles_down)
        stride = columns + width - 1 + 2 * program.reach
        stride += 16 * (stride % 128 == 0)  # or else rows would crowd into a few of the cache's sets
        _set_stride(program.places, stride, workspace.offsets, workspace.columns)
        while tile < tiles_before + tiles_across * tiles_down:
            if count + len(tables) * columns * rows > len(workspace.hits):
                return tile, count
            y, x = divmod(tile - tiles_before, tiles_across)
            left, top = whole.left + x * columns, whole.top + y * rows
            area = _common(_Area(left, top, left + columns, top + rows), whole)
            cells = (left, top, area.right - left + width - 1, area.bottom - top + height - 1)
            _make_codes(program, picture, rung, cells, stride, workspace)
            for index in range(len(tables)):
                own = _common(_windows_of(tables[index], across, down), area)
                if rung["tables"] >> index & 1 and not _is_empty(own):
                    own = _Area(own.left - left, own.top - top, own.right - left, own.bottom - top)
                    count = _score_table(
                        program, index, own, (level, left, top), stride, workspace, count, dense
                    )
            tile += every
        tiles_before += tiles_across * tiles_down
    return -1, count
