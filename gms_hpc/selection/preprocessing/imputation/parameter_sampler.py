"""Draws of the imputation model's cluster means and precision matrix from their posterior."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints, Rng
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.linalg import factorize_cholesky, substitute_backward
from gms_hpc.selection.samples import compute_gram


def draw_parameters(innovations: Floats, weights: Floats, clusters: Ints, is_observed: Bools, rng: Rng) -> Floats:
    """Draw the parameters of `innovations` (row, variable), and subtract the drawn means from them in place.

    Return a matrix R for which RRᵀ is the drawn precision matrix. `weights` and `clusters` are those of the rows, and
    `is_observed` (cluster, variable) tells whether a cluster has any observed value of a variable.
    """
    row_count, variable_count = innovations.shape
    cluster_count = len(is_observed)
    means = np.zeros(is_observed.shape)
    cluster_weights = np.zeros(cluster_count)
    deviations = np.empty(innovations.shape)
    _center_clusters(innovations, weights, clusters, means, cluster_weights, deviations)
    # The prior is independence, with the weight of one row or of as many as a proper posterior needs.
    dof = row_count - cluster_count
    prior_dof = max(variable_count + 2 - dof, 1)
    bartlett_factor = rng.standard_normal((variable_count, variable_count))
    half_chi_squares = [rng.standard_gamma((dof + prior_dof - index) / 2) for index in range(variable_count)]
    bartlett_factor.flat[:: variable_count + 1] = np.sqrt(2 * np.array(half_chi_squares))
    mean_errors = rng.standard_normal((variable_count, cluster_count))
    precision_root = np.zeros(bartlett_factor.shape)
    _apply_scatter(compute_gram(deviations.T), prior_dof, bartlett_factor, mean_errors, precision_root)
    # If a cluster has no observed value of a variable, that mean would be a random walk. It is fixed at 0.
    innovations -= ((means + (mean_errors / np.sqrt(cluster_weights)).T) * is_observed).take(clusters, axis=0)
    return precision_root


@kernel("void(f8[:, ::1], f8[::1], i8[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def _center_clusters(
    rows: Floats, weights: Floats, clusters: Ints, means: Floats, cluster_weights: Floats, deviations: Floats
) -> None:
    """Fill the zeroed `means` and `cluster_weights`, and `deviations` with √weight × (row − its cluster's mean)."""
    row_count, variable_count = rows.shape
    for t in range(row_count):
        cluster_weights[clusters[t]] += weights[t]
    for t in range(row_count):
        mean, fraction = means[clusters[t]], weights[t] / cluster_weights[clusters[t]]
        for variable in range(variable_count):
            mean[variable] += fraction * rows[t, variable]
    for t in range(row_count):
        mean, scale = means[clusters[t]], np.sqrt(weights[t])
        for variable in range(variable_count):
            deviations[t, variable] = scale * (rows[t, variable] - mean[variable])


@kernel("void(f8[:, ::1], f8, f8[:, ::1], f8[:, ::1], f8[:, ::1])", calls=[factorize_cholesky, substitute_backward])
def _apply_scatter(
    scatter: Floats, prior_dof: float, bartlett_factor: Floats, errors: Floats, precision_root: Floats
) -> None:
    """Turn a standard Wishart draw into one from the posterior of `scatter`, which is overwritten.

    With UᵀU = `scatter` + `prior_dof`·I, and A the lower triangle of `bartlett_factor`, the zeroed `precision_root`
    becomes U⁻¹A. The standard normal `errors` (variable, cluster) are multiplied by UᵀA⁻ᵀ, a root of the covariance.
    """
    variable_count = len(scatter)
    for i in range(variable_count):
        scatter[i, i] += prior_dof
        for j in range(i + 1):
            precision_root[i, j] = bartlett_factor[i, j]
            bartlett_factor[j, i] = bartlett_factor[i, j]
    factorize_cholesky(scatter, variable_count)
    substitute_backward(scatter, precision_root)
    substitute_backward(bartlett_factor, errors)
    for i in range(variable_count - 1, -1, -1):  # Row i needs only the rows up to i, which are still unchanged.
        for k in range(errors.shape[1]):
            errors[i, k] *= scatter[i, i]
        for j in range(i):
            for k in range(errors.shape[1]):
                errors[i, k] += scatter[j, i] * errors[j, k]
