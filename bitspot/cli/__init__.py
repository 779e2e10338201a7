"""The command line. Commands import their work lazily, so that `--help` loads neither OpenCV nor numba."""

import io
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


def _run(program: typer.Typer) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    try:
        program()
    except (ValueError, OSError) as error:
        complain(error)
        sys.exit(1)


def main() -> None:
    _run(app)


def train_main() -> None:
    _run(train_program)
