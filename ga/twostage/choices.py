"""The two-stage trainer's choices that follow from the facts alone."""

import math

import numpy as np
from bitspot.detectors.look import MAX_ASPECT, MIN_ASPECT
from bitspot.ga.facts import Facts
from bitspot.ga.job import Job, Plan
from bitspot.ga.twostage.school import Build
from bitspot.ga.twostage.view_table import Design
from bitspot.lbp.planes import NAMED_PLANES, Plane, named_planes

_CODES = ("bright", "dark", "dd-diagonal", "bright-wide")
_BOX_CELLS = 32
_SAMPLES, _GENERATIONS, _EXIT_LOSS = 8000, 50, 0.1
_LEAST_SIZE = 9  # px
_CLEAR_SIZE = 16  # px; smaller objects are found less often, so skipping them loses less
_TYPICAL_SIZE = 36  # px; frames of smaller objects take longer by any method
_FEWEST_CANDIDATES, _CANDIDATES_PER_OBJECT = 50, 3
_PAIR_CONTEXT = 2  # one of a pair, such as an eye, is part of something larger that helps to find it
_FEWEST_FOR_A_SHAPE, _ONE_SHAPE = 20, 0.01  # boxes; the spread of their log aspect
_TIME_WORTH = 0.004  # the share of the objects that one scan down to their typical size is worth
_SIZE_DOUBT = 0.12  # octaves by which sizes in use may differ from those labelled


def _with_threshold(name: str, threshold: int) -> Plane:
    return Plane(tuple(bit._replace(threshold=threshold) for bit in NAMED_PLANES[name].comparisons))


_LOOK_PLANES = (_with_threshold("dd", 14), _with_threshold("dd-diagonal", 14), _with_threshold("bright", 6))
# From the largest down. With colour they take about 50, 23, 15 and 11 KB.
BUILDS = (
    Build(_LOOK_PLANES, 3, ((128, 64), (256, 96), (384, 96))),
    Build(_LOOK_PLANES[:2], 3, ((128, 32), (512, 32), (32, 64))),
    Build(_LOOK_PLANES, 2, ((128, 32), (128, 32), (128, 64))),
    Build(_LOOK_PLANES[:1], 2, ((128, 32), (128, 32), (128, 32))),
)
LEAST_ROOM = 14_000  # bytes for the smallest build, one table and the header


def smallest_object(facts: Facts) -> float:
    """Weigh the objects that a smallest size would skip against the time that it saves."""
    sides = np.concatenate([label.sides for label in facts.labels])
    shares = np.concatenate([np.full(len(label.sides), len(label.sides) ** -0.5) for label in facts.labels])
    worth = shares / shares.sum() * np.minimum(sides / _CLEAR_SIZE, 1) ** 2
    median = float(np.median(sides))
    sizes = np.geomspace(min(_LEAST_SIZE, 0.8 * median), 0.8 * median, 60)
    # The second look can shrink a box by a fifth.
    skipped = [worth @ (1 + np.tanh(np.log2(0.8 * size / sides) / (2 * _SIZE_DOUBT))) / 2 for size in sizes]
    return float(sizes[np.argmin(skipped + _TIME_WORTH * (max(median, _TYPICAL_SIZE) / sizes) ** 2)])


def candidates_per_photo(facts: Facts, crowd: int) -> int:
    """Allow for the places where a typical object could be, and for the `crowd` of the fullest photo."""
    median = float(np.median(np.concatenate([label.sides for label in facts.labels])))
    places = math.prod(facts.photo_shape) / max(median, _TYPICAL_SIZE) ** 2
    return round(_FEWEST_CANDIDATES + max(places, _CANDIDATES_PER_OBJECT * crowd))


def builds_for(design: Design) -> list[Build]:
    return [
        build._replace(context=round(16 * design.context)) if design.context else build for build in BUILDS
    ]


def fixed_aspect(facts: Facts, plan: Plan) -> int:
    """Return `Look.aspect`: boxes that were all drawn in one shape are reported in it."""
    widths, heights = np.concatenate([label.sizes for label in facts.labels]).T
    shapes = np.log(heights / widths)
    if len(shapes) < _FEWEST_FOR_A_SHAPE or shapes.std() > _ONE_SHAPE:
        return 0
    aspect = int(np.clip(round(256 * math.exp(shapes.mean())), MIN_ASPECT, MAX_ASPECT))
    plan.choose("box shape", round(aspect / 256, 2), "every labelled box has this height over its width")
    return aspect


def design_for(job: Job, plan: Plan) -> Design:
    """Return the design with grey planes only, and its smallest size in the photos' own pixels."""
    recipe, facts = job.recipe, job.facts
    if recipe.evolve_codes or recipe.usual_sizes:
        raise ValueError(
            "evolved codes and usual sizes need the grey single-stage table: no colour, views or second look"
        )
    root_aspect = math.sqrt(np.median([label.aspect for label in facts.labels]))
    smallest = plan.choose(
        "smallest root of area",
        round(smallest_object(facts), 1),
        "smaller objects are too few to be worth their time",
        recipe.min_size and round(recipe.min_size * root_aspect, 1),
    )
    alone = not recipe.has_second_look  # then the tables decide, and need to be finer
    return Design(
        planes=named_planes(recipe.code_names or _CODES),
        box_cells=_BOX_CELLS * (3 if alone else 1),
        window=recipe.window,
        context=recipe.context or (_PAIR_CONTEXT if all(label.paired for label in facts.labels) else None),
        sparse=(recipe.cells, recipe.block) if recipe.cells else None,
        level_stride=1 if alone else 2,
        smallest=smallest,
        augment=1 if recipe.augment is None else recipe.augment,
        samples=recipe.samples or _SAMPLES,
        generations=_GENERATIONS if recipe.generations is None else recipe.generations,
        method=recipe.method,
        exit_loss=recipe.exit_loss if alone else recipe.given().get("exit_loss", _EXIT_LOSS),
    )
