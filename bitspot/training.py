"""Train a detector from Python."""

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bitspot.datasets import Dataset, load_dataset, training_photos
from bitspot.detector import Detector
from bitspot.ga import builtin
from bitspot.ga.backends import choose_backend
from bitspot.ga.recipe import Recipe
from bitspot.ga.trainer import Progress, train_model
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.threads import thread_count
from bitspot.sizes import parse_size

_BUILTIN_FACES, _BUILTIN_BACKGROUNDS = 3000, 400
_TIME_FOR_CALIBRATION = 0.1  # of a time limit


def train(
    data: str | Path | Dataset | Sequence[Photo] | None = None,
    *,
    labels: str | Sequence[str] = (),
    backgrounds: str | Path | None = None,
    split: str | None = None,
    format: str | None = None,
    size: int | str | tuple[int, int] | None = None,
    codes: str | Sequence[str] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    time_limit: float | None = None,
    checkpoint: str | Path | None = None,
    resume: bool = False,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Progress = lambda stage, done, total: None,
    **settings: Any,
) -> Detector:
    """Evolve a detector for the `labels` of a data set; with no `data`, for eyes on generated faces.

    The arguments are those of `train-ga`. `settings` are seed, generations, rounds, samples, method, mirror,
    augment, merge, context, min_size, usual_sizes, cells, block, exit_loss and evolve_codes. After
    `time_limit` seconds, or once `should_stop()` is true, the best model so far is returned.
    `detector.info()["training"]` says how good it is.
    """
    if time_limit is not None and not time_limit > 0:
        raise ValueError(f"the time limit must be above 0 seconds, not {time_limit}")
    deadline = time.monotonic() + (time_limit or math.inf) * (1 - _TIME_FOR_CALIBRATION)
    names = (labels,) if isinstance(labels, str) else tuple(labels)
    code_names = re.split(r"[,;+\s]+", codes) if isinstance(codes, str) else codes
    window = None if size is None else parse_size(size, "a size in cells", "8 or 40x16", square=True)
    recipe = Recipe(names, window, None if code_names is None else tuple(code_names), **settings)
    workers, engine = thread_count(threads), choose_backend(backend)

    if data is None:
        photos = builtin.builtin_photos(_BUILTIN_FACES) + builtin.builtin_backgrounds(_BUILTIN_BACKGROUNDS)
        photos = training_photos(photos, backgrounds)[0]
        recipe = replace(
            recipe, labels=names or builtin.LABELS, augment=1 if recipe.augment is None else recipe.augment
        )
    else:
        if isinstance(data, str | Path):
            data = load_dataset(data, split=split, format=format, purpose="train")
        photos = _name_crops(training_photos(data, backgrounds)[0], names)

    def stopping() -> bool:
        return should_stop() or time.monotonic() > deadline

    journal = None if checkpoint is None else Path(checkpoint)
    model = train_model(photos, recipe, engine, workers, journal, resume, stopping, progress)
    return Detector(
        replace(model, training={"data": "generated" if data is None else "own", **model.training})
    )


def _name_crops(photos: list[Photo], labels: tuple[str, ...]) -> list[Photo]:
    """A folder of crops has no label but its own name, so the user may give it one."""
    known = {box.label for photo in photos for box in photo.boxes}
    if len(known) == len(labels) == 1 and all(photo.crop for photo in photos if photo.boxes):
        return [
            replace(photo, boxes=tuple(replace(box, label=labels[0]) for box in photo.boxes))
            for photo in photos
        ]
    return photos
