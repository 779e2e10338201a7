"""Scan a frame at every scale on the CPU."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache

import numpy as np
from bitspot.detectors.grouping import Groups, group_hits
from bitspot.detectors.hits import best_hits, hit_capacity
from bitspot.detectors.levels import Level, Sizes, plan_levels
from bitspot.detectors.model import Model
from bitspot.detectors.scoring import (
    TILE_COLUMNS,
    TILE_ROWS,
    Program,
    Workspace,
    build_program,
    new_workspace,
    score_tiles,
)
from bitspot.lbp.pyramid import Octaves, build_octaves
from bitspot.lbp.threads import thread_map

_NO_SCORES = np.empty((0, 0, 0), np.uint16)


@lru_cache(256)
def _tiles(model: Model, levels: tuple[Level, ...]) -> tuple[np.ndarray, np.ndarray]:
    tiles = []
    for index, (octave, ratio, grids) in enumerate(levels):
        active = [(table, grid) for table, grid in zip(model.tables, grids, strict=True) if grid.columns]
        left, top = (-max(table.overhang[axis] for table, _ in active) for axis in (0, 1))
        right, bottom = (max(grid[axis] - table.overhang[axis] for table, grid in active) for axis in (0, 1))
        extra_x, extra_y = (max(table.window[axis] for table, _ in active) - 1 for axis in (0, 1))
        height = math.ceil((bottom - top) / math.ceil((bottom - top) / TILE_ROWS))
        for y in range(top, bottom, height):
            for x in range(left, right, TILE_COLUMNS):
                columns, rows = min(TILE_COLUMNS, right - x), min(height, bottom - y)
                tiles.append((index, octave, ratio, x, y, columns, rows, columns + extra_x, rows + extra_y))
    return np.array(tiles, np.int64), np.array([level.grids for level in levels], np.int64)


@lru_cache(256)
def _plan(model: Model, shape: tuple[int, ...], sizes: Sizes) -> tuple[Level, ...]:
    return plan_levels(model, shape, sizes)


def octaves_for(grey: np.ndarray, levels: tuple[Level, ...]) -> Octaves:
    return build_octaves(grey, levels[-1].octave + 1)


class Scanner:
    """Safe across threads and after a fork: each call borrows buffers that no other call holds."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._program = build_program(model)
        self._idle: list[tuple[Workspace, np.ndarray]] = []

    @cached_property
    def _dense_program(self) -> Program:
        return build_program(self.model, dense=True)

    @contextmanager
    def _buffers(self) -> Iterator[tuple[Workspace, np.ndarray]]:
        try:
            buffers = self._idle.pop()
        except IndexError:
            hits = np.empty(2 * len(self.model.tables) * TILE_COLUMNS * TILE_ROWS, np.int64)
            buffers = new_workspace(self.model), hits
        yield buffers
        self._idle.append(buffers)

    def levels(self, shape: tuple[int, ...], sizes: Sizes) -> tuple[Level, ...]:
        return _plan(self.model, shape, sizes)

    def detect(self, grey: np.ndarray, sizes: Sizes, threads: int = 1) -> Groups:
        """Return every group, whatever its score. `sizes` comes from `size_range`."""
        levels = self.levels(grey.shape, sizes)
        return group_hits(self.model, levels, self.hits(grey, levels, hit_capacity(grey.shape), threads))

    def hits(
        self, grey: np.ndarray, levels: tuple[Level, ...], capacity: int, threads: int = 1
    ) -> np.ndarray:
        """Return the best `capacity` hits, best first; `detectors.hits` has their format."""
        if not levels:
            return np.empty(0, np.int64)
        octaves, (tiles, grids) = octaves_for(grey, levels), _tiles(self.model, levels)
        shares = 1 if threads == 1 else min(12 * threads, len(tiles))
        parts = [np.ascontiguousarray(tiles[first::shares]) for first in range(shares)]
        found = thread_map(lambda part: self._hits_in(octaves, part, grids, capacity), parts, threads)
        return np.sort(best_hits(np.concatenate(found), capacity))

    def _hits_in(self, octaves: Octaves, tiles: np.ndarray, grids: np.ndarray, capacity: int) -> np.ndarray:
        found: list[np.ndarray] = []
        with self._buffers() as (workspace, hits):
            while len(tiles):
                done, count = score_tiles(self._program, *octaves, tiles, grids, workspace, hits, _NO_SCORES)
                tiles = tiles[done:]
                found.append(hits[:count].copy())
                if sum(map(len, found)) > 2 * capacity:
                    found = [best_hits(np.concatenate(found), capacity)]
        return np.concatenate(found)

    def score_maps(self, grey: np.ndarray, levels: tuple[Level, ...]) -> Iterator[np.ndarray]:
        """Yield each level's exact scores, with no early exit, as (tables, rows, columns) uint16."""
        if not levels:
            return
        octaves = octaves_for(grey, levels)
        for level in levels:
            scores = np.zeros((len(self.model.tables), level.rows, level.columns), np.uint16)
            with self._buffers() as (workspace, hits):
                score_tiles(
                    self._dense_program, *octaves, *_tiles(self.model, (level,)), workspace, hits, scores
                )
            yield scores
