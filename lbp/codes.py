"""Turn pixels into 4-bit codes."""

from collections.abc import Sequence

import numpy as np
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import inner, kernel
from bitspot.lbp.planes import Plane, plane_array, reach
from bitspot.lbp.simd import LANES

Four = tuple[int, int, int, int]


@inner
def _blur(pixels: np.ndarray, source: int, target: int, step: int, length: int) -> None:
    """Apply [1 2 1] / 4 as two rounding averages. The result lands one `step` early, so it works in place."""
    for x in range(0, length, LANES):
        ends = simd.average(
            simd.load(pixels, source + x, LANES), simd.load(pixels, source + x + 2 * step, LANES)
        )
        simd.store(pixels, target + x, simd.average(ends, simd.load(pixels, source + x + step, LANES)))


@inner
def _encode_run(
    pixels: np.ndarray, start: int, length: int, bits: tuple[Four, Four, Four], codes: np.ndarray, target: int
) -> None:
    """Write `length` codes in a row. `bits` has the offsets of the pixels a and b, and the thresholds."""
    a, b, thresholds = bits
    one_threshold = thresholds[0] == thresholds[1] == thresholds[2] == thresholds[3]
    # Most planes compare one pixel with four others, which takes five loads instead of eight.
    if one_threshold and a[0] == a[1] == a[2] == a[3]:
        for x in range(0, length, LANES):
            bar = simd.subtract_saturating(simd.load(pixels, start + a[0] + x, LANES), thresholds[0])
            code = simd.zeros(8, LANES)
            for bit in range(4):
                code = simd.bit_or(
                    code, simd.if_greater(bar, simd.load(pixels, start + b[bit] + x, LANES), 1 << bit)
                )
            simd.store(codes, target + x, code)
    elif one_threshold and b[0] == b[1] == b[2] == b[3]:
        for x in range(0, length, LANES):
            bar = simd.add_saturating(simd.load(pixels, start + b[0] + x, LANES), thresholds[0])
            code = simd.zeros(8, LANES)
            for bit in range(4):
                code = simd.bit_or(
                    code, simd.if_greater(simd.load(pixels, start + a[bit] + x, LANES), bar, 1 << bit)
                )
            simd.store(codes, target + x, code)
    else:
        for x in range(0, length, LANES):
            code = simd.zeros(8, LANES)
            for bit in range(4):
                bar = simd.add_saturating(simd.load(pixels, start + b[bit] + x, LANES), thresholds[bit])
                code = simd.bit_or(
                    code, simd.if_greater(simd.load(pixels, start + a[bit] + x, LANES), bar, 1 << bit)
                )
            simd.store(codes, target + x, code)


@kernel
def encode(
    pixels: np.ndarray,
    steps: tuple[int, int],
    planes: np.ndarray,
    margin: int,
    size: tuple[int, int],
    codes: np.ndarray,
    code_steps: tuple[int, int],
) -> None:
    """Write the codes of `size` (columns, rows) cells, which have `margin` pixels on every side.

    The first half of `pixels` holds the image; the second is for its smoothed copy. `steps` are the distances
    to the next pixel across and down: 1 and the stride for an image, or more for interleaved samples.
    `code_steps` are the distances to the next plane and row of `codes`. `planes` comes from `plane_array`.
    """
    across, down = steps
    columns, rows = size
    smoothed = len(pixels) // 2
    wants_smoothing = False
    for plane in range(len(planes)):
        wants_smoothing |= planes[plane, 0, 5] != 0
    if wants_smoothing:
        inner = (rows + 2 * margin - 2) * down
        _blur(pixels, np.int64(0), smoothed, down, inner)
        _blur(pixels, smoothed, smoothed, across, inner - 2 * across)
    # Where codes and pixels have one stride, all rows are one run, and narrow rows share vectors.
    length = columns * across
    if code_steps[1] == down:
        length, rows = (rows - 1) * down + length, 1

    for plane in range(len(planes)):
        bits = planes[plane]
        origin = margin * (down + across) + (smoothed - down - across if bits[0, 5] else 0)
        # Tuples stay in registers, where array reads would be repeated after every store.
        a = (
            origin + bits[0, 0] * across + bits[0, 1] * down,
            origin + bits[1, 0] * across + bits[1, 1] * down,
            origin + bits[2, 0] * across + bits[2, 1] * down,
            origin + bits[3, 0] * across + bits[3, 1] * down,
        )
        b = (
            origin + bits[0, 2] * across + bits[0, 3] * down,
            origin + bits[1, 2] * across + bits[1, 3] * down,
            origin + bits[2, 2] * across + bits[2, 3] * down,
            origin + bits[3, 2] * across + bits[3, 3] * down,
        )
        thresholds = (bits[0, 4], bits[1, 4], bits[2, 4], bits[3, 4])
        for y in range(rows):
            target = plane * code_steps[0] + y * code_steps[1]
            _encode_run(pixels, y * down, length, (a, b, thresholds), codes, target)


def code_planes(grey: np.ndarray, planes: Sequence[Plane]) -> np.ndarray:
    """Return (planes, rows, columns) codes for the pixels that are at least `reach(planes)` from the edge."""
    margin = reach(planes)
    height, width = grey.shape
    rows, columns = height - 2 * margin, width - 2 * margin
    stride = -(-width // LANES) * LANES
    pixels = padded((2, height, stride))
    pixels[0, :, :width] = grey
    codes = padded((len(planes), rows, stride))
    layout = (rows * stride, stride)
    encode(pixels.ravel(), (1, stride), plane_array(planes), margin, (columns, rows), codes.ravel(), layout)
    return codes[:, :, :columns]
