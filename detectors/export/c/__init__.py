"""A model as constant C data, beside the C99 runtime in `runtime/`.

The one folder is a CMake target, an Arduino library and an ESP-IDF component.
"""

import re
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from bitspot.detectors.export.boards import board_examples
from bitspot.detectors.export.c.layout import STACK_BYTES, Layout, lay_out
from bitspot.detectors.export.job import MARK, Bundle, Job, renderer
from bitspot.detectors.levels import scanned_sizes

_HERE = Path(__file__).parent


def _c_string(text: bytes) -> str:
    # Octal escapes end after three digits, where hexadecimal ones would swallow the next letter.
    plain = re.sub(rb"[^A-Za-z0-9 _.-]", lambda match: b"\\%03o" % match[0][0], text)
    return f'"{plain.decode()}"'


def _c_numbers(numbers: np.ndarray) -> str:
    spelling = "0x{:08x}," if numbers.itemsize == 4 else "{},"
    return textwrap.fill(" ".join(map(spelling.format, numbers.flat)), 100, subsequent_indent="    ")


def _c_structs(rows: Sequence[Sequence[int]]) -> str:
    spelling = "0x{:08x}" if isinstance(rows, np.ndarray) else "{}"
    structs = " ".join("{" + ",".join(map(spelling.format, row)) + "}," for row in rows)
    return textwrap.fill(structs, 100, subsequent_indent="    ")


def _templates(job: Job, layout: Layout) -> Callable[[str], str]:
    filters: dict[str, Callable[..., str]] = {
        "c_string": _c_string,
        "c_numbers": _c_numbers,
        "c_structs": _c_structs,
    }
    values = {
        "layout": layout,
        "name": job.name,
        "sizes": scanned_sizes(job.model, job.sizes),
        "frame": job.frame,
    }
    return renderer(_HERE / "templates", filters, **values)


def sources(job: Job, layout: Layout | None = None) -> dict[str, str]:
    """Return the runtime and the model as C files by name, for any target that compiles them."""
    fill = _templates(job, layout or lay_out(job))
    runtime = sorted((_HERE / "runtime").glob("*.[ch]"))
    files = {path.name: f"/* {MARK} */\n{path.read_text('utf-8')}" for path in runtime}
    return files | {f"bitspot_{job.name}_{part}": fill(part) for part in ("model.h", "model.c")}


def render(job: Job) -> Bundle:
    layout, name = lay_out(job), job.name
    fill = _templates(job, layout)
    files = {f"src/{file}": text for file, text in sources(job, layout).items()}
    files |= {part: fill(part) for part in ("CMakeLists.txt", "library.properties")}
    examples = {f"examples/{name}_pgm.c": fill("pgm.c"), **board_examples(job)}
    (width, height), model, work = job.frame, layout.flash_bytes, layout.work_bytes(*job.frame)
    runtime, stack = layout.runtime_bytes, STACK_BYTES
    summary = {
        "flash": f"{model + runtime:,} bytes: {model:,} for the model, "
        f"and about {runtime:,} for the runtime on a Cortex-M4",
        "RAM": f"{work + stack:,} bytes besides a {width}x{height} frame: "
        f"{work:,} for the work buffer, and about {stack:,} of stack",
    }
    memory = {"model_bytes": model, "work_bytes": work, "runtime_bytes": runtime, "stack_bytes": stack}
    return Bundle(files, f"src/bitspot_{name}_model.h", examples, summary, memory)
