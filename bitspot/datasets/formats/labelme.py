"""LabelMe and AnyLabeling: a JSON file for each image."""

import math

from bitspot.datasets.fields import flag, label_name, mapping, points, refuse_scores, stated_size, text_of
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import Entry, Mark

_IGNORE_KEYS = ("iscrowd", "ignore", "difficult")


def matches(file: LabelFile) -> bool:
    return "shapes" in mapping(file.json) and ("imagePath" in file.json or bool(file.tree.twins(file.path)))


def read(file: LabelFile) -> list[Entry]:
    entry = Entry(file.path, name=text_of(file.json.get("imagePath")), sidecar=True)
    entry.size = stated_size(file.json.get("imageWidth"), file.json.get("imageHeight"))
    for line, shape in file.numbered("shapes", "points"):
        refuse_scores(file.path, line, [shape.get("score")])
        with entry.reading(line):
            label, outline = label_name(shape.get("label")), points(shape.get("points"))
            kind = str(shape.get("shape_type")).lower()
            if kind in ("point", "points", "line", "linestrip"):
                raise ValueError(f"a {kind} outlines no object")
            if kind == "circle" and len(outline) == 4:  # its centre, and a point on it
                (x, y), radius = outline[:2], math.dist(outline[:2], outline[2:])
                outline = [x - radius, y - radius, x + radius, y + radius]
            flags = mapping(shape.get("flags"))
            ignore = any(flag(flags.get(key)) or flag(shape.get(key)) for key in _IGNORE_KEYS)
            if label == "__ignore__":
                label, ignore = "", True
            entry.marks.append(Mark.around(label, outline, ignore, line))
    return [entry]
