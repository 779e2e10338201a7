import os
import sys

import cv2
import numpy as np
import pytest

import bitspot
from tests.bitspot.scanning.command import is_at, noisy_frames, save_video, scan


def places(rows):
    return {(row["x"], row["y"], row["width"], row["height"]) for row in rows}


def shape_of(path):
    video = cv2.VideoCapture(str(path))
    return video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS), video.read()[1].shape


def test_a_moving_object_is_followed_and_the_video_is_annotated(here):
    xs = range(10, 80, 5)
    save_video(here / "clip.AVI", noisy_frames(xs))
    outcome = scan("clip.AVI", "--json", "--draw", "out", "--heatmap", "out")
    assert outcome.status == 0 and [row["frame"] for row in outcome.rows] == list(range(len(xs)))
    assert all(is_at(row, x, 30) for row, x in zip(outcome.rows, xs, strict=True))
    assert shape_of("out/clip.boxes.mp4") == shape_of("out/clip.heat.mp4") == (len(xs), 12, (96, 112, 3))
    assert scan("clip.AVI", "--json", "--frames", 3, "--threads", 1).rows == outcome.rows[:3]


def test_boxes_stand_still_on_a_still_scene(here):
    save_video(here / "still.avi", noisy_frames([40] * 40, noise=12))
    assert len(places(scan("still.avi", "--json", "--no-steady").rows)) > 1
    steady = scan("still.avi", "--json").rows
    assert len(steady) == 40 and len(places(steady)) == 1


def test_a_video_that_breaks_off_gives_its_frames_and_an_error(here):
    save_video(here / "cut.avi", noisy_frames([40] * 40))
    os.truncate("cut.avi", os.path.getsize("cut.avi") // 2)
    outcome = scan("cut.avi", "--json")
    assert outcome.status == 1 and "breaks off" in outcome.err and 10 < len(outcome.rows) < 30


@pytest.mark.parametrize("name", ["é 100%d.avi", "concat:a.avi", "caf\udce9.avi"])
@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
def test_any_file_name_is_only_a_name(here, name):
    save_video(here / "a.avi", noisy_frames([40] * 3))
    os.rename("a.avi", name)
    outcome = scan(name, "--json", "--draw", "out")
    assert outcome.status == 0 and [row["image"] for row in outcome.rows] == [name] * 3
    assert os.listdir("out") == [name.replace(".avi", ".boxes.mp4")]


@pytest.fixture
def camera(here, monkeypatch):
    """Camera 0 plays a file, and camera 1 does until Ctrl-C. No real device is opened."""
    save_video(here / "live.avi", noisy_frames([40] * 8))
    capture = cv2.VideoCapture

    class Interrupted:
        def __init__(self):
            self.video = capture("live.avi")

        def __getattr__(self, name):
            if name == "read" and self.video.get(cv2.CAP_PROP_POS_FRAMES) == 4:
                raise KeyboardInterrupt
            return getattr(self.video, name)

    def open_video(place, *more):
        cameras = {0: lambda: capture("live.avi"), 1: Interrupted, 2: capture}
        return cameras[place]() if isinstance(place, int) else capture(place, *more)

    monkeypatch.setattr(cv2, "VideoCapture", open_video)


def test_a_camera_s_recordings_are_whole_and_never_replaced(camera):
    for frames in (5, 6):
        assert len(scan("--camera", 0, "--frames", frames, "--json", "--draw", "out").rows) == frames
    assert len(scan("--camera", 1, "--json", "--draw", "out").rows) == 4
    lengths = [shape_of(f"out/camera-{name}.boxes.mp4")[0] for name in ("0", "0-2", "1")]
    assert lengths == [5, 6, 4]


@pytest.mark.parametrize(("number", "message"), [(0, "no picture after 8 frames"), (2, "cannot open")])
def test_a_camera_that_stops_or_is_absent_is_an_error(camera, number, message):
    outcome = scan("--camera", number)
    assert outcome.status == 1 and f"camera {number}: {message}" in outcome.err


def steadied(frames):
    """Each frame is a list of (label, x); return the same after steadying."""
    steadier, result = bitspot.Steadier(), []
    for frame in frames:
        boxes = np.array([(x, 0, 40, 40) for _, x in frame], int).reshape(-1, 4)
        labels, zeros = [label for label, _ in frame], np.zeros(len(frame))
        shown = steadier.update(bitspot.Detections(boxes, zeros, labels, boxes[:, :2] + 20.0, zeros))
        result.append(list(zip(shown.labels, shown.boxes[:, 0].tolist(), strict=True)))
    return result


def test_only_an_established_box_is_held_and_only_briefly():
    box = [("a", 5)]
    assert steadied([box, [], box, box, box, [], [], []]) == [box, [], box, box, box, box, box, []]


def test_a_box_that_changes_its_label_is_not_doubled():
    frames = [[("a", 5), ("a", 50)]] * 3 + [[("b", 6), ("a", 50)]]
    assert steadied(frames) == frames


@pytest.mark.parametrize("speed", [0.2, 1, 3, 8, 30])
def test_a_moving_box_lags_little_and_leaves_no_trail(speed):
    xs = [round(speed * frame) for frame in range(60)]
    for [(_, shown)], x in zip(steadied([[("a", x)] for x in xs]), xs, strict=True):
        assert abs(shown - x) <= 0.15 * 40
