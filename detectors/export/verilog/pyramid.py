"""The stored octave, and the levels that are made from it at one pixel per clock.

Row r lies in bank r % 3. One read gives two columns of three rows, which are blended first; the columns
of two such reads are blended next. The same reads halve the octave in place when its levels are done.
"""

from amaranth.hdl import Cat, Const, Mux, Signal, Value
from amaranth.lib.memory import Memory
from bitspot.detectors.export.verilog.loader import Words
from bitspot.detectors.export.verilog.logic import Logic, counter, lookup
from bitspot.detectors.export.verilog.plan import BANKS, Plan, Tap
from bitspot.detectors.export.verilog.sequencer import Sequencer

# The clock, after the sequencer's, at which each result is in its register.
_TAP = 2
_ADDRESS = _TAP + 2
_WORDS = _ADDRESS + 3
_BLEND_CLOCKS = 3
_COLUMNS = _WORDS + _BLEND_CLOCKS
_NEIGHBOURS = _COLUMNS + 2
PIXEL_CLOCK = _NEIGHBOURS + _BLEND_CLOCKS

_TAP_BITS = Tap(place=2, first=7, third=5)


def _blend(logic: Logic, pixels: list[Value], first: Value, third: Value, name: str) -> Signal:
    """64 times the weighted mean, plus 32. The weights come a clock after the pixels.

    The weights sum to 64, so two multipliers do.
    """
    left, middle, right = pixels
    products = [
        logic.register(logic.register(pixel - middle, f"{name}_step") * weight, f"{name}_product")
        for pixel, weight in ((left, first), (right, third))
    ]
    base = Cat(Const(32, 6), logic.delayed(logic.register(middle, f"{name}_middle"), 1))
    return logic.register(products[0] + products[1] + base, name, 255 * 64 + 32)


