"""From a recipe and the labelled boxes to the tables to train and the window they share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.model import CELL, MAX_CELLS, MAX_TABLES, MAX_WINDOW, MIN_WINDOW
from bitspot.ga.recipe import Recipe
from bitspot.ga.truth.labels import named, partner
from bitspot.ga.truth.photos import Box, Photo
from bitspot.lbp.planes import DEFAULT_CODES, MAX_OFFSET, Plane, named_planes, reach

_CONTEXT = 1.3  # a window's side over its object's
_LARGE_SIDE, _LARGE_CONTEXT = 80, 1.0  # px; such an object has enough detail of its own to fill a window
_PAIR_CONTEXT = 1.8  # one of a pair, such as an eye, is part of something larger that helps to find it
_CROP_CONTEXT = 0.9  # a crop has nothing around it, and its edge must not become a clue
_LIGHTING_PHOTOS, _VARIED_LIGHTING = 30, 0.3  # photos to look at; the spread of their brightness, in octaves
ONE_CAMERA = 0.5  # photos that need less augmentation than this are taken to be from one fixed camera
_SHADOWS = 0.1
_MANY_OBJECTS = 1000  # fewer would overfit the larger default window
_TABLE_CELLS = 2048  # the default codes fill at most 4 KiB
_SMALLEST_DEFAULT = 20  # px


class Frame(NamedTuple):
    """What all of a model's tables share."""

    window: tuple[int, int]
    box_width: int
    overhang: tuple[int, int]
    min_size: int
    reach: int  # pixels around the window in a training patch
    planes: tuple[Plane, ...]  # to start with
    augment: float  # the strength of simulated camera faults
    shadows: float  # the chance that a positive is in shade while its background is not
    shift: float  # cells by which a positive may be off centre

    @property
    def patch(self) -> tuple[int, int]:
        return self.window[0] + 2 * self.reach, self.window[1] + 2 * self.reach


@dataclass(frozen=True)
class Target:
    """One table to evolve."""

    label: str
    sources: tuple[str, ...]  # the labels of its positives
    flipped_sources: tuple[str, ...]  # labels whose mirror images are positives
    no_negatives: tuple[str, ...]
    mirrored_label: str | None  # gets this table's mirror image
    box: tuple[int, int]  # in 1/CELL cells

    def cell_size(self, box: Box) -> float:
        """Pixels a cell for this object. Equal areas make boxes of mixed shapes comparable."""
        return math.sqrt(box.width * box.height / (self.box[0] * self.box[1])) * CELL


def objects(photos: Sequence[Photo], labels: Sequence[str]) -> list[Box]:
    return [box for photo in photos for box in photo.boxes if not box.ignore and box.label in labels]


def choose_labels(photos: Sequence[Photo], wanted: Sequence[str]) -> tuple[str, ...]:
    known = sorted({box.label for photo in photos for box in photo.boxes if not box.ignore})
    if not known:
        raise ValueError("the data has no labelled objects")
    labels = [label for name in wanted or known for label in named(name, known)]
    if len(set(labels)) > MAX_TABLES:
        raise ValueError(
            f"a model has at most {MAX_TABLES} labels, not {len(labels)}; choose some with --label"
        )
    return tuple(dict.fromkeys(labels))


def plan_frame(photos: Sequence[Photo], labels: Sequence[str], recipe: Recipe) -> Frame:
    sizes = np.array([(box.width, box.height) for box in objects(photos, labels)])
    aspect, sides, few = _aspect(sizes), np.sqrt(sizes.prod(axis=1)), len(sizes) < _MANY_OBJECTS
    crops = np.mean([photo.crop for photo in photos if objects([photo], labels)]) > 0.5
    paired = all(partner(photos, label) for label in labels)
    alone = _LARGE_CONTEXT if np.median(sides) >= _LARGE_SIDE else _CONTEXT
    context = recipe.context or (_CROP_CONTEXT if crops else _PAIR_CONTEXT if paired else alone)

    side = np.clip(context * np.median(sides), 8, 16 if few else 20)
    automatic = (int(np.clip(round(side * aspect**power), MIN_WINDOW, MAX_WINDOW)) for power in (-0.5, 0.5))
    width, height = recipe.size or automatic
    box_width = float(np.clip(math.sqrt(width * height / aspect) / context, 1, 4 * MAX_WINDOW))
    smallest = 0.9 * np.percentile(sides, 2) / math.sqrt(aspect)
    min_size = recipe.min_size or round(min(max(box_width, _SMALLEST_DEFAULT, smallest / 2), smallest))
    planes = _planes(recipe, width, height)
    augment = recipe.augment
    if augment is None:  # crops have often been normalised, and then say nothing about real scenes' light
        augment = 1.0 if crops else _lighting_spread(photos)
    return Frame(
        window=(width, height),
        box_width=round(box_width * CELL),
        overhang=(_overhang(width, box_width), _overhang(height, box_width * aspect)),
        min_size=max(min_size, math.ceil(box_width / 4 + 0.01)),
        reach=MAX_OFFSET + 1 if recipe.evolve_codes else reach(planes),
        planes=planes,
        augment=augment,
        # One of a pair shares its light with what is around it, and a crop has nothing around it.
        shadows=0 if paired or crops else _SHADOWS * augment,
        # More jitter keeps a table from learning a few objects by heart, but would bring a crop's edge in.
        shift=max(0.5, min(width, height) / 16) if few and not crops else 0.5,
    )


