"""The worst misses and false boxes of each label, as thumbnails."""

from collections.abc import Sequence
from heapq import nlargest, nsmallest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bitspot.evaluation.figures import Scorecard
from bitspot.evaluation.task import Task
from bitspot.ga.truth.matching import FALSE
from bitspot.ga.truth.photos import Photo
from bitspot.report import pictures
from bitspot.report.tables import significant

_MOST_TILES, _TILES_PER_DETECTOR = 16, 96  # of either sort


class _Case(NamedTuple):
    score: float  # -inf for an object that no box hit
    best_window: float
    image: int
    box: np.ndarray


class Tile(NamedTuple):
    url: str
    name: str
    score: str


class Gallery(NamedTuple):
    label: str
    missed: int
    misses: list[Tile]
    false: list[Tile]


def galleries(cards: Sequence[Scorecard], task: Task, photos: Sequence[Photo]) -> list[Gallery]:
    count = max(1, min(_MOST_TILES, _TILES_PER_DETECTOR // len(cards)))
    chosen = [_worst(card, count) for card in cards]
    cases = [(case, pictures.TRUE_COLOUR) for _, misses, _ in chosen for case in misses]
    cases += [(case, pictures.FOUND_COLOUR) for _, _, false in chosen for case in false]
    tiles: dict[int, Tile] = {}
    for index in {case.image for case, _ in cases}:  # each photo is decoded once
        image, name = task.image(photos[index], colour=True), Path(photos[index].name).name
        for case, colour in cases:
            if case.image == index:
                score = f"score {significant(case.score, 4)}" if np.isfinite(case.score) else "no hit"
                tiles[id(case)] = Tile(pictures.thumbnail(image, case.box, colour), name, score)
    return [
        Gallery(card.name, missed, *([tiles[id(case)] for case in some] for some in (misses, false)))
        for card, (missed, misses, false) in zip(cards, chosen, strict=True)
    ]


def _worst(card: Scorecard, count: int) -> tuple[int, list[_Case], list[_Case]]:
    """Return how many objects are missed at the working threshold, the worst of them, and the worst boxes."""
    misses, false = [], []
    for image, outcome in enumerate(card.outcomes):
        found, truth, hit = outcome.found, outcome.truth, outcome.verdicts >= 0
        scores = np.full(len(truth.boxes), -np.inf)
        scores[outcome.verdicts[hit]] = found.scores[hit]
        for row in np.flatnonzero(card.own_objects[image] & (scores < card.working_threshold)):
            misses.append(_Case(scores[row], outcome.windows.best[row], image, truth.boxes[row]))
        for row in np.flatnonzero(card.own_boxes[image] & (outcome.verdicts == FALSE))[:count]:
            false.append(_Case(found.scores[row], np.nan, image, found.boxes[row]))
    return (
        len(misses),
        nsmallest(count, misses, key=lambda case: (case.score, case.best_window)),
        nlargest(count, false, key=lambda case: case.score),
    )