class Pyramid:
    def __init__(self, logic: Logic, plan: Plan, sequencer: Sequencer, loaded: Words) -> None:
        self._logic, self._plan, self._sequencer = logic, plan, sequencer
        self._place, self._first, self._third = self._read_taps()
        halved = Words(
            *(Signal(16 if field == "pair" else 1, name=f"halved_{field}") for field in Words._fields)
        )
        stored = Words(*(Mux(sequencer.halves, *sources) for sources in zip(halved, loaded, strict=True)))
        addresses, moved = self._read_addresses()
        columns = self._blend_rows(self._banks(addresses, stored))
        self._halve(columns, halved)
        self.pixel = self._blend_columns(columns, logic.delayed(moved, _COLUMNS - _TAP - 1))

    def _read_taps(self) -> list[Signal]:
        logic, sequencer, m = self._logic, self._sequencer, self._logic.m
        packed = [
            place | first << _TAP_BITS.place | third << _TAP_BITS.place + _TAP_BITS.first
            for place, first, third in self._plan.taps
        ]
        m.submodules.taps = rom = Memory(shape=sum(_TAP_BITS), depth=len(packed), init=packed)
        logic.memory_bits["rom"] += sum(_TAP_BITS) * len(packed)
        port = rom.read_port()
        fields = [Signal(bits, name=f"rom_{name}") for name, bits in _TAP_BITS._asdict().items()]
        m.d.comb += [port.addr.eq(sequencer.tap), Cat(fields).eq(port.data)]

        even_bank = counter(BANKS - 1, "even_bank")  # of the upper of the two rows that are being halved
        with m.If(sequencer.start):
            m.d.sync += even_bank.eq(0)
        with m.Elif(sequencer.prime):
            m.d.sync += even_bank.eq(lookup([(bank + 2) % BANKS for bank in range(BANKS)], even_bank))
        return [
            logic.register(Mux(sequencer.halves, halving, field), f"tap_{name}", (1 << len(field)) - 1)
            for name, halving, field in zip(Tap._fields, (even_bank, 32, 0), fields, strict=True)
        ]

    def _read_addresses(self) -> tuple[list[Value], Signal]:
        """Return each bank's address, and a bit from the clock after the tap that says if it has moved."""
        logic, plan, sequencer, m = self._logic, self._plan, self._sequencer, self._logic.m
        row, prime, pixel = (
            logic.delayed(s, _TAP) for s in (sequencer.row, sequencer.prime, sequencer.pixel)
        )
        top_bank, row_start = counter(BANKS - 1, "top_bank"), counter(plan.bank_words, "read_row")
        with m.If(sequencer.start):
            m.d.sync += [top_bank.eq(0), row_start.eq(0)]
        with m.Elif(row):
            m.d.sync += top_bank.eq(self._place)
            with m.If(self._place < top_bank):
                m.d.sync += row_start.eq(row_start + plan.stride)

        # A level reads one word ahead of its first tap, and halving reads none ahead.
        word, odd_word = counter(plan.stride, "read_word"), Signal(name="odd_word")
        moves = pixel & (sequencer.halves | (self._place[1] != odd_word))
        with m.If(prime):
            m.d.sync += [word.eq(Mux(sequencer.halves, -1, 0)), odd_word.eq(1)]
        with m.Elif(moves):
            m.d.sync += [word.eq(word + 1), odd_word.eq(~odd_word)]
        address = logic.register(row_start + word, "read_address", plan.bank_words)
        below, top = address + plan.stride, logic.delayed(top_bank, 1)
        addresses = [Mux(top > bank, below, address) for bank in range(BANKS - 1)]
        return [*addresses, address], logic.register(prime | moves, "read_moved")

    def _banks(self, read_addresses: list[Value], words: Words) -> list[Signal]:
        """A word waits for a clock with no read, which always comes before the next word."""
        logic, plan, sequencer, m = self._logic, self._plan, self._sequencer, self._logic.m
        reads = logic.flag(sequencer.pixel | sequencer.prime & ~sequencer.halves, "reads")
        reads = logic.delayed(reads, _ADDRESS - 1)
        waiting, pair = Signal(name="write_waiting"), Signal(16, name="write_pair", reset_less=True)
        bank = counter(BANKS - 1, "write_bank")
        row_start, address = counter(plan.bank_words, "write_row"), counter(plan.bank_words, "write_address")
        m.d.sync += waiting.eq(words.valid | waiting & reads)
        with m.If(words.valid):
            m.d.sync += [pair.eq(words.pair), address.eq(address + 1)]
            with m.If(words.left & words.top):
                m.d.sync += [bank.eq(0), row_start.eq(0), address.eq(0)]
            with m.Elif(words.left & (bank == BANKS - 1)):
                below = row_start + plan.stride
                m.d.sync += [bank.eq(0), row_start.eq(below), address.eq(below)]
            with m.Elif(words.left):
                m.d.sync += [bank.eq(bank + 1), address.eq(row_start)]

        outputs = []
        for index, read_address in enumerate(read_addresses):
            name = f"bank{index}"
            write = logic.flag(waiting & ~reads & (bank == index), f"{name}_write")
            chosen = logic.register(Mux(reads, read_address, address), f"{name}_at", plan.bank_words)
            enable = logic.delayed(reads, 1) | write
            output = logic.ram(name, plan.bank_words, enable, write, chosen, logic.delayed(pair, 1), "bank")
            outputs.append(logic.delayed(output, 1))
        return outputs

    def _blend_rows(self, banks: list[Signal]) -> list[Signal]:
        """The weights rotate to meet the banks, which is cheaper than rotating the pixels."""
        logic, m = self._logic, self._logic.m
        place, first, third = (
            logic.delayed(field, _WORDS - _TAP) for field in (self._place, self._first, self._third)
        )
        early = [logic.delayed(field, _WORDS - _TAP - 1) for field in (self._first, self._third)]
        weights = first, logic.register(64 - early[0] - early[1], "tap_second", 64), third
        outer = []
        for bank in (0, BANKS - 1):
            weight = Signal(7, name=f"bank{bank}_weight", reset_less=True)
            by_top = [weights[(bank - top) % BANKS] for top in range(BANKS)]
            with m.If(logic.delayed(self._sequencer.row, _WORDS)):
                m.d.sync += weight.eq(Mux(place[1], by_top[2], Mux(place[0], by_top[1], by_top[0])))
            outer.append(weight)
        return [
            _blend(logic, [bank.word_select(side, 8) for bank in banks], outer[0], outer[1], f"column{side}")
            for side in (0, 1)
        ]

    def _halve(self, columns: list[Signal], words: Words) -> None:
        logic, sequencer, m = self._logic, self._sequencer, self._logic.m
        # Each column is 32 times the sum of two pixels, plus 32, so the sum of both rounds as it should.
        mean = logic.register((columns[0] + columns[1]) >> 7, "mean", 255)
        valid, row = (logic.delayed(flag, _COLUMNS + 1) for flag in (sequencer.pixel, sequencer.row))
        odd = Signal()
        m.d.comb += [words.valid.eq(valid & odd), words.pair.eq(Cat(logic.delayed(mean, 1), mean))]
        m.d.sync += odd.eq(valid & ~odd)
        with m.If(row):
            m.d.sync += words.left.eq(1)
        with m.Elif(words.valid):
            m.d.sync += words.left.eq(0)
        with m.If(sequencer.start):
            m.d.sync += words.top.eq(1)
        with m.Elif(words.valid):
            m.d.sync += words.top.eq(0)

    def _blend_columns(self, columns: list[Signal], moved: Signal) -> Signal:
        logic = self._logic
        four = Signal(32, name="four_columns", reset_less=True)
        with logic.m.If(moved):
            logic.m.d.sync += four.eq(Cat(four[16:], *(column[6:] for column in columns)))
        odd = logic.delayed(self._place, _COLUMNS + 1 - _TAP)[0]
        three = logic.register(Mux(odd, four[8:], four[:24]), "three_columns")
        first, third = (logic.delayed(field, _NEIGHBOURS + 1 - _TAP) for field in (self._first, self._third))
        blend = _blend(logic, [three.word_select(tap, 8) for tap in range(3)], first, third, "blend")
        return logic.wire(blend[6:], "level_pixel")
