"""An anti-aliased image pyramid, defined in integers.

A level's `step` is the input pixels that one of its pixels spans, times ONE. The input is halved into
octaves, and a level is a box filter over the first octave that is less than 1.875 times finer.
A level has no edge: the box of a pixel outside the image slides back inside.
"""

from typing import NamedTuple

import numpy as np
from bitspot.lbp import simd
from bitspot.lbp.buffers import SLACK, padded
from bitspot.lbp.jit import kernel
from bitspot.lbp.simd import LANES

STEP_BITS = 12
ONE = 1 << STEP_BITS
MAX_RATIO = ONE * 15 // 8  # eight pixels of a level then come from one 16-byte shuffle
MAX_COLUMNS = 1024  # of one `resample` call
_PAIRS = 2 * LANES
_STRIP_ROWS = 8
_STRIP_STRIDE = 2 * MAX_COLUMNS + LANES


def next_step(step: int) -> int:
    """Grow by a factor of 1.1."""
    return (step * 11 + 5) // 10


def split_step(step: int) -> tuple[int, int]:
    """Return the octave that serves a step, and the ratio left; `ratio << octave` is the step in effect."""
    octave = 0
    while step >> octave >= MAX_RATIO:
        octave += 1
    return octave, step >> octave


class Octaves(NamedTuple):
    """An image and its successive halvings."""

    pixels: np.ndarray  # flat, all octaves one after another
    layout: np.ndarray  # a row an octave: offset, width, height


def build_octaves(grey: np.ndarray, count: int) -> Octaves:
    height, width = grey.shape
    layout, end = [], 0
    for octave in range(count):
        layout.append((end, width >> octave, height >> octave))
        end += (width >> octave) * (height >> octave)
    octaves = Octaves(np.empty(end + SLACK, np.uint8), np.array(layout, np.int64))
    octaves.pixels[: grey.size].reshape(grey.shape)[:] = grey
    _halve(*octaves)
    return octaves


@kernel
def _halve(pixels: np.ndarray, layout: np.ndarray) -> None:
    for octave in range(1, len(layout)):
        source, stride = layout[octave - 1, 0], layout[octave - 1, 1]
        target, width = layout[octave, 0], layout[octave, 1]
        for y in range(layout[octave, 2]):
            # A row's last vector spills into the next row, which is written afterwards.
            for x in range(0, width, LANES):
                top = simd.pair_up(simd.load(pixels, source + 2 * (y * stride + x), _PAIRS))
                bottom = simd.pair_up(simd.load(pixels, source + 2 * (y * stride + x) + stride, _PAIRS))
                left = simd.add(simd.bit_and(top, 255), simd.bit_and(bottom, 255))
                right = simd.add(simd.shift_right(top, 8), simd.shift_right(bottom, 8))
                mean = simd.shift_right(simd.add(simd.add(left, right), 2), 2)
                simd.store(pixels, target + y * width + x, simd.narrow(mean))


class Scratch(NamedTuple):
    """One thread's working memory for `resample`."""

    strip: np.ndarray
    starts: np.ndarray
    taps: np.ndarray


