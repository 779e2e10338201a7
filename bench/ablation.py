"""What each part of the method is worth on held-out eyes: python -m bench.ablation DATA"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bitspot.ga.truth.photos import Photo
from bitspot.lbp.planes import NAMED_PLANES
from matplotlib.figure import Figure

import bitspot
from bench.common import TEST_SETS, figures, figures_of, print_table, run_parts
from bitspot.datasets import load_backgrounds

PLOT = Path(__file__).parents[1] / "docs/ablation.png"
EIGHT = {"size": 8, "codes": "bright"}
TWENTY = {"size": 20, "codes": "bright"}
VARIANTS: dict[str, dict[str, Any]] = {
    "8×8, counting": {"size": 8, "method": "counting"},
    "8×8, guided GA": {"size": 8},
    "8×8, blind GA": {"size": 8, "method": "blind"},
    **{f"8×8, {name} alone": {"size": 8, "codes": name} for name in NAMED_PLANES},
    "8×8, lbp4 evolved": {"size": 8, "codes": "lbp4", "evolve_codes": True},
    "8×8, bright evolved": {**EIGHT, "evolve_codes": True},
    "8×8, the best 64 cells": {"size": 8, "cells": 64},
    "20×20, bright, eight 4×4 blocks": {**TWENTY, "cells": 128, "block": 4},
    "20×20, bright, the best 128 cells": {**TWENTY, "cells": 128},
    "20×20, bright alone": TWENTY,
    "20×20, guided GA": {"size": 20},
}


def measure(data: Path) -> Iterator[tuple[str, str, str, list[float]]]:
    files = bitspot.load_dataset(data / "faces/train.json").photos + load_backgrounds(data / "backgrounds")
    photos = [Photo(photo.name, photo.read().view, photo.boxes) for photo in files]

    def train(**settings: Any) -> tuple[Any, float]:
        started = time.perf_counter()
        return bitspot.train(
            photos, labels=["left-eye", "right-eye"], backend="cpu", **settings
        ), time.perf_counter() - started

    train(size=8, rounds=2, samples=500)  # compiles
    seconds = 0.0
    for title, settings in VARIANTS.items():
        if settings.get("method") == "blind":  # as many generations as fit in the guided run's time
            pace = train(**settings, generations=500)[1] - (rest := train(**settings, generations=0)[1])
            settings = {**settings, "generations": max(round(500 * (seconds - rest) / pace), 150)}
        detector, seconds = train(**settings)
        recalls = [figures_of(detector, data / part, "eye")["recall@0.1"] for part in TEST_SETS]
        yield title, f"{detector.info()['table_bytes'] // 2:,}", f"{seconds:.0f}", recalls
    baselines = {"baselines": ["histogram", "haar"], "train_data": data / "faces/train.json"}
    found = [figures("eye-8", data / part, "eye", **baselines) for part in TEST_SETS]
    for name in list(found[0])[1:]:
        yield name, "–", "–", [part[name]["recall@0.1"] for part in found]


def main(data: Path) -> None:
    results = list(measure(data))
    rows = (
        [title, size, seconds, *(f"{value:.3f}" for value in recalls)]
        for title, size, seconds, recalls in results
    )
    print_table(["detector", "bytes an eye", "seconds", "faces", "bioid"], rows)
    figure = Figure(figsize=(7, 6), layout="constrained")
    axes = figure.subplots()
    for index, (name, marker) in enumerate((("faces", "o"), ("bioid", "x"))):
        axes.plot(
            [result[3][index] for result in results], [result[0] for result in results], marker, label=name
        )
    axes.set(xlim=(-0.02, 1.02), xlabel="recall of eyes at 0.1 false detections per image")
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(PLOT, dpi=90)


if __name__ == "__main__":
    run_parts(__doc__, {"all": main})
