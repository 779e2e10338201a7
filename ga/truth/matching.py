"""How boxes stand to the true objects. Boxes here are rows of centre x, centre y, width, height."""

from collections.abc import Collection, Iterable

import numpy as np
from bitspot.detectors.hits import HitFields
from bitspot.detectors.levels import Level
from bitspot.detectors.model import CELL, Model
from bitspot.ga.truth.photos import Box
from bitspot.lbp.pyramid import ONE

FOUND_WITHIN = 0.3  # of the true box, from its centre
UNCLEAR_WITHIN = 0.4


def centred(boxes: Iterable[Box], labels: Collection[str], ignore: bool) -> np.ndarray:
    wanted = [box for box in boxes if box.ignore == ignore and (box.label in labels or not box.label)]
    return np.array([(b.x + b.width / 2, b.y + b.height / 2, b.width, b.height) for b in wanted]).reshape(
        -1, 4
    )


def hit_boxes(model: Model, levels: tuple[Level, ...], hits: HitFields) -> np.ndarray:
    scale = np.array([level.step / ONE for level in levels])[hits.level]
    heights = np.array([table.box_height for table in model.tables])[hits.table]
    x = hits.column + model.window[0] / 2 - model.overhang[0]
    y = hits.row + model.window[1] / 2 - model.overhang[1]
    return np.column_stack([x, y, np.full(len(x), model.box_width / CELL), heights / CELL]) * scale[:, None]


def on_target(boxes: np.ndarray, truth: np.ndarray, within: float, factor: float = 2) -> np.ndarray:
    """Return (boxes, truth) bool: the centre is `within` the true box's, and the size near it."""
    dx, dy = ((boxes[:, None, axis] - truth[:, axis]) / truth[:, 2 + axis] for axis in (0, 1))
    area = (boxes[:, 2] * boxes[:, 3])[:, None] / (truth[:, 2] * truth[:, 3])
    return (dx * dx + dy * dy <= within**2) & (area >= factor**-2) & (area <= factor**2)


def is_background(boxes: np.ndarray, truth: np.ndarray, ignored: np.ndarray, factor: float = 2) -> np.ndarray:
    """A box near a true one, or centred in an ignore region, is neither positive nor negative."""
    inside = (2 * np.abs(boxes[:, None, :2] - ignored[:, :2]) <= ignored[:, 2:]).all(axis=2)
    return ~(on_target(boxes, truth, UNCLEAR_WITHIN, factor).any(axis=1) | inside.any(axis=1))
