"""The state machine that loads a frame and then steps through the passes."""

from amaranth.hdl import Cat, Mux, Signal, Value
from bitspot.detectors.export.verilog.logic import Logic, counter, lookup
from bitspot.detectors.export.verilog.plan import PAUSE, Plan

_LOOKUP_CLOCKS = 4  # the end of a pause, in which the next pass's constants settle
DRAIN = PAUSE - _LOOKUP_CLOCKS  # a pixel must have left the pipeline after this many clocks


class _Axis:
    """Walks along a row or down the rows. Its tap stands still in the margins."""

    def __init__(self, logic: Logic, plan: Plan, name: str, margin: int) -> None:
        longest = max(max(sweep.width, sweep.height) for sweep in plan.passes)
        self.m, self.margin = logic.m, margin
        self.done = counter(longest, f"{name}_done")
        self.left = counter(longest, f"{name}_left")
        self.tap = counter(len(plan.taps) - 1, f"{name}_tap")

    def start(self, last: Value, tap: Value) -> None:
        self.m.d.sync += [self.done.eq(0), self.left.eq(last), self.tap.eq(tap)]

    def advance(self) -> None:
        self.m.d.sync += [self.done.eq(self.done + 1), self.left.eq(self.left - 1)]
        with self.m.If((self.done >= self.margin - 1) & (self.left >= self.margin)):
            self.m.d.sync += self.tap.eq(self.tap + 1)


class Sequencer:
    """Its flags are at clock 0 of the pipeline. A level's rows are all equally long, and have no gaps."""

    def __init__(self, logic: Logic, plan: Plan) -> None:
        self._logic, self._plan = logic, plan
        self._index = counter(len(plan.passes) + 1, "pass_index")  # 0 while loading
        self.loaded = Signal()  # the one input: the frame's last pixel is being taken
        self.loading = Signal()
        self.start = Signal()  # of a pass
        self.row = Signal()  # the clock that sets a row up; one more follows the last row
        self.prime = Signal()  # the clock that reads a row's first word
        self.pixel = Signal()
        self.finished = Signal()
        self.halves = self.constant("halves")
        self._x, self._y = (_Axis(logic, plan, *axis) for axis in zip("xy", plan.margins, strict=True))
        self.tap = Mux(self.row, self._y.tap, self._x.tap)
        self._add_states()

    def constant(self, field: str, less: int = 0) -> Signal:
        """A field of the current pass."""
        values = [0, *(getattr(sweep, field) - less for sweep in self._plan.passes)]
        return self._logic.register(lookup(values, self._index), f"pass_{field}")

    def _add_states(self) -> None:
        m, x, y, index = self._logic.m, self._x, self._y, self._index
        last_x, last_y = self.constant("width", 1), self.constant("height", 1)
        column_taps, row_taps = self.constant("column_taps"), self.constant("row_taps")
        # One flip-flop a state, so that the flags cost no logic.
        busy, pausing, opening, resting, closing = (
            Signal(name=state) for state in ("busy", "pausing", "opening", "resting", "closing")
        )
        timer = counter(PAUSE - 1, "pause_timer")
        paused = pausing & (timer == PAUSE - 1)
        more = self._logic.flag(index <= len(self._plan.passes), "more_passes")
        row_end, rests = self.pixel & (x.left == 0), self.halves & x.done[0]
        last_row = self._logic.flag(y.left == 0, "last_row")

        m.d.comb += [self.loading.eq(~busy), self.start.eq(paused & more), self.row.eq(opening | closing)]
        m.d.sync += [
            busy.eq((busy | self.loaded) & ~self.finished),
            pausing.eq(self.loaded | closing | pausing & ~paused),
            timer.eq(Mux(pausing, timer + 1, 0)),
            opening.eq(self.start | row_end & ~last_row),
            self.prime.eq(opening),
            self.pixel.eq(Cat(self.prime, resting, self.pixel & ~row_end & ~rests).any()),
            resting.eq(self.pixel & ~row_end & rests),  # leaves the RAMs free for a halved word
            closing.eq(row_end & last_row),
            self.finished.eq(paused & ~more),
        ]
        with m.If(self.finished):
            m.d.sync += index.eq(0)
        with m.Elif(pausing & (timer == DRAIN)):
            m.d.sync += index.eq(index + 1)
        with m.If(self.start):
            y.start(last_y, row_taps)
        with m.Elif(row_end):
            y.advance()
        with m.If(self.prime):
            x.start(last_x, column_taps)
        with m.Elif(self.pixel):
            x.advance()
