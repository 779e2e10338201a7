"""Generated colour backgrounds, with the clutter of real places: foliage, sky, walls, poles and text."""

import cv2
import numpy as np
from bitspot.ga.builtin.backgrounds import dead_leaves
from bitspot.ga.pasting.decoys import Colour, write

# BGR tints of stone, leaves, dry earth, brick and sky, at about equal brightness.
_TINTS = np.array(
    [(1, 1, 1), (1, 1, 1), (0.55, 1.15, 0.85), (0.7, 1, 1.2), (0.7, 0.8, 1.5), (1.3, 1.05, 0.8)]
)


def backdrop(side: int, palette: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (side, side, 3) uint8, with some of the `palette`'s colours."""
    scene = tinted(dead_leaves((side, side), rng).clip(0, 255).astype(np.uint8), palette, rng)
    for _ in range(rng.integers(0, 3)):
        _build(scene, palette, rng)
    for _ in range(rng.integers(0, 4)):
        # Leaves are rough inside and out. Sky and walls are smooth, and take their outline from the rest.
        rough = rng.random() < 0.5
        shades = 128 + (60 if rough else 12) * _noise(side, 0.9 if rough else 0.1, rng)
        colour = np.array(_colour(palette, rng)) / 128
        layer = cv2.merge([cv2.convertScaleAbs(shades.clip(0), alpha=gain) for gain in colour])
        mask = _noise(side, rng.uniform(0.3, 0.8), rng) > rng.uniform(-0.8, 0.8)
        cv2.copyTo(layer, mask.view(np.uint8), scene)
    for _ in range(rng.integers(0, 8)):
        ends = rng.uniform(-0.3, 1.3, (2, 2)) * side
        if rng.random() < 0.4:
            ends[1, 0] = ends[0, 0] + rng.normal(0, 8)  # upright
        width = int(2 ** rng.uniform(0, 3.3))
        cv2.polylines(scene, [ends.astype(np.int32)], False, _colour(palette, rng), width, cv2.LINE_AA)
    for _ in range(rng.integers(0, 4)):
        size = np.array([side, 2 ** rng.uniform(2.5, 5.5)])
        write(scene, rng.uniform(0, side, 2), size, int(rng.integers(2, 10)), _colour(palette, rng), rng)
    return scene


def tinted(grey: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give each range of greys a hue of its own, and keep its brightness."""
    knots = np.array([_colour(palette, rng) for _ in range(rng.integers(3, 12))]) + 20
    knots /= knots.mean(axis=1, keepdims=True)
    levels = np.arange(256)
    gains = np.column_stack([np.interp(levels, np.linspace(0, 255, len(knots)), gain) for gain in knots.T])
    table = (levels[:, None] * gains).clip(0, 255).astype(np.uint8)
    return cv2.applyColorMap(grey, table[:, None])


def _colour(palette: np.ndarray, rng: np.random.Generator) -> Colour:
    choice = rng.random()
    if choice < 0.15:
        colour = palette[rng.integers(len(palette))] * rng.uniform(0.4, 1.1) + rng.uniform(0, 40, 3)
    elif choice < 0.25:
        colour = rng.uniform(0, 255, 3)
    else:
        colour = _TINTS[rng.integers(len(_TINTS))] ** rng.uniform(0.2, 1.2) * rng.uniform(15, 265)
    return tuple(colour.clip(0, 255).tolist())


def _noise(side: int, roughness: float, rng: np.random.Generator) -> np.ndarray:
    """Noise of unit spread at all scales. Each finer octave has `roughness` times the amplitude."""
    field, size, amplitude = np.zeros((2, 2), np.float32), 3, 1.0
    while size < side * 0.6:
        field = cv2.resize(field, (size, size)) + amplitude * rng.standard_normal((size, size), np.float32)
        size, amplitude = 2 * size, amplitude * roughness
    return cv2.resize((field - field.mean()) / field.std(), (side, side))


def _build(scene: np.ndarray, palette: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a wall with rows of windows."""
    side = len(scene)
    corner, size = rng.uniform(-0.2, 0.8, 2) * side, rng.uniform(0.2, 0.9, 2) * side
    axes = np.diag(size) + size[:, None] * rng.normal(0, 0.1, (2, 2))
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    cv2.fillConvexPoly(scene, (corner + square @ axes).astype(np.int32), _colour(palette, rng))
    counts, share, glass = rng.integers(1, 7, 2), rng.uniform(0.4, 0.9, 2), _colour(palette, rng)
    cells = np.indices(counts.tolist()).reshape(2, -1).T
    panes = corner + ((cells[:, None] + (1 - share) / 2 + square * share) / counts) @ axes
    cv2.fillPoly(scene, list(panes.astype(np.int32)), glass)
