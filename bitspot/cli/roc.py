"""`bitspot roc`."""

from pathlib import Path
from typing import Annotated

import typer

from bitspot.cli import measuring


def roc(
    data: measuring.DataOption,
    model: measuring.ModelOption = None,
    baseline: Annotated[
        list[str] | None, typer.Option(help="haar, histogram, counting or a cascade's XML file; repeatable.")
    ] = None,
    out: measuring.OutOption = None,
    label: measuring.LabelOption = None,
    split: measuring.SplitOption = None,
    format: measuring.FormatOption = None,
    min_size: Annotated[
        float | None, typer.Option(help="The smallest width to scan for, in px. Default: automatic.")
    ] = None,
    max_size: Annotated[float | None, typer.Option(help="The largest. Default: automatic.")] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            help="How far off a hit's centre may be, in true boxes. Default: 1/3 for eyes, else 0.25."
        ),
    ] = None,
    train_data: Annotated[
        Path | None,
        typer.Option(help="Trains the histogram and counting baselines. Default: built-in eyes and faces."),
    ] = None,
    seed: measuring.SeedOption = 0,
    threads: measuring.ThreadsOption = None,
    scheduler: Annotated[str | None, typer.Option(help="Scan on the Dask cluster at this address.")] = None,
    as_json: measuring.JsonOption = False,
) -> None:
    """Measure models and baselines on labelled images: recall, false acceptance, precision and position."""
    from bitspot.evaluation import run
    from bitspot.report.tables import roc_tables

    with measuring.progress_bar() as progress:
        result = run.roc(
            model or ["eye"],
            data,
            baselines=baseline or (),
            labels=label,
            split=split,
            format=format,
            min_size=min_size,
            max_size=max_size,
            tolerance=tolerance,
            train_data=train_data,
            out=out,
            seed=seed,
            threads=threads,
            scheduler=scheduler,
            progress=progress,
        )
    measuring.show(result, roc_tables(result), as_json, out and out / "roc.html")
