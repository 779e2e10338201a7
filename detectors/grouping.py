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
from bitspot.detectors.buckets import (
    CLAIMED,
    FREE,
    KEPT,
    REMOVED,
    SEED,
    WINDOW,
    Buckets,
    buckets_near,
    buckets_over,
    locate,
)
from bitspot.detectors.buckets import SUBPIXELS as SUBPIXELS
from bitspot.detectors.levels import Level, ladder_of
from bitspot.detectors.model import Model
from bitspot.detectors.program import table_records
from bitspot.lbp.jit import inner, kernel

NEAR_LEVELS = 3
_RANK_BITS = 27  # a group's sorting key is its negated score, and then its seed's rank among the hits
_RANK_MASK = (1 << _RANK_BITS) - 1
_ANY_SCORE = np.zeros(1, np.int64)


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


def _gathered(model: Model, ladder: np.ndarray, hits: np.ndarray, lowest: np.ndarray) -> tuple[Any, ...]:
    """Do step 1. Return the tables, what `locate` filled in, the groups' sorted keys and the buckets."""
    tables, count = table_records(model), len(hits)
    windows, places, keys = (
        np.empty(count, WINDOW),
        np.empty(2 * count + 2, np.int32),
        np.empty(count, np.int64),
    )
    groups, grid = _gather(
        hits, ladder, tables, NEAR_LEVELS // model.level_stride, lowest, windows, places, keys
    )
    keys = keys[:groups]
    keys.sort()
    return tables, windows, places, keys, grid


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
    grid = buckets_over(hits, ladder, tables)
    locate(hits, ladder, tables, grid, windows, places)
    starts, count, least = places[len(hits) :], 0, lowest[0]
    for score in lowest:
        least = min(least, score)
    for rank in range(len(hits)):
        seed = windows[places[rank]]
        if seed["state"] != FREE:
            continue
        x, y, width, height = (
            np.int64(seed["x"]),
            np.int64(seed["y"]),
            np.int64(seed["width"]),
            np.int64(seed["height"]),
        )
        table, level = seed["table"], seed["level"]
        score = sum_x = sum_y = sum_width = sum_height = 0
        row, end, across = buckets_near(grid, x, y, width >> 2, height >> 2)
        while row < end:
            for index in range(starts[np.uint64(row)], starts[np.uint64(row + across)]):
                other = windows[np.uint64(index)]
                # Without branches, since which hits belong is too irregular to predict.
                belongs = (
                    (other["state"] == FREE)
                    & (other["table"] == table)
                    & (abs(other["level"] - level) <= near)
                )
                belongs &= (abs(other["x"] - x) <= width >> 2) & (abs(other["y"] - y) <= height >> 2)
                other["state"] += belongs * CLAIMED
                weight = belongs * other["weight"]
                score += weight
                sum_x, sum_y = sum_x + weight * other["x"], sum_y + weight * other["y"]
                sum_width, sum_height = (
                    sum_width + weight * other["width"],
                    sum_height + weight * other["height"],
                )
            row += grid.columns
        if score >= least:
            seed["state"] = SEED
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
    seed: Any, tables: np.ndarray, windows: np.ndarray, starts: np.ndarray, grid: Buckets, remove: bool
) -> bool:
    """Look in the square around a seed's box for a kept rival, or with `remove`, remove the undecided ones.

    Of two rivals that are near, the one with the longest side has the other's centre in its square.
    """
    reach = max(seed["width"], seed["height"]) >> 1
    row, end, across = buckets_near(grid, np.int64(seed["x"]), np.int64(seed["y"]), reach, reach)
    while row < end:
        for index in range(starts[np.uint64(row)], starts[np.uint64(row + across)]):
            other = windows[np.uint64(index)]
            if (
                other["state"] == (SEED if remove else KEPT)
                and 2 * abs(other["x"] - seed["x"]) < max(other["width"], seed["width"])
                and 2 * abs(other["y"] - seed["y"]) < max(other["height"], seed["height"])
                and tables[other["table"]]["rivals"] == tables[seed["table"]]["rivals"]
            ):
                if not remove:
                    return True
                other["state"] = REMOVED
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
    grid, starts, count = Buckets(*grid_fields), places[len(windows) :], 0
    for key in keys:
        seed, score = windows[places[key & _RANK_MASK]], -(key >> _RANK_BITS)
        if seed["state"] == REMOVED or _meets_kept_rival(
            seed, tables, windows, starts, grid, np.bool_(False)
        ):
            continue
        seed["state"] = KEPT
        _meets_kept_rival(seed, tables, windows, starts, grid, np.bool_(True))
        label = tables[seed["table"]]["label"]
        if score >= lowest[label]:
            centres[count, 0], centres[count, 1] = seed["mean_x"], seed["mean_y"]
            boxes[count, 0], boxes[count, 2] = whole_pixels(seed["mean_x"], seed["mean_width"])
            boxes[count, 1], boxes[count, 3] = whole_pixels(seed["mean_y"], seed["mean_height"])
            rest[0, count], rest[1, count], rest[2, count] = score, seed["table"], label
            count += 1
    return count


@inner
def whole_pixels(centre: int, size: int) -> tuple[int, int]:
    """Turn a centre and a size along one axis into a box's first pixel and its pixels."""
    pixels = max((size + SUBPIXELS // 2) // SUBPIXELS, 1)
    return (centre - (pixels - 1) * (SUBPIXELS // 2)) // SUBPIXELS, pixels
