"""Every plane's code, for the cell that is `plan.reach` above and left of the level's newest pixel."""

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Signal, Value
from bitspot.detectors.export.verilog.loader import Pixels
from bitspot.detectors.export.verilog.logic import Logic, counter, lookup
from bitspot.detectors.export.verilog.plan import Plan
from bitspot.detectors.export.verilog.pyramid import PIXEL_CLOCK
from bitspot.detectors.export.verilog.sequencer import Sequencer
from bitspot.lbp.planes import ColourPlane, Comparison, Plane
from bitspot.lbp.pyramid import STEP_BITS

_SMOOTHING_CLOCKS = 4
CODE_CLOCK = PIXEL_CLOCK + _SMOOTHING_CLOCKS + 2
_TONE_CLOCK = 3


def _smooth(logic: Logic, pixel: Signal) -> Signal:
    """Centred one row up and one column back."""

    def mean(a: Value, b: Value, name: str) -> Signal:
        return logic.register((Cat(1, a) + Cat(1, b)) >> 2, name, 255)

    ends = mean(pixel, logic.above(pixel, 2), "smooth_row_ends")
    column = mean(ends, logic.delayed(logic.above(pixel, 1), 1), "smooth_column")
    ends = mean(column, logic.delayed(column, 2), "smooth_column_ends")
    return mean(ends, logic.delayed(column, 2), "smooth")


def grey_codes(logic: Logic, plan: Plan, pixel: Signal) -> dict[int, Signal]:
    planes = {index: plane for index, plane in plan.planes.items() if isinstance(plane, Plane)}
    smooth = _smooth(logic, pixel) if any(plane.smooth for plane in planes.values()) else pixel
    differences: dict[tuple, Signal] = {}

    def tap(smoothed: bool, x: int, y: int) -> Signal:
        if smoothed:
            return logic.delayed(logic.above(smooth, plan.reach - 1 - y), plan.reach - 1 - x)
        return logic.delayed(logic.above(pixel, plan.reach - y), plan.reach - x + _SMOOTHING_CLOCKS)

    def bit(smoothed: bool, comparison: Comparison) -> Value:
        """Comparisons of the same two pixels share a subtraction, in whichever order they name them."""
        a, b = (comparison.ax, comparison.ay), (comparison.bx, comparison.by)
        low, high = sorted((a, b))
        if (key := (smoothed, low, high)) not in differences:
            differences[key] = logic.register(tap(smoothed, *low) - tap(smoothed, *high), "difference")
        difference = differences[key]
        return difference > comparison.threshold if a == low else difference < -comparison.threshold

    return {
        index: logic.register(Cat(bit(plane.smooth, each) for each in plane.comparisons), f"code{index}")
        for index, plane in planes.items()
    }


def _half_position(
    logic: Logic, plan: Plan, axis: int, step: Signal, restart: Value, advance: Value, lead: int
) -> Signal:
    """Half the frame coordinate of a cell's centre, a clock later. Cell 0 comes `lead` advances in."""
    m, name = logic.m, f"tone_{'xy'[axis]}"
    farthest = max(2 * (sweep.width, sweep.height)[axis] * sweep.step for sweep in plan.passes)
    outside, centre = (
        counter(lead, f"{name}_outside"),
        counter(farthest | 1 << STEP_BITS + 2, f"{name}_centre"),
    )
    with m.If(restart):
        m.d.sync += [outside.eq(lead), centre.eq(step)]
    with m.Elif(advance & (outside != 0)):
        m.d.sync += outside.eq(outside - 1)
    with m.Elif(advance):
        m.d.sync += centre.eq(centre + (step << 1))
    half, last = centre[STEP_BITS + 2 :], (plan.frame[axis] - 1) // 2
    return logic.register(Mux(outside != 0, 0, Mux(half > last, last, half)), name, last)


def _code_of_grey(plane: ColourPlane, grey: int) -> int:
    bits = ((test.red + test.green + test.blue) * grey > test.threshold for test in plane.tests)
    return sum(bit << place for place, bit in enumerate(bits))


def colour_codes(logic: Logic, plan: Plan, sequencer: Sequencer, frame: Pixels) -> dict[int, Signal]:
    """Colour planes tell only a few tones of grey apart, so a half-size image of tones is all they need."""
    planes = {index: plane for index, plane in plan.planes.items() if isinstance(plane, ColourPlane)}
    if not planes:
        return {}
    by_grey = np.array([[_code_of_grey(plane, grey) for grey in range(256)] for plane in planes.values()])
    by_tone, tones = np.unique(by_grey, axis=1, return_inverse=True)
    tone: Value = Const(0, 1)
    if tones.any():
        width, height = ((side + 1) // 2 for side in plan.frame)
        step = sequencer.constant("step")
        lead_x, lead_y = (margin + plan.reach for margin in plan.margins)
        x = _half_position(logic, plan, 0, step, sequencer.prime, sequencer.pixel, lead_x)
        y = _half_position(logic, plan, 1, step, sequencer.start, sequencer.row, lead_y + 1)
        write = logic.flag(frame.valid & ~frame.x[0] & ~frame.y[0], "tone_write")
        reads = logic.delayed(sequencer.pixel, 1)
        # Rows change only between reads, so a row's start may come a clock late.
        start = logic.register(Mux(frame.valid, frame.y >> 1, y) * width, "tone_row", width * height)
        column = Mux(write, logic.delayed(frame.x, 1) >> 1, x)
        address = logic.register(start + column, "tone_at", width * height)
        new = logic.delayed(logic.register(lookup(tones.ravel().tolist(), frame.grey), "new_tone"), 1)
        enable = logic.flag(write | reads, "tone_enable")
        stored = logic.ram("tones", width * height, enable, logic.delayed(write, 1), address, new)
        tone = logic.delayed(stored, CODE_CLOCK - 1 - _TONE_CLOCK)
    return {
        index: logic.register(lookup(codes, tone), f"code{index}", 15)
        for index, codes in zip(planes, by_tone.tolist(), strict=True)
    }
