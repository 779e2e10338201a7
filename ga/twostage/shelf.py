"""Decoded photos side by side in flat arrays, so that one kernel call can cut patches from all of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from bitspot.ga.sampling.crops import colour_of
from bitspot.ga.truth.photos import Photo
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
        self._photos, self._colour, self._threads = photos, colour, threads
        self._numbers = {label: number for number, label in enumerate(labels)}
        whole = np.array(thread_map(lambda photo: photo.read().shape[::-1], photos, threads))
        self._sizes = np.maximum(np.round(whole / shrink), 1).astype(int)
        self._scales = self._sizes / whole
        showing = [any(not box.ignore and box.label in self._numbers for box in one.boxes) for one in photos]
        self._showing, self._empty = np.flatnonzero(showing), np.flatnonzero(np.logical_not(showing))
        self.count = math.ceil(self._sizes.prod(axis=1).sum() * (4 / 3 + colour) / room)
        self._held: dict[int, Shelf] = {}

    def shelf(self, number: int) -> Shelf:
        if number not in self._held:
            self._held.clear()
            showing = self._showing[number % len(self._showing) :: self.count]
            chosen = np.concatenate([showing, self._empty[number :: self.count]])
            shelf = self._bare_shelf(chosen)
            thread_map(
                lambda place: self._fill(shelf, place, self._photos[chosen[place]]),
                range(len(chosen)),
                self._threads,
            )
            self._held[number] = shelf
        return self._held[number]

    def _bare_shelf(self, chosen: np.ndarray) -> Shelf:
        """Lay the shelf out first, so that the pixels are never held twice."""
        sizes, truths = self._sizes[chosen], [self._truth(*both) for both in enumerate(chosen.tolist())]
        octaves = sizes[:, None] >> np.arange(OCTAVES)[:, None]
        areas = octaves.prod(axis=2)
        layout = np.dstack([np.cumsum(areas).reshape(areas.shape) - areas, octaves])
        colour_starts = np.cumsum([0, *((sizes + 1) // 2).prod(axis=1) * self._colour])
        return Shelf(
            grey=padded(int(areas.sum())),
            layout=layout,
            depths=np.count_nonzero(areas, axis=1),
            colour=padded(int(colour_starts[-1]), np.uint32),
            colour_starts=colour_starts,
            truth=np.concatenate(truths),
            truth_starts=np.cumsum([0, *map(len, truths)]),
        )

    def _truth(self, place: int, index: int) -> np.ndarray:
        across, down = self._scales[index].tolist()
        rows = [
            (
                place,
                IGNORED if box.ignore else self._numbers[box.label],
                (box.x + box.width / 2) * across,
                (box.y + box.height / 2) * down,
                box.width * across,
                box.height * down,
            )
            for box in self._photos[index].boxes
            if box.label in self._numbers or (box.ignore and not box.label)
        ]
        return np.array(rows, TRUTH)

    def _fill(self, shelf: Shelf, place: int, photo: Photo) -> None:
        image, size = colour_of(photo) if self._colour else photo.read(), shelf.sizes[place].tolist()
        grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        octaves = build_octaves(
            cv2.resize(grey, size, interpolation=cv2.INTER_AREA), int(shelf.depths[place])
        )
        starts, widths, heights = shelf.layout[place].T
        length = widths @ heights
        shelf.grey[starts[0] :][:length] = octaves.pixels[:length]
        if self._colour:  # a scan does not filter colours either
            nearest = cv2.resize(image, size, interpolation=cv2.INTER_NEAREST_EXACT)
            even = cv2.cvtColor(nearest[::2, ::2], cv2.COLOR_BGR2BGRA).ravel().view(np.uint32)
            shelf.colour[shelf.colour_starts[place] :][: len(even)] = even
