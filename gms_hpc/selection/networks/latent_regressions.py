"""Partial correlations of latent variables, with standard errors from the polychoric correlations' influences."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Floats, count_pairs, get_pair_index, get_pair_indices, scale_to_unit_diagonal
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.linalg import copy_vector, is_positive_definite
from gms_hpc.numerics.polychoric import PolychoricFit
from gms_hpc.selection.samples import compute_gram

# The regressions get the least ridge at which the root mean square of the whitened matrix's noise is at most this.
_MAX_RELATIVE_NOISE = 0.2
# The ridges to try, in units of the norm of each variable's standard errors.
_RIDGE_GRID = np.geomspace(0.055, 9, 128)
# A residual keeps at least this fraction of its variance under the ridge, so that a value stays finite.
_MIN_VARIANCE_FRACTION = 0.1
# A residual variance this many standard errors below zero refutes the latent model.
_REFUTING_Z_SCORE = 3
_MAX_CACHED_VALUES = 8_000_000
_PAIR_BLOCK_SIZE = 4096

# Returns the influences of batches of rows on a matrix, in chunks (variable, variable, batch).
type InfluenceSource = Callable[[], Iterable[Floats]]


class LatentEstimate(NamedTuple):
    """The partial correlations of one sample, by pair, with their standard errors and those errors' `dof`."""

    values: Floats
    standard_errors: Floats
    dof: int
    # The index of a variable that the others explain better than any latent variable could be explained.
    refuted_index: int | None = None


def weight_strata(fits: list[PolychoricFit]) -> Iterator[tuple[PolychoricFit, Floats]]:
    """Pair each stratum's fit with weights (variable, variable) proportional to its information on each correlation.

    A stratum in which a column is constant has no information on that column's pairs.
    """
    information = np.array([fit.sample_size * np.outer(fit.reliabilities, fit.reliabilities) + 1e-100 for fit in fits])
    return zip(fits, information / information.sum(axis=0), strict=True)


@np.errstate(invalid="ignore", divide="ignore")  # Collinear samples give NaN, and are reported as failures.
def estimate_partial_correlations(
    fits: list[PolychoricFit], latent_covariance: Floats, score_covariance: Floats, sample_size: int
) -> LatentEstimate:
    """Estimate the correlation of each pair's residuals on the other variables.

    The errors of the two regressions enter only as a product. The regressions can therefore use a ridge estimate
    instead of `latent_covariance`, whose inverse is too noisy for a test.
    """
    variable_count = len(latent_covariance)
    i, j = get_pair_indices(variable_count)
    dof = sum(fit.batch_count - 1 for fit in fits)
    if not is_positive_definite((scale_to_unit_diagonal(score_covariance) - 1e-12 * np.eye(variable_count))[None])[0]:
        return LatentEstimate(np.zeros(len(i)), np.full(len(i), np.nan), dof)
    get_influences = _cache_influences(fits)
    correlation_variances = np.sum([np.vecdot(chunk, chunk) for chunk in get_influences()], axis=0)
    precision = _estimate_ridge_precision(latent_covariance, correlation_variances, get_influences)
    # Each pair's block of the precision is [[a, c], [c, b]].
    a, b, c = precision[i, i], precision[j, j], precision[i, j]
    sandwich = precision @ latent_covariance @ precision
    cross_term = sandwich[i, j]
    diagonal_term = b * sandwich[i, i] + a * sandwich[j, j]
    # Up to one factor per pair, this is the covariance of the residuals. The geometric mean of their variances is close
    # to the arithmetic mean, if each is divided by its value under the ridge.
    covariance = (a * b + c * c) * cross_term - c * diagonal_term
    scale = ((a * b + c * c) * diagonal_term - 4 * a * b * c * cross_term) / (2 * np.sqrt(a * b))
    scale = np.maximum(scale, _MIN_VARIANCE_FRACTION * (a * b - c * c) * np.sqrt(a * b))
    variances = _estimate_covariance_variances(fits, get_influences, precision, sample_size)
    variances += _estimate_empty_cell_variances(fits, correlation_variances, precision)
    refuted_index = _find_refuted_variable(precision, sandwich.diagonal(), get_influences)
    return LatentEstimate(np.clip(covariance / scale, -0.999, 0.999), np.sqrt(variances) / scale, dof, refuted_index)


def _find_refuted_variable(
    precision: Floats, residual_variances: Floats, get_influences: InfluenceSource
) -> int | None:
    """Return the index of the best explained variable, if its entry of `residual_variances` is clearly negative.

    The residuals' coefficients are the rows of `precision`.
    """
    index = int(precision.diagonal().argmax())
    if residual_variances[index] >= 0:
        return None
    coefficients = precision[index]
    variance = sum(np.sum((coefficients @ (coefficients @ chunk)) ** 2) for chunk in get_influences())
    return index if -residual_variances[index] > _REFUTING_Z_SCORE * np.sqrt(variance) else None


