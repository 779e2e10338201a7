"""Models, frames and the boxes that Python finds in them. Every export target is compared with these.

for vector in random_vectors():
    vector.export(folder, "c")
    for shot in vector.shots:
        assert run_the_export(vector.name, shot.pixels, shot.format) == shot.boxes
"""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from bitspot.detectors.calibration import Confidence
from bitspot.detectors.model import Label, Model, Table
from bitspot.detectors.modelfile import shipped_names
from bitspot.lbp.planes import ColourPlane, ColourTest, Comparison, Plane

import bitspot
from bitspot.camera import FORMATS
from bitspot.images import list_images
from tests.random_models import (
    random_frame,
    random_model,
    random_planes,
    random_table,
    reshaped,
    with_random_look,
)

PHOTOS = Path(__file__).parents[4] / "shared" / "data" / "bioid"


class Shot(NamedTuple):
    pixels: np.ndarray  # uint8: (height, width) if grey, and otherwise (height, width, bytes)
    format: str  # one of FORMATS
    boxes: list  # x, y, width, height, score, the label's index
    confidences: list


class Vector(NamedTuple):
    name: str
    detector: bitspot.Detector
    settings: dict  # for both `detect` and `export_model`
    shots: list

    def export(self, folder, target="c", **options):
        settings = {"name": self.name, **self.settings, **options}
        return bitspot.export_model(self.detector, folder, target=target, **settings)

    def shot(self, pixels, format="grey", turn=0, mirror=False):
        """Ask Python about a frame."""
        found = self.detector.detect(bitspot.camera_pixels(pixels, format, turn, mirror), **self.settings)
        return Shot(pixels, format, _rows(self.detector, found), found.confidences.tolist())


def _rows(detector, found):
    labels = [detector.labels.index(label) for label in found.labels]
    return np.column_stack([found.boxes, found.scores, labels]).astype(int).tolist()


def python_boxes(detector, image, **settings):
    return _rows(detector, detector.detect(image, **settings))


def random_pixels(rng, format, largest):
    grey = random_frame(rng, largest)
    if format == "grey":
        return grey
    pixels = np.dstack([grey, np.flip(grey), grey[::-1], ~grey][: FORMATS[format]])
    return np.pad(pixels, ((0, 0), (0, grey.shape[1] % 2 * (format == "yuyv")), (0, 0)))


def _with_thresholds(model, rng):
    def settle(label):
        colour, grey = rng.choice([0, 3, 10, 60], 2).tolist()
        line, logarithm = Confidence(rng.uniform(0, 0.05), -3), Confidence(rng.uniform(0.3, 2), -5, True)
        confidence = (line, logarithm)[rng.integers(2)]
        return replace(label, threshold=colour, grey_threshold=grey, confidence=confidence)

    return replace(model, labels=tuple(map(settle, model.labels)))


class _Suite:
    def __init__(self, prefix):
        self.prefix, self.vectors = prefix, []

    def add_model(self, model, **settings):
        self.vectors.append(
            Vector(f"{self.prefix}{len(self.vectors)}", bitspot.Detector(model), settings, [])
        )

    def add_frame(self, pixels, format="grey"):
        self.vectors[-1].shots.append(self.vectors[-1].shot(pixels, format))


@cache
def random_vectors(count=30):
    """Small random models, each with frames of several sizes and of every format.

    Odd ones have tables of mixed shapes and a threshold for each label. Every third has colour planes.
    """
    suite = _Suite("random")
    for seed in range(count):
        rng = np.random.default_rng(seed)
        cells = int(rng.choice([12, 60, 300]))
        model = random_model(rng, most_cells=cells, mixed=seed % 2 == 1, colour=seed % 3 == 2)
        smallest = max(model.smallest_size, int(rng.choice([1, 5, 10, 20, 45])))
        settings = {
            "min_size": None if seed % 4 == 1 else smallest,
            "max_size": None if seed % 5 > 1 else smallest + int(rng.integers(30)),
        }
        if seed % 2:
            suite.add_model(_with_thresholds(model, rng), **settings)
        else:
            suite.add_model(model, **settings, threshold=int(rng.choice([0, 0, 5, 40])))
        for format in ("grey", *FORMATS):
            suite.add_frame(random_pixels(rng, format, min(12 * smallest, 160)), format)
        if model.colour_planes:
            suite.add_frame(np.dstack([random_frame(rng)] * 3), "rgb888")  # which counts as grey
        # The C runtime reads such rows a word at a time.
        format = ("grey", "rgb565-le", "grey", "rgb565-be")[seed % 4]
        suite.add_frame(cv2.resize(random_pixels(rng, format, 90), (8 * int(rng.integers(1, 9)), 50)), format)
    return suite.vectors


