"""Reading label files, and the values in them."""

import json
import math
import os
import re
import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bitspot.datasets.records import DetectorOutput, LabelError

MAX_LABEL_BYTES = 512 << 20  # COCO's instances_train2017.json fits
MAX_LABEL_LENGTH = 200
_TRUE = {"true", "yes", "y", "x"}
_FALSE = {"", "false", "no", "n", "none", "unspecified"}


def read_bytes(file: str, limit: int = MAX_LABEL_BYTES) -> bytes:
    if (size := os.path.getsize(file)) > limit:
        raise LabelError(file, None, f"{size:,} bytes is past the limit of {limit >> 20} MiB for this file")
    return Path(file).read_bytes()


def read_text(file: str, limit: int = MAX_LABEL_BYTES) -> str:
    return decode(file, read_bytes(file, limit))


def decode(file: str, data: bytes, encoding: str | None = None, errors: str = "strict") -> str:
    """UTF-8, or what a byte-order mark says."""
    try:
        return data.decode(encoding or json.detect_encoding(data), errors)
    except UnicodeDecodeError as error:
        raise LabelError(
            file,
            data.count(b"\n", 0, error.start) + 1,
            "not UTF-8 text; its encoding is probably a legacy code page, and the file does not say which. "
            "Save it as UTF-8",
        ) from error


def unmangled(name: str, declared: str) -> str:
    """dlib and many zip programs write a name's UTF-8 bytes under the declaration of another encoding."""
    try:
        return name.encode(declared).decode()
    except UnicodeError:
        return name


def split_row(text: str) -> list[str]:
    """The values of a row. Commas separate them only where nothing else does; otherwise they are decimal."""
    words = [word.strip(',"') for word in text.replace(";", " ").split()]
    return [word.strip('"') for word in (words[0].split(",") if len(words) == 1 else words) if word]


def number(value: object) -> float:
    """A finite number, from a number or from text with a decimal point or comma."""
    try:
        result = float(value.replace(",", ".").replace("−", "-") if isinstance(value, str) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not -1e12 < result < 1e12:
        raise ValueError(
            "a number is missing" if value in (None, "") else f"{reprlib.repr(value)} is not a usable number"
        )
    return result


def is_number(value: object) -> bool:
    try:
        number(value)
    except ValueError:
        return False
    return True


def numbers(values: object) -> list[float]:
    if not isinstance(values, list):
        raise ValueError("the coordinates are not a list")
    return [number(value) for value in values]


def points(groups: object) -> list[float]:
    """x, y, x, y, ... from a list of points or of polygons."""
    flat = [value for group in groups for value in numbers(group)] if isinstance(groups, list) else []
    if not flat or len(flat) % 2:
        raise ValueError("it has neither a box nor a list of x, y points")
    return flat


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def records(value: object, name: str) -> list[dict[str, Any]]:
    value = value or []
    if not isinstance(value, list) or not all(isinstance(record, dict) for record in value):
        raise ValueError(f"'{name}' must be a list of objects")
    return value


def first_record(value: object) -> dict[str, Any]:
    return mapping(value[0]) if isinstance(value, list) and value else {}


def text_of(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def refuse_scores(file: str, line: int | None, values: Iterable[object]) -> None:
    """Labelling tools fill a score field with 1, 0 or -1. Anything else came from a detector."""
    for value in values:
        value = value.rstrip("% ") if isinstance(value, str) else value
        if value and is_number(value) and number(value) not in (1, 0, -1):
            raise DetectorOutput(file, line)


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """An image's size by its label file. Tools write 0, or nothing, where they do not know it."""
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if min(size) >= 1 else None


def flag(value: object, name: str = "the ignore flag") -> bool:
    if value is None or isinstance(value, int | float):
        return bool(value) and value != -1  # Open Images' "unknown"
    if isinstance(value, str) and value and is_number(value) and number(value) in (0, 1, -1):
        return number(value) == 1
    word = value.strip().lower() if isinstance(value, str) else None
    if word not in _TRUE and word not in _FALSE:
        raise ValueError(f"{name[:80]} is {reprlib.repr(value)}, not 0 or 1")
    return word in _TRUE


def label_name(value: object) -> str:
    name = " ".join(str(value).split()) if isinstance(value, str | int) else ""
    if not name:
        raise ValueError("the box has no label")
    if len(name) > MAX_LABEL_LENGTH:
        raise ValueError(f"the label {reprlib.repr(name)} is longer than {MAX_LABEL_LENGTH} characters")
    # Not `isprintable`, which refuses the joiners that Persian and emoji are spelled with.
    if re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name):
        raise ValueError(f"the label {reprlib.repr(name)} holds control characters")
    return name
