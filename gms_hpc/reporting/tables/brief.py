"""A summary that is short enough to read in a terminal."""

import pandas as pd

from gms_hpc.core.axes import AXES, POINT_AXES
from gms_hpc.core.formatting import format_rounded
from gms_hpc.errors import format_option
from gms_hpc.reporting.method_labels import OWN_GRAPH_LABEL, get_model_axes, relabel_placeholder_graphs
from gms_hpc.reporting.summary import Summary
from gms_hpc.reporting.text import format_axis_value, format_values, get_symbol

# In order of preference.
_COLUMN_AXES = ("scenario", "density", "degree", "variables")


def format_brief_summary(summary: Summary, models: bool) -> str:
    """Format the main metrics at the lowest, median and highest density, and at the last value of each other axis.

    With `models`, format the main statistics of the models instead.
    """
    table = relabel_placeholder_graphs(summary.build_table(models), summary.components).dropna(subset="mean")
    if table.empty:
        return "No result."
    has_samples = "procedure" in table
    row_axes = ["network", "procedure"] if has_samples else get_model_axes(table)
    column_axis = next(axis for axis in _COLUMN_AXES if axis in table and axis not in row_axes)
    fixed_axes = [axis for axis in AXES if axis in table and axis not in (*row_axes, column_axis)]
    if "alpha" in fixed_axes and not summary.uses_level:  # Every level has the same results.
        fixed_axes.remove("alpha")
    table, caption, truncated_axes = _select_last_values(table, fixed_axes)
    if column_axis != "scenario":
        values = sorted(table[column_axis].unique())
        table = table[table[column_axis].isin([values[0], values[len(values) // 2], values[-1]])]

    metrics = ["TPR", "FDR", "MCC", *summary.list_extra_metrics()] if has_samples else ["mean_abs", "min_eigenvalue"]
    if not table["metric"].isin(metrics).any():
        metrics = list(table["metric"].unique())
    means = table[table["metric"].isin(metrics)].pivot_table("mean", row_axes, ["metric", column_axis], sort=False)
    means = means[[metric for metric in metrics if metric in means]].rename(columns=format_rounded, level=column_axis)
    lines = [caption, means.to_string(float_format="{:.3f}".format, na_rep="-")]
    if truncated_axes:
        option = format_option("where", {"AXIS": "VALUE"})
        lines.append(f"There are other values of {', '.join(truncated_axes)}: choose with {option}.")
    return "\n".join(lines)


def _select_last_values(table: pd.DataFrame, axes: list[str]) -> tuple[pd.DataFrame, str, list[str]]:
    """Return the rows at the last value of each of `axes`, a caption with those values, and the axes that had more."""
    phrases, truncated_axes = [], []
    for axis in axes:
        if "scenario" in table and axis in (*POINT_AXES, "sample_size"):  # Each scenario may have its own values.
            last_values = table.groupby("scenario", sort=False)[axis].transform("last")
            phrases.append(f"{get_symbol(axis)} = {format_values(last_values.unique().tolist())}")
            is_last = table[axis] == last_values
        else:
            last_value = table[axis].iloc[-1]
            phrases.append(format_axis_value(axis, last_value))
            is_last = table[axis] == last_value
        if not is_last.all():
            truncated_axes.append(axis)
        table = table[is_last]
    caption = ", ".join(phrase for phrase in phrases if phrase != OWN_GRAPH_LABEL)
    return table, caption, truncated_axes
