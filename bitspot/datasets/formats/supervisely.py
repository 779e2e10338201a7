"""Supervisely: ann/NAME.jpg.json for each img/NAME.jpg. Its coordinates name pixels, not their edges."""

import base64
import struct
import zlib
from typing import Any

from bitspot.datasets.fields import label_name, mapping, points, records, refuse_scores, stated_size
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.parts import is_part_word, part_stated
from bitspot.datasets.records import Entry, Mark

_PNG_HEADER = struct.Struct(">8s8xII")


def matches(file: LabelFile) -> bool:
    document = mapping(file.json)
    return "objects" in document and "width" in mapping(document.get("size")) and "figures" not in document


def _tags(item: dict[str, Any]) -> dict[str, Any]:
    """Older exports hold bare names."""
    tags = item["tags"] if isinstance(item.get("tags"), list) else []
    return {str(mapping(tag).get("name", tag)).lower(): mapping(tag).get("value") for tag in tags}


def read(file: LabelFile) -> list[Entry]:
    size = file.json["size"]
    entry = Entry(file.path, sidecar=True, size=stated_size(size.get("width"), size.get("height")))
    parts = [part_stated(name) for name in _tags(file.json) if is_part_word(name)]
    entry.part = "test" if "test" in parts else next(iter(parts), None)
    for item in records(file.json["objects"], "objects"):
        refuse_scores(file.path, None, map(_tags(item).get, ("confidence", "score")))
        with entry.reading():
            ignore = not _tags(item).keys().isdisjoint(("ignore", "difficult"))
            mark = Mark.around(label_name(item.get("classTitle")), _outline(item), ignore, None)
            entry.marks.append(mark._replace(width=mark.width + 1, height=mark.height + 1))
    return [entry]


def _outline(item: dict[str, Any]) -> list[float]:
    if bitmap := mapping(item.get("bitmap")):
        x, y = points([bitmap.get("origin")])[:2]
        width, height = _mask_size(str(bitmap.get("data")))
        return [x, y, x + width - 1, y + height - 1]
    if (kind := str(item.get("geometryType", "rectangle")).strip().lower()) not in ("rectangle", "polygon"):
        raise ValueError(f"a {kind[:40]} is not read; draw rectangles, polygons or bitmaps")
    return points(mapping(item.get("points")).get("exterior"))


def _mask_size(data: str) -> tuple[int, int]:
    """A mask is a deflated PNG that is cropped to its object, so the header is enough."""
    try:
        start = zlib.decompressobj().decompress(base64.b64decode(data), _PNG_HEADER.size)
        signature, width, height = _PNG_HEADER.unpack(start)
    except (zlib.error, struct.error, ValueError):
        signature = b""
    if not signature.startswith(b"\x89PNG"):
        raise ValueError("the bitmap is damaged")
    return width, height
