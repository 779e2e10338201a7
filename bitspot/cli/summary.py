"""What a training run achieved, and what would improve it."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

_ENOUGH_OBJECTS = 200
_ENOUGH_HELD_OUT = 30


def training_summary(info: dict[str, Any], path: Path, seconds: float) -> str:
    training = info["training"]
    quality, (width, height) = training["validation"], info["window"]
    recall, acceptance = quality["recall"], quality["false_acceptance"]
    measured = f"{recall or 0:.3f} of {quality['objects']:,} held-out objects, at 0.1 false alarms a frame"
    target = ["--sample"] if training["data"] == "generated" else ["YOUR_PHOTOS"]
    command = ["bitspot", "scan", *target, "--model", str(path), "--draw", "found"]
    rows = [
        ("Model", f"{path}, trained in {seconds:.0f} s and {training['generations']:,} generations"),
        ("Labels", ", ".join(info["labels"])),
        (
            "Tables",
            f"{info['table_bytes']:,} bytes: {width}x{height} cells, codes {', '.join(code['name'] for code in info['codes'])}",
        ),
        ("Mirrored", ", ".join(training["mirrored"]) or "no"),
        ("Validation recall", "not measured: too few photos to hold any out" if recall is None else measured),
        (
            "False acceptance",
            "not measured: recall never reaches 90%"
            if acceptance is None
            else f"{100 * acceptance:.2g}% of probes, at 90% recall",
        ),
        *(("Note", note) for note in _advice(training)),
        ("Next", subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)),
    ]
    return "\n".join(f"{name:<18} {value}" for name, value in rows)


def _advice(training: dict[str, Any]) -> list[str]:
    quality, recipe = training["validation"], training["recipe"]
    notes = {
        "Trained and validated on generated faces; expect less on real photos. --data trains on yours.": training[
            "data"
        ]
        == "generated",
        "The photos are all lit alike, and the model expects that. For any light, use --augment 1.": training[
            "augment"
        ]
        < 0.5
        and "augment" not in recipe,
        "Stopped early. The same command with --resume finishes the run.": training["stopped_early"],
        f"Only {training['objects']} labelled objects. A few hundred, in varied scenes, would help most.": training[
            "objects"
        ]
        < _ENOUGH_OBJECTS,
        "So few held-out objects give only a rough recall.": 0 < quality["objects"] < _ENOUGH_HELD_OUT,
        "Trained and calibrated on crops alone. Whole scenes as --backgrounds would help.": training[
            "crops_only"
        ],
        "Too little held-out background, so false alarms were calibrated on generated scenes. Add --backgrounds.": training[
            "calibrated_on_generated"
        ],
        "Recall is low. Check that every object is labelled (`bitspot data`), or try a larger --size.": quality[
            "objects"
        ]
        and quality["recall"] < 0.7,
        "Evolved codes did no better on the validation photos, so the named ones were kept.": recipe[
            "evolve_codes"
        ]
        and not training["evolved_codes"],
    }
    return [note for note, applies in notes.items() if applies]
