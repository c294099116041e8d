"""Multiple imputation of a sample: convert its values to scores, run a Markov chain, and convert the draws back."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints, Rng
from gms_hpc.numerics.ranks import compute_asymmetry_scores, is_skewed
from gms_hpc.selection.preprocessing.adjustment import build_regressors
from gms_hpc.selection.preprocessing.imputation.chain import AugmentationChain
from gms_hpc.selection.preprocessing.imputation.scales import ColumnScale
from gms_hpc.selection.samples import Samples, compute_gram, standardize_columns
from gms_hpc.tabular.dataset import Design

# Imputation needs this many rows in which both columns of a pair are observed.
MIN_JOINT_ROW_COUNT = 5
_MIN_IMPUTATION_COUNT = 5
# Bounds the memory of all imputations together.
_MAX_VALUE_COUNT = 8_000_000
# Merely sorting a dataset seldom gives most of its columns a lag-1 autocorrelation this high.
_TIME_SERIES_AUTOCORRELATION = 0.8


def find_low_overlap_pairs(values: Floats) -> Ints:
    """Return the variable pairs (pair, 2) that fewer than `MIN_JOINT_ROW_COUNT` rows of `values` observe together.

    `values` is (variable, observation), with NaN for missing values.
    """
    joint_row_counts = compute_gram((~np.isnan(values)).astype(np.float32))
    return np.argwhere(np.triu(joint_row_counts < MIN_JOINT_ROW_COUNT, 1))


def draw_imputations(sample: Samples, rng: Rng, is_time_series: bool) -> Floats:
    """Return completed copies (imputation, variable, observation) of one `sample`, drawn with `rng`.

    Their number grows with the fraction of missing values, within a memory limit. The draws depend on the clusters of
    `sample`, and on the adjacent rows too if `is_time_series` or if the columns are strongly autocorrelated.
    """
    clusters = np.zeros(sample.sample_size, np.int64) if sample.design.clusters is None else sample.design.clusters
    order = np.argsort(clusters, kind="stable")
    _, clusters = np.unique(clusters[order], return_inverse=True)
    values = sample.rows[0][:, order]
    missing_mask = np.isnan(values)
    scales = _fit_scales(values, missing_mask)
    chain = _create_chain(scales, missing_mask, sample.design.take_rows(order), clusters, is_time_series, rng)

    # The more is missing, the more imputations it takes for the p-values not to depend on the seed.
    requested_count = int(50 + 2500 * missing_mask.mean() ** 2)
    imputation_count = max(min(_MAX_VALUE_COUNT // values.size, requested_count), _MIN_IMPUTATION_COUNT)
    drawn_scores = np.array([scores[: len(values)][missing_mask] for scores in chain.draw_states(imputation_count)])
    scores_by_variable = np.split(drawn_scores, missing_mask.sum(axis=1).cumsum()[:-1], axis=1)
    imputations = np.tile(sample.rows, (imputation_count, 1, 1))
    for variable, (scale, scores) in enumerate(zip(scales, scores_by_variable, strict=True)):
        imputations[:, variable, order[missing_mask[variable]]] = scale.convert_to_values(scores)
    return imputations


def _fit_scales(values: Floats, missing_mask: Bools) -> list[ColumnScale]:
    """Return the scale of each column of `values`, from its entries outside `missing_mask`."""
    observed_columns = [column[~is_missing] for column, is_missing in zip(values, missing_mask, strict=True)]
    asymmetry_scores = np.hstack([compute_asymmetry_scores(column[None, None]) for column in observed_columns])
    has_skew = is_skewed(asymmetry_scores)[0]
    return [ColumnScale(column, has_skew) for column in observed_columns]


def _create_chain(
    scales: list[ColumnScale], missing_mask: Bools, design: Design, clusters: Ints, is_time_series: bool, rng: Rng
) -> AugmentationChain:
    """Return the chain on the scores of `scales`. The rows are sorted by `clusters`, which are numbered from 0."""
    variable_count = len(scales)
    scores = np.full(missing_mask.shape, np.nan)
    scores[~missing_mask] = np.concatenate([scale.scores for scale in scales])
    if design.covariates is not None:  # They join the chain as fully observed columns.
        scores = np.vstack([scores, standardize_columns(build_regressors(design.covariates, variable_count))])
    fitted_means = _fit_means(scores, variable_count, clusters)
    centered_scores = scores - fitted_means
    breaks = None
    if is_time_series or _is_strongly_autocorrelated(centered_scores[:variable_count]):
        breaks = _find_breaks(design, clusters)
    return AugmentationChain(centered_scores, fitted_means, scales, clusters, breaks, rng)


def _is_strongly_autocorrelated(columns: Floats) -> bool:
    """Return whether the median lag-1 autocorrelation of the centered `columns` marks them as time series.

    Imputed without regard to time, they would get spikes, and their rows would seem more independent than they are.
    """
    lagged_products = columns[:, 1:] * columns[:, :-1]
    sums_of_squares = np.where(np.isnan(lagged_products), 0, columns[:, 1:] ** 2).sum(axis=1)
    autocorrelations = np.nansum(lagged_products, axis=1) / np.maximum(sums_of_squares, 1e-12)
    return bool(np.median(autocorrelations) > _TIME_SERIES_AUTOCORRELATION)


def _find_breaks(design: Design, clusters: Ints) -> Bools:
    """Return a mask of the rows without a predecessor: the first of each of `clusters`, and `design.breaks`."""
    is_cluster_start = np.diff(clusters, prepend=-1) > 0
    return is_cluster_start if design.breaks is None else is_cluster_start | design.breaks


def _fit_means(scores: Floats, variable_count: int, clusters: Ints) -> Floats:
    """Return the fitted values of `scores`, which holds `variable_count` variables and then the covariates.

    Each is fitted on the `clusters`, and the variables also on the covariates.
    """
    fitted_means = np.empty(scores.shape)
    for means, column in zip(fitted_means, scores, strict=True):
        observed_counts = np.bincount(clusters, ~np.isnan(column))
        cluster_means = np.bincount(clusters, np.nan_to_num(column)) / np.maximum(observed_counts, 1)
        means[:] = cluster_means[clusters]
    covariates = (scores - fitted_means)[variable_count:]
    if len(covariates):
        for means, column in zip(fitted_means[:variable_count], scores[:variable_count], strict=True):
            is_observed = ~np.isnan(column)
            coefficients = np.linalg.lstsq(covariates[:, is_observed].T, (column - means)[is_observed])[0]
            means += coefficients @ covariates
    return fitted_means
