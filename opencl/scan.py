"""Scan a frame's pyramid on the device, a bounded batch of tiles at a time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from bitspot.opencl.runtime import Kernel, Runtime

_TILE_COLUMNS, _TILE_ROWS = 256, 64  # in windows
_STRIDE = 384  # a tile, the widest window and its margins, and a vector's overrun
_BAND = 8
_STAGE = 8
_MOST_BYTES = 32 << 20  # in each of a workspace's two buffers
_MOST_WORKSPACES = 4

Levels = tuple[tuple[int, int, int, int], ...]  # octave, ratio, columns, rows


class Geometry(NamedTuple):
    window: tuple[int, int]
    overhang: tuple[int, int]
    reach: int


class _Workspace(NamedTuple):
    queue: cl.CommandQueue
    kernels: dict[str, Kernel]
    scratch: cl.Buffer
    hits: cl.Buffer


class DeviceScanner:
    """Safe across threads. No kernel depends on the model, so a new model compiles nothing."""

    def __init__(
        self,
        runtime: Runtime,
        geometry: Geometry,
        planes: np.ndarray,
        tables: Sequence[tuple[np.ndarray, np.ndarray]],
    ) -> None:
        """`planes` is (n, 4, 6) int32. A table is its rows of plane, x, y, word, and a bound for every 8."""
        self._runtime, self._geometry, self._smooths = runtime, geometry, bool(planes[..., 5].any())
        self._rows = _TILE_ROWS + geometry.window[1] - 1 + 2 * geometry.reach
        self._tile_bytes = (
            (2 + len(planes)) * self._rows * _STRIDE,
            8 * len(tables) * _TILE_COLUMNS * _TILE_ROWS,
        )
        limits = runtime.limits
        budget = min(_MOST_BYTES, limits.buffer_bytes, limits.memory_bytes // (4 * _MOST_WORKSPACES))
        self._batch = max(1, budget // max(self._tile_bytes))
        self._idle: list[_Workspace] = []
        self._seats = threading.Semaphore(_MOST_WORKSPACES)

        whole_stages = [np.pad(cells, ((0, -len(cells) % _STAGE), (0, 0))) for cells, _ in tables]
        plane, x, y, word = np.concatenate(whole_stages).astype(np.int32).T
        arrays = (
            (*geometry.window, geometry.reach, len(planes), len(tables), self._rows),
            planes,
            np.cumsum([0] + [len(bounds) for _, bounds in tables]),
            np.column_stack([(plane * self._rows + y) * _STRIDE + x, word]),
            np.concatenate([bounds for _, bounds in tables]),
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

    def hits(self, grey: np.ndarray, levels: Levels) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield batches of hits, in no order, as arrays of margin, level, row, column and table."""
        octaves, tiles, places = _layout(grey.shape, levels, self._geometry.overhang)
        with self._workspace() as workspace:
            pixels = self._octaves(workspace, grey, octaves)
            for first in range(0, len(tiles), self._batch):
                tile, place, table, margin = self._scan(
                    workspace, pixels, tiles[first : first + self._batch]
                ).T
                level, top, left = places[first:][tile].T
                yield margin, level, top + (place >> 8), left + (place & 255), table

    def _octaves(
        self, workspace: _Workspace, grey: np.ndarray, octaves: list[tuple[int, int, int]]
    ) -> cl.Buffer:
        offset, width, height = octaves[-1]
        pixels = self._runtime.empty(offset + width * height)
        cl.enqueue_copy(workspace.queue, pixels, np.ascontiguousarray(grey))
        for (source, stride, _), (target, _, rows) in pairwise(octaves):
            workspace.kernels["halve"](
                workspace.queue, (-(-rows // _BAND), 1), pixels, source, stride, target, rows
            )
        return pixels

    def _scan(self, workspace: _Workspace, pixels: cl.Buffer, tiles: np.ndarray) -> np.ndarray:
        queue, kernels, count = workspace.queue, workspace.kernels, np.zeros(1, np.int32)
        groups = (-(-self._rows // _BAND), len(tiles))
        common = (self._runtime.upload(tiles), self._shape, workspace.scratch)
        counter = self._runtime.upload(count)
        kernels["resample"](queue, groups, *common, pixels)
        if self._smooths:
            kernels["smooth"](queue, groups, *common)
        kernels["encode"](queue, groups, *common, self._planes)
        kernels["score"](queue, groups, *common, *self._tables, workspace.hits, counter)
        cl.enqueue_copy(queue, count, counter)
        hits = np.empty((count[0], 4), np.uint16)
        if len(hits):
            cl.enqueue_copy(queue, hits, workspace.hits)
        return hits


@lru_cache(256)
def _layout(
    shape: tuple[int, int], levels: Levels, overhang: tuple[int, int]
) -> tuple[list[tuple[int, int, int]], np.ndarray, np.ndarray]:
    """Return each octave's offset, width and height; the tiles; and each tile's level, row and column."""
    octaves, end = [], 0
    for octave in range(max(level[0] for level in levels) + 1):
        octaves.append((end, shape[1] >> octave, shape[0] >> octave))
        end += (shape[1] >> octave) * (shape[0] >> octave)
    tiles, places = [], []
    for level, (octave, ratio, columns, rows) in enumerate(levels):
        for y, x in product(range(0, rows, _TILE_ROWS), range(0, columns, _TILE_COLUMNS)):
            size = min(_TILE_COLUMNS, columns - x), min(_TILE_ROWS, rows - y)
            tiles.append((*octaves[octave], ratio, x - overhang[0], y - overhang[1], *size))
            places.append((level, y, x))
    return octaves, np.array(tiles, np.int32), np.array(places)
