"""Where training scores its populations and scans for hard negatives. All back ends give equal results."""

import timeit
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from bitspot.detectors.model import Model
from bitspot.detectors.modelfile import load_model
from bitspot.detectors.scanner import Scanner
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from bitspot.lbp.buffers import padded
from bitspot.lbp.nibbles import BLOCK, HALF
from bitspot.lbp.threads import thread_count, thread_map
from bitspot.opencl.devices import Device, working_device


class PopulationScorer(Protocol):
    def histograms(self, population: np.ndarray) -> np.ndarray: ...


class Backend(NamedTuple):
    name: str
    population_scorer: Callable[[Samples, int], PopulationScorer]  # with this many threads, if it is the CPU
    scanner: Callable[[Model], Scanner]


CPU = Backend("cpu", CpuScorer, Scanner)


def choose_backend(name: str) -> Backend:
    """Return the back end "cpu" or "opencl", or for "auto" the faster of them at each job."""
    match name.strip().lower():
        case "cpu":
            return CPU
        case "opencl":
            return _opencl(working_device())
        case "auto":
            try:
                # A driver that runs on the CPU has no byte shuffle, so it is not worth a trial.
                device = working_device(allow_cpu=False)
                _opencl(device)  # a forked child fails here, whatever its parent's race found
                return _race(device)
            except OSError:
                return CPU
    raise ValueError(f"the back end must be auto, cpu or opencl, not {name!r}")


def _opencl(device: Device) -> Backend:
    from bitspot.detectors.opencl_scanner import OpenCLScanner
    from bitspot.opencl.population import DeviceScorer
    from bitspot.opencl.runtime import open_runtime

    runtime = open_runtime(device)
    with runtime.working():
        return Backend(
            "opencl",
            lambda samples, threads: DeviceScorer(runtime, *samples),
            partial(OpenCLScanner, runtime),
        )


@cache
def _race(device: Device) -> Backend:
    opencl = _opencl(device)
    scores, scans = (_wins(trial(opencl), trial(CPU)) for trial in (_fitness_trial, _mining_trial))

    def scorer(samples: Samples, threads: int) -> PopulationScorer:
        try:
            return opencl.population_scorer(samples, threads)
        except OSError:  # the samples do not fit on the device
            return CpuScorer(samples, threads)

    name = "opencl" if scores and scans else "cpu and opencl" if scores or scans else "cpu"
    return Backend(name, scorer if scores else CpuScorer, opencl.scanner if scans else Scanner)


def _wins(challenger: Callable[[], Any], holder: Callable[[], Any]) -> bool:
    return np.array_equal(challenger(), holder()) and _seconds(challenger) < _seconds(holder)


def _seconds(job: Callable[[], Any]) -> float:
    return min(timeit.repeat(job, number=1, repeat=5))


def _fitness_trial(backend: Backend) -> Callable[[], np.ndarray]:
    """A generation as training has them: 16 near relatives on 100,000 samples."""
    rng, blocks, cells = np.random.default_rng(0), 200, 400
    packed = padded((blocks, cells, HALF))
    packed[:] = rng.integers(0, 256, packed.shape, np.uint8)
    parent, flips = rng.integers(0, 65536, cells, np.uint16), rng.integers(0, 65536, (16, cells), np.uint16)
    scorer = backend.population_scorer(
        Samples(packed, blocks // 2 * BLOCK, blocks // 2 * BLOCK), thread_count(None)
    )
    if isinstance(scorer, CpuScorer):
        scorer.scores(parent)
    return partial(scorer.histograms, parent ^ flips * (rng.random(flips.shape) < 0.05))


def _mining_trial(backend: Backend) -> Callable[[], np.ndarray]:
    """Small frames on every core."""
    scanner, threads = backend.scanner(load_model("eye-8")), thread_count(None)
    frames = list(
        np.random.default_rng(0).integers(0, 256, (8 * threads, 50, 50), np.uint8).repeat(5, 1).repeat(5, 2)
    )
    levels = scanner.levels(frames[0].shape, (20, 90))
    return lambda: np.concatenate(thread_map(lambda grey: scanner.hits(grey, levels, 1000), frames, threads))
