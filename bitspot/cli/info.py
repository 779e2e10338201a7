"""`bitspot info`."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from bitspot.cli.console import results
from bitspot.scanning import printable


def info(
    model: Annotated[str, typer.Argument(help="A shipped name or a model file.")] = "eye",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a model: its labels, tables, codes, threshold and training."""
    from bitspot.detector import load

    facts = load(model).info()
    if as_json:
        print(json.dumps(facts))
        return
    threshold = facts["threshold"]
    rows = [
        ("labels", ", ".join(facts["labels"])),
        ("window", "{}×{} cells".format(*facts["window"])),
        ("table bytes", f"{facts['table_bytes']:,}"),
        *((f"  {t['label']}", _table(t)) for t in facts["tables"]),
        ("codes", ", ".join(code["name"] for code in facts["codes"])),
        ("default sizes", f"from {facts['min_size']} px"),
        ("default threshold", "not calibrated" if threshold is None else f"{threshold:,}"),
        *_outline("training", facts["training"] or "not recorded"),
    ]
    width = min(max(len(name) for name, _ in rows), 40)
    for name, value in rows:
        results.print(printable(f"{name:{width}}  {value}").rstrip())


def _table(table: dict[str, Any]) -> str:
    usual = "; favours widths of {} to {} px".format(*table["usual_sizes"]) if table["usual_sizes"] else ""
    return f"{table['cells']:,} cells; a hit needs {table['floor']:,} votes{usual}"


def _outline(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    name = "  " * depth + name.replace("_", " ")
    if isinstance(value, dict):
        yield name, ""
        for key, part in value.items():
            yield from _outline(key, part, depth + 1)
    else:
        yield name, _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
