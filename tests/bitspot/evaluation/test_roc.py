import csv
import itertools
import json
import os
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser

import pytest
from bitspot.ga.truth.photos import Box, Photo
from typer.testing import CliRunner

import bitspot
from bitspot import training
from bitspot.cli import app
from bitspot.evaluation.run import OUTPUTS
from bitspot.evaluation.task import open_data, plan_task
from bitspot.report import pictures
from tests.planted import PATTERN, clutter, planted_detector, planted_photos, save_coco


def without_times(result):
    return {name: entry | {"ms_per_frame": 0} for name, entry in result["detectors"].items()}


def values(result, name="model"):
    return {key: figure["value"] for key, figure in result["detectors"][name]["figures"].items()}


def test_planted_objects_are_all_found():
    result = bitspot.roc(planted_detector(), planted_photos(12))
    figures = values(result)
    assert (result["data"]["images"], result["data"]["objects"]) == (12, 9)
    assert figures["recall@0.01"] == figures["ap50"] == figures["window_roc_area"] == 1
    assert figures["false_per_probe@90"] == figures["false_per_empty_probe@90"] == 0
    assert figures["position_error_px"] < 1
    sizes = result["data"]["min_size"], result["data"]["max_size"]
    levels = planted_detector().score_maps(planted_photos(1)[0].read(), *sizes)
    assert result["detectors"]["model"]["empty_probes"] == 3 * sum(level.scores.size for level in levels)


def test_a_constant_table_has_half_the_roc_area(tmp_path):
    model = planted_detector().model
    table = replace(model.tables[0], cells=model.tables[0].cells * [1, 1, 1, 0])
    blind = bitspot.Detector(
        replace(
            model,
            tables=(replace(table, cells=table.cells.astype("u2")),),
            labels=(replace(model.labels[0], calibration=None),),
        )
    )
    figures = values(bitspot.roc(blind, planted_photos(4), out=tmp_path))
    assert (figures["window_roc_area"], figures["recall@1"], figures["ap50"]) == (0.5, 0, 0)
    assert figures["position_error_px"] is None
    assert "recall@default" not in figures


def test_crops_get_room_for_a_window():
    crops = [
        Photo("yes", lambda: PATTERN[2:-2, 2:-2], (Box("mark", 0, 0, 24, 24),), crop=True),
        Photo("no", lambda: clutter(1, (24, 24), 2.5, 45), crop=True),
    ]
    assert values(bitspot.roc(planted_detector(), crops))["recall@0.01"] == 1


@pytest.mark.parametrize(
    ("own", "present", "asked", "expected"),
    [
        ("eye", ["left-eye", "Right_Eye", "face"], None, ["Right_Eye", "left-eye"]),
        ("left-eye", ["lefteye", "rightEye", "bullseye"], None, ["lefteye", "rightEye"]),
        ("eye", ["left-eye", "right-eye"], "LEFT eye", ["left-eye"]),
        ("eye", ["left-eye", "right-eye", "face"], "eye", ["left-eye", "right-eye"]),
        ("eye", ["closed-eye", "eye"], None, ["closed-eye", "eye"]),
        ("helmet", ["helmet", "no-helmet", "NoHelmet"], None, ["helmet"]),
        ("helmet", ["Helmet", "without helmet"], "helmet", ["Helmet"]),
        ("left-hand", ["left-hand", "right-hand"], None, ["left-hand", "right-hand"]),
        ("object", ["car"], None, ["car"]),
        ("pet", ["cat", "dog", "cow"], ["cat", "dog"], ["cat", "dog"]),
    ],
)
def test_labels_are_paired_by_kind(own, present, asked, expected):
    dataset = open_data([Photo("a", None, tuple(Box(label, 0, 0, 30, 30) for label in present))], None, None)
    task = plan_task(dataset, [planted_detector(own).model], asked)
    assert list(task.labels) == expected
    assert task.kinds_for("model", [own]).tolist() == [0]


@pytest.mark.parametrize(("own", "other"), [("helmet", "no-helmet"), ("turn-left", "turn-right")])
def test_a_perfect_model_is_not_asked_for_another_label(own, other):
    others = [Photo("", partial(clutter, 1, (96, 112), 2.5, 45), (Box(other, 30, 30, 24, 24),))] * 3
    result = bitspot.roc(planted_detector(own), planted_photos(4, label=own) + others)
    assert values(result)["recall@0.01"] == 1


