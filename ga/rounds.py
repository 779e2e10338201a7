"""One table's training: rounds of synthesis, mining and evolution."""

import math

import numpy as np
from bitspot.ga.assemble import Draft, assemble, bare_model
from bitspot.ga.checkpoint import Outcome
from bitspot.ga.early_exit import plan_exit
from bitspot.ga.evolution.codes import CodeSearch
from bitspot.ga.evolution.evolve import Evolution, Search, counted, slope_for
from bitspot.ga.evolution.sparse import Sparsity
from bitspot.ga.job import Job
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from bitspot.ga.sampling.mining import Miner
from bitspot.ga.sampling.pool import Pool, encode_samples
from bitspot.ga.sampling.positives import Positives
from bitspot.ga.targets import Target

_SAMPLES_PER_CELL, _FEWEST_SAMPLES, _MOST_SAMPLES = 80, 56_000, 120_000  # of each class, by default
_PROBES_PER_SAMPLE = 1500  # a round gives up mining after this many for each place in the pool
_MINING_MARGIN = 1  # log-odds above the table's threshold, from which a window is a hard negative
_FLOOR_MARGIN = 4  # log-odds; under this, hits are so many that they blur the boxes
_TYPICAL, _MOST_VOTES = 10_000, 30_000_000  # objects that order the cells and set the bounds, and their cells
_MINING_LOSS = 0.01  # the share of objects' windows that early exit may lose while mining
_CODE_GENERATIONS = 6  # per plane, each time the codes evolve
_FEWEST_FOR_SYMMETRY, _SYMMETRY_TOLERANCE = 8, 0.35  # held-out objects; standard deviations of their scores


class TableTrainer:
    def __init__(self, job: Job, target: Target) -> None:
        """Start with the table that counting gives."""
        self._job, self.target = job, target
        recipe, window, self._reach = job.recipe, target.window, target.window.reach
        shape = (len(target.planes), window.cells[1], window.cells[0])
        sparsity = Sparsity(shape, recipe.cells, recipe.block) if recipe.cells else None
        cells = recipe.cells or math.prod(shape)
        self._search = Search(job.backend, slope_for(cells), recipe.method == "guided", sparsity, job.threads)
        sample_bytes = math.prod(window.patch) + math.prod(shape) // 2
        wanted = recipe.samples or min(max(_SAMPLES_PER_CELL * cells, _FEWEST_SAMPLES), _MOST_SAMPLES)
        self._capacity = min(wanted, job.memory.samples // (2 * sample_bytes))
        self._positives = Positives(job.training, target, job.threads, job.memory.cutouts)
        self._miner = Miner(job.training, target, job.threads)
        # No other label changes the draws, so a table is the same whether it is trained alone or not.
        self._seeds = ((recipe.seed, 0, step) for step in range(1 << 62))
        self.mirrors = bool(recipe.mirror) and not target.flipped
        self.generations = 0

        positives = self._new_positives()
        typical = min(_TYPICAL, self._capacity, _MOST_VOTES // math.prod(shape))
        negatives = self._miner.at_random(bare_model(target), 2 * typical, next(self._seeds))
        negatives = self._rng().permutation(negatives)
        self._typical = self._positives.synthesise(typical, next(self._seeds)), negatives[: 2 * typical]
        self._pool = Pool(
            positives, negatives[: self._capacity // 16], self._capacity, self._reach, job.threads
        )
        self.planes = target.planes
        samples = self._pool.samples(self.planes)
        self._table = counted(samples, self._search, self._rng())
        self._fit(samples, target.generations // 3)

    def draft(self, rough: bool = False) -> Draft:
        positives, negatives = (some[: len(some) // 5] if rough else some for some in self._typical)
        typical = encode_samples(positives, negatives, self.planes, self._reach)
        words = self._table.words
        exit_plan = plan_exit(typical, words, self._table.used)
        highest = int(np.quantile(exit_plan.running[-1], 0.9))
        lowest = min(max(int(self._table.threshold - _FLOOR_MARGIN / self._search.slope), 0), highest)
        return Draft(self.target, self.planes, words, exit_plan, (lowest, highest))

    def mine_and_evolve(self) -> None:
        job, count = self._job, self._capacity // 10
        floor = min(
            int(self._table.threshold + _MINING_MARGIN / self._search.slope), int(self._table.used.sum())
        )
        scanner = job.backend.scanner(assemble([self.draft(rough=True)], [floor], _MINING_LOSS))
        negatives = self._miner.mine(
            scanner, count, _PROBES_PER_SAMPLE * self._capacity, next(self._seeds), job.should_stop
        )
        if not job.should_stop():
            self._pool.add(self._new_positives(), negatives, self._rng())
            self._fit(self._pool.samples(self.planes), self.target.generations)

    def evolve_codes(self) -> None:
        job, rng = self._job, self._rng()

        def search() -> Outcome:
            codes = CodeSearch(self._pool, self._reach, self._search, rng)
            generations = min(_CODE_GENERATIONS, self.target.generations)
            return Outcome(*codes.improve(self.planes, self._table, generations, job.should_stop), 0)

        self.planes, self._table, _ = job.journal.step(search, job.should_stop)
        self._fit(self._pool.samples(self.planes), self.target.generations)

    def mirror_if_symmetric(self) -> None:
        """Add mirror images if held-out objects score as well flipped. Text and arrows do not."""
        if self.target.flipped:
            return
        job = self._job
        held_out = Positives(job.validation, self.target, job.threads, job.memory.cutouts)
        if len(held_out) >= _FEWEST_FOR_SYMMETRY:
            plain, flipped = (held_out.synthesise(len(self._typical[0]), (0,), chance) for chance in (0, 1))
            samples = encode_samples(plain, flipped, self.planes, self._reach)
            plain, flipped = samples.by_class(CpuScorer(samples).scores(self._table.words))
            self.mirrors = bool(plain.mean() - flipped.mean() < _SYMMETRY_TOLERANCE * plain.std())

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(next(self._seeds))

    def _new_positives(self) -> np.ndarray:
        return self._positives.synthesise(self._capacity // 4, next(self._seeds), self.mirrors / 2)

    def _fit(self, samples: Samples, generations: int) -> None:
        job, rng = self._job, self._rng()

        def search() -> Outcome:
            counting = job.recipe.method == "counting"
            evolution = Evolution(
                counted(samples, self._search, rng) if counting else self._table, samples, self._search, rng
            )
            return Outcome(
                self.planes,
                evolution.run(0 if counting else generations, job.should_stop),
                len(evolution.logbook) - 1,
            )

        _, self._table, spent = job.journal.step(search, job.should_stop)
        if len(self._table.words) != samples.cells:  # kernels check no bounds
            raise ValueError("the checkpoint's tables do not fit this run; delete it to start again")
        self.generations += spent
