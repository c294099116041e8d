"""Block coordinate descent for the graphical lasso (Friedman, Hastie and Tibshirani 2008, Biostatistics 9, 432).

`emp_cov` is the empirical covariance matrix S, `covariance` its estimate W, and row j of `coefficients` holds the
lasso coefficients of variable j on the others. The diagonal is not penalized.
"""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.lasso import INTERRUPTIBLE_SIZE, LASSO_FUNCTIONS, allocate_workspace, solve_lasso

_TOLERANCE = 1e-6
# The loose tolerance, as a fraction of the penalty. Adjacent penalties of a path differ by far more.
_LOOSE_RELATIVE_TOLERANCE = 0.003
_MAX_SWEEPS = 500
# The limit on coordinate steps bounds the time of one fit. A large matrix still gets 2,000 passes per column.
_MAX_COORDINATE_STEPS = 250_000_000


def _run_block_descent(
    emp_cov: Floats,
    has_full_rank: bool,
    penalty: float,
    loose_tolerance: bool,
    covariance: Floats,
    coefficients: Floats,
) -> bool:
    """Fit one matrix, updating `covariance` and `coefficients` in place. Return whether the descent converged."""
    variable_count = len(emp_cov)
    fitted, active_set, system = allocate_workspace(variable_count, has_full_rank or loose_tolerance)
    remaining_passes = variable_count * min(max(_MAX_COORDINATE_STEPS // variable_count**2, 2000), 200_000)
    lasso_tolerance = penalty / 10
    for _ in range(_MAX_SWEEPS):
        max_change = 0.0
        for j in range(variable_count):
            remaining_passes = solve_lasso(
                covariance,
                emp_cov[j],
                j,
                penalty,
                False,
                lasso_tolerance,
                coefficients[j],
                fitted,
                active_set,
                system,
                remaining_passes,
            )
            if remaining_passes < 0:
                return False
            max_change = max(max_change, _replace_row(covariance, j, fitted))
        tolerance = _LOOSE_RELATIVE_TOLERANCE * penalty if loose_tolerance else min(_TOLERANCE, penalty * 1e-5)
        if max_change <= tolerance and not loose_tolerance:
            # Continue while a pair is so close to entering or leaving the support that the warm start could decide it.
            support_margin = _compute_support_margin(emp_cov, penalty, covariance, coefficients)
            tolerance = min(tolerance, max(support_margin / 100, 1e-13))
        if max(max_change, lasso_tolerance) <= tolerance or max_change == 0:
            return True
        # With a looser lasso tolerance, the covariance of strongly correlated columns drifts and never converges.
        lasso_tolerance = max(min(lasso_tolerance, max_change / 30), tolerance / 10)
    return False


def _to_magnitude_bits(value: float) -> np.int64:
    """Return the bits of |value| as an integer. The order is the same, and the compiler vectorizes integer maxima."""
    return np.float64(abs(value)).view(np.int64)


def _make_start_feasible(emp_cov: Floats, penalty: float, covariance: Floats) -> None:
    """Shrink `covariance` towards `emp_cov` (both flattened) until no entry differs by more than `penalty`.

    Shrinking all entries by one factor keeps `covariance` positive definite.
    """
    max_difference_bits = _to_magnitude_bits(penalty)
    for k in range(len(emp_cov)):
        max_difference_bits = max(max_difference_bits, _to_magnitude_bits(covariance[k] - emp_cov[k]))
    factor = penalty / np.int64(max_difference_bits).view(np.float64)
    for k in range(len(emp_cov)):
        covariance[k] = emp_cov[k] + factor * (covariance[k] - emp_cov[k])


def _replace_row(covariance: Floats, j: int, row: Floats) -> float:
    """Copy `row` to row and column `j` of `covariance`, except the diagonal. Return the largest absolute change."""
    row[j] = covariance[j, j]
    max_change_bits = np.int64(0)
    for k in range(len(row)):
        max_change_bits = max(max_change_bits, _to_magnitude_bits(row[k] - covariance[j, k]))
        covariance[j, k] = row[k]
    if max_change_bits:
        for k in range(len(row)):
            covariance[k, j] = row[k]
    return np.int64(max_change_bits).view(np.float64)


def _compute_support_margin(emp_cov: Floats, penalty: float, covariance: Floats, coefficients: Floats) -> float:
    """Return the smallest distance of any coefficient's unpenalized update from the soft threshold `penalty`."""
    margin_bits = _to_magnitude_bits(penalty)
    for j in range(len(emp_cov)):
        for k in range(len(emp_cov)):
            update = emp_cov[j, k] - covariance[j, k] + coefficients[j, k] * emp_cov[k, k]
            margin_bits = min(margin_bits, _to_magnitude_bits(abs(update) - penalty))
    return np.int64(margin_bits).view(np.float64)


@kernel(
    "b1[::1](f8[:, :, ::1], b1[::1], f8[::1], b1, f8[:, :, ::1], f8[:, :, ::1])",
    reorder_sums=True,
    calls=[
        *LASSO_FUNCTIONS,
        _run_block_descent,
        _to_magnitude_bits,
        _replace_row,
        _compute_support_margin,
        _make_start_feasible,
    ],
    interruptible_size=INTERRUPTIBLE_SIZE,
)
def fit_graphical_lasso(
    emp_covs: Floats,
    full_rank_mask: Bools,
    penalties: Floats,
    loose_tolerance: bool,
    covariances: Floats,
    coefficients: Floats,
) -> Bools:
    """Fit the graphical lasso to a batch of matrices. Return a mask of the fits that converged.

    Parameters
    ----------
    emp_covs : (matrix, variable, variable)
        The empirical correlation matrices.
    full_rank_mask : (matrix,)
        The result of `is_full_rank(emp_covs)`.
    penalties : (matrix,)
        The L1 penalty of each fit.
    loose_tolerance
        Whether to stop as soon as the fit is accurate to a small fraction of its penalty.
    covariances, coefficients : (matrix, variable, variable)
        The warm start, which is updated in place: a fit at a larger penalty, or the diagonal of `emp_covs` and zeros.
    """
    converged = np.zeros(len(emp_covs), np.bool_)
    for index in range(len(emp_covs)):
        emp_cov = emp_covs[index]
        covariance = covariances[index]
        penalty = penalties[index]
        _make_start_feasible(emp_cov.ravel(), penalty, covariance.ravel())
        converged[index] = _run_block_descent(
            emp_cov, full_rank_mask[index], penalty, loose_tolerance, covariance, coefficients[index]
        )
    return converged


@kernel("f8[:, :, ::1](f8[:, :, ::1], f8[:, :, ::1])", reorder_sums=True)
def compute_precisions(covariances: Floats, coefficients: Floats) -> Floats:
    """Return the symmetric precision matrices from the `covariances` and `coefficients` of `fit_graphical_lasso`."""
    matrix_count, variable_count, _ = coefficients.shape
    precisions = np.empty(coefficients.shape)
    for index in range(matrix_count):
        precision = precisions[index]
        beta = coefficients[index]
        for i in range(variable_count):
            residual_variance = covariances[index, i, i]
            for j in range(variable_count):
                residual_variance -= beta[i, j] * covariances[index, i, j]
            precision[i, i] = 1 / residual_variance
            for j in range(i):
                precision[i, j] = precision[j, i] = -(beta[i, j] * precision[i, i] + beta[j, i] * precision[j, j]) / 2
    return precisions
