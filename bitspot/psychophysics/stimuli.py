"""Objects and object-free scenes from the user's images, and the ways of degrading them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from bitspot.evaluation.task import Task, Truth
from bitspot.ga.truth.geometry import NO_BOXES, boxes_around
from bitspot.ga.truth.photos import Photo
from bitspot.images import to_colour

GREY = 128
CLUTTER_CONTRAST = 0.125  # RMS, over the mean
VIDEO_NOISE = 16  # grey levels
MAX_OBJECTS, MAX_SCENES, MIN_SCENES = 200, 100, 10
PATCH_SIDE, SCENE_SIDE = 3.5, 8  # in objects
_MAX_ASPECT = 4


class View(NamedTuple):
    """A picture whose object, if it has one, is in the middle."""

    pixels: np.ndarray  # float32, grey or BGR
    box: tuple[float, float]  # the width and height of the object, or of the one that a scene stands against
    kind: int = -1  # -1 for a scene

    def truth(self) -> Truth:
        sides = np.array([self.box] if self.kind >= 0 else []).reshape(-1, 2)
        boxes = boxes_around(np.full(sides.shape, middle(self.pixels)), sides)
        return Truth(
            boxes, np.full(len(boxes), self.kind), np.full(len(boxes), ""), NO_BOXES, np.empty(0, int)
        )

    def image(self) -> np.ndarray:
        return np.clip(self.pixels + 0.5, 0, 255).astype(np.uint8)


def _extent(pixels: np.ndarray) -> np.ndarray:
    """The width and height."""
    return np.array(pixels.shape[1::-1])


def middle(pixels: np.ndarray) -> list[float]:
    return (_extent(pixels) / 2).tolist()


def _per_pixel(weights: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return weights if pixels.ndim == 2 else weights[..., None]


def _read(task: Task, photo: Photo, colour: bool) -> np.ndarray:
    """Objects and scenes are mixed, so in colour all have three channels."""
    return to_colour(task.image(photo, colour)) if colour else task.image(photo)


def cut(image: np.ndarray, centre: Sequence[float], zoom: float, size: Sequence[int]) -> np.ndarray:
    """Return `size` (width, height) pixels around a point of the image, zoomed without aliasing."""
    source = [int(np.ceil(side / zoom)) + 4 for side in size]
    corner = np.floor(np.subtract(centre, np.divide(source, 2)))
    columns, rows = (
        np.clip(np.arange(count) + int(first), 0, side - 1)
        for count, first, side in zip(source, corner, _extent(image), strict=True)
    )
    blend = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    zoomed = cv2.resize(image[rows][:, columns], None, fx=zoom, fy=zoom, interpolation=blend).astype(
        np.float32
    )
    return cv2.getRectSubPix(zoomed, size, ((centre - corner) * zoom - 0.5).tolist())


def cut_objects(
    photos: Sequence[Photo], task: Task, size: float, rng: np.random.Generator, colour: bool = False
) -> list[View]:
    """Choose objects from as many photos as possible, and zoom each to a width of `size`."""
    counts = [len(task.objects(photo)) for photo in photos]
    places = [
        (turn, rng.random(), photo, index)
        for photo, n in enumerate(counts)
        for turn, index in enumerate(rng.permutation(n))
    ]
    chosen = defaultdict(list)
    for _, _, photo, index in sorted(places)[:MAX_OBJECTS]:
        chosen[photo].append(index)
    views = []
    for photo, indices in chosen.items():
        image, truth = _read(task, photos[photo], colour), task.truth(photos[photo])
        for (x, y, width, height), kind in zip(truth.boxes[indices], truth.kinds[indices], strict=True):
            box = (size, size * min(height / width, _MAX_ASPECT))
            side = round(PATCH_SIDE * max(box))
            views.append(
                View(cut(image, (x + width / 2, y + height / 2), size / width, (side, side)), box, kind)
            )
    return views


def cut_scenes(
    photos: Sequence[Photo],
    task: Task,
    zoom: float,
    side: int,
    rng: np.random.Generator,
    colour: bool = False,
) -> list[np.ndarray]:
    """Cut scenes of at most `side` pixels each way at random places. Any object in them is wiped out."""
    scenes = []
    for index in np.resize(rng.permutation(len(photos)), MAX_SCENES).tolist():
        truth = task.truth(photos[index])
        image = wipe(_read(task, photos[index], colour), np.vstack([truth.boxes, truth.ignored]))
        extent = _extent(image)
        size = np.clip((extent * zoom).astype(int), 1, side)
        centre = extent / 2 + rng.uniform(-0.5, 0.5, 2) * np.maximum(extent - size / zoom, 0)
        scenes.append(cut(image, centre, zoom, size.tolist()))
    return scenes


def feather(shape: Sequence[int], box: Sequence[float], centre: Sequence[float]) -> np.ndarray:
    """Return weights that are 1 on a (width, height) box, and fade to 0 at twice its size."""
    x, y = (
        np.cos(np.pi / 2 * np.clip(2 * np.abs(np.arange(count) + 0.5 - middle) / side - 1, 0, 1)) ** 2
        for count, middle, side in zip(shape[1::-1], centre, box, strict=True)
    )
    return np.outer(y, x).astype(np.float32)


def wipe(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Fade each box into the mean of its surroundings."""
    image = image.copy()
    for x, y, width, height in boxes:
        left, top = max(int(x - width / 2), 0), max(int(y - height / 2), 0)
        part = image[top : int(y + 1.5 * height) + 1, left : int(x + 1.5 * width) + 1]
        if part.size:
            weights = feather(part.shape, (width, height), (x + width / 2 - left, y + height / 2 - top))
            part[:] = np.rint(part + _per_pixel(weights, part) * (part.mean(axis=(0, 1)) - part))
    return image


