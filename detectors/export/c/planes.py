"""Code planes in the form that the C runtime reads."""

from collections.abc import Sequence

import numpy as np
from bitspot.lbp.planes import ColourPlane, Plane, reach

_SHARED_NONE, _SHARED_A, _SHARED_B = range(3)


def shared_pixel(plane: Plane) -> int:
    """Say which pixel all four bits have in common, if they have one threshold too."""
    if len({(bit.ax, bit.ay, bit.threshold) for bit in plane.comparisons}) == 1:
        return _SHARED_A
    if len({(bit.bx, bit.by, bit.threshold) for bit in plane.comparisons}) == 1:
        return _SHARED_B
    return _SHARED_NONE


def line_buffers(planes: Sequence[Plane]) -> tuple[int, int, list[tuple[int, ...]]]:
    """Return the numbers of plain and smoothed line buffers, and the comparisons as places in them."""
    margin = reach(planes)
    newest = {False: margin, True: margin - 1}  # rows below the row of codes being made
    counts = {False: 3 if any(plane.smooth for plane in planes) else 0, True: 0}
    for plane in planes:
        highest = min(min(bit.ay, bit.by) for bit in plane.comparisons)
        counts[plane.smooth] = max(counts[plane.smooth], newest[plane.smooth] - highest + 1)
    own_row = {False: counts[False] - 1 - newest[False], True: sum(counts.values()) - 1 - newest[True]}
    comparisons: list[tuple[int, ...]] = []
    for plane in planes:
        row, shared = own_row[plane.smooth], shared_pixel(plane)
        comparisons += [
            (row + ay, margin + ax, row + by, margin + bx, threshold, shared)
            for ax, ay, bx, by, threshold in plane.comparisons
        ]
    return counts[False], counts[True], comparisons


def pack_colour_tests(planes: Sequence[ColourPlane]) -> np.ndarray:
    """Return a row of red, green, blue and bias for each bit. Each plane has half of every word."""
    packed = np.zeros((4 if planes else 0, 4), np.int64)
    for half, plane in enumerate(planes):
        for row, (*weights, threshold) in zip(packed, plane.tests, strict=True):
            # A threshold beyond the sums that can occur would carry into the other half.
            lowest, highest = (255 * sum(side(weight, 0) for weight in weights) for side in (min, max))
            row += np.array([*weights, 0x7FFF - min(max(threshold, lowest - 1), highest)]) << 16 * half
    return packed.astype(np.uint32)
