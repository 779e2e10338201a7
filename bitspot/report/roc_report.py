"""The files that `bitspot roc` writes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bitspot.evaluation.figures import WORKING_RATE, Scorecard
from bitspot.evaluation.finders import ModelFinder
from bitspot.evaluation.task import Task
from bitspot.ga.truth.photos import Photo
from bitspot.report import pictures
from bitspot.report.files import csv_text, json_text, page_text, write_report
from bitspot.report.roc_gallery import galleries
from bitspot.report.tables import confusion_rows, label_figure_rows, label_rows, roc_heading, roc_rows

_CURVE_COLUMNS = ("threshold", "recall", "false_per_probe", "false_per_image", "precision")
_MOST_LINES = 20  # in a plot; there are no more colours


def write_roc_report(
    folder: Path,
    result: dict[str, Any],
    cards: Sequence[Sequence[Scorecard]],
    task: Task,
    photos: Sequence[Photo],
) -> None:
    """`cards` has a list for each detector, with one card for each label."""
    detectors, images = result["detectors"], result["data"]["images"]
    by_label = {
        (name, label): entry for name, one in detectors.items() for label, entry in one["by_label"].items()
    }
    pooled = {(name,): entry for name, entry in detectors.items()}
    page = page_text(
        "roc.html",
        result=result,
        heading=roc_heading(result),
        rows=roc_rows(result),
        plots=_plots(detectors, images),
        working_rate=WORKING_RATE,
        sections=[_section(own, detectors[own[0].entrant.name], task, photos) for own in cards],
    )
    figure_columns = ("figure", "value", "low", "high")
    texts = {
        "roc.json": json_text(result),
        "roc.csv": csv_text([("detector", *figure_columns), *_figure_rows(pooled)]),
        "curves.csv": csv_text([("detector", "curve", *_CURVE_COLUMNS), *_curve_rows(pooled)]),
        "roc-labels.csv": csv_text([("detector", "label", *figure_columns), *_figure_rows(by_label)]),
        "curves-labels.csv": csv_text(
            [("detector", "label", "curve", *_CURVE_COLUMNS), *_curve_rows(by_label)]
        ),
        "confusion.csv": csv_text([("detector", "true", "reported", "count"), *_confusion_rows(detectors)]),
        "roc.html": page,
    }
    write_report(folder, texts)


def _figure_rows(entries: Mapping[Any, Any]) -> Iterator[Sequence[object]]:
    for names, entry in entries.items():
        for key, figure in entry["figures"].items():
            yield *names, key, figure["value"], figure["low"], figure["high"]
        for key in ("ms_per_frame", "bytes", "objects", "probes", "empty_probes"):
            if key in entry:
                yield *names, key, entry[key], None, None


def _curve_rows(entries: Mapping[Any, Any]) -> Iterator[Sequence[object]]:
    for names, entry in entries.items():
        for key, curve in entry["curves"].items():
            for point in range(len(curve["recall"])):
                yield *names, key, *(curve[c][point] if c in curve else None for c in _CURVE_COLUMNS)


def _confusion_rows(detectors: dict[str, Any]) -> Iterator[Sequence[object]]:
    for name, detector in detectors.items():
        if confusion := detector.get("confusion"):
            labels = [*confusion["labels"], None]
            for (true, reported), count in np.ndenumerate(confusion["counts"]):
                yield name, labels[true], labels[reported], count


def _plots(entries: dict[str, Any], images: int) -> dict[str, str]:
    """Draw a line for each detector, or each label."""
    names, detectors = list(entries), entries.values()
    objects = max(entry["objects"] for entry in detectors)
    windows = pictures.new_plot("false acceptance per probe", "miss rate")
    windows.set(xscale="log", xlim=(0.5 / max(1, *(d["probes"] for d in detectors)), 1))
    windows.set(yscale="log", ylim=(0.5 / objects, 1.1))
    boxes = pictures.new_plot("false detections per image", "recall")
    boxes.set(xscale="log", xlim=(min(0.5 / images, 0.01), 30), ylim=(0, 1.02))
    precision = pictures.new_plot("recall", "precision")
    precision.set(xlim=(0, 1.01), ylim=(0, 1.02))
    for detector in detectors:
        curves = {
            key: {c: np.array(v) for c, v in curve.items()} for key, curve in detector["curves"].items()
        }
        # A count of zero has no place on a log axis; it is drawn past the edge.
        false, missed = curves["windows"]["false_per_probe"], 1 - curves["windows"]["recall"]
        windows.step(np.maximum(false, 1e-15), np.maximum(missed, 1e-15), where="post")
        false = np.maximum(curves["detections"]["false_per_image"], 1e-15)
        boxes.step(false, curves["detections"]["recall"], where="post")
        recalls, precisions = curves["precision"]["recall"], curves["precision"]["precision"]
        precision.step(
            np.append(0 * recalls[:1], recalls), np.append(precisions[:1], precisions), where="pre"
        )
    plots = {
        "Grouped detections: higher is better": boxes,
        "Window ROC, on raw hits: lower is better": windows,
        "Precision and recall at IoU 0.5": precision,
    }
    return {title: pictures.plot_url(axes, axes.get_lines(), names) for title, axes in plots.items()}


def _section(
    cards: Sequence[Scorecard], entry: dict[str, Any], task: Task, photos: Sequence[Photo]
) -> dict[str, Any]:
    entrant, several = cards[0].entrant, len(cards) > 1
    section: dict[str, Any] = {
        "name": entrant.name,
        "labels": several and label_rows(entry),
        "label_figures": several and label_figure_rows(entry),
        "plots": _plots(entry["by_label"], len(photos)) if 1 < len(cards) <= _MOST_LINES else {},
        "confusion": confusion_rows(entry),
        "galleries": galleries(cards, task, photos),
        "heat": None,
    }
    if isinstance(finder := entrant.finder, ModelFinder):
        photo = next(photo for photo in photos if task.objects(photo))
        heat = finder.detector.heatmap(task.image(photo, entrant.colour), *finder.sizes(task.sizes))
        section["heat"] = pictures.heat_picture(task.image(photo, colour=True), heat)
        section["tables"] = list(pictures.table_pictures(finder.detector.model))
        section["look"] = entrant.looks_twice
    return section
