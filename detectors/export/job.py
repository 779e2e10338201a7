"""What every target is given, what it gives back, and the helpers that they share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from bitspot.detectors.levels import Sizes
from bitspot.detectors.model import Model

MAX_NAME = 64
MAX_SIDE = 2000  # of a frame
MAX_SCORE = 2**31 - 1
MARK = "Written by `bitspot export`, and replaced by the next one."


@dataclass(frozen=True)
class Job:
    model: Model
    name: str  # from `plain_name`
    sizes: Sizes  # from `size_range`
    thresholds: tuple[int, ...]  # each label's lowest score
    grey_thresholds: tuple[int, ...]  # the same, in frames with no colour
    frame: tuple[int, int]  # width and height; it holds the smallest object


@dataclass(frozen=True)
class Bundle:
    """Files by their place in the folder, such as "src/bitspot.h"."""

    files: Mapping[str, str | bytes]
    main: str  # the file to start from
    examples: Mapping[str, str | bytes] = field(default_factory=dict)  # users edit these, so they are kept
    summary: Mapping[str, str] = field(default_factory=dict)  # lines for the user, by a one-word heading
    memory: Mapping[str, int] = field(default_factory=dict)  # the `_bytes` fields of `bitspot.export.Export`


def plain_name(name: str) -> str:
    """Make part of an identifier from any text. Letters outside ASCII become their code points."""
    spelled = "".join(f"u{ord(c):x}" if c.isalnum() and not c.isascii() else c for c in name.lower())
    return "_".join(re.findall("[a-z0-9]+", spelled))[:MAX_NAME].rstrip("_") or "unnamed"


def renderer(folder: Path, filters: Mapping[str, Callable[..., str]], **values: Any) -> Callable[[str], str]:
    """Return a function that fills in the template `folder`/NAME.jinja with `values` and `mark`."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(filters)
    return lambda name: templates.get_template(f"{name}.jinja").render(values, mark=MARK)
