"""Time population fitness: a plain compiled loop, the SIMD scorer and OpenCL, on unrelated random tables."""

import timeit
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numba
import numpy as np
from bitspot.ga.backends import choose_backend
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from bitspot.lbp.buffers import padded
from bitspot.lbp.nibbles import pack
from bitspot.lbp.threads import thread_count


@numba.njit
def plain_histograms(codes: np.ndarray, population: np.ndarray) -> np.ndarray:
    """The obvious loop, over (2 classes, samples, cells) codes of a byte each."""
    _, samples, cells = codes.shape
    counts = np.zeros((len(population), 2, cells + 1), np.int32)
    for table in range(len(population)):
        for kind in range(2):
            for sample in range(samples):
                score = 0
                for cell in range(cells):
                    score += population[table, cell] >> codes[kind, sample, cell] & 1
                counts[table, kind, score] += 1
    return counts


def time_fitness(
    samples: int = 16_384, cells: int = 400, tables: int = 64, repeats: int = 15
) -> dict[str, float]:
    """Return the best seconds a generation for each scorer. All must give the same histograms.

    "plain" has one thread, "numba" every core as in training, and "opencl" all of its device, if one works.
    """
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 16, (2, samples // 2, cells), np.uint8)
    population = rng.integers(0, 65536, (tables, cells), np.uint16)
    blocks = np.concatenate([pack(part) for part in codes])
    packed = Samples(padded(blocks.shape), samples // 2, samples // 2)
    packed.packed[:] = blocks
    scorers: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "plain": partial(plain_histograms, codes),
        "numba, one thread": CpuScorer(packed).histograms,
        "numba": CpuScorer(packed, thread_count(None)).histograms,
    }
    with suppress(OSError):
        scorers["opencl"] = choose_backend("opencl").population_scorer(packed, 1).histograms
    expected, seconds = plain_histograms(codes, population), {}
    for name, scorer in scorers.items():
        if not np.array_equal(scorer(population), expected):
            raise AssertionError(f"{name} disagrees with the plain loop")
        seconds[name] = min(timeit.repeat(partial(scorer, population), number=1, repeat=repeats))
    return seconds
