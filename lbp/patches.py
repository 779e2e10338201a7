"""Cut a small patch from anywhere in a frame, and even out its light. Positions are in 1/256 px."""

from typing import NamedTuple

import numpy as np
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import inner

FINE_BITS = 8
FINE = 1 << FINE_BITS
COARSEST = 460  # 1.8 px: a patch reads the first octave in which its pixels are closer than this
CONTRAST = 40  # the mean distance from mid grey in an evened patch
_NOISE_FLOOR = 2  # grey levels; keeps a flat patch from becoming all noise


@inner
def octave_for(area: int, octaves: int) -> int:
    """Return the octave, out of this many, for patch pixels that each cover `area` (1/256 px)²."""
    octave = 0
    while octave < octaves - 1 and area >> 2 * octave >= COARSEST * COARSEST:
        octave += 1
    return octave


class Lattice(NamedTuple):
    """The samples of a patch, row by row, and working memory for them. Flat loops over these vectorise."""

    size: tuple[int, int]
    columns: np.ndarray
    rows: np.ndarray
    places: np.ndarray
    fractions: np.ndarray
    corners: np.ndarray  # the four pixels around a sample
    corner_bytes: np.ndarray  # the same memory


def new_lattice(width: int, height: int) -> Lattice:
    rows, columns = np.indices((height, width), np.int32).reshape(2, -1)
    places, fractions, corners = (padded(width * height, np.uint32) for _ in range(3))
    return Lattice((width, height), columns, rows, places, fractions, corners, corners.view(np.uint8))


# A grid is in the frame's own pixels: its centre's x and y, the step across as x and y, and the step down.
Grid = tuple[int, int, int, int, int, int]


@inner
def _first_sample(grid: Grid, size: tuple[int, int]) -> tuple[np.int32, ...]:
    x, y, across_x, across_y, down_x, down_y = grid
    x -= ((size[0] - 1) * across_x + (size[1] - 1) * down_x) >> 1
    y -= ((size[0] - 1) * across_y + (size[1] - 1) * down_y) >> 1
    return (
        np.int32(x),
        np.int32(y),
        np.int32(across_x),
        np.int32(across_y),
        np.int32(down_x),
        np.int32(down_y),
    )


@inner
def _within(position: int, last: int) -> np.int32:
    """Clamp in 32 bits, so that a vector holds twice as many as in numba's usual 64."""
    return min(max(np.int32(position), np.int32(0)), np.int32(last))


@inner
def sample(
    pixels: np.ndarray,
    source: tuple[int, int, int],
    octave: int,
    grid: Grid,
    lattice: Lattice,
    out: np.ndarray,
) -> None:
    """Write bilinear samples to the flat `out`. Edge pixels repeat.

    `source` is the octave's offset in `pixels`, its width and its height.
    """
    offset, width, height = source
    size, columns, rows, places, fractions, corners, pairs = lattice
    x, y, across_x, across_y, down_x, down_y = _first_sample(grid, size)
    last_x, last_y, shift = (width - 1) << FINE_BITS, (height - 1) << FINE_BITS, octave & 15
    for i in range(len(places)):
        u = _within((np.int32(x + columns[i] * across_x + rows[i] * down_x) >> shift) - FINE // 2, last_x)
        v = _within((np.int32(y + columns[i] * across_y + rows[i] * down_y) >> shift) - FINE // 2, last_y)
        # On the last row, the row above is read too, and weighs nothing.
        row = _within(v >> FINE_BITS, max(height - 2, 0))
        places[i] = row * width + (u >> FINE_BITS)
        fractions[i] = (v - (row << FINE_BITS)) << FINE_BITS | u & FINE - 1
    below = offset + (width if height > 1 else 0)
    for i in range(len(places)):
        simd.store(pairs, 4 * i, simd.load(pixels, offset + places[i], 2))
        simd.store(pairs, 4 * i + 2, simd.load(pixels, below + places[i], 2))
    for i in range(len(places)):
        four, right, down = corners[i], fractions[i] & FINE - 1, fractions[i] >> FINE_BITS
        # One multiplication blends both rows.
        pair = np.uint32((four & 0xFF00FF) * (FINE - right) + (four >> 8 & 0xFF00FF) * right)
        out[i] = np.uint32((pair & 0xFFFF) * (FINE - down) + (pair >> 16) * down + (1 << 15)) >> 16


@inner
def sample_halved(
    image: np.ndarray, frame: tuple[int, int], grid: Grid, lattice: Lattice, out: np.ndarray
) -> None:
    """Write the nearest items of a flat image of a frame's even pixels. `frame` is width and height."""
    size, columns, rows, places, _, _, _ = lattice
    x, y, across_x, across_y, down_x, down_y = _first_sample(grid, size)
    stride, last_x, last_y = (frame[0] + 1) >> 1, (frame[0] - 1) >> 1, (frame[1] - 1) >> 1
    for i in range(len(places)):
        u = _within(np.int32(x + columns[i] * across_x + rows[i] * down_x) >> FINE_BITS + 1, last_x)
        v = _within(np.int32(y + columns[i] * across_y + rows[i] * down_y) >> FINE_BITS + 1, last_y)
        places[i] = v * stride + u
    for i in range(len(places)):
        out[i] = image[places[i]]


@inner
def even_out(patch: np.ndarray, count: int) -> int:
    """Give `count` pixels a mean of 128 and a set contrast. Return the contrast that they had, times 16."""
    total = np.int32(0)
    for i in range(count):
        total = np.int32(total + patch[np.uint64(i)])
    mean, spread = np.int32((total + count // 2) // count), np.int32(0)
    for i in range(count):
        spread = np.int32(spread + abs(np.int32(patch[np.uint64(i)] - mean)))
    contrast = 16 * spread // count
    gain = np.int32(16 * 256 * CONTRAST // (contrast + 16 * _NOISE_FLOOR))
    for i in range(count):
        value = np.int32(np.int32(np.int32(patch[np.uint64(i)] - mean) * gain) + np.int32(128 * 256 + 128))
        patch[np.uint64(i)] = min(max(np.int32(value >> 8), np.int32(0)), np.int32(255))
    return int(contrast)
