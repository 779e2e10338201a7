"""Pixels of more than 8 bits, and floats, as 8-bit levels."""

import math
from typing import NamedTuple

import cv2
import numpy as np

_SAMPLES = 16_384
_AT_ONCE = 1 << 16  # pixels, which `interp` turns into doubles
_BANDS = 32  # the pixels are sorted into this many bands, with equally many in each
_LEAST_BAND = 2  # levels that a typical band needs; with fewer, most codes would say "flat"
_WIDE_BANDS = 64  # typical bands: wider ones share this much, so that a flame leaves levels for the rest
_OVERSHOOT = 0.25  # of a float image's range, from resizing or sharpening


class _Spread(NamedTuple):
    """What values a picture has. Stray pixels do not count."""

    edges: np.ndarray  # of the bands, rising
    sample: np.ndarray

    @property
    def typical_band(self) -> float:
        return float(np.median(np.diff(self.edges))) if len(self.edges) > 1 else 0


class _Curve(NamedTuple):
    values: np.ndarray
    levels: np.ndarray  # at those values; straight between them, and flat outside

    def __call__(self, array: np.ndarray) -> np.ndarray:
        if array.dtype == np.uint16 and array.size > 1 << 16:
            return self(np.arange(1 << 16)).take(array)
        levels = np.empty(array.shape, np.uint8)
        rows = _AT_ONCE // array[0].size + 1
        for top in range(0, len(array), rows):
            part = np.interp(array[top : top + rows], self.values, self.levels)
            levels[top : top + rows] = np.nan_to_num(part, copy=False) + 0.5
        return levels

    def suits(self, spread: _Spread) -> bool:
        """Whether it clips only a picture's outermost bands, and leaves half the contrast that is needed."""
        levels = np.interp(spread.edges, self.values, self.levels)
        clipped = (spread.edges < self.values[0]) | (spread.edges > self.values[-1])
        far = np.ptp(np.r_[spread.edges, self.values]) > 2 * np.ptp(self.values)
        flat = len(levels) > 1 and np.median(np.diff(levels)) < _LEAST_BAND / 2
        return not (clipped[2:-2].any() or far or flat)


class Depth:
    """Maps one video's frames to 8 bits, with the same curve for as long as that suits them."""

    def __init__(self) -> None:
        self._curve: _Curve | None = None

    def __call__(self, array: np.ndarray) -> np.ndarray:
        if array.dtype == np.uint8:
            return array
        if array.dtype.kind == "b":
            return array * np.uint8(255)
        if array.dtype.kind not in "uif":
            raise ValueError(f"pixels must be integers or floats; got {array.dtype}")
        spread = _measure(array)
        if self._curve is None or not self._curve.suits(spread):
            self._curve = _usual_curve(spread, array.dtype.kind == "f") or _stretch(spread)
        return self._curve(array)


def _measure(array: np.ndarray) -> _Spread:
    with np.errstate(over="ignore"):
        values: np.ndarray = np.ascontiguousarray(
            array, np.uint16 if array.dtype == np.uint16 else np.float32
        )
    known = values
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        if not finite.any():
            raise ValueError("every pixel is NaN or infinite")
        known = values[finite]
        values = np.where(finite, values, known.min())
    # A median removes hot and dead pixels, and lines of them, but not a small bright object.
    calm = cv2.medianBlur(values, 3)
    step = known.size // _SAMPLES + 1
    while math.gcd(step, array[0].size) > 1:  # or the sample would miss columns and channels
        step += 1
    sample = np.sort(known.ravel()[::step]).astype(float)
    inner = sample[np.arange(1, _BANDS) * len(sample) // _BANDS]
    return _Spread(np.unique(np.r_[calm.min(), inner, calm.max()]), sample)


def _usual_curve(spread: _Spread, floats: bool) -> _Curve | None:
    """The whole range of a usual kind of picture, if this one fits it and keeps its detail in it."""
    low, high = spread.edges[[0, -1]]
    full = 1 if high <= 1 + _OVERSHOOT else 255
    if floats and low >= -_OVERSHOOT * min(full, max(high, 0)) and high <= (1 + _OVERSHOOT) * full:
        first, level = 0.0, full / 255
    elif low >= 0 and high < 1 << 16:
        # Sensors fill 10, 12, 14 or 16 bits. Rounding from `first` drops the low ones.
        level = next(1 << (bits - 8) for bits in (8, 10, 12, 14, 16) if high < 1 << bits)
        first = (level - 1) / 2
    else:
        return None
    curve = _Curve(first + level * np.array([0.0, 255]), np.array([0.0, 255]))
    if spread.typical_band >= _LEAST_BAND * level:
        return curve
    values = np.unique(np.r_[spread.sample.clip(low, high), low, high])
    return curve if np.diff(curve(values)).all() else None  # as for 8-bit pixels held in a wider type


def _stretch(spread: _Spread) -> _Curve:
    widths, most = np.diff(spread.edges), _WIDE_BANDS * spread.typical_band
    widths[widths > most] = most / (np.count_nonzero(widths > most) or 1)
    return _Curve(spread.edges, np.r_[0, np.cumsum(widths) * 255 / (widths.sum() or 1)])
