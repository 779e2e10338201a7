"""`roc` and `limits` on models with colour, several windows, several tables per label, or a second look."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from bitspot.detectors.model import CELL, Label, Model, Table
from bitspot.lbp.planes import ColourPlane, ColourTest

import bitspot
from bitspot.evaluation import curves
from bitspot.psychophysics import efficiency, run
from bitspot.report import pictures
from tests.planted import SIDE, clutter, planted_detector, planted_photos
from tests.random_models import random_colour_frame, random_model, with_random_look


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(curves, "RESAMPLES", 3)
    monkeypatch.setattr(efficiency, "_PAIRS", 60)
    monkeypatch.setattr(run, "MIN_TRIALS", 6)
    monkeypatch.setattr(pictures, "_NOISE_SIDE", 200)
    monkeypatch.setattr(pictures, "plot_url", lambda *arguments: "")


def photo(name, pixels, boxes):
    return bitspot.Photo(
        name, partial(cv2.cvtColor, pixels, cv2.COLOR_BGR2GRAY), boxes, read_colour=pixels.copy
    )


def red_squares(count):
    for seed in range(count):
        pixels = np.dstack([clutter(seed, (96, 112), 2.5, 20)] * 3)
        pixels[30 : 30 + SIDE, 40 : 40 + SIDE] = (40, 40, 220)
        yield photo(str(seed), pixels, (bitspot.Box("red", 40, 30, SIDE, SIDE),))


def red_finder():
    """Its table wants red in the middle of a window, and none around."""
    plane = ColourPlane((ColourTest(1, -1, 0, 50),) * 4)
    inside = np.pad(np.ones((6, 6), bool), 1)
    cells = np.array([(0, x, y, 1 << 15 * int(red)) for (y, x), red in np.ndenumerate(inside)], np.uint16)
    table = Table(0, (8, 8), (1, 1), (6 * CELL, 6 * CELL), 18, cells, np.array([0] * 7 + [52], np.uint16))
    return bitspot.Detector(Model((plane,), (Label("red", threshold=1),), (table,)))


def test_a_colour_model_is_measured_in_colour():
    photos = list(red_squares(3))
    grey = [replace(one, read_colour=None) for one in photos]
    for some, expected in ((photos, 1), (grey, 0)):
        assert (
            bitspot.roc(red_finder(), some)["detectors"]["model"]["figures"]["f1@default"]["value"]
            == expected
        )
    limits = bitspot.limits([red_finder(), planted_detector("red")], photos, trials=6)["detectors"]
    assert [entry["clean_recall"]["value"] for entry in limits.values()] == [1, 0]


def test_a_colour_model_keeps_to_its_grey_threshold_on_photos_without_colour():
    model = planted_detector().model
    label = replace(model.labels[0], threshold=10**9, grey_threshold=1)
    planes = (*model.planes, *red_finder().model.planes)
    detector = bitspot.Detector(replace(model, planes=planes, labels=(label,)))
    (one,) = planted_photos(1)
    neutral = np.dstack([one.read()] * 3)
    for pixels, expected in ((neutral, 1), (cv2.add(neutral, (2, 0, 0, 0)), 0)):
        figures = bitspot.roc(detector, [photo("", pixels, one.boxes)])["detectors"]["model"]["figures"]
        assert figures["recall@default"]["value"] == bool(detector.detect(pixels)) == expected


@pytest.mark.parametrize(("seed", "look"), [(4, False), (9, True)])
def test_a_model_of_any_shape_gets_the_counts_that_scanning_gives(tmp_path, seed, look):
    rng = np.random.default_rng(seed)
    model = random_model(rng, mixed=True, colour=True)
    model = replace(model, labels=tuple(replace(label, threshold=2) for label in model.labels))
    model = with_random_look(model, rng) if look else model
    assert len(model.tables) > len(model.labels) > 1
    detector = bitspot.Detector(model)
    frames = [cv2.resize(random_colour_frame(rng), (70, 60)) for _ in range(3)]
    boxes = tuple(bitspot.Box(name, 5 + 9 * i, 9, 14, 12 + 4 * i) for i, name in enumerate(model.names))
    photos = [photo(str(i), frame, boxes) for i, frame in enumerate(frames)]
    entry = bitspot.roc(detector, photos, out=tmp_path)["detectors"]["model"]
    counts = np.array(
        [[detector.detect(frame).labels.count(name) for name in model.names] for frame in frames]
    )
    assert counts.sum() > 5
    assert np.sum(entry["confusion"]["counts"], axis=0)[:-1].tolist() == counts.sum(axis=0).tolist()
    errors = [own["figures"]["count_error@default"]["value"] for own in entry["by_label"].values()]
    assert errors == pytest.approx(np.abs(counts - 1).mean(axis=0))
    limits = bitspot.limits(detector, photos, trials=6, out=tmp_path)["detectors"]["model"]
    assert ("efficiency" in limits) == ("contrast_noisy_video" in limits["thresholds"]) != look