def test_unnamed_objects_are_of_the_models_kind():
    dataset = open_data(planted_photos(2, label="object"), None, None)
    assert plan_task(dataset, [planted_detector("left-eye").model]).eyes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": planted_photos(2, label="car")}, "say with --label"),
        ({"data": planted_photos(4)[3:]}, "no labelled object"),
        ({"models": [planted_detector(), planted_detector("car")]}, "model 2 finds car"),
        ({"labels": "cat"}, "no label 'cat'"),
        ({"baselines": "hog"}, "no baseline is named"),
        ({"baselines": "haar"}, "eyes or faces"),
        ({"baselines": "histogram", "train_data": planted_photos(2)}, "are in the training data"),
        ({"min_size": 40, "max_size": 30}, "above the largest"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"seed": -1}, "seed"),
    ],
)
def test_faults_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bitspot.roc(**{"models": planted_detector(), "data": planted_photos(2)} | options)


def test_a_report_never_replaces_the_labels(tmp_path):
    labels = save_coco(planted_photos(2), tmp_path / "roc.json")
    with pytest.raises(ValueError, match="would replace its input"):
        bitspot.roc(planted_detector(), labels, out=tmp_path)
    assert "annotations" in json.loads(labels.read_text())


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), SystemExit(143)])
def test_a_report_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch, failure):
    for name in OUTPUTS:
        (tmp_path / name).write_text("old")
    calls = itertools.count(1)

    def fsync(file):
        if next(calls) == len(OUTPUTS):
            raise failure

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(pictures, "plot_url", lambda *arguments: "")
    with pytest.raises(type(failure)):
        bitspot.roc(planted_detector(), planted_photos(1), out=tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(OUTPUTS, "old")


def test_a_model_with_its_own_threshold_is_scanned_at_its_own_sizes():
    model = planted_detector().model
    tuned = replace(
        model,
        labels=(replace(model.labels[0], threshold=1),),
        tables=(replace(model.tables[0], min_size=48),),
    )
    own, asked = (
        bitspot.roc(bitspot.Detector(tuned), planted_photos(2), min_size=size) for size in (None, 20)
    )
    assert (values(own)["recall@default"], values(asked)["recall@default"]) == (0, 1)
    assert (own["detectors"]["model"]["min_size"], own["detectors"]["model"]["max_size"]) == (48, None)
    assert "100% of the objects are well under 48 px" in own["notes"][0]
    assert not asked["notes"]


def test_the_command_writes_reports_in_which_names_stay_text(tmp_path):
    label, name = "<script>mark", "=$^$&"
    labels = save_coco(planted_photos(8, label=label, noise=25), tmp_path / "labels.json")
    planted_detector(label).save(tmp_path / f"{name}.bitspot")
    out = tmp_path / "out"
    arguments = ["--model", tmp_path / f"{name}.bitspot", "--data", labels, "--out", out]
    run = CliRunner().invoke(app, ["roc", *map(str, arguments)])
    assert run.exit_code == 0
    figures = values(json.loads((out / "roc.json").read_text()), name)
    assert f"{figures['ap50']:.3f}" in run.stdout
    rows = list(csv.DictReader((out / "roc.csv").read_text().splitlines()))
    assert {row["detector"] for row in rows} == {f"'{name}"}
    assert [float(row["value"]) for row in rows if row["figure"] == "ap50"] == [figures["ap50"]]

    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed((out / "roc.html").read_text("utf-8"))
    assert not {"script", "link"} & {tag for tag, _ in tags}
    images = [attributes for tag, attributes in tags if tag == "img"]
    assert len(images) >= 7
    assert all(image["src"].startswith("data:image/") for image in images)


def test_a_cluster_gives_the_local_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    labels = save_coco(planted_photos(20, noise=25), tmp_path / "labels.json")
    options = {"baselines": ["histogram", "haarcascade_eye.xml"], "train_data": planted_photos(8, seed=1)}
    local = bitspot.roc(planted_detector(), labels, threads=2, **options)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = bitspot.roc(planted_detector(), labels, scheduler=cluster.scheduler_address, **options)
    assert without_times(remote) == without_times(local)
    assert list(local["detectors"]) == ["model", "haarcascade_eye", "histogram"]


def test_trained_baselines_learn_from_the_training_data(monkeypatch):
    monkeypatch.setattr(training, "train", partial(training.train, rounds=1, samples=2000))
    lessons = planted_photos(40, seed=1, noise=5)
    result = bitspot.roc(
        planted_detector(), planted_photos(8), baselines=["Counting", "histogram"], train_data=lessons
    )
    assert result["detectors"]["counting"]["bytes"] == planted_detector().model.table_bytes
    assert values(result, "counting")["recall@1"] == values(result, "histogram")["recall@1"] == 1
    with pytest.raises(ValueError, match="needs --train-data with mark"):
        bitspot.roc(planted_detector(), planted_photos(2), baselines="counting")
