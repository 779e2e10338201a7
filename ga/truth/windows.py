"""The boxes that raw hits stand for."""

import numpy as np
from bitspot.detectors.hits import HitFields
from bitspot.detectors.levels import Level
from bitspot.detectors.model import CELL, Model
from bitspot.ga.truth.geometry import boxes_around
from bitspot.lbp.pyramid import ONE


def hit_boxes(model: Model, levels: tuple[Level, ...], hits: HitFields) -> np.ndarray:
    scale = np.array([level.step / ONE for level in levels])[hits.level]
    heights = np.array([table.box_height for table in model.tables])[hits.table]
    x = hits.column + model.window[0] / 2 - model.overhang[0]
    y = hits.row + model.window[1] / 2 - model.overhang[1]
    sides = np.column_stack([np.full(len(x), model.box_width), heights]) / CELL
    return boxes_around(np.column_stack([x, y]), sides) * scale[:, None]
