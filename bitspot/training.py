"""Train a detector from Python."""

import difflib
import inspect
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import ParamSpec

from bitspot.datasets import load_dataset, training_photos
from bitspot.detector import Detector
from bitspot.ga import builtin
from bitspot.ga.backends import choose_backend
from bitspot.ga.checkpoint import first_format
from bitspot.ga.trainer import Controls, train_model
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.threads import thread_count
from bitspot.options import TrainingOptions
from bitspot.templates import load_templates

Arguments = ParamSpec("Arguments")
Run = Callable[[TrainingOptions], Detector]

_BUILTIN, _BUILTIN_IN_FORMAT_1 = (900, 120), (3000, 400)  # faces and backgrounds
_TIME_FOR_CALIBRATION = 0.1  # of a time limit


def _taking(options: Callable[Arguments, TrainingOptions]) -> Callable[[Run], Callable[Arguments, Detector]]:
    """Give a function the arguments of the options' class, for callers, `help` and type checkers alike."""
    signature = inspect.signature(options).replace(return_annotation=Detector)

    def decorate(run: Run) -> Callable[Arguments, Detector]:
        def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Detector:
            for name in keywords:
                if name not in signature.parameters:
                    near = difflib.get_close_matches(name, signature.parameters, 1)
                    hint = (
                        f"did you mean {near[0]!r}?" if near else f"it has {', '.join(signature.parameters)}"
                    )
                    raise TypeError(f"{run.__name__}() has no argument {name!r}; {hint}")
            return run(options(*arguments, **keywords))

        call.__name__, call.__qualname__, call.__doc__ = run.__name__, run.__qualname__, run.__doc__
        call.__signature__ = signature  # type: ignore[attr-defined]
        return call

    return decorate


@_taking(TrainingOptions)
def train(options: TrainingOptions) -> Detector:
    """Train a detector on labelled `data` or a `template`; with neither, for eyes on generated faces.

    The arguments are the options of `train-ga`. After `time_limit` seconds, or once `should_stop()` is true,
    the best model so far is returned. `detector.info()["training"]` says how good it is.
    """
    deadline = time.monotonic() + (options.time_limit or math.inf) * (1 - _TIME_FOR_CALIBRATION)
    asked_to_stop = options.should_stop or (lambda: False)
    controls = Controls(
        backend=choose_backend(options.backend),
        threads=thread_count(options.threads),
        checkpoint=None if options.checkpoint is None else Path(options.checkpoint),
        resume=options.resume,
        should_stop=lambda: asked_to_stop() or time.monotonic() > deadline,
        progress=options.progress or (lambda stage, done, total: None),
    )
    data, names = options.data, options.label_names
    if data is None and options.template is None:
        old = first_format(controls.checkpoint, controls.resume) == 1
        faces, scenes = _BUILTIN_IN_FORMAT_1 if old else _BUILTIN
        photos, _ = training_photos(
            builtin.builtin_photos(faces) + builtin.builtin_backgrounds(scenes), options.backgrounds
        )
        return Detector(
            train_model(photos, replace(options, labels=names or builtin.LABELS), controls, "generated")
        )
    if isinstance(data, str | Path):
        data = load_dataset(data, split=options.split, format=options.format, purpose="train")
    photos = _name_crops(training_photos([] if data is None else data, options.backgrounds)[0], names)
    if options.template is not None:
        known = sorted({box.label for photo in photos for box in photo.boxes})
        # With a data set, labels choose among its own too, so several cannot name the templates.
        photos += load_templates(options.template, names if data is None or len(names) == 1 else (), known)
        if data is None:  # one picture cannot show that its mirror image is the same thing
            options = replace(options, mirror=bool(options.mirror))
    return Detector(train_model(photos, options, controls, "template" if data is None else "own"))


def _name_crops(photos: list[Photo], labels: tuple[str, ...]) -> list[Photo]:
    """A folder of crops has no label but its own name, so the user may give it one."""
    known = {box.label for photo in photos for box in photo.boxes}
    if len(known) == len(labels) == 1 and all(photo.crop for photo in photos if photo.boxes):
        return [
            replace(photo, boxes=tuple(replace(box, label=labels[0]) for box in photo.boxes))
            for photo in photos
        ]
    return photos
