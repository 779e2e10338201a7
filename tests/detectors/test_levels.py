from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from bitspot.detectors.levels import MAX_SIDE, label_probes, object_size, plan_levels, size_range
from bitspot.detectors.model import CELL, Label, Model, Table
from bitspot.lbp.planes import named_planes
from bitspot.lbp.pyramid import ONE

from tests.random_models import random_model

SQUARE = Table(
    0, (10, 10), (1, 1), (8 * CELL, 8 * CELL), 16, np.zeros((1, 4), np.uint16), np.ones(1, np.uint16)
)
TALL = replace(SQUARE, label=1, window=(6, 20), overhang=(1, 2), box=(4 * CELL, 16 * CELL), min_size=11)
MODEL = Model(named_planes(["lbp4"]), (Label("square"), Label("tall")), (SQUARE, TALL))


def widths(model, table, shape=(480, 640), min_size=None, max_size=None):
    levels = plan_levels(model, shape, size_range(model, min_size, max_size))
    return [object_size(model.tables[table], level) for level in levels if level.grids[table].columns]


def test_a_level_s_windows_cover_the_frame_and_its_overhang():
    first = plan_levels(MODEL, (60, 101), (None, MAX_SIDE))[0]
    assert (first.step, first.grids) == (2 * ONE, ((50 - 10 + 2 + 1, 30 - 10 + 2 + 1), (0, 0)))
    assert label_probes(MODEL, (first,), 0) == [(16, 43 * 23)] and label_probes(MODEL, (first,), 1) == []


def test_each_table_starts_at_its_own_size_unless_one_is_given():
    assert widths(MODEL, 0)[0] == 16 and 11 <= widths(MODEL, 1)[0] < 12.1
    assert widths(MODEL, 0, min_size=6)[0] == 6 and 6 <= widths(MODEL, 1, min_size=6)[0] < 6.6


def test_each_table_ends_where_its_box_outgrows_the_frame_or_the_range():
    assert 480 / 1.1 < widths(MODEL, 0)[-1] <= 480 and 480 / 1.1 < 4 * widths(MODEL, 1)[-1] <= 480
    assert all(50 / 1.1 < widths(MODEL, table, max_size=50)[-1] <= 50 for table in (0, 1))
    assert widths(MODEL, 0, (20, 20)) and not widths(MODEL, 1, (20, 20))
    assert plan_levels(MODEL, (7, 500), (None, MAX_SIDE)) == ()


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_a_stride_keeps_every_so_many_levels(stride):
    assert widths(replace(MODEL, level_stride=stride), 0) == widths(MODEL, 0)[::stride]
    ratios = [large / small for small, large in pairwise(widths(MODEL, 0))]
    assert ratios == pytest.approx([1.1] * 35, abs=0.001)


def test_a_range_of_one_size_gives_every_table_one_level():
    for seed in range(40):
        model = random_model(np.random.default_rng(seed), most_cells=2, mixed=True)
        for table in range(len(model.tables)):
            (width,) = widths(model, table, min_size=30, max_size=30)
            assert 29.9 < width < 30.1 * 1.1**model.level_stride


def test_no_table_enlarges_a_frame_more_than_four_times():
    assert widths(MODEL, 0, min_size=1)[0] == 2 and widths(MODEL, 1, min_size=1)[0] == 1
    assert widths(MODEL, 0, min_size=1, max_size=1) == []


def test_sizes_round_outwards_and_senseless_ones_are_refused():
    assert size_range(MODEL, 10.9, 20.1) == (10, 21) and size_range(MODEL, None, 1e9) == (None, MAX_SIDE)
    for sizes in ((0.5, None), (None, np.inf), (np.nan, 9), (30, 20)):
        with pytest.raises(ValueError, match="size"):
            size_range(MODEL, *sizes)
    with pytest.raises(ValueError, match="65,535"):
        plan_levels(MODEL, (10, 65536), (None, MAX_SIDE))
