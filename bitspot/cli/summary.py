"""What a training run achieved, and what would improve it."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_ENOUGH_OBJECTS = 200
_ENOUGH_HELD_OUT = 30


def training_summary(info: dict[str, Any], path: Path, seconds: float) -> str:
    training, (width, height) = info["training"], info["window"]
    quality, codes = training["validation"], ", ".join(code["name"] for code in info["codes"])
    recall = acceptance = "not measured: too few photos to hold any out"
    if quality["objects"]:
        recall = (
            f"{quality['recall']:.3f} of {quality['objects']:,} held-out objects, at 0.1 false alarms a frame"
        )
        acceptance = "not measured: under 90% of the objects give a hit"
    if quality["false_acceptance"] is not None:
        acceptance = f"{100 * quality['false_acceptance']:.2g}% of probes, at 90% recall"
    photos = "--sample" if training["data"] == "generated" else "YOUR_PHOTOS"
    command = ["bitspot", "scan", photos, "--model", str(path), "--draw", "found"]
    rows = [
        ("Model", f"{path}, trained in {seconds:.0f} s and {training['generations']:,} generations"),
        ("Labels", ", ".join(info["labels"])),
        ("Tables", f"{info['table_bytes']:,} bytes: {width}x{height} cells, codes {codes}"),
        ("Smallest object", f"{info['min_size']} px, unless a scan sets --min-size"),
        ("Mirrored", ", ".join(training["mirrored"]) or "no"),
        ("Validation recall", recall),
        ("False acceptance", acceptance),
        *(("Note", note) for note in _advice(training, info["tables"])),
        ("Next", subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)),
    ]
    return "\n".join(f"{name:<18} {value}" for name, value in rows)


def _advice(training: dict[str, Any], tables: list[dict[str, Any]]) -> Iterator[str]:
    from bitspot.ga.targets import ONE_CAMERA

    quality, recipe = training["validation"], training["recipe"]
    if training["data"] == "generated":
        yield "Trained and validated on generated faces; real photos will differ. --data trains on yours."
    if training["augment"] < ONE_CAMERA and "augment" not in recipe:
        yield "The photos are all lit alike, and the model expects that. For any light, use --augment 1."
    if tables[0]["usual_sizes"]:
        sizes = ", ".join("{} to {} px".format(*table["usual_sizes"]) for table in tables)
        yield f"Objects score best at their usual widths, {sizes}. For other distances, use --any-size."
    if training["stopped_early"]:
        yield "Stopped early. The same command with --resume carries on."
    if training["objects"] < _ENOUGH_OBJECTS:
        yield f"Labelled objects: only {training['objects']}. A few hundred varied ones would help most."
    if 0 < quality["objects"] < _ENOUGH_HELD_OUT:
        yield "So few held-out objects give only a rough recall."
    if training["crops_only"]:
        yield "Trained and calibrated on crops alone. Whole scenes as --backgrounds would help."
    if training["calibrated_on_generated"]:
        yield "Too few held-out scenes, so false alarms were calibrated on generated ones. Add --backgrounds."
    if quality["objects"] and quality["recall"] < 0.7:
        yield "Recall is low. Check that every object is labelled (`bitspot data`), or try a larger --size."
        if len(tables) > 1 and training["data"] != "generated":
            yield "Labels share one threshold, so a poor one hurts the rest. Train each alone with --label."
    if recipe["evolve_codes"] and not training["evolved_codes"]:
        yield "Evolved codes did no better on the validation photos, so the named ones were kept."
