"""Lay crops side by side on sheets, so that windows between and inside them can serve as negatives."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np
from bitspot.ga.truth.photos import Box, Photo
from bitspot.lbp.threads import thread_map

LARGEST_CROP = 200  # px; larger ones are shrunk
_SHEET_SIDE = 4  # crops


def tile_crops(photos: Sequence[Photo], threads: int) -> list[Photo]:
    """Each label has its own sheets, since its crops have their own shape. Other photos stay as they are."""
    by_label: dict[str, list[Photo]] = {}
    for photo in photos:
        if photo.crop and photo.boxes:
            by_label.setdefault(photo.boxes[0].label, []).append(photo)
    if not by_label:
        return list(photos)
    sizes = [
        np.median([(crop.boxes[0].width, crop.boxes[0].height) for crop in crops], axis=0)
        for crops in by_label.values()
    ]
    largest = 4 * max(size.prod() for size in sizes)  # a far larger "negative crop" is a scene
    others = [photo for photo in photos if not (photo.crop and photo.boxes)]
    small = thread_map(lambda photo: photo.crop and photo.read().size < largest, others, threads)
    empty = [photo for photo, fits in zip(others, small, strict=True) if fits]
    result = [photo for photo, fits in zip(others, small, strict=True) if not fits]
    for number, (crops, size) in enumerate(zip(by_label.values(), sizes, strict=True)):
        result += _sheets(crops + empty[number :: len(by_label)], size * min(1, LARGEST_CROP / size.max()))
    return result


def _sheets(crops: Sequence[Photo], size: np.ndarray) -> Iterator[Photo]:
    width, height = np.maximum(np.round(size), 1).astype(int).tolist()
    crops = [crops[index] for index in np.random.RandomState(0).permutation(len(crops))]
    for first in range(0, len(crops), _SHEET_SIDE**2):
        group = crops[first : first + _SHEET_SIDE**2]
        across = math.ceil(math.sqrt(len(group)))
        boxes = tuple(
            Box(crop.boxes[0].label, index % across * width, index // across * height, width, height)
            for index, crop in enumerate(group)
            if crop.boxes
        )
        colour = [partial(colour_of, crop) for crop in group]
        yield Photo(
            f"sheet of {group[0].name}",
            partial(_sheet, [crop.read for crop in group], across, (width, height)),
            boxes,
            read_colour=partial(_sheet, colour, across, (width, height)),
        )


def colour_of(photo: Photo) -> np.ndarray:
    """Return BGR pixels, even of a grey photo."""
    return photo.read_colour() if photo.read_colour else cv2.cvtColor(photo.read(), cv2.COLOR_GRAY2BGR)


def _sheet(readers: Sequence[Callable[[], np.ndarray]], across: int, size: tuple[int, int]) -> np.ndarray:
    tiles = [cv2.resize(read(), size, interpolation=cv2.INTER_AREA) for read in readers]
    tiles += [np.full_like(tiles[0], 128)] * (-len(tiles) % across)
    return np.vstack([np.hstack(tiles[first : first + across]) for first in range(0, len(tiles), across)])
