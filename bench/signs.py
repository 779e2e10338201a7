"""Templates of road signs, drawn from their descriptions as a user might draw them."""

from collections.abc import Callable

import cv2
import numpy as np

_SIDE = 400
_RED, _BLUE, _YELLOW = (35, 25, 205, 255), (170, 80, 10, 255), (0, 195, 250, 255)
_WHITE, _BLACK = (255, 255, 255, 255), (15, 15, 15, 255)
Colour = tuple[int, int, int, int]


def _polygon(image: np.ndarray, points: np.ndarray | list[tuple[float, float]], colour: Colour) -> None:
    """Points are from -1 to 1."""
    cv2.fillPoly(image, [((np.array(points) + 1) * _SIDE / 2).astype(np.int32)], colour, cv2.LINE_AA)


def _regular(image: np.ndarray, corners: int, radius: float, colour: Colour, turn: float = 0) -> None:
    angles = (np.arange(corners) + turn) * 2 * np.pi / corners
    _polygon(image, radius * np.column_stack([np.cos(angles), np.sin(angles)]), colour)


def _bar(image: np.ndarray, left: float, top: float, right: float, bottom: float, colour: Colour) -> None:
    _polygon(image, [(left, top), (right, top), (right, bottom), (left, bottom)], colour)


def _text(image: np.ndarray, text: str, width: float, height: float, colour: Colour) -> None:
    ink = cv2.putText(np.zeros((300, 800), np.uint8), text, (30, 220), cv2.FONT_HERSHEY_SIMPLEX, 7, 255, 26)
    x, y, across, down = cv2.boundingRect(ink)
    size = round(width * _SIDE / 2), round(height * _SIDE / 2)
    left, top = ((_SIDE - side) // 2 for side in size)
    image[top : top + size[1], left : left + size[0]][
        cv2.resize(ink[y : y + down, x : x + across], size) > 127
    ] = colour


def _stop(image: np.ndarray) -> None:
    _regular(image, 8, 1.07, _WHITE, 0.5)
    _regular(image, 8, 1.01, _RED, 0.5)
    _text(image, "STOP", 1.6, 0.68, _WHITE)


def _do_not_enter(image: np.ndarray) -> None:
    _regular(image, 90, 0.99, _RED)
    _bar(image, -0.74, -0.17, 0.74, 0.17, _WHITE)


def _no_parking(image: np.ndarray) -> None:
    _regular(image, 90, 0.99, _RED)
    _regular(image, 90, 0.8, _WHITE)
    _text(image, "P", 0.8, 1.1, _BLACK)
    _polygon(image, [(-0.66, -0.55), (-0.55, -0.66), (0.66, 0.55), (0.55, 0.66)], _RED)


def _warning(image: np.ndarray) -> None:
    for radius, colour in ((0.99, _YELLOW), (0.95, _BLACK), (0.9, _YELLOW)):
        _regular(image, 4, radius, colour)
    _polygon(image, [(-0.14, -0.45), (0, -0.58), (0.14, -0.45), (0.05, 0.24), (-0.05, 0.24)], _BLACK)
    cv2.circle(image, (_SIDE // 2, round(0.72 * _SIDE)), _SIDE // 20, _BLACK, -1, cv2.LINE_AA)


def _parking(image: np.ndarray) -> None:
    _bar(image, -0.8, -0.99, 0.8, 0.99, _BLUE)
    _text(image, "P", 0.85, 1.25, _WHITE)


SIGNS: dict[str, Callable[[np.ndarray], None]] = {
    "stop": _stop,
    "do_not_enter": _do_not_enter,
    "no_parking": _no_parking,
    "warning": _warning,
    "parking": _parking,
}


def template(sign: str) -> np.ndarray:
    """Return BGRA pixels."""
    image = np.zeros((_SIDE, _SIDE, 4), np.uint8)
    SIGNS[sign](image)
    return image
