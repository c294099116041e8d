"""Linear algebra on batches of small triangular and symmetric matrices."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import kernel


def copy_vector(source: Floats, target: Floats) -> None:
    """Copy `source` to the start of `target`. Numba takes seconds to compile the assignment of an array to a slice."""
    for k in range(len(source)):
        target[k] = source[k]


def factorize_cholesky(matrix: Floats, row_count: int) -> None:
    """Overwrite the upper triangle of `matrix[:row_count, :row_count]` with its Cholesky factor U, where A = UᵀU.

    If the matrix is not positive definite, the last diagonal entry becomes NaN. NumPy would raise instead.
    """
    for i in range(row_count):
        start = np.uint64(i)
        stop = np.uint64(row_count)
        for j in range(0, i - 3, 4):  # Four earlier rows share one pass over row i.
            a, b, c, d = matrix[j, i], matrix[j + 1, i], matrix[j + 2, i], matrix[j + 3, i]
            for k in range(start, stop):
                matrix[i, k] -= a * matrix[j, k] + b * matrix[j + 1, k] + c * matrix[j + 2, k] + d * matrix[j + 3, k]
        for j in range(i - i % 4, i):
            weight = matrix[j, i]
            for k in range(start, stop):
                matrix[i, k] -= weight * matrix[j, k]
        scale = 1 / np.sqrt(matrix[i, i])
        for k in range(start, stop):
            matrix[i, k] *= scale


@kernel("b1[::1](f8[:, :, ::1])", calls=[factorize_cholesky])
def is_positive_definite(matrices: Floats) -> Bools:
    """Return a mask of the symmetric `matrices` (matrix, row, column) that have a Cholesky factor."""
    mask = np.empty(len(matrices), np.bool_)
    for index in range(len(matrices)):
        factor = matrices[index].copy()
        factorize_cholesky(factor, len(factor))
        mask[index] = factor[-1, -1] > 0
    return mask


def substitute_backward(upper: Floats, values: Floats) -> None:
    """Overwrite `values` with the inverse of the upper triangle of `upper` times `values`."""
    for i in range(len(upper) - 1, -1, -1):
        for j in range(i + 1, len(upper)):
            for k in range(values.shape[1]):
                values[i, k] -= upper[i, j] * values[j, k]
        for k in range(values.shape[1]):
            values[i, k] /= upper[i, i]


def substitute_forward(lower: Floats, right_side: Floats, solution: Floats) -> None:
    """Fill `solution` with X such that `lower` @ X = `right_side`. All are square, and `lower` is lower triangular."""
    row_count = len(lower)
    for i in range(row_count):
        for k in range(row_count):
            solution[i, k] = right_side[i, k]
        for j in range(i):
            weight = lower[i, j]
            for k in range(row_count):
                solution[i, k] -= weight * solution[j, k]
        scale = 1 / lower[i, i]
        for k in range(row_count):
            solution[i, k] *= scale


@kernel("f8[:, :, ::1](f8[:, :, ::1], f8[:, :, ::1])", reorder_sums=True, calls=[substitute_forward])
def solve_lower_triangular(lower_matrices: Floats, right_sides: Floats) -> Floats:
    """Return A⁻¹B for each A in `lower_matrices` (matrix, row, column). NumPy has no triangular solver.

    `right_sides` holds either one square B for each A, or a single B for all.
    """
    solutions = np.empty(lower_matrices.shape)
    for index in range(len(lower_matrices)):
        substitute_forward(lower_matrices[index], right_sides[index % len(right_sides)], solutions[index])
    return solutions


@kernel("f8[:, ::1](f8[:, :, ::1], f8)")
def extract_scaled_pairs(matrices: Floats, sign: float) -> Floats:
    """Return `sign` · A[i, j] / √(A[i, i] A[j, j]) for each A in `matrices` and each i < j, as (matrix, pair)."""
    matrix_count, variable_count, _ = matrices.shape
    values = np.empty((matrix_count, variable_count * (variable_count - 1) // 2))
    scales = np.empty(variable_count)
    for index in range(matrix_count):
        for i in range(variable_count):
            scales[i] = 1 / np.sqrt(matrices[index, i, i])
        pair = 0
        for i in range(variable_count):
            for j in range(i + 1, variable_count):
                values[index, pair] = sign * scales[i] * scales[j] * matrices[index, i, j]
                pair += 1
    return values
