"""Boxes and heat maps on a copy of the picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from bitspot.detector import Detections

_COLOURS = ((80, 230, 60), (255, 190, 0), (0, 170, 255), (230, 90, 255), (60, 240, 255), (90, 90, 255))  # BGR


def draw_boxes(colour: np.ndarray, found: Detections, labels: Sequence[str]) -> np.ndarray:
    """Give each label a colour and a key in the corner, and each box its score."""
    picture = colour.copy()
    scale = max(1.0, max(picture.shape) / 900)

    def write(text: str, x: float, y: float, label: str) -> None:
        for ink, thickness in (((0, 0, 0), 3), (_colour(labels, label), 1)):
            place = (round(max(x, 0)), round(max(y, 11 * scale)))
            cv2.putText(
                picture,
                text,
                place,
                cv2.FONT_HERSHEY_SIMPLEX,
                0.4 * scale,
                ink,
                round(thickness * scale),
                cv2.LINE_AA,
            )

    # The best box is drawn last, on top.
    for box, score, label, angle in list(
        zip(found.boxes, found.scores, found.labels, found.angles, strict=True)
    )[::-1]:
        corners = cv2.boxPoints(
            ((box[:2] + (box[2:] - 1) / 2).tolist(), (box[2:] - 1).tolist(), float(angle))
        )
        outline = [np.rint(corners).astype(np.int32)]
        cv2.polylines(picture, outline, True, _colour(labels, label), round(1.4 * scale), cv2.LINE_AA)
        write(
            str(score) if score < 10_000 else f"{score // 1000}k",
            corners[:, 0].min(),
            corners[:, 1].min() - 4 * scale,
            label,
        )
    for row, label in enumerate(sorted(set(found.labels), key=labels.index), 1):
        write(label.encode("ascii", "replace").decode(), 4 * scale, 14 * scale * row, label)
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
