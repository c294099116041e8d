"""The description of a fit: which test was applied, what could mislead it, and which option would help."""

from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.data_analysis.diagnostics import list_cautions
from gms_hpc.data_analysis.fitting import DatasetFit
from gms_hpc.data_analysis.methods_text.descriptions import NETWORK_DESCRIPTIONS
from gms_hpc.data_analysis.methods_text.paragraph import uses_network_p_values
from gms_hpc.data_analysis.validation import format_collinear_columns
from gms_hpc.errors import format_option
from gms_hpc.selection.evidence import AppliedTest
from gms_hpc.selection.networks.partial_auto.diagnosis import diagnose_sample
from gms_hpc.selection.networks.partial_auto.findings import Findings
from gms_hpc.selection.networks.partial_auto.network import PartialAuto
from gms_hpc.selection.procedures.tree import SpanningTree
from gms_hpc.selection.samples import standardize_columns
from gms_hpc.selection.tuning.tuned import TunedProcedure
from gms_hpc.tabular.column_inference import is_group_name

# Below this relative efficiency of dependent rows, a note names the option that would help.
_ADVICE_EFFICIENCY = 0.8
_NO_FINDINGS = "The checks found no skew, heavy tails or dependent rows"


class FitDescription(NamedTuple):
    """The text of a `Selection`: its `network`, `description` and `notes`."""

    network_name: str
    summary: str
    notes: list[str]


def describe_fit(fit: DatasetFit, alpha: float) -> FitDescription:
    """Describe `fit` at the level `alpha`. The notes start with those from reading its dataset."""
    applied_test = _get_applied_test(fit)
    notes = [*fit.dataset.notes, *_list_notes(fit, applied_test)]
    return FitDescription(applied_test.network, _summarize_fit(fit, applied_test, alpha), notes)


def _get_applied_test(fit: DatasetFit) -> AppliedTest:
    """Return the test that the network reports, or one with the network's name and summary if it reports none."""
    network = fit.method.network
    evidence = fit.result.evidence
    if evidence and evidence.applied_test:
        return evidence.applied_test
    # A network's summary names its own test, which a threshold, imputation or a tree does not use.
    network_description = NETWORK_DESCRIPTIONS.get(type(network))
    if network_description and not uses_network_p_values(fit.method, fit):
        return AppliedTest(network.name, f"A value is {network_description.estimator}.")
    return AppliedTest(network.name, network.get_class_summary())


def _summarize_fit(fit: DatasetFit, applied_test: AppliedTest, alpha: float) -> str:
    """Return one line that names the test or the estimator of `fit`, and its level or penalty."""
    method = fit.method
    result = fit.result
    level = f" at {alpha:g}" if method.procedure.needs_level else ""
    if result.evidence:
        explanation = _explain_test(fit, applied_test)
        hypothesis = "" if method.above is None else f" An edge is a correlation above {method.above:g}."
        return f"{applied_test.network} with {method.procedure.label}{level}: {explanation}{hypothesis}"
    option = method.procedure.swept_option if isinstance(method.procedure, TunedProcedure) else "penalty"
    penalty = "" if result.penalty is None else f" It chose the {option} {result.penalty[0]:.4g}."
    has_p_values = result.p_values and not np.isnan(result.p_values()).all()
    caveat = "" if has_p_values else ", which gives no p-values"
    return f"{method.procedure.label}{level}{caveat}.{penalty}"


def _explain_test(fit: DatasetFit, applied_test: AppliedTest) -> str:
    """Return the explanation of `applied_test`, unless it names a test whose p-values were not used."""
    if isinstance(fit.method.procedure, SpanningTree) and isinstance(fit.method.network, PartialAuto):
        return _explain_tree(applied_test)
    if isinstance(fit.method.network, PartialAuto) and not applied_test.findings:
        if fit.is_imputed:
            return f"{_NO_FINDINGS} in the first imputation. The estimates of all imputations were pooled."
        if not fit.method.uses_network_evidence:
            return f"{_NO_FINDINGS}, so the classical standard errors were used."
    return applied_test.explanation


def _explain_tree(applied_test: AppliedTest) -> str:
    """Explain a spanning tree under partial_auto, by those findings of `applied_test` that change the values."""
    explanation = "The tree follows from the values alone, and uses no p-values."
    findings = Findings(
        skewed="skewed" in applied_test.findings,
        weighted="weighted" in applied_test.findings,
        high_dimensional="high_dimensional" in applied_test.findings,
    )
    if not any(findings):
        return explanation
    # None of these findings reports an effective sample size.
    return f"{findings.describe_test(sample_size=0, relative_efficiency=1).explanation} {explanation}"


