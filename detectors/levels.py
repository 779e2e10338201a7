"""Which pyramid levels and windows a scan covers."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from bitspot.detectors.model import CELL, Model, Table
from bitspot.lbp.pyramid import ONE, next_step, split_step

MAX_SIDE = 65535

# The smallest and largest width of a box in pixels. A smallest of None is each table's own `min_size`.
Sizes = tuple[int | None, int]
# A level apart from any frame. Bit i of `tables` says that table i scans it.
RUNG = np.dtype([("octave", np.int64), ("ratio", np.int64), ("tables", np.int64)])


class Grid(NamedTuple):
    """A table's windows in a level. Window (column, row) starts at that pixel minus the table's overhang."""

    columns: int
    rows: int


class Level(NamedTuple):
    octave: int
    ratio: int
    grids: tuple[Grid, ...]  # for each table; (0, 0) where it does not scan this level

    @property
    def step(self) -> int:
        return self.ratio << self.octave

    @property
    def columns(self) -> int:
        """Of the widest grid."""
        return max(grid.columns for grid in self.grids)

    @property
    def rows(self) -> int:
        return max(grid.rows for grid in self.grids)


def size_range(model: Model, min_size: float | None, max_size: float | None) -> Sizes:
    """Check a range of object widths, and round it outwards to whole pixels."""
    for name, size in (("smallest", min_size), ("largest", max_size)):
        if size is not None and not model.smallest_size <= size < math.inf:
            raise ValueError(
                f"the {name} size must be at least {model.smallest_size} px for this model, not {size}"
            )
    if min_size is not None and max_size is not None and min_size > max_size:
        raise ValueError(f"the smallest size, {min_size}, is above the largest, {max_size}")
    low = None if min_size is None else min(math.floor(min_size), MAX_SIDE)
    return low, MAX_SIDE if max_size is None else min(math.ceil(max_size), MAX_SIDE)


def smallest_width(table: Table, sizes: Sizes) -> int:
    low, high = sizes
    return max(min(table.min_size, high) if low is None else low, table.smallest_size)


def scanned_sizes(model: Model, sizes: Sizes) -> tuple[int, int]:
    """Return the smallest and largest width that any table scans for."""
    return min(smallest_width(table, sizes) for table in model.tables), sizes[1]


def kept_widths(sizes: Sizes) -> tuple[int, int]:
    """Return the narrowest and widest box to report after a second look, in pixels.

    A look fits a box to an object of up to twice or half the size that was scanned for. A limit that was
    given still holds, with a factor of 1.25 for the error of the fit.
    """
    low, high = sizes
    return (low or 0) * 4 // 5, min(high * 5 // 4, MAX_SIDE)


def next_level(step: int, stride: int) -> int:
    for _ in range(stride):
        step = next_step(step)
    return step


def table_steps(model: Model, sizes: Sizes) -> list[tuple[int, int]]:
    """Return each table's first and last step, before `split_step` rounds them.

    The ladder starts at the lowest first step, and climbs by `next_level`. A table scans the steps at which
    its box's width is in the range, or the next one up if the range falls between two. A table that cannot
    scan for objects so small has a last step of 0.
    """
    wanted = [
        [size * ONE * CELL // table.box[0] for size in (smallest_width(table, sizes), sizes[1])]
        for table in model.tables
    ]
    start, steps = min(low for low, high in wanted if low <= high), []
    for low, high in wanted:
        first = start
        while first < low:
            first = next_level(first, model.level_stride)
        steps.append((first, max(first, high) if low <= high else 0))
    return steps


@lru_cache(256)
def ladder_for(model: Model, sizes: Sizes) -> np.ndarray:
    """Return the RUNG of each level that any table scans in a large enough frame, finest first."""
    ranges = table_steps(model, sizes)
    step, end = min(first for first, _ in ranges), max(last for _, last in ranges)
    rungs = []
    while step <= min(end, MAX_SIDE * ONE):
        if tables := sum((first <= step <= last) << table for table, (first, last) in enumerate(ranges)):
            rungs.append((*split_step(step), tables))
        step = next_level(step, model.level_stride)
    return np.array(rungs, RUNG)


def ladder_of(levels: Sequence[Level]) -> np.ndarray:
    tables = (sum((grid.columns > 0) << i for i, grid in enumerate(level.grids)) for level in levels)
    return np.array([(*level[:2], bits) for level, bits in zip(levels, tables, strict=True)], RUNG)


def climb(model: Model, ladder: np.ndarray, shape: tuple[int, ...]) -> Iterator[Level]:
    """Yield the levels of a ladder that a frame of `shape` (height, width) has, even with no windows."""
    height, width = shape[:2]
    for octave, ratio, tables in ladder.tolist():
        across, down = width * ONE // (ratio << octave), height * ONE // (ratio << octave)
        if min(across, down) < 2:
            return
        grids = (
            _grid(t, across, down) if tables >> i & 1 else Grid(0, 0) for i, t in enumerate(model.tables)
        )
        yield Level(octave, ratio, tuple(grids))


def plan_levels(model: Model, shape: tuple[int, ...], sizes: Sizes) -> tuple[Level, ...]:
    """List the levels that any table scans in a frame of `shape` (height, width), finest first."""
    if max(shape[:2]) > MAX_SIDE:
        raise ValueError(f"a frame has at most {MAX_SIDE:,} pixels a side, not {shape[1]}x{shape[0]}")
    return tuple(level for level in climb(model, ladder_for(model, sizes), shape) if level.columns)


def _grid(table: Table, across: int, down: int) -> Grid:
    columns = across - table.window[0] + 2 * table.overhang[0] + 1
    rows = down - table.window[1] + 2 * table.overhang[1] + 1
    return Grid(columns, rows) if min(columns, rows) >= 1 else Grid(0, 0)


def object_size(table: Table, level: Level) -> float:
    """The width in pixels of the objects that a table finds in a level."""
    return table.box[0] * level.step / (CELL * ONE)


def probe_count(levels: tuple[Level, ...]) -> int:
    """Count the places of windows, each once however many tables are scored there."""
    return sum(level.columns * level.rows for level in levels)


def label_probes(model: Model, levels: tuple[Level, ...], label: int) -> list[tuple[float, int]]:
    """List the object size and the windows of each of a label's tables in each level.

    A calibration's rates are per window counted in this way.
    """
    tables = model.tables_of(label)
    return [
        (object_size(model.tables[table], level), math.prod(level.grids[table]))
        for level in levels
        for table in tables
        if level.grids[table].columns
    ]
