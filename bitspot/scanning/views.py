"""Scan part of a frame, or turned copies of it, and bring the boxes back to the frame's own pixels."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np

from bitspot.detectors.grouping import SUBPIXELS, Groups
from bitspot.detectors.suppression import survivors
from bitspot.images import MAX_PIXELS
from bitspot.lbp.picture import Pixels

Frame = np.ndarray | Pixels

TILT_STEP = 15  # degrees; training turns its samples by about half of this
MAX_TILTED_SIDE = 32_766  # OpenCV's limit


def tilt_angles(tilt: float) -> list[float]:
    """Return evenly spaced angles from -tilt to tilt, the most upright first."""
    if not 0 <= tilt <= 180:
        raise ValueError(f"the tilt must be from 0 to 180 degrees, not {tilt}")
    steps = math.ceil(tilt / TILT_STEP)
    angles = [0.0] + [sign * tilt * step / steps for step in range(1, steps + 1) for sign in (1, -1)]
    return [angle for angle in angles if angle != -180]


def check_region(region: Sequence[float]) -> tuple[int, int, int, int]:
    """Return left, top, right and bottom in whole pixels."""
    if len(region) != 4 or not all(map(math.isfinite, region)) or min(region[2:]) <= 0:
        raise ValueError(f"a region is x, y, width, height, with a width and height above 0; got {region}")
    x, y, width, height = region
    return math.floor(x), math.floor(y), math.ceil(x + width), math.ceil(y + height)


def shape_of(frame: Frame) -> tuple[int, int]:
    height, width = (frame.grey if isinstance(frame, Pixels) else frame).shape[:2]
    return height, width


def changed(frame: Frame, change: Callable[[np.ndarray], np.ndarray]) -> Frame:
    """Do the same to a frame's grey and colour pixels."""
    if isinstance(frame, Pixels):
        return Pixels(change(frame.grey), None if frame.colour is None else change(frame.colour))
    return change(frame)


def crop(frame: Frame, region: Sequence[float]) -> tuple[Frame, tuple[int, int]]:
    """Return the part of a region that lies in the frame, and that part's x and y."""
    left, top, right, bottom = (max(edge, 0) for edge in check_region(region))
    part = changed(frame, lambda pixels: pixels[top:bottom, left:right])
    if 0 in shape_of(part):
        raise ValueError("the region lies outside this {1}×{0} frame".format(*shape_of(frame)))
    return part, (left, top)


def shifted(groups: Groups, origin: tuple[int, int]) -> Groups:
    centres = groups.centres + SUBPIXELS * np.array(origin)
    return groups._replace(boxes=groups.boxes + np.array([*origin, 0, 0]), centres=centres)


def pick(groups: Groups, chosen: np.ndarray) -> Groups:
    return Groups(*(field[chosen] for field in groups))


def scan_tilted(
    scan: Callable[[Frame], Groups], frame: Frame, angles: Sequence[float], rivals: Sequence[int]
) -> tuple[Groups, np.ndarray]:
    """Return the best box for each object over all angles, and its angle. `rivals` has each label's group."""
    parts = [
        _scan_turned(scan, frame, angle) if angle and min(shape_of(frame)) else scan(frame)
        for angle in angles
    ]
    merged = Groups(*map(np.concatenate, zip(*parts, strict=True)))
    turns = np.repeat(angles, [len(part.scores) for part in parts])
    kept = _best_of_each(merged, np.take(rivals, merged.labels), turns)
    return pick(merged, kept), turns[kept]


def _scan_turned(scan: Callable[[Frame], Groups], frame: Frame, angle: float) -> Groups:
    """Scan a copy in which objects that lean clockwise by `angle` stand upright."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    back, size = np.array([[cos, -sin], [sin, cos]]), np.array(shape_of(frame)[::-1])
    canvas = np.ceil(abs(back) @ size - 1e-6).astype(int)
    if max(*canvas, *size) > MAX_TILTED_SIDE or canvas.prod() > MAX_PIXELS:
        raise ValueError(
            f"turned by {angle:g} degrees, this frame is past the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_TILTED_SIDE:,} a side; scan a region of it"
        )
    warp = np.column_stack([back, (size - 1) / 2 - back @ (canvas - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    turn = partial(
        cv2.warpAffine, M=warp, dsize=canvas.tolist(), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    groups = scan(changed(frame, turn))
    centres = (groups.centres / SUBPIXELS - canvas / 2) @ back.T + size / 2
    boxes = np.column_stack(
        [np.rint(centres - groups.boxes[:, 2:] / 2).astype(np.int64), groups.boxes[:, 2:]]
    )
    groups = groups._replace(boxes=boxes, centres=np.rint(centres * SUBPIXELS).astype(np.int64))
    return pick(groups, ((centres >= 0) & (centres < size)).all(axis=1))


def _best_of_each(groups: Groups, rivals: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """As in grouping, a box removes the weaker rivals within half of the larger box, here at other angles."""
    centres, halves = groups.centres, groups.boxes[:, 2:] * (SUBPIXELS // 2)

    def beats(index: int, near: np.ndarray) -> np.ndarray:
        close = (abs(centres[near] - centres[index]) < np.maximum(halves[near], halves[index])).all(axis=1)
        return close & (rivals[near] == rivals[index]) & (turns[near] != turns[index])

    return survivors(groups.scores, centres[:, 0], halves.max(initial=0), beats)