def signal(view: View, extent: float = 1) -> np.ndarray:
    """The object as a pattern to add, whole over `extent` boxes. In its box the mean is 0 and the RMS 1.

    Both are taken over all channels, so a colour fades with the contrast.
    """
    pixels, centre = view.pixels, middle(view.pixels)
    weights = feather(pixels.shape, [extent * side for side in view.box], centre)
    inside = cv2.getRectSubPix(pixels, [max(round(side), 1) for side in view.box], [c - 0.5 for c in centre])
    return _per_pixel(weights, pixels) * (pixels - inside.mean()) / max(inside.std(), 1e-3)


def shrunk(view: View, size: float, rng: np.random.Generator) -> View:
    zoom = size / view.box[0]
    shape = np.maximum(np.rint(_extent(view.pixels) * zoom), 1).astype(int).tolist()
    return View(cut(view.pixels, middle(view.pixels), zoom, shape), (size, view.box[1] * zoom), view.kind)


def photon_limited(view: View, photons: float, rng: np.random.Generator) -> View:
    """A pixel of the mean brightness catches this many photons, and gain restores the brightness."""
    gain = max(float(view.pixels.mean()), 1) / photons
    return view._replace(pixels=gain * rng.poisson(np.maximum(view.pixels, 0) / gain))


def blurred(view: View, sigma: float, rng: np.random.Generator) -> View:
    return view._replace(pixels=cv2.GaussianBlur(view.pixels, (0, 0), sigma))


def tilted(view: View, degrees: float, rng: np.random.Generator) -> View:
    if view.kind < 0:
        return view
    height, width = view.pixels.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2 - 0.5, height / 2 - 0.5), degrees * rng.choice((-1, 1)), 1)
    pixels = cv2.warpAffine(
        view.pixels, turn, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return view._replace(pixels=pixels)


def shifted(view: View, offset: float) -> View:
    """Move right by any fraction of a pixel. A small Gaussian blurs every fraction alike."""
    reach = int(abs(offset)) + 4
    taps = np.exp(-0.5 * ((np.arange(-reach, reach + 1) + offset) / 0.7) ** 2)
    return view._replace(pixels=cv2.filter2D(view.pixels, -1, taps[None] / taps.sum()))


def noisy(view: View, sigma: float, rng: np.random.Generator) -> View:
    return view._replace(pixels=view.pixels + sigma * rng.standard_normal(view.pixels.shape, np.float32))


def in_clutter(
    view: View, scene: np.ndarray, contrast: float, frames: int, speed: float, rng: np.random.Generator
) -> list[View]:
    """Add a still object to a scene of standard contrast that drifts `speed` object widths per frame."""
    if view.kind < 0:
        scene, pattern, start = view.pixels, np.float32(0), np.zeros(2)
    else:
        pattern, start = (
            GREY * contrast * signal(view, PATCH_SIDE / 2),
            rng.random(2) * np.maximum(np.subtract(scene.shape, view.pixels.shape)[:2], 0),
        )
    clutter = GREY * (1 + CLUTTER_CONTRAST * (scene - scene.mean()) / max(scene.std(), 1))
    angle = rng.uniform(0, 2 * np.pi)
    drift = speed * view.box[0] * np.array([np.sin(angle), np.cos(angle)])
    views = []
    for frame in range(frames):
        top, left = np.rint(start + frame * drift)
        move = np.array([[1, 0, -left], [0, 1, -top]])
        part = cv2.warpAffine(
            clutter, move, view.pixels.shape[1::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT
        )
        views.append(view._replace(pixels=part + pattern))
    return views
