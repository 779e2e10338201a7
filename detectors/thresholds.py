"""The lowest score that each label keeps, and the confidence of a score."""

import math
from dataclasses import astuple
from functools import lru_cache
from typing import Any

import numpy as np
from bitspot.detectors.calibration import (
    CONFIDENCE,
    DEFAULT_FALSE_ALARMS,
    REFERENCE_FRAME,
    Calibration,
    Confidence,
    logistic,
)
from bitspot.detectors.levels import MAX_SIDE, Sizes, label_probes, plan_levels, smallest_width
from bitspot.detectors.look import MOST_SCORE
from bitspot.detectors.model import Label, Model


@lru_cache(256)
def label_thresholds(
    model: Model,
    sizes: Sizes,
    false_alarms: float | None = None,
    threshold: float | None = None,
    grey: bool = False,
    scans: int = 1,
) -> tuple[float, ...]:
    """Return each label's lowest score to keep. It is whole, unless `threshold` is not.

    `false_alarms` is the total on a 640×480 frame, shared equally by the labels and by the `scans` that are
    made of one frame. With neither it nor `threshold`, a label keeps to its own default. `grey` says that
    the frame has no colour.
    """
    if threshold is not None:
        if false_alarms is not None:
            raise ValueError("give either false alarms or a threshold, not both")
        if threshold != threshold:
            raise ValueError("the threshold must be a number")
        if model.look and MOST_SCORE < threshold < math.inf:
            raise ValueError(
                f"this model's scores end at {MOST_SCORE:,}, so a threshold of {threshold:,.0f} keeps "
                "nothing; leave it out, or give false alarms"
            )
        return (threshold,) * len(model.labels)
    if false_alarms is not None and not 0 < false_alarms < math.inf:
        raise ValueError(f"false alarms must be a number above 0, not {false_alarms}")
    allowed = (false_alarms or DEFAULT_FALSE_ALARMS) / scans / len(model.labels)
    thresholds = []
    for index, label in enumerate(model.labels):
        calibration, default = _settings(label, grey)
        if false_alarms is None and default is not None:
            default = default if model.look else _narrowed(default, calibration, model, index, sizes)
            if calibration and scans > 1:
                default = _shared(default, calibration, scans, allowed, *_reference_scan(model, index, sizes))
            thresholds.append(default)
        elif calibration is None:
            raise ValueError("this model is not calibrated; give a threshold instead of false alarms")
        else:
            thresholds.append(calibration.threshold(allowed, *_reference_scan(model, index, sizes)))
    return tuple(thresholds)


@lru_cache(256)
def lowest_scores(model: Model, *settings: Any) -> np.ndarray:
    """Return `label_thresholds` as kernels take them."""
    return np.array(
        [math.ceil(min(max(one, -(2**62)), 2**62)) for one in label_thresholds(model, *settings)], np.int64
    )


def has_default_thresholds(model: Model) -> bool:
    return all(label.calibration or label.threshold is not None for label in model.labels)


def _settings(label: Label, grey: bool) -> tuple[Calibration | None, int | None]:
    if grey and (label.grey_calibration or label.grey_threshold is not None):
        return label.grey_calibration or label.calibration, label.grey_threshold
    return label.calibration, label.threshold


def _narrowed(default: int, calibration: Calibration | None, model: Model, label: int, sizes: Sizes) -> int:
    """A group's score adds up nearby levels, so a scan of only a few needs less for the same false boxes."""
    if calibration is None or sizes[1] == MAX_SIDE:
        return default
    probes, span = _reference_scan(model, label, sizes)
    by_span = calibration.false_boxes(np.array([max(default, 1)]), probes)
    if span >= max(by_span):
        return default
    return min(default, calibration.threshold(by_span[max(by_span)][0], probes, span))


def _shared(
    default: int,
    calibration: Calibration,
    scans: int,
    allowed: float,
    probes: list[tuple[float, int]],
    span: int,
) -> int:
    """Raise a default until `scans` give the false boxes that one gave, or each gives the `allowed`."""
    by_span = calibration.false_boxes(np.array([max(default, 1)]), probes)
    alone = float(np.interp(span, list(by_span), np.concatenate(list(by_span.values()))))
    return max(default, calibration.threshold(max(alone / scans, allowed), probes, span))


def _reference_scan(model: Model, label: int, sizes: Sizes) -> tuple[list[tuple[float, int]], int]:
    """Return a label's probes by size in the reference frame, and the steps of 1.1 that its sizes span."""
    low = min(smallest_width(model.tables[table], sizes) for table in model.tables_of(label))
    probes = label_probes(model, plan_levels(model, REFERENCE_FRAME, sizes), label)
    # Objects too large for the reference frame count as one probe.
    return probes or [(low, 1)], 1 + int(math.log(sizes[1] / low, 1.1))


@lru_cache(256)
def confidence_of(model: Model, label: int) -> Confidence:
    """Return a label's fitted confidence, or else one that follows from its calibration.

    That one is 0.5 at the score of one false box per reference frame and 0.99 at the score of one per 99
    frames, as it would be if each frame held one object. With no calibration either, it is always 0.5.
    """
    fitted, calibration = model.labels[label].confidence, model.labels[label].calibration
    if fitted or not calibration:
        return fitted or Confidence(0, 0)
    scan = _reference_scan(model, label, (None, MAX_SIDE))
    even, sure = (calibration.threshold(false_alarms, *scan) for false_alarms in (1, 1 / 99))
    slope = math.log(99) / math.log(max(sure / even, 1.1))
    return Confidence(slope, -slope * math.log(even), logarithmic=True)


@lru_cache(256)
def _confidence_records(model: Model) -> np.ndarray:
    return np.array([astuple(confidence_of(model, label)) for label in range(len(model.labels))], CONFIDENCE)


def confidences(model: Model, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return 0 to 1 for each box."""
    result = np.empty(len(scores))
    if len(scores):
        logistic(_confidence_records(model), labels, scores, result)
    return result
