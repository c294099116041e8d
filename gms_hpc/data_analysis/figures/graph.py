"""Figures of a selected graph, and of two groups' graphs."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text
from scipy.cluster import hierarchy

from gms_hpc.core.arrays import Floats, Ints, get_pair_indices
from gms_hpc.core.formatting import format_count
from gms_hpc.core.plotting import use_figure_style
from gms_hpc.data_analysis.figures.common import format_label, save_with_notes
from gms_hpc.data_analysis.figures.edges import draw_edge_legend, draw_edges
from gms_hpc.data_analysis.result import Selection

_MAX_SMALL_GRAPH_NODE_COUNT = 25
# More edges make a large graph illegible, and the heatmap beside it shows them all.
_MAX_EDGES_PER_NODE = 3
# Light colors, on which black text is legible.
_GROUP_COLORS = colormaps["Set3"]
_COMPARISON_CAPTION = "Only the right panel shows tested differences. The other two also differ by chance."
_STRENGTH_CAPTION = "A disc's area is its variable's strength."


def draw_selection(selection: Selection, path: Path, with_strengths: bool = False) -> list[str]:
    """Draw the graph of `selection` to `path`, and return notes on the figure.

    A comparison has a panel for each group and one for their differences, all in one layout and scale. Another large
    graph also gets a heatmap. `with_strengths` adds a disc whose area is each node's strength.
    """
    labels = [format_label(name) for name in selection.names]
    matrices = selection.build_weight_matrices()
    has_heatmap = len(labels) > _MAX_SMALL_GRAPH_NODE_COUNT and not selection.groups
    panel_size, font_size = _choose_sizes(len(labels), bool(selection.groups))
    panel_count = 2 if has_heatmap else len(matrices)
    edge_lists = [_select_drawn_edges(values) for values in matrices]
    max_value = max(float(np.abs(values).max()) for values in matrices) or 1.0
    max_width = 5.0 if max(map(len, edge_lists)) < 60 else 3.0
    positions = _normalize_positions(selection.positions)
    with use_figure_style():
        text_height = 0.9 if selection.groups else 0.4
        figure = Figure((panel_size * panel_count, panel_size + text_height), layout="constrained")
        panels = figure.subplots(1, panel_count, squeeze=False)[0]
        node_texts = []
        for panel, title, values, edges in zip(panels, _build_titles(selection), matrices, edge_lists, strict=False):
            node_texts.append(_draw_nodes(panel, labels, positions, selection.node_style.groups, font_size))
            draw_edge_legend(panel, max_value, max_width)
            edge_count = np.count_nonzero(values) // 2
            omission = f"the {len(edges)} strongest of {edge_count:,} edges" if len(edges) < edge_count else ""
            panel.set_title("\n".join(filter(None, [title, omission])))
        captions = [_COMPARISON_CAPTION] if selection.groups else []
        if with_strengths:
            _draw_strengths(panels, positions, matrices[:-1] if selection.groups else matrices, font_size)
            captions.append(_STRENGTH_CAPTION)
        figure.supxlabel(" ".join(captions), fontsize=10)
        if has_heatmap:
            _draw_heatmap(figure, panels[1], labels, matrices[0], max_value, font_size)
        _draw_group_legend(figure, selection.node_style.groups)

        # The edges avoid the labels, whose extents are known only once the figure is laid out.
        with warnings.catch_warnings(action="ignore"):  # Saving reports any missing glyphs.
            figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for panel, texts, values, edges in zip(panels, node_texts, matrices, edge_lists, strict=False):
            boxes = np.array([(text.get_bbox_patch() or text).get_window_extent().get_points() for text in texts])
            draw_edges(panel, boxes, edges, values[tuple(edges.T)], max_value, max_width)
        return save_with_notes(figure, path)


def _build_titles(selection: Selection) -> list[str]:
    """Return the title of each panel that shows a graph."""
    if not selection.groups:
        return [""]
    column = format_label(selection.group_column)
    titles = [
        f"{column} = {format_label(label)} (n = {group.sample_size:,})" for label, group in selection.groups.items()
    ]
    first_label, second_label = map(format_label, selection.groups)
    difference_count = int(selection.edges["selected"].sum())
    outcome = format_count(difference_count, "difference") if difference_count else "no difference"
    return [*titles, f"{column} = {second_label} minus {column} = {first_label}: {outcome} found"]


def _select_drawn_edges(values: Floats) -> Ints:
    """Return the edges (edge, 2) of the matrix `values`, the strongest last. A large graph gives only its strongest."""
    edges = np.argwhere(np.triu(values))
    edges = edges[np.argsort(np.abs(values[tuple(edges.T)]))]
    return edges[-_MAX_EDGES_PER_NODE * len(values) :] if len(values) > _MAX_SMALL_GRAPH_NODE_COUNT else edges


def _normalize_positions(positions: Floats) -> Floats:
    """Map each coordinate of `positions` (node, 2) to [−1, 1]."""
    half_ranges = np.ptp(positions, axis=0) / 2
    return (positions - positions.min(axis=0) - half_ranges) / np.where(half_ranges, half_ranges, 1)


def _choose_sizes(node_count: int, is_comparison: bool) -> tuple[float, float]:
    """Return the side of a panel in inches, and the font size in points."""
    if node_count > _MAX_SMALL_GRAPH_NODE_COUNT:
        return float(np.clip(node_count * 0.125, 8, 30)), float(np.clip(1500 / node_count, 2, 7.5))
    if is_comparison:
        return 5.5 if node_count < 12 else 7.0, 9.0
    return 7.0, 10.0


def _draw_heatmap(
    figure: Figure, panel: Axes, labels: list[str], values: Floats, max_value: float, font_size: float
) -> None:
    """Draw the matrix `values`, with the nodes ordered by hierarchical clustering."""
    node_count = len(labels)
    distances = max_value - np.abs(values)[get_pair_indices(node_count)]
    order = hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=node_count <= 300))
    ordered_values = np.where(values != 0, values, np.nan)[np.ix_(order, order)]
    ordered_labels = [labels[node] for node in order]
    image = panel.imshow(ordered_values, cmap="coolwarm_r", vmin=-max_value, vmax=max_value, interpolation="nearest")
    panel.set_xticks(range(node_count), ordered_labels, rotation=90, fontsize=font_size)
    panel.set_yticks(range(node_count), ordered_labels, fontsize=font_size)
    figure.colorbar(image, ax=panel, shrink=0.5, label="value of a selected edge (white: no edge)")


def _draw_strengths(panels: Iterable[Axes], positions: Floats, matrices: list[Floats], font_size: float) -> None:
    """Draw a disc behind each node of `matrices` in the first `panels`. Its area is the strength, on one scale."""
    strengths = np.abs(matrices).sum(axis=2)
    areas = (5.5 * font_size) ** 2 * strengths / (strengths.max() or 1.0)
    x, y = positions.T
    for panel, panel_areas in zip(panels, areas, strict=False):
        panel.scatter(x, y, panel_areas, "0.86", linewidths=0, zorder=1, clip_on=False)


def _draw_nodes(
    panel: Axes, labels: list[str], positions: Floats, groups: pd.Categorical | None, font_size: float
) -> list[Text]:
    """Draw and return the `labels` of the nodes at `positions`, in the colors of any `groups`."""
    group_codes = [-1] * len(labels) if groups is None else groups.codes.tolist()
    texts = []
    for label, (x, y), code in zip(labels, positions, group_codes, strict=True):
        box = {"boxstyle": "round", "fc": "white" if code < 0 else _GROUP_COLORS(code), "ec": "0.3", "lw": 0.6}
        texts.append(panel.text(x, y, label, ha="center", va="center", fontsize=font_size, bbox=box))
    x_limit = 1.1 + font_size * max(map(len, labels)) / 600
    panel.set(xlim=(-x_limit, x_limit), ylim=(-1.12, 1.12))
    panel.set_axis_off()
    return texts


def _draw_group_legend(figure: Figure, groups: pd.Categorical | None) -> None:
    if groups is None:
        return
    codes = np.unique(groups.codes[groups.codes >= 0]).tolist()
    handles = [Patch(facecolor=_GROUP_COLORS(code), edgecolor="0.3") for code in codes]
    labels = [format_label(groups.categories[code]) for code in codes]
    figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False)
