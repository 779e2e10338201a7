import numpy as np
import pytest
from bitspot.ga.evolution.counts import code_counts
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from bitspot.lbp.nibbles import pack


def random_samples(rng, cells):
    positives, negatives = (rng.integers(0, 16, (rng.integers(1, 5000), cells), np.uint8) for _ in range(2))
    packed = np.concatenate([pack(positives), pack(negatives)])
    return Samples(packed, len(positives), len(negatives)), (positives, negatives)


@pytest.fixture(autouse=True)
def small_shares(monkeypatch):
    monkeypatch.setattr("bitspot.ga.samples._BLOCKS_PER_THREAD", 1)


@pytest.mark.parametrize(("cells", "tables", "threads"), [(1, 1, 1), (64, 19, 3), (241, 8, 1), (700, 4, 2)])
def test_scores_and_histograms_match_the_twin_from_any_anchor(cells, tables, threads):
    rng = np.random.default_rng(cells)
    samples, classes = random_samples(rng, cells)
    population = rng.integers(0, 65536, (tables, cells), np.uint16)
    population[:, 1::3] = 0xFFFF  # cells that no table changes
    population[0] = 0xFFFF
    expected = [[(words >> codes & 1).sum(1) for codes in classes] for words in population]
    histograms = [[np.bincount(s.astype(int), minlength=cells + 1) for s in both] for both in expected]
    scorer = CpuScorer(samples, threads)
    for words, both in zip(population, expected, strict=True):
        assert np.array_equal(scorer.histograms(population), histograms)
        assert all(map(np.array_equal, samples.by_class(scorer.scores(words)), both))


@pytest.mark.parametrize(("lowest_weight", "threads"), [(0, 3), (15, 1)])
def test_weighted_code_counts_match_the_twin(lowest_weight, threads):
    rng = np.random.default_rng(3)
    samples, classes = random_samples(rng, 9)
    weights = np.zeros(len(samples.packed) * 512, np.uint8)
    for part in samples.by_class(weights):
        part[:] = rng.integers(lowest_weight, 16, len(part))
    cells = np.array([7, 0, 3])
    expected = [
        [np.bincount(codes[:, cell], part, 16) for cell in cells]
        for codes, part in zip(classes, samples.by_class(weights), strict=True)
    ]
    assert np.array_equal(code_counts(samples, weights, cells, threads), expected)
