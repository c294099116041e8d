"""Array types, and the pair order: the row-major order of the upper triangle, in which all pairs are listed."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Rng = np.random.Generator


def count_pairs(variable_count: int) -> int:
    """Return the number of unordered pairs of `variable_count` variables."""
    return variable_count * (variable_count - 1) // 2


def get_pair_index(i: int, j: int, variable_count: int) -> int:
    """Return the index in pair order of the variables `i` < `j`."""
    return (i * (2 * variable_count - i - 3) >> 1) + j - 1


@lru_cache(maxsize=8)
def get_pair_indices(variable_count: int) -> tuple[Ints, Ints]:
    """Return the row indices i and the column indices j of all pairs i < j, in pair order. The arrays are shared."""
    row_indices, column_indices = np.triu_indices(variable_count, 1)
    return row_indices, column_indices


def to_symmetric_matrix(values: NDArray, variable_count: int) -> NDArray:
    """Convert `values` (..., pair) to symmetric matrices (..., variable, variable) with a zero diagonal."""
    matrix = values.take(get_pair_index_matrix(variable_count), axis=-1)
    matrix.reshape(-1, variable_count * variable_count)[:, :: variable_count + 1] = 0
    return matrix


@lru_cache(maxsize=8)
def get_pair_index_matrix(variable_count: int) -> Ints:
    """Return the symmetric matrix whose entry (i, j) is that pair's index in pair order. The array is shared."""
    upper_triangle = np.zeros((variable_count, variable_count), np.int64)
    upper_triangle[get_pair_indices(variable_count)] = np.arange(count_pairs(variable_count))
    return upper_triangle + upper_triangle.T


def scale_to_unit_diagonal(matrix: Floats) -> Floats:
    """Symmetrize `matrix` (..., variable, variable), and scale its rows and columns so that the diagonal is 1."""
    scale = np.sqrt(matrix.diagonal(axis1=-2, axis2=-1))
    scaled = (matrix + matrix.mT) / (2 * (scale[..., :, None] * scale[..., None, :]))
    np.einsum("...ii->...i", scaled)[:] = 1.0
    return scaled
