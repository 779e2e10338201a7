"""From what users type to a list of things to scan, and from each of those to its frames."""

import glob
import os
import re
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from bitspot.headers import headers
from bitspot.images import Frame, is_image_name, list_files, read_pages

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".f4v"}
    | {".ogv", ".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".mxf", ".dv", ".dav"}
    | {".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".y4m", ".ivf"}
)
_MAY_HOLD_SEVERAL = (".tif", ".tiff", ".gif", ".png", ".apng", ".webp", ".avif", ".heic", ".heif", ".hif")
_ADDRESS = re.compile(r"(rtsps?|rtmps?|https?)://", re.IGNORECASE)
_OUR_OUTPUT = re.compile(r"\.((boxes|heat)([/\\]\d+)?|crop-[-\d]+|frame-\d+)\.(png|jpg|mp4)$")


class Kind(Enum):
    IMAGE = auto()
    PAGES = auto()
    ANIMATION = auto()
    VIDEO = auto()
    STREAM = auto()
    CAMERA = auto()


class Source(NamedTuple):
    name: str  # as the user gave it, but for a password, and as results give it
    place: str  # an absolute path, which a cluster's workers can open too; an address; or a camera's number
    kind: Kind = Kind.IMAGE
    problem: str | None = None  # why there is nothing to scan

    @property
    def is_live(self) -> bool:
        return self.kind in (Kind.STREAM, Kind.CAMERA)

    @property
    def has_frames(self) -> bool:
        return self.kind is not Kind.IMAGE

    @property
    def has_times(self) -> bool:
        return self.kind not in (Kind.IMAGE, Kind.PAGES)

    def frames(self, threads: int = 1) -> Generator[Frame, None, None]:
        if self.kind in (Kind.IMAGE, Kind.PAGES, Kind.ANIMATION):
            yield from read_pages(self.place, colour=True)
            return
        from bitspot.scanning import video  # photos need not wait for FFmpeg to load

        if self.kind is Kind.CAMERA:
            yield from video.camera_frames(int(self.place))
        else:
            yield from video.video_frames(self.place, self.is_live, threads)


def source_of(given: str | Path | int) -> Source:
    """One file, one address or one camera."""
    if isinstance(given, int):
        return Source(f"camera {given}", str(given), Kind.CAMERA)
    name = str(given)
    if _ADDRESS.match(name):
        # Cameras take a password before the host, or in the query.
        scheme, rest = name.split("://", 1)
        shown = re.sub(
            r"(?i)((?:pass|pwd|token|key|auth|secret)\w*=)[^&]*", r"\1...", rest.rpartition("@")[2]
        )
        return Source(f"{scheme}://{shown}", f"{scheme.lower()}://{rest}", Kind.STREAM)
    return Source(name, os.path.abspath(name), _kind_of(name))


def read_video(video: str | Path | int) -> Generator[Frame, None, None]:
    """Yield the frames of a video, an animation, a file with pages, a camera's address or its number."""
    source = source_of(os.path.expanduser(video) if not isinstance(video, int) else video)
    try:
        yield from source.frames()
    except ValueError as error:
        raise ValueError(about(source, str(error))) from None


def about(source: Source, detail: str) -> str:
    return f"{source.name}: {detail.removeprefix(f'{source.place}: ')}"


def host_of(source: Source) -> str:
    return re.sub(r"[^\w.-]+", "-", urlsplit(source.name.replace("[", "").replace("]", "")).netloc)


def _suffix(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def _kind_of(name: str) -> Kind:
    if _suffix(name) in VIDEO_SUFFIXES:
        return Kind.VIDEO
    if is_image_name(name) and _suffix(name) not in _MAY_HOLD_SEVERAL:
        return Kind.IMAGE
    pages = []
    try:
        with open(name, "rb") as file:
            before, pixels_follow, _ = file.peek().partition(b"IDAT")
            if before.startswith(b"\x89PNG") and pixels_follow and b"acTL" not in before:
                return Kind.IMAGE  # the usual case, at a tenth of a header's cost
            for header in islice(headers(file, name), 2):
                pages.append(header)
    except (OSError, ValueError):  # the scan meets the same error, and reports it
        return Kind.PAGES if pages else Kind.IMAGE if is_image_name(name) else Kind.VIDEO
    return Kind.ANIMATION if pages[0].animated else Kind.PAGES if pages[1:] else Kind.IMAGE


def _is_scannable(name: str) -> bool:
    if _suffix(name) in (".ts", ".mts") and os.access(name, os.R_OK):  # TypeScript has these endings too
        with open(name, "rb") as file:
            start = file.read(4096)
        return b"\xff" in start or b"\0" in start or not start
    return is_image_name(name) or _suffix(name) in VIDEO_SUFFIXES


def find_sources(
    inputs: Iterable[str], output_folders: Sequence[Path] = (), skipped: Counter[str] | None = None
) -> list[Source]:
    """Expand folders and patterns. A file that is named twice is scanned once.

    `skipped` counts the other files in them, by their endings.
    """
    outputs = tuple(os.path.join(os.path.abspath(folder), "") for folder in output_folders)
    sources: dict[str, Source] = {}
    others: set[str] = set()
    for given in inputs:
        try:
            found = list(map(source_of, _expand(os.path.expanduser(given), outputs, others)))
        except OSError as error:
            found = [Source(given, os.path.abspath(given), problem=f"{error.filename}: {error.strerror}")]
        except ValueError as error:
            found = [Source(given, os.path.abspath(given), problem=str(error))]
        for source in found:
            sources.setdefault(source.place, source)
    if skipped is not None:
        skipped.update(_suffix(name) or "no ending" for name in sorted(others - sources.keys()))
    return list(sources.values())


def _expand(given: str, outputs: tuple[str, ...], others: set[str]) -> list[str]:
    if os.path.isfile(given) or _ADDRESS.match(given):
        return [given]
    # Windows shells leave patterns to the program. A name that exists is never a pattern.
    matches = [given] if os.path.exists(given) else sorted(glob.glob(given, recursive=True))
    if not matches:
        raise ValueError(f"{given}: {'nothing matches' if '*' in given else 'no such file or folder'}")
    names = []
    for match in matches:
        for name in list_files(match) if os.path.isdir(match) else filter(os.path.isfile, [match]):
            if not _is_scannable(name):
                others.add(os.path.abspath(name))
            elif not (_OUR_OUTPUT.search(name) and os.path.abspath(name).startswith(outputs)):
                names.append(name)
    if not names:
        raise ValueError(f"{given}: no image or video files there")
    return names
