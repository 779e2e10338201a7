"""The settings of a training run."""

import math
from dataclasses import dataclass

from bitspot.detectors.model import check_window

METHODS = ("guided", "blind", "counting")


@dataclass(frozen=True)
class Recipe:
    """None lets the trainer choose from the data. docs/training.md explains each setting."""

    labels: tuple[str, ...] = ()
    size: tuple[int, int] | None = None
    codes: tuple[str, ...] | None = None
    seed: int = 0
    generations: int = 150
    rounds: int = 9
    samples: int | None = None
    method: str = "guided"
    mirror: bool | None = None
    augment: float | None = None
    merge: str | None = None
    context: float | None = None
    min_size: int | None = None
    usual_sizes: bool | None = None
    cells: int | None = None
    block: int = 1
    exit_loss: float = 0.02
    evolve_codes: bool = False

    def __post_init__(self) -> None:
        if self.size is not None:
            check_window(self.size)
        if self.method not in METHODS:
            raise ValueError(f"the method is one of {', '.join(METHODS)}, not {self.method!r}")
        if self.merge is not None and not self.merge.strip():
            raise ValueError("the merged label needs a name")
        if self.block != 1 and self.cells is None:
            raise ValueError("blocks need a budget of cells")
        ranges = {
            "seed": (0, 2**63),
            "generations": (0, 10**6),
            "rounds": (1, 1000),
            "samples": (500, 2_000_000),
            "augment": (0, 1),
            "exit_loss": (0, 0.5),
            "context": (0.5, 3),
            "min_size": (1, 65535),
            "cells": (self.block**2, math.inf),
            "block": (1, 64),
        }
        for name, (low, high) in ranges.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise ValueError(f"{name.replace('_', ' ')} must be from {low} to {high}, not {value}")
