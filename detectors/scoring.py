"""The scanner's inner loops: pyramid, codes and scores for one cache-sized tile at a time."""

from typing import Any, NamedTuple

import numpy as np
from bitspot.detectors.blocks import (
    EARLY_STAGES,
    Area,
    Batch,
    early_stage,
    late_stages,
    new_batch,
    set_stride,
    start_batch,
)
from bitspot.detectors.hits import COLUMN_SHIFT, LEVEL_SHIFT, MARGIN_SHIFT, MAX_MARGIN, ROW_SHIFT
from bitspot.detectors.model import MAX_WINDOW
from bitspot.detectors.program import Program
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.codes import encode
from bitspot.lbp.jit import inner, kernel
from bitspot.lbp.picture import Picture, sample_colours
from bitspot.lbp.planes import MAX_OFFSET
from bitspot.lbp.pyramid import ONE, Scratch, new_scratch, resample
from bitspot.lbp.simd import LANES

TILE_COLUMNS, TILE_ROWS = 400, 128  # in windows, at most
_MARGINS = MAX_WINDOW + 2 * (MAX_OFFSET + 1)
_MOST_STRIDE = TILE_COLUMNS + _MARGINS + 16
# Bytes of one plane of a tile. An odd number of cache lines spreads the planes over the cache's sets.
_PLANE = (_MOST_STRIDE * (TILE_ROWS + _MARGINS) // 64 + 2 | 1) * 64


class Workspace(NamedTuple):
    """One thread's buffers."""

    pixels: np.ndarray
    codes: np.ndarray
    offsets: np.ndarray  # of each cell's code from its window's first
    columns: np.ndarray  # the column of each place in a tile's first row and just beyond
    batch: Batch
    hits: np.ndarray
    scratch: Scratch


def new_workspace(program: Program) -> Workspace:
    return Workspace(
        padded(2 * _PLANE),
        padded((len(program.planes) + 2 * program.colour) * _PLANE),
        padded(len(program.votes), np.int32),
        padded(_MOST_STRIDE + 2 * LANES, np.uint16),
        new_batch(),
        np.empty(2 * len(program.tables) * TILE_COLUMNS * TILE_ROWS, np.int64),
        new_scratch(),
    )


@inner
def _windows_of(table: Any, across: int, down: int) -> Area:
    right = across - table["width"] + table["overhang_x"] + 1
    return Area(
        -table["overhang_x"], -table["overhang_y"], right, down - table["height"] + table["overhang_y"] + 1
    )


@inner
def _is_empty(area: Area) -> bool:
    return area.left >= area.right or area.top >= area.bottom


@inner
def _common(a: Area, b: Area) -> Area:
    return Area(max(a.left, b.left), max(a.top, b.top), min(a.right, b.right), min(a.bottom, b.bottom))


@inner
def _all_windows(tables: np.ndarray, scanning: int, across: int, down: int) -> tuple[Area, int, int]:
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
    return Area(left, top, right, bottom), width, height


@inner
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


@inner
def _score_table(
    program: Program,
    index: int,
    area: Area,
    corner: tuple[int, int, int],
    stride: int,
    workspace: Workspace,
    count: int,
    dense: np.ndarray,
) -> int:
    """Score a table in an area of the tile at `corner` (level, x, y). Add to `count` hits; return the sum."""
    table, (level, left, top), batch = program.tables[index], corner, workspace.batch
    first, end = table["first_stage"], table["end_stage"]
    late, floor = min(first + EARLY_STAGES, end), program.bounds[end - 1]
    x, row = area.left, area.top * stride
    while row < area.bottom * stride:
        alive, x, row = start_batch(area, stride, x, row, workspace.columns, batch)
        for stage in range(first, late):
            bound = program.bounds[np.uint64(stage)]
            alive = early_stage(stage, program.votes, workspace.offsets, bound, workspace.codes, batch, alive)
            if alive == 0:
                break
        while alive:
            block, alive = simd.lowest_bit(alive), alive & (alive - 1)
            lanes = late_stages(program, late, end, block, workspace.offsets, workspace.codes, batch)
            while lanes:
                lane, lanes = simd.lowest_bit(lanes), lanes & (lanes - 1)
                place = np.uint32(batch.starts[np.uint64(block)] + lane)
                down = np.int64(place // np.uint32(stride))
                hit_row = top + down + table["overhang_y"]
                hit_column = left + place - down * stride + table["overhang_x"]
                margin = np.int64(batch.totals[np.uint64(lane)]) - 1 - floor
                if dense.size:
                    dense[index, hit_row, hit_column] = margin
                else:
                    where = level << LEVEL_SHIFT | hit_row << ROW_SHIFT | hit_column << COLUMN_SHIFT | index
                    workspace.hits[np.uint64(count)] = (MAX_MARGIN - margin) << MARGIN_SHIFT | where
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
        set_stride(program.places, (_PLANE, stride), workspace.offsets, workspace.columns)
        while tile < tiles_before + tiles_across * tiles_down:
            if count + len(tables) * columns * rows > len(workspace.hits):
                return tile, count
            y, x = divmod(tile - tiles_before, tiles_across)
            left, top = whole.left + x * columns, whole.top + y * rows
            area = _common(Area(left, top, left + columns, top + rows), whole)
            cells = (left, top, area.right - left + width - 1, area.bottom - top + height - 1)
            _make_codes(program, picture, rung, cells, stride, workspace)
            for index in range(len(tables)):
                own = _common(_windows_of(tables[index], across, down), area)
                if rung["tables"] >> index & 1 and not _is_empty(own):
                    own = Area(own.left - left, own.top - top, own.right - left, own.bottom - top)
                    count = _score_table(
                        program, index, own, (level, left, top), stride, workspace, count, dense
                    )
            tile += every
        tiles_before += tiles_across * tiles_down
    return -1, count
