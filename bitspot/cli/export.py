"""`bitspot export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bitspot.cli.console import results
from bitspot.detectors.export import TARGETS
from bitspot.sizes import parse_size


def export(
    model: Annotated[str, Argument(help="A shipped model's name, or a model file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write. Several models may share one.")],
    target: Annotated[
        str, Option(metavar="|".join(TARGETS), help=" ".join(f"{t}: {what}." for t, what in TARGETS.items()))
    ] = "c",
    min_size: Annotated[
        float | None, Option(metavar="PX", help="The narrowest object.", show_default="the model's")
    ] = None,
    max_size: Annotated[float | None, Option(metavar="PX", help="The widest object.")] = None,
    false_alarms: Annotated[
        float | None,
        Option(
            metavar="N",
            help="False boxes expected on a 640x480 frame.",
            show_default="the model's thresholds",
        ),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="T", help="The lowest score to keep, instead of --false-alarms.")
    ] = None,
    frame: Annotated[
        str | None, Option(metavar="WxH", help="The camera's frame size.", show_default="160x120")
    ] = None,
    name: Annotated[
        str | None, Option(help="The model's name in the source.", show_default="from the file's name")
    ] = None,
) -> None:
    """Write a model as source for another platform."""
    from bitspot.export import export_model

    size = None if frame is None else parse_size(frame, "--frame", "160x120")
    done = export_model(
        model,
        out,
        min_size,
        max_size,
        false_alarms,
        target=target,
        threshold=threshold,
        name=name,
        frame=size,
    )
    largest = "" if max_size is None else f" to {done.sizes[1]}"
    scores = ", ".join(f"{score} for {label}" for label, score in done.thresholds.items())
    alike = len(set(done.thresholds.values())) == 1
    finds = (
        f"objects from {done.sizes[0]}{largest} px that score at least {done.threshold if alike else scores}"
    )
    for heading, line in {"wrote": done.main, "finds": finds, **done.summary}.items():
        results.print(f"{heading:<7} {line}")
