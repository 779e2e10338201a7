import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import bitspot
from bitspot.cli import main
from bitspot.images import to_grey
from tests.bitspot.scanning.command import is_at, picture, run, save, save_video, scan
from tests.planted import planted_detector, planted_photos, save_coco
from tests.random_models import random_colour_frame, random_model


def test_table_json_and_csv_agree_and_text_stays_text(here):
    name = "=1+1, [bold] é.png"
    save(here / name, picture())
    planted_detector("-a,\x1b[2J").save("mark.bitspot")
    [row] = scan(name, "--json").rows
    assert list(row) == ["image", "label", "x", "y", "width", "height", "score", "confidence"]
    assert is_at(row, 40, 30) and row["image"] == name
    [cells] = csv.DictReader(io.StringIO(scan(name, "--csv").out))
    assert cells == {key: f"'{value}" if isinstance(value, str) else str(value) for key, value in row.items()}
    assert scan(name).out.splitlines()[1].split(maxsplit=7) == [
        r"-a,\x1b[2J",
        *map(str, list(row.values())[2:-1]),
        f"{row['confidence']:.3f}",
        name,
    ]


def test_folders_and_patterns_give_each_image_once_in_order(here):
    names = ["in/a.JPG", "in/b [1].png", "in/sub/c.png"]
    for name in names:
        save(here / name, picture())
    (here / "in/notes.txt").write_text("no image")
    for inputs in (["in"], ["in/*"], ["in/**/*.*"], [*names, "in"], ["in", "--threads", 1]):
        outcome = scan(*inputs, "--json")
        assert (outcome.status, [Path(row["image"]) for row in outcome.rows]) == (0, list(map(Path, names)))
    (here / "in/code.ts").write_text("const video = false;")
    assert "Skipped 2 files of other kinds: .ts (1), .txt (1)" in scan("in", "in/*").err


def test_bad_inputs_are_each_reported_and_the_rest_are_scanned(here):
    save(here / "good.png", picture())
    (here / "cut.png").write_bytes((here / "good.png").read_bytes()[:900])
    (here / "huge.pgm").write_bytes(b"P5 60000 60000 255 ")
    (here / "text.mp4").write_text("no video")
    (here / "empty.jpg").touch()
    (here / "folder").mkdir()
    bad = ["cut.png", "huge.pgm", "text.mp4", "empty.jpg", "folder", "missing.png", "*.tif"]
    outcome = scan(*bad, "good.png", "--json", "--draw", "out")
    assert outcome.status == 1 and [row["image"] for row in outcome.rows] == ["good.png"]
    assert [line.split(": ")[1] for line in outcome.err.splitlines() if line.startswith("error")] == bad
    assert os.listdir("out") == ["good.boxes.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--json", "--csv"], "choose one"),
        (["--false-alarms", 1], "not both"),
        (["--min-size", 50, "--max-size", 30], "above the largest"),
        (["--min-size", "nan"], "at least"),
        (["--region", "1,2,3"], "a region is"),
        (["--region", "left"], "a region is"),
        (["--tilt", -5], "0 to 180"),
        (["--threads", 0], "threads must be"),
        (["--backend", "cuda"], "auto, cpu or opencl"),
        (["--model", "nose"], "neither a model file nor a shipped model"),
        (["--scheduler", "nonsense://"], "Dask"),
        (["--draw", "a.png"], "is a file"),
        (["--coco", "mark.bitspot"], "mark.bitspot"),
        (["--coco", "a.json", "--count"], "not counts"),
        (["--line", "1,2,3"], "a line is"),
        (["--line", "5,5,5,5"], "two different points"),
        (["--line", "0,0,9,9"], "needs a video"),
        (["--inside", "mark"], "no other label"),
        (["--inside", "nose"], "no model has the label"),
        (["--threshold", 5], "one for each"),
        (["--save-labels", "a.png"], "exists"),
    ],
)
def test_a_bad_option_gets_one_message(here, options, message):
    for name in ("a.png", "b.png"):
        save(here / name, picture())
    outcome = scan(".", *options)
    assert (outcome.status, outcome.out, outcome.err.count("error:")) == (1, "", 1) and message in outcome.err


def test_pictures_show_the_object(here):
    save(here / "a.png", picture())
    [row] = scan("a.png", "--json", "--draw", "out", "--heatmap", "out").rows
    blue, green, _ = cv2.imread("out/a.boxes.png")[row["y"] + 12].astype(int).T
    painted = np.flatnonzero(green - blue > 100)
    assert painted.tolist() == [row["x"], row["x"] + row["width"] - 1]
    heat = cv2.imread("out/a.heat.png", cv2.IMREAD_GRAYSCALE)
    assert heat[42, 52] > np.quantile(heat, 0.98)


def test_outputs_replace_neither_inputs_nor_each_other(here):
    names = ["x/a.png", "x/a.bmp", "x/a-2.png", "x/a.boxes.png", "x/y/a.png"]
    for seed, name in enumerate(names):
        save(here / name, picture(seed=seed))
    before = [(here / name).read_bytes() for name in names]
    assert scan(*names, "--draw", "x", "--heatmap", "x").status == 0
    assert [(here / name).read_bytes() for name in names] == before
    assert len({path.read_bytes() for path in here.rglob("*.*") if path.parent != here}) == 3 * len(names)


