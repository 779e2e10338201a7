"""Counting, several models, crops and saved labels."""

import json
import os
import sys
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import bitspot
from bitspot.scanning.outputs import label_folders
from tests.bitspot.scanning.command import is_at, noisy_frames, picture, run, save, save_video, scan
from tests.planted import planted_detector


def test_counts_include_empty_images_and_labels(here):
    planted_detector("image").save("other.bitspot")
    save(here / "a.png", np.hstack([picture(), picture()]))
    save(here / "b.png", np.zeros((50, 50), np.uint8))
    save_video("c.avi", noisy_frames([40]))
    options = [".", "--count", "--model", "other.bitspot", "--threshold", 10**9]
    assert scan(*options, "--json").rows == [
        {"image": os.path.join(".", "a.png"), "counts": {"mark": 2, "image": 0}},
        {"image": os.path.join(".", "b.png"), "counts": {"mark": 0, "image": 0}},
        {"image": os.path.join(".", "c.avi"), "frame": 0, "time": 0, "counts": {"mark": 1, "image": 0}},
    ]
    assert scan(*options[1:], "a.png", "--csv").out == "image,mark,image\na.png,2,0\n"
    assert scan(*options[1:], "a.png").out.split() == ["mark", "image", "image", "2", "0", "a.png"]


def test_several_models_give_what_each_finds_and_a_shared_label_once():
    image, face, eye = bitspot.sample_image(), bitspot.load("face"), bitspot.load("eye")
    alone = [one.detect(image, false_alarms=0.1).boxes.tolist() for one in (face, eye)]
    assert all(alone)
    assert bitspot.Search([face, eye], false_alarms=0.2).detect(image).boxes.tolist() == alone[0] + alone[1]
    assert bitspot.Search([face, face], false_alarms=0.2).detect(image).boxes.tolist() == alone[0]


