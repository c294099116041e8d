"""Checks that a method can be fitted to a dataset, before and after each preprocessing step.

Each raises an `InputError` that names the columns and the remedy. In a study the same faults are counted failures.
"""

import itertools

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.errors import InputError, format_option
from gms_hpc.selection.method import Method
from gms_hpc.selection.preprocessing.base import Transform
from gms_hpc.selection.preprocessing.imputation.multiple_imputation import MIN_JOINT_ROW_COUNT, find_low_overlap_pairs
from gms_hpc.selection.samples import CorrelationMatrixSample, Samples
from gms_hpc.tabular.dataset import Dataset

_MIN_ROW_COUNT = 3
_MAX_DECIMALS = 8
_MAX_LISTED_DUPLICATES = 6
# A linear dependence whose residual variance is at most this multiple of the rounding variance counts as exact.
_ROUNDING_VARIANCE_FACTOR = 1.5


def validate_method(dataset: Dataset, method: Method) -> None:
    """Check that `method` is defined outside simulations, and for the kind of data in `dataset`."""
    procedure = method.procedure
    if procedure.needs_truth or procedure.needs_validation_samples:
        remedy = "'tuning: stars', cv or ebic" if procedure.tuning_rule else format_option("procedure", "storey")
        requirement = "the true graph" if procedure.needs_truth else "a second sample from the same model"
        raise InputError(f"{procedure.label} needs {requirement}, so it is for simulations only. Try {remedy}.")
    method.validate_signature()
    variable_count = len(dataset.names)
    reason = method.find_incompatibility(dataset.design.has_missing) or method.find_size_incompatibility(variable_count)
    if reason:
        raise InputError(f"{reason}.")
    if dataset.matrix_sample_size and method.needs_rows:
        raise InputError(
            f"this method needs the rows, but {format_option('observations', dataset.matrix_sample_size)} declares "
            "a correlation matrix. A matrix supports the networks partial, pearson, partial_desparsified and "
            "partial_gfc, the glasso by EBIC, and either lasso at a given penalty, with no transform."
        )


def build_validated_sample(dataset: Dataset) -> Samples:
    """Return `dataset` as a batch of one sample, after checking that no column is empty, constant or duplicated."""
    if dataset.matrix_sample_size:
        return CorrelationMatrixSample(dataset.values, dataset.matrix_sample_size)
    sample = Samples(dataset.values[None], design=dataset.design)
    _validate_columns(dataset, sample)
    return sample


def validate_transform(dataset: Dataset, transform: Transform, original: Samples, transformed: Samples) -> None:
    """Check that `transform` accepts the values of `original`, and that its output `transformed` is usable."""
    option = format_option("transform", transform.name)
    if transformed.failures:
        raise InputError(f"{option} failed: {transformed.failures[0]}.")
    if transform.needs_positive:
        nonpositive_mask = (original.rows[0] <= 0).any(axis=1)
        if nonpositive_mask.any():
            raise InputError(
                f"{option} needs positive values, and there are zero or negative values in "
                f"{dataset.format_names(nonpositive_mask)}. {transform.format_nonpositive_hint()}"
            )
    if transformed.sample_size < _MIN_ROW_COUNT:
        raise InputError(f"there are fewer than {_MIN_ROW_COUNT} rows after {option}. Add rows, or omit the transform.")
    _validate_columns(dataset, transformed, f" after {option}")


def validate_complete_rows(dataset: Dataset, sample: Samples) -> None:
    """Check the `sample` that remains after the incomplete rows were dropped."""
    if sample.sample_size < _MIN_ROW_COUNT:
        raise InputError(
            f"fewer than {_MIN_ROW_COUNT} rows are complete after the transforms. "
            f"Use {format_option('missing', 'impute')}."
        )
    _validate_columns(dataset, sample, " in the complete rows")


