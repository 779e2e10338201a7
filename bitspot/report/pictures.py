"""Plots and images as data URLs, so that a page is one file."""

import base64
import io
import math
import warnings
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bitspot.detector import Detector
from bitspot.detectors.model import CELL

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
    return axes


def plot_url(axes: Axes, lines: Sequence, names: Sequence[str]) -> str:
    for text in axes.legend(lines, names, fontsize="small").get_texts():
        text.set_parse_math(False)
    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of letters that the font lacks; the tables show them
        axes.figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})  # type: ignore[union-attr]
    return _url("svg+xml", content.getvalue())


def thumbnail(grey: np.ndarray, box: np.ndarray, colour: tuple[int, int, int]) -> str:
    """Show a box with its surroundings."""
    x, y, width, height = box
    side = max(2, round(2.5 * max(width, height)))
    patch = cv2.getRectSubPix(grey, (side, side), (x + width / 2 - 0.5, y + height / 2 - 0.5))
    blend = cv2.INTER_AREA if side > _THUMBNAIL else cv2.INTER_LINEAR
    picture = cv2.cvtColor(
        cv2.resize(patch, (_THUMBNAIL, _THUMBNAIL), interpolation=blend), cv2.COLOR_GRAY2BGR
    )
    corners = np.rint(_THUMBNAIL / 2 * (1 + np.outer((-1, 1), (width, height)) / side)).astype(int).tolist()
    return image_url(cv2.rectangle(picture, corners[0], corners[1], colour))


def heat_picture(grey: np.ndarray, heat: np.ndarray) -> str:
    """Show a frame beside its heat map, which runs from its median to its peak."""
    low = np.median(heat)
    colours = colormaps["inferno"]((heat - low) / max(heat.max() - low, 1), bytes=True)[..., 2::-1]
    pair = np.hstack([cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), colours])
    zoom = min(1, _HEAT_SIDE / max(grey.shape))
    size = [max(1, round(side * zoom)) for side in pair.shape[1::-1]]
    return image_url(cv2.resize(pair, size, interpolation=cv2.INTER_AREA))


def classification_images(detector: Detector) -> np.ndarray:
    """Return (labels, rows, columns): the mean of the patches of smooth noise that each table scores best."""
    model = detector.model
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(_NOISE_SIDE, _NOISE_SIDE)), (0, 0), 1)
    noise = np.clip(128 + _NOISE_CONTRAST * noise / noise.std(), 0, 255).astype(np.uint8)
    size = math.ceil(model.tables[0].box[0] / CELL)
    level = next(detector.score_maps(noise, size, size))
    window = [round(cells * level.size * CELL / model.tables[0].box[0]) for cells in model.tables[0].window]
    means = []
    for scores in level.scores:
        best = np.argpartition(scores, -_NOISE_PATCHES, axis=None)[-_NOISE_PATCHES:]
        rows, columns = np.unravel_index(best, scores.shape)
        centres = zip(level.x[columns] - 0.5, level.y[rows] - 0.5, strict=True)
        means.append(np.mean([cv2.getRectSubPix(noise, window, centre) for centre in centres], axis=0))
    return np.array(means)


def table_pictures(detector: Detector) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each label, its classification image, and each plane's shares of codes that get a vote."""
    model = detector.model
    for table, mean in zip(model.tables, classification_images(detector), strict=True):
        shades = np.rint(255 * (mean - mean.min()) / max(np.ptp(mean), 1)).astype(np.uint8)
        plane, x, y, words = table.cells.T
        shares = np.full((len(model.planes), *model.tables[0].window[::-1]), np.nan)
        shares[plane, y, x] = np.bitwise_count(words) / 16
        colours = colormaps["viridis"].with_extremes(bad="white")(shares, bytes=True)[..., 2::-1]
        yield model.names[table.label], image_url(shades, "png"), [image_url(each, "png") for each in colours]
