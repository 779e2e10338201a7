"""Find the objects' symmetries and their distinct views, by comparing maps of their edges."""

import math
from typing import NamedTuple

import numpy as np
from bitspot.ga.twostage.poses import object_poses, turned
from bitspot.ga.twostage.render import Canvas, plain_shots, render
from bitspot.ga.twostage.shelf import Shelf

_CANVAS = Canvas((16, 16), (13, 13), 1)
_DIRECTIONS = 8
_COMPARED = 600  # objects
_SHAPE_WEIGHT = 0.5  # of a box's log aspect, beside an edge map of length 1
# How near a changed object must come to its neighbours: 0 is as any two objects, and 1 as it did unchanged.
_MIRROR_LIKENESS, _TURN_LIKENESS = 0.5, 0.75


class Mirroring(NamedTuple):
    alike: bool  # mirror images look like the objects
    in_mirror: tuple[int, ...]  # the label that each label then has


def describe(shelf: Shelf, poses: np.ndarray) -> np.ndarray:
    """Return a row for each pose: a 4×4 map of its edges' directions, and its shape."""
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
    return np.column_stack([edges, _SHAPE_WEIGHT * np.log(poses["width"] / poses["height"])])


def _distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (rows**2).sum(axis=1)[:, None] - 2 * rows @ others.T + (others**2).sum(axis=1)


def find_symmetry(shelf: Shelf, labels: int, rng: np.random.Generator) -> tuple[Mirroring, bool]:
    """Also return whether objects appear at any angle."""
    objects = rng.permutation(shelf.objects)[:_COMPARED]
    poses, kinds = object_poses(objects), objects["label"]
    same_photo = objects["photo"][:, None] == objects["photo"]
    if same_photo.all():
        return Mirroring(False, tuple(range(labels))), False
    plain = describe(shelf, poses)
    typical = _distances(plain, plain)[~same_photo].mean()

    def nearest(rows: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the distance to the nearest few objects of other photos, and who the nearest is."""
        distances = np.where(same_photo, np.inf, _distances(rows, plain))
        # Not the very nearest, which is often the same object in another frame.
        rank = min(len(plain) // 20, (~same_photo).sum(axis=1).min() - 1)
        confusion = np.zeros((labels, labels))
        np.add.at(confusion, (kinds, kinds[distances.argmin(axis=1)]), 1)
        return np.partition(distances, rank, axis=1)[:, rank].mean(), confusion

    (own, confusion), (flipped, in_mirror), (quarter, _) = map(
        nearest, (plain, describe(shelf, turned(poses, 0, -1)), describe(shelf, turned(poses, math.pi / 2)))
    )
    mirror, turn = (float((typical - far) / max(typical - own, 1e-6)) for far in (flipped, quarter))
    partner = in_mirror.argmax(axis=1)
    # Two labels swap if each, mirrored, looks like the other about as surely as it looks like itself.
    sure = in_mirror.max(axis=1) > np.maximum(0.75 * confusion.diagonal(), 0.6 * in_mirror.sum(axis=1))
    swaps = sure & sure[partner] & (partner[partner] == np.arange(labels))
    mirrored = tuple(np.where(swaps, partner, np.arange(labels)).tolist())
    return Mirroring(mirror > _MIRROR_LIKENESS, mirrored), turn > _TURN_LIKENESS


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
