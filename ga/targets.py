"""The single-stage plan: from the facts and the recipe to the tables to train, each with its own window."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.model import CELL, MAX_CELLS, MAX_WINDOW, MIN_WINDOW
from bitspot.ga.facts import LabelFacts, pooled
from bitspot.ga.job import Plan
from bitspot.ga.recipe import Recipe
from bitspot.ga.truth.photos import Box
from bitspot.lbp.planes import DEFAULT_CODES, MAX_OFFSET, Plane, named_planes, reach

Choose = Callable[..., Any]  # `Plan.choose`, with the label added to the name

_LARGE_SIDE = 80  # px
_MANY_OBJECTS = 1000
_TABLE_CELLS = 2048
_SMALLEST_DEFAULT, _SMALLEST_FOR_CROPS = 20, 48  # px
_SHADOWS = 0.1
_RIVAL_RATIO = 1.5
_CELLS_PER_GENERATION, _FEWEST_GENERATIONS, _MOST_GENERATIONS = 12, 30, 150


class Window(NamedTuple):
    """A table's geometry."""

    cells: tuple[int, int]  # width and height
    box: tuple[int, int]  # the object's, in 1/CELL cells
    overhang: tuple[int, int]
    min_size: int
    reach: int  # pixels around the window in a training patch

    @property
    def patch(self) -> tuple[int, int]:
        return self.cells[0] + 2 * self.reach, self.cells[1] + 2 * self.reach

    def cell_size(self, box: Box) -> float:
        """Pixels per cell for this object. Equal areas make boxes of mixed shapes comparable."""
        return math.sqrt(box.width * box.height / (self.box[0] * self.box[1])) * CELL


class Target(NamedTuple):
    """One table to evolve."""

    label: str
    window: Window
    planes: tuple[Plane, ...]  # to start with
    partners: tuple[str, ...]  # labels that are no negatives
    flipped: tuple[str, ...]  # partners whose mirror images are positives
    mirrored_label: str | None  # gets this table's mirror image
    augment: float  # the strength of simulated camera faults
    shadows: float  # the chance that a positive is in shade while its background is not
    shift: float  # cells by which a positive may be off centre
    usual_sizes: tuple[int, int] | None
    generations: int  # at most, in a round


def plan_targets(
    labels: tuple[LabelFacts, ...], recipe: Recipe, plan: Plan, one_window: bool = False
) -> list[Target]:
    """Plan a table for each label, or for each left and right pair. Format 1 had `one_window` for all."""
    augment = plan.choose("augment", 1.0, "light may change", recipe.augment)
    by_name, targets = {label.name: label for label in labels}, list[Target]()
    for label in labels:
        if any(label.name == earlier.mirrored_label for earlier in targets):
            continue
        flipped = () if recipe.mirror is False else label.partners
        mirrored = by_name.get(flipped[0]) if flipped else None
        facts = pooled(labels if one_window else [label, mirrored] if mirrored else [label])

        def choose(name: str, *choice: Any, label: str = label.name) -> Any:
            return plan.choose(f"{name} of {label}" if len(labels) > 1 else name, *choice)

        window, planes = _plan_window(facts, label.aspect, recipe, choose)
        shadows, shift = _plan_jitter(facts, window, choose)
        targets.append(
            Target(
                label=label.name,
                window=window,
                planes=planes,
                partners=label.partners,
                flipped=flipped,
                mirrored_label=mirrored.name if mirrored else None,
                augment=augment,
                shadows=shadows * augment,
                shift=shift,
                usual_sizes=_usual_sizes(label, window) if recipe.usual_sizes else None,
                generations=choose("generations", *_generations(recipe, window, planes), recipe.generations),
            )
        )
    return targets


def plan_rivals(labels: tuple[LabelFacts, ...]) -> dict[str, int]:
    """Only labels of about one size and shape compete.

    Grouping removes every rival within a better box, so a weak large box would hide small objects.
    """
    leaders: list[LabelFacts] = []
    groups = {}
    for label in labels:
        alike = [
            label.rivals == leader.rivals
            and np.abs(np.log(np.median(label.sizes, axis=0) / np.median(leader.sizes, axis=0))).max()
            < math.log(_RIVAL_RATIO)
            for leader in leaders
        ]
        groups[label.name] = alike.index(True) if any(alike) else len(leaders)
        leaders += [] if any(alike) else [label]
    return groups


