"""Cameras are played by files, and by servers of our own on the loopback interface."""

import base64
import os
import re
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

import cv2
import pytest

import bitspot
from bitspot.scanning import video
from tests.bitspot.scanning.command import is_at, noisy_frames, save_video, scan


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
    lengths = [len(list(bitspot.read_video(f"out/camera-{name}.boxes.mp4"))) for name in ("0", "0-2", "1")]
    assert lengths == [5, 6, 4]


@pytest.mark.parametrize(("number", "message"), [(0, "no picture after 8 frames"), (2, "cannot open")])
def test_a_camera_that_stops_or_is_absent_is_an_error(camera, number, message):
    outcome = scan("--camera", number)
    assert outcome.status == 1 and f"camera {number}: {message}" in outcome.err


def test_ctrl_c_still_gives_the_totals(camera):
    outcome = scan("--camera", 1, "--line", "5,0,5,90", "--count", "--json")
    assert outcome.status == 130 and [row["counts"] for row in outcome.rows] == [{"mark": 0}] * 2


@contextmanager
def serving(answer):
    """`answer(head, send)` gets each request's lines, and returns whether to wait for another."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while head := b"".join(iter(lambda: self.rfile.readline().lstrip(b"\r\n"), b"")).decode(
                    "latin-1"
                ):
                    if not answer(head, self.wfile.write):
                        break

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def mjpeg_camera(head, send):
    if base64.b64encode(b"me:sesame").decode() not in head:
        send(b'HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm="a"\r\nConnection: close\r\n\r\n')
        return
    send(b"HTTP/1.0 200 OK\r\nConnection: close\r\n")
    send(b"Content-Type: multipart/x-mixed-replace;boundary=next\r\n\r\n")
    for frame in noisy_frames([40] * 6):
        data = cv2.imencode(".jpg", frame)[1].tobytes()
        send(b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(data), data))


def test_an_http_camera_is_scanned_and_its_password_is_never_shown(here):
    with serving(mjpeg_camera) as host:
        good = scan(f"http://me:sesame@{host}/video?pwd=sesame", "--json", "--draw", "out")
        refused = scan(f"http://you:sesame@{host}/video")
    assert good.status == 0 and len(good.rows) == 6 and all(is_at(row, 40, 30) for row in good.rows)
    assert refused.status == 1 and "401" in refused.err
    assert os.listdir("out") == [f"camera-{host.replace(':', '-')}.boxes.mp4"]
    assert "sesame" not in good.out + good.err + refused.err


def test_an_rtsp_camera_is_scanned(here):
    save_video(
        "a.h264",
        noisy_frames([40] * 30),
        "libx264",
        prepare=lambda stream: stream.codec_context.options.update(bf="0"),
    )
    units = re.split(b"\0?\0\0\1", (here / "a.h264").read_bytes())[1:]
    description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"

    def rtsp_camera(head, send):
        body = description if head.startswith("DESCRIBE") else ""
        sequence = re.search(r"CSeq: \d+", head)[0]
        fields = (
            f"Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\nContent-Length: {len(body)}"
        )
        send(f"RTSP/1.0 200 OK\r\n{sequence}\r\n{fields}\r\n\r\n{body}".encode())
        frame = 0
        for number, unit in enumerate(units if head.startswith("PLAY") else []):
            is_picture = unit[0] & 31 <= 5
            packet = struct.pack(">BBHII", 0x80, 96 | is_picture << 7, number, 7_500 * frame, 1) + unit
            send(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
            frame += is_picture
        return not head.startswith("PLAY")

    with serving(rtsp_camera) as host:
        outcome = scan(f"rtsp://{host}/live", "--json", "--frames", 20)
    assert outcome.status == 0 and [round(12 * row["time"]) for row in outcome.rows] == list(range(20))


def test_a_silent_camera_is_given_up(here, monkeypatch):
    monkeypatch.setattr(video, "NETWORK_SECONDS", 0.2)
    with serving(lambda head, send: True) as host:
        outcome = scan(f"http://{host}/video")
    assert outcome.status == 1 and "no answer in 0.2 s" in outcome.err


def test_a_local_playlist_reaches_no_server(here):
    asked = []
    with serving(lambda head, send: asked.append(head)) as host:
        (here / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{host}/a.ts\n#EXT-X-ENDLIST\n"
        )
        assert scan("a.m3u8").status == 1
    assert not asked
