import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
from bitspot.detectors.baselines.cascade import Cascade, group, haar
from bitspot.detectors.baselines.histograms import UNIT, _match, learn_histograms, tile_histograms
from bitspot.detectors.baselines.results import suppress

from tests.planted import clutter, planted_photos

SHARED = Path(__file__).parents[4] / "shared"


def test_histogram_scores_equal_counting_every_tile():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 16, (2, 23, 25), np.uint8)
    codes[:, :9, :9] = 5  # a full bin
    templates = rng.integers(0, 193, (2, 4, 4, 32), np.uint8)
    scores = np.empty((2, 4, 6), np.float32)
    _match(tile_histograms(codes), templates, scores)
    for label, y, x in np.ndindex(scores.shape):
        distance = 0
        for row, column, plane in np.ndindex(4, 4, 2):
            tile = codes[plane, y + 4 * row :, x + 4 * column :][:8, :8]
            counts = UNIT * np.bincount(tile.ravel(), minlength=16)
            distance += np.abs(counts - templates[label, row, column, 16 * plane :][:16]).sum()
        assert scores[label, y, x] == -distance


def test_histograms_find_what_they_learned():
    lessons = [(p.read(), b.label, (b.x, b.y, b.width, b.height)) for p in planted_photos(8) for b in p.boxes]
    matcher = learn_histograms(lessons)
    for photo in planted_photos(3, seed=1):
        (box,) = photo.boxes
        best = matcher.find(photo.read(), (18, 32)).boxes[0]
        assert best == pytest.approx((box.x, box.y, box.width, box.height), abs=3)


def test_suppression_equals_comparing_every_pair():
    rng = np.random.default_rng(0)
    boxes, scores = rng.uniform((0, 0, 5, 5), (200, 200, 60, 60), (300, 4)), rng.integers(0, 30, 300)
    centres, kept = boxes[:, :2] + boxes[:, 2:] / 2, []
    for i in sorted(range(300), key=lambda i: -scores[i]):
        if all(np.linalg.norm(centres[i] - centres[k]) > max(boxes[i, 2], boxes[k, 2]) / 2 for k in kept):
            kept.append(i)
    assert suppress(boxes, scores).tolist() == kept


def test_a_group_sums_its_hits_and_a_lone_hit_survives():
    boxes = np.array([[x, 0, 20, 20] for x in (0, 1, 2, 3, 100)], float)
    found = group(boxes, np.array([1, 1, 1, 4, 2.0]), np.array([0, 0, 0, 1, 0]))
    assert found.boxes.tolist() == [[1.5, 0, 20, 20], [100, 0, 20, 20]]
    assert (found.scores.tolist(), found.labels.tolist(), found.kept.tolist()) == (
        [7, 2],
        [1, 0],
        [True, False],
    )


def test_every_raw_hit_lies_on_the_grid():
    grey = clutter(0, (300, 400), 3, 60)
    classifier = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_eye.xml")
    raw = classifier.detectMultiScale(grey, 1.1, 0, minSize=(20, 20), maxSize=(60, 60))
    cascade = Cascade(["haarcascade_eye.xml"])
    boxes = [
        (grid.x[x] - grid.width / 2, grid.y[y] - grid.width / 2, grid.width, grid.width)
        for grid in cascade.examine(grey, (20, 60))[1]
        for y, x in np.argwhere(np.isfinite(grid.scores[0]))
    ]
    assert len(boxes) == len(raw) > 10
    assert np.abs(raw[:, None] - np.array(boxes)).max(axis=2).min(axis=1).max() <= 1
    plain = classifier.detectMultiScale(grey, 1.1, minSize=(20, 20), maxSize=(60, 60))
    assert sorted(cascade.plain(grey, (20, 60)).tolist()) == sorted(np.reshape(plain, (-1, 4)).tolist())


@pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared")
@pytest.mark.parametrize(("kind", "sizes"), [("eye", (20, 90)), ("face", (24, 1000))])
def test_haar_groups_equal_the_referee(kind, sizes):
    paths = sorted((SHARED / "data" / "bioid").rglob("*.png"))[::100]
    expected = runpy.run_path(str(SHARED / "score.py"))["run_haar"](paths, kind)
    assert paths
    for path in paths:
        rows = np.array(expected[path.name])
        found = haar(kind).find(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), sizes)
        assert found.scores == pytest.approx(rows[:, 4], rel=1e-9)
        assert found.boxes == pytest.approx(rows[:, :4])


def test_the_old_cascade_format_loads():
    assert (
        Cascade(["haarcascade_license_plate_rus_16stages.xml"])
        .find(np.zeros((40, 90), "u1"), (64, 80))
        .scores.size
        == 0
    )


@pytest.mark.parametrize("text", ["", "<annotation/>", "<stageThreshold>1</stageThreshold>"])
def test_a_file_that_is_no_cascade_is_named(tmp_path, text):
    (tmp_path / "other.xml").write_text(text)
    with pytest.raises(ValueError, match=r"other\.xml"):
        Cascade([tmp_path / "other.xml"])


def test_an_opencv_without_cascades_names_the_fix(monkeypatch):
    monkeypatch.delattr(cv2, "CascadeClassifier")
    with pytest.raises(ValueError, match="opencv-python-headless<5"):
        haar("eye")
