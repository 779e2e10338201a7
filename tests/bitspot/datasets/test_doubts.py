"""What is never guessed, and never merged into the truth."""

import os

import pytest

from bitspot.datasets import load_dataset, tree
from tests.bitspot.datasets.samples import (
    BOXES,
    CAT,
    CAT_PERCENT,
    KITTI,
    LABELS,
    boxes_of,
    coco,
    dumps,
    studio_task,
    table,
    via_image,
    voc,
    write,
)

BOX, ROW, OTHER = "0 .125 .4 .15 .4", "a.png,cat,10,20,30,40", "a.png,cat,100,20,30,40"
ONE_CAT = {"a.png": [("cat", 10, 20, 30, 40)]}
YOLO = {"a.txt": BOX, "classes.txt": "cat"}
SCORED = {
    "found.csv": table(OTHER + ",5000", header="image,label,x,y,width,height,score"),
    "found.json": coco("a.png", boxes=[[99, 9, 9, 9]]).replace('"iscrowd"', '"score": 0.9, "iscrowd"'),
    "results.json": '[{"image_id": 0, "category_id": 0, "bbox": [99, 9, 9, 9], "score": 3}]',
    "lines.json": '{"image": "a.png", "label": "cat", "x": 1, "score": 5}\n' * 2,
    "pred.csv": table(OTHER + ",93%", header="image,label,x,y,width,height,Detection confidence"),
    "rows.csv": "a.png,99,9,120,30,0.93",
    "out/a.txt": "0 .5 .5 .2 .2 .93",
    "tracked/a.txt": "0 .5 .5 .2 .2 .93 7",
    "kitti/a.txt": KITTI.format("cat", "99 9 120 30").replace("\n", " 0.93"),
    "out/a.xml": voc().replace("<difficult>", "<score>0.9</score><difficult>"),
    "tasks.json": dumps([studio_task("a.png", annotations=[], predictions=[{"result": []}])]),
}


@pytest.mark.parametrize("name", SCORED)
def test_detector_output_is_no_truth(tmp_path, name):
    write(tmp_path, {name: SCORED[name]}, ["a.png"])
    with pytest.raises(ValueError, match="detector's output"):
        load_dataset(tmp_path)
    dataset = load_dataset(write(tmp_path, {"labels.csv": table(ROW)}, []), purpose="train")
    assert boxes_of(dataset, tmp_path) == ONE_CAT and os.path.basename(name) in dataset.notes[-1]


@pytest.mark.parametrize(
    "files",
    [
        *(
            {"labels.csv": table(ROW), name: table(OTHER)}
            for name in (
                "labels - Copy (2).csv",
                "labels copy.csv",
                "labels_old.csv",
                "Copy of labels.csv",
                "backup/labels.csv",
            )
        ),
        {
            "labels.csv": table(ROW),
            "again.csv": table(ROW),
            "train_log.csv": "epoch,loss\n1,0.5",
            "tool.json": "{// a comment",
        },
        YOLO | {"runs/detect/predict/labels/a.txt": "0 .5 .5 .2 .2", "README.txt": "déjà".encode("cp1252")},
        YOLO | {"guesses/a.txt": "0 .5 .5 .2 .2"},
        {"a.xml": voc(), "a (1).xml": voc().replace(">10<", ">15<"), "a.txt": "A cat on a mat."},
    ],
)
def test_copies_and_bystanders_change_nothing(tmp_path, files):
    assert boxes_of(load_dataset(write(tmp_path, files, ["a.png"]), purpose="train"), tmp_path) == ONE_CAT


def test_files_may_share_out_the_labels(tmp_path):
    write(tmp_path, {"cats.csv": table(ROW), "dogs.csv": table(OTHER.replace("cat", "dog"))}, ["a.png"])
    assert load_dataset(tmp_path, purpose="train").labels == ["cat", "dog"]


@pytest.mark.parametrize(
    "files",
    [
        {"x.csv": table("day1/" + ROW, "day2/" + OTHER)},
        {"x.csv": table("C:\\old\\day1\\" + ROW, "C:\\old\\day2\\" + OTHER)},
        {"x.csv": table("day1/" + ROW, "day2/b.png,dog,1,1,9,9")},
        {"x.csv": table(ROW, OTHER.replace("png", "jpg"))},
        {"day1/a.xml": voc(), "day2/b.xml": voc("b.png")},
        {"day1/x.csv": table(ROW), "day2/x.csv": table(OTHER)},
    ],
)
def test_a_namesake_gets_no_boxes(tmp_path, files):
    dataset = load_dataset(write(tmp_path, files, ["day1/a.png", "day1/b.png"]))
    assert boxes_of(dataset, tmp_path) == {"day1/a.png": ONE_CAT["a.png"]}
    assert "was not found" in dataset.problems[0].text


def test_a_missing_image_is_not_replaced_from_another_folder(tmp_path):
    write(
        tmp_path / "1",
        {"x.csv": table(ROW, "b.png,dog,1,1,9,9")},
        ["images/a.png", "small/a.png", "small/b.png"],
    )
    assert boxes_of(load_dataset(tmp_path / "1"), tmp_path / "1" / "images") == ONE_CAT
    write(tmp_path / "2", {"train.csv": table(ROW), "test.csv": table(OTHER)}, ["train/a.png"])
    assert boxes_of(load_dataset(tmp_path / "2"), tmp_path / "2" / "train") == ONE_CAT


