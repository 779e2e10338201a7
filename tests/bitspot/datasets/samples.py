"""The same two labelled photos, 200×100 pixels each, in every format."""

import io
import json
from functools import cache

import numpy as np
from PIL import Image

BOXES = {"a.png": [("cat", 10, 20, 30, 40)], "b é.JPG": [("dog", 100.5, 10, 50, 25)]}
_VOC = """<annotation>
<filename>{}</filename>
<size><width>200</width><height>100</height></size>
<object><name>{}</name><difficult>0</difficult>
<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>
</annotation>
"""


def voc(name="a.png"):
    return _VOC.format(name, "cat", 10, 20, 40, 60)


def coco(*names, size=(200, 100), boxes=None):
    images = [{"id": i, "file_name": n, "width": size[0], "height": size[1]} for i, n in enumerate(names)]
    notes = [
        {"id": i, "image_id": i, "category_id": i % 2, "bbox": box, "iscrowd": 0}
        for i, box in enumerate(boxes or [[10, 20, 30, 40]] * len(names))
    ]
    categories = [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}]
    return json.dumps({"images": images, "annotations": notes, "categories": categories}, indent=1)


def labelme(name, label, points, kind):
    shapes = [{"label": label, "points": points, "shape_type": kind, "flags": {}}]
    return json.dumps({"shapes": shapes, "imagePath": name, "imageWidth": 200, "imageHeight": 100}, indent=1)


def table(*rows, header="image,label,x,y,width,height"):
    return "\n".join([header, *rows]) + "\n"


def dumps(document):
    return json.dumps(document, indent=1, ensure_ascii=False)


def studio_task(image, *values, **more):
    results = [{"original_width": 200, "original_height": 100, "value": value} for value in values]
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": results}], **more}


def via_image(name, shape, **attributes):
    regions = [{"shape_attributes": shape, "region_attributes": attributes}]
    return {f"{name}99": {"filename": name, "size": 99, "regions": regions, "file_attributes": {}}}


def supervisely(label, **shape):
    return dumps({"size": {"width": 200, "height": 100}, "objects": [{"classTitle": label, **shape}]})


