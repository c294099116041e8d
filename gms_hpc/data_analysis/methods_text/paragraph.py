"""What `select` did, as a paragraph for a paper's methods section."""

from collections.abc import Iterator, Sequence

import numpy as np

from gms_hpc.core.component import Component
from gms_hpc.core.formatting import format_count
from gms_hpc.data_analysis.fitting import DatasetFit
from gms_hpc.data_analysis.methods_text.descriptions import (
    CORRELATION_DESCRIPTIONS,
    NETWORK_DESCRIPTIONS,
    PROCEDURE_DESCRIPTIONS,
    TRANSFORM_DESCRIPTIONS,
    TUNING_DESCRIPTIONS,
)
from gms_hpc.data_analysis.methods_text.references import REFERENCES
from gms_hpc.data_analysis.options import HypothesisOptions
from gms_hpc.data_analysis.subsampling import Stability
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.base import SignNetwork
from gms_hpc.selection.networks.nodewise import Desparsified, Gfc
from gms_hpc.selection.networks.partial_auto.network import PartialAuto
from gms_hpc.selection.preprocessing.adjustment import build_regressors
from gms_hpc.selection.preprocessing.base import Transform
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.selection.procedures.lassos import Glasso, Lasso, NeighborhoodSelection
from gms_hpc.selection.procedures.max_t import MaxT
from gms_hpc.selection.tuning.tuned import TunedProcedure
from gms_hpc.version import VERSION

# The findings of partial_auto that change only the p-values and the standard errors.
_TEST_CORRECTIONS = {
    "ordinal": "Some variables had many ties, so a result also had to hold between the latent variables behind them.",
    "heavy_tailed": "The tails were heavy, and the test allowed for that.",
    "serial": "A few variables were autocorrelated, and their pairs' variances were raised to allow for that.",
    "common_serial": "The rows were autocorrelated, and the variances were raised to allow for that. "
    "The effective sample size was about {relative_efficiency:.2g} times the number of rows.",
    "heterogeneous_clusters": "The clusters' own graphs differed, so the variances were taken from their spread.",
}
_ERROR_RATE_NAMES: dict[str | None, str] = {"FDR": "a false discovery rate", "FWER": "a family-wise error rate"}


def build_methods_text(
    method: Method,
    fits: dict[str, DatasetFit],
    options: HypothesisOptions,
    stability: Stability | None,
    group_column: object = None,
) -> str:
    """Return the paragraph on `method` and any `stability`, followed by its references, with blank lines between.

    `fits` has one fit under the label "", or one per group of `group_column`. `options` supplies the other columns'
    names and the level.
    """
    first_fit = next(iter(fits.values()))
    variable_count = first_fit.retained_sample.variable_count
    row_count = sum(fit.retained_sample.sample_size for fit in fits.values())
    sentences = [f"We analysed {variable_count:,} variables in {row_count:,} rows with gms-hpc {VERSION}."]
    if len(fits) > 1:
        groups = " and ".join(f"'{label}' ({fit.retained_sample.sample_size:,} rows)" for label, fit in fits.items())
        sentences.append(f"The column '{group_column}' gave the groups {groups}.")
    if first_fit.dataset.unusable_row_count and method.pipeline.missing == "impute":
        rows = format_count(first_fit.dataset.unusable_row_count, "further row")
        sentences.append(
            f"From the whole table we left out {rows} for lack of a covariate, a cluster, a group or any value."
        )
    sentences += _describe_preprocessing(method, options, first_fit)
    sentences += _describe_network(method)
    sentences += _describe_fits(method, fits)
    sentences += _describe_test(method, first_fit)
    sentences.append(_describe_procedure(method, first_fit, options.alpha))
    if stability:
        sentences.append(stability.note)
    paragraph = " ".join(sentences)
    references = sorted(reference for citation, reference in REFERENCES.items() if f"({citation})" in paragraph)
    return "\n\n".join([paragraph, *references])


def uses_network_p_values(method: Method, fit: DatasetFit) -> bool:
    """Tell whether the network's own test selected the edges of `fit`, and not a test built on its estimates."""
    return method.is_test and method.procedure.needs_level and method.uses_network_evidence and not fit.is_imputed


def _describe_unknown_component(component: Component) -> str:
    """Name a `component` that has no entry in the tables of descriptions."""
    return f"the {'user-supplied function' if component.is_plugin else component.kind} '{component.label}'"


