"""The C runtime's boxes and scores equal Python's, under every compiler and on the emulated board."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from bitspot.detectors.export.layout import STACK_BYTES, lay_out
from bitspot.detectors.levels import size_range
from bitspot.detectors.model import Model, Table
from bitspot.detectors.modelfile import shipped_names
from bitspot.lbp.planes import Comparison, Plane

import bitspot
from bitspot.images import list_images
from tests.detectors.export.builds import (
    FORMATS,
    Case,
    arm_compiler,
    build_harness,
    python_boxes,
    require,
    run_cases,
)
from tests.random_models import random_frame, random_model

PHOTOS = Path(__file__).parents[4] / "shared" / "data" / "bioid"
SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
COMPILERS = {
    "gcc": ["gcc", "-O3", "-Wconversion", "-Wno-sign-conversion", "-Wshadow"],
    "gcc-sanitized": ["gcc", *SANITIZED],
    "clang-sanitized": ["clang", *SANITIZED],
    "clang-without-extensions": ["clang", "-O2", "-fgnuc-version=0"],
    "cortex-m4": arm_compiler(),
    "cortex-m0": [*arm_compiler("cortex-m0"), "-Os"],
}


class Suite(NamedTuple):
    """Models with their settings, and frames with the answers that Python gives."""

    models: list
    cases: list
    expected: list  # status, work bytes, boxes

    def add_model(self, model, **settings):
        self.models.append((bitspot.Detector(model), settings))

    def add_frame(self, pixels, format="grey", **options):
        detector, settings = self.models[-1]
        case = Case(len(self.models) - 1, pixels, format, **options)
        grey = pixels if format == "grey" else bitspot.camera_grey(pixels, format)
        boxes = python_boxes(detector, grey, **settings)
        sizes = size_range(detector.model, settings.get("min_size"), settings.get("max_size"))
        work_bytes = lay_out(detector.model, sizes, 0).work_bytes(*grey.shape[::-1])
        self.cases.append(case)
        self.expected.append((int(len(boxes) > case.capacity), work_bytes, boxes[: case.capacity]))


def add_random(suite, seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng, most_cells=int(rng.choice([12, 60, 300])))
    smallest = max(model.smallest_size, int(rng.choice([1, 5, 10, 20, 45])))
    largest = None if seed % 3 else smallest + int(rng.integers(30))
    suite.add_model(model, min_size=smallest, max_size=largest, threshold=int(rng.choice([0, 0, 5, 40])))
    for format in ("grey", "grey", *FORMATS):
        pixels = random_frame(rng, min(12 * smallest, 200))
        if format != "grey":
            pixels = np.dstack([pixels, np.flip(pixels)])
        padding, offset, capacity, spare = (int(rng.choice([0, 0, *choices])) for choices in _QUIRKS)
        suite.add_frame(
            pixels, format, padding=padding, offset=offset, capacity=5000 - capacity, spare_words=spare
        )
    # Aligned rows are read in place.
    suite.add_frame(cv2.resize(random_frame(rng), (8 * int(rng.integers(1, 9)), 50)), padding=seed % 3 * 2)


_QUIRKS = ((1, 7), (1, 2, 3), (4997, 5000), (1, 9000))


def add_extremes(suite):
    rng = np.random.default_rng(1)
    small = random_model(rng, largest=5, most_cells=20)
    small = replace(small, box_width=4 * 256, overhang=(3, 3))
    suite.add_model(small, min_size=1, threshold=0)  # enlarged four times: the largest row and column numbers
    for shape in ((1, 1), (2, 2), (3, 2000), (2000, 3), (4, 4), (9, 17)):
        suite.add_frame(rng.integers(0, 256, shape, np.uint8))

    def table(cells, bounds, label="a", box_height=1024):
        return Table(label, np.array(cells, np.uint16), np.array(bounds, np.uint16), box_height)

    # Every window is a hit with the same score, so only the order of ties decides. No code reads a neighbour.
    flat = (Plane((Comparison(0, 0, 0, 0, 0),) * 4),)
    tables = tuple(table([(0, 1, 1, 65535)], [0], str(i), 64 + 99 * i) for i in range(32))
    suite.add_model(Model((4, 4), 1024, (0, 0), 4, flat, tables), threshold=0)
    suite.add_frame(np.zeros((30, 41), np.uint8))

    # The most cells, the largest margins and boxes, and the largest frame.
    tables = (table([(0, 0, 0, 65535)] * 32760, [0] * 4095, box_height=65536),)
    suite.add_model(Model((4, 4), 65536, (3, 3), 64, flat, tables), min_size=65535, threshold=0)
    suite.add_frame(np.zeros((700, 2000), np.uint8))

    # A bound that no window can meet in an early stage, beside a table that has hits.
    tables = (table([(0, 0, 0, 65535)] * 304, [300] + [0] * 37), table([(0, 0, 0, 65535)] * 8, [8], "b"))
    suite.add_model(Model((4, 4), 1024, (0, 0), 4, flat, tables), threshold=0)
    suite.add_frame(np.zeros((12, 12), np.uint8))

    large = random_model(np.random.default_rng(11), largest=64, most_cells=3000)
    suite.add_model(Model((64, 64), 64 * 256, (63, 8), 64, large.planes, large.tables), threshold=0)
    suite.add_frame(rng.integers(0, 256, (70, 100), np.uint8))

    # The coarsest levels, and pixels and thresholds at their limits.
    steep = tuple(
        Plane(tuple(Comparison(4, -4, -4, 4, t) for t in (0, 127, 128, 254)), s) for s in (False, True)
    )
    cells = rng.integers(0, (2, 4, 4, 65536), (16, 4))
    model = Model((4, 4), 1024, (3, 3), 4, steep, (table(cells, [3, 9]),))
    suite.add_model(model, threshold=0)
    suite.add_frame(rng.choice(np.array([0, 1, 127, 128, 129, 254, 255], np.uint8), (40, 40)))
    suite.add_model(model, min_size=300, threshold=0)
    suite.add_frame(cv2.resize(random_frame(rng), (1999, 1100)))


def add_shipped(suite):
    rng = np.random.default_rng(2)
    photos = list_images(PHOTOS)[::100] if PHOTOS.is_dir() else []
    for name in shipped_names():
        for settings in ({}, {"threshold": 0}):
            suite.add_model(bitspot.load(name).model, **settings)
            suite.add_frame(cv2.resize(random_frame(rng), (160, 120)))
            for path in photos:
                suite.add_frame(cv2.resize(bitspot.read_grey(path), (192, 143), interpolation=cv2.INTER_AREA))


@pytest.fixture(scope="module")
def suite():
    suite = Suite([], [], [])
    for seed in range(30):
        add_random(suite, seed)
    add_extremes(suite)
    add_shipped(suite)
    assert sum(len(boxes) for *_, boxes in suite.expected) > 3000
    assert sum(status for status, *_ in suite.expected) > 20
    return suite


@pytest.mark.parametrize("target", COMPILERS)
def test_c_finds_what_python_finds(suite, target, tmp_path):
    compiler = COMPILERS[target]
    require(compiler[0], *["qemu-system-arm"] * target.startswith("cortex"))
    names = [
        bitspot.export_c(detector, tmp_path, name=str(index), **settings).name
        for index, (detector, settings) in enumerate(suite.models)
    ]
    results = run_cases(tmp_path, build_harness(tmp_path, names, compiler), suite.cases)
    for case, result, expected in zip(suite.cases, results, suite.expected, strict=True):
        assert (result.status, result.work_bytes, result.boxes) == expected, (case.model, case.pixels.shape)
    if target == "cortex-m4":
        assert 0.8 * STACK_BYTES < max(result.stack_bytes for result in results) <= STACK_BYTES


def test_rgb565_grey_is_close_to_the_usual_grey():
    every = np.arange(65536, dtype="<u2").reshape(256, 256, 1).view(np.uint8)
    pixel = np.arange(65536).reshape(256, 256)
    exact = 255 * (0.299 * (pixel >> 11) / 31 + 0.587 * (pixel >> 5 & 63) / 63 + 0.114 * (pixel & 31) / 31)
    grey = bitspot.camera_grey(every, "rgb565-le")
    assert abs(grey - exact).max() < 0.6
    assert np.array_equal(bitspot.camera_grey(every[..., ::-1], "RGB565-BE"), grey)
    assert np.array_equal(bitspot.camera_grey(every, "yuyv"), cv2.cvtColor(every, cv2.COLOR_YUV2GRAY_YUYV))
    with pytest.raises(ValueError, match="must be yuyv"):
        bitspot.camera_grey(every, "rgb")
    with pytest.raises(ValueError, match="shape"):
        bitspot.camera_grey(grey, "yuyv")
