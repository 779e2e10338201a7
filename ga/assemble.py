"""Turn evolved words into a model: order the cells, mirror a pair's table and share planes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from bitspot.detectors.model import Label, Model, Table, spread
from bitspot.ga.early_exit import ExitPlan
from bitspot.ga.targets import Target
from bitspot.lbp.planes import Plane


class Draft(NamedTuple):
    """An evolved table that has no floor yet."""

    target: Target
    planes: tuple[Plane, ...]
    words: np.ndarray  # by plane, row, column
    exit_plan: ExitPlan
    floors: tuple[int, int]  # the lowest and highest that make sense


def assemble(
    drafts: Sequence[Draft], floors: Sequence[int], exit_loss: float, rivals: Mapping[str, int] | None = None
) -> Model:
    """Labels come in the order of `rivals`. Without it, the model is for mining, with no mirrored table."""
    shared: list[Plane] = []
    tables: dict[str, Table] = {}
    for draft, floor in zip(drafts, floors, strict=True):
        order, target = draft.exit_plan.order, draft.target
        width, height = target.window.cells
        plane, y, x = np.unravel_index(order, (len(draft.planes), height, width))
        sides = [(target.label, draft.planes, x)]
        if rivals is not None and target.mirrored_label:
            sides.append(
                (target.mirrored_label, tuple(one.mirrored() for one in draft.planes), width - 1 - x)
            )
        for label, planes, columns in sides:
            indices, words = plane.copy(), draft.words[order]
            for index in np.unique(plane):
                rows = plane == index
                indices[rows], words[rows] = _share_plane(shared, planes[index], words[rows])
            cells = np.column_stack([indices, columns, y, words]).astype(np.uint16)
            tables[label] = _table(target, cells, draft.exit_plan.bounds(floor, exit_loss))
    labels = [
        Label(name, group) for name, group in (rivals or dict.fromkeys(tables, 0)).items() if name in tables
    ]
    numbered = (replace(tables[label.name], label=index) for index, label in enumerate(labels))
    return Model(tuple(shared), tuple(labels), tuple(numbered))


def bare_model(target: Target) -> Model:
    """A model with the target's geometry and nothing learned."""
    table = _table(target, np.zeros((1, 4), np.uint16), np.ones(1, np.uint16))
    return Model(target.planes, (Label(target.label),), (table,))


def _table(target: Target, cells: np.ndarray, bounds: np.ndarray) -> Table:
    window = target.window
    return Table(
        0, window.cells, window.overhang, window.box, window.min_size, cells, bounds, target.usual_sizes
    )


def _share_plane(shared: list[Plane], plane: Plane, words: np.ndarray) -> tuple[int, np.ndarray]:
    """Find or add a plane with the same comparisons in any order; return its index and the words for it."""
    for index, other in enumerate(shared):
        if other.smooth == plane.smooth and sorted(other.comparisons) == sorted(plane.comparisons):
            theirs = [other.comparisons.index(bit) for bit in plane.comparisons]
            own_code = [sum((code >> bit & 1) << own for own, bit in enumerate(theirs)) for code in range(16)]
            return index, spread(words)[:, own_code] @ (1 << np.arange(16))
    shared.append(plane)
    return len(shared) - 1, words
