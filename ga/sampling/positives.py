"""Endless positives from a few objects: jitter, glare, camera faults and the scanner's resampling."""

import math
from collections.abc import Sequence

import numpy as np
from bitspot.ga.sampling.camera import NOISE, degrade, draw_conditions
from bitspot.ga.sampling.cutouts import Cutouts, CutoutSource
from bitspot.ga.targets import Target
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import kernel
from bitspot.lbp.pyramid import ONE, Scratch, new_scratch, resample
from bitspot.lbp.threads import thread_map

_MAX_RATIO = 1.8
_BATCH = 2048
_ZOOM, _STRETCH = 0.1, 0.05  # octaves: either way, and a standard deviation
_TILT = 7  # degrees, a standard deviation
_MARK_CHANCES = (0.35, 0.25, 0.2, 0.1)  # two spots of glare, two lines


class Positives:
    """Draws patches from cut-outs of a target's objects."""

    def __init__(self, photos: Sequence[Photo], target: Target, threads: int, room: int) -> None:
        """The cut-outs take at most `room` bytes at a time."""
        self._target, self._threads = target, threads
        self._cutouts = CutoutSource(photos, target, threads, room)

    def __len__(self) -> int:
        return len(self._cutouts)

    def synthesise(self, count: int, seed: Sequence[int], flip_chance: float = 0) -> np.ndarray:
        """Return (count, height, width) patches. The chance of a flip does not change the jitter."""
        target, cutouts = self._target, self._cutouts.draw(seed)
        width, height = target.window.patch
        patches = np.empty((count, height, width), np.uint8)

        def fill(first: int) -> None:
            rng = np.random.default_rng([*seed, first])
            batch = padded((min(_BATCH, count - first), height, width))
            sources = rng.integers(len(cutouts.pixels), size=len(batch))
            ratios, warps = self._draw_warps(cutouts, sources, rng, flip_chance)
            canvas = math.ceil(_MAX_RATIO * width + 1) * math.ceil(_MAX_RATIO * height + 1)
            buffers = (np.empty(canvas, np.float32), np.empty(canvas, np.float32), padded(canvas))
            marks = _draw_marks(len(batch), target.augment, rng)
            conditions = draw_conditions(len(batch), target.augment, rng)
            shadows = _draw_shadows(len(batch), target.shadows, rng)
            settings = (sources, ratios, warps, np.concatenate([marks, shadows], axis=1), conditions)
            _render(cutouts.pixels, settings, NOISE, buffers, new_scratch(), batch)
            patches[first : first + len(batch)] = batch

        thread_map(fill, range(0, count, _BATCH), self._threads)
        return patches

    def _draw_warps(
        self, cutouts: Cutouts, sources: np.ndarray, rng: np.random.Generator, flip_chance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's pyramid ratio, and the affine map from its canvas to its cut-out."""
        count, (width, height), shift = len(sources), self._target.window.patch, self._target.shift
        ratios = (rng.uniform(1, _MAX_RATIO, count) * ONE).astype(np.int64)
        flip = np.where(cutouts.flipped[sources] != (rng.random(count) < flip_chance), -1, 1)
        scale = cutouts.cell_sizes[sources] * 2 ** rng.uniform(-_ZOOM, _ZOOM, count) * ONE / ratios
        stretch = 2 ** rng.normal(0, _STRETCH, count)
        # A long window's ends move further for the same tilt.
        tilt = np.radians(rng.normal(0, _TILT * min(width, height) / max(width, height), count))
        across = scale * stretch * [flip * np.cos(tilt), np.sin(tilt)]
        down = scale / stretch * [-flip * np.sin(tilt), np.cos(tilt)]
        centre = (
            np.array([[width], [height]]) / 2 + rng.uniform(-shift, shift, (2, count))
        ) * ratios / ONE - 0.5
        origin = cutouts.centres[sources].T - 0.5 - centre[0] * across - centre[1] * down
        return ratios, np.ascontiguousarray(np.concatenate([origin, across, down]).T, np.float32)


def _draw_marks(count: int, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Return (count, marks, 7) soft ellipses: spots of glare, and thin lines such as spectacle rims."""
    shape = (count, 4)
    is_line = np.arange(4) >= 2
    shown = rng.random((count, 2)).repeat(2, axis=1) < np.multiply(_MARK_CHANCES, strength)
    angle = np.where(is_line, rng.normal(0, 0.5, shape), rng.uniform(0, np.pi, shape))
    columns = (
        rng.normal(0.5, np.where(is_line, 0.22, 0.12), shape),
        rng.normal(0.5, np.where(is_line, 0.22, 0.12), shape),
        angle,
        np.where(is_line, rng.uniform(0.2, 0.6, shape), rng.uniform(0.03, 0.14, shape)),
        np.where(is_line, rng.uniform(0.015, 0.04, shape), rng.uniform(0.03, 0.08, shape)),
        np.where(is_line & (rng.random(shape) < 0.75), 10, 250),
        shown * rng.uniform(0.3, 1, shape),
    )
    return np.stack(columns, axis=2).astype(np.float32)


def _draw_shadows(count: int, chance: float, rng: np.random.Generator) -> np.ndarray:
    """Return (count, 1, 7) dark marks. Photos show objects well lit; in use, some are backlit or half lit."""
    columns = (
        rng.normal(0.5, 0.2, count),
        rng.normal(0.5, 0.1, count),
        rng.normal(0, 0.3, count),
        rng.uniform(0.3, 0.5, count),
        rng.uniform(0.5, 0.7, count),
        np.zeros(count),
        (rng.random(count) < chance) * rng.uniform(0.3, 0.8, count),
    )
    return np.stack(columns, axis=1, dtype=np.float32)[:, None]


@kernel
def _warp(cutout: np.ndarray, warp: np.ndarray, width: int, height: int, image: np.ndarray) -> None:
    """Fill the flat `image`. `warp` has the origin in the cut-out, a step across and a step down, as x, y."""
    zero, limit = np.float32(0), np.float32(len(cutout) - 1.01)
    for y in range(height):
        row_u, row_v = warp[0] + np.float32(y) * warp[4], warp[1] + np.float32(y) * warp[5]
        for x in range(width):
            u = min(max(row_u + np.float32(x) * warp[2], zero), limit)
            v = min(max(row_v + np.float32(x) * warp[3], zero), limit)
            column, row, one = np.uint32(u), np.uint32(v), np.uint32(1)
            right, down = u - np.float32(column), v - np.float32(row)
            a, b = np.float32(cutout[row, column]), np.float32(cutout[row, column + one])
            c, d = np.float32(cutout[row + one, column]), np.float32(cutout[row + one, column + one])
            top, bottom = a + right * (b - a), c + right * (d - c)
            image[np.uint64(y * width + x)] = top + down * (bottom - top)


@kernel
def _paint(mark: np.ndarray, width: int, height: int, image: np.ndarray) -> None:
    centre_x, centre_y, angle, length, thickness, shade, opacity = mark
    if opacity == 0:
        return
    cos, sin, side = math.cos(angle), math.sin(angle), min(width, height)
    for y in range(height):
        for x in range(width):
            dx, dy = (x - centre_x * width) / side, (y - centre_y * height) / side
            distance = ((dx * cos + dy * sin) / length) ** 2 + ((dy * cos - dx * sin) / thickness) ** 2
            if distance < 1:
                image[y * width + x] += opacity * min(2 - 2 * distance, 1) * (shade - image[y * width + x])


@kernel
def _render(
    cutouts: np.ndarray,
    settings: tuple[np.ndarray, ...],
    noise: np.ndarray,
    buffers: tuple[np.ndarray, ...],
    scratch: Scratch,
    patches: np.ndarray,
) -> None:
    """Fill `patches`. `settings` have one row per patch, and `buffers` are flat and hold one canvas each."""
    sources, ratios, warps, marks, conditions = settings
    image, spare, pixels = buffers
    _, rows, columns = patches.shape
    for i in range(len(patches)):
        width, height = (columns * ratios[i] + ONE - 1) // ONE, (rows * ratios[i] + ONE - 1) // ONE
        _warp(cutouts[sources[i]], warps[i], width, height, image)
        for mark in range(marks.shape[1]):
            _paint(marks[i, mark], width, height, image)
        degrade(image, spare, (height, width), conditions[i], noise, pixels)
        start = np.int64(0)
        resample(
            pixels,
            (start, width, height),
            ratios[i],
            (start, start, columns, rows),
            patches[i],
            columns,
            scratch,
        )
