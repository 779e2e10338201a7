"""Keep the best of each cluster of boxes."""

from collections.abc import Callable

import numpy as np


def survivors(
    scores: np.ndarray, x: np.ndarray, reach: float, beats: Callable[[int, np.ndarray], np.ndarray]
) -> np.ndarray:
    """List boxes best first, without those that a better survivor beats.

    `beats(index, near)` says which of the boxes `near` that one removes. It is asked only about boxes whose
    centres' `x` is within `reach` of its own.
    """
    by_x = np.argsort(x, kind="stable")
    starts, ends = x[by_x].searchsorted(x - reach), x[by_x].searchsorted(x + reach, "right")
    removed, kept = np.zeros(len(x), bool), []
    for index in np.argsort(-scores, kind="stable").tolist():
        if not removed[index]:
            kept.append(index)
            near = by_x[starts[index] : ends[index]]
            removed[near[beats(index, near)]] = True
    return np.array(kept, np.int64)
