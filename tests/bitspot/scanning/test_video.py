import os
import signal
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import bitspot
from bitspot.scanning.search import Search
from tests.bitspot.scanning.command import disk_full_at, is_at, noisy_frames, picture, save_video, scan


def places(rows):
    return {(row["x"], row["y"], row["width"], row["height"]) for row in rows}


def shape_of(path):
    """As another library reads it."""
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
    assert [(row["time"], row["track"]) for row in outcome.rows] == [(round(n / 12, 3), 1) for n in range(14)]
    assert [row["frame"] for row in scan("clip.AVI", "--json", "--every", 5).rows] == [0, 5, 10]
    heading = "image,frame,label,x,y,width,height,score,confidence,time,track\n"
    assert scan("clip.AVI", "--csv").out.startswith(heading)


def test_boxes_stand_still_on_a_still_scene(here):
    save_video(here / "still.avi", noisy_frames([40] * 40, noise=12))
    assert len(places(scan("still.avi", "--json", "--no-steady").rows)) > 1
    steady = scan("still.avi", "--json").rows
    assert len(steady) == 40 and len(places(steady)) == 1


def test_a_black_frame_has_no_box_and_the_track_goes_on(here):
    frames = list(noisy_frames([40] * 8))
    frames[4][:] = frames[5][:] = 0
    save_video(here / "a.avi", frames)
    assert [(row["frame"], row["track"]) for row in scan("a.avi", "--json").rows] == [
        (n, 1) for n in (0, 1, 2, 3, 6, 7)
    ]


KINDS = ["libx264.mp4", "mjpeg.avi", "libx264.avi", "libx264.mkv", "libvpx.webm", "libx264.flv", "libx264.ts"]
XS = range(10, 70)


def save_walk(name):
    """The object's x tells the frame's number."""
    muxing = {
        "mp4": {"movflags": "faststart"},
        "mkv": {"cluster_time_limit": "300"},
        "webm": {"cluster_time_limit": "300"},
    }
    codec, ending = name.split(".")
    save_video(name, noisy_frames(XS, noise=8), codec, **muxing.get(ending, {}))


@pytest.mark.parametrize("name", [*KINDS, "libx264.m2ts", "libx264.h264", "mjpeg.mjpeg", "libx265.hevc"])
def test_a_folder_s_healthy_videos_give_opencv_s_pixels(here, name):
    save_video(name, noisy_frames(XS[:6]), name.split(".")[0])
    outcome = scan(".", "--json")
    assert (outcome.status, [row["frame"] for row in outcome.rows]) == (0, list(range(6)))
    assert np.array_equal(next(bitspot.read_video(name)).pixels, cv2.VideoCapture(name).read()[1])


@pytest.mark.parametrize("name", KINDS)
def test_lost_frames_are_an_error_and_the_rest_keep_their_numbers(here, name):
    save_walk(name)
    data = (here / name).read_bytes()
    start, end = len(data) * 35 // 100, len(data) * 65 // 100
    (here / name).write_bytes(data[:start] + bytes(end - start) + data[end:])
    outcome = scan(name, "--json", "--no-steady")
    assert outcome.status == 1 and "of 60 frames are lost" in outcome.err and len(outcome.rows) < 50
    assert [row["frame"] for row in outcome.rows[-10:]] == list(range(50, 60))
    assert all(is_at(row, XS[row["frame"]], 30) for row in outcome.rows[-10:])
    if not name.endswith(".ts"):  # which states no length
        (here / name).write_bytes(data[:end])
        outcome = scan(name, "--json", "--draw", "out")
        assert outcome.status == 1 and "breaks off" in outcome.err and 25 < len(outcome.rows) < 45
        assert shape_of(f"out/{name.split('.')[0]}.boxes.mp4")[0] == len(outcome.rows)


