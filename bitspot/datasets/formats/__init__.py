"""The label formats. Each is a module with `matches`, a positive test, and `read`; and a row here."""

from collections.abc import Callable
from typing import NamedTuple

from bitspot.datasets.formats import (
    bioid,
    coco,
    createml,
    csv_boxes,
    cvat,
    dota,
    edge_impulse,
    headerless,
    imglab,
    keras,
    kitti,
    label_studio,
    labelme,
    mot,
    open_images,
    opencv,
    supervisely,
    via,
    voc,
    wider,
    yolo,
)
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import Entry

TEXT = (".txt", ".dat", ".info", ".lst", ".idx")
TABLES = (".csv", ".tsv")


class Format(NamedTuple):
    name: str
    suffixes: tuple[str, ...]
    matches: Callable[[LabelFile], object]
    read: Callable[[LabelFile], list[Entry]]


# A file is read by the first row that it matches. Where formats label as many images, the first is taken.
TABLE = (
    Format("coco", (".json",), coco.matches, coco.read),
    Format("voc", (".xml",), voc.matches, voc.read),
    Format("wider", (".txt",), wider.matches, wider.read),
    Format("mot", (".txt",), mot.matches, mot.read),
    Format("kitti", (".txt",), kitti.matches, kitti.read),
    Format("dota", (".txt",), dota.matches, dota.read),
    Format("yolo", (".txt",), yolo.matches, yolo.read),
    Format("labelme", (".json",), labelme.matches, labelme.read),
    Format("imglab", (".xml",), imglab.matches, imglab.read),
    Format("edge-impulse", (".labels", ".json"), edge_impulse.matches, edge_impulse.read),
    Format("cvat", (".xml",), cvat.matches, cvat.read),
    Format("label-studio", (".json", *TABLES), label_studio.matches, label_studio.read),
    Format("via", (".json", *TABLES), via.matches, via.read),
    Format("createml", (".json",), createml.matches, createml.read),
    Format("supervisely", (".json",), supervisely.matches, supervisely.read),
    Format("keras", (".txt",), keras.matches, keras.read),
    Format("open-images", TABLES, open_images.matches, open_images.read),
    Format("csv", TABLES + TEXT, csv_boxes.matches, csv_boxes.read),
    Format("opencv", TEXT, opencv.matches, opencv.read),
    Format("gtsdb", TEXT, headerless.matches_gtsdb, headerless.read),
    Format("retinanet", TABLES + TEXT, headerless.matches, headerless.read),
    Format("bioid", (".eye",), bioid.matches, bioid.read),
)
# Crops have no label file. They come last: beside a label file, positives/ holds whole photos.
FORMATS = (*(format.name for format in TABLE), "crops")
SUFFIXES = {format.name: format.suffixes for format in TABLE} | {"crops": ()}
LABEL_SUFFIXES = frozenset(ending for format in TABLE for ending in format.suffixes)
