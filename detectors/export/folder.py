"""The exported folder: one layout that is a CMake target, an Arduino library and an ESP-IDF component."""

import re
import textwrap
from pathlib import Path

import jinja2
import numpy as np
from bitspot.detectors.export.layout import Layout
from bitspot.detectors.files import write_atomically

MAX_NAME = 64
_HERE = Path(__file__).parent
_MARK = "Written by `bitspot export`, and replaced by the next one."


def c_name(name: str) -> str:
    """Make part of a C identifier from any text. Letters outside ASCII become their code points."""
    spelled = "".join(f"u{ord(c):x}" if c.isalnum() and not c.isascii() else c for c in name.lower())
    return "_".join(re.findall("[a-z0-9]+", spelled))[:MAX_NAME].rstrip("_") or "unnamed"


def _c_string(text: bytes) -> str:
    # Octal escapes end after three digits, where hexadecimal ones would swallow the next letter.
    plain = re.sub(rb"[^A-Za-z0-9 _.-]", lambda match: b"\\%03o" % match[0][0], text)
    return f'"{plain.decode()}"'


def _c_numbers(numbers: np.ndarray) -> str:
    spelling = "0x{:08x}," if numbers.itemsize == 4 else "{},"
    return textwrap.fill(" ".join(map(spelling.format, numbers.flat)), 100, subsequent_indent="    ")


def write_folder(
    folder: Path, layout: Layout, name: str, sizes: tuple[int, int], frame: tuple[int, int]
) -> None:
    """Add a model to a folder. `name` comes from `c_name`, and `frame` is the examples' width and height.

    Examples that exist are kept, since users edit them. Other files are replaced only if exported.
    """
    loader = jinja2.FileSystemLoader(_HERE / "templates")
    templates = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters.update(c_string=_c_string, c_numbers=_c_numbers)

    def render(template: str) -> str:
        values = {"layout": layout, "name": name, "sizes": sizes, "frame": frame, "mark": _MARK}
        return templates.get_template(f"{template}.jinja").render(values)

    files = {
        folder / "src" / path.name: f"/* {_MARK} */\n{path.read_text('utf-8')}"
        for path in (_HERE / "runtime").glob("*.[ch]")
    }
    files |= {folder / "src" / f"bitspot_{name}_{part}": render(part) for part in ("model.h", "model.c")}
    files |= {folder / part: render(part) for part in ("CMakeLists.txt", "library.properties")}
    for path in files:
        if path.exists() and _MARK.encode() not in path.read_bytes()[:200]:
            raise ValueError(f"{path} was not written by an export; move it, or choose another folder")
    examples = {f"{name}_pgm.c": "pgm.c", f"{name}_sketch/{name}_sketch.ino": "sketch.ino"}
    for place, template in examples.items():
        if not (path := folder / "examples" / place).exists():
            files[path] = render(template)
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        write_atomically(path, text.encode())
