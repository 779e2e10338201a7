"""An anti-aliased image pyramid, defined in integers.

A level's `step` is the input pixels that one of its pixels spans, times ONE. The input is halved into
octaves, and a level is a box filter over the first octave that is less than 1.875 times finer.
A level has no edge: the box of a pixel outside the image slides back inside.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from bitspot.lbp import blending, simd
from bitspot.lbp.buffers import SLACK, padded
from bitspot.lbp.jit import inner, kernel
from bitspot.lbp.simd import LANES

STEP_BITS = 12
ONE = 1 << STEP_BITS
MAX_RATIO = ONE * 15 // 8  # eight pixels of a level then come from one 16-byte shuffle
MAX_COLUMNS = 1024  # of one `resample` call
_PAIRS = 2 * LANES
_HALF = LANES // 2
_STRIP_ROWS = 16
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


@lru_cache(256)
def octave_layout(height: int, width: int, count: int) -> tuple[np.ndarray, int]:
    """Return `Octaves.layout`, and the bytes that its pixels need."""
    layout, end = [], 0
    for octave in range(count):
        layout.append((end, width >> octave, height >> octave))
        end += (width >> octave) * (height >> octave)
    return np.array(layout, np.int64), end + SLACK


def build_octaves(grey: np.ndarray, count: int) -> Octaves:
    layout, size = octave_layout(*grey.shape, count)
    octaves = Octaves(np.empty(size, np.uint8), layout)
    octaves.pixels[: grey.size].reshape(grey.shape)[:] = grey
    halve(*octaves)
    return octaves


@kernel
def halve(pixels: np.ndarray, layout: np.ndarray) -> None:
    """Make every octave from the first."""
    for octave in range(1, len(layout)):
        source, stride = layout[octave - 1, 0], layout[octave - 1, 1]
        target, width = layout[octave, 0], layout[octave, 1]
        for y in range(layout[octave, 2]):
            # A row's last vector spills into the next row, which is written afterwards.
            for x in range(0, width, LANES):
                top = simd.load(pixels, source + 2 * (y * stride + x), _PAIRS)
                bottom = simd.load(pixels, source + 2 * (y * stride + x) + stride, _PAIRS)
                total = simd.add(blending.dot_pairs(top, 0x0101), blending.dot_pairs(bottom, 0x0101))
                mean = simd.shift_right(simd.add(total, 2), 2)
                simd.store(pixels, target + y * width + x, simd.narrow(mean))


class Scratch(NamedTuple):
    """One thread's working memory for `resample`."""

    strip: np.ndarray  # rows that are blended down but not yet across
    places: np.ndarray  # for each column, its first source pixel
    weights: np.ndarray  # for each column, its first two weights, a byte each


def new_scratch() -> Scratch:
    return Scratch(
        padded(_STRIP_ROWS * _STRIP_STRIDE), padded(MAX_COLUMNS, np.int32), padded(MAX_COLUMNS, np.uint16)
    )


@inner
def _filter(ratio: int, size: int) -> tuple[int, int, int, int]:
    """Return a box filter along `size` pixels: the ratio, the box's span, its last start, and 2³⁶ / span."""
    span = min(max(ratio, ONE), size * ONE)
    return ratio, span, size * ONE - span, (1 << 36) // span + 1


@inner
def _taps(position: int, box: tuple[int, int, int, int]) -> tuple[int, int, int]:
    """Return the first of the three source pixels under a level's pixel, and their weights out of 64.

    The first two weights are the low and high byte of one number.
    """
    ratio, span, last_start, inverse = box
    start = min(max(position * ratio + ((ratio - span) >> 1), 0), last_start)
    covered = (ONE - (start & (ONE - 1))) * 64 + (span >> 1)
    first = covered * inverse >> 36  # exactly covered // span, for numbers this small
    first_two = min(64, (covered + ONE * 64) * inverse >> 36)
    return start >> STEP_BITS, first | (first_two - first) << 8, 64 - first_two


@kernel
def taps_at(position: int, ratio: int, size: int) -> tuple[int, int, int, int]:
    """Return the first of the three source pixels under a level's pixel, and their three weights."""
    start, first_two, third = _taps(position, _filter(ratio, size))
    return start, first_two & 255, first_two >> 8, third


@inner
def spans_of(places: np.ndarray, x: int) -> tuple[Any, Any]:
    """Return the starts of four spans that hold 32 columns' pixels, and each column's place in its span."""
    starts = (
        np.int64(places[x]),
        np.int64(places[x + 8]),
        np.int64(places[x + 16]),
        np.int64(places[x + 24]),
    )
    low = simd.narrow(simd.load(places, x, _HALF))
    return starts, simd.subtract(low, blending.first_of_eight(low))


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
    strip, places, weights = scratch
    across, down = _filter(ratio, source_width), _filter(ratio, source_height)
    origin, end = _taps(left, across)[0], _taps(left + width - 1, across)[0] + 3
    for x in range(-(-width // _HALF) * _HALF):
        place, weights[np.uint64(x)], _ = _taps(left + x, across)
        places[np.uint64(x)] = place - origin

    for strip_top in range(0, height, _STRIP_ROWS):
        rows = min(_STRIP_ROWS, height - strip_top)
        for y in range(rows):
            row, first_two, third = _taps(top + strip_top + y, down)
            row0 = offset + row * source_width + origin
            row1 = row0 + source_width if first_two > 255 else row0
            row2 = row1 + source_width if third else row1
            for x in range(0, end - origin, LANES):
                a, b, c = (
                    simd.load(pixels, row0 + x, LANES),
                    simd.load(pixels, row1 + x, LANES),
                    simd.load(pixels, row2 + x, LANES),
                )
                simd.store(strip, y * _STRIP_STRIDE + x, blending.blend(a, b, c, first_two, third))
        # From right to left, because a row's last vector spills into the next row.
        for x in range((width - 1) // _HALF * _HALF, -1, -_HALF):
            starts, firsts = spans_of(places, x)
            pairs, thirds = simd.add(simd.multiply(firsts, 0x0101), 0x0100), simd.add(firsts, 2)
            pair_weights = simd.load(weights, x, _HALF)
            third_weights = simd.subtract(
                simd.add(simd.zeros(16, _HALF), 64), simd.shift_right(simd.multiply(pair_weights, 0x0101), 8)
            )
            for y in range(rows):
                spans = blending.load_spans(strip, y * _STRIP_STRIDE, starts)
                total = simd.add(
                    blending.dot_pairs(blending.pick(spans, pairs), pair_weights),
                    blending.dot_pairs(blending.pick(spans, thirds), third_weights),
                )
                mean = simd.shift_right(simd.add(total, 32), 6)
                simd.store(out, (strip_top + y) * stride + x, simd.narrow(mean))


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
