"""COCO and LabelMe."""

import json
import math
import re
from typing import Any

from bitspot.datasets.fields import flag, label_name, number, read_text, stated_size
from bitspot.datasets.records import DEFAULT_LABEL, Entry, LabelError, Mark

_IGNORE_KEYS = ("iscrowd", "ignore", "difficult")


def read_json(file: str) -> list[Entry]:
    """The entries of a COCO or LabelMe file; none for other JSON."""
    text = read_text(file)
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise LabelError(file, error.lineno, f"not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise LabelError(file, None, "the JSON is nested too deeply, or holds an endless number") from error
    if not isinstance(document, dict):
        return []
    if "shapes" in document:
        return [_labelme(file, text, document)]
    if "images" in document and ("annotations" in document or "categories" in document):
        return _coco(file, text, document)
    return []


def _records(file: str, text: str, document: dict, name: str, key: str) -> list[tuple[int | None, dict]]:
    """The objects of a list, each with the line of its `key`, since the JSON parser keeps no positions."""
    records = document.get(name) or []
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise LabelError(file, None, f"'{name}' must be a list of objects")
    lines, line, position = [], 1, 0
    for match in re.finditer(rf'"{key}"\s*:', text):
        line += text.count("\n", position, match.start())
        position = match.start()
        lines.append(line)
    if len(lines) != sum(key in record for record in records):
        return [(None, record) for record in records]
    found = iter(lines)
    return [(next(found) if key in record else None, record) for record in records]


def _identity(value: Any) -> str:
    """Converters mix 7, 7.0 and "7"."""
    return str(value).removesuffix(".0") if isinstance(value, int | float | str) else "?"


def _numbers(values: Any) -> list[float]:
    if not isinstance(values, list):
        raise ValueError("the coordinates are not a list")
    return [number(value) for value in values]


def _points(groups: Any) -> list[float]:
    """x, y, x, y, ... from a list of points or of polygons."""
    points = [value for group in groups for value in _numbers(group)] if isinstance(groups, list) else []
    if not points or len(points) % 2:
        raise ValueError("it has neither a box nor a list of x, y points")
    return points


def _coco(file: str, text: str, document: dict) -> list[Entry]:
    categories = _records(file, "", document, "categories", "name")
    names = {_identity(category.get("id")): category.get("name") for _, category in categories}
    annotations = _records(file, text, document, "annotations", "image_id")
    if annotations and all("caption" in annotation for _, annotation in annotations):
        return []
    entries: dict[str, Entry] = {}
    strays = Entry("coco", file)
    for line, image in _records(file, text, document, "images", "file_name"):
        name, identity = image.get("file_name"), _identity(image.get("id"))
        if identity in entries:
            raise LabelError(file, line, f"two images have the id {identity}, so their boxes are mixed up")
        entry = entries[identity] = Entry("coco", file, line)
        entry.size = stated_size(image.get("width"), image.get("height"))
        if isinstance(name, str) and name:
            entry.name = name
        else:
            entry.complain(line, f"image {identity} has no file_name")
    labels: dict[str, str] = {}
    for index, (line, annotation) in enumerate(annotations, 1):
        entry = entries.get(_identity(annotation.get("image_id")), strays)
        try:
            if entry is strays:
                raise ValueError(f"no image has the id {_identity(annotation.get('image_id'))}")
            category = _identity(annotation.get("category_id"))
            if category not in labels:
                if names and category not in names:
                    raise ValueError(f"no category has the id {category}")
                labels[category] = label_name(names.get(category, category.strip("?") or DEFAULT_LABEL))
            entry.marks.append(_coco_mark(annotation, labels[category], line))
        except ValueError as error:
            entry.complain(line, f"annotation {_identity(annotation.get('id', index))}: {error}")
    return [*entries.values(), strays]


def _coco_mark(annotation: dict, label: str, line: int | None) -> Mark:
    ignore = flag(annotation.get("iscrowd")) or flag(annotation.get("ignore"))
    if not annotation.get("bbox"):
        return Mark.around(label, _points(annotation.get("segmentation")), ignore, line)
    box = _numbers(annotation["bbox"])
    if len(box) != 4:
        raise ValueError(f"bbox has {len(box)} numbers, not x, y, width and height")
    return Mark(label, box[0], box[1], box[2], box[3], ignore, line)


def _labelme(file: str, text: str, document: dict) -> Entry:
    name = document.get("imagePath")
    entry = Entry("labelme", file, name=name if isinstance(name, str) else None, sidecar=True)
    entry.size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    for line, shape in _records(file, text, document, "shapes", "points"):
        try:
            label, points = label_name(shape.get("label")), _points(shape.get("points"))
            kind = str(shape.get("shape_type")).lower()
            if kind in ("point", "points", "line", "linestrip"):
                raise ValueError(f"a {kind} outlines no object")
            if kind == "circle" and len(points) == 4:  # its centre, and a point on it
                (x, y), radius = points[:2], math.dist(points[:2], points[2:])
                points = [x - radius, y - radius, x + radius, y + radius]
            flags = shape["flags"] if isinstance(shape.get("flags"), dict) else {}
            ignore = any(flag(flags.get(key)) or flag(shape.get(key)) for key in _IGNORE_KEYS)
            if label == "__ignore__":
                label, ignore = "", True
            entry.marks.append(Mark.around(label, points, ignore, line))
        except ValueError as error:
            entry.complain(line, error)
    return entry
