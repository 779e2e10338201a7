"""Frames from a video file, a network camera or a camera on this machine."""

import errno
import os
import time
from collections.abc import Generator, Iterator
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from bitspot.depth import Depth
from bitspot.headers import check_size
from bitspot.images import Frame, turned
from bitspot.scanning.timeline import Timeline

NETWORK_SECONDS = 10
_NETWORK = {"protocol_whitelist": "http,https,tls,tcp,udp,rtp,rtmp,rtmps,crypto", "rtsp_flags": "prefer_tcp"}
# A playlist with a video's name must not reach the network.
_LOCAL = {"protocol_whitelist": "file"}
# FFmpeg's names for containers, by their first word.
_STATE_A_LENGTH = ("mov", "avi", "matroska", "flv", "asf")  # the others' is measured or guessed
_TIGHT = ("matroska", "flv")  # packets follow each other, so bytes between them were passed over as damaged
_SLACK_BYTES = 128
_START_ANYWHERE = ("mpegts", "mpeg")  # a recording may begin with frames that refer to earlier ones


def camera_frames(number: int) -> Generator[Frame, None, None]:
    capture = cv2.VideoCapture(number)
    try:
        if not capture.isOpened():
            raise ValueError("cannot open it; is it connected, allowed and not in use?")
        timeline = Timeline(None, None)
        while (read := capture.read())[0]:
            timeline.advance(time.monotonic())
            yield Frame(read[1], timeline.number, timeline.time)
        raise ValueError(f"no picture after {timeline.number + 1} frames")
    finally:
        capture.release()


def video_frames(place: str, live: bool, threads: int = 1) -> Generator[Frame, None, None]:
    """Frames as a player shows them. A damaged file gives those that it still has, and then an error."""
    with _open(place, live) as container:
        yield from _Decoder(container, live, threads).frames()


def _open(place: str, live: bool) -> Any:
    if not live:
        open(place, "rb").close()  # says why, if it cannot be opened
        # With sortdts an AVI is read by its index, which keeps the times right after a damaged stretch.
        options = _LOCAL | ({"fflags": "+sortdts+genpts"} if place.lower().endswith(".avi") else {})
    try:
        if live:
            return av.open(place, options=_NETWORK, timeout=NETWORK_SECONDS)
        return av.open("file:" + os.path.abspath(place), options=options)
    except av.FFmpegError as error:
        raise ValueError(
            f"cannot open this stream: {_cause(error)}" if live else "not a video, or a damaged one"
        ) from None


def _cause(error: av.FFmpegError) -> str:
    """FFmpeg's whole message would show the password in a camera's address."""
    return f"no answer in {NETWORK_SECONDS} s" if isinstance(error, av.ExitError) else str(error.strerror)


