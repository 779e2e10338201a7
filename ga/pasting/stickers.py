"""A sticker is an object cut out for pasting: BGRA pixels, centred on a square canvas."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from bitspot.ga.sampling.crops import colour_of
from bitspot.ga.truth.photos import Box, Photo

CANVAS, _OBJECT = 160, 120  # px: the canvas, and the object's longer side on it
_FLAT = 24  # levels by which a plain background may vary
_PALETTE = 4
_FEATHER = 0.12  # of a box, by which a photo's pixels fade out


@dataclass(frozen=True, slots=True)
class Template(Photo):
    """One picture of the object, as a crop. Its `read_colour` gives BGRA, with the mask as alpha."""


class Sticker(NamedTuple):
    label: str
    pixels: np.ndarray  # (CANVAS, CANVAS, 4) uint8
    outline: np.ndarray  # (points, 2) x and y from the canvas's centre; its extent is the object's box
    palette: np.ndarray  # (colours, 3) BGR, the commonest first
    drawn: bool  # a clean drawing, seen head on, and not a photo that has its own pose and light
    paper: np.ndarray | None = None  # the colour of the plain background that it came on
    symbol: tuple[
        np.ndarray, ...
    ] = ()  # of a drawing: masks of its central ink, and of the field around that

    @property
    def size(self) -> np.ndarray:
        return np.ptp(self.outline, axis=0)


def template_sticker(template: Template) -> Sticker:
    pixels, paper = colour_of(template), None
    if (shrink := max(pixels.shape) / (4 * CANVAS)) > 1:
        pixels = _resized(pixels, np.array(pixels.shape[1::-1]) / shrink)
    if pixels[..., 3].min() == 255:
        pixels, paper = _without_paper(pixels)
    solid = pixels[..., 3] > pixels[..., 3].max() // 4
    x, y, width, height = cv2.boundingRect(solid.astype(np.uint8))
    if min(width, height) < 4 or (np.ptp(pixels[solid], axis=0).max() == 0 and solid.all()):
        raise ValueError(f"{template.name} shows nothing to find: it is blank, or under 4 pixels a side")
    canvas = _on_canvas(pixels[y : y + height, x : x + width], _OBJECT / max(width, height))
    points = cv2.convexHull(cv2.findNonZero((canvas[..., 3] >= canvas[..., 3].max() // 4).astype(np.uint8)))
    outline = points.reshape(-1, 2) + 0.5 - CANVAS / 2
    outline += 0.5 * np.sign(outline)  # from the outermost pixels' centres to their edges
    palette = _palette(canvas)
    return Sticker(
        template.boxes[0].label, canvas, outline, palette, True, paper, _symbol(canvas, outline, palette)
    )


def photo_stickers(photo: Photo, box: Box) -> list[Sticker]:
    """The object's true outline is unknown, so cut it as a rectangle and as an ellipse."""
    scale = _OBJECT / max(box.width, box.height)
    pixels = colour_of(photo)
    while scale < 0.5 and min(pixels.shape[:2]) > 1:  # warping alone would alias
        pixels, scale = cv2.pyrDown(pixels), 2 * scale
    zoom = _OBJECT / max(box.width, box.height)
    shift = CANVAS / 2 - 0.5 + scale / 2 - zoom * np.array([box.x + box.width / 2, box.y + box.height / 2])
    warp = np.column_stack([scale * np.eye(2), shift])
    colours = cv2.warpAffine(pixels, warp, (CANVAS, CANVAS), borderMode=cv2.BORDER_REPLICATE)
    half = zoom / 2 * np.array([box.width, box.height])
    across, down = np.abs(np.arange(CANVAS) + 0.5 - CANVAS / 2) / half[:, None]
    angles = np.linspace(0, 2 * math.pi, 16, endpoint=False)
    outline = half * np.column_stack([np.cos(angles), np.sin(angles)])
    stickers = []
    for distance in (np.maximum(across, down[:, None]), np.hypot(across, down[:, None]) / 1.08):
        alpha = np.clip((1 + _FEATHER * (not photo.crop) - distance) / _FEATHER + 0.3, 0, 1)
        canvas = np.dstack([colours, (255 * alpha).astype(np.uint8)])
        stickers.append(Sticker(box.label, canvas, outline, _palette(canvas), False))
    return stickers