def validate_retained_rows(dataset: Dataset, sample: Samples, method: Method) -> None:
    """Check that `sample`, from which no more rows are dropped, can be imputed and is large enough for `method`."""
    if sample.design.has_missing:
        low_overlap_pairs = find_low_overlap_pairs(sample.rows[0])
        if len(low_overlap_pairs):
            raise InputError(
                f"fewer than {MIN_JOINT_ROW_COUNT} rows have both of {dataset.format_names(low_overlap_pairs[0])}, "
                f"so nothing can be imputed between them. Leave one out with {format_option('drop')}."
            )
    _validate_row_count(dataset, sample, method)
    if method.needs_full_rank:
        validate_full_rank(dataset, sample)


def validate_adjusted_rows(dataset: Dataset, original: Samples, adjusted: Samples, method: Method) -> None:
    """Check the sample `adjusted` for the clusters and covariates of `original`, if that has any."""
    design = original.design
    if design.clusters is None and design.covariates is None:
        return
    if adjusted.sample_size < _MIN_ROW_COUNT:
        raise InputError(
            f"the covariates leave no rows to test with. Name fewer of them with {format_option('adjust')}."
        )
    _validate_columns(dataset, adjusted, " after adjusting" if design.clusters is None else " within the clusters")
    if method.needs_full_rank:
        validate_full_rank(dataset, adjusted)


def validate_full_rank(dataset: Dataset, sample: Samples, qualifier: str = "") -> None:
    """Check that no columns of `sample` are collinear. `qualifier` follows the word "collinear" in the message."""
    if column_names := format_collinear_columns(dataset, sample):
        raise InputError(
            f"the columns {column_names} are collinear{qualifier}: one is a linear function of the others, so they "
            f"have no partial correlations. Leave one out with {format_option('drop')}."
        )


def format_collinear_columns(dataset: Dataset, sample: Samples) -> str:
    """Return the quoted names of the columns of `sample` that are collinear, exactly or up to rounding, or ""."""
    has_rows = not dataset.matrix_sample_size
    mask = _find_collinear_columns(sample, has_rows)
    if mask.any() and sample.design.has_missing:  # The dependence must also hold in rows that lack only other columns.
        candidates = np.flatnonzero(mask)
        mask[candidates] = _find_collinear_columns(sample.replace_rows(sample.rows[:, candidates]), has_rows)
    return dataset.format_names(mask) if mask.any() else ""


def _find_collinear_columns(sample: Samples, has_rows: bool) -> Bools:
    """Return a mask of the columns that are collinear in the complete rows of `sample`, or else in its matrix."""
    complete_sample = _select_complete_rows(sample)
    variable_count = sample.variable_count
    if complete_sample is None or complete_sample.sample_size <= variable_count:
        return np.zeros(variable_count, bool)
    sample_size = complete_sample.sample_size
    rounding_variances: Floats = np.zeros(variable_count)
    if has_rows and sample_size >= variable_count + 5:
        rounding_variances = _estimate_rounding_variances(complete_sample.rows[0])
    rounding_tolerances = _ROUNDING_VARIANCE_FACTOR * (1 - variable_count / sample_size) * rounding_variances
    for tolerances in (np.zeros(variable_count), rounding_tolerances):
        eigenvalues, eigenvectors = np.linalg.eigh(complete_sample.correlations[0] - np.diag(tolerances))
        null_space = eigenvectors[:, eigenvalues < 1e-12 * eigenvalues[-1]]
        if null_space.size:
            # Rounding gives the other columns small weights by chance.
            min_weight = 1e-4 + 5 * np.sqrt(tolerances.max() / sample_size)
            return np.abs(null_space).max(axis=1) > min_weight
    return np.zeros(variable_count, bool)


