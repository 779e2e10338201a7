"""`bitspot.roc`."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bitspot.detectors.baselines.cascade import one_opencv_thread
from bitspot.detectors.levels import MAX_SIDE
from bitspot.evaluation.figures import scorecards, summarise
from bitspot.evaluation.finders import (
    TRAINED_BASELINES,
    Entrant,
    Finder,
    ModelChoice,
    ModelFinder,
    baseline_names,
    enter,
    open_cascade,
    open_models,
    train_baseline,
)
from bitspot.evaluation.outcomes import Outcome, judge
from bitspot.evaluation.task import Data, Task, describe, open_data, plan_task, remarks
from bitspot.ga.truth.photos import Photo
from bitspot.jobs import map_jobs
from bitspot.report.files import prepare_folder

Progress = Callable[[str, int, int], None]  # the stage, steps done, steps in all
OUTPUTS = (
    "roc.json",
    "roc.csv",
    "curves.csv",
    "roc-labels.csv",
    "curves-labels.csv",
    "confusion.csv",
    "roc.html",
)
_TIMED_FRAMES = 15
_TIMED_SECONDS = 2  # per detector; a slow one is timed on fewer frames
_STILL_FOUND = 1.2  # a window finds objects that are this much smaller than its box
_FEW = 0.05  # of the objects


def quiet(stage: str, done: int, total: int) -> None:
    """The default `progress`."""


def roc(
    models: ModelChoice | Sequence[ModelChoice],
    data: Data,
    *,
    baselines: str | Path | Sequence[str | Path] = (),
    labels: str | Sequence[str] | None = None,
    split: str | None = None,
    format: str | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    tolerance: float | None = None,
    train_data: Data | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Measure models and baselines on labelled images, and return the contents of roc.json.

    Models are shipped names, paths or detectors. Baselines are "haar", "histogram", "counting" or a cascade's
    XML file. With `out`, also write the JSON, CSV and HTML reports to that folder.
    """
    detectors, names = open_models(models), baseline_names(baselines)
    dataset = open_data(data, split, format)
    photos = dataset.photos
    task = plan_task(dataset, [d.model for _, d in detectors], labels, min_size, max_size, tolerance)
    open_ends = min_size is None, max_size is None
    named: list[tuple[str, Finder]] = [(name, ModelFinder(one, open_ends)) for name, one in detectors]
    named += [open_cascade(name, task) for name in names if name not in TRAINED_BASELINES]
    entrants = enter(named, task)
    check_seed(seed)
    folder = None if out is None else prepare_folder(out, OUTPUTS, [data, train_data, models])
    if trained := [name for name in names if name in TRAINED_BASELINES]:
        lessons = None if train_data is None else _training_photos(train_data, photos)
        for done, name in enumerate(trained):
            progress("training baselines", done, len(trained))
            named.append((name, train_baseline(name, lessons, task, detectors[0][1], seed, threads)))
        progress("training baselines", len(trained), len(trained))
        entrants = enter(named, task)

    rows = []
    for row in map_jobs(partial(_judge_photo, entrants, task), photos, threads, scheduler):
        rows.append(row)
        progress("scanning", len(rows), len(photos))
    cards = [scorecards(entrant, task, [row[i] for row in rows]) for i, entrant in enumerate(entrants)]
    result = {
        "data": describe(data, dataset, task),
        "notes": remarks(dataset)
        + [note for entrant in entrants for note in _remarks(entrant, task, photos)],
        "seed": seed,
        "detectors": {
            entrant.name: _describe(entrant, task, photos) | summarise(own, task, seed)
            for entrant, own in zip(entrants, cards, strict=True)
        },
    }
    if folder is not None:
        from bitspot.report.roc_report import write_roc_report

        write_roc_report(folder, result, cards, task, photos)
    return result


def check_seed(seed: int) -> None:
    if seed < 0:
        raise ValueError(f"the seed must be 0 or more, not {seed}")


def _training_photos(train_data: Data, measured: Sequence[Photo]) -> list[Photo]:
    held = {os.path.realpath(photo.name) for photo in measured}
    photos = open_data(train_data, None, None, "train").photos
    if shared := [photo.name for photo in photos if os.path.realpath(photo.name) in held]:
        raise ValueError(
            f"{len(shared)} of the images measured are in the training data, such as {shared[0]}"
        )
    return photos


def _judge_photo(entrants: Sequence[Entrant], task: Task, photo: Photo) -> list[Outcome]:
    images = {colour: task.image(photo, colour) for colour in {entrant.colour for entrant in entrants}}
    truth = task.truth(photo)
    return [judge(entrant, task, images[entrant.colour], truth) for entrant in entrants]


def _describe(entrant: Entrant, task: Task, photos: Sequence[Photo]) -> dict[str, Any]:
    low, high = entrant.scanned(task)
    return {
        "labels": list(entrant.finder.labels),
        "bytes": entrant.finder.bytes,
        "colour": entrant.colour,
        "min_size": low,
        "max_size": None if high == MAX_SIDE else high,
        "ms_per_frame": _milliseconds(entrant, task, photos),
    }


def _remarks(entrant: Entrant, task: Task, photos: Sequence[Photo]) -> Iterator[str]:
    if left_out := [
        label for label, kind in zip(entrant.finder.labels, entrant.kinds, strict=True) if kind < 0
    ]:
        yield f"These labels of {entrant.name} are not measured: {', '.join(left_out)}."
    low = entrant.scanned(task)[0]
    small = np.mean([box.width * _STILL_FOUND < low for photo in photos for box in task.objects(photo)])
    if small > _FEW and low > task.sizes[0]:
        yield (
            f"{small:.0%} of the objects are well under {low} px, the smallest size of {entrant.name}. "
            "--min-size scans for them."
        )


def _milliseconds(entrant: Entrant, task: Task, photos: Sequence[Photo]) -> float:
    """The median time of a scan on one thread, without decoding, over frames spread through the data."""
    times: list[float] = []
    with one_opencv_thread():
        for photo in photos[:: -(-len(photos) // _TIMED_FRAMES)]:
            image = task.image(photo, entrant.colour)
            if not times:
                entrant.finder.plain(image, task.sizes)  # loads kernels and cascades
            start = time.perf_counter()
            entrant.finder.plain(image, task.sizes)
            times.append(time.perf_counter() - start)
            if sum(times) > _TIMED_SECONDS:
                break
    return round(1000 * float(np.median(times)), 3)
