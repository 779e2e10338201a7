"""Give each object in a video a number that it keeps from frame to frame.

Places are complex numbers, x + yi: for the usual few objects, plain Python is faster than NumPy.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from bitspot.ga.truth.geometry import touching
from bitspot.scanning.detections import Detections

# Standard deviations of a Kalman filter with constant velocity, in object sizes and frames.
_PLACE_ERROR = 0.08  # of a detection
_ACCELERATION = 0.02
_FIRST_SPEED = 0.6
_GATE = 3.5  # standard deviations within which a detection may continue a track
_REACH = (0.75, 2)  # the gate's limits in object sizes: an object may bounce, but not turn up anywhere
_MOST_GROWTH = 1.8
_SIZE_ERROR = 0.15  # of the logarithm of a detection's size
_OTHER_LABEL = 8  # the cost of a changed label, as a squared number of standard deviations
# A detection this near a second track may be either object, so it hardly steers the one that gets it.
_NEAR, _MERGED_ERROR = 0.3, 1
_ESTABLISHED = 3  # sightings; a track with fewer may be a false alarm, and survives only two missed frames
_FEW_PAIRS = 200


class _Sighting(NamedTuple):
    place: complex
    size: float
    label: str


class _Track:
    """Variances are in pixels and frames, and hold for x and y alike."""

    def __init__(self, number: int, first: _Sighting) -> None:
        self.number, self.seen, self.missed = number, 1, 0
        self.place, self.size, self.label = first
        self._velocity, self._covariance = 0j, 0.0
        self._place_variance = (_PLACE_ERROR * self.size) ** 2
        self._speed_variance = (_FIRST_SPEED * self.size) ** 2

    def predict(self, frames: int) -> None:
        noise = (_ACCELERATION * self.size) ** 2 * frames
        self.place += frames * self._velocity
        self._place_variance += frames * (2 * self._covariance + frames * (self._speed_variance + noise / 3))
        self._covariance += frames * (self._speed_variance + noise / 2)
        self._speed_variance += noise
        self.missed += frames
        self._spread = self._place_variance / self.size**2 + _PLACE_ERROR**2  # of the next detection
        self.reach = min(max(_GATE * math.sqrt(self._spread), _REACH[0]), _REACH[1]) * self.size

    def cost(self, sighting: _Sighting) -> float | None:
        """-2 log likelihood that this is the track's object, or None if it cannot be."""
        distance, renamed = abs(sighting.place - self.place), sighting.label != self.label
        growth = math.log(sighting.size / self.size)
        if distance > (self.size / 2 if renamed else self.reach) or abs(growth) > math.log(_MOST_GROWTH):
            return None
        moved = (distance / self.size) ** 2 / self._spread + 2 * math.log(self._spread)
        return moved + (growth / _SIZE_ERROR) ** 2 + _OTHER_LABEL * renamed

    def correct(self, sighting: _Sighting, error: float) -> None:
        place, both = self._place_variance, self._covariance
        total, surprise = place + (error * sighting.size) ** 2, sighting.place - self.place
        self.place += surprise * place / total
        self._velocity += surprise * both / total
        self._place_variance -= place * place / total
        self._covariance -= place * both / total
        self._speed_variance -= both * both / total
        self.size += (sighting.size - self.size) / 3
        self.label, self.seen, self.missed = sighting.label, self.seen + 1, 0


class Tracker:
    """Takes one video's detections frame by frame. A number survives `patience` frames without its object."""

    def __init__(self, patience: int = 30) -> None:
        self._patience, self._count, self._frame = patience, 0, -1
        self._tracks: list[_Track] = []

    def update(self, found: Detections, frame: int | None = None) -> Detections:
        """Return the same boxes with their `tracks`. Give the frame's number if frames may be skipped."""
        frame = self._frame + 1 if frame is None else frame
        if frame <= self._frame:
            raise ValueError(f"frame {frame} cannot follow frame {self._frame}; each video needs a tracker")
        for track in self._tracks:
            track.predict(frame - self._frame)
        self._frame = frame
        boxes = zip(found.centres.tolist(), found.sides.tolist(), found.labels, strict=True)
        sightings = [
            _Sighting(complex(*centre), math.sqrt(max(math.prod(sides), 1)), label)
            for centre, sides, label in boxes
        ]
        owners = _continue(self._tracks, sightings)
        self._tracks = [
            track
            for track in self._tracks
            if track.missed <= self._patience and (track.seen >= _ESTABLISHED or track.missed < _ESTABLISHED)
        ]
        for index, sighting in enumerate(sightings):
            if index not in owners:
                self._count += 1
                owners[index] = _Track(self._count, sighting)
                self._tracks.append(owners[index])
        return replace(
            found, tracks=np.array([owners[index].number for index in range(len(found))], np.int64)
        )


def _continue(tracks: Sequence[_Track], sightings: Sequence[_Sighting]) -> dict[int, _Track]:
    """Give sightings to tracks, the likeliest pair first. Return each one's track by its index."""
    pairs = sorted(
        (cost, row, index)
        for row, index in _near_pairs(tracks, sightings)
        if (cost := tracks[row].cost(sightings[index])) is not None
    )
    owners, served = dict[int, _Track](), set[int]()
    for _, row, index in pairs:
        if row not in served and index not in owners:
            owners[index] = tracks[row]
            served.add(row)
    merged = {
        index
        for _, row, index in pairs
        if row not in served and (track := tracks[row]).seen >= _ESTABLISHED
        if abs(sightings[index].place - track.place) < _NEAR * track.size
    }
    for index, owner in owners.items():
        owner.correct(sightings[index], _MERGED_ERROR if index in merged else _PLACE_ERROR)
    return owners


def _near_pairs(tracks: Sequence[_Track], sightings: Sequence[_Sighting]) -> Iterable[tuple[int, int]]:
    if len(tracks) * len(sightings) <= _FEW_PAIRS:
        return product(range(len(tracks)), range(len(sightings)))
    gates = [
        (one.place.real - one.reach, one.place.imag - one.reach, 2 * one.reach, 2 * one.reach)
        for one in tracks
    ]
    points = [(one.place.real, one.place.imag, 0, 0) for one in sightings]
    rows, columns = touching(np.array(gates), np.array(points))
    return zip(rows.tolist(), columns.tolist(), strict=True)
