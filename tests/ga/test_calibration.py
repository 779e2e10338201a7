import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from bitspot.detectors.grouping import Groups
from bitspot.detectors.levels import MAX_SIDE, probe_count
from bitspot.detectors.model import Label
from bitspot.ga.calibration import calibrate
from bitspot.ga.checkpoint import Journal
from bitspot.ga.false_alarms import FalseBoxes, fit_curves
from bitspot.ga.scores import best_thresholds, fit_confidences
from bitspot.ga.truth.matching import OverlapRule
from bitspot.ga.validation import Scan, Tally, Validator

from bitspot import Box, Detector, Photo
from tests.planted import clutter, planted_detector, planted_photos


def model_of(*names):
    model = planted_detector().model
    tables = tuple(replace(model.tables[0], label=index) for index in range(len(names)))
    return replace(model, labels=tuple(map(Label, names)), tables=tables)


def scan_of(truth, found):
    """`found` has rows of label, x, y and score, for boxes of 20 px."""
    labels, x, y, scores = np.array(found).T
    boxes = np.column_stack([x, y, np.full((len(x), 2), 20)])
    return Scan(Photo("", list, tuple(truth)), Groups(boxes, boxes[:, :2], scores, labels, labels), ())


def square(label, x, **more):
    return Box(label, x, 0, 20, 20, **more)


def test_boxes_are_judged_label_by_label_and_one_to_one():
    truth = [square("cat", 0), square("cat", 100), square("dog", 200), square("dog", 300)]
    truth += [square("", 400, ignore=True), square("bird", 500)]
    found = [(0, 1, 0, 90), (0, 2, 0, 80), (1, 100, 0, 70), (1, 200, 0, 60), (1, 400, 0, 50), (0, 500, 0, 40)]
    model, scans, validator = (
        model_of("cat", "dog"),
        [scan_of(truth, [*found, (1, 300, 0, 5)])],
        Validator([]),
    )
    cats, dogs = ((n, list(r), list(f)) for n, r, f in validator.tallies(model, scans, OverlapRule()))
    assert (cats, dogs) == ((2, [90], [80, 40]), (2, [60, 5], [70]))
    assert [validator.false_boxes(model, scans, label).scores.tolist() for label in (0, 1)] == [[40], [70]]
    assert validator.confusion(model, scans, (10, 10)) == {
        "cat": {"cat": 1, "dog": 1},
        "dog": {"dog": 1, "": 1},
        "": {"cat": 2},
    }


def test_a_box_on_a_partner_is_never_false():
    scans = [scan_of([square("left-eye", 0), square("right-eye", 100)], [(0, 100, 0, 9)])]
    validator = Validator([], {"left-eye": ["right-eye"], "right-eye": ["left-eye"]})
    (alone,) = validator.tallies(model_of("left-eye"), scans)
    assert (alone.objects, len(alone.right), len(alone.false)) == (1, 0, 0)
    pair = model_of("left-eye", "right-eye")
    assert [list(tally.right) for tally in validator.tallies(pair, scans)] == [[], [9]]
    assert validator.confusion(pair, scans, (1, 1))["right-eye"] == {"left-eye": 1}


def test_a_scan_in_spans_covers_each_size_once():
    model, validator = planted_detector().model, Validator(planted_photos(1))
    (whole,) = validator.scan(model)
    assert whole.found.scores[0] == planted_detector().detect(whole.photo.read(), 16, MAX_SIDE).scores[0]
    for span in (1, 3):
        (narrow,) = validator.scan(model, span=span)
        assert probe_count(narrow.levels) == pytest.approx(probe_count(whole.levels), rel=0.06)


