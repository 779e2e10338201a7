"""The second look's first layer: a patch's codes look up small vectors, summed in blocks of cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bitspot.detectors.look import GRID, WHOLE_CODES, WIDTH
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.codes import encode
from bitspot.lbp.jit import inner
from bitspot.lbp.patches import even_out
from bitspot.lbp.planes import Plane, plane_array, reach
from bitspot.lbp.simd import LANES


class Reader(NamedTuple):
    """Where a look's codes lie. Planes follow each other, in rows as long as the patch's."""

    planes: np.ndarray
    side: int  # cells
    margin: int
    colours: int  # planes
    plane_step: int
    blocks: np.ndarray  # each block's first cell, in Z order
    offsets: np.ndarray  # of each code that a block reads, from its first cell

    @property
    def code_bytes(self) -> int:
        return (len(self.planes) + 1 + self.colours) * self.plane_step + LANES


def reader_for(planes: Sequence[Plane], block: int, colours: int) -> Reader:
    side, margin = GRID * block, reach(planes)
    stride = side + 2 * margin
    plane_step = -(-side * stride // LANES) * LANES
    order = np.arange(GRID * GRID)
    x, y = (np.sum([(order >> 2 * bit + axis & 1) << bit for bit in range(3)], 0) for axis in (0, 1))
    plane, row, column = np.indices((len(planes) + 1 + colours, block, block)).reshape(3, -1)
    blocks, offsets = block * (y * stride + x), plane * plane_step + row * stride + column
    return Reader(
        plane_array(planes),
        side,
        margin,
        colours,
        plane_step,
        *(a.astype(np.uint32) for a in (blocks, offsets)),
    )


def new_patch(reader: Reader) -> np.ndarray:
    return padded(2 * (reader.side + 2 * reader.margin + 4) ** 2)


@inner
def _ladder(value: int, first: int, growth: int) -> int:
    """Count the rungs, of 15, that `value` reaches. Each is `growth` / 16 times the last."""
    code, rung = 0, first
    while code < 15 and value >= rung:
        code, rung = code + 1, rung * growth >> 4
    return code


@inner
def encode_patch(
    reader: Reader, patch: np.ndarray, colour: np.ndarray, aspect: int, codes: np.ndarray
) -> None:
    """Write all of a patch's codes: its grey planes, its shades, its colours, and then the two whole codes.

    `patch` is overwritten. `colour` has a packed byte a cell, and `aspect` is 256 × width // height.
    """
    side, margin, step = reader.side, reader.margin, reader.plane_step
    stride, shades = side + 2 * margin, len(reader.planes) * step
    contrast = even_out(patch, stride * stride)
    # As one long row, a patch fills whole vectors.
    encode(patch, (np.int64(1), stride), reader.planes, margin, (step, np.int64(1)), codes, (step, step))
    for cell in range(0, step, LANES):
        simd.store(
            codes, shades + cell, simd.shift_right(simd.load(patch, margin * (stride + 1) + cell, LANES), 4)
        )
    for plane in range(reader.colours):
        for row in range(side):
            both = simd.shift_right(simd.load(colour, row * side, 32), 4 * plane)
            simd.store(codes, shades + (1 + plane) * step + row * stride, simd.bit_and(both, 15))
    whole = shades + (1 + reader.colours) * step
    codes[whole], codes[whole + 1] = _ladder(aspect, 76, 19), _ladder(contrast, 24, 21)


@inner
def sum_lookups(reader: Reader, codes: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """Write WIDTH int16 sums for each block. `table` has 16 vectors per code, and then the bias."""
    blocks, offsets = reader.blocks, reader.offsets
    whole, count = (len(reader.planes) + 1 + reader.colours) * reader.plane_step, len(offsets)
    start = simd.load(table, (count + WHOLE_CODES) * 16 * WIDTH, WIDTH)
    for i in range(WHOLE_CODES):
        start = simd.add(start, simd.load(table, ((count + i) * 16 + codes[whole + i]) * WIDTH, WIDTH))
    for block in range(0, len(blocks), 4):
        at_a, at_b, at_c, at_d = blocks[block], blocks[block + 1], blocks[block + 2], blocks[block + 3]
        a = b = c = d = start
        for i in range(count):
            offset, row = offsets[i], i * 16 * WIDTH
            a = simd.add(a, simd.load(table, row + np.int64(codes[at_a + offset]) * WIDTH, WIDTH))
            b = simd.add(b, simd.load(table, row + np.int64(codes[at_b + offset]) * WIDTH, WIDTH))
            c = simd.add(c, simd.load(table, row + np.int64(codes[at_c + offset]) * WIDTH, WIDTH))
            d = simd.add(d, simd.load(table, row + np.int64(codes[at_d + offset]) * WIDTH, WIDTH))
        simd.store(sums, block * WIDTH, a)
        simd.store(sums, (block + 1) * WIDTH, b)
        simd.store(sums, (block + 2) * WIDTH, c)
        simd.store(sums, (block + 3) * WIDTH, d)
