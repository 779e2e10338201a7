"""Frames to a video file that plays however the run ends."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from bitspot.detectors.files import draft_path
from bitspot.images import to_colour
from bitspot.scanning.timeline import USUAL_RATE

_TICK = Fraction(1, 60_000)  # exact for the usual frame rates, and within MPEG-4's 16 bits
_MAX_SIDE = 8190  # MPEG-4's limit
_QUALITY = {"qmin": "3", "qmax": "3"}
_IN_FRAGMENTS = {"movflags": "frag_keyframe+empty_moov", "flush_packets": "1"}


class Recording:
    """An MP4 file with the first frame's size, and each frame's own time.

    A live one is written in place, in fragments that each play, since it cannot be made again. Any other is
    written beside its place, and replaces an older file only if the `with` block ends without an exception.
    """

    def __init__(self, path: Path, live: bool) -> None:
        self._path, self._live = path.resolve(), live
        self._draft = self._path if live else draft_path(self._path)
        self._container: Any = None
        self._converter = VideoReformatter()
        self._tick, self._step = -1, round(1 / _TICK / USUAL_RATE)

    def __enter__(self) -> "Recording":
        return self

    def write(self, pixels: np.ndarray, time: float) -> None:
        try:
            if self._container is None:
                self._start(*pixels.shape[:2])
            tick = max(round(time / _TICK), self._tick + 1)
            self._tick, self._step = tick, tick - self._tick if self._tick >= 0 else self._step
            codec = self._stream.codec_context
            frame = av.VideoFrame.from_ndarray(to_colour(pixels), "bgr24")
            frame = self._converter.reformat(frame, codec.width, codec.height, codec.pix_fmt, threads=1)
            frame.pts, frame.time_base = tick, _TICK
            self._mux(frame)
        except av.FFmpegError as error:
            raise self._failure(error) from None

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._container is None:
            return
        try:
            self._mux(None)
            self._container.close()
            if not self._live and (failure is None or not self._path.exists()):
                self._draft.replace(self._path)
        except av.FFmpegError as error:
            with suppress(av.FFmpegError):
                self._container.close()
            if failure is None:
                raise self._failure(error) from None
        finally:
            if not self._live:
                self._draft.unlink(missing_ok=True)

    def _start(self, height: int, width: int) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        options = _IN_FRAGMENTS if self._live else {}
        container = av.open(f"file:{self._draft}", "w", format="mp4", container_options=options)
        self._stream: Any = container.add_stream("mpeg4", USUAL_RATE, options=_QUALITY)
        codec, shrink = self._stream.codec_context, min(1, _MAX_SIDE / max(width, height))
        codec.width, codec.height = (2 * max(1, round(side * shrink / 2)) for side in (width, height))
        codec.pix_fmt, codec.time_base, codec.thread_count = "yuv420p", _TICK, 1
        self._container = container

    def _mux(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._step  # only the last frame's counts
            self._container.mux(packet)

    def _failure(self, error: av.FFmpegError) -> OSError:
        return OSError(error.errno, error.strerror, str(self._path))
