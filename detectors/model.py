"""A detector as data: code planes, and one bit table a label."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bitspot.detectors.calibration import Calibration
from bitspot.lbp.planes import MAX_OFFSET, Plane, reach

STAGE = 8  # cells between early-exit checks
CELL = 256  # box sizes are in 1/256 of a cell
MIN_WINDOW, MAX_WINDOW = 4, 64
MAX_PLANES = 32
MAX_TABLES = 32
MAX_CELLS = 32760  # a score has 15 bits


def stage_count(cells: int) -> int:
    return -(-cells // STAGE)


def spread(words: np.ndarray) -> np.ndarray:
    """Turn 16-bit words into 16 bytes each, the vote for every code: a byte-shuffle table."""
    as_bytes = np.ascontiguousarray(words, "<u2")[..., None].view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, bitorder="little")


@dataclass(frozen=True, eq=False)
class Table:
    """A window's score is the sum over cells of `word >> code & 1`."""

    label: str
    cells: np.ndarray  # (n, 4) uint16: plane, x, y, word; in the order of scoring
    bounds: np.ndarray  # a window stops when its score after STAGE * (i + 1) cells is under bounds[i]
    box_height: int  # in 1/CELL cells
    rivals: int = 0  # tables with the same number exclude each other in grouping
    usual_sizes: tuple[int, int] | None = None  # widths in pixels; hits outside them weigh less in grouping

    @property
    def floor(self) -> int:
        """The lowest score of a hit."""
        return int(self.bounds[-1])


@dataclass(frozen=True, eq=False)
class Model:
    window: tuple[int, int]  # width and height in cells
    box_width: int  # in 1/CELL cells; an object's box is centred in its window
    overhang: tuple[int, int]  # cells by which a window may leave the frame, sideways and vertically
    min_size: int  # the default smallest object, in pixels
    planes: tuple[Plane, ...]
    tables: tuple[Table, ...]
    calibration: Calibration | None = None
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Kernels check no bounds, so no model may exist that would lead them astray."""
        check_window(self.window)
        sides = zip(self.overhang, self.window, strict=True)
        _require(all(0 <= cells < side for cells, side in sides), "the overhang exceeds the window")
        _require(CELL <= self.box_width <= 4 * MAX_WINDOW * CELL, "the box width is out of range")
        _require(self.smallest_size <= self.min_size <= 65535, "the default size is out of range")
        _require(1 <= len(self.planes) <= MAX_PLANES, f"a model has 1 to {MAX_PLANES} planes")
        _require(1 <= len(self.tables) <= MAX_TABLES, f"a model has 1 to {MAX_TABLES} labels")
        for plane in self.planes:
            _require(len(plane.comparisons) == 4, "a code has four bits")
            for *offsets, threshold in plane.comparisons:
                _require(
                    max(map(abs, offsets)) <= MAX_OFFSET and 0 <= threshold < 255, "a code is out of range"
                )
        for table in self.tables:
            count = len(table.cells)
            _require(1 <= count <= MAX_CELLS, f"a table has 1 to {MAX_CELLS:,} cells")
            _require(
                (table.cells[:, :3] < (len(self.planes), *self.window)).all(), "a cell is outside the window"
            )
            _require(table.bounds.shape == (stage_count(count),), "the bounds do not match the cells")
            _require(((table.bounds >= 0) & (table.bounds <= count + 1)).all(), "a bound is out of range")
            _require(CELL // 4 <= table.box_height <= 4 * MAX_WINDOW * CELL, "the box height is out of range")
            _require(0 <= table.rivals < MAX_TABLES, "a rival group is out of range")
            low, high = (1, 1) if table.usual_sizes is None else table.usual_sizes
            _require(1 <= low <= high <= 65535, "the usual sizes are out of range")

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(table.label for table in self.tables)

    @property
    def table_bytes(self) -> int:
        return sum(2 * len(table.cells) for table in self.tables)

    @property
    def reach(self) -> int:
        """The pixels that codes read around a window."""
        return reach(self.planes)

    @property
    def smallest_size(self) -> int:
        """The smallest object that can be scanned for: the image is enlarged at most four times."""
        return -(-self.box_width // (4 * CELL))


def check_window(window: tuple[int, int]) -> None:
    width, height = window
    _require(
        min(window) >= MIN_WINDOW and max(window) <= MAX_WINDOW,
        f"a window has {MIN_WINDOW} to {MAX_WINDOW} cells a side, not {width}x{height}",
    )


def _require(condition: bool | np.bool_, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)
