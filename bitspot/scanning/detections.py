"""What a scan finds in one image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

NO_PARENT = -1
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2


@dataclass(frozen=True, eq=False)
class Detections:
    """Objects found in one image, each model's best first. A box may overhang the frame a little."""

    boxes: np.ndarray  # (n, 4) x, y, width, height in whole pixels
    scores: np.ndarray  # (n,)
    labels: list[str]
    centres: np.ndarray  # (n, 2) x, y to 1/16 px
    angles: np.ndarray  # (n,) degrees by which a box is turned clockwise about its centre; 0 without `tilt`
    confidences: np.ndarray = None  # type: ignore[assignment]  # (n,) from 0 to 1; all 1 if not given
    tracks: np.ndarray | None = None  # (n,) each object's number in its video, from 1
    parents: np.ndarray | None = None  # (n,) the index of the box that each was found inside, or -1

    def __post_init__(self) -> None:
        if self.confidences is None:
            object.__setattr__(self, "confidences", np.ones(len(self.scores)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Any) -> "Detections":
        """The boxes that a label, a mask, a slice or indices choose."""
        if isinstance(which, str):
            which = np.array([label == which for label in self.labels], bool)
        chosen = np.arange(len(self))[which].reshape(-1)
        parents = self.parents
        if parents is not None:
            moved = np.full(len(self) + 1, NO_PARENT)  # the last is for NO_PARENT itself
            moved[chosen] = np.arange(len(chosen))
            parents = moved[parents[chosen]]
        return Detections(
            self.boxes[chosen],
            self.scores[chosen],
            [self.labels[index] for index in chosen.tolist()],
            self.centres[chosen],
            self.angles[chosen],
            self.confidences[chosen],
            None if self.tracks is None else self.tracks[chosen],
            parents,
        )

    @property
    def sides(self) -> np.ndarray:
        return self.boxes[:, 2:]

    @property
    def corners(self) -> np.ndarray:
        """(n, 4, 2): each box's corners, clockwise from its top left, turned by its angle."""
        offsets = rotated(_CORNERS * self.sides[:, None], self.angles[:, None])
        return (self.boxes[:, :2] + self.sides / 2)[:, None] + offsets

    def placed(self, centres: np.ndarray, sides: np.ndarray) -> "Detections":
        """The same objects with other boxes."""
        sides = np.maximum(np.rint(sides), 1)
        boxes = np.column_stack([np.floor(centres - sides / 2 + 0.5), sides]).astype(np.int64)
        return replace(self, boxes=boxes, centres=centres)

    def counts(self, labels: Sequence[str] = ()) -> dict[str, int]:
        """The number of boxes of each label. Pass `detector.labels` to include zeros."""
        return dict.fromkeys(labels, 0) | Counter(self.labels)

    def crops(self, image: np.ndarray) -> list[np.ndarray]:
        """Each object's pixels, upright where its angle or its two eyes are known."""
        from bitspot.scanning.crops import crops_of

        return crops_of(self, image)

    def to_supervision(self, labels: Sequence[str]) -> Any:
        """As a `supervision.Detections`. A box's class is its label's index in `labels`."""
        import supervision

        corners, classes = self.corners, {label: index for index, label in enumerate(labels)}
        data = {"class_name": np.array(self.labels, str), "xyxyxyxy": corners}
        if not self.angles.any():  # supervision treats boxes differently when they have corners
            del data["xyxyxyxy"]
        return supervision.Detections(
            xyxy=np.column_stack([corners.min(axis=1), corners.max(axis=1)]).astype(np.float32),
            confidence=self.confidences.astype(np.float32),
            class_id=np.array([classes[label] for label in self.labels], int),
            tracker_id=self.tracks,
            data=data,
        )


def rotated(offsets: np.ndarray, degrees: Any) -> np.ndarray:
    """Turn (..., 2) offsets clockwise on the screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    x, y = offsets[..., 0], offsets[..., 1]
    return np.stack([cos * x - sin * y, sin * x + cos * y], axis=-1)


def joined(parts: Sequence[Detections]) -> Detections:
    """One part after another, without their tracks and parents."""
    if len(parts) == 1:
        return parts[0]
    return Detections(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        [label for part in parts for label in part.labels],
        np.concatenate([part.centres for part in parts]),
        np.concatenate([part.angles for part in parts]),
        np.concatenate([part.confidences for part in parts]),
    )
