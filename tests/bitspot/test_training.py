import inspect
import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer
from bitspot.detectors.modelfile import to_bytes
from bitspot.ga.builtin import builtin_backgrounds, builtin_photos
from bitspot.ga.checkpoint import Journal
from bitspot.ga.recipe import Recipe
from bitspot.ga.truth.photos import Box, Photo
from typer.testing import CliRunner

import bitspot
from bitspot.cli.train import program
from tests.planted import clutter, planted_photos, save_coco
from tests.shapes import shape_photos

FORMAT_1 = Path(__file__).parent / "format-1"
EYES = ["left-eye", "right-eye"]
QUICK = {"size": 8, "samples": 3000, "rounds": 2, "generations": 25, "backend": "cpu"}
QUICK_OPTIONS = [text for name, value in QUICK.items() for text in (f"--{name}", str(value))]
COMMAND = [sys.executable, "-c", "from bitspot.cli import train_main; train_main()", *QUICK_OPTIONS]


def train(photos, **settings):
    return bitspot.train(photos, **{**QUICK, **settings})


def recall(detector, photos, label=None):
    found = []
    for photo in photos:
        detections = detector.detect(photo.read(), false_alarms=1)
        for box in photo.boxes:
            if box.label != "face":
                near = np.hypot(*(detections.centres - (box.x + box.width / 2, box.y + box.height / 2)).T)
                found.append(
                    any((near < box.width / 4) & (np.array(detections.labels, str) == (label or box.label)))
                )
    return np.mean(found)


def test_trained_eyes_are_found_on_the_right_side_at_about_the_calibrated_false_alarms():
    detector = train(builtin_photos(300) + builtin_backgrounds(200), labels=EYES, samples=10000, rounds=4)
    assert detector.labels == tuple(EYES)
    assert recall(detector, builtin_photos(40, seed=7)) > 0.85
    scenes = [photo.read() for photo in builtin_backgrounds(100, seed=7)]
    false = [sum(len(detector.detect(scene, false_alarms=rate)) for scene in scenes) / 25 for rate in (3, 30)]
    assert 1.8 < false[0] < 4.5 and 22 < false[1] < 40


def test_the_seed_decides_the_bytes_and_the_threads_do_not():
    photos = planted_photos(40)
    one, three, other = (
        to_bytes(train(photos, threads=n, seed=seed).model) for n, seed in ((1, 0), (3, 0), (1, 1))
    )
    assert one == three != other


def test_merged_labels_share_one_table_of_128_bytes():
    detector = train(builtin_photos(100), labels=EYES, merge="eye", codes="bright", samples=8000, rounds=4)
    assert (detector.labels, detector.info()["table_bytes"]) == (("eye",), 128)
    assert recall(detector, builtin_photos(20, seed=7), "eye") > 0.3


@pytest.mark.parametrize(
    ("settings", "size"),
    [({"cells": 40}, 80), ({"size": 20, "codes": "lbp4", "cells": 128, "block": 4}, 256)],
)
def test_sparse_tables_keep_their_budget(settings, size):
    detector = train(planted_photos(40), **settings)
    assert detector.info()["table_bytes"] == size
    assert recall(detector, planted_photos(20, seed=1)) > 0.8


def test_evolved_codes_are_kept_only_if_validation_improves():
    photos, settings = builtin_photos(120), {"labels": EYES, "codes": "dd", "samples": 1000, "generations": 8}
    plain, evolved = (train(photos, evolve_codes=wanted, **settings).info() for wanted in (False, True))
    assert evolved["training"]["evolved_codes"] and evolved["codes"] != plain["codes"]
    assert evolved["training"]["validation"]["mean_recall"] > plain["training"]["validation"]["mean_recall"]
    unvalidated = train(photos[:2], evolve_codes=True, **{**settings, "generations": 1}).info()
    assert [code["name"] for code in unvalidated["codes"]] == ["dd"]


def disc(seed):
    return cv2.circle(clutter(seed, (150, 260), 2, 6), (70, 75), 20, 30, -1)


def disc_photos():
    return [Photo(str(seed), partial(disc, seed), (Box("disc", 46, 51, 48, 48),)) for seed in range(60)]


