"""Add a bundle to a folder, whole or not at all, without replacing a user's file or another model."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from bitspot.detectors.export.job import MARK, Bundle, Job
from bitspot.detectors.files import write_together
from bitspot.detectors.modelfile import to_bytes

# Where each model came from, and a digest of each file, since a binary file cannot carry the mark.
RECORD = ".bitspot-export.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _read_record(path: Path) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {"models": {}, "files": {}}
    try:
        record = json.loads(path.read_bytes())
        models = {name: [origin, digest] for name, (origin, digest) in record["models"].items()}
        return {"models": models, "files": dict(record["files"])}
    except (ValueError, TypeError, LookupError, AttributeError):
        raise ValueError(f"{path} is damaged; delete it, or choose another folder") from None


def _relative(source: Path, folder: Path) -> str:
    """A project that is moved, or checked out elsewhere, keeps its relative paths."""
    source, folder = source.resolve(), folder.resolve()
    return Path(os.path.relpath(source, folder) if source.drive == folder.drive else source).as_posix()


def write_folder(folder: Path, job: Job, bundle: Bundle, source: Path | str, named: bool) -> None:
    """`source` is the model's file, or else a description. `named` says that the user chose `job.name`.

    A model takes the place of one with its name if that name was chosen, or if both have the same source.
    """
    record = _read_record(folder / RECORD)
    origin = _relative(source, folder) if isinstance(source, Path) else source
    model = _digest(to_bytes(job.model))
    earlier_origin, earlier_model = record["models"].get(job.name, (origin, model))
    if not named and earlier_origin != origin and earlier_model != model and (folder / bundle.main).exists():
        raise ValueError(
            f"{folder} already holds another model named {job.name}, from {earlier_origin}; "
            f"give this one its own --name, or --name {job.name} to replace that one"
        )
    files = {place: text for place, text in bundle.examples.items() if not (folder / place).exists()}
    files |= bundle.files
    contents = {place: text.encode() if isinstance(text, str) else text for place, text in files.items()}
    for place in bundle.files:
        if (path := folder / place).exists():
            content = path.read_bytes()
            if MARK.encode() not in content[:200] and _digest(content) != record["files"].get(place):
                raise ValueError(f"{path} was not written by an export; move it, or choose another folder")
        record["files"][place] = _digest(contents[place])
    record["models"][job.name] = [origin, model]
    contents[RECORD] = (json.dumps(record, indent=1, sort_keys=True) + "\n").encode()
    write_together({folder / place: content for place, content in contents.items()})
