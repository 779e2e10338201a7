"""Negatives: windows of randomly zoomed, flipped and degraded views that hold no object."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from bitspot.detectors.hits import HitFields, unpack_hits
from bitspot.detectors.levels import MAX_SIDE, Level, plan_levels, probe_count
from bitspot.detectors.model import CELL, Model
from bitspot.detectors.scanner import Scanner, octaves_for
from bitspot.ga.sampling.camera import degraded
from bitspot.ga.targets import Target
from bitspot.ga.truth.geometry import ignore_regions, object_boxes
from bitspot.ga.truth.matching import is_background
from bitspot.ga.truth.photos import Photo
from bitspot.ga.truth.windows import hit_boxes
from bitspot.lbp.pyramid import ONE, cut_patches, level_pixels, split_step
from bitspot.lbp.threads import thread_map

_VIEW_SIDE = 480
_VIEWS_PER_BATCH = 64
_VIEWS_PER_PHOTO, _FEWEST_VIEWS = 2, 256  # at most, in a round: more views would find the same things again
_VIEW_OVERHEAD = 20_000  # a view costs about as much as this many probes, however small it is
_HITS_PER_VIEW = 1500
_RANDOM_PER_VIEW = 64
_MINED_PER_VIEW = 12
_WRONG_SIZE = 1.5  # a window on an object is a negative when it is this much too large or small
_ENLARGED_SHARE, _CLEAN_SHARE = 0.4, 0.3  # of views


class _View(NamedTuple):
    grey: np.ndarray
    min_size: int
    truth: np.ndarray
    ignored: np.ndarray


class Miner:
    def __init__(self, photos: Sequence[Photo], target: Target, threads: int) -> None:
        self._photos, self._target, self._window, self._threads = photos, target, target.window, threads

    def mine(
        self, scanner: Scanner, count: int, probes: int, seed: Sequence[int], should_stop: Callable[[], bool]
    ) -> np.ndarray:
        """Return about `count` false hits' patches, or fewer once `probes` windows have been tried."""

        def find(grey: np.ndarray, levels: tuple[Level, ...], rng: np.random.Generator) -> HitFields:
            return unpack_hits(scanner.hits(grey, levels, _HITS_PER_VIEW))

        return self._collect(scanner.model, find, _MINED_PER_VIEW, (count, probes), seed, should_stop)

    def at_random(self, model: Model, count: int, seed: Sequence[int]) -> np.ndarray:
        """Return the patches of about `count` background windows."""
        return self._collect(model, _random_windows, _RANDOM_PER_VIEW, (count, math.inf), seed, lambda: False)

    def _collect(
        self,
        model: Model,
        find: Callable[[np.ndarray, tuple[Level, ...], np.random.Generator], HitFields],
        per_view: int,
        limits: tuple[int, float],
        seed: Sequence[int],
        should_stop: Callable[[], bool],
    ) -> np.ndarray:
        order = np.random.default_rng(seed).permutation(len(self._photos))
        (width, height), (count, probes) = self._window.patch, limits

        def visit(number: int) -> tuple[np.ndarray, int]:
            rng = np.random.default_rng([*seed, number])
            view = self._view(order[number % len(order)], rng)
            levels = plan_levels(model, view.grey.shape, (view.min_size, MAX_SIDE))
            if not levels or len((hits := find(view.grey, levels, rng)).level) == 0:
                return np.empty((0, height, width), np.uint8), probe_count(levels)
            false = np.flatnonzero(
                is_background(hit_boxes(model, levels, hits), view.truth, view.ignored, _WRONG_SIZE)
            )
            # The best few are often one spot, so lower ranks get a chance too.
            lots = np.arange(1, len(false) + 1) ** 2 * rng.exponential(size=len(false))
            chosen = false[np.argsort(lots)[:per_view]]
            corners = (
                np.column_stack([hits.column[chosen], hits.row[chosen]])
                - model.tables[0].overhang
                - self._window.reach
            )
            places = np.column_stack([np.array([one[:2] for one in levels])[hits.level[chosen]], corners])
            return cut_patches(octaves_for(view.grey, levels), places, width, height), probe_count(levels)

        found: list[np.ndarray] = []
        most_views = max(_VIEWS_PER_PHOTO * len(order), _FEWEST_VIEWS)
        while not found or (count > 0 and probes > 0 and len(found) < most_views and not should_stop()):
            for patches, tried in thread_map(
                visit, range(len(found), len(found) + _VIEWS_PER_BATCH), self._threads
            ):
                found.append(patches)
                count, probes = count - len(patches), probes - tried - _VIEW_OVERHEAD
        return np.concatenate(found)

    def _view(self, index: int, rng: np.random.Generator) -> _View:
        grey, boxes = self._photos[index].read(), self._photos[index].boxes
        box_cells = self._window.box[0] / CELL
        cell = self._window.min_size / box_cells * 2 ** rng.uniform(-0.1, 0.1)
        if rng.random() < _ENLARGED_SHARE:  # parts of an object that is closer than any in the photos
            cell *= 2 ** rng.uniform(-1, 0)
        elif (octaves := math.log2(max(grey.shape) / (_VIEW_SIDE * cell))) > 0:
            cell *= 2 ** rng.uniform(0, octaves + 0.5)
        # A photo that is small beside the objects still has backgrounds to give.
        cell = min(cell, max(min(grey.shape) / (2 * max(self._window.cells)), 1))
        scale = max(cell / rng.uniform(1, 1.5), min(cell, 1), 0.25)
        octave, ratio = split_step(max(int(min(scale, min(grey.shape) / 2) * ONE), ONE // 4))
        scale = (ratio << octave) / ONE
        whole = np.maximum(np.array(grey.shape[::-1]) // scale, 1).astype(int)
        size = np.minimum(whole, _VIEW_SIDE)
        corner = rng.integers(whole - size + 1)
        view = level_pixels(grey, ratio << octave, (*corner.tolist(), *size.tolist()))
        truth, ignored = (
            pick(boxes, (self._target.label, *self._target.partners)) / scale - (*corner, 0, 0)
            for pick in (object_boxes, ignore_regions)
        )
        if rng.random() < 0.5:
            view = view[:, ::-1]
            for some in (truth, ignored):
                some[:, 0] = size[0] - some[:, 0] - some[:, 2]
        min_size = min(math.ceil(max(cell / scale, 0.5) * box_cells), MAX_SIDE)
        return _View(
            view if rng.random() < _CLEAN_SHARE else degraded(view, self._target.augment, rng),
            min_size,
            truth,
            ignored,
        )


def _random_windows(grey: np.ndarray, levels: tuple[Level, ...], rng: np.random.Generator) -> HitFields:
    columns, rows = np.array([level.grids[0] for level in levels]).T
    level = np.searchsorted(
        np.cumsum(columns * rows), rng.integers(probe_count(levels), size=_RANDOM_PER_VIEW), "right"
    )
    zeros = np.zeros_like(level)
    return HitFields(zeros, level, rng.integers(rows[level]), rng.integers(columns[level]), zeros)
