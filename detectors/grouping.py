"""Merge hits into boxes, in integers.

1. From the best hit down, each unclaimed hit seeds a group. It claims its table's unclaimed hits that are
   within NEAR_LEVELS steps of 1.1 and a quarter of its box. A hit weighs (margin + 1)², so that a sharp peak
   beats a broad, low one, and less if its size is unusual for its table. The group's score is the sum of
   the weights, and its box is their weighted mean.
2. From the best group down, each surviving group removes the rival groups whose seeds lie within half of the
   larger box from its own seed. A model with a second look takes the best groups of step 1 as its candidates.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
)
from bitspot.detectors.levels import Level, ladder_of
from bitspot.detectors.model import Model
from bitspot.detectors.program import table_records
from bitspot.lbp.jit import inner, kernel

SUBPIXELS = 16  # positions and sizes are in 1/16 px until the end
NEAR_LEVELS = 3
_MAX_STRENGTH = 127  # keeps a group's score within 31 bits on a microcontroller
_LEAST_SHARE = 32  # of 256, so that a clear object is found at any size
_RANK_BITS = 27  # a group's sorting key is its negated score, and then its seed's rank among the hits
_RANK_MASK = (1 << _RANK_BITS) - 1
_FREE, _CLAIMED, _SEED, _KEPT, _REMOVED = range(5)

_BOX = ("x", "y", "width", "height")  # x and y are the centre
# A hit as a box. A seed also has its group's mean box.
_WINDOW = np.dtype(
    [(name, np.int32) for name in (*_BOX, "weight", "table", "level", "state", *(f"mean_{n}" for n in _BOX))]
)


class Groups(NamedTuple):
    """Best first."""

    boxes: np.ndarray  # (n, 4) x, y, width, height in whole pixels
    centres: np.ndarray  # (n, 2) in 1/SUBPIXELS px
    scores: np.ndarray
    tables: np.ndarray
    labels: np.ndarray  # indices into the model's labels


class Candidates(NamedTuple):
    """The groups of step 1, best first; of equal scores, the one with the better seed."""

    boxes: np.ndarray  # (n, 4) centre x, centre y, width, height in 1/SUBPIXELS px
    scores: np.ndarray
    tables: np.ndarray


class _Grid(NamedTuple):
    """Square buckets over the hits' centres, about one per hit. Windows are stored bucket by bucket."""

    left: int
    top: int
    shift: int  # a bucket's side is 1 << shift
    columns: int
    rows: int


def group_hits(model: Model, levels: Sequence[Level], hits: np.ndarray) -> Groups:
    """Group hits that are sorted best first."""
    return best_groups(model, ladder_of(levels), hits, np.zeros(len(model.labels), np.int64))


def best_groups(model: Model, ladder: np.ndarray, hits: np.ndarray, lowest: np.ndarray) -> Groups:
    """Group hits that are sorted best first, and keep those that reach their label's `lowest` score."""
    tables, windows, places, keys, grid = _gathered(model, ladder, hits, lowest)
    boxes, centres, rest = (
        np.empty((len(keys), 4), np.int64),
        np.empty((len(keys), 2), np.int64),
        np.empty((3, len(keys)), np.int64),
    )
    count = _suppress(tables, windows, places, keys, grid, lowest, boxes, centres, rest)
    return Groups(boxes[:count], centres[:count], rest[0, :count], rest[1, :count], rest[2, :count])


def best_candidates(model: Model, ladder: np.ndarray, hits: np.ndarray, most: int) -> Candidates:
    """Gather hits that are sorted best first, and keep the best `most` groups."""
    _, windows, places, keys, _ = _gathered(model, ladder, hits, _ANY_SCORE)
    count = min(most, len(keys))
    found = Candidates(np.empty((count, 4), np.int64), np.empty(count, np.int64), np.empty(count, np.int64))
    _list_groups(windows, places, keys, *found)
    return found


_ANY_SCORE = np.zeros(1, np.int64)


def _gathered(model: Model, ladder: np.ndarray, hits: np.ndarray, lowest: np.ndarray) -> tuple[Any, ...]:
    tables, count = table_records(model), len(hits)
    windows, places, keys = (
        np.empty(count, _WINDOW),
        np.empty(2 * count + 2, np.int32),
        np.empty(count, np.int64),
    )
    groups, grid = _gather(
        hits, ladder, tables, NEAR_LEVELS // model.level_stride, lowest, windows, places, keys
    )
    keys = keys[:groups]
    keys.sort()
    return tables, windows, places, keys, grid


