import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from bitspot.datasets import load_dataset
from tests.bitspot.datasets.samples import BOXES, LABELS, boxes_of, coco, labelme, voc, write

HABITS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("format", LABELS)
def test_every_format_gives_the_same_boxes(tmp_path, format, habit):
    folder = write(tmp_path / "mes données", {n: HABITS[habit](text) for n, text in LABELS[format].items()})
    dataset = load_dataset(folder, purpose="train")
    expected = {n: [("object", *b[0][1:])] for n, b in BOXES.items()} if format == "opencv" else BOXES
    assert (dataset.format, boxes_of(dataset, folder), dataset.problems) == (format, expected, [])
    photo = pickle.loads(pickle.dumps(dataset.photos[0]))
    assert (photo.read().shape, photo.read_colour().shape) == ((100, 200), (100, 200, 3))


@pytest.mark.parametrize(
    "text",
    [
        "Boxes;\n\nImage;Label;X;Y;Width;Height\na.png;cat;10;20;30;40\n;;;;;\nb é.JPG;dog;100,5;10;50;25",
        'file,class,x1,y1,x2,y2\na.png,cat,10,20,40,60\nb é.JPG,dog,"100,5",10,"150,5",35',
        "path\tname\tcx\tcy\tw\th\na\tcat\t0.125\t0.4\t0.15\t0.4\nb é\tdog\t0.6275\t0.225\t0.25\t0.25",
        "image,label,x0,y0,x1,y1,width,height\na.png,cat,10,20,40,60,30,40\n"
        "b é.JPG,dog,100.5,10,150.5,35,50,25",
    ],
)
def test_csv_layouts(tmp_path, text):
    dataset = load_dataset(write(tmp_path, {"boxes.csv": text}))
    assert (boxes_of(dataset, tmp_path), dataset.problems) == (BOXES, [])


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc().replace("<difficult>0", "<difficult>1")},
        {"x.json": coco("a.png").replace('"iscrowd": 0', '"iscrowd": 1')},
        {"a.json": labelme("a.png", "__ignore__", [[10, 20], [40, 60]], "rectangle")},
        {"x.xml": LABELS["imglab"]["faces.xml"].replace("<box", "<box ignore='1'")},
        {"x.csv": "image,label,x,y,w,h,difficult\na.png,cat,10,20,30,40,TRUE"},
    ],
)
def test_ignore_flags(tmp_path, files):
    dataset = load_dataset(write(tmp_path, files))
    assert ([box.ignore for box in dataset.photos[0].boxes], dataset.labels) == ([True], [])


def test_joiners_in_labels_and_no_break_spaces_in_names(tmp_path):
    write(tmp_path, {"x.csv": "image,label,x,y,w,h\nb\xa0e\u0301.jpg,a\u200cb,1,2,30,40"})
    assert boxes_of(load_dataset(tmp_path), tmp_path) == {"b é.JPG": [("a\u200cb", 1, 2, 30, 40)]}


def test_bioid_eyes(tmp_path):
    dataset = load_dataset(write(tmp_path, {"a.eye": "#LX\tLY\tRX\tRY\n120\t40\t80\t40\n"}))
    expected = [("right-eye", 65, 25, 30, 30), ("left-eye", 105, 25, 30, 30), ("face", 52, 4, 96, 96)]
    assert boxes_of(dataset, tmp_path) == {"a.png": expected}


@pytest.mark.parametrize(
    ("format", "file", "old", "new", "line", "reason"),
    [
        ("voc", "a.xml", ">40<", ">10<", 4, "0×40 pixels"),
        ("voc", "a.xml", "</object>", "", 6, "not valid XML"),
        ("voc", "a.xml", "<annotation>", "<!DOCTYPE a [<!ENTITY b 'c'>]><annotation>", 1, "entity"),
        ("coco", "labels.json", '"category_id": 0', '"category_id": 9', 19, "no category has the id 9"),
        ("coco", "labels.json", '"a.png"', '"gone.png"', 5, "not found"),
        ("yolo", "a.txt", "0.125", "25", 1, "pixels"),
        ("yolo", "a.txt", "0 ", "7 ", 1, "class 7"),
        ("opencv", "info.dat", "png 1", "png 2", 1, "need 8 numbers"),
        ("csv", "boxes.csv", "10,20,40", "300,20,340", 2, "outside"),
        ("csv", "boxes.csv", "10,20", "nan,20", 2, "not a usable number"),
        ("csv", "boxes.csv", "a.png,200,100", "a.png,300,300", 2, "labelled at 300×300"),
    ],
)
def test_a_fault_is_placed_and_its_photo_is_no_background(tmp_path, format, file, old, new, line, reason):
    dataset = load_dataset(write(tmp_path, {**LABELS[format], file: LABELS[format][file].replace(old, new)}))
    (problem,) = dataset.problems
    assert (Path(problem.file).name, problem.line) == (file, line) and reason in problem.text
    assert list(boxes_of(dataset, tmp_path)) == ["b é.JPG"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"x.csv": "a.png,100,20,30,40,cat"}, "no header row"),
        ({"x.csv": "image;x;y;w;h\na.png;1,234;20;30;40"}, "decimals or thousands"),
        ({"x.csv": LABELS["csv"]["boxes.csv"].encode("cp1252")}, "x.csv:3: .*legacy code page"),
        ({"x.json": "[" * 100_000}, "nested too deeply"),
        ({}, "found no labels.*--template.*CVAT"),
    ],
)
def test_errors_name_their_cause(tmp_path, files, reason):
    with pytest.raises(ValueError, match=reason):
        load_dataset(write(tmp_path, files))


