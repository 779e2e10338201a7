"""Count the tracks that cross a line."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from bitspot.scanning.detections import Detections

_MARGIN = 0.15  # of its size, by which a centre must be past the line: more than a still box's jitter
_MEMORY = 1000  # updates for which an unseen track is remembered


class Crossing(NamedTuple):
    box: int  # its index in the frame's detections
    track: int
    label: str  # the one that the track has had most often
    direction: str


@dataclass
class _Track:
    side: float = 0  # its distance from the line when it was last clearly on one side
    along: float = 0  # and its place along the line then, from 0 to 1 between the ends
    update: int = 0
    labels: Counter[str] = field(default_factory=Counter)


class Line:
    """A line between two points of one video. `counts[direction][label]` grows with each crossing.

    The directions are left and right for a line that is more upright than level, and else up and down.
    """

    def __init__(self, x1: float, y1: float, x2: float, y2: float) -> None:
        self._length = math.hypot(x2 - x1, y2 - y1)
        if not 0 < self._length < math.inf:
            raise ValueError(f"a line needs two different points; got {x1:g},{y1:g} and {x2:g},{y2:g}")
        self.ends = (x1, y1), (x2, y2)
        upright = abs(y2 - y1) >= abs(x2 - x1)
        self.directions = ("left", "right") if upright else ("up", "down")
        self.counts = {direction: Counter[str]() for direction in self.directions}
        self._sign = math.copysign(1, y2 - y1 if upright else x1 - x2)  # makes right and down positive
        self._tracks: dict[int, _Track] = {}
        self._updates = 0

    def update(self, found: Detections) -> list[Crossing]:
        """Take the next frame's tracked boxes, and return those that have just crossed."""
        if found.tracks is None:
            raise ValueError("these boxes have no tracks; pass them through a Tracker first")
        self._updates += 1
        (x1, y1), (x2, y2) = self.ends
        across, down, crossings = (x2 - x1) / self._length, (y2 - y1) / self._length, []
        boxes = zip(
            found.tracks.tolist(), found.labels, found.centres.tolist(), found.sides.tolist(), strict=True
        )
        for box, (number, label, (x, y), (width, height)) in enumerate(boxes):
            track = self._tracks.setdefault(number, _Track())
            track.labels[label] += 1
            track.update = self._updates
            side = self._sign * ((x - x1) * down - (y - y1) * across)
            along = ((x - x1) * across + (y - y1) * down) / self._length
            if abs(side) < max(1, _MARGIN * math.hypot(width * down, height * across)):
                continue
            if side * track.side < 0:
                passed_at = track.along + (along - track.along) * track.side / (track.side - side)
                if 0 <= passed_at <= 1:
                    [(usual, _)] = track.labels.most_common(1)
                    crossings.append(Crossing(box, number, usual, self.directions[side > 0]))
            track.side, track.along = side, along
        for crossing in crossings:
            self.counts[crossing.direction][crossing.label] += 1
        if self._updates % _MEMORY == 0:
            recent = self._updates - _MEMORY
            self._tracks = {number: track for number, track in self._tracks.items() if track.update > recent}
        return crossings
