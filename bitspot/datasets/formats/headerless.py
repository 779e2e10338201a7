"""RetinaNet's CSV and GTSDB's gt.txt: image, left, top, right, bottom, class, with no header."""

from bitspot.datasets.fields import is_number, label_name, number
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import DetectorOutput, Entry, Mark
from bitspot.images import is_image_name


def _is_row(row: list[str]) -> bool:
    return (
        len(row) >= 6
        and is_image_name(row[0])
        and not any(row[6:])
        and (not any(row[1:]) or all(map(is_number, row[1:5])))
    )


def matches(file: LabelFile) -> bool:
    if not (table := file.table(_is_row)):
        return False
    # Under a header of other names, the columns may be anything.
    above = file.table(lambda row: sum(map(bool, row)) >= 6)
    return (
        not above
        or above.delimiter != table.delimiter
        or above.line >= table.line
        or is_image_name(above.header[0])
    )


def matches_gtsdb(file: LabelFile) -> bool:
    table = file.table(_is_row)
    return table is not None and table.delimiter == ";" and matches(file)


def read(file: LabelFile) -> list[Entry]:
    table = file.table(_is_row)
    assert table
    entries: dict[str, Entry] = {}
    for line, row in file.cells(table.delimiter):
        if not is_image_name(row[0]) and (line < table.line or row[0][:1] == "#"):
            continue  # a title or a comment
        if row[0] not in entries:
            entries[row[0]] = Entry(file.path, line, row[0] or "?")
        with entries[row[0]].reading(line):
            if not any(row[1:]):
                continue  # an image with no objects
            if len(row) < 6 or any(row[6:]):
                raise ValueError("expected an image, left, top, right, bottom and a class")
            left, top, right, bottom = corners = [number(cell) for cell in row[1:5]]
            if is_number(row[5]) and number(row[5]) % 1:
                raise DetectorOutput(file.path, line)
            if right < left or bottom < top or (max(corners) <= 1.5 and any(value % 1 for value in corners)):
                raise file.error(
                    line,
                    "no header row names the columns, and these are not corners in pixels; "
                    "add a header such as image,x,y,width,height,label",
                )
            entries[row[0]].marks.append(Mark.around(label_name(row[5]), corners, False, line))
    return list(entries.values())
