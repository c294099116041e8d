"""Figures of the edge table and the node table of a `Selection`, with their intervals."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gms_hpc.core.formatting import format_count
from gms_hpc.core.plotting import use_figure_style
from gms_hpc.data_analysis.centrality import CENTRALITY_NAMES
from gms_hpc.data_analysis.figures.common import (
    NEGATIVE_COLOR,
    POSITIVE_COLOR,
    SERIES_COLORS,
    format_label,
    save_with_notes,
)

_MAX_ROW_COUNT = 80
_MAX_PANEL_COUNT = 5
_UNSELECTED_COLOR = "#888888"
_GROUP_MARKERS = ("o", "s")


def draw_intervals(edges: pd.DataFrame, level: float, path: Path) -> list[str]:
    """Draw the selected pairs of `edges` with their intervals of `level` percent to `path`, and return notes.

    The strongest other pairs fill the first panel. Too many pairs to label share one panel.
    """
    selected_count = int(edges["selected"].sum())
    ranking = edges.assign(magnitude=edges["value"].abs())
    ranking = ranking.sort_values(["selected", "magnitude"], ascending=False, kind="stable")
    pairs = ranking[: max(selected_count, _MAX_ROW_COUNT)].sort_values("value", ascending=False)
    has_labels = len(pairs) <= _MAX_PANEL_COUNT * _MAX_ROW_COUNT
    panel_count = math.ceil(len(pairs) / _MAX_ROW_COUNT) if has_labels else 1
    row_count = math.ceil(len(pairs) / panel_count)
    with use_figure_style():
        height = 1.4 + 0.16 * np.clip(row_count, 8, _MAX_ROW_COUNT)
        figure = Figure((2 + 4.5 * panel_count, height), layout="constrained")
        for index, panel in enumerate(figure.subplots(1, panel_count, sharex=True, squeeze=False)[0]):
            _draw_pairs(panel, pairs[index * row_count : (index + 1) * row_count], has_labels)
            panel.set(ylim=(row_count, -1), xlabel=f"value, with its {level:.4g}% interval; filled if selected")
        if len(pairs) < len(edges):
            others = f" and the {len(pairs) - selected_count} strongest others" if selected_count < len(pairs) else ""
            figure.suptitle(f"{format_count(selected_count, 'selected pair')}{others}, of {len(edges):,}")
        return save_with_notes(figure, path)


def _draw_pairs(panel: Axes, pairs: pd.DataFrame, has_labels: bool) -> None:
    """Draw the value and the interval of each row of `pairs`."""
    y = np.arange(len(pairs))
    sign_colors = np.where(pairs["value"] > 0, POSITIVE_COLOR, NEGATIVE_COLOR)
    colors = np.where(pairs["selected"], sign_colors, _UNSELECTED_COLOR)
    fill_colors = np.where(pairs["selected"], colors, "white")
    panel.hlines(y, pairs["lower"], pairs["upper"], colors=colors.tolist(), linewidth=1.5 if has_labels else 0.3)
    panel.scatter(pairs["value"], y, 18 if has_labels else 2, fill_colors, edgecolors=colors.tolist(), zorder=3)
    panel.axvline(0, color="black", linewidth=0.8)
    if not has_labels:
        panel.set_ylabel("pairs, in order of value")
        return
    labels = [f"{format_label(pair.source)} – {format_label(pair.target)}" for pair in pairs.itertuples()]
    if "stability" in pairs:
        labels = [f"{label} ({stability:.0%})" for label, stability in zip(labels, pairs["stability"], strict=True)]
        panel.set_ylabel("pair (stability)")
    panel.set_yticks(y, labels, fontsize=8)


def draw_nodes(nodes: pd.DataFrame, level: float, path: Path) -> list[str]:
    """Draw the centralities of the strongest `nodes`, with any `level` percent intervals, to `path`. Return notes."""
    strengths = nodes.groupby("variable", sort=False)["strength"].sum()
    variables = strengths.nlargest(_MAX_ROW_COUNT).index[::-1]
    groups = dict(list(nodes.groupby("group", sort=False))) if "group" in nodes else {"": nodes}
    has_intervals = "degree_lower" in nodes
    with use_figure_style():
        figure = Figure((11, 1.4 + 0.14 * (1 + len(groups) / 2) * max(len(variables), 6)), layout="constrained")
        panels = figure.subplots(1, len(CENTRALITY_NAMES), sharey=True)
        legend_handles = {}
        for index, (label, group_nodes) in enumerate(groups.items()):
            rows = group_nodes.set_index("variable").loc[variables]
            color = SERIES_COLORS[index]
            y = np.arange(len(variables)) + 0.3 * ((len(groups) - 1) / 2 - index)
            for panel, name in zip(panels, CENTRALITY_NAMES, strict=True):
                legend_handles[label] = panel.scatter(rows[name], y, 16, color, marker=_GROUP_MARKERS[index])
                if has_intervals:
                    panel.hlines(y, rows[f"{name}_lower"], rows[f"{name}_upper"], colors=color, linewidth=1)
                panel.set_xlabel(name.replace("_", " "))
        panels[0].set_yticks(range(len(variables)), list(map(format_label, variables)), fontsize=8)
        if len(groups) > 1:
            figure.legend(legend_handles.values(), map(format_label, groups), loc="outside upper center", ncols=2)
        if has_intervals:
            caption = f"Bars: the range that holds {level:.4g}% of new samples of this size, estimated by subsampling."
            figure.supxlabel(caption, fontsize=9)
        if len(variables) < len(strengths):
            panels[0].set_title(f"the {len(variables)} strongest of {len(strengths):,}")
        return save_with_notes(figure, path)
