"""The photos of one side of the validation split, decoded once where memory allows."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
from bitspot.ga.truth.photos import Box, Photo
from bitspot.lbp.threads import thread_map

_VALIDATION_SHARE = 0.15
_MOST_VALIDATION_PHOTOS = 800
_SHEET_SIDE = 4  # crops
_LARGEST_CROP = 200


class Scenes:
    def __init__(self, photos: Sequence[Photo], cache_bytes: int) -> None:
        self.photos = list(photos)
        self._room = cache_bytes
        self._cache: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.photos)

    def grey(self, index: int) -> np.ndarray:
        grey = self._cache.get(index)
        if grey is None:
            grey = self.photos[index].read()
            if grey.size <= self._room:
                self._room -= grey.size
                self._cache[index] = grey
        return grey

    def preload(self, threads: int, should_stop: Callable[[], bool]) -> None:
        """Decode every photo, so that a damaged one ends a run before any work is done."""
        thread_map(lambda index: should_stop() or self.grey(index).size, range(len(self)), threads)


def split_photos(photos: Sequence[Photo], labels: Sequence[str]) -> tuple[list[Photo], list[Photo]]:
    """Return photos to train on and photos to validate on. No label loses its last training photo.

    The split does not follow the seed, so that runs with different settings can be compared.
    """
    kinds: dict[frozenset[str], list[Photo]] = {}
    for photo in photos:
        present = frozenset(box.label for box in photo.boxes if not box.ignore and box.label in labels)
        kinds.setdefault(present, []).append(photo)
    share = min(_VALIDATION_SHARE, _MOST_VALIDATION_PHOTOS / max(len(photos), 1))
    rng, training, validation = np.random.RandomState(0), [], []
    for alike in kinds.values():
        held_out = max(round(share * len(alike)), len(alike) >= 4)
        order = rng.permutation(len(alike))
        validation += [alike[index] for index in order[:held_out]]
        training += [alike[index] for index in order[held_out:]]
    return training, validation


def tile_crops(photos: Sequence[Photo], threads: int) -> list[Photo]:
    """Lay crops side by side on sheets, so that windows between and inside them can serve as negatives."""
    objects = [photo.boxes[0] for photo in photos if photo.crop and photo.boxes]
    if not objects:
        return list(photos)
    size = np.median([(box.width, box.height) for box in objects], axis=0)
    width, height = np.maximum(np.round(size * min(1, _LARGEST_CROP / size.max())), 1).astype(int).tolist()

    def fits(photo: Photo) -> bool:  # a far larger "negative crop" is a scene
        return photo.crop and (bool(photo.boxes) or photo.read().size < 4 * size.prod())

    fitting = thread_map(fits, photos, threads)
    crops = [photo for photo, fit in zip(photos, fitting, strict=True) if fit]
    crops = [crops[index] for index in np.random.RandomState(0).permutation(len(crops))]
    result = [photo for photo, fit in zip(photos, fitting, strict=True) if not fit]
    for first in range(0, len(crops), _SHEET_SIDE**2):
        group = crops[first : first + _SHEET_SIDE**2]
        across = math.ceil(math.sqrt(len(group)))
        boxes = tuple(
            Box(crop.boxes[0].label, index % across * width, index // across * height, width, height)
            for index, crop in enumerate(group)
            if crop.boxes
        )
        result.append(
            Photo(f"sheet of {group[0].name}", partial(_sheet, group, across, width, height), boxes)
        )
    return result


def _sheet(crops: Sequence[Photo], across: int, width: int, height: int) -> np.ndarray:
    tiles = [cv2.resize(crop.read(), (width, height), interpolation=cv2.INTER_AREA) for crop in crops]
    tiles += [np.full((height, width), 128, np.uint8)] * (-len(tiles) % across)
    return np.block([tiles[first : first + across] for first in range(0, len(tiles), across)])
