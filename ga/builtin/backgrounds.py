"""Dead leaves: overlapping shapes whose sizes follow a power law, as in natural scenes."""

import math

import cv2
import numpy as np
from bitspot.ga.sampling.camera import NOISE
from bitspot.lbp.jit import kernel

_PIXELS_PER_LEAF = 45


def dead_leaves(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return a float32 scene in about 0 to 255."""
    height, width = shape
    count = int(height * width / _PIXELS_PER_LEAF * 2 ** rng.uniform(-2.5, 0))
    radius = np.minimum(rng.uniform(1.5, 5) / np.sqrt(1 - rng.random(count)), max(shape) / 3)
    stretch = 2 ** (rng.uniform(0, 1.5, count) ** 2)
    columns = (
        rng.uniform(0, width, count),
        rng.uniform(0, height, count),
        radius * stretch,
        radius / stretch,
        rng.uniform(0, np.pi, count) * (rng.random(count) < 0.6) + np.pi / 2 * (rng.random(count) < 0.3),
        rng.normal(rng.uniform(80, 170), rng.uniform(25, 70), count),
        rng.normal(0, 25, count),
    )
    scene = np.full(shape, rng.uniform(40, 210), np.float32)
    _drop(np.column_stack(columns)[np.argsort(-radius * 2 ** rng.uniform(-2, 2, count))], scene)
    scene += rng.uniform(0, 12) * np.resize(NOISE[rng.integers(1 << 15) :], shape)
    return cv2.GaussianBlur(scene, (0, 0), rng.uniform(0.5, 1.6))


@kernel
def _drop(leaves: np.ndarray, scene: np.ndarray) -> None:
    """Paint shaded ellipses, each over the last."""
    height, width = scene.shape
    for leaf in range(len(leaves)):
        centre_x, centre_y, length, breadth, angle, shade, shading = leaves[leaf]
        cos, sin = math.cos(angle), math.sin(angle)
        reach_x, reach_y = math.hypot(length * cos, breadth * sin), math.hypot(length * sin, breadth * cos)
        for y in range(max(int(centre_y - reach_y), 0), min(int(centre_y + reach_y) + 1, height)):
            for x in range(max(int(centre_x - reach_x), 0), min(int(centre_x + reach_x) + 1, width)):
                along = ((x - centre_x) * cos + (y - centre_y) * sin) * (1 / length)
                across = ((y - centre_y) * cos - (x - centre_x) * sin) * (1 / breadth)
                if along * along + across * across < 1:
                    scene[y, x] = shade + shading * across
