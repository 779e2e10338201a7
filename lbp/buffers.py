"""Memory for SIMD kernels, which read and write whole vectors past the ends of their data."""

import math

import numpy as np

SLACK = 256  # bytes


def padded(shape: int | tuple[int, ...], dtype: type = np.uint8) -> np.ndarray:
    """Return a zeroed array that starts on a cache line and has spare memory behind it."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64 + SLACK, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
