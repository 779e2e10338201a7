"""The (μ + λ) genetic algorithm that fits a table to one set of samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from bitspot.ga.backends import Backend
from bitspot.ga.evolution.fitness import Loss
from bitspot.ga.evolution.guide import counting_guide, loss_guide
from bitspot.ga.evolution.operators import Individual, cross_cells, mutate_blindly, mutate_guided
from bitspot.ga.evolution.sparse import Sparsity
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from deap import base, tools

PARENTS, CHILDREN = 4, 8
_GUIDED_CHILDREN = 6
_GUIDED_CELLS = 128  # counting codes is the dear part, so a generation looks at some cells only
# A vote is worth cells ** this, in log-odds. Neighbouring cells say much the same, so each counts for less in
# a larger table: independent votes would give 0, and copies of one vote -1.
_SLOPE_POWER = -0.3


def slope_for(cells: int) -> float:
    return cells**_SLOPE_POWER


@dataclass(frozen=True)
class Search:
    backend: Backend
    slope: float
    guided: bool = True
    sparsity: Sparsity | None = None
    threads: int = 1


def counted(samples: Samples, search: Search, rng: np.random.Generator) -> Individual:
    """The table that counting gives: a baseline, and the first generation."""
    guide = counting_guide(samples, search.slope)
    dense = Individual(guide.best_words(), np.ones(samples.cells, bool))
    return search.sparsity.thin_out(dense, guide, rng) if search.sparsity else dense


class Evolution:
    def __init__(
        self,
        start: Individual,
        samples: Samples,
        search: Search,
        rng: np.random.Generator,
        free: np.ndarray | None = None,
    ) -> None:
        """Only the `free` cells mutate; by default, all."""
        self._samples, self._search, self._rng = samples, search, rng
        self._free = np.arange(samples.cells) if free is None else free
        self._loss = Loss(samples.cells, search.slope)
        self._scorer = search.backend.population_scorer(samples, search.threads)
        self._leader_scorer = (
            self._scorer if isinstance(self._scorer, CpuScorer) else CpuScorer(samples, search.threads)
        )
        self._flips = 16.0  # follows the size of the mutations that succeed
        self._toolbox = base.Toolbox()
        self._toolbox.register("mate", cross_cells, rng=rng)
        self._toolbox.register("mutate", mutate_blindly, rng=rng)
        self._toolbox.register("guide", mutate_guided, rng=rng)
        self._toolbox.register("select", tools.selBest, k=PARENTS)
        self.hall_of_fame = tools.HallOfFame(1, similar=Individual.same_as)
        self.logbook = tools.Logbook()
        self._population: list[Individual] = []
        self._admit([start.child(start.words)])

    @property
    def best(self) -> Individual:
        return self.hall_of_fame[0]

    def run(self, generations: int, should_stop: Callable[[], bool] = lambda: False) -> Individual:
        """Evolve for at most this many generations; fewer if the loss stalls."""
        patience = 30 + 4 * len(self._free) // _GUIDED_CELLS if self._search.guided else generations
        for _ in range(generations):
            stalled = (
                len(self.logbook) > patience
                and self.logbook[-1]["loss"] > 0.999 * self.logbook[-patience]["loss"]
            )
            if stalled or should_stop():
                break
            self._breed()
        return self.best

    def _evaluate(self, children: list[Individual]) -> None:
        results = self._loss(self._scorer.histograms(np.stack([child.words for child in children])))
        for child, (loss, threshold) in zip(children, results.tolist(), strict=True):
            child.fitness.values, child.threshold = (loss,), threshold

    def _admit(self, children: list[Individual]) -> None:
        self._evaluate(children)  # in the toolbox it would make a cycle, which keeps the samples in memory
        # Equal losses are nearly always clones, which would crowd out the other parents.
        distinct = {one.fitness.values: one for one in self._population + children}
        self._population = self._toolbox.select(distinct.values())
        self.hall_of_fame.update(self._population[:1])
        self.logbook.record(generation=len(self.logbook), loss=self._population[0].fitness.values[0])

    def _breed(self) -> None:
        leader, rng = self._population[0], self._rng
        scores = self._leader_scorer.scores(leader.words)
        cells = self._free[leader.used[self._free]]
        guided, sizes = self._guided_children(leader, scores, cells) if self._search.guided else ([], [])
        children = list(guided)
        while len(children) < max(CHILDREN, len(guided) + 2):
            if len(children) % 2:
                children.append(self._toolbox.mutate(leader, cells))
            else:
                children.append(
                    self._toolbox.mate(leader, self._population[rng.integers(len(self._population))])
                )
        self._admit(children)
        if sizes:
            winner = max(range(len(sizes)), key=lambda index: guided[index].fitness)
            self._flips = min(max(self._flips**0.8 * sizes[winner] ** 0.2, 2), 256)

    def _guided_children(
        self, leader: Individual, scores: np.ndarray, cells: np.ndarray
    ) -> tuple[list[Individual], list[int]]:
        """Return the children, and the number of flips in those that only flip bits."""
        rng, sparsity = self._rng, self._search.sparsity
        if sparsity:
            old, new = sparsity.propose(leader, _GUIDED_CELLS, rng)
            cells = np.unique(sparsity.cells_of(np.concatenate([old, new])))
        elif len(cells) > _GUIDED_CELLS:
            cells = np.sort(rng.choice(cells, _GUIDED_CELLS, replace=False))
        guide = loss_guide(
            self._samples, scores, leader.threshold, self._search.slope, cells, self._search.threads
        )
        gains = np.where(leader.used[cells, None], guide.flip_gains(leader.words), -np.inf)
        order = np.argsort(-gains.ravel().astype(np.float32), kind="stable")
        ranked = 16 * cells[order >> 4] + (order & 15)
        sizes = np.ceil(self._flips * np.geomspace(0.25, 4, _GUIDED_CHILDREN)).astype(int).tolist()
        children = [self._toolbox.guide(leader, ranked, size) for size in sizes]
        return children + (sparsity.moves(leader, old, new, guide) if sparsity else []), sizes
