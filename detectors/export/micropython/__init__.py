"""The C runtime as the source of a native MicroPython module, with its Makefile."""

from pathlib import Path

from bitspot.detectors.export import c
from bitspot.detectors.export.boards import camera_size
from bitspot.detectors.export.job import MAX_SIDE, Bundle, Job, renderer


def render(job: Job) -> Bundle:
    module = f"bitspot_{job.name}"
    fill = renderer(
        Path(__file__).parent / "templates",
        {},
        name=job.name,
        module=module,
        label_count=len(job.model.labels),
        colour=bool(job.model.colour_planes),
        size=camera_size(job.frame),
        max_side=MAX_SIDE,
    )
    files = {f"src/{file}": text for file, text in c.sources(job).items()}
    files |= {f"{module}_module.c": fill("module.c"), "Makefile": fill("Makefile")}
    examples = {f"examples/{job.name}_openmv.py": fill("openmv.py")}
    summary = {"build": f"make MPY_DIR=MICROPYTHON_SOURCE ARCH=armv6m, which writes {module}.mpy"}
    return Bundle(files, f"{module}_module.c", examples, summary)
