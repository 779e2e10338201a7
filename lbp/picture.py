"""A frame made ready for scanning: its grey octaves, and its colour codes at half size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from bitspot.lbp import blending, simd
from bitspot.lbp.blending import dot_pairs
from bitspot.lbp.buffers import SLACK, padded
from bitspot.lbp.jit import inner, kernel
from bitspot.lbp.planes import ColourPlane
from bitspot.lbp.pyramid import ONE, STEP_BITS, Octaves, halve, octave_layout, spans_of
from bitspot.lbp.simd import LANES

_HALF, _BGR, _BGRA = LANES // 2, 3 * LANES, 4 * LANES
_SIGN = 0x8000  # added to both sides, so that an unsigned comparison serves for signed sums
_WIDEST_SPAN = 4 * ONE  # up to this step, eight cells' colours lie within 16 bytes


class Pixels(NamedTuple):
    """A camera's frame whose grey is given, and not made from its colour."""

    grey: np.ndarray  # (height, width) uint8
    colour: np.ndarray | None  # (height, width, 3) BGR uint8


class Picture(NamedTuple):
    pixels: np.ndarray  # these two are an `Octaves`, down to a side of one pixel
    layout: np.ndarray
    # Flat rows of (width + 1) // 2 bytes, for the even pixels of the even rows. The first colour plane is in
    # the low four bits. With no colour planes, it holds nothing.
    colours: np.ndarray
    shape: tuple[int, int]  # height, width
    coloured: bool  # there are colour planes, and some pixel's channels differ

    @property
    def octaves(self) -> Octaves:
        return Octaves(self.pixels, self.layout)


def _pair(low: int, high: int) -> int:
    """Two signed weights, as `dot_pairs` takes them."""
    return low & 255 | (high & 255) << 8


def colour_array(planes: Sequence[ColourPlane]) -> np.ndarray:
    """Return (bits, 3, 32) uint16 for kernels: vectors of blue and green weights, red weights, thresholds."""
    tests = [test for plane in planes for test in plane.tests]
    rows = [(_pair(test.blue, test.green), _pair(test.red, 0), test.threshold + _SIGN) for test in tests]
    array = padded((len(tests), 3, _HALF), np.uint16)
    array[:] = np.reshape(rows, (-1, 3, 1))
    return array


NO_COLOUR = colour_array(())
_NOTHING = np.empty(0, np.uint8)


