"""Label Studio's JSON, JSON-MIN and CSV exports. Coordinates are percentages; predictions are never read."""

import json
from collections import defaultdict
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from bitspot.datasets.fields import (
    first_record,
    label_name,
    mapping,
    number,
    points,
    records,
    stated_size,
    text_of,
)
from bitspot.datasets.label_file import LabelFile, column_key
from bitspot.datasets.parts import part_stated
from bitspot.datasets.records import DEFAULT_LABEL, DetectorOutput, Entry, Mark
from bitspot.images import is_image_name

Record = dict[str, Any]
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels", "choices")
_SHAPE_KEYS = ("x", "points", "rle")


def _is_header(row: Any) -> bool:
    return {"annotationid", "annotator"} <= set(map(column_key, row))


def _is_full(task: Record) -> bool:
    done = ("annotations", "completions", "predictions")
    return isinstance(task.get("data"), dict) and not task.keys().isdisjoint(done)


def matches(file: LabelFile) -> bool:
    if file.suffix != ".json":
        return file.table(_is_header) is not None
    task = first_record(file.json) or mapping(file.json)
    return _is_full(task) or (
        isinstance(file.json, list) and '"original_width"' in file.text and "id" in task
    )


def read(file: LabelFile) -> list[Entry]:
    if file.suffix != ".json" and (table := file.table(_is_header)):
        names = [name.lower().replace(" ", "_") for name in table.header]
        tasks = [dict(zip(names, map(_cell, row), strict=False)) for _, row in file.rows(table)]
    else:
        tasks = records(file.json if isinstance(file.json, list) else [file.json], "the file")
    answers: dict[str, list[Entry]] = defaultdict(list)
    for task in tasks:
        data = mapping(task.get("data")) if _is_full(task) else task
        name = _image(data)
        part = next(filter(None, (part_stated(data.get(key)) for key in ("split", "subset", "set"))), None)
        drawn = _answers(task)
        for regions in drawn or [[]]:
            entry = Entry(file.path, name=name, part=part, labelled=bool(drawn))
            for region in regions:
                with entry.reading():
                    _add(entry, region)
            answers[name].append(entry)
    entries = [_agreed(some) for some in answers.values()]
    if not any(entry.labelled for entry in entries) and any(task.get("predictions") for task in tasks):
        raise DetectorOutput(file.path, None, "it holds only predictions")
    return entries


def _cell(text: str) -> Any:
    try:
        return json.loads(text) if text.startswith("[{") else text
    except ValueError as error:
        raise ValueError(f"a cell of regions is not valid JSON: {error}") from error


def _image(data: Record) -> str:
    """Out of an address such as /data/upload/1/a.jpg, /data/local-files/?d=a.jpg or s3://bucket/a.jpg."""
    names = []
    for value in filter(None, map(text_of, [data["image"]] if text_of(data.get("image")) else data.values())):
        address = urlsplit(value)
        local = parse_qs(address.query.replace("+", "%2B")).get("d")
        names.append(local[0] if local else unquote(address.path) if address.netloc else unquote(value))
    if len(names) > 1:
        names = list(filter(is_image_name, names))
    if len(names) != 1:
        raise ValueError(f"a task must show one image, and one shows {len(names)}")
    return names[0]


def _answers(task: Record) -> list[list[Record]]:
    """The regions that each annotator drew."""
    if not _is_full(task):
        lists = [value for value in task.values() if "original_width" in first_record(value)]
        # A region with a separate <Labels> is listed twice, once without its label.
        named = [some for some in lists if not some[0].keys().isdisjoint(_LABEL_KEYS)]
        regions = [region for some in named or lists for region in records(some, "regions")]
        return [regions] if regions or task.get("annotation_id") else []
    done = records(task.get("annotations", task.get("completions")), "annotations")
    done = [answer for answer in done if not answer.get("was_cancelled") and not answer.get("skipped")]
    answers = []
    for answer in [answer for answer in done if answer.get("ground_truth")] or done:
        joined: dict[str, Record] = defaultdict(dict)  # results with one id describe one region
        for index, result in enumerate(records(answer.get("result"), "result")):
            joined[str(result.get("id", index))].update(result, **mapping(result.get("value")))
        answers.append([region for region in joined.values() if not region.keys().isdisjoint(_SHAPE_KEYS)])
    return answers


def _add(entry: Entry, region: Record) -> None:
    if "rle" in region or "keypointlabels" in region or not region.keys() & {"height", "radiusX", "points"}:
        raise ValueError("only rectangles, polygons and ellipses are read")
    names = next((region[key] for key in _LABEL_KEYS if key in region), [DEFAULT_LABEL])
    if not isinstance(names, list) or len(names) > 1:
        raise ValueError("the box has several labels")
    label = label_name(next(iter(names), None))
    size = stated_size(region.get("original_width"), region.get("original_height"))
    angle = number(region.get("rotation") or 0)
    if angle and not size:
        raise ValueError("a turned box needs original_width and original_height")
    entry.size, entry.fractions = size or entry.size, True
    across, down = size or (1, 1)  # turning is done in pixels
    if "points" in region:
        mark = Mark.around(label, points(region["points"]), False, None)
    elif "radiusX" in region:
        x, y, *radii = (number(region.get(key)) for key in ("x", "y", "radiusX", "radiusY"))
        mark = Mark.centred(label, (x, y, 2 * radii[0], 2 * radii[1]), False, None)
    else:
        x, y, width, height = (number(region.get(key)) for key in ("x", "y", "width", "height"))
        mark = Mark(label, x, y, width, height, False, None)
    mark = _scaled(mark, across / 100, down / 100)
    mark = mark.turned(angle, oval=True) if "radiusX" in region else mark.turned(angle, (mark.x, mark.y))
    entry.marks.append(_scaled(mark, 1 / across, 1 / down))


def _scaled(mark: Mark, across: float, down: float) -> Mark:
    return mark._replace(
        x=mark.x * across, y=mark.y * down, width=mark.width * across, height=mark.height * down
    )


def _agreed(answers: list[Entry]) -> Entry:
    first, *others = [entry for entry in answers if entry.labelled] or answers
    if any(sorted(other.marks) != sorted(first.marks) for other in others):
        first.marks.clear()
        first.complain(None, "it has several annotations that differ; mark one as the ground truth")
    return first
