"""A tiny object detector: 4-bit LBP codes and one lookup table, evolved by a genetic algorithm."""

from importlib import import_module
from pathlib import Path
from typing import Any

# A wheel has lbp, ga, detectors and opencl inside this package. A checkout has them beside it.
if not (Path(__file__).parent / "lbp").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

# Public names and their modules, imported on first use so that the command line starts quickly.
_HOMES = {
    "Box": "ga.truth.photos",
    "Detections": "scanning.detections",
    "Detector": "detector",
    "Line": "scanning.lines",
    "Photo": "ga.truth.photos",
    "ScoreMap": "detector",
    "Search": "scanning.search",
    "Steadier": "scanning.steady",
    "Tracker": "scanning.tracking",
    "camera_grey": "camera",
    "camera_pixels": "camera",
    "export_c": "export",
    "export_model": "export",
    "limits": "psychophysics.run",
    "load": "detector",
    "load_dataset": "datasets",
    "read_colour": "images",
    "read_grey": "images",
    "read_video": "scanning.inputs",
    "save_labels": "scanning.coco",
    "sample_image": "detector",
    "train": "training",
    "roc": "evaluation.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bitspot' has no attribute {name!r}")
    return getattr(import_module(f"bitspot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
