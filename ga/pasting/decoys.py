"""Things that look like a sticker and are not it: shapes, symbols and text in its colours."""

import math
import string

import cv2
import numpy as np
from bitspot.ga.pasting.stickers import CANVAS, Sticker

Colour = tuple[float, ...]
_CHARACTERS = list(string.ascii_uppercase * 2 + string.ascii_lowercase + string.digits + "!?+&%#@")
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX)
_TOO_ALIKE = 0.8  # a correlation with the sticker, from which a decoy would be the object itself
_MIDDLE = np.array([CANVAS / 2, CANVAS / 2])


def decoy(sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    """Return BGRA pixels like the sticker's."""
    makers = [_signboard, _signboard, _shuffled, _lettering]
    if sticker.drawn:  # photos show a kind of object, and another of that kind may well have other markings
        makers += [_refilled, _reinked, _reinked]
    for _ in range(4):
        pixels = makers[rng.integers(len(makers))](sticker, rng)
        if _likeness(pixels, sticker.pixels) < _TOO_ALIKE:
            return pixels
    return np.zeros_like(sticker.pixels)


def write(
    image: np.ndarray,
    centre: np.ndarray,
    size: np.ndarray,
    count: int,
    colour: Colour,
    rng: np.random.Generator,
) -> None:
    """Write `count` random characters that fit in `size`."""
    text, font = "".join(rng.choice(_CHARACTERS, count)), _FONTS[rng.integers(len(_FONTS))]
    extent = np.array(cv2.getTextSize(text, font, 1, 1)[0])
    scale = float((size / extent).min())
    corner = (centre + scale * extent * (-0.5, 0.5)).astype(int).tolist()
    cv2.putText(
        image, text, corner, font, scale, colour, max(int(scale * rng.uniform(1.5, 4)), 1), cv2.LINE_AA
    )


def _likeness(pixels: np.ndarray, other: np.ndarray) -> float:
    """The lower of the correlations on black and on white, in the middle, where a symbol is."""
    likeness = []
    small = [
        cv2.resize(one[32:-32, 32:-32], (12, 12), interpolation=cv2.INTER_AREA) / 255
        for one in (pixels, other)
    ]
    for behind in (0, 1):
        first, second = (behind + one[..., 3] * (one[..., :3].mean(axis=2) - behind) for one in small)
        first, second = first - first.mean(), second - second.mean()
        likeness.append(1 - np.sum((first - second) ** 2) / (np.sum(first**2 + second**2) + 1e-3))
    return float(min(likeness))


def _colours(sticker: Sticker, rng: np.random.Generator) -> list[Colour]:
    """Three colours that differ, mostly the sticker's own."""
    own = sticker.palette if rng.random() < 0.5 else rng.permutation(sticker.palette)
    others = rng.permutation(np.array([(245, 245, 245), (20, 20, 20), rng.integers(0, 256, 3)]))
    chosen: list[np.ndarray] = []
    for colour in (
        *own[: rng.choice([0, 1, 2, 3], p=[0.15, 0.2, 0.35, 0.3])],
        *others,
        (128, 128, 128),
        (0, 255, 255),
    ):
        if all(np.abs(np.subtract(colour, other)).max() > 60 for other in chosen):
            chosen.append(np.asarray(colour))
    return [(*map(float, colour), 255) for colour in (chosen * 3)[:3]]


def _symbol(pixels: np.ndarray, size: np.ndarray, colour: Colour, rng: np.random.Generator) -> None:
    choice = rng.random()
    if choice < 0.35:
        write(pixels, _MIDDLE, size, int(rng.integers(1, 3)), colour, rng)
    elif choice < 0.5:
        lines = int(rng.integers(2, 4))
        for line in range(lines):
            centre = _MIDDLE + size * (0, (line + 0.5) / lines - 0.5)
            write(pixels, centre, size * (1.2, 0.8 / lines), int(rng.integers(3, 9)), colour, rng)
    elif choice < 0.92:
        for _ in range(rng.integers(1, 4)):
            points = rng.integers(-2, 3, (rng.integers(2, 5), 2)) / 4  # on a grid, as pictograms' strokes are
            thickness = max(int(size.min() * rng.uniform(0.08, 0.25)), 1)
            cv2.polylines(pixels, [(_MIDDLE + size * points).astype(np.int32)], False, colour, thickness)


def _signboard(sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    rim, field, ink = _colours(sticker, rng)
    corners = rng.choice([3, 4, 4, 4, 6, 40, 40, 40])
    angles = (np.arange(corners) + rng.choice([0, 0.5]) * (corners != 3)) * 2 * math.pi / corners
    shape = np.column_stack([np.sin(angles), -np.cos(angles)])
    shape *= sticker.size / 2 / np.abs(shape).max(axis=0)
    pixels = np.full_like(sticker.pixels, (*rim[:3], 0))
    cv2.fillConvexPoly(pixels, (_MIDDLE + shape).astype(np.int32), rim)
    if rng.random() < 0.6:
        cv2.fillConvexPoly(pixels, (_MIDDLE + shape * rng.uniform(0.72, 0.93)).astype(np.int32), field)
    _symbol(pixels, sticker.size * rng.uniform(0.4, 0.7), ink if rng.random() < 0.6 else field, rng)
    if rng.random() < 0.15:  # struck through
        ends = _MIDDLE + sticker.size * 0.3 * np.array([(1, 1), (-1, -1)]) * (rng.choice([-1, 1]), 1)
        cv2.polylines(pixels, [ends.astype(np.int32)], False, rim, 10)
    return pixels


def _refilled(sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    """The sticker's own outline and rim, around another symbol."""
    field, ink, _ = _colours(sticker, rng)
    pixels = sticker.pixels.copy()
    inner = (_MIDDLE + sticker.outline * rng.uniform(0.75, 0.88)).astype(np.int32)
    cv2.fillConvexPoly(pixels, inner, field)
    _symbol(pixels, sticker.size * rng.uniform(0.35, 0.6), ink, rng)
    return pixels


def _reinked(sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    """The sticker with only its most central colour redrawn, as the signs of one family differ."""
    pixels, (ink, field) = sticker.pixels.copy(), sticker.symbol
    if ink.any() and field.any():
        pixels[ink] = (*np.median(pixels[field], axis=0)[:3], 255)
        drawn, (_, _, *size) = pixels.copy(), cv2.boundingRect(ink.view(np.uint8))
        _symbol(
            drawn,
            np.array(size) * rng.uniform(0.8, 1.2),
            (*np.median(sticker.pixels[ink], axis=0)[:3], 255),
            rng,
        )
        cv2.copyTo(drawn, (ink | field).view(np.uint8), pixels)
    return pixels


def _shuffled(sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    count, side = 4, CANVAS // 4
    pieces = sticker.pixels.reshape(count, side, count, side, 4).swapaxes(1, 2).reshape(-1, side, side, 4)
    return (
        rng.permutation(pieces).reshape(count, count, side, side, 4).swapaxes(1, 2).reshape(CANVAS, CANVAS, 4)
    )


def _lettering(sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    ink, field, _ = _colours(sticker, rng)
    pixels = np.full_like(sticker.pixels, (*field[:3], 0))
    if rng.random() < 0.6:
        start, end = (_MIDDLE + side * sticker.size * rng.uniform(0.4, 0.66, 2) for side in (-1, 1))
        cv2.rectangle(pixels, start.astype(int).tolist(), end.astype(int).tolist(), field, -1)
    width, height = sticker.size
    write(
        pixels,
        _MIDDLE,
        sticker.size,
        max(int(width / height * rng.uniform(1, 2)), int(rng.integers(1, 7))),
        ink,
        rng,
    )
    return pixels