def _saturated(look, rng):
    """Every weight is at a limit, and many have one sign, so that sums need all of their bits."""

    def extreme(weights):
        return np.where(rng.random(weights.shape) < np.linspace(0, 1, weights.shape[-1]), 7, -8).astype(
            np.int8
        )

    hidden = [
        replace(layer, weights=extreme(layer.weights), shift=layer.shift + 5) for layer in look.layers[:-1]
    ]
    return replace(look, table=extreme(look.table), layers=(*hidden, look.layers[-1]))


@cache
def look_vectors(count=10):
    """Small random models with a second look. Odd ones have colour planes."""
    suite = _Suite("look")
    for seed in range(count):
        rng = np.random.default_rng(100 + seed)
        model = with_random_look(random_model(rng, most_cells=40, mixed=True, colour=seed % 2 == 1), rng)
        if seed % 5 == 4:
            model = replace(model, look=_saturated(model.look, rng))
        if seed == 1:  # a patch reaches the last octave of the thinnest frames
            model = replace(reshaped(model, 1024, window=(16, 16), overhang=(15, 15)), level_stride=3)
        smallest = max(model.smallest_size, (4, 1, 12, 25, 60)[seed % 5])
        largest = 2 * smallest if seed % 5 == 2 else None
        suite.add_model(_with_thresholds(model, rng), min_size=smallest, max_size=largest)
        for format in ("grey", *rng.permutation(list(FORMATS)[1:])[:3].tolist()):
            suite.add_frame(random_pixels(rng, format, min(15 * smallest, 260)), format)
        suite.add_frame(cv2.resize(random_pixels(rng, "rgb565-be", 90), (96, 72)), "rgb565-be")
        for shape in ((1, 1), (40, 1), (2, 33)) * (seed == 1):
            suite.add_frame(rng.integers(0, 256, shape, np.uint8))
    return suite.vectors


