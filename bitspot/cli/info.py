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
    """Describe a model: its labels, tables and codes, and what training chose and why."""
    from bitspot.detector import load

    facts = load(model).info()
    if as_json:
        print(json.dumps(facts))
        return
    steps = ("", "; every second level", "; every third level")[facts["level_stride"] - 1]
    rows = [
        ("labels", str(len(facts["labels"]))),
        *((f"  {name}", _label(name, facts)) for name in facts["labels"]),
        ("tables", f"{facts['table_bytes']:,} bytes"),
        *((f"  {t['label'] or f'view {n}'}", _table(t)) for n, t in enumerate(facts["tables"], 1)),
        ("codes", ", ".join(code["name"] for code in facts["codes"])),
        *(
            ("  colour", ", ".join(map(_colour_test, code["tests"])))
            for code in facts["codes"]
            if "tests" in code
        ),
        ("second look", _look(facts["second_look"]) if facts["second_look"] else "none"),
        ("default sizes", f"from {facts['min_size']} px{steps}"),
        *_outline("training", facts["training"] or "not recorded"),
    ]
    width = min(max(len(name) for name, _ in rows), 40)
    for name, value in rows:
        results.print(printable(f"{name:{width}}  {value}").rstrip())


def _label(name: str, facts: dict[str, Any]) -> str:
    if not facts["thresholds"]:
        return "not calibrated"
    grey = f", or {facts['grey_thresholds'][name]:,} in grey frames" if facts["grey_thresholds"] else ""
    return f"default threshold {facts['thresholds'][name]:,}{grey}"


def _table(table: dict[str, Any]) -> str:
    usual = "; favours widths of {} to {} px".format(*table["usual_sizes"]) if table["usual_sizes"] else ""
    window = "{}×{} cells".format(*table["window"])
    votes = f"{table['floor']:,} of {table['cells']:,} votes"
    return f"{window}, from {table['min_size']} px; a hit needs {votes}{usual}"


def _colour_test(test: tuple[int, int, int, int]) -> str:
    *weights, threshold = test
    terms = "".join(f"{weight:+}{channel}" for weight, channel in zip(weights, "RGB", strict=True) if weight)
    return f"{terms.removeprefix('+') or 0} > {threshold}"


def _look(look: dict[str, Any]) -> str:
    return "{bytes:,} bytes; up to {looks} looks at {candidates:,} candidates per 640×480".format(**look)


def _outline(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    name = "  " * depth + (name.replace("_", " ") or "nothing")  # as in a confusion table
    if isinstance(value, dict) and value.keys() == {"value", "reason"}:
        yield name, f"{_plain(value['value'])}: {value['reason']}"
    elif isinstance(value, dict) and depth > 2 and not any(isinstance(part, dict) for part in value.values()):
        yield name, _plain(value)
    elif isinstance(value, dict):
        yield name, ""
        for key, part in value.items():
            yield from _outline(key, part, depth + 1)
    else:
        yield name, _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            f"{key.replace('_', ' ') or 'nothing'} {_plain(part)}" for key, part in value.items()
        )
    if isinstance(value, list):
        return ", ".join(map(_plain, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