@inner
def _share_of_weight(width: int, low: int, high: int) -> int:
    """Out of 256. Outside the usual sizes, it falls with the fourth power of the ratio."""
    if low * SUBPIXELS <= width <= high * SUBPIXELS:
        return 256
    ratio = 256 * width // (low * SUBPIXELS) if width < low * SUBPIXELS else 256 * high * SUBPIXELS // width
    return max((ratio * ratio >> 8) ** 2 >> 8, _LEAST_SHARE)


@inner
def _centre(hit: int, ladder: np.ndarray, tables: np.ndarray) -> tuple[int, int, int]:
    """Return a hit's x, y and step."""
    rung, table = ladder[hit >> LEVEL_SHIFT & LEVEL_MASK], tables[hit & TABLE_MASK]
    step = rung["ratio"] << rung["octave"]
    x = 2 * ((hit >> COLUMN_SHIFT & POSITION_MASK) - table["overhang_x"]) + table["width"]
    y = 2 * ((hit >> ROW_SHIFT & POSITION_MASK) - table["overhang_y"]) + table["height"]
    return x * step >> 9, y * step >> 9, step


@inner
def _grid_over(hits: np.ndarray, ladder: np.ndarray, tables: np.ndarray) -> _Grid:
    left = top = right = bottom = shift = 0
    for hit in hits:
        x, y, _ = _centre(hit, ladder, tables)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    while ((right - left >> shift) + 1) * ((bottom - top >> shift) + 1) > max(len(hits), 1):
        shift += 1
    return _Grid(left, top, shift, (right - left >> shift) + 1, (bottom - top >> shift) + 1)


@inner
def _locate(
    hits: np.ndarray,
    ladder: np.ndarray,
    tables: np.ndarray,
    grid: _Grid,
    windows: np.ndarray,
    places: np.ndarray,
) -> None:
    """Fill `windows`, and `places`: first each hit's window, and then each bucket's first window."""
    starts = places[len(hits) :]
    for bucket in range(len(starts)):
        starts[bucket] = 0
    for rank in range(len(hits)):
        x, y, _ = _centre(hits[rank], ladder, tables)
        places[rank] = (y - grid.top >> grid.shift) * grid.columns + (x - grid.left >> grid.shift)
        starts[places[rank]] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for rank in range(len(hits)):
        hit, bucket = hits[rank], places[rank]
        starts[bucket] -= 1
        places[rank] = starts[bucket]
        window, table = windows[places[rank]], tables[hit & TABLE_MASK]
        window["x"], window["y"], step = _centre(hit, ladder, tables)
        window["width"], window["height"] = table["box_width"] * step >> 16, table["box_height"] * step >> 16
        strength = min(MAX_MARGIN - (hit >> MARGIN_SHIFT) + 1, _MAX_STRENGTH)
        share = _share_of_weight(np.int64(window["width"]), table["usual_low"], table["usual_high"])
        window["weight"] = (strength * strength * share + 255) >> 8
        window["table"], window["level"], window["state"] = (
            hit & TABLE_MASK,
            hit >> LEVEL_SHIFT & LEVEL_MASK,
            _FREE,
        )


@inner
def _buckets_near(grid: _Grid, x: int, y: int, reach_x: int, reach_y: int) -> tuple[int, int, int]:
    """Return the first bucket within reach, the first of the row after the last, and the buckets per row."""
    left, top = max(x - reach_x - grid.left >> grid.shift, 0), max(y - reach_y - grid.top >> grid.shift, 0)
    right = min((x + reach_x - grid.left >> grid.shift) + 1, grid.columns)
    bottom = min((y + reach_y - grid.top >> grid.shift) + 1, grid.rows)
    return top * grid.columns + left, bottom * grid.columns + left, right - left


