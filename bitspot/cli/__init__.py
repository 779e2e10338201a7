"""The command line. Commands import their work lazily, so that `--help` loads neither OpenCV nor numba."""

import atexit
import gc
import io
import signal
import sys

import typer

from bitspot.cli.console import complain
from bitspot.cli.data import data
from bitspot.cli.devices import devices
from bitspot.cli.export import export
from bitspot.cli.info import info
from bitspot.cli.limits import limits
from bitspot.cli.roc import roc
from bitspot.cli.scan import scan
from bitspot.cli.train import program as train_program
from bitspot.cli.train import train

app = typer.Typer(
    help="A tiny object detector: train it, scan with it, measure it and export it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


app.command("train")(train)
app.command("scan")(scan)
app.command("info")(info)
app.command("data")(data)
app.command("roc")(roc)
app.command("limits")(limits)
app.command("export")(export)
app.command("devices")(devices)


@app.callback()
def _group() -> None:
    pass


def _stop(number: int, _: object) -> None:
    sys.exit(128 + number)


def _run(program: typer.Typer) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a file or a pipe in its code page. A terminal may lack some characters.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    atexit.register(gc.freeze)  # a last search for garbage among numba's objects is a sixth of a short run
    # Unwind as on Ctrl-C, so that videos are closed and half-written files removed.
    before = signal.signal(signal.SIGTERM, _stop)
    try:
        program()
    except (ValueError, OSError) as error:
        complain(error)
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, before)


def main() -> None:
    _run(app)


def train_main() -> None:
    _run(train_program)
