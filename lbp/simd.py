"""Unsigned SIMD vectors for numba kernels.

Kernels are written once, on vectors of 64 lanes or more, and LLVM splits them into the CPU's registers.
Only the byte shuffle differs between instruction sets. Nothing here checks bounds: callers pad their buffers.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

LANES = 64

# Path name: the CPU feature it needs, its shuffle instruction and that instruction's width in bytes.
_SHUFFLES = {
    "avx512": ("+avx512bw", "llvm.x86.avx512.pshuf.b.512", 64),
    "avx2": ("+avx2", "llvm.x86.avx2.pshuf.b", 32),
    "ssse3": ("+ssse3", "llvm.x86.ssse3.pshuf.b.128", 16),
    "neon": ("+neon", "llvm.aarch64.neon.tbl1.v16i8", 16),
}


@cache
def simd_path() -> str:
    """Name the shuffle in use. numba's NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can force a narrower one."""
    triple, _, listed = cpu_target.target_context.codegen().magic_tuple()
    features = listed.split(",")
    if triple.startswith(("aarch64", "arm64")):
        return "neon"
    if not triple.startswith("x86_64"):
        return "portable"
    return next((name for name, (feature, _, _) in _SHUFFLES.items() if feature in features), "portable")


class Vector(types.Type):
    def __init__(self, bits: int, lanes: int) -> None:
        self.bits, self.lanes = bits, lanes
        super().__init__(f"vector({lanes} x uint{bits})")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(ir.IntType(self.bits), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _pick(builder: Any, lanes: Any, first: Any, second: Any = None) -> Any:
    indices = list(lanes)
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(indices)), indices)
    return builder.shuffle_vector(first, first if second is None else second, mask)


