"""Several models in one scan, and labels that are looked for only inside another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bitspot.detector import Detector, load
from bitspot.detectors.levels import scanned_sizes, size_range
from bitspot.ga.truth.geometry import overlaps, touching
from bitspot.ga.truth.labels import named
from bitspot.images import to_grey, to_pixels
from bitspot.scanning.crops import cut
from bitspot.scanning.detections import NO_PARENT, Detections, joined, rotated
from bitspot.scanning.views import check_region

_SMALLEST_PART = 1 / 8  # of the parent's width
_CONTEXT = 1.25  # parents' sides, so that a part at the edge is whole in the view
_SAME_OBJECT = 0.3  # IoU; two models, or two views, box one object differently

AnyModel = Detector | str | Path


class Search:
    """Models and their settings, which are those of `Detector.detect`. Threads may share one.

    The models share `false_alarms` equally. `threshold` is one score, or one for each model. With `inside`,
    the other labels are looked for only in that label's boxes, from an eighth of their width.
    """

    def __init__(
        self,
        models: AnyModel | Sequence[AnyModel],
        inside: str | None = None,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
        false_alarms: float | None = None,
        threshold: float | Sequence[float] | None = None,
        region: Sequence[float] | None = None,
        tilt: float = 0,
    ) -> None:
        given = [models] if isinstance(models, AnyModel) else models
        self.detectors = [model if isinstance(model, Detector) else load(model) for model in given]
        count = len(self.detectors)
        thresholds = list(threshold) if isinstance(threshold, Sequence) else [threshold]
        if count == 0:
            raise ValueError("name at least one model")
        if len(thresholds) not in (1, count):
            raise ValueError(f"give one threshold, or one for each of the {count} models")
        self.labels = tuple(dict.fromkeys(label for one in self.detectors for label in one.labels))
        self.inside = None if inside is None else _parent_labels(inside, self.labels)
        self.min_size, self.max_size, self.region, self.tilt = min_size, max_size, region, tilt
        shared = None if false_alarms is None else false_alarms / count
        scans: list[tuple[Detector, dict[str, Any]]] = [
            (detector, {"false_alarms": shared, "threshold": lowest})
            for detector, lowest in zip(self.detectors, thresholds * (count // len(thresholds)), strict=True)
        ]
        parents = set(self.inside or self.labels)
        self._outer = [scan for scan in scans if parents & set(scan[0].labels)]
        self._inner = [scan for scan in scans if set(scan[0].labels) - parents]
        self._check()

    def _check(self) -> None:
        """Refuse bad settings once, rather than for every image."""
        if self.region is not None:
            check_region(self.region)
        nothing = np.empty((0, 0), np.uint8)
        self.outer(nothing, None)
        for detector, strictness in self._inner:
            detector.detect(nothing, **strictness)

    @property
    def uses_colour(self) -> bool:
        return any(detector.model.colour_planes for detector in self.detectors)

    @property
    def sizes(self) -> tuple[int, int | None]:
        """The narrowest and the widest object that is looked for in the frame; None is the whole frame."""
        models = [detector.model for detector, _ in self._outer]
        ranges = [scanned_sizes(model, size_range(model, self.min_size, self.max_size)) for model in models]
        return min(low for low, _ in ranges), None if self.max_size is None else ranges[0][1]

    def detect(self, image: np.ndarray, threads: int | None = 1) -> Detections:
        pixels = self.pixels(image)
        return self.with_parts(pixels, self.outer(pixels, self.region, threads), threads)

    def heatmap(self, image: np.ndarray) -> np.ndarray:
        maps = [detector.heatmap(image, self.min_size, self.max_size) for detector, _ in self._outer]
        return np.maximum.reduce(maps)

    def pixels(self, image: np.ndarray) -> np.ndarray:
        """Convert an image once for all the models."""
        once = len(self._outer) + len(self._inner) == 1  # then the scanner's own conversion is faster
        return to_pixels(image) if self.uses_colour or once else to_grey(image)

    def outer(
        self, pixels: np.ndarray, region: Sequence[float] | None, threads: int | None = 1
    ) -> Detections:
        """The boxes that are not looked for inside another."""
        settings: dict[str, Any] = {"threads": threads, "region": region, "tilt": self.tilt}
        parts = [
            detector.detect(pixels, self.min_size, self.max_size, **settings, **strictness)
            for detector, strictness in self._outer
        ]
        found = joined(parts)
        if len(parts) > 1:
            found = found[_unrepeated(found, np.repeat(range(len(parts)), list(map(len, parts))))]
        return found if self.inside is None else found[np.isin(found.labels, self.inside)]

    def with_parts(self, pixels: np.ndarray, parents: Detections, threads: int | None = 1) -> Detections:
        if self.inside is None:
            return parents
        views = [
            (parent, self._parts_of(pixels, parents[parent], detector, {"threads": threads, **strictness}))
            for detector, strictness in self._inner
            for parent in range(len(parents))
        ]
        counts = [len(parents), *(len(parts) for _, parts in views)]
        owners = np.repeat([NO_PARENT, *(parent for parent, _ in views)], counts)
        found = replace(joined([parents, *(parts for _, parts in views)]), parents=owners)
        # Where parents overlap, a part belongs to the better one.
        return found[_unrepeated(found, np.repeat(range(len(counts)), counts))]

    def _parts_of(
        self, pixels: np.ndarray, parent: Detections, detector: Detector, settings: dict[str, Any]
    ) -> Detections:
        """Scan an upright view in which the smallest part has the size that the model was made for."""
        centre, sides, angle = parent.centres[0], parent.sides[0], parent.angles[0]
        smallest = detector.model.min_size
        width = smallest / _SMALLEST_PART
        around, size = (np.ceil(sides * _CONTEXT * scale).astype(int) for scale in (1, width / sides[0]))
        blend = cv2.INTER_AREA if size[0] < around[0] else cv2.INTER_LINEAR
        view = cv2.resize(cut(pixels, centre, around, angle), size.tolist(), interpolation=blend)
        parts = detector.detect(view, smallest, width, **settings)
        offsets = (parts.centres - size / 2) * around / size
        within = (abs(offsets) <= sides / 2).all(axis=1) & ~np.isin(parts.labels, self.inside or ())
        parts = parts.placed(centre + rotated(offsets, angle), parts.sides * around / size)
        return replace(parts, angles=np.full(len(parts), angle))[within]


def _parent_labels(inside: str, labels: Sequence[str]) -> list[str]:
    try:
        parents = named(inside, labels)
    except ValueError:
        raise ValueError(f"no model has the label {inside!r}; they have {', '.join(labels)}") from None
    if len(parents) == len(labels):
        raise ValueError(f"there is no other label to look for inside {inside!r}; add a model")
    return parents


def _unrepeated(found: Detections, scans: np.ndarray) -> np.ndarray:
    """Mark the boxes that no earlier scan found under the same label."""
    first, second = touching(found.boxes, found.boxes)
    labels, kept = np.array(found.labels), np.ones(len(found), bool)
    repeats = (scans[first] < scans[second]) & (labels[first] == labels[second])
    kept[second[repeats & (overlaps(found.boxes[first], found.boxes[second]) > _SAME_OBJECT)]] = False
    return kept
