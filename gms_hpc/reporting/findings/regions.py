"""Phrases for one setting, or for a subset of a method's settings."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from gms_hpc.core.formatting import format_count, format_rounded
from gms_hpc.reporting.method_labels import drop_placeholder_graph, relabel_placeholder_graphs
from gms_hpc.reporting.option_axes import count_swept_values, find_numeric_options, split_option
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.text import format_axis_value, get_symbol, join_words

_MAX_LISTED_NAMES = 4


def describe_region(
    settings: SettingTable, rows: pd.DataFrame, scope: pd.DataFrame, axes: list[str], noun: str, quantifier: str = "all"
) -> str:
    """Return a clause that says which of the rows in `scope`, each called `noun`, are `rows`.

    It names a condition on `axes` that all `rows` meet. If others meet it too, it says how many. If `rows` are the
    whole scope, their number follows `quantifier`.
    """
    preposition = "on" if noun == "curve" else "in"
    suffix = " so far" if settings.summary.is_unfinished else ""
    if len(rows) == len(scope):
        return f" {preposition} {quantifier} {len(scope):,} {noun}s{suffix}" if len(scope) > 1 else suffix
    rows, scope = (relabel_placeholder_graphs(table, settings.components) for table in (rows, scope))
    phrases = {axis: _describe_values(settings, axis, rows[axis], scope[axis]) for axis in axes}
    masks = {axis: scope[axis].isin(rows[axis]) for axis, phrase in phrases.items() if phrase}
    match_count = _count_matches(scope, masks.values())
    for axis in list(masks):  # A scenario, for example, implies its own size.
        if _count_matches(scope, (mask for other, mask in masks.items() if other != axis)) == match_count:
            del masks[axis]
    condition = f" with {' and '.join(phrases[axis] for axis in masks)}" if masks else ""
    fraction = f"{len(rows):,} of " if len(rows) < match_count else ""
    matches = format_count(match_count, noun) if match_count > 1 else noun
    return f" {preposition} {fraction}the {matches}{condition}{suffix}"


def _count_matches(scope: pd.DataFrame, masks: Iterable[pd.Series]) -> int:
    return int(np.all([np.ones(len(scope), bool), *masks], axis=0).sum())


def describe_setting(settings: SettingTable, row: pd.Series) -> str:
    """Return the values of `row` on the axes that the study varies, as in "d = 0.2, n = 100"."""
    axis_values = drop_placeholder_graph(row.to_dict(), settings.components)
    varying_axes = [axis for axis in settings.setting_axes if len(settings.summary.coordinates[axis]) > 1]
    phrases = {axis: format_axis_value(axis, row[axis]) for axis in varying_axes if axis in axis_values}
    # The user's label of a scenario may already state a value, as "Hub, N = 40" does.
    label_parts = phrases.get("scenario", "").split(", ")
    return ", ".join(phrase for axis, phrase in phrases.items() if axis == "scenario" or phrase not in label_parts)


def _describe_values(settings: SettingTable, axis: str, values: pd.Series, all_values: pd.Series) -> str:
    """Return a condition on `axis` that only `values` meet among `all_values`, or "" if there is no short one."""
    subset, full_set = values.unique().tolist(), all_values.unique().tolist()
    if len(subset) in (0, len(full_set)):
        return ""
    if not isinstance(subset[0], str):
        return _describe_numbers(axis, subset, full_set)
    excluded = [label for label in full_set if label not in subset]
    included_phrases, excluded_phrases = (_group_labels(settings, axis, part, full_set) for part in (subset, excluded))
    if len(excluded_phrases) + 1 < len(included_phrases) and len(excluded_phrases) <= _MAX_LISTED_NAMES:
        return f"any {axis} but {join_words(excluded_phrases, conjunction='or')}"
    is_short = len(included_phrases) <= _MAX_LISTED_NAMES
    return f"the {axis} {join_words(included_phrases, conjunction='or')}" if is_short else ""


def _describe_numbers(axis: str, subset: Sequence[float], all_values: Sequence[float]) -> str:
    """Describe the `subset` of `all_values` on `axis` by inequalities if possible, else by a short list, or by ""."""
    subset, all_values = sorted(subset), sorted(all_values)
    symbol, low, high = get_symbol(axis), format_rounded(subset[0]), format_rounded(subset[-1])
    if len(subset) > 1 and subset == [value for value in all_values if subset[0] <= value <= subset[-1]]:
        if subset[-1] == all_values[-1]:
            return f"{symbol} ≥ {low}"
        return f"{symbol} ≤ {high}" if subset[0] == all_values[0] else f"{low} ≤ {symbol} ≤ {high}"
    is_short = len(subset) <= _MAX_LISTED_NAMES
    return f"{symbol} = {join_words(map(format_rounded, subset), conjunction='or')}" if is_short else ""


def _group_labels(settings: SettingTable, axis: str, subset: list[str], all_labels: list[str]) -> list[str]:
    """List the `subset` of `all_labels`. Those that differ only in a number are grouped: "student at dof ≤ 5"."""
    components = settings.components
    labels = pd.DataFrame({axis: all_labels, "is_in_subset": [label in subset for label in all_labels]})
    value_counts = count_swept_values(components, labels, find_numeric_options(components, [axis]))
    phrases = []
    for option in sorted(value_counts, key=value_counts.__getitem__, reverse=True):
        for name, sweep in split_option(labels, components, axis, option).dropna().groupby(axis, sort=False):
            subset_values = sweep.loc[sweep["is_in_subset"], option].tolist()
            if len(sweep) <= 2 or not subset_values:
                continue
            if len(subset_values) == len(sweep):
                condition = f"any {option}"
            else:
                condition = _describe_numbers(option, subset_values, list(sweep[option]))
            if not condition:
                continue
            phrases.append(f"{name} at {condition}")
            labels = labels.drop(sweep.index)
    return [*phrases, *labels.loc[labels["is_in_subset"], axis]]
