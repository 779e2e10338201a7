"""Each label's own threshold and confidence, in colour and in grey, and the scores of given boxes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from bitspot.detectors.calibration import Calibration, Confidence, Curve
from bitspot.detectors.model import Label
from bitspot.lbp.picture import Pixels

import bitspot
from tests import look_twins
from tests.bitspot.scanning.command import run
from tests.planted import PATTERN, clutter, planted_detector
from tests.random_models import random_model, with_random_look

COLOUR = np.dstack([clutter(seed, (90, 120), 2, 60) for seed in range(3)])
GREY = cv2.cvtColor(COLOUR, cv2.COLOR_BGR2GRAY)
CURVE = Curve(8, (1, 100, 400), (1e-3, 1e-5, 1e-7))
MODEL = random_model(np.random.default_rng(5), 10, 40, mixed=True, colour=True)  # two labels


def detector_with(**fields):
    """Each field has a value for the labels a and b."""
    labels = (Label(name, i, **{key: both[i] for key, both in fields.items()}) for i, name in enumerate("ab"))
    return bitspot.Detector(replace(MODEL, labels=tuple(labels)))


def rows(found):
    return list(zip(found.labels, found.scores.tolist(), found.boxes.tolist(), strict=True))


def test_each_label_keeps_to_its_threshold_and_to_its_grey_one_in_frames_with_no_colour():
    detector = detector_with(threshold=(3, 20), grey_threshold=(20, 3))
    assert (detector.thresholds(), detector.threshold()) == ({"a": 3, "b": 20}, 3)
    for frame, grey in ((COLOUR, False), (GREY, True), (np.dstack([GREY] * 3), True)):
        lowest, every = detector.thresholds(grey=grey), rows(detector.detect(frame, threshold=0))
        assert lowest["a"] == (20 if grey else 3)
        assert {label for label, score, _ in every if 3 <= score < 20} == {"a", "b"}
        assert rows(detector.detect(frame)) == [row for row in every if row[1] >= lowest[row[0]]]


def test_labels_share_the_false_alarms_and_each_counts_the_windows_of_its_own_tables():
    calibration = Calibration((CURVE,))
    labels = detector_with(calibration=(calibration, calibration), threshold=(1, 1)).model.labels
    own = MODEL.tables[0]
    both = bitspot.Detector(replace(MODEL, labels=labels, tables=(own, *[replace(own, label=1)] * 2)))
    alone = bitspot.Detector(replace(MODEL, labels=labels[:1], tables=(own,)))
    assert both.thresholds(2, 30)["b"] == alone.threshold(0.5, 30)
    assert both.thresholds(2, 30)["a"] == alone.threshold(1, 30)
    assert alone.threshold(2, 30) < 0.9 * alone.threshold(1, 30)


def test_a_default_threshold_falls_for_a_scan_of_few_levels():
    calibration = Calibration((replace(CURVE, levels=1, thresholds=(1, 25, 100)), CURVE))
    detector = detector_with(calibration=(calibration, None), threshold=(400, 400))
    assert detector.thresholds(None, 30, 90) == {"a": 400, "b": 400}
    assert detector.thresholds(None, 30, 30) == {"a": pytest.approx(100, abs=2), "b": 400}


def test_a_confidence_is_fitted_or_follows_from_the_calibration():
    detector = detector_with(confidence=(Confidence(0.1, -2), None), calibration=(Calibration((CURVE,)),) * 2)
    found = detector.detect(COLOUR, threshold=0)
    fitted, derived = found["a"], found["b"]
    assert fitted.confidences == pytest.approx(1 / (1 + np.exp(2 - 0.1 * fitted.scores)))
    even, sure = (detector.thresholds(2 * rate)["b"] for rate in (1, 1 / 99))
    odds = derived.confidences / (1 - derived.confidences)
    assert np.log(odds) == pytest.approx(np.log(99) * np.log(derived.scores / even) / np.log(sure / even))
    assert (
        len(fitted) and len(derived) and set(detector_with().detect(COLOUR, threshold=0).confidences) == {0.5}
    )


@pytest.mark.parametrize("look", [False, True])
def test_colour_reaches_regions_tilts_and_heat_maps(look):
    detector = bitspot.Detector(with_random_look(MODEL, np.random.default_rng(1)) if look else MODEL)
    bgra, pair = np.dstack([COLOUR, GREY[::-1]]), Pixels(GREY, COLOUR)
    for settings in ({}, {"region": (11, 7, 80, 70)}, {"tilt": 90}):
        found = rows(detector.detect(COLOUR, threshold=0, **settings))
        assert found and found == rows(detector.detect(bgra, threshold=0, **settings))
        assert found != rows(detector.detect(GREY, threshold=0, **settings))
        assert "tilt" in settings or found == rows(detector.detect(pair, threshold=0, **settings))
    part = detector.detect(COLOUR[7:77, 11:91], threshold=0)
    assert np.array_equal(
        part.boxes + np.array([11, 7, 0, 0]),
        detector.detect(COLOUR, threshold=0, region=(11, 7, 80, 70)).boxes,
    )
    assert np.array_equal(detector.heatmap(COLOUR), detector.heatmap(pair))
    assert not np.array_equal(detector.heatmap(COLOUR), detector.heatmap(GREY))
    with pytest.raises(ValueError, match="same width and height"):
        detector.detect(Pixels(GREY, COLOUR[:9]), threshold=0)


def test_a_given_box_or_a_tight_crop_scores_about_what_a_scan_gives_it():
    detector, scene = planted_detector(), clutter(1, (120, 200), 2.5, 45)
    scene[40:68, 120:148] = PATTERN
    found = detector.detect(scene, threshold=0).scores[0]
    given = detector.score(scene, [(122, 42, 24, 24), (102, 42, 24, 24), (98, 18, 72, 72), (5, 5, 1, 1)])
    assert given.scores[0, 0] == pytest.approx(found, rel=0.3) and given.scores[1:].max() < found / 10
    assert given.confidences[0, 0] > 0.99 and (given.labels[0], given.labels[3]) == ("mark", None)
    assert detector.score(PATTERN[2:-2, 2:-2]).scores[0, 0] > found / 2
    assert detector.score(scene, []).scores.shape == (0, 1)
    for box in ((1, 2, 3), (0, 0, 0, 9), (300, 0, 9, 9), (0, 0, np.nan, 9), (-900, 0, 1999, 9)):
        with pytest.raises(ValueError, match="a box"):
            detector.score(scene, box)


def test_a_second_look_scores_a_given_box_where_it_is():
    model = with_random_look(MODEL, np.random.default_rng(1))
    boxes = np.random.default_rng(0).integers((0, 0, 8, 8), (60, 50, 40, 40), (12, 4))
    corners = 16 * np.column_stack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    expected = np.clip([look_twins.outputs(model, COLOUR, box)[4:] for box in corners.tolist()], 0, 1023)
    assert expected.any() and np.array_equal(bitspot.Detector(model).score(COLOUR, boxes).scores, expected)


def test_info_shows_labels_tables_colour_codes_the_look_and_the_plan(tmp_path):
    model = with_random_look(
        detector_with(threshold=(3, 2000), grey_threshold=(5, 6)).model, np.random.default_rng(1)
    )
    plan = {"smallest_size": {"value": 12, "reason": "few objects are smaller"}}
    bitspot.Detector(replace(model, training={"plan": plan})).save(tmp_path / "model")
    text = " ".join(run("info", str(tmp_path / "model")).out.split())
    red, green, blue, threshold = model.colour_planes[0].tests[0]
    assert "b default threshold 2,000, or 6 in grey frames" in text
    assert "view 2 {}×{} cells".format(*model.tables[1].window) in text
    assert f"{red}R{green:+}G{blue:+}B > {threshold}" in text
    assert f"second look {model.look.weight_bytes:,} bytes" in text
    assert "smallest size 12: few objects are smaller" in text
