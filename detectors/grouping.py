"""Merge hits into boxes, in integers.

1. From the best hit down, each unclaimed hit seeds a group. It claims its table's unclaimed hits that are
   within NEAR_LEVELS levels and a quarter of its box. A hit weighs (margin + 1)², so that a sharp peak
   beats a broad, low one, and less if its size is unusual for its table. The group's score is the sum of
   the weights, and its box is their weighted mean.
2. From the best group down, each surviving group removes the rival groups whose seeds lie within half of the
   larger box from its own seed.
"""

from typing import NamedTuple

import numpy as np
from bitspot.detectors.hits import (
    COLUMN_SHIFT,
    LEVEL_MASK,
    LEVEL_SHIFT,
    MARGIN_SHIFT,
    MAX_MARGIN,
    POSITION_MASK,
    ROW_SHIFT,
    TABLE_MASK,
    unpack_hits,
)
from bitspot.detectors.levels import MAX_SIDE, Level
from bitspot.detectors.model import Model
from bitspot.lbp.jit import kernel

SUBPIXELS = 16  # positions and sizes are in 1/16 px until the end
NEAR_LEVELS = 3
_MAX_STRENGTH = 127  # keeps a group's score within 31 bits on a microcontroller
_LEAST_SHARE = 32  # of 256, so that a clear object is found at any size
_X, _Y, _WIDTH, _HEIGHT, _WEIGHT, _TABLE, _LEVEL, _TAKEN = range(8)


class Groups(NamedTuple):
    """Best first."""

    boxes: np.ndarray  # (n, 4) x, y, width, height in whole pixels
    centres: np.ndarray  # (n, 2) in 1/SUBPIXELS px
    scores: np.ndarray
    tables: np.ndarray
    labels: np.ndarray  # indices into the model's labels


