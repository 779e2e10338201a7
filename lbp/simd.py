"""Unsigned SIMD vectors for numba kernels.

Kernels are written once, on vectors of 64 lanes or more, and LLVM splits them into the CPU's registers.
Only the byte shuffle and the byte multiply differ between instruction sets.
Nothing here checks bounds: callers pad their buffers.
"""

from collections.abc import Callable
from functools import cache, partial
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


def _call(builder: Any, name: str, *arguments: Any, result: ir.Type | None = None) -> Any:
    signature = ir.FunctionType(result or arguments[0].type, [argument.type for argument in arguments])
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


def _saturating(name: str, builder: Any, a: Any, b: Any) -> Any:
    return _call(builder, f"llvm.{name}.sat.v{a.type.count}i{a.type.element.width}", a, b)


add = _lanewise(ir.IRBuilder.add)
subtract = _lanewise(ir.IRBuilder.sub)
multiply = _lanewise(ir.IRBuilder.mul)
bit_and = _lanewise(ir.IRBuilder.and_)
bit_or = _lanewise(ir.IRBuilder.or_)
bit_xor = _lanewise(ir.IRBuilder.xor)
shift_left = _lanewise(ir.IRBuilder.shl)
shift_right = _lanewise(ir.IRBuilder.lshr)
average = _lanewise(_average)  # of bytes, rounding up
add_saturating = _lanewise(partial(_saturating, "uadd"))
subtract_saturating = _lanewise(partial(_saturating, "usub"))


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
def top_bits(typing: Any, vector: Any) -> Any:
    """Return a number whose bit i is the top bit of lane i, for 64 lanes."""

    def emit(builder: Any, value: Any) -> Any:
        return builder.bitcast(builder.icmp_signed("<", value, ir.Constant(value.type, None)), ir.IntType(64))

    return _pure(types.int64, (vector,), emit)


@intrinsic
def lowest_bit(typing: Any, number: Any) -> Any:
    """Return the place of the lowest set bit of a number that is not 0."""
    return _pure(number, (number,), lambda builder, value: builder.cttz(value, cgutils.true_bit))


@intrinsic(prefer_literal=True)
def channel(typing: Any, vector: Any, first: Any, channels: Any) -> Any:
    """Take one channel of interleaved pixels."""
    lanes = range(first.literal_value, vector.lanes, channels.literal_value)
    inputs = (vector, first, channels)
    return _pure(
        Vector(vector.bits, len(lanes)), inputs, lambda builder, value, *_: _pick(builder, lanes, value)
    )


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


def _looking_up(portable: Callable[..., Any]) -> tuple[Any, Any]:
    """Make operations that give each 4-bit code its entry in 16 bytes: of an array, and of a vector."""

    def emit(builder: Any, table: Any, codes: Any) -> Any:
        if simd_path() == "portable":
            return portable(builder, table, codes)
        return _shuffle(builder, _pick(builder, list(range(16)) * (codes.type.count // 16), table), codes)

    @intrinsic
    def in_array(typing: Any, tables: Any, index: Any, codes: Any) -> Any:
        def load_and_emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointer = _pointer(context, builder, tables, values[0], values[1], _SIXTEEN_BYTES)
            return emit(builder, builder.load(pointer, align=1), values[2])

        return codes(tables, types.intp, codes), load_and_emit

    @intrinsic
    def in_vector(typing: Any, table: Any, codes: Any) -> Any:
        return _pure(codes, (table, codes), emit)

    return in_array, in_vector


look_up, look_up_in = _looking_up(_shift_votes)  # entries are 0 or 1
look_up_bytes, look_up_bytes_in = _looking_up(_select_bytes)
