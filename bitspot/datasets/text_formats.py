"""OpenCV's info.dat, lists of images such as bg.txt, and BioID's eye positions."""

import re

from bitspot.datasets.fields import number, read_lines
from bitspot.datasets.records import DEFAULT_LABEL, Entry, LabelError, Mark
from bitspot.ga.truth.photos import face_boxes
from bitspot.images import IMAGE_SUFFIXES

_ENDINGS = "|".join(re.escape(ending) for ending in sorted(IMAGE_SUFFIXES))
# A name may hold spaces, so it ends at its ending.
_INFO_ROW = re.compile(rf"""(.*?(?:{_ENDINGS}))["']?\s+(\d.*)""", re.IGNORECASE)


def is_info(head: str) -> bool:
    """Whether a text starts like info.dat. One number after the name is a list of classes instead."""
    rows = (_INFO_ROW.match(line) for line in head.splitlines())
    return any(row and len(row[2].split()) >= 4 for row in rows)


def read_info(file: str) -> list[Entry]:
    entries = []
    for line, text in read_lines(file):
        entry = Entry("opencv", file, line)
        entries.append(entry)
        try:
            if not (row := _INFO_ROW.match(text)):
                raise ValueError("expected an image, a count, and x y width height for each box")
            count, *values = (number(word) for word in row[2].split())
            if len(values) != 4 * count or count % 1:
                raise ValueError(f"{count:g} boxes need {4 * count:g} numbers, but there are {len(values)}")
        except ValueError as error:
            entry.complain(line, f"{error}; line left out")
            continue
        entry.name = row[1].strip("\"'")
        for x, y, width, height in zip(*[iter(values)] * 4, strict=True):
            entry.marks.append(Mark(DEFAULT_LABEL, x, y, width, height, False, line))
    return entries


def read_image_list(file: str) -> list[Entry]:
    return [Entry("opencv", file, line, text.strip("\"'")) for line, text in read_lines(file)]


def read_eyes(file: str) -> list[Entry]:
    """LX LY RX RY, where left is the subject's left."""
    rows = [(line, text) for line, text in read_lines(file) if not text[0].isalpha()]
    if not rows:
        raise LabelError(file, None, "expected the four numbers LX LY RX RY")
    entry = Entry("bioid", file, sidecar=True)
    for line, text in rows:
        try:
            left_x, left_y, right_x, right_y = (number(word) for word in split_row(text))
        except ValueError as error:
            raise LabelError(file, line, "expected the four numbers LX LY RX RY") from error
        for box in face_boxes((left_x, left_y), (right_x, right_y)):
            entry.marks.append(Mark(box.label, box.x, box.y, box.width, box.height, False, line))
    return [entry]


def split_row(text: str) -> list[str]:
    """The values of a row. Commas separate them only where nothing else does; otherwise they are decimal."""
    words = [word.strip(",") for word in text.replace(";", " ").split()]
    return [word for word in (words[0].split(",") if len(words) == 1 else words) if word]
