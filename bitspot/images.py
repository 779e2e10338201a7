"""Image files and arrays, as 8-bit pixels the right way up."""

import os
import struct
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import cv2
import numpy as np

MAX_PIXELS = 200_000_000
MAX_SIDE = 65_535
MAX_FOLDER_FILES = 2_000_000
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm"}
    | {".tif", ".tiff", ".webp", ".gif", ".avif", ".jp2"}
)

# Pillow reads headers and OpenCV decodes. Its plugins are called directly, because `Image.open`
# enforces a lower pixel limit that can only be lifted for the whole process.
_PLUGINS = ("Jpeg", "Png", "Ppm", "Bmp", "Tiff", "WebP", "Gif", "Jpeg2K", "Avif")
_EXIF_ORIENTATION = 0x0112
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


class Header(NamedTuple):
    width: int  # of the upright image
    height: int
    orientation: int  # a key of EXIF_TURNS
    format: str
    transparent: bool


def read_header(path: str | Path) -> Header:
    """The size and orientation of an image file, without decoding it. Refuses one past the limits."""
    with open(path, "rb") as file:
        return _header(file, path)


def read_grey(path: str | Path) -> np.ndarray:
    """An image file as (height, width) uint8, turned as its EXIF tag says."""
    return _read(path, cv2.IMREAD_GRAYSCALE)


def read_colour(path: str | Path) -> np.ndarray:
    """An image file as (height, width, 3) BGR uint8, with the geometry of `read_grey`."""
    return _read(path, cv2.IMREAD_COLOR)


def write_image(path: str | Path, array: np.ndarray) -> None:
    """Save grey or BGR pixels in the format that the file name's ending names."""
    path = Path(path)
    try:
        done, data = cv2.imencode(path.suffix, array)
    except cv2.error:
        done = False
    if not done:
        raise ValueError(f"{path}: cannot write this image as '{path.suffix}'; use .png")
    path.write_bytes(data.tobytes())


def to_grey(array: np.ndarray) -> np.ndarray:
    """Grey, BGR or BGRA pixels as (height, width) uint8. A 2-D uint8 array is returned as it is."""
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
    _check_size(array.shape[1], array.shape[0], "the image")
    if array.size == 0:
        return np.empty(array.shape[:2], np.uint8)
    if array.dtype != np.uint8:
        array = _to_8_bits(array if array.ndim == 2 else array[..., :3])
    # Alpha is not used: screen grabbers and cameras fill the fourth byte with anything.
    return array if array.ndim == 2 else cv2.cvtColor(array, cv2.COLOR_BGR2GRAY)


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


def _check_size(width: int, height: int, what: str | Path) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise ValueError(
            f"{what}: {width}×{height} pixels is past the limit of "
            f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} a side"
        )


def _pillow_readers() -> Iterator[Any]:
    for name in _PLUGINS:
        plugin = import_module(f"PIL.{name}ImagePlugin")
        yield getattr(plugin, f"{name}ImageFile")


def _header(file: BinaryIO, path: str | Path) -> Header:
    image = None
    for reader in _pillow_readers():
        file.seek(0)
        try:
            image = reader(file)
            break
        except SyntaxError:  # Pillow's way to say "not my format"
            continue
        except Exception as error:
            raise ValueError(f"{path}: damaged image ({error})") from error
    if image is None:
        raise ValueError(f"{path}: not an image, or a damaged one")
    width, height = image.size
    _check_size(width, height, path)
    orientation = _orientation(image)
    if EXIF_TURNS[orientation][0] and image.format != "TIFF":  # Pillow has already swapped a TIFF's sides
        width, height = height, width
    return Header(width, height, orientation, image.format, image.has_transparency_data)


def _orientation(image: Any) -> int:
    if image.format == "TIFF":
        tags = image.tag_v2
    elif "exif" in image.info:
        tags = import_module("PIL.Image").Exif()
    else:
        return 1
    try:
        if image.format != "TIFF":
            tags.load(image.info["exif"])
        value = tags.get(_EXIF_ORIENTATION)
    except (SyntaxError, ValueError, TypeError, struct.error):  # viewers also show such a file as stored
        return 1
    return value if isinstance(value, int) and value in EXIF_TURNS else 1


def _read(path: str | Path, mode: int) -> np.ndarray:
    with open(path, "rb") as file:
        header = _header(file, path)
        file.seek(0)
        data = np.frombuffer(file.read(), np.uint8)
    try:
        pixels = _decode(data, header, mode)
    except (cv2.error, ValueError) as error:
        raise ValueError(f"{path}: {getattr(error, 'err', error)}") from error
    if header.format != "TIFF":  # OpenCV turns a TIFF whatever it is told
        transpose, across, down = EXIF_TURNS[header.orientation]
        if transpose:
            pixels = cv2.transpose(pixels)
        if across or down:
            pixels = cv2.flip(pixels, -1 if across and down else int(across))
    return pixels


def _decode(data: np.ndarray, header: Header, mode: int) -> np.ndarray:
    def decode(flags: int) -> np.ndarray:
        pixels = cv2.imdecode(data, flags)
        if pixels is None:
            raise ValueError(f"cannot decode this {header.format} image: it is truncated or damaged")
        return pixels

    png_bit_depth = data[24] if header.format == "PNG" else None
    plain = header.format == "JPEG" or (png_bit_depth is not None and png_bit_depth <= 8)
    if plain and not header.transparent:
        return decode(mode | cv2.IMREAD_IGNORE_ORIENTATION)
    pixels = decode(cv2.IMREAD_UNCHANGED)
    if pixels.ndim == 3 and pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1:]
        if alpha.min() != alpha.max():
            # Show what a viewer shows: the colour under a transparent pixel is arbitrary.
            opacity = _to_8_bits(alpha).astype(np.uint16)
            pixels = (255 - ((255 - _to_8_bits(pixels)) * opacity + 127) // 255).astype(np.uint8)
        elif plain:
            return decode(mode | cv2.IMREAD_IGNORE_ORIENTATION)
    pixels = np.ascontiguousarray(_to_8_bits(pixels))
    if mode == cv2.IMREAD_GRAYSCALE:
        return to_grey(pixels)
    return pixels if pixels.shape[2:] == (3,) else cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)


def _to_8_bits(array: np.ndarray) -> np.ndarray:
    """Scale to 0–255, from the range that the values show they were recorded in."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "b":
        return array * np.uint8(255)
    if array.dtype.kind not in "uif":
        raise ValueError(f"pixels must be integers or floats; got {array.dtype}")
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise ValueError("the image holds NaN or infinite pixels")
    floats = array.dtype.kind == "f"
    # Resizing or sharpening a float image overshoots its range a little.
    full = 1 if high <= 1.5 else 255
    if floats and low >= -0.25 * min(full, max(high, 0)) and high <= 1.5 * full:
        return np.rint(np.clip(array.astype(np.float32) * (255 / full), 0, 255)).astype(np.uint8)
    if low < 0 or high > 65_535:
        raise ValueError(
            f"pixels from {low:g} to {high:g} are in no known range; scale them to 0–255, or to 0–1 as floats"
        )
    # Sensors fill 10, 12, 14 or 16 bits.
    bits = next(bits for bits in (8, 10, 12, 14, 16) if high < 1 << bits)
    return (array.astype(np.uint16, copy=False) >> (bits - 8)).astype(np.uint8)
