"""Figures as rows of text, for the terminal and the pages."""

from collections.abc import Callable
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
    "recall@0.01": ("recall at 0.01 false per image", share),
    "recall@0.1": ("recall at 0.1 false per image", share),
    "recall@1": ("recall at 1 false per image", share),
    "recall@equal_error": ("recall at equal error", share),
    "recall@default": ("recall at the default threshold", share),
    "false_per_image@default": ("false per image at that threshold", significant),
    "ap50": ("average precision at IoU 0.5", share),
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


def roc_rows(result: dict[str, Any]) -> Rows:
    detectors = result["detectors"].values()
    rows = [["", *result["detectors"]]]
    for key, (title, show) in _ROC_FIGURES.items():
        if any(key in detector["figures"] for detector in detectors):
            rows.append([title, *(with_interval(d["figures"].get(key), show) for d in detectors)])
    rows.append(["ms a frame, one thread", *(significant(d["ms_per_frame"], 3) for d in detectors)])
    rows.append(["size in bytes", *(f"{d['bytes']:,}" for d in detectors)])
    return rows


def roc_heading(result: dict[str, Any]) -> str:
    data = result["data"]
    part = f" ({data['split']})" if data["split"] else ""
    return (
        f"{data['objects']:,} objects ({', '.join(data['labels'])}) in {data['images']:,} images{part}, "
        f"scanned at {data['min_size']}–{data['max_size']} px. Brackets hold 95% intervals."
    )


CONDITIONS = {
    "size": "width, px",
    "photons": "photons a pixel",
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
        f"wide, {shown['trials']} trials a threshold. Brackets hold 95% intervals."
    )
