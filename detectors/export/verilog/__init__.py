"""A model as a streaming Verilog core, with a test bench, and the C that turns its hits into boxes."""

from importlib.util import find_spec
from pathlib import Path

from bitspot.detectors.export import c
from bitspot.detectors.export.job import Bundle, Job, renderer
from bitspot.detectors.export.verilog.plan import make_plan


def render(job: Job) -> Bundle:
    plan = make_plan(job)
    if find_spec("amaranth") is None:
        raise ValueError('the verilog target needs Amaranth: in the source folder, pip install ".[fpga]"')
    from bitspot.detectors.export.verilog.core import generate

    name, (width, height) = job.name, job.frame
    core = generate(plan, f"bitspot_{name}")
    fill = renderer(Path(__file__).parent / "templates", {}, name=name, plan=plan, core=core)
    main = f"rtl/bitspot_{name}.v"
    files = {main: fill("core.v"), f"sim/bitspot_{name}_bench.v": fill("bench.v")}
    files |= {f"src/{file}": text for file, text in c.sources(job).items()}
    summary = {
        "clocks": f"{plan.frame_clocks:,} per {width}x{height} frame, and one per hit: "
        f"{width * height:,} to take the frame in, and {plan.scan_clocks:,} to scan it",
        "logic": f"{sum(len(table.cells) for table in plan.tables):,} cells, "
        f"and {sum(core.memories.values()):,} bits of RAM and ROM",
    }
    return Bundle(files, main, {f"examples/{name}_boxes.c": fill("boxes.c")}, summary)
