"""One table's training: rounds of synthesis, mining and evolution."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from bitspot.ga.assemble import Draft, assemble, bare_model
from bitspot.ga.backends import Backend
from bitspot.ga.checkpoint import Journal, Outcome
from bitspot.ga.early_exit import plan_exit
from bitspot.ga.evolution.codes import CodeSearch
from bitspot.ga.evolution.evolve import Evolution, Search, counted
from bitspot.ga.evolution.sparse import Sparsity
from bitspot.ga.population import CpuScorer
from bitspot.ga.recipe import Recipe
from bitspot.ga.samples import Samples
from bitspot.ga.sampling.mining import Miner
from bitspot.ga.sampling.pool import Pool, encode_samples
from bitspot.ga.sampling.positives import Positives
from bitspot.ga.sampling.scenes import Scenes
from bitspot.ga.targets import Frame, Target

_SAMPLES_A_CELL, _FEWEST_SAMPLES, _MOST_SAMPLES = 80, 40_000, 120_000  # of each class, by default
_PROBES_A_SAMPLE = 1500  # a round gives up mining after this many for each place in the pool
_MINING_MARGIN = 1  # log-odds above the table's threshold, from which a window is a hard negative
_FLOOR_MARGIN = 4  # log-odds; under this, hits are so many that they blur the boxes
_TYPICAL, _MOST_VOTES = 10_000, 30_000_000  # objects that order the cells and set the bounds, and their cells
_MINING_LOSS = 0.01  # the share of objects' windows that early exit may lose while mining
_CODE_GENERATIONS = 6  # a plane, each time the codes evolve
_POOL_BYTES = 800 << 20
_FEWEST_FOR_SYMMETRY, _SYMMETRY_TOLERANCE = 8, 0.35  # held-out objects; standard deviations of their scores


class Run(NamedTuple):
    """What the tables of one training run share."""

    recipe: Recipe
    frame: Frame
    scenes: Scenes
    backend: Backend
    journal: Journal
    threads: int
    should_stop: Callable[[], bool]


class TableTrainer:
    def __init__(self, run: Run, target: Target, number: int, tables: int) -> None:
        """Start as table `number` of `tables`, with the table that counting gives."""
        self._run, self.target = run, target
        recipe, frame = run.recipe, run.frame
        shape = (len(frame.planes), frame.window[1], frame.window[0])
        sparsity = Sparsity(shape, recipe.cells, recipe.block) if recipe.cells else None
        cells = recipe.cells or math.prod(shape)
        # Larger tables have wider score distributions, so each vote counts for less.
        self._search = Search(run.backend, cells**-0.3, recipe.method == "guided", sparsity, run.threads)
        sample_bytes = math.prod(frame.patch) + math.prod(shape) // 2
        samples_wanted = recipe.samples or min(max(_SAMPLES_A_CELL * cells, _FEWEST_SAMPLES), _MOST_SAMPLES)
        self._capacity = min(samples_wanted, _POOL_BYTES // (2 * sample_bytes * tables))
        self._positives = Positives(run.scenes, target, frame, run.threads)
        self._miner = Miner(run.scenes, target, frame, run.threads)
        self._seeds = ((recipe.seed, number, step) for step in range(1 << 62))
        self.mirrors = bool(recipe.mirror) and not target.flipped_sources
        self.generations = 0

        positives = self._new_positives()
        typical = min(_TYPICAL, self._capacity, _MOST_VOTES // math.prod(shape))
        negatives = self._miner.at_random(bare_model(frame, target), 2 * typical, next(self._seeds))
        negatives = self._rng().permutation(negatives)
        self._typical = self._positives.synthesise(typical, next(self._seeds)), negatives[: 2 * typical]
        self._pool = Pool(
            positives, negatives[: self._capacity // 16], self._capacity, frame.reach, run.threads
        )
        self.planes = frame.planes
        samples = self._pool.samples(self.planes)
        self._table = counted(samples, self._search, self._rng())
        self._fit(samples, recipe.generations // 3)

    def draft(self, rough: bool = False) -> Draft:
        positives, negatives = (some[: len(some) // 5] if rough else some for some in self._typical)
        typical = encode_samples(positives, negatives, self.planes, self._run.frame.reach)
        words = self._table.words
        exit_plan = plan_exit(typical, words, self._table.used)
        highest = int(np.quantile(exit_plan.running[-1], 0.9))
        lowest = min(max(int(self._table.threshold - _FLOOR_MARGIN / self._search.slope), 0), highest)
        return Draft(self.target, self.planes, words, exit_plan, (lowest, highest))

    def mine_and_evolve(self) -> None:
        run, count = self._run, self._capacity // 10
        floor = min(
            int(self._table.threshold + _MINING_MARGIN / self._search.slope), int(self._table.used.sum())
        )
        scanner = run.backend.scanner(assemble(run.frame, [self.draft(rough=True)], [floor], _MINING_LOSS))
        negatives = self._miner.mine(
            scanner, count, _PROBES_A_SAMPLE * self._capacity, next(self._seeds), run.should_stop
        )
        if not run.should_stop():
            self._pool.add(self._new_positives(), negatives, self._rng())
            self._fit(self._pool.samples(self.planes), run.recipe.generations)

    def evolve_codes(self) -> None:
        run, rng = self._run, self._rng()

        def search() -> Outcome:
            codes = CodeSearch(self._pool, run.frame.reach, self._search, rng)
            generations = min(_CODE_GENERATIONS, run.recipe.generations)
            return Outcome(*codes.improve(self.planes, self._table, generations, run.should_stop), 0)

        self.planes, self._table, _ = run.journal.step(search, run.should_stop)
        self._fit(self._pool.samples(self.planes), run.recipe.generations)

    def mirror_if_symmetric(self, validation: Scenes) -> None:
        """Add mirror images if held-out objects score as well flipped. Text and arrows do not."""
        run = self._run
        held_out = Positives(validation, self.target, run.frame, run.threads)
        if len(held_out) >= _FEWEST_FOR_SYMMETRY and not self.target.flipped_sources:
            plain, flipped = (held_out.synthesise(len(self._typical[0]), (0,), chance) for chance in (0, 1))
            samples = encode_samples(plain, flipped, self.planes, run.frame.reach)
            plain, flipped = samples.by_class(CpuScorer(samples).scores(self._table.words))
            self.mirrors = bool(plain.mean() - flipped.mean() < _SYMMETRY_TOLERANCE * plain.std())

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(next(self._seeds))

    def _new_positives(self) -> np.ndarray:
        return self._positives.synthesise(self._capacity // 4, next(self._seeds), self.mirrors / 2)

    def _fit(self, samples: Samples, generations: int) -> None:
        run, rng = self._run, self._rng()

        def search() -> Outcome:
            counting = run.recipe.method == "counting"
            evolution = Evolution(
                counted(samples, self._search, rng) if counting else self._table, samples, self._search, rng
            )
            return Outcome(
                self.planes,
                evolution.run(0 if counting else generations, run.should_stop),
                len(evolution.logbook) - 1,
            )

        _, self._table, spent = run.journal.step(search, run.should_stop)
        self.generations += spent
