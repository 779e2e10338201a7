import json
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from bitspot.detectors.modelfile import to_bytes
from bitspot.ga.builtin import builtin_backgrounds, builtin_photos
from bitspot.ga.truth.photos import Box, Photo

import bitspot
from tests.planted import clutter, planted_photos, save_coco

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
    assert 0.5 < false[0] < 9 and 10 < false[1] < 90


def test_the_seed_decides_the_bytes_and_the_threads_do_not():
    photos = planted_photos(40)
    one, three, other = (
        to_bytes(train(photos, threads=n, seed=seed).model) for n, seed in ((1, 0), (3, 0), (1, 1))
    )
    assert one == three != other


def test_merged_labels_share_one_table_of_128_bytes():
    detector = train(builtin_photos(100), labels=EYES, merge="eye", codes="bright", samples=8000)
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


def disc_photos(light=lambda seed: 1):
    def read(seed):
        return (disc(seed) * light(seed)).astype(np.uint8)

    return [Photo(str(seed), partial(read, seed), (Box("disc", 46, 51, 48, 48),)) for seed in range(60)]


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


def test_size_is_a_clue_by_default_only_for_a_hard_object_under_one_camera(monkeypatch):
    assert usual_sizes(train(planted_photos(60))) is None
    monkeypatch.setattr("bitspot.ga.trainer._GOOD_RECALL", 2)  # every object is hard now
    assert usual_sizes(train(planted_photos(60))) == [24, 24]
    assert usual_sizes(train(disc_photos(), usual_sizes=False)) is None
    assert usual_sizes(train(disc_photos(light=lambda seed: 0.4 + seed % 7 / 6))) is None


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
    detector = train(planted_photos(count), size=None)
    training = detector.info()["training"]
    assert (training["validation"]["recall"] is None) == (count == 1)
    assert training["calibrated_on_generated"]
    # One object cannot show which of its surroundings are chance, so only it need be found.
    assert recall(detector, planted_photos(1) if count == 1 else planted_photos(8, seed=1)) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (40, 40), (1500, 1500)])
@pytest.mark.parametrize("crop", [False, True])
def test_flat_and_tiny_photos_finish(shape, crop):
    photo = Photo("flat", partial(np.zeros, shape, np.uint8), (Box("flat", 0, 0, shape[1], shape[0]),), crop)
    detector = train([replace(photo, name=str(number)) for number in range(5)], size=None)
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
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        train(planted_photos(2), **settings)


@pytest.mark.parametrize("damaged", range(8))
def test_a_damaged_photo_fails_before_the_first_round_wherever_it_is(damaged):
    def refuse():
        raise ValueError("cannot decode")

    photos, stages = planted_photos(300), []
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


def test_files_saved_in_format_1_still_open():
    """These two files were written by the first release, and must never be regenerated."""
    from bitspot.ga.checkpoint import Journal

    folder = Path(__file__).parent / "format-1"
    detector = bitspot.load(folder / "mark.bitspot")
    found = detector.detect(np.load(folder / "scene.npy"), threshold=1)
    assert [found.boxes.tolist(), found.scores.tolist()] == json.loads((folder / "found.json").read_text())
    checkpoint = folder / "mark.checkpoint"
    journal = Journal(checkpoint, json.loads(checkpoint.read_text())["run"], resume=True)
    last = [journal.step(pytest.fail, bool) for _ in range(3)][-1]
    assert sorted(last.table.words[last.table.used]) == sorted(detector.model.tables[0].cells[:, 3])
