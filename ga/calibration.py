"""Give any model its false-alarm curves, default thresholds and confidences, and say how good it is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from bitspot.detectors.calibration import DEFAULT_FALSE_ALARMS, REFERENCE_FRAME, Calibration
from bitspot.detectors.levels import MAX_SIDE, label_probes, plan_levels
from bitspot.detectors.model import Label, Model
from bitspot.detectors.thresholds import label_thresholds
from bitspot.ga.false_alarms import fit_curves
from bitspot.ga.scores import best_thresholds, f1_at, fit_confidences, pool
from bitspot.ga.truth.curves import curve_of
from bitspot.ga.truth.matching import OverlapRule
from bitspot.ga.validation import Scan, Tally, Validator

# A table's score adds up the hits of nearby levels, so scans of few levels need their own curves.
_NARROW_SPANS, _WIDE_SPAN = (1, 3), 8
_NARROW_PIXELS = 4e6
_QUIET = 0.01  # false alarms per frame
_DEFAULT_SIZES = (None, MAX_SIDE)


def calibrate(model: Model, validator: Validator, coarse: bool = False) -> Model:
    """Return the model with its labels calibrated, and its figures under `training["validation"]`.

    `coarse` curves take fewer bytes.
    """
    scans = validator.scan(model)
    tallies = validator.tallies(model, scans, OverlapRule())
    labels = [
        replace(label, confidence=confidence)
        for label, confidence in zip(
            _calibrated(model, validator, scans, tallies, coarse),
            fit_confidences(tallies, logarithmic=model.look is None),
            strict=True,
        )
    ]
    if model.colour_planes:
        grey_scans = validator.scan(model, grey=True)
        grey_tallies = validator.tallies(model, grey_scans, OverlapRule())
        greys = _calibrated(model, validator, grey_scans, grey_tallies, coarse, grey=True)
        labels = [
            replace(label, grey_calibration=grey.calibration, grey_threshold=grey.threshold)
            for label, grey in zip(labels, greys, strict=True)
        ]
    model = replace(model, labels=tuple(labels))
    figures = model.training.get("validation", {}) | _figures(model, validator, scans, tallies)
    return replace(model, training=model.training | {"validation": figures})


def _calibrated(
    model: Model,
    validator: Validator,
    scans: list[Scan],
    tallies: list[Tally],
    coarse: bool,
    grey: bool = False,
) -> list[Label]:
    narrow = _NARROW_SPANS if model.look is None and not coarse else ()
    by_span = {span: validator.scan(model, grey, _NARROW_PIXELS, span) for span in narrow}
    by_span[_WIDE_SPAN] = scans
    labels = []
    for index, label in enumerate(model.labels):
        smallest = min(model.tables[table].min_size for table in model.tables_of(index))
        curves = [
            curve
            for span, some in by_span.items()
            for curve in fit_curves(span, validator.false_boxes(model, some, index), smallest, coarse)
        ]
        labels.append(replace(label, calibration=Calibration(tuple(curves))))
    quiet = label_thresholds(replace(model, labels=tuple(labels)), _DEFAULT_SIZES, _QUIET)
    thresholds = best_thresholds(tallies, model.look is not None, list(map(int, quiet)))
    return [replace(label, threshold=least) for label, least in zip(labels, thresholds, strict=True)]


def _figures(model: Model, validator: Validator, scans: list[Scan], tallies: list[Tally]) -> dict[str, Any]:
    thresholds, objects = label_thresholds(model, _DEFAULT_SIZES), pool(tallies).objects
    by_centre = validator.tallies(model, scans)
    rates = (DEFAULT_FALSE_ALARMS, *np.geomspace(0.01, 1, 9).tolist())
    recalls = [_recall(by_centre, label_thresholds(model, _DEFAULT_SIZES, rate)) for rate in rates]
    return {
        "objects": objects,
        "recall": round(recalls[0], 4) if objects else None,
        "mean_recall": round(float(np.mean(recalls[1:])), 4),  # for comparing models
        "labels": {
            name: _label_figures(tally, threshold) | {"false_alarms": _false_alarms(model, index, threshold)}
            for index, (name, tally, threshold) in enumerate(
                zip(model.names, tallies, thresholds, strict=True)
            )
        },
        "confusion": validator.confusion(model, scans, thresholds),
    }


def _recall(tallies: Sequence[Tally], thresholds: Sequence[float]) -> float:
    found = sum(int(np.sum(one.right >= least)) for one, least in zip(tallies, thresholds, strict=True))
    return found / max(sum(one.objects for one in tallies), 1)


def _label_figures(tally: Tally, threshold: float) -> dict[str, Any]:
    """At an IoU of 0.5, and all but AP at the default threshold."""
    figures: dict[str, Any] = {"objects": tally.objects, "threshold": int(threshold)}
    if tally.objects:
        right, false = (int(np.sum(scores >= threshold)) for scores in (tally.right, tally.false))
        shares = {
            "recall": right / tally.objects,
            "precision": right / max(right + false, 1),
            "f1": f1_at(tally, np.array([threshold]))[0],
            "ap50": curve_of(tally.right, tally.false).average_precision(tally.objects),
        }
        figures |= {name: round(float(value), 3) for name, value in shares.items()}
    return figures


def _false_alarms(model: Model, label: int, threshold: float) -> float:
    """The false boxes that the label's curves expect on a reference frame."""
    calibration = model.labels[label].calibration
    assert calibration is not None
    probes = label_probes(model, plan_levels(model, REFERENCE_FRAME, _DEFAULT_SIZES), label)
    expected = calibration.false_boxes(np.array([threshold]), probes or [(0, 0)])[_WIDE_SPAN]
    return float(f"{expected[0]:.2g}")
