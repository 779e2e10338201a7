"""The files that `bitspot limits` writes."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter

from bitspot.psychophysics import experiments, stimuli
from bitspot.psychophysics.probit import CORRECT
from bitspot.report import pictures
from bitspot.report.files import json_text, page_text, write_report
from bitspot.report.tables import ACUITIES, CONDITIONS, limits_heading, limits_rows, significant


def write_limits_report(
    folder: Path, result: dict[str, Any], view: stimuli.View, shown: dict[str, experiments.Condition]
) -> None:
    detectors, rng = result["detectors"], np.random.default_rng(0)
    plots, examples = {}, []
    for key, title in CONDITIONS.items():
        outcomes = {name: detector["thresholds"].get(key) for name, detector in detectors.items()}
        if any(outcomes.values()):
            plots[title] = _psychometric_plot(outcomes)
        if (
            not shown[key].video
            and (level := next(iter(outcomes.values()))["threshold"]["value"]) is not None
        ):
            frame = shown[key].show(view, level, rng)[0]
            examples.append((title, significant(level), pictures.image_url(frame.image(), "png")))
    for key, title in ACUITIES.items():
        plots[title] = _psychometric_plot({name: entry["acuity"][key] for name, entry in detectors.items()})
    if stages := {
        name: one["efficiency"]["stages"] for name, one in detectors.items() if "efficiency" in one
    }:
        plots["efficiency at each stage"] = _efficiency_plot(stages)
    page = page_text(
        "limits.html",
        result=result,
        heading=limits_heading(result),
        rows=limits_rows(result, full=True),
        plots=plots,
        clean=pictures.image_url(view.image(), "png"),
        examples=examples,
        experiments=experiments,
        stimuli=stimuli,
    )
    write_report(folder, {"limits.json": json_text(result), "limits.html": page})


def _psychometric_plot(outcomes: dict[str, Any]) -> str:
    """A detector with no outcome keeps its colour, and is left out."""
    first = next(filter(None, outcomes.values()))
    axes = pictures.new_plot(first["unit"], "share correct; dashed: recall")
    axes.axhline(CORRECT, color="grey", linewidth=0.8)
    dots = []
    for number, outcome in enumerate(outcomes.values()):
        if outcome is None:
            continue
        curve, colour, threshold = outcome["curve"], f"C{number}", outcome["threshold"]
        levels, trials, correct = (np.array(curve[key]) for key in ("level", "trials", "correct"))
        tried = trials > 0
        sizes = 600 * trials[tried] / trials.sum()
        axes.scatter(levels[tried], correct[tried] / trials[tried], sizes, colour, alpha=0.4, linewidths=0)
        dots += axes.plot([], [], "o-", color=colour)
        if threshold["value"] is not None:
            axes.plot(levels, np.where(tried, curve["fit"], np.nan), color=colour)
            axes.plot(
                (threshold["low"], threshold["high"]), (CORRECT, CORRECT), "|-", color=colour, linewidth=3
            )
        if recall := outcome.get("recall_curve"):
            axes.plot(recall["level"], recall["recall"], "--", color=colour, linewidth=1)
    low, high = sorted(levels[[0, -1]])
    axes.set(xscale="log" if low > 0 else "linear", xlim=(low, high), ylim=(0, 1.03))
    if low > 0 and high < 1000 * low:
        axes.set_xticks([t for t in np.outer(10.0 ** np.arange(-4, 4), (1, 2, 5)).flat if low <= t <= high])
    axes.xaxis.set(
        major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_formatter=NullFormatter()
    )
    return pictures.plot_url(axes, dots, [name for name in outcomes if outcomes[name]])


def _efficiency_plot(models: dict[str, Any]) -> str:
    axes = pictures.new_plot("stage", "efficiency")
    for stages in models.values():
        value, low, high = np.transpose([list(stage["efficiency"].values()) for stage in stages.values()])
        (line,) = axes.plot(list(stages), value, "o-")
        axes.vlines(list(stages), low, high, line.get_color())
    axes.set_ylim(bottom=0)
    return pictures.plot_url(axes, axes.get_lines(), list(models))