def test_a_crowd_is_judged_in_little_memory():
    places = [(30 * (number % 50), 30 * (number // 50)) for number in range(2500)]
    truth = [Box("seed", x, y, 20, 20) for x, y in places]
    scans = [scan_of(truth, [(0, x + shift, y, 9) for shift in (0, 1, 15) for x, y in places])]
    tracemalloc.start()
    (tally,) = Validator([]).tallies(model_of("seed"), scans)
    false = Validator([]).false_boxes(model_of("seed"), scans, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(tally.right), len(tally.false), len(false.scores)) == (2500, 5000, 2500)
    assert peak < 50e6  # a table of all pairs has 150 MB


def test_a_calibrated_model_gives_the_false_alarms_that_are_asked_for():
    model = model_of("mark")
    loose = replace(model.tables[0], bounds=np.where(model.tables[0].bounds, 46, 0).astype(np.uint16))
    frames = [clutter(seed, (480, 640), 2.5, 45) for seed in range(18)]
    validator = Validator([Photo("", frame.copy) for frame in frames[:10]] + planted_photos(8))
    for coarse, largest in ((False, None), (False, 17), (True, None)):
        detector = Detector(calibrate(replace(model, tables=(loose,)), validator, coarse))
        for rate in (10, 30):
            false = np.mean([len(detector.detect(frame, None, largest, rate)) for frame in frames[10:]])
            assert false == pytest.approx(rate, rel=0.3)
        assert detector.info()["training"]["validation"]["labels"]["mark"]["f1"] == 1


def test_curves_recover_planted_rates_by_size_and_beyond_their_data():
    scores = np.random.default_rng(0).exponential([[10], [30]], (2, 2000)).ravel() ** 2
    false = FalseBoxes(
        np.repeat([25, 90], 2000), scores.astype(int), np.array([25, 90]), np.array([1e6, 1e4])
    )
    curves = fit_curves(3, false, 20)
    assert [curve.size for curve in curves] == [0, 40]
    for curve, mean, rate in zip(curves, (10, 30), (2e-3, 0.2), strict=True):
        for roots, tolerance in ((np.array([0.2, 1, 2, 3]) * mean, 0.2), (np.array([7]) * mean, 0.9)):
            assert np.log(curve.rates_at(roots**2)) == pytest.approx(
                np.log(rate) - roots / mean, abs=tolerance
            )


def gaussian_tally(seed, objects, mean=1000):
    """Right and false boxes are equally many, 200 apart, so the log-odds are (score - mean) / 50."""
    right, false = np.random.default_rng(seed).normal([[mean + 100], [mean - 100]], 100, (2, objects))
    return Tally(objects, right.astype(int), false.astype(int))


def test_the_threshold_has_the_best_f1_and_does_not_follow_chance():
    # F1 is best where the chance of being right is half of it: at log-odds -0.31.
    assert best_thresholds([gaussian_tally(0, 20_000)], False, [1300]) == [pytest.approx(985, abs=8)]
    few = [gaussian_tally(seed, 12) for seed in range(30)]
    alone, pooled = (np.std(best_thresholds(few, comparable, [1300] * 30)) for comparable in (False, True))
    assert pooled < alone < 50


def test_thresholds_with_little_to_go_by():
    apart, none = Tally(9, np.full(9, 900), np.arange(1, 101)), Tally(0, np.empty(0), np.arange(1, 9))
    assert best_thresholds([apart, none], False, [999, 999]) == [pytest.approx(400, abs=15), None]
    assert [best_thresholds([apart], False, [quiet])[0] for quiet in (150, 50)] == pytest.approx(
        [150, 400], abs=15
    )
    assert best_thresholds([apart, none], True, [999, 999])[1] == pytest.approx(400, abs=15)
    assert best_thresholds([none], True, [999]) == fit_confidences([none], False) == [None]


def test_confidence_is_the_chance_of_being_right_for_each_label():
    fits = fit_confidences([gaussian_tally(0, 4000), gaussian_tally(1, 4000, mean=1300)], logarithmic=False)
    for confidence, mean in zip(fits, (1000, 1300), strict=True):
        assert confidence(np.array([-100, 0, 50]) + mean) == pytest.approx([0.119, 0.5, 0.731], abs=0.03)


def test_the_journal_replays_named_arrays(tmp_path):
    arrays = {"weights": np.arange(6, dtype=np.float32).reshape(2, 3), "count": np.array(7)}
    journal = Journal(tmp_path / "run", "digest")
    journal.arrays(lambda: arrays, lambda: False)
    journal.arrays(lambda: {"cut short": np.zeros(1)}, lambda: True)
    journal = Journal(tmp_path / "run", "digest", resume=True)
    assert repr(journal.arrays(pytest.fail, bool)) == repr(arrays)
    assert journal.arrays(dict, bool) == {}
