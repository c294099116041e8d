"""The choice of axes, for figures and for the report: which goes on x, which makes the lines, and which are fixed.

Both choose x with `_select_x_axis`, and the lines with `_select_line_axis`. They differ in the remaining axes: the
report can be explored, so it opens on one value of each, whereas a separate figure is drawn for every value.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from gms_hpc.core.axis_indexing import resolve_name
from gms_hpc.reporting.method_labels import Components, merge_method_columns
from gms_hpc.reporting.option_axes import (
    OptionAxes,
    count_swept_values,
    expand_option_axis,
    find_numeric_options,
    split_option,
)
from gms_hpc.reporting.settings import SettingTable

_MAX_PANELS = 4
_METHOD_AXES = ("network", "procedure")
# Each of the following is in order of preference.
_NUMERIC_AXES = ("density", "degree", "sample_size", "variables")
_CATEGORICAL_AXES = ("scenario", "distribution", "generator", "graph")
_REPORT_LINE_AXES = ("procedure", "network", "scenario", "graph", "generator", "distribution", *_NUMERIC_AXES, "alpha")
_FIGURE_LINE_AXES = ("scenario", "graph", "generator", "density", "degree", "variables")
_PANEL_AXES = (
    "network",
    "scenario",
    "generator",
    "graph",
    "sample_size",
    "density",
    "degree",
    "variables",
    "distribution",
)


class View(NamedTuple):
    """A view of the report: the axes for `x`, `lines` and `panels` ("" for none), and the value of each other axis."""

    x: str
    lines: str
    panels: str
    fixed: dict[str, Any]


@dataclass(frozen=True)
class FigureLayout:
    """The axes of a set of figures.

    Attributes
    ----------
    x
        An axis, "method", or a numeric option such as the mixture's `share`.
    option_axis
        The axis whose components have the option `x`, or None if `x` is not an option.
    by_method
        Whether the network and the procedure are merged into the axis "method".
    lines
        The axis that has one line per value.
    fixed_axes
        The axes that have one value within a figure.
    """

    components: Components
    x: str
    option_axis: str | None
    by_method: bool
    lines: str = ""
    fixed_axes: Sequence[str] = ()

    def reshape_table(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add to `table` the columns that this layout needs: that of the option `x`, and "method"."""
        if self.option_axis is not None and self.option_axis in table:
            table = expand_option_axis(table, self.components, self.option_axis, self.x)
        return merge_method_columns(table) if self.by_method and "procedure" in table else table

    def split_by_figure(
        self, table: pd.DataFrame, ignored_axes: Collection[str] = ()
    ) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
        """Yield each figure's values of the fixed axes, except `ignored_axes`, and its rows of the reshaped `table`."""
        axes = [axis for axis in self.fixed_axes if axis not in ignored_axes]
        if not axes:
            yield {}, table
            return
        for values, rows in table.groupby(axes, sort=False):
            yield dict(zip(axes, values, strict=True)), rows


def select_initial_view(settings: SettingTable, table: pd.DataFrame, requested_x: str | None = None) -> View:
    """Return the view on which the report opens for `table`, which is `settings.rows` or `settings.model_rows`."""
    rows = table[table["metric"] == table["metric"].iloc[0]]
    if "procedure" in rows:
        rows = rows.merge(settings.method_pairs, on=list(_METHOD_AXES))
    x, option_axis = _select_x_axis(settings, rows, requested_x, is_interactive=True)
    if option_axis:
        rows = split_option(rows, settings.components, option_axis, x).dropna(subset=x)
        if rows.empty:  # No component with this option has a result yet.
            return select_initial_view(settings, table)

    by_method = x == "method" or (x not in _METHOD_AXES and _has_tests_and_estimators(settings, rows))
    used_axes = (x, *_METHOD_AXES) if by_method else (x,)
    other_axes = [axis for axis in settings.axes if axis in table and axis not in used_axes]
    value_counts = _count_axis_values(settings, rows)
    varying_axes = [axis for axis in other_axes if value_counts[axis] > 1]
    if by_method and x != "method":
        lines = "method"
    else:
        default = next(axis for axis in _REPORT_LINE_AXES if axis in other_axes)
        lines = _select_line_axis(_REPORT_LINE_AXES, varying_axes, default)
    panel_axes = [axis for axis in varying_axes if axis != lines and value_counts[axis] <= _MAX_PANELS]
    panels = next((axis for axis in _PANEL_AXES if axis in panel_axes), "")

    fixed = {}
    for axis in other_axes:
        if axis not in (lines, panels):
            fixed[axis] = _select_fixed_value(settings, rows, axis, x)
            rows = rows[(rows[axis] == fixed[axis]) | settings.has_intrinsic_value(axis, rows)]
    return View(x, lines, panels, fixed)


def select_figure_layout(
    settings: SettingTable, table: pd.DataFrame, requested_x: str | None = None, requested_lines: str | None = None
) -> FigureLayout:
    """Return the layout of the figures of `table`, which is `settings.rows` or `settings.model_rows`."""
    x, option_axis = _select_x_axis(settings, table, requested_x, is_interactive=False)
    by_method = "procedure" in table and "method" in (x, str(requested_lines).lower())
    layout = FigureLayout(settings.components, x, option_axis, by_method)
    rows = layout.reshape_table(table)

    other_axes = [axis for axis in (*settings.axes, "method") if axis != x and axis in rows]
    varying_axes = [axis for axis in other_axes if rows[axis].nunique() > 1]
    if requested_lines:
        lines = resolve_name("axis for the lines", requested_lines, other_axes)
    elif "procedure" in other_axes:
        lines = "procedure"
    else:
        default = "network" if "network" in other_axes else other_axes[-1]
        lines = _select_line_axis(_FIGURE_LINE_AXES, varying_axes, default)

    implied_axes = [axis for axis in _find_implied_axes(rows, x, lines, other_axes) if axis in varying_axes]
    fixed_axes = [axis for axis in other_axes if axis != lines and axis not in implied_axes]
    return replace(layout, lines=lines, fixed_axes=fixed_axes)


