"""Training samples' codes, packed two to a byte and stored cell by cell.

A block holds BLOCK samples. For each cell it has HALF bytes: byte i carries the code of the block's
sample i in its low nibble, and that of sample HALF + i in its high one.
"""

from collections.abc import Sequence

import numpy as np
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.codes import encode
from bitspot.lbp.jit import kernel
from bitspot.lbp.planes import Plane, plane_array
from bitspot.lbp.simd import LANES

HALF = 256
BLOCK = 2 * HALF


def block_count(samples: int) -> int:
    return -(-samples // BLOCK)


def pack(codes: np.ndarray) -> np.ndarray:
    """Turn (samples, cells) codes into (blocks, cells, HALF) bytes. Zeros fill the last block."""
    count, cells = codes.shape
    halves = np.pad(codes, ((0, -count % BLOCK), (0, 0))).reshape(-1, 2, HALF, cells)
    packed = padded((block_count(count), cells, HALF))
    packed[:] = (halves[:, 0] | halves[:, 1] << 4).transpose(0, 2, 1)
    return packed


def unpack(packed: np.ndarray, count: int) -> np.ndarray:
    halves = np.concatenate([packed & 15, packed >> 4], axis=2)
    return halves.transpose(0, 2, 1).reshape(-1, packed.shape[1])[:count]


def encode_patches(patches: np.ndarray, planes: Sequence[Plane], margin: int, packed: np.ndarray) -> None:
    """Fill `packed` with the patches' codes. Cells are in the order plane, row, column."""
    _, height, width = patches.shape
    pixels, codes = padded(2 * height * width * LANES), padded(packed.shape[1] * LANES)
    size = (width - 2 * margin, height - 2 * margin)
    flat = patches.reshape(len(patches), height * width)
    _encode_patches(flat, plane_array(planes), margin, size, pixels, codes, packed)


@kernel
def _encode_patches(
    patches: np.ndarray,
    planes: np.ndarray,
    margin: int,
    size: tuple[int, int],
    pixels: np.ndarray,
    codes: np.ndarray,
    packed: np.ndarray,
) -> None:
    columns, rows = size
    steps = (np.int64(LANES), (columns + 2 * margin) * LANES)
    cells = packed.shape[1]
    for first in range(0, len(patches), LANES):
        # With samples interleaved, one vector holds the same pixel of 64 of them.
        for lane in range(min(LANES, len(patches) - first)):
            patch = patches[first + lane]
            for pixel in range(len(patch)):
                pixels[np.uint64(pixel * LANES + lane)] = patch[pixel]
        encode(pixels, steps, planes, margin, size, codes, (rows * columns * LANES, columns * LANES))
        for cell in range(cells):
            place = (first // BLOCK * cells + cell) * HALF + first % HALF
            code = simd.load(codes, cell * LANES, LANES)
            if first % BLOCK >= HALF:
                code = simd.bit_or(simd.shift_left(code, 4), simd.load(packed, place, LANES))
            simd.store(packed, place, code)
