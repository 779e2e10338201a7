"""Hits as weighted boxes, sorted into square buckets so that a hit's neighbours are quick to find."""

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
)
from bitspot.lbp.jit import inner

SUBPIXELS = 16  # positions and sizes are in 1/16 px until the end
_MAX_STRENGTH = 127  # keeps a group's score within 31 bits on a microcontroller
_LEAST_SHARE = 32  # of 256, so that a clear object is found at any size
FREE, CLAIMED, SEED, KEPT, REMOVED = range(5)

_BOX = ("x", "y", "width", "height")  # x and y are the centre
# A hit as a box. A seed also has its group's mean box.
WINDOW = np.dtype(
    [(name, np.int32) for name in (*_BOX, "weight", "table", "level", "state", *(f"mean_{n}" for n in _BOX))]
)


class Buckets(NamedTuple):
    """Square buckets over the hits' centres, about one per hit. Windows are stored bucket by bucket."""

    left: int
    top: int
    shift: int  # a bucket's side is 1 << shift
    columns: int
    rows: int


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
def buckets_over(hits: np.ndarray, ladder: np.ndarray, tables: np.ndarray) -> Buckets:
    left = top = right = bottom = shift = 0
    for hit in hits:
        x, y, _ = _centre(hit, ladder, tables)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    while ((right - left >> shift) + 1) * ((bottom - top >> shift) + 1) > max(len(hits), 1):
        shift += 1
    return Buckets(left, top, shift, (right - left >> shift) + 1, (bottom - top >> shift) + 1)


@inner
def locate(
    hits: np.ndarray,
    ladder: np.ndarray,
    tables: np.ndarray,
    grid: Buckets,
    windows: np.ndarray,
    places: np.ndarray,
) -> None:
    """Fill `windows` (WINDOW), and `places`: first each hit's window, and then each bucket's first window."""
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
            FREE,
        )


@inner
def buckets_near(grid: Buckets, x: int, y: int, reach_x: int, reach_y: int) -> tuple[int, int, int]:
    """Return the first bucket within reach, the first of the row after the last, and the buckets per row."""
    left, top = max(x - reach_x - grid.left >> grid.shift, 0), max(y - reach_y - grid.top >> grid.shift, 0)
    right = min((x + reach_x - grid.left >> grid.shift) + 1, grid.columns)
    bottom = min((y + reach_y - grid.top >> grid.shift) + 1, grid.rows)
    return top * grid.columns + left, bottom * grid.columns + left, right - left
