"""Sparse tables: a budget of square blocks of cells, whose positions evolve. A block may be one cell."""

import numpy as np
from bitspot.ga.evolution.guide import Guide
from bitspot.ga.evolution.operators import Individual


class Sparsity:
    def __init__(self, shape: tuple[int, int, int], cells: int, side: int) -> None:
        """`shape` is planes, rows, columns; the table has `cells` cells in blocks of `side` × `side`."""
        self.budget = cells // side**2
        self._side = side
        grid = np.arange(np.prod(shape)).reshape(shape)
        self._offsets = grid[0, :side, :side].ravel()
        self._places = grid[:, : shape[1] - side + 1, : shape[2] - side + 1].ravel()
        self._aligned = grid[:, : shape[1] - side + 1 : side, : shape[2] - side + 1 : side].ravel()
        self._nudges = np.array([-1, 1, -shape[2], shape[2]])

    def cells_of(self, blocks: np.ndarray) -> np.ndarray:
        return np.asarray(blocks, np.int64)[:, None] + self._offsets

    def thin_out(self, dense: Individual, guide: Guide, rng: np.random.Generator) -> Individual:
        """Keep blocks with chances that follow their worth: the very best would all say the same thing."""
        worth = (
            np.maximum(guide.word_gains(dense.words, 1), 0)[self.cells_of(self._aligned)].sum(axis=1) + 1e-9
        )
        blocks = rng.choice(self._aligned, self.budget, replace=False, p=worth / worth.sum())
        used = np.isin(np.arange(len(dense.words)), self.cells_of(blocks))
        return dense.child(dense.words * used, used=used, blocks=tuple(blocks.tolist()))

    def propose(
        self, parent: Individual, cells: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Choose some of the table's blocks, and as many places that they could move to; `cells` in all."""
        count = min(max(cells // (2 * len(self._offsets)), 1), self.budget)
        old = rng.choice(np.array(parent.blocks), count, replace=False)
        new = rng.choice(self._places, count)
        if self._side > 1:  # a nudged block keeps most of its words, so it has a better chance
            nudged = old + rng.choice(self._nudges, count)
            new = np.where(np.isin(nudged, self._places) & (rng.random(count) < 0.7), nudged, new)
        return old, new

    def moves(self, parent: Individual, old: np.ndarray, new: np.ndarray, guide: Guide) -> list[Individual]:
        """Return children that make the most promising moves. The guide covers their cells."""
        fresh = np.zeros_like(parent.words)
        fresh[guide.cells] = np.where(parent.used[guide.cells], parent.words[guide.cells], guide.best_words())
        gains = np.zeros((2, len(fresh)))
        gains[:, guide.cells] = [guide.word_gains(fresh[guide.cells], sign) for sign in (-1, 1)]
        if self._side == 1:
            old, new = (
                old[np.argsort(-gains[0, old], kind="stable")],
                new[np.argsort(-gains[1, new], kind="stable")],
            )
        children: list[Individual] = []
        for source, target in zip(old.tolist(), new.tolist(), strict=True):
            base = children[-1] if children and self._side == 1 else parent
            used = base.used.copy()
            used[source + self._offsets] = False
            if not used[target + self._offsets].any():
                used[target + self._offsets] = True
                blocks = tuple(target if block == source else block for block in base.blocks)
                children.append(
                    base.child(np.where(parent.used, parent.words, fresh) * used, used=used, blocks=blocks)
                )
            if len(children) == 4:
                break
        return children
