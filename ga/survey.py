"""One pass over every photo, so that a damaged one ends a run before any work is done."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.threads import thread_map

THUMBNAIL = 16  # pixels a side
_COLOURFUL = 12  # levels between a pixel's channels; a grey picture saved as JPEG has fewer


class Glance(NamedTuple):
    """What is kept of one photo's pixels."""

    shape: tuple[int, int]  # height, width
    checksum: int
    thumbnail: np.ndarray  # (THUMBNAIL, THUMBNAIL) uint8
    colourful: bool


def survey(photos: Sequence[Photo], colour: bool, threads: int) -> list[Glance]:
    """Without `colour`, only the grey pixels are read."""

    def glance(photo: Photo) -> Glance:
        grey = photo.read()
        checksum, colourful = zlib.crc32(grey.tobytes()), False
        if colour and photo.read_colour:
            pixels = photo.read_colour()
            checksum = zlib.crc32(pixels.tobytes(), checksum)
            colourful = bool(np.ptp(pixels[::8, ::8, :3], axis=2).max() > _COLOURFUL)
        thumbnail = cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA)
        return Glance((grey.shape[0], grey.shape[1]), checksum, thumbnail, colourful)

    return thread_map(glance, photos, threads)
