"""Coordinate descent for the lasso on a Gram matrix, and the nodewise regressions that use it.

The private functions share the parameter names of `solve_lasso`. `threshold` is the current soft threshold.
"""

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.linalg import factorize_cholesky, is_positive_definite

_TOLERANCE = 1e-8
_MAX_PASSES = 20_000
_MIN_RESIDUAL_VARIANCE = 1e-8
_MIN_PIVOT = 1e-5
# Matrices with fewer entries in all reach the limit on passes within about two seconds.
INTERRUPTIBLE_SIZE = 500

type Indices = NDArray[np.uint64]
type FourIndices = tuple[np.uint64, np.uint64, np.uint64, np.uint64]


def allocate_workspace(variable_count: int, has_full_rank: bool) -> tuple[Floats, Indices, Floats]:
    """Return the buffers `fitted`, `active_set` and `system` of `solve_lasso`.

    Unless `has_full_rank`, `system` is empty. That disables the direct solves, most of which would be singular.
    """
    system_size = variable_count + 1 if has_full_rank else 0
    return np.empty(variable_count), np.empty(variable_count + 4, np.uint64), np.empty((system_size, system_size))


def is_full_rank(matrices: Floats) -> Bools:
    """Return a mask of the correlation `matrices` (matrix, variable, variable) that have numerically full rank."""
    return is_positive_definite(matrices - _MIN_PIVOT**2 * np.eye(matrices.shape[1]))


def solve_lasso(
    gram: Floats,
    target: Floats,
    response_index: int,
    penalty: float,
    is_scaled: bool,
    tolerance: float,
    coefficients: Floats,
    fitted: Floats,
    active_set: Indices,
    system: Floats,
    max_passes: int,
) -> int:
    """Minimize bᵀGb/2 − tᵀb + penalty·|b|₁ by coordinate descent. Return the unused passes, or −1 on failure.

    Coordinates are updated in groups of four, which share one pass over `fitted`.

    Parameters
    ----------
    gram : (variable, variable)
        The Gram matrix G.
    target : (variable,)
        The covariances t of the variables with the response.
    response_index
        The index of the response, whose coefficient stays 0.
    penalty, is_scaled
        The L1 penalty, and whether it is in units of the residual standard deviation (the scaled lasso of Sun and
        Zhang 2012). The scaled lasso fails if it fits the response exactly.
    tolerance
        The descent stops when a pass changes no coefficient by more than this.
    coefficients : (variable,)
        The warm start b, which is updated in place.
    fitted, active_set, system
        The buffers from `allocate_workspace`. On return, `fitted` holds Gb.
    max_passes
        The descent fails after this many passes over the active set.
    """
    fitted[:] = 0.0
    active_count = _build_active_set(target, response_index, np.inf, coefficients, fitted, active_set)
    for k in range(0, active_count, 4):
        a, b, c, d = active_set[k], active_set[k + 1], active_set[k + 2], active_set[k + 3]
        _add_rows(fitted, gram, (a, b, c, d), (coefficients[a], coefficients[b], coefficients[c], coefficients[d]))
    max_change = np.inf
    threshold = penalty
    remaining_passes = max_passes
    while max_change > tolerance:
        if _is_active_set_stale(target, response_index, threshold, coefficients, fitted, active_count):
            active_count = _build_active_set(target, response_index, threshold, coefficients, fitted, active_set)
        previous_change = max_change
        max_change = 0.0
        for k in range(0, active_count, 4):
            a, b, c, d = active_set[k], active_set[k + 1], active_set[k + 2], active_set[k + 3]
            residual = target[a] - fitted[a]
            step_a = _update_coordinate(gram, response_index, threshold, coefficients, a, residual)
            residual = target[b] - fitted[b] - step_a * gram[a, b]
            step_b = _update_coordinate(gram, response_index, threshold, coefficients, b, residual)
            residual = target[c] - fitted[c] - step_a * gram[a, c] - step_b * gram[b, c]
            step_c = _update_coordinate(gram, response_index, threshold, coefficients, c, residual)
            residual = target[d] - fitted[d] - step_a * gram[a, d] - step_b * gram[b, d] - step_c * gram[c, d]
            step_d = _update_coordinate(gram, response_index, threshold, coefficients, d, residual)
            _add_rows(fitted, gram, (a, b, c, d), (step_a, step_b, step_c, step_d))
            max_change = max(max_change, abs(step_a), abs(step_b), abs(step_c), abs(step_d))
        # With strongly correlated columns the steps shrink so slowly that a direct solve is cheaper. It is used if,
        # at the current rate, the descent would not converge within the number of passes that the solve costs.
        solve_cost = 4 + active_count * active_count // (2 * len(target))
        if len(system) and max_change * min(max_change / previous_change, 1.0) ** solve_cost > tolerance:
            _solve_with_fixed_signs(gram, target, threshold, coefficients, fitted, active_set, system)
            active_count = _build_active_set(target, response_index, threshold, coefficients, fitted, active_set)
            max_change = np.inf
            remaining_passes -= solve_cost
        elif is_scaled:
            variance = 1.0
            for k in range(active_count):
                variable = active_set[k]
                variance += coefficients[variable] * (fitted[variable] - 2 * target[variable])
            if not variance > _MIN_RESIDUAL_VARIANCE:
                return -1
            max_change = max(max_change, abs(np.sqrt(variance) - threshold / penalty))
            threshold = penalty * np.sqrt(variance)
        remaining_passes -= 1
        if remaining_passes < 0 or not np.isfinite(fitted[response_index]):
            return -1
    return remaining_passes


