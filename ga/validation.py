"""Scan held-out photos to set a model's floors, calibrate it and say how good it is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from bitspot.detectors.calibration import DEFAULT_FALSE_ALARMS, REFERENCE_FRAME, Calibration
from bitspot.detectors.grouping import SUBPIXELS, Groups, group_hits
from bitspot.detectors.hits import hit_capacity, unpack_hits
from bitspot.detectors.levels import MAX_SIDE, Level, object_size, plan_levels, probe_count
from bitspot.detectors.model import Model
from bitspot.detectors.scanner import Scanner
from bitspot.detectors.thresholds import label_thresholds
from bitspot.ga.false_alarms import fit_curves
from bitspot.ga.sampling.scenes import Scenes
from bitspot.ga.targets import Target
from bitspot.ga.truth.geometry import boxes_around, ignore_regions, object_boxes
from bitspot.ga.truth.matching import best_scores, centre_rule, is_background
from bitspot.ga.truth.windows import hit_boxes
from bitspot.lbp.threads import thread_map

_LOOSEST_FALSE_ALARMS = 50  # a frame; users are promised 30, and their scenes may be plainer
_FLOOR_PIXELS, _MOST_PIXELS = 6e6, 2e8
_NARROW_SPANS, _WIDE_SPAN = (1, 3, 8), 16  # levels


class _Scan(NamedTuple):
    photo: int
    levels: tuple[Level, ...]
    hits: np.ndarray


class Quality(NamedTuple):
    """On the validation photos. A figure is None where there is too little to measure it."""

    objects: int
    recall: float | None  # at the default threshold
    false_acceptance: float | None  # windows per probe, at the window score that finds 90% of the objects
    mean_recall: float  # over 0.01 to 1 false boxes a frame, for comparing models

    def figures(self) -> dict[str, float | None]:
        return {
            name: float(f"{value:.4g}") if isinstance(value, float) else value
            for name, value in self._asdict().items()
        }


class Validator:
    def __init__(self, scenes: Scenes, targets: Sequence[Target], threads: int) -> None:
        self._scenes, self._threads = scenes, threads
        self._targets = {label: one for one in targets for label in (one.label, one.mirrored_label) if label}
        self._order = np.random.RandomState(0).permutation(len(scenes)).tolist()

    def floor(self, model_with: Callable[[int], Model], floors: tuple[int, int], share: float) -> int:
        """Return the highest floor in a range at which a table gives its share of the loosest setting."""
        low, high = floors
        while low < high:
            floor = (low + high + 1) // 2
            model = model_with(floor)
            scans = self._scan(model, _FLOOR_PIXELS)
            false = sum(
                len(self._false(model, scan, group_hits(model, scan.levels, scan.hits))) for scan in scans
            )
            if false >= share * _LOOSEST_FALSE_ALARMS * _frames(model, scans):
                low = floor
            else:
                high = floor - 1
        return low

    def calibrate(self, model: Model) -> tuple[Model, Quality]:
        scans = self._scan(model, _MOST_PIXELS)
        probes = sum(probe_count(scan.levels) for scan in scans)
        groups = [group_hits(model, scan.levels, scan.hits) for scan in scans]
        false = {span: self._false_in_spans(model, scans, span) for span in _NARROW_SPANS}
        false[_WIDE_SPAN] = np.concatenate(
            [self._false(model, *both) for both in zip(scans, groups, strict=True)]
        )
        levels = np.array(
            [
                (object_size(model.tables[0], one), one.columns * one.rows)
                for scan in scans
                for one in scan.levels
            ]
        )
        curves = [
            curve
            for span, boxes in false.items()
            for curve in fit_curves(span, boxes, levels.reshape(-1, 2), model.min_size)
        ]
        calibration = Calibration(tuple(curves)).shared(len(model.labels))
        model = replace(model, labels=tuple(replace(one, calibration=calibration) for one in model.labels))

        found = np.concatenate(
            [
                self._best_on_objects(model, s, _boxes(g), g.tables, g.scores)
                for s, g in zip(scans, groups, strict=True)
            ]
        )
        if len(found) == 0:
            return model, Quality(0, None, None, 0.0)
        rates = (DEFAULT_FALSE_ALARMS, *np.geomspace(0.01, 1, 9).tolist())
        recalls = [
            float(np.mean(found >= label_thresholds(model, (None, MAX_SIDE), rate)[0])) for rate in rates
        ]
        return model, Quality(
            len(found), recalls[0], self._false_acceptance(model, scans, probes), float(np.mean(recalls[1:]))
        )

    def _scan(self, model: Model, most_pixels: float) -> list[_Scan]:
        scanner, scans = Scanner(model), list[_Scan]()

        def scan(photo: int) -> tuple[_Scan, int]:
            grey = self._scenes.grey(photo)
            levels = scanner.levels(grey.shape, (model.min_size, MAX_SIDE))
            return _Scan(photo, levels, scanner.hits(grey, levels, hit_capacity(grey.shape))), grey.size

        for first in range(0, len(self._order), batch := 4 * self._threads):
            for result, pixels in thread_map(scan, self._order[first : first + batch], self._threads):
                scans.append(result)
                if (most_pixels := most_pixels - pixels) <= 0:
                    return scans
        return scans

    def _background(self, model: Model, scan: _Scan, boxes: np.ndarray, tables: np.ndarray) -> np.ndarray:
        truth, result = self._scenes.photos[scan.photo].boxes, np.ones(len(boxes), bool)
        for table, label in enumerate(model.names if truth else ()):
            labels, own = self._targets[label].no_negatives, tables == table
            result[own] = is_background(
                boxes[own], object_boxes(truth, labels), ignore_regions(truth, labels)
            )
        return result

    def _false(self, model: Model, scan: _Scan, groups: Groups) -> np.ndarray:
        """Return the false boxes, as rows of width and score."""
        false = self._background(model, scan, _boxes(groups), groups.tables)
        return np.column_stack([groups.boxes[false, 2], groups.scores[false]])

    def _false_in_spans(self, model: Model, scans: list[_Scan], span: int) -> np.ndarray:
        """Regroup the hits as separate scans of `span` levels each would."""
        false = [np.empty((0, 2), np.int64)]
        for scan in scans:
            bands = unpack_hits(scan.hits).level // span
            parts = [group_hits(model, scan.levels, scan.hits[bands == band]) for band in np.unique(bands)]
            if parts:
                false.append(self._false(model, scan, Groups(*map(np.concatenate, zip(*parts, strict=True)))))
        return np.concatenate(false)

    def _best_on_objects(
        self, model: Model, scan: _Scan, boxes: np.ndarray, tables: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Return each true object's best score, or 0. Either of two twins may find it."""
        best = []
        for target in dict.fromkeys(self._targets[label] for label in model.names):
            own = np.array([self._targets[label] is target for label in model.names])[tables]
            labels = (*target.sources, target.mirrored_label or "")
            truth = object_boxes(self._scenes.photos[scan.photo].boxes, labels)
            best.append(best_scores(boxes[own], scores[own], truth, centre_rule(target.label)).clip(0))
        return np.concatenate(best)

    def _false_acceptance(self, model: Model, scans: list[_Scan], probes: int) -> float | None:
        found, false = [], []
        for scan in scans:
            hits = unpack_hits(scan.hits)
            boxes = hit_boxes(model, scan.levels, hits)
            found.append(self._best_on_objects(model, scan, boxes, hits.table, hits.margin + 1))
            false.append(hits.margin[self._background(model, scan, boxes, hits.table)] + 1)
        needed = np.quantile(np.concatenate(found), 0.1, method="lower")
        return float(np.sum(np.concatenate(false) >= needed) / probes) if needed else None


def _boxes(groups: Groups) -> np.ndarray:
    return boxes_around(groups.centres / SUBPIXELS, groups.boxes[:, 2:])


def _frames(model: Model, scans: list[_Scan]) -> float:
    """How many reference frames hold as many probes as these scans."""
    reference = probe_count(plan_levels(model, REFERENCE_FRAME, (model.min_size, MAX_SIDE)))
    return sum(probe_count(scan.levels) for scan in scans) / max(reference, 1)
