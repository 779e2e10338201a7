import numpy as np
import pytest
from bitspot.detectors.hits import hit_capacity, unpack_hits
from bitspot.detectors.levels import size_range
from bitspot.detectors.scanner import Scanner

from tests import twins
from tests.random_models import random_colour_frame, random_frame, random_model, reshaped


def assert_scan_matches_twin(model, image, sizes, threads=1):
    scanner = Scanner(model)
    levels = scanner.levels(image.shape[:2], sizes)
    for level, scores in zip(levels, scanner.score_maps(image, levels), strict=True):
        for table, own, (columns, rows) in zip(model.tables, scores, level.grids, strict=True):
            if columns:
                expected = twins.scores(model, table, image, level.step, columns, rows)[0]
                assert np.array_equal(own[:rows, :columns], expected)
    expected = twins.hits(model, image, levels)
    hits = scanner.hits(image, levels, hit_capacity(image.shape), threads)
    assert list(zip(*unpack_hits(hits), strict=True)) == expected
    groups = scanner.detect(image, sizes, threads)
    found = np.column_stack([groups.boxes, groups.scores, groups.tables])
    assert np.array_equal(found, twins.groups(model, levels, expected))
    best = scanner.candidates(image, sizes, 20, threads)
    assert np.array_equal(np.column_stack(best), twins.candidates(model, levels, expected)[:20])
    return len(found)


@pytest.mark.parametrize("first_seed", range(0, 30, 6))
def test_scores_hits_and_boxes_match_the_twin(first_seed):
    boxes = 0
    for seed in range(first_seed, first_seed + 6):
        rng = np.random.default_rng(seed)
        model = random_model(rng, mixed=seed % 3 > 0, colour=seed % 2)
        sizes = size_range(model, max(model.smallest_size, rng.integers(6, 20)), None)
        frame = random_colour_frame(rng) if seed % 5 else random_frame(rng)
        boxes += assert_scan_matches_twin(model, frame, sizes, threads=1 + seed % 3)
    assert boxes > 10


def test_tiles_join_without_seams_and_overflowing_hits_keep_the_best():
    rng = np.random.default_rng(5)
    model = random_model(rng, most_cells=12)
    image = rng.integers(0, 256, (200, 520), np.uint8)
    size = model.tables[0].box[0] // 256
    assert assert_scan_matches_twin(model, image, (size, size + 1), threads=2) > 100


def test_the_largest_window_with_scores_beyond_a_byte():
    rng = np.random.default_rng(11)
    model = random_model(rng, largest=64, most_cells=3000)
    model = reshaped(model, 64 * 256, window=(64, 64), overhang=(8, 8), min_size=64)
    assert max(len(table.cells) for table in model.tables) > 600
    assert_scan_matches_twin(model, rng.integers(0, 256, (70, 520), np.uint8), (64, 64))
