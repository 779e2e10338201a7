import random
import weakref

import numpy as np
import pytest
from bitspot.ga.backends import choose_backend
from bitspot.ga.evolution.codes import mutate_plane
from bitspot.ga.evolution.evolve import Evolution, Search, counted
from bitspot.ga.evolution.fitness import Loss
from bitspot.ga.evolution.guide import loss_guide
from bitspot.ga.evolution.operators import Individual, cross_cells, flip
from bitspot.ga.evolution.sparse import Sparsity
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from bitspot.ga.sampling.pool import encode_samples
from bitspot.lbp.nibbles import pack
from bitspot.lbp.planes import NAMED_PLANES, named_planes
from scipy.optimize import minimize_scalar

CPU = choose_backend("cpu")


def histograms(positives, negatives, cells=100):
    return np.array(
        [[np.bincount(scores, minlength=cells + 1) for scores in (positives, negatives)]], np.int32
    )


def planted_samples(cells=64, telling=range(64)):
    """A hidden table on the `telling` cells decides the classes."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 16, (12000, cells), np.uint8)
    scores = (rng.integers(0, 65536, cells) >> codes & 1)[:, telling].sum(axis=1)
    classes = codes[scores > np.quantile(scores, 0.7)], codes[scores < np.quantile(scores, 0.5)]
    return Samples(np.concatenate([pack(part) for part in classes]), *map(len, classes)), classes


@pytest.mark.parametrize("seed", range(5))
def test_the_loss_is_the_logistic_loss_at_its_best_threshold(seed):
    rng = np.random.default_rng(seed)
    positives, negatives = rng.binomial(100, 0.6, 300), rng.binomial(100, 0.45, 900)

    def twin(threshold):
        margins = np.concatenate([threshold - positives, negatives - threshold])
        return np.log1p(np.exp(0.3 * margins)).mean()

    best = minimize_scalar(twin, bounds=(0, 100))
    ((loss, threshold),) = Loss(100, 0.3)(histograms(positives, negatives))
    assert loss == pytest.approx(best.fun, rel=1e-4)
    assert threshold == pytest.approx(best.x, abs=0.2)


def test_fitness_keeps_improving_after_the_classes_are_apart():
    losses = [Loss(100, 0.3)(histograms([50 + gap], [50 - gap]))[0, 0] for gap in range(1, 50)]
    assert all(np.diff(losses) < 0)


def test_the_guide_weighs_codes_by_the_slope_of_the_loss():
    samples, classes = planted_samples()
    words = np.random.default_rng(1).integers(0, 65536, 64, np.uint16)
    guide = loss_guide(samples, CpuScorer(samples).scores(words), 32, 0.3, np.array([5]))
    for sign, codes, shares in zip((1, -1), classes, guide.shares, strict=True):
        slopes = 1 / (1 + np.exp(sign * 0.3 * ((words >> codes & 1).sum(axis=1) - 32.0)))
        assert shares[0] == pytest.approx(np.bincount(codes[:, 5], slopes) / slopes.sum(), abs=0.002)


def test_operators_change_whole_words_or_single_bits_and_leave_parents_alone():
    used = np.ones(200, bool)
    mother, father = (Individual(np.full(200, word, np.uint16), used) for word in (0x00FF, 0xF000))
    assert set(cross_cells(mother, father, np.random.default_rng(0)).words.tolist()) == {0x00FF, 0xF000}
    assert flip(mother, np.array([1, 1]), np.array([0, 15])).words[:3].tolist() == [0x00FF, 0x80FE, 0x00FF]
    assert set(mother.words.tolist()) == {0x00FF}


def test_guided_beats_blind_and_neither_touches_the_global_random_state():
    samples, _ = planted_samples()
    state, losses = random.getstate(), {}
    for guided in (True, False):
        start = Individual(np.zeros(64, np.uint16), np.ones(64, bool))
        evolution = Evolution(start, samples, Search(CPU, 0.5, guided), np.random.default_rng(0))
        evolution.run(60)
        losses[guided] = evolution.logbook.select("loss")
        assert all(np.diff(losses[guided]) <= 0)
    assert losses[True][-1] < 0.5 * losses[False][-1] < 0.5 * losses[False][0]
    assert random.getstate() == state


@pytest.mark.parametrize("side", [1, 2])
def test_sparse_blocks_move_to_the_cells_that_matter_and_keep_their_budget(side):
    telling = np.arange(64).reshape(8, 8)[1:5, 3:7].ravel()
    samples, _ = planted_samples(telling=telling)
    sparsity, rng = Sparsity((1, 8, 8), 8, side), np.random.default_rng(0)
    search = Search(CPU, 0.7, sparsity=sparsity)
    blocks = tuple(range(48, 56)) if side == 1 else (40, 44)
    used = np.isin(np.arange(64), sparsity.cells_of(blocks))
    best = Evolution(Individual(np.zeros(64, np.uint16), used, blocks), samples, search, rng).run(200)
    assert set(np.flatnonzero(best.used)) == set(sparsity.cells_of(best.blocks).ravel())
    assert best.used.sum() == 8 == counted(samples, search, rng).used.sum()
    assert best.used[telling].sum() >= 7
    assert not best.words[~best.used].any()


def test_mutated_codes_stay_within_the_format():
    rng, plane, seen = np.random.default_rng(0), NAMED_PLANES["lbp4"], set()
    for _ in range(1000):
        seen.add(plane := mutate_plane(plane, rng))
        assert plane.reach <= 5 and all(0 <= bit.threshold < 255 for bit in plane.comparisons)
    assert len(seen) > 500


def test_an_evolution_lets_go_of_its_samples_at_once():
    rng = np.random.default_rng(0)
    patches = rng.integers(0, 256, (2, 50, 6, 6), np.uint8)
    samples, search = encode_samples(*patches, named_planes(["lbp4"]), 1), Search(choose_backend("cpu"), 0.3)
    evolution = Evolution(counted(samples, search, rng), samples, search, rng)
    evolution.run(2)
    watched = weakref.ref(samples.packed)
    del samples, evolution
    assert watched() is None
