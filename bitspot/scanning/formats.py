"""Detections as text: a table, JSON lines, CSV or COCO results. Each is produced as the scan goes."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from bitspot.report.files import inert
from bitspot.scanning import printable
from bitspot.scanning.inputs import Source
from bitspot.scanning.run import Scanned

Row = dict[str, Any]
_BOX = ("x", "y", "width", "height")
_MOST_FOLDERS = 16


def columns(video: bool, tilted: bool) -> list[str]:
    return ["image", *["frame"] * video, "label", *_BOX, "score", *["angle"] * tilted]


def rows_of(result: Scanned, tilted: bool) -> Iterator[Row]:
    source, frame, found = result
    where = [source.name] if frame is None else [source.name, frame]
    names = columns(frame is not None, tilted)
    fields = (found.labels, found.boxes.tolist(), found.scores.tolist(), found.angles.tolist())
    for label, box, score, angle in zip(*fields, strict=True):
        yield dict(zip(names, [*where, label, *box, score, *[round(angle, 2)] * tilted], strict=True))


def as_table(rows: Iterable[Row], names: Sequence[str], labels: Sequence[str]) -> Iterator[str]:
    """The image comes last, so that columns line up without waiting for the longest name."""
    numbers = [name for name in names if name not in ("image", "label")]
    width = max(len(printable(label)) for label in ["label", *labels])

    def line(row: Row) -> str:
        figures = "".join(f" {row.get(name, ''):>{8 if name == 'score' else 6}}" for name in numbers)
        return f"{printable(row['label']):{width}}{figures}  {printable(row['image'])}\n"

    for number, row in enumerate(rows):
        yield ("" if number else line(dict(zip(names, names, strict=True)))) + line(row)


def as_json_lines(rows: Iterable[Row]) -> Iterator[str]:
    return (json.dumps(row) + "\n" for row in rows)


def as_csv(rows: Iterable[Row], names: Sequence[str]) -> Iterator[str]:
    def line(cells: Iterable[object]) -> str:
        text = io.StringIO()
        csv.writer(text).writerow(map(inert, cells))
        return text.getvalue().removesuffix("\r\n") + "\n"

    yield line(names)
    yield from (line(row.get(name) for name in names) for row in rows)


def as_coco(rows: Iterable[Row], images: dict[str, Any], categories: dict[str, Any]) -> Iterator[str]:
    yield "["
    for number, row in enumerate(rows):
        ids = {"image_id": images[row["image"]], "category_id": categories[row["label"]]}
        result = {**ids, "bbox": [row[name] for name in _BOX], "score": row["score"]}
        yield f"{',' if number else ''}\n{json.dumps(result)}"
    yield "\n]\n"


def coco_ids(
    path: Path, sources: Sequence[Source], labels: Sequence[str]
) -> tuple[list[Source], dict[str, Any], dict[str, Any]]:
    """Return the sources, with a problem for each that a COCO file lacks; their ids; and the labels' ids."""
    from bitspot.datasets.fields import read_text

    text, by_ending = read_text(str(path)), defaultdict(list)
    try:
        document = json.loads(text)
        known = {category["name"].strip().casefold(): category["id"] for category in document["categories"]}
        for image in document["images"]:
            for ending in _endings(image["file_name"]):
                by_ending[ending].append((image["id"], ending == _endings(image["file_name"])[0]))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise ValueError(f"{path} is not a COCO file with named images and categories") from None
    if missing := [label for label in labels if label.casefold() not in known]:
        raise ValueError(f"{path} has no category {missing[0]!r}, only {', '.join(known)}")
    kept, images = [], {}
    for source in sources:
        # The file's names may be relative to any folder, so the longest common ending decides.
        fits = next((by_ending[end] for end in _endings(str(source.place)) if end in by_ending), [])
        best = [number for number, whole in fits if whole] or [number for number, _ in fits]
        if len(best) == 1:
            images[source.name] = best[0]
        elif not source.problem:
            source = source._replace(problem=f"{source.name}: {path} lists {len(best)} images of that name")
        kept.append(source)
    return kept, images, {label: known[label.casefold()] for label in labels}


def _endings(path: str) -> list[str]:
    """For a/b/c, return a/b/c, b/c and c."""
    parts = path.casefold().replace("\\", "/").split("/")[-_MOST_FOLDERS:]
    return ["/".join(parts[first:]) for first in range(len(parts))]
