"""From one detector's results on each image to its figures and curves."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bitspot.evaluation.curves import Figure, Ranking, bootstrap, figures_from, resample, weighted_median
from bitspot.evaluation.finders import Entrant
from bitspot.evaluation.outcomes import OVERLAPS, Outcome, confusion, worse_eye_errors
from bitspot.evaluation.task import Task
from bitspot.ga.truth.curves import Curve
from bitspot.ga.truth.geometry import centres_of, sides_of
from bitspot.ga.truth.labels import kind_of, side_of
from bitspot.ga.truth.matching import FALSE

FALSE_RATES = (0.01, 0.1, 1)  # per image
WORKING_RATE = 0.1  # where position errors and sides are measured
PROBE_RECALL = 0.9
EYE_ERRORS = (0.05, 0.1, 0.25)
AVERAGED = ("ap50", "ap75", "f1@default", "f1@best")  # over several labels
_CURVE_POINTS = 400


class _Hits(NamedTuple):
    images: np.ndarray
    scores: np.ndarray
    pixels: np.ndarray  # the distance between the centres
    widths: np.ndarray  # the same, in widths of the true box
    right_side: np.ndarray  # 1 or 0; nan where a name has no side


class _Counts(NamedTuple):
    """For each image, at the default threshold."""

    right: np.ndarray
    false: np.ndarray


class Scorecard:
    """The figures of one kind or, with None, of all kinds pooled."""

    def __init__(
        self, entrant: Entrant, task: Task, outcomes: Sequence[Outcome], kind: int | None = None
    ) -> None:
        self.entrant, self.outcomes = entrant, outcomes
        self.name = ", ".join(task.kinds) if kind is None else task.kinds[kind]
        # For each image, which boxes and which objects are of the kind.
        self.own_boxes = [(o.kinds == kind) | (kind is None) for o in outcomes]
        self.own_objects = [(o.truth.kinds == kind) | (kind is None) for o in outcomes]
        self._objects = np.array([own.sum() for own in self.own_objects])
        self._empty = np.array([not len(o.truth.boxes) and not len(o.truth.ignored) for o in outcomes])
        verdicts = [o.verdicts for o in outcomes]
        overlap_verdicts = {name: [o.overlap_verdicts[name] for o in outcomes] for name in OVERLAPS}
        self._boxes = self._ranking(verdicts)
        self._overlaps = {name: self._ranking(some) for name, some in overlap_verdicts.items()}
        self._default, self._overlap_default = map(self._counts, (verdicts, overlap_verdicts["ap50"]))
        tallies = [o.windows.background if kind is None else o.windows.by_kind[kind] for o in outcomes]
        self._windows = Ranking(
            [o.windows.best[own] for o, own in zip(outcomes, self.own_objects, strict=True)],
            [tally.scores for tally in tallies],
            [tally.counts for tally in tallies],
        )
        sides = np.array([side_of(label) for label in entrant.finder.labels])
        hits = [_hits(image, outcomes[image], own, sides) for image, own in enumerate(self.own_boxes)]
        self._hits = _Hits(*map(np.concatenate, zip(*hits, strict=True)))
        eyes = kind_of(self.name) == "eye"
        pairs = [worse_eye_errors(o, kind or 0) if eyes else np.empty(0) for o in outcomes]
        self._pairs = np.concatenate(pairs)
        self._pair_images = np.repeat(np.arange(len(pairs)), [len(some) for some in pairs])

    def _ranking(self, verdicts: Sequence[np.ndarray]) -> Ranking:
        images = list(zip(self.outcomes, self.own_boxes, verdicts, strict=True))
        return Ranking(
            [o.found.scores[own & (verdict >= 0)] for o, own, verdict in images],
            [o.found.scores[own & (verdict == FALSE)] for o, own, verdict in images],
        )

    def _counts(self, verdicts: Sequence[np.ndarray]) -> _Counts:
        images = zip(self.outcomes, self.own_boxes, verdicts, strict=True)
        kept = [verdict[own & o.found.kept] for o, own, verdict in images]
        return _Counts(*np.transpose([((some >= 0).sum(), (some == FALSE).sum()) for some in kept]))

    def measure(self, weights: np.ndarray) -> dict[str, float]:
        """Return every figure, with each image counted as often as its weight says."""
        images, objects = weights.sum(), weights @ self._objects
        boxes = self._boxes.curve(weights)
        figures = {f"recall@{rate}": boxes.right_within(rate * images) / objects for rate in FALSE_RATES}
        figures["recall@equal_error"] = boxes.right_within(objects - boxes.right) / objects
        if self.entrant.has_default:
            figures |= self._at_default(weights)
        curves = {name: ranking.curve(weights) for name, ranking in self._overlaps.items()}
        for name, curve in curves.items():
            figures[name] = curve.average_precision(objects) if objects else np.nan
        figures["f1@best"] = curves["ap50"].f1(objects).max() if objects else np.nan

        windows = self._windows.curve(weights)
        figures["window_roc_area"] = windows.roc_area()
        figures["false_per_probe@90"] = _false_acceptance(windows)
        if self._empty.any():
            on_empty = self._windows.curve(weights, weights * self._empty)
            figures["false_per_empty_probe@90"] = _false_acceptance(on_empty)

        hits = self._hits
        counted = weights[hits.images] * (hits.scores >= _working_threshold(boxes, images))
        figures["position_error_px"] = weighted_median(hits.pixels, counted)
        figures["position_error_widths"] = weighted_median(hits.widths, counted)
        if (named := ~np.isnan(hits.right_side)).any():
            figures["side_correct"] = counted[named] @ hits.right_side[named] / counted[named].sum()
        if len(self._pairs):
            counted = weights[self._pair_images]
            figures |= {f"worse_eye@{e}": counted @ (self._pairs <= e) / counted.sum() for e in EYE_ERRORS}
        return figures

    def _at_default(self, weights: np.ndarray) -> dict[str, float]:
        images, objects = weights.sum(), weights @ self._objects
        right, false = (weights @ counts for counts in self._overlap_default)
        counted = self._default.right + self._default.false
        return {
            "recall@default": weights @ self._default.right / objects,
            "false_per_image@default": weights @ self._default.false / images,
            "precision@default": right / (right + false),
            "overlap_recall@default": right / objects,
            "f1@default": 2 * right / (right + false + objects) if objects else np.nan,
            "count_error@default": weights @ np.abs(counted - self._objects) / images,
            "count_error@mean": weights @ np.abs(objects / images - self._objects) / images,
        }

    @cached_property
    def working_threshold(self) -> float:
        return _working_threshold(self._boxes.curve(np.ones(len(self.outcomes))), len(self.outcomes))

    def curves(self) -> dict[str, Any]:
        everything = np.ones(len(self.outcomes))
        images, objects = len(everything), int(self._objects.sum())
        boxes, overlaps, windows = (
            ranking.curve(everything) for ranking in (self._boxes, self._overlaps["ap50"], self._windows)
        )
        probes = windows.false[-1]
        return {
            "objects": objects,
            "probes": int(probes),
            "empty_probes": int(self._windows.curve(everything, everything * self._empty).false[-1]),
            "curves": {
                "windows": _points(windows, objects, "false_per_probe", windows.false / max(probes, 1)),
                "detections": _points(boxes, objects, "false_per_image", boxes.false / images),
                "precision": _points(overlaps, objects, "precision", overlaps.precision()),
            },
        }


def scorecards(entrant: Entrant, task: Task, outcomes: Sequence[Outcome]) -> list[Scorecard]:
    """One for each kind."""
    return [Scorecard(entrant, task, outcomes, kind) for kind in range(len(task.kinds))]


def summarise(cards: Sequence[Scorecard], task: Task, seed: int) -> dict[str, Any]:
    """Return one detector's figures and curves: pooled, and under `by_label` for each of its `cards`."""
    entrant, outcomes = cards[0].entrant, cards[0].outcomes
    draws = [resample(card.measure, len(outcomes), seed) for card in cards]
    by_label = {
        card.name: {"figures": figures_from(own), **card.curves()}
        for card, own in zip(cards, draws, strict=True)
    }
    if len(cards) == 1:
        summary = dict(by_label[cards[0].name])
    else:
        pooled = Scorecard(entrant, task, outcomes)
        summary = {
            "figures": bootstrap(pooled.measure, len(outcomes), seed) | _means(draws),
            **pooled.curves(),
        }
    if entrant.has_default:
        summary["confusion"] = {"labels": list(task.kinds), "counts": confusion(outcomes, task).tolist()}
    return summary | {"by_label": by_label}


def _means(draws: Sequence[dict[str, np.ndarray]]) -> dict[str, Figure]:
    """One seed gives every label the same resamples. A label that has no object in one is left out of it."""
    values = {name: np.array([own[name] for own in draws]) for name in AVERAGED if name in draws[0]}
    with np.errstate(invalid="ignore"):
        return figures_from(
            {f"mean_{name}": np.nansum(v, axis=0) / np.isfinite(v).sum(axis=0) for name, v in values.items()}
        )


def _hits(image: int, outcome: Outcome, own: np.ndarray, sides: np.ndarray) -> _Hits:
    hit = own & (outcome.verdicts >= 0)
    found, targets = outcome.found.take(hit), outcome.verdicts[hit]
    boxes, named, true = outcome.truth.boxes[targets], sides[found.labels], outcome.truth.sides[targets]
    errors = np.hypot(*(found.centres - centres_of(boxes)).T)
    agreed = np.where((named != "") & (true != ""), named == true, np.nan)
    return _Hits(np.full(len(errors), image), found.scores, errors, errors / sides_of(boxes)[:, 0], agreed)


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