def _describe_preprocessing(method: Method, options: HypothesisOptions, fit: DatasetFit) -> Iterator[str]:
    """Describe the steps in the order in which the pipeline runs them, whatever the order of the options."""
    if options.observations:
        yield "Only their correlation matrix was used."
    if method.compares_groups and not method.sample_consumer.is_plugin:
        yield "Each of the two groups was analysed separately."
    yield from map(_describe_transform, method.pipeline.unfitted_transforms)
    if fit.dataset.design.clusters is not None:
        yield f"The means of the clusters given by {' and '.join(map(str, options.cluster))} were taken out."
    if options.adjust:
        yield _describe_adjustment(options.adjust, fit)
    yield from (_describe_transform(transform) for transform in method.pipeline.transforms if transform.is_fitted)


def _describe_adjustment(covariate_names: Sequence[object], fit: DatasetFit) -> str:
    """Name the covariates, and the curved terms if `fit` has any: categories, and very small samples, have none."""
    sentence = f"All variables were adjusted for {' and '.join(map(str, covariate_names))}"
    covariates = fit.retained_sample.design.covariates
    assert covariates is not None
    if len(build_regressors(covariates, fit.retained_sample.variable_count)) == len(covariates):
        return f"{sentence}."
    return (
        f"{sentence}. A numeric covariate also entered by a parabola in its normal scores and, as far as the sample "
        "size allowed, a natural cubic spline in its ranks."
    )


def _describe_transform(transform: Transform) -> str:
    result = TRANSFORM_DESCRIPTIONS.get(type(transform), f"the result of {_describe_unknown_component(transform)}")
    return f"The variables were replaced by {result}."


def _describe_network(method: Method) -> Iterator[str]:
    """Name the estimator of each pair's value, if `method` is a test."""
    if not method.is_test:
        return
    if description := NETWORK_DESCRIPTIONS.get(type(method.network)):
        yield f"For each pair we took {description.estimator}."
    else:
        yield f"Each pair was evaluated by {_describe_unknown_component(method.network)}."


def _describe_fits(method: Method, fits: dict[str, DatasetFit]) -> Iterator[str]:
    """Describe once what all `fits` have in common, and then what is particular to each group."""
    sentences_by_group = {
        label: [*_describe_dropped_and_imputed(fit), *_describe_network_fit(method, fit)] for label, fit in fits.items()
    }
    first_sentences, *other_sentences = sentences_by_group.values()
    common_sentences = [sentence for sentence in first_sentences if all(sentence in other for other in other_sentences)]
    yield from common_sentences
    for label, sentences in sentences_by_group.items():
        for sentence in sentences:
            if sentence not in common_sentences:
                yield f"In the group '{label}', {sentence[0].lower()}{sentence[1:]}"


def _describe_dropped_and_imputed(fit: DatasetFit) -> Iterator[str]:
    """Describe how `fit` handled duplicate rows and missing values."""
    if fit.constant_row_count:
        yield f"We left out {format_count(fit.constant_row_count, 'further row')} that gave one answer throughout."
    if fit.duplicate_row_count:
        yield f"We left out {format_count(fit.duplicate_row_count, 'further row')} that duplicated others exactly."
    if fit.is_imputed:
        missing_count = int(fit.compute_imputed_mask().sum())
        yield (
            f"We imputed {format_count(missing_count, 'missing value')} {fit.context.samples.replicate_count} times "
            "by data augmentation (Tanner and Wong 1987), assuming values to be missing at random."
        )
        if fit.method.is_test:
            yield "The Fisher z's were pooled by Rubin's rules (Barnard and Rubin 1999)."
        else:
            yield "An edge had to be selected in more than half of the imputations that had a result."
    elif fit.method.pipeline.missing == "drop":
        yield "Only complete rows were used."


def _describe_network_fit(method: Method, fit: DatasetFit) -> Iterator[str]:
    """Describe the data-dependent choices of the network in `fit`."""
    if not method.is_test:
        return
    network = method.network
    samples = fit.context.samples
    if type(network) is PartialAuto:
        if fit.is_imputed:
            yield "The checks ran on each imputation, and we report those of the first."
        yield from _describe_default_checks(method, fit)
    elif type(network) is Desparsified or type(network) is Gfc:
        penalty = network.get_penalty(samples.variable_count, samples.sample_size)
        yield f"The graph was taken to be sparse, and the scaled lasso had the penalty {penalty:.3g}."


