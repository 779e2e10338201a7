"""Labelled scenes of stickers and decoys. The boxes are known at once, and the pixels are drawn on demand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import cv2
import numpy as np
from bitspot.ga.pasting.backdrops import backdrop, tinted
from bitspot.ga.pasting.decoys import decoy
from bitspot.ga.pasting.stickers import CANVAS, Sticker
from bitspot.ga.pasting.wear import lit, mounted, redrawn, uncovered
from bitspot.ga.sampling.camera import NOISE
from bitspot.ga.sampling.crops import colour_of
from bitspot.ga.truth.geometry import box_array, shared_areas
from bitspot.ga.truth.photos import Box, Photo

SMALLEST = 24  # px: the side of a square of an object's area
_SIDE = 256
_USUAL, _LARGEST, _LARGE_SHARE = 80, 170, 0.08  # px; parts of a large object must be learned as negatives
_OBJECTS, _DECOYS = 4, 6  # at most, in a scene
_GIVEN_SHARE = 0.5  # of the scenes, where there are enough given backgrounds
_USES = 8  # of one given background, at most
_COVERED = 0.2


class Placed(NamedTuple):
    sticker: Sticker
    warp: np.ndarray  # (3, 3), from the canvas's centre to the scene
    is_decoy: bool


class Backing(NamedTuple):
    """A square part of a given photo."""

    photo: Photo
    left: int
    top: int
    side: int


@dataclass(frozen=True, eq=False)
class Scene:
    placed: tuple[Placed, ...]
    backing: Backing | None
    palette: np.ndarray
    side: int
    seed: tuple[int, ...]


def pasted_photos(
    stickers: Sequence[Sticker],
    backgrounds: Sequence[Photo],
    count: int,
    seed: Sequence[int],
    zoom: float = 1,
    colour: bool = True,
) -> list[Photo]:
    """Return `count` scenes, whose objects are from `zoom` times SMALLEST up. Each label is as frequent."""
    rng, side, photos = np.random.default_rng(seed), round(_SIDE * zoom), []
    labels = [sticker.label for sticker in stickers]
    chances = np.array([1 / labels.count(label) / len(set(labels)) for label in labels])
    for number in range(count):
        backing, boxes = None, list[Box]()
        if rng.random() < min(_GIVEN_SHARE, _USES * len(backgrounds) / count):
            backing, boxes = _back_with(backgrounds[int(rng.integers(len(backgrounds)))], side, rng)
        placed, taken = [], box_array(boxes)
        for is_decoy in [False] * int(rng.integers(1, _OBJECTS + 1)) + [True] * _DECOYS:
            sticker = stickers[rng.choice(len(stickers), p=chances)]
            if found := _place(sticker, taken, zoom, rng):
                warp, box = found
                placed.append(Placed(sticker, warp, is_decoy))
                taken = np.vstack([taken, box])
                boxes += [] if is_decoy else [Box(sticker.label, *box.tolist())]
        # Small objects come last, so that no board hides them.
        placed.sort(key=lambda one: (not one.is_decoy, -np.linalg.det(one.warp)))
        scene = Scene(tuple(placed), backing, sticker.palette, side, (*seed, number))
        in_colour = partial(_draw, scene) if colour else None
        photos.append(
            Photo(f"pasted scene {number}", partial(_draw_grey, scene), tuple(boxes), False, in_colour)
        )
    return photos


def _back_with(photo: Photo, side: int, rng: np.random.Generator) -> tuple[Backing, list[Box]]:
    """The photo's own objects may be cut off, so they become ignore regions."""
    height, width = photo.read().shape
    part = max(int(min(height, width) * 2 ** rng.uniform(-1.3, 0)), min(height, width, side // 2))
    left, top, scale = int(rng.integers(width - part + 1)), int(rng.integers(height - part + 1)), side / part
    boxes = [
        Box("", (box.x - left) * scale, (box.y - top) * scale, box.width * scale, box.height * scale, True)
        for box in photo.boxes
    ]
    return Backing(photo, left, top, part), boxes


def _place(
    sticker: Sticker, taken: np.ndarray, zoom: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a pose's warp and box, clear of the `taken` boxes, if there is room."""
    strength, unit = 1 if sticker.drawn else 0.6, math.sqrt(sticker.size.prod())
    low, high = (_USUAL, _LARGEST) if rng.random() < _LARGE_SHARE else (SMALLEST, _USUAL)
    scale = zoom * low * (high / low) ** rng.random() / unit
    # Things are more often seen from the side than from above.
    squeeze = 2 ** (strength * (rng.normal(0.08, 0.14) + 0.5 * rng.uniform(-0.5, 1) * (rng.random() < 0.4)))
    roll = math.radians(strength * rng.normal(0, 14 if rng.random() < 0.2 else 5))
    squareness = min(sticker.size) / max(sticker.size)
    lean = np.array([[1 / squeeze, 0], [strength * squareness * rng.normal(0, 0.12), squeeze]])
    warp = np.eye(3)
    warp[:2, :2] = (
        scale * np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]]) @ lean
    )
    warp[2, :2] = np.clip(strength * rng.normal(0, 0.1, 2), -0.25, 0.25) / max(sticker.size)
    points = cv2.perspectiveTransform(sticker.outline[None], warp)[0]
    start, size = points.min(axis=0), np.ptp(points, axis=0)
    if size.max() > _SIDE * zoom:
        return None
    corners = rng.uniform(-0.1 * size, _SIDE * zoom - 0.9 * size, (8, 2))
    boxes = np.hstack([corners, np.tile(size, (8, 1))])
    free = np.flatnonzero(shared_areas(boxes[:, None], taken).sum(axis=1) == 0)
    if len(free) == 0:
        return None
    warp[:2] += np.outer(corners[free[0]] - start, warp[2])
    return warp, boxes[free[0]]


