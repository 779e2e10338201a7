"""Training's one memory budget, and the cache of decoded photos that has a share of it."""

from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import NamedTuple

import numpy as np
from bitspot.ga.truth.photos import Photo


class Memory(NamedTuple):
    """Bytes. Photos and cut-outs beyond their shares are read again when needed, and never left out."""

    total: int = 1600 << 20

    @property
    def photos(self) -> int:
        return self.total * 5 // 16

    @property
    def cutouts(self) -> int:
        return self.total * 3 // 16

    @property
    def samples(self) -> int:
        return self.total // 2

    def among(self, tables: int) -> "Memory":
        return Memory(self.total // tables)


class PhotoCache:
    """Keeps the pixels that are read first, while there is room. Callers must not write to them."""

    def __init__(self, room: int) -> None:
        self._room, self._lock = room, Lock()

    def holding(self, photo: Photo) -> Photo:
        colour = photo.read_colour and self._cached(photo.read_colour)
        return replace(photo, read=self._cached(photo.read), read_colour=colour)

    def _cached(self, read: Callable[[], np.ndarray]) -> Callable[[], np.ndarray]:
        held: list[np.ndarray] = []

        def read_once() -> np.ndarray:
            if held:
                return held[0]
            pixels = read()
            with self._lock:
                if not held and pixels.nbytes <= self._room:
                    self._room -= pixels.nbytes
                    held.append(pixels)
            return pixels

        return read_once
