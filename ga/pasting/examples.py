"""Decide when a run needs pasted scenes, and make them for both sides of its split."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from bitspot.ga.pasting.scenes import SMALLEST, pasted_photos
from bitspot.ga.pasting.stickers import Sticker, Template, photo_stickers, template_sticker
from bitspot.ga.recipe import Recipe
from bitspot.ga.truth.photos import Box, Photo

_FEW_BOXES, _FEW_CROPS = 25, 100  # objects; a crop lacks its surroundings, so more of them are still few
_SCENES, _SAMPLES_PER_SCENE, _FEWEST_SCENES = 600, 12, 40
_VALIDATION_SHARE = 0.2
_ENOUGH_HELD_OUT = 10  # real objects of a label, to choose its threshold on


def objects_of(photos: Sequence[Photo], labels: Sequence[str]) -> list[tuple[Photo, Box]]:
    return [(photo, box) for photo in photos for box in photo.boxes if not box.ignore and box.label in labels]


def stickers_for(training: Sequence[Photo], labels: Sequence[str], recipe: Recipe) -> list[Sticker]:
    """The templates, and the other objects if they are only a handful and no table setting is given."""
    objects = objects_of(training, labels)
    stickers = [template_sticker(photo) for photo, _ in objects if isinstance(photo, Template)]
    real = [(photo, box) for photo, box in objects if not isinstance(photo, Template)]
    few = len(real) < (_FEW_CROPS if all(photo.crop for photo, _ in real) else _FEW_BOXES)
    if few and (stickers or not recipe.single_stage):
        stickers += [sticker for photo, box in real for sticker in photo_stickers(photo, box)]
    return stickers


def pasted_scenes(
    training: Sequence[Photo],
    validation: Sequence[Photo],
    stickers: Sequence[Sticker],
    recipe: Recipe,
    colour: bool,
) -> tuple[list[Photo], list[Photo]]:
    """Return scenes for each side, on that side's photos. Validation needs none if it has real objects."""
    labels = sorted({sticker.label for sticker in stickers})
    sides = [np.sqrt(box.width * box.height) for photo, box in objects_of(training, labels) if not photo.crop]
    # A handful of boxes says little about the sizes to come, and a crop or a template says nothing.
    zoom = float(np.clip(0.6 * min(sides) / SMALLEST, 0.5, 1.5)) if sides else 1.0
    count = int(np.clip((recipe.samples or np.inf) / _SAMPLES_PER_SCENE, _FEWEST_SCENES, _SCENES))
    held_out = Counter(box.label for photo, box in objects_of(validation, labels) if not photo.crop)
    measurable = all(held_out[label] >= _ENOUGH_HELD_OUT for label in labels)

    def side(photos: Sequence[Photo], count: int, number: int) -> list[Photo]:
        backgrounds = [photo for photo in photos if not photo.crop]
        return pasted_photos(stickers, backgrounds, count, (recipe.seed, number), zoom, colour)

    return side(training, count, 0), side(validation, 0 if measurable else int(_VALIDATION_SHARE * count), 1)
