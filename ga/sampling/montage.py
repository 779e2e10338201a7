"""Montages to mine: parts of the photos, randomly zoomed, flipped and degraded.

Small photos share a montage, since a scan of a few thousand windows is nearly all overhead.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.model import CELL
from bitspot.ga.sampling.camera import degraded
from bitspot.ga.targets import Target
from bitspot.ga.truth.geometry import corners_of, ignore_regions, object_boxes, sides_of
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.pyramid import ONE, level_pixels, split_step

_SIDE = 480  # px, at most
_TILES_PER_SIDE = 4
_ENLARGED_SHARE, _CLEAN_SHARE = 0.4, 0.3  # of montages


class Montage(NamedTuple):
    grey: np.ndarray
    tiles: int
    min_size: int  # the smallest object to scan it for
    objects: np.ndarray
    ignored: np.ndarray


class Montages:
    def __init__(self, photos: Sequence[Photo], target: Target) -> None:
        labels = (target.label, *target.partners)
        self._photos, self._window, self._augment = photos, target.window, target.augment
        self._objects = [object_boxes(photo.boxes, labels) for photo in photos]
        self._ignored = [ignore_regions(photo.boxes, labels) for photo in photos]

    def around(self, first: int, rng: np.random.Generator) -> Montage:
        """The `first` photo decides the zoom and the size of a tile, and random ones fill the others."""
        shape = self._photos[first].read().shape
        step, cell = self._zoom(shape, rng)
        scale = step / ONE
        width, height = (min(max(int(side / scale), 1), _SIDE) for side in shape[::-1])
        across, down = (min(_SIDE // side, _TILES_PER_SIDE) for side in (width, height))
        others = rng.integers(len(self._photos), size=across * down - 1).tolist()
        grey, objects, ignored = np.empty((down * height, across * width), np.uint8), [], []
        places = product(range(0, across * width, width), range(0, down * height, height))
        for index, (x, y), (right, lower) in zip(
            [first, *others], places, rng.random((len(others) + 1, 2)).tolist(), strict=True
        ):
            pixels = self._photos[index].read()
            if 2 * min(pixels.shape) < scale * min(width, height) + 4 * scale:  # it would be mostly padding
                index, pixels = first, self._photos[first].read()
            left = int(right * max(pixels.shape[1] // scale - width + 1, 0))
            top = int(lower * max(pixels.shape[0] // scale - height + 1, 0))
            grey[y : y + height, x : x + width] = level_pixels(pixels, step, (left, top, width, height))
            shift = (x - left, y - top, 0, 0)
            objects.append(self._objects[index] / scale + shift)
            if len(regions := self._ignored[index]):
                ignored.append(_clipped(regions / scale + shift, (x, y), (x + width, y + height)))
        boxes = np.concatenate(objects), np.concatenate([np.empty((0, 4)), *ignored])
        if rng.random() < 0.5:
            grey = grey[:, ::-1]
            for some in boxes:
                corners_of(some)[:, 0] = grey.shape[1] - (corners_of(some) + sides_of(some))[:, 0]
        if rng.random() >= _CLEAN_SHARE:
            grey = degraded(grey, self._augment, rng)
        min_size = min(math.ceil(max(cell / scale, 0.5) * self._window.box[0] / CELL), MAX_SIDE)
        return Montage(grey, across * down, min_size, *boxes)

    def _zoom(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[int, float]:
        """Return the step at which a photo is sampled, and its pixels per cell at the finest level."""
        cell = self._window.min_size / (self._window.box[0] / CELL) * 2 ** rng.uniform(-0.1, 0.1)
        if rng.random() < _ENLARGED_SHARE:  # parts of an object that is closer than any in the photos
            cell *= 2 ** rng.uniform(-1, 0)
        elif (octaves := math.log2(max(shape) / (_SIDE * cell))) > 0:
            cell *= 2 ** rng.uniform(0, octaves + 0.5)
        # A photo that is small beside the objects still has backgrounds to give.
        cell = min(cell, max(min(shape) / (2 * max(self._window.cells)), 1))
        scale = max(cell / rng.uniform(1, 1.5), min(cell, 1), 0.25)
        octave, ratio = split_step(max(int(min(scale, min(shape) / 2) * ONE), ONE // 4))
        return ratio << octave, cell


def _clipped(boxes: np.ndarray, low: tuple[int, int], high: tuple[int, int]) -> np.ndarray:
    starts, ends = (
        np.clip(corners, low, high) for corners in (corners_of(boxes), corners_of(boxes) + sides_of(boxes))
    )
    return np.hstack([starts, ends - starts])
