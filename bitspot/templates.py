"""Read the pictures that `--template` names."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from bitspot.ga.pasting.stickers import Template
from bitspot.ga.truth.labels import name_key
from bitspot.ga.truth.photos import Box
from bitspot.images import read_colour, to_pixels

Picture = str | Path | np.ndarray
MOST_TEMPLATES = 1000


def load_templates(
    pictures: Picture | Sequence[Picture], names: Sequence[str], known: Sequence[str]
) -> list[Template]:
    """`names` has one label for all or one for each; without any, a file's name is its label.

    A label that is another spelling of a `known` one becomes that.
    """
    pictures = [pictures] if isinstance(pictures, str | Path | np.ndarray) else list(pictures)
    if len(pictures) > MOST_TEMPLATES:
        raise ValueError(f"at most {MOST_TEMPLATES:,} templates; give more as a folder of crops, with --data")
    if names and len(names) not in (1, len(pictures)):
        raise ValueError(f"{len(pictures)} templates need one label, or one each, not {len(names)}")
    spellings, templates = {name_key(label): label for label in known}, []
    for number, picture in enumerate(pictures):
        if isinstance(picture, np.ndarray):
            name, stem, pixels = f"template {number + 1}", "object", _with_alpha(to_pixels(picture))
        else:
            name, stem, pixels = str(picture), Path(picture).stem, _read(Path(picture).expanduser())
        label = names[number % len(names)] if names else stem
        box = Box(spellings.setdefault(name_key(label), label), 0, 0, pixels.shape[1], pixels.shape[0])
        templates.append(Template(name, partial(_shaded, pixels), (box,), True, pixels.view))
    return templates


def _read(path: Path) -> np.ndarray:
    pixels = _with_alpha(read_colour(path))  # this also names what is wrong with a file
    try:
        with Image.open(path) as image:
            if image.has_transparency_data:
                return cv2.cvtColor(
                    np.asarray(ImageOps.exif_transpose(image).convert("RGBA")), cv2.COLOR_RGBA2BGRA
                )
    except Image.UnidentifiedImageError:  # a format that only OpenCV reads
        pass
    return pixels


def _with_alpha(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGRA)
    return pixels.copy() if pixels.shape[2] == 4 else cv2.cvtColor(pixels, cv2.COLOR_BGR2BGRA)


def _shaded(pixels: np.ndarray) -> np.ndarray:
    """Grey pixels that change with the mask too, so that a checkpoint notices a new one."""
    return cv2.addWeighted(cv2.cvtColor(pixels, cv2.COLOR_BGRA2GRAY), 0.5, pixels[..., 3], 0.5, 0)
