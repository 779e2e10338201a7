"""Rebuild the shipped models: python -m bench.models DATA [NAME...]"""

from functools import partial
from pathlib import Path

from bitspot.detectors.modelfile import SHIPPED, SUFFIX

from bench.common import EYES, SIZES, face_photos, kind_of, run, run_parts

FACE_CODES = "bright,lbp4-diagonal,bright-wide,lbp4,bright-ring,dark"
SPARSE_CODES = "bright,lbp4-diagonal,bright-wide,lbp4,dark-wide,cs-lbp"
LONG = "--samples 200000 --rounds 12"
RECIPES = {
    "eye": f"--size 18 {LONG} --exit-loss 0.015",
    "eye-20": "--size 20 --codes bright --samples 100000",
    "eye-8": f"--size 8 --codes {SPARSE_CODES} --cells 64 {LONG}",
    "face": f"--size 12x15 --codes {FACE_CODES} --context 1 --mirror {LONG} --exit-loss 0.045",
}


def rebuild(name: str, data: Path) -> None:
    kind = kind_of(name)
    labels = EYES if kind == "eye" else ["--label", kind]
    options = [*labels, "--min-size", SIZES[kind][0], *RECIPES[name].split()]
    cost = run("train-ga", *face_photos(data), *options, "--out", SHIPPED / f"{name}{SUFFIX}")
    print(f"{name}: {cost.seconds:.0f} s")


if __name__ == "__main__":
    run_parts(__doc__, {name: partial(rebuild, name) for name in RECIPES})
