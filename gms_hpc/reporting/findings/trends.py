"""Changes of a metric along an axis, on each curve: one method at one value of every other axis."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from gms_hpc.reporting.findings.claims import Claim, ClaimKind, is_significant, is_visible, sort_by_gap
from gms_hpc.reporting.method_labels import build_method_names
from gms_hpc.reporting.option_axes import find_numeric_options, split_option
from gms_hpc.reporting.settings import SettingTable

# A curve is described by its ends if they span this fraction of its range.
_MIN_END_TO_END_FRACTION = 0.8


def claim_trends(settings: SettingTable, rows: pd.DataFrame, x: str) -> Iterator[Claim]:
    """Yield the curves of `rows`, which have one metric, that fall along `x`, and those that rise.

    All curves are compared between the same two values of `x`, in the columns "start" and `x`. The "rival_mean" is
    that at the start.
    """
    if option_axis := find_numeric_options(settings.components, settings.axes).get(x):
        rows = split_option(rows, settings.components, option_axis, x).dropna(subset=x)
        if "method" in rows:
            rows = rows.assign(method=build_method_names(rows))
    curve_columns = [
        column for column in (*settings.setting_axes, "method", "metric") if column in rows and column != x
    ]
    rows = rows.assign(unit_count=settings.summary.get_unit_counts(rows)).drop_duplicates([*curve_columns, x])
    rows = rows[rows.duplicated(curve_columns, keep=False)]
    if rows.empty:
        return
    start, end = _select_ends(rows, curve_columns, x)
    start_rows = rows[rows[x] == start].set_index(curve_columns)[["mean", "se", "unit_count"]].add_prefix("rival_")
    curves = rows[rows[x] == end].join(start_rows, curve_columns, how="inner").assign(start=start)
    # Settings can share graphs, so the sum of two standard errors bounds that of their difference.
    curves["se"] += curves["rival_se"]
    curves["unit_count"] = curves[["unit_count", "rival_unit_count"]].min(axis=1)
    changes = curves["mean"] - curves["rival_mean"]
    metric = rows["metric"].iloc[0]
    # The two ends are chosen by the data too.
    test_count = len(curves) * math.comb(rows[x].nunique(), 2)
    significant_mask = is_significant(changes, curves, test_count)
    visible_mask = is_visible(curves, settings.summary.metrics[metric])
    direction_masks: dict[ClaimKind, pd.Series] = {"falls": changes < 0, "rises": changes > 0}
    for kind, direction_mask in direction_masks.items():
        if (direction_mask & significant_mask & visible_mask).any():
            changed = curves[direction_mask & significant_mask]
            yield Claim(kind, metric, [], changed, curves, sort_by_gap(changed)[:1])


def _select_ends(rows: pd.DataFrame, curve_columns: list[str], x: str) -> tuple[Any, Any]:
    """Return the two values of `x` that show the range of the curve in `rows` that changes most."""
    means = rows.groupby(curve_columns, sort=False)["mean"]
    ranges = means.transform("max") - means.transform("min")
    curve_indices = means.ngroup()
    curve = rows[curve_indices == curve_indices.iloc[ranges.argmax()]].set_index(x)["mean"]
    if is_numeric_dtype(curve.index):
        curve = curve.sort_index()
        if abs(curve.iloc[-1] - curve.iloc[0]) >= _MIN_END_TO_END_FRACTION * ranges.max():
            return curve.index[0], curve.index[-1]
    start_index, end_index = sorted([curve.argmin(), curve.argmax()])
    return curve.index[start_index], curve.index[end_index]