def new_scratch() -> Scratch:
    return Scratch(
        padded(_STRIP_ROWS * _STRIP_STRIDE),
        padded(MAX_COLUMNS // 8, np.int32),
        padded(4 * MAX_COLUMNS, np.uint16),
    )


@kernel
def _taps(position: int, ratio: int, size: int) -> tuple[int, int, int, int]:
    """Return the first of the three source pixels under a level's pixel, and their weights out of 64."""
    span = min(max(ratio, ONE), size * ONE)
    start = min(max(position * ratio + ((ratio - span) >> 1), 0), size * ONE - span)
    inside = ONE - (start & (ONE - 1))
    first = (inside * 64 + (span >> 1)) // span
    first_two = min(64, ((inside + ONE) * 64 + (span >> 1)) // span)
    return start >> STEP_BITS, first, first_two - first, 64 - first_two


@kernel
def resample(
    pixels: np.ndarray,
    source: tuple[int, int, int],
    ratio: int,
    region: tuple[int, int, int, int],
    out: np.ndarray,
    stride: int,
    scratch: Scratch,
) -> None:
    """Write a region (x, y, width, height) of a level to the start of `out`, in whole vectors a row.

    `source` is the octave's offset, width and height. Rows are blended first, then columns.
    """
    offset, source_width, source_height = source
    left, top, width, height = region
    strip, starts, taps = scratch
    origin = last = _taps(left, ratio, source_width)[0]
    for x in range(width):
        last, taps[MAX_COLUMNS + x], taps[2 * MAX_COLUMNS + x], taps[3 * MAX_COLUMNS + x] = _taps(
            left + x, ratio, source_width
        )
        if x & 7 == 0:
            starts[x >> 3] = last - origin
        taps[x] = 0x8000 + last - origin - starts[x >> 3]

    for strip_top in range(0, height, _STRIP_ROWS):
        rows = min(_STRIP_ROWS, height - strip_top)
        for y in range(rows):
            row, weight0, weight1, weight2 = _taps(top + strip_top + y, ratio, source_height)
            row0 = offset + row * source_width + origin
            row1 = row0 + source_width if weight1 else row0
            row2 = row1 + source_width if weight2 else row1
            for x in range(0, last + 3 - origin, LANES):
                blend = simd.add(simd.multiply(simd.widen(simd.load(pixels, row0 + x, LANES)), weight0), 32)
                blend = simd.add(
                    blend, simd.multiply(simd.widen(simd.load(pixels, row1 + x, LANES)), weight1)
                )
                blend = simd.add(
                    blend, simd.multiply(simd.widen(simd.load(pixels, row2 + x, LANES)), weight2)
                )
                simd.store(strip, y * _STRIP_STRIDE + x, simd.narrow(simd.shift_right(blend, 6)))
        for y in range(rows):
            for x in range(0, width, LANES):
                offsets = simd.load(taps, x, LANES)
                blend = simd.add(simd.zeros(16, LANES), 32)
                for tap in range(3):
                    values = simd.gather(strip, y * _STRIP_STRIDE, starts, x >> 3, simd.add(offsets, tap))
                    blend = simd.add(
                        blend, simd.multiply(values, simd.load(taps, (tap + 1) * MAX_COLUMNS + x, LANES))
                    )
                simd.store(out, (strip_top + y) * stride + x, simd.narrow(simd.shift_right(blend, 6)))


@kernel
def _cut(
    pixels: np.ndarray, layout: np.ndarray, places: np.ndarray, patches: np.ndarray, scratch: Scratch
) -> None:
    _, height, width = patches.shape
    for i in range(len(places)):
        octave = places[i, 0]
        source = (layout[octave, 0], layout[octave, 1], layout[octave, 2])
        region = (places[i, 2], places[i, 3], width, height)
        resample(pixels, source, places[i, 1], region, patches[i], width, scratch)


def cut_patches(octaves: Octaves, places: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return (n, height, width) pixels of levels; `places` has rows of octave, ratio, x, y."""
    patches = padded((len(places), height, width))
    _cut(*octaves, np.ascontiguousarray(places, np.int64), patches, new_scratch())
    return patches


def level_pixels(grey: np.ndarray, step: int, region: tuple[int, int, int, int]) -> np.ndarray:
    """Return a region (x, y, width, height) of the level with this step."""
    octave, ratio = split_step(step)
    x, y, width, height = region
    places = np.array([(octave, ratio, left, y) for left in range(x, x + width, MAX_COLUMNS)])
    parts = cut_patches(build_octaves(grey, octave + 1), places, min(width, MAX_COLUMNS), height)
    return np.hstack(list(parts))[:, :width]