def _join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [_pick(builder, both, a, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def _splat(builder: Any, value: Any, like: ir.VectorType) -> Any:
    if isinstance(value, int):
        return ir.Constant(like, [value] * like.count)
    if isinstance(value.type, ir.VectorType):
        return value
    resize = builder.trunc if value.type.width > like.element.width else builder.zext
    one = builder.insert_element(ir.Constant(like, None), resize(value, like.element), cgutils.int32_t(0))
    return _pick(builder, [0] * like.count, one)


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, to: ir.Type) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _pure(result: Vector | types.Type, inputs: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    return result(*inputs), lambda context, builder, signature, values: emit(builder, *values)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Make an operation on a vector and either another vector or a number."""

    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        return _pure(left, (left, right), lambda builder, a, b: emit(builder, a, _splat(builder, b, a.type)))

    return operation


def _average(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.VectorType(ir.IntType(16), a.type.count)
    one = _splat(builder, 1, wide)
    total = builder.add(builder.add(builder.zext(a, wide), builder.zext(b, wide)), one)
    return builder.trunc(builder.lshr(total, one), a.type)


add = _lanewise(ir.IRBuilder.add)
subtract = _lanewise(ir.IRBuilder.sub)
multiply = _lanewise(ir.IRBuilder.mul)
bit_and = _lanewise(ir.IRBuilder.and_)
bit_or = _lanewise(ir.IRBuilder.or_)
bit_xor = _lanewise(ir.IRBuilder.xor)
shift_left = _lanewise(ir.IRBuilder.shl)
shift_right = _lanewise(ir.IRBuilder.lshr)
average = _lanewise(_average)  # of bytes, rounding up
add_saturating = _lanewise(
    lambda builder, a, b: _call(builder, f"llvm.uadd.sat.v{a.type.count}i{a.type.element.width}", a, b)
)


def _masking(relation: str) -> Any:
    """Make `value if left RELATION right else 0`."""

    @intrinsic
    def operation(typing: Any, left: Any, right: Any, value: Any) -> Any:
        def emit(builder: Any, a: Any, b: Any, kept: Any) -> Any:
            holds = builder.icmp_unsigned(relation, a, _splat(builder, b, a.type))
            return builder.select(holds, _splat(builder, kept, a.type), ir.Constant(a.type, None))

        return _pure(left, (left, right, value), emit)

    return operation


if_greater = _masking(">")
if_equal = _masking("==")


@intrinsic(prefer_literal=True)
def zeros(typing: Any, bits: Any, lanes: Any) -> Any:
    result = Vector(bits.literal_value, lanes.literal_value)
    return _pure(result, (bits, lanes), lambda *_: ir.Constant(result.llvm, None))


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Read `lanes` items of a contiguous array, from a flat index."""
    result = Vector(array.dtype.bitwidth, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, values[0], values[1], result.llvm), align=1)

    return result(array, types.intp, lanes), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, array, values[0], values[1], vector.llvm)
        builder.store(values[2], pointer, align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def widen(typing: Any, vector: Any) -> Any:
    result = Vector(2 * vector.bits, vector.lanes)
    return _pure(result, (vector,), lambda builder, value: builder.zext(value, result.llvm))


@intrinsic
def narrow(typing: Any, vector: Any) -> Any:
    result = Vector(vector.bits // 2, vector.lanes)
    return _pure(result, (vector,), lambda builder, value: builder.trunc(value, result.llvm))


@intrinsic
def pair_up(typing: Any, vector: Any) -> Any:
    """Read each two lanes as one of twice the bits, the first in the low half."""
    result = Vector(2 * vector.bits, vector.lanes // 2)
    return _pure(result, (vector,), lambda builder, value: builder.bitcast(value, result.llvm))


@intrinsic
def any_top_bit(typing: Any, vector: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        half = vector.lanes // 2
        folded = builder.or_(_pick(builder, range(half), value), _pick(builder, range(half, 2 * half), value))
        signs = builder.icmp_signed("<", folded, ir.Constant(folded.type, None))
        return builder.icmp_unsigned("!=", builder.bitcast(signs, ir.IntType(half)), ir.IntType(half)(0))

    return _pure(types.boolean, (vector,), emit)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        wide = builder.zext(value, ir.VectorType(cgutils.int32_t, vector.lanes))
        signature = ir.FunctionType(cgutils.int32_t, [wide.type])
        name = f"llvm.vector.reduce.add.v{vector.lanes}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [wide])

    return _pure(types.int32, (vector,), emit)


def _shuffle(builder: Any, tables: Any, indices: Any) -> Any:
    """Look each index up in its own 16 bytes of `tables`. An index of 128 or more gives 0."""
    _, name, width = _SHUFFLES[simd_path()]
    pieces = [range(start, start + width) for start in range(0, indices.type.count, width)]
    parts = [_call(builder, name, _pick(builder, p, tables), _pick(builder, p, indices)) for p in pieces]
    return _join(builder, parts)


def _shift_votes(builder: Any, table: Any, codes: Any) -> Any:
    """`look_up` for CPUs with no shuffle: pack the table back into its word, and shift that."""
    word = builder.bitcast(builder.icmp_unsigned("!=", table, ir.Constant(table.type, None)), ir.IntType(16))
    low, high, seven, one = (
        _splat(builder, v, codes.type) for v in (word, builder.lshr(word, word.type(8)), 7, 1)
    )
    half = builder.select(builder.icmp_signed(">", codes, seven), high, low)
    return builder.and_(builder.lshr(half, builder.and_(codes, seven)), one)


def _select_bytes(builder: Any, table: Any, codes: Any) -> Any:
    """`look_up_bytes` for CPUs with no shuffle: each bit of a code halves the candidates."""
    entries = [_pick(builder, [code] * codes.type.count, table) for code in range(16)]
    for bit in (1, 2, 4, 8):
        masked = builder.and_(codes, _splat(builder, bit, codes.type))
        is_set = builder.icmp_unsigned("!=", masked, ir.Constant(codes.type, None))
        entries = [builder.select(is_set, b, a) for a, b in zip(entries[::2], entries[1::2], strict=True)]
    return entries[0]


_SIXTEEN_BYTES = ir.VectorType(ir.IntType(8), 16)


def _looking_up(portable: Callable[..., Any]) -> Any:
    """Make an operation that gives each 4-bit code its entry in the 16 bytes from `tables[index]`."""

    @intrinsic
    def operation(typing: Any, tables: Any, index: Any, codes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            table = builder.load(
                _pointer(context, builder, tables, values[0], values[1], _SIXTEEN_BYTES), align=1
            )
            if simd_path() == "portable":
                return portable(builder, table, values[2])
            return _shuffle(builder, _pick(builder, list(range(16)) * (codes.lanes // 16), table), values[2])

        return codes(tables, types.intp, codes), emit

    return operation


look_up = _looking_up(_shift_votes)  # entries are 0 or 1
look_up_bytes = _looking_up(_select_bytes)


@intrinsic
def gather(typing: Any, pixels: Any, origin: Any, starts: Any, first: Any, offsets: Any) -> Any:
    """Give lane i the 16-bit value of `pixels[origin + starts[first + i // 8] + offsets[i] % 16]`.

    Each offset is at most 15 where its value matters, and has 0x8000 added, which clears the high byte.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spans = []
        for group in range(offsets.lanes // 8):
            entry = builder.add(values[3], values[3].type(group))
            start = builder.load(_pointer(context, builder, starts, values[2], entry, cgutils.int32_t))
            index = builder.add(values[1], builder.sext(start, values[1].type))
            spans.append(
                builder.load(_pointer(context, builder, pixels, values[0], index, _SIXTEEN_BYTES), align=1)
            )
        if simd_path() != "portable":
            tables = _join(builder, spans)
            picked = _shuffle(builder, tables, builder.bitcast(values[4], tables.type))
            return builder.bitcast(picked, offsets.llvm)
        result = ir.Constant(offsets.llvm, None)
        for lane in map(cgutils.int32_t, range(offsets.lanes)):
            offset = builder.and_(builder.extract_element(values[4], lane), ir.IntType(16)(15))
            pixel = builder.extract_element(spans[lane.constant // 8], offset)
            result = builder.insert_element(result, builder.zext(pixel, offset.type), lane)
        return result

    return offsets(pixels, types.intp, starts, types.intp, offsets), emit
