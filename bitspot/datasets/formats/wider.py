"""WIDER FACE: an image's name, its number of faces, and a row for each."""

from itertools import pairwise

from bitspot.datasets.fields import flag, is_number, label_name, number, split_row
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import DetectorOutput, Entry, Mark
from bitspot.images import is_image_name

_INVALID = 7  # after x, y, width, height, blur, expression and illumination
_COLUMNS = 10  # CVAT adds a label


def matches(file: LabelFile) -> bool:
    return any(is_image_name(name) and count.isdecimal() for name, count in pairwise(file.head[:4]))


def read(file: LabelFile) -> list[Entry]:
    blocks: list[tuple[Entry, list[tuple[int, list[str]]]]] = []
    for line, text in file.lines():
        if is_image_name(text):
            blocks.append((Entry(file.path, line, text), []))
        elif blocks and (words := split_row(text)):
            blocks[-1][1].append((line, words))
    for entry, rows in blocks:
        count = rows[0][1][0] if rows and len(rows[0][1]) == 1 else "?"
        if count == "0":  # a row of zeros follows
            continue
        if count != str(len(rows) - 1):
            raise file.error(
                entry.line, f"{entry.name} should have {count} faces, and has {len(rows[1:])} rows"
            )
        for line, words in rows[1:]:
            if len(words) == 5 and is_number(words[4]):
                raise DetectorOutput(file.path, line)
            with entry.reading(line):
                if len(words) < 4:
                    raise ValueError("expected x, y, width and height")
                x, y, width, height = map(number, words[:4])
                ignore = len(words) >= _COLUMNS and flag(words[_INVALID])
                name = " ".join(words[_COLUMNS:] or (words[4:] if len(words) == 5 else ["face"]))
                entry.marks.append(Mark(label_name(name), x, y, width, height, ignore, line))
    return [entry for entry, _ in blocks]
