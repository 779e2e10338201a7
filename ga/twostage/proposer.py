"""The first stage: a coarse table for each view, evolved for recall."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from bitspot.detectors.grouping import SUBPIXELS
from bitspot.detectors.hits import hit_capacity, unpack_hits
from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.model import Label, Model
from bitspot.detectors.scanner import Scanner
from bitspot.ga.backends import Backend
from bitspot.ga.truth.geometry import boxes_around
from bitspot.ga.truth.matching import best_overlaps
from bitspot.ga.twostage.poses import poses_of
from bitspot.ga.twostage.shelf import Shelf, balanced
from bitspot.ga.twostage.view_table import Design, ViewTable
from bitspot.lbp.threads import thread_map

_MINED_PER_VIEW = 50  # candidates in each photo
_MINING_PHOTOS, _FLOOR_PHOTOS = 400, 40
_FINEST_SIZE = 12  # px; mining looks for somewhat smaller objects than a scan will, down to this
_HITS_PER_CANDIDATE = 5  # more would only be sorted and dropped
_TOUCHED = (0.25, 0.5)  # overlaps from which the second look can seldom, and nearly always, reach an object


class Proposals(NamedTuple):
    poses: np.ndarray
    tables: np.ndarray


class Proposer:
    def __init__(self, tables: Sequence[ViewTable], design: Design, backend: Backend, threads: int) -> None:
        self.tables, self._design, self._backend, self._threads = tables, design, backend, threads

    def model(self, smallest: Callable[[float], float] | None = None) -> Model:
        """`smallest` gives the smallest width for a table's aspect; by default, that on the shelf."""
        width = smallest or (lambda aspect: self._design.smallest * math.sqrt(aspect))
        tables = tuple(table.as_table(width(table.aspect)) for table in self.tables)
        labels = (Label(""),) * (1 + max(table.label for table in tables))
        return Model(self._design.planes, labels, tables, self._design.level_stride)

    def train(self, shelf: Shelf, rounds: int, seed: Sequence[int], should_stop: Callable[[], bool]) -> None:
        """The first round always finishes."""
        for number in range(rounds):
            if number:
                rng = np.random.default_rng([*seed, number])
                photos = rng.permutation(shelf.photos)[:_MINING_PHOTOS]
                most = _MINED_PER_VIEW * len(self.tables)
                found = propose(self._backend.scanner(self.shifted(rng)), shelf, photos, most, self._threads)
                for index, table in enumerate(self.tables):
                    table.add_negatives(shelf, found.poses[found.tables == index])
            rngs = [np.random.default_rng([*seed, number, 1 + index]) for index in range(len(self.tables))]
            work = zip(self.tables, rngs, strict=True)
            thread_map(lambda both: both[0].evolve(shelf, both[1]), work, self._threads)
            if should_stop():
                break

    def shifted(self, rng: np.random.Generator) -> Model:
        """The model with its levels at other scales, so that each scan of a photo finds other boxes."""
        finest = min(max(math.log2(_FINEST_SIZE / self._design.smallest), -0.8), -0.2)
        zoom = 2 ** rng.uniform(finest, 0.1)
        return self.model(lambda aspect: zoom * self._design.smallest * math.sqrt(aspect))

    def raise_floors(self, shelf: Shelf, candidates: float) -> None:
        """Give no more hits than this many candidates per photo need. Windows then stop earlier too."""
        scanner, photos = Scanner(self.model()), range(0, shelf.photos, -(-shelf.photos // _FLOOR_PHOTOS))

        def scan(photo: int) -> np.ndarray:
            picture = scanner.picture(shelf.frame(photo))
            levels = scanner.levels(picture.shape, (None, MAX_SIDE))
            return scanner.hits(picture, levels, 4 * hit_capacity(picture.shape))

        hits = unpack_hits(np.concatenate(thread_map(scan, photos, self._threads)))
        allowed = int(_HITS_PER_CANDIDATE * candidates * len(photos) / len(self.tables))
        for index, table in enumerate(self.tables):
            margins = np.sort(hits.margin[hits.table == index])
            if len(margins) > allowed:
                table.raise_floor(int(margins[-1 - allowed]))


def propose(
    scanner: Scanner, shelf: Shelf, photos: Sequence[int] | np.ndarray, most: int, threads: int
) -> Proposals:
    """Return the best `most` candidates of each photo."""

    def scan(photo: int) -> Proposals:
        boxes, _, tables = scanner.candidates(shelf.frame(photo), (None, MAX_SIDE), most)
        return Proposals(candidate_poses(photo, boxes, shelf.sizes[photo]), tables)

    return Proposals(*map(np.concatenate, zip(*thread_map(scan, photos, threads), strict=True)))


def candidate_poses(photo: int, boxes: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Keep the scanner's boxes within a frame of this width and height, as the second look does."""
    centres, halves = boxes[:, :2] / SUBPIXELS, boxes[:, 2:] / (2 * SUBPIXELS)
    start = np.clip(centres - halves, 0, size - 1)
    end = np.clip(centres + halves, start + 1, size)
    return poses_of(photo, np.hstack([(start + end) / 2, end - start]))


def reached(shelf: Shelf, photos: np.ndarray, candidates: np.ndarray) -> float:
    """Return the share of these photos' objects that are within reach of the candidates' poses."""
    objects = shelf.objects[np.isin(shelf.objects["photo"], photos)]
    weights = balanced(objects)

    def boxes(rows: np.ndarray) -> np.ndarray:  # photos side by side, so that one call serves them all
        centres = np.column_stack([rows["x"] + rows["photo"] * 2.0 * shelf.sizes.max(), rows["y"]])
        return boxes_around(centres, np.column_stack([rows["width"], rows["height"]]))

    return float(np.interp(best_overlaps(boxes(objects), boxes(candidates))[0], _TOUCHED, (0, 1)) @ weights)
