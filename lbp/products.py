"""Matrix products for the second look: in bytes to scan, and in floats to train."""

from typing import Any

import numpy as np
from bitspot.lbp import simd
from bitspot.lbp.blending import _by_register
from bitspot.lbp.jit import kernel
from bitspot.lbp.simd import _call, _pick, _pointer, _splat
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

GROUP = 16  # outputs that are summed together
FLOAT_GROUP = 32  # a float product has a multiple of this many columns
_FLOAT_LANES = FLOAT_GROUP if simd.simd_path() == "avx512" else FLOAT_GROUP // 2  # what the registers hold

# The instructions that multiply and add pairs of bytes, and pairs of words, and their width in bytes.
_PAIRING = {
    "avx512": ("llvm.x86.avx512.pmaddubs.w.512", "llvm.x86.avx512.pmaddw.d.512", 64),
    "avx2": ("llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd", 32),
    "ssse3": ("llvm.x86.ssse3.pmadd.ub.sw.128", "llvm.x86.sse2.pmadd.wd", 16),
}


def _sum_fours(builder: Any, values: Any, weights: Any) -> Any:
    """Multiply bytes, of which `values` are under 128, and add each four neighbours in 32 bits."""
    if simd.simd_path() not in _PAIRING:
        words = ir.VectorType(ir.IntType(16), 4 * GROUP)
        products = builder.mul(builder.sext(values, words), builder.sext(weights, words))
        for bits in (16, 32):
            count = products.type.count
            products = builder.sext(products, ir.VectorType(ir.IntType(bits), count))
            products = builder.add(*(_pick(builder, range(first, count, 2), products) for first in (0, 1)))
        return products
    of_bytes, of_words, width = _PAIRING[simd.simd_path()]
    words, doubles = ir.VectorType(ir.IntType(16), width // 2), ir.VectorType(ir.IntType(32), width // 4)
    pairs = _by_register(builder, of_bytes, width, words, values, weights)
    return _by_register(builder, of_words, width // 2, doubles, pairs, _splat(builder, 1, pairs.type))


@intrinsic
def _add_four_products(typing: Any, sums: Any, values: Any, index: Any, weights: Any) -> Any:
    """Add to lane i the products of the four bytes from `values[index]` with weights 4i to 4i + 3."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        four = builder.load(_pointer(context, builder, values, given[1], given[2], cgutils.int32_t), align=1)
        repeated = builder.bitcast(_splat(builder, four, sums.llvm), weights.llvm)
        return builder.add(given[0], _sum_fours(builder, repeated, given[3]))

    return sums(sums, values, types.intp, weights), emit


def interleave(matrix: np.ndarray) -> np.ndarray:
    """Lay (inputs, outputs) weights out for `multiply_bytes`. Zeros fill the last GROUP of outputs."""
    whole = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % GROUP)))
    return whole.reshape(-1, 4, whole.shape[1] // GROUP, GROUP).transpose(2, 0, 3, 1).ravel()


@kernel
def multiply_bytes(
    values: np.ndarray, runs: int, inputs: int, weights: np.ndarray, groups: int, sums: np.ndarray
) -> None:
    """Multiply `runs` rows of `inputs` values, 0 to 127 and a multiple of 16, by interleaved int8 weights."""
    for run in range(runs):
        for group in range(groups):
            total = simd.zeros(32, GROUP)
            for first in range(0, inputs, 16):
                for i in range(first, first + 16, 4):
                    four = simd.load(weights, (group * inputs + i) * GROUP, 64)
                    total = _add_four_products(total, values, run * inputs + i, four)
            simd.store(sums, (run * groups + group) * GROUP, total)


@intrinsic
def _add_multiple(typing: Any, sums: Any, factors: Any, index: Any, vector: Any) -> Any:
    """Add `factors[index]` times a vector, whose lanes hold floats."""

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        floats = ir.VectorType(ir.FloatType(), sums.lanes)
        factor = builder.load(_pointer(context, builder, factors, given[1], given[2], cgutils.int32_t))
        terms = (
            builder.bitcast(one, floats) for one in (_splat(builder, factor, sums.llvm), given[3], given[0])
        )
        return builder.bitcast(_call(builder, f"llvm.fmuladd.v{sums.lanes}f32", *terms), sums.llvm)

    return sums(sums, factors, types.intp, vector), emit


@kernel
def multiply_floats(
    left: np.ndarray, steps: tuple[int, int], right: np.ndarray, shape: tuple[int, int, int], out: np.ndarray
) -> None:
    """Multiply flat float32 matrices. `shape` is rows (a multiple of 4), inner length and columns.

    `steps` are the distances to the next row and the next column of `left`, which may thus be transposed.
    BLAS is half as fast on matrices this narrow, and its sums depend on its build.
    """
    (rows, inner, columns), (down, across) = shape, steps
    # Runs of the inner length keep both matrices' parts in the cache.
    for start in range(0, inner, 128):
        for row in range(0, rows, 4):
            for column in range(0, columns, _FLOAT_LANES):
                at = row * columns + column
                a = b = c = d = simd.zeros(32, _FLOAT_LANES)
                if start:
                    a, b = simd.load(out, at, _FLOAT_LANES), simd.load(out, at + columns, _FLOAT_LANES)
                    c = simd.load(out, at + 2 * columns, _FLOAT_LANES)
                    d = simd.load(out, at + 3 * columns, _FLOAT_LANES)
                for i in range(start, min(start + 128, inner)):
                    vector, first = (
                        simd.load(right, i * columns + column, _FLOAT_LANES),
                        row * down + i * across,
                    )
                    a, b = _add_multiple(a, left, first, vector), _add_multiple(b, left, first + down, vector)
                    c = _add_multiple(c, left, first + 2 * down, vector)
                    d = _add_multiple(d, left, first + 3 * down, vector)
                simd.store(out, at, a)
                simd.store(out, at + columns, b)
                simd.store(out, at + 2 * columns, c)
                simd.store(out, at + 3 * columns, d)
