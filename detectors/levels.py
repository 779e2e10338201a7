"""Which pyramid levels and windows a scan covers."""

import math
from typing import NamedTuple

from bitspot.detectors.model import CELL, Model
from bitspot.lbp.pyramid import ONE, next_step, split_step

MAX_SIDE = 65535


class Level(NamedTuple):
    """Window (column, row) starts at the level's pixel (column, row) minus the model's overhang."""

    octave: int
    ratio: int
    columns: int
    rows: int

    @property
    def step(self) -> int:
        return self.ratio << self.octave


def size_range(model: Model, min_size: float | None, max_size: float | None) -> tuple[int, int]:
    """Check a range of object widths, fill in the defaults and round it outwards to whole pixels."""
    for name, size in (("smallest", min_size), ("largest", max_size)):
        if size is not None and not model.smallest_size <= size < math.inf:
            raise ValueError(
                f"the {name} size must be at least {model.smallest_size} px for this model, not {size}"
            )
    high = MAX_SIDE if max_size is None else math.ceil(max_size)
    low = min(model.min_size, high) if min_size is None else math.floor(min_size)
    if min_size is not None and max_size is not None and min_size > max_size:
        raise ValueError(f"the smallest size, {min_size}, is above the largest, {max_size}")
    return min(low, MAX_SIDE), min(high, MAX_SIDE)


def plan_levels(model: Model, shape: tuple[int, ...], sizes: tuple[int, int]) -> tuple[Level, ...]:
    """List the levels for a frame of `shape` (height, width) and a range from `size_range`, finest first."""
    height, width = shape
    if max(shape) > MAX_SIDE:
        raise ValueError(f"a frame has at most {MAX_SIDE:,} pixels a side, not {width}x{height}")
    step, last = (size * ONE * CELL // model.box_width for size in sizes)
    levels = []
    while step <= last:
        octave, ratio = split_step(step)
        across, down = width * ONE // (ratio << octave), height * ONE // (ratio << octave)
        columns = across - model.window[0] + 2 * model.overhang[0] + 1
        rows = down - model.window[1] + 2 * model.overhang[1] + 1
        if min(columns, rows) < 1 or min(across, down) < 2:
            break
        levels.append(Level(octave, ratio, columns, rows))
        step = next_step(step)
    return tuple(levels)


def object_size(model: Model, level: Level) -> float:
    """The width in pixels of the objects that a level finds."""
    return model.box_width * level.step / (CELL * ONE)


def probe_count(levels: tuple[Level, ...]) -> int:
    return sum(level.columns * level.rows for level in levels)
