"""The detector that users hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bitspot.detectors.calibration import DEFAULT_FALSE_ALARMS
from bitspot.detectors.grouping import SUBPIXELS, Groups
from bitspot.detectors.levels import size_range
from bitspot.detectors.model import CELL, Model
from bitspot.detectors.modelfile import VERSION, load_model, save_model
from bitspot.detectors.scanner import Scanner, threshold_for
from bitspot.images import read_grey, to_grey
from bitspot.lbp.planes import NAMED_PLANES
from bitspot.lbp.pyramid import ONE
from bitspot.lbp.threads import thread_count
from bitspot.scanning import SAMPLE_PATH, views


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects found in one image, best first. A box may overhang the frame a little."""

    boxes: np.ndarray  # (n, 4) x, y, width, height in whole pixels
    scores: np.ndarray  # (n,)
    labels: list[str]
    centres: np.ndarray  # (n, 2) x, y to 1/16 px
    angles: np.ndarray  # (n,) degrees by which a box is turned clockwise about its centre; 0 without `tilt`

    def __len__(self) -> int:
        return len(self.scores)


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """Every window's exact score at one scale."""

    scores: np.ndarray  # (labels, rows, columns) uint16
    size: float  # the width of an object at this scale, in pixels
    x: np.ndarray  # (columns,) window centres in the image's pixels
    y: np.ndarray  # (rows,)