def usual_sizes(detector):
    return detector.info()["tables"][0]["usual_sizes"]


def test_usual_sizes_lower_the_score_of_an_object_of_half_the_size():
    detector = train(disc_photos(), usual_sizes=True)
    assert usual_sizes(detector) == [48, 48]
    plain = replace(detector.model, tables=(replace(detector.model.tables[0], usual_sizes=None),))
    half = cv2.resize(disc(99), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    def share(image):
        ours, theirs = (
            one.detect(image, 20, threshold=1).scores[0] for one in (detector, bitspot.Detector(plain))
        )
        return ours / theirs

    assert share(disc(99)) > 0.5
    assert share(half) == pytest.approx(1 / 8, abs=0.03)


def test_evenly_lit_photos_are_not_taken_for_a_fixed_camera():
    detector = train(disc_photos(), rounds=1)
    assert usual_sizes(detector) is None
    assert detector.info()["training"]["plan"]["augment"]["value"] == 1


def test_each_label_has_its_own_window_and_figures_and_the_table_that_it_has_alone():
    photos, settings = shape_photos(40), {"size": None, "codes": "bright,dark", "rounds": 1}
    together, alone = train(photos, **settings), train(photos, labels="post", **settings)
    (bar_width, bar_height), (post_width, post_height) = (table.window for table in together.model.tables)
    assert bar_width > 2 * bar_height and post_height > 2 * post_width
    assert np.array_equal(together.model.tables[1].cells, alone.model.tables[0].cells)
    assert recall(together, shape_photos(10, seed=1)) == 1
    training = together.info()["training"]
    assert training["plan"]["window of post"]["value"] == [post_width, post_height]
    assert training["plan"]["codes of bar"] == {"value": ["bright", "dark"], "reason": "as asked"}
    assert training["validation"]["confusion"] == {"bar": {"bar": 6}, "post": {"post": 6}, "": {}}
    assert all(label.threshold and label.confidence for label in together.model.labels)


def sign(seed, text):
    image = clutter(seed, (80, 80), 2, 30)
    image[24:56, 24:56] = 230
    return cv2.putText(image, text, (30, 50), cv2.FONT_HERSHEY_SIMPLEX, 0.95, 0, 2)


def test_mirroring_is_chosen_for_faces_and_not_for_text():
    signs = [Photo(str(seed), partial(sign, seed, "F"), (Box("sign", 24, 24, 32, 32),)) for seed in range(80)]
    assert train(signs).info()["training"]["mirrored"] == []
    assert train(builtin_photos(200), labels="face", samples=8000).info()["training"]["mirrored"] == ["face"]


@pytest.mark.parametrize("count", [1, 10])
def test_very_few_objects_train_and_the_record_says_what_was_measured(count):
    detector = train(planted_photos(count), size=16)
    training = detector.info()["training"]
    assert (training["validation"]["recall"] is None) == (count == 1)
    assert training["calibrated_on_generated"]
    # One object cannot show which of its surroundings are chance, so only it need be found.
    assert recall(detector, planted_photos(1) if count == 1 else planted_photos(8, seed=1)) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (40, 40), (1500, 1500)])
@pytest.mark.parametrize("crop", [False, True])
def test_flat_and_tiny_photos_finish(shape, crop, monkeypatch):
    monkeypatch.setattr("bitspot.ga.twostage.trainer._FEWEST_CHUNKS", 1)
    photo = Photo("flat", partial(np.zeros, shape, np.uint8), (Box("flat", 0, 0, shape[1], shape[0]),), crop)
    detector = train([replace(photo, name=str(number)) for number in range(5)], size=None, samples=500)
    assert detector.labels == ("flat",) and detector.info()["training"]["objects"] == 5


