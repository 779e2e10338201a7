"""Reading label files, and the values in them."""

import math
import os
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path

from bitspot.datasets.records import LabelError

MAX_LABEL_BYTES = 512 << 20  # COCO's instances_train2017.json fits
MAX_LABEL_LENGTH = 200
_TRUE = {"1", "1.0", "1,0", "true", "yes", "y", "x"}
_FALSE = {"", "0", "0.0", "0,0", "false", "no", "n", "none", "unspecified"}


def read_bytes(file: str, limit: int = MAX_LABEL_BYTES) -> bytes:
    if (size := os.path.getsize(file)) > limit:
        raise LabelError(file, None, f"{size:,} bytes is past the limit of {limit >> 20} MiB for this file")
    return Path(file).read_bytes()


def read_text(file: str, limit: int = MAX_LABEL_BYTES) -> str:
    try:
        return read_bytes(file, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LabelError(file, line, "not UTF-8 text; save it as UTF-8") from error


def read_lines(file: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, without blank ones and # comments."""
    for line, text in enumerate(read_text(file).splitlines(), 1):
        if (text := text.strip()) and text[0] != "#":
            yield line, text


def number(value: object) -> float:
    """A finite number, from a number or from text with a decimal point or comma."""
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not -1e12 < result < 1e12:
        raise ValueError(
            "a number is missing" if value in (None, "") else f"{reprlib.repr(value)} is not a usable number"
        )
    return result


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """An image's size by its label file. Tools write 0, or nothing, where they do not know it."""
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if min(size) >= 1 else None


def flag(value: object) -> bool:
    if value is None or isinstance(value, int | float):
        return bool(value)
    word = value.strip().lower() if isinstance(value, str) else None
    if word not in _TRUE and word not in _FALSE:
        raise ValueError(f"the ignore flag is {reprlib.repr(value)}, not 0 or 1")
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
