"""What an image file holds, found without decoding it."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, NamedTuple

MAX_PIXELS = 200_000_000
MAX_SIDE = 65_535
MAX_PAGES = 100_000

# What to do with the stored pixels, in this order: transpose, mirror left to right, mirror top to bottom.
EXIF_TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_PILLOW_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "JPEG2000", "AVIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_SUBFILE, _WIDTH, _HEIGHT, _ORIENTATION = 254, 256, 257, 274  # TIFF and EXIF tags
_THUMBNAIL_OR_MASK = 0b101
_PILLOW_LIMIT = Lock()


class Header(NamedTuple):
    width: int  # of the upright image
    height: int
    orientation: int  # a key of EXIF_TURNS
    format: str
    transparent: bool
    animated: bool = False
    page: int = 0  # its place in the file, where thumbnails count too


def check_size(width: int, height: int, what: str | Path) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ValueError(
            f"{what}: {width}×{height} pixels is past the limit of "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} a side"
        )


@contextmanager
def decoding(path: str | Path) -> Iterator[None]:
    """Image libraries raise all kinds of errors for a bad file."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path}: damaged image ({str(getattr(error, 'err', error)).strip()})") from error


def headers(file: BinaryIO, path: str | Path) -> Iterator[Header]:
    """Yield the header of each page, the main one first. Refuses a page that is past the limits."""
    start = file.read(64)
    file.seek(0)
    is_heif = start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS and b"avif" not in start
    pages = (_tiff if start[:4] in _TIFF_STARTS else _heif if is_heif else _other)(file)
    count = 0
    while True:
        with decoding(path):
            header = next(pages, None)
        if header is None:
            break
        check_size(header.width, header.height, path)
        if (count := count + 1) > MAX_PAGES:
            raise ValueError(f"{path} has more than the limit of {MAX_PAGES:,} pages")
        yield header
    if count == 0:
        raise ValueError(f"{path}: not an image, or a damaged one")


def open_with_pillow(file: BinaryIO) -> Any:
    from PIL import Image

    # Pillow's pixel limit is lower than ours, and is one setting for the whole process.
    with _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file, formats=_PILLOW_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _upright(width: int, height: int, tag: object) -> tuple[int, int, int]:
    orientation = tag if isinstance(tag, int) and tag in EXIF_TURNS else 1
    return (height, width, orientation) if EXIF_TURNS[orientation][0] else (width, height, orientation)


def _other(file: BinaryIO) -> Iterator[Header]:
    from PIL import Image

    try:
        image = open_with_pillow(file)
    except Image.UnidentifiedImageError:
        return
    tags = Image.Exif()
    try:
        tags.load(image.info.get("exif", b""))
        tag = tags.get(_ORIENTATION)
    except (SyntaxError, ValueError, TypeError, struct.error):  # viewers also show such a file as stored
        tag = None
    # A phone's JPEG may carry more pictures, such as a depth map.
    kind = "JPEG" if image.format == "MPO" else image.format
    animated = kind != "JPEG" and getattr(image, "is_animated", False)
    yield Header(*_upright(image.width, image.height, tag), kind, image.has_transparency_data, animated)


def _tiff(file: BinaryIO) -> Iterator[Header]:
    """Reads the bare tags, because Pillow's images refuse kinds of pixels that OpenCV decodes."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    start = file.read(16)
    start = start if b"+" in start[2:4] else start[:8]
    offset, seen = ImageFileDirectory_v2(start).next, set[int]()
    while offset and offset not in seen:
        file.seek(offset)
        tags = ImageFileDirectory_v2(start)
        tags.load(file)
        if _WIDTH not in tags or _HEIGHT not in tags:
            raise ValueError(f"page {len(seen)} is missing")
        if not (tags.get(_SUBFILE, 0) & _THUMBNAIL_OR_MASK and (seen or tags.next)):
            size = _upright(int(tags[_WIDTH]), int(tags[_HEIGHT]), tags.get(_ORIENTATION))
            yield Header(*size, "TIFF", False, page=len(seen))
        seen.add(offset)
        offset = tags.next


def _heif(file: BinaryIO) -> Iterator[Header]:
    """The decoder turns these pictures itself, so no tool labels their stored pixels."""
    import pillow_heif

    pictures = pillow_heif.open_heif(file)
    for page in sorted(range(len(pictures)), key=lambda page: page != pictures.primary_index):
        yield Header(*pictures[page].size, 1, "HEIF", pictures[page].has_alpha, page=page)
