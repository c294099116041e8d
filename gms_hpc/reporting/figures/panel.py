"""The drawing of one panel of a figure."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, NullLocator
from pandas.api.types import is_numeric_dtype

from gms_hpc.core.arrays import Floats
from gms_hpc.core.formatting import format_rounded, replace_control_characters
from gms_hpc.core.plotting import GRID_COLOR, LineStyle, build_line_options
from gms_hpc.reporting.axis_selection import FigureLayout
from gms_hpc.reporting.curves import RATE_TITLES
from gms_hpc.reporting.figures import style
from gms_hpc.reporting.figures.style import Palette
from gms_hpc.reporting.point_flags import OUTLINE_MARKERS, has_flag
from gms_hpc.reporting.text import CONFIDENCE_Z, ENTRY_DENSITY, get_axis_title

_DECIMAL_FORMATTER = FuncFormatter(lambda value, _: f"{value:.0f}" if value >= 1000 else format_rounded(float(value)))
_MAX_HORIZONTAL_LABELS = 4
_MAX_LABEL_LENGTH = 40
# The width of a character in a point's label, as a fraction of the panel.
_CHARACTER_WIDTH = 0.018
_RATE_LIMITS = (-0.04, 1.04)


def list_rotated_labels(x_values: pd.Series) -> list[str]:
    """Return the truncated tick labels if `x_values` has too many categories for horizontal text, or else []."""
    if is_numeric_dtype(x_values) or x_values.nunique() <= _MAX_HORIZONTAL_LABELS:
        return []
    labels = map(replace_control_characters, x_values.unique())
    return [label if len(label) <= _MAX_LABEL_LENGTH else f"{label[: _MAX_LABEL_LENGTH - 1]}…" for label in labels]


def draw_metric(
    panel: Axes,
    rows: pd.DataFrame,
    metadata: Mapping[str, Any],
    layout: FigureLayout,
    palette: Palette,
    logarithmic_x: bool,
) -> None:
    """Draw the `rows` of one metric, which `metadata` describes, against `layout.x`.

    A row without a mean interrupts its line, and is marked on the x axis.
    """
    x = layout.x
    is_x_numeric = is_numeric_dtype(rows[x])
    x_values = pd.Index(rows[x].unique())
    for value, curve in rows.groupby(layout.lines, sort=False):
        if is_x_numeric:
            curve = curve.sort_values(x)
            positions = curve[x].to_numpy()
        else:  # Dodge the lines, so that equal values do not hide each other.
            fraction = (list(palette).index(value) + 0.5) / len(palette)
            positions = x_values.get_indexer(curve[x]) + style.DODGE_WIDTH * (fraction - 0.5)
        _draw_curve(panel, positions, curve, palette[value], is_connected=is_x_numeric)
        _draw_outlines(panel, positions, curve["mean"].to_numpy(), curve)
    if metadata["is_error_rate"]:
        _draw_nominal_levels(panel, sorted(rows["alpha"].unique()), is_x_axis=x == "alpha")
    panel.set_title(metadata["title"])
    _configure_y_axis(panel, metadata["scale"])
    if is_x_numeric:
        _configure_numeric_x_axis(panel, x, x_values.tolist(), logarithmic_x)
    else:
        _configure_categorical_x_axis(panel, rows[x])


def draw_trade_off(panel: Axes, points: pd.DataFrame, rates: tuple[str, str], lines: str, palette: Palette) -> None:
    """Draw `points` from `build_trade_off_curves` with `rates` as x and y, and a curve per value of `lines`."""
    x_rate, y_rate = rates
    points = points.dropna(subset="TPR")
    for (value, _), curve in points.groupby([lines, "level_label"], sort=False):
        panel.plot(curve[x_rate].to_numpy(), curve[y_rate].to_numpy(), **build_line_options(palette[value]))
    _draw_outlines(panel, points[x_rate].to_numpy(), points[y_rate].to_numpy(), points)
    panel.set(xlabel=RATE_TITLES[x_rate], ylabel=RATE_TITLES[y_rate])
    # Precision and recall have their full range. The false positive rate may be very small.
    panel.set_ylim(*_RATE_LIMITS)
    if x_rate == "TPR":
        panel.set_xlim(*_RATE_LIMITS)
    else:
        max_rate = max([1e-4, *points[x_rate]])
        panel.set_xlim(-0.05 * max_rate, 1.1 * max_rate)
        panel.locator_params("x", nbins=5)
    colors = [palette[value].color for value in points[lines]]
    priorities = (points["TPR"] * points["precision"]).to_numpy()
    _label_points(panel, points[[x_rate, y_rate]].to_numpy(), list(points["point_label"]), colors, priorities)


def draw_histogram(panel: Axes, rows: pd.DataFrame, lines: str, palette: Palette) -> None:
    """Draw `rows` from `Summary.build_histogram`, with one curve per value of the axis `lines`."""
    for value, curve in rows.groupby(lines, sort=False):
        panel.plot(curve["entry"], curve["mean"], **build_line_options(palette[value]))
    panel.set(xlabel=get_axis_title("entry"), ylabel=ENTRY_DENSITY)


def _draw_outlines(panel: Axes, x: Floats, y: Floats, rows: pd.DataFrame) -> None:
    """Draw a ring or a square around each point (`x`, `y`) whose row in `rows` is flagged."""
    for flag, marker in OUTLINE_MARKERS.items():
        mask = has_flag(rows, flag).to_numpy()
        if mask.any():
            panel.plot(x[mask], y[mask], marker, markersize=13, markerfacecolor="none", color=style.GUIDE_COLOR)


def _draw_curve(panel: Axes, x: Floats, curve: pd.DataFrame, line_style: LineStyle, is_connected: bool) -> None:
    """Draw the means in `curve` at `x`, with a band where adjacent points have standard errors and bars elsewhere."""
    means = curve["mean"].to_numpy()
    half_widths = CONFIDENCE_Z * curve["se"].to_numpy()
    color = line_style.color
    options = build_line_options(line_style)
    if not is_connected:
        options["linestyle"] = ""
    elif len(x) > 12:
        options["markersize"] *= 0.7
    if "is_constant" in curve and curve["is_constant"].all():
        options["marker"] = ""
    panel.plot(x, means, **options)

    needs_bar = ~np.isnan(half_widths)
    if is_connected:
        lower_bounds, upper_bounds = means - half_widths, means + half_widths
        panel.fill_between(x, lower_bounds, upper_bounds, color=color, alpha=style.BAND_OPACITY, linewidth=0)
        has_standard_error = np.pad(needs_bar, 1)
        needs_bar &= ~(has_standard_error[:-2] | has_standard_error[2:])
    if needs_bar.any():
        panel.errorbar(x[needs_bar], means[needs_bar], half_widths[needs_bar], fmt="none", color=color, elinewidth=1)

    missing_x = x[np.isnan(means)]
    if len(missing_x):
        on_x_axis: dict[str, Any] = {"transform": panel.get_xaxis_transform(), "clip_on": False, "zorder": 4}
        panel.plot(missing_x, np.zeros(len(missing_x)), "x", color=color, markeredgewidth=2, **on_x_axis)


def _draw_nominal_levels(panel: Axes, levels: Sequence[float], is_x_axis: bool) -> None:
    """Draw a horizontal line at each of the ascending `levels`, or the line y = x if the level is the x axis."""
    options: dict[str, Any] = {"color": style.GUIDE_COLOR, "linewidth": 1.2, "zorder": 1}
    if is_x_axis:
        diagonal = np.geomspace(levels[0], levels[-1])
        panel.plot(diagonal, diagonal, **options)
        return
    for level in levels:
        panel.axhline(level, **options)
    panel.update_datalim([(0, levels[-1])], updatex=False)
    panel.autoscale_view()


def _configure_y_axis(panel: Axes, scale: str) -> None:
    """Apply a metric's `scale`, which is "logarithmic", "from zero" or ""."""
    if scale == "logarithmic":
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter(_DECIMAL_FORMATTER)
        panel.yaxis.set_minor_formatter(NullFormatter())
        return
    low, high = panel.get_ylim()
    if high - low < 1e-6:  # Differences this small are rounding errors.
        panel.set_ylim(low - 0.01, high + 0.01)
    if scale == "from zero":
        panel.set_ylim(bottom=-0.03 * panel.get_ylim()[1])


