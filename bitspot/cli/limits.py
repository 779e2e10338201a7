"""`bitspot limits`."""

from pathlib import Path
from typing import Annotated

import typer

from bitspot.cli import measuring
from bitspot.sizes import parse_size


def limits(
    data: measuring.DataOption,
    model: measuring.ModelOption = None,
    baseline: Annotated[
        list[str] | None, typer.Option(help="haar or a cascade's XML file; repeatable.")
    ] = None,
    out: measuring.OutOption = None,
    label: measuring.LabelOption = None,
    split: measuring.SplitOption = None,
    format: measuring.FormatOption = None,
    backgrounds: Annotated[
        Path | None, typer.Option(help="Scenes without the object. Default: those in the data.")
    ] = None,
    size: Annotated[
        float | None, typer.Option(help="Show objects this wide, in px. Default: their median, at most 64.")
    ] = None,
    trials: Annotated[int, typer.Option(help="Forced-choice trials for each threshold.")] = 400,
    object_width: Annotated[
        float | None, typer.Option(help="The real width of an object's box, in metres, for the distance.")
    ] = None,
    fov: Annotated[
        float | None, typer.Option(help="The camera's horizontal field of view, in degrees.")
    ] = None,
    resolution: Annotated[
        str | None, typer.Option(help="The camera's pixels across: 640 or 640x480.")
    ] = None,
    seed: measuring.SeedOption = 0,
    threads: measuring.ThreadsOption = None,
    as_json: measuring.JsonOption = False,
) -> None:
    """Find how small, faint, noisy, blurred or tilted an object can be before a model fails."""
    from bitspot.psychophysics import run
    from bitspot.report.tables import limits_heading, limits_rows

    across = parse_size(resolution, "the resolution", "640x480", square=True)[0] if resolution else None
    with measuring.progress_bar() as progress:
        result = run.limits(
            model or ["eye"],
            data,
            baselines=baseline or (),
            labels=label,
            split=split,
            format=format,
            backgrounds=backgrounds,
            size=size,
            trials=trials,
            object_width=object_width,
            fov=fov,
            resolution=across,
            out=out,
            seed=seed,
            threads=threads,
            progress=progress,
        )
    measuring.show(
        result, [(limits_heading(result), limits_rows(result))], as_json, out and out / "limits.html"
    )
