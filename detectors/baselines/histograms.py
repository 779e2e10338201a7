"""LBP histogram matching: 16 half-overlapping 8×8 tiles of a 20×20 window, by absolute difference."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from bitspot.detectors.baselines.results import (
    HIT,
    MAX_ENLARGEMENT,
    Found,
    Grid,
    Sizes,
    boxes_around,
    centres_of,
    suppress,
)
from bitspot.lbp.codes import code_planes
from bitspot.lbp.jit import kernel
from bitspot.lbp.planes import DEFAULT_CODES, Plane, named_planes, reach
from bitspot.lbp.pyramid import ONE, level_pixels, next_step, split_step

WINDOW, TILE, STRIDE = 20, 8, 4
TILES = (WINDOW - TILE) // STRIDE + 1  # a side
UNIT = 3  # a pixel counts this much, so that a byte holds a mean to a third of a pixel
_OVERHANG = 2
_PEAKS_PER_MEGAPIXEL = 20_000  # of a level: enough to reach many false boxes an image
_BAND_ROWS = 128
_DEFAULT_PLANES = named_planes(DEFAULT_CODES)


def tile_histograms(codes: np.ndarray) -> np.ndarray:
    """Count each 8×8 tile's codes: (planes, rows, columns) becomes (rows - 7, columns - 7, 16 * planes)."""
    one_hot = (np.eye(16, dtype=np.uint8) * UNIT).take(codes.transpose(1, 2, 0), axis=0)
    counts = cv2.boxFilter(
        one_hot.reshape(*codes.shape[1:], -1), -1, (TILE, TILE), anchor=(0, 0), normalize=False
    )
    return np.ascontiguousarray(counts[: 1 - TILE, : 1 - TILE])


@kernel
def _match(histograms: np.ndarray, templates: np.ndarray, scores: np.ndarray) -> None:
    """Fill `scores` (labels, rows, columns) with minus each window's distance to each template.

    `histograms` is (rows, columns, bins), a tile at every cell; `templates` is (labels, TILES, TILES, bins).
    """
    for label in range(len(templates)):
        for y in range(scores.shape[1]):
            for x in range(scores.shape[2]):
                distance = np.int32(0)
                for row in range(TILES):
                    for column in range(TILES):
                        seen = histograms[y + row * STRIDE, x + column * STRIDE]
                        wanted = templates[label, row, column]
                        for i in range(len(wanted)):
                            gap = max(seen[i], wanted[i]) - min(seen[i], wanted[i])
                            distance = np.int32(distance + np.uint8(gap))
                scores[label, y, x] = -distance


def _codes(grey: np.ndarray, step: int, cells: tuple[int, ...], planes: Sequence[Plane]) -> np.ndarray:
    x, y, width, height = cells
    margin = reach(planes)
    region = (x - margin, y - margin, width + 2 * margin, height + 2 * margin)
    return code_planes(level_pixels(grey, step, region), planes)


@dataclass(frozen=True, eq=False)
class HistogramMatcher:
    labels: tuple[str, ...]
    templates: np.ndarray  # (labels, 4, 4, 16 * planes) uint8: the training boxes' mean histograms
    box: tuple[float, float]  # an object's width and height in cells
    planes: tuple[Plane, ...]

    @property
    def bytes(self) -> int:
        return self.templates.nbytes

    def plain(self, grey: np.ndarray, sizes: Sizes) -> Found:
        return self.find(grey, sizes)

    def find(self, grey: np.ndarray, sizes: Sizes) -> Found:
        return self.examine(grey, sizes)[0]

    def examine(self, grey: np.ndarray, sizes: Sizes) -> tuple[Found, Iterator[Grid]]:
        grids = list(self.windows(grey, sizes))
        peaks = np.concatenate([np.empty(0, HIT), *map(_peaks, grids)])
        peaks = peaks[suppress(peaks["box"], peaks["score"])]
        boxes = peaks["box"]
        found = Found(boxes, centres_of(boxes), peaks["score"], peaks["label"], np.zeros(len(boxes), bool))
        return found, iter(grids)

    def windows(self, grey: np.ndarray, sizes: Sizes) -> Iterator[Grid]:
        step, last = (max(int(size * ONE / self.box[0]), ONE // MAX_ENLARGEMENT) for size in sizes)
        while step <= last:
            octave, ratio = split_step(step)
            scale = (ratio << octave) / ONE
            rows, columns = (int(side / scale) - WINDOW + 2 * _OVERHANG + 1 for side in grey.shape)
            if min(rows, columns) < 1:
                return
            cells = (-_OVERHANG, -_OVERHANG, columns + WINDOW - 1, rows + WINDOW - 1)
            codes = _codes(grey, step, cells, self.planes)
            scores = np.empty((len(self.labels), rows, columns), np.float32)
            for top in range(0, rows, _BAND_ROWS):
                histograms = tile_histograms(codes[:, top : top + _BAND_ROWS + WINDOW - 1])
                _match(histograms, self.templates, scores[:, top : top + _BAND_ROWS])
            x, y = ((np.arange(count) + WINDOW / 2 - _OVERHANG) * scale for count in (columns, rows))
            heights = np.full(len(self.labels), self.box[1] * scale)
            yield Grid(scores, x, y, self.box[0] * scale, heights, list(range(len(self.labels))))
            step = next_step(step)


def _peaks(grid: Grid) -> np.ndarray:
    """Return a level's best local maxima."""
    best = grid.scores.max(axis=0)
    y, x = np.nonzero(best == cv2.dilate(best, np.ones((STRIDE + 1, STRIDE + 1), np.uint8)))
    order = np.argsort(-best[y, x], kind="stable")[: 1 + best.size * _PEAKS_PER_MEGAPIXEL // 10**6]
    y, x = y[order], x[order]
    sides = np.tile((grid.width, grid.heights[0]), (len(x), 1))
    peaks = np.empty(len(x), HIT)
    peaks["box"] = boxes_around(np.column_stack([grid.x[x], grid.y[y]]), sides)
    peaks["score"], peaks["label"] = best[y, x], grid.scores[:, y, x].argmax(axis=0)
    return peaks


def learn_histograms(
    examples: Iterable[tuple[np.ndarray, str, Sequence[float]]],
    span: float = WINDOW,
    planes: tuple[Plane, ...] = _DEFAULT_PLANES,
) -> HistogramMatcher:
    """Average the histograms of (grey image, label, box) examples. A box's longer side is `span` cells."""
    seen: dict[str, list[np.ndarray]] = {}
    shapes = []
    for grey, label, (x, y, width, height) in examples:
        scale = max(width, height) / span
        if scale * MAX_ENLARGEMENT < 1 or 2 * scale > min(grey.shape):
            continue
        left, top = (round(centre / scale - WINDOW / 2) for centre in (x + width / 2, y + height / 2))
        codes = _codes(grey, round(scale * ONE), (left, top, WINDOW, WINDOW), planes)
        seen.setdefault(label, []).append(tile_histograms(codes)[::STRIDE, ::STRIDE].copy())
        shapes.append((width / scale, height / scale))
    if not seen:
        raise ValueError("the training data holds no box that histograms can be learned from")
    labels = tuple(sorted(seen))
    templates = np.rint([np.mean(seen[label], axis=0) for label in labels]).astype(np.uint8)
    return HistogramMatcher(labels, templates, tuple(np.median(shapes, axis=0).tolist()), planes)
