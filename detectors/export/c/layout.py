"""A model in the form that the C runtime reads. runtime/bitspot_layout.h explains the fields."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from bitspot.detectors.export.c.labels import PackedLabel, pack_labels
from bitspot.detectors.export.c.look import PackedLook, pack_look
from bitspot.detectors.export.c.planes import line_buffers, pack_colour_tests
from bitspot.detectors.export.job import MAX_SIDE, Job
from bitspot.detectors.grouping import NEAR_LEVELS
from bitspot.detectors.hits import hit_capacity
from bitspot.detectors.levels import plan_levels
from bitspot.detectors.look import FEWEST_CANDIDATES
from bitspot.detectors.model import STAGE, Model, Table, spread
from bitspot.lbp.planes import ColourPlane, Plane, reach
from bitspot.lbp.pyramid import MAX_RATIO, ONE

# Upper bounds for `arm-none-eabi-gcc -O2 -mcpu=cortex-m4`, which a test keeps close to the truth.
STACK_BYTES = 720
_SCAN_CODE_BYTES, _COLOUR_CODE_BYTES, _SUPPRESSION_CODE_BYTES, _LOOK_CODE_BYTES = 8200, 600, 500, 5700

_BLOCK_ROWS = 4
_PAIRED_STAGE_BYTES = 512
_TABLE_BYTES = 9_600  # of flash, for all tables together, within which some is spent on speed
_TOO_LARGE_STEP = 1 << 24  # no frame has a level this coarse


class PackedTable(NamedTuple):
    fields: dict[str, int]  # the numbers of `bitspot_table`
    cells: np.ndarray
    bounds: np.ndarray
    pair_votes: np.ndarray


@dataclass(frozen=True)
class Layout:
    fields: dict[str, int]  # the numbers of `struct bitspot_model`
    steps: list[int]
    comparisons: list[tuple[int, ...]]
    colour_tests: np.ndarray
    labels: list[PackedLabel]
    tables: list[PackedTable]
    look: PackedLook | None

    @property
    def flash_bytes(self) -> int:
        """The model's data, on a 32-bit core."""
        tables = [36 + t.cells.nbytes + t.bounds.nbytes + 2 + t.pair_votes.nbytes for t in self.tables]
        labels = [24 + len(label.name) + 4 + 8 * len(label.confidence) for label in self.labels]
        planes = 6 * len(self.comparisons) + self.colour_tests.nbytes
        look = self.look.flash_bytes if self.look else 0
        return 76 + look + 4 * (len(self.steps) + 1) + planes + sum(tables) + sum(labels)

    @property
    def runtime_bytes(self) -> int:
        """The code that a linker keeps for this model."""
        last_stage = _LOOK_CODE_BYTES if self.look else _SUPPRESSION_CODE_BYTES
        return _SCAN_CODE_BYTES + _COLOUR_CODE_BYTES * (len(self.colour_tests) > 0) + last_stage

    def work_bytes(self, width: int, height: int) -> int:
        """The size that BITSPOT_WORK_WORDS gives."""

        def level(step: int) -> int:
            quads = (width * ONE // step + 2 * self.fields["overhang_x"] + 3) // 4
            lines = quads * self.fields["quad_words"] + self.fields["fixed_words"]
            return 5 * (width // 4 + 2) + lines + height * ONE // 4 // step

        hits, quarter = hit_capacity((height, width)), (width // 4 + 3) // 4 * (height // 4) + 1
        colours = ((width + 1) // 2 * ((height + 1) // 2) + 3) // 4 if len(self.colour_tests) else 0
        coarse = quarter + level(max(self.steps[0], 2 * MAX_RATIO))
        words = 2 * hits + max(level(self.steps[0]), coarse, 3 * hits)
        if self.look:
            most = max(self.look.fields["candidates"] * width * height // (640 * 480), FEWEST_CANDIDATES)
            desk = self.look.fields["desk_words"] + 2 * (width // 4 + 2) + (width // 12 + 2) * height + 2
            words = max(words, most * (5 + (len(self.labels) + 1) // 2) + max(5 * hits, desk))
        return 4 * (colours + words)


def lay_out(job: Job) -> Layout:
    """Planes that no cell reads are left out, and colour planes come last."""
    model = job.model
    read = {plane for table in model.tables for plane in table.cells[:, 0].tolist()}
    greys = {i: plane for i, plane in enumerate(model.planes) if i in read and isinstance(plane, Plane)}
    colours = [i for i, plane in enumerate(model.planes) if isinstance(plane, ColourPlane)]
    used = [*greys, *(i for i in colours if i in read)]
    width, height = np.max([table.window for table in model.tables], axis=0).tolist()
    overhang_x, overhang_y = np.max([table.overhang for table in model.tables], axis=0).tolist()
    plane_bytes = -(-(height + _BLOCK_ROWS - 1) // 4) * 4
    column_bytes, margin = len(used) * plane_bytes, reach(greys.values())
    if width * column_bytes > 1 << 16:
        raise ValueError(
            f"the C runtime holds up to {(1 << 16) // (width * plane_bytes)} planes of a "
            f"{width}x{height} window, and this model has {len(used)}"
        )
    plain_rows, smooth_rows, comparisons = line_buffers(list(greys.values()))
    lines = plain_rows + smooth_rows
    fields = {
        "threshold": min(job.thresholds),
        "exported_threshold": min(job.thresholds),
        "label_count": len(model.labels),
        "table_count": len(model.tables),
        "near_levels": NEAR_LEVELS // model.level_stride,
        "window_width": width,
        "window_height": height,
        "overhang_x": overhang_x,
        "overhang_y": overhang_y,
        "reach": margin,
        "plain_rows": plain_rows,
        "smooth_rows": smooth_rows,
        "grey_planes": len(greys),
        "colour_planes": sum((plane in read) << bit for bit, plane in enumerate(colours)),
        "plane_count": len(used),
        "plane_bytes": plane_bytes,
        # Taps, line buffers and codes: for every four columns, and then for the columns that run on.
        "quad_words": 4 + lines + 2 * (len(used) > len(greys)) + column_bytes // 2,
        "fixed_words": 2 * margin * (1 + lines) + ((width - 1) * column_bytes + 2 * overhang_y) // 4 + 2,
    }
    plane_offsets = np.zeros(len(model.planes), np.int64)
    plane_offsets[used] = np.arange(len(used)) * plane_bytes
    # A smaller frame's levels are all among the largest frame's.
    levels = plan_levels(model, (MAX_SIDE, MAX_SIDE), job.sizes)
    tables = []
    for index, table in enumerate(model.tables):
        rungs = [rung for rung, level in enumerate(levels) if level.grids[index].columns] or [-1]
        offsets = table.cells[:, 1].astype(np.int64) * column_bytes + table.cells[:, 2]
        offsets += plane_offsets[table.cells[:, 0]]
        tables.append(_pack(table, offsets, range(max(rungs[0], 0), rungs[-1] + 1), _paired_stages(model)))
    steps = [level.step for level in levels] or [_TOO_LARGE_STEP]
    look = pack_look(model.look, len(colours), job.sizes) if model.look else None
    colour_tests = pack_colour_tests(model.colour_planes)
    return Layout(fields, steps, comparisons, colour_tests, pack_labels(job), tables, look)


def _paired_stages(model: Model) -> int:
    """Spend spare flash on speed. Few blocks of windows get past six stages."""
    spare = _TABLE_BYTES - sum((4 * STAGE + 2) * len(table.bounds) for table in model.tables)
    return min(max(spare // (_PAIRED_STAGE_BYTES * len(model.tables)), 2), 6)


def _pack(table: Table, offsets: np.ndarray, rungs: range, paired: int) -> PackedTable:
    padding = (0, -len(offsets) % STAGE)  # cells that never vote
    votes = spread(np.pad(table.cells[:, 3], padding)).astype(np.int64)
    cells = (votes << np.arange(31, 15, -1)).sum(axis=1) | np.pad(offsets, padding)

    nibbles = (votes[: paired * STAGE].reshape(-1, 4, 16) << np.arange(4)[:, None]).sum(axis=1)
    pair_votes = (nibbles[:, :, None] << 4 | nibbles[:, None, :]).astype(np.uint8)
    bounds = table.bounds.astype(np.uint16)
    # These stages count in seven bits, and no window can reach 128 in them anyway.
    bounds[:paired] = np.minimum(bounds[:paired], 128)
    usual_low, usual_high = table.usual_sizes or (0, 0)
    fields = {
        "stages": len(bounds),
        "paired_stages": pair_votes.size // _PAIRED_STAGE_BYTES,
        "usual_low": usual_low,
        "usual_high": usual_high,
        "box_width": table.box[0],
        "box_height": table.box[1],
        "window_width": table.window[0],
        "window_height": table.window[1],
        "overhang_x": table.overhang[0],
        "overhang_y": table.overhang[1],
        "first_rung": rungs.start,
        "end_rung": rungs.stop,
        "label": table.label,
    }
    return PackedTable(fields, cells.astype(np.uint32), bounds, pair_votes)
