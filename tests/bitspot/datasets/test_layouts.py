import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from bitspot.cli import app
from bitspot.datasets import load_backgrounds, load_dataset
from bitspot.images import read_grey
from tests.bitspot.datasets.samples import LABELS, boxes_of, coco, voc, write

SHARED = Path(__file__).parents[4] / "shared" / "data"
ROW = "0 0.5 0.5 0.2 0.2"
# Label files, then the training image, then the test image.
SPLIT_LAYOUTS = {
    "coco": (
        {f"annotations/instances_{part}2017.json": coco("1.png") for part in ("train", "test")},
        "train2017/1.png",
        "test2017/1.png",
    ),
    "coco, a folder a part": (
        {f"{part}/_annotations.coco.json": coco("1.png") for part in ("train", "test")},
        "train/1.png",
        "test/1.png",
    ),
    "coco, overlapping": ({"all.json": coco("2.png", "1.png"), "test.json": coco("2.png")}, "1.png", "2.png"),
    "coco, one file": ({"all.json": coco("train/1.png", "test/1.png")}, "train/1.png", "test/1.png"),
    "voc": (
        {"Annotations/1.xml": voc(), "Annotations/2.xml": voc(), "ImageSets/Main/cat_train.txt": "1 1\n2 -1"}
        | {"ImageSets/Main/train.txt": "1\r\n", "ImageSets/Main/test.txt": "\ufeff2\r\n"},
        "JPEGImages/1.jpg",
        "JPEGImages/2.jpg",
    ),
    "yolo": (
        {"labels/train/1.txt": ROW, "labels/test/1.txt": ROW},
        "images/train/1.png",
        "images/test/1.png",
    ),
    "yolo, named in data.yaml": (
        {"a/labels/1.txt": ROW, "b/labels/1.txt": ROW, "data.yaml": "train: /x/a/images\ntest: ../b/images"},
        "a/images/1.png",
        "b/images/1.png",
    ),
    "darknet": (
        {"obj/1.txt": ROW, "obj/2.txt": ROW, "train.txt": "data/obj/1.png", "test.txt": "data/obj/2.png"},
        "obj/1.png",
        "obj/2.png",
    ),
    "csv": ({"x.csv": "image,x,y,w,h,split\n1.png,1,1,9,9,Training\n2.png,1,1,9,9,TEST"}, "1.png", "2.png"),
    "crops": ({}, "train/pos/1.png", "test/pos/1.png"),
}


@pytest.mark.parametrize("layout", SPLIT_LAYOUTS)
def test_the_test_part_stays_out_of_training(tmp_path, layout):
    files, *images = SPLIT_LAYOUTS[layout]
    write(tmp_path, files, images)
    for purpose, expected in ("train", images[:1]), ("test", images[1:]), ("all", images):
        dataset = load_dataset(tmp_path, purpose=purpose)
        assert (set(boxes_of(dataset, tmp_path)), dataset.problems) == (set(expected), [])
    with pytest.raises(ValueError, match="never uses the test part"):
        load_dataset(tmp_path, split="Testing", purpose="train")


@pytest.mark.parametrize("path", ["", "test", "test/images", "test/labels", "testing.json"])
def test_training_refuses_a_lone_test_part(tmp_path, path):
    files = {"test/labels/1.txt": ROW, "testing.json": coco("test/images/1.png")}
    with pytest.raises(ValueError, match="only a test part"):
        load_dataset(write(tmp_path, files, ["test/images/1.png"]) / path, purpose="train")


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_a_broken_part_is_not_replaced_by_another(tmp_path, ending):
    good = coco("a.png") if ending == "json" else "image,x,y,w,h\na.png,1,1,9,9"
    write(tmp_path, {f"train.{ending}": "{", f"val.{ending}": good})
    with pytest.raises(ValueError, match=rf"train\.{ending}:1"):
        load_dataset(tmp_path, purpose="train")


def test_crops_beside_a_test_file(tmp_path):
    folder = write(
        tmp_path / "cars", {"test.json": coco("test/1.png")}, ["test/1.png", "negatives/scene.png"]
    )
    write(folder, {}, ["positives/1.png", "negatives/1.png"], size=(20, 10))
    dataset = load_dataset(folder, purpose="train")
    assert list(boxes_of(dataset, folder).values()) == [[], [], [("cars", 0, 0, 20, 10)]]
    assert [photo.crop for photo in dataset.photos] == [True, False, True]
    assert "Read as crops" in dataset.notes[0]
    assert load_dataset(folder, purpose="test").format == load_dataset(folder, format="COCO").format == "coco"


def test_unlabelled_images_are_backgrounds_only_in_yolo(tmp_path):
    yolo = load_dataset(write(tmp_path / "y", {"a.txt": ROW}))
    assert [len(photo.boxes) for photo in yolo.photos] == [1, 0]
    other = load_dataset(write(tmp_path / "v", {"a.xml": voc()}))
    assert len(other.photos) == 1 and "left out: 1" in other.notes[0]


def test_opencv_lists_from_another_working_folder(tmp_path, monkeypatch):
    files = {"info.dat": "pos\\1.png 1 1 2 30 40", "bg.txt": "\ufeffC:\\old\\neg\\1.png\r\n\r\n"}
    folder = write(tmp_path / "d", files, ["pos/1.png", "neg/1.png"])
    monkeypatch.chdir(tmp_path)
    for path in "d", "d/info.dat":
        assert boxes_of(load_dataset(path), folder) == {
            "neg/1.png": [],
            "pos/1.png": [("object", 1, 2, 30, 40)],
        }
    for path in "d/bg.txt", "d/neg", "d/neg/1.png":
        assert [photo.name for photo in load_backgrounds(path)] == [str(folder / "neg/1.png")]


def test_the_command_counts_and_draws(tmp_path):
    folder = write(
        tmp_path / "d", {"a.xml": voc().replace(">0<", ">1<"), "b é.xml": LABELS["voc"]["b é.xml"]}
    )
    result = CliRunner().invoke(app, ["data", str(folder), "--json", "--sheet", str(tmp_path / "s.png")])
    facts = json.loads(result.stdout)
    assert (facts["images"], facts["boxes"], facts["ignore_regions"]) == (2, {"dog": 1}, 1)
    assert facts["sizes"]["dog"] == {"width": [50, 50, 50], "height": [25, 25, 25]}
    assert np.median(read_grey(tmp_path / "s.png")) < 200  # mostly windows, not white paper
    before = (folder / "a.png").read_bytes()
    result = CliRunner().invoke(app, ["data", str(folder), "--sheet", str(folder / "a.png")])
    assert "never replaced" in str(result.exception) and (folder / "a.png").read_bytes() == before


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public data is absent")
def test_public_data_sets():
    cells = load_dataset(SHARED / "formats/voc-blood-cells", purpose="train")
    assert (len(cells.photos), cells.labels, len(cells.problems)) == (292, ["Platelets", "RBC", "WBC"], 2)
    plates = (load_dataset(SHARED / f"formats/{name}-plates").photos for name in ("coco", "yolo"))
    for pair in zip(*(sorted(photos, key=lambda p: Path(p.name).name) for photos in plates), strict=True):
        for first, second in zip(*(photo.boxes for photo in pair), strict=True):
            assert first.label == second.label
            assert [first.x, first.y, first.width, first.height] == pytest.approx(
                [second.x, second.y, second.width, second.height], abs=1.01
            )