def _solve_with_fixed_signs(
    gram: Floats,
    target: Floats,
    threshold: float,
    coefficients: Floats,
    fitted: Floats,
    active_set: Indices,
    system: Floats,
) -> None:
    """Move `coefficients` towards the optimum for their current signs, stopping where the first one reaches zero."""
    active_count = _build_active_set(target, len(target), np.inf, coefficients, fitted, active_set)
    for i in range(active_count):
        row = active_set[i]
        for j in range(np.uint64(i), np.uint64(active_count)):
            system[i, j] = gram[row, active_set[j]]
        system[i, active_count] = target[row] - fitted[row] - np.copysign(threshold, coefficients[row])
    # The right-hand side is the last column, so the factorization also does its forward substitution.
    factorize_cholesky(system, active_count + 1)
    direction = system[active_count]
    step_length = 1.0
    for i in range(active_count - 1, -1, -1):
        if not system[i, i] > _MIN_PIVOT:
            return
        remainder = system[i, active_count]
        for j in range(np.uint64(i + 1), np.uint64(active_count)):
            remainder -= system[i, j] * direction[j]
        direction[i] = remainder / system[i, i]
        coefficient = coefficients[active_set[i]]
        if coefficient * (coefficient + direction[i]) < 0:
            step_length = min(step_length, -coefficient / direction[i])
    for i in range(active_count):
        row = active_set[i]
        change = step_length * direction[i]
        coefficients[row] += change
        for k in range(len(fitted)):
            fitted[k] += change * gram[row, k]


def _is_active_set_stale(
    target: Floats, response_index: int, threshold: float, coefficients: Floats, fitted: Floats, active_count: int
) -> bool:
    """Return whether a coefficient must enter the active set, or the set could lose a group of four.

    This check is far cheaper than rebuilding the set.
    """
    entering_count = 0
    nonzero_count = 0
    for k in range(len(target)):
        entering_count += (coefficients[k] == 0) & (abs(target[k] - fitted[k]) > threshold)
        nonzero_count += coefficients[k] != 0
    is_response_counted = abs(target[response_index] - fitted[response_index]) > threshold
    return entering_count > is_response_counted or (nonzero_count + 3) // 4 < (active_count + 3) // 4


def _build_active_set(
    target: Floats, response_index: int, threshold: float, coefficients: Floats, fitted: Floats, active_set: Indices
) -> int:
    """Fill `active_set` with the indices of the coefficients that are or would become nonzero. Return their count.

    The last group of four is padded with `response_index`, whose coefficient never changes.
    """
    active_count = np.uint64(0)
    for k in range(len(target)):
        active_set[active_count] = k
        is_active = (coefficients[k] != 0) | (abs(target[k] - fitted[k]) > threshold)
        active_count += np.uint64(is_active & (k != response_index))
    for padding in range(np.uint64(3)):
        active_set[active_count + padding] = response_index
    return np.int64(active_count)  # type: ignore[return-value]


def _update_coordinate(
    gram: Floats, response_index: int, threshold: float, coefficients: Floats, k: np.uint64, residual: float
) -> float:
    """Soft-threshold coefficient `k`, given its `residual` (t − Gb)[k]. Return the change of the coefficient."""
    previous = coefficients[k]
    unpenalized = residual + previous * gram[k, k]
    shrunk = unpenalized - max(min(unpenalized, threshold), -threshold)
    coefficients[k] = shrunk * ((k != np.uint64(response_index)) / gram[k, k])
    return coefficients[k] - previous


def _add_rows(total: Floats, matrix: Floats, rows: FourIndices, weights: tuple[float, float, float, float]) -> None:
    """Add the four `rows` of `matrix`, multiplied by `weights`, to `total`."""
    a, b, c, d = rows
    weight_a, weight_b, weight_c, weight_d = weights
    for k in range(len(total)):
        total[k] += (
            weight_a * matrix[a, k] + weight_b * matrix[b, k] + weight_c * matrix[c, k] + weight_d * matrix[d, k]
        )


# The `calls` of a kernel that uses `solve_lasso`.
LASSO_FUNCTIONS = (
    allocate_workspace,
    solve_lasso,
    _solve_with_fixed_signs,
    factorize_cholesky,
    _is_active_set_stale,
    _build_active_set,
    _update_coordinate,
    _add_rows,
)


@kernel(
    "b1[::1](f8[:, :, ::1], b1[::1], f8[::1], b1, f8[:, :, ::1])",
    reorder_sums=True,
    calls=LASSO_FUNCTIONS,
    interruptible_size=INTERRUPTIBLE_SIZE,
)
def fit_neighborhoods(
    matrices: Floats, full_rank_mask: Bools, penalties: Floats, is_scaled: bool, coefficients: Floats
) -> Bools:
    """Fit the lasso of each variable on the others (Meinshausen and Bühlmann 2006). Return a mask of converged fits.

    Parameters
    ----------
    matrices : (matrix, variable, variable)
        The correlation matrices.
    full_rank_mask : (matrix,)
        The result of `is_full_rank(matrices)`.
    penalties : (matrix,)
        The L1 penalty for each matrix.
    is_scaled
        Whether to fit the scaled lasso. See `solve_lasso`.
    coefficients : (matrix, response, predictor)
        The warm start, which is updated in place.
    """
    converged = np.ones(len(matrices), np.bool_)
    for index in range(len(matrices)):
        fitted, active_set, system = allocate_workspace(matrices.shape[1], full_rank_mask[index])
        matrix = matrices[index]
        penalty = penalties[index]
        beta = coefficients[index]
        for j in range(len(matrix)):
            remaining_passes = solve_lasso(
                matrix, matrix[j], j, penalty, is_scaled, _TOLERANCE, beta[j], fitted, active_set, system, _MAX_PASSES
            )
            if remaining_passes < 0:
                converged[index] = False
                break
    return converged
