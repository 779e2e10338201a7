"""Random faces from an eigenface model, which bench/eigenfaces.py fits.

The model was fitted to faces and their mirror images, so each component is either symmetric or antisymmetric,
and only its left half is stored.
"""

from functools import cache
from pathlib import Path

import numpy as np

MODEL_PATH = Path(__file__).with_name("eigenfaces.npz")
WIDTH, HEIGHT = 80, 96
EYE_DISTANCE = 28
EYES_MIDDLE = (WIDTH / 2, 39)
COEFFICIENT_UNIT = 1 / 1024  # grey levels for each step of a stored component


@cache
def _model() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    with np.load(MODEL_PATH) as model:
        mean, components, deviations = (
            model["mean"],
            model["components"].astype(np.float32),
            model["deviations"],
        )
    x, y = np.linspace(-1, 1, WIDTH), np.linspace(-1, 1, HEIGHT)[:, None]
    opacity = np.clip((1 - (x**4 + y**4) ** 0.25) * 7, 0, 1).astype(np.float32)
    return mean, components, deviations, opacity


def random_face(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a float32 face and its opacity, which fades out at the edge."""
    mean, components, deviations, opacity = _model()
    # Whole coefficients keep the float32 sums exact, so they do not depend on the BLAS or its threads.
    coefficients = np.round(rng.normal(0, deviations) * rng.uniform(0.7, 1.15)).astype(np.float32)
    even, odd = (
        (weights @ half).reshape(mean.shape) * np.float32(COEFFICIENT_UNIT)
        for weights, half in zip(coefficients, components, strict=True)
    )
    return np.hstack([mean + even + odd, (mean + even - odd)[:, ::-1]]), opacity
