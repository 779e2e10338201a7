"""A pattern planted in seeded clutter, and a table made from that pattern's own codes."""

import json
from functools import cache, partial

import cv2
import numpy as np
from bitspot.detectors.calibration import Calibration, Curve
from bitspot.detectors.model import CELL, Label, Model, Table
from bitspot.ga.truth.photos import Box, Photo
from bitspot.lbp.codes import code_planes
from bitspot.lbp.planes import named_planes

from bitspot.detector import Detector

SIDE = 24  # of a planted object, in pixels; two to a cell


def clutter(seed, shape, grain, contrast):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), grain)
    return np.clip(128 + contrast * noise / noise.std(), 0, 255).astype(np.uint8)


PATTERN = clutter(99, (SIDE + 4, SIDE + 4), 2.5, 45)


@cache
def planted_detector(label="mark"):
    planes = named_planes(["dark", "bright"])
    codes = code_planes(cv2.resize(PATTERN, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), planes)
    cells = [(p, x, y, 1 << int(code)) for (p, y, x), code in np.ndenumerate(codes)]
    bounds = np.zeros(len(cells) // 8, np.uint16)
    bounds[-1] = 62
    table = Table(0, (12, 12), (1, 1), (12 * CELL, 12 * CELL), 16, np.array(cells, np.uint16), bounds)
    calibration = Calibration((Curve(5, (1, 200), (1e-3, 1e-7)),))
    return Detector(Model(planes, (Label(label, 0, calibration),), (table,)))


def planted_image(seed, boxes, noise):
    image = clutter(seed, (96, 112), 2.5, 45).astype(float)
    for box in boxes:
        image[box.y - 2 : box.y + SIDE + 2, box.x - 2 : box.x + SIDE + 2] = PATTERN
    return np.clip(image + np.random.default_rng(seed).normal(0, noise, image.shape), 0, 255).astype(np.uint8)


def planted_photos(count, seed=0, label="mark", noise=0):
    """Every fourth photo has no object."""
    rng, photos = np.random.default_rng(seed), []
    for index in range(count):
        boxes = () if index % 4 == 3 else (Box(label, *rng.integers(20, 52, 2).tolist(), SIDE, SIDE),)
        number = 1000 * seed + 100 + index
        photos.append(Photo(f"{number}.png", partial(planted_image, number, boxes, noise), boxes))
    return photos


def save_coco(photos, path):
    labels = sorted({box.label for photo in photos for box in photo.boxes})
    images, notes = [], []
    for index, photo in enumerate(photos):
        pixels = photo.read()
        cv2.imwrite(str(path.parent / photo.name), pixels)
        images.append({"id": index, "file_name": photo.name, "width": 112, "height": 96})
        for box in photo.boxes:
            place = {"bbox": [box.x, box.y, box.width, box.height], "iscrowd": int(box.ignore)}
            notes.append(
                {"id": len(notes) + 1, "image_id": index, "category_id": labels.index(box.label), **place}
            )
    categories = [{"id": index, "name": label} for index, label in enumerate(labels)]
    path.write_text(json.dumps({"images": images, "annotations": notes, "categories": categories}))
    return path
