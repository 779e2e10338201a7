"""Give each object in a video a number that it keeps from frame to frame."""

from dataclasses import dataclass, fields, replace

import numpy as np

from bitspot.ga.truth.geometry import boxes_around, touching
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


@dataclass
class _Tracks:
    """One row for each. Variances are in pixels and frames, and hold for x and y alike."""

    numbers: np.ndarray
    labels: np.ndarray
    centres: np.ndarray
    velocities: np.ndarray
    sizes: np.ndarray
    place_variances: np.ndarray
    covariances: np.ndarray
    speed_variances: np.ndarray
    seen: np.ndarray
    missed: np.ndarray

    @staticmethod
    def starting(first: int, labels: np.ndarray, centres: np.ndarray, sizes: np.ndarray) -> "_Tracks":
        count = len(sizes)
        return _Tracks(
            numbers=first + np.arange(count),
            labels=labels,
            centres=centres.astype(float),
            velocities=np.zeros((count, 2)),
            sizes=sizes,
            place_variances=(_PLACE_ERROR * sizes) ** 2,
            covariances=np.zeros(count),
            speed_variances=(_FIRST_SPEED * sizes) ** 2,
            seen=np.ones(count, int),
            missed=np.zeros(count, int),
        )

    def renewed(self, kept: np.ndarray, new: "_Tracks") -> "_Tracks":
        names = [field.name for field in fields(self)]
        return _Tracks(*(np.concatenate([getattr(self, name)[kept], getattr(new, name)]) for name in names))

    def predict(self, frames: int) -> None:
        noise = (_ACCELERATION * self.sizes) ** 2 * frames
        self.centres += frames * self.velocities
        self.place_variances += frames * (2 * self.covariances + frames * (self.speed_variances + noise / 3))
        self.covariances += frames * (self.speed_variances + noise / 2)
        self.speed_variances += noise
        self.missed += frames

    def correct(self, rows: np.ndarray, centres: np.ndarray, sizes: np.ndarray, errors: np.ndarray) -> None:
        place, both = self.place_variances[rows], self.covariances[rows]
        total, surprise = place + (errors * sizes) ** 2, centres - self.centres[rows]
        self.centres[rows] += surprise * (place / total)[:, None]
        self.velocities[rows] += surprise * (both / total)[:, None]
        self.place_variances[rows] -= place * place / total
        self.covariances[rows] -= place * both / total
        self.speed_variances[rows] -= both * both / total
        self.sizes[rows] += (sizes - self.sizes[rows]) / 3
        self.seen[rows] += 1
        self.missed[rows] = 0


class Tracker:
    """Takes one video's detections frame by frame. A number survives `patience` frames without its object."""

    def __init__(self, patience: int = 30) -> None:
        self._patience, self._next, self._frame = patience, 1, -1
        self._tracks = _Tracks.starting(1, np.empty(0, object), np.empty((0, 2)), np.empty(0))

    @property
    def alive(self) -> list[int]:
        """The numbers that may still come again."""
        return self._tracks.numbers.tolist()

    def update(self, found: Detections, frame: int | None = None) -> Detections:
        """Return the same boxes with their `tracks`. Give the frame's number if frames may be skipped."""
        frame = self._frame + 1 if frame is None else frame
        if frame <= self._frame:
            raise ValueError(
                f"frame {frame} cannot follow frame {self._frame}; use one tracker for each video"
            )
        tracks, elapsed, self._frame = self._tracks, frame - self._frame, frame
        numbers, new = np.zeros(len(found), np.int64), np.ones(len(found), bool)
        if not (len(found) or len(tracks.numbers)):
            return replace(found, tracks=numbers)
        tracks.predict(elapsed)
        labels, sizes = np.array(found.labels, object), np.sqrt(found.sides.prod(axis=1).clip(1))
        rows, columns, errors = self._match(found.centres, sizes, labels)
        tracks.correct(rows, found.centres[columns], sizes[columns], errors)
        tracks.labels[rows] = labels[columns]
        numbers[columns], new[columns] = tracks.numbers[rows], False
        kept = tracks.missed <= np.where(tracks.seen < _ESTABLISHED, min(2, self._patience), self._patience)
        if new.any() or not kept.all():
            started = _Tracks.starting(self._next, labels[new], found.centres[new], sizes[new])
            numbers[new], self._next = started.numbers, self._next + len(started.numbers)
            self._tracks = tracks.renewed(kept, started)
        return replace(found, tracks=numbers)

    def _match(self, centres: np.ndarray, sizes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
        """Pair tracks with detections, the likeliest first. Return both, and each detection's error."""
        tracks = self._tracks
        variances = tracks.place_variances / tracks.sizes**2 + _PLACE_ERROR**2
        reach = np.clip(_GATE * np.sqrt(variances), *_REACH)
        gates = boxes_around(tracks.centres, np.repeat(2 * (reach * tracks.sizes)[:, None], 2, axis=1))
        rows, columns = touching(gates, boxes_around(centres, np.zeros_like(centres)))
        distances = np.hypot(*(centres[columns] - tracks.centres[rows]).T) / tracks.sizes[rows]
        growth, renamed = np.log(sizes[columns] / tracks.sizes[rows]), labels[columns] != tracks.labels[rows]
        possible = (distances <= np.where(renamed, 0.5, reach[rows])) & (abs(growth) < np.log(_MOST_GROWTH))
        costs = distances**2 / variances[rows] + 2 * np.log(variances[rows])  # -2 log likelihood
        costs += (growth / _SIZE_ERROR) ** 2 + _OTHER_LABEL * renamed
        order = np.flatnonzero(possible)[np.argsort(costs[possible], kind="stable")]
        pairs, taken = dict[int, int](), set[int]()
        for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
            if row not in pairs and column not in taken:
                pairs[row] = column
                taken.add(column)
        matched, chosen = np.array(list(pairs), int), np.array(list(pairs.values()), int)
        hidden = tracks.seen >= _ESTABLISHED
        hidden[matched] = False
        errors = np.full(len(sizes), _PLACE_ERROR)
        errors[columns[possible & hidden[rows] & (distances < _NEAR)]] = _MERGED_ERROR
        return matched, chosen, errors[chosen]