def test_eyes_too_small_for_their_own_model_are_found_inside_faces(here):
    faces = bitspot.load("face").detect(bitspot.sample_image())
    scale = 40 / faces.sides.max()
    save(
        here / "a.png",
        cv2.resize(bitspot.sample_image(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
    )
    options = ["scan", "a.png", "--model", "face", "--model", "eye", "--json"]
    plain, rows = run(*options).rows, run(*options, "--inside", "Face").rows
    assert [row["id"] for row in rows] == list(range(len(rows))) and len(rows) > len(plain)
    assert {row["parent"] for row in rows if row["label"] == "face"} == {None}
    eyes = [(row, rows[row["parent"]]) for row in rows if row["label"] != "face"]
    assert len(eyes) >= 2
    for eye, face in eyes:
        x, y = (
            (eye[start] + eye[side] / 2 - face[start]) / face[side]
            for start, side in (("x", "width"), ("y", "height"))
        )
        assert (x, y) == pytest.approx((0.71 if eye["label"] == "left-eye" else 0.29, 0.38), abs=0.1)


def leaning_face(degrees):
    """The sample's best face, in the middle of a picture that is turned clockwise."""
    image = bitspot.sample_image()
    face = bitspot.load("face").detect(image)[0]
    side = 2 * int(face.sides.max())
    turn = cv2.getRotationMatrix2D(face.centres[0].tolist(), -degrees, 1)
    turn[:, 2] += side / 2 - face.centres[0]
    return cv2.warpAffine(image, turn, (side, side), borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(("degrees", "tilt", "inside"), [(10, 0, "face"), (-10, 0, None), (52, 60, "face")])
def test_a_face_s_crop_has_level_eyes(degrees, tilt, inside):
    image = leaning_face(degrees)
    found = bitspot.Search(["face", "eye"], inside, tilt=tilt).detect(image)
    eyes = bitspot.load("eye").detect(found.crops(image)[0])
    across, down = eyes["left-eye"].centres[0] - eyes["right-eye"].centres[0]
    assert found.labels[0] == "face" and abs(np.degrees(np.arctan2(down, across))) < 4


def test_crops_hold_the_box_s_own_pixels_in_colour(here):
    image = cv2.merge([picture() // 2, picture(), picture()])
    save(here / "in/day/a.png", image)
    save_video("in/b.avi", noisy_frames([40] * 2))
    rows = scan("in", "--json", "--crops", "in/crops").rows
    x, y, width, height = (rows[-1][name] for name in ("x", "y", "width", "height"))
    assert np.array_equal(cv2.imread("in/crops/mark/day/a.crop-0.png"), image[y : y + height, x : x + width])
    assert sorted(os.listdir("in/crops/mark")) == ["b.crop-1-000000.png", "b.crop-1-000001.png", "day"]
    assert scan("in", "--json", "--crops", "in/crops").rows == rows


def test_a_label_is_only_a_folder_s_name():
    names = label_folders(["..", "a/b", "A\\b", "nul", "猫"])
    assert list(names.values()) == ["__", "a_b", "A_b_", "nul_", "猫"]


def test_saved_labels_are_read_back_as_truth_and_never_replaced(here):
    save(here / "in/a.png", picture())
    save(here / "in/sub/a.png", np.zeros((50, 60), np.uint8))
    save_video("in/b.avi", noisy_frames([20] * 4))
    rows = scan("in", "--json", "--every", 2, "--save-labels", "set/labels.json").rows
    photos = bitspot.load_dataset("set/labels.json").photos
    boxes = [(box.label, box.x, box.y, box.width, box.height) for photo in photos for box in photo.boxes]
    assert len(photos) == 4 and is_at(rows[0], 40, 30)
    assert sorted(boxes) == sorted(
        tuple(row[key] for key in ("label", "x", "y", "width", "height")) for row in rows
    )
    text = (here / "set/labels.json").read_text()
    assert json.loads(text)["images"][0] == {"id": 1, "file_name": "../in/a.png", "width": 112, "height": 96}
    again = scan("in", "--save-labels", "set/labels.json")
    assert (again.status, again.out, (here / "set/labels.json").read_text()) == (1, "", text)


def three_boxes():
    boxes = np.array([(0, 0, 40, 20), (-4, 2, 8, 8), (50, 0, 10, 10)])
    centres, sureness = boxes[:, :2] + boxes[:, 2:] / 2, np.array([0.75, 0.5, 0.25])
    return bitspot.Detections(
        boxes,
        np.array([9, 8, 7]),
        ["b", "a", "b"],
        centres,
        np.zeros(3),
        sureness,
        np.array([4, 5, 6]),
        np.array([-1, 2, -1]),
    )


def test_saved_boxes_stay_inside_their_image(here):
    save(here / "a.png", np.zeros((15, 45), np.uint8))
    bitspot.save_labels("a.json", {"a.png": three_boxes()}, ["a", "b"])
    notes = json.loads((here / "a.json").read_text())["annotations"]
    assert [(note["category_id"], note["bbox"]) for note in notes] == [(2, [0, 0, 40, 15]), (1, [0, 2, 4, 8])]


def test_a_selection_keeps_tracks_and_parents_true():
    found = three_boxes()
    assert (found[1:].parents.tolist(), found["a"].parents.tolist()) == ([1, -1], [-1])
    assert found[found.confidences > 0.4].tracks.tolist() == [4, 5] and len(found["c"]) == 0
    assert found.counts(["c"]) == {"c": 0, "b": 2, "a": 1}


def test_supervision_gets_corners_classes_and_tracks(monkeypatch):
    monkeypatch.setitem(sys.modules, "supervision", SimpleNamespace(Detections=SimpleNamespace))
    given = three_boxes().to_supervision(["a", "b"])
    assert given.xyxy.tolist() == [[0, 0, 40, 20], [-4, 2, 4, 10], [50, 0, 60, 10]]
    assert (given.class_id.tolist(), given.tracker_id.tolist()) == ([1, 0, 1], [4, 5, 6])
    assert given.confidence.tolist() == [0.75, 0.5, 0.25] and list(given.data) == ["class_name"]
    turned = replace(three_boxes(), angles=np.full(3, 90.0)).to_supervision(["a", "b"])
    assert turned.xyxy[0] == pytest.approx([10, -10, 30, 30]) and turned.data["xyxyxyxy"][
        0, 0
    ] == pytest.approx([30, -10])