def _list_notes(fit: DatasetFit, applied_test: AppliedTest) -> list[str]:
    """Return the notes on the preprocessing of `fit`, then the cautions, and last any advice on dependent rows."""
    if fit.dataset.matrix_sample_size:
        return ["A matrix cannot show skew, heavy tails or dependent rows, so the test takes them to be absent."]
    notes = _describe_preprocessing(fit)

    consumer = fit.method.sample_consumer
    violations = {}
    if consumer.misled_by:
        violations = diagnose_sample(fit.context.samples.get_replicate(0), consumer.misled_by)
    if violations:
        notes.append(
            f"Caution: {' and '.join(dict.fromkeys(violations.values()))}, so {consumer.label} can find edges that are "
            "not there. The default test, partial_auto, allows for that."
        )
    # Collinearity is an error for a method that needs full rank.
    tolerates_collinearity = fit.method.network.is_conditional and not fit.method.needs_full_rank
    if tolerates_collinearity and (column_names := format_collinear_columns(fit.dataset, fit.retained_sample)):
        notes.append(
            f"Caution: {column_names} are collinear, which alone joins them by edges. "
            f"Leave one out with {format_option('drop')}."
        )
    notes += list_cautions(fit)

    has_unused_ids = fit.retained_sample.design.clusters is None and any(map(is_group_name, fit.dataset.groupings))
    needs_advice = applied_test.relative_efficiency < _ADVICE_EFFICIENCY or "serial" in violations or has_unused_ids
    if needs_advice and (advice := _suggest_dependence_option(fit)):
        notes.append(advice)
    return notes


def _describe_preprocessing(fit: DatasetFit) -> list[str]:
    """Return a note on each of the transforms, duplicate rows, clusters and imputations of `fit`."""
    notes = []
    if transforms := fit.method.pipeline.transforms:
        notes.append(f"The columns were transformed: {', '.join(transform.label for transform in transforms)}.")
    if fit.constant_row_count:
        notes.append(f"{fit.constant_row_count:,} rows that give one answer throughout were left out.")
    if fit.method.pipeline.row_factor == "remove":
        notes.append("A factor that scales whole rows was removed. That takes the graph to be sparse.")
    if fit.duplicate_row_count:
        row_count = fit.dataset.values.shape[1]
        notes.append(f"{fit.duplicate_row_count:,} of {row_count:,} rows are duplicates, and were left out.")
    clusters = fit.retained_sample.design.clusters
    if clusters is not None:
        notes.append(f"The graph is that within the {len(np.unique(clusters)):,} clusters.")
    imputed_mask = fit.compute_imputed_mask()
    if imputed_mask.any():
        notes.append(
            f"{imputed_mask.sum():,} missing values in {imputed_mask.any(axis=0).sum():,} rows were imputed "
            f"{fit.context.samples.replicate_count} times, as missing at random."
        )
    return notes


def _suggest_dependence_option(fit: DatasetFit) -> str | None:
    """Name the option that would recover the power that `fit` loses to dependent rows, if one is left."""
    values = fit.retained_sample.rows[0]
    has_clusters = fit.retained_sample.design.clusters is not None
    if fit.dataset.groupings and not has_clusters:
        names = list(fit.dataset.groupings)
        name = next(filter(is_group_name, names), names[0])
        return f"If the rows of each '{name}' belong together, {format_option('cluster', name)} would help."
    if fit.context.samples.is_prewhitened:
        if has_clusters:
            return None
        return f"If the rows belong to people or batches, {format_option('cluster')} would help."
    if _is_random_walk(values):
        option = format_option("transform", "returns" if np.nanmin(values) > 0 else "difference")
        return f"The columns resemble random walks, so {option} would help: it tests their changes."
    option = format_option("transform", "prewhiten")
    advice = f"For time series, try {option}: it gives the graph of the innovations."
    if not has_clusters:
        advice += f" For rows of people or batches, give {format_option('cluster', 'COLUMN')}."
    return advice


def _is_random_walk(values: Floats) -> bool:
    """Tell whether the median column of `values`, (variable, row), behaves as a random walk.

    A random walk's lag-one autocorrelation is about 1 − 5/n, and that of a stationary series stays below 1.
    """
    complete_rows = values[:, ~np.isnan(values).any(axis=0)]
    if complete_rows.shape[1] < 10:
        return False
    one_minus_autocorrelation = np.median(np.diff(standardize_columns(complete_rows)).var(axis=1)) / 2
    return bool(one_minus_autocorrelation < min(0.2, 15 / values.shape[1]))