def _describe_default_checks(method: Method, fit: DatasetFit) -> Iterator[str]:
    """Describe the findings of partial_auto in `fit`, and the correction for each."""
    assert fit.result.evidence
    applied_test = fit.result.evidence.applied_test
    assert applied_test
    if not applied_test.findings:
        consequence = ", so Student's test was used" if uses_network_p_values(method, fit) else ""
        yield f"The checks found nothing to correct{consequence}."
    is_high_dimensional = "high_dimensional" in applied_test.findings
    if is_high_dimensional:
        yield (
            f"The sample size after preprocessing, {fit.context.samples.sample_size:,}, did not exceed the number of "
            "variables, so the graph was taken to be sparse, and the desparsified lasso was used "
            "(Janková and van de Geer 2017)."
        )
    if "skewed" in applied_test.findings:
        yield "The variables were skewed, and were replaced by normal scores (Liu, Lafferty and Wasserman 2009)."
    if method.procedure.needs_level:
        for finding, sentence in _TEST_CORRECTIONS.items():
            is_superseded = finding == "serial" and "common_serial" in applied_test.findings
            if finding in applied_test.findings and not is_superseded:
                yield sentence.format(relative_efficiency=applied_test.relative_efficiency)
    if "weighted" in applied_test.findings:  # With n ≤ N the weights are not Tyler's.
        yield f"Outlying rows were given less weight{'' if is_high_dimensional else ' (Tyler 1987)'}."


def _describe_test(method: Method, fit: DatasetFit) -> Iterator[str]:
    """Name the source of the p-values that the procedure was given, if it reads any."""
    description = NETWORK_DESCRIPTIONS.get(type(method.network))
    if method.pipeline.row_factor == "remove":
        yield "A factor common to each row was removed, by a robust fit of rank one to the partial correlations."
    if method.compares_groups and method.sample_consumer.is_plugin:
        yield "The function was given both groups, to find the pairs that differ."
    elif method.compares_groups:
        yield (
            "For each pair we tested the difference between the groups' Fisher z's, divided by its standard error. "
            "All pairs' p-values were combined to test for any difference (Simes 1986)."
        )
        if fit.dataset.design.subjects is not None and method.network.has_residuals:
            yield "The same subjects were in both groups, and the standard errors allowed for that."
    elif method.above is not None and method.sample_consumer.is_plugin:
        yield f"The function was given the threshold above = {method.above:g}."
    elif method.above is not None and description and isinstance(method.network, SignNetwork):
        threshold = float(method.network.convert_correlations(np.array(method.above)))
        yield (
            f"We tested, on one side and from its standard error, whether each value exceeds {threshold:.3g}, which "
            f"corresponds to a correlation of {method.above:g} in elliptical data."
        )
    elif method.above is not None:
        yield f"We tested, on one side and from its standard error, whether the correlation exceeds {method.above:g}."
    elif uses_network_p_values(method, fit):
        if description and description.test:
            yield f"The two-sided p-values came from {description.test}."
    elif method.is_test and method.procedure.needs_level:
        statistics = "pooled z's" if fit.is_imputed else "remaining partial correlations"
        yield f"The two-sided p-values came from a t approximation to the {statistics}."


def _describe_procedure(method: Method, fit: DatasetFit, alpha: float) -> str:
    """Name the procedure that selected the edges, with its level `alpha` or the penalty of `fit`."""
    procedure = method.procedure
    estimator = procedure.estimator if isinstance(procedure, TunedProcedure) else procedure
    template = PROCEDURE_DESCRIPTIONS.get(type(estimator))
    description = template.format_map(dict(estimator)) if template else _describe_unknown_component(procedure)
    if type(estimator) is MaxT:
        description = f"{'step-down' if estimator.step_down else 'single-step'} {description}"
    if type(estimator) is Glasso or type(estimator) is NeighborhoodSelection:
        correlations = CORRELATION_DESCRIPTIONS[estimator.correlation]
        return f"Pairs were selected by {description}, on {correlations}. {_describe_penalty(procedure, fit)}"
    level = ""
    if procedure.needs_level:
        level = f", at {_ERROR_RATE_NAMES.get(procedure.controlled_error_rate, 'a level')} of {alpha:g}"
    tuning = f" {_describe_penalty(procedure, fit)}" if procedure.tuning_rule else ""
    return f"Pairs were selected with {description}{level}.{tuning}"


def _describe_penalty(procedure: Procedure, fit: DatasetFit) -> str:
    """State the penalty or other tuned option of `procedure` in `fit`, and any rule that chose it."""
    if fit.result.penalty is None:
        assert isinstance(procedure, Lasso)
        samples = fit.context.samples
        return f"The penalty was {procedure.get_penalty(samples.variable_count, samples.sample_size):g}."
    rule = procedure.tuning_rule
    assert rule
    template = TUNING_DESCRIPTIONS.get(type(rule))
    rule_text = template.format_map(dict(rule)) if template else _describe_unknown_component(rule)
    option, value = "penalty", fit.result.penalty[0]
    if isinstance(procedure, TunedProcedure):
        option, values = procedure.swept_option, sorted(procedure.candidates_by_value)
        rule_text += f" among {len(values)} values from {values[0]:.3g} to {values[-1]:.3g}"
    if fit.is_imputed:
        return f"The {option} was chosen in each imputation by {rule_text}, and its median was {value:.3g}."
    return f"The {option}, {value:.3g}, was chosen by {rule_text}."
