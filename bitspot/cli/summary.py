"""What a training run achieved, and what would improve it."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.cells import cell_len, set_cell_size

from bitspot.scanning import printable

_ENOUGH_OBJECTS = 200
_ENOUGH_HELD_OUT = 30
_FIGURES = {"recall": "recall", "precision": "precision", "f1": "F1", "ap50": "AP50"}


def training_summary(info: dict[str, Any], path: Path, seconds: float) -> str:
    training = info["training"]
    quality, measured = training["validation"], not training["validated_on_duplicates"]
    photos = "--sample" if training["data"] == "generated" else "YOUR_PHOTOS"
    command = ["bitspot", "scan", photos, "--model", str(path), "--draw", "found"]
    rows = [
        ("Model", f"{path}, {path.stat().st_size:,} bytes, trained in {seconds:.0f} s"),
        ("Tables", f"{len(info['tables'])}, of {info['table_bytes']:,} bytes in all"),
        *_headed("Chosen", _choices(training["plan"], info["labels"])),
        ("Smallest object", f"{info['min_size']} px, unless a scan sets --min-size"),
        *([("Mirrored", ", ".join(training["mirrored"]) or "no")] if "mirrored" in training else []),
        *_overall(quality, measured),
        *_headed("Labels", _label_table(quality["labels"], measured)),
        *_headed("Confusion", _confusion_table(quality) if measured else []),
        *(("Note", note) for note in _advice(training, info["tables"])),
        ("Next", subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)),
    ]
    return "\n".join(printable(f"{name:<18} {value}") for name, value in rows)


def _headed(name: str, lines: Sequence[str]) -> list[tuple[str, str]]:
    return [("" if number else name, line) for number, line in enumerate(lines)]


def _choices(plan: dict[str, dict[str, Any]], labels: Sequence[str]) -> list[str]:
    """The values, wrapped. The reasons, and all but the window of each of several labels, are left out."""
    lines, endings = [""], tuple(f" of {label}" for label in labels)
    for name, entry in plan.items():
        if name.startswith("window") or not name.endswith(endings):
            choice = f"{name} {_plain(entry['value'])}; "
            if len(lines[-1] + choice) > 90:
                lines.append("")
            lines[-1] += choice
    lines[-1] += "`bitspot info` says why"
    return [line.rstrip() for line in lines if line]


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        is_size = len(value) == 2 and all(isinstance(part, int) for part in value)
        return ("x" if is_size else ",").join(map(_plain, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _overall(quality: dict[str, Any], measured: bool) -> Iterator[tuple[str, str]]:
    if not measured:
        yield "Validation recall", "not measured: the photos are near-duplicates of too few scenes"
    elif not quality["objects"]:
        yield "Validation recall", "not measured: too few photos to hold any out"
    else:
        found = sum(one["objects"] * one.get("recall", 0) for one in quality["labels"].values())
        yield (
            "Validation recall",
            f"{found / quality['objects']:.3f} of {quality['objects']:,} held-out objects; "
            f"{quality['recall']:.3f} at 0.1 false alarms per frame",
        )
        if quality.get("false_acceptance") is not None:
            yield "False acceptance", f"{100 * quality['false_acceptance']:.2g}% of probes, at 90% recall"


def _label_table(labels: dict[str, dict[str, Any]], measured: bool) -> list[str]:
    rows = [["", "threshold", "false alarms per frame", "held out", *_FIGURES.values()]]
    for name, figures in labels.items():
        shares = (f"{figures[key]:.3f}" if measured and key in figures else "-" for key in _FIGURES)
        false = f"{figures['false_alarms']:g}" if figures["false_alarms"] >= 0.001 else "under 0.001"
        rows.append([name, f"{figures['threshold']:,}", false, f"{figures['objects']:,}", *shares])
    return _aligned(rows)


def _confusion_table(quality: dict[str, Any]) -> list[str]:
    names, confusion = list(quality["labels"]), quality["confusion"]
    if len(names) < 2 or not quality["objects"]:
        return []
    short = sum(map(len, names)) <= 60  # longer names are numbered
    heads = names if short else [str(number) for number in range(1, len(names) + 1)]
    titles = names if short else [f"{head} {name}" for head, name in zip(heads, names, strict=True)]
    rows = [["found as:", *heads, "missed"]]
    for title, true in zip([*titles, "no object"], [*names, ""], strict=True):
        rows.append([title, *(str(confusion[true].get(said, ".")) for said in [*names, ""])])
    return _aligned(rows)


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([set_cell_size(name, first), *map(str.rjust, cells, widths)]) for name, *cells in rows]


def _advice(training: dict[str, Any], tables: list[dict[str, Any]]) -> Iterator[str]:
    quality, labels = training["validation"], training["validation"]["labels"]
    measured = quality["objects"] and not training["validated_on_duplicates"]
    if training["data"] == "generated":
        yield "Trained and validated on generated faces; real photos will differ. --data trains on yours."
    if sizes := [table["usual_sizes"] for table in tables if table["usual_sizes"]]:
        widths = ", ".join(f"{low} to {high} px" for low, high in sizes)
        yield f"Objects score best at their usual widths, {widths}."
    if training["stopped_early"]:
        yield "Stopped early. The same command with --resume carries on."
    if training["validated_on_pasted"]:
        yield "These figures are of pasted scenes; real photos will differ."
        yield "Next, add --backgrounds of the real place, or correct `scan --save-labels` and retrain."
        return
    if training["objects"] < _ENOUGH_OBJECTS:
        yield f"Labelled objects: only {training['objects']}. A few hundred varied ones would help most."
    if training["scenes"] < 0.9 * training["photos"]:
        yield (
            f"The {training['photos']:,} photos are near-duplicates of {training['scenes']:,} scenes, "
            "so whole scenes were held out."
        )
    if training["validated_on_duplicates"] or 0 < training["held_out_scenes"] < 5:
        yield "Too few different scenes are left to measure well. Add photos of other scenes."
    elif 0 < quality["objects"] < _ENOUGH_HELD_OUT:
        yield "So few held-out objects give only a rough recall."
    if measured and (unseen := [name for name, figures in labels.items() if not figures["objects"]]):
        yield f"Too few objects to hold any out, so not measured: {', '.join(unseen)}."
    if training["crops_only"]:
        yield "Trained and calibrated on crops alone. Whole scenes as --backgrounds would help."
    if training["calibrated_on_generated"]:
        yield "Too few held-out scenes, so false alarms were calibrated on generated ones. Add --backgrounds."
    if measured and any(figures.get("f1", 1) < 0.6 for figures in labels.values()):
        yield "Some F1 is low. Check that every object is labelled (`bitspot data`), and add examples."
    if training["recipe"].get("evolve_codes") and not training.get("evolved_codes"):
        yield "Evolved codes did no better on the validation photos, so the named ones were kept."
