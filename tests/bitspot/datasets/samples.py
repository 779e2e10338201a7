"""The same two labelled photos, 200×100 pixels each, in every format."""

import json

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
}


def write(folder, files, images=BOXES, size=(200, 100)):
    for name in [*files, *images]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    for name in images:
        Image.fromarray(np.random.default_rng(0).integers(0, 256, size[::-1], np.uint8)).save(folder / name)
    return folder


def boxes_of(dataset, folder):
    return {
        photo.name[len(str(folder)) + 1 :].replace("\\", "/"): [
            (box.label, *(round(value, 6) for value in (box.x, box.y, box.width, box.height)))
            for box in photo.boxes
        ]
        for photo in dataset.photos
    }
