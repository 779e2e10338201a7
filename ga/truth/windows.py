"""The boxes that raw hits stand for."""

import numpy as np
from bitspot.detectors.hits import HitFields
from bitspot.detectors.levels import Level
from bitspot.detectors.model import CELL, Model
from bitspot.ga.truth.geometry import boxes_around
from bitspot.lbp.pyramid import ONE


def hit_boxes(model: Model, levels: tuple[Level, ...], hits: HitFields) -> np.ndarray:
    scale = np.array([level.step / ONE for level in levels])[hits.level]
    middles = np.array([np.divide(table.window, 2) - table.overhang for table in model.tables])[hits.table]
    sides = np.array([table.box for table in model.tables])[hits.table] / CELL
    return boxes_around(np.column_stack([hits.column, hits.row]) + middles, sides) * scale[:, None]
