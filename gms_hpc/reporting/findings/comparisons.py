"""Comparisons of methods within each setting. They are planned from the means, and decided by paired differences."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gms_hpc.reporting.findings.claims import Claim, ClaimKind, is_significant, is_visible, sort_by_gap
from gms_hpc.reporting.findings.differences import build_pairs
from gms_hpc.reporting.method_labels import build_curve_labels, build_method_names
from gms_hpc.reporting.settings import SettingTable

_BEST_VALUE_SUFFIX = " at its best value"
_MAX_WINNER_COUNT = 3
_MAX_PLUGIN_COUNT = 3


class Comparison(NamedTuple):
    """The `pairs` of methods to compare by `metric`. The other fields say which methods take part.

    With a `plugin`, that method is paired with the built-in one of highest MCC in each setting. Otherwise each
    setting's best method is paired with all, itself included.
    """

    metric: str
    pairs: pd.DataFrame
    # "partial" or "marginal", or "" if the study has only one type.
    correlation_type: str
    error_rate: str = ""
    plugin: str = ""


def plan_comparisons(settings: SettingTable, outcomes: pd.DataFrame) -> Iterator[Comparison]:
    """Yield the comparisons that the study allows. `outcomes` is from `evaluate_error_control`."""
    metadata, methods = settings.summary.metrics, settings.methods
    extra_metrics = [name for name in settings.summary.list_extra_metrics() if metadata[name]["better"] != "neither"]
    all_rows = settings.select_comparable_rows(["TPR", "MCC", *extra_metrics])
    all_rows = all_rows.join(methods[["correlations", "is_test", "controlled_error_rate"]], "method")
    all_rows = all_rows.merge(outcomes[[*settings.setting_axes, "method", "outcome"]], how="left")
    for correlation_type, group in all_rows.groupby("correlations", sort=False):
        qualifier = str(correlation_type) if methods["correlations"].nunique() > 1 else ""
        rows = _reduce_sweeps(settings, group)
        yield from _plan_plugin_comparisons(settings, rows, qualifier)
        # The TPR can be raised by false edges, so it ranks only methods that keep the same error rate.
        power_rows = rows[(rows["metric"] == "TPR") & rows["outcome"].isin(["kept", "inconclusive"])]
        for error_rate, rate_rows in power_rows.groupby("controlled_error_rate", sort=False):
            yield Comparison("TPR", _pair_with_best(settings, rate_rows), qualifier, str(error_rate))
        has_only_tests = (rows["is_test"] & rows["needs_level"]).all()
        ranking_metrics = extra_metrics if has_only_tests else ["MCC", *extra_metrics]
        for metric in ranking_metrics:
            if len(metric_rows := rows[rows["metric"] == metric]):
                yield Comparison(metric, _pair_with_best(settings, metric_rows), qualifier)


def _reduce_sweeps(settings: SettingTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Make each sweep in `rows` one method, with its value of highest MCC in each setting, and set its "is_sweep".

    If `rows` have only one curve, its values are compared with each other instead.
    """
    curve_labels = build_curve_labels(settings.components)
    rows = rows.assign(curve=build_method_names(rows.assign(procedure=rows["procedure"].map(curve_labels))))
    if rows["curve"].nunique() == 1:
        return rows.assign(is_sweep=False)
    rows["is_sweep"] = rows.groupby("curve")["method"].transform("nunique") > 1
    rows["curve"] = (rows["curve"] + _BEST_VALUE_SUFFIX).where(rows["is_sweep"], rows["method"])
    scores = rows[rows["metric"] == "MCC"].sort_values("mean", ascending=False, kind="stable")
    best_rows = scores.drop_duplicates([*settings.setting_axes, "curve"])
    # Other methods need no MCC, which a selection of metrics may lack.
    keys = pd.concat([best_rows, rows[~rows["is_sweep"]]])[[*settings.setting_axes, "method"]].drop_duplicates()
    return rows.merge(keys).assign(method=lambda table: table["curve"])


def _get_direction(settings: SettingTable, metric: str) -> int:
    return -1 if settings.summary.metrics[metric]["better"] == "lower" else 1


