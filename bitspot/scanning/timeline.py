"""Each frame's number and time, and whether any are missing.

A gap between time stamps is no fault by itself, since phones and screen recorders vary their frame rate.
It counts as lost frames only beside other signs of damage.
"""

from collections import deque
from statistics import median

USUAL_RATE = 25  # frames per second where a video states none, as FFmpeg assumes
_HIGHEST_RATE = 960  # a file with no rate gets that of its clock, 1,000 or more
_DOUBT = 20  # frames; a decoder holds up to 16 back


class Timeline:
    def __init__(self, rate: float | None, start: float | None) -> None:
        """`start` is the stamp that the first frame should have, if that is known."""
        self._stated = 1 / (rate if rate and rate <= _HIGHEST_RATE else USUAL_RATE)
        self._origin, self._intervals = start, deque[float](maxlen=15)
        self._doubt = 0
        self._gap = (0.0, 0.0)  # the stamps around the latest loss
        self.number, self.time = -1, 0.0  # of the latest frame
        self.lost = 0
        self.first_lost = 0

    @property
    def interval(self) -> float:
        """The usual time between frames. Stamps are often rounded to a millisecond; a stated rate is not."""
        seen = median(self._intervals or [self._stated])
        return self._stated if abs(seen / self._stated - 1) < 0.1 else seen

    def doubt(self) -> None:
        """Note a sign of damage."""
        self._doubt = _DOUBT

    def is_late(self, stamp: float | None) -> bool:
        """Around damage, a decoder may release a frame after later ones. It stays counted as lost."""
        return bool(self._doubt) and stamp is not None and self._gap[0] < stamp < self._gap[1]

    def advance(self, stamp: float | None) -> None:
        """Move on to a frame with this time stamp, in seconds."""
        first = self.number < 0
        before = -self.interval if first else self.time
        if stamp is None:
            time = before + self.interval
        else:
            restarted = self._origin is not None and stamp - self._origin <= before  # as in joined files
            if self._origin is None or restarted or (first and not self._doubt):
                self._origin = stamp - (before + self.interval)
            time = stamp - self._origin
        missing = max(0, round((time - before) / self.interval) - 1) if self._doubt else 0
        if missing and stamp is not None:
            self._gap = (stamp - (time - before), stamp)
            self.first_lost = self.first_lost if self.lost else self.number + 1
        if not (first or missing):
            self._intervals.append(time - before)
        self.number, self.time, self.lost = self.number + 1 + missing, time, self.lost + missing
        self._doubt = max(0, self._doubt - 1)
