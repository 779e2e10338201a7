"""Names for the files that a scan writes, which replace neither an input nor each other."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from bitspot.scanning.inputs import Kind, Source, host_of

_PHOTO_SUFFIXES = (".jpg", ".jpeg", ".heic", ".heif")
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)  # no file on Windows has such a name


class Folders(NamedTuple):
    drawings: Path | None = None
    heatmaps: Path | None = None
    crops: Path | None = None
    frames: Path | None = None  # of videos, for a data set


class Task(NamedTuple):
    """A source, and where its pictures go. A file with pages has a folder for its drawing and heat map."""

    source: Source
    drawing: Path | None = None
    heatmap: Path | None = None
    crops: str | None = None  # how their names begin, in each label's folder
    frames: Path | None = None  # a folder


def plan_tasks(sources: Sequence[Source], folders: Folders) -> list[Task]:
    """Mirror the inputs' folders in the output folders, and number any name that is taken."""
    if not any(folders):
        return list(map(Task, sources))
    for folder in filter(None, folders):
        prepare(folder)
    files = [Path(source.place) for source in sources if not (source.is_live or source.problem)]
    shared = max(1, _shared_folders(files))
    inputs, uses, taken = set(map(_identity, files)), Counter[str](), set[str]()

    def free_names(stem: str, ending: str) -> Iterator[str]:
        while True:
            uses[_folded(stem + ending)] += 1
            number = uses[_folded(stem + ending)]
            name = f"{stem}-{number}{ending}" if number > 1 else stem + ending
            if _folded(name) not in taken:
                taken.add(_folded(name))
                yield name

    def claim(folder: Path | None, stem: str, ending: str, keep_old: bool) -> Path | None:
        if folder is None:
            return None
        paths = (folder.absolute() / name for name in free_names(stem, ending))
        return next(path for path in paths if not (path.exists() and (keep_old or _identity(path) in inputs)))

    def claim_crops(stem: str, keep_old: bool) -> str | None:
        if (folder := folders.crops) is None:
            return None
        names = free_names(stem, ".crop")
        return next(name for name in names if not (keep_old and any(folder.glob(f"*/{name}-*"))))

    def task(source: Source) -> Task:
        if source.problem:
            return Task(source)
        if source.is_live:
            stem = f"camera-{source.place if source.kind is Kind.CAMERA else host_of(source)}"
        else:
            stem = str(Path(*Path(source.place).parts[shared:]).with_suffix(""))
        still = ".jpg" if source.place.lower().endswith(_PHOTO_SUFFIXES) else ".png"
        suffix = ".mp4" if source.has_times else "" if source.has_frames else still
        keep_old = source.is_live  # a recording cannot be made again
        return Task(
            source,
            claim(folders.drawings, stem, f".boxes{suffix}", keep_old),
            claim(folders.heatmaps, stem, f".heat{suffix}", keep_old),
            claim_crops(stem, keep_old),
            claim(folders.frames, stem, ".frames", keep_old=True) if source.has_frames else None,
        )

    return list(map(task, sources))


def prepare(folder: Path) -> None:
    """Find out before the work starts whether its results can be saved."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; the results need a folder")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise ValueError(f"{folder}: cannot write in this folder")


def label_folders(labels: Sequence[str]) -> dict[str, str]:
    """A different folder name for each label, which is valid on every system."""
    names: dict[str, str] = {}
    for label in labels:
        name = re.sub(r"[^\w -]", "_", label)[:60].strip() or "_"
        while _DEVICE.fullmatch(name) or _folded(name) in map(_folded, names.values()):
            name += "_"
        names[label] = name
    return names


def _shared_folders(files: list[Path]) -> int:
    levels = zip(*{file.parent.parts for file in files}, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _folded(name: str) -> str:
    """Some file systems ignore letter case and how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()
