"""Fit the eigenface model behind the built-in training data, and draw the sample image.

python -m bench.eigenfaces DATA_FOLDER
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from bitspot.ga.builtin import face_scene, faces
from bitspot.ga.truth.geometry import centres_of, object_boxes
from bitspot.ga.truth.photos import Photo

import bitspot
from bitspot.datasets import load_dataset
from bitspot.images import write_image

COMPONENTS = 200  # symmetric ones, and as many antisymmetric


def aligned(photo: Photo) -> np.ndarray:
    left, right = (
        complex(*centres_of(object_boxes(photo.boxes, [label]))[0]) for label in ("left-eye", "right-eye")
    )
    turn = (left - right) / faces.EYE_DISTANCE
    origin = (left + right) / 2 - (0.5 + 0.5j) - turn * (complex(*faces.EYES_MIDDLE) - (0.5 + 0.5j))
    warp = np.array([[turn.real, -turn.imag, origin.real], [turn.imag, turn.real, origin.imag]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        photo.read(), warp, (faces.WIDTH, faces.HEIGHT), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )


def main(data: Path) -> None:
    images = np.array(
        [aligned(photo) for photo in load_dataset(data / "faces/train.json").photos], np.float32
    )
    left, right = images[:, :, : faces.WIDTH // 2], images[:, :, ::-1][:, :, : faces.WIDTH // 2]
    mean = (left + right).mean(axis=0) / 2
    # The fit favours the inner face; otherwise most components would go on hair and backgrounds.
    x, y = np.linspace(-1, 0, faces.WIDTH // 2), np.linspace(-0.85, 1.15, faces.HEIGHT)[:, None]
    emphasis = (0.15 + np.exp(-((x / 0.7) ** 4) - (y / 0.75) ** 4) * (1 + np.exp(-((y / 0.2) ** 2)))).astype(
        np.float32
    )
    components, deviations = [], []
    for part in ((left + right) / 2 - mean, (left - right) / 2):
        weighted = (part * emphasis).reshape(len(part), -1)
        loadings = np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1][:, :COMPONENTS]
        shapes = loadings.T @ part.reshape(len(part), -1) / np.sqrt(len(part))
        steps = np.abs(shapes).max(axis=1) / 127
        components.append(np.round(shapes / steps[:, None]).astype(np.int8))
        deviations.append(steps / faces.COEFFICIENT_UNIT)
    np.savez_compressed(faces.MODEL_PATH, mean=mean, components=components, deviations=deviations)
    print(f"{faces.MODEL_PATH.name}: {faces.MODEL_PATH.stat().st_size:,} bytes from {len(images):,} photos")
    sample = face_scene((240, 400), ((85, 95, 50), (215, 140, 34), (325, 85, 42)), (3,))
    write_image(Path(bitspot.__file__).with_name("sample.png"), sample)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
