"""Image files and arrays, as 8-bit pixels the right way up."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np

from bitspot.depth import Depth
from bitspot.detectors.files import write_atomically
from bitspot.headers import EXIF_TURNS as EXIF_TURNS
from bitspot.headers import MAX_PIXELS as MAX_PIXELS
from bitspot.headers import Header as Header
from bitspot.headers import check_size, decoding, headers, open_with_pillow

MAX_FOLDER_FILES = 2_000_000
MAX_FILE_BYTES = 2**31 - 1  # OpenCV's limit
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm"}
    | {".tif", ".tiff", ".webp", ".gif", ".avif", ".jp2", ".j2k", ".heic", ".heif", ".hif"}
)
_PIXELS_AT_ONCE = 1 << 26  # of a TIFF's pages: OpenCV walks the file from its start for each batch
_USUAL_DELAY = 100  # ms; browsers show an animation's frame for this long if it states 10 or less


class Frame(NamedTuple):
    """One picture of a video, an animation or a file with pages."""

    pixels: np.ndarray  # (height, width) grey or (height, width, 3) BGR, uint8
    number: int  # from 0
    time: float | None  # seconds since the first frame; None for a page


def read_header(path: str | Path) -> Header:
    """The size and orientation of an image file, without decoding it. Refuses one past the limits."""
    with open(path, "rb") as file:
        return next(headers(file, path))


def read_grey(path: str | Path) -> np.ndarray:
    """An image file's first picture as (height, width) uint8, turned as its EXIF tag says."""
    return read_pixels(path, colour=False)


def read_colour(path: str | Path) -> np.ndarray:
    """An image file as (height, width, 3) BGR uint8, with the geometry of `read_grey`."""
    return to_colour(read_pixels(path, colour=True))


def read_pixels(path: str | Path, colour: bool) -> np.ndarray:
    """As `read_grey`, or with `colour` as `read_colour`, except that a grey file stays (height, width)."""
    with open(path, "rb") as file:
        return next(_frames(file, path, [next(headers(file, path))], colour)).pixels


def read_pages(path: str | Path, colour: bool) -> Iterator[Frame]:
    """Every page or frame of an image file. A file that breaks off gives those before, then an error."""
    with open(path, "rb") as file:
        pages, failure = [], None
        try:
            for header in headers(file, path):
                pages.append(header)
        except ValueError as error:
            failure = error
        if pages:
            yield from _frames(file, path, pages, colour)
        if failure:
            raise failure


def write_image(path: str | Path, array: np.ndarray) -> None:
    """Save grey or BGR pixels, whole or not at all, in the format that the file name's ending names."""
    path = Path(path)
    try:
        done, data = cv2.imencode(path.suffix, array)
    except cv2.error:
        done = False
    if not done:
        raise ValueError(f"{path}: cannot write this image as '{path.suffix}'; use .png")
    write_atomically(path, data.tobytes(), durable=False)


def to_pixels(array: np.ndarray) -> np.ndarray:
    """Check an image, and return it as uint8: (height, width), or (height, width, 3 or 4) in BGR order."""
    if array is None:
        raise ValueError("the image is None, which is what OpenCV returns for a file or frame it cannot read")
    if not isinstance(array, np.ndarray):
        raise ValueError(
            f"an image must be a NumPy array, grey or in BGR order; got a {type(array).__name__}"
        )
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (3, 4)):
        raise ValueError(
            f"an image must have the shape (height, width) or (height, width, 1, 3 or 4); got {array.shape}"
        )
    check_size(array.shape[1], array.shape[0], "the image")
    if array.size == 0:
        return np.empty(array.shape[:2], np.uint8)
    # Alpha is not used: screen grabbers and cameras fill the fourth byte with anything.
    return array if array.dtype == np.uint8 else Depth()(array if array.ndim == 2 else array[..., :3])


def to_grey(array: np.ndarray) -> np.ndarray:
    """Grey, BGR or BGRA pixels as (height, width) uint8. A 2-D uint8 array is returned as it is."""
    array = to_pixels(array)
    return array if array.ndim == 2 else cv2.cvtColor(array, cv2.COLOR_BGR2GRAY)


def to_colour(array: np.ndarray) -> np.ndarray:
    """Grey, BGR or BGRA pixels as (height, width, 3) BGR uint8. Such an array is returned as it is."""
    array = to_pixels(array)
    if array.size == 0:
        return np.empty((*array.shape, 3), np.uint8)
    if array.ndim == 2:
        return cv2.cvtColor(array, cv2.COLOR_GRAY2BGR)
    return array if array.shape[2] == 3 else cv2.cvtColor(array, cv2.COLOR_BGRA2BGR)


def turned(pixels: np.ndarray, turn: tuple[bool, bool, bool]) -> np.ndarray:
    """Apply one of `EXIF_TURNS`."""
    transpose, across, down = turn
    if transpose:
        pixels = cv2.transpose(pixels)
    return cv2.flip(pixels, -1 if across and down else int(across)) if across or down else pixels


