"""The detector that users hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bitspot.description import describe
from bitspot.detectors.grouping import SUBPIXELS, Groups
from bitspot.detectors.levels import kept_widths, size_range
from bitspot.detectors.model import CELL, Model
from bitspot.detectors.modelfile import load_model, save_model
from bitspot.detectors.scanner import Scanner
from bitspot.detectors.thresholds import confidences, label_thresholds, lowest_scores
from bitspot.images import read_grey, to_grey, to_pixels
from bitspot.lbp.picture import Pixels
from bitspot.lbp.pyramid import ONE
from bitspot.lbp.threads import thread_count
from bitspot.scanning import SAMPLE_PATH, views
from bitspot.scanning.detections import Detections
from bitspot.scanning.given_boxes import BoxScores, score_boxes


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """Every window's exact score at one scale, for the tables that share one window."""

    scores: np.ndarray  # (tables, rows, columns) uint16
    size: float  # the width of an object at this scale, in pixels
    x: np.ndarray  # (columns,) window centres in the image's pixels
    y: np.ndarray  # (rows,)
    tables: tuple[int, ...]  # their indices in the model
    cell: float  # the pixels that a cell spans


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
        return self.model.names

    def thresholds(
        self,
        false_alarms: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        *,
        grey: bool = False,
    ) -> dict[str, int]:
        """Return each label's lowest score that `detect` keeps; with `grey`, in frames with no colour."""
        lowest = label_thresholds(
            self.model, size_range(self.model, min_size, max_size), false_alarms, grey=grey
        )
        return dict(zip(self.labels, map(int, lowest), strict=True))

    def threshold(
        self, false_alarms: float | None = None, min_size: float | None = None, max_size: float | None = None
    ) -> int:
        """Return the lowest score of any label that `detect` keeps with these settings."""
        return min(self.thresholds(false_alarms, min_size, max_size).values())

    def detect(
        self,
        image: np.ndarray | Pixels,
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

        Each label has a default threshold. `false_alarms` sets them by the number of false boxes expected on
        a 640×480 frame, and `threshold` keeps the boxes with at least that score. `threads=None` uses every
        core. `region` (x, y, width, height) scans only that part. `tilt` also finds objects that lean by up
        to that many degrees either way.
        """
        model, scanner, workers = self.model, self._scanner, thread_count(threads)
        sizes, angles = size_range(model, min_size, max_size), views.tilt_angles(tilt) if tilt else (0,)

        def scan(view: np.ndarray | Pixels) -> Groups:
            picture = scanner.picture(view)
            # Each angle is another chance of a false box.
            lowest = lowest_scores(model, sizes, false_alarms, threshold, not picture.coloured, len(angles))
            groups = scanner.detect(picture, sizes, workers, lowest)
            if model.look and (min_size or max_size):
                (low, high), widths = kept_widths(sizes), groups.boxes[:, 2]
                return views.pick(groups, (low <= widths) & (widths <= high))
            return groups

        pixels = _checked(image)
        if region is not None:
            pixels, origin = views.crop(pixels, region)
        if tilt:
            if isinstance(pixels, np.ndarray) and not model.colour_planes:
                pixels = to_grey(pixels)
            groups, turns = views.scan_tilted(scan, pixels, angles, [label.rivals for label in model.labels])
        else:
            groups = scan(pixels)
            turns = np.zeros(len(groups.scores))
        if region is not None:
            groups = views.shifted(groups, origin)
        labels = [model.labels[label].name for label in groups.labels.tolist()]
        sureness = confidences(model, groups.labels, groups.scores)
        return Detections(groups.boxes, groups.scores, labels, groups.centres / SUBPIXELS, turns, sureness)

    def score(self, image: np.ndarray | Pixels, boxes: ArrayLike | None = None) -> BoxScores:
        """Score given boxes (x, y, width, height) for every label; by default, the image as one crop."""
        return score_boxes(self._scanner, _checked(image), boxes)

    def score_maps(
        self, image: np.ndarray | Pixels, min_size: float | None = None, max_size: float | None = None
    ) -> Iterator[ScoreMap]:
        """Yield the dense scores at each scale, finest first, with no early exit and no grouping."""
        model, picture = self.model, self._scanner.picture(_checked(image))
        levels = self._scanner.levels(picture.shape, size_range(model, min_size, max_size))
        for level, scores in zip(levels, self._scanner.score_maps(picture, levels), strict=True):
            scale, alike = level.step / ONE, dict[tuple[Any, ...], list[int]]()
            for index, (table, grid) in enumerate(zip(model.tables, level.grids, strict=True)):
                if grid.columns:
                    alike.setdefault((table.window, table.overhang, table.box[0], grid), []).append(index)
            for (window, overhang, box_width, grid), tables in alike.items():
                x, y = (
                    (np.arange(grid[axis]) + window[axis] / 2 - overhang[axis]) * scale for axis in (0, 1)
                )
                own = scores[:, : grid.rows, : grid.columns]
                own = own if len(tables) == len(own) else own[tables]
                yield ScoreMap(own, box_width / CELL * scale, x, y, tuple(tables), scale)

    def heatmap(
        self, image: np.ndarray | Pixels, min_size: float | None = None, max_size: float | None = None
    ) -> np.ndarray:
        """Return (height, width) float32: the best window centred near each pixel, of any table or scale.

        Values are votes above the lowest score of a hit, so most are negative.
        """
        pixels = _checked(image)
        shape = views.shape_of(pixels)
        floors = np.array([table.floor for table in self.model.tables], np.int16)[:, None, None]
        heat = np.full(shape, -floors.max(), np.int16)
        for number, level in enumerate(self.score_maps(pixels, min_size, max_size)):
            # Only the finest level stretches its outermost windows to the edge; coarse ones would streak.
            reach = level.cell / 2 if number else np.inf
            (down, rows), (across, columns) = (
                _nearest(centres, reach, side)
                for centres, side in zip((level.y, level.x), shape, strict=True)
            )
            margins = (level.scores.view(np.int16) - floors[list(level.tables)]).max(axis=0)
            covered = heat[down, across]
            np.maximum(covered, margins.take(columns, axis=1).take(rows, axis=0), out=covered)
        return heat.astype(np.float32)

    def info(self) -> dict[str, Any]:
        """Describe the model in plain values, as `bitspot info --json` prints it."""
        return describe(self.model)

    def save(self, path: str | Path) -> None:
        save_model(self.model, path)


def _checked(image: np.ndarray | Pixels) -> np.ndarray | Pixels:
    if not isinstance(image, Pixels):
        return to_pixels(image)
    if image.colour is None:
        return to_grey(image.grey)
    pair = Pixels(to_grey(image.grey), to_pixels(image.colour))
    if len({part.shape[:2] for part in pair if part is not None}) > 1:
        raise ValueError("a frame's grey and colour pixels must have the same width and height")
    return pair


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
