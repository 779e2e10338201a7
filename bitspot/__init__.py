"""A tiny object detector: 4-bit LBP codes and one lookup table, evolved by a genetic algorithm."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

# A wheel has lbp, ga, detectors and opencl inside this package. A checkout has them beside it.
if not (Path(__file__).parent / "lbp").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

# Public names and their modules, imported on first use so that the command line starts quickly.
_HOMES = {
    "Box": "ga.truth.photos",
    "BoxScores": "scanning.given_boxes",
    "Detections": "scanning.detections",
    "Detector": "detector",
    "Line": "scanning.lines",
    "Photo": "ga.truth.photos",
    "ScoreMap": "detector",
    "Search": "scanning.search",
    "Steadier": "scanning.steady",
    "Tracker": "scanning.tracking",
    "Watcher": "scanning.watching",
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


def _import(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bitspot' has no attribute {name!r}")
    return getattr(import_module(f"bitspot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)


if TYPE_CHECKING:  # the same names again, since a type checker runs no code
    from bitspot.camera import camera_grey as camera_grey
    from bitspot.camera import camera_pixels as camera_pixels
    from bitspot.datasets import load_dataset as load_dataset
    from bitspot.detector import Detector as Detector
    from bitspot.detector import ScoreMap as ScoreMap
    from bitspot.detector import load as load
    from bitspot.detector import sample_image as sample_image
    from bitspot.evaluation.run import roc as roc
    from bitspot.export import export_c as export_c
    from bitspot.export import export_model as export_model
    from bitspot.ga.truth.photos import Box as Box
    from bitspot.ga.truth.photos import Photo as Photo
    from bitspot.images import read_colour as read_colour
    from bitspot.images import read_grey as read_grey
    from bitspot.psychophysics.run import limits as limits
    from bitspot.scanning.coco import save_labels as save_labels
    from bitspot.scanning.detections import Detections as Detections
    from bitspot.scanning.given_boxes import BoxScores as BoxScores
    from bitspot.scanning.inputs import read_video as read_video
    from bitspot.scanning.lines import Line as Line
    from bitspot.scanning.search import Search as Search
    from bitspot.scanning.steady import Steadier as Steadier
    from bitspot.scanning.tracking import Tracker as Tracker
    from bitspot.scanning.watching import Watcher as Watcher
    from bitspot.training import train as train
else:
    __getattr__ = _import