def make_picture(image: np.ndarray | Pixels, tests: np.ndarray = NO_COLOUR) -> Picture:
    """`image` is grey, BGR or BGRA uint8. `tests` comes from `colour_array`."""
    if isinstance(image, Pixels):
        grey = make_picture(image.grey, tests)
        if image.colour is None or not len(tests):
            return grey
        return make_picture(image.colour, tests)._replace(pixels=grey.pixels)
    height, width = shape = image.shape[:2]
    layout, size = octave_layout(height, width, min(shape).bit_length() or 1)
    pixels = np.empty(size + _BGRA, np.uint8)
    colours = np.empty((height + 1) // 2 * ((width + 1) // 2) + SLACK, np.uint8) if len(tests) else _NOTHING
    channels = 1 if image.ndim == 2 else image.shape[2]
    coloured = _take_in(image.ravel(), channels, tests, pixels, layout, colours)
    return Picture(pixels, layout, colours, (height, width), coloured)


# OpenCV's grey is (3735 B + 19235 G + 9798 R + 16384) >> 15. For 16-bit sums, a weight is 256 × high + low.
_HIGH_BLUE_GREEN, _HIGH_RED, _LOW_BLUE_GREEN, _LOW_RED = _pair(15, 75), 38, _pair(-105, 35), 70
_BLUE_LESS_GREEN = _pair(1, -1)

# Below, 32 pixels are two vectors of 16-bit lanes: one of blue and green, and one with red in the low byte.
Colours = tuple[Any, Any]


@inner
def _grey(colours: Colours) -> Any:
    blue_green, red = colours
    high = simd.add(dot_pairs(blue_green, _HIGH_BLUE_GREEN), dot_pairs(red, _HIGH_RED))
    low = simd.add(dot_pairs(blue_green, _LOW_BLUE_GREEN), dot_pairs(red, _LOW_RED))
    carry = simd.shift_right(simd.add(low, _SIGN), 8)  # 128 too much
    return simd.shift_right(simd.subtract(simd.add(high, carry), 64), 7)


@inner
def _tint(colours: Colours) -> Any:
    """Is 0 where a pixel's channels are equal."""
    blue_green, red = colours
    return simd.bit_or(
        dot_pairs(blue_green, _BLUE_LESS_GREEN), simd.bit_and(simd.bit_xor(blue_green, red), 255)
    )


@inner
def _colour_codes(colours: Colours, tests: np.ndarray) -> Any:
    blue_green, red = colours
    code = simd.zeros(16, _HALF)
    for plane in range(len(tests) // 4 - 1, -1, -1):
        code = simd.shift_left(code, 4)
        for bit in range(4):
            at = 3 * _HALF * (4 * plane + bit)
            total = simd.add(dot_pairs(blue_green, simd.load(tests, at, _HALF)), _SIGN)
            total = simd.add(total, dot_pairs(red, simd.load(tests, at + _HALF, _HALF)))
            code = simd.bit_or(
                code, simd.if_greater(total, simd.load(tests, at + 2 * _HALF, _HALF), 1 << bit)
            )
    return simd.narrow(code)


@inner
def _even_and_odd(source: np.ndarray, start: int, channels: int) -> tuple[Colours, Colours]:
    """Read 64 pixels of BGR or BGRA."""
    if channels == 3:
        bgr = simd.pair_up(simd.load(source, start, _BGR))
        red_blue, green_red = simd.channel(bgr, 1, 3), simd.channel(bgr, 2, 3)
        blue_green = simd.bit_or(simd.shift_right(red_blue, 8), simd.shift_left(green_red, 8))
        return (simd.channel(bgr, 0, 3), red_blue), (blue_green, simd.shift_right(green_red, 8))
    bgra = simd.pair_up(simd.load(source, start, _BGRA))
    return (simd.channel(bgra, 0, 4), simd.channel(bgra, 1, 4)), (
        simd.channel(bgra, 2, 4),
        simd.channel(bgra, 3, 4),
    )


@kernel
def _take_in(
    image: np.ndarray,
    channels: int,
    tests: np.ndarray,
    pixels: np.ndarray,
    layout: np.ndarray,
    colours: np.ndarray,
) -> bool:
    """Fill a `Picture`'s arrays from a flat image, and return its `coloured`."""
    width, height = layout[0, 1], layout[0, 2]
    spare, coloured = len(pixels) - _BGRA, False
    for y in range(height):
        # A row's last vector spills into the next row, which is written afterwards.
        for x in range(0, width, LANES):
            source, start = image, (y * width + x) * channels
            if start + LANES * channels > len(image):  # the caller's memory ends within this vector
                simd.store(pixels, spare, simd.zeros(8, _BGRA))
                for i in range(len(image) - start):
                    pixels[np.uint64(spare + i)] = image[np.uint64(start + i)]
                source, start = pixels, spare
            if channels == 1:
                greys = simd.pair_up(simd.load(source, start, LANES))
                even = simd.multiply(simd.bit_and(greys, 255), 0x0101), greys
            else:
                even, odd = _even_and_odd(source, start, channels)
                greys = simd.bit_or(_grey(even), simd.shift_left(_grey(odd), 8))
                if len(tests) and not coloured:
                    coloured = simd.total(simd.bit_or(_tint(even), _tint(odd))) > 0
            simd.store(pixels, y * width + x, greys)
            if len(tests) and y & 1 == 0:
                simd.store(colours, (y >> 1) * ((width + 1) >> 1) + (x >> 1), _colour_codes(even, tests))
    halve(pixels, layout)
    return coloured


@inner
def colour_place(cell: int, step: int, side: int) -> int:
    """Return the column or row of `Picture.colours` for a level's cell. `side` is the frame's, in pixels."""
    return min(max((2 * cell + 1) * step >> STEP_BITS + 1, 0), side - 1) >> 1


@inner
def sample_colours(
    colours: np.ndarray,
    shape: tuple[int, int],
    step: int,
    region: tuple[int, int, int, int],
    out: np.ndarray,
    start: int,
    stride: int,
    places: np.ndarray,
) -> None:
    """Write the packed colour codes of a level's region (x, y, width, height) to `out`, from `start` on.

    `places` is scratch memory, with an int32 for each column.
    """
    left, top, width, height = region
    for x in range(-(-width // _HALF) * _HALF):
        places[np.uint64(x)] = colour_place(left + x, step, shape[1])
    row_bytes = (shape[1] + 1) >> 1
    for y in range(height):
        row, target = colour_place(top + y, step, shape[0]) * row_bytes, start + y * stride
        if step > _WIDEST_SPAN:
            for x in range(width):
                out[np.uint64(target + x)] = colours[np.uint64(row + places[np.uint64(x)])]
            continue
        for x in range(0, width, _HALF):
            starts, offsets = spans_of(places, x)
            picked = blending.pick(blending.load_spans(colours, row, starts), offsets)
            simd.store(out, target + x, simd.narrow(simd.pair_up(picked)))
