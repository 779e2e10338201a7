"""What each part of the default model is worth on users' own objects: python -m bench.parts DATA [PART...]

Figures are the trainer's own AP50 on its validation photos, from short runs and one seed.
"""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import bitspot
from bench.common import run_parts
from bench.objects import object_sets

_SHORT = {"samples": 2000, "threads": 1}
# Options of `train`, and constants of ga/twostage for the parts that have no option.
VARIANTS: dict[str, tuple[dict[str, Any], dict[str, float]]] = {
    "default": ({}, {}),
    "no-second-look": ({"second_look": False, "colour": True}, {}),
    "grey": ({"grey": True}, {}),
    "one-view": ({"views": 1}, {}),
    "no-turns-or-pasting": ({}, {"trainer._MOST_TURNED": 0, "lessons._PASTED": 0, "lessons._COVERED": 0}),
}


def validation_ap(folder: Path, options: dict[str, Any]) -> float:
    labels = bitspot.train(folder / "train.json", **_SHORT, **options).info()["training"]["validation"][
        "labels"
    ]
    return float(np.mean([figures["ap50"] for figures in labels.values() if "ap50" in figures]))


def measure(name: str, data: Path) -> None:
    options, constants = VARIANTS[name]
    with ExitStack() as patches:
        for constant, value in constants.items():
            patches.enter_context(patch(f"bitspot.ga.twostage.{constant}", value))
        found = [validation_ap(folder, options) for folder in object_sets(data)]
    print(f"| {name} | {' | '.join(f'{ap:.2f}' for ap in found)} | {np.mean(found):.3f} |", flush=True)


if __name__ == "__main__":
    run_parts(__doc__, {name: partial(measure, name) for name in VARIANTS})
