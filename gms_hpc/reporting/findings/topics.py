"""The findings of a study: its claims, worded and grouped by topic."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd
from pandas.api.types import is_numeric_dtype

from gms_hpc.reporting.findings import wording
from gms_hpc.reporting.findings.claims import Claim, claim_range
from gms_hpc.reporting.findings.comparisons import decide_comparison, plan_comparisons
from gms_hpc.reporting.findings.differences import estimate_differences
from gms_hpc.reporting.findings.error_control import TOLERANCE_FACTOR, claim_error_control
from gms_hpc.reporting.findings.trends import claim_trends
from gms_hpc.reporting.option_axes import find_numeric_options
from gms_hpc.reporting.point_flags import MAX_FAILURE_FRACTION, PointFlag, has_flag
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.text import join_words
from gms_hpc.storage.reader import SelectionBlock

# In the order of the page.
_TOPICS = PLUGINS, ERRORS, POWER, TRENDS, OTHER_METRICS, CAVEATS = (
    "Your own method",
    "False edges",
    "Power and accuracy",
    "Trends",
    "Other metrics",
    "How methods are compared",
)
_SWEEP_CAVEAT = "A sweep's best value is that of the highest MCC in each setting. That choice biases its MCC upwards."


class Finding(NamedTuple):
    """A paragraph under the heading `topic`, with the claims that it words."""

    topic: str
    text: str
    claims: list[Claim]


def list_method_findings(
    settings: SettingTable, outcomes: pd.DataFrame, blocks: Iterable[SelectionBlock], x: str
) -> list[Finding]:
    """Return the findings on the methods, in the order of the page.

    `outcomes` is from `evaluate_error_control`, `blocks` are those behind `settings`, and `x` is the main axis.
    """
    outcomes = outcomes[outcomes["alpha"] == settings.reference_level]
    findings = [
        Finding(ERRORS, wording.describe_claim(settings, claim), [claim])
        for claim in claim_error_control(settings, outcomes)
    ]
    findings += _compare_methods(settings, outcomes, blocks)
    compared_metrics = {claim.metric for finding in findings for claim in finding.claims}
    if "MCC" in compared_metrics:
        compared_metrics.add("TPR")
    for metric in ["TPR", *settings.summary.list_extra_metrics()]:
        rows = settings.select_comparable_rows([metric])
        if len(rows) and metric not in compared_metrics and metric != "penalty":
            findings.append(_describe_range(settings, POWER if metric == "TPR" else OTHER_METRICS, rows))
    if x not in ("method", "network", "procedure"):
        for metric in ("TPR", "FDR"):
            rows = settings.select_comparable_rows([metric], at_all_levels=x == "alpha")
            findings += _describe_trends(settings, rows, x)
    findings += [Finding(CAVEATS, text, []) for text in _describe_exclusions(settings)]
    return sorted(findings, key=lambda finding: _TOPICS.index(finding.topic))


def list_model_findings(settings: SettingTable, x: str) -> list[Finding]:
    """Return the findings on the models' edge strength: its range, and its changes along `x` and the other axes."""
    rows = settings.model_rows
    rows = rows[(rows["metric"] == "mean_abs") & (rows["models"] > 0)]
    if rows.empty:
        return []
    option_axis = find_numeric_options(settings.components, settings.axes).get(x)
    findings = [_describe_range(settings, "Edge strength", rows)]
    for axis in [x, *(axis for axis in settings.setting_axes if axis not in (x, option_axis))]:
        findings += _describe_trends(settings, rows, axis)
    return findings


def select_headline(findings: list[Finding]) -> Finding | None:
    """Return the most important of `findings`, if any makes a claim."""

    def get_priority(finding: Finding) -> tuple[bool, ...]:
        claim = finding.claims[0]
        is_main_metric = claim.metric in ("TPR", "MCC", "mean_abs")
        return (
            finding.topic == PLUGINS,
            claim.kind == "exceeded" and (claim.examples["mean"] > TOLERANCE_FACTOR * claim.examples["alpha"]).all(),
            is_main_metric and len(finding.claims) > 1,  # The winner or the direction changes.
            claim.metric == "MCC" and claim.kind == "best",
            is_main_metric and finding.topic == TRENDS and is_numeric_dtype(claim.rows["start"]),
            is_main_metric and claim.kind == "best",
        )

    return max((finding for finding in findings if finding.claims), key=get_priority, default=None)


def _compare_methods(
    settings: SettingTable, outcomes: pd.DataFrame, blocks: Iterable[SelectionBlock]
) -> Iterator[Finding]:
    """Yield a finding for each comparison, and a caveat if any has a sweep at its best value."""
    comparisons = [comparison for comparison in plan_comparisons(settings, outcomes) if len(comparison.pairs)]
    if not comparisons:
        return
    all_pairs = pd.concat([comparison.pairs for comparison in comparisons], keys=range(len(comparisons)))
    all_pairs = estimate_differences(settings, all_pairs, blocks)
    for index, comparison in enumerate(comparisons):
        claims = decide_comparison(settings, comparison._replace(pairs=all_pairs.loc[index]))
        topic = POWER if comparison.metric in ("TPR", "MCC") else OTHER_METRICS
        text = wording.describe_comparison(settings, comparison, claims)
        yield Finding(PLUGINS if comparison.plugin else topic, text, claims)
    if (all_pairs["is_sweep"] | all_pairs["rival_is_sweep"]).any():
        yield Finding(CAVEATS, _SWEEP_CAVEAT, [])


def _describe_range(settings: SettingTable, topic: str, rows: pd.DataFrame) -> Finding:
    claim = claim_range(rows)
    return Finding(topic, wording.describe_claim(settings, claim), [claim])


def _describe_trends(settings: SettingTable, rows: pd.DataFrame, x: str) -> list[Finding]:
    claims = list(claim_trends(settings, rows, x))
    return [Finding(TRENDS, wording.describe_trends(settings, claims, x), claims)] if claims else []


def _describe_exclusions(settings: SettingTable) -> Iterator[str]:
    """Yield a sentence on the methods that need the true graph, and one on those with many failed fits."""
    procedures = settings.methods["procedure"]
    oracles = procedures[settings.methods["needs_truth"]].unique()
    if len(oracles):
        yield f"Left out, as needing the true graph: {join_words(oracles, 5)}."
    rows = settings.select_method_rows(["FDR"], settings.reference_level)
    failing_methods = rows.loc[has_flag(rows, PointFlag.MANY_FAILURES), "method"].unique()
    if len(failing_methods):
        yield f"Left out where over {MAX_FAILURE_FRACTION:.0%} of the fits failed: {join_words(failing_methods, 5)}."
