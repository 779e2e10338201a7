"""`bitspot data`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitspot.cli.console import compile_notice, messages, results
from bitspot.scanning import printable

if TYPE_CHECKING:
    from bitspot.datasets import Dataset

_PROBLEMS_SHOWN = 50


def data(
    path: Annotated[Path, typer.Argument(help="A data set's folder, zip or label file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    split: Annotated[
        str | None, typer.Option(help="A part, such as train or train+val. Default: all.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(help="coco, voc, yolo, csv, ..., where a folder holds several.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Draw the boxes, and what training makes of them.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(help="A label for the sheet; may be repeated.")] = None,
    size: Annotated[str | None, typer.Option(help="The sheet's window in cells, such as 8 or 40x16.")] = None,
) -> None:
    """Check a data set: counts, box sizes, and problems by file and line."""
    from bitspot.datasets import load_dataset
    from bitspot.datasets.overview import summarise

    if (label or size) and not sheet:
        raise ValueError("--label and --size describe the sheet; add --sheet FILE")
    dataset = load_dataset(path, split=split, format=format, purpose="all")
    if sheet:
        _check_sheet(sheet, path, dataset)
    facts = summarise(dataset)
    if as_json:
        print(json.dumps(facts))
    else:
        for line in _report(facts, dataset):
            results.print(printable(line))
    if sheet:
        _write_sheet(sheet, dataset, label, size)


def _report(facts: dict[str, Any], dataset: "Dataset") -> Iterator[str]:
    yield f"format          {facts['format']}" + (f" ({facts['split']})" if facts["split"] else "")
    yield f"images          {facts['images']:,}, of which {facts['images_without_objects']:,} show no object"
    yield f"ignore regions  {facts['ignore_regions']:,}"
    yield f"problems        {len(dataset.problems):,}"
    if dataset.labels:
        room = max(map(len, ["label", *dataset.labels]))
        yield ""
        yield f"{'label':{room}}  {'boxes':>9}  {'width: median (range)':23}  height"
        for label, count in facts["boxes"].items():
            width, height = ("{1:.0f} ({0:.0f}-{2:.0f})".format(*s) for s in facts["sizes"][label].values())
            yield f"{label:{room}}  {count:9,}  {width:23}  {height}"
    for lines in (dataset.notes, facts["advice"], dataset.problems[:_PROBLEMS_SHOWN]):
        if lines:
            yield ""
            yield from map(str, lines)
    if len(dataset.problems) > _PROBLEMS_SHOWN:
        yield f"and {len(dataset.problems) - _PROBLEMS_SHOWN:,} more; --json lists them all."


def _check_sheet(sheet: Path, path: Path, dataset: "Dataset") -> None:
    target = sheet.resolve()
    home = (path if path.is_dir() else path.parent).resolve()
    folders = {folder.resolve() for folder in {Path(photo.name).parent for photo in dataset.photos}}
    # Another part's images are not in `dataset`, so nothing in the data's folder is replaced.
    beside = path.suffix.lower() != ".zip" and target.is_relative_to(home)
    if target.exists() and (beside or target.parent in folders):
        raise ValueError(f"{sheet} exists among the data's files, and is never replaced; choose another name")
    if target.parent in folders and dataset.format in ("crops", "yolo"):
        raise ValueError(f"{sheet} would be read as training data; choose another folder")


def _write_sheet(sheet: Path, dataset: "Dataset", wanted: list[str] | None, size: str | None) -> None:
    from bitspot.datasets.sheet import SHEET_LABELS, draw_sheet
    from bitspot.ga.facts import choose_labels
    from bitspot.images import write_image
    from bitspot.sizes import parse_size

    labels = list(choose_labels(dataset.photos, wanted or dataset.labels[:SHEET_LABELS]))
    if not wanted and len(dataset.labels) > SHEET_LABELS:
        messages.print(f"The sheet shows the first {SHEET_LABELS} labels; --label chooses others.")
    with compile_notice():
        window = None if size is None else parse_size(size, "--size", "8 or 40x16", square=True)
        picture = draw_sheet(dataset, labels, window)
    sheet.parent.mkdir(parents=True, exist_ok=True)
    write_image(sheet, picture)
    messages.print(printable(f"Wrote {sheet}"))
