"""From one detector's results on each image to its figures and curves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bitspot.detectors.baselines.results import Found, centres_of
from bitspot.evaluation.curves import Ranking, bootstrap, weighted_quantile
from bitspot.evaluation.finders import Entrant
from bitspot.evaluation.matching import judge_windows, match_truth, worse_eye_errors
from bitspot.evaluation.task import Task, Truth
from bitspot.ga.truth.curves import Curve
from bitspot.ga.truth.labels import side_of
from bitspot.ga.truth.matching import FALSE, IGNORED, CentreRule, OverlapRule

FALSE_RATES = (0.01, 0.1, 1)  # per image
WORKING_RATE = 0.1  # where position errors and sides are measured
PROBE_RECALL = 0.9
EYE_ERRORS = (0.05, 0.1, 0.25)
_CURVE_POINTS = 400


class Outcome(NamedTuple):
    """What one detector did on one image."""

    truth: Truth
    found: Found
    verdicts: np.ndarray  # by centres
    overlap_verdicts: np.ndarray
    best_windows: np.ndarray  # a score an object
    probe_scores: np.ndarray  # the distinct scores of background probes
    probe_counts: np.ndarray


def judge(entrant: Entrant, task: Task, grey: np.ndarray, truth: Truth) -> Outcome:
    found, grids = entrant.finder.examine(grey, task.sizes)
    found = found.take(entrant.kinds[found.labels] >= 0)
    kinds = entrant.kinds[found.labels]
    return Outcome(
        truth,
        found,
        match_truth(found.boxes, kinds, truth, CentreRule(task.tolerance)),
        match_truth(entrant.outlines(found), kinds, truth, OverlapRule()),
        *judge_windows(grids, entrant.kinds, truth, task.tolerance),
    )


def _ranking(outcomes: Sequence[Outcome], verdicts: Sequence[np.ndarray]) -> Ranking:
    scores = [(o.found.scores, verdict) for o, verdict in zip(outcomes, verdicts, strict=True)]
    return Ranking([s[verdict >= 0] for s, verdict in scores], [s[verdict == FALSE] for s, verdict in scores])


def _hits(outcome: Outcome, sides: np.ndarray) -> np.ndarray:
    """Rows of score, error in pixels, error in box widths, and whether the side is right (nan if unnamed)."""
    hit = outcome.verdicts >= 0
    found, targets = outcome.found.take(hit), outcome.verdicts[hit]
    boxes, named, true = outcome.truth.boxes[targets], sides[found.labels], outcome.truth.sides[targets]
    errors = np.hypot(*(found.centres - centres_of(boxes)).T)
    agreed = np.where((named != "") & (true != ""), named == true, np.nan)
    return np.column_stack([found.scores, errors, errors / boxes[:, 2], agreed])


def _pairs(outcome: Outcome) -> np.ndarray:
    """The detector's answer is its best boxes, as many as there are eyes: the truth does not choose them."""
    answer = outcome.found.centres[outcome.verdicts != IGNORED][: len(outcome.truth.boxes)]
    return worse_eye_errors(answer, outcome.truth)


