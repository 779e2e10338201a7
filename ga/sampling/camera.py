"""What a camera and its light can do to a picture: blur, uneven light, gamma, gain and noise."""

import numpy as np
from bitspot.lbp.jit import kernel

NOISE = np.random.RandomState(0).standard_normal(1 << 17).astype(np.float32)
_BLUR, _GAMMA, _GAIN, _HAZE, _SLOPE_X, _SLOPE_Y, _NOISE, _NOISE_START = range(8)
_HARMLESS = np.array([-0.15, 0, 1, 0, 0, 0, 0])  # the slight sharpening undoes the blur of warping


def draw_conditions(count: int, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Return one row of settings for `degrade` a picture. At `strength` 1, some are harsh."""

    def sometimes(chance: float, low: float, high: float) -> np.ndarray:
        return (rng.random(count) < chance) * rng.uniform(low, high, count)

    gain = 2 ** (rng.uniform(-0.5, 0.35, count) - sometimes(0.3, 0, 1.7))
    columns = (
        rng.uniform(-0.5, 0.2, count) + sometimes(0.2, 0, 2),  # a variance; under 0 it sharpens
        rng.uniform(-0.8, 0.8, count),
        gain,
        rng.uniform(0, 200, count) * np.maximum(1 - gain, 0) * rng.random(count),
        sometimes(0.4, -0.8, 0.8),
        sometimes(0.4, -0.6, 0.6),
        rng.uniform(0, 1.5, count) + sometimes(0.25, 0, 8),
    )
    conditions = _HARMLESS + strength * (np.column_stack(columns) - _HARMLESS)
    return np.column_stack([conditions, rng.integers(1 << 16, size=count)]).astype(np.float32)


@kernel
def _blur(image: np.ndarray, spare: np.ndarray, width: int, size: int, variance: float) -> None:
    side, middle = np.float32(variance / 2), np.float32(1 - variance)
    for source, target, step in ((image, spare, np.int64(1)), (spare, image, width)):
        before, here, after, out = (
            source[:size],
            source[step:size],
            source[2 * step : size],
            target[step:size],
        )
        for i in range(len(after)):
            out[i] = side * (before[i] + after[i]) + middle * here[i]
        for i in range(min(step, size)):
            target[i], target[size - 1 - i] = source[i], source[size - 1 - i]


@kernel
def degrade(
    image: np.ndarray,
    spare: np.ndarray,
    shape: tuple[int, int],
    conditions: np.ndarray,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    """Turn a flat float32 image, which is overwritten, into flat uint8 pixels. A row fits in NOISE."""
    height, width = shape
    passes = max(int(conditions[_BLUR] / 0.6) + 1, 1)
    for _ in range(passes):
        _blur(image, spare, width, height * width, conditions[_BLUR] / passes)
    # A parabola stands in for the gamma curve, so that the loop vectorises.
    bend, gain, haze, sigma = (
        conditions[_GAMMA] / np.float32(255),
        conditions[_GAIN],
        conditions[_HAZE],
        conditions[_NOISE],
    )
    across = np.float32(conditions[_SLOPE_X] / width)
    for y in range(height):
        light = np.float32(1 - conditions[_SLOPE_X] / 2 + conditions[_SLOPE_Y] * (y / height - 0.5))
        row, target = image[y * width :], out[y * width :]
        grain = noise[(int(conditions[_NOISE_START]) + y * 1021) & 65535 :]
        for x in range(width):
            value = row[x] + bend * row[x] * (np.float32(255) - row[x])
            value = value * gain * (light + across * np.float32(x)) + haze + sigma * grain[x]
            target[x] = np.int32(min(max(value + np.float32(0.5), np.float32(0)), np.float32(255)))


def degraded(grey: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    image, out = grey.astype(np.float32).ravel(), np.empty(grey.size, np.uint8)
    degrade(image, np.empty_like(image), grey.shape, draw_conditions(1, strength, rng)[0], NOISE, out)
    return out.reshape(grey.shape)
