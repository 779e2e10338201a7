"""A pose is a box on a shelved photo, seen turned and mirrored. Every training sample starts as one."""

import math
from typing import NamedTuple

import numpy as np
from bitspot.ga.twostage.shelf import IGNORED, Shelf
from bitspot.lbp.jit import kernel

# x and y are the centre in the photo. Width and height are as seen, after turning by `angle` radians.
POSE = np.dtype([("photo", "i4"), *((name, "f4") for name in ("x", "y", "width", "height", "angle", "flip"))])
# The true box that a pose overlaps most. Its sides are measured from the pose's, in the pose's size.
MATCH = np.dtype([("label", "i4"), ("overlap", "f4"), ("sides", "f4", 4), ("ignored", "?")], align=True)
BACKGROUND = -1
_TILT = math.radians(6)  # the mean, either way; a few samples lean much further
_ANY_ANGLE = 0.3  # of objects that turn; the others take quarter turns, for which their boxes are exact


class Symmetry(NamedTuple):
    """Which changes of view leave an object an object."""

    mirrored: tuple[int, ...] | None  # the label that each label has in a mirror
    turns: float  # the share of the samples that are turned


def poses_of(photo: np.ndarray | int, boxes: np.ndarray) -> np.ndarray:
    """Return upright poses for (n, 4) boxes: centre x, centre y, width, height."""
    poses = np.zeros(len(boxes), POSE)
    poses["photo"], poses["flip"] = photo, 1
    poses["x"], poses["y"], poses["width"], poses["height"] = boxes.T
    return poses


def object_poses(objects: np.ndarray) -> np.ndarray:
    return poses_of(
        objects["photo"], np.column_stack([objects[name] for name in ("x", "y", "width", "height")])
    )


def turned(poses: np.ndarray, angle: np.ndarray | float, flip: np.ndarray | float = 1) -> np.ndarray:
    """See the same things from another angle. A box follows the ellipse inside it."""
    result, cos, sin = poses.copy(), np.cos(angle), np.sin(angle)
    result["width"] = np.hypot(poses["width"] * cos, poses["height"] * sin)
    result["height"] = np.hypot(poses["width"] * sin, poses["height"] * cos)
    result["angle"] += angle
    result["flip"] *= flip
    return result


def varied(poses: np.ndarray, symmetry: Symmetry, rng: np.random.Generator) -> np.ndarray:
    count = len(poses)
    # A long box's ends move further for the same tilt.
    squareness = np.minimum(poses["width"] / poses["height"], poses["height"] / poses["width"])
    angle = rng.laplace(0, _TILT, count) * np.sqrt(squareness)
    if symmetry.turns:
        quarters = rng.integers(4, size=count) + rng.random(count) * (rng.random(count) < _ANY_ANGLE)
        angle += math.pi / 2 * quarters * (rng.random(count) < symmetry.turns)
    return turned(poses, angle, rng.choice([-1, 1], count) if symmetry.mirrored else 1)


def moved(poses: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Move the (n, 4) left, top, right and bottom sides by these shares of the size."""
    result, cos, sin = poses.copy(), np.cos(poses["angle"]), np.sin(poses["angle"])
    across = (sides[:, 0] + sides[:, 2]) / 2 * poses["width"] * poses["flip"]
    down = (sides[:, 1] + sides[:, 3]) / 2 * poses["height"]
    result["x"] += across * cos - down * sin
    result["y"] += across * sin + down * cos
    result["width"] *= np.maximum(1 + sides[:, 2] - sides[:, 0], 0.25)
    result["height"] *= np.maximum(1 + sides[:, 3] - sides[:, 1], 0.25)
    return result


def jittered(
    poses: np.ndarray,
    shift: np.ndarray | float,
    zoom: np.ndarray | float,
    stretch: np.ndarray | float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The amounts are standard deviations: a share of the size, and then octaves."""
    noise = rng.standard_normal((4, len(poses)), np.float32)
    growth = (2 ** (zoom * noise[2] + stretch * noise[3] * np.array([[1], [-1]])) - 1) / 2
    return moved(poses, np.concatenate([shift * noise[:2] - growth, shift * noise[:2] + growth]).T)


def match(shelf: Shelf, poses: np.ndarray, symmetry: Symmetry) -> np.ndarray:
    matches = np.zeros(len(poses), MATCH)
    _match(shelf.truth, shelf.truth_starts, poses, matches)
    if symmetry.mirrored:
        in_mirror = np.array([*symmetry.mirrored, BACKGROUND])[matches["label"]]
        matches["label"] = np.where(poses["flip"] < 0, in_mirror, matches["label"])
    return matches


@kernel
def _match(truth: np.ndarray, starts: np.ndarray, poses: np.ndarray, matches: np.ndarray) -> None:
    for i in range(len(poses)):
        pose, best = poses[i], matches[i]
        best.label = BACKGROUND
        cos, sin = math.cos(pose.angle), math.sin(pose.angle)
        for index in range(starts[pose.photo], starts[pose.photo + 1]):
            box = truth[index]
            dx, dy = box.x - pose.x, box.y - pose.y
            if 2 * max(abs(dx), abs(dy)) > box.width + box.height + pose.width + pose.height:
                continue
            x, y = (dx * cos + dy * sin) * pose.flip / pose.width, (dy * cos - dx * sin) / pose.height
            width = math.sqrt((box.width * cos) ** 2 + (box.height * sin) ** 2) / pose.width
            height = math.sqrt((box.width * sin) ** 2 + (box.height * cos) ** 2) / pose.height
            left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
            shared = max(min(right, 0.5) - max(left, -0.5), 0) * max(min(bottom, 0.5) - max(top, -0.5), 0)
            overlap = shared / (1 + width * height - shared)
            if box.label == IGNORED:
                best.ignored |= shared > 0.4 or overlap > 0.25
            elif overlap > best.overlap:
                best.label, best.overlap = box.label, overlap
                best.sides[0], best.sides[1] = left + 0.5, top + 0.5
                best.sides[2], best.sides[3] = right - 0.5, bottom - 0.5


def anywhere(shelf: Shelf, poses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move each pose to a random place on the shelf."""
    result = poses.copy()
    result["photo"] = rng.integers(shelf.photos, size=len(poses))
    result["x"], result["y"] = (rng.random((len(poses), 2)) * shelf.sizes[result["photo"]]).T
    return result