def test_one_folder_may_hold_three_formats(tmp_path):
    files = YOLO | {"b é.xml": LABELS["voc"]["b é.xml"], "c.json": '[{"image": "c.png", "annotations": []}]'}
    write(tmp_path, files, [*BOXES, "c.png"])
    assert boxes_of(load_dataset(tmp_path), tmp_path) == BOXES | {"c.png": []}
    assert boxes_of(load_dataset(tmp_path, format="yolo"), tmp_path) == ONE_CAT


TWO_ANSWERS = [studio_task("a.png", CAT_PERCENT | {"x": x})["annotations"][0] for x in (5, 50)]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"v1.csv": table(ROW), "v2.csv": table(OTHER)}, "v2.csv: it and .*v1.csv give a.png different"),
        ({"v1.csv": table(ROW), "v2.csv": table(ROW.replace("cat", "kitten"))}, "different boxes"),
        (YOLO | {"labels/a.txt": "0 .5 .5 .2 .2"}, "different boxes"),
        ({"x.csv": table(ROW, header="image,animal,x,y,w,h")}, "label could be the column 'animal'"),
        (
            {"x.csv": table(ROW + ",tabby", OTHER + ",black", header="image,label,x,y,w,h,class")},
            "'label' or 'class'",
        ),
        (
            {"x.csv": table(ROW + ",9,9", header="image,label,x,y,width,height,cat_w,cat_h")},
            "'width' or 'cat_w'",
        ),
        (
            {"x.csv": table(ROW + ",9,9", header="image,label,x,y,width,height,width,height")},
            "could be the column",
        ),
        ({"x.csv": table(ROW, header="image,label,x (mm),y (mm),w (mm),h (mm)")}, "not in pixels"),
        ({"x.csv": table(ROW, header="image,label,x %,y %,w,h")}, "some coordinates are in %"),
        ({"x.csv": table(ROW + ",30", header="image,label,x,y,w,h,angle")}, "pivot of 'angle'"),
        ({"x.csv": table(ROW, header="image,label,xmin,ymin,xmax,ymx")}, "lacks a column"),
        ({"x.csv": table("a.png,10,20,30,40,cat", header="a,b,c,d,e,f")}, "no header row"),
        ({"a.txt": BOX + " .1 .3 .15 .3 .12 .5 .14 .55"}, "kpt_shape"),
        ({"a.txt": BOX + " 12"}, "a track's id or an angle"),
        ({"a.txt": "0 .1 .1 .5 .1 .3 .5 .93"}, "no polygon"),
        ({"calib/a.txt": LABELS["kitti"]["calib/a.txt"]}, "found no labels"),
        (YOLO | {"data.yaml": ""}, "data.yaml: it is empty"),
        ({"x.csv": ""}, "x.csv: it is empty"),
        ({"x.csv": table()}, "names no image"),
        ({"x.csv": table("cat,1,1,9,9", header="label,x,y,w,h")}, "name the image"),
        ({"x.csv": table(ROW + ",9,9", header="image,label,x,y,width,height,bw,bh")}, "'width' or 'bw'"),
        (YOLO | {"obj.names": "dog"}, "different names"),
        ({"x.json": dumps(via_image("a.png", {"name": "rect", **CAT}, pet="cat", fur="red"))}, "fur or pet"),
        ({"x.json": dumps([studio_task("a.png", annotations=TWO_ANSWERS)])}, "annotations that differ"),
        ({"gt.txt": "a.png\n2\n1 1 9 9 0 0 0 0 0 0"}, "should have 2 faces"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, files, reason):
    with pytest.raises(ValueError, match=reason):
        load_dataset(write(tmp_path, files, ["a.png"]), purpose="train")


@pytest.mark.parametrize(
    ("good", "name", "text"),
    [
        ({"a.xml": voc()}, "b é.xml", voc()[:-20]),
        ({"a.xml": voc()}, "b é.xml", ""),
        (YOLO, "b é.txt", "0 25 40 30 40"),
        (YOLO, "b é.txt", BOX + " .93"),
        (YOLO, "b é.json", "{"),
        ({"day1.json": coco("a.png")}, "day2.json", coco("b é.JPG")[:-9]),
        ({"day1.csv": table(ROW)}, "day2.csv", table("b é.JPG,dog,1,1,9,9").encode("cp1252")),
        ({"day1.csv": table(ROW)}, "day2.csv", "b é.JPG,dog,1,1,9,9"),
    ],
)
def test_an_unreadable_label_file_stops_training(tmp_path, good, name, text):
    dataset = load_dataset(write(tmp_path, good | {name: text}))
    assert boxes_of(dataset, tmp_path) == ONE_CAT  # so the other photo is no background
    assert [os.path.basename(problem.file) for problem in dataset.problems] == [name]
    with pytest.raises(ValueError, match=name):
        load_dataset(tmp_path, purpose="train")


def test_finding_an_image_among_namesakes_takes_a_fixed_number_of_steps(tmp_path, monkeypatch):
    calls, real = [], tree.path_names
    monkeypatch.setattr(tree, "path_names", lambda path: calls.append(path) or real(path))
    files = tree.Tree(str(tmp_path))
    files.files = [str(tmp_path / f"clip{n}" / "1.png") for n in range(300)]
    found = [files.find(f"C:/old/clip{n}/1.png", str(tmp_path / "x.csv")) for n in range(300)]
    assert found == files.files and 300 <= len(calls) <= 300 * 5