def test_a_spent_time_limit_still_gives_a_calibrated_model():
    detector = train(planted_photos(20), time_limit=1e-6, rounds=1000)
    assert detector.info()["training"]["stopped_early"] and detector.threshold() > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"size": 3}, "4 to 64 cells"),
        ({"size": "8by8"}, "such as 8 or 40x16"),
        ({"labels": "dog"}, "no label 'dog'; it has mark"),
        ({"seed": -1}, "seed must be"),
        ({"cells": 10_000}, "at most 384"),
        ({"context": float("nan")}, "context must be"),
        ({"codes": ""}, "at least one code"),
        ({"rounds": 2.5}, "rounds must be a whole number"),
        ({"mirror": "no"}, "mirror must be True or False"),
        ({"grey": True, "colour": True}, "cannot use colour"),
        ({"budget": 2000}, "raise the budget"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        train(planted_photos(2), **settings)


@pytest.mark.parametrize("damaged", [0, 3, 7])
def test_a_damaged_photo_fails_before_the_first_round_wherever_it_is(damaged):
    def refuse():
        raise ValueError("cannot decode")

    photos, stages = planted_photos(40), []
    photos[3 + 4 * damaged] = Photo("damaged", refuse)
    with pytest.raises(ValueError, match="cannot decode"):
        train(photos, progress=lambda stage, *_: stages.append(stage))
    assert stages == ["reading images"]


@pytest.fixture
def command(tmp_path):
    return [*COMMAND, "--data", str(save_coco(planted_photos(30), tmp_path / "train.json"))]


def run(command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_resumes_to_the_bytes_of_an_unbroken_one(command, tmp_path, stop):
    command += ["--rounds", "12"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "round 3" in line)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.stderr.read()
    checkpoint = tmp_path / "model.bitspot.checkpoint"
    assert 3 <= len(json.loads(checkpoint.read_text())["steps"]) < 13
    if stop == "SIGINT":
        assert process.returncode == 130
        assert bitspot.load(tmp_path / "model.bitspot").info()["training"]["stopped_early"]
    assert "other data or settings" in run([*command, "--resume", "--seed", "5"], tmp_path).stderr
    assert run([*command, "--resume"], tmp_path).returncode == 0 and not checkpoint.exists()
    # The default name never replaces the earlier model.
    assert "model-2.bitspot" in run(command, tmp_path).stdout
    assert (tmp_path / "model.bitspot").read_bytes() == (tmp_path / "model-2.bitspot").read_bytes()


@pytest.mark.parametrize(
    ("out", "message"), [("train.json", "not a model"), ("train.json/m", "cannot write"), (".", "a folder")]
)
def test_a_bad_out_fails_before_training(command, tmp_path, out, message):
    labels = (tmp_path / "train.json").read_bytes()
    result = run([*command, "--out", out], tmp_path)
    assert result.returncode == 1 and message in result.stderr and "round" not in result.stderr
    assert (tmp_path / "train.json").read_bytes() == labels


@pytest.mark.parametrize(
    "content", ["", "[]", '{"format": 1}', '{"format": 1, "run": "", "checksum": 0, "steps": []}']
)
def test_a_damaged_checkpoint_is_named(tmp_path, content):
    (tmp_path / "checkpoint").write_text(content)
    with pytest.raises(ValueError, match="damaged"):
        train(planted_photos(2), checkpoint=tmp_path / "checkpoint", resume=True)


def test_a_format_1_model_still_opens():
    """The files in format-1 were written by the first release, and must never be regenerated."""
    found = bitspot.load(FORMAT_1 / "mark.bitspot").detect(np.load(FORMAT_1 / "scene.npy"), threshold=1)
    assert [found.boxes.tolist(), found.scores.tolist()] == json.loads((FORMAT_1 / "found.json").read_text())


def test_a_format_1_checkpoint_holds_the_table_of_its_model():
    """Its photos are lost, so it is only replayed. The next test resumes one."""
    checkpoint = FORMAT_1 / "mark.checkpoint"
    journal = Journal(checkpoint, resume=True, format_1=[json.loads(checkpoint.read_text())["run"]])
    last = [journal.step(pytest.fail, bool) for _ in range(3)][-1].table
    assert sorted(last.words[last.used]) == sorted(
        bitspot.load(FORMAT_1 / "mark.bitspot").model.tables[0].cells[:, 3]
    )


def test_an_unfinished_format_1_checkpoint_goes_on_as_a_single_stage_run_with_one_window(tmp_path):
    checkpoint = Path(shutil.copy(FORMAT_1 / "shapes.checkpoint", tmp_path))
    before = json.loads(checkpoint.read_text())["steps"]
    settings = {"size": None, "samples": 1000, "generations": 10, "checkpoint": checkpoint, "resume": True}
    with pytest.raises(ValueError, match="other data or settings"):
        train(shape_photos(20, seed=1), **settings)
    # The second time, the checkpoint has format 2.
    first, second = (train(shape_photos(20), **settings) for _ in range(2))
    after = json.loads(checkpoint.read_text())["steps"]
    assert (len(before), len(after)) == (4, 6) and after[:4] == before
    assert to_bytes(first.model) == to_bytes(second.model)
    assert first.model.look is None and len({table.window for table in first.model.tables}) == 1
    assert recall(first, shape_photos(10, seed=1)) > 0.8


@pytest.mark.parametrize("change", ["pixel", "box"])
def test_resuming_notices_a_change_to_any_one_photo(tmp_path, change):
    photos, settings = planted_photos(45), {"rounds": 1, "generations": 0, "checkpoint": tmp_path / "run"}
    train(photos, **settings)
    pixels = photos[1].read()
    pixels[50, 50] ^= change == "pixel"
    boxes = tuple(replace(box, x=box.x + (change == "box")) for box in photos[1].boxes)
    photos[1] = Photo(photos[1].name, pixels.copy, boxes)
    with pytest.raises(ValueError, match="other data or settings"):
        train(photos, resume=True, **settings)


def in_process(command, *options):
    return CliRunner().invoke(program, [*command[3:], *map(str, options)], catch_exceptions=False)


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "time limit"])
def test_a_stopped_run_never_replaces_a_finished_model(command, tmp_path, monkeypatch, stop):
    good = Path(shutil.copy(FORMAT_1 / "mark.bitspot", tmp_path / "good.bitspot"))
    if stop != "time limit":
        monkeypatch.setattr("bitspot.ga.trainer.choose_labels", signalling(getattr(signal, stop)))
    result = in_process(command, "--out", good, *["--time-limit", 1e-6] * (stop == "time limit"))
    assert result.exit_code == {"SIGINT": 130, "SIGTERM": 143, "time limit": 0}[stop]
    assert good.read_bytes() == (FORMAT_1 / "mark.bitspot").read_bytes()
    assert "good-unfinished.bitspot" in result.stdout
    assert bitspot.load(tmp_path / "good-unfinished.bitspot").info()["training"]["stopped_early"]


