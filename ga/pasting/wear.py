"""How a real object differs from its picture: another maker's drawing, its mount, fading, light and cover."""

import math

import cv2
import numpy as np
from bitspot.ga.pasting.stickers import CANVAS, Sticker

_GRID = np.dstack(np.meshgrid(*[np.arange(CANVAS, dtype=np.float32)] * 2))
_KNOTS = 7
_SPARSE = 0.45  # of its box; a sticker that fills less, such as a word, is seen on a plain surface


def redrawn(pixels: np.ndarray, sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    """Bend the inside a little and make its strokes bolder or finer. The outline stays where it is."""
    knots = (np.indices((_KNOTS, _KNOTS))[::-1].transpose(1, 2, 0) + 0.5) * CANVAS / _KNOTS - CANVAS / 2
    inside = np.clip(
        1.25 - np.linalg.norm(knots / (sticker.size / 2), axis=2, keepdims=True) ** 2 * 1.25, 0, 1
    )
    moves = knots * rng.normal(0, 0.12, 2) + sticker.size * (
        rng.normal(0, 0.015, knots.shape) + rng.normal(0, 0.015, 2)
    )
    field = cv2.resize((inside * moves).astype(np.float32), (CANVAS, CANVAS))
    pixels = cv2.remap(pixels, _GRID + field, np.empty(0, np.float32), cv2.INTER_LINEAR)
    if rng.random() < 0.6:
        stroke = np.ones(rng.choice([1, 3, 3, 5], 2).clip(1, 1 + 2 * int(sticker.size.min() / 50)), np.uint8)
        pixels[..., :3] = (cv2.erode, cv2.dilate)[rng.integers(2)](pixels, stroke)[..., :3]
    return pixels


def mounted(pixels: np.ndarray, sticker: Sticker, rng: np.random.Generator) -> np.ndarray:
    """Sometimes put a plain board behind it."""
    fill = sticker.pixels[..., 3].mean() / 255 * CANVAS**2 / sticker.size.prod()
    if rng.random() > (0.8 if fill < _SPARSE else 0.5 if sticker.paper is not None else 0.15):
        return pixels
    brightness = sticker.palette[0].mean()
    boards = rng.uniform(0, 270, (8, 1)) + rng.normal(0, rng.choice([5, 40]), (8, 3))
    colour = boards[np.argmax(np.abs(boards.mean(axis=1) - brightness) > 60)].clip(0, 255)
    if sticker.paper is not None and rng.random() < 0.6:
        colour = sticker.paper
    start, end = (CANVAS / 2 + side * (sticker.size / 2 + rng.uniform(2, 30, 2)) for side in (-1, 1))
    board = np.full_like(pixels, (*colour, 0))
    cv2.rectangle(board, start.astype(int).tolist(), end.astype(int).tolist(), (*colour.tolist(), 255), -1)
    alpha = pixels[..., 3].astype(np.float32) / 255
    both = cv2.blendLinear(pixels, board, alpha, 1 - alpha)
    both[..., 3] = np.maximum(pixels[..., 3], board[..., 3])
    return both


def lit(colours: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Return float32 BGR: faded, tinted, in shade or glare, and unevenly lit."""

    def sometimes(chance: float, most: float) -> float:
        return strength * most * rng.random() * (rng.random() < chance)

    fading = sometimes(0.75, 0.8)
    mixing = (1 - fading) * np.eye(3) + fading * np.array([0.15, 0.55, 0.3])
    hue = rng.normal(0, 0.1 * strength, (3, 3))
    mixing += hue - hue.mean(axis=1, keepdims=True)
    gain = 2 ** (strength * rng.uniform(-0.6, 0.3) - sometimes(0.5, 1.9) + sometimes(0.1, 0.8))
    coolness = rng.normal(0.05, 0.18)  # shade is lit by the sky, and rooms by lamps
    gains = gain * 2 ** (strength * (rng.normal(0, 0.08, 3) + coolness * np.array([1, 0, -1])))
    veil = sometimes(0.6, 0.7)
    offset = veil * gains * rng.uniform(60, 220) + sometimes(0.5, 40)
    result = cv2.transform(
        colours.astype(np.float32), np.column_stack([(1 - veil) * gains[:, None] * mixing, offset])
    )
    knots = int(rng.choice([2, 3, 6]))
    light = 2 ** rng.normal(0, 0.05 + sometimes(0.4, 0.5), (knots, knots))
    return result * cv2.resize(light.astype(np.float32), colours.shape[1::-1])[..., None]


def uncovered(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a mask that leaves the background in front of a part, like a branch or a pole."""
    mask, size = np.ones(shape[:2], np.float32), np.array(shape[1::-1])
    angle = rng.uniform(0, 2 * math.pi)
    centre = (size * (0.5 + rng.uniform(0.2, 0.4) * np.array([math.cos(angle), math.sin(angle)]))).astype(int)
    halves = size.min() * (
        rng.uniform(0.08, 0.2, 2) if rng.random() < 0.6 else np.array([1, rng.uniform(0.01, 0.04)])
    )
    cv2.ellipse(
        mask, centre.tolist(), np.ceil(halves).astype(int).tolist(), rng.uniform(0, 180), 0, 360, 0, -1
    )
    return mask
