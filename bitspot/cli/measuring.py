"""What `bitspot roc` and `bitspot limits` share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from bitspot.cli.console import compile_notice, messages, results

DataOption = Annotated[Path, typer.Option(help="Labelled images: a folder or a label file.")]
ModelOption = Annotated[
    list[str] | None, typer.Option(help="A shipped name or a file; repeat it to compare. Default: eye.")
]
OutOption = Annotated[Path | None, typer.Option(help="The folder for the reports. Without it, only print.")]
LabelOption = Annotated[
    list[str] | None, typer.Option(help="A label of the data to find; repeatable. Default: the model's.")
]
SplitOption = Annotated[
    str | None, typer.Option(help="The part of the data set. Default: test, if it has one.")
]
FormatOption = Annotated[str | None, typer.Option(help="The label format, where the folder holds several.")]
SeedOption = Annotated[int, typer.Option(help="Seeds everything that is random.")]
ThreadsOption = Annotated[int | None, typer.Option(help="Default: every core.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the JSON instead of the table.")]


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich.progress import Progress

    with (
        compile_notice(),
        Progress(console=messages, transient=True, disable=not messages.is_terminal) as bar,
    ):
        task = bar.add_task("reading", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


def show(
    result: dict[str, Any], tables: Iterable[tuple[str, list[list[str]]]], as_json: bool, page: Path | None
) -> None:
    import json

    from rich.cells import cell_len, set_cell_size

    for note in result["notes"]:
        messages.print(note, style="yellow")
    if as_json:
        print(json.dumps(result))
    else:
        for number, (heading, rows) in enumerate(tables):
            results.print(f"\n{heading}" if number else heading)
            widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
            for row in rows:
                results.print("  ".join(map(set_cell_size, row, widths)).rstrip())
    if page:
        messages.print(f"Report: {page}")
