"""Score one window per clock for every table, and decide it as early exit would.

All cells vote at once. A window passes every bound exactly when its margin over the floor is at least
its *dip*: the most by which its lead over the bound grew after any stage. Scores and dips of two runs of
stages give those of both, so a tree finds them in a few clocks.
"""

from collections import defaultdict
from typing import NamedTuple

from amaranth.hdl import Cat, Const, Mux, Signal, Value
from bitspot.detectors.export.verilog.logic import Logic, lookup
from bitspot.detectors.export.verilog.plan import Plan
from bitspot.detectors.model import STAGE

_BIT_COUNTS = [nibble.bit_count() for nibble in range(16)]
_STAGE_CLOCKS = 3
_JOIN_CLOCKS = 2


class _Cell(NamedTuple):
    back: int  # columns behind the newest code
    table: int
    order: int
    word: int


class _Run(NamedTuple):
    """Consecutive stages."""

    score: Signal
    cells: int
    dip: Signal | None  # None if it is always 0
    deepest: int  # the largest possible dip
    bound: int  # the last stage's


class Scores(NamedTuple):
    clocks: int  # after the codes
    passed: list[Value]  # for each table
    margins: list[Signal]


def first_window(plan: Plan, table: int, axis: int) -> int:
    """The column or row of a pass at which a table's first window ends. All last windows end together."""
    own = plan.tables[table]
    return 2 * (plan.margins[axis] - own.overhang[axis]) + own.window[axis] - 1


def _votes(logic: Logic, plan: Plan, codes: dict[int, Signal]) -> list[list[Signal]]:
    """Return each table's votes, a clock after the codes."""
    lines = defaultdict(list)
    for index, table in enumerate(plan.tables):
        right, bottom = (
            table.window[axis] - 1 + plan.overhang[axis] - table.overhang[axis] for axis in (0, 1)
        )
        for order, (plane, x, y, word) in enumerate(table.cells.tolist()):
            lines[plane, bottom - y].append(_Cell(right - x, index, order, word))
    votes: list[dict[int, Signal]] = [{} for _ in plan.tables]
    for (plane, rows), cells in lines.items():
        # Delay the code's four bits while more than four cells need it, and from there on each cell's vote.
        backs = sorted(cell.back for cell in cells)
        shared = backs[-5] if len(backs) > 4 else 0
        for back, index, order, word in cells:
            code = logic.delayed(logic.above(codes[plane], rows), min(back, shared))
            vote = logic.register(Const(word, 16).bit_select(code, 1), f"vote{index}_{order}")
            votes[index][order] = logic.delayed(vote, max(back - shared, 0))
    return [[table[order] for order in sorted(table)] for table in votes]


def _stage(logic: Logic, votes: list[Signal], bound: int, name: str) -> _Run:
    counts = [
        logic.register(lookup(_BIT_COUNTS[: 1 << len(four)], Cat(four)), f"{name}_count")
        for four in (votes[:4], votes[4:])
        if four
    ]
    return _Run(logic.register(sum(counts[1:], counts[0]), name, len(votes)), len(votes), None, 0, bound)


def _join(logic: Logic, early: _Run, late: _Run, name: str) -> _Run:
    cells, rise = early.cells + late.cells, late.bound - early.bound
    score = logic.delayed(logic.register(early.score + late.score, name, cells), 1)
    # The early stages' dip grows by what the late ones gain on the bound.
    reach = early.deepest + late.cells
    deepest = max(late.deepest, reach - rise)
    if deepest == 0:
        return _Run(score, cells, None, 0, late.bound)
    if early.dip is None and late.dip is None and len(late.score) <= 4:
        dips = [max(gain - rise, 0) for gain in range(late.cells + 1)]
        dip = logic.delayed(logic.register(lookup(dips, late.score), f"{name}_dip"), 1)
        return _Run(score, cells, dip, deepest, late.bound)
    grown = Signal(range(min(-rise, -1), max(reach - rise, 0) + 1), name=f"{name}_grown", reset_less=True)
    logic.m.d.sync += grown.eq(late.score - rise + (0 if early.dip is None else early.dip))
    own = Const(0) if late.dip is None else logic.delayed(late.dip, 1)
    dip = logic.register(Mux(grown > own, grown, own), f"{name}_dip", deepest)
    return _Run(score, cells, dip, deepest, late.bound)


def _wait(logic: Logic, run: _Run) -> _Run:
    dip = None if run.dip is None else logic.delayed(run.dip, _JOIN_CLOCKS)
    return run._replace(score=logic.delayed(run.score, _JOIN_CLOCKS), dip=dip)


def score(logic: Logic, plan: Plan, codes: dict[int, Signal]) -> Scores:
    depth = max((len(table.bounds) - 1).bit_length() for table in plan.tables)
    passed, margins = [], []
    for index, (table, votes) in enumerate(zip(plan.tables, _votes(logic, plan, codes), strict=True)):
        runs = [
            _stage(logic, votes[STAGE * stage : STAGE * (stage + 1)], bound, f"stage{index}_{stage}")
            for stage, bound in enumerate(table.bounds.tolist())
        ]
        for height in range(depth):
            joined = [
                _join(logic, runs[i], runs[i + 1], f"run{index}_{height}_{i // 2}")
                for i in range(0, len(runs) - 1, 2)
            ]
            runs = [*joined, _wait(logic, runs[-1])] if len(runs) % 2 else joined
        (whole,) = runs
        margin = logic.register(whole.score - table.floor, f"margin{index}")
        passed.append(margin >= (0 if whole.dip is None else logic.delayed(whole.dip, 1)))
        margins.append(margin)
    return Scores(_STAGE_CLOCKS + depth * _JOIN_CLOCKS + 1, passed, margins)
