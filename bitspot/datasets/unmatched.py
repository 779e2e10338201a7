"""Files that match no format: whether they were meant as labels, and what to say about them."""

import re

from bitspot.datasets.fields import is_number
from bitspot.datasets.formats import TABLES, TEXT
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.parts import part_exactly
from bitspot.datasets.tree import stem
from bitspot.images import is_image_name

_TELLTALE = re.compile(
    r'"(images|annotations?|categories|shapes|bbox|boundingBoxes|regions|classTitle|original_width)"\s*:'
    r"|<(annotations?|dataset)\b",
    re.IGNORECASE,
)
NO_HEADER = (
    "no header row names the columns; add one such as image,label,xmin,ymin,xmax,ymax "
    "or image,label,x,y,width,height"
)


def is_placed_like_labels(file: LabelFile) -> bool:
    name = stem(file.path).lower()
    return bool(
        part_exactly(name) or name in ("annotations", "_annotations", "labels") or file.tree.twins(file.path)
    )


def looks_like_labels(file: LabelFile) -> bool:
    """Of a file that cannot be parsed."""
    try:
        return file.suffix == ".labels" or bool(_TELLTALE.search(file.start)) or is_placed_like_labels(file)
    except OSError:  # nothing shows that it is not
        return True


def is_scan_results(file: LabelFile) -> bool:
    """`bitspot scan --json` writes an object a line."""
    try:
        return bool(re.match(r'\s*\{"image":[^\n]*"score":', file.start))
    except OSError:
        return False


def has_boxes(file: LabelFile, row: int = 0) -> bool:
    """Whether a row holds an image's name and four numbers."""
    cells = re.split(r"[,;\t ]+", "".join(file.head[row : row + 1])) if file.suffix in TEXT + TABLES else []
    return any(is_image_name(cell.strip('"')) for cell in cells) and sum(map(is_number, cells)) >= 4


def why_unknown(file: LabelFile) -> tuple[int | None, str]:
    if file.suffix in TABLES or has_boxes(file):
        return 1, NO_HEADER
    if file.suffix == ".txt" and any(sum(map(is_number, words)) >= 4 for words in file.head_words):
        return 1, "the rows match no format; YOLO's are a class and four fractions of the image, not pixels"
    return None, "it matches no label format that bitspot reads"
