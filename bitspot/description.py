"""A model in plain values."""

from typing import Any

from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.look import Look
from bitspot.detectors.model import CELL, Model
from bitspot.detectors.modelfile import VERSION
from bitspot.detectors.thresholds import has_default_thresholds, label_thresholds
from bitspot.lbp.planes import NAMED_PLANES, AnyPlane, ColourPlane

_PLANE_NAMES = {(frozenset(one.comparisons), one.smooth): name for name, one in NAMED_PLANES.items()}


def describe(model: Model) -> dict[str, Any]:
    thresholds = _default_thresholds(model, grey=False)
    return {
        "format": VERSION,
        "labels": list(model.names),
        "window": list(model.tables[0].window),
        "table_bytes": model.table_bytes,
        "min_size": model.min_size,
        "level_stride": model.level_stride,
        "tables": [
            {
                "label": None if model.look else model.names[table.label],
                "window": list(table.window),
                "min_size": table.min_size,
                "cells": len(table.cells),
                "floor": table.floor,
                "box": [side / CELL for side in table.box],
                "usual_sizes": table.usual_sizes and list(table.usual_sizes),
            }
            for table in model.tables
        ],
        "codes": [_code(plane) for plane in model.planes],
        "second_look": model.look and _look(model.look),
        "threshold": min(thresholds.values()) if thresholds else None,
        "thresholds": thresholds,
        "grey_thresholds": _default_thresholds(model, grey=True) if model.colour_planes else None,
        "training": model.training,
    }


def _default_thresholds(model: Model, grey: bool) -> dict[str, float] | None:
    if not has_default_thresholds(model):
        return None
    return dict(zip(model.names, label_thresholds(model, (None, MAX_SIDE), grey=grey), strict=True))


def _code(plane: AnyPlane) -> dict[str, Any]:
    if isinstance(plane, ColourPlane):
        return {"name": "colour", **plane._asdict()}
    return {
        "name": _PLANE_NAMES.get((frozenset(plane.comparisons), plane.smooth), "custom"),
        **plane._asdict(),
    }


def _look(look: Look) -> dict[str, Any]:
    return {
        "bytes": look.weight_bytes,
        "looks": look.looks,
        "candidates": look.candidates,
        "codes": [_code(plane) for plane in look.planes],
        "layers": [list(layer.weights.shape) for layer in look.layers],
    }
