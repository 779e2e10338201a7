"""Results as text: a table, JSON lines or CSV. Each is produced as the scan goes."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from bitspot.report.files import inert
from bitspot.scanning import printable
from bitspot.scanning.detections import NO_PARENT
from bitspot.scanning.run import Scanned

Row = dict[str, Any]
_WIDTHS = {"score": 8, "time": 9}  # in a table


class Layout(NamedTuple):
    names: list[str]  # of a row's fields
    labels: Sequence[str]
    counts: bool = False  # whether rows end in `counts`, which has a column for each label


def box_layout(labels: Sequence[str], frames: bool, tilted: bool, nested: bool, lines: bool) -> Layout:
    names = ["image", *["frame"] * frames, "label", "x", "y", "width", "height", "score", *["angle"] * tilted]
    names += ["confidence", *["time", "track"] * frames, *["id", "parent"] * nested]
    return Layout(names + ["line", "direction"] * lines, labels)


def count_layout(labels: Sequence[str], frames: bool, lines: bool) -> Layout:
    return Layout(["image", *(["line", "direction"] if lines else ["frame", "time"] * frames)], labels, True)


def box_rows(result: Scanned, layout: Layout) -> list[Row]:
    """A row for each box; with lines, for each crossing."""
    found, count = result.found, len(result.found)
    columns = {
        **{name: [value] * count for name, value in _where(result).items()},
        "label": found.labels,
        **dict(zip(("x", "y", "width", "height"), found.boxes.T.tolist(), strict=True)),
        "score": found.scores.tolist(),
        "angle": found.angles.round(2).tolist(),
        "confidence": found.confidences.round(4).tolist(),
    }
    if found.tracks is not None:
        columns["track"] = found.tracks.tolist()
    if found.parents is not None:
        columns["id"] = list(range(count))
        columns["parent"] = [None if parent == NO_PARENT else parent for parent in found.parents.tolist()]
    names = [name for name in layout.names if name in columns]
    rows = [dict(zip(names, row, strict=True)) for row in zip(*map(columns.__getitem__, names), strict=True)]
    if "line" not in layout.names:
        return rows
    return [
        rows[crossing.box] | {"label": crossing.label, "line": line, "direction": crossing.direction}
        for line, crossing in result.crossings
    ]


def count_row(result: Scanned, layout: Layout) -> Row:
    return _where(result) | {"counts": result.found.counts(layout.labels)}


def _where(result: Scanned) -> Row:
    time = None if result.time is None else round(result.time, 3)
    where = {"image": result.source.name, "frame": result.frame, "time": time}
    return {name: value for name, value in where.items() if value is not None}


def _cells(rows: Iterable[Row], names: Sequence[str], layout: Layout) -> Iterator[list[Any]]:
    """The heading, and then each row's cells. A label may have a field's name."""
    yield [*names, *(layout.labels if layout.counts else ())]
    for row in rows:
        yield [*map(row.get, names), *row.get("counts", {}).values()]


def as_table(rows: Iterable[Row], layout: Layout) -> Iterator[str]:
    """The image comes last, so that columns line up without waiting for the longest name."""
    texts = ["image"] if layout.counts else ["image", "label"]
    cells = _cells(rows, texts + [name for name in layout.names if name not in texts], layout)
    heading = next(cells)
    widths = [max(len(printable(name)), _WIDTHS.get(name, 6)) for name in heading[len(texts) :]]
    label_width = max(len(printable(label)) for label in ["label", *layout.labels])

    def line(row: list[Any]) -> str:
        image, *rest = (
            "" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else printable(str(cell))
            for cell in row
        )
        label = "" if layout.counts else f"{rest.pop(0):{label_width}}"
        return (
            label
            + "".join(f" {cell:>{width}}" for cell, width in zip(rest, widths, strict=True))
            + f"  {image}\n"
        )

    for number, row in enumerate(cells):
        yield ("" if number else line(heading)) + line(row)


def as_json_lines(rows: Iterable[Row], _: Layout) -> Iterator[str]:
    return (json.dumps(row) + "\n" for row in rows)


def as_csv(rows: Iterable[Row], layout: Layout) -> Iterator[str]:
    for cells in _cells(rows, layout.names, layout):
        text = io.StringIO()
        csv.writer(text).writerow(map(inert, cells))
        yield text.getvalue().removesuffix("\r\n") + "\n"
