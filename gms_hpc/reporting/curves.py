"""The points of trade-off curves: ROC and precision–recall."""

from collections.abc import Mapping

import pandas as pd

from gms_hpc.reporting.method_labels import (
    ComponentMetadata,
    build_curve_labels,
    get_curve_options,
    list_axis_columns,
    merge_method_columns,
)
from gms_hpc.reporting.option_axes import split_option
from gms_hpc.reporting.summary import Summary
from gms_hpc.reporting.text import format_axis_value

# The rates on the x axis and on the y axis of each type of curve.
TRADE_OFF_RATES = {"roc": ("FPR", "TPR"), "precision_recall": ("TPR", "precision")}
RATE_TITLES = {"FPR": "false positive rate, 1 − TNR", "TPR": "recall, TPR", "precision": "precision, 1 − FDR"}
# The metrics from which the rates are computed.
TRADE_OFF_METRICS = ("TNR", "TPR", "FDR")


def has_trade_offs(table: pd.DataFrame, summary: Summary) -> bool:
    """Return whether `table` has all rates, and varies the level or a curve's option, or has a ranking metric."""
    metrics = set(table["metric"].unique())
    if not metrics.issuperset(TRADE_OFF_METRICS):
        return False
    has_sweep = table["procedure"].drop_duplicates().map(build_curve_labels(summary.components)).duplicated().any()
    has_ranking_metric = any(summary.metrics[name]["needs"] == "scores" for name in metrics)
    return table["alpha"].nunique() > 1 or bool(has_sweep) or has_ranking_metric


def format_point_label(procedure: ComponentMetadata) -> str:
    """Return the options that locate `procedure` on its curve, as in "penalty = 0.1", or "" if it is on none."""
    phrases = []
    for option in get_curve_options(procedure):
        value = procedure["written"][option]
        phrases.append(format_axis_value(option, value if isinstance(value, int | float) else str(value)))
    return ", ".join(phrases)


def compute_curve_positions(procedures: Mapping[str, ComponentMetadata]) -> dict[str, int]:
    """Return, for each label in `procedures`, a rank that orders the points of a curve by their options' values."""

    def get_sort_key(label: str) -> list[float]:
        values = [procedures[label]["written"][option] for option in get_curve_options(procedures[label])]
        return [float(value) if isinstance(value, int | float) else 0.0 for value in values]

    return {label: position for position, label in enumerate(sorted(procedures, key=get_sort_key))}


def build_trade_off_curves(
    table: pd.DataFrame, summary: Summary, option: tuple[str, str] | None, by_method: bool
) -> pd.DataFrame:
    """Return one row per point of the trade-off curves, in their order along each curve.

    Parameters
    ----------
    table
        Rows of `SettingTable.rows`, for which `has_trade_offs` holds.
    summary
        The summary from which they come.
    option
        An axis and one of its numeric options, which gets a separate column, or None.
    by_method
        Whether to merge the network and the procedure into "method".

    Returns
    -------
    pandas.DataFrame
        The columns "FPR", "TPR" and "precision" are NaN where every fit failed. "point_label" labels a point, and
        "level_label" distinguishes the curves that one sweep has at several levels.
    """
    procedures = summary.components["procedure"]
    varies_with_level = table["needs_level"] & (table["alpha"].nunique() > 1)
    is_distinct_fit = table["needs_level"] | (table["alpha"] == table["alpha"].iloc[0])
    table = table[table["metric"].isin(TRADE_OFF_METRICS) & is_distinct_fit]
    if option and option[0] != "procedure":
        option_axis, option_column = option
        table = split_option(table, summary.components, option_axis, option_column).dropna(subset=option_column)

    level_labels = table["alpha"].map(lambda alpha: format_axis_value("alpha", alpha)).where(varies_with_level, "")
    option_labels = table["procedure"].map({label: format_point_label(procedures[label]) for label in procedures})
    is_swept = option_labels != ""
    table = table.assign(
        point_label=option_labels.where(is_swept, level_labels),
        level_label=level_labels.where(is_swept, ""),
        curve_position=table["procedure"].map(compute_curve_positions(procedures)),
        procedure=table["procedure"].map(build_curve_labels(summary.components)),
    )
    table.attrs["options"] = [*table.attrs.get("options", ()), "curve_position"]
    if by_method:
        table = merge_method_columns(table)

    key_columns = list_axis_columns(table)
    means = table.pivot(index=key_columns, columns="metric", values="mean")
    points = table[table["metric"] == "TPR"].join(means, on=key_columns)
    points = points.assign(FPR=1 - points["TNR"], precision=1 - points["FDR"])
    return points.sort_values(["curve_position", "alpha"], kind="stable")