def _draw_grey(scene: Scene) -> np.ndarray:
    return cv2.cvtColor(_draw(scene), cv2.COLOR_BGR2GRAY)


@lru_cache(16)  # a photo's grey and colour pixels are read one after the other
def _draw(scene: Scene) -> np.ndarray:
    rng, side = np.random.default_rng(scene.seed), scene.side
    if scene.backing is None:
        behind = backdrop(_SIDE, scene.palette, rng)
    else:
        photo, left, top, part = scene.backing
        behind = colour_of(photo)[top : top + part, left : left + part]
    behind = cv2.resize(
        behind, (side, side), interpolation=cv2.INTER_AREA if len(behind) > side else cv2.INTER_LINEAR
    )
    if np.ptp(behind[::16, ::16], axis=2).max() == 0:  # on grey, any colour would give an object away
        behind = tinted(np.ascontiguousarray(behind[..., 0]), scene.palette, rng)
    picture: np.ndarray = behind.astype(np.float32) * 2 ** rng.uniform(-1, 0.4)
    for sticker, warp, is_decoy in scene.placed:
        pixels = decoy(sticker, rng) if is_decoy else sticker.pixels
        if sticker.drawn:
            pixels = mounted(pixels if is_decoy else redrawn(pixels, sticker, rng), sticker, rng)
        _paste(picture, pixels, warp, 1 if sticker.drawn else 0.6, rng)
    picture = cv2.GaussianBlur(picture, (0, 0), 0.3 + rng.exponential(0.35))
    picture = picture + rng.uniform(0, 4) * np.resize(NOISE[rng.integers(1 << 15) :], (side, side, 1))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))]
    _, compressed = cv2.imencode(".jpg", picture.clip(0, 255).astype(np.uint8), quality)
    return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR))


def _paste(
    picture: np.ndarray, pixels: np.ndarray, warp: np.ndarray, strength: float, rng: np.random.Generator
) -> None:
    corners = cv2.perspectiveTransform(CANVAS / 2 * np.array([[(-1.0, -1), (1, -1), (1, 1), (-1, 1)]]), warp)[
        0
    ]
    (left, top), (right, bottom) = np.clip(
        [corners.min(axis=0), corners.max(axis=0) + 1], 0, len(picture)
    ).astype(int)
    # Shrink first, since warping alone would alias; by more, and the object is out of focus.
    side = int(np.clip(np.ptp(corners, axis=0).mean() * 2 ** rng.uniform(-0.8, 0.4), 24, CANVAS))
    small = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    step = CANVAS / side
    to_canvas = np.array([[step, 0, (step - CANVAS) / 2], [0, step, (step - CANVAS) / 2], [0, 0, 1]])
    to_area = np.array([[1, 0, -left - 0.5], [0, 1, -top - 0.5], [0, 0, 1]])
    layer = np.dstack([lit(small[..., :3], strength, rng), small[..., 3] / np.float32(255)])
    if rng.random() < _COVERED:
        layer[..., 3] *= uncovered(layer.shape, rng)
    layer = cv2.warpPerspective(layer, to_area @ warp @ to_canvas, (right - left, bottom - top))
    area = picture[top:bottom, left:right]
    area += layer[..., 3:] * (layer[..., :3] - area)