def _overhang(cells: int, box: float) -> int:
    """Let a fifth of the box leave the frame."""
    return int(np.clip(round((cells - box) / 2 + box / 5), 0, (cells - 1) // 2))


def _planes(recipe: Recipe, width: int, height: int) -> tuple[Plane, ...]:
    defaults = DEFAULT_CODES[: max(_TABLE_CELLS // (width * height), 2)]
    planes, block = named_planes(defaults if recipe.codes is None else recipe.codes), recipe.block
    if width * height * len(planes) > MAX_CELLS:
        raise ValueError(f"a table has at most {MAX_CELLS:,} cells; use fewer codes or a smaller window")
    fit = len(planes) * (width // block) * (height // block) * block**2
    if recipe.cells and (recipe.cells > fit or recipe.cells % block**2):
        raise ValueError(
            f"cells must be a multiple of {block**2}, and at most {fit} for this window and codes"
        )
    return planes


def plan_targets(
    photos: Sequence[Photo], labels: Sequence[str], recipe: Recipe, frame: Frame
) -> list[Target]:
    def target(label: str, sources: tuple[str, ...]) -> Target:
        aspect = _aspect(np.array([(box.width, box.height) for box in objects(photos, sources)]))
        box = (
            frame.box_width,
            int(np.clip(round(frame.box_width * aspect), CELL // 4, 4 * MAX_WINDOW * CELL)),
        )
        twins = tuple(twin for source in sources if (twin := partner(photos, source)) and twin not in sources)
        flipped = () if recipe.mirror is False else twins
        mirrored_label = flipped[0] if flipped and flipped[0] in labels else None
        return Target(label, sources, flipped, sources + twins, mirrored_label, box)

    if recipe.merge:
        return [target(recipe.merge, tuple(labels))]
    targets: list[Target] = []
    for label in labels:
        if all(label != earlier.mirrored_label for earlier in targets):
            targets.append(target(label, (label,)))
    return targets


def usual_sizes(photos: Sequence[Photo], target: Target) -> tuple[int, int]:
    """The widths, as the table would report them, of the middle 80% of the objects."""
    cells = [target.cell_size(box) for box in objects(photos, (*target.sources, *target.flipped_sources))]
    low, high = np.clip(np.percentile(cells, [10, 90]) * target.box[0] / CELL, 1, MAX_SIDE)
    return math.floor(low), math.ceil(high)


def rival_groups(photos: Sequence[Photo], labels: Sequence[str]) -> dict[str, int]:
    """Labels compete in grouping unless one is often found on the other, as an eye is on a face."""
    index = {label: number for number, label in enumerate(labels)}
    nested, totals = np.zeros((len(labels), len(labels))), np.zeros(len(labels))
    for photo in photos if len(labels) > 1 else ():
        boxes = objects([photo], labels)[:500]
        kinds = np.array([index[box.label] for box in boxes], int)
        rows = np.array([(b.x + b.width / 2, b.y + b.height / 2, b.width, b.height) for b in boxes]).reshape(
            -1, 4
        )
        inner, outer = np.nonzero((2 * np.abs(rows[:, None, :2] - rows[:, :2]) < rows[:, 2:]).all(axis=2))
        np.add.at(nested, (kinds[inner], kinds[outer]), 1)
        np.add.at(totals, kinds, 1)
    overlap = nested > 0.02 * totals[:, None]
    groups: list[int] = []
    for label in range(len(labels)):
        taken = {groups[other] for other in range(label) if overlap[label, other] or overlap[other, label]}
        groups.append(min(set(range(len(labels))) - taken))
    return dict(zip(labels, groups, strict=True))


def _lighting_spread(photos: Sequence[Photo]) -> float:
    """Photos that are all lit alike, as under a microscope, make contrast a clue that is worth keeping."""
    if len(photos) < _LIGHTING_PHOTOS:
        return 1.0
    means = [photo.read().mean() + 1 for photo in photos[:: len(photos) // _LIGHTING_PHOTOS]]
    return round(float(np.clip(np.log2(means).std() / _VARIED_LIGHTING, 0.25, 1)), 2)


def _aspect(sizes: np.ndarray) -> float:
    return float(np.median(sizes[:, 1] / sizes[:, 0]))
