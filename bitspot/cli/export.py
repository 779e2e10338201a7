"""`bitspot export`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bitspot.cli.console import results


def export(
    model: Annotated[str, Argument(help="A shipped model's name, or a model file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write. Several models may share one.")],
    min_size: Annotated[
        float | None, Option(metavar="PX", help="The narrowest object.", show_default="the model's")
    ] = None,
    max_size: Annotated[float | None, Option(metavar="PX", help="The widest object.")] = None,
    false_alarms: Annotated[
        float | None, Option(metavar="N", help="False boxes expected on a 640x480 frame.", show_default="0.1")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="The lowest score to keep, instead of --false-alarms.")
    ] = None,
    frame: Annotated[str, Option(metavar="WxH", help="The frame size to state RAM for.")] = "160x120",
    name: Annotated[
        str | None, Option(help="The model's name in C.", show_default="from the file's name")
    ] = None,
) -> None:
    """Write a model and its runtime as C99 for microcontrollers."""
    from bitspot.export import export_c

    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", frame)):
        raise ValueError(f"--frame must be a width and a height, such as 160x120, not {frame!r}")
    width, height = map(int, sides.groups())
    done = export_c(
        model, out, min_size, max_size, false_alarms, threshold=threshold, name=name, frame=(width, height)
    )
    largest = "" if max_size is None else f" to {done.sizes[1]}"
    results.print(
        f"header  {out / 'src' / f'bitspot_{done.name}_model.h'}\n"
        f"finds   objects from {done.sizes[0]}{largest} px that score at least {done.threshold}\n"
        f"flash   {done.model_bytes + done.runtime_bytes:,} bytes: {done.model_bytes:,} for the model, "
        f"and about {done.runtime_bytes:,} for the runtime on a Cortex-M4\n"
        f"RAM     {done.work_bytes + done.stack_bytes:,} bytes besides a {width}x{height} frame: "
        f"{done.work_bytes:,} for the work buffer, and about {done.stack_bytes:,} of stack"
    )
