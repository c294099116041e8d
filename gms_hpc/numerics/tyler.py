"""Tyler's (1987) M-estimator of shape, with the location of Hettmansperger and Randles (2002, Biometrika 89, 851)."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.linalg import copy_vector, factorize_cholesky, substitute_forward

_TOLERANCE = 1e-7
_MAX_ITERATIONS = 5000
# The location can converge to an observation. Its weight is then capped here, and its direction has a norm below 1.
_MAX_WEIGHT = 1e13
# Without damping, the weights of a small sample in few dimensions can oscillate indefinitely.
_DAMPING = 1.0
# If most rows lie in one hyperplane, the shape degenerates until rounding separates them and gives a spurious solution.
_MIN_PIVOT_RATIO = 1e-11


def fit_tyler(whitened_rows: Floats) -> tuple[Floats, Floats, Bools]:
    """Estimate the shape matrix of each sample in `whitened_rows` (replicate, variable, observation).

    Returns
    -------
    shape_factors : (replicate, variable, variable)
        The lower Cholesky factors of the shape matrices.
    directions : (replicate, variable, observation)
        The unit vectors from the location to the rows, in the coordinates in which the shape is spherical.
    converged : (replicate,)
        Whether the iteration converged. If not, the factor is the identity and the directions are the input.
    """
    replicate_count, variable_count, _ = whitened_rows.shape
    shape_factors = np.tile(np.eye(variable_count), (replicate_count, 1, 1))
    directions = whitened_rows.copy()
    converged = _iterate_fixed_point(directions, shape_factors)
    return shape_factors, directions, converged


def _update_weights(rows: Floats, weights: Floats, squared_norms: Floats) -> None:
    """Set each row's weight so that its leverage would be N/n if the other rows kept theirs. Fill `squared_norms`.

    Tyler's update, 1/|row|, ignores a row's own effect on the shape, and so converges slowly as n approaches N.
    """
    variable_count, n = rows.shape
    squared_norms[:] = 0.0
    for i in range(variable_count):
        for t in range(n):
            squared_norms[t] += rows[i, t] * rows[i, t]
    for t in range(n):
        slack = max(n + _DAMPING - variable_count * weights[t] ** 2 * squared_norms[t], _DAMPING)
        correction = slack / (n + _DAMPING - variable_count)
        weights[t] = min(np.sqrt(correction / squared_norms[t]), _MAX_WEIGHT)


def _is_degenerate(factor: Floats) -> bool:
    """Return whether the smallest diagonal entry of the triangular `factor` is negligible beside the largest."""
    min_pivot = max_pivot = factor[0, 0]
    for i in range(len(factor)):
        min_pivot, max_pivot = min(min_pivot, factor[i, i]), max(max_pivot, factor[i, i])
    return not min_pivot > _MIN_PIVOT_RATIO * max_pivot


def _normalize_directions(directions: Floats, weights: Floats, squared_norms: Floats, normalized: Floats) -> None:
    """Fill `normalized` with `directions`, the rows times their `weights`, scaled so that the longest has norm 1."""
    max_squared_norm = 0.0
    for t in range(len(weights)):
        max_squared_norm = max(max_squared_norm, weights[t] ** 2 * squared_norms[t])
    scale = 1 / np.sqrt(max_squared_norm)
    for i in range(len(directions)):
        for t in range(len(weights)):
            normalized[i, t] = directions[i, t] * scale


@kernel(
    "b1[::1](f8[:, :, ::1], f8[:, :, ::1])",
    reorder_sums=True,
    calls=[_update_weights, _is_degenerate, _normalize_directions, copy_vector, factorize_cholesky, substitute_forward],
    interruptible_size=2000,
)
def _iterate_fixed_point(data: Floats, shape_factors: Floats) -> Bools:
    """Whiten each sample in `data` until its weighted rows are unit vectors with mean zero and a spherical scatter.

    Return a mask of the samples that converged. Their entries of `data` and `shape_factors` receive the results.
    """
    replicate_count, variable_count, n = data.shape
    converged = np.zeros(replicate_count, np.bool_)
    identity = np.eye(variable_count)
    centered = np.empty((variable_count, n))
    directions = np.empty((variable_count, n))
    weights = np.empty(n)
    squared_norms = np.empty(n)
    scatter = np.empty((variable_count, variable_count))
    step_factor = np.zeros((variable_count, variable_count))
    whitening = np.empty((variable_count, variable_count))
    # Near the solution a fixed-point step is too short by a fraction whose mean is known, so it is over-relaxed.
    over_relaxation = min(2 / variable_count * (1 - variable_count / n) ** 2, 0.6)
    for replicate in range(replicate_count):
        rows = data[replicate].copy()
        factor = identity
        weights[:] = np.sqrt(n / variable_count)
        for _ in range(_MAX_ITERATIONS):
            _update_weights(rows, weights, squared_norms)
            total_weight = weights.sum()
            location_error = 0.0
            for i in range(variable_count):
                weighted_sum = 0.0
                for t in range(n):
                    weighted_sum += rows[i, t] * weights[t]
                location_error = max(location_error, abs(weighted_sum) / n)
                shift = weighted_sum / total_weight
                for t in range(n):
                    centered[i, t] = rows[i, t] - shift
                    directions[i, t] = centered[i, t] * weights[t]

            np.dot(directions, directions.T, scatter)
            scale = variable_count / np.trace(scatter)
            squared_distance = 0.0
            for i in range(variable_count):
                for j in range(variable_count):
                    scatter[i, j] *= scale
                    squared_distance += (scatter[i, j] - identity[i, j]) ** 2
            # Within this distance of the identity, the over-relaxed scatter is guaranteed to be positive definite.
            if squared_distance < 0.25:
                for i in range(variable_count):
                    for j in range(i, variable_count):
                        scatter[i, j] += over_relaxation * (scatter[i, j] - identity[i, j])
            weight_scale = np.sqrt(scale * n / variable_count)
            for t in range(n):
                weights[t] *= weight_scale

            factorize_cholesky(scatter, variable_count)
            for i in range(variable_count):
                for j in range(i + 1):
                    step_factor[i, j] = scatter[j, i]
            factor = factor @ step_factor
            if not np.isfinite(step_factor[-1, -1]) or _is_degenerate(factor):
                break
            if max(location_error, np.sqrt(squared_distance) / variable_count) < _TOLERANCE:
                converged[replicate] = True
                copy_vector(factor.ravel(), shape_factors[replicate].ravel())
                _normalize_directions(directions, weights, squared_norms, data[replicate])
                break
            substitute_forward(step_factor, identity, whitening)
            np.dot(whitening, centered, rows)
    return converged