def test_an_oversized_label_file_is_refused(tmp_path):
    with open(tmp_path / "x.json", "wb") as file:
        file.truncate(513 << 20)
    with pytest.raises(ValueError, match="past the limit"):
        load_dataset(tmp_path)


def test_overhang_is_kept_and_resized_images_are_followed(tmp_path):
    write(tmp_path, {"x.json": coco("a.png", size=(400, 200), boxes=[[-10, 20, 60, 40]])})
    dataset = load_dataset(tmp_path)
    assert boxes_of(dataset, tmp_path) == {"a.png": [("cat", -5, 10, 30, 20)]}
    assert "boxes scaled" in dataset.problems[0].text


def rotated_photo(path, orientation):
    """Saves a white box on black; returns it as stored and as shown."""
    stored = Image.new("L", (200, 100))
    stored.paste(255, (10, 20, 40, 60))
    stored.getexif()[0x0112] = orientation
    stored.save(path, exif=stored.getexif())
    return stored, ImageOps.exif_transpose(stored)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_labels_stay_on_the_object_of_a_rotated_photo(tmp_path, orientation, turned):
    # The sideways photo shows the tool's habit, which an upside-down one cannot.
    for name, tag in ("a", orientation), ("b", 6):
        seen = rotated_photo(tmp_path / f"{name}.png", tag)[turned]
        left, top, right, bottom = seen.getbbox()
        text = coco(f"{name}.png", size=seen.size, boxes=[[left, top, right - left, bottom - top]])
        (tmp_path / f"{name}s.json").write_text(text)
    dataset = load_dataset(tmp_path)
    assert len(dataset.photos) == 2 and not dataset.problems
    for photo in dataset.photos:
        (box,) = photo.boxes
        assert Image.fromarray(photo.read()).getbbox() == (
            box.x,
            box.y,
            box.x + box.width,
            box.y + box.height,
        )


def test_an_ambiguous_rotation_is_reported(tmp_path):
    rotated_photo(tmp_path / "a.png", 3)
    (problem,) = load_dataset(write(tmp_path, {"a.xml": voc()}, images=[])).problems
    assert "EXIF" in problem.text


JUNK = [
    "",
    "-1",
    "1e999",
    "1e-320",
    "NaN",
    "null",
    "[]",
    "{}",
    '""',
    "[[1]]",
    "true",
    "9" * 5000,
    "\0",
    "\n",
    ",",
]
JUNK += ['"\\ud800"', '"\\u0000"', "..", "<", "&a", "*a", "²", ";", "'", json.dumps("x" * 5000), '"."']
FUZZED = {
    **LABELS,
    "mot": {"gt.txt": "1,1,10,20,30,40,1,1,1\n", "labels.txt": "cat"},
    "bioid": {"a.eye": "#LX LY RX RY\n120 40 80 40\n"},
}


@pytest.mark.parametrize("format", FUZZED)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(edits=st.lists(st.tuples(st.integers(0, 9), st.integers(0, 400), st.sampled_from(JUNK)), max_size=3))
def test_damaged_labels_give_sound_boxes_or_a_value_error(tmp_path_factory, format, edits):
    files = dict(FUZZED[format])
    for which, position, junk in edits:
        name = list(files)[which % len(files)]
        if tokens := list(re.finditer(r'"[^"]*"|\[[^][]*\]|[\w.]+|\S', files[name])):
            start, end = tokens[position % len(tokens)].span()
            files[name] = files[name][:start] + junk + files[name][end:]
    try:
        dataset = load_dataset(write(tmp_path_factory.getbasetemp() / f"fuzz-{format}", files))
    except ValueError as error:
        assert f"fuzz-{format}" in str(error)  # our own message, which names the file
        return
    for box in (box for photo in dataset.photos for box in photo.boxes):
        assert np.isfinite([box.x, box.y, box.width, box.height]).all()
        assert -box.width < box.x < 200 and -box.height < box.y < 100 and box.label.isprintable()
