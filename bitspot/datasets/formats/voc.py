"""Pascal VOC: an XML file for each image."""

import math
from xml.etree.ElementTree import Element

from bitspot.datasets.fields import flag, label_name, number, refuse_scores, stated_size
from bitspot.datasets.label_file import LabelFile, line_of
from bitspot.datasets.records import Entry, Mark


def matches(file: LabelFile) -> bool:
    return file.xml.tag == "annotation"


def read(file: LabelFile) -> list[Entry]:
    root = file.xml
    entry = Entry(file.path, name=root.findtext("filename"), sidecar=True)
    entry.size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    # Not an object's <part>s, such as a person's hands.
    for item in [*root.iterfind("object"), *root.iterfind("objects/object")]:
        refuse_scores(file.path, line_of(item), map(item.findtext, ("score", "confidence", "conf")))
        with entry.reading(line_of(item)):
            if not flag(item.findtext("deleted")):
                entry.marks.append(_mark(item))
    return [entry]


def _mark(item: Element) -> Mark:
    label, ignore, line = label_name(item.findtext("name")), flag(item.findtext("difficult")), line_of(item)
    if item.find("robndbox/cx") is not None:  # roLabelImg
        *box, angle = (number(item.findtext(f"robndbox/{tag}")) for tag in ("cx", "cy", "w", "h", "angle"))
        return Mark.centred(label, box, ignore, line).turned(math.degrees(angle))
    if item.find("bndbox") is None and (outline := item.findall("polygon/pt")):
        return Mark.around(
            label, [number(pt.findtext(axis)) for pt in outline for axis in "xy"], ignore, line
        )
    corners = [number(item.findtext(f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax")]
    rotation = item.findtext("attributes/attribute[name='rotation']/value")  # CVAT
    return Mark.around(label, corners, ignore, line).turned(number(rotation or 0))
