"""Export a detector for another platform, and see a camera's frames as the exported code does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np

from bitspot.detector import Detector, load
from bitspot.detectors.calibration import DEFAULT_FALSE_ALARMS
from bitspot.detectors.export import TARGETS
from bitspot.detectors.export.folder import write_folder
from bitspot.detectors.export.job import MAX_SIDE, Job, plain_name
from bitspot.detectors.levels import plan_levels, scanned_sizes, size_range
from bitspot.detectors.model import Model
from bitspot.detectors.modelfile import shipped_names

_RGB565_ORDERS = {"rgb565-le": (1, 0), "rgb565-be": (0, 1)}
_USUAL_FRAMES = ((160, 120), (320, 240), (640, 480), (1280, 960), (MAX_SIDE, MAX_SIDE))


@dataclass(frozen=True)
class Export:
    """What was written."""

    name: str  # in C, the model is `bitspot_NAME_model`
    main: Path  # the file to start from
    sizes: tuple[int, int]
    threshold: int
    frame: tuple[int, int]
    summary: Mapping[str, str]  # what the target needs, in words
    # For C. The runtime's flash and stack are upper bounds for GCC at -O2 on a Cortex-M4.
    model_bytes: int | None = None
    work_bytes: int | None = None
    runtime_bytes: int | None = None
    stack_bytes: int | None = None


def export_model(
    model: Detector | str | Path,
    folder: str | Path,
    min_size: float | None = None,
    max_size: float | None = None,
    false_alarms: float | None = None,
    *,
    target: str = "c",
    threshold: float | None = None,
    name: str | None = None,
    frame: tuple[int, int] | None = None,
) -> Export:
    """Write source for `target` that finds what `Detector.detect` finds with the same settings.

    Several models may share a folder, under different names. `frame` is the camera's width and height: by
    default 160×120, or a larger usual size if the smallest object needs it.
    """
    if target.lower() not in TARGETS:
        raise ValueError(f"the target must be one of {', '.join(TARGETS)}, not {target!r}")
    detector = model if isinstance(model, Detector) else load(model)
    source: Path | str
    if isinstance(model, Detector):
        source, own_name = "a detector in Python", "_".join(model.labels)
    else:
        source = f"the shipped model {model}" if model in shipped_names() else Path(model)
        own_name = Path(model).stem
    sizes = scanned_sizes(detector.model, size_range(detector.model, min_size, max_size))
    frame = _checked_frame(detector.model, sizes, frame)
    if threshold is None:
        threshold = detector.threshold(DEFAULT_FALSE_ALARMS if false_alarms is None else false_alarms, *sizes)
    elif false_alarms is not None:
        raise ValueError("give either false alarms or a threshold, not both")
    elif not math.isfinite(threshold):
        raise ValueError("the threshold must be a finite number")
    lowest = min(max(math.ceil(threshold), 0), 2**31 - 1)
    job = Job(detector.model, plain_name(own_name if name is None else name), sizes, lowest, frame)
    bundle = import_module(f"bitspot.detectors.export.{target.lower()}").render(job)
    write_folder(Path(folder), job, bundle, source, named=name is not None)
    return Export(job.name, Path(folder) / bundle.main, sizes, lowest, frame, bundle.summary, **bundle.memory)


export_c = export_model  # C is the default target


def _checked_frame(model: Model, sizes: tuple[int, int], frame: tuple[int, int] | None) -> tuple[int, int]:
    def holds(width: int, height: int) -> bool:
        tall = min(sizes[0] * table.box[1] // table.box[0] for table in model.tables)
        return sizes[0] <= width and tall <= height and bool(plan_levels(model, (height, width), sizes))

    if frame is None:
        return next((usual for usual in _USUAL_FRAMES if holds(*usual)), _USUAL_FRAMES[-1])
    width, height = frame
    if min(frame) < 1 or max(frame) > MAX_SIDE:
        raise ValueError(f"an export takes 1 to {MAX_SIDE:,} pixels a side, not {width}x{height}")
    if not holds(width, height):
        raise ValueError(
            f"nothing could be found: a {width}x{height} frame is too small for the smallest object, "
            f"which is {sizes[0]} px wide; give a larger --frame or a smaller --min-size"
        )
    return width, height


def camera_grey(frame: np.ndarray, pixel_format: str) -> np.ndarray:
    """Turn (height, width, 2) bytes of "yuyv", "rgb565-le" or "rgb565-be" into the C runtime's grey."""
    if frame.dtype != np.uint8 or frame.shape[2:] != (2,):
        raise ValueError(
            f"a camera frame is uint8 of shape (height, width, 2), not {frame.dtype} {frame.shape}"
        )
    if pixel_format.lower() == "yuyv":
        return frame[..., 0].copy()
    if pixel_format.lower() not in _RGB565_ORDERS:
        raise ValueError(f"the format must be yuyv, rgb565-le or rgb565-be, not {pixel_format!r}")
    high, low = _RGB565_ORDERS[pixel_format.lower()]
    pixel = frame[..., high].astype(np.uint16) << 8 | frame[..., low]
    return (630 * (pixel >> 11) + 608 * (pixel >> 5 & 63) + 240 * (pixel & 31) + 128 >> 8).astype(np.uint8)