def _cache_influences(fits: list[PolychoricFit]) -> InfluenceSource:
    """Return the source of the influences on the pooled correlations of `fits`. It stores them if they are few."""

    def compute_influences() -> Iterator[Floats]:
        for fit, weights in weight_strata(fits):
            yield from fit.iter_influences(weights)

    if sum(fit.covariances.size * fit.batch_count for fit in fits) > _MAX_CACHED_VALUES:
        return compute_influences
    return list(compute_influences()).copy


def _estimate_ridge_precision(covariance: Floats, variances: Floats, get_influences: InfluenceSource) -> Floats:
    """Invert the positive part of `covariance`, whose entries have sampling `variances`, with the least safe ridge.

    Each variable's ridge is proportional to its noise. One generalized eigendecomposition serves all ridges.
    """
    variable_count = len(covariance)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    scales = np.maximum(variances.sum(axis=0), 1e-20) ** -0.25
    scaled_root = scales[:, None] * eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))
    eigenvalues, eigenvectors = np.linalg.eigh(compute_gram(scaled_root))
    basis = scales[:, None] * eigenvectors
    rotated_variances = np.zeros(covariance.shape)
    for influences in get_influences():
        rotated = basis.T @ (basis.T @ influences.reshape(variable_count, -1)).reshape(influences.shape)
        rotated_variances += np.vecdot(rotated, rotated)
    reciprocals = 1 / (eigenvalues + _RIDGE_GRID[:, None])
    squared_noise = np.vecdot(reciprocals @ rotated_variances, reciprocals) / variable_count
    ridge_index = min(int(np.count_nonzero(squared_noise > _MAX_RELATIVE_NOISE**2)), len(_RIDGE_GRID) - 1)
    return basis * reciprocals[ridge_index] @ basis.T


def _estimate_covariance_variances(
    fits: list[PolychoricFit], get_influences: InfluenceSource, precision: Floats, sample_size: int
) -> Floats:
    """Return the sampling variance of each pair's residual covariance. `sample_size` is that after preprocessing."""
    variable_count = len(precision)
    variances = np.zeros(count_pairs(variable_count))
    for influences in get_influences():
        left_products = (precision @ influences.reshape(variable_count, -1)).reshape(influences.shape)
        variances += _sum_squared_influences(precision, left_products)
    # Preprocessing and the regressions cost degrees of freedom, and a regressor costs more if its reliability is lower.
    row_count = sum(fit.sample_size for fit in fits)
    mean_reliability = sum(fit.reliabilities.mean() * fit.sample_size for fit in fits) / row_count
    regression_cost = variable_count / max(sample_size - variable_count, 1) / mean_reliability**2
    return variances * (row_count / sample_size * (1 + regression_cost))


def _estimate_empty_cell_variances(fits: list[PolychoricFit], variances: Floats, precision: Floats) -> Floats:
    """Return what nearly empty cells add to the variance of each pair's residual covariance.

    An empty cell has no empirical variance. So each correlation gets that of one more row, weighted by about
    min(1, 2 / count), where its own `variances` show the cell's count.
    """
    added = np.sum([fit.single_row_variances * weights**2 for fit, weights in weight_strata(fits)], axis=0)
    added *= np.minimum(1, 2 * added / (variances + 1e-300))
    first_indices, second_indices = get_pair_indices(len(precision))
    blocks = []
    for start in range(0, len(first_indices), _PAIR_BLOCK_SIZE):
        i, j = first_indices[start : start + _PAIR_BLOCK_SIZE], second_indices[start : start + _PAIR_BLOCK_SIZE]
        # The coefficients of the two residuals.
        left = precision[j, j, None] * precision[i] - precision[i, j, None] * precision[j]
        right = precision[i, i, None] * precision[j] - precision[i, j, None] * precision[i]
        blocks.append(np.vecdot(left**2 @ added, right**2) + np.vecdot((left * right) @ added, left * right))
    return np.concatenate(blocks)


@kernel("f8[::1](f8[:, ::1], f8[:, :, ::1])", reorder_sums=True, calls=[copy_vector, count_pairs, get_pair_index])
def _sum_squared_influences(precision: Floats, left_products: Floats) -> Floats:
    """Return the sum over batches of the squared influences on each pair's residual covariance.

    `left_products` (variable, variable, batch) is `precision` times the influences on the latent covariance. The terms
    are those of `estimate_partial_correlations`.
    """
    variable_count, _, batch_count = left_products.shape
    sums = np.zeros(count_pairs(variable_count))
    diagonals = np.empty((variable_count, batch_count))
    for j in range(variable_count):
        sandwich = precision[: j + 1] @ left_products[j]
        copy_vector(sandwich[j], diagonals[j])
        for i in range(j):
            a, b, c = precision[i, i], precision[j, j], precision[i, j]
            total = 0.0
            for batch in range(batch_count):
                diagonal_term = b * diagonals[i, batch] + a * diagonals[j, batch]
                total += ((a * b + c * c) * sandwich[i, batch] - c * diagonal_term) ** 2
            sums[get_pair_index(i, j, variable_count)] = total
    return sums
