"""Decoded photos side by side in flat arrays, so that one kernel call can cut patches from all of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from bitspot.ga.sampling.crops import colour_of
from bitspot.ga.truth.photos import Box, Photo
from bitspot.lbp.buffers import padded
from bitspot.lbp.picture import Pixels
from bitspot.lbp.pyramid import build_octaves
from bitspot.lbp.threads import thread_map

IGNORED = -1  # the label of a region that is neither object nor background
OCTAVES = 12
TRUTH = np.dtype(
    [("photo", "i4"), ("label", "i4"), *((name, "f4") for name in ("x", "y", "width", "height"))]
)


class Shelf(NamedTuple):
    grey: np.ndarray  # every photo's octaves
    layout: np.ndarray  # (photos, OCTAVES, 3): offset in `grey`, width, height
    depths: np.ndarray  # the octaves that each photo has
    colour: np.ndarray  # every photo's even pixels, as BGRA in uint32; empty for grey training
    colour_starts: np.ndarray
    truth: np.ndarray  # TRUTH records, by photo; x and y are a box's centre
    truth_starts: np.ndarray

    @property
    def photos(self) -> int:
        return len(self.layout)

    @property
    def sizes(self) -> np.ndarray:
        """(photos, 2): width and height."""
        return self.layout[:, 0, 1:]

    @property
    def objects(self) -> np.ndarray:
        return self.truth[self.truth["label"] != IGNORED]

    def frame(self, photo: int) -> Pixels:
        """Return a photo's grey pixels, and colours that are right wherever a colour code reads them."""
        start, width, height = self.layout[photo, 0].tolist()
        grey = self.grey[start:][: width * height].reshape(height, width)
        if not len(self.colour):
            return Pixels(grey, None)
        even = (
            self.colour[slice(*self.colour_starts[photo : photo + 2])]
            .view(np.uint8)
            .reshape(-1, (width + 1) // 2, 4)
        )
        return Pixels(
            grey, cv2.resize(even, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[:height, :width]
        )


def balanced(objects: np.ndarray) -> np.ndarray:
    """Each object's chance of being drawn: rare labels get more than their share, but not an equal one."""
    weights = np.bincount(objects["label"])[objects["label"]] ** -0.5
    return weights / weights.sum()


class _Loaded(NamedTuple):
    grey: np.ndarray
    layout: np.ndarray
    colour: np.ndarray
    truth: np.ndarray


class Library:
    """Shares photos out among shelves that each fit in memory, and holds one at a time."""

    def __init__(
        self,
        photos: Sequence[Photo],
        labels: Sequence[str],
        shrink: float,
        colour: bool,
        room: int,
        threads: int,
    ) -> None:
        """Photos are made `shrink` times smaller. Every shelf gets photos with objects."""
        self._numbers = {label: number for number, label in enumerate(labels)}
        self._shrink, self._colour, self._threads = shrink, colour, threads
        pixels = sum(thread_map(lambda photo: photo.read().size, photos, threads)) / shrink**2
        self._showing = [photo for photo in photos if any(map(self._is_object, photo.boxes))]
        self._empty = [photo for photo in photos if not any(map(self._is_object, photo.boxes))]
        self.count = math.ceil(pixels * (4 / 3 + colour) / room)
        self._held: dict[int, Shelf] = {}

    def shelf(self, number: int) -> Shelf:
        if number not in self._held:
            self._held.clear()
            photos = (
                self._showing[number % len(self._showing) :: self.count] + self._empty[number :: self.count]
            )
            self._held[number] = _shelve(thread_map(self._load, photos, self._threads))
        return self._held[number]

    def _is_object(self, box: Box) -> bool:
        return not box.ignore and box.label in self._numbers

    def _load(self, photo: Photo) -> _Loaded:
        image = colour_of(photo) if self._colour else photo.read()
        whole = np.array(image.shape[1::-1])
        size = np.maximum(np.round(whole / self._shrink), 1).astype(int)
        grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        grey = cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_AREA)
        even = np.empty(0, np.uint32)
        if self._colour:  # a scan does not filter colours either
            nearest = cv2.resize(image, size.tolist(), interpolation=cv2.INTER_NEAREST_EXACT)
            even = cv2.cvtColor(nearest[::2, ::2], cv2.COLOR_BGR2BGRA).ravel().view(np.uint32)
        across, down = (size / whole).tolist()
        truth = [
            (
                0,
                IGNORED if box.ignore else self._numbers[box.label],
                (box.x + box.width / 2) * across,
                (box.y + box.height / 2) * down,
                box.width * across,
                box.height * down,
            )
            for box in photo.boxes
            if box.label in self._numbers or (box.ignore and not box.label)
        ]
        octaves = build_octaves(grey, min(int(size.min()).bit_length(), OCTAVES))
        return _Loaded(*octaves, even, np.array(truth, TRUTH))


def _shelve(loaded: list[_Loaded]) -> Shelf:
    greys, layouts, colours, truths = map(list, zip(*loaded, strict=True))
    loaded.clear()
    grey_starts, colour_starts, truth_starts = (
        np.cumsum([0, *map(len, parts)]) for parts in (greys, colours, truths)
    )
    layout, depths = np.zeros((len(layouts), OCTAVES, 3), np.int64), np.array(list(map(len, layouts)))
    for photo, own in enumerate(layouts):
        layout[photo, : len(own)] = own + np.array([grey_starts[photo], 0, 0])
        truths[photo]["photo"] = photo
    truth = np.concatenate(truths)
    return Shelf(_join(greys), layout, depths, _join(colours), colour_starts, truth, truth_starts)


def _join(parts: list[np.ndarray]) -> np.ndarray:
    """Free each part once it is copied, so that the pixels are never held twice."""
    joined = padded(end := sum(map(len, parts)), parts[0].dtype.type)
    while parts:
        part = parts.pop()
        joined[end - len(part) : end] = part
        end -= len(part)
    return joined
