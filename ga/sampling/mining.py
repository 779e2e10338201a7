"""Negatives: windows of the photos that hold no object."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from bitspot.detectors.hits import HitFields, unpack_hits
from bitspot.detectors.levels import MAX_SIDE, Level, plan_levels, probe_count
from bitspot.detectors.model import Model
from bitspot.detectors.scanner import Scanner, octaves_for
from bitspot.ga.sampling.montage import Montage, Montages
from bitspot.ga.targets import Target
from bitspot.ga.truth.matching import is_background
from bitspot.ga.truth.photos import Photo
from bitspot.ga.truth.windows import hit_boxes
from bitspot.lbp.pyramid import cut_patches
from bitspot.lbp.threads import thread_map

Find = Callable[[Montage, tuple[Level, ...], np.random.Generator], HitFields]

_MONTAGES_PER_BATCH = 16
_TILES_PER_PHOTO, _FEWEST_TILES = 2, 256  # at most, in a round: more would find the same things again
_TILE_OVERHEAD = 20_000  # a tile costs about as much as this many probes, however small it is
_HITS_PER_MONTAGE, _HITS_PER_TILE = 1500, 300  # whichever is more
_RANDOM_PER_TILE, _MINED_PER_TILE = 64, 12
_WRONG_SIZE = 1.5  # a window on an object is a negative when it is this much too large or small


class Miner:
    def __init__(self, photos: Sequence[Photo], target: Target, threads: int) -> None:
        self._montages, self._photo_count = Montages(photos, target), len(photos)
        self._window, self._threads = target.window, threads

    def mine(
        self, scanner: Scanner, count: int, probes: int, seed: Sequence[int], should_stop: Callable[[], bool]
    ) -> np.ndarray:
        """Return about `count` false hits' patches, or fewer once `probes` windows have been tried."""

        def find(montage: Montage, levels: tuple[Level, ...], rng: np.random.Generator) -> HitFields:
            most = max(_HITS_PER_MONTAGE, _HITS_PER_TILE * montage.tiles)
            return unpack_hits(scanner.hits(montage.grey, levels, most))

        return self._collect(scanner.model, find, _MINED_PER_TILE, (count, probes), seed, should_stop)

    def at_random(self, model: Model, count: int, seed: Sequence[int]) -> np.ndarray:
        """Return the patches of about `count` background windows."""
        return self._collect(model, _random_windows, _RANDOM_PER_TILE, (count, math.inf), seed, lambda: False)

    def _collect(
        self,
        model: Model,
        find: Find,
        per_tile: int,
        limits: tuple[int, float],
        seed: Sequence[int],
        should_stop: Callable[[], bool],
    ) -> np.ndarray:
        order = np.random.default_rng(seed).permutation(self._photo_count)
        (width, height), (count, probes) = self._window.patch, limits

        def visit(number: int) -> tuple[np.ndarray, int, int]:
            rng = np.random.default_rng([*seed, number])
            montage = self._montages.around(order[number % len(order)], rng)
            levels = plan_levels(model, montage.grey.shape, (montage.min_size, MAX_SIDE))
            if not levels or len((hits := find(montage, levels, rng)).level) == 0:
                return np.empty((0, height, width), np.uint8), probe_count(levels), montage.tiles
            boxes = hit_boxes(model, levels, hits)
            false = np.flatnonzero(is_background(boxes, montage.objects, montage.ignored, _WRONG_SIZE))
            # The best few are often one spot, so lower ranks get a chance too.
            lots = np.arange(1, len(false) + 1) ** 2 * rng.exponential(size=len(false))
            chosen = false[np.argsort(lots)[: per_tile * montage.tiles]]
            corners = np.column_stack([hits.column[chosen], hits.row[chosen]]) - self._window.overhang
            steps = np.array([(level.octave, level.ratio) for level in levels])[hits.level[chosen]]
            places = np.column_stack([steps, corners - self._window.reach])
            patches = cut_patches(octaves_for(montage.grey, levels), places, width, height)
            return patches, probe_count(levels), montage.tiles

        found: list[np.ndarray] = []
        tiles_left = max(_TILES_PER_PHOTO * len(order), _FEWEST_TILES)
        while not found or (count > 0 and probes > 0 and tiles_left > 0 and not should_stop()):
            numbers = range(len(found), len(found) + _MONTAGES_PER_BATCH)
            for patches, tried, tiles in thread_map(visit, numbers, self._threads):
                found.append(patches)
                count, tiles_left = count - len(patches), tiles_left - tiles
                probes -= tried + tiles * _TILE_OVERHEAD
        return np.concatenate(found)


def _random_windows(montage: Montage, levels: tuple[Level, ...], rng: np.random.Generator) -> HitFields:
    columns, rows = np.array([level.grids[0] for level in levels]).T
    probes = rng.integers(probe_count(levels), size=_RANDOM_PER_TILE * montage.tiles)
    level = np.searchsorted(np.cumsum(columns * rows), probes, "right")
    zeros = np.zeros_like(level)
    return HitFields(zeros, level, rng.integers(rows[level]), rng.integers(columns[level]), zeros)
