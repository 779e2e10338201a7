"""Keep boxes still on video while their objects are still."""

from dataclasses import dataclass, replace

import numpy as np

from bitspot.scanning.detections import Detections, joined
from bitspot.scanning.tracking import Tracker

# Changes of centre x, centre y, width and height, as shares of the box.
_JITTER = (0.06, 0.06, 0.12, 0.12)  # the running mean may drift this far before the box follows
_MOVE = (0.15, 0.15, 0.3, 0.3)  # a detection this far away is followed at once
_MEMORY = 4  # frames in the running mean
_ESTABLISHED = 3  # sightings before a box is held through missed frames


@dataclass
class _Box:
    shown: list[float]  # centre x, centre y, width, height
    mean: list[float]
    seen: int = 0
    missed: int = 0

    def follow(self, place: list[float]) -> list[float]:
        self.seen, self.missed = self.seen + 1, 0
        if self._is_far(place, _MOVE, 0):
            self.shown = self.mean = place
        else:
            share = 1 / min(self.seen, _MEMORY)
            self.mean = [old + (new - old) * share for old, new in zip(self.mean, place, strict=True)]
            if self._is_far(self.mean, _JITTER, 1):
                self.shown = self.mean
        return self.shown

    def _is_far(self, place: list[float], shares: tuple[float, ...], pixels: float) -> bool:
        changes = zip(place, self.shown, shares, self.shown[2:] * 2, strict=True)
        return any(abs(new - old) > max(share * side, pixels) for new, old, share, side in changes)


class Steadier:
    """Takes one video's detections frame by frame, hides jitter, and holds a box for `hold` missed frames.

    It tracks the boxes itself, unless they have their tracks.
    """

    def __init__(self, hold: int = 2) -> None:
        self._hold, self._tracker = hold, Tracker()
        self._boxes: dict[int, _Box] = {}
        self._last: Detections | None = None

    def update(self, found: Detections) -> Detections:
        if found.tracks is None:
            found = self._tracker.update(found)
        for box in self._boxes.values():
            box.missed += 1
        places = np.column_stack([found.centres, found.sides]).tolist()
        shown = [
            self._boxes.setdefault(track, _Box(place, place)).follow(place)
            for track, place in zip(_tracks_of(found), places, strict=True)
        ]
        steady = found.placed(*np.hsplit(np.array(shown).reshape(-1, 4), 2))
        self._last = self._with_held(steady, self._last) if self._hold and self._last else steady
        remembered = max(self._hold, _MEMORY)
        self._boxes = {track: box for track, box in self._boxes.items() if box.missed <= remembered}
        return self._last

    def _with_held(self, found: Detections, last: Detections) -> Detections:
        held = []
        for index, track in enumerate(_tracks_of(last)):
            box = self._boxes[track]
            if box.seen >= _ESTABLISHED and 0 < box.missed <= self._hold:
                gaps = abs(found.centres - last.centres[index]) / np.maximum(found.sides, last.sides[index])
                if not (gaps.max(axis=1) < 0.5).any():
                    held.append(index)
        if not held:
            return found
        parents = None if found.parents is None else np.append(found.parents, [-1] * len(held))
        tracks = np.array(_tracks_of(found) + _tracks_of(last[held]))
        both = replace(joined([found, last[held]]), tracks=tracks, parents=parents)
        return both[np.argsort(-both.scores, kind="stable")]


def _tracks_of(found: Detections) -> list[int]:
    assert found.tracks is not None
    return found.tracks.tolist()
