"""Evolve the codes themselves: each plane's pixel pairs, thresholds and smoothing.

A candidate plane is judged by refitting its words, with the other planes held still, and taking the loss on
samples that the refit did not see.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from bitspot.ga.evolution.evolve import Evolution, Search
from bitspot.ga.evolution.fitness import Loss
from bitspot.ga.evolution.operators import Individual, LowestLoss
from bitspot.ga.population import CpuScorer
from bitspot.ga.sampling.pool import Pool, encode_samples
from bitspot.lbp.planes import MAX_OFFSET, NAMED_PLANES, Comparison, Plane
from bitspot.lbp.threads import thread_map
from deap import tools

_SAMPLES = 12_000  # of each class, to fit and again to judge
_PARENTS, _CHILDREN = 2, 6
_REFIT_GENERATIONS = 12
_THRESHOLDS = (0, 1, 2, 3, 4, 6, 8, 11, 14, 19, 26)


@dataclass
class _Candidate:
    plane: Plane
    words: np.ndarray
    fitness: Any = field(default_factory=LowestLoss)


def mutate_plane(plane: Plane, rng: np.random.Generator) -> Plane:
    bits, which, choice = list(plane.comparisons), int(rng.integers(4)), rng.random()
    if choice < 0.08:
        return plane._replace(smooth=not plane.smooth)
    if choice < 0.16:
        return list(NAMED_PLANES.values())[rng.integers(len(NAMED_PLANES))]
    if choice < 0.4:  # one threshold, or all four
        change = int(rng.choice([-2, -1, 1, 2]))
        for index in range(4) if choice < 0.28 else [which]:
            rank = np.searchsorted(_THRESHOLDS, bits[index].threshold) + change
            bits[index] = bits[index]._replace(threshold=_THRESHOLDS[np.clip(rank, 0, len(_THRESHOLDS) - 1)])
    elif choice < 0.5:
        ax, ay, bx, by, threshold = bits[which]
        bits[which] = Comparison(bx, by, ax, ay, threshold)
    else:  # move one pixel, the pair together, or both apart
        offsets, nudge = np.array(bits[which][:4]), rng.integers(-1, 2, 2)
        moves = ((*nudge, 0, 0), (0, 0, *nudge), (*nudge, *nudge), rng.integers(-2, 3, 4))
        offsets = np.clip(offsets + moves[rng.integers(4)], -MAX_OFFSET, MAX_OFFSET)
        bits[which] = Comparison._make([*offsets.tolist(), bits[which].threshold])
    return Plane(tuple(bits), plane.smooth)


def cross_planes(mother: Plane, father: Plane, rng: np.random.Generator) -> Plane:
    pairs = zip(mother.comparisons, father.comparisons, strict=True)
    return Plane(tuple(pair[rng.integers(2)] for pair in pairs), mother.smooth)


class CodeSearch:
    def __init__(self, pool: Pool, reach: int, search: Search, rng: np.random.Generator) -> None:
        self._reach, self._rng, self._threads = reach, rng, search.threads
        self._search = replace(search, sparsity=None, guided=True, threads=1)  # a thread a candidate
        drawn = [
            patches[rng.integers(len(patches), size=2 * min(_SAMPLES, len(patches)))]
            for patches in (pool.positives, pool.negatives)
        ]
        self._halves = [[np.ascontiguousarray(patches[first::2]) for patches in drawn] for first in (0, 1)]

    def improve(
        self, planes: tuple[Plane, ...], table: Individual, generations: int, should_stop: Callable[[], bool]
    ) -> tuple[tuple[Plane, ...], Individual]:
        """Evolve each plane in turn for this many generations."""
        for slot in range(len(planes)):
            if table.used.reshape(len(planes), -1)[slot].any():
                best = self._evolve_plane(planes, table, slot, generations, should_stop)
                planes, table = (*planes[:slot], best.plane, *planes[slot + 1 :]), table.child(best.words)
        return planes, table

    def _evolve_plane(
        self,
        planes: tuple[Plane, ...],
        table: Individual,
        slot: int,
        generations: int,
        should_stop: Callable[[], bool],
    ) -> _Candidate:
        rng, size = self._rng, len(table.words) // len(planes)
        free = np.arange(slot * size, (slot + 1) * size)
        blank = table.child(
            np.where(np.arange(len(table.words)) // size == slot, 0, table.words).astype(np.uint16)
        )
        loss = Loss(len(table.words), self._search.slope)

        def evaluate(plane: Plane) -> _Candidate:
            trial = (*planes[:slot], plane, *planes[slot + 1 :])
            fit, judge = (encode_samples(half[0], half[1], trial, self._reach) for half in self._halves)
            # The same draws for every candidate, so that luck does not rank them.
            refit = Evolution(blank, fit, self._search, np.random.default_rng(0), free)
            candidate = _Candidate(plane, refit.run(_REFIT_GENERATIONS + size // 16).words)
            candidate.fitness.values = (loss(CpuScorer(judge).histograms(candidate.words[None]))[0, 0],)
            return candidate

        population, tried = [evaluate(planes[slot])], {planes[slot]}
        for _ in range(generations):
            if should_stop():
                break
            parents = [one.plane for one in population]
            bred = [
                mutate_plane(cross_planes(parents[0], parents[-1], rng), rng) for _ in range(4 * _CHILDREN)
            ]
            children = [plane for plane in dict.fromkeys(bred) if plane not in tried][:_CHILDREN]
            tried.update(children)
            population = tools.selBest(population + thread_map(evaluate, children, self._threads), _PARENTS)
        return population[0]
