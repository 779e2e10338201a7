"""`bitspot scan`."""

import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bitspot.cli.console import compile_notice
from bitspot.scanning import SAMPLE_PATH

if TYPE_CHECKING:
    from bitspot.cli.tally import Tally
    from bitspot.scanning.formats import Layout, Row
    from bitspot.scanning.run import Scanned

_REGION, _LINE = "X,Y,WIDTH,HEIGHT", "X1,Y1,X2,Y2"


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **more)


_input, _search, _video, _output, _speed = (
    partial(_option, panel) for panel in ("Input", "Search", "Video", "Output", "Speed")
)


def scan(
    inputs: Annotated[
        list[str] | None,
        typer.Argument(
            help="Images, videos, folders, patterns such as 'day*/*.jpg', or rtsp:// and http://."
        ),
    ] = None,
    sample: Annotated[bool, _input("Scan the picture that comes with bitspot.", "--sample")] = False,
    camera: Annotated[int | None, _input("Scan this camera, from 0, until Ctrl-C.", min=0, max=99)] = None,
    model: Annotated[
        list[str] | None, _search("A shipped name or a model file; repeatable. Default: eye.")
    ] = None,
    inside: Annotated[
        str | None, _search("Look for the other labels only in this one's boxes.", metavar="LABEL")
    ] = None,
    min_size: Annotated[float | None, _search("The narrowest object, in pixels.", metavar="PX")] = None,
    max_size: Annotated[float | None, _search("The widest object, in pixels.", metavar="PX")] = None,
    false_alarms: Annotated[
        float | None,
        _search("False boxes to expect on a 640×480 frame. Default: the model's own thresholds."),
    ] = None,
    threshold: Annotated[
        list[float] | None, _search("The lowest score to keep, instead of --false-alarms; or one per model.")
    ] = None,
    region: Annotated[str | None, _search("Scan only this part.", metavar=_REGION)] = None,
    tilt: Annotated[float, _search("Also find objects that lean up to this far.", metavar="DEGREES")] = 0,
    frames: Annotated[int | None, _video("Take at most this many frames from a video.", min=1)] = None,
    every: Annotated[int, _video("Take only every Nth frame.", metavar="N", min=1)] = 1,
    steady: Annotated[bool, _video("Keep a box still while its object is.")] = True,
    line: Annotated[
        list[str] | None, _video("Report the crossings of this line; repeatable.", metavar=_LINE)
    ] = None,
    count: Annotated[
        bool, _output("Print each image's or frame's counts; with --line, the totals.", "--count")
    ] = False,
    as_json: Annotated[bool, _output("Print one JSON object per row.", "--json")] = False,
    as_csv: Annotated[bool, _output("Print CSV.", "--csv")] = False,
    coco: Annotated[
        Path | None, _output("Print COCO results with this file's ids.", metavar="LABELS.json")
    ] = None,
    draw: Annotated[Path | None, _output("Save pictures or videos with boxes here.", metavar="DIR")] = None,
    heatmap: Annotated[Path | None, _output("Save pictures of the scores here.", metavar="DIR")] = None,
    crops: Annotated[Path | None, _output("Save each object here, upright.", metavar="DIR")] = None,
    save_labels: Annotated[
        Path | None, _output("Save a new COCO data set, to correct and train on.", metavar="FILE.json")
    ] = None,
    threads: Annotated[int | None, _speed("Default: every core.")] = None,
    watch: Annotated[
        int | None,
        _speed(
            "For a fixed camera: scan every Nth frame in full, and else only what moved.", metavar="N", min=1
        ),
    ] = None,
    backend: Annotated[str, _speed("cpu, opencl or auto.")] = "cpu",
    scheduler: Annotated[str | None, _speed("Run on this Dask cluster.", metavar="ADDRESS")] = None,
) -> None:
    """Find, count and track objects in images, videos or a camera's frames."""
    names = [*(inputs or []), *[str(SAMPLE_PATH)] * sample]
    if not names and camera is None:
        raise ValueError("name an image, a video or a folder, or try: bitspot scan --sample")
    if as_json + as_csv + (coco is not None) > 1:
        raise ValueError("choose one of --json, --csv and --coco")
    if coco and (count or line):
        raise ValueError("--coco prints boxes, not counts or crossings")
    # A bad file or a lost cluster gets one plain message from us, not a page from a library.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    logging.getLogger("distributed.client").disabled = True
    # Scanning multiplies no large matrices, and has threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

    from bitspot.cli.tally import Tally, report_skipped
    from bitspot.detector import load
    from bitspot.lbp.threads import thread_count
    from bitspot.scanning import coco as coco_files
    from bitspot.scanning import formats
    from bitspot.scanning.inputs import find_sources, source_of
    from bitspot.scanning.lines import Line
    from bitspot.scanning.outputs import Folders, plan_tasks
    from bitspot.scanning.run import ScanJob
    from bitspot.scanning.search import Search

    threads, ends = thread_count(threads), [_numbers(text, "a line", _LINE) for text in line or ()]
    lines, skipped = [Line(*one) for one in ends], Counter[str]()
    draw, heatmap, crops, save_labels = (
        path and path.expanduser() for path in (draw, heatmap, crops, save_labels)
    )
    folders = Folders(draw, heatmap, crops and crops.absolute(), save_labels and save_labels.parent)
    sources = find_sources(names, list(filter(None, folders)), skipped)
    sources += [] if camera is None else [source_of(camera)]
    report_skipped(skipped)
    has_frames = any(source.has_frames for source in sources)
    if lines and not (has_frames or any(source.problem for source in sources)):
        raise ValueError("--line needs a video or a camera")
    with compile_notice():
        search = Search(
            [load(name, backend) for name in dict.fromkeys(model or ["eye"])],
            inside,
            min_size=min_size,
            max_size=max_size,
            false_alarms=false_alarms,
            threshold=threshold or None,
            region=None if region is None else _numbers(region, "a region", _REGION),
            tilt=tilt,
        )
        if coco:
            sources, ids = coco_files.find_ids(coco, sources, search.labels)
        if save_labels:
            coco_files.check_new(save_labels)
        job, tally = (
            ScanJob(search, steady, frames, every, ends, folders.crops, watch),
            Tally(search, lines, bool(save_labels)),
        )
        layout = (
            formats.count_layout(search.labels, has_frames, bool(lines))
            if count
            else formats.box_layout(search.labels, has_frames, tilt > 0, inside is not None, bool(lines))
        )
        stops = list[BaseException]()
        with closing(job.run(plan_tasks(sources, folders), threads, scheduler)) as results:
            rows = _rows(_until_stopped(tally.watch(results, len(sources)), stops), layout, tally)
            text = formats.as_csv if as_csv else formats.as_json_lines if as_json else formats.as_table
            sys.stdout.writelines(coco_files.as_results(rows, ids) if coco else text(rows, layout))
            sys.stdout.flush()
    pictures = " and ".join(map(str, dict.fromkeys(filter(None, (draw, heatmap, crops)))))
    saved = [f"Pictures are in {pictures}."] * bool(pictures)
    if save_labels and tally.kept:
        coco_files.save_labels(save_labels, tally.kept, search.labels)
        saved.append(f"Labels are in {save_labels}; correct them before training on them.")
    tally.summarise(saved)
    if stops:
        raise stops[0]
    if tally.failures:
        raise typer.Exit(1)


def _numbers(text: str, what: str, form: str) -> list[float]:
    try:
        first, second, third, fourth = map(float, re.split(r"[,;\s]+", text.strip("()[] ")))
    except ValueError:
        raise ValueError(f"{what} is four numbers, {form}, not {text!r}") from None
    return [first, second, third, fourth]


def _until_stopped(results: "Iterable[Scanned]", stops: list[BaseException]) -> "Iterator[Scanned]":
    """Ctrl-C is how a camera's scan ends, so the totals and the labels so far are still given."""
    try:
        yield from results
    except (KeyboardInterrupt, SystemExit) as stop:
        stops.append(stop)


def _rows(results: "Iterable[Scanned]", layout: "Layout", tally: "Tally") -> "Iterator[Row]":
    from bitspot.scanning import formats

    for result in results:
        if not layout.counts:
            yield from formats.box_rows(result, layout)
        elif "line" not in layout.names:
            yield formats.count_row(result, layout)
    if layout.counts:
        yield from tally.crossing_rows()