def _select_best_rows(settings: SettingTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the best of the `rows` of one metric in each setting."""
    is_ascending = _get_direction(settings, rows["metric"].iloc[0]) < 0
    return rows.sort_values("mean", ascending=is_ascending, kind="stable").drop_duplicates(settings.setting_axes)


def _pair_with_best(settings: SettingTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Pair the best of the `rows` of one metric with each, in the settings that have several."""
    pairs = build_pairs(settings, _select_best_rows(settings, rows).sort_index(), rows)
    return pairs[pairs.duplicated(settings.setting_axes, keep=False)]


def _plan_plugin_comparisons(settings: SettingTable, rows: pd.DataFrame, qualifier: str) -> Iterator[Comparison]:
    """Yield a comparison by MCC for each plug-in among `rows`, and one by time if that was measured."""
    procedures, networks = (
        [label for label, component in settings.components[axis].items() if component.get("is_own")]
        for axis in ("procedure", "network")
    )
    is_plugin = rows["procedure"].isin(procedures) | (rows["network"].isin(networks) & rows["is_test"])
    builtin_scores = rows[~is_plugin & (rows["metric"] == "MCC")]
    if builtin_scores.empty:
        return
    rival_rows = rows.merge(_select_best_rows(settings, builtin_scores)[[*settings.setting_axes, "method"]])
    for plugin in rows.loc[is_plugin, "method"].unique()[:_MAX_PLUGIN_COUNT]:
        pairs = build_pairs(settings, rows[rows["method"] == plugin], rival_rows)
        for metric in ("MCC", "seconds"):
            yield Comparison(metric, pairs[pairs["metric"] == metric], qualifier, plugin=plugin)


def decide_comparison(settings: SettingTable, comparison: Comparison) -> list[Claim]:
    """Return the claims of `comparison`, whose pairs have been through `estimate_differences`."""
    pairs = comparison.pairs
    # The best method is chosen by the data, so the correction is for all pairs that could have been tested.
    method_count = len({*pairs["method"], *pairs["rival"]})
    setting_count = len(pairs.drop_duplicates(settings.setting_axes))
    pair_count = method_count - 1 if comparison.plugin else math.comb(method_count, 2)
    advantages = _get_direction(settings, comparison.metric) * pairs["difference"]
    signs = np.where(advantages > 0, 1, -1) * is_significant(advantages, pairs, setting_count * pair_count)
    # One method's lead over another counts wherever it is significant, provided that it is visible somewhere.
    visible_mask = is_visible(pairs, settings.summary.metrics[comparison.metric])
    signs *= visible_mask.groupby([pairs["method"], pairs["rival"], signs]).transform("any")
    if comparison.plugin:
        return list(_claim_signs(comparison, signs))
    return list(_claim_winners(settings, comparison.metric, pairs.assign(is_behind=signs > 0)))


def _claim_signs(comparison: Comparison, signs: pd.Series) -> Iterator[Claim]:
    """Yield a claim for the settings in which the plug-in is better, similar, and worse: `signs` of 1, 0 and −1."""
    kinds: dict[int, ClaimKind] = {1: "better", 0: "similar", -1: "worse"}
    for sign, kind in kinds.items():
        if len(rows := comparison.pairs[signs == sign]):
            yield Claim(kind, comparison.metric, [comparison.plugin], rows, comparison.pairs, sort_by_gap(rows)[:1])


def _claim_winners(settings: SettingTable, metric: str, pairs: pd.DataFrame) -> Iterator[Claim]:
    """Yield a few methods, each with the settings in which it is the best of them and clearly behind no other."""
    pairs = pairs.assign(setting=pairs.groupby(settings.setting_axes, sort=False).ngroup())
    scope = pairs.drop_duplicates("setting")
    if not pairs["is_behind"].any():
        examples = sort_by_gap(pairs[pairs["method"] != pairs["rival"]])[:1]
        yield Claim("undecided", metric, pairs["rival"].unique().tolist(), scope, scope, examples)
        return
    top_rows = pairs[~pairs["is_behind"]]
    winners = _select_winners(top_rows)
    # Each setting goes to the winner with the smallest gap to its best mean.
    winner_rows = sort_by_gap(top_rows[top_rows["rival"].isin(winners)]).drop_duplicates("setting", keep="last")
    for winner in winners:
        winner_pairs = pairs[pairs["setting"].isin(_get_settings(winner_rows, winner))]
        if len(rows := winner_pairs.drop_duplicates("setting")):
            top_counts = winner_pairs[~winner_pairs["is_behind"]].groupby("rival", sort=False).size()
            methods = [winner, *top_counts.index[top_counts == len(rows)].drop(winner)]
            yield Claim("best", metric, methods, rows, scope, _select_examples(winner_pairs, methods, winners))


def _get_settings(pairs: pd.DataFrame, rival: str) -> pd.Series:
    """Return the "setting" of each of the `pairs` with `rival`."""
    return pairs.loc[pairs["rival"] == rival, "setting"]


def _select_winners(top_rows: pd.DataFrame) -> list[str]:
    """Return the "rival" that is in most settings of `top_rows`, and then likewise for the settings that remain."""
    winners: list[str] = []
    while len(top_rows) and len(winners) < _MAX_WINNER_COUNT:
        is_best = top_rows["rival"] == top_rows["method"]
        counts = is_best.groupby(top_rows["rival"], sort=False).agg(["size", "sum"])
        winners.append(counts.sort_values(["size", "sum"], ascending=False).index[0])
        top_rows = top_rows[~top_rows["setting"].isin(_get_settings(top_rows, winners[-1]))]
    return winners


def _select_examples(pairs: pd.DataFrame, methods: list[str], winners: list[str]) -> pd.DataFrame:
    """Return the largest clear lead of `methods` in `pairs` over one of the `winners` of other settings.

    Without one, return the smallest and the largest lead in the setting of the largest.
    """
    leads = sort_by_gap(pairs[pairs["is_behind"] & pairs["method"].isin(methods)])
    if leads["rival"].isin(winners).any():
        return leads[leads["rival"].isin(winners)][:1]
    leads = leads[leads["setting"].isin(leads["setting"][:1])]
    return leads.iloc[[-1, 0]] if len(leads) > 1 else leads
