"""Show a label's objects as the trainer will see them."""

from collections.abc import Sequence

import numpy as np
from bitspot.ga.recipe import Recipe
from bitspot.ga.sampling.positives import Positives
from bitspot.ga.sampling.scenes import Scenes, tile_crops
from bitspot.ga.targets import objects, plan_frame, plan_targets
from bitspot.ga.truth.photos import Photo


def preview_patches(
    photos: Sequence[Photo], label: str, size: tuple[int, int] | None = None, count: int = 96
) -> np.ndarray:
    """Return (count, height, width) training windows, with their jitter, at one pixel a cell."""
    recipe = Recipe(labels=(label,), size=size, mirror=False)
    frame = plan_frame(photos, recipe.labels, recipe)
    (target,) = plan_targets(photos, recipe.labels, recipe, frame)
    showing = [photo for photo in photos if objects([photo], recipe.labels)]
    scenes = Scenes(tile_crops(showing[:: len(showing) // (2 * count) + 1], 1), 0)
    patches = Positives(scenes, target, frame, 1).synthesise(count, (0,))
    return patches[:, frame.reach : -frame.reach, frame.reach : -frame.reach]