@kernel
def _gather(
    hits: np.ndarray,
    ladder: np.ndarray,
    tables: np.ndarray,
    near: int,
    lowest: np.ndarray,
    windows: np.ndarray,
    places: np.ndarray,
    keys: np.ndarray,
) -> tuple[int, tuple[int, int, int, int, int]]:
    """Do step 1 within `near` levels. Write the keys of the groups that reach any of the `lowest` scores.

    Return their number, and the grid. Weaker groups could remove only each other.
    """
    grid = _grid_over(hits, ladder, tables)
    _locate(hits, ladder, tables, grid, windows, places)
    starts, count, least = places[len(hits) :], 0, lowest[0]
    for score in lowest:
        least = min(least, score)
    for rank in range(len(hits)):
        seed = windows[places[rank]]
        if seed["state"] != _FREE:
            continue
        x, y, width, height = (
            np.int64(seed["x"]),
            np.int64(seed["y"]),
            np.int64(seed["width"]),
            np.int64(seed["height"]),
        )
        table, level = seed["table"], seed["level"]
        score = sum_x = sum_y = sum_width = sum_height = 0
        row, end, across = _buckets_near(grid, x, y, width >> 2, height >> 2)
        while row < end:
            for index in range(starts[np.uint64(row)], starts[np.uint64(row + across)]):
                other = windows[np.uint64(index)]
                # Without branches, since which hits belong is too irregular to predict.
                belongs = (
                    (other["state"] == _FREE)
                    & (other["table"] == table)
                    & (abs(other["level"] - level) <= near)
                )
                belongs &= (abs(other["x"] - x) <= width >> 2) & (abs(other["y"] - y) <= height >> 2)
                other["state"] += belongs * _CLAIMED
                weight = belongs * other["weight"]
                score += weight
                sum_x, sum_y = sum_x + weight * other["x"], sum_y + weight * other["y"]
                sum_width, sum_height = (
                    sum_width + weight * other["width"],
                    sum_height + weight * other["height"],
                )
            row += grid.columns
        if score >= least:
            seed["state"] = _SEED
            seed["mean_x"], seed["mean_y"] = (
                (2 * sum_x + score) // (2 * score),
                (2 * sum_y + score) // (2 * score),
            )
            seed["mean_width"] = (2 * sum_width + score) // (2 * score)
            seed["mean_height"] = (2 * sum_height + score) // (2 * score)
            keys[count] = (-score << _RANK_BITS) + rank
            count += 1
    return count, (grid.left, grid.top, grid.shift, grid.columns, grid.rows)


@kernel
def _list_groups(
    windows: np.ndarray,
    places: np.ndarray,
    keys: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Fill the fields of `Candidates` from sorted keys."""
    for i in range(len(scores)):
        seed = windows[places[keys[i] & _RANK_MASK]]
        boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3] = (
            seed["mean_x"],
            seed["mean_y"],
            seed["mean_width"],
            seed["mean_height"],
        )
        scores[i], tables[i] = -(keys[i] >> _RANK_BITS), seed["table"]


@inner
def _meets_kept_rival(
    seed: Any, tables: np.ndarray, windows: np.ndarray, starts: np.ndarray, grid: _Grid, remove: bool
) -> bool:
    """Look in the square around a seed's box for a kept rival, or with `remove`, remove the undecided ones.

    Of two rivals that are near, the one with the longest side has the other's centre in its square.
    """
    reach = max(seed["width"], seed["height"]) >> 1
    row, end, across = _buckets_near(grid, np.int64(seed["x"]), np.int64(seed["y"]), reach, reach)
    while row < end:
        for index in range(starts[np.uint64(row)], starts[np.uint64(row + across)]):
            other = windows[np.uint64(index)]
            if (
                other["state"] == (_SEED if remove else _KEPT)
                and 2 * abs(other["x"] - seed["x"]) < max(other["width"], seed["width"])
                and 2 * abs(other["y"] - seed["y"]) < max(other["height"], seed["height"])
                and tables[other["table"]]["rivals"] == tables[seed["table"]]["rivals"]
            ):
                if not remove:
                    return True
                other["state"] = _REMOVED
        row += grid.columns
    return False


@kernel
def _suppress(
    tables: np.ndarray,
    windows: np.ndarray,
    places: np.ndarray,
    keys: np.ndarray,
    grid_fields: tuple[int, int, int, int, int],
    lowest: np.ndarray,
    boxes: np.ndarray,
    centres: np.ndarray,
    rest: np.ndarray,
) -> int:
    """Do step 2 on sorted keys, and count the groups kept. The rows of `rest` are scores, tables, labels."""
    grid, starts, count = _Grid(*grid_fields), places[len(windows) :], 0
    for key in keys:
        seed, score = windows[places[key & _RANK_MASK]], -(key >> _RANK_BITS)
        if seed["state"] == _REMOVED or _meets_kept_rival(
            seed, tables, windows, starts, grid, np.bool_(False)
        ):
            continue
        seed["state"] = _KEPT
        _meets_kept_rival(seed, tables, windows, starts, grid, np.bool_(True))
        label = tables[seed["table"]]["label"]
        if score >= lowest[label]:
            centres[count, 0], centres[count, 1] = seed["mean_x"], seed["mean_y"]
            boxes[count, 0], boxes[count, 2] = _whole_pixels(seed["mean_x"], seed["mean_width"])
            boxes[count, 1], boxes[count, 3] = _whole_pixels(seed["mean_y"], seed["mean_height"])
            rest[0, count], rest[1, count], rest[2, count] = score, seed["table"], label
            count += 1
    return count


@inner
def _whole_pixels(centre: int, size: int) -> tuple[int, int]:
    """Turn a centre and a size along one axis into a box's first pixel and its pixels."""
    pixels = max((size + SUBPIXELS // 2) // SUBPIXELS, 1)
    return (centre - (pixels - 1) * (SUBPIXELS // 2)) // SUBPIXELS, pixels
