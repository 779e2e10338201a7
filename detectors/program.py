"""A model's tables as the arrays that kernels read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.model import STAGE, Model, spread
from bitspot.lbp.buffers import padded
from bitspot.lbp.planes import ColourPlane, Plane, plane_array, reach

# The fields of a `Table`, its label's rivals, and the range of its stages in a `Program`.
TABLE = np.dtype(
    [
        (name, np.int64)
        for pair in (
            ("width", "height"),
            ("overhang_x", "overhang_y"),
            ("box_width", "box_height"),
            ("usual_low", "usual_high"),
            ("label", "rivals"),
            ("first_stage", "end_stage"),
        )
        for name in pair
    ]
)


class Program(NamedTuple):
    """Each table is padded to whole stages with cells that never vote. Unused planes are left out."""

    tables: np.ndarray  # of TABLE
    planes: np.ndarray  # the grey ones, from `plane_array`
    colour: bool  # both colour planes follow the grey ones
    reach: int
    places: np.ndarray  # (3, cells) int32: plane, x, y
    votes: np.ndarray  # (cells, 16) from `spread`
    bounds: np.ndarray  # for each stage


@lru_cache(256)
def table_records(model: Model) -> np.ndarray:
    records, first = [], 0
    for table in model.tables:
        geometry = (*table.window, *table.overhang, *table.box, *(table.usual_sizes or (0, MAX_SIDE)))
        records.append(
            (*geometry, table.label, model.labels[table.label].rivals, first, first + len(table.bounds))
        )
        first += len(table.bounds)
    return np.array(records, TABLE)


def build_program(model: Model, dense: bool = False) -> Program:
    """With `dense`, no window stops early."""
    padding = [
        np.pad(table.cells, ((0, -len(table.cells) % STAGE), (0, 0)), "edge") for table in model.tables
    ]
    for cells, table in zip(padding, model.tables, strict=True):
        cells[len(table.cells) :, 3] = 0
    plane, x, y, word = np.concatenate(padding).astype(np.int32).T
    grey = {i: one for i, one in enumerate(model.planes) if isinstance(one, Plane) and i in plane}
    colour = [i for i, one in enumerate(model.planes) if isinstance(one, ColourPlane)]
    slots = np.zeros(len(model.planes), np.int32)
    slots[[*grey, *colour]] = range(len(grey) + len(colour))
    votes = padded((len(word), 16))
    votes[:] = spread(word)
    bounds = np.concatenate([table.bounds for table in model.tables]).astype(np.int32)
    return Program(
        table_records(model),
        plane_array(list(grey.values())),
        bool(np.isin(colour, plane).any()),
        reach(grey.values()),
        np.array([slots[plane], x, y]),
        votes,
        0 * bounds if dense else bounds,
    )
