"""Scan a frame at every scale on the CPU."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache

import numpy as np
from bitspot.detectors.calibration import REFERENCE_FRAME
from bitspot.detectors.grouping import Groups, group_hits
from bitspot.detectors.hits import best_hits, hit_capacity
from bitspot.detectors.levels import Level, object_size, plan_levels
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
def _tiles(levels: tuple[Level, ...]) -> np.ndarray:
    tiles = []
    for index, (octave, ratio, columns, rows) in enumerate(levels):
        height = math.ceil(rows / math.ceil(rows / TILE_ROWS))
        tiles += [
            (index, octave, ratio, x, y, min(TILE_COLUMNS, columns - x), min(height, rows - y))
            for y in range(0, rows, height)
            for x in range(0, columns, TILE_COLUMNS)
        ]
    return np.array(tiles, np.int64)


@lru_cache(256)
def _plan(model: Model, shape: tuple[int, ...], sizes: tuple[int, int]) -> tuple[Level, ...]:
    return plan_levels(model, shape, sizes)


@lru_cache(256)
def threshold_for(model: Model, false_alarms: float, sizes: tuple[int, int]) -> int:
    """Return the lowest group score to keep, for this many false boxes on a 640×480 frame."""
    if not 0 < false_alarms < math.inf:
        raise ValueError(f"false alarms must be a number above 0, not {false_alarms}")
    if model.calibration is None:
        raise ValueError("this model is not calibrated; give a threshold instead of false alarms")
    levels = plan_levels(model, REFERENCE_FRAME, sizes)
    probes = [(object_size(model, level), level.columns * level.rows) for level in levels]
    span = 1 + int(math.log(sizes[1] / sizes[0], 1.1))
    # Objects too large for the reference frame count as one probe.
    return model.calibration.threshold(false_alarms, probes or [(sizes[0], 1)], span)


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

    def levels(self, shape: tuple[int, ...], sizes: tuple[int, int]) -> tuple[Level, ...]:
        return _plan(self.model, shape, sizes)

    def detect(self, grey: np.ndarray, sizes: tuple[int, int], threads: int = 1) -> Groups:
        """Return every group, whatever its score. `sizes` comes from `size_range`."""
        levels = self.levels(grey.shape, sizes)
        return group_hits(self.model, levels, self.hits(grey, levels, hit_capacity(grey.shape), threads))

    def hits(
        self, grey: np.ndarray, levels: tuple[Level, ...], capacity: int, threads: int = 1
    ) -> np.ndarray:
        """Return the best `capacity` hits, best first; `detectors.hits` has their format."""
        if not levels:
            return np.empty(0, np.int64)
        octaves, tiles = octaves_for(grey, levels), _tiles(levels)
        shares = 1 if threads == 1 else min(12 * threads, len(tiles))
        parts = [np.ascontiguousarray(tiles[first::shares]) for first in range(shares)]
        found = thread_map(lambda part: self._hits_in(octaves, part, capacity), parts, threads)
        return np.sort(best_hits(np.concatenate(found), capacity))

    def _hits_in(self, octaves: Octaves, tiles: np.ndarray, capacity: int) -> np.ndarray:
        found: list[np.ndarray] = []
        with self._buffers() as (workspace, hits):
            while len(tiles):
                done, count = score_tiles(self._program, *octaves, tiles, workspace, hits, _NO_SCORES)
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
            scores = np.empty((len(self.model.tables), level.rows, level.columns), np.uint16)
            with self._buffers() as (workspace, hits):
                score_tiles(self._dense_program, *octaves, _tiles((level,)), workspace, hits, scores)
            yield scores
