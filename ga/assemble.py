"""Turn evolved words into a model: order the cells, mirror twins' tables and share their planes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from bitspot.detectors.model import Label, Model, Table, spread
from bitspot.ga.early_exit import ExitPlan
from bitspot.ga.targets import Frame, Target
from bitspot.lbp.planes import Plane


class Draft(NamedTuple):
    """An evolved table that has no floor yet."""

    target: Target
    planes: tuple[Plane, ...]
    words: np.ndarray  # by plane, row, column
    exit_plan: ExitPlan
    floors: tuple[int, int]  # the lowest and highest that make sense


def assemble(
    frame: Frame,
    drafts: Sequence[Draft],
    floors: Sequence[int],
    exit_loss: float,
    rivals: Mapping[str, int] | None = None,
) -> Model:
    """Without `rivals`, the model is for mining, and has no mirrored tables."""
    width, height = frame.window
    shared: list[Plane] = []
    labels, tables = [], []
    for draft, floor in zip(drafts, floors, strict=True):
        order, target = draft.exit_plan.order, draft.target
        plane, y, x = np.unravel_index(order, (len(draft.planes), height, width))
        sides = [(target.label, draft.planes, x)]
        if rivals is not None and target.mirrored_label:
            sides.append(
                (target.mirrored_label, tuple(one.mirrored() for one in draft.planes), width - 1 - x)
            )
        for label, planes, columns in sides:
            cells = np.column_stack([plane, columns, y, draft.words[order]]).astype(np.uint16)
            for index in np.unique(plane):
                rows = plane == index
                cells[rows, 0], cells[rows, 3] = _share_plane(shared, planes[index], cells[rows, 3])
            bounds = draft.exit_plan.bounds(floor, exit_loss)
            geometry = (frame.window, frame.overhang, (frame.box_width, target.box[1]), frame.min_size)
            tables.append(Table(len(tables), *geometry, cells, bounds))
            labels.append(Label(label, (rivals or {}).get(label, 0)))
    return Model(tuple(shared), tuple(labels), tuple(tables))


def bare_model(frame: Frame, target: Target) -> Model:
    """A model with the frame's geometry and nothing learned."""
    geometry = (frame.window, frame.overhang, (frame.box_width, target.box[1]), frame.min_size)
    table = Table(0, *geometry, np.zeros((1, 4), np.uint16), np.ones(1, np.uint16))
    return Model(frame.planes, (Label(""),), (table,))


def _share_plane(shared: list[Plane], plane: Plane, words: np.ndarray) -> tuple[int, np.ndarray]:
    """Find or add a plane with the same comparisons in any order; return its index and the words for it."""
    for index, other in enumerate(shared):
        if other.smooth == plane.smooth and sorted(other.comparisons) == sorted(plane.comparisons):
            theirs = [other.comparisons.index(bit) for bit in plane.comparisons]
            own_code = [sum((code >> bit & 1) << own for own, bit in enumerate(theirs)) for code in range(16)]
            return index, spread(words)[:, own_code] @ (1 << np.arange(16))
    shared.append(plane)
    return len(shared) - 1, words
