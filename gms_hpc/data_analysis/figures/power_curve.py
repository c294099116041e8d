"""The figure of `power`: the TPR against the sample size, with the target and the sample size that reaches it."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from gms_hpc.core.plotting import save_figure, use_figure_style
from gms_hpc.data_analysis.figures.common import SERIES_COLORS

_LINE_STYLES = ("-", "--")
# The estimated sample size, and the lower and upper end of its range. None is outside the simulated sizes.
type SampleSizeRange = tuple[int | None, int | None, int | None]


def draw_power_curve(
    curve: pd.DataFrame, estimates: Mapping[str, tuple[str, SampleSizeRange]], target: float, path: Path
) -> None:
    """Draw `curve`, a `Power.full_curve`, and the `target` TPR to `path`.

    `estimates` maps each prefix of the columns to a description of its edges, and to the size that reaches `target`.
    """
    with use_figure_style():
        figure = Figure((6.5, 4.2), layout="constrained")
        panel = figure.subplots()
        for index, (prefix, (subject, (sample_size, low, high))) in enumerate(estimates.items()):
            color = SERIES_COLORS[index]
            label = f"{subject}: {_format_estimate(sample_size, low, high)}"
            panel.plot(curve[f"{prefix}TPR"], _LINE_STYLES[index], marker="o", markersize=3, color=color, label=label)
            panel.fill_between(
                curve.index, curve[f"{prefix}low"], curve[f"{prefix}high"], color=color, alpha=0.15, lw=0
            )
            if sample_size is not None:
                panel.plot([sample_size, sample_size], [0, target], ":", color=color, marker="D", markevery=[1])
        panel.axhline(target, color="0.4", linewidth=0.8, label=f"target, {target:g}")
        panel.set(xscale="log", ylim=(0, 1.02), xlabel="sample size, n", ylabel="share of the edges found, TPR")
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.tick_params(axis="x", labelsize=8)
        figure.legend(loc="outside lower center", frameon=False)
        save_figure(figure, path)


def _format_estimate(sample_size: int | None, low: int | None, high: int | None) -> str:
    """Format `sample_size`, or if there is none, as much of the range `low` to `high` as is known."""
    if sample_size:
        return f"n = {sample_size:,}"
    if low and high:
        return f"n = {low:,} to {high:,}"
    if low:
        return f"n is at least {low:,}"
    if high:
        return f"n is at most {high:,}"
    return "no single size among these"
