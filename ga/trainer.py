"""A whole training run: labelled photos, their facts, a split, a trainer, calibration and a record."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, compress
from pathlib import Path
from typing import NamedTuple

from bitspot.detectors.model import Model
from bitspot.detectors.modelfile import to_bytes
from bitspot.ga import format1
from bitspot.ga.backends import CPU, Backend
from bitspot.ga.builtin import builtin_backgrounds
from bitspot.ga.calibration import calibrate
from bitspot.ga.checkpoint import Journal, run_digest
from bitspot.ga.duplicates import duplicate_groups
from bitspot.ga.facts import choose_labels, gather_facts, merged
from bitspot.ga.job import Job, Progress, Trainer
from bitspot.ga.memory import Memory, PhotoCache
from bitspot.ga.recipe import DEFAULT_BUDGET, Recipe
from bitspot.ga.sampling.crops import tile_crops
from bitspot.ga.single_stage import train_single_stage
from bitspot.ga.split import Split, split_photos
from bitspot.ga.survey import survey
from bitspot.ga.truth.photos import Photo
from bitspot.ga.twostage.choices import LEAST_ROOM
from bitspot.ga.twostage.trainer import train_two_stage
from threadpoolctl import threadpool_limits

_GENERATED_BACKGROUNDS = 12  # to calibrate on, when the held-out photos have fewer pixels than this:
_FEW_VALIDATION_PIXELS = 500_000


class Controls(NamedTuple):
    """How a run is carried out. None of this changes a finished model."""

    backend: Backend = CPU
    threads: int = 1
    checkpoint: Path | None = None
    resume: bool = False
    should_stop: Callable[[], bool] = lambda: False
    progress: Progress = lambda stage, done, total: None
    memory: Memory = Memory()


def choose_trainer(job: Job) -> Trainer:
    recipe = job.recipe
    if recipe.single_stage or job.journal.began_in == 1:
        return train_single_stage
    if recipe.second_look or recipe.colour or (recipe.views or 1) > 1:
        return train_two_stage
    # A second look learns a box's sides from what lies around it, and a crop has nothing there.
    if recipe.second_look is False or job.room < LEAST_ROOM or any(one.crops for one in job.facts.labels):
        return train_single_stage
    return train_two_stage


class _Watch:
    """Passes on a trainer's progress, and remembers whether it was ever told to stop."""

    def __init__(self, controls: Controls) -> None:
        self._controls, self.stopped, self.steps = controls, False, 1

    def should_stop(self) -> bool:
        self.stopped = self.stopped or self._controls.should_stop()
        return self.stopped

    def progress(self, stage: str, done: int, total: int) -> None:
        """Reading comes before the trainer's steps, and calibration after them."""
        self.steps = total
        self._controls.progress(stage, done + 1, total + 2)


@threadpool_limits.wrap(1, "blas")  # its idle threads spin, and would starve ours
def train_model(photos: Sequence[Photo], recipe: Recipe, controls: Controls, source: str = "own") -> Model:
    """Once `should_stop` says so, the best model so far is calibrated and returned.

    `source` is for the record: "own" or "generated" photos.
    """
    labels, watch = choose_labels(photos, recipe.label_names), _Watch(controls)
    watch.progress("reading images", -1, 1)
    job, record = _prepare(photos, labels, recipe, controls, watch)
    model = choose_trainer(job)(job)
    record["stopped_early"] = watch.stopped
    watch.progress("calibrating", watch.steps, watch.steps)
    return _finish(replace(model, training={"data": source} | record | model.training), job)


def _prepare(
    photos: Sequence[Photo], labels: tuple[str, ...], recipe: Recipe, controls: Controls, watch: _Watch
) -> tuple[Job, dict[str, object]]:
    cache, threads = PhotoCache(controls.memory.photos), controls.threads
    photos = [cache.holding(photo) for photo in photos]
    glances = survey(photos, recipe.may_use_colour, threads)
    facts = gather_facts(photos, glances, labels, recipe.merge)
    digest = run_digest(photos, glances, recipe)
    journal = Journal(controls.checkpoint, digest, controls.resume, format1.digests(photos, recipe))

    groups = duplicate_groups(photos, glances)
    if journal.began_in == 1:
        split = Split(format1.held_out(photos, labels))
    else:
        split = split_photos(photos, labels, groups)
    if recipe.merge:
        photos = [merged(photo, labels, recipe.merge) for photo in photos]
    training, validation = (
        tile_crops(list(compress(photos, side)), threads) for side in (~split.held_out, split.held_out)
    )
    scarce = all(pixels < _FEW_VALIDATION_PIXELS for pixels in accumulate(p.read().size for p in validation))
    validation += map(cache.holding, builtin_backgrounds(_GENERATED_BACKGROUNDS * scarce, seed=2))

    job = Job(
        training=training,
        validation=validation,
        facts=facts,
        recipe=recipe,
        backend=controls.backend,
        journal=journal,
        threads=threads,
        memory=controls.memory,
        should_stop=watch.should_stop,
        progress=watch.progress,
    )
    given = recipe.given() | {"labels": labels}
    return job, {
        "recipe": {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()},
        "photos": len(photos),
        "scenes": int(groups.max()) + 1,  # groups of near-duplicates
        "held_out_scenes": len(set(groups[split.held_out].tolist())),
        "objects": facts.objects,
        "crops_only": all(photo.crop for photo in photos),
        "calibrated_on_generated": scarce,
        "validated_on_duplicates": not split.independent,
    }


def _finish(model: Model, job: Job) -> Model:
    calibrated = calibrate(model, job.validator)
    # A single-stage table's size is the user's own choice, so only a budget that was asked for binds it.
    budget = job.recipe.budget or (None if job.recipe.single_stage else DEFAULT_BUDGET)
    if budget and len(to_bytes(calibrated)) > budget:
        return calibrate(model, job.validator, coarse=True)
    return calibrated
