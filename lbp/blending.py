"""SIMD operations that pick and blend pixels. `simd` has the general ones."""

from typing import Any

from bitspot.lbp import simd
from bitspot.lbp.simd import _SIXTEEN_BYTES, Vector, _call, _join, _pick, _pointer, _pure, _shuffle, _splat
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

# Path name: the instructions that multiply pairs of bytes and pack words, and their width in bytes.
_X86 = {
    "avx512": ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.packuswb.512", 64),
    "avx2": ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.packuswb", 32),
    "ssse3": ("llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.sse2.packuswb.128", 16),
}


def _vector(bits: int, lanes: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), lanes)


def _by_register(builder: Any, name: str, lanes: int, result: ir.Type, left: Any, right: Any) -> Any:
    pieces = [range(start, start + lanes) for start in range(0, left.type.count, lanes)]
    parts = [
        _call(builder, name, _pick(builder, p, left), _pick(builder, p, right), result=result) for p in pieces
    ]
    return _join(builder, parts)


def _dot_pairs(builder: Any, pixels: Any, weights: Any) -> Any:
    if simd.simd_path() in _X86:
        name, _, width = _X86[simd.simd_path()]
        return _by_register(
            builder, name, width, _vector(16, width // 2), pixels, builder.bitcast(weights, pixels.type)
        )
    pairs = builder.bitcast(pixels, weights.type)
    low, eight = (_splat(builder, number, weights.type) for number in (255, 8))
    return builder.add(
        builder.mul(builder.and_(pairs, low), builder.ashr(builder.shl(weights, eight), eight)),
        builder.mul(builder.lshr(pairs, eight), builder.ashr(weights, eight)),
    )


@intrinsic
def dot_pairs(typing: Any, pixels: Any, weights: Any) -> Any:
    """Multiply each two bytes by the signed low and high byte of a 16-bit weight, and add.

    The sum must fit 16 signed bits. `pixels` is bytes or their pairs, and `weights` a vector or a number.
    """
    result = Vector(16, pixels.bits * pixels.lanes // 16)

    def emit(builder: Any, values: Any, factors: Any) -> Any:
        as_bytes = builder.bitcast(values, _vector(8, 2 * result.lanes))
        return _dot_pairs(builder, as_bytes, _splat(builder, factors, result.llvm))

    return _pure(result, (pixels, weights), emit)


@intrinsic
def blend(typing: Any, first: Any, second: Any, third: Any, first_two: Any, last: Any) -> Any:
    """Return the rounded mean of three vectors of bytes, with weights out of 64.

    `first_two` has the first weight in its low byte, and the second in its high one.
    """

    def emit(builder: Any, a: Any, b: Any, c: Any, pair: Any, single: Any) -> Any:
        lanes = a.type.count
        if simd.simd_path() not in _X86:
            wide = _vector(16, lanes)
            weights = (builder.and_(pair, pair.type(255)), builder.lshr(pair, pair.type(8)), single)
            total = _splat(builder, 32, wide)
            for row, weight in zip((a, b, c), weights, strict=True):
                total = builder.add(
                    total, builder.mul(builder.zext(row, wide), _splat(builder, weight, wide))
                )
            return builder.trunc(builder.lshr(total, _splat(builder, 6, wide)), a.type)
        # x86 interleaves and packs within each 16 bytes. A row of ones brings in the rounding.
        _, pack, width = _X86[simd.simd_path()]
        wide, ones, halves = _vector(16, lanes // 2), _splat(builder, 1, a.type), []
        rounding = builder.or_(single, single.type(32 << 8))
        for half in (0, 8):
            order = [i + side for i in range(lanes) if i & 8 == half for side in (0, lanes)]
            total = builder.add(
                _dot_pairs(builder, _pick(builder, order, a, b), _splat(builder, pair, wide)),
                _dot_pairs(builder, _pick(builder, order, c, ones), _splat(builder, rounding, wide)),
            )
            halves.append(builder.lshr(total, _splat(builder, 6, wide)))
        return _by_register(builder, pack, width // 2, _vector(8, width), *halves)

    return _pure(first, (first, second, third, types.intp, types.intp), emit)


@intrinsic
def load_spans(typing: Any, pixels: Any, origin: Any, starts: Any) -> Any:
    """Join the 16 bytes from `origin + start` for each of a tuple of starts."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = [builder.add(values[1], start) for start in cgutils.unpack_tuple(builder, values[2])]
        pointers = [_pointer(context, builder, pixels, values[0], place, _SIXTEEN_BYTES) for place in places]
        return _join(builder, [builder.load(pointer, align=1) for pointer in pointers])

    return Vector(8, 16 * len(starts))(pixels, types.intp, types.UniTuple(types.intp, len(starts))), emit


@intrinsic
def pick(typing: Any, spans: Any, places: Any) -> Any:
    """Give each byte of `places` that byte of its own 16 in `spans`. A place over 15 gives any value."""

    def emit(builder: Any, source: Any, wanted: Any) -> Any:
        wanted = builder.bitcast(wanted, source.type)
        if simd.simd_path() != "portable":
            return _shuffle(builder, source, wanted)
        sources = [_pick(builder, range(start, start + 16), source) for start in range(0, spans.lanes, 16)]
        result = ir.Constant(source.type, None)
        for lane in map(cgutils.int32_t, range(spans.lanes)):
            place = builder.and_(builder.extract_element(wanted, lane), cgutils.int8_t(15))
            result = builder.insert_element(
                result, builder.extract_element(sources[lane.constant // 16], place), lane
            )
        return result

    return _pure(spans, (spans, places), emit)


@intrinsic
def first_of_eight(typing: Any, vector: Any) -> Any:
    """Copy the first of every eight lanes to the other seven."""
    firsts = [lane & ~7 for lane in range(vector.lanes)]
    return _pure(vector, (vector,), lambda builder, value: _pick(builder, firsts, value))
