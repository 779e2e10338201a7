"""`train-ga`, also known as `bitspot train`."""

import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bitspot.cli.console import messages, results
from bitspot.cli.measuring import FormatOption, ThreadsOption, progress_bar
from bitspot.cli.summary import training_summary

_TABLE, _SEARCH = "The table", "The search"


def _table(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=_TABLE, show_default=False)


def _search(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel=_SEARCH, show_default=False)


def train(
    data: Annotated[Path | None, Option(help="Labelled images. Default: generated faces.")] = None,
    label: Annotated[list[str] | None, Option(help="What to find; repeatable. Default: every label.")] = None,
    backgrounds: Annotated[Path | None, Option(help="Images without the object: a folder or a list.")] = None,
    split: Annotated[str | None, Option(help="The part of the data set. Default: train and val.")] = None,
    format: FormatOption = None,
    out: Annotated[Path | None, Option(help="The model file. Default: a new model*.bitspot here.")] = None,
    size: Annotated[str | None, _table("The window in cells: 8, or 40x16. Default: from the boxes.")] = None,
    codes: Annotated[str | None, _table("Code planes, such as lbp4,dd.")] = None,
    evolve_codes: Annotated[bool, _table("Tune the codes to the object.", "--evolve-codes")] = False,
    context: Annotated[float | None, _table("The window's side over the object's.")] = None,
    min_size: Annotated[int | None, _table("The smallest object that you will scan for, in pixels.")] = None,
    usual_sizes: Annotated[
        bool | None,
        _table(
            "Favour the labelled objects' sizes. Default: for a hard object and a fixed camera.",
            "--usual-sizes/--any-size",
        ),
    ] = None,
    merge: Annotated[str | None, _table("Train one table, with this name, for all the labels.")] = None,
    cells: Annotated[int | None, _table("Make a sparse table with this many cells.")] = None,
    block: Annotated[int | None, _table("The side of a sparse table's blocks.")] = None,
    exit_loss: Annotated[
        float | None, _table("The share of objects' windows that early exit may drop. More is faster.")
    ] = None,
    mirror: Annotated[
        bool | None, _search("Train on mirror images. Default: if the object looks alike.")
    ] = None,
    augment: Annotated[
        float | None, _search("Simulated light and camera faults, 0 to 1. Default: from the photos.")
    ] = None,
    seed: Annotated[int, _search("The same seed gives the same bytes.")] = 0,
    generations: Annotated[int | None, _search("The most generations in a mining round.")] = None,
    rounds: Annotated[int | None, _search("Mining rounds.")] = None,
    samples: Annotated[int | None, _search("The most samples of each class to hold.")] = None,
    method: Annotated[str | None, _search("guided, or the baselines blind and counting.")] = None,
    time_limit: Annotated[float | None, _search("Stop after about this many seconds.")] = None,
    resume: Annotated[bool, _search("Continue a run that was stopped or killed.", "--resume")] = False,
    backend: Annotated[str, _search("auto, cpu or opencl.")] = "auto",
    threads: ThreadsOption = None,
) -> None:
    """Evolve a detector from labelled images. Ctrl-C keeps the best model so far."""
    from bitspot.datasets import load_dataset
    from bitspot.training import train as evolve

    started = time.monotonic()
    path = out or _default_name(resume)
    _check_writable(path)
    checkpoint = _checkpoint_of(path)
    if resume and not checkpoint.exists():
        messages.print(f"There is no {checkpoint}, so training starts from the beginning.")
    dataset = None if data is None else load_dataset(data, split=split, format=format, purpose="train")
    if dataset is None:
        messages.print("No --data, so training on built-in data: generated faces and backgrounds.")
    else:
        for note in dataset.notes:
            messages.print(note)
        if dataset.problems:
            messages.print(
                f"Problems in the labels: {len(dataset.problems)}; `bitspot data` lists them.", style="yellow"
            )
    settings: dict[str, Any] = {
        "labels": label,
        "context": context,
        "min_size": min_size,
        "usual_sizes": usual_sizes,
        "merge": merge,
        "cells": cells,
        "block": block,
        "exit_loss": exit_loss,
        "generations": generations,
        "rounds": rounds,
        "samples": samples,
        "method": method,
    }
    with _first_interrupt() as interrupted, progress_bar() as bar:

        def progress(stage: str, done: int, total: int) -> None:
            bar(stage, done, total)
            if not messages.is_terminal:
                messages.print(f"[{done + 1}/{total}] {stage}")

        detector = evolve(
            dataset,
            backgrounds=backgrounds,
            size=size,
            codes=codes,
            evolve_codes=evolve_codes,
            mirror=mirror,
            augment=augment,
            seed=seed,
            backend=backend,
            threads=threads,
            time_limit=time_limit,
            checkpoint=checkpoint,
            resume=resume,
            should_stop=interrupted.is_set,
            progress=progress,
            **{name: value for name, value in settings.items() if value is not None},
        )
        if out is None and path.exists() and not resume:  # another run took the name meanwhile
            path = _default_name(resume=False)
        detector.save(path)
    if not detector.model.training["stopped_early"]:
        checkpoint.unlink(missing_ok=True)
    results.print(training_summary(detector.info(), path, time.monotonic() - started))
    if interrupted.is_set():
        sys.exit(130)


def _checkpoint_of(model: Path) -> Path:
    return model.with_name(f"{model.name}.checkpoint")


def _default_name(resume: bool) -> Path:
    """The newest unfinished run's name if resuming, or else the first that no model or unfinished run has."""
    if resume and (unfinished := list(Path().glob("model*.bitspot.checkpoint"))):
        return max(unfinished, key=lambda path: path.stat().st_mtime).with_suffix("")
    names = (Path("model.bitspot" if number == 1 else f"model-{number}.bitspot") for number in count(1))
    return next(name for name in names if not name.exists() and not _checkpoint_of(name).exists())


def _check_writable(path: Path) -> None:
    from bitspot.detectors.modelfile import is_model_file

    if path.is_dir():
        raise ValueError(f"{path} is a folder; --out names the model's file")
    if path.exists() and path.stat().st_size and not is_model_file(path):
        raise ValueError(f"{path} exists and is not a model, so it will not be replaced")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _first_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into a request to stop. A second one aborts."""
    interrupted = threading.Event()

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)


program = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
program.command()(train)
