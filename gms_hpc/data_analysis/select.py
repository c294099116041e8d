"""`gms_hpc.select`: read a user's dataset, validate it, preprocess it, fit a method, and describe the result."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

import gms_hpc.plugins  # noqa: F401 - a user's function can be a network or a procedure
from gms_hpc.core.axis_values import validate_value
from gms_hpc.core.component import Choice, Count
from gms_hpc.core.executor import Executor, SerialExecutor
from gms_hpc.data_analysis.fitting import DatasetFit, fit_method, preprocess_sample
from gms_hpc.data_analysis.group_comparison import build_comparison, build_group_method, compare_groups
from gms_hpc.data_analysis.methods_text.paragraph import build_methods_text
from gms_hpc.data_analysis.node_style import read_node_style
from gms_hpc.data_analysis.notes import describe_fit
from gms_hpc.data_analysis.options import HypothesisOptions, parse_options
from gms_hpc.data_analysis.result import Selection, build_selection
from gms_hpc.data_analysis.subsampling import Stability, estimate_stability
from gms_hpc.data_analysis.validation import build_validated_sample, validate_method
from gms_hpc.errors import InputError, format_option, prefix_input_errors
from gms_hpc.selection.difference import TwoGroupSamples
from gms_hpc.selection.method import Method
from gms_hpc.tabular.two_groups import split_by_group

_SubsampleCount = Annotated[Count, Field(ge=0, le=10**6)]


def select(
    data: Any,
    network: Choice | None = None,
    procedure: Choice = "BH",
    alpha: float = 0.05,
    *,
    bootstrap: int = 0,
    seed: int = 0,
    **options: Any,
) -> Selection:
    """Select the graph of a dataset.

    Parameters
    ----------
    data
        A DataFrame, an array or a file, with a row for each observation and a column for each variable.
    network
        The test of each pair, by default `partial_auto`.
    procedure
        Like `network`, a name, a function, or a mapping as in a study: ``{"name": "glasso", "penalty": 0.1}``.
    alpha
        The level of a multiple test. The intervals have level 1 − alpha.
    bootstrap
        The number of resamples for the column `stability`.
    seed
        The seed of the resamples and the imputations.
    **options
        Those of ``gms-hpc select --help``, with underscores: ``drop=["age"]``, ``missing="impute"``, ``header_row=2``.

    Returns
    -------
    Selection
        With the tables `edges` and `nodes`, the matrix `adjacency` and a NetworkX `graph`.

    Examples
    --------
    >>> rows = gms_hpc.generate(variables=4, graph={"name": "band", "width": 1}, generator="cordoba").sample(500)
    >>> selection = gms_hpc.select(rows)
    >>> selection.edges.query("selected")[["source", "target", "value"]].round(2)
       source  target  value
    0       0       1   0.38
    3       1       2   0.30
    5       2       3  -0.59
    """
    given_options = {"network": network, "procedure": procedure, "alpha": alpha} | options
    return run_selection(data, parse_options(HypothesisOptions, given_options), bootstrap, seed)


def run_selection(
    data: Any, options: HypothesisOptions, bootstrap: int, seed: int, executor: Executor | None = None
) -> Selection:
    """Run `select` with parsed `options`. The processes of `executor` share the `bootstrap` subsamples."""
    bootstrap = validate_value("bootstrap", bootstrap, _SubsampleCount)
    seed = validate_value("seed", seed, Count)
    if bootstrap and options.observations:
        raise InputError(
            f"{format_option('bootstrap', bootstrap)} draws rows, and a correlation matrix has none. "
            f"Give the raw observations, or omit {format_option('bootstrap')}."
        )
    method = options.build_method(Path.cwd())

    # Read.
    dataset = options.read_dataset_for_method(method, data, options.compare)
    node_style = read_node_style(dataset.names, options.node_groups, options.layout)

    # Validate, preprocess and fit: the whole dataset under the label "", or each of two groups.
    validate_method(dataset, method)
    group_datasets = split_by_group(dataset) if method.compares_groups else {"": dataset}
    group_method = build_group_method(method)
    samples, fits = {}, {}
    for label, group_dataset in group_datasets.items():
        with prefix_input_errors(f"in the group '{label}', " if method.compares_groups else ""):
            samples[label] = build_validated_sample(group_dataset)
            preprocessed = preprocess_sample(group_dataset, samples[label], group_method, seed)
            fits[label] = fit_method(group_dataset, preprocessed, group_method, options.alpha, seed)

    def estimate_requested_stability(method: Method, fits: list[DatasetFit]) -> Stability | None:
        if not bootstrap:
            return None
        return estimate_stability(method, fits, options.alpha, bootstrap, seed, executor or SerialExecutor())

    # Describe each group, and then their difference.
    descriptions = {label: describe_fit(fit, options.alpha) for label, fit in fits.items()}
    selections = {}
    for label, fit in fits.items():
        stability = estimate_requested_stability(group_method, [fit])
        methods_text = build_methods_text(group_method, {"": fit}, options, stability)
        selections[label] = build_selection(fit, descriptions[label], options.alpha, stability, methods_text)
        selections[label].node_style = node_style
    if not method.compares_groups:
        return selections[""]
    result = compare_groups(method, TwoGroupSamples(*samples.values()), list(fits.values()))
    stability = estimate_requested_stability(method, list(fits.values()))
    assert dataset.groups
    methods_text = build_methods_text(method, fits, options, stability, dataset.groups.column)
    comparison = build_comparison(
        dataset, method, result, descriptions, selections, options.alpha, stability, methods_text
    )
    comparison.node_style = node_style
    return comparison
