"""The generator of Córdoba, Varando, Bielza and Larrañaga (2020), with exact draws of the factor's rows."""

from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints, Rng, scale_to_unit_diagonal
from gms_hpc.core.jit import kernel
from gms_hpc.models.base import Generator, Graph, Model
from gms_hpc.numerics.linalg import copy_vector

# A row is projected through the inverse if fewer than this fraction of the earlier rows are its neighbors,
_MAX_NEIGHBOR_FRACTION = 0.4
# and if the inverse's entries are still below this, so that few digits are lost.
_MAX_INVERSE_ENTRY = 1e3


class Cordoba(Generator):
    """Uniform on a chordal cover of the graph, then projected onto the graph."""

    name: ClassVar[str] = "cordoba"

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        order, cover = graph.chordal_cover
        upper_mask = np.triu(cover)
        cover_edge_count = np.count_nonzero(upper_mask)
        # After normalization, these rows have density ∝ uᵢᵢ^(pa(i)+1) on the hemisphere.
        factor = np.diag(np.sqrt(rng.chisquare(upper_mask.sum(axis=0) + 2)))
        factor[upper_mask] = rng.standard_normal(cover_edge_count)
        fill_in = int(cover_edge_count - np.count_nonzero(graph.edge_mask))
        if fill_in:
            # Rotating the rows into a lower triangle keeps their inner products and shortens the loops.
            factor = np.asarray(np.linalg.qr(factor.T, mode="r")).T.copy()
            _project_rows(factor, graph.adjacency[np.ix_(order, order)])
        factor = factor[np.argsort(order)]
        support = graph.adjacency | np.eye(graph.variable_count, dtype=bool)
        return Model.from_matrix(graph, scale_to_unit_diagonal(factor @ factor.T * support), fill_in=fill_in)


def _compute_dot(first: Floats, second: Floats, length: int) -> float:
    """Return the inner product of the first `length` entries of two vectors."""
    total = 0.0
    for k in range(length):
        total += first[k] * second[k]
    return total


def _orthonormalize_vector(vector: Floats, length: int, basis: Floats, basis_lengths: Ints) -> None:
    """Make `vector[:length]` orthogonal to the first `len(basis_lengths)` rows of `basis`, with unit norm, in place.

    Those rows are orthonormal, and row b is zero from index `basis_lengths[b]` on.
    """
    norm = np.sqrt(_compute_dot(vector, vector, length))
    # Gram–Schmidt loses accuracy when most of a vector cancels, and one more pass restores it.
    for _ in range(2):
        for b in range(len(basis_lengths)):
            coefficient = _compute_dot(vector, basis[b], basis_lengths[b])
            for k in range(basis_lengths[b]):
                vector[k] -= coefficient * basis[b, k]
        residual_norm = np.sqrt(_compute_dot(vector, vector, length))
        for k in range(length):
            vector[k] *= 1 / residual_norm
        if residual_norm > 0.1 * norm:
            break
        norm = 1.0


def _project_by_gram_schmidt(rows: Floats, i: int, non_neighbors: Ints, basis: Floats, basis_sources: Ints) -> None:
    """Make `rows[i]` orthogonal to `rows[non_neighbors]`, with unit norm, by building a `basis` of those rows.

    `basis_sources` has the row that each basis vector came from, or -1. The previous call's vectors are reused up to
    the first one whose source differs.
    """
    basis_lengths = non_neighbors + 1
    is_reusable = True
    for b, j in enumerate(non_neighbors):
        is_reusable = is_reusable and basis_sources[b] == j
        if not is_reusable:
            copy_vector(rows[j], basis[b])
            basis_sources[b] = j
            _orthonormalize_vector(basis[b], j + 1, basis, basis_lengths[:b])
    basis_sources[len(non_neighbors) :] = -1
    _orthonormalize_vector(rows[i], i + 1, basis, basis_lengths)


def _project_by_inverse(row: Floats, i: int, neighbors: Ints, inverse_columns: Floats, basis: Floats) -> None:
    """Make `row`, which has index `i`, orthogonal to the earlier rows outside `neighbors`, with unit norm.

    The orthogonal complement of those rows is spanned by `inverse_columns[neighbors]`, which are columns of the
    inverse of the triangle of earlier rows. `basis` is overwritten.
    """
    basis_lengths = np.full(len(neighbors), i)
    projection = np.zeros(i)
    for b, j in enumerate(neighbors):
        copy_vector(inverse_columns[j, :i], basis[b])
        _orthonormalize_vector(basis[b], i, basis, basis_lengths[:b])
        coefficient = _compute_dot(row, basis[b], i)
        for k in range(i):
            projection[k] += coefficient * basis[b, k]
    copy_vector(projection, row)
    _orthonormalize_vector(row, i + 1, basis, basis_lengths[:0])


@kernel(
    "void(f8[:, ::1], b1[:, ::1])",
    reorder_sums=True,
    calls=[copy_vector, _compute_dot, _orthonormalize_vector, _project_by_gram_schmidt, _project_by_inverse],
    interruptible_size=40_000,
)
def _project_rows(rows: Floats, adjacency: Bools) -> None:
    """Make each of the lower triangular `rows` orthogonal to its earlier non-neighbors in `adjacency`, in place.

    Each row gets unit norm, and takes the cheaper of two equivalent projections.
    """
    row_count = len(rows)
    basis = np.zeros((row_count, row_count))
    basis_sources = np.full(row_count, -1)
    inverse_columns = np.zeros((row_count, row_count))
    max_inverse_entry = 0.0
    for i in range(row_count):
        neighbors = np.flatnonzero(adjacency[i, :i])
        if len(neighbors) < _MAX_NEIGHBOR_FRACTION * i and max_inverse_entry < _MAX_INVERSE_ENTRY:
            _project_by_inverse(rows[i], i, neighbors, inverse_columns, basis)
            basis_sources[:] = -1
        else:
            _project_by_gram_schmidt(rows, i, np.flatnonzero(~adjacency[i, :i]), basis, basis_sources)
        # Extend the inverse by one row, by forward substitution.
        for j in range(i + 1):
            inverse_columns[j, i] = ((i == j) - _compute_dot(rows[i], inverse_columns[j], i)) / rows[i, i]
            max_inverse_entry = max(max_inverse_entry, abs(inverse_columns[j, i]))