def list_images(folder: str | Path) -> list[Path]:
    """The images in a folder and below it, in an order that does not depend on the file system."""
    return [Path(path) for path in list_files(folder) if is_image_name(path)]


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def list_files(folder: str | Path) -> list[str]:
    """Every regular file in a folder and below it, sorted, except hidden ones. Follows links once."""
    files: list[str] = []
    pending, seen = [os.fspath(folder)], set()
    while pending:
        current = pending.pop()
        if (real := os.path.realpath(current)) in seen:
            continue
        seen.add(real)
        with os.scandir(current) as listing:
            entries = [e for e in listing if e.name[0] != "." and e.name not in ("__MACOSX", "lost+found")]
        files += (entry.path for entry in entries if entry.is_file())
        pending += sorted((entry.path for entry in entries if entry.is_dir()), reverse=True)
        if len(files) > MAX_FOLDER_FILES:
            raise ValueError(f"{folder} holds more than the limit of {MAX_FOLDER_FILES:,} files")
    return sorted(files, key=lambda path: path.split(os.sep))


def _frames(file: BinaryIO, path: str | Path, pages: Sequence[Header], colour: bool) -> Iterator[Frame]:
    header, depth = pages[0], Depth()
    if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is past the limit of 2 GiB for an image file")
    file.seek(0)
    # OpenCV turns a TIFF whatever it is told.
    turn = EXIF_TURNS[1 if header.format == "TIFF" else header.orientation]
    with decoding(path):
        for number, (stored, time) in enumerate(_stored(file, pages, colour)):
            pixels = _on_white(stored, depth)
            yield Frame(turned(pixels if colour else to_grey(pixels), turn), number, time)


def _stored(file: BinaryIO, pages: Sequence[Header], colour: bool) -> Iterator[tuple[np.ndarray, Any]]:
    """Each picture as grey, BGR or BGRA of any depth, and its time or None."""
    header = pages[0]
    if header.animated or header.format in ("GIF", "AVIF"):  # not every OpenCV has these two
        yield from _from_pillow(file)
    elif header.format == "HEIF":
        import pillow_heif

        pictures = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, bgr_mode=True)
        yield from ((np.array(pictures[page.page]), None) for page in pages)
    elif header.format == "TIFF":
        yield from ((pixels, None) for pixels in _from_tiff(np.frombuffer(file.read(), np.uint8), pages))
    else:
        yield _from_opencv(np.frombuffer(file.read(), np.uint8), header, colour), None


def _from_pillow(file: BinaryIO) -> Iterator[tuple[np.ndarray, float]]:
    from PIL import ImageSequence

    time = 0
    for frame in ImageSequence.Iterator(open_with_pillow(file)):
        check_size(frame.width, frame.height, "a frame")
        if frame.mode in ("L", "I;16") and not frame.has_transparency_data:
            yield np.array(frame), time / 1000
        else:
            yield cv2.cvtColor(np.asarray(frame.convert("RGBA")), cv2.COLOR_RGBA2BGRA), time / 1000
        delay = frame.info.get("duration", 0)
        time += delay if delay > 10 else _USUAL_DELAY


def _from_tiff(data: np.ndarray, pages: Sequence[Header]) -> Iterator[np.ndarray]:
    at_once = max(1, _PIXELS_AT_ONCE // max(1, *(page.width * page.height for page in pages)))
    wanted, batch = {page.page for page in pages}, dict[int, np.ndarray]()
    for first in (page.page for page in pages):
        if first not in batch:
            end = next(
                end
                for end in range(first, first + at_once + 1)
                if end not in wanted or end == first + at_once
            )
            batch = dict(
                enumerate(cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, None, (first, end))[1], first)
            )
        if first not in batch:
            raise ValueError(f"page {first} is truncated, or of a kind that OpenCV cannot decode")
        yield batch.pop(first)


def _from_opencv(data: np.ndarray, header: Header, colour: bool) -> np.ndarray:
    def decode(flags: int) -> np.ndarray:
        pixels = cv2.imdecode(data, flags)
        if pixels is None:
            raise ValueError(f"this {header.format} file is truncated, or cannot be decoded")
        return pixels

    png_bit_depth = data[24] if header.format == "PNG" else None
    plain = header.format == "JPEG" or (png_bit_depth is not None and png_bit_depth <= 8)
    if not plain or header.transparent:
        pixels = decode(cv2.IMREAD_UNCHANGED)
        if not plain or _has_transparency(pixels):
            return pixels
    # The decoder's own grey is the cheapest: a JPEG's colour is not even unpacked.
    return decode((cv2.IMREAD_ANYCOLOR if colour else cv2.IMREAD_GRAYSCALE) | cv2.IMREAD_IGNORE_ORIENTATION)


def _has_transparency(pixels: np.ndarray) -> bool:
    return pixels.shape[2:] in ((2,), (4,)) and pixels[..., -1].min() != pixels[..., -1].max()


def _on_white(stored: np.ndarray, depth: Depth) -> np.ndarray:
    """Grey or BGR in 8 bits, as a viewer shows it: the colour under a transparent pixel is arbitrary."""
    if stored.shape[2:] not in ((2,), (4,)):
        return depth(stored)
    pixels = depth(stored[..., :-1])
    if _has_transparency(stored):
        full = 1 if stored.dtype.kind == "f" else np.iinfo(stored.dtype).max
        opacity = np.clip(stored[..., -1:] / np.float32(full), 0, 1)
        pixels = 255 - np.rint((255 - pixels) * opacity).astype(np.uint8)
    return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