@cache
def extreme_vectors():
    """Models and frames at the limits of the format."""
    suite = _Suite("extreme")
    rng = np.random.default_rng(1)
    small = random_model(rng, largest=5, most_cells=20)
    small = reshaped(small, box_width=4 * 256, overhang=(3, 3))
    suite.add_model(small, min_size=1, threshold=0)  # enlarged four times: the largest row and column numbers
    for shape in ((1, 1), (2, 2), (3, 2000), (2000, 3), (4, 4), (9, 17)):
        suite.add_frame(rng.integers(0, 256, shape, np.uint8))

    def table(cells, bounds, label="a", box_height=1024):
        return label, box_height, np.array(cells, np.uint16), np.array(bounds, np.uint16)

    def model_of(window, box_width, overhang, min_size, planes, parts):
        tables = [
            Table(i, window, overhang, (box_width, p[1]), min_size, *p[2:]) for i, p in enumerate(parts)
        ]
        return Model(tuple(planes), tuple(Label(part[0]) for part in parts), tuple(tables))

    # Every window is a hit with the same score, so only the order of ties decides. No code reads a neighbour.
    flat = (Plane((Comparison(0, 0, 0, 0, 0),) * 4),)
    tables = tuple(table([(0, 1, 1, 65535)], [0], str(i), 64 + 99 * i) for i in range(32))
    suite.add_model(model_of((4, 4), 1024, (0, 0), 4, flat, tables), threshold=0)
    suite.add_frame(np.zeros((30, 41), np.uint8))

    # The most cells, the largest margins and boxes, and the largest frame.
    tables = (table([(0, 0, 0, 65535)] * 32760, [0] * 4095, box_height=65536),)
    suite.add_model(model_of((4, 4), 65536, (3, 3), 64, flat, tables), min_size=65535, threshold=0)
    suite.add_frame(np.zeros((700, 2000), np.uint8))

    # A bound that no window can meet in an early stage, beside a table that has hits.
    tables = (table([(0, 0, 0, 65535)] * 304, [300] + [0] * 37), table([(0, 0, 0, 65535)] * 8, [8], "b"))
    suite.add_model(model_of((4, 4), 1024, (0, 0), 4, flat, tables), threshold=0)
    suite.add_frame(np.zeros((12, 12), np.uint8))

    large = random_model(np.random.default_rng(11), largest=64, most_cells=3000)
    suite.add_model(reshaped(large, 64 * 256, window=(64, 64), overhang=(63, 8), min_size=64), threshold=0)
    suite.add_frame(rng.integers(0, 256, (70, 100), np.uint8))

    # Only colour, and only the second plane of it, with weights and thresholds at their limits.
    tests = [(32, 32, 32, 24479), (-32, -32, -32, -24480), (-32, -32, -32, 24480), (32, 32, 32, -24480)]
    tests += [(32, -32, 0, -1), (-32, 0, 32, 0), (1, 0, 0, 254), (0, -1, 0, -1)]
    for order in (1, -1):
        planes = [ColourPlane(tuple(ColourTest(*test) for test in tests[i : i + 4])) for i in (0, 4)][::order]
        cells = rng.integers((1, 0, 0, 0), (2, 4, 4, 65536), (24, 4))
        suite.add_model(model_of((4, 4), 1024, (2, 1), 4, planes, [table(cells, [3, 8, 13])]), threshold=0)
        for format in ("yuyv", "rgb565-be", "rgba"):
            suite.add_frame(
                rng.choice(np.array([0, 1, 255, 255], np.uint8), (23, 24, FORMATS[format])), format
            )

    # Two tables whose sizes lie so far apart that the levels between them are dropped.
    near, far = (random_table(rng, 0, 2, 8, 40) for _ in range(2))
    tables = replace(near, box=(9000, 1024), min_size=40), replace(far, box=(300, 1024), min_size=12)
    suite.add_model(Model(random_planes(rng) * 2, (Label("a"),), tables), max_size=60, threshold=0)
    suite.add_frame(cv2.resize(random_frame(rng), (260, 420)))

    # The coarsest levels, and pixels and thresholds at their limits.
    steep = tuple(
        Plane(tuple(Comparison(4, -4, -4, 4, t) for t in (0, 127, 128, 254)), s) for s in (False, True)
    )
    cells = rng.integers(0, (2, 4, 4, 65536), (16, 4))
    model = model_of((4, 4), 1024, (3, 3), 4, steep, (table(cells, [3, 9]),))
    suite.add_model(model, threshold=0)
    suite.add_frame(rng.choice(np.array([0, 1, 127, 128, 129, 254, 255], np.uint8), (40, 40)))
    suite.add_model(model, min_size=300, threshold=0)
    suite.add_frame(cv2.resize(random_frame(rng), (1999, 1100)))
    return suite.vectors


@cache
def shipped_vectors():
    """Each shipped model at its default threshold and at 0, on generated faces and any photos at hand."""
    suite = _Suite("shipped")
    photos = list_images(PHOTOS)[::400] if PHOTOS.is_dir() else []
    greys = [bitspot.sample_image(), *map(bitspot.read_grey, photos)]
    for name in shipped_names():
        for settings in ({}, {"threshold": 0}):
            suite.add_model(bitspot.load(name).model, **settings)
            for grey in greys:
                suite.add_frame(cv2.resize(grey, (192, 143), interpolation=cv2.INTER_AREA))
    return suite.vectors


def all_vectors():
    return random_vectors() + look_vectors() + extreme_vectors() + shipped_vectors()
