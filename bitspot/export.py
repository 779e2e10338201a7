"""Export a detector for another platform."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from bitspot.detector import Detector, load
from bitspot.detectors.export import TARGETS
from bitspot.detectors.export.folder import write_folder
from bitspot.detectors.export.job import MAX_SCORE, MAX_SIDE, Job, plain_name
from bitspot.detectors.levels import Sizes, plan_levels, scanned_sizes, size_range, smallest_width
from bitspot.detectors.model import Model
from bitspot.detectors.modelfile import shipped_names
from bitspot.detectors.thresholds import label_thresholds

_USUAL_FRAMES = ((160, 120), (320, 240), (640, 480), (1280, 960), (MAX_SIDE, MAX_SIDE))


@dataclass(frozen=True)
class Export:
    """What was written."""

    name: str  # in C, the model is `bitspot_NAME_model`
    main: Path  # the file to start from
    sizes: tuple[int, int]
    threshold: int  # the lowest of `thresholds`
    thresholds: Mapping[str, int]  # by label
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
    sizes = size_range(detector.model, min_size, max_size)
    frame = _checked_frame(detector.model, sizes, frame)
    if threshold is not None and not math.isfinite(threshold):
        raise ValueError("the threshold must be a finite number")

    def lowest_scores(grey: bool) -> tuple[int, ...]:
        scores = label_thresholds(detector.model, sizes, false_alarms, threshold, grey)
        return tuple(min(max(math.ceil(score), 0), MAX_SCORE) for score in scores)

    lowest, grey_lowest = lowest_scores(not detector.model.colour_planes), lowest_scores(True)
    job = Job(
        detector.model, plain_name(own_name if name is None else name), sizes, lowest, grey_lowest, frame
    )
    bundle = import_module(f"bitspot.detectors.export.{target.lower()}").render(job)
    write_folder(Path(folder), job, bundle, source, named=name is not None)
    return Export(
        job.name,
        Path(folder) / bundle.main,
        scanned_sizes(detector.model, sizes),
        min(lowest),
        dict(zip(detector.labels, lowest, strict=True)),
        frame,
        bundle.summary,
        **bundle.memory,
    )


export_c = export_model  # C is the default target


def _checked_frame(model: Model, sizes: Sizes, frame: tuple[int, int] | None) -> tuple[int, int]:
    def holds(width: int, height: int) -> bool:
        boxes = [(smallest_width(table, sizes), table.box) for table in model.tables]
        fits = any(size <= width and size * tall // wide <= height for size, (wide, tall) in boxes)
        return fits and bool(plan_levels(model, (height, width), sizes))

    if frame is None:
        return next((usual for usual in _USUAL_FRAMES if holds(*usual)), _USUAL_FRAMES[-1])
    width, height = frame
    if min(frame) < 1 or max(frame) > MAX_SIDE:
        raise ValueError(f"an export takes 1 to {MAX_SIDE:,} pixels a side, not {width}x{height}")
    if not holds(width, height):
        raise ValueError(
            f"nothing could be found: a {width}x{height} frame is too small for the smallest object, "
            f"which is {scanned_sizes(model, sizes)[0]} px wide; raise --frame or lower --min-size"
        )
    return width, height
