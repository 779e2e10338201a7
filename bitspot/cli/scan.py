"""`bitspot scan`."""

import io
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitspot.cli.console import compile_notice, complain, messages
from bitspot.scanning import SAMPLE_PATH, printable

if TYPE_CHECKING:
    from bitspot.scanning.run import Failed, Scanned


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **more)


_input, _search, _output, _speed = (
    partial(_option, panel) for panel in ("Input", "Search", "Output", "Speed")
)


def scan(
    inputs: Annotated[
        list[str] | None, typer.Argument(help="Images, videos, folders, or patterns such as 'day*/*.jpg'.")
    ] = None,
    sample: Annotated[bool, _input("Scan the picture that comes with bitspot.", "--sample")] = False,
    camera: Annotated[int | None, _input("Scan this camera, from 0, until Ctrl-C.", min=0, max=99)] = None,
    frames: Annotated[int | None, _input("Take at most this many frames from a video.", min=1)] = None,
    model: Annotated[str, _search("A shipped name or a model file.")] = "eye",
    min_size: Annotated[float | None, _search("The narrowest object, in pixels.", metavar="PX")] = None,
    max_size: Annotated[float | None, _search("The widest object, in pixels.", metavar="PX")] = None,
    false_alarms: Annotated[
        float | None, _search("False boxes to expect on a 640×480 frame. Default: 0.1.")
    ] = None,
    threshold: Annotated[
        float | None, _search("The lowest score to keep, instead of --false-alarms.")
    ] = None,
    region: Annotated[str | None, _search("Scan only this part.", metavar="X,Y,WIDTH,HEIGHT")] = None,
    tilt: Annotated[float, _search("Also find objects that lean up to this far.", metavar="DEGREES")] = 0,
    steady: Annotated[bool, _search("On video, keep a box still while its object is.")] = True,
    as_json: Annotated[bool, _output("Print one JSON object a detection.", "--json")] = False,
    as_csv: Annotated[bool, _output("Print CSV.", "--csv")] = False,
    coco: Annotated[
        Path | None, _output("Print COCO results with this file's ids.", metavar="LABELS.json")
    ] = None,
    draw: Annotated[Path | None, _output("Save pictures or videos with boxes here.", metavar="DIR")] = None,
    heatmap: Annotated[Path | None, _output("Save pictures of the scores here.", metavar="DIR")] = None,
    threads: Annotated[int | None, _speed("Default: every core.")] = None,
    backend: Annotated[str, _speed("cpu, opencl or auto.")] = "cpu",
    scheduler: Annotated[str | None, _speed("Run on this Dask cluster.", metavar="ADDRESS")] = None,
) -> None:
    """Find objects in images, videos or a camera's frames."""
    names = [*(inputs or []), *[str(SAMPLE_PATH)] * sample]
    if not names and camera is None:
        raise ValueError("name an image, a video or a folder, or try: bitspot scan --sample")
    if as_json + as_csv + (coco is not None) > 1:
        raise ValueError("choose one of --json, --csv and --coco")
    # A bad file or a lost cluster gets one plain message from us, not a page from a library.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    logging.getLogger("distributed.client").disabled = True

    from bitspot.detector import load
    from bitspot.lbp.threads import thread_count
    from bitspot.scanning import formats
    from bitspot.scanning.inputs import Source, find_sources, name_outputs
    from bitspot.scanning.run import ScanJob

    threads = thread_count(threads)
    draw, heatmap = (folder and folder.expanduser() for folder in (draw, heatmap))
    folders = [folder for folder in (draw, heatmap) if folder]
    sources = find_sources(names, folders) + ([] if camera is None else [Source(f"camera {camera}", camera)])
    settings: dict[str, Any] = {
        "min_size": min_size,
        "max_size": max_size,
        "false_alarms": false_alarms,
        "threshold": threshold,
    }
    settings |= {"region": None if region is None else _numbers(region), "tilt": tilt}
    with compile_notice():
        detector = load(model, backend)
        job = ScanJob(detector, settings, steady, frames)
        job.check()
        if coco:
            sources, images, categories = formats.coco_ids(coco, sources, detector.labels)
        tally = Counter[str]()
        with closing(job.run(name_outputs(sources, draw, heatmap), threads, scheduler)) as results:
            rows = (
                row
                for one in _counted(results, tally, len(sources))
                for row in formats.rows_of(one, tilt > 0)
            )
            columns = formats.columns(any(source.is_video for source in sources), tilt > 0)
            _print(
                formats.as_coco(rows, images, categories)
                if coco
                else formats.as_csv(rows, columns)
                if as_csv
                else formats.as_json_lines(rows)
                if as_json
                else formats.as_table(rows, columns, detector.labels)
            )
    _summarise(tally, folders)


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in re.split(r"[,;\s]+", text.strip("()[] "))]
    except ValueError:
        raise ValueError(f"a region is four numbers, X,Y,WIDTH,HEIGHT, not {text!r}") from None


def _counted(results: "Iterable[Scanned | Failed]", tally: Counter[str], sources: int) -> "Iterator[Scanned]":
    """Report failures as they come, and pass the rest on."""
    from bitspot.scanning.run import Failed

    # Rows on a terminal show progress by themselves.
    quiet = sys.stdout.isatty() or not messages.is_terminal
    with nullcontext() if quiet else messages.status("scanning") as status:
        for result in results:
            if isinstance(result, Failed):
                tally["failure"] += 1
                complain(printable(result.message))
                continue
            tally["object"] += len(result.found)
            tally["image" if result.frame is None else "frame"] += 1
            if status:
                status.update(f"{_totals(tally)} so far, from {_plural(sources, 'input')}")
            yield result
            sys.stdout.flush()


def _print(pieces: Iterable[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.stdout.writelines(pieces)
    sys.stdout.flush()


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _totals(tally: Counter[str]) -> str:
    scanned = " and ".join(_plural(tally[kind], kind) for kind in ("image", "frame") if tally[kind])
    return f"{_plural(tally['object'], 'object')} in {scanned}"


def _summarise(tally: Counter[str], folders: list[Path]) -> None:
    if tally["image"] or tally["frame"]:
        pictures = f" Pictures are in {' and '.join(map(str, dict.fromkeys(folders)))}." if folders else ""
        failures = f" {_plural(tally['failure'], 'input')} failed." if tally["failure"] else ""
        hint = "" if tally["object"] else " For fainter or smaller ones, try --false-alarms 1 or --min-size."
        messages.print(f"Found {_totals(tally)}.{hint}{pictures}{failures}")
    if tally["failure"]:
        raise typer.Exit(1)
