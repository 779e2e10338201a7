"""The lowest score that each label keeps, and the confidence of a score."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from bitspot.detectors.calibration import DEFAULT_FALSE_ALARMS, REFERENCE_FRAME, SCORES, Calibration
from bitspot.detectors.levels import MAX_SIDE, Sizes, label_probes, plan_levels, smallest_width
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
        return (threshold,) * len(model.labels)
    if false_alarms is not None and not 0 < false_alarms < math.inf:
        raise ValueError(f"false alarms must be a number above 0, not {false_alarms}")
    allowed = (false_alarms or DEFAULT_FALSE_ALARMS) / scans / len(model.labels)
    thresholds = []
    for index, label in enumerate(model.labels):
        calibration, default = _settings(label, grey)
        if false_alarms is None and default is not None:
            thresholds.append(default)
        elif calibration is None:
            raise ValueError("this model is not calibrated; give a threshold instead of false alarms")
        else:
            thresholds.append(calibration.threshold(allowed, *_reference_scan(model, index, sizes)))
    return tuple(thresholds)


def has_default_thresholds(model: Model) -> bool:
    return all(label.calibration or label.threshold is not None for label in model.labels)


def _settings(label: Label, grey: bool) -> tuple[Calibration | None, int | None]:
    if grey and (label.grey_calibration or label.grey_threshold is not None):
        return label.grey_calibration or label.calibration, label.grey_threshold
    return label.calibration, label.threshold


def _reference_scan(model: Model, label: int, sizes: Sizes) -> tuple[list[tuple[float, int]], int]:
    """Return a label's probes by size in the reference frame, and the steps of 1.1 that its sizes span."""
    low = min(smallest_width(model.tables[table], sizes) for table in model.tables_of(label))
    probes = label_probes(model, plan_levels(model, REFERENCE_FRAME, sizes), label)
    # Objects too large for the reference frame count as one probe.
    return probes or [(low, 1)], 1 + int(math.log(sizes[1] / low, 1.1))


@lru_cache(256)
def _confidence_of(model: Model, index: int) -> Callable[[np.ndarray], np.ndarray]:
    label = model.labels[index]
    if label.confidence:
        return label.confidence
    if label.calibration is None:
        return lambda scores: np.full(len(scores), 0.5)
    by_span = label.calibration.false_boxes(SCORES, _reference_scan(model, index, (None, MAX_SIDE))[0])
    return partial(np.interp, xp=SCORES.astype(float), fp=1 / (1 + by_span[max(by_span)]))


def confidences(model: Model, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return 0 to 1 for each box.

    A label with no fitted confidence gives 1 / (1 + F), where F is its false boxes per reference frame that
    score as much: the share of right boxes if each frame held one such object. With no calibration, 0.5.
    """
    result = np.empty(len(scores))
    for label in set(labels.tolist()):
        own = labels == label
        result[own] = _confidence_of(model, label)(scores[own])
    return result
