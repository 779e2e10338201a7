"""OpenCV's info.dat, and lists of images such as bg.txt."""

import re

from bitspot.datasets.fields import is_number, number
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import DEFAULT_LABEL, Entry, Mark
from bitspot.images import IMAGE_SUFFIXES

_ENDINGS = "|".join(re.escape(ending) for ending in sorted(IMAGE_SUFFIXES))
# A name may hold spaces, so it ends at its ending.
_ROW = re.compile(rf"""(.*?(?:{_ENDINGS}))["']?(?:\s+([-\d].*))?$""", re.IGNORECASE)


def name_and_rest(text: str) -> tuple[str, str] | None:
    """An image's name, and the numbers that follow it."""
    row = _ROW.match(text.strip())
    return (row[1].strip("\"'"), row[2] or "") if row else None


def matches(file: LabelFile) -> bool:
    """A count, and four numbers for each box."""
    rows = (row[1].split() for text in file.start.splitlines() if (row := name_and_rest(text)))
    return any(
        len(words) > 4 and all(map(is_number, words)) and 4 * number(words[0]) == len(words) - 1
        for words in rows
    )


def read(file: LabelFile) -> list[Entry]:
    entries = []
    for line, text in file.lines():
        entries.append(entry := Entry(file.path, line))
        try:
            if not (row := name_and_rest(text)) or not row[1]:
                raise ValueError("expected an image, a count, and x y width height for each box")
            count, *values = (number(word) for word in row[1].split())
            if len(values) != 4 * count or count % 1:
                raise ValueError(f"{count:g} boxes need {4 * count:g} numbers, but there are {len(values)}")
        except ValueError as error:
            entry.complain(line, f"{error}; line left out")
            continue
        entry.name = row[0]
        for x, y, width, height in zip(*[iter(values)] * 4, strict=True):
            entry.marks.append(Mark(DEFAULT_LABEL, x, y, width, height, False, line))
    return entries


def read_image_list(file: LabelFile) -> list[Entry]:
    return [Entry(file.path, line, text.strip("\"'"), format="opencv") for line, text in file.lines()]
