"""Cut a box out of a picture, upright."""

import math
from collections import defaultdict

import cv2
import numpy as np

from bitspot.ga.truth.geometry import shared_areas, touching
from bitspot.ga.truth.labels import kind_of
from bitspot.images import to_pixels
from bitspot.scanning.detections import Detections, rotated

# A face's eyes lie this far apart, in face widths, and lean no more than this.
_EYE_DISTANCES = (0.25, 0.7)
_EYE_DEGREES = 45


def crops_of(found: Detections, image: np.ndarray) -> list[np.ndarray]:
    pixels, centres = to_pixels(image), found.corners.mean(axis=1)
    return [
        cut(pixels, centre, sides, angle)
        for centre, sides, angle in zip(centres, found.sides, _leanings(found), strict=True)
    ]


def cut(pixels: np.ndarray, centre: np.ndarray, sides: np.ndarray, angle: float) -> np.ndarray:
    """The box that leans clockwise by `angle`, at its own scale. Past the frame, the edge's pixels repeat."""
    # Only the box's surroundings are passed on, because OpenCV warps at most 32,767 pixels a side.
    reach, last = math.hypot(*sides) / 2 + 2, np.array(pixels.shape[1::-1]) - 1
    start, end = (np.clip(centre + sign * reach, 0, last).astype(int) for sign in (-1, 1))
    axes = rotated(np.eye(2), angle).T
    warp = np.column_stack([axes, centre - start - 0.5 - axes @ ((sides - 1) / 2)])
    return cv2.warpAffine(
        pixels[start[1] : end[1] + 1, start[0] : end[0] + 1],
        warp,
        sides.tolist(),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _leanings(found: Detections) -> np.ndarray:
    """Each box's angle; for a face and its eyes, that of the line through the best two eyes in it."""
    angles = found.angles.astype(float)
    is_eye = np.array([kind_of(label) == "eye" for label in found.labels], bool)
    eyes, others = np.flatnonzero(is_eye), np.flatnonzero(~is_eye)
    rows, columns = touching(found.boxes[others], found.boxes[eyes])
    faces, eyes = others[rows], eyes[columns]
    held = shared_areas(found.boxes[faces], found.boxes[eyes]) > found.sides[eyes].prod(axis=1) / 2
    if found.parents is not None:
        held &= found.parents[eyes] == faces
    eyes_of = defaultdict(list)
    for face, eye in zip(faces[held].tolist(), eyes[held].tolist(), strict=True):
        eyes_of[face].append(eye)
    for face, own in eyes_of.items():
        pair = sorted(own, key=lambda eye: -found.scores[eye])[:2]
        across, down = rotated(found.centres[pair[0]] - found.centres[pair[-1]], -found.angles[face])
        lean = math.degrees(math.atan2(down if across > 0 else -down, abs(across)))
        distance = math.hypot(across, down) / found.sides[face, 0]
        if _EYE_DISTANCES[0] <= distance <= _EYE_DISTANCES[1] and abs(lean) <= _EYE_DEGREES:
            angles[[face, *pair]] = found.angles[face] + lean
    return angles
