"""What a code plane is, and the named ones."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

MAX_OFFSET = 4
MAX_COLOUR_WEIGHT = 32


class Comparison(NamedTuple):
    """One bit: `pixel[a] - pixel[b] > threshold`, where a and b are offsets from the cell."""

    ax: int
    ay: int
    bx: int
    by: int
    threshold: int

    def mirrored(self) -> "Comparison":
        return self._replace(ax=-self.ax, bx=-self.bx)


class Plane(NamedTuple):
    comparisons: tuple[Comparison, ...]  # four, lowest bit first
    smooth: bool = False  # compare on the 3×3-smoothed copy

    @property
    def reach(self) -> int:
        """How far from its cell a code reads."""
        return max(abs(offset) for bit in self.comparisons for offset in bit[:4]) + self.smooth

    def mirrored(self) -> "Plane":
        return Plane(tuple(bit.mirrored() for bit in self.comparisons), self.smooth)


class ColourTest(NamedTuple):
    """One bit: `red * R + green * G + blue * B > threshold`."""

    red: int
    green: int
    blue: int
    threshold: int


class ColourPlane(NamedTuple):
    """A code of one pixel's colour, which is not filtered."""

    tests: tuple[ColourTest, ...]  # four, lowest bit first

    @property
    def reach(self) -> int:
        return 0

    def mirrored(self) -> "ColourPlane":
        return self


AnyPlane = Plane | ColourPlane


def reach(planes: Iterable[AnyPlane]) -> int:
    return max((plane.reach for plane in planes), default=0)


def plane_array(planes: Sequence[Plane]) -> np.ndarray:
    """Return (planes, 4, 6) int32 for kernels: each comparison's fields, then the smoothing flag."""
    rows = [(*bit, plane.smooth) for plane in planes for bit in plane.comparisons]
    return np.array(rows, np.int32).reshape(-1, 4, 6)


_CROSS = ((0, -1), (1, 0), (0, 1), (-1, 0))
_DIAGONALS = ((1, -1), (1, 1), (-1, 1), (-1, -1))


def _darker(
    around: Iterable[tuple[int, int]], threshold: int, distance: int = 1, smooth: bool = False
) -> Plane:
    """The cell is darker than each of its neighbours."""
    return Plane(tuple(Comparison(x * distance, y * distance, 0, 0, threshold) for x, y in around), smooth)


def _brighter(
    around: Iterable[tuple[int, int]], threshold: int, distance: int = 1, smooth: bool = False
) -> Plane:
    return Plane(tuple(Comparison(0, 0, x * distance, y * distance, threshold) for x, y in around), smooth)


def _across(around: Iterable[tuple[int, int]], threshold: int) -> Plane:
    """Each neighbour is brighter than the one opposite."""
    return Plane(tuple(Comparison(x, y, -x, -y, threshold) for x, y in around))


NAMED_PLANES = {
    "lbp4": _darker(_CROSS, 0),
    "lbp4-diagonal": _darker(_DIAGONALS, 0),
    "cs-lbp": _across(((0, -1), (1, -1), (1, 0), (1, 1)), 3),
    "dd": _across(_CROSS, 14),
    "dd-diagonal": _across(_DIAGONALS, 6),
    "bright": _brighter(_CROSS, 3),
    "bright-diagonal": _brighter(_DIAGONALS, 8),
    "bright-ring": _brighter(_CROSS, 3, distance=2),
    "bright-wide": _brighter(_DIAGONALS, 8, distance=3, smooth=True),
    "dark": _darker(_CROSS, 8),
    "dark-wide": _darker(_CROSS, 0, distance=3, smooth=True),
}
# In the order in which greedy selection, by held-out loss on eyes and faces, added them.
DEFAULT_CODES = ("bright", "lbp4-diagonal", "bright-wide", "lbp4", "bright-diagonal", "bright-ring")


def named_planes(names: Iterable[str]) -> tuple[Plane, ...]:
    wanted = dict.fromkeys(name.strip().lower() for name in names if name.strip())
    if unknown := [name for name in wanted if name not in NAMED_PLANES]:
        raise ValueError(f"no code is named {unknown[0]!r}; choose from {', '.join(NAMED_PLANES)}")
    if not wanted:
        raise ValueError(f"name at least one code: {', '.join(NAMED_PLANES)}")
    return tuple(NAMED_PLANES[name] for name in wanted)
