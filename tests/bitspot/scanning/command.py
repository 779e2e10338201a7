"""Run the command line in this process, and make files for it to scan."""

import io
import json
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

import av
import cv2
import numpy as np
import pytest
from bitspot.ga.truth.photos import Box

from bitspot.cli import main
from tests.planted import SIDE, planted_image


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    argv = mock.patch.object(sys, "argv", ["bitspot", *map(str, arguments)])
    with argv, redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
        main()
    return Outcome(stop.value.code, out.getvalue(), err.getvalue())


def scan(*arguments):
    return run("scan", "--model", "mark.bitspot", "--threshold", 10_000, *arguments)


def picture(x=40, y=30, seed=1):
    return planted_image(seed, [Box("mark", x, y, SIDE, SIDE)], 0)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def noisy_frames(places, noise=5):
    rng = np.random.default_rng(0)
    for x in places:
        grey = np.clip(picture(x) + rng.normal(0, noise, (96, 112)), 0, 255).astype(np.uint8)
        yield cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def save_video(path, frames, codec="mjpeg", stamps=None, prepare=None, **muxing):
    """Twelve frames a second, or at the `stamps`, in milliseconds. `prepare` may change the stream."""
    frames = list(frames)
    with av.open(f"file:{path}", "w", container_options=muxing) as video:
        options = {"g": "5"} | {"mjpeg": {"qmax": "2"}, "libx264": {"preset": "superfast"}}.get(codec, {})
        stream = video.add_stream(codec, 1000 if stamps else 12, options=options)
        coder, deep = stream.codec_context, frames[0].dtype == np.uint16
        coder.height, coder.width = frames[0].shape[:2]
        coder.pix_fmt = "gray16le" if deep else "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "gray16le" if deep else "bgr24")
            frame.pts = stamps[number] if stamps else number
            video.mux(stream.encode(frame))
        video.mux(stream.encode())


@contextmanager
def disk_full_at(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def is_at(row, x, y):
    return abs(row["x"] - x) <= 2 and abs(row["y"] - y) <= 2 and abs(row["width"] - SIDE) <= 3
