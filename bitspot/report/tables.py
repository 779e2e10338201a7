"""Figures as rows of text, for the terminal and the pages."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np

Rows = list[list[str]]  # the first row is the header


def significant(value: float, digits: int = 2) -> str:
    return np.format_float_positional(value, digits, unique=False, fractional=False, trim="-")


def share(value: float) -> str:
    return f"{value:.3f}"


def percent(value: float) -> str:
    return f"{significant(100 * value)}%"


def with_interval(figure: dict[str, Any] | None, show: Callable[[float], str] = significant) -> str:
    """Write "value (low to high)". An end that the data does not fix is a question mark."""
    if figure is None:
        return "–"
    if figure["value"] is None:
        return figure.get("reason", "not reached")
    if figure["low"] is None and figure["high"] is None:
        return show(figure["value"])
    low, high = ("?" if figure[end] is None else show(figure[end]) for end in ("low", "high"))
    return f"{show(figure['value'])} ({low} to {high})"


_ROC_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "mean_ap50": ("mean over labels: AP at IoU 0.5", share),
    "mean_ap75": ("mean over labels: AP at IoU 0.75", share),
    "mean_f1@default": ("mean over labels: F1 at the default threshold", share),
    "mean_f1@best": ("mean over labels: F1 at the best threshold", share),
    "recall@0.01": ("recall at 0.01 false per image", share),
    "recall@0.1": ("recall at 0.1 false per image", share),
    "recall@1": ("recall at 1 false per image", share),
    "recall@equal_error": ("recall at equal error", share),
    "recall@default": ("recall at the default threshold", share),
    "false_per_image@default": ("false per image at that threshold", significant),
    "ap50": ("average precision at IoU 0.5", share),
    "ap75": ("average precision at IoU 0.75", share),
    "precision@default": ("precision at IoU 0.5 and the default threshold", share),
    "overlap_recall@default": ("recall there", share),
    "f1@default": ("F1 there", share),
    "f1@best": ("F1 at the best threshold", share),
    "count_error@default": ("counting error per image", "{:.2f}".format),
    "count_error@mean": ("the same when always guessing the mean", "{:.2f}".format),
    "window_roc_area": ("window ROC area", "{:.6f}".format),
    "false_per_probe@90": ("false acceptance per probe at 90% recall", percent),
    "false_per_empty_probe@90": ("the same on images with no object", percent),
    "position_error_px": ("median position error, px", significant),
    "position_error_widths": ("median position error, box widths", significant),
    "side_correct": ("side named correctly", share),
    "worse_eye@0.05": ("worse eye within 0.05 eye distances", share),
    "worse_eye@0.1": ("worse eye within 0.10 eye distances", share),
    "worse_eye@0.25": ("worse eye within 0.25 eye distances", share),
}


_LABEL_COLUMNS = {
    "ap50": "AP50",
    "ap75": "AP75",
    "precision@default": "precision",
    "overlap_recall@default": "recall",
    "f1@default": "F1",
    "f1@best": "best F1",
    "recall@0.1": "recall at 0.1",
    "count_error@default": "count error",
    "count_error@mean": "by the mean",
}


def _figure_rows(entries: dict[str, Any]) -> Rows:
    rows = [["", *entries]]
    for key, (title, show) in _ROC_FIGURES.items():
        if any(key in entry["figures"] for entry in entries.values()):
            rows.append(
                [title, *(with_interval(entry["figures"].get(key), show) for entry in entries.values())]
            )
    return rows


def roc_rows(result: dict[str, Any]) -> Rows:
    detectors = result["detectors"].values()
    sizes = [
        f"{d['min_size']}–{d['max_size']}" if d["max_size"] else f"from {d['min_size']}" for d in detectors
    ]
    return [
        *_figure_rows(result["detectors"]),
        ["widths scanned for, px", *sizes],
        ["ms per frame, one thread", *(significant(d["ms_per_frame"], 3) for d in detectors)],
        ["size in bytes", *(f"{d['bytes']:,}" for d in detectors)],
    ]


def label_figure_rows(detector: dict[str, Any]) -> Rows:
    return _figure_rows(detector["by_label"])


def label_rows(detector: dict[str, Any]) -> Rows:
    """The main figures without intervals, one row per label."""
    keys = [key for key in _LABEL_COLUMNS if key in detector["figures"]]
    rows = [["label", "objects", *(_LABEL_COLUMNS[key] for key in keys)]]
    for label, entry in detector["by_label"].items():
        values = [(entry["figures"][key]["value"], _ROC_FIGURES[key][1]) for key in keys]
        rows.append([label, f"{entry['objects']:,}", *("–" if v is None else show(v) for v, show in values)])
    return rows


def confusion_rows(detector: dict[str, Any]) -> Rows:
    if "confusion" not in detector:
        return []
    labels, counts = detector["confusion"]["labels"], detector["confusion"]["counts"]
    rows = [[true, *map(str, row)] for true, row in zip([*labels, "(nothing)"], counts, strict=True)]
    rows[-1][-1] = "–"
    return [["true \\ reported", *labels, "(missed)"], *rows]


def roc_tables(result: dict[str, Any]) -> Iterator[tuple[str, Rows]]:
    """What the terminal shows: each table with its heading."""
    yield roc_heading(result), roc_rows(result)
    for name, detector in result["detectors"].items():
        if len(detector["by_label"]) > 1:
            yield f"Each label of {name}, at its default threshold where one is needed:", label_rows(detector)
            if rows := confusion_rows(detector):
                yield f"Confusion of {name}, at its default threshold:", rows


def roc_heading(result: dict[str, Any]) -> str:
    data = result["data"]
    part = f" ({data['split']})" if data["split"] else ""
    several = any(len(detector["by_label"]) > 1 for detector in result["detectors"].values())
    return (
        f"{data['objects']:,} objects ({', '.join(data['labels'])}) in {data['images']:,} images{part}. "
        f"Brackets hold 95% intervals.{' Figures that are not means pool the labels.' * several}"
    )


CONDITIONS = {
    "size": "width, px",
    "photons": "photons per pixel",
    "blur": "blur σ, px",
    "tilt": "tilt, degrees",
    "contrast": "contrast in clutter",
    "contrast_moving_video": "contrast, video of moving clutter",
    "contrast_noisy_frame": "contrast, one noisy frame",
    "contrast_noisy_video": "contrast, noisy video",
}
ACUITIES = {"box": "shift of the box, px", "centre": "shift of the sub-pixel centre, px"}
_CRITERIA = {"threshold": "75% correct", "recall_90": "90% of clean recall"}
_DECIBELS = {"energy_db": "as contrast energy, dB", "psnr_db": "as PSNR, dB"}
_HEAT_FIGURES = {
    "peak_on_target": "peak on a target",
    "roc_area": "ROC area",
    "normalised_saliency": "normalised saliency",
    "skipped@99": "skipped at 99% recall",
}


def limits_rows(result: dict[str, Any], full: bool = False) -> Rows:
    """Without `full`, leave out the figures that restate another."""
    rows = [["", *result["detectors"]]]

    def add(title: str, *path: str, show: Callable[[float], str] = significant) -> None:
        figures = [
            reduce(lambda part, key: part and part.get(key), path, d) for d in result["detectors"].values()
        ]
        if known := next(filter(None, figures), None):
            chance = f" (chance {significant(known['chance'])})" if "chance" in known else ""
            rows.append([title + chance, *(with_interval(figure, show) for figure in figures)])

    add("clean recall", "clean_recall", show=share)
    for key, criterion in _CRITERIA.items():
        add(f"distance, m: {criterion}", "distance", key)
    for name, title in CONDITIONS.items():
        add(f"{title}: {_CRITERIA['threshold']}", "thresholds", name, "threshold")
        for key, scale in _DECIBELS.items() if full or name == "contrast" else ():
            add(f"  {scale}", "thresholds", name, key, show="{:.1f}".format)
        add(f"  {_CRITERIA['recall_90']}", "thresholds", name, "recall_90")
    for name, title in ACUITIES.items():
        add(f"{title}: {_CRITERIA['threshold']}", "acuity", name, "threshold")
    for stage in ("pixels", "level", "codes", "table"):
        add(f"efficiency: {stage}", "efficiency", "stages", stage, "efficiency", show=share)
        if full:
            add("  d′", "efficiency", "stages", stage, "d_prime", show="{:.1f}".format)
    for key, title in _HEAT_FIGURES.items():
        add(f"heat map: {title}", "heat_map", key, show=share)
    return rows


def limits_heading(result: dict[str, Any]) -> str:
    shown = result["stimuli"]
    return (
        f"{shown['objects']} objects ({', '.join(result['data']['labels'])}) shown {shown['size']:g} px "
        f"wide, {shown['trials']} trials per threshold. Brackets hold 95% intervals."
    )
