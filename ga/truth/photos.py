"""Labelled images, as the trainer and the evaluator take them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Box:
    """A box in pixels, from the top left corner of the image that `Photo.read` returns."""

    label: str
    x: float
    y: float
    width: float
    height: float
    ignore: bool = False  # neither an object nor background; with an empty label, for every label


@dataclass(frozen=True, slots=True)
class Photo:
    name: str  # for a file, its path
    read: Callable[[], np.ndarray]  # (height, width) uint8; picklable, so that workers can call it
    boxes: tuple[Box, ...] = ()
    crop: bool = False  # a cut-out with no scene around it: one box that fills it, or none
    read_colour: Callable[[], np.ndarray] | None = None  # the same pixels as (height, width, 3) BGR


def face_boxes(left_eye: tuple[float, float], right_eye: tuple[float, float]) -> tuple[Box, ...]:
    """Derive squares for the eyes and the face from the eyes' centres. Left is the subject's left."""
    apart = math.dist(left_eye, right_eye)
    middle = ((left_eye[0] + right_eye[0]) / 2, (left_eye[1] + right_eye[1]) / 2 + 0.3 * apart)
    squares = (
        ("right-eye", right_eye, 0.75 * apart),
        ("left-eye", left_eye, 0.75 * apart),
        ("face", middle, 2.4 * apart),
    )
    return tuple(Box(label, x - side / 2, y - side / 2, side, side) for label, (x, y), side in squares)