def group_hits(model: Model, levels: tuple[Level, ...], hits: np.ndarray) -> Groups:
    """Group hits that are sorted best first."""
    steps = np.array([level.step for level in levels], np.int64)
    tables = np.array(
        [
            (
                *t.box,
                model.labels[t.label].rivals,
                *(t.usual_sizes or (0, MAX_SIDE)),
                t.window[0] - 2 * t.overhang[0],
                t.window[1] - 2 * t.overhang[1],
                t.label,
            )
            for t in model.tables
        ],
        np.int64,
    )
    # Tables centre their windows differently, so places are sorted by centre, in half cells.
    fields = unpack_hits(hits)
    x, y = 2 * fields.column + tables[fields.table, 5], 2 * fields.row + tables[fields.table, 6]
    by_place = np.argsort((fields.level << 42) + (y + 64 << 21) + x + 64)
    windows, groups = np.zeros((2, len(hits), 8), np.int64)
    ranks, level_starts = np.empty_like(by_place), np.zeros(len(levels) + 1, np.int64)
    _locate(hits, by_place, steps, tables, windows, ranks, level_starts)
    seeds = np.empty_like(ranks)
    seeds = seeds[: _gather(windows, ranks, level_starts, NEAR_LEVELS // model.level_stride, groups, seeds)]
    seeds = seeds[np.argsort(-groups[seeds, _WEIGHT], kind="stable")]
    kept = np.empty((len(seeds), 8), np.int64)
    kept = kept[: _suppress(windows, seeds, level_starts, steps, tables, groups, kept)]
    return Groups(kept[:, :4], kept[:, 4:6], kept[:, 6], kept[:, 7], tables[kept[:, 7], 7])


@kernel
def _share_of_weight(width: int, low: int, high: int) -> int:
    """Out of 256. Outside the usual sizes, it falls with the fourth power of the ratio."""
    if low * SUBPIXELS <= width <= high * SUBPIXELS:
        return 256
    ratio = 256 * width // (low * SUBPIXELS) if width < low * SUBPIXELS else 256 * high * SUBPIXELS // width
    return max((ratio * ratio >> 8) ** 2 >> 8, _LEAST_SHARE)


@kernel
def _locate(
    hits: np.ndarray,
    by_place: np.ndarray,
    steps: np.ndarray,
    tables: np.ndarray,
    windows: np.ndarray,
    ranks: np.ndarray,
    level_starts: np.ndarray,
) -> None:
    """Fill `windows` with the hits' centres and sizes, in the order of level, row and column."""
    for i in range(len(hits)):
        hit, window = hits[by_place[i]], windows[i]
        ranks[by_place[i]] = i
        level, table = hit >> LEVEL_SHIFT & LEVEL_MASK, hit & TABLE_MASK
        window[_X] = (2 * (hit >> COLUMN_SHIFT & POSITION_MASK) + tables[table, 5]) * steps[level] >> 9
        window[_Y] = (2 * (hit >> ROW_SHIFT & POSITION_MASK) + tables[table, 6]) * steps[level] >> 9
        window[_WIDTH] = tables[table, 0] * steps[level] >> 16
        window[_HEIGHT] = tables[table, 1] * steps[level] >> 16
        strength = min(MAX_MARGIN - (hit >> MARGIN_SHIFT) + 1, _MAX_STRENGTH)
        share = _share_of_weight(window[_WIDTH], tables[table, 3], tables[table, 4])
        window[_WEIGHT] = (strength * strength * share + 255) >> 8
        window[_TABLE], window[_LEVEL] = table, level
        level_starts[level + 1] += 1
    for level in range(len(steps)):
        level_starts[level + 1] += level_starts[level]


@kernel
def _next_inside(
    windows: np.ndarray, index: int, end: int, seed: np.ndarray, reach_x: int, reach_y: int
) -> int:
    """Return a level's first window from `index` on that is within reach of the seed, or else `end`."""
    left, top = seed[_X] - reach_x, seed[_Y] - reach_y
    while index < end and windows[index, _Y] <= seed[_Y] + reach_y:
        x, y = windows[index, _X], windows[index, _Y]
        if y >= top and abs(x - seed[_X]) <= reach_x:
            return index
        # Gallop, then bisect, to the next place that could be inside: a wide frame's rows are long.
        row, jump = max(y + (x > left), top), 1
        while index + jump < end and (windows[index + jump, _Y], windows[index + jump, _X]) < (row, left):
            index, jump = index + jump, 2 * jump
        while jump > 1:
            jump >>= 1
            if index + jump < end and (windows[index + jump, _Y], windows[index + jump, _X]) < (row, left):
                index += jump
        index += 1
    return end


@kernel
def _gather(
    windows: np.ndarray,
    ranks: np.ndarray,
    level_starts: np.ndarray,
    near: int,
    groups: np.ndarray,
    seeds: np.ndarray,
) -> int:
    """Sum each group into the row of `groups` that has its seed's index, and list the seeds."""
    count = 0
    for index in ranks:
        seed, group = windows[index], groups[index]
        if seed[_TAKEN]:
            continue
        seeds[count] = index
        count += 1
        reach_x, reach_y = seed[_WIDTH] >> 2, seed[_HEIGHT] >> 2
        last_level = min(seed[_LEVEL] + near, len(level_starts) - 2)
        for level in range(max(seed[_LEVEL] - near, 0), last_level + 1):
            end = level_starts[level + 1]
            other = _next_inside(windows, level_starts[level], end, seed, reach_x, reach_y)
            while other < end:
                member = windows[other]
                if member[_TABLE] == seed[_TABLE] and not member[_TAKEN]:
                    member[_TAKEN] = 1
                    group[_WEIGHT] += member[_WEIGHT]
                    for field in range(_WEIGHT):
                        group[field] += member[_WEIGHT] * (member[field] - seed[field])
                other = _next_inside(windows, other + 1, end, seed, reach_x, reach_y)
    return count


@kernel
def _suppress(
    windows: np.ndarray,
    seeds: np.ndarray,
    level_starts: np.ndarray,
    steps: np.ndarray,
    tables: np.ndarray,
    groups: np.ndarray,
    kept: np.ndarray,
) -> int:
    """Write the surviving groups to `kept`, as rows of box, centre, score and table."""
    widest = tallest = 0
    for table in range(len(tables)):
        widest, tallest = max(widest, tables[table, 0]), max(tallest, tables[table, 1])
    count = 0
    for index in seeds:
        seed, group = windows[index], groups[index]
        if group[_TAKEN]:
            continue
        for level in range(len(steps)):
            reach_y = max(seed[_HEIGHT], tallest * steps[level] >> 16) >> 1
            reach_x = (max(seed[_WIDTH], widest * steps[level] >> 16) - 1) >> 1
            end = level_starts[level + 1]
            other = _next_inside(windows, level_starts[level], end, seed, reach_x, reach_y)
            while other < end:
                rival = windows[other]
                near = 2 * abs(rival[_Y] - seed[_Y]) < max(seed[_HEIGHT], rival[_HEIGHT])
                near &= 2 * abs(rival[_X] - seed[_X]) < max(seed[_WIDTH], rival[_WIDTH])
                if near and tables[rival[_TABLE], 2] == tables[seed[_TABLE], 2]:
                    groups[other, _TAKEN] = 1
                other = _next_inside(windows, other + 1, end, seed, reach_x, reach_y)
        weight, out = group[_WEIGHT], kept[count]
        for axis in range(2):
            centre = seed[_X + axis] + (2 * group[_X + axis] + weight) // (2 * weight)
            size = seed[_WIDTH + axis] + (2 * group[_WIDTH + axis] + weight) // (2 * weight)
            pixels = max((size + SUBPIXELS // 2) // SUBPIXELS, 1)
            out[axis] = (centre - (pixels - 1) * (SUBPIXELS // 2)) // SUBPIXELS
            out[2 + axis], out[4 + axis] = pixels, centre
        out[6], out[7] = weight, seed[_TABLE]
        count += 1
    return count
