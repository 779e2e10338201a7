"""A frame made ready for scanning: its grey octaves, and its colour codes at half size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from bitspot.lbp import blending, simd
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


def colour_array(planes: Sequence[ColourPlane]) -> np.ndarray:
    """Return (bits, 4, 32) uint16 for kernels: each test's fields, repeated to fill a vector."""
    tests = [(*test[:3], test.threshold + _SIGN) for plane in planes for test in plane.tests]
    array = padded((len(tests), 4, _HALF), np.uint16)
    array[:] = np.array(tests, np.int64).reshape(-1, 4, 1) & 0xFFFF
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


@inner
def _grey(blue: Any, green: Any, red: Any) -> Any:
    """OpenCV's (3735 B + 19235 G + 9798 R + 16384) >> 15. Each weight is split in two, to stay in 16 bits."""
    b, g, r = simd.widen(blue), simd.widen(green), simd.widen(red)
    high = simd.add(simd.add(simd.multiply(b, 14), simd.multiply(g, 75)), simd.multiply(r, 38))
    low = simd.add(simd.add(simd.multiply(b, 151), simd.multiply(g, 35)), simd.multiply(r, 70))
    return simd.narrow(simd.shift_right(simd.add(simd.add(high, 64), simd.shift_right(low, 8)), 7))


@inner
def _colour_codes(blue: Any, green: Any, red: Any, tests: np.ndarray) -> Any:
    """Return the codes of the even pixels."""
    b = simd.bit_and(simd.pair_up(blue), 255)
    g = simd.bit_and(simd.pair_up(green), 255)
    r = simd.bit_and(simd.pair_up(red), 255)
    code = simd.zeros(16, _HALF)
    for bit in range(len(tests) - 1, -1, -1):
        at = 4 * _HALF * bit
        total = simd.add(simd.multiply(r, simd.load(tests, at, _HALF)), _SIGN)
        total = simd.add(total, simd.multiply(g, simd.load(tests, at + _HALF, _HALF)))
        total = simd.add(total, simd.multiply(b, simd.load(tests, at + 2 * _HALF, _HALF)))
        code = simd.add(
            simd.add(code, code), simd.if_greater(total, simd.load(tests, at + 3 * _HALF, _HALF), 1)
        )
    return simd.narrow(code)


@inner
def _channels(source: np.ndarray, start: int, channels: int) -> tuple[Any, Any, Any]:
    if channels == 3:
        bgr = simd.load(source, start, _BGR)
        return simd.channel(bgr, 0, 3), simd.channel(bgr, 1, 3), simd.channel(bgr, 2, 3)
    if channels == 4:
        bgra = simd.load(source, start, _BGRA)
        return simd.channel(bgra, 0, 4), simd.channel(bgra, 1, 4), simd.channel(bgra, 2, 4)
    grey = simd.load(source, start, LANES)
    return grey, grey, grey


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
    spare, differences = len(pixels) - _BGRA, simd.zeros(8, LANES)
    for y in range(height):
        # A row's last vector spills into the next row, which is written afterwards.
        for x in range(0, width, LANES):
            start = (y * width + x) * channels
            if start + LANES * channels <= len(image):
                blue, green, red = _channels(image, start, channels)
            else:  # the caller's memory ends within this vector
                simd.store(pixels, spare, simd.zeros(8, _BGRA))
                for i in range(len(image) - start):
                    pixels[np.uint64(spare + i)] = image[np.uint64(start + i)]
                blue, green, red = _channels(pixels, spare, channels)
            simd.store(pixels, y * width + x, blue if channels == 1 else _grey(blue, green, red))
            differences = simd.bit_or(
                differences, simd.bit_or(simd.bit_xor(blue, green), simd.bit_xor(red, green))
            )
            if len(tests) and y & 1 == 0:
                simd.store(
                    colours, (y >> 1) * ((width + 1) >> 1) + (x >> 1), _colour_codes(blue, green, red, tests)
                )
    halve(pixels, layout)
    return len(tests) > 0 and simd.total(differences) > 0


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