def _configure_numeric_x_axis(panel: Axes, axis: str, values: list[float], logarithmic: bool) -> None:
    panel.set_xlabel(get_axis_title(axis))
    if logarithmic:
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
    else:
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=isinstance(values[0], int), steps=[1, 2, 5, 10]))
    if ticks := style.compute_ticks(values, logarithmic):
        panel.set_xticks(ticks)
    panel.xaxis.set_major_formatter(_DECIMAL_FORMATTER)


def _configure_categorical_x_axis(panel: Axes, x_values: pd.Series) -> None:
    categories = list(x_values.unique())
    ticks = range(len(categories))
    if rotated_labels := list_rotated_labels(x_values):
        panel.set_xticks(ticks, rotated_labels, fontsize=8, rotation=45, ha="right", rotation_mode="anchor")
    else:
        panel.set_xticks(ticks, [textwrap.fill(label, 60 // len(categories)) for label in categories], fontsize=8)
    panel.set_xlim(-0.5, len(categories) - 0.5)
    panel.grid(False, axis="x")
    for tick in ticks[1:]:
        panel.axvline(tick - 0.5, color=GRID_COLOR, linewidth=0.8, zorder=0)


def _label_points(
    panel: Axes, points: Floats, labels: Sequence[str], colors: Sequence[str], priorities: Floats
) -> None:
    """Write `labels` beside `points` (point, 2), in descending order of `priorities`. Omit those that would overlap."""
    relative_points = (panel.transData + panel.transAxes.inverted()).transform(points)
    label_length = max(map(len, labels), default=0)
    spacing = np.array([max(style.LABEL_SPACING[0], _CHARACTER_WIDTH * label_length), style.LABEL_SPACING[1]])
    background = {"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.5}
    occupied_positions = np.empty((0, 2))
    for index in np.argsort(-priorities):
        if not labels[index]:
            continue
        for position in relative_points[index] + spacing * style.LABEL_OFFSETS:
            is_inside = (np.abs(position - 0.5) < 0.5 - spacing / 4).all()
            is_overlapping = (np.abs(occupied_positions - position) < spacing).all(axis=1).any()
            hides_point = (np.abs(relative_points - position) < 0.55 * spacing).all(axis=1).any()
            if is_inside and not is_overlapping and not hides_point:
                occupied_positions = np.vstack([occupied_positions, position])
                text = replace_control_characters(labels[index])
                font = {"fontsize": 7.5, "color": colors[index], "bbox": background, "ha": "center", "va": "center"}
                # This z-order is above the grid and below every marker.
                panel.text(position[0], position[1], text, font, transform=panel.transAxes, zorder=1.8)
                break