def signalling(number):
    def choose_labels(*_):
        signal.raise_signal(number)
        return ("mark",)

    return choose_labels


def test_the_summary_says_that_one_clip_measures_nothing(command, tmp_path):
    (first,) = planted_photos(1)
    frames = [
        replace(first, name=f"frame{number}.png", read=partial(np.add, first.read() // 2, number))
        for number in range(20)
    ]
    save_coco(frames, tmp_path / "train.json")
    summary = in_process(command, "--out", tmp_path / "clip.bitspot").stdout
    assert "not measured: the photos are near-duplicates" in summary and "1.000" not in summary


def test_the_command_line_has_every_argument_of_train():
    options = {parameter.name for parameter in typer.main.get_command(program).params}
    python_only = {"checkpoint", "should_stop", "progress"}
    assert options - {"out"} == set(inspect.signature(bitspot.train).parameters) - python_only


def test_a_misspelt_argument_gets_a_suggestion():
    with pytest.raises(TypeError, match="no argument 'label'; did you mean 'labels'"):
        bitspot.train(label="dog")


@pytest.mark.parametrize(
    ("settings", "single"),
    [
        ({}, False),
        ({"grey": True, "seed": 1, "usual_sizes": False}, False),
        ({"size": 8}, True),
        ({"cells": 64, "views": 1, "colour": False}, True),
        ({"size": 8, "second_look": True}, False),
        ({"size": 8, "colour": True}, False),
    ],
)
def test_a_table_setting_asks_for_the_single_stage_model_unless_more_is_asked_for(settings, single):
    assert Recipe(**settings).single_stage == single
