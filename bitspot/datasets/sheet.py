"""A picture for checking labels: clean crops with their file names, and below them what training sees."""

import os
from functools import cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bitspot.datasets.overview import Object, objects_of, odd_shapes
from bitspot.datasets.records import Dataset
from bitspot.ga.preview import preview_patches

SHEET_LABELS = 12
_ACROSS, _TILE, _GAP, _CAPTION, _TITLE = 10, 120, 6, 18, 34
_WIDTH = _ACROSS * (_TILE + _GAP) + _GAP
_CROPS, _ODD_CROPS = 3 * _ACROSS, _ACROSS
_CONTEXT = 1.4  # enough to see that a box is loose or off
_WINDOW_SIDE, _WINDOW_ROWS = 56, 2
_USUAL, _ODD = (0, 230, 0), (255, 110, 0)


def draw_sheet(dataset: Dataset, labels: list[str], size: tuple[int, int] | None) -> np.ndarray:
    """BGR pixels."""
    bands, by_label = [], objects_of(dataset)
    for label in labels:
        objects = by_label[label]
        odd = odd_shapes(objects)[:_ODD_CROPS]
        usual = [one for one in objects if one not in odd]
        picks = np.unique(np.linspace(0, len(usual) - 1, _CROPS - len(odd)).round().astype(int))
        tiles = [_tile(one, _ODD) for one in odd] + [_tile(usual[index], _USUAL) for index in picks]
        title = f"{label}: {len(tiles)} of {len(objects):,} boxes" + ", odd shapes in orange" * bool(odd)
        bands += [_title(title), *_rows(tiles)]
    bands.append(_title("As a grey single-stage table is trained on them, with simulated faults", rule=True))
    for label in labels:
        try:
            patches = preview_patches(dataset.photos, label, size)
        except ValueError as error:  # the crops are worth seeing all the more
            if size:
                raise
            bands.append(_title(f"{label}: {error}"))
            continue
        height, width = patches.shape[1:3]
        zoom = max(1, round(_WINDOW_SIDE / max(width, height)))
        windows = [Image.fromarray(patch.repeat(zoom, 0).repeat(zoom, 1)) for patch in patches]
        bands += [_title(f"{label}: {width}×{height} cells"), *_rows(windows)[:_WINDOW_ROWS]]
    return cv2.cvtColor(np.vstack([np.asarray(band) for band in bands]), cv2.COLOR_RGB2BGR)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib  # its font has the letters that Pillow's own lacks

    return ImageFont.truetype(os.path.join(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def _title(text: str, rule: bool = False) -> Image.Image:
    band = Image.new("RGB", (_WIDTH, _TITLE), "gainsboro" if rule else "white")
    ImageDraw.Draw(band).text((_GAP, _TITLE // 2), " ".join(text.split()), "black", _font(16), "lm")
    return band


def _tile(one: Object, colour: tuple[int, int, int]) -> Image.Image:
    photo, box = one
    pixels = photo.read_colour()[..., ::-1] if photo.read_colour else photo.read()
    side = max(box.width, box.height) * (1 if photo.crop else _CONTEXT)
    left, top = box.x + (box.width - side) / 2, box.y + (box.height - side) / 2
    x, y, scale = max(int(left), 0), max(int(top), 0), _TILE / side
    cut = Image.fromarray(pixels[y : int(top + side) + 1, x : int(left + side) + 1])
    cut = cut.resize((max(1, round(cut.width * scale)), max(1, round(cut.height * scale))))
    tile = Image.new("RGB", (_TILE, _TILE + _CAPTION), "whitesmoke")
    tile.paste(cut, (round((x - left) * scale), round((y - top) * scale)))
    draw = ImageDraw.Draw(tile)
    margin_x, margin_y = ((_TILE - 1) * (1 - length / side) / 2 for length in (box.width, box.height))
    draw.rectangle((margin_x, margin_y, _TILE - 1 - margin_x, _TILE - 1 - margin_y), outline=colour, width=2)
    draw.rectangle((0, _TILE, _TILE, tile.height), "white")
    draw.text((0, _TILE + 2), _shortened(os.path.basename(photo.name)), "black", _font(11))
    return tile


def _shortened(name: str) -> str:
    """Names differ at their start or at their end, so the middle goes."""
    text = name = name.encode(errors="replace").decode()
    for kept in range(20, 0, -1):
        if _font(11).getlength(text) <= _TILE:
            break
        text = f"{name[:kept]}…{name[-kept:]}"
    return text


def _rows(tiles: list[Image.Image]) -> list[Image.Image]:
    width, height = tiles[0].width + _GAP, tiles[0].height + _GAP
    across, rows = max(1, (_WIDTH - _GAP) // width), []
    for first in range(0, len(tiles), across):
        rows.append(Image.new("RGB", (_WIDTH, height), "white"))
        for column, tile in enumerate(tiles[first : first + across]):
            rows[-1].paste(tile, (_GAP + column * width, 0))
    return rows
