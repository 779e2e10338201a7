"""The parts that the core is made of: registers, delays, small tables and RAMs."""

from collections import Counter
from collections.abc import Sequence

from amaranth.hdl import (
    Cat,
    ClockSignal,
    Const,
    DomainRenamer,
    Elaboratable,
    EnableInserter,
    Instance,
    Module,
    Mux,
    Signal,
    Value,
)


def counter(limit: int, name: str) -> Signal:
    """A control register for 0 to `limit`. It has at least two bits, so that it can always be halved."""
    return Signal(max(limit.bit_length(), 2), name=name)


def lookup(values: Sequence[int], index: Value) -> Value:
    """`values[index]` as logic: with an index of four bits, each bit of the result is one LUT4."""
    bits = []
    for bit in range(max(max(values).bit_length(), 1)):
        truth = sum((value >> bit & 1) << place for place, value in enumerate(values))
        bits.append(Const(truth, 1 << len(index)).bit_select(index, 1))
    return Cat(bits)


class Logic:
    """A module under construction. All of it stands still while `run` is low."""

    def __init__(self, prefix: str, run: Signal) -> None:
        self.m = Module()
        self.prefix, self.run = prefix, run
        self.memory_bits: Counter[str] = Counter()  # by the kind of memory
        # Values cannot be keys, so these go by id, and keep the value alive.
        self._delays: dict[int, list[Signal]] = {}
        self._rows: dict[int, tuple[Signal, Signal]] = {}

    def finish(self) -> Elaboratable:
        return DomainRenamer({"unstalled": "sync"})(EnableInserter(self.run)(self.m))

    def wire(self, value: Value, name: str) -> Signal:
        wire = Signal(value.shape(), name=name, reset_less=True)
        self.m.d.comb += wire.eq(value)
        return wire

    def register(self, value: Value, name: str, high: int | None = None) -> Signal:
        """`value` a clock later, in just the bits for 0 to `high` if given. Data needs no reset."""
        shape = value.shape() if high is None else max(high.bit_length(), 1)
        register = Signal(shape, name=name, reset_less=True)
        return self._load(register, value)

    def _load(self, register: Signal, value: Value) -> Signal:
        # With its enable spelled out, a register is two lines of Verilog, where an inserted one makes nine.
        self.m.d.unstalled += register.eq(Mux(self.run, value, register))
        return register

    def flag(self, value: Value, name: str) -> Signal:
        """A bit a clock later, which a reset clears, as it does its delayed copies."""
        return self._load(Signal(name=name), value)

    def delayed(self, signal: Signal, clocks: int) -> Signal:
        """All delays of one signal share a shift register."""
        assert clocks >= 0
        chain = self._delays.setdefault(id(signal), [signal])
        while len(chain) <= clocks:
            chain.append(self._load(Signal.like(signal, name=f"{signal.name}_d{len(chain)}"), chain[-1]))
        return chain[clocks]

    def above(self, signal: Signal, rows: int) -> Signal:
        """`signal` that many rows of a level earlier, once `add_line_buffer` has been called."""
        name = signal.name
        for row in range(1, rows + 1):
            if id(signal) not in self._rows:
                self._rows[id(signal)] = signal, Signal.like(signal, name=f"{name}_up{row}")
            signal = self._rows[id(signal)][1]
        return signal

    def add_line_buffer(self, new_row: Value, longest: int) -> None:
        """Serve all of `above` from one wide RAM, which delays by the clocks between pulses of `new_row`."""
        if not self._rows:
            return
        ahead = counter(longest - 1, "line_address")
        self.m.d.sync += ahead.eq(ahead + 1)
        with self.m.If(new_row):
            self.m.d.sync += ahead.eq(0)
        inputs, outputs = (Cat(side) for side in zip(*self._rows.values(), strict=True))
        behind = self.delayed(ahead, 1)
        ports = {"i_read_address": ahead, "i_write_address": behind, "i_data_in": inputs}
        self._add_memory("lines", "lines", 1 << len(ahead), outputs, self.run, ports)

    def ram(
        self,
        name: str,
        words: int,
        enable: Value,
        write: Value,
        address: Value,
        data: Value,
        kind: str = "ram",
    ) -> Signal:
        """A RAM with one port. Its output is valid in the clock after a read."""
        output = Signal(len(data), name=f"{name}_out", reset_less=True)
        fitted = Signal(max((words - 1).bit_length(), 1), name=f"{name}_address")
        self.m.d.comb += fitted.eq(address)
        ports = {"i_write": write, "i_address": fitted, "i_data_in": data}
        self._add_memory(kind, name, max(words, 2), output, enable & self.run, ports)
        return output

    def _add_memory(
        self, kind: str, name: str, words: int, output: Value, enable: Value, ports: dict[str, Value]
    ) -> None:
        # Amaranth's own memories have initial contents, which keeps them out of an iCE40's large RAMs.
        self.memory_bits[kind] += words * len(output)
        self.m.submodules[name] = Instance(
            f"{self.prefix}_{kind}",
            p_WIDTH=len(output),
            p_WORDS=words,
            i_clk=ClockSignal(),
            i_enable=enable,
            o_data_out=output,
            **ports,
        )
