"""`train-ga`, also known as `bitspot train`."""

import inspect
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from bitspot.cli.console import messages, results
from bitspot.cli.measuring import progress_bar
from bitspot.cli.summary import training_summary
from bitspot.ga.recipe import Option, declared
from bitspot.options import TrainingOptions
from bitspot.scanning import printable

OutOption = Annotated[Path | None, typer.Option(help="The model file. Default: a new model*.bitspot here.")]


def _parameter(option: Option) -> inspect.Parameter:
    setting = option.setting
    flags = [setting.flag] if setting.flag else []
    typed = typer.Option(*flags, help=setting.help, rich_help_panel=setting.panel, show_default=False)
    annotation = Annotated[(setting.typed_as or option.types[0]) | None, typed]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _with_training_options(command: Callable[..., None]) -> Callable[..., None]:
    parameters = [inspect.signature(command).parameters["out"], *map(_parameter, declared(TrainingOptions))]
    parameters.sort(key=lambda parameter: parameter.name != "data")
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


@_with_training_options
def train(*, out: OutOption = None, **options: Any) -> None:
    """Train a detector from labelled images. Ctrl-C keeps the best model so far."""
    from bitspot.training import train as run

    started, given = time.monotonic(), TrainingOptions(**options)
    path = out or _default_name(given.resume)
    _check_writable(path)
    checkpoint = _checkpoint_of(path)
    if given.resume and not checkpoint.exists():
        messages.print(f"There is no {checkpoint}, so training starts from the beginning.")
    options |= _load(given)
    with _first_interrupt() as interrupt, progress_bar() as bar:

        def progress(stage: str, done: int, total: int) -> None:
            bar(stage, done, total)
            if not messages.is_terminal:
                messages.print(stage)

        detector = run(
            **options, checkpoint=checkpoint, should_stop=lambda: bool(interrupt), progress=progress
        )
        stopped = detector.model.training["stopped_early"]
        if out is None and path.exists() and not given.resume:  # another run took the name meanwhile
            path = _default_name(resume=False)
        elif stopped and _must_keep(path, interrupted=bool(interrupt)):
            messages.print(f"The run stopped early, so {path} was not replaced.", style="yellow")
            path = _unfinished_name(path)
        detector.save(path)
    if not stopped:
        checkpoint.unlink(missing_ok=True)
    results.print(training_summary(detector.info(), path, time.monotonic() - started))
    if interrupt:
        sys.exit(128 + interrupt[0])


def _load(options: TrainingOptions) -> dict[str, Any]:
    """Read the data here, where its notes can be printed, and return the arguments that stand for it."""
    from bitspot.datasets import load_dataset, training_photos

    if not isinstance(options.data, Path):
        if options.template is None:
            messages.print("No --data, so training on built-in data: generated faces and backgrounds.")
        return {}
    dataset = load_dataset(options.data, split=options.split, format=options.format, purpose="train")
    photos, notes = training_photos(dataset, options.backgrounds)
    for note in (*dataset.notes, *notes):
        messages.print(printable(note))
    if dataset.problems:
        messages.print(
            f"Problems in the labels: {len(dataset.problems)}; `bitspot data` lists them.", style="yellow"
        )
    return {"data": photos, "backgrounds": None}


def _must_keep(path: Path, interrupted: bool) -> bool:
    """An interrupted run replaces no model. One that met its time limit replaces only another such."""
    from bitspot.detectors.modelfile import load_model

    if not path.exists() or not path.stat().st_size:
        return False
    try:
        return interrupted or not load_model(path).training.get("stopped_early")
    except ValueError:  # perhaps a newer release's
        return True


def _unfinished_name(model: Path) -> Path:
    suffixes = ("unfinished" if number == 1 else f"unfinished-{number}" for number in count(1))
    names = (model.with_name(f"{model.stem}-{suffix}{model.suffix}") for suffix in suffixes)
    return next(name for name in names if not name.exists())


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
def _first_interrupt() -> Iterator[list[int]]:
    """Turn the first Ctrl-C or SIGTERM into a request to stop, and list its number. A second one aborts."""
    received: list[int] = []

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        restore()


program = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
program.command()(train)
