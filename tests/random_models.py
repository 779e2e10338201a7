"""Seeded random frames and models, for comparing one implementation with another."""

import numpy as np
from bitspot.detectors.model import Model, Table
from bitspot.lbp.planes import Comparison, Plane


def random_frame(rng, largest=90):
    height, width = rng.integers(1, largest, 2)
    coarse = rng.integers(0, 256, (height // 5 + 1, width // 5 + 1)).repeat(5, 0).repeat(5, 1)
    return np.clip(coarse[:height, :width] + rng.integers(-20, 20, (height, width)), 0, 255).astype(np.uint8)


def random_planes(rng):
    def comparison(reach):
        return Comparison(*rng.integers(-reach, reach + 1, 4).tolist(), int(rng.choice([0, 3, 10, 40, 200])))

    reach = rng.integers(1, 5)
    return tuple(
        Plane(tuple(comparison(reach) for _ in range(4)), bool(rng.integers(2)))
        for _ in range(rng.integers(1, 5))
    )


def random_model(rng, largest=16, most_cells=300):
    """Bounds sit near a random window's running score, so that windows stop at every stage and some pass."""
    window = tuple(rng.integers(4, largest + 1, 2).tolist())
    planes = random_planes(rng)
    tables = []
    for index in range(rng.integers(1, 4)):
        count = int(rng.integers(1, most_cells))
        cells = rng.integers(0, (len(planes), *window, 65536), (count, 4)).astype(np.uint16)
        done = np.minimum(np.arange(8, count + 8, 8), count)
        bounds = np.clip(done / 2 + np.sqrt(done) * rng.uniform(-1, 0.1, len(done)), 0, count)
        bounds[-1] = min(count, count / 2 + np.sqrt(count) * rng.uniform(0, 1))
        box_height = int(window[1] * rng.integers(128, 300))
        usual = tuple(np.sort(rng.integers(1, 40, 2)).tolist()) if rng.integers(2) else None
        tables.append(
            Table(f"thing {index}", cells, bounds.astype(np.uint16), box_height, int(rng.integers(2)), usual)
        )
    overhang = tuple(int(rng.integers(side // 2)) for side in window)
    return Model(window, int(window[0] * rng.integers(128, 300)), overhang, window[0], planes, tuple(tables))
