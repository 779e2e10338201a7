"""Plots and images as data URLs, so that a page is one file."""

import base64
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bitspot.detector import Detector
from bitspot.detectors.model import CELL, Label, Model, Table
from bitspot.images import to_colour
from bitspot.lbp.planes import ColourPlane

TRUE_COLOUR, FOUND_COLOUR = (80, 220, 0), (60, 60, 255)  # BGR
_THUMBNAIL = 128
_HEAT_SIDE = 480
_NOISE_SIDE, _NOISE_CONTRAST, _NOISE_PATCHES = 1500, 25, 5000


def _url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def image_url(pixels: np.ndarray, kind: str = "jpeg") -> str:
    return _url(kind, cv2.imencode(f".{kind}", pixels)[1].tobytes())


def new_plot(x_label: str, y_label: str) -> Axes:
    axes = Figure((5, 3.7)).add_axes((0.14, 0.14, 0.82, 0.82), xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    axes.set_prop_cycle(color=[colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2))])
    return axes


def plot_url(axes: Axes, lines: Sequence, names: Sequence[str]) -> str:
    for text in axes.legend(lines, names, fontsize="small" if len(names) < 9 else "xx-small").get_texts():
        text.set_parse_math(False)
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks; the tables show them
        axes.figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})  # type: ignore[union-attr]
    return _url("svg+xml", content.getvalue())


def thumbnail(image: np.ndarray, box: np.ndarray, colour: tuple[int, int, int]) -> str:
    """Show a box with its surroundings."""
    x, y, width, height = box
    side = max(2, round(2.5 * max(width, height)))
    patch = cv2.getRectSubPix(image, (side, side), (x + width / 2 - 0.5, y + height / 2 - 0.5))
    blend = cv2.INTER_AREA if side > _THUMBNAIL else cv2.INTER_LINEAR
    picture = to_colour(cv2.resize(patch, (_THUMBNAIL, _THUMBNAIL), interpolation=blend))
    corners = np.rint(_THUMBNAIL / 2 * (1 + np.outer((-1, 1), (width, height)) / side)).astype(int).tolist()
    return image_url(cv2.rectangle(picture, corners[0], corners[1], colour))


def heat_picture(image: np.ndarray, heat: np.ndarray) -> str:
    """Show a frame beside its heat map, which runs from its median to its peak."""
    low = np.median(heat)
    colours = colormaps["inferno"]((heat - low) / max(heat.max() - low, 1), bytes=True)[..., 2::-1]
    pair = np.hstack([to_colour(image), colours])
    zoom = min(1, _HEAT_SIDE / max(heat.shape))
    size = [max(1, round(side * zoom)) for side in pair.shape[1::-1]]
    return image_url(cv2.resize(pair, size, interpolation=cv2.INTER_AREA))


class TablePictures(NamedTuple):
    title: str
    liked: str  # the classification image
    planes: list[tuple[str, str]]  # a name, and the shares of the codes that get a vote


def smooth_noise(colour: bool) -> np.ndarray:
    shape = (_NOISE_SIDE, _NOISE_SIDE, 3) if colour else (_NOISE_SIDE, _NOISE_SIDE)
    noise = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(shape, np.float32), (0, 0), 1)
    return np.clip(128 + _NOISE_CONTRAST * noise / noise.std(), 0, 255).astype(np.uint8)


def classification_image(model: Model, table: Table, noise: np.ndarray) -> np.ndarray:
    """Return the mean of the patches of `noise` that a table scores best."""
    alone = Detector(Model(model.planes, (Label("table"),), (replace(table, label=0),)))
    size = math.ceil(table.box[0] / CELL)
    level = next(alone.score_maps(noise, size, size))
    window, (scores,) = [round(cells * level.cell) for cells in table.window], level.scores
    best = np.argpartition(scores, -_NOISE_PATCHES, axis=None)[-_NOISE_PATCHES:]
    rows, columns = np.unravel_index(best, scores.shape)
    centres = zip(level.x[columns] - 0.5, level.y[rows] - 0.5, strict=True)
    return np.mean([cv2.getRectSubPix(noise, window, centre) for centre in centres], axis=0)


def table_pictures(model: Model) -> Iterator[TablePictures]:
    noise = smooth_noise(bool(model.colour_planes))
    for number, table in enumerate(model.tables, 1):
        mean = classification_image(model, table, noise)
        shades = np.rint(255 * (mean - mean.min()) / max(np.ptp(mean), 1)).astype(np.uint8)
        planes, x, y, words = table.cells.T
        shares = np.full((len(model.planes), *table.window[::-1]), np.nan)
        shares[planes, y, x] = np.bitwise_count(words) / 16
        colours = colormaps["viridis"].with_extremes(bad="white")(shares, bytes=True)[..., 2::-1]
        used = [
            (
                f"plane {i + 1}" + ", colour" * isinstance(model.planes[i], ColourPlane),
                image_url(colours[i], "png"),
            )
            for i in np.unique(planes).tolist()
        ]
        title = model.names[table.label] if model.look is None else f"table {number}"
        yield TablePictures(title, image_url(shades, "png"), used)
