import shutil
from pathlib import Path

import pytest

from bitspot.datasets import load_backgrounds, load_dataset, training_photos
from tests.bitspot.datasets.samples import CAT, boxes_of, coco, dumps, table, voc, write

SHARED = Path(__file__).parents[4] / "shared" / "data"
TWO = ("1.png,cat,1,1,9,9", "2.png,cat,1,1,9,9")
CVAT_BOX = '<box label="a" xtl="1" ytl="1" xbr="9" ybr="9"/>'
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
    **{
        f"csv, {column}": (
            {"x.csv": f"image,x,y,w,h,{column}\n1.png,1,1,9,9,{no}\n2.png,1,1,9,9,{yes}"},
            "1.png",
            "2.png",
        )
        for column, no, yes in [
            ("Usage", "train", "holdout"),
            ("type", "dev", "test"),
            ("is_test", "0", "1"),
            ("fold", "3", "Test"),
            ("group", "train_a", "test_a"),
            ("train", "True", "False"),
        ]
    },
    "csv, parts in another file": (
        {"x.csv": table(*TWO), "splits.csv": ",image,part\n0,1.png,train\n1,2.png,test"},
        "1.png",
        "2.png",
    ),
    "csv, parts in JSON": (
        {"x.csv": table(*TWO), "split.json": '{"train": [1], "test": ["2.png"]}'},
        "1.png",
        "2.png",
    ),
    "voc, lists of pairs": (
        {
            "Annotations/1.xml": voc(),
            "Annotations/b 2.xml": voc(),
            "test.txt": "JPEGImages/b 2.jpg Annotations/b 2.xml",
        },
        "JPEGImages/1.jpg",
        "JPEGImages/b 2.jpg",
    ),
    "yolo, below path": (
        {
            "s/labels/a/1.txt": ROW,
            "s/labels/b/1.txt": ROW,
            "data.yaml": "path: /old/s\ntrain: images/a\ntest: [images/b]",
        },
        "s/images/a/1.png",
        "s/images/b/1.png",
    ),
    "edge-impulse": (
        {
            "info.labels": dumps(
                {
                    "files": [
                        {"path": f"{n}.png", "category": part, "boundingBoxes": [{"label": "cat", **CAT}]}
                        for n, part in ((1, "training"), (2, "testing"))
                    ]
                }
            )
        },
        "1.png",
        "2.png",
    ),
    "cvat project": (
        {
            "annotations.xml": "<annotations>"
            + "".join(f'<image name="1.png" subset="{part}">{CVAT_BOX}</image>' for part in ("Train", "Test"))
            + "</annotations>"
        },
        "images/Train/1.png",
        "images/Test/1.png",
    ),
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


@pytest.mark.parametrize(
    ("opened", "files"),
    [
        ("train.csv", {"train.csv": table(*TWO), "test.csv": table(TWO[1])}),
        (
            "train/x.csv",
            {"train/x.csv": table(*("../" + row for row in TWO)), "test/x.csv": table("../" + TWO[1])},
        ),
        ("all.csv", {"all.csv": table(*TWO), "test.csv": "image_id\n2"}),
        ("all.csv", {"all.csv": table(*TWO), "ImageSets/Main/test.txt": "2"}),
        (
            "annotations/train.json",
            {"annotations/train.json": coco("1.png", "2.png"), "annotations/test.json": coco("2.png")},
        ),
        ("train.txt", {"1.txt": ROW, "2.txt": ROW, "train.txt": "1.png\n2.png", "test.txt": "2.png"}),
    ],
)
def test_a_file_named_directly_still_leaves_the_test_images_out(tmp_path, opened, files):
    write(tmp_path, files, ["1.png", "2.png"])
    assert list(boxes_of(load_dataset(tmp_path / opened, purpose="train"), tmp_path)) == ["1.png"]


def test_data_yaml_chooses_among_data_sets_wherever_it_is(tmp_path):
    places = [f"datasets/{name}/{{}}/{day}/1" for name in ("caps", "cars") for day in "ab"]
    files = {place.format("labels") + ".txt": ROW for place in places}
    parts = 'train: images/a\ntest: images/b\nnames: ["se\\xF1al"]'
    files |= {"cfg/caps.yaml": f"path: ../datasets/caps\n{parts}", "caps.yaml": f"path: caps\n{parts}"}
    files["bare.yaml"] = parts.replace("images", "datasets/caps/images")
    write(tmp_path, files, [place.format("images") + ".png" for place in places])
    for name in "cfg/caps.yaml", "caps.yaml", "bare.yaml":
        assert len(load_dataset(tmp_path / name).photos) == 2
        found = boxes_of(load_dataset(tmp_path / name, purpose="train"), tmp_path)
        assert found == {"datasets/caps/images/a/1.png": [("señal", 80, 40, 40, 20)]}
    with pytest.raises(ValueError, match="only a test part"):
        (tmp_path / "datasets/caps/data.yaml").write_text(parts)
        load_dataset(tmp_path / "datasets/caps/images/b", purpose="train")


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"x.csv": table(TWO[0] + ",0", TWO[1] + ",2", header="image,label,x,y,w,h,partition")}, "--split"),
        ({"x.csv": table(*TWO), "test.txt": "2.png\né.png".encode("cp1252")}, "test.txt:2"),
        ({"1.txt": ROW, "data.yaml": "train: gone/a\ntest: gone/b"}, "'gone/b' was not found"),
    ],
)
def test_training_stops_where_the_test_part_is_unknown(tmp_path, files, reason):
    with pytest.raises(ValueError, match=reason):
        load_dataset(write(tmp_path, files, ["1.png", "2.png"]), purpose="train")


def test_backgrounds_bring_no_test_photo_and_no_labelled_one(tmp_path):
    files, *images = SPLIT_LAYOUTS["voc"]
    data = write(tmp_path / "voc", files, [*images, "JPEGImages/empty.jpg"])
    scenes = write(tmp_path / "scenes", {}, ["wall.jpg", "test/floor.jpg"])
    shutil.copy(data / images[1], scenes / "renamed.jpg")

    def names(dataset, backgrounds):
        return [Path(photo.name).name for photo in training_photos(dataset, backgrounds)[0]]

    for purpose in "train", "all":
        dataset = load_dataset(data, purpose=purpose)
        assert names(dataset, data / "JPEGImages") == ["1.jpg", "empty.jpg"]
        assert names(dataset, scenes) == ["1.jpg", "wall.jpg"]
    assert names([], data / "JPEGImages") == ["1.jpg", "empty.jpg"]  # another data set's test part
    assert names([], scenes / "test") == []
    with pytest.raises(ValueError, match="only a test part"):
        training_photos(load_dataset(data, purpose="test"))


def test_a_test_part_without_answers_is_not_measured_on(tmp_path):
    write(
        tmp_path,
        {"val.json": coco("1.png"), "test.json": coco("2.png").replace('"annotations"', '"x"')},
        ["1.png", "2.png"],
    )
    assert list(boxes_of(load_dataset(tmp_path, purpose="test"), tmp_path)) == ["1.png"]


def test_a_class_may_be_called_train(tmp_path):
    write(tmp_path / "csv", {"x.csv": "image,type,x,y,w,h\n1.png,train,1,1,9,9"}, ["1.png"])
    assert load_dataset(tmp_path / "csv", purpose="train").labels == ["train"]
    tmp_path /= "crops"
    write(tmp_path, {}, [f"positives/{name}/1.png" for name in ("train", "bus", "test tube")])
    assert load_dataset(tmp_path, purpose="train").labels == ["bus", "test tube", "train"]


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
