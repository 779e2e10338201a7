import json

import numpy as np
import pytest
from typer.testing import CliRunner

import bitspot
from bitspot.cli import app
from bitspot.psychophysics import efficiency
from tests.planted import planted_detector, planted_photos, save_coco


@pytest.fixture(autouse=True)
def few_noise_frames(monkeypatch):
    monkeypatch.setattr(efficiency, "_PAIRS", 300)


def test_the_command_finds_limits_and_a_distance(tmp_path):
    labels = save_coco(planted_photos(40), tmp_path / "labels.json")
    planted_detector().save(tmp_path / "mark.bitspot")
    options = ["--model", tmp_path / "mark.bitspot", "--data", labels, "--out", tmp_path, "--trials", 100]
    camera = ["--object-width", 0.5, "--fov", 90, "--resolution", "640 X 480"]
    run = CliRunner().invoke(app, ["limits", *map(str, options + camera)])
    assert run.exit_code == 0
    entry = json.loads((tmp_path / "limits.json").read_text())["detectors"]["mark"]
    limit = {name: outcome["threshold"]["value"] for name, outcome in entry["thresholds"].items()}
    assert entry["clean_recall"]["value"] == 1
    assert 2 < limit["size"] < 20
    assert 5 < limit["tilt"] < 45
    assert limit["contrast_moving_video"] < limit["contrast"] < limit["contrast_noisy_frame"]
    assert limit["contrast_noisy_video"] < limit["contrast_noisy_frame"]
    assert entry["distance"]["threshold"]["value"] == pytest.approx(0.5 * 320 / limit["size"])
    # A whole-pixel box moves with the object half the time at half a pixel, and guesses get half of the rest.
    assert entry["acuity"]["box"]["threshold"]["value"] == pytest.approx(0.5, abs=0.25)
    box, centre = (
        np.average(a["curve"]["level"], weights=a["curve"]["trials"]) for a in entry["acuity"].values()
    )
    assert centre < box
    assert entry["heat_map"]["peak_on_target"]["value"] == 1
    assert "skipped at 99% recall (chance 0.01)" in run.stdout
    assert "too little data" in run.stdout
    assert (tmp_path / "limits.html").read_text("utf-8").count("data:image/svg") == 11


def test_three_objects_give_no_threshold(tmp_path):
    result = bitspot.limits(planted_detector(), planted_photos(3), trials=60, out=tmp_path)
    entry = result["detectors"]["model"]
    outcomes = [*entry["thresholds"].values(), *entry["acuity"].values()]
    assert {outcome["threshold"]["reason"] for outcome in outcomes} == {"too little data"}
    assert entry["thresholds"]["contrast"]["psnr_db"]["value"] is None
    assert "wiping the objects out" in result["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fov": 60}, "all three"),
        ({"fov": 180, "object_width": 1, "resolution": 640}, "field of view"),
        ({"fov": 60, "object_width": -1, "resolution": 640}, "above 0"),
        ({"trials": 5}, "trials"),
        ({"size": 1000}, "size"),
        ({"baselines": "counting"}, "haar or a cascade"),
    ],
)
def test_faults_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bitspot.limits(planted_detector(), planted_photos(2), **options)
