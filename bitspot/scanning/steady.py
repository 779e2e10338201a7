"""Keep boxes still on video while their objects are still."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from bitspot.detector import Detections

# Changes of centre x, centre y, width and height, as shares of the box.
_JITTER = np.array([0.06, 0.06, 0.12, 0.12])  # the running mean may drift this far before the box follows
_MOVE = np.array([0.15, 0.15, 0.3, 0.3])  # a detection this far away is followed at once
_MEMORY = 4  # frames in the running mean
_ESTABLISHED = 3  # sightings before a box is held through missed frames


@dataclass
class _Track:
    label: str
    shown: np.ndarray  # centre x, centre y, width, height
    mean: np.ndarray
    score: int = 0
    angle: float = 0
    seen: int = 0
    missed: int = 0

    def follow(self, place: np.ndarray, score: int, angle: float) -> None:
        self.score, self.angle, self.seen, self.missed = score, angle, self.seen + 1, 0
        size = np.tile(self.shown[2:], 2)
        if (abs(place - self.shown) > _MOVE * size).any():
            self.shown = self.mean = place
            return
        self.mean = self.mean + (place - self.mean) / min(self.seen, _MEMORY)
        if (abs(self.mean - self.shown) > np.maximum(_JITTER * size, 1)).any():
            self.shown = self.mean


class Steadier:
    """Takes one video's detections frame by frame, hides jitter, and holds a box for `hold` missed frames."""

    def __init__(self, hold: int = 2) -> None:
        self._hold = hold
        self._tracks: list[_Track] = []

    def update(self, found: Detections) -> Detections:
        places = np.column_stack([found.centres, found.boxes[:, 2:]])
        old = self._tracks
        shown = np.array([track.shown for track in old]).reshape(-1, 4)
        labels = np.array([track.label for track in old], str)
        free, covered = np.ones(len(old), bool), np.zeros(len(old), bool)
        tracks = []
        for place, label, score, angle in zip(places, found.labels, found.scores, found.angles, strict=True):
            distances = (abs(shown[:, :2] - place[:2]) / np.maximum(shown[:, 2:], place[2:])).max(axis=1)
            covered |= distances < 0.5
            near = np.flatnonzero(free & (distances < 0.5) & (labels == label))
            if len(near):
                nearest = near[distances[near].argmin()]
                free[nearest], track = False, old[nearest]
            else:
                track = _Track(label, place, place)
            track.follow(place, score, angle)
            tracks.append(track)
        for track in compress(old, ~covered):
            track.missed += 1
            if track.seen >= _ESTABLISHED and track.missed <= self._hold:
                tracks.append(track)
        self._tracks = sorted(tracks, key=lambda track: -track.score)
        return self._detections()

    def _detections(self) -> Detections:
        tracks = self._tracks
        centres, sizes = np.hsplit(np.array([track.shown for track in tracks]).reshape(-1, 4), 2)
        sizes = np.rint(sizes)
        return Detections(
            np.column_stack([np.floor(centres - sizes / 2 + 0.5), sizes]).astype(np.int64),
            np.array([track.score for track in tracks], np.int64),
            [track.label for track in tracks],
            centres,
            np.array([track.angle for track in tracks], float),
        )
