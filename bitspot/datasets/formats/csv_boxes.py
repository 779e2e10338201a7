"""Tables with a header and one box a row. GTSRB's and TensorFlow's are such tables."""

import re

from bitspot.datasets.fields import flag, label_name, number, refuse_scores, stated_size
from bitspot.datasets.formats.csv_columns import CENTRED, CORNERS, Columns, by_header, is_header, settle
from bitspot.datasets.label_file import LabelFile, column_key
from bitspot.datasets.parts import part_stated
from bitspot.datasets.records import DEFAULT_LABEL, Entry, Mark
from bitspot.images import is_image_name

_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand and more, or one and a bit
_PERCENT = re.compile(r"%|pct|percent", re.IGNORECASE)
_LENGTH = re.compile(r"(?<![a-z])([mcuµμn]?m|in|inch|inches|pt)[\s)\]]*$", re.IGNORECASE)
_SCORE = re.compile(r"scores?$|confidence|conf$|^prob$|probability|likelihood")
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_FRACTION = 1.5  # no larger a value in the file: they are fractions of the image


def matches(file: LabelFile) -> bool:
    return file.table(is_header) is not None


def read(file: LabelFile) -> list[Entry]:
    table = file.table(is_header)
    assert table
    width, columns = len(table.header), by_header(table.header)
    # One more cell than the header's holds whatever lies beyond it.
    rows = [
        (line, [*row[:width], *[""] * (width - len(row)), "".join(row[width:])])
        for line, row in file.rows(table)
    ]
    for index in columns.unused():
        for line, row in rows if _SCORE.search(column_key(table.header[index])) else ():
            refuse_scores(file.path, line, [row[index]])
    try:
        settle(columns, [row for _, row in rows])
        scale = _scale(columns, [row for _, row in rows])
    except ValueError as error:
        raise file.error(table.line, str(error)) from error
    decimal = _decimal_mark([row[index] for _, row in rows for index in columns.box], table.delimiter)
    entries: dict[tuple[str, str | None], Entry] = {}
    for line, row in rows:
        cells = {key: row[index] for key, index in columns.at.items()}
        if (key := (_image(cells), _part(cells, [row[index] for index in columns.parts]))) not in entries:
            entries[key] = Entry(file.path, line, key[0] or None, part=key[1])
        entry = entries[key]
        if cells.get("angle") not in (None, "") and not re.fullmatch(r"-?0*[.,]?0*", cells["angle"]):
            name = table.header[columns.at["angle"]]
            raise file.error(
                line, f"the unit and pivot of {name!r} are unknown; give corners as x1,y1 to x4,y4"
            )
        try:
            if not entry.name:
                raise ValueError("the row names no image")
            if row[-1]:
                raise ValueError("the row has more cells than the header; quote those that hold a separator")
            if not all(
                row[index].lower() in _MISSING for index in columns.box
            ):  # or the image has no objects
                values = [scale * _number(row[index], decimal) for index in columns.box]
                entry.marks.append(_mark(cells, values, columns.layout, line))
                entry.size = _image_size(cells, columns.layout, entry.marks[-1], decimal) or entry.size
        except ValueError as error:
            entry.complain(line, error)
    fractions = scale != 1 or all(
        max(abs(box.x), abs(box.y), abs(box.width), abs(box.height)) <= _FRACTION
        for entry in entries.values()
        for box in entry.marks
    )
    # GTSRB's GT-final_test.test.csv withholds the classes.
    withheld = "label" not in columns.at and "Roi.X1" in table.header
    for entry in entries.values():
        entry.fractions, entry.labelled = fractions, not withheld
    return list(entries.values())


def _scale(columns: Columns, rows: list[list[str]]) -> float:
    """0.01 for percentages, and otherwise 1."""
    for index in columns.box:
        if _LENGTH.search(name := columns.header[index]) and len(column_key(name)) < len(name):
            raise ValueError(f"the column {name!r} is not in pixels, fractions or %")
    percent = {
        bool(_PERCENT.search(columns.header[index])) or row[index].endswith("%")
        for row in rows
        for index in columns.box
        if row[index].lower() not in _MISSING
    }
    if len(percent) > 1:
        raise ValueError("some coordinates are in % and some are not")
    return 0.01 if True in percent else 1


def _image(cells: dict[str, str]) -> str:
    name, folder = cells["image"], cells.get("folder")
    if not name or not folder or re.search(r"[/\\]", name):
        return name
    return folder if is_image_name(folder) else f"{folder}/{name}"


def _part(cells: dict[str, str], stated: list[str]) -> str | None:
    parts = [part_stated(cell) or cell.lower() for cell in stated if cell]
    if "is_test" in cells:
        parts.append("test" if flag(cells["is_test"]) else "train")
    if "is_train" in cells:
        parts.append("train" if flag(cells["is_train"]) or "val" in parts else "test")
    return "test" if "test" in parts else next(iter(parts), None)


def _decimal_mark(cells: list[str], delimiter: str) -> str | None:
    """The file's decimal mark, where any of its numbers shows it."""
    marks = {
        cell[max(cell.rfind(","), cell.rfind("."))]
        for cell in cells
        if ("," in cell or "." in cell) and not _GROUPED.fullmatch(cell)
    }
    if len(marks) == 1:
        return marks.pop()
    return "." if delimiter == "," and not any("," in cell for cell in cells) else None


def _number(cell: str, decimal_mark: str | None) -> float:
    if not cell.isdigit():
        cell = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})|\s?(px|%)$", "", cell)
        if "," in cell and "." in cell:
            cell = cell.replace(min(",.", key=cell.rfind), "")
        elif _GROUPED.fullmatch(cell):
            if decimal_mark is None:
                raise ValueError(
                    f"{cell} could have decimals or thousands; write it without a thousands mark"
                )
            cell = cell.replace("," if decimal_mark == "." else ".", "")
    return number(cell)


def _mark(cells: dict[str, str], values: list[float], layout: tuple[str, ...], line: int) -> Mark:
    ignore = any(flag(cells[key]) for key in ("ignore", "difficult", "crowd") if key in cells)
    name = cells.get("label", DEFAULT_LABEL)
    # pandas writes class 3 as 3.0 once a cell of the column is empty.
    label = (
        ""
        if ignore and not name
        else label_name(name[:-2] if name[-2:] == ".0" and name[:-2].isdigit() else name)
    )
    if layout == CORNERS:
        return Mark.around(label, values, ignore, line)
    x, y, width, height = values
    return (
        Mark.centred(label, values, ignore, line)
        if layout == CENTRED
        else Mark(label, x, y, width, height, ignore, line)
    )


def _image_size(
    cells: dict[str, str], layout: tuple[str, ...], box: Mark, decimal_mark: str | None
) -> tuple[float, float] | None:
    # Beside corners, width and height are the image's in some tools and the box's in others.
    either = layout == CORNERS and "image_width" not in cells
    keys = ("width", "height") if either else ("image_width", "image_height")
    if not all(map(cells.get, keys)):
        return None
    try:
        size = stated_size(*(_number(cells[key], decimal_mark) for key in keys))
    except ValueError:
        return None
    if (
        not size
        or min(size) < 8
        or (either and abs(size[0] - box.width) <= 1 and abs(size[1] - box.height) <= 1)
    ):
        return None
    return size
