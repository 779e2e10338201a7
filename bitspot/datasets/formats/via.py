"""The VGG Image Annotator: its JSON and CSV exports, and the project files of versions 2 and 3."""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from bitspot.datasets.fields import label_name, mapping, number, numbers, records, refuse_scores, text_of
from bitspot.datasets.label_file import LabelFile, column_key
from bitspot.datasets.parts import is_part_word, part_stated
from bitspot.datasets.records import DEFAULT_LABEL, Entry, Mark

Record = dict[str, Any]
_LABEL_KEYS = ("label", "labels", "class", "classname", "category"), ("name", "names", "type", "object")
_SHAPES_3 = {
    2: ("rect", "x", "y", "width", "height"),
    3: ("circle", "cx", "cy", "r"),
    4: ("ellipse", "cx", "cy", "rx", "ry"),
}
_POLYGON_3 = 7


class Region(NamedTuple):
    image: str
    shape: Record  # empty for an image without regions
    attributes: Record
    image_attributes: Record
    line: int | None = None


def _is_header(row: list[str]) -> bool:
    return {"filename", "regionshapeattributes"} <= set(map(column_key, row))


def _images(document: Any) -> list[Any]:
    images = mapping(document).get("_via_img_metadata", document)
    return list(images.values()) if isinstance(images, dict) else images if isinstance(images, list) else []


def _is_version_3(document: Any) -> bool:
    return {"project", "file", "metadata", "view"} <= mapping(document).keys()


def matches(file: LabelFile) -> bool:
    if file.suffix != ".json":
        return file.table(_is_header) is not None
    first = mapping(next(iter(_images(file.json)), None))
    return {"filename", "regions"} <= first.keys() or _is_version_3(file.json)


def read(file: LabelFile) -> list[Entry]:
    reader = (
        _from_csv if file.suffix != ".json" else _from_version_3 if _is_version_3(file.json) else _from_json
    )
    regions = list(reader(file))
    key = _label_key(file, regions)
    entries: dict[str, Entry] = {}
    for region in regions:
        entry = entries.setdefault(region.image, Entry(file.path, region.line, region.image))
        for name, value in region.image_attributes.items():
            if isinstance(value, str) and is_part_word(value) and column_key(name) not in _LABEL_KEYS[0]:
                entry.part = part_stated(value)
        refuse_scores(file.path, region.line, map(region.attributes.get, ("score", "confidence")))
        with entry.reading(region.line):
            if region.shape:
                label = _label(region.attributes.get(key)) if key else DEFAULT_LABEL
                entry.marks.append(_mark(label, region.shape, region.line))
    return list(entries.values())


def _from_json(file: LabelFile) -> Iterator[Region]:
    described = mapping(mapping(mapping(file.json).get("_via_attributes")).get("region"))
    for image in records(_images(file.json), "the images"):
        regions = image.get("regions")  # version 1 numbers them in an object
        for region in records(
            list(regions.values()) if isinstance(regions, dict) else regions, "regions"
        ) or [{}]:
            attributes = {
                name: _option(described.get(name), value)
                for name, value in mapping(region.get("region_attributes")).items()
            }
            shape, extras = mapping(region.get("shape_attributes")), mapping(image.get("file_attributes"))
            yield Region(text_of(image.get("filename")) or "?", shape, attributes, extras)


def _option(attribute: Any, value: Any) -> Any:
    """A numbered choice's description."""
    options = mapping(mapping(attribute).get("options"))
    return options.get(value) or value if isinstance(value, str) and value.isdecimal() else value


def _from_csv(file: LabelFile) -> Iterator[Region]:
    table = file.table(_is_header)
    assert table
    for line, row in file.rows(table):
        cells = dict(zip(map(column_key, table.header), row, strict=False))
        try:
            shape, attributes, extras = (
                mapping(json.loads(cells.get(f"{key}attributes") or "{}"))
                for key in ("regionshape", "region", "file")
            )
        except (ValueError, RecursionError) as error:
            raise file.error(line, "a cell of attributes is not valid JSON") from error
        yield Region(cells.get("filename") or "?", shape, attributes, extras, line)


def _from_version_3(file: LabelFile) -> Iterator[Region]:
    files, views, described = (mapping(file.json.get(key)) for key in ("file", "view", "attribute"))
    names = {str(key): text_of(mapping(item).get("fname")) or "?" for key, item in files.items()}
    yield from (Region(name, {}, {}, {}) for name in names.values())
    for item in records(list(mapping(file.json["metadata"]).values()), "metadata"):
        shown = mapping(views.get(str(item.get("vid")))).get("fid_list")
        if not item.get("xy") or not isinstance(shown, list) or len(shown) != 1:
            continue
        kind, *values = numbers(item["xy"])
        name, *keys = _SHAPES_3.get(int(kind), ("polygon" if kind == _POLYGON_3 else "line or point",))
        shape = {"name": name, "all_points_x": values[::2], "all_points_y": values[1::2]}
        attributes = {
            str(mapping(described.get(key)).get("aname", key)): _option(described.get(key), value)
            for key, value in mapping(item.get("av")).items()
        }
        yield Region(
            names.get(str(shown[0]), "?"), shape | dict(zip(keys, values, strict=False)), attributes, {}
        )


def _label_key(file: LabelFile, regions: list[Region]) -> str | None:
    """Users name their own attributes, so the label's is the only one, or the one that is called so."""
    keys = sorted(
        {key for region in regions for key, value in region.attributes.items() if value not in ("", {})}
    )
    named = ([key for key in keys if column_key(key) in names] for names in _LABEL_KEYS)
    likely = next(filter(None, named), keys)
    if len(likely) > 1:
        raise file.error(
            None, f"the label could be the attribute {' or '.join(likely[:9])}; rename one to 'label'"
        )
    return likely[0] if likely else None


def _label(value: Any) -> str:
    if isinstance(value, dict):  # check boxes
        ticked = [name for name, on in value.items() if on]
        if len(ticked) > 1:
            raise ValueError("the box has several labels")
        value = next(iter(ticked), None)
    return label_name(value)


def _mark(label: str, shape: Record, line: int | None) -> Mark:
    kind = shape.get("name")
    if kind == "rect":
        x, y, width, height = (number(shape.get(key)) for key in ("x", "y", "width", "height"))
        return Mark(label, x, y, width, height, False, line)
    if kind in ("circle", "ellipse"):
        x, y, across, down = (number(shape.get(key, shape.get("r"))) for key in ("cx", "cy", "rx", "ry"))
        mark = Mark.centred(label, (x, y, 2 * across, 2 * down), False, line)
        return mark.turned(math.degrees(number(shape.get("theta") or 0)), oval=True)
    if kind not in ("polygon", "polyline"):  # people draw outlines with either
        raise ValueError(f"a {str(kind)[:40]} outlines no object")
    xs, ys = numbers(shape.get("all_points_x")), numbers(shape.get("all_points_y"))
    if len(xs) < 3 or len(xs) != len(ys):
        raise ValueError("an outline needs three or more whole points")
    return Mark.around(label, [min(xs), min(ys), max(xs), max(ys)], False, line)
