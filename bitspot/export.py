"""Export a detector as C, and see a camera's frames as that C does."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bitspot.detector import Detector, load
from bitspot.detectors.calibration import DEFAULT_FALSE_ALARMS
from bitspot.detectors.export.folder import c_name, write_folder
from bitspot.detectors.export.layout import MAX_SIDE, RUNTIME_FLASH_BYTES, STACK_BYTES, lay_out
from bitspot.detectors.levels import size_range

_RGB565_ORDERS = {"rgb565-le": (1, 0), "rgb565-be": (0, 1)}


@dataclass(frozen=True)
class Export:
    """What was written. The runtime's flash and stack are upper bounds for GCC at -O2 on a Cortex-M4."""

    name: str  # the model is `bitspot_NAME_model`, in src/bitspot_NAME_model.h
    sizes: tuple[int, int]
    threshold: int
    model_bytes: int
    work_bytes: int
    runtime_bytes: int = RUNTIME_FLASH_BYTES
    stack_bytes: int = STACK_BYTES


def export_c(
    model: Detector | str | Path,
    folder: str | Path,
    min_size: float | None = None,
    max_size: float | None = None,
    false_alarms: float | None = None,
    *,
    threshold: float | None = None,
    name: str | None = None,
    frame: tuple[int, int] = (160, 120),
) -> Export:
    """Write C that finds what `Detector.detect` finds with the same settings.

    Several models may share a folder, under different names. `frame` (width, height) only sizes the
    Arduino example and `Export.work_bytes`.
    """
    detector = model if isinstance(model, Detector) else load(model)
    if name is None:
        name = "_".join(model.labels) if isinstance(model, Detector) else Path(model).stem
    if min(frame) < 1 or max(frame) > MAX_SIDE:
        raise ValueError(f"the C runtime takes 1 to {MAX_SIDE:,} pixels a side, not {frame[0]}x{frame[1]}")
    sizes = size_range(detector.model, min_size, max_size)
    if threshold is None:
        threshold = detector.threshold(DEFAULT_FALSE_ALARMS if false_alarms is None else false_alarms, *sizes)
    elif false_alarms is not None:
        raise ValueError("give either false alarms or a threshold, not both")
    elif not math.isfinite(threshold):
        raise ValueError("the threshold must be a finite number")
    layout, name = lay_out(detector.model, sizes, math.ceil(threshold)), c_name(name)
    write_folder(Path(folder), layout, name, sizes, frame)
    return Export(name, sizes, layout.fields["threshold"], layout.flash_bytes, layout.work_bytes(*frame))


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
