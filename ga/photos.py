"""Labelled images, as the trainer and the evaluator take them."""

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
