"""Training data that needs no download: faces drawn from an eigenface model, on dead-leaves backgrounds."""

from functools import partial

import cv2
import numpy as np
from bitspot.ga.builtin.backgrounds import dead_leaves
from bitspot.ga.builtin.faces import EYE_DISTANCE, EYES_MIDDLE, random_face
from bitspot.ga.truth.photos import Box, Photo, face_boxes

LABELS = ("left-eye", "right-eye")
_FACE_SCENE = (176, 176)
_BACKGROUND = (240, 320)


def builtin_photos(count: int = 3000, seed: int = 0) -> list[Photo]:
    """Return `count` scenes with one face each, labelled left-eye, right-eye and face."""
    rng = np.random.RandomState(seed)
    photos = []
    for number in range(count):
        x, y = np.array(_FACE_SCENE) / 2 + rng.uniform(-20, 20, 2)
        distance = rng.uniform(32, 44)
        read = partial(face_scene, _FACE_SCENE, ((x, y, distance),), (seed, number))
        photos.append(Photo(f"generated face {number}", read, _boxes(x, y, distance)))
    return photos


def builtin_backgrounds(count: int, seed: int = 0) -> list[Photo]:
    return [
        Photo(f"generated background {number}", partial(face_scene, _BACKGROUND, (), (seed, number, 1)))
        for number in range(count)
    ]


def _boxes(x: float, y: float, distance: float) -> tuple[Box, ...]:
    return face_boxes((x + distance / 2, y), (x - distance / 2, y))


def face_scene(
    shape: tuple[int, int], faces: tuple[tuple[float, float, float], ...], seed: tuple[int, ...]
) -> np.ndarray:
    """Draw faces, each given as the point between its eyes and their distance, on a background."""
    rng = np.random.default_rng(seed)
    scene = dead_leaves(shape, rng)
    for x, y, distance in faces:
        scale = distance / EYE_DISTANCE
        shift = np.array([x, y]) - 0.5 - scale * (np.array(EYES_MIDDLE) - 0.5)
        warp = np.column_stack([scale * np.eye(2), shift])
        face, opacity = (
            cv2.warpAffine(layer, warp, shape[::-1], flags=cv2.INTER_LINEAR) for layer in random_face(rng)
        )
        scene += opacity * (face - scene)
    return scene.clip(0, 255).astype(np.uint8)
