import tracemalloc

import numpy as np
import pytest
from bitspot.ga.truth import geometry
from bitspot.ga.truth.curves import curve_of
from bitspot.ga.truth.labels import closest, named, partner
from bitspot.ga.truth.matching import (
    ANY_KIND,
    FALSE,
    IGNORED,
    CentreRule,
    Kinds,
    OverlapRule,
    best_overlaps,
    best_scores,
    is_background,
    match,
)

from bitspot import Box, Photo
from bitspot.sizes import parse_size


@pytest.mark.parametrize(
    ("label", "names", "expected"),
    [
        ("no-helmet", ["helmet"], []),
        ("NoHelmet", ["helmet", "no_helmet"], ["no_helmet"]),
        ("hot dog", ["dog"], []),
        ("bullseye", ["eye"], []),
        ("A+", ["A-"], []),
        ("k", ["K", "k"], ["k"]),
        ("Right_Eye", ["eye", "face"], ["eye"]),
        ("LEFTEYE", ["left-eye", "right-eye"], ["left-eye"]),
        ("closed-eye", ["left-eye"], ["left-eye"]),
        ("closed-eye", ["eye", "Closed Eye"], ["Closed Eye"]),
        ("cafe\u0301", ["caf\u00e9"], ["caf\u00e9"]),
    ],
)
def test_names_compare_whole(label, names, expected):
    assert closest(label, names) == expected


def test_a_name_without_a_side_means_both_sides():
    labels = ["left-eye", "Right_Eye", "no-helmet"]
    assert named("eye", labels) == labels[:2]
    assert named("right eye", labels) == ["Right_Eye"]
    with pytest.raises(ValueError, match="no label 'helmet'"):
        named("helmet", labels)


def test_sides_are_partners_only_when_they_share_photos():
    def photo(*labels):
        return Photo("", None, tuple(Box(label, 0, 0, 9, 9) for label in labels))

    assert partner([photo("left-eye", "Right_Eye")] * 4, "left-eye") == "Right_Eye"
    assert partner([photo("left"), photo("right"), photo("left", "right")], "left") is None


def iou(a, b):
    width, height = (max(min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def scene(seed):
    rng = np.random.default_rng(seed)
    objects = np.hstack([rng.uniform(0, 300, (60, 2)), 2 ** rng.uniform(1, 7, (60, 2))])
    boxes = rng.permutation(objects[:50].repeat(3, axis=0))
    boxes += rng.normal(0, 0.12, boxes.shape) * np.tile(boxes[:, 2:], 2)
    kinds = Kinds(rng.integers(2, size=150), rng.integers(2, size=45), rng.integers(-1, 2, size=15))
    return boxes, objects[:45], objects[45:], kinds


@pytest.mark.parametrize("few_pairs", [0, 10**6])
@pytest.mark.parametrize("rule", [CentreRule(), CentreRule(0.5, 1.2), OverlapRule(), OverlapRule(0.6)])
def test_matching_equals_comparing_every_pair(monkeypatch, rule, few_pairs):
    monkeypatch.setattr(geometry, "_FEW_PAIRS", few_pairs)
    boxes, objects, regions, kinds = scene(1)
    expected = []
    for box, kind in zip(boxes, kinds.boxes, strict=True):
        costs = np.where(kinds.objects == kind, rule.costs(box, objects), np.inf)
        costs[[taken for taken in expected if taken >= 0]] = np.inf
        excused = (rule.inside(box, regions) & np.isin(kinds.regions, (kind, ANY_KIND))).any()
        expected.append(costs.argmin() if costs.min() < np.inf else IGNORED if excused else FALSE)
    assert len(set(expected)) > 15
    assert match(boxes, objects, rule, regions, kinds).tolist() == expected

    scores = np.arange(150.0)
    best = [scores.max(where=rule.costs(boxes, one) < np.inf, initial=-np.inf) for one in objects]
    assert best_scores(boxes, scores, objects, rule).tolist() == best


def test_best_overlaps_equal_a_loop():
    boxes, objects, _, _ = scene(2)
    table = np.array([[iou(box, one) for one in objects] for box in boxes])
    shares, indices = best_overlaps(boxes, objects)
    assert shares == pytest.approx(table.max(axis=1))
    assert indices.tolist() == np.where(table.any(axis=1), table.argmax(axis=1), -1).tolist()


def test_a_crowded_image_needs_little_memory():
    objects = np.array([(x * 20.0, y * 20, 16, 16) for x in range(50) for y in range(50)])
    boxes, everything = np.tile(objects, (20, 1)), np.array([[0.0, 0, 1000, 1000]])
    tracemalloc.start()
    verdicts = match(boxes, objects, OverlapRule(), everything)
    clear = is_background(boxes, objects, geometry.NO_BOXES)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdicts.tolist() == [*range(2500), *[IGNORED] * 47_500]
    assert not clear.any()
    assert peak < 100e6  # all pairs would take 1 GB for each number that is kept


def test_a_curve_from_scores():
    curve = curve_of(np.array([5, 3, 3]), np.array([3, 1]))
    assert curve.thresholds.tolist() == [np.inf, 5, 3, 1]
    assert curve.f1(4).tolist() == [0, 2 / 5, 6 / 8, 6 / 9]


def test_sizes_as_people_write_them():
    assert {parse_size(size, "", "") for size in ("40x16", " 40 X 16", "40×16", (40, 16))} == {(40, 16)}
    assert parse_size(8, "", "", square=True) == (8, 8)
    with pytest.raises(ValueError, match="--frame must be"):
        parse_size("40", "--frame", "160x120")
