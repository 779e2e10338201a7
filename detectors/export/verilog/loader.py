"""Take in a frame, and halve it on the fly down to the first octave that is scanned."""

from typing import NamedTuple

from amaranth.hdl import Cat, Mux, Signal, Value
from bitspot.detectors.export.verilog.logic import Logic, counter
from bitspot.detectors.export.verilog.plan import Plan


class Pixels(NamedTuple):
    """An image in reading order, with gaps where `valid` is low."""

    valid: Signal
    grey: Signal
    x: Signal
    y: Signal


class Words(NamedTuple):
    """An octave on its way to the store."""

    valid: Value
    pair: Value  # two pixels, the left one in the low byte
    left: Value  # it starts a row
    top: Value  # it is in the first row


def receive(logic: Logic, plan: Plan, taken: Value, grey: Value, first: Value) -> tuple[Pixels, Value]:
    """Return the pixels with their places, and a bit that is high while the last one is being taken."""
    m, (width, height) = logic.m, plan.frame
    next_x, next_y = counter(width - 1, "next_x"), counter(height - 1, "next_y")
    x, y = Mux(first, 0, next_x), Mux(first, 0, next_y)
    right = Mux(first, width == 1, next_x == width - 1)
    bottom = Mux(first, height == 1, next_y == height - 1)
    with m.If(taken):
        m.d.sync += next_x.eq(Mux(right, 0, x + 1))
        m.d.sync += next_y.eq(Mux(right, Mux(bottom, 0, y + 1), y))
    places = logic.register(x, "frame_x"), logic.register(y, "frame_y")
    pixels = Pixels(logic.flag(taken, "frame_valid"), logic.register(grey, "frame_grey"), *places)
    return pixels, taken & right & bottom


def _previous(logic: Logic, pixels: Pixels, name: str) -> Signal:
    held = Signal(8, name=name, reset_less=True)
    with logic.m.If(pixels.valid):
        logic.m.d.sync += held.eq(pixels.grey)
    return held


def _halve(logic: Logic, pixels: Pixels, width: int, name: str) -> Pixels:
    """Even rows leave their sums of two in a RAM for the odd rows. `width` is the result's."""
    pair = logic.register(_previous(logic, pixels, f"{name}_left") + pixels.grey, f"{name}_pair")
    paired = logic.flag(pixels.valid & pixels.x[0], f"{name}_paired")
    odd = logic.register(pixels.y[0], f"{name}_odd")
    x = logic.register(pixels.x >> 1, f"{name}_x", max(width - 1, 1))
    y = logic.register(pixels.y >> 1, f"{name}_y", (1 << len(pixels.y) - 1) - 1)
    upper = logic.ram(f"{name}_row", width, paired, ~odd, x, pair)
    lower = logic.register(pair + 2, f"{name}_lower", 512)
    grey = logic.register((upper + lower) >> 2, f"{name}_grey", 255)
    valid = logic.delayed(logic.flag(paired & odd, f"{name}_valid"), 1)
    return Pixels(valid, grey, logic.delayed(x, 2), logic.delayed(y, 2))


def first_octave(logic: Logic, plan: Plan, pixels: Pixels) -> Words:
    for octave in range(1, plan.octave + 1):
        pixels = _halve(logic, pixels, plan.frame[0] >> octave, f"octave{octave}")
    odd, last = pixels.x[0], pixels.x == (plan.frame[0] >> plan.octave) - 1
    pair = Cat(Mux(odd, _previous(logic, pixels, "loaded_left"), pixels.grey), pixels.grey)
    return Words(pixels.valid & (odd | last), pair, pixels.x >> 1 == 0, pixels.y == 0)
