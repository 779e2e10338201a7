"""Frames from a video file or a camera, and frames to a video file."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bitspot.images import MAX_PIXELS

_USUAL_RATE = 30
_COMPLETE = 0.9  # of the stated length, which some containers only estimate


def _for_opencv(path: str | Path) -> Any:
    """OpenCV crashes on a `str` that is not valid Unicode, which a file's name need not be."""
    return os.fsencode(path)


class VideoReader:
    """Iterate once for BGR frames. If the video breaks off, `problem` then says so."""

    def __init__(self, place: str | int) -> None:
        self._is_camera = isinstance(place, int)
        if isinstance(place, int):
            self._capture = cv2.VideoCapture(place)
        else:
            open(place, "rb").close()  # OpenCV would not say why it cannot
            self._capture = cv2.VideoCapture(_for_opencv(place), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise ValueError(
                "cannot open it; is it connected, allowed and not in use?"
                if self._is_camera
                else "not a video that OpenCV can read, or a damaged one"
            )
        width, height = (
            int(self._capture.get(p)) for p in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)
        )
        if width * height > MAX_PIXELS:
            raise ValueError(f"{width}×{height} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels")
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate <= 1000 else _USUAL_RATE
        self.problem: str | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        count, seconds = 0, 0.0
        while (read := self._capture.read())[0]:
            count, seconds = count + 1, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield read[1]
        stated = self._capture.get(cv2.CAP_PROP_FRAME_COUNT)
        if self._is_camera or count == 0:
            self.problem = f"no picture after {count} frames"
        elif max(count, seconds * self.rate) + 2 < _COMPLETE * stated:  # the time covers variable frame rates
            self.problem = f"the video breaks off after {count} of its {stated:.0f} frames"

    def close(self) -> None:
        self._capture.release()


class VideoWriter:
    """An MP4 file that takes its size from the first frame."""

    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate, self._count = path, rate, 0
        self._writer = cv2.VideoWriter()

    def write(self, frame: np.ndarray) -> None:
        if self._count == 0:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_bytes(b"")  # OpenCV would not say why it cannot
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            if not self._writer.open(
                _for_opencv(self._path), cv2.CAP_FFMPEG, codec, self._rate, frame.shape[1::-1]
            ):
                raise OSError(f"cannot write {self._path} as MPEG-4 video")
        self._writer.write(frame)
        self._count += 1

    def close(self) -> None:
        self._writer.release()
        if self._count:  # OpenCV reports no failed write
            written = cv2.VideoCapture(_for_opencv(self._path), cv2.CAP_FFMPEG)
            if written.get(cv2.CAP_PROP_FRAME_COUNT) < self._count:
                raise OSError(f"{self._path} is incomplete; is the disk full?")