class Detector:
    """A loaded model. One detector may be shared by threads, used after a fork, and pickled."""

    def __init__(self, model: Model, backend: str = "cpu") -> None:
        self.model, self._backend = model, backend
        if backend == "cpu":
            self._scanner = Scanner(model)
        else:
            from bitspot.ga.backends import choose_backend

            self._scanner = choose_backend(backend).scanner(model)

    def __reduce__(self) -> tuple[type, tuple[Model, str]]:
        return Detector, (self.model, self._backend)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    def threshold(
        self,
        false_alarms: float = DEFAULT_FALSE_ALARMS,
        min_size: float | None = None,
        max_size: float | None = None,
    ) -> int:
        """Return the lowest score that `detect` keeps with these settings."""
        return threshold_for(self.model, false_alarms, size_range(self.model, min_size, max_size))

    def detect(
        self,
        image: np.ndarray,
        min_size: float | None = None,
        max_size: float | None = None,
        false_alarms: float | None = None,
        threads: int | None = 1,
        *,
        threshold: float | None = None,
        region: Sequence[float] | None = None,
        tilt: float = 0,
    ) -> Detections:
        """Find objects whose width is from `min_size` to `max_size` pixels in a grey, BGR or BGRA image.

        `false_alarms` (default 0.1) is the number of false boxes expected on a 640×480 frame. Give
        `threshold` instead to keep the boxes with at least that score. `threads=None` uses every core.
        `region` (x, y, width, height) scans only that part. `tilt` also finds objects that lean by up to
        that many degrees either way.
        """
        sizes, angles = size_range(self.model, min_size, max_size), views.tilt_angles(tilt)
        if threshold is None:
            allowed = DEFAULT_FALSE_ALARMS if false_alarms is None else false_alarms
            # Each angle is another chance of a false box.
            threshold = threshold_for(self.model, allowed / len(angles) if allowed > 0 else allowed, sizes)
        elif false_alarms is not None:
            raise ValueError("give either false alarms or a threshold, not both")
        elif threshold != threshold:
            raise ValueError("the threshold must be a number")
        grey, workers = to_grey(image), thread_count(threads)

        def scan(view: np.ndarray) -> Groups:
            groups = self._scanner.detect(view, sizes, workers)
            count = np.count_nonzero(groups.scores >= threshold)
            return Groups(*(field[:count].copy() for field in groups))

        if region is not None:
            grey, origin = views.crop(grey, region)
        if tilt:
            groups, turns = views.scan_tilted(
                scan, grey, angles, [table.rivals for table in self.model.tables]
            )
        else:
            groups = scan(grey)
            turns = np.zeros(len(groups.scores))
        if region is not None:
            groups = views.shifted(groups, origin)
        labels = [self.model.tables[table].label for table in groups.tables.tolist()]
        return Detections(groups.boxes, groups.scores, labels, groups.centres / SUBPIXELS, turns)

    def score_maps(
        self, image: np.ndarray, min_size: float | None = None, max_size: float | None = None
    ) -> Iterator[ScoreMap]:
        """Yield the dense scores at each scale, finest first, with no early exit and no grouping."""
        model, grey = self.model, to_grey(image)
        levels = self._scanner.levels(grey.shape, size_range(model, min_size, max_size))
        for level, scores in zip(levels, self._scanner.score_maps(grey, levels), strict=True):
            scale = level.step / ONE
            x = (np.arange(level.columns) + model.window[0] / 2 - model.overhang[0]) * scale
            y = (np.arange(level.rows) + model.window[1] / 2 - model.overhang[1]) * scale
            yield ScoreMap(scores, model.box_width / CELL * scale, x, y)

    def heatmap(
        self, image: np.ndarray, min_size: float | None = None, max_size: float | None = None
    ) -> np.ndarray:
        """Return (height, width) float32: the best window centred near each pixel, of any label or scale.

        Values are votes above the lowest score of a hit, so most are negative.
        """
        grey = to_grey(image)
        floors = np.array([table.floor for table in self.model.tables], np.int16)[:, None, None]
        heat = np.full(grey.shape, -floors.max(), np.int16)
        for number, level in enumerate(self.score_maps(grey, min_size, max_size)):
            # Only the finest level stretches its outermost windows to the edge; coarse ones would streak.
            reach = level.size * CELL / self.model.box_width / 2 if number else np.inf
            (down, rows), (across, columns) = (
                _nearest(centres, reach, side)
                for centres, side in zip((level.y, level.x), grey.shape, strict=True)
            )
            margins = (level.scores.view(np.int16) - floors).max(axis=0)
            covered = heat[down, across]
            np.maximum(covered, margins.take(columns, axis=1).take(rows, axis=0), out=covered)
        return heat.astype(np.float32)

    def info(self) -> dict[str, Any]:
        """Describe the model in plain values, as `bitspot info --json` prints it."""
        model = self.model
        names = {(frozenset(plane.comparisons), plane.smooth): name for name, plane in NAMED_PLANES.items()}
        return {
            "format": VERSION,
            "labels": list(model.labels),
            "window": list(model.window),
            "table_bytes": model.table_bytes,
            "min_size": model.min_size,
            "tables": [
                {
                    "label": table.label,
                    "cells": len(table.cells),
                    "floor": table.floor,
                    "box": [model.box_width / CELL, table.box_height / CELL],
                    "usual_sizes": table.usual_sizes and list(table.usual_sizes),
                }
                for table in model.tables
            ],
            "codes": [
                {"name": names.get((frozenset(plane.comparisons), plane.smooth), "custom"), **plane._asdict()}
                for plane in model.planes
            ],
            "threshold": model.calibration and self.threshold(),
            "training": model.training,
        }

    def save(self, path: str | Path) -> None:
        save_model(self.model, path)


def _nearest(centres: np.ndarray, reach: float, side: int) -> tuple[slice, np.ndarray]:
    """Return the pixels within `reach` of a row of window centres, and the nearest window to each."""
    pixels = np.arange(side) + 0.5
    span = slice(*np.searchsorted(pixels, (centres[0] - reach, centres[-1] + reach)))
    return span, np.searchsorted((centres[:-1] + centres[1:]) / 2, pixels[span])


def load(model: str | Path = "eye", backend: str = "cpu") -> Detector:
    """Load a shipped model by its name, or a model file by its path. `backend` is cpu, opencl or auto."""
    return Detector(load_model(model), backend)


def sample_image() -> np.ndarray:
    """Return a grey picture of generated faces, which comes with the package."""
    return read_grey(SAMPLE_PATH)
