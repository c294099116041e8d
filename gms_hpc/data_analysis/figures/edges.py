"""The edges of a drawn graph, which bend around the nodes that they do not join."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.data_analysis.figures.common import NEGATIVE_COLOR, POSITIVE_COLOR

_MAX_LABELED_EDGE_COUNT = 15
# The offsets of an arc's midpoint to try, in order, as fractions of the distance between its ends.
_BENDS = np.array([0, *(sign * size for size in (0.05, 0.1, 0.15, 0.2, 0.27, 0.35) for sign in (1, -1))])
_ARC_PARAMETERS = np.linspace(0, 1, 81)[:, None]
# In pixels: an edge this near to a node would seem to touch it.
_CLEARANCE = 5
# Matplotlib draws text at 3.
_ABOVE_NODES = 4


def route_edge(start: Floats, end: Floats, obstacles: Floats) -> tuple[Floats, bool]:
    """Return the flattest arc from `start` to `end` that meets the fewest `obstacles`, and whether it meets any.

    `obstacles` (box, 2, 2) holds each box's lower left and upper right corner.
    """
    chord = end - start
    normal = np.array([-chord[1], chord[0]])
    parabola = 4 * _ARC_PARAMETERS * (1 - _ARC_PARAMETERS)
    arcs = start + _ARC_PARAMETERS * chord + _BENDS[:, None, None] * parabola * normal
    is_near = ((obstacles[:, 0] < arcs.max(axis=(0, 1))) & (obstacles[:, 1] > arcs.min(axis=(0, 1)))).all(axis=1)
    if not _find_inside(arcs[0], obstacles[is_near]).any():
        return arcs[0], False
    hit_counts = _find_inside(arcs, obstacles[is_near]).any(axis=1).sum(axis=1)
    return arcs[hit_counts.argmin()], bool(hit_counts.min())


def _find_inside(points: Floats, boxes: Floats) -> Bools:
    """Return a mask (..., box) of the `boxes` that contain each of `points` (..., 2)."""
    x, y = points[..., 0, None], points[..., 1, None]
    return (boxes[:, 0, 0] < x) & (x < boxes[:, 1, 0]) & (boxes[:, 0, 1] < y) & (y < boxes[:, 1, 1])


def draw_edges(panel: Axes, boxes: Floats, edges: Ints, weights: Floats, max_value: float, max_width: float) -> None:
    """Draw `edges` (edge, 2) between the nodes whose labels have these `boxes` in pixels, the last edge on top.

    A weight of `max_value` adds `max_width` to the line's width. An edge that cannot avoid another node is drawn over
    it, so that it does not read as two edges. A few edges also show their `weights`.
    """
    centers = boxes.mean(axis=1)
    padded_boxes = boxes + _CLEARANCE * np.array([[-1], [1]])
    to_data = panel.transData.inverted().transform
    arcs, crossing_mask = [], np.zeros(len(edges), bool)
    for index, endpoints in enumerate(edges):
        start, end = centers[endpoints]
        arc, crossing_mask[index] = route_edge(start, end, np.delete(padded_boxes, endpoints, axis=0))
        if crossing_mask[index]:  # It is drawn above the nodes, so it must not cover the labels at its own ends.
            arc = arc[~_find_inside(arc, boxes[endpoints]).any(axis=1)]
        arcs.append(arc)
    if len(edges) <= _MAX_LABELED_EDGE_COUNT:
        _label_edges(panel, arcs, weights)
    for mask, zorder in ((~crossing_mask, 2), (crossing_mask, _ABOVE_NODES)):
        if mask.any():
            fractions = np.abs(weights[mask]) / max_value
            colors = np.where(weights[mask] > 0, POSITIVE_COLOR, NEGATIVE_COLOR).tolist()
            lines = LineCollection(
                [to_data(arcs[index]) for index in np.flatnonzero(mask)],
                colors=list(zip(colors, 0.4 + 0.6 * fractions, strict=True)),
                linewidths=0.4 + max_width * fractions,
                linestyles=np.where(weights[mask] > 0, "solid", "dashed").tolist(),
                zorder=zorder,
                clip_on=False,
            )
            panel.add_collection(lines, autolim=False)


def _label_edges(panel: Axes, arcs: list[Floats], weights: Floats) -> None:
    """Write each of `weights` on the middle half of its arc, where that is farthest from the other `arcs`."""
    for index, (arc, weight) in enumerate(zip(arcs, weights, strict=True)):
        candidates = arc[len(arc) // 4 : len(arc) - len(arc) // 4]
        if not len(candidates):  # The two nodes overlap.
            continue
        other_points = np.vstack([arc[[0, -1]], *arcs[:index], *arcs[index + 1 :]])
        distances = np.linalg.norm(candidates[:, None] - other_points, axis=2).min(axis=1)
        x, y = panel.transData.inverted().transform(candidates[distances.argmax()])
        box = {"fc": "white", "ec": "none", "pad": 1}
        panel.text(x, y, f"{weight:.2f}", ha="center", va="center", fontsize=8, bbox=box, in_layout=False)


def draw_edge_legend(panel: Axes, max_value: float, max_width: float) -> None:
    """Show the lines for `max_value` and for a quarter of it, with either sign."""
    handles = {}
    for sign, color, dashes in ((1, POSITIVE_COLOR, [1.0, 0.0]), (-1, NEGATIVE_COLOR, [3.7, 1.6])):
        for fraction in (1, 0.25):
            label = f"{sign * fraction * max_value:+.2f}"
            handles[label] = Line2D([], [], color=color, dashes=dashes, linewidth=0.4 + max_width * fraction)
    panel.legend(
        handles.values(), handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, frameon=False, handlelength=4
    )
