"""`bitspot.limits`."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bitspot.datasets import load_backgrounds
from bitspot.detector import Detector
from bitspot.evaluation.curves import converted, figure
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
)
from bitspot.evaluation.run import Progress, check_seed, quiet
from bitspot.evaluation.task import Data, Task, describe, open_data, plan_task, remarks
from bitspot.ga.truth.photos import Photo
from bitspot.jobs import map_jobs
from bitspot.psychophysics import stimuli
from bitspot.psychophysics.efficiency import efficiencies, typical
from bitspot.psychophysics.experiments import Laboratory, Observer, conditions, contrast_scales
from bitspot.psychophysics.probit import MIN_TRIALS
from bitspot.psychophysics.saliency import saliency
from bitspot.report.files import prepare_folder

OUTPUTS = ("limits.json", "limits.html")
MIN_SIZE, DEFAULT_MAX_SIZE, MAX_SIZE = 8, 64, 128
MAX_TRIALS = 100_000
_HEAT_PHOTOS = 500
_TWO_STAGES = (
    "{} has a second look, so it has no video or efficiency rows, and its heat map is its first stage's."
)


class _Job(NamedTuple):
    place: dict[str, Any]  # where the result goes
    key: str
    work: Callable[[], Any]


def limits(
    models: ModelChoice | Sequence[ModelChoice],
    data: Data,
    *,
    baselines: str | Path | Sequence[str | Path] = (),
    labels: str | Sequence[str] | None = None,
    split: str | None = None,
    format: str | None = None,
    backgrounds: str | Path | None = None,
    size: float | None = None,
    trials: int = 400,
    object_width: float | None = None,
    fov: float | None = None,
    resolution: int | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = quiet,
) -> dict[str, Any]:
    """Find how small, faint, noisy, blurred or tilted an object can be; return the contents of limits.json.

    Objects are shown `size` pixels wide. The working distance needs the real width of an object's box, the
    camera's horizontal field of view in degrees, and its pixels across. With `out`, also write the reports.
    """
    camera = _pixels_at_unit_distance(object_width, fov, resolution)
    check_seed(seed)
    if not MIN_TRIALS <= trials <= MAX_TRIALS:
        raise ValueError(f"trials must be from {MIN_TRIALS} to {MAX_TRIALS:,}, not {trials}")
    if size is not None and not MIN_SIZE <= size <= MAX_SIZE:
        raise ValueError(f"the size must be from {MIN_SIZE} to {MAX_SIZE} px, not {size}")
    detectors, cascades = open_models(models), baseline_names(baselines)
    if set(cascades) & set(TRAINED_BASELINES):
        raise ValueError("the baseline for limits is haar or a cascade's XML file")
    dataset = open_data(data, split, format)
    task = plan_task(dataset, [detector.model for _, detector in detectors], labels)
    named: list[tuple[str, Finder]] = [(name, ModelFinder(detector)) for name, detector in detectors]
    entrants = enter(named + [open_cascade(name, task) for name in cascades], task)
    sources, notes = _scene_photos(dataset.photos, task, backgrounds)
    folder = None if out is None else prepare_folder(out, OUTPUTS, [data, models, backgrounds])

    sides = [(box.width, box.height) for photo in dataset.photos for box in task.objects(photo)]
    natural, tall = np.median(sides, axis=0)
    width = size or max(round(natural * min(DEFAULT_MAX_SIZE / max(natural, tall), 1)), MIN_SIZE)

    def prepare(colour: bool) -> Laboratory:
        """The same objects and scenes, in colour or in grey."""
        rng = np.random.default_rng(seed)
        objects = stimuli.cut_objects(dataset.photos, task, width, rng, colour)
        side = round(stimuli.SCENE_SIDE * max(width, _median_height(objects)))
        return Laboratory(
            objects, stimuli.cut_scenes(sources, task, width / natural, side, rng, colour), trials, seed
        )

    laboratories = {colour: prepare(colour) for colour in {entrant.colour for entrant in entrants}}
    first = laboratories[entrants[0].colour]
    entries: dict[str, Any] = {entrant.name: {"thresholds": {}, "acuity": {}} for entrant in entrants}
    jobs = [
        job
        for entrant in entrants
        for job in _jobs(entrant, entries[entrant.name], laboratories[entrant.colour], task, dataset.photos)
    ]
    progress("running trials", 0, len(jobs))
    for done, outcome in enumerate(map_jobs(lambda job: job.work(), jobs, threads)):
        jobs[done].place[jobs[done].key] = outcome
        progress("running trials", done + 1, len(jobs))

    for entry in entries.values():
        _restate(entry, width * _median_height(first.objects), camera)
    result = {
        "data": describe(data, dataset, task),
        "notes": remarks(dataset) + notes + [_TWO_STAGES.format(e.name) for e in entrants if e.looks_twice],
        "seed": seed,
        "stimuli": {
            "objects": len(first.objects),
            "size": width,
            "scene_images": len(sources),
            "trials": trials,
        },
        "camera": camera and {"object_width": object_width, "fov": fov, "resolution": resolution},
        "detectors": entries,
    }
    if folder is not None:
        from bitspot.report.limits_report import write_limits_report

        write_limits_report(folder, result, typical(first.objects), conditions(width, first.scenes))
    return result


def _median_height(objects: Sequence[stimuli.View]) -> float:
    return float(np.median([view.box[1] for view in objects]))


def _jobs(
    entrant: Entrant, entry: dict[str, Any], laboratory: Laboratory, task: Task, photos: Sequence[Photo]
) -> Iterator[_Job]:
    """Put the clean recall in a detector's `entry`, and yield the work that fills in the rest."""
    observer, objects, seed = Observer(entrant, task.rules), laboratory.objects, laboratory.seed
    clean = laboratory.clean(observer) if entrant.has_default else None
    if clean is not None:
        entry["clean_recall"] = figure(clean.mean())
    for name, condition in conditions(objects[0].box[0], laboratory.scenes).items():
        if not (condition.video and entrant.looks_twice):
            yield _Job(entry["thresholds"], name, partial(laboratory.detection, observer, condition, clean))
    for name in ("box", "centre"):
        yield _Job(entry["acuity"], name, partial(laboratory.acuity, observer, name == "centre"))
    if entrant.detector and (own := [view for view in objects if view.kind in entrant.kinds]):
        model, known = entrant.detector.model, typical(own)
        if model.grey_planes and not entrant.looks_twice:
            tables = list(compress(model.tables, entrant.serves[:, known.kind]))
            yield _Job(entry, "efficiency", partial(efficiencies, model, tables, known, seed))
        yield _Job(
            entry, "heat_map", partial(_heat_map, entrant.detector, entrant.colour, photos, task, seed)
        )