def _validate_columns(dataset: Dataset, sample: Samples, qualifier: str = "") -> None:
    """Check that no column of `sample` is empty, constant or a duplicate. `qualifier` names the preceding step."""
    values = sample.rows[0]
    drop_option = format_option("drop")
    empty_mask = np.isnan(values).all(axis=1)
    if empty_mask.any():
        raise InputError(
            f"{dataset.format_names(empty_mask)} has no values{qualifier}. Leave it out with {drop_option}."
        )
    constant_mask = ~(np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1))
    if constant_mask.any():
        raise InputError(
            f"{dataset.format_names(constant_mask)} never varies{qualifier}. Leave it out with {drop_option}."
        )
    complete_sample = _select_complete_rows(sample)
    if complete_sample is None:
        return
    candidate_pairs = np.argwhere(np.triu(_find_duplicate_columns(complete_sample), 1))
    # Two nearly constant columns may differ only in rows that lack some other column.
    confirmed_pairs = (pair for pair in candidate_pairs if _are_duplicates(values[pair]))
    if duplicate_pairs := list(itertools.islice(confirmed_pairs, _MAX_LISTED_DUPLICATES)):
        further_pairs = "".join(f", as are {dataset.format_names(pair)}" for pair in duplicate_pairs[1:])
        raise InputError(
            f"the columns {dataset.format_names(duplicate_pairs[0])} are duplicates{qualifier}, up to "
            f"scale{further_pairs}. Leave one of each out with {drop_option}."
        )


def _find_duplicate_columns(complete_sample: Samples) -> Bools:
    """Return a mask (variable, variable) of the columns of `complete_sample` that are equal up to scale."""
    return np.abs(complete_sample.correlations[0]) > 1 - 1e-13


def _are_duplicates(two_columns: Floats) -> bool:
    """Return whether `two_columns` (2, row) are equal up to scale in all the rows that have both."""
    shared_rows = two_columns[:, ~np.isnan(two_columns).any(axis=0)]
    return bool(_find_duplicate_columns(Samples(shared_rows[None]))[0, 1])


def _validate_row_count(dataset: Dataset, sample: Samples, method: Method) -> None:
    """Check that `sample` has enough rows for `method`. Each cluster but the first costs one row."""
    clusters = sample.design.clusters
    row_count = sample.sample_size
    if clusters is not None:
        row_count -= len(np.unique(clusters)) - 1
        if row_count < _MIN_ROW_COUNT:
            raise InputError(
                "nearly every cluster has only one row, so there is nothing to test within them. "
                f"Name another column with {format_option('cluster')}."
            )
    min_row_count = method.sample_consumer.get_min_sample_size(sample.variable_count)
    if row_count >= min_row_count:
        return
    message = (
        f"{method.sample_consumer.label} needs at least {min_row_count} rows for {sample.variable_count} columns "
        f"('{dataset.names[0]}' to '{dataset.names[-1]}'), and there are {row_count}"
    )
    message += "." if clusters is None else ", less one for each cluster but the first."
    if method.needs_full_rank and min_row_count > 10:
        message += (
            " If the graph is sparse, the default test works from 10 rows, and so do "
            f"{format_option('procedure', 'glasso')} and mb."
        )
    raise InputError(message)


def _select_complete_rows(sample: Samples) -> Samples | None:
    """Return the complete rows of `sample`, or None if they are so few that columns could agree by chance."""
    if not sample.design.has_missing:
        return sample
    rows = sample.rows[:, :, ~np.isnan(sample.rows[0]).any(axis=0)]
    if rows.shape[2] > sample.variable_count + 30 and np.ptp(rows, axis=2).all():
        return Samples(rows)
    return None


@np.errstate(all="ignore")
def _estimate_rounding_variances(values: Floats) -> Floats:
    """Return the fraction of each column's variance that is due to decimal rounding. `values` is (variable, row).

    A column with at most 3 rounding steps per standard deviation is ordinal and not rounded, so it gets 0.
    """
    first_rows = values[:, :2000]
    standard_deviations = first_rows.std(axis=1)
    steps_per_deviation = np.zeros(len(values))
    for decimals in range(_MAX_DECIMALS, -1, -1):
        is_rounded = (np.abs(first_rows.round(decimals) - first_rows) <= 1e-14 * np.abs(first_rows)).all(axis=1)
        steps_per_deviation[is_rounded] = standard_deviations[is_rounded] * 10**decimals
    return np.where(steps_per_deviation > 3, 1 / (12 * steps_per_deviation**2), 0.0)