CAT, DOG = ({"x": b[1], "y": b[2], "width": b[3], "height": b[4]} for (b,) in BOXES.values())
CAT_PERCENT = {"x": 5, "y": 20, "width": 15, "height": 40, "rectanglelabels": ["cat"]}
KITTI = "{} 0.00 0 -1.2 {} 1.5 1.6 3.7 0.5 1.7 20.0 -1.3\n"
LABELS = {
    "coco": {"labels.json": coco(*BOXES, boxes=[[10, 20, 30, 40], [100.5, 10, 50, 25]])},
    "voc": {"a.xml": voc(), "b é.xml": _VOC.format("stale.jpg", "dog", 150.5, 35, 100.5, 10)},
    "yolo": {
        "a.txt": "0 0.125 0.4 0.15 0.4\n",
        "b é.txt": "1 0.5025 0.1 0.7525 0.1 0.6 0.35\n",
        "data.yaml": 'train: "C:\\Users\\me\\images"\nnames: [cat, dog]\n',
    },
    "labelme": {
        "a.json": labelme("..\\old\\a.png", "cat", [[40, 60], [10, 20]], "rectangle"),
        "b é.json": labelme("b é.JPG", "dog", [[100.5, 10], [150.5, 10], [120, 35]], "polygon"),
    },
    "imglab": {
        "faces.xml": "<dataset><images>\n<image file='a.png'>\n"
        "<box left='10' top='20' width='30' height='40'><label>cat</label></box></image>\n"
        "<image file='D:\\photos\\b é.jpg'>\n"
        "<box left='100.5' top='10' width='50' height='25'><label>dog</label></box></image>\n"
        "</images></dataset>\n"
    },
    "opencv": {"info.dat": "a.png 1 10 20 30 40\n.\\b é.JPG  1  100.5 10 50 25\n"},
    "csv": {
        "boxes.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
        "a.png,200,100,cat,10,20,40,60\nb é.JPG,200,100,dog,100.5,10,150.5,35\n"
    },
    "edge-impulse": {
        "bounding_boxes.labels": dumps(
            {
                "version": 1,
                "type": "bounding-box-labels",
                "boundingBoxes": {"a.png": [{"label": "cat", **CAT}], "b é.JPG": [{"label": "dog", **DOG}]},
            }
        )
    },
    "cvat": {
        "annotations.xml": '<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>\n'
        '<image name="a.png" width="200" height="100"><tag label="indoors"/>\n'
        '<box label="cat" xtl="10.00" ytl="20.00" xbr="40.00" ybr="60.00"/></image>\n'
        '<image name="b é.JPG"><polygon label="dog" points="100.5,10;150.5,10;120,35"/></image>\n'
        "</annotations>\n"
    },
    "label-studio": {
        "project-1.json": dumps(
            [
                studio_task("/data/upload/1/0a1b2c3d-a.png", CAT_PERCENT),
                studio_task(
                    "/data/upload/1/9a1b2c3d-b_%C3%A9.JPG",
                    {"points": [[50.25, 10], [75.25, 10], [60, 35]], "polygonlabels": ["dog"]},
                ),
            ]
        )
    },
    "via": {
        "via.json": dumps(
            via_image("a.png", {"name": "rect", **CAT}, pet="cat")
            | via_image(
                "b é.JPG",
                {"name": "ellipse", "cx": 125.5, "cy": 22.5, "rx": 25, "ry": 12.5},
                pet={"dog": True},
            )
        )
    },
    "createml": {
        "labels.json": dumps(
            [
                {
                    "image": "a.png",
                    "annotations": [{"label": "cat", "coordinates": CAT | {"x": 25, "y": 40}}],
                },
                {
                    "imagefilename": "b é.JPG",
                    "annotation": [{"label": "dog", "coordinates": DOG | {"x": 125.5, "y": 22.5}}],
                },
            ]
        )
    },
    "supervisely": {
        "ann/a.png.json": supervisely(
            "cat", geometryType="rectangle", points={"exterior": [[10, 20], [39, 59]]}
        ),
        "ann/b é.JPG.json": supervisely("dog", points={"exterior": [[100.5, 10], [149.5, 10], [120, 34]]}),
        "meta.json": '{"classes": []}',
    },
    "kitti": {
        "a.txt": KITTI.format("cat", "10 20 40 60"),
        "b é.txt": KITTI.format("dog", "100.5 10 150.5 35"),
        "calib/a.txt": "P2:" + " 0.5" * 12 + "\nR0_rect:" + " 1" * 9,
    },
    "dota": {
        "labelTxt/a.txt": "imagesource:GoogleEarth\ngsd:0.1\n10 20 40 20 40 60 10 60 cat 0\n",
        "labelTxt/b é.txt": "100.5 10 150.5 20 140 35 110 30 dog\n",
    },
    "wider": {
        "faces.txt": "a.png\n1\n10 20 30 40 0 0 0 0 0 0 cat\nb é.JPG\n1\n100.5 10 50 25 0 0 0 0 0 0 dog\n"
    },
    "keras": {
        "_annotations.txt": "a.png 10,20,40,60,1\nb é.JPG 100.5,10,150.5,35,0",
        "_classes.txt": "dog\ncat",
    },
    "open-images": {
        "annotations-bbox.csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"
        "a,xclick,/m/01,1,0.05,0.2,0.2,0.6,0\nb é,xclick,/m/02,1,0.5025,0.7525,0.1,0.35,-1\n"
        "not-downloaded,xclick,/m/02,1,0.5,0.7,0.1,0.3,0\n",
        "class-descriptions-boxable.csv": "/m/01,cat\n/m/02,dog\n",
    },
    "gtsdb": {"gt.txt": "a.ppm;10;20;40;60;cat\nb é.ppm;100.5;10;150.5;35;dog\n"},
    "retinanet": {
        "boxes.csv": "a.png,10,20,40,60,cat\nb é.JPG,100.5,10,150.5,35,dog\n",
        "classes.csv": "cat,0\ndog,1",
    },
}


@cache
def _picture(size, format):
    data = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8)).save(data, format)
    return data.getvalue()


def write(folder, files, images=BOXES, size=(200, 100)):
    for name in [*files, *images]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    for name in images:
        (folder / name).write_bytes(_picture(size, "PNG" if name.endswith("png") else "JPEG") + name.encode())
    return folder


def boxes_of(dataset, folder):
    return {
        photo.name[len(str(folder)) + 1 :].replace("\\", "/"): [
            (box.label, *(round(value, 6) for value in (box.x, box.y, box.width, box.height)))
            for box in photo.boxes
        ]
        for photo in dataset.photos
    }
