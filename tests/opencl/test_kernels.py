import copy
import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bitspot.detectors.hits import hit_capacity, unpack_hits
from bitspot.detectors.levels import size_range
from bitspot.detectors.opencl_scanner import OpenCLScanner
from bitspot.detectors.scanner import Scanner
from bitspot.lbp.nibbles import pack
from bitspot.lbp.threads import thread_map
from bitspot.opencl.population import DeviceScorer

from tests import twins
from tests.random_models import random_colour_frame, random_frame, random_model, reshaped


def assert_histograms_match_twin(runtime, cells, counts, generations=6):
    rng = np.random.default_rng(cells)
    classes = [rng.integers(0, 16, (count, cells), np.uint8) for count in counts]
    scorer = DeviceScorer(runtime, np.concatenate([pack(codes) for codes in classes]), *counts)
    population = rng.integers(0, 65536, (4, cells), np.uint16)
    for generation in range(generations):
        if generation == 4:  # strangers again, with the highest and lowest scores
            population = rng.integers(0, 65536, (4, cells), np.uint16)
            population[:2] = [[0xFFFF], [0]]
        scores = [[(words >> codes & 1).sum(1, int) for codes in classes] for words in population]
        expected = [[np.bincount(part, minlength=cells + 1) for part in both] for both in scores]
        assert np.array_equal(scorer.histograms(population), expected)
        flips = rng.integers(0, 65536, (4, cells), np.uint16) * (rng.random((4, cells)) < 0.15)
        population = population[-1] ^ flips


def assert_hits_match_twin(runtime, model, grey, sizes):
    scanner = OpenCLScanner(runtime, model)
    levels = scanner.levels(grey.shape, sizes)
    hits = scanner.hits(grey, levels, hit_capacity(grey.shape))
    assert list(zip(*unpack_hits(hits), strict=True)) == twins.hits(model, grey, levels)
    return len(hits)


@pytest.mark.parametrize(
    ("cells", "counts"),
    [(1, (1, 1)), (64, (512, 20_000)), (255, (1031, 0)), (7, (0, 33)), (1200, (700, 7000))],
)
def test_histograms_match_the_twin_as_the_population_drifts(runtime, cells, counts):
    assert_histograms_match_twin(runtime, cells, counts)


def test_scores_stay_exact_when_the_anchor_has_moved_past_16_bits(runtime):
    cells = 20_000
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 16, (5, cells), np.uint8)
    runtime = copy.copy(runtime)
    runtime.limits = runtime.limits._replace(buffer_bytes=8 << 20)
    scorer = DeviceScorer(runtime, pack(codes), 5, 0)
    for words in rng.integers(0, 65536, (6, cells), np.uint16):
        expected = np.bincount((words >> codes & 1).sum(1, int), minlength=cells + 1)
        assert (scorer.histograms(np.stack([words] * 4))[:, 0] == expected).all()


def test_hits_match_the_twin(runtime):
    hits = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        model = random_model(rng, mixed=seed % 3 > 0, colour=seed % 2)
        sizes = size_range(model, max(model.smallest_size, rng.integers(6, 20)), None)
        hits += assert_hits_match_twin(runtime, model, random_colour_frame(rng), sizes)
    assert hits > 1000


def test_the_largest_window_matches_the_twin(runtime):
    rng = np.random.default_rng(11)
    model = random_model(rng, largest=64, most_cells=3000)
    model = reshaped(model, window=(64, 64), box_width=64 * 256, overhang=(8, 8), min_size=64)
    assert assert_hits_match_twin(runtime, model, rng.integers(0, 256, (70, 520), np.uint8), (64, 64))


def test_every_window_of_a_frame_of_many_tiles_has_the_cpu_score(runtime):
    rng = np.random.default_rng(5)
    model = random_model(rng, most_cells=20)
    tables = tuple(dataclasses.replace(table, bounds=0 * table.bounds) for table in model.tables)
    model = dataclasses.replace(model, tables=tables)
    grey = rng.integers(0, 256, (150, 1200), np.uint8)[::-1, ::2]
    cpu = Scanner(model)
    levels = cpu.levels(grey.shape, size_range(model, None, None))
    hits = OpenCLScanner(runtime, model).hits(grey, levels, 10**8)
    assert len(hits) == len(tables) * sum(level.columns * level.rows for level in levels)
    assert np.array_equal(hits, cpu.hits(grey, levels, 10**8))


def test_threads_share_one_scanner(runtime):
    rng = np.random.default_rng(1)
    model = random_model(rng)
    frames = [random_frame(rng) for _ in range(60)]
    sizes = size_range(model, None, None)

    def boxes(scanner, threads):
        return thread_map(lambda grey: scanner.detect(grey, sizes).boxes.tolist(), frames, threads)

    expected = boxes(Scanner(model), 1)
    assert any(expected)
    assert boxes(OpenCLScanner(runtime, model), 6) == expected


def test_jobs_beyond_the_memory_of_a_device_name_the_fix(runtime):
    runtime = copy.copy(runtime)
    runtime.limits = runtime.limits._replace(buffer_bytes=1 << 20, memory_bytes=4 << 20)
    with pytest.raises(OSError, match="--backend cpu"):
        DeviceScorer(runtime, np.zeros((40, 400, 256), np.uint8), 512, 39 * 512)
    scanner = OpenCLScanner(runtime, random_model(np.random.default_rng(1)))
    with pytest.raises(OSError, match="--backend cpu"):
        scanner.detect(np.zeros((1100, 1000), np.uint8), (40, 40))


def check_on_a_simulator():
    from bitspot.opencl.devices import working_device
    from bitspot.opencl.runtime import Runtime

    runtime = Runtime(working_device())
    assert "Oclgrind" in runtime.name
    for group, local_bytes in ((1, 32768), (16, 32768), (16, 64)):
        runtime.limits = runtime.limits._replace(group=group, local_bytes=local_bytes, buffer_bytes=2 << 20)
        assert_histograms_match_twin(runtime, 20, (40, 600), generations=3)
        if local_bytes > 64:
            rng = np.random.default_rng(1)
            model = random_model(rng, largest=6, most_cells=12, mixed=True, colour=True)
            assert any(plane.smooth for plane in model.grey_planes)
            assert assert_hits_match_twin(
                runtime, model, rng.integers(0, 256, (23, 29, 3), np.uint8), (8, 11)
            )


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")
def test_oclgrind_finds_no_race_and_no_access_out_of_bounds(tmp_path):
    script = "from tests.opencl.test_kernels import check_on_a_simulator as check; check()"
    log = tmp_path / "faults"
    command = ["oclgrind", "--data-races", "--uniform-writes", "--log", log, sys.executable, "-c", script]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    assert log.read_text() == ""
