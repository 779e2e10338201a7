import runpy
from pathlib import Path

import numpy as np
import pytest
from bitspot.detectors.baselines.results import Found, Grid
from bitspot.ga.truth.matching import CentreRule
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import roc_auc_score, roc_curve

from bitspot.evaluation.curves import Ranking, bootstrap
from bitspot.evaluation.figures import Scorecard, scorecards, summarise
from bitspot.evaluation.finders import Entrant, enter
from bitspot.evaluation.outcomes import judge, worse_eye_errors
from bitspot.evaluation.task import Task, Truth
from bitspot.evaluation.windows import judge_windows

REFEREE = Path(__file__).parents[4] / "shared" / "score.py"
EYES = Task(("eye",), {"left-eye": 0, "right-eye": 0}, (10, 90), (CentreRule(1 / 3),), False)
PETS = Task(("cat", "dog"), {"cat": 0, "dog": 1}, (10, 90), (CentreRule(),) * 2, False)


def truth_of(boxes, ignored=(), sides=None, kinds=None, ignored_kinds=None):
    boxes, ignored = (np.reshape(some, (-1, 4)).astype(float) for some in (boxes, ignored))
    return Truth(
        boxes,
        np.array(kinds or [0] * len(boxes), int),
        np.array(sides or [""] * len(boxes), str),
        ignored,
        np.array(ignored_kinds or [0] * len(ignored), int),
    )


class Replay:
    """A detector whose answer is the rows it is given as an image: box, score and label."""

    def __init__(self, labels):
        self.labels = labels

    def examine(self, rows, sizes):
        rows = np.reshape(sorted(rows, key=lambda row: -row[4]), (-1, 6)).astype(float)
        boxes = rows[:, :4]
        return Found(
            boxes, boxes[:, :2] + boxes[:, 2:] / 2, rows[:, 4], rows[:, 5].astype(int), rows[:, 4] > 0
        ), []


class WithDefault(Entrant):
    has_default = True


def replay(scenes, task):
    entrant = WithDefault(*enter([("replay", Replay(tuple(task.labels)))], task)[0])
    return entrant, task, [judge(entrant, task, rows, truth) for truth, rows in scenes]


def measure(scenes, task=EYES, kind=None):
    with np.errstate(invalid="ignore"):
        return Scorecard(*replay(scenes, task), kind).measure(np.ones(len(scenes)))


def random_scenes(seed, ties, kinds=1):
    """Crowded scenes, with duplicates, near misses, wrong sizes and ignored regions."""
    rng, scenes = np.random.default_rng(seed), []
    for _ in range(120):
        true, ignored = (rng.uniform((0, 0, 15, 15), (70, 70, 40, 40), (rng.integers(n), 4)) for n in (4, 2))
        near = true.repeat(rng.integers(0, 3, len(true)), axis=0)
        near += rng.normal(0, 3, near.shape) * (1, 1, 0, 0)
        near[:, 2:] *= np.exp(rng.normal(0, 0.25, (len(near), 2)))
        stray = rng.uniform((0, 0, 10, 10), (90, 90, 40, 40), (rng.integers(4), 4))
        scores = np.append(rng.normal(12, 4, len(near)), rng.normal(6, 4, len(stray)))
        rows = np.column_stack(
            [
                np.vstack([near, stray]),
                scores.round() if ties else scores,
                rng.integers(kinds, size=len(scores)),
            ]
        )
        own, regions = (rng.integers(kinds, size=len(some)).tolist() for some in (true, ignored))
        scenes.append((truth_of(true, ignored, None, own, regions), rows.tolist()))
    return scenes


def as_coco(scenes):
    notes = [
        {"image_id": image, "category_id": 1 + kind, "bbox": box, "iscrowd": crowd, "area": box[2] * box[3]}
        for image, (truth, _) in enumerate(scenes)
        for crowd, (boxes, kinds) in enumerate(
            [(truth.boxes, truth.kinds), (truth.ignored, truth.ignored_kinds)]
        )
        for box, kind in zip(boxes.tolist(), kinds.tolist(), strict=True)
    ]
    return {
        "info": {},
        "images": [{"id": image, "file_name": f"{image}.png"} for image in range(len(scenes))],
        "annotations": [{"id": number, **note} for number, note in enumerate(notes, 1)],
        "categories": [{"id": 1, "name": "left-eye"}, {"id": 2, "name": "dog"}],
    }


