"""A camera's bytes as the exported code sees them, so that a saved frame gives the same boxes in Python."""

import cv2
import numpy as np

from bitspot.lbp.picture import Pixels

# The bytes of a pixel, in the order of the C runtime's formats.
FORMATS = {"grey": 1, "yuyv": 2, "rgb565-le": 2, "rgb565-be": 2, "rgb888": 3, "rgba": 4, "bgr888": 3}


def camera_pixels(frame: np.ndarray, pixel_format: str, turn: int = 0, mirror: bool = False) -> Pixels:
    """Return the upright grey and BGR of (height, width, bytes) uint8, a pair that `Detector.detect` takes.

    The frame is mirrored left to right if asked, and then turned clockwise by `turn` degrees.
    """
    name, frame = _checked(frame, pixel_format)
    if turn not in (0, 90, 180, 270):
        raise ValueError(f"a frame is turned by 0, 90, 180 or 270 degrees, not {turn}")

    def upright(image: np.ndarray) -> np.ndarray:
        return np.rot90(image[:, ::-1] if mirror else image, -turn // 90).astype(np.uint8, order="C")

    return Pixels(
        upright(camera_grey(frame, name)), None if name == "grey" else upright(_colour(frame, name))
    )


def camera_grey(frame: np.ndarray, pixel_format: str) -> np.ndarray:
    """Return the grey of (height, width, bytes) uint8."""
    name, frame = _checked(frame, pixel_format)
    if name in ("grey", "yuyv"):
        return frame[..., 0].copy()
    if name.startswith("rgb565"):
        red, green, blue = _fields(frame, name)
        return (630 * red + 608 * green + 240 * blue + 128 >> 8).astype(np.uint8)
    return cv2.cvtColor(_colour(frame, name), cv2.COLOR_BGR2GRAY)


def _checked(frame: np.ndarray, pixel_format: str) -> tuple[str, np.ndarray]:
    if (name := pixel_format.lower()) not in FORMATS:
        raise ValueError(f"the format must be one of {', '.join(FORMATS)}, not {pixel_format!r}")
    if frame.dtype != np.uint8 or frame.ndim < 2 or np.atleast_3d(frame).shape[2:] != (FORMATS[name],):
        shape = f"(height, width, {FORMATS[name]})"
        raise ValueError(f"a {name} frame is uint8 of shape {shape}, not {frame.dtype} {frame.shape}")
    return name, np.atleast_3d(frame)


def _fields(frame: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    pixel = np.ascontiguousarray(frame).view("<u2" if name.endswith("le") else ">u2")[..., 0]
    return pixel >> 11, pixel >> 5 & 63, pixel & 31


def _colour(frame: np.ndarray, name: str) -> np.ndarray:
    if name.startswith("rgb565"):
        red, green, blue = _fields(frame, name)
        return np.dstack([blue * 33 >> 2, green * 65 >> 4, red * 33 >> 2])
    if name == "yuyv":
        if frame.shape[1] % 2:
            raise ValueError(f"a YUYV frame has colour only if its width is even, not {frame.shape[1]}")
        u, v = (frame[:, first::2, 1].repeat(2, axis=1).astype(np.int32) - 128 for first in (0, 1))
        # JPEG's full-range matrix, in 1/256.
        return np.clip(frame[..., :1] + (np.dstack([454 * u, -88 * u - 183 * v, 359 * v]) + 128 >> 8), 0, 255)
    return frame if name == "bgr888" else frame[..., 2::-1]
