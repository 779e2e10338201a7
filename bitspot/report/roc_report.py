"""The files that `bitspot roc` writes."""

from collections.abc import Iterator, Sequence
from heapq import nlargest, nsmallest
from pathlib import Path
from typing import Any

import numpy as np

from bitspot.evaluation.figures import WORKING_RATE, Scorecard
from bitspot.evaluation.task import Task
from bitspot.ga.truth.matching import FALSE
from bitspot.ga.truth.photos import Photo
from bitspot.report import pictures
from bitspot.report.files import write_csv, write_json, write_page
from bitspot.report.tables import roc_heading, roc_rows, significant

_GALLERY = 16
_CURVE_COLUMNS = ("threshold", "recall", "false_per_probe", "false_per_image", "precision")


def write_roc_report(
    folder: Path, result: dict[str, Any], cards: Sequence[Scorecard], task: Task, photos: Sequence[Photo]
) -> None:
    write_json(folder / "roc.json", result)
    write_csv(folder / "roc.csv", _figure_rows(result["detectors"]))
    write_csv(folder / "curves.csv", _curve_rows(result["detectors"]))
    write_page(
        folder / "roc.html",
        "roc.html",
        result=result,
        heading=roc_heading(result),
        rows=roc_rows(result),
        plots=_plots(result),
        working_rate=WORKING_RATE,
        sections=[_section(card, task, photos) for card in cards],
    )


def _figure_rows(detectors: dict[str, Any]) -> Iterator[Sequence[object]]:
    yield "detector", "figure", "value", "low", "high"
    for name, detector in detectors.items():
        for key, figure in detector["figures"].items():
            yield name, key, figure["value"], figure["low"], figure["high"]
        for key in ("ms_per_frame", "bytes", "probes", "empty_probes"):
            yield name, key, detector[key], None, None


def _curve_rows(detectors: dict[str, Any]) -> Iterator[Sequence[object]]:
    yield "detector", "curve", *_CURVE_COLUMNS
    for name, detector in detectors.items():
        for key, curve in detector["curves"].items():
            for point in range(len(curve["recall"])):
                yield name, key, *(curve[c][point] if c in curve else None for c in _CURVE_COLUMNS)


def _plots(result: dict[str, Any]) -> dict[str, str]:
    names, detectors = list(result["detectors"]), result["detectors"].values()
    images, objects = result["data"]["images"], result["data"]["objects"]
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


def _section(card: Scorecard, task: Task, photos: Sequence[Photo]) -> dict[str, Any]:
    objects: list[tuple] = []  # score, best window's score, image, box
    false = []
    for index, outcome in enumerate(card.outcomes):
        found, hit = outcome.found, outcome.verdicts >= 0
        scores = np.full(len(outcome.truth.boxes), -np.inf)
        scores[outcome.verdicts[hit]] = found.scores[hit]
        objects += zip(scores, outcome.best_windows, [index] * len(scores), outcome.truth.boxes, strict=True)
        worst = np.flatnonzero(outcome.verdicts == FALSE)[:_GALLERY]
        false += [(found.scores[row], index, found.boxes[row]) for row in worst]

    def tile(score: float, index: int, box: np.ndarray, colour: tuple[int, int, int]) -> dict[str, str]:
        return {
            "url": pictures.thumbnail(task.read(photos[index])[0], box, colour),
            "name": Path(photos[index].name).name,
            "score": f"score {significant(score, 4)}" if np.isfinite(score) else "no hit",
        }

    cut = card.working_threshold()
    missed = [row for row in objects if row[0] < cut]
    section = {
        "name": card.entrant.name,
        "missed": len(missed),
        "misses": [
            tile(score, index, box, pictures.TRUE_COLOUR)
            for score, _, index, box in nsmallest(_GALLERY, missed, key=lambda row: row[:2])
        ],
        "false": [tile(*row, pictures.FOUND_COLOUR) for row in nlargest(_GALLERY, false, key=lambda r: r[0])],
        "heat": None,
        "tables": [],
    }
    if detector := card.entrant.detector:
        grey = task.read(photos[objects[0][2]])[0]
        section["heat"] = pictures.heat_picture(grey, detector.heatmap(grey, *task.sizes))
        section["tables"] = list(pictures.table_pictures(detector))
    return section