def test_a_trimmed_video_is_healthy(here):
    save_video("whole.mp4", noisy_frames(XS[:20]), "libx264")
    with av.open("whole.mp4") as whole, av.open("cut.mp4", "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in filter(lambda packet: packet.size, whole.demux()):
            shift = round(Fraction(9, 12) / packet.time_base)  # an edit list then hides nine frames
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            cut.mux(packet)
    outcome = scan("cut.mp4", "--json", "--no-steady")
    assert (outcome.status, len(outcome.rows), outcome.rows[0]["time"]) == (0, 11, 0)
    assert is_at(outcome.rows[0], XS[9], 30)


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.flv"])
def test_a_longer_sound_track_is_healthy(here, name):
    def add_sound(stream):
        sound = stream.container.add_stream("aac", 22_050, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 44_100), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = 22_050, 0
        stream.container.mux([*sound.encode(silence), *sound.encode()])

    save_video(name, noisy_frames(XS[:6]), "libx264", prepare=add_sound)
    outcome = scan(name, "--json")
    assert (outcome.status, len(outcome.rows)) == (0, 6)


@pytest.mark.parametrize("name", ["libvpx.webm", "libx264.mp4"])
def test_an_uneven_frame_rate_is_healthy_and_is_drawn_at_its_own_pace(here, name):
    stamps = [0, 33, 70, 101, 2_000, 2_040, 2_500]
    save_video(name, noisy_frames(XS[:7]), name.split(".")[0], stamps)
    outcome, times = scan(name, "--json", "--draw", "out"), [stamp / 1000 for stamp in stamps]
    assert outcome.status == 0 and [(row["frame"], row["time"]) for row in outcome.rows] == list(
        enumerate(times)
    )
    assert [frame.time for frame in bitspot.read_video(next((here / "out").iterdir()))] == pytest.approx(
        times
    )


def test_joined_recordings_are_healthy_and_their_time_goes_on(here):
    save_video("a.ts", noisy_frames(XS[:6]), "libx264")
    (here / "a.ts").write_bytes((here / "a.ts").read_bytes() * 2)
    assert [round(frame.time * 12) for frame in bitspot.read_video("a.ts")] == list(range(12))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_wide_pixels_are_stretched_as_a_player_does(here, name):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    save_video(name, [cv2.resize(frame, (56, 96)) for frame in noisy_frames([40])], "libx264", prepare=widen)
    [row] = scan(name, "--json").rows
    assert is_at(row, 40, 30)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_phone_s_video_is_turned_upright(here, quarters, mirrored):
    [upright] = noisy_frames([40])
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -quarters).copy()
    save_video(
        "a.mov", [stored], prepare=lambda stream: stream.set_display_rotation(90 * quarters, hflip=mirrored)
    )
    assert np.abs(next(bitspot.read_video("a.mov")).pixels.astype(int) - upright).mean() < 4


def test_a_thermal_video_keeps_its_levels_when_something_hot_passes(here):
    frames = [30_000 + picture().astype(np.uint16) * 3 for _ in range(3)]
    frames[1][:8, :8], frames[2][70, 70] = 31_200, 65_535
    save_video("a.mkv", frames, "ffv1")
    rows = scan("a.mkv", "--json").rows
    assert len(rows) == 3 and len({row["score"] for row in rows}) == 1


def test_pages_and_animations_are_scanned_whole(here):
    first, second = Image.fromarray(picture(20)), Image.fromarray(picture(60))
    for name in ("a.gif", "b.png", "c.tif"):
        first.save(name, save_all=True, append_images=[second], duration=250)
    rows = scan(".", "--json", "--draw", "out").rows
    assert [(row["frame"], row.get("time")) for row in rows] == [(0, 0), (1, 0.25)] * 2 + [
        (0, None),
        (1, None),
    ]
    assert all(is_at(row, 20 + 40 * row["frame"], 30) for row in rows)
    assert shape_of("out/a.boxes.mp4")[0] == 2 and sorted(os.listdir("out/c.boxes")) == [
        "0000.png",
        "0001.png",
    ]


def test_sigterm_leaves_a_playable_video_and_never_replaces_a_whole_one(here, monkeypatch):
    save_video("a.avi", noisy_frames(XS[:9]))
    detect = Search.detect

    def stopped_scan():
        calls = iter(range(9))

        def detect_until_stopped(*arguments):
            if next(calls) == 4:
                signal.raise_signal(signal.SIGTERM)
            return detect(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Search, "detect", detect_until_stopped)
            outcome = scan("a.avi", "--json", "--draw", "out", "--threads", 1)
        assert (outcome.status, len(outcome.rows), os.listdir("out")) == (143, 4, ["a.boxes.mp4"])
        return shape_of("out/a.boxes.mp4")[0]

    assert stopped_scan() == 4
    scan("a.avi", "--draw", "out")
    assert stopped_scan() == 9


@pytest.mark.parametrize("missing", [100, 20_000])
def test_a_full_disk_keeps_the_old_video(here, missing):
    save_video("a.avi", noisy_frames(XS[:30]))
    scan("a.avi", "--draw", "out")
    old = (here / "out/a.boxes.mp4").read_bytes()
    with disk_full_at(len(old) - missing):
        outcome = scan("a.avi", "--draw", "out")
    assert outcome.status == 1 and "a.boxes.mp4: File too large" in outcome.err
    assert os.listdir("out") == ["a.boxes.mp4"] and (here / "out/a.boxes.mp4").read_bytes() == old


@pytest.mark.parametrize("name", ["é 100%d.avi", "concat:a.avi", "caf\udce9.avi"])
@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
def test_any_file_name_is_only_a_name(here, name):
    save_video(here / "a.avi", noisy_frames([40] * 3))
    os.rename("a.avi", name)
    outcome = scan(name, "--json", "--draw", "out")
    assert outcome.status == 0 and [row["image"] for row in outcome.rows] == [name] * 3
    assert os.listdir("out") == [name.replace(".avi", ".boxes.mp4")]
