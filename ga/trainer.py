"""A whole training run: labelled photos, their facts, a split, a trainer, calibration and a record."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bitspot.detectors.model import Model
from bitspot.detectors.modelfile import to_bytes
from bitspot.ga import format1
from bitspot.ga.backends import CPU, Backend
from bitspot.ga.calibration import calibrate
from bitspot.ga.checkpoint import Journal, run_digest
from bitspot.ga.facts import choose_labels
from bitspot.ga.job import Job, Progress, Trainer
from bitspot.ga.memory import Memory, PhotoCache
from bitspot.ga.preparation import prepare
from bitspot.ga.recipe import DEFAULT_BUDGET, Recipe
from bitspot.ga.single_stage import train_single_stage
from bitspot.ga.survey import survey
from bitspot.ga.truth.photos import Photo
from bitspot.ga.twostage.choices import LEAST_ROOM
from bitspot.ga.twostage.trainer import train_two_stage
from threadpoolctl import threadpool_limits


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

    `source` is for the record: "own" photos, "generated" ones, or a "template".
    """
    labels, watch = choose_labels(photos, recipe.label_names), _Watch(controls)
    watch.progress("reading images", -1, 1)
    cache = PhotoCache(controls.memory.photos)
    photos = [cache.holding(photo) for photo in photos]
    glances = survey(photos, recipe.may_use_colour, controls.threads)
    digest = run_digest(photos, glances, recipe)
    journal = Journal(controls.checkpoint, digest, controls.resume, format1.digests(photos, recipe))
    data = prepare(photos, glances, labels, recipe, cache, controls.threads, journal.began_in)
    job = Job(
        training=data.training,
        validation=data.validation,
        facts=data.facts,
        # Pasted objects have their own sizes, so a smallest size applies only to the finished model.
        recipe=replace(recipe, min_size=None) if data.record["validated_on_pasted"] else recipe,
        backend=controls.backend,
        journal=journal,
        threads=controls.threads,
        memory=controls.memory,
        should_stop=watch.should_stop,
        progress=watch.progress,
    )
    model = choose_trainer(job)(job)
    given = recipe.given() | {"labels": labels}
    settings = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
    record = {"data": source, "recipe": settings, **data.record, "stopped_early": watch.stopped}
    watch.progress("calibrating", watch.steps, watch.steps)
    model = _finish(replace(model, training=record | model.training), job)
    if recipe.min_size and not job.recipe.min_size:
        tables = (replace(one, min_size=max(recipe.min_size, one.smallest_size)) for one in model.tables)
        return replace(model, tables=tuple(tables))
    return model


def _finish(model: Model, job: Job) -> Model:
    calibrated = calibrate(model, job.validator)
    # A single-stage table's size is the user's own choice, so only a budget that was asked for binds it.
    budget = job.recipe.budget or (None if job.recipe.single_stage else DEFAULT_BUDGET)
    if budget and len(to_bytes(calibrated)) > budget:
        return calibrate(model, job.validator, coarse=True)
    return calibrated
