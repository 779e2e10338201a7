"""The original model: for each label one grey table, evolved by the GA, whose grouped hits are the boxes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from bitspot.detectors.model import MAX_PLANES, Model
from bitspot.ga.assemble import Draft, assemble
from bitspot.ga.builtin import builtin_backgrounds
from bitspot.ga.calibration import calibrate
from bitspot.ga.floors import choose_floor, false_acceptance
from bitspot.ga.job import Job, Plan
from bitspot.ga.rounds import TableTrainer
from bitspot.ga.targets import Target, plan_rivals, plan_targets

_ROUNDS = 9
_GENERATED_BACKGROUNDS = 12  # so that there are negatives even when the user's photos have none
_CODE_SEARCHES, _ROUNDS_AFTER_CODES = 8, 3
_MIRROR_ROUND = 2  # by then a table is good enough to tell an object from its mirror image
_BYTES_PER_CELL, _HEADER_BYTES = 3.8, 900  # at most: a word, its place and its share of the bounds


def train_single_stage(job: Job) -> Model:
    recipe, plan = job.recipe, Plan()
    targets = plan_targets(job.facts.labels, recipe, plan, one_window=job.journal.began_in == 1)
    _check_size(job, targets)
    rounds = plan.choose("rounds", _ROUNDS, "more gain little", recipe.rounds)
    extra = [
        replace(one, read=cache(one.read)) for one in builtin_backgrounds(_GENERATED_BACKGROUNDS, seed=1)
    ]
    job = replace(job, training=job.training + extra, memory=job.memory.among(len(targets)))
    run = _Run(job, [TableTrainer(job, target) for target in targets], rounds)

    for number in range(1, rounds + 1):
        run.each(f"round {number} of {rounds}", TableTrainer.mine_and_evolve)
        if number == _MIRROR_ROUND and recipe.mirror is None and not job.should_stop():
            for trainer in run.trainers:
                trainer.mirror_if_symmetric()
    named = run.model()
    model = run.with_evolved_codes(named) if recipe.evolve_codes else named
    record = {
        "plan": plan.entries,
        "mirrored": [one.target.label for one in run.trainers if one.mirrors or one.target.flipped],
        "evolved_codes": model is not named,
        "generations": sum(trainer.generations for trainer in run.trainers),
        "validation": {"false_acceptance": false_acceptance(model, job.validator)},
    }
    return replace(model, training=record)


def _check_size(job: Job, targets: Sequence[Target]) -> None:
    recipe = job.recipe
    copies = [2 if target.mirrored_label else 1 for target in targets]
    planes = sum(count * len(target.planes) for count, target in zip(copies, targets, strict=True))
    if recipe.evolve_codes and planes > MAX_PLANES:
        raise ValueError(
            f"evolved codes allow {MAX_PLANES} planes over all labels; use fewer codes or labels"
        )
    cells = sum(
        count * (recipe.cells or len(target.planes) * math.prod(target.window.cells))
        for count, target in zip(copies, targets, strict=True)
    )
    if recipe.budget and (over := _HEADER_BYTES + _BYTES_PER_CELL * cells - job.room) > 0:
        raise ValueError(
            f"these tables need up to {recipe.budget + over:,.0f} bytes; "
            "raise the budget, or use a smaller size, or fewer codes or cells"
        )


class _Run:
    """The tables take their rounds in turn, so that all are equally good whenever the run stops."""

    def __init__(self, job: Job, trainers: list[TableTrainer], rounds: int) -> None:
        self._job, self.trainers, self._done = job, trainers, 0
        self._steps = rounds + job.recipe.evolve_codes * _CODE_SEARCHES * (1 + _ROUNDS_AFTER_CODES)

    def each(self, stage: str, action: Callable[[TableTrainer], None]) -> None:
        if not self._job.should_stop():
            self._job.progress(stage, self._done, self._steps)
        self._done += 1
        for trainer in self.trainers:
            if not self._job.should_stop():
                action(trainer)

    def model(self) -> Model:
        drafts, validator = [trainer.draft() for trainer in self.trainers], self._job.validator
        floors = [
            choose_floor(validator, partial(self._assemble, [draft]), draft.floors, 1 / len(drafts))
            for draft in drafts
        ]
        return self._assemble(drafts, *floors)

    def with_evolved_codes(self, best: Model) -> Model:
        """Return whichever of `best` and the models with new codes does best on validation."""
        best_recall = self._recall(best)
        for _ in range(_CODE_SEARCHES):
            if self._job.should_stop():
                break
            # Negatives mined against one code flatter every other, so searching and mining alternate.
            self.each("evolving the codes", TableTrainer.evolve_codes)
            for _ in range(_ROUNDS_AFTER_CODES):
                self.each("mining for the new codes", TableTrainer.mine_and_evolve)
            if (recall := self._recall(rival := self.model())) > best_recall:
                best, best_recall = rival, recall
        return best

    def _recall(self, model: Model) -> float:
        return calibrate(model, self._job.validator, coarse=True).training["validation"]["mean_recall"]

    def _assemble(self, drafts: Sequence[Draft], *floors: int) -> Model:
        return assemble(drafts, floors, self._job.recipe.exit_loss, plan_rivals(self._job.facts.labels))