def _without_paper(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """A logo saved without transparency often has a plain background, which is no part of it."""
    colours = pixels[..., :3].astype(np.int16)
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    paper = np.median(border, axis=0)
    plain = np.abs(colours - paper).max(axis=2) <= _FLAT
    corners = plain[[0, 0, -1, -1], [0, -1, 0, -1]]
    # A coloured field, as on a flag or a parking sign, is part of the object.
    if np.ptp(paper) > _FLAT or not corners.all() or plain.all():
        return pixels, None
    _, regions = cv2.connectedComponents(
        np.pad(plain, 1, constant_values=True).astype(np.uint8), connectivity=4
    )
    outside = regions[1:-1, 1:-1] == regions[0, 0]
    return np.dstack([pixels[..., :3], np.where(outside, 0, 255).astype(np.uint8)]), paper


def _resized(pixels: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Weigh colours by alpha, since those of transparent pixels are arbitrary."""
    weighed = pixels.astype(np.float32)
    weighed[..., :3] *= weighed[..., 3:] / 255
    method = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    result: np.ndarray = cv2.resize(
        weighed, np.maximum(size.round(), 1).astype(int).tolist(), interpolation=method
    )
    result[..., :3] *= 255 / np.maximum(result[..., 3:], 1e-3)
    return result.round().clip(0, 255).astype(np.uint8)


def _on_canvas(pixels: np.ndarray, scale: float) -> np.ndarray:
    small = _resized(pixels, scale * np.array(pixels.shape[1::-1]))
    canvas = np.zeros((CANVAS, CANVAS, 4), np.float32)
    top, left = ((CANVAS - side) // 2 for side in small.shape[:2])
    canvas[top : top + small.shape[0], left : left + small.shape[1]] = small
    # The colours spread past the edge, so that blending there shows no dark rim.
    alpha = canvas[..., 3:]
    around = cv2.blur(canvas[..., :3] * alpha, (15, 15)) / (cv2.blur(alpha, (15, 15))[..., None] + 1e-3)
    canvas[..., :3] = np.where(alpha > 0, canvas[..., :3], around)
    return canvas.clip(0, 255).astype(np.uint8)


def _symbol(canvas: np.ndarray, outline: np.ndarray, palette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    inner = cv2.fillConvexPoly(
        np.zeros(canvas.shape[:2], np.uint8), (CANVAS / 2 + 0.85 * outline).astype(np.int32), 1
    )
    nearest = np.abs(canvas[:, :, None, :3] - palette).sum(axis=3).argmin(axis=2)
    layers = [(nearest == index) & (inner > 0) & (canvas[..., 3] > 127) for index in range(len(palette))]
    radii = np.hypot(*(np.indices(inner.shape) - CANVAS / 2))
    ink = min(layers, key=lambda layer: radii[layer].mean() if layer.sum() > 0.03 * inner.sum() else math.inf)
    grown = cv2.dilate(ink.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    field = max((layer & ~ink for layer in layers), key=lambda layer: np.sum(layer & grown))
    return grown & (inner > 0) & (canvas[..., 3] > 127), field & ~grown


def _palette(canvas: np.ndarray) -> np.ndarray:
    colours = canvas[canvas[..., 3] >= canvas[..., 3].max() // 2][:, :3]
    bins = colours // 64 @ np.array([16, 4, 1])
    counts = np.bincount(bins)
    commonest = np.argsort(-counts, kind="stable")[:_PALETTE]
    return np.array(
        [colours[bins == one].mean(axis=0) for one in commonest if counts[one] >= 0.08 * counts.max()]
    )
