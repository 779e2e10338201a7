"""A detector as data: code planes, labels, and the bit tables that find them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from bitspot.detectors.calibration import Calibration, Confidence
from bitspot.detectors.look import Look
from bitspot.lbp.planes import MAX_COLOUR_WEIGHT, MAX_OFFSET, AnyPlane, ColourPlane, Plane, reach

STAGE = 8  # cells between early-exit checks
CELL = 256  # box sizes are in 1/256 of a cell
MIN_WINDOW, MAX_WINDOW = 4, 64
MAX_PLANES = 32
MAX_COLOUR_PLANES = 2  # their codes share a byte
MAX_TABLES = 32
MAX_LABELS = 255
MAX_LEVEL_STRIDE = 3
MAX_CELLS = 32760  # a score has 15 bits


def stage_count(cells: int) -> int:
    return -(-cells // STAGE)


def spread(words: np.ndarray) -> np.ndarray:
    """Turn 16-bit words into 16 bytes each, the vote for every code: a byte-shuffle table."""
    as_bytes = np.ascontiguousarray(words, "<u2")[..., None].view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, bitorder="little")


@dataclass(frozen=True, eq=False)
class Label:
    """A kind of object. Its calibration counts only its own false boxes."""

    name: str
    rivals: int = 0  # labels with the same number exclude each other
    calibration: Calibration | None = None
    threshold: int | None = None  # the default lowest score; None keeps to DEFAULT_FALSE_ALARMS
    grey_calibration: Calibration | None = None  # this pair serves when a colour model meets a grey frame
    grey_threshold: int | None = None
    confidence: Confidence | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """A window's score is the sum over cells of `word >> code & 1`."""

    label: int  # an index into the model's labels
    window: tuple[int, int]  # width and height in cells
    overhang: tuple[int, int]  # cells by which a window may leave the frame, sideways and vertically
    box: tuple[int, int]  # width and height in 1/CELL cells; an object's box is centred in its window
    min_size: int  # the default smallest width of a box, in pixels
    cells: np.ndarray  # (n, 4) uint16: plane, x, y, word; in the order of scoring
    bounds: np.ndarray  # a window stops when its score after STAGE * (i + 1) cells is under bounds[i]
    usual_sizes: tuple[int, int] | None = None  # widths in pixels; hits outside them weigh less in grouping

    @property
    def floor(self) -> int:
        """The lowest score of a hit."""
        return int(self.bounds[-1])

    @property
    def smallest_size(self) -> int:
        """The smallest object that can be scanned for: the image is enlarged at most four times."""
        return -(-self.box[0] // (4 * CELL))


@dataclass(frozen=True, eq=False)
class Model:
    planes: tuple[AnyPlane, ...]
    labels: tuple[Label, ...]
    tables: tuple[Table, ...]
    level_stride: int = 1  # 2 or 3 scans every second or third level of the pyramid
    look: Look | None = None  # the second look; with one, tables only propose candidates
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Kernels check no bounds, so no model may exist that would lead them astray."""
        _require(1 <= len(self.planes) <= MAX_PLANES, f"a model has 1 to {MAX_PLANES} planes")
        _require(1 <= len(self.labels) <= MAX_LABELS, f"a model has 1 to {MAX_LABELS} labels")
        _require(1 <= len(self.tables) <= MAX_TABLES, f"a model has 1 to {MAX_TABLES} tables")
        _require(1 <= self.level_stride <= MAX_LEVEL_STRIDE, "the level stride is out of range")
        _require(
            len(self.colour_planes) <= MAX_COLOUR_PLANES,
            f"a model has at most {MAX_COLOUR_PLANES} colour planes",
        )
        for plane in self.planes:
            _check_plane(plane)
        if self.look:
            if fault := self.look.fault(len(self.colour_planes), len(self.labels)):
                raise ValueError(fault)
            for plane in self.look.planes:
                _check_plane(plane)
        for table in self.tables:
            _check_table(table, len(self.planes), len(self.labels))
        for index, label in enumerate(self.labels):
            _require(0 <= label.rivals < MAX_LABELS, "a rival group is out of range")
            _require(len(self.tables_of(index)) > 0, f"no table finds the label {label.name!r}")
            for threshold in (label.threshold, label.grey_threshold):
                _require(threshold is None or abs(threshold) < 1 << 31, "a threshold is out of range")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.labels)

    def tables_of(self, label: int) -> list[int]:
        """The indices of the tables whose hits can end as boxes of this label."""
        return [i for i, table in enumerate(self.tables) if self.look is not None or table.label == label]

    @property
    def colour_planes(self) -> tuple[ColourPlane, ...]:
        return tuple(plane for plane in self.planes if isinstance(plane, ColourPlane))

    @property
    def grey_planes(self) -> tuple[Plane, ...]:
        return tuple(plane for plane in self.planes if isinstance(plane, Plane))

    @property
    def table_bytes(self) -> int:
        return sum(2 * len(table.cells) for table in self.tables)

    @property
    def reach(self) -> int:
        """The pixels that codes read around a window."""
        return reach(self.planes)

    @property
    def min_size(self) -> int:
        """The smallest object that any table scans for by default, in pixels."""
        return min(table.min_size for table in self.tables)

    @property
    def smallest_size(self) -> int:
        """The smallest object that any table can scan for."""
        return min(table.smallest_size for table in self.tables)


def _check_plane(plane: AnyPlane) -> None:
    _require(len(plane[0]) == 4, "a code has four bits")
    if isinstance(plane, ColourPlane):
        # A weighted sum and its threshold then fit 16 signed bits.
        sound = all(
            max(map(abs, weights)) <= MAX_COLOUR_WEIGHT and abs(threshold) <= 3 * 255 * MAX_COLOUR_WEIGHT
            for *weights, threshold in plane.tests
        )
    else:
        sound = all(
            max(map(abs, offsets)) <= MAX_OFFSET and 0 <= threshold < 255
            for *offsets, threshold in plane.comparisons
        )
    _require(sound, "a code is out of range")


def _check_table(table: Table, planes: int, labels: int) -> None:
    check_window(table.window)
    count, (width, height), largest = len(table.cells), table.box, 4 * MAX_WINDOW * CELL
    sides = zip(table.overhang, table.window, strict=True)
    _require(0 <= table.label < labels, "a table's label is out of range")
    _require(all(0 <= cells < side for cells, side in sides), "the overhang exceeds the window")
    _require(CELL <= width <= largest, "the box width is out of range")
    _require(CELL // 4 <= height <= largest, "the box height is out of range")
    _require(table.smallest_size <= table.min_size <= 65535, "the default size is out of range")
    _require(1 <= count <= MAX_CELLS, f"a table has 1 to {MAX_CELLS:,} cells")
    places = table.cells[:, :3]
    _require(((places >= 0) & (places < (planes, *table.window))).all(), "a cell is outside the window")
    _require(table.bounds.shape == (stage_count(count),), "the bounds do not match the cells")
    _require(((table.bounds >= 0) & (table.bounds <= count + 1)).all(), "a bound is out of range")
    low, high = (1, 1) if table.usual_sizes is None else table.usual_sizes
    _require(1 <= low <= high <= 65535, "the usual sizes are out of range")


def check_window(window: tuple[int, int]) -> None:
    width, height = window
    _require(
        min(window) >= MIN_WINDOW and max(window) <= MAX_WINDOW,
        f"a window has {MIN_WINDOW} to {MAX_WINDOW} cells a side, not {width}x{height}",
    )


def _require(condition: bool | np.bool_, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)
