"""A whole training run: labelled photos in, a calibrated model out."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from bitspot.detectors.model import MAX_PLANES, Model
from bitspot.ga.assemble import Draft, assemble
from bitspot.ga.backends import Backend
from bitspot.ga.builtin import builtin_backgrounds
from bitspot.ga.checkpoint import Journal
from bitspot.ga.recipe import Recipe
from bitspot.ga.rounds import Run, TableTrainer
from bitspot.ga.sampling.scenes import Scenes, split_photos, tile_crops
from bitspot.ga.targets import (
    ONE_CAMERA,
    Target,
    choose_labels,
    objects,
    plan_frame,
    plan_targets,
    rival_groups,
    usual_sizes,
)
from bitspot.ga.truth.photos import Photo
from bitspot.ga.validation import Quality, Validator
from threadpoolctl import threadpool_limits

Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all

_CACHE_BYTES = 450 << 20
_GENERATED_BACKGROUNDS = 12  # so that there are negatives even when the user's photos have none
_FEW_VALIDATION_PIXELS = 500_000
_GOOD_RECALL = 0.95
_CODE_SEARCHES, _ROUNDS_AFTER_CODES = 8, 3


@threadpool_limits.wrap(1, "blas")  # its idle threads spin, and would starve ours
def train_model(
    photos: Sequence[Photo],
    recipe: Recipe,
    backend: Backend,
    threads: int,
    checkpoint: Path | None,
    resume: bool,
    should_stop: Callable[[], bool],
    progress: Progress,
) -> Model:
    """Once `should_stop` says so, the best tables so far are calibrated and returned."""
    labels = choose_labels(photos, recipe.labels)
    frame = plan_frame(photos, labels, recipe)
    targets = plan_targets(photos, labels, recipe, frame)
    if recipe.evolve_codes and len(labels) * len(frame.planes) > MAX_PLANES:
        raise ValueError(
            f"evolved codes allow {MAX_PLANES} planes over all labels; use fewer codes or labels"
        )
    journal = Journal(checkpoint, _digest(photos, recipe), resume)
    rivals = rival_groups(photos, labels)

    steps = 2 + recipe.rounds + recipe.evolve_codes * _CODE_SEARCHES * (1 + _ROUNDS_AFTER_CODES)
    done = iter(range(steps + 1))
    progress("reading images", next(done), steps)
    training, validation = (tile_crops(part, threads) for part in split_photos(photos, labels))
    scenes = Scenes(training + builtin_backgrounds(_GENERATED_BACKGROUNDS, seed=1), _CACHE_BYTES)
    scarce = all(pixels < _FEW_VALIDATION_PIXELS for pixels in accumulate(p.read().size for p in validation))
    held_out = Scenes(
        validation + builtin_backgrounds(_GENERATED_BACKGROUNDS * scarce, seed=2), _CACHE_BYTES // 3
    )
    for part in (held_out, scenes):
        part.preload(threads, should_stop)
    validator = Validator(held_out, targets, threads)
    run = Run(recipe, frame, scenes, backend, journal, threads, should_stop)
    trainers = [TableTrainer(run, target, number, len(targets)) for number, target in enumerate(targets)]

    def each(name: str, action: Callable[[TableTrainer], None]) -> None:
        step = next(done)
        for trainer in trainers:
            if not should_stop():
                progress(name, step, steps)
                action(trainer)

    def model_of(drafts: Sequence[Draft], *floors: int) -> Model:
        return assemble(frame, drafts, floors, recipe.exit_loss, rivals)

    def finish() -> tuple[Model, Quality]:
        drafts = [trainer.draft() for trainer in trainers]
        floors = (validator.floor(partial(model_of, [one]), one.floors, 1 / len(drafts)) for one in drafts)
        model = model_of(drafts, *floors)
        if not recipe.usual_sizes:
            calibrated, quality = validator.calibrate(model)
            # Size is a clue only under a fixed camera, and is not worth relying on where looks are enough.
            hard = quality.recall is not None and quality.recall < _GOOD_RECALL
            if recipe.usual_sizes is False or not (hard and frame.augment < ONE_CAMERA):
                return calibrated, quality
        return validator.calibrate(_with_usual_sizes(model, targets, training))

    for number in range(1, recipe.rounds + 1):
        each(f"round {number} of {recipe.rounds}", TableTrainer.mine_and_evolve)
        if number == 2 and recipe.mirror is None and not should_stop():
            for trainer in trainers:
                trainer.mirror_if_symmetric(held_out)
    progress("calibrating", next(done), steps)
    stopped_early = should_stop()
    model, quality = finish()

    evolved_codes = False
    for _ in range(_CODE_SEARCHES * recipe.evolve_codes):
        if stopped_early := should_stop():
            break
        # Negatives mined against one code flatter every other, so searching and mining alternate.
        each("evolving the codes", TableTrainer.evolve_codes)
        for _ in range(_ROUNDS_AFTER_CODES):
            each("mining for the new codes", TableTrainer.mine_and_evolve)
        stopped_early = should_stop()
        rival, rival_quality = finish()
        if rival_quality.mean_recall > quality.mean_recall:
            model, quality, evolved_codes = rival, rival_quality, True

    record = {
        "recipe": {
            name: value for name, value in asdict(replace(recipe, labels=labels)).items() if value is not None
        },
        "photos": len(photos),
        "objects": len(objects(photos, labels)),
        "crops_only": all(photo.crop for photo in photos),
        "mirrored": [one.target.label for one in trainers if one.mirrors or one.target.flipped_sources],
        "augment": frame.augment,
        "evolved_codes": evolved_codes,
        "generations": sum(trainer.generations for trainer in trainers),
        "stopped_early": stopped_early,
        "calibrated_on_generated": scarce,
        "validation": quality.figures(),
    }
    return replace(model, training=record)


def _with_usual_sizes(model: Model, targets: Sequence[Target], photos: Sequence[Photo]) -> Model:
    sizes = {label: usual_sizes(photos, one) for one in targets for label in (one.label, one.mirrored_label)}
    return replace(
        model, tables=tuple(replace(t, usual_sizes=sizes[model.names[t.label]]) for t in model.tables)
    )


def _digest(photos: Sequence[Photo], recipe: Recipe) -> str:
    """Names and defaults are left out, so that the data may move, and a later release may add settings."""
    chosen = {name: value for name, value in asdict(recipe).items() if value != getattr(Recipe, name)}
    digest = hashlib.sha256(repr(sorted(chosen.items())).encode())
    for photo in photos:
        digest.update(repr(photo.boxes).encode())
    for photo in photos[:: len(photos) // 20 + 1]:
        digest.update(photo.read().tobytes())
    return digest.hexdigest()
