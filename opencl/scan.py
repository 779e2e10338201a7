"""Scan a frame's pyramid on the device, a bounded batch of tiles at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from bitspot.opencl.runtime import Kernel, Runtime

TILE_COLUMNS, TILE_ROWS = 256, 64  # in windows
_STRIDE = 384  # a tile, the widest window and its margins, and a vector's overrun
_BAND = 8
_MOST_BYTES = 32 << 20  # in each of a workspace's two buffers
_MOST_WORKSPACES = 4

# As `Tile` in scan.cl. `offset`, `width` and `height` are its octave's. Bit i of `tables` says that table i
# scans it. It has `columns` × `rows` windows, and the first one's corner in the level is at `left`, `top`.
TILE = np.dtype(
    [
        *((name, np.int32) for name in ("level", "offset", "width", "height", "ratio", "step")),
        *((name, np.uint32) for name in ("frame_width", "frame_height", "tables")),
        *((name, np.int32) for name in ("left", "top", "columns", "rows")),
    ]
)


class Tables(NamedTuple):
    """Each is padded to whole stages of eight cells."""

    shapes: np.ndarray  # a row per table: window width and height, overhang x and y, first and end stage
    places: np.ndarray  # (3, cells): plane, x, y
    words: np.ndarray
    bounds: np.ndarray  # for each stage


class _Workspace(NamedTuple):
    queue: cl.CommandQueue
    kernels: dict[str, Kernel]
    scratch: cl.Buffer
    hits: cl.Buffer


class DeviceScanner:
    """Safe across threads. No kernel depends on the model, so a new model compiles nothing."""

    def __init__(
        self, runtime: Runtime, planes: np.ndarray, colour: bool, reach: int, tables: Tables
    ) -> None:
        """`planes` is (n, 4, 6) int32, the grey ones. With `colour`, two colour planes follow them."""
        self._runtime, self._smooths, self._colour = runtime, bool(planes[..., 5].any()), colour
        window, self._overhangs = tables.shapes[:, :2].max(axis=0).tolist(), tables.shapes[:, 2:4]
        self._rows, images = TILE_ROWS + window[1] - 1 + 2 * reach, 2 + len(planes) + 2 * colour
        self._tile_bytes = (images * self._rows * _STRIDE, 8 * len(tables.shapes) * TILE_COLUMNS * TILE_ROWS)
        limits = runtime.limits
        budget = min(_MOST_BYTES, limits.buffer_bytes, limits.memory_bytes // (4 * _MOST_WORKSPACES))
        self._batch = max(1, budget // max(self._tile_bytes))
        self._idle: list[_Workspace] = []
        self._seats = threading.Semaphore(_MOST_WORKSPACES)

        plane, x, y = tables.places
        arrays = (
            (*window, reach, len(planes), images, len(tables.shapes), self._rows),
            np.append(planes, 0),  # a buffer may not be empty
            tables.shapes,
            np.column_stack([(plane * self._rows + y) * _STRIDE + x, tables.words]),
            tables.bounds,
        )
        with runtime.working():
            self._shape, self._planes, *self._tables = (runtime.upload(np.array(a, np.int32)) for a in arrays)

    @contextmanager
    def _workspace(self) -> Iterator[_Workspace]:
        runtime = self._runtime
        with runtime.working(), self._seats:
            try:
                workspace = self._idle.pop()
            except IndexError:
                lanes = 16 if runtime.limits.group == 1 else 4
                kernels = runtime.kernels("scan.cl", LANES=lanes, STRIDE=_STRIDE, BAND=_BAND)
                buffers = (runtime.empty(self._batch * size) for size in self._tile_bytes)
                workspace = _Workspace(runtime.queue(), kernels, *buffers)
            yield workspace
            self._idle.append(workspace)

    def hits(
        self, octaves: np.ndarray, colours: np.ndarray, tiles: np.ndarray
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield batches of hits, in no order, as arrays of margin, level, row, column and table.

        `octaves` and `colours` are a frame's flat grey pixels and packed colour codes.
        """
        with self._workspace() as workspace:
            frame = self._send(workspace, octaves), self._send(workspace, colours) if self._colour else None
            for first in range(0, len(tiles), self._batch):
                batch = tiles[first : first + self._batch]
                index, place, table, margin = self._scan(workspace, *frame, batch).T
                level, left, top = (batch[field][index] for field in ("level", "left", "top"))
                overhang_x, overhang_y = self._overhangs[table].T
                yield margin, level, top + overhang_y + (place >> 8), left + overhang_x + (place & 255), table

    def _send(self, workspace: _Workspace, array: np.ndarray) -> cl.Buffer:
        buffer = self._runtime.empty(array.nbytes)
        cl.enqueue_copy(workspace.queue, buffer, array)
        return buffer

    def _scan(
        self, workspace: _Workspace, pixels: cl.Buffer, colours: cl.Buffer | None, tiles: np.ndarray
    ) -> np.ndarray:
        queue, kernels, count = workspace.queue, workspace.kernels, np.zeros(1, np.int32)
        groups = (-(-self._rows // _BAND), len(tiles))
        common = (self._runtime.upload(tiles), self._shape, workspace.scratch)
        counter = self._runtime.upload(count)
        kernels["resample"](queue, groups, *common, pixels)
        if self._smooths:
            kernels["smooth"](queue, groups, *common)
        if colours is not None:
            kernels["sample_colours"](queue, groups, *common, colours)
        kernels["encode"](queue, groups, *common, self._planes)
        kernels["score"](queue, groups, *common, *self._tables, workspace.hits, counter)
        cl.enqueue_copy(queue, count, counter)
        hits = np.empty((count[0], 4), np.uint16)
        if len(hits):
            cl.enqueue_copy(queue, hits, workspace.hits)
        return hits
