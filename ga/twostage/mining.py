"""Find what the first stage will propose, and how much the second look believes in each so far."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.scanner import Scanner
from bitspot.ga.twostage.poses import Symmetry, match
from bitspot.ga.twostage.proposer import candidate_poses
from bitspot.ga.twostage.shelf import Shelf
from bitspot.lbp.picture import Pixels
from bitspot.lbp.threads import thread_map

_SCANS, _PASSES = 400, 4  # fewer photos are scanned several times, up to this many
_TURNED = 0.5  # of the scans: a photo on its side or its head has new things that look like objects


def mine(
    scanners: Sequence[Scanner], shelf: Shelf, most: int, rng: np.random.Generator, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the poses of up to `most` candidates per scan, and their best scores. Scanners take turns."""
    photos = np.resize(np.arange(shelf.photos), max(shelf.photos, min(_SCANS, _PASSES * shelf.photos)))
    quarters = rng.integers(1, 4, len(photos)) * (rng.random(len(photos)) < _TURNED)

    def scan(number: int) -> tuple[np.ndarray, np.ndarray]:
        photo, turns = int(photos[number]), int(quarters[number])
        scanner, (grey, colour) = (
            scanners[(number + number // shelf.photos) % len(scanners)],
            shelf.frame(photo),
        )
        assert scanner.looker
        picture = scanner.picture(
            Pixels(_turned(grey, turns), None if colour is None else _turned(colour, turns))
        )
        boxes, size = scanner.candidates(picture, (None, MAX_SIDE), most).boxes, np.array(picture.shape[::-1])
        poses, scores = candidate_poses(photo, boxes, size), scanner.looker.scores(picture, boxes).max(axis=1)
        if not turns:
            return poses, scores
        centres = (poses["x"] - size[0] / 2 + 1j * (poses["y"] - size[1] / 2)) * 1j**turns
        poses["x"], poses["y"] = np.array([centres.real, centres.imag]) + shelf.sizes[photo, :, None] / 2
        poses["angle"] = turns * math.pi / 2
        # Whether a turned object is still one is not for mining to say.
        clear = match(shelf, poses, Symmetry(None, 0))["overlap"] < 0.1
        return poses[clear], scores[clear]

    poses, scores = map(np.concatenate, zip(*thread_map(scan, range(len(photos)), threads), strict=True))
    return poses, scores


def _turned(pixels: np.ndarray, quarters: int) -> np.ndarray:
    """Anticlockwise."""
    codes = (cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE)
    return cv2.rotate(pixels, codes[quarters - 1]) if quarters else pixels
