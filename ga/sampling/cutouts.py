"""Cut a target's objects out of their photos, with the real pixels around them."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from bitspot.ga.targets import Target
from bitspot.ga.truth.photos import Box, Photo
from bitspot.lbp.pyramid import ONE, build_octaves, cut_patches
from bitspot.lbp.threads import thread_map

_COARSEST, _FINEST = 1.3, 2.6  # pixels per cell in a cut-out, unless the photo has fewer
_DRAWS_PER_PASS = 8  # about a run's rounds, so that streaming decodes each photo once more


class Cutouts(NamedTuple):
    pixels: np.ndarray  # (n, side, side) uint8
    centres: np.ndarray  # (n, 2) the object's x and y in its cut-out
    cell_sizes: np.ndarray  # pixels per cell
    flipped: np.ndarray  # bool: it is a partner, whose mirror image is the positive


class CutoutSource:
    """Holds all the cut-outs if they fit. If not, each draw cuts a new lot, so any object may be drawn."""

    def __init__(self, photos: Sequence[Photo], target: Target, threads: int, room: int) -> None:
        self._photos, self._target, self._threads = photos, target, threads
        self._side = math.ceil(_FINEST * math.hypot(*target.window.patch))
        labels = (target.label, *target.flipped)
        self._objects = [
            (index, box)
            for index, photo in enumerate(photos)
            for box in photo.boxes
            if not box.ignore and box.label in labels
        ]
        fitting = max(room // self._side**2, 1)
        self._lot = min(fitting, math.ceil(len(self) / _DRAWS_PER_PASS))
        self._all = self._cut(self._objects) if 0 < len(self) <= fitting else None

    def __len__(self) -> int:
        return len(self._objects)

    def draw(self, seed: Sequence[int]) -> Cutouts:
        if self._all is not None:
            return self._all
        # Whole photos, since decoding is the dear part. The last is cut short at a random object.
        rng = np.random.default_rng(seed)
        photo_ranks = rng.permutation(len(self._photos))[[index for index, _ in self._objects]]
        order = np.lexsort((rng.random(len(self)), photo_ranks))
        return self._cut([self._objects[index] for index in order[: self._lot]])

    def _cut(self, objects: Sequence[tuple[int, Box]]) -> Cutouts:
        side, count = self._side, len(objects)
        cutouts = Cutouts(
            np.empty((count, side, side), np.uint8),
            np.empty((count, 2)),
            np.empty(count),
            np.array([box.label != self._target.label for _, box in objects]),
        )

        def cut_photo(rows: list[int]) -> None:
            grey, places = self._photos[objects[rows[0]][0]].read(), []
            for row in rows:
                box = objects[row][1]
                cell = self._target.window.cell_size(box)
                octave = min(
                    max(math.floor(math.log2(cell / _COARSEST)), 0), min(grey.shape).bit_length() - 1
                )
                x, y = (box.x + box.width / 2) / 2**octave, (box.y + box.height / 2) / 2**octave
                left, top = round(x) - side // 2, round(y) - side // 2
                places.append((octave, ONE, left, top))
                cutouts.centres[row], cutouts.cell_sizes[row] = (x - left, y - top), cell / 2**octave
            octaves = build_octaves(grey, max(octave for octave, *_ in places) + 1)
            cutouts.pixels[rows] = cut_patches(octaves, np.array(places), side, side)

        by_photo = [list(rows) for _, rows in groupby(range(count), lambda row: objects[row][0])]
        thread_map(cut_photo, by_photo, self._threads)
        return cutouts
