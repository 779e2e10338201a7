"""Run exports under Node, MicroPython and the board emulators, which .ci/install-ports installs."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.detectors.export.builds import build_harness, run

HERE = Path(__file__).parent
TOOLCHAINS = HERE.parents[3] / ".venv" / "toolchains"
MICROPYTHON = TOOLCHAINS / "micropython"
UNIX_PORT = MICROPYTHON / "ports" / "unix" / "build" / "micropython"
QEMU_PORT = MICROPYTHON / "ports" / "qemu" / "build" / "firmware.elf"
PICO_SDK = TOOLCHAINS / "pico-sdk"
NODE_MODULES = TOOLCHAINS / "node_modules"
RP2040_HEAP_BYTES = 250_000
_KEYS, _KEY_BYTES = 0x60000000, 256  # our build of the QEMU port reads its keyboard from this spare memory


def require_installed(*parts):
    """Each part is a path or a Python package. Without one a test is skipped, but fails in CI."""
    import pytest  # the bench runs without it

    if absent := [
        str(part) for part in parts if not (part.exists() if isinstance(part, Path) else find_spec(part))
    ]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {', '.join(absent)}")


def wasm_boxes(folder, frames):
    """`frames` are pairs of a model's name and grey, RGB or RGBA pixels."""
    jobs = []
    for index, (name, pixels) in enumerate(frames):
        (folder / f"{index}.raw").write_bytes(pixels.tobytes())
        jobs.append((str(folder / f"{name}.mjs"), f"{index}.raw", pixels.shape[1], pixels.shape[0]))
    (folder / "frames.json").write_text(json.dumps(jobs))
    return json.loads(run("node", HERE / "detect.mjs", "frames.json", cwd=folder))


def build_mpy(folder, name, arch):
    run(
        "make",
        "-C",
        folder,
        f"MPY_DIR={MICROPYTHON}",
        f"ARCH={arch}",
        f"MODEL={name}",
        f"PYTHON={sys.executable}",
    )
    return folder / f"bitspot_{name}.mpy"


def run_micropython(module, arch, script, data=b""):
    """Run `script` with `model` imported and the bytes `data` at hand, and return its lines of JSON."""
    folder, script = module.parent, f"import json, {module.stem} as model\n{script}"
    if arch == "x64":
        (folder / "data.bin").write_bytes(data)
        (folder / "script.py").write_text(f"data = memoryview(open('data.bin', 'rb').read())\n{script}")
        output = run(UNIX_PORT, "-X", "heapsize=64M", "script.py", cwd=folder)
    else:
        output = _run_on_board(folder, module.read_bytes(), script, data)
    return [json.loads(line) for line in output.splitlines()]


def _run_on_board(folder, module, script, data):
    start = _KEYS + _KEY_BYTES
    source = (
        f"data = memoryview(uctypes.bytearray_at({start}, {len(data)}))\n"
        f"MODULE = uctypes.bytes_at({start + len(data)}, {len(module)})\n"
        f"{(HERE / 'qemu_boot.py').read_text()}{script}"
    ).encode()
    line = f"import machine, uctypes; exec(uctypes.bytes_at({start + len(data + module)}, {len(source)}))"
    keys = f"{line}\rmachine.reset()\r".encode().ljust(_KEY_BYTES)
    (folder / "memory.bin").write_bytes(keys + data + module + source)
    board = (
        "qemu-system-arm -M mps2-an500 -semihosting -display none -monitor none -nic none "
        f"-serial file:serial.txt -device loader,file=memory.bin,addr={_KEYS},force-raw=on"
    )
    run(*board.split(), "-kernel", QEMU_PORT, cwd=folder)
    said = (folder / "serial.txt").read_text()
    assert "Traceback" not in said, said
    return said.partition(line)[2].partition(">>>")[0].strip()


def bare_harness(folder, names, core):
    """Build the C parity harness for "rv32" or "rp2040", and return the command that runs it."""
    for header in ("stdio.h", "stdlib.h", "string.h"):
        (folder / header).write_text('#include "libc.h"\n')
    bare = [
        "-O2",
        "-ffreestanding",
        "-nostartfiles",
        "-nolibc",
        "-I",
        HERE / "bare",
        HERE / "bare" / "libc.c",
    ]
    if core == "rv32":
        flags = [
            "-march=rv32imc",
            "-mabi=ilp32",
            "-mno-relax",
            "-DHEAP_BYTES=64000000",
            "-Wl,--no-warn-rwx-segments",
        ]
        (program,) = build_harness(folder, names, ["riscv64-unknown-elf-gcc", *flags, *bare])
        return ["sh", "-c", 'qemu-riscv32 "$0" < cases.bin', program]
    flags = [
        "-mcpu=cortex-m0plus",
        f"-DHEAP_BYTES={RP2040_HEAP_BYTES}",
        "-Wl,-Ttext=0x10000000,-Tdata=0x20000000",
    ]
    # By its bare name, this compiler would get the start-up code for QEMU's board.
    (program,) = build_harness(folder, names, [shutil.which("arm-none-eabi-gcc"), *flags, *bare])
    return ["node", HERE / "rp2040.mjs", TOOLCHAINS, program, "cases.bin"]


def build_pico_example(folder, name):
    build = folder / "pico"
    options = [f"-DPICO_SDK_PATH={PICO_SDK}", "-DPICO_NO_PICOTOOL=1"]
    for command in (["-S", folder / "examples" / f"{name}_pico", "-B", build, *options], ["--build", build]):
        done = subprocess.run(["cmake", *command], capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return build / f"{name}_pico.elf"


def run_pico_example(program, frames):
    """Return each frame's microseconds at 125 MHz, and its lines of boxes."""
    sent = program.with_name("frames.bin")
    sent.write_bytes(b"".join(frame.tobytes() for frame in frames))
    output = run("node", HERE / "rp2040.mjs", TOOLCHAINS, program, sent, len(frames))
    replies = [reply.splitlines() for reply in output.split("ready\n")[1:-1]]
    return [(int(heading.split()[-2]), boxes) for heading, *boxes in replies]


def box_lines(labels, boxes):
    """As the board examples print them, which have room for 16."""
    return [" ".join(map(str, [*numbers, labels[label]])) for *numbers, label in boxes[:16]]
