"""The C runtime as a WebAssembly module, with a JavaScript wrapper and a demo page."""

import base64
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from bitspot.detectors.export import c
from bitspot.detectors.export.job import MAX_SIDE, Bundle, Job, renderer
from bitspot.detectors.levels import scanned_sizes

_HERE = Path(__file__).parent
_FLAGS = (
    *("--target=wasm32-freestanding", "-msimd128", "-mbulk-memory", "-std=c99", "-O2", "-s", "-nostdlib"),
    *("-Wl,--no-entry", "-Wl,-z,stack-size=65536"),
)


def _compile(files: dict[str, str]) -> bytes:
    if find_spec("ziglang") is None:
        raise ValueError('the wasm target needs its compiler: in the bitspot folder, pip install ".[wasm]"')
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in files.items():
            Path(scratch, name).write_text(text, "utf-8")
        units = [name for name in files if name.endswith(".c")]
        command = [sys.executable, "-m", "ziglang", "cc", *_FLAGS, *units, "-o", "module.wasm"]
        caches = {"ZIG_GLOBAL_CACHE_DIR": scratch, "ZIG_LOCAL_CACHE_DIR": scratch}
        done = subprocess.run(
            command, cwd=scratch, env=os.environ | caches, capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise ValueError(f"the WebAssembly compiler failed:\n{done.stderr.strip()}")
        return Path(scratch, "module.wasm").read_bytes()


def render(job: Job) -> Bundle:
    name = job.name
    values = {
        "name": name,
        "labels": job.model.names,
        "sizes": scanned_sizes(job.model, job.sizes),
        "max_side": MAX_SIDE,
    }
    fill = renderer(_HERE / "templates", {}, **values)
    # A file with the name of a portable one takes its place.
    vector = {path.name: path.read_text("utf-8") for path in sorted((_HERE / "simd").glob("*.[ch]"))}
    module = _compile(c.sources(job) | vector | {"module.c": fill("module.c")})
    page = renderer(_HERE / "templates", {}, **values, module=base64.b64encode(module).decode())("demo.html")
    files: dict[str, str | bytes] = {
        f"{name}.wasm": module,
        f"{name}.mjs": fill("wrapper.mjs"),
        f"{name}.d.mts": fill("wrapper.d.mts"),
        f"{name}.html": page,
    }
    summary = {
        "module": f"{name}.wasm, {len(module):,} bytes",
        "demo": f"open {name}.html in a browser, for a webcam or a photo",
    }
    return Bundle(files, f"{name}.mjs", summary=summary)