@pytest.mark.parametrize("seed", range(2))
def test_average_precision_equals_pycocotools(seed):
    scenes = random_scenes(seed, ties=False, kinds=2)
    truth = COCO()
    truth.dataset = as_coco(scenes)
    truth.createIndex()
    found = [
        {"image_id": image, "category_id": 1 + row[5], "bbox": row[:4], "score": row[4]}
        for image, (_, rows) in enumerate(scenes)
        for row in rows
    ]
    coco = COCOeval(truth, truth.loadRes(found), "bbox")
    coco.params.iouThrs = np.array([0.5, 0.75])
    coco.evaluate()
    coco.accumulate()
    expected = coco.eval["precision"][:, :, :, 0, -1].mean(axis=1)
    assert expected.min() > 0 and expected[0].min() > 0.05
    for kind in (0, 1):
        ours = measure(scenes, PETS, kind)
        assert [ours["ap50"], ours["ap75"]] == pytest.approx(expected[:, kind])


def test_each_label_has_its_own_figures_and_a_row_of_confusion():
    here, there, elsewhere = ([x, 0, 20, 20] for x in (0, 50, 100))
    cat, dog, unreported = [5, 0], [5, 1], [-1, 1]
    scenes = [
        (truth_of([here, there], kinds=[0, 1]), [here + cat, there + cat, there + unreported]),
        (truth_of([here, there], kinds=[0, 0]), [here + cat, here + dog, elsewhere + dog]),
        (truth_of([here], [there], kinds=[1], ignored_kinds=[1]), [here + dog, there + dog, there + cat]),
    ]
    entrant, task, outcomes = replay(scenes, PETS)
    summary = summarise(scorecards(entrant, task, outcomes), task, 0)
    assert summary["confusion"] == {"labels": ["cat", "dog"], "counts": [[2, 0, 1], [1, 1, 0], [1, 2, 0]]}
    keys = ("precision@default", "overlap_recall@default", "f1@default", "f1@best")
    keys += ("count_error@default", "count_error@mean")
    cats, dogs = ([entry["figures"][key]["value"] for key in keys] for entry in summary["by_label"].values())
    assert cats == pytest.approx([2 / 4, 2 / 3, 4 / 7, 4 / 7, 1, 2 / 3])
    assert dogs == pytest.approx([1 / 3, 1 / 2, 2 / 5, 4 / 6, 1, 4 / 9])
    assert summary["figures"]["mean_f1@default"]["value"] == pytest.approx((4 / 7 + 2 / 5) / 2)
    assert summary["figures"]["f1@default"]["value"] == pytest.approx(6 / 12)


@pytest.mark.skipif(not REFEREE.exists(), reason="needs ../shared")
@pytest.mark.parametrize("seed", range(2))
def test_recalls_equal_the_referee(seed):
    scenes = random_scenes(seed, ties=True)
    found = {f"{image}.png": [row[:5] for row in rows] for image, (_, rows) in enumerate(scenes)}
    expected = runpy.run_path(str(REFEREE))["judge"](as_coco(scenes), "eye", found)
    ours = measure(scenes)
    assert expected == {key: round(ours[key.replace("@1.0", "@1")], 4) for key in expected}


image_scores = st.lists(st.integers(0, 6), min_size=1, max_size=6)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(image_scores, image_scores, st.integers(1, 3)), min_size=1, max_size=5))
def test_weighted_roc_equals_scikit_learn(images):
    right = [np.array(image[0]) for image in images]
    false, counts = zip(*(np.unique(image[1], return_counts=True) for image in images), strict=True)
    curve = Ranking(right, false, counts).curve(np.array([image[2] for image in images], float))
    labels, scores = np.transpose([(1 - k, s) for i in images for k in (0, 1) for s in i[k] * i[2]])
    assert curve.roc_area() == pytest.approx(roc_auc_score(labels, scores))
    false_rate, recall, thresholds = roc_curve(labels, scores, drop_intermediate=False)
    assert curve.thresholds.tolist() == thresholds.tolist()
    assert curve.right / curve.right[-1] == pytest.approx(recall)
    assert curve.false / curve.false[-1] == pytest.approx(false_rate)