def _plan_window(
    facts: LabelFacts, box_aspect: float, recipe: Recipe, choose: Choose
) -> tuple[Window, tuple[Plane, ...]]:
    aspect = facts.aspect
    context = choose("context", *_context(facts), recipe.context)
    width, height = choose("window", *_cells(facts, context), recipe.window)
    box_cells = float(np.clip(math.sqrt(width * height / aspect) / context, 1, 4 * MAX_WINDOW))
    min_size = choose("smallest object", *_min_size(facts, box_cells), recipe.min_size)
    default_codes = DEFAULT_CODES[: max(_TABLE_CELLS // (width * height), 2)]
    planes = named_planes(choose("codes", default_codes, "the best that fit in 4 KiB", recipe.code_names))
    _check_cells(recipe, (width, height), len(planes))
    box_width = round(box_cells * CELL)
    window = Window(
        cells=(width, height),
        box=(box_width, int(np.clip(round(box_width * box_aspect), CELL // 4, 4 * MAX_WINDOW * CELL))),
        overhang=(_overhang(width, box_cells), _overhang(height, box_cells * aspect)),
        min_size=max(min_size, math.ceil(box_cells / 4 + 0.01)),
        reach=MAX_OFFSET + 1 if recipe.evolve_codes else reach(planes),
    )
    return window, planes


def _context(facts: LabelFacts) -> tuple[float, str]:
    """The window's side over its object's."""
    if facts.crops:
        return 0.9, "a crop's edge must not become a clue"
    if facts.paired:
        return 1.8, "one of a pair is part of something larger"
    if np.median(facts.sides) >= _LARGE_SIDE:
        return 1.0, "a large object has enough detail of its own"
    return 1.3, "a small object's surroundings help to find it"


def _cells(facts: LabelFacts, context: float) -> tuple[tuple[int, int], str]:
    most = 16 if len(facts.sizes) < _MANY_OBJECTS else 20  # fewer objects would overfit the larger
    side = np.clip(context * np.median(facts.sides), 8, most)
    width, height = (
        int(np.clip(round(side * facts.aspect**power), MIN_WINDOW, MAX_WINDOW)) for power in (-0.5, 0.5)
    )
    return (width, height), f"the boxes' shape, in as many cells as {len(facts.sizes):,} objects support"


def _min_size(facts: LabelFacts, box_cells: float) -> tuple[int, str]:
    smallest = 0.9 * float(np.percentile(facts.sides, 2)) / math.sqrt(facts.aspect)
    floor = max(box_cells, _SMALLEST_DEFAULT)
    if smallest < floor:
        return round(smallest), "just under the smallest boxes"
    if facts.crops and smallest / 2 > _SMALLEST_FOR_CROPS:
        return round(max(floor, _SMALLEST_FOR_CROPS)), "a crop's resolution says nothing about scenes"
    return round(max(floor, smallest / 2)), "half the smallest boxes, but at least 20 px"


def _plan_jitter(facts: LabelFacts, window: Window, choose: Choose) -> tuple[float, float]:
    if facts.paired or facts.crops:
        shadows = choose("shadows", 0, "it has no surroundings, or shares their light")
    else:
        shadows = choose("shadows", _SHADOWS, "some objects will be backlit")
    if len(facts.sizes) < _MANY_OBJECTS and not facts.crops:
        shift = choose(
            "shift", max(0.5, min(window.cells) / 16), "a few objects must not be learned by heart"
        )
    else:
        shift = choose("shift", 0.5, "windows are one cell apart")
    return shadows, shift


def _generations(recipe: Recipe, window: Window, planes: tuple[Plane, ...]) -> tuple[int, str]:
    if recipe.cells or recipe.method == "blind":
        return _MOST_GENERATIONS, "this search is slow to settle"
    cells = len(planes) * math.prod(window.cells)
    generations = min(max(cells // _CELLS_PER_GENERATION, _FEWEST_GENERATIONS), _MOST_GENERATIONS)
    return generations, "enough to revisit each cell about ten times"


def _overhang(cells: int, box: float) -> int:
    """Let a fifth of the box leave the frame."""
    return int(np.clip(round((cells - box) / 2 + box / 5), 0, (cells - 1) // 2))


def _check_cells(recipe: Recipe, window: tuple[int, int], planes: int) -> None:
    (width, height), block = window, recipe.block
    if width * height * planes > MAX_CELLS:
        raise ValueError(f"a table has at most {MAX_CELLS:,} cells; use fewer codes or a smaller window")
    fit = planes * (width // block) * (height // block) * block**2
    if recipe.cells and (recipe.cells > fit or recipe.cells % block**2):
        raise ValueError(
            f"cells must be a multiple of {block**2}, and at most {fit} for this window and codes"
        )


def _usual_sizes(facts: LabelFacts, window: Window) -> tuple[int, int]:
    """The widths, as the table would report them, of the middle 80% of the objects."""
    widths = np.percentile(facts.sides, [10, 90]) * math.sqrt(window.box[0] / window.box[1])
    low, high = np.clip(widths, 1, MAX_SIDE)
    return math.floor(low), math.ceil(high)
