"""Build exported folders for the host and for QEMU's Cortex-M4 board, and run frames through them."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bitspot.camera import FORMATS

FIRMWARE = Path(__file__).parent / "firmware"
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
_NO_NETWORK = "qemu-system-arm: warning: nic lan9118.0 has no peer\n"


class Case(NamedTuple):
    model: int
    pixels: np.ndarray  # (height, width), or (height, width, bytes)
    format: str = "grey"
    padding: int = 0  # bytes after each row but the last
    offset: int = 0  # of the frame from an aligned address
    capacity: int = 5000  # -1 only asks for the size of the work buffer
    spare_words: int = 0
    turn: int = 0
    mirror: bool = False
    hits: list | None = None  # to group instead of scanning: margin, level, row, column, table


class Result(NamedTuple):
    status: int
    work_bytes: int
    instructions: int
    stack_bytes: int
    boxes: list  # x, y, width, height, score, label
    thousandths: list  # each box's confidence


def run(*command, cwd=None):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, timeout=300, encoding="utf-8"
    )
    if done.returncode or done.stderr.replace(_NO_NETWORK, ""):
        raise RuntimeError(f"{command[0]} ended with {done.returncode}:\n{done.stderr}{done.stdout[-2000:]}")
    return done.stdout


def sources(folder):
    return sorted((folder / "src").glob("*.c"))


def runtime_sources(folder):
    return [path for path in sources(folder) if not path.stem.endswith("_model")]


def sources_of(folder, names):
    return runtime_sources(folder) + [folder / "src" / f"bitspot_{name}_model.c" for name in names]


def arm_compiler(core="cortex-m4"):
    return ["arm-none-eabi-gcc", f"-mcpu={core}", "-mthumb", "-O2"]


def build_harness(folder, names, compiler):
    """Link all the named models into one program, and return the command that runs it."""
    lines = [f'#include "bitspot_{name}_model.h"' for name in names]
    lines += ["#define MODELS " + ", ".join(f"&bitspot_{name}_model" for name in names)]
    lines += ["static size_t work_words(int model, int w, int h) {"]
    lines += [f"if (model == {i}) return BITSPOT_{n.upper()}_WORK_WORDS(w, h);" for i, n in enumerate(names)]
    (folder / "models.h").write_text("\n".join([*lines, "return 0; }\n"]))
    program = folder / "harness"
    command = [
        *compiler,
        *STRICT,
        "-I",
        folder,
        "-I",
        folder / "src",
        FIRMWARE / "harness.c",
        *sources_of(folder, names),
    ]
    if compiler[0] != "arm-none-eabi-gcc":
        run(*command, "-o", program)
        return [program]
    run(*command, "-DFIRMWARE", "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-o", program)
    board = (
        "qemu-system-arm -M mps2-an386 -icount shift=6 -semihosting -display none -serial none -monitor none"
    )
    return [*board.split(), "-nic", "none", "-kernel", program]


def run_cases(folder, command, cases):
    with (folder / "cases.bin").open("wb") as file:
        for case in cases:
            height, width = case.pixels.shape[:2]
            rows = np.pad(case.pixels.reshape(height, -1), ((0, 0), (0, case.padding)), constant_values=201)
            content = rows.tobytes()[: rows.size - case.padding]
            shape = (
                width,
                height,
                rows.shape[1],
                list(FORMATS).index(case.format) + case.turn // 90 * 16 + 64 * case.mirror,
            )
            job = (case.model, *shape, case.capacity, case.spare_words, case.offset, len(content))
            hits = [-1] if case.hits is None else [len(case.hits), *np.ravel(case.hits)]
            file.write(np.array([*job, *hits], "<i4").tobytes() + content)
    lines = [list(map(int, line.split())) for line in run(*command, cwd=folder).splitlines()]
    return [
        Result(
            status, 4 * words, instructions, stack, np.reshape(boxes, (-1, 7))[:, :6].tolist(), boxes[6::7]
        )
        for status, words, instructions, stack, *boxes in lines
    ]


def link_alone(folder, compiler, names):
    """Link these models with no start-up code or C library. Return flash bytes, RAM bytes and the symbols.

    Functions that nothing calls are dropped, as by every board's SDK.
    """
    image, tools = folder / "alone.elf", compiler[0].removesuffix("gcc")
    flags = ["-ffreestanding", "-nostdlib", "-ffunction-sections", "-Wl,--gc-sections,-e,bitspot_detect"]
    flags += [f"-Wl,-u,bitspot_{name}_model" for name in names]
    run(*compiler, *STRICT, *flags, *sources_of(folder, names), "-lgcc", "-o", image)
    text, data, bss = map(int, run(f"{tools}size", image).splitlines()[1].split()[:3])
    return text, data + bss, run(f"{tools}nm", "--format=just-symbols", image).split()


def require(*tools):
    """Skip a test whose tools are missing, except in CI, where that must not go unnoticed."""
    import pytest  # the bench runs without it

    if absent := [tool for tool in tools if not shutil.which(tool)]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {', '.join(absent)}")
