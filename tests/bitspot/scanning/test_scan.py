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
from tests.bitspot.scanning.command import is_at, picture, run, save, scan
from tests.planted import planted_detector, planted_photos, save_coco


def test_table_json_and_csv_agree_and_text_stays_text(here):
    name = "=1+1, [bold] é.png"
    save(here / name, picture())
    planted_detector("-a,\x1b[2J").save("mark.bitspot")
    [row] = scan(name, "--json").rows
    assert list(row) == ["image", "label", "x", "y", "width", "height", "score"]
    assert is_at(row, 40, 30) and row["image"] == name
    [cells] = csv.DictReader(io.StringIO(scan(name, "--csv").out))
    assert cells == {key: f"'{value}" if isinstance(value, str) else str(value) for key, value in row.items()}
    assert scan(name).out.splitlines()[1].split(maxsplit=6) == [
        r"-a,\x1b[2J",
        *map(str, list(row.values())[2:]),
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
        "atexit.register(lambda: print({'deap', 'pyopencl', 'matplotlib', 'dask'} & set(sys.modules))); "
        "main()"
    )
    command = [sys.executable, "-c", script, "scan", "--sample"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | homes, capture_output=True, text=True, check=True
    )
    assert str(tmp_path) in done.stdout and "left-eye" in done.stdout and done.stdout.endswith("set()\n")
    assert done.stderr.count("Compiling") == 1