def _with_images(parts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


class Scorecard:
    def __init__(self, entrant: Entrant, task: Task, outcomes: Sequence[Outcome]) -> None:
        self.entrant, self.outcomes = entrant, outcomes
        self._objects = np.array([len(o.truth.boxes) for o in outcomes])
        self._empty = np.array([not len(o.truth.boxes) and not len(o.truth.ignored) for o in outcomes])
        self._boxes = _ranking(outcomes, [o.verdicts for o in outcomes])
        self._overlaps = _ranking(outcomes, [o.overlap_verdicts for o in outcomes])
        self._windows = Ranking(
            [o.best_windows for o in outcomes],
            [o.probe_scores for o in outcomes],
            [o.probe_counts for o in outcomes],
        )
        sides = np.array([side_of(label) for label in entrant.finder.labels])
        self._hits, self._hit_images = _with_images([_hits(o, sides) for o in outcomes])
        self._pairs, self._pair_images = _with_images(
            [_pairs(o) if task.eyes else np.empty(0) for o in outcomes]
        )
        defaults = [o.verdicts[o.found.kept] for o in outcomes]
        self._default = np.array([((kept >= 0).sum(), (kept == FALSE).sum()) for kept in defaults])

    def measure(self, weights: np.ndarray) -> dict[str, float]:
        """Return every figure, with each image counted as often as its weight says."""
        images, objects = weights.sum(), weights @ self._objects
        boxes = self._boxes.curve(weights)
        figures = {f"recall@{rate}": boxes.right_within(rate * images) / objects for rate in FALSE_RATES}
        figures["recall@equal_error"] = boxes.right_within(objects - boxes.right) / objects
        if self.entrant.has_default:
            right, false = weights @ self._default
            figures |= {"recall@default": right / objects, "false_per_image@default": false / images}
        figures["ap50"] = self._overlaps.curve(weights).average_precision(objects) if objects else np.nan

        windows = self._windows.curve(weights)
        figures["window_roc_area"] = windows.roc_area()
        figures["false_per_probe@90"] = _false_acceptance(windows)
        if self._empty.any():
            figures["false_per_empty_probe@90"] = _false_acceptance(
                self._windows.curve(weights, weights * self._empty)
            )

        scores, pixels, widths, agreed = self._hits.T
        counted = weights[self._hit_images] * (scores >= _working_threshold(boxes, images))
        figures["position_error_px"] = weighted_quantile(pixels, counted, 0.5)
        figures["position_error_widths"] = weighted_quantile(widths, counted, 0.5)
        if (named := ~np.isnan(agreed)).any():
            figures["side_correct"] = counted[named] @ agreed[named] / counted[named].sum()
        if len(self._pairs):
            counted = weights[self._pair_images]
            figures |= {f"worse_eye@{e}": counted @ (self._pairs <= e) / counted.sum() for e in EYE_ERRORS}
        return figures

    def working_threshold(self) -> float:
        return _working_threshold(self._boxes.curve(np.ones(len(self.outcomes))), len(self.outcomes))

    def summary(self, seed: int) -> dict[str, Any]:
        everything = np.ones(len(self.outcomes))
        images, objects = len(everything), self._objects.sum()
        boxes, overlaps, windows = (r.curve(everything) for r in (self._boxes, self._overlaps, self._windows))
        probes = windows.false[-1]
        return {
            "probes": int(probes),
            "empty_probes": int(self._windows.curve(everything, everything * self._empty).false[-1]),
            "figures": bootstrap(self.measure, images, seed),
            "curves": {
                "windows": _points(windows, objects, "false_per_probe", windows.false / max(probes, 1)),
                "detections": _points(boxes, objects, "false_per_image", boxes.false / images),
                "precision": _points(overlaps, objects, "precision", overlaps.precision()),
            },
        }


def _working_threshold(boxes: Curve, images: float) -> float:
    return boxes.thresholds[boxes.point_within(WORKING_RATE * images)]


def _false_acceptance(windows: Curve) -> float:
    if not windows.right[-1] or not windows.false[-1]:
        return np.nan
    point = windows.point_reaching(PROBE_RECALL * windows.right[-1])
    return np.inf if point is None else windows.false[point] / windows.false[-1]


def _points(curve: Curve, objects: int, name: str, values: np.ndarray) -> dict[str, list[float]]:
    """A long curve is thinned to points spread evenly over recall, and over the log of the false count."""
    points = np.flatnonzero(np.isfinite(curve.thresholds))
    if len(points) > _CURVE_POINTS:
        path = curve.right[points] / objects + np.log1p(curve.false[points]) / np.log(2 + curve.false[-1])
        marks = np.linspace(path[0], path[-1], _CURVE_POINTS)
        points = points[np.unique(path.searchsorted(marks))]
    return {
        "threshold": curve.thresholds[points].tolist(),
        "recall": (curve.right[points] / objects).tolist(),
        name: values[points].tolist(),
    }