def test_a_second_run_does_not_scan_the_first_one_s_pictures(here):
    save(here / "in/a.png", picture())
    assert scan("in", "--draw", "in/out").out == scan("in", "--draw", "in/out").out
    assert os.listdir("in/out") == ["a.boxes.png"]


def test_pycocotools_accepts_the_coco_results(here):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    labels = save_coco(planted_photos(8), here / "labels.json")
    save(here / "stranger.png", picture())
    outcome = scan(".", "--coco", labels)
    assert outcome.status == 1 and "stranger.png" in outcome.err
    truth = COCO(labels)
    truth.dataset["info"] = {}
    for note in truth.anns.values():
        note["area"] = 24 * 24
    judge = COCOeval(truth, truth.loadRes(json.loads(outcome.out)), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert judge.stats[1] == pytest.approx(1)  # average precision at IoU 0.5


def test_coco_ids_tell_namesakes_apart_by_their_folders(here):
    names = ["a.png", "day/a.png", "Night\\A.PNG"]
    for name in ("set/a.png", "set/day/a.png", "set/night/a.png"):
        save(here / name, picture())
    images = [{"id": 7 + index, "file_name": name} for index, name in enumerate(names)]
    (here / "ids.json").write_text(json.dumps({"images": images, "categories": [{"id": 3, "name": "Mark"}]}))
    found = json.loads(scan("set", "--coco", "ids.json").out)
    assert [(row["image_id"], row["category_id"]) for row in found] == [(7, 3), (8, 3), (9, 3)]


def test_finding_nothing_states_the_sizes(here):
    save(here / "a.png", np.zeros((50, 50), np.uint8))
    assert "Found 0 objects in 1 image, at widths from 16 px to the whole frame" in scan("a.png").err
    assert "from 20 px to 40 px" in scan("a.png", "--min-size", 20, "--max-size", 40).err


def test_redirected_output_is_utf_8_under_a_windows_code_page(here, monkeypatch):
    save(here / "é猫.png", picture())
    streams = {name: io.TextIOWrapper(io.BytesIO(), "cp1252") for name in ("stdout", "stderr")}
    for name, stream in streams.items():
        monkeypatch.setattr(sys, name, stream)
    monkeypatch.setattr(
        sys, "argv", ["bitspot", "scan", "é猫.png", "ü.png", "--model", "mark.bitspot", "--csv"]
    )
    with pytest.raises(SystemExit):
        main()
    out, err = (stream.detach().getvalue().decode() for stream in streams.values())
    assert "\né猫.png,mark," in out and "ü.png" in err


def test_info_describes_a_model(here):
    assert json.loads(run("info", "mark.bitspot", "--json").out)["table_bytes"] == 2 * 2 * 12 * 12
    assert "12×12 cells" in run("info", "mark.bitspot").out


def test_a_first_scan_from_a_read_only_install_with_no_home_is_lean_and_says_that_it_compiles(tmp_path):
    root = Path(bitspot.__file__).parents[1]
    for package in ("bitspot", "detectors", "ga", "lbp", "opencl"):
        shutil.copytree(root / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path for path in tmp_path.rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()  # unlike a folder's permissions, this stops the superuser too
    nowhere = str(tmp_path / "lbp/__pycache__/home")
    homes = dict.fromkeys(
        ["HOME", "USERPROFILE", "LOCALAPPDATA", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere
    )
    script = (
        "import atexit, sys; from bitspot.cli import main; "
        "assert not {'cv2', 'numba'} & set(sys.modules); "
        "heavy = {'deap', 'pyopencl', 'matplotlib', 'dask', 'av'}; "
        "atexit.register(lambda: print(heavy & set(sys.modules))); "
        "main()"
    )
    command = [sys.executable, "-c", script, "scan", "--sample"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | homes, capture_output=True, text=True, check=True
    )
    assert str(tmp_path) in done.stdout and "left-eye" in done.stdout and done.stdout.endswith("set()\n")
    assert done.stderr.count("Compiling") == 1


def test_a_colour_model_gets_colour_from_photos_and_video(here):
    rng = np.random.default_rng(3)
    detector, frame = (
        bitspot.Detector(random_model(rng, colour=True)),
        cv2.resize(random_colour_frame(rng), (112, 96)),
    )
    detector.save("mark.bitspot")
    save(here / "a.png", frame)
    save_video("a.avi", [frame])
    for name, pixels in (("a.png", frame), ("a.avi", next(bitspot.read_video("a.avi")).pixels)):
        colour, grey = (
            detector.detect(one, threshold=0).scores.tolist() for one in (pixels, to_grey(pixels))
        )
        rows = run("scan", name, "--model", "mark.bitspot", "--threshold", 0, "--json").rows
        assert [row["score"] for row in rows] == colour != grey
