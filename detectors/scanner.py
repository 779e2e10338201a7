"""Scan a frame at every scale on the CPU."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np
from bitspot.detectors.grouping import Candidates, Groups, best_candidates, best_groups
from bitspot.detectors.hits import best_hits, hit_capacity
from bitspot.detectors.levels import Level, Sizes, ladder_for, ladder_of, plan_levels
from bitspot.detectors.looking import Looker
from bitspot.detectors.model import Model
from bitspot.detectors.program import Program, build_program
from bitspot.detectors.scoring import TILE_COLUMNS, TILE_ROWS, Workspace, new_workspace, score_tiles
from bitspot.lbp.picture import Picture, Pixels, colour_array, make_picture
from bitspot.lbp.pyramid import ONE, Octaves, build_octaves
from bitspot.lbp.threads import thread_map

Image = np.ndarray | Pixels | Picture  # an array is grey, BGR or BGRA uint8

_NO_SCORES = np.empty((0, 0, 0), np.uint16)
_SHARES_PER_THREAD = 6  # so that threads end together
_plan = lru_cache(256)(plan_levels)


def octaves_for(grey: np.ndarray, levels: Sequence[Level]) -> Octaves:
    return build_octaves(grey, levels[-1].octave + 1)


class Scanner:
    """Safe across threads and after a fork: each call borrows buffers that no other call holds."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._program = build_program(model)
        self._colour_tests = colour_array(model.colour_planes)
        self._any_score = np.zeros(len(model.labels), np.int64)
        self.looker = Looker(model) if model.look else None
        self._idle: list[Workspace] = []

    @cached_property
    def _dense_program(self) -> Program:
        return build_program(self.model, dense=True)

    def picture(self, image: Image) -> Picture:
        """Make a frame's octaves and colour codes, which several calls may then share."""
        return image if isinstance(image, Picture) else make_picture(image, self._colour_tests)

    def levels(self, shape: tuple[int, ...], sizes: Sizes) -> tuple[Level, ...]:
        return _plan(self.model, shape, sizes)

    def detect(
        self, image: Image, sizes: Sizes, threads: int = 1, lowest: np.ndarray | None = None
    ) -> Groups:
        """Return the groups that reach their label's `lowest` score (int64), or else every group."""
        picture, ladder = self.picture(image), ladder_for(self.model, sizes)
        hits = self._best_hits(picture, ladder, hit_capacity(picture.shape), threads)
        lowest = self._any_score if lowest is None else lowest
        if self.looker is None or len(hits) == 0:
            return best_groups(self.model, ladder, hits, lowest)
        candidates = best_candidates(self.model, ladder, hits, self.looker.look.candidates_in(picture.shape))
        return self.looker.detect(picture, candidates.boxes, lowest, threads)

    def candidates(self, image: Image, sizes: Sizes, most: int, threads: int = 1) -> Candidates:
        """Return the best `most` groups, with no suppression."""
        picture, ladder = self.picture(image), ladder_for(self.model, sizes)
        hits = self._best_hits(picture, ladder, hit_capacity(picture.shape), threads)
        return best_candidates(self.model, ladder, hits, most)

    def hits(self, image: Image, levels: Sequence[Level], capacity: int, threads: int = 1) -> np.ndarray:
        """Return the best `capacity` hits, best first; `detectors.hits` has their format."""
        return self._best_hits(self.picture(image), ladder_of(levels), capacity, threads)

    def score_maps(self, image: Image, levels: Sequence[Level]) -> Iterator[np.ndarray]:
        """Yield each level's exact scores as (tables, rows, columns) uint16, with 0 beyond a table's grid."""
        picture = self.picture(image)
        for level in levels:
            scores = np.zeros((len(self.model.tables), level.rows, level.columns), np.uint16)
            workspace = self._borrow()
            score_tiles(self._dense_program, picture, ladder_of([level]), 0, 1, workspace, scores)
            self._idle.append(workspace)
            yield scores

    def _best_hits(self, picture: Picture, ladder: np.ndarray, capacity: int, threads: int) -> np.ndarray:
        if threads == 1 or (shares := _shares(picture, ladder, threads)) == 1:
            hits = self._hits_in(picture, ladder, 0, 1, capacity)
        else:
            found = thread_map(
                lambda first: self._hits_in(picture, ladder, first, shares, capacity), range(shares), threads
            )
            hits = best_hits(np.concatenate(found), capacity)
        hits.sort()
        return hits

    def _hits_in(
        self, picture: Picture, ladder: np.ndarray, tile: int, every: int, capacity: int
    ) -> np.ndarray:
        """Return the best hits in the tiles numbered `tile`, `tile + every` and so on, in no order."""
        workspace, found = self._borrow(), list[np.ndarray]()
        while tile >= 0:
            tile, count = score_tiles(self._program, picture, ladder, tile, every, workspace, _NO_SCORES)
            found.append(best_hits(workspace.hits[:count], capacity))
            if len(found) > 1 and (tile < 0 or sum(map(len, found)) > 2 * capacity):
                found = [best_hits(np.concatenate(found), capacity)]
        self._idle.append(workspace)
        return found[0]

    def _borrow(self) -> Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            return new_workspace(self._program)


def _shares(picture: Picture, ladder: np.ndarray, threads: int) -> int:
    """Split a scan into parts of a tile or so at least, since waking a thread takes as long as that."""
    octave, ratio, _ = ladder[0].item() if len(ladder) else (0, ONE, 0)
    finest = picture.shape[0] * picture.shape[1] * (ONE / (ratio << octave)) ** 2
    return max(1, min(_SHARES_PER_THREAD * threads, int(4 * finest / (TILE_COLUMNS * TILE_ROWS))))
