"""Where reports go, and how they are written."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bitspot.detectors.files import write_together


def inert(cell: object) -> object:
    """A spreadsheet would run a CSV cell such as "=1+1"."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell


def prepare_folder(out: str | Path, names: Sequence[str], inputs: Iterable[object]) -> Path:
    """Make the folder before the work starts, and refuse to write over an input, given alone or in a list."""
    folder = Path(out).expanduser()
    given = [item for some in inputs for item in (some if isinstance(some, list | tuple) else [some])]
    paths = {Path(item).expanduser().resolve() for item in given if isinstance(item, str | Path)}
    for name in names:
        if (folder / name).resolve() in paths:
            raise ValueError(f"the report would replace its input {folder / name}; choose another folder")
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; the reports need a folder")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_report(folder: Path, texts: Mapping[str, str]) -> None:
    """Write all the files or none, so that an old page never lies beside new figures."""
    write_together({folder / name: text.encode(errors="replace") for name, text in texts.items()})


def json_text(result: dict[str, Any]) -> str:
    return json.dumps(result, indent=1, allow_nan=False) + "\n"


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue()


def page_text(template: str, **values: Any) -> str:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bitspot.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return templates.get_template(template).render(**values)
