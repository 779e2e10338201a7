"""The two operations that differ on aarch64, compiled from the kernels' own IR and run under qemu-user."""

import subprocess

import numpy as np
import pytest
from bitspot.lbp import simd
from bitspot.lbp.simd import LANES
from llvmlite import binding, ir
from numba.core import types
from numba.core.registry import cpu_target

from tests.detectors.export.builds import require, run

MAIN = """
#include <stdio.h>
void operation(void *out, void *memory);
int main(void) {
    static _Alignas(128) char memory[2048], out[128];
    while (fread(memory, sizeof memory, 1, stdin)) operation(out, memory), fwrite(out, sizeof out, 1, stdout);
}
"""
BYTES, STARTS = types.uint8[::1], types.int32[::1]


def run_on_aarch64(intrinsic, arguments, memories, folder, monkeypatch):
    """Each argument is a numba type with its offset in the memory, or with its value if it is a number."""
    require("aarch64-linux-gnu-gcc", "qemu-aarch64")
    monkeypatch.setattr(simd, "simd_path", lambda: "neon")
    context, module = cpu_target.target_context, ir.Module()
    signature = ir.FunctionType(ir.VoidType(), [ir.IntType(8).as_pointer()] * 2)
    function = ir.Function(module, signature, "operation")
    builder = ir.IRBuilder(function.append_basic_block())
    out, memory = function.args

    def value(kind, number):
        if kind == types.intp:
            return ir.IntType(64)(number)
        address = builder.gep(memory, [ir.IntType(64)(number)])
        if isinstance(kind, simd.Vector):
            return builder.load(builder.bitcast(address, kind.llvm.as_pointer()))
        array = context.make_array(kind)(context, builder)
        array.data = builder.bitcast(address, context.get_data_type(kind.dtype).as_pointer())
        return array._getvalue()

    typed, emit = intrinsic.__wrapped__(None, *(kind for kind, _ in arguments))
    result = emit(context, builder, typed, [value(*argument) for argument in arguments])
    builder.store(result, builder.bitcast(out, result.type.as_pointer()))
    builder.ret_void()

    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    machine = binding.Target.from_triple("aarch64-linux-gnu").create_target_machine(codemodel="small")
    assert "\ttbl\t" in machine.emit_assembly(binding.parse_assembly(str(module)))
    (folder / "operation.o").write_bytes(machine.emit_object(binding.parse_assembly(str(module))))
    (folder / "main.c").write_text(MAIN)
    run("aarch64-linux-gnu-gcc", "-static", "main.c", "operation.o", "-o", "program", cwd=folder)
    output = subprocess.check_output(["qemu-aarch64", folder / "program"], input=memories.tobytes())
    return np.frombuffer(output, np.uint8).reshape(len(memories), 128)


@pytest.mark.parametrize(("look_up", "entries"), [(simd.look_up, 2), (simd.look_up_bytes, 256)])
def test_look_up_gives_each_code_its_entry(look_up, entries, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    memories = rng.integers(0, entries, (50, 2048), np.uint8)
    codes = memories[:, 1024 : 1024 + LANES] = rng.integers(0, 16, (50, LANES))
    arguments = [(BYTES, 0), (types.intp, 48), (simd.Vector(8, LANES), 1024)]
    votes = run_on_aarch64(look_up, arguments, memories, tmp_path, monkeypatch)
    assert np.array_equal(votes[:, :LANES], np.take_along_axis(memories, 48 + codes, axis=1))


def test_gather_widens_the_pixels_that_it_picks(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    memories = rng.integers(0, 256, (50, 2048), np.uint8)
    starts, offsets = rng.integers(0, 900, (50, LANES // 8)), rng.integers(0, 16, (50, LANES))
    memories.view("<i4")[:, 257 : 257 + LANES // 8] = starts
    memories.view("<u2")[:, 768 : 768 + LANES] = 0x8000 + offsets
    arguments = [(BYTES, 0), (types.intp, 5), (STARTS, 1024), (types.intp, 1), (simd.Vector(16, LANES), 1536)]
    picked = run_on_aarch64(simd.gather, arguments, memories, tmp_path, monkeypatch).view("<u2")
    assert np.array_equal(
        picked, np.take_along_axis(memories, 5 + starts.repeat(8, axis=1) + offsets, axis=1)
    )
