"""From the user's photos to the two sides that a trainer gets, and their facts."""

from collections.abc import Sequence
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np
from bitspot.detectors.model import MAX_TABLES
from bitspot.ga import format1
from bitspot.ga.builtin import builtin_backgrounds
from bitspot.ga.duplicates import duplicate_groups
from bitspot.ga.facts import Facts, gather_facts, label_facts, merged
from bitspot.ga.memory import PhotoCache
from bitspot.ga.pasting.examples import pasted_scenes, stickers_for
from bitspot.ga.pasting.stickers import Template
from bitspot.ga.recipe import Recipe
from bitspot.ga.sampling.crops import tile_crops
from bitspot.ga.split import Split, split_photos
from bitspot.ga.survey import Glance, survey
from bitspot.ga.truth.photos import Photo

_GENERATED_BACKGROUNDS = 12  # to calibrate on, when the held-out photos have fewer pixels than this:
_FEW_VALIDATION_PIXELS = 500_000


class Prepared(NamedTuple):
    training: list[Photo]
    validation: list[Photo]
    facts: Facts
    record: dict[str, Any]  # what the model's record says about the data


def prepare(
    photos: Sequence[Photo],
    glances: Sequence[Glance],
    labels: Sequence[str],
    recipe: Recipe,
    cache: PhotoCache,
    threads: int,
    began_in: int,
) -> Prepared:
    """`began_in` is the format of the checkpoint that the run began with."""
    facts = gather_facts(photos, glances, labels, recipe.merge)
    groups = duplicate_groups(photos, glances)
    split = Split(format1.held_out(photos, labels)) if began_in == 1 else _split(photos, labels, groups)
    record = {
        "photos": len(photos),
        "scenes": int(groups.max()) + 1,  # groups of near-duplicates
        "held_out_scenes": len(set(groups[split.held_out].tolist())),
        "objects": facts.objects,
        "crops_only": all(photo.crop for photo in photos),
        "validated_on_duplicates": not split.independent,
        "validated_on_pasted": False,
    }
    if recipe.merge:
        photos = [merged(photo, labels, recipe.merge) for photo in photos]
    sides = [list(compress(photos, side)) for side in (~split.held_out, split.held_out)]

    if began_in > 1 and (stickers := stickers_for(sides[0], facts.names, recipe)):
        colour = recipe.may_use_colour and (facts.colour or any(sticker.drawn for sticker in stickers))
        pasted = {sticker.label for sticker in stickers}
        made = pasted_scenes(sides[0], sides[1], stickers, recipe, colour)
        scenes = [list(map(cache.holding, some)) for some in made]
        survey(scenes[0] + scenes[1], colour, threads)  # draws them, on every thread
        sides = [
            [one for one in real if not (one.crop and any(box.label in pasted for box in one.boxes))] + more
            for real, more in zip(sides, scenes, strict=True)
        ]
        resized = tuple(
            label._replace(sizes=label_facts(sides[0], label.name, [label.name]).sizes, crops=False)
            if label.name in pasted
            else label
            for label in facts.labels
        )
        facts = facts._replace(labels=resized, colour=colour)
        record["validated_on_pasted"] = bool(scenes[1])

    training, validation = (tile_crops(side, threads) for side in sides)
    scarce = all(pixels < _FEW_VALIDATION_PIXELS for pixels in accumulate(p.read().size for p in validation))
    validation += map(cache.holding, builtin_backgrounds(_GENERATED_BACKGROUNDS * scarce, seed=2))
    return Prepared(training, validation, facts, record | {"calibrated_on_generated": scarce})


def _split(photos: Sequence[Photo], labels: Sequence[str], groups: np.ndarray) -> Split:
    """A template is never held out. All labels count, so that choosing some changes no split."""
    known = {box.label for photo in photos for box in photo.boxes if not box.ignore}
    labels = sorted(known) if len(known) <= MAX_TABLES else labels
    real = np.array([not isinstance(photo, Template) for photo in photos])
    if not real.any():
        return Split(real)
    split = split_photos(list(compress(photos, real)), labels, groups[real])
    real[real] = split.held_out
    return Split(real, split.independent)
