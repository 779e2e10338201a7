"""Each tool's other ways of writing a cat at (10, 20), 30 wide and 40 high."""

import base64
import csv
import io
import json
import zlib

import pytest
from PIL import Image

from bitspot.datasets import load_dataset
from tests.bitspot.datasets.samples import (
    CAT,
    CAT_PERCENT,
    KITTI,
    boxes_of,
    coco,
    dumps,
    studio_task,
    supervisely,
    table,
    via_image,
    voc,
    write,
)


def quoted(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(
        [[cell if isinstance(cell, str) else json.dumps(cell) for cell in row] for row in rows]
    )
    return text.getvalue()


def cvat(shape):
    return {"annotations.xml": f'<annotations><image name="a.png">{shape}</image></annotations>'}


def studio(*values, image="a.png", **more):
    return {"x.json": dumps([studio_task(image, *values, **more)])}


def mask():
    data = io.BytesIO()
    Image.new("1", (30, 40), 1).save(data, "PNG")
    return {"origin": [10, 20], "data": base64.b64encode(zlib.compress(data.getvalue())).decode()}


def yolo(row, **files):
    return {"a.txt": row, "classes.txt": "cat", **files}


BOX = "0 .125 .4 .15 .4"
SIZED = CAT_PERCENT | {"original_width": 200, "original_height": 100}
RECT = {"name": "rect", **CAT}
TURNED = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes></object>"
WAYS = {
    "coco, turned": {
        "x.json": coco("a.png", boxes=[[5, 25, 40, 30]]).replace(
            '"iscrowd": 0', '"attributes": {"rotation": 90}'
        )
    },
    "coco, scores of 1": {"x.json": coco("a.png").replace('"iscrowd"', '"score": 1.0, "iscrowd"')},
    "voc, turned": {
        "a.xml": voc()
        .replace(">10<", ">5<")
        .replace(">20<", ">25<")
        .replace(">40<", ">45<")
        .replace(">60<", ">55<")
        .replace("</object>", TURNED)
    },
    "voc, in GBK": {
        "a.xml": ('<?xml version="1.0" encoding="GBK"?><!-- 猫 -->' + voc("R&D.png")).encode("gbk")
    },
    "cvat, turned": cvat('<box label="cat" xtl="5" ytl="25" xbr="45" ybr="55" rotation="270"/>'),
    "cvat, ellipse": cvat('<ellipse label="cat" cx="25" cy="40" rx="20" ry="15" rotation="90"/>'),
    "cvat, mask": cvat('<mask label="cat" rle="0, 1200" left="10" top="20" width="30" height="40"/>'),
    "studio, turned about a corner": studio(
        CAT_PERCENT | {"x": 20, "width": 20, "height": 30, "rotation": 90}
    ),
    "studio, ellipse": studio({"x": 12.5, "y": 40, "radiusX": 7.5, "radiusY": 20, "ellipselabels": ["cat"]}),
    "studio, local file": studio(CAT_PERCENT, image="/data/local-files/?d=home%2Fme/a.png"),
    "studio, signed address": studio(CAT_PERCENT, image="https://example.com/b/a.png?X-Amz=1"),
    "studio, predictions too": studio(CAT_PERCENT, predictions=[{"result": [{"value": SIZED | {"x": 50}}]}]),
    "studio, separate labels": {
        "x.json": dumps(
            [
                {
                    "data": {"photo": "a.png", "note": "hi"},
                    "annotations": [
                        {"was_cancelled": True, "result": []},
                        {
                            "result": [
                                {"id": "r", "value": {"x": 5, "y": 20, "width": 15, "height": 40}},
                                {"id": "r", "value": {"labels": ["cat"]}},
                                {"id": "s", "value": {"choices": ["indoors"]}},
                            ]
                        },
                    ],
                }
            ]
        )
    },
    "studio, JSON-MIN": {"x.json": dumps([{"image": "a.png", "id": 1, "label": [SIZED]}])},
    "studio, CSV": {
        "x.csv": quoted(["annotation_id", "annotator", "image", "label"], ["1", "1", "a.png", [SIZED]])
    },
    "via, project": {
        "x.json": dumps({"_via_img_metadata": via_image("a.png", RECT, quality="good", Class="cat")})
    },
    "via 1": {
        "x.json": dumps(
            {
                "a": {
                    "filename": "a.png",
                    "regions": {
                        "0": {
                            "shape_attributes": {
                                "name": "polygon",
                                "all_points_x": [10, 40, 20],
                                "all_points_y": [20, 20, 60],
                            },
                            "region_attributes": {"name": "cat"},
                        }
                    },
                }
            }
        )
    },
    "via 3": {
        "x.json": dumps(
            {
                "project": {},
                "attribute": {"1": {"aname": "pet", "options": {"0": "cat"}}},
                "file": {"7": {"fname": "a.png"}},
                "view": {"3": {"fid_list": ["7"]}},
                "metadata": {"3_x": {"vid": "3", "xy": [2, 10, 20, 30, 40], "av": {"1": "0"}}},
            }
        )
    },
    "via, CSV": {
        "x.csv": quoted(
            ["#filename", "file_size", "region_shape_attributes", "region_attributes"],
            ["a.png", "9", RECT, {"pet": "cat"}],
        )
    },
    "supervisely, bitmap": {"a.png.json": supervisely("cat", geometryType="bitmap", bitmap=mask())},
    "kitti, from CVAT": {"a.txt": KITTI.format("cat", "10 20 40 60").replace("\n", " 1.0")},
    "yolo, numbered names": yolo(BOX, **{"classes.txt": "0: cat\n1: dog"}),
    "yolo, oriented": yolo("0 .05 .3 .125 .2 .2 .5 .125 .6"),
    "yolo, closed polygon": yolo("0 .05 .2 .2 .2 .2 .6 .05 .6 .05 .2"),
    "yolo, key points by kpt_shape": yolo(
        BOX + " .1 .3 .15 .5", **{"data.yaml": "names: [cat]\nkpt_shape: [2, 2]"}
    ),
    "yolo, key points with visibility": yolo(BOX + " .1 .3 2 0 0 0"),
    "yolo, Windows paths": yolo(BOX, **{"data.yaml": 'path: "C:\\temp\\new"\nnames: {0: cat}'}),
    "gtsrb": {
        "GT-00001.csv": "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId\n"
        "a.ppm;200;100;10;20;40;60;cat"
    },
    "csv, the image's size too": {
        "x.csv": table("a.png,200,100,cat,10,20,30,40", header="image,width,height,species,x,y,bbox_w,bbox_h")
    },
    "csv, % in the header": {
        "x.csv": table("a.png,cat,5,20,15,40", header="image,label,x_pct,y_pct,w [%],h (%)")
    },
    "csv, an image column of any name": {
        "x.csv": table("a.png,cat,10,20,30,40", header="Foto,label,x,y,w,h")
    },
    "yolo, hidden landmarks": yolo(BOX + " -1" * 10),
    "yolo, old Mac line ends": yolo(BOX, **{"classes.txt": "", "my.yaml": "nc: 1\rnames: [cat]\r"}),
    "yolo, another program's settings": yolo(BOX, **{"run.yaml": "train: true\ntest: false"}),
    "csv, % in the cells": {"x.csv": table("a.png,cat,5%,20 %,15%,40%")},
    "csv, number and name": {"x.csv": table("a.png,3,cat,10,20,30,40", header="image,label,class,x,y,w,h")},
    "csv, four corners": {
        "x.csv": table("a.png,cat,10,30,25,20,40,50,25,60", header="file,label,x1,y1,x2,y2,x3,y3,x4,y4")
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_gives_the_same_box(tmp_path, way):
    dataset = load_dataset(write(tmp_path, WAYS[way], ["a.png"]), purpose="train")
    assert (boxes_of(dataset, tmp_path), dataset.problems) == ({"a.png": [("cat", 10, 20, 30, 40)]}, [])


def labels_of(folder, files, images):
    dataset = load_dataset(write(folder, files, images))
    assert not dataset.problems
    return [[box.label + "?" * box.ignore for box in photo.boxes] for photo in dataset.photos]


def test_mot_frames_classes_and_ignored_rows(tmp_path):
    rows = "1,1,10,20,30,40,1,1,0.8\n1,2,50,20,30,40,0,7,1\n3,1,10,20,30,40,1,1,0\n3,3,9,9,30,40,1,3,1"
    files = {"s/gt/gt.txt": rows, "s/det/det.txt": "2,-1,10,20,30,40,0.7,-1,-1,-1"}
    images = [f"s/img1/00000{n}.jpg" for n in (1, 2, 3)]
    assert labels_of(tmp_path / "17", files, images) == [["pedestrian", "?"], [], ["pedestrian?", "car"]]
    assert labels_of(tmp_path / "15", {"s/gt/gt.txt": "2,1,1,2,30,40,1,4.4,5.5,0"}, images) == [
        [],
        ["pedestrian"],
        [],
    ]
    files = {"gt/gt.txt": "1,1,10,20,30,40,1,2,1.0", "gt/labels.txt": "cat\ndog"}
    assert labels_of(tmp_path / "cvat", files, [f"img1/frame_00000{n}.png" for n in (0, 1)]) == [["dog"], []]


def test_kitti_clips(tmp_path):
    files = {
        f"label_02/000{n}.txt": KITTI.format(f"1 7 {name}", "1 1 9 9")
        for n, name in enumerate(["Car", "Van"])
    }
    assert labels_of(tmp_path, files, [f"image_02/000{n}/000001.png" for n in (0, 1)]) == [["Car"], ["Van"]]


def test_cvat_tracks(tmp_path):
    boxes = "".join(f'<box frame="{n}" outside="{n}" xtl="1" ytl="1" xbr="9" ybr="9"/>' for n in (0, 1))
    files = {"annotations.xml": f'<annotations><track label="cat">{boxes}</track></annotations>'}
    assert labels_of(tmp_path, files, [f"images/frame_00000{n}.png" for n in range(3)]) == [["cat"], [], []]


def test_images_without_objects_and_regions_to_ignore(tmp_path):
    images = ["a.png", "b.png"]
    wider = "a.png\n0\n0 0 0 0 0 0 0 0 0 0\nb.png\n2\n1 1 9 9 0 0 0 1 0 0\n5 5 9 9 2 0 0 0 1 0"
    assert labels_of(tmp_path / "w", {"gt.txt": wider}, images) == [[], ["face?", "face"]]
    assert labels_of(tmp_path / "r", {"x.csv": "a.png,,,,,\nb.png,1,1,9,9,cat"}, images) == [[], ["cat"]]
    assert labels_of(tmp_path / "k", {"_annotations.txt": "a.png \nb.png 1,1,9,9,0"}, images) == [[], ["0"]]
    files = {"label_2/a.txt": "", "label_2/b.txt": KITTI.format("DontCare", "1 1 9 9")}
    assert labels_of(tmp_path / "t", files, [f"image_{n}/{name}" for n in (2, 3) for name in images]) == [
        [],
        ["?"],
    ]
    tasks = [studio_task("a.png"), studio_task("b.png", annotations=[])]  # only the first was looked at
    assert labels_of(tmp_path / "s", {"x.json": dumps(tasks)}, images) == [[]]


def test_each_batch_has_its_own_class_names(tmp_path):
    files = {"1/a.txt": BOX, "1/classes.txt": "#\ncat", "2/a.txt": BOX, "2/classes.txt": "cat\n#"}
    assert labels_of(tmp_path, files, ["1/a.png", "2/a.png"]) == [["#"], ["cat"]]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_imglab_writes_names_as_they_are(tmp_path, encoding):
    text = "<?xml version='1.0' encoding='ISO-8859-1'?><dataset><images><image file='é&.png'>"
    text += "<box top='1' left='1' width='9' height='9'><label>señal</label></box></image></images></dataset>"
    assert labels_of(tmp_path, {"x.xml": text.encode(encoding)}, ["é&.png"]) == [["señal"]]
