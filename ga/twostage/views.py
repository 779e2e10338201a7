"""Find the objects' symmetries and their distinct views, by comparing maps of their edges."""

import math
from typing import NamedTuple

import numpy as np
from bitspot.ga.twostage.poses import jittered, object_poses, turned
from bitspot.ga.twostage.render import Canvas, plain_shots, render
from bitspot.ga.twostage.shelf import Shelf

_CANVAS = Canvas((16, 16), (13, 13), 1)
_DIRECTIONS = 8
_COMPARED = 600  # objects
_SHAPE_WEIGHT, _SHADE_WEIGHT = 0.5, 0.5  # of a box's log aspect and its shades, beside edges of length 1
_FOLDS, _RIDGE = 4, 0.003
_SURE = 0.7  # the share of a label's objects whose nearest neighbours have one label


def describe(shelf: Shelf, poses: np.ndarray) -> np.ndarray:
    """Return a row for each pose: 4×4 maps of its edges' directions and its shades, and its shape."""
    grey = render(shelf, plain_shots(poses), _CANVAS, np.empty((0, 4))).grey.astype(np.float32)
    across, down = grey[:, 1:-1, 2:] - grey[:, 1:-1, :-2], grey[:, 2:, 1:-1] - grey[:, :-2, 1:-1]
    angles = np.linspace(0, np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32)
    length = np.hypot(across, down) + 1e-3
    along = (across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles)) / length[..., None]
    along *= along
    along *= along
    edges = (along * along * length[..., None]).reshape(-1, 4, 4, 4, 4, _DIRECTIONS).sum(axis=(2, 4))
    edges = np.sqrt(edges.reshape(len(poses), -1))
    edges -= edges.mean(axis=1, keepdims=True)
    edges /= np.linalg.norm(edges, axis=1, keepdims=True) + 1e-6
    shades = grey[:, 1:-1, 1:-1].reshape(-1, 4, 4, 4, 4).mean(axis=(2, 4)).reshape(len(poses), -1)
    shades -= shades.mean(axis=1, keepdims=True)
    shades *= _SHADE_WEIGHT / (np.linalg.norm(shades, axis=1, keepdims=True) + 1)
    return np.column_stack([edges, shades, _SHAPE_WEIGHT * np.log(poses["width"] / poses["height"])])


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (rows**2).sum(axis=1)[:, None] - 2 * rows @ others.T + (others**2).sum(axis=1)


class Likeness(NamedTuple):
    """Each is 0 if the change turns one label into another, as with left and right arrows, or 6 and 9."""

    mirrored: float  # 0 if mirror images are as far from the objects as any two are, and 1 if no further
    turned: float  # how often a linear rule mistakes a turned object for a true one, or the reverse


def find_likeness(shelf: Shelf, labels: int, rng: np.random.Generator) -> Likeness:
    objects = rng.permutation(shelf.objects)[:_COMPARED]
    # A labeller's habit of boxing half a pixel to one side would give every turn away.
    poses, kinds = jittered(object_poses(objects), 0.03, 0, 0, rng), objects["label"]
    same_photo = objects["photo"][:, None] == objects["photo"]
    if same_photo.all():
        return Likeness(0, 0)
    changes = ((0, 1), (0, -1), (math.pi / 2, 1), (math.pi, 1))
    plain, flipped, quarter, half = (describe(shelf, turned(poses, *change)) for change in changes)

    def neighbours(rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the distance to near objects of other photos, and the label that each label meets."""
        distances = np.where(same_photo, np.inf, _distances(rows, plain))
        # Not the very nearest, which is often the same object in another frame.
        rank = min(len(plain) // 20, (~same_photo).sum(axis=1).min() - 1)
        met = np.zeros((labels, labels))
        np.add.at(met, (kinds, kinds[distances.argmin(axis=1)]), 1)
        return np.partition(distances, rank, axis=1)[:, rank].mean(), met > _SURE * met.sum(
            axis=1, keepdims=True
        )

    own, itself = neighbours(plain)

    def keeps_labels(rows: np.ndarray) -> bool:
        becomes = neighbours(rows)[1] & itself.diagonal() & ~itself
        return not (becomes & becomes.T).any()

    typical, folds = _distances(plain, plain)[~same_photo].mean(), objects["photo"] * _FOLDS // shelf.photos
    mirrored = (typical - neighbours(flipped)[0]) / max(typical - own, 1e-6) * keeps_labels(flipped)
    mistaken = min(_mistaken(plain, rows, folds) * keeps_labels(rows) for rows in (quarter, half))
    return Likeness(float(mirrored), mistaken)


def _mistaken(plain: np.ndarray, changed: np.ndarray, folds: np.ndarray) -> float:
    """Cross-validate a ridge regression that tells changed objects from plain ones; 0.5 is guessing."""
    middle = (plain + changed).mean(axis=0) / 2
    signed, wrong = np.stack([plain - middle, middle - changed], axis=1), 0
    for fold in range(_FOLDS):
        rows = signed[folds != fold].reshape(-1, len(middle))
        weights = np.linalg.solve(
            rows.T @ rows + _RIDGE * (len(rows) + 1) * np.eye(len(middle)), rows.sum(axis=0)
        )
        wrong += int((signed[folds == fold] @ weights < 0).sum())
    return wrong / (2 * len(plain))


def find_views(shelf: Shelf, poses: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Cluster poses into at most `count` views, by k-means."""
    if count == 1:
        return [poses]
    rows = np.concatenate([describe(shelf, poses[i : i + 1000]) for i in range(0, len(poses), 1000)])
    best, least = np.zeros(len(rows), np.int64), math.inf
    for _ in range(4):
        centres = rows[rng.choice(len(rows), count)]
        for _ in range(12):
            distances = _distances(rows, centres)
            members = distances.argmin(axis=1) == np.arange(count)[:, None]
            centres = members.astype(np.float32) @ rows / np.maximum(members.sum(axis=1, keepdims=True), 1)
        if (error := distances.min(axis=1).sum()) < least:
            best, least = distances.argmin(axis=1), error
    return [poses[best == view] for view in np.unique(best)]
