"""A model in the form that the C runtime reads. runtime/bitspot.h explains the fields."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from bitspot.detectors.export.job import Job
from bitspot.detectors.hits import hit_capacity
from bitspot.detectors.model import CELL, STAGE, Label, Model, Table, spread
from bitspot.lbp.planes import Plane, reach
from bitspot.lbp.pyramid import MAX_RATIO, ONE, split_step

# Upper bounds for `arm-none-eabi-gcc -O2 -mcpu=cortex-m4`, which a test keeps close to the truth.
RUNTIME_FLASH_BYTES, STACK_BYTES = 6400, 560

_BLOCK_ROWS = 4
_PAIRED_STAGE_BYTES = 512
_FLASH_BYTES = 16_000  # for the runtime and a model
_TOO_LARGE_STEP = 1 << 24  # no frame has a level this coarse


class PackedTable(NamedTuple):
    label: bytes
    cells: np.ndarray
    bounds: np.ndarray
    pair_votes: np.ndarray  # a row a stage
    box_height: int
    rivals: int
    usual_sizes: tuple[int, int]


@dataclass(frozen=True)
class Layout:
    fields: dict[str, int]  # the numbers of `struct bitspot_model`
    comparisons: list[tuple[int, ...]]
    tables: list[PackedTable]

    @property
    def finest_step(self) -> int:
        octave, ratio = split_step(self.fields["first_step"])
        return ratio << octave

    @property
    def flash_bytes(self) -> int:
        """The model's data, on a 32-bit core."""
        arrays = [len(t.label) + t.cells.nbytes + t.bounds.nbytes + t.pair_votes.nbytes for t in self.tables]
        structs = 44 + 5 * len(self.comparisons) + 33 * len(self.tables)  # with each label's final zero
        return structs + sum(arrays)

    def work_bytes(self, width: int, height: int) -> int:
        """The size that BITSPOT_WORK_WORDS gives."""

        def level(step: int) -> int:
            quads = (width * ONE // step + 2 * self.fields["overhang_x"] + 3) // 4
            lines = quads * self.fields["quad_words"] + self.fields["fixed_words"]
            return 5 * (width // 4 + 2) + lines + height * ONE // 4 // step

        hits, quarter = hit_capacity((height, width)), (width // 4 + 3) // 4 * (height // 4) + 1
        coarse = quarter + level(max(self.finest_step, 2 * MAX_RATIO))
        return 4 * (2 * hits + max(level(self.finest_step), coarse, 3 * hits))


def lay_out(job: Job) -> Layout:
    """Planes that no cell reads are left out."""
    model, sizes = job.model, job.sizes
    first = model.tables[0]
    shapes = {(t.window, t.overhang, t.box[0], t.min_size) for t in model.tables}
    if (
        len(shapes) > 1
        or model.colour_planes
        or model.level_stride > 1
        or len(model.tables) != len(model.labels)
    ):
        raise ValueError("the C runtime cannot run this kind of model yet")
    used = np.unique(np.concatenate([table.cells[:, 0] for table in model.tables]))
    planes = [model.grey_planes[index] for index in used]
    (width, height), margin = first.window, reach(planes)
    plane_bytes = height + _BLOCK_ROWS - 1
    column_bytes = len(planes) * plane_bytes
    if width * column_bytes > 1 << 16:
        raise ValueError(
            f"the C runtime holds up to {(1 << 16) // (width * plane_bytes)} planes of a "
            f"{width}x{height} window, and this model has {len(planes)}"
        )
    plain_rows, smooth_rows, comparisons = _line_buffers(planes)
    lines = plain_rows + smooth_rows
    first_step, last_step = (min(size * ONE * CELL // first.box[0], _TOO_LARGE_STEP) for size in sizes)
    run_on_bytes = (width - 1) * column_bytes + 2 * first.overhang[1]
    fields = {
        "threshold": job.threshold,
        "first_step": first_step,
        "last_step": last_step,
        "box_width": first.box[0],
        "window_width": width,
        "window_height": height,
        "overhang_x": first.overhang[0],
        "overhang_y": first.overhang[1],
        "reach": margin,
        "plain_rows": plain_rows,
        "smooth_rows": smooth_rows,
        "plane_count": len(planes),
        "table_count": len(model.tables),
        # Taps, line buffers and codes: for every four columns, and then for the columns that run on.
        "quad_words": 4 + lines + (column_bytes + 1) // 2,
        "fixed_words": 2 * margin * (1 + lines) + run_on_bytes // 4 + 2,
    }
    paired = _paired_stages(model)
    tables = [
        _pack(table, model.labels[table.label], used, column_bytes, plane_bytes, paired)
        for table in model.tables
    ]
    return Layout(fields, comparisons, tables)


def _line_buffers(planes: list[Plane]) -> tuple[int, int, list[tuple[int, ...]]]:
    """Return the numbers of plain and smoothed line buffers, and the comparisons as places in them."""
    margin = reach(planes)
    newest = {False: margin, True: margin - 1}  # rows below the row of codes being made
    counts = {False: 3 if any(plane.smooth for plane in planes) else 0, True: 0}
    for plane in planes:
        highest = min(min(bit.ay, bit.by) for bit in plane.comparisons)
        counts[plane.smooth] = max(counts[plane.smooth], newest[plane.smooth] - highest + 1)
    own_row = {False: counts[False] - 1 - newest[False], True: sum(counts.values()) - 1 - newest[True]}
    comparisons: list[tuple[int, ...]] = [
        (own_row[smooth] + ay, margin + ax, own_row[smooth] + by, margin + bx, threshold)
        for bits, smooth in planes
        for ax, ay, bx, by, threshold in bits
    ]
    return counts[False], counts[True], comparisons


def _paired_stages(model: Model) -> int:
    """Spend spare flash on speed. Few blocks of windows get past six stages."""
    spare = _FLASH_BYTES - RUNTIME_FLASH_BYTES - sum((4 * STAGE + 2) * len(t.bounds) for t in model.tables)
    return min(max(spare // (_PAIRED_STAGE_BYTES * len(model.tables)), 2), 6)


def _pack(
    table: Table, owner: Label, used: np.ndarray, column_bytes: int, plane_bytes: int, paired: int
) -> PackedTable:
    plane, x, y, word = table.cells.astype(np.int64).T
    padding = (0, -len(word) % STAGE)  # cells that never vote
    offsets = np.pad(x * column_bytes + np.searchsorted(used, plane) * plane_bytes + y, padding)
    votes = spread(np.pad(word, padding)).astype(np.int64)
    cells = (votes << np.arange(31, 15, -1)).sum(axis=1) | offsets

    nibbles = (votes[: paired * STAGE].reshape(-1, 4, 16) << np.arange(4)[:, None]).sum(axis=1)
    pairs = nibbles[:, :, None] << 4 | nibbles[:, None, :]
    pair_votes = pairs.astype(np.uint8).reshape(-1, _PAIRED_STAGE_BYTES)
    bounds = table.bounds.astype(np.uint16)
    # These stages count in seven bits, and no window can reach 128 in them anyway.
    bounds[:paired] = np.minimum(bounds[:paired], 128)
    label = owner.name.encode(errors="replace")
    grouping = (table.box[1], owner.rivals, table.usual_sizes or (0, 0))
    return PackedTable(label, cells.astype(np.uint32), bounds, pair_votes, *grouping)