def _select_x_axis(
    settings: SettingTable, rows: pd.DataFrame, requested_x: str | None, is_interactive: bool
) -> tuple[str, str | None]:
    """Return the x axis, which is `requested_x` if given, and if it is an option, the axis that has that option."""
    axes = [axis for axis in settings.axes if axis in rows]
    options = find_numeric_options(settings.components, axes)
    if requested_x:
        method_axes = ["method"] if "procedure" in rows else []
        x = resolve_name("x axis", requested_x, [*axes, *method_axes, *options])
    else:
        x = _find_main_axis(settings, rows, options, is_interactive)
    return x, options.get(x)


def _find_main_axis(settings: SettingTable, rows: pd.DataFrame, options: OptionAxes, is_interactive: bool) -> str:
    """Return the numeric axis or option with the most values if it has enough for a curve, else any such axis.

    A figure is not interactive, so it must omit no component, and it uses the density if that varies at all.
    """
    value_counts = _count_axis_values(settings, rows)
    if not is_interactive and value_counts.get(settings.density_axis, 0) > 1:
        return settings.density_axis

    def get_counts(axes: Sequence[str]) -> dict[str, int]:
        return {axis: value_counts[axis] for axis in axes if axis in value_counts}

    candidates = get_counts(_NUMERIC_AXES)
    if _has_one_sample_size_per_scenario(rows):
        candidates["sample_size"] = 1
    for option, value_count in count_swept_values(settings.components, rows, options).items():
        covers_whole_axis = value_count == value_counts[options[option]]
        # A sweep of one method on the x axis would hide the methods with which it is compared.
        may_omit_components = is_interactive and options[option] not in _METHOD_AXES
        if covers_whole_axis or may_omit_components:
            candidates[option] = value_count
    min_curve_points = 3 if is_interactive else 2
    if max(candidates.values()) < min_curve_points:
        candidates |= get_counts(("alpha", *_CATEGORICAL_AXES))
    if is_interactive and max(candidates.values()) < 2:
        candidates |= get_counts(_METHOD_AXES)
    return max(candidates, key=candidates.__getitem__)


def _select_line_axis(preferred_axes: Sequence[str], varying_axes: Collection[str], default: str) -> str:
    """Return the first of `preferred_axes` that is among `varying_axes`, or else `default`."""
    return next((axis for axis in preferred_axes if axis in varying_axes), default)


def _count_axis_values(settings: SettingTable, rows: pd.DataFrame) -> dict[str, int]:
    """Count the values of each axis in `rows`. Values that follow from the graph or the scenario form no curve."""
    value_counts = {axis: rows[axis].nunique() for axis in settings.axes if axis in rows}
    if settings.density_axis:
        listed_densities = rows.loc[~settings.has_intrinsic_density(rows), settings.density_axis]
        value_counts[settings.density_axis] = listed_densities.nunique()
    if "scenario" in rows:
        value_counts["variables"] = rows.groupby("scenario")["variables"].nunique().max()
    return value_counts


def _has_one_sample_size_per_scenario(rows: pd.DataFrame) -> bool:
    """Return whether the sample size follows from the scenario in `rows`, and so forms no curve."""
    return {"scenario", "sample_size"} <= set(rows) and rows.groupby("scenario")["sample_size"].nunique().max() == 1


def _has_tests_and_estimators(settings: SettingTable, rows: pd.DataFrame) -> bool:
    """Return whether there are several networks and an estimator, which ignores them and belongs beside every test."""
    if "method" not in rows or rows["network"].nunique() == 1:
        return False
    return not all(procedure["is_test"] for procedure in settings.components["procedure"].values())


def _select_fixed_value(settings: SettingTable, rows: pd.DataFrame, axis: str, x: str) -> Any:
    """Among the values of `axis` with the most points along `x`, return the reference level, median or first label."""
    if axis == settings.density_axis:
        is_intrinsic = settings.has_intrinsic_density(rows)
        if not is_intrinsic.all():
            rows = rows[~is_intrinsic]
    point_counts = rows[x].where(rows["models"] > 0).groupby(rows[axis], sort=False).nunique()
    values = point_counts.index[point_counts == point_counts.max()].tolist()
    if axis == "alpha" and settings.reference_level in values:
        return settings.reference_level
    return values[0] if isinstance(values[0], str) else sorted(values)[len(values) // 2]


def _find_implied_axes(rows: pd.DataFrame, x: str, lines: str, other_axes: Sequence[str]) -> list[str]:
    """Return those of `other_axes` whose values follow from `x` and `lines`, and so need no separate figures.

    An example is the density of graphs that determine it themselves, with one line per graph.
    """
    if not {x, lines} & {"variables", "graph", "scenario"}:
        return []
    dependent_axes = ["density", "degree"]
    if "scenario" in (x, lines):
        dependent_axes += ["variables", "sample_size"] if _has_one_sample_size_per_scenario(rows) else ["variables"]
    key_axes = [axis for axis in other_axes if axis not in dependent_axes]
    if rows.duplicated([x, *key_axes, "metric"]).any():
        return []
    return [axis for axis in other_axes if axis in dependent_axes]