def _pixels_at_unit_distance(width: float | None, fov: float | None, resolution: int | None) -> float | None:
    """For a pinhole camera, at the middle of the frame."""
    if width is None and fov is None and resolution is None:
        return None
    if width is None or fov is None or resolution is None:
        raise ValueError(
            "the distance needs all three of the object's width, the field of view and the resolution"
        )
    if not 0 < fov < 180:
        raise ValueError(f"the field of view is in degrees, above 0 and under 180; got {fov}")
    if not (0 < width < math.inf and resolution > 0):
        raise ValueError("the object's width and the resolution must be numbers above 0")
    return width * resolution / (2 * math.tan(math.radians(fov) / 2))


def _scene_photos(
    photos: Sequence[Photo], task: Task, backgrounds: str | Path | None
) -> tuple[Sequence[Photo], list[str]]:
    if backgrounds is not None:
        scenes = load_backgrounds(backgrounds)
        few = len(scenes) < stimuli.MIN_SCENES
        return scenes, [f"With only {len(scenes)} backgrounds, the limits hold for those alone."] * few
    if len(empty := [photo for photo in photos if not task.objects(photo)]) >= stimuli.MIN_SCENES:
        return empty, []
    return photos, [
        f"Fewer than {stimuli.MIN_SCENES} images have no object, "
        "so scenes were made by wiping the objects out. --backgrounds gives real ones."
    ]


def _heat_map(
    detector: Detector, colour: bool, photos: Sequence[Photo], task: Task, seed: int
) -> dict[str, Any]:
    holders = [photo for photo in photos if task.objects(photo)]
    chosen = np.linspace(0, len(holders) - 1, min(len(holders), _HEAT_PHOTOS)).astype(int)
    maps = (
        (detector.heatmap(task.image(holders[index], colour), *task.sizes), task.truth(holders[index]))
        for index in chosen
    )
    return saliency(maps, task.tolerance, seed)


def _restate(entry: dict[str, Any], area: float, camera: float | None) -> None:
    """Add the contrasts in decibels, and the sizes as distances."""
    for name, outcome in entry["thresholds"].items():
        if name.startswith("contrast"):
            outcome |= contrast_scales(outcome["threshold"], area)
    if camera is not None:
        sizes = entry["thresholds"]["size"]
        entry["distance"] = {
            key: converted(sizes[key], lambda pixels: camera / pixels)
            for key in ("threshold", "recall_90")
            if key in sizes
        }
