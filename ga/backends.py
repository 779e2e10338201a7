"""Where training scores its populations and scans for hard negatives."""

from collections.abc import Callable
from typing import NamedTuple

from detectors.model import Model
from detectors.scanner import Scanner
from ga.population import CpuScorer, Samples


class Backend(NamedTuple):
    name: str
    population_scorer: Callable[[Samples], CpuScorer]
    scanner: Callable[[Model], Scanner]


def choose_backend(name: str) -> Backend:
    return Backend("cpu", CpuScorer, Scanner)
