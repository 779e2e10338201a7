"""Boxes, lines and heat maps on a copy of the picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from bitspot.images import to_colour
from bitspot.scanning.detections import Detections
from bitspot.scanning.lines import Line

_COLOURS = (  # BGR
    *((80, 230, 60), (255, 190, 0), (0, 170, 255), (230, 90, 255), (60, 240, 255), (90, 90, 255)),
    *((255, 255, 160), (255, 130, 140), (190, 190, 255), (0, 180, 160), (150, 170, 0), (225, 225, 225)),
)
_WHITE = (255, 255, 255)


def draw_boxes(
    pixels: np.ndarray, found: Detections, labels: Sequence[str], lines: Sequence[Line] = ()
) -> np.ndarray:
    """Give each label a colour and a key in the corner, and each box its track or else its confidence."""
    picture = to_colour(pixels).copy()
    scale = max(1.0, max(picture.shape) / 900)

    def write(text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
        font = cv2.FONT_HERSHEY_SIMPLEX, 0.4 * scale
        (width, height), _ = cv2.getTextSize(text, *font, round(scale))
        place = round(max(min(x, picture.shape[1] - width), 0)), round(max(y, height + 2))
        for ink, thickness in (((0, 0, 0), 3), (colour, 1)):
            cv2.putText(picture, text, place, *font, ink, round(thickness * scale), cv2.LINE_AA)

    def outline(points: np.ndarray, colour: tuple[int, int, int]) -> None:
        cv2.polylines(
            picture, [np.rint(points).astype(np.int32)], True, colour, round(1.4 * scale), cv2.LINE_AA
        )

    for line in lines:
        ends = np.clip(line.ends, -(2**20), 2**20)
        outline(ends, _WHITE)
        x, y = ends.clip(0, picture.shape[1::-1])[ends[:, 1].argmin()]
        counts = "  ".join(f"{direction} {count.total()}" for direction, count in line.counts.items())
        write(counts, x + 4 * scale, y - 4 * scale, _WHITE)
    corners = found.corners
    corners = (
        corners - 0.5 + 0.5 * np.sign(corners.mean(axis=1, keepdims=True) - corners)
    )  # the box's own pixels
    for index in reversed(range(len(found))):  # the best box goes on top
        colour = _colour(labels, found.labels[index])
        outline(corners[index], colour)
        if found.parents is None or found.parents[index] < 0:  # a part's caption would hide its parent
            text = f"{found.confidences[index]:.0%}" if found.tracks is None else f"#{found.tracks[index]}"
            x, y = corners[index].min(axis=0)
            write(text, x, y - 4 * scale, colour)
    for row, label in enumerate(sorted(set(found.labels), key=labels.index), 1):
        write(label.encode("ascii", "replace").decode(), 4 * scale, 14 * scale * row, _colour(labels, label))
    return picture


def _colour(labels: Sequence[str], label: str) -> tuple[int, int, int]:
    return _COLOURS[labels.index(label) % len(_COLOURS)]


def draw_heat(grey: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Lay `Detector.heatmap` over the picture: dark for its median and below, yellow for the best hit."""
    median = min(float(np.median(heat[::4, ::4])), -1)
    gain = 255 / (max(float(heat.max()), -median) - median)  # a picture with no good hit stays dim
    shades = cv2.addWeighted(heat, gain, heat, 0, -median * gain, dtype=cv2.CV_8U)
    colours = cv2.applyColorMap(shades, cv2.COLORMAP_INFERNO)
    return cv2.addWeighted(colours, 0.7, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), 0.3, 0, dst=colours)