class _Decoder:
    def __init__(self, container: Any, live: bool, threads: int) -> None:
        self._container, self._live = container, live
        self._kind = container.format.name.split(",")[0]
        self._stream = stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise ValueError("it holds no video that FFmpeg can decode")
        codec = stream.codec_context
        check_size(codec.width, codec.height, "a frame")
        # Decoding several frames at once would delay a camera's results.
        codec.thread_count, codec.thread_type = min(threads, 16), "SLICE" if live else "AUTO"
        known_start = not (live or stream.start_time is None or self._kind in _START_ANYWHERE)
        rate = stream.guessed_rate
        self._timeline = Timeline(
            rate and float(rate), self._seconds(stream.start_time) if known_start else None
        )
        self._converter, self._depth = VideoReformatter(), Depth()
        self._turn: tuple[bool, bool, bool] | None = None
        self._first_damaged: int | None = None
        self._began = False  # with a whole frame
        self._ends: dict[int, float] = {}  # how far each stream's packets reach, in seconds

    def frames(self) -> Iterator[Frame]:
        timeline, failure = self._timeline, None
        try:
            for packet in self._packets():
                yield from self._decode(packet)
        except av.FFmpegError as error:
            # FFmpeg reports the end of an HTTP stream with no stated size in this way.
            if not (self._live and error.errno == errno.EIO and (self._container.size or 0) <= 0):
                failure = f"it breaks off after {timeline.number + 1} frames: {_cause(error)}"
        yield from self._decode(None)
        if timeline.number < 0:
            raise ValueError("it holds no frame that can be decoded")
        if failure := failure or (None if self._live else self._fault()):
            raise ValueError(failure)

    def _packets(self) -> Iterator[Any]:
        """The video's packets. The sound's show how much of the file is there."""
        tight = self._kind in _TIGHT and "alpha_mode" not in map(str.lower, self._stream.metadata)
        start = end = None
        for packet in self._container.demux():
            if not packet.size:
                continue
            if packet.pos is not None:
                if tight and end is not None and packet.pos > end + _SLACK_BYTES:
                    self._timeline.doubt()
                start, end = packet.pos, (end if packet.pos == start else packet.pos) + packet.size
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                reach = float((stamp + (packet.duration or 0)) * packet.time_base)
                self._ends[packet.stream.index] = max(reach, self._ends.get(packet.stream.index, reach))
            if packet.stream.index != self._stream.index:
                continue
            if packet.is_corrupt and self._kind in _STATE_A_LENGTH:  # here it means cut short
                self._note_damage()
                continue
            if packet.is_corrupt:
                self._timeline.doubt()
            yield packet

    def _decode(self, packet: Any) -> Iterator[Frame]:
        timeline = self._timeline
        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            self._note_damage()
            return
        for frame in frames:
            if frame.is_corrupt:
                self._note_damage()
            self._began |= not frame.is_corrupt
            if not timeline.is_late(stamp := self._stamp(frame)):
                timeline.advance(stamp)
                yield Frame(self._pixels(frame), timeline.number, timeline.time)

    def _note_damage(self) -> None:
        self._timeline.doubt()
        if self._began and self._first_damaged is None:
            self._first_damaged = self._timeline.number + 1

    def _stamp(self, frame: Any) -> float | None:
        if self._live and self._kind in ("mpjpeg", "mjpeg", "jpeg_pipe"):  # these have no stamps of their own
            return time.monotonic()
        stamp = frame.dts if self._kind == "avi" else frame.pts  # an AVI has them only in decoding order
        return None if stamp is None else self._seconds(stamp)

    def _seconds(self, stamp: int) -> float:
        return float(stamp * self._stream.time_base)

    def _pixels(self, frame: Any) -> np.ndarray:
        check_size(frame.width, frame.height, "a frame")
        form = frame.format
        grey, bits = len(form.components) == 1 and not form.has_palette, form.components[0].bits
        # Colour of 10 or 12 bits is graded for a screen, but deep grey is whatever a sensor measured.
        deep = bits > (8 if grey else 12)
        wanted = ("gray16le" if deep else "gray") if grey else "rgb48le" if deep else "bgr24"
        pixels = self._depth(self._converter.reformat(frame, format=wanted, threads=1).to_ndarray())
        if wanted == "rgb48le":
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        if (width := round(frame.width * (self._stream.sample_aspect_ratio or 1))) != frame.width:
            check_size(width, frame.height, "a frame")
            pixels = cv2.resize(pixels, (max(width, 1), frame.height))
        if self._turn is None:
            self._turn = _turn_of(frame)
        return turned(pixels, self._turn)

    def _fault(self) -> str | None:
        timeline = self._timeline
        stated, reached = self._lengths()
        if reached + min(stated / 10, 1) + 2 * timeline.interval < stated:
            return f"it breaks off after {timeline.number + 1} frames, at {reached:.1f} of {stated:.1f} s"
        if timeline.lost:
            return (
                f"{timeline.lost} of {timeline.number + 1} frames are lost, from frame {timeline.first_lost}"
            )
        return (
            None if self._first_damaged is None else f"the video is damaged from frame {self._first_damaged}"
        )

    def _lengths(self) -> tuple[float, float]:
        """The seconds that the file should last, or 0 if it does not say, and those that it does."""
        stream, own = self._stream, self._ends.get(self._stream.index, 0)
        if self._kind == "avi":  # FFmpeg shortens the duration to what the file's size suggests
            return self._seconds(stream.frames), own
        if self._kind == "mov":  # not its frames, which include those that were trimmed away
            return self._seconds(stream.duration or 0), own
        stated = (self._container.duration or 0) / av.time_base if self._kind in _STATE_A_LENGTH else 0
        return stated, max(self._ends.values(), default=0)


def _turn_of(frame: Any) -> tuple[bool, bool, bool]:
    """A phone stores its frames as the sensor lies, with a matrix that turns or mirrors them."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    (x_from_x, y_from_x, _), (x_from_y, y_from_y, _), _ = (
        np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
    )
    if abs(x_from_y) > abs(x_from_x):
        return True, x_from_y < 0, y_from_x < 0
    return False, x_from_x < 0, y_from_y < 0
