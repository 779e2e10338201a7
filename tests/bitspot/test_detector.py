import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

import bitspot
from tests.planted import PATTERN, clutter, planted_detector


def listed(found):
    return found.boxes.tolist(), found.scores.tolist(), found.labels


def scene(angle=0):
    """The pattern, turned clockwise about its centre at (134, 54)."""
    image = clutter(1, (120, 200), 2.5, 45)
    image[40:68, 120:148] = PATTERN
    turn = cv2.getRotationMatrix2D((133.5, 53.5), -angle, 1)
    return cv2.warpAffine(image, turn, (200, 120), borderMode=cv2.BORDER_REFLECT)


def test_the_default_model_finds_both_eyes_in_the_sample():
    assert set(bitspot.load().detect(bitspot.sample_image()).labels) == {"left-eye", "right-eye"}


@pytest.mark.parametrize("shape", [(0, 0), (0, 9), (1, 1), (2, 500), (500, 3), (7, 7, 3), (240, 320)])
@pytest.mark.parametrize("shade", [0, 128, 255])
def test_blank_and_tiny_frames_give_an_empty_result(shape, shade):
    detector, frame = bitspot.load(), np.full(shape, shade, np.uint8)
    for found in (detector.detect(frame), detector.detect(frame, tilt=15, threads=2)):
        assert found.boxes.shape == (0, 4) and found.labels == [] and not found
    assert detector.heatmap(frame).shape == shape[:2]


def test_threads_share_one_detector():
    detector = planted_detector()
    frames = [scene()[seed:, 2 * seed :] for seed in range(24)]
    expected = [listed(detector.detect(frame, threshold=0)) for frame in frames]
    assert all(boxes for boxes, _, _ in expected)
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda frame: listed(detector.detect(frame, threads=2, threshold=0)), frames * 8)
        assert list(found) == expected * 8


def busy_scan(_=None):
    return listed(planted_detector().detect(np.dstack([np.tile(scene(), (4, 4))] * 3), threads=2, tilt=10))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_used_detector_works_after_a_fork():
    expected = busy_scan()
    assert expected[0]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(busy_scan, range(2)).get(60) == [expected] * 2


def test_a_pickled_detector_finds_the_same():
    detector = planted_detector()
    assert listed(pickle.loads(pickle.dumps(detector)).detect(scene())) == listed(detector.detect(scene()))


@pytest.mark.parametrize("region", [(100, 20, 70, 70), (100.5, -30, 900, 900)])
def test_a_region_gives_boxes_in_the_frame_s_pixels(region):
    found = planted_detector().detect(scene(), threshold=10_000, region=region)
    assert len(found) == 1 and np.allclose(found.centres, (134, 54), atol=1)
    assert np.allclose(found.boxes, (122, 42, 24, 24), atol=2)


def test_a_region_hides_the_rest_and_must_meet_the_frame():
    assert not planted_detector().detect(scene(), threshold=10_000, region=(0, 0, 110, 120))
    for region in ((200, 0, 9, 9), (-20, -20, 10, 10)):
        with pytest.raises(ValueError, match="outside this 200×120 frame"):
            planted_detector().detect(scene(), region=region)


@pytest.mark.parametrize("angle", [-45, 0, 30, 90, 180])
def test_a_tilted_object_is_found_once_with_its_angle(angle):
    detector = planted_detector()
    assert len(detector.detect(scene(angle), threshold=10_000)) == (angle == 0)
    found = detector.detect(scene(angle), threshold=10_000, tilt=180, region=(60, 10, 140, 110))
    assert found.angles.tolist() == [angle] and np.allclose(found.centres, (134, 54), atol=1)
    assert np.allclose(found.boxes, (122, 42, 24, 24), atol=2)


def test_angles_share_the_allowance_of_false_alarms():
    detector = planted_detector()
    shared = detector.detect(scene(), false_alarms=300, tilt=15)
    assert listed(shared) == listed(detector.detect(scene(), threshold=detector.threshold(100), tilt=15))
    assert len(shared) < len(detector.detect(scene(), threshold=detector.threshold(300), tilt=15))


def test_angles_share_the_false_alarms_of_a_default_threshold():
    model = planted_detector().model
    default, shared = (planted_detector().threshold(false_alarms) for false_alarms in (300, 100))
    detector = bitspot.Detector(replace(model, labels=(replace(model.labels[0], threshold=default),)))
    scores = detector.detect(scene(), tilt=15).scores
    assert 0 < len(scores) < len(detector.detect(scene(), threshold=default, tilt=15))
    assert len(scores) == len(detector.detect(scene(), threshold=shared, tilt=15))


@pytest.mark.parametrize("name", ["eye", "face"])
def test_a_second_look_reports_no_box_far_outside_the_sizes_asked_for(name):
    detector, image = bitspot.load(name), bitspot.sample_image()
    width = detector.detect(image).boxes[0, 2]
    assert detector.detect(image, 0.9 * width, 1.1 * width)
    for low, high in ((1.5 * width, None), (None, width / 1.5), (width / 2, width / 1.5)):
        widths = detector.detect(image, low, high, threshold=1).boxes[:, 2]
        assert all((low or 0) / 1.25 - 2 <= one <= (high or 999) * 1.25 + 2 for one in widths)


def test_a_threshold_on_another_model_s_scale_is_refused():
    with pytest.raises(ValueError, match="scores end at 1,023"):
        bitspot.load("face").detect(bitspot.sample_image(), threshold=50_000)


def test_a_frame_too_long_to_turn_is_refused():
    with pytest.raises(ValueError, match="scan a region"):
        planted_detector().detect(np.zeros((2, 30_000), np.uint8), tilt=45)


def test_the_heat_map_peaks_on_the_object_and_does_not_streak_to_the_edge():
    heat = planted_detector().heatmap(scene())
    assert np.allclose(np.unravel_index(heat.argmax(), heat.shape), (54, 134), atol=2)
    close_up = planted_detector().heatmap(cv2.resize(PATTERN[2:-2, 2:-2], None, fx=5, fy=5))
    assert close_up[60, 60] > 50 and max(close_up[0].max(), close_up[:, 0].max()) < 20
