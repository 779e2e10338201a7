"""The operations that differ on aarch64, compiled from the kernels' own IR and run under qemu-user."""

import subprocess

import numpy as np
import pytest
from bitspot.lbp import blending, simd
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
BYTES, VECTOR = types.uint8[::1], simd.Vector(8, LANES)


def run_on_aarch64(intrinsic, arguments, memories, folder, monkeypatch, instruction="\ttbl\t"):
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
    assert instruction in machine.emit_assembly(binding.parse_assembly(str(module)))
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


def test_pick_keeps_to_each_sixteen_bytes(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    memories = rng.integers(0, 256, (50, 2048), np.uint8)
    places = memories[:, 1024 : 1024 + LANES] = rng.integers(0, 16, (50, LANES))
    picked = run_on_aarch64(blending.pick, [(VECTOR, 0), (VECTOR, 1024)], memories, tmp_path, monkeypatch)
    assert np.array_equal(
        picked[:, :LANES], np.take_along_axis(memories, np.arange(LANES) // 16 * 16 + places, axis=1)
    )


def test_blend_rounds_a_weighted_mean(tmp_path, monkeypatch):
    memories = np.random.default_rng(2).integers(0, 256, (50, 2048), np.uint8)
    arguments = [(VECTOR, 0), (VECTOR, 64), (VECTOR, 128), (types.intp, 9 | 35 << 8), (types.intp, 20)]
    means = run_on_aarch64(blending.blend, arguments, memories, tmp_path, monkeypatch, "\tumlal")
    assert np.array_equal(means[:, :LANES], ((9, 35, 20) @ memories[:, :192].reshape(-1, 3, 64) + 32) // 64)
