"""Raw windows: each object's best score, and the scores of the background."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bitspot.detectors.baselines.results import Grid
from bitspot.evaluation.task import Truth
from bitspot.ga.truth.geometry import centres_of, sides_of
from bitspot.ga.truth.matching import CentreRule


class Tally(NamedTuple):
    scores: np.ndarray  # distinct
    counts: np.ndarray


class Windows(NamedTuple):
    best: np.ndarray  # for each object; -inf if no window would hit it
    background: Tally  # a probe's score is its best for any kind
    by_kind: list[Tally]


def _inside(grid: Grid, box: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of the windows centred in a box."""
    x, y, width, height = box
    return (
        slice(grid.y.searchsorted(y), grid.y.searchsorted(y + height, "right")),
        slice(grid.x.searchsorted(x), grid.x.searchsorted(x + width, "right")),
    )


def _tally(scores: np.ndarray) -> Tally:
    if scores.dtype.kind == "f" or not len(scores):
        return Tally(*np.unique(scores, return_counts=True))
    counts = np.bincount(np.subtract(scores, lowest := int(scores.min()), dtype=np.intp))
    (seen,) = counts.nonzero()
    return Tally(seen + lowest, counts[seen])


def _merged(tallies: Sequence[Tally]) -> Tally:
    scores, counts = map(np.concatenate, zip(Tally(np.empty(0), np.empty(0)), *tallies, strict=True))
    distinct, places = np.unique(scores.astype(np.float32), return_inverse=True)
    return Tally(distinct, np.bincount(places, counts, len(distinct)))


def score_objects(
    grid: Grid, serves: np.ndarray, truth: Truth, rules: Sequence[CentreRule], best: np.ndarray
) -> np.ndarray:
    """Raise `best` to each object's best window in one grid, and return which windows are background.

    `serves` is (sources, kinds) bool: whether each table or cascade of the detector looks for each kind.
    """
    background = np.ones(grid.scores.shape[1:], bool)
    for region in truth.ignored:
        background[_inside(grid, region)] = False
    sides = np.column_stack([np.full(len(grid.heights), grid.width), grid.heights])
    able = CentreRule().alike(sides[:, None], sides_of(truth.boxes)) & serves[grid.sources][:, truth.kinds]
    for index in np.flatnonzero(able.any(axis=0)).tolist():
        box = truth.boxes[index]
        rows, columns = _inside(grid, box)
        background[rows, columns] = False
        (x, y), (width, height) = centres_of(box), sides_of(box)
        distances = np.hypot((grid.x[columns] - x) / width, (grid.y[rows, None] - y) / height)
        near = grid.scores[able[:, index], rows, columns][:, distances <= rules[truth.kinds[index]].tolerance]
        if near.size:
            best[index] = max(best[index], near.max())
    return background


def judge_windows(
    grids: Iterable[Grid], serves: np.ndarray, truth: Truth, rules: Sequence[CentreRule]
) -> Windows:
    best = np.full(len(truth.boxes), -np.inf, np.float32)
    # Kinds that the same sources serve share one tally; with a second look, all do.
    wanted = list(map(tuple, np.vstack([serves.any(axis=1), serves.T]).tolist()))
    tallies: dict[tuple[bool, ...], list[Tally]] = {sources: [] for sources in wanted}
    for grid in grids:
        background = score_objects(grid, serves, truth, rules, best)
        for sources, found in tallies.items():
            if (own := np.take(sources, grid.sources)).any():
                found.append(_tally((grid.scores if own.all() else grid.scores[own]).max(axis=0)[background]))
    merged = {sources: _merged(found) for sources, found in tallies.items()}
    overall, *by_kind = (merged[sources] for sources in wanted)
    return Windows(best, overall, by_kind)
