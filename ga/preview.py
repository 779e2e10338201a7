"""Show a label's objects as the trainer will see them."""

from collections.abc import Sequence

import numpy as np
from bitspot.ga.facts import label_facts
from bitspot.ga.job import Plan
from bitspot.ga.memory import Memory
from bitspot.ga.recipe import Recipe
from bitspot.ga.sampling.crops import tile_crops
from bitspot.ga.sampling.positives import Positives
from bitspot.ga.targets import plan_targets
from bitspot.ga.truth.photos import Photo


def preview_patches(
    photos: Sequence[Photo], label: str, size: tuple[int, int] | None = None, count: int = 96
) -> np.ndarray:
    """Return (count, height, width) training windows, with their jitter, at one pixel per cell."""
    (target,) = plan_targets((label_facts(photos, label, [label]),), Recipe(size=size, mirror=False), Plan())
    showing = [photo for photo in photos if any(not box.ignore and box.label == label for box in photo.boxes)]
    some = tile_crops(showing[:: len(showing) // (2 * count) + 1], 1)
    patches, reach = Positives(some, target, 1, Memory().cutouts).synthesise(count, (0,)), target.window.reach
    return patches[:, reach:-reach, reach:-reach]
