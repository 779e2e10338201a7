"""The whole core: a frame's pixels in, and its hits out."""

from typing import NamedTuple

from amaranth.back import verilog
from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import data
from bitspot.detectors.export.verilog.codes import CODE_CLOCK, colour_codes, grey_codes
from bitspot.detectors.export.verilog.loader import first_octave, receive
from bitspot.detectors.export.verilog.logic import Logic, counter
from bitspot.detectors.export.verilog.plan import Plan
from bitspot.detectors.export.verilog.pyramid import PIXEL_CLOCK, Pyramid
from bitspot.detectors.export.verilog.scorer import Scores, first_window, score
from bitspot.detectors.export.verilog.sequencer import DRAIN, Sequencer

# The fields of the 64-bit output, from bit 0 up. The same for every model, so one driver reads any core.
HIT = data.StructLayout({"column": 16, "row": 16, "margin": 16, "level": 8, "table": 7, "end": 1})


class Core(NamedTuple):
    verilog: str
    memories: dict[str, int]  # bits of each kind


def _hits(logic: Logic, plan: Plan, sequencer: Sequencer, scores: Scores) -> tuple[Value, list[data.View]]:
    """Return a bit for each table that has a hit, and each table's output word a clock later."""
    m, clock = logic.m, CODE_CLOCK + scores.clocks
    assert clock + 1 < DRAIN
    pixel, new_row = (logic.delayed(flag, clock - 1) for flag in (sequencer.pixel, sequencer.row))
    column = counter(max(sweep.width for sweep in plan.passes), "column")
    rows = counter(max(sweep.height for sweep in plan.passes) + 1, "rows")  # begun so far
    with m.If(new_row):
        m.d.sync += [column.eq(0), rows.eq(rows + 1)]
    with m.Elif(pixel):
        m.d.sync += column.eq(column + 1)
    with m.If(sequencer.start):
        m.d.sync += rows.eq(0)

    level, scanning = sequencer.constant("level"), sequencer.constant("tables")
    found, words = [], []
    for index, table in enumerate(plan.tables):
        left, top = first_window(plan, index, 0), first_window(plan, index, 1) + 1
        inside = pixel & (scanning >> index)[0] & (column >= left) & (rows >= top)
        found.append(logic.flag(inside, f"inside{index}") & scores.passed[index])
        word = Signal(HIT, name=f"hit{index}")
        m.d.comb += [
            word.column.eq((logic.delayed(column, 2) - left)[: len(column)]),
            word.row.eq((logic.delayed(rows, 2) - top)[: len(rows)]),
            word.margin.eq(logic.delayed(scores.margins[index], 1)[: len(table.cells).bit_length()]),
            word.level.eq(level),
            word.table.eq(index),
        ]
        words.append(word)
    return Cat(found), words


def generate(plan: Plan, name: str) -> Core:
    """Return the module `name`, without the RAM modules that the template adds."""
    widths = {"pixel": 8, "pixel_first": 1, "pixel_valid": 1, "pixel_ready": 1}
    widths |= {"hit": HIT.size, "hit_valid": 1, "hit_ready": 1}
    ports = [Signal(width, name=port) for port, width in widths.items()]
    pixel, pixel_first, pixel_valid, pixel_ready, hit, hit_valid, hit_ready = ports
    run = Signal(init=1)

    logic = Logic(name, run)
    sequencer = Sequencer(logic, plan)
    frame, last = receive(logic, plan, pixel_valid & sequencer.loading, pixel, pixel_first)
    logic.m.d.comb += sequencer.loaded.eq(last)
    level = Pyramid(logic, plan, sequencer, first_octave(logic, plan, frame)).pixel
    codes = grey_codes(logic, plan, level) | colour_codes(logic, plan, sequencer, frame)
    found, words = _hits(logic, plan, sequencer, score(logic, plan, codes))
    # The line buffer's first word then goes to a row's first pixel.
    logic.add_line_buffer(logic.delayed(sequencer.row, PIXEL_CLOCK), plan.row_clocks)

    # The pipeline stands still until a window's hits have been taken, so none is ever lost.
    m = Module()
    m.submodules.pipeline = logic.finish()
    new = Cat(found, sequencer.finished)
    waiting = Signal(len(new))
    rest = waiting & (waiting - 1)
    with m.If(run):
        m.d.sync += [waiting.eq(new), run.eq(new == 0)]
    with m.Elif(hit_ready):
        m.d.sync += [waiting.eq(rest), run.eq(rest == 0)]
    m.d.comb += [pixel_ready.eq(run & sequencer.loading), hit_valid.eq(~run), hit.eq(HIT.const({"end": 1}))]
    for index, word in reversed(list(enumerate(words))):
        with m.If(waiting[index]):
            m.d.comb += hit.eq(word)

    text = verilog.convert(m, name=name, ports=ports, emit_src=False, strip_internal_attrs=True)
    return Core(text, logic.memory_bits)
