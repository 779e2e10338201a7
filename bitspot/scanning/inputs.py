"""From what users type to a list of things to scan, each with output names of its own."""

import glob
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from bitspot.images import is_image_name, list_files

VIDEO_SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".avi",
    ".mkv",
    ".webm",
    ".mpg",
    ".mpeg",
    ".mts",
    ".wmv",
    ".flv",
    ".ogv",
)
_OUR_OUTPUT = re.compile(r"\.(boxes|heat)\.(png|jpg|mp4)$")


class Source(NamedTuple):
    name: str  # as the user gave it, and as results give it
    place: str | int  # an absolute path, which a cluster's workers can open too, or a camera's number
    problem: str | None = None  # why there is nothing to scan
    drawing: Path | None = None
    heatmap: Path | None = None

    @property
    def is_camera(self) -> bool:
        return isinstance(self.place, int)

    @property
    def is_video(self) -> bool:
        return self.is_camera or (_is_video_name(self.name) and not self.problem)


def _is_video_name(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def find_sources(inputs: Iterable[str], output_folders: Sequence[Path] = ()) -> list[Source]:
    """Expand folders and patterns. A file that is named twice is scanned once."""
    outputs = tuple(os.path.join(os.path.abspath(folder), "") for folder in output_folders)
    sources: dict[str, Source] = {}
    for given in inputs:
        try:
            names, problem = _expand(os.path.expanduser(given), outputs), None
        except OSError as error:
            names, problem = [given], f"{error.filename}: {error.strerror}"
        except ValueError as error:
            names, problem = [given], str(error)
        for name in names:
            place = os.path.abspath(name)
            sources.setdefault(place, Source(name, place, problem))
    return list(sources.values())


def _expand(given: str, outputs: tuple[str, ...]) -> list[str]:
    if os.path.isfile(given):
        return [given]
    # Windows shells leave patterns to the program. A name that exists is never a pattern.
    matches = [given] if os.path.exists(given) else sorted(glob.glob(given, recursive=True))
    if not matches:
        raise ValueError(f"{given}: {'nothing matches' if '*' in given else 'no such file or folder'}")
    names = [
        name
        for match in matches
        for name in (list_files(match) if os.path.isdir(match) else filter(os.path.isfile, [match]))
        if is_image_name(name) or _is_video_name(name)
        if not (_OUR_OUTPUT.search(name) and os.path.abspath(name).startswith(outputs))
    ]
    if not names:
        raise ValueError(f"{given}: no image or video files there")
    return names


def name_outputs(sources: list[Source], draw: Path | None, heatmap: Path | None) -> list[Source]:
    """Mirror the inputs' folders in the output folders, and number any name that is taken."""
    if draw is None and heatmap is None:
        return sources
    for folder in filter(None, (draw, heatmap)):
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file; the pictures need a folder")
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise ValueError(f"{folder}: cannot write in this folder")
    files = [Path(source.place) for source in sources if isinstance(source.place, str) and not source.problem]
    shared = max(1, _shared_folders(files))
    inputs, uses, taken = set(map(_identity, files)), Counter[str](), set[str]()

    def claim(folder: Path | None, stem: str, ending: str, keep_old: bool) -> Path | None:
        while folder is not None:
            uses[_folded(stem + ending)] += 1
            number = uses[_folded(stem + ending)]
            name = f"{stem}-{number}{ending}" if number > 1 else stem + ending
            path = folder.absolute() / name
            if _folded(name) not in taken and not (path.exists() and (keep_old or _identity(path) in inputs)):
                taken.add(_folded(name))
                return path
        return None

    def named(source: Source) -> Source:
        if source.problem:
            return source
        file = (
            Path(f"camera-{source.place}")
            if source.is_camera
            else Path(*Path(str(source.place)).parts[shared:])
        )
        suffix = ".mp4" if source.is_video else ".jpg" if file.suffix.lower() in (".jpg", ".jpeg") else ".png"
        stem, keep_old = str(file.with_suffix("")), source.is_camera  # a recording cannot be made again
        return source._replace(
            drawing=claim(draw, stem, f".boxes{suffix}", keep_old),
            heatmap=claim(heatmap, stem, f".heat{suffix}", keep_old),
        )

    return list(map(named, sources))


def _shared_folders(files: list[Path]) -> int:
    levels = zip(*{file.parent.parts for file in files}, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _folded(name: str) -> str:
    """Some file systems ignore letter case and how accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()
