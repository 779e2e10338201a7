"""A hit is a window that passed all of a table's bounds. It is one int64 that sorts best first.

From the top bit down: MAX_MARGIN less the score's margin over the floor, level, row, column, table.
"""

from typing import NamedTuple

import numpy as np

COLUMN_SHIFT, ROW_SHIFT, LEVEL_SHIFT, MARGIN_SHIFT = 5, 23, 41, 48
TABLE_MASK, POSITION_MASK, LEVEL_MASK = 31, (1 << 18) - 1, 127
MAX_MARGIN = (1 << 15) - 1


class HitFields(NamedTuple):
    margin: np.ndarray
    level: np.ndarray
    row: np.ndarray
    column: np.ndarray
    table: np.ndarray


def unpack_hits(hits: np.ndarray) -> HitFields:
    return HitFields(
        MAX_MARGIN - (hits >> MARGIN_SHIFT),
        hits >> LEVEL_SHIFT & LEVEL_MASK,
        hits >> ROW_SHIFT & POSITION_MASK,
        hits >> COLUMN_SHIFT & POSITION_MASK,
        hits & TABLE_MASK,
    )


def pack_hits(fields: HitFields) -> np.ndarray:
    margin, level, row, column, table = (np.asarray(field, np.int64) for field in fields)
    place = level << LEVEL_SHIFT | row << ROW_SHIFT | column << COLUMN_SHIFT | table
    return (MAX_MARGIN - margin) << MARGIN_SHIFT | place


def hit_capacity(shape: tuple[int, ...]) -> int:
    """Only this many of a frame's best hits are grouped, which bounds a microcontroller's memory."""
    return 384 + shape[0] * shape[1] // 64


def best_hits(hits: np.ndarray, capacity: int) -> np.ndarray:
    """Return a copy of the best hits, in no order."""
    return np.partition(hits, capacity)[:capacity] if len(hits) > capacity else hits.copy()
