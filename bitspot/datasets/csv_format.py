"""Tables with one box a row."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

from bitspot.datasets.fields import flag, label_name, number, read_text, stated_size
from bitspot.datasets.records import DEFAULT_LABEL, Entry, LabelError, Mark
from bitspot.datasets.tree import part_named

# Each column's names, the likeliest first, without case, spaces and punctuation.
_COLUMNS = {
    "image": "filename imagepath filepath imagename imagefile image file path imgpath img imageid name",
    "label": "classname labelname label class categoryname category classid categoryid object type name",
    "left": "xmin x0 x1 left minx bboxx x",
    "top": "ymin y0 y1 top miny bboxy y",
    "right": "xmax x2 x1 right maxx",
    "bottom": "ymax y2 y1 bottom maxy",
    "centre_x": "cx xc xcenter xcentre centerx centrex",
    "centre_y": "cy yc ycenter ycentre centery centrey",
    "width": "bboxwidth boxwidth bboxw w width",
    "height": "bboxheight boxheight bboxh h height",
    "image_width": "imagewidth imgwidth width",
    "image_height": "imageheight imgheight height",
    "ignore": "ignore",
    "difficult": "difficult",
    "crowd": "iscrowd isgroupof",
    "part": "split subset set",
}
_CORNERS = ("left", "top", "right", "bottom")
_LAYOUTS = (_CORNERS, ("centre_x", "centre_y", "width", "height"), ("left", "top", "width", "height"))
_TITLE_ROWS = 20
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 is a thousand and more, or one and a bit


def read_csv(file: str) -> list[Entry]:
    text = read_text(file)
    for delimiter in ",;\t| ":
        rows = _rows(file, text, delimiter)
        try:
            header = next(
                filter(None, (_header(row) for _, row in itertools.islice(rows, _TITLE_ROWS))), None
            )
        except LabelError:
            continue
        if header:
            columns, layout = header
            table = [
                (line, {key: row[index] if index < len(row) else "" for key, index in columns.items()}, row)
                for line, row in rows
            ]
            return _entries(file, table, layout, delimiter)
    raise LabelError(
        file,
        1,
        "no header row names the columns; add one such as image,label,xmin,ymin,xmax,ymax "
        "or image,label,x,y,width,height",
    )


def _rows(file: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Rows that are not empty. Cells to the right of the header's last are an error, so they are marked."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise LabelError(file, reader.line_num, f"not valid CSV: {error}") from error


def _header(row: list[str]) -> tuple[dict[str, int], tuple[str, ...]] | None:
    free = {re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", cell[:80].lower()): i for i, cell in enumerate(row)}
    columns = {"beyond": len(row)}
    for key, names in _COLUMNS.items():
        if name := next((name for name in names.split() if name in free), None):
            columns[key] = free.pop(name)
    layout = next((keys for keys in _LAYOUTS if all(key in columns for key in keys)), None)
    return (columns, layout) if layout and "image" in columns else None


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
    cell = re.sub(r"(?<=\d)[\s'](?=\d{3})|px$", "", cell)
    if "," in cell and "." in cell:
        cell = cell.replace(min(",.", key=cell.rfind), "")
    elif _GROUPED.fullmatch(cell):
        if decimal_mark is None:
            raise ValueError(f"{cell} could have decimals or thousands; write it without a thousands mark")
        cell = cell.replace("," if decimal_mark == "." else ".", "")
    return number(cell)


def _entries(
    file: str, table: list[tuple[int, dict[str, str], list[str]]], layout: tuple[str, ...], delimiter: str
) -> list[Entry]:
    mark = _decimal_mark([cells[key] for _, cells, _ in table for key in layout], delimiter)
    entries: dict[tuple[str, str], Entry] = {}
    for line, cells, row in table:
        if _header(row) if cells[layout[0]][:1].isalpha() else row[0].startswith("#") and len(row) == 1:
            continue  # a comment, or the header again where files were joined
        name, part = cells["image"], cells.get("part", "")
        part = part_named(part) or part.lower()
        entry = entries.setdefault((name, part), Entry("csv", file, line, name or None, part=part))
        # Beside corners, width and height are the image's in some tools and the box's in others.
        keys = ("width", "height") if layout == _CORNERS and "image_width" not in cells else ()
        try:
            if not name:
                raise ValueError("the row names no image")
            if cells["beyond"]:
                raise ValueError("the row has more cells than the header; quote those that hold a separator")
            if not any(cells[key] for key in layout):
                continue  # an image with no objects
            box = _mark(cells, [_number(cells[key], mark) for key in layout], layout, line)
        except ValueError as error:
            entry.complain(line, error)
            continue
        entry.marks.append(box)
        size = stated_size(*(cells.get(key) for key in keys or ("image_width", "image_height")))
        if size and not (keys and abs(size[0] - box.width) <= 1 and abs(size[1] - box.height) <= 1):
            entry.size = size if min(size) >= 8 else None
    boxes = [box for entry in entries.values() for box in entry.marks]
    if all(abs(value) <= 1.5 for box in boxes for value in (box.x, box.y, box.width, box.height)):
        for entry in entries.values():
            entry.fractions = True
    return list(entries.values())


def _mark(cells: dict[str, str], values: list[float], layout: tuple[str, ...], line: int) -> Mark:
    ignore = any(flag(cells.get(key)) for key in ("ignore", "difficult", "crowd"))
    label = "" if ignore and not cells.get("label") else label_name(cells.get("label", DEFAULT_LABEL))
    if layout == _CORNERS:
        return Mark.around(label, values, ignore, line)
    x, y, width, height = values
    if layout[0] == "centre_x":
        x, y = x - width / 2, y - height / 2
    return Mark(label, x, y, width, height, ignore, line)
