"""Run the command line in this process, and make files for it to scan."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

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


def save_video(path, frames):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 12, (112, 96))
    for frame in frames:
        video.write(frame)
    video.release()


def is_at(row, x, y):
    return abs(row["x"] - x) <= 2 and abs(row["y"] - y) <= 2 and abs(row["width"] - SIDE) <= 3
