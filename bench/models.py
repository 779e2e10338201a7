"""Rebuild the shipped models: python -m bench.models DATA [NAME...]"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from bitspot.detectors.modelfile import SHIPPED, SUFFIX

import bitspot
from bench.common import EYES, SIZES, WILD_MIN_SIZE, face_photos, kind_of, run, run_parts

SPARSE_CODES = "bright,lbp4-diagonal,bright-wide,lbp4,dark-wide,cs-lbp"
TWO_STAGES = "--grey --second-look --budget 24000 --exit-loss 0.03 --rounds 8"
RECIPES = {
    "eye": f"{TWO_STAGES} --size 13 --context 2.4 --samples 7000",
    "eye-20": "--size 20 --codes bright --samples 100000",
    "eye-8": f"--size 8 --codes {SPARSE_CODES} --cells 64 --samples 200000 --rounds 12",
    "face": f"{TWO_STAGES} --size 11 --context 1.3 --samples 9000",
}
_PORTRAIT_EVERY = 4  # more would crowd out the harder faces
# A WIDER box's centre, width and height in a portrait's square: the medians of what a model that was trained
# on WIDER alone finds in 400 training portraits.
_WIDER_MIDDLE, _WIDER_WIDTH, _WIDER_HEIGHT = 0.53, 0.92, 1.19


def rebuild(name: str, data: Path) -> None:
    kind = kind_of(name)
    labels = EYES if kind == "eye" else ["--label", kind]
    options = [*labels, "--min-size", SIZES[kind][0], *RECIPES[name].split()]
    cost = run("train-ga", *face_photos(data), *options, "--out", SHIPPED / f"{name}{SUFFIX}")
    print(f"{name}: {cost.seconds:.0f} s")


def in_wider_style(box: bitspot.Box) -> bitspot.Box:
    if box.ignore:
        return box
    width, height = _WIDER_WIDTH * box.width, _WIDER_HEIGHT * box.height
    x, y = box.x + (box.width - width) / 2, box.y + _WIDER_MIDDLE * box.height - height / 2
    return replace(box, x=x, y=y, width=width, height=height)


def rebuild_wild(data: Path) -> None:
    photos = list(bitspot.load_dataset(data / "wild-faces/train.json").photos)
    for photo in bitspot.load_dataset(data / "faces/train.json").photos[::_PORTRAIT_EVERY]:
        faces = tuple(in_wider_style(box) for box in photo.boxes if box.label == "face")
        photos.append(replace(photo, boxes=faces))
    detector = bitspot.train(
        photos,
        backgrounds=data / "backgrounds",
        min_size=WILD_MIN_SIZE,
        budget=64_000,
        rounds=10,
        samples=9000,
    )
    detector.save(SHIPPED / f"face-wild{SUFFIX}")


if __name__ == "__main__":
    run_parts(__doc__, {name: partial(rebuild, name) for name in RECIPES} | {"face-wild": rebuild_wild})
