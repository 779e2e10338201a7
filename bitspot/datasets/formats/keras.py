"""Roboflow's "YOLO v3 Keras" and "YOLO v4 PyTorch": an image a row, then left,top,right,bottom,class."""

import re

from bitspot.datasets.class_names import class_name, names_near
from bitspot.datasets.fields import number
from bitspot.datasets.formats.opencv import name_and_rest
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import DetectorOutput, Entry, Mark

_BOX = re.compile(r"(-?[\d.]+,){4,5}[\d.]+")


def matches(file: LabelFile) -> bool:
    # Roboflow's file may start with any number of images without boxes.
    rows = (name_and_rest(text) for text in (file.start.splitlines() if "annot" in file.name else file.head))
    return any(row and row[1] and _BOX.fullmatch(row[1].split()[0]) for row in rows)


def read(file: LabelFile) -> list[Entry]:
    names, entries = file.tree.once(names_near, file.folder), []
    if not names:
        file.notes.append("No _classes.txt names the classes, so labels are numbers.")
    for line, text in file.lines():
        name, rest = name_and_rest(text) or (text, "")
        entries.append(entry := Entry(file.path, line, name))
        for values in (box.split(",") for box in rest.split()):
            if len(values) == 6:
                raise DetectorOutput(file.path, line)
            with entry.reading(line):
                if len(values) != 5:
                    raise ValueError("expected left,top,right,bottom,class")
                corners = [number(value) for value in values[:4]]
                entry.marks.append(Mark.around(class_name(values[4], names), corners, False, line))
    return entries