def test_an_object_without_a_score_is_never_recalled():
    curve = Ranking([np.array([3, -np.inf])], [np.array([1, -np.inf])]).curve(np.ones(1))
    assert curve.right_within(100) == 1
    assert curve.point_reaching(2) is None
    assert curve.roc_area() == (1 + 1 + 0 + 0.5) / 4


def test_bootstrap_interval_of_a_share_is_binomial():
    passed = np.arange(400) < 100
    figure = bootstrap(lambda weights: {"share": weights @ passed / 400}, 400, 0)["share"]
    reach = 1.96 * np.sqrt(0.25 * 0.75 / 400)
    assert figure == pytest.approx({"value": 0.25, "low": 0.25 - reach, "high": 0.25 + reach}, abs=0.008)


@pytest.mark.parametrize("seed", range(4))
def test_windows_equal_a_loop_over_every_probe(seed):
    rng = np.random.default_rng(seed)
    boxes = rng.uniform((0, 0, 10, 10), (40, 40, 30, 30), (4, 4))
    truth, kinds = truth_of(boxes[:3], boxes[3:], kinds=[0, 0, 1]), np.array([0, 1, -1, 0])
    grids = []
    for width in (8, 14, 25, 45):
        centres = np.arange(2, 70, width / 5)
        scores = (
            rng.integers(0, 50, (4, len(centres), len(centres))).astype([np.float32, np.int16][seed % 2]) - 30
        )
        grids.append(
            Grid(scores, centres, centres + 1, width, width * rng.uniform(0.7, 1.3, 4), [1, 2, 3, 4])
        )

    best, background = [-np.inf] * 3, []
    for grid in grids:
        for row, column in np.ndindex(grid.scores.shape[1:]):
            x, y = grid.x[column], grid.y[row]
            inside = [left <= x <= left + w and top <= y <= top + h for left, top, w, h in boxes]
            near = inside[3]
            for index, (left, top, w, h) in enumerate(truth.boxes):
                for label in np.flatnonzero(kinds == truth.kinds[index]):
                    if 0.5 <= grid.width / w <= 2 and 0.5 <= grid.heights[label] / h <= 2:
                        near |= inside[index]
                        if ((x - left) / w - 0.5) ** 2 + ((y - top) / h - 0.5) ** 2 <= 0.25**2:
                            best[index] = max(best[index], grid.scores[label, row, column])
            if not near:
                background.append(grid.scores[:, row, column])
    ours = judge_windows(grids, np.append(1, kinds)[:, None] == [0, 1], truth, PETS.rules)
    assert ours.best.tolist() == best
    for (values, counts), own in zip([ours.background, *ours.by_kind], ([0, 1, 3], [0, 3], [1]), strict=True):
        assert values.repeat(counts.astype(int)).tolist() == sorted(np.array(background)[:, own].max(axis=1))


def test_position_side_and_worse_eye():
    pair = truth_of([[0, 0, 30, 30], [40, 0, 30, 30]], sides=["right", "left"])
    close = [[1, 0, 30, 30, 9, 1], [40, 1, 30, 30, 9, 0]]
    loose = [[0, 3, 30, 30, 9, 1], [40, 1, 30, 30, 9, 0]]
    wrong_side = [[0, 8, 30, 30, 9, 0], [40, 1, 30, 30, 9, 0]]
    outranked = [[0, 0, 30, 30, 9, 1], [40, 0, 30, 30, 1, 0], [200, 0, 30, 30, 5, 0]]
    figures = measure([(pair, rows) for rows in (close, loose, wrong_side, outranked)])
    assert [figures[f"worse_eye@{error}"] for error in (0.05, 0.1, 0.25)] == [0.25, 0.5, 0.75]
    assert figures["recall@0.1"] == 7 / 8
    assert figures["side_correct"] == 6 / 7
    assert figures["position_error_px"] == 1
    assert figures["position_error_widths"] == pytest.approx(1 / 30)


def test_eyes_pair_with_their_own_partners():
    eyes = [[x, 0, 30, 30] for x in (0, 40, 200, 240, 900)]
    truth = truth_of(eyes, sides=["right", "left", "left", "left", "right"])
    answers = ([[0, 0, 30, 30, 9, 0], [40, 4, 30, 30, 9, 0]], [])
    close, nothing = replay([(truth, rows) for rows in answers], EYES)[2]
    assert worse_eye_errors(close, 0).tolist() == [0.1]
    assert worse_eye_errors(nothing, 0).tolist() == [np.inf]
