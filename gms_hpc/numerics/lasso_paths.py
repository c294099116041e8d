"""Batches of lasso fits along a path of decreasing penalties, each warm-started from the previous one."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.graphical_lasso import compute_precisions, fit_graphical_lasso
from gms_hpc.numerics.lasso import fit_neighborhoods, is_full_rank
from gms_hpc.numerics.linalg import factorize_cholesky
from gms_hpc.numerics.simd.kernel import copy_aligned


class PenaltyPath:
    """The current fits of a batch of correlation `matrices` (matrix, variable, variable).

    Attributes
    ----------
    coefficients : (matrix, response, predictor)
        The lasso coefficients at the last penalty.
    converged : (matrix,)
        Whether each fit has converged at every penalty so far.
    requires_both
        Whether an edge needs both of its coefficients to be nonzero (the AND rule), or only one (the OR rule).
    loose_tolerance
        Whether the fits only need to give the order in which pairs enter. The graphical lasso then stops sooner.
    """

    def __init__(self, matrices: Floats, requires_both: bool = False, *, loose_tolerance: bool = False) -> None:
        self.matrices = np.ascontiguousarray(matrices)
        self.requires_both = requires_both
        self.loose_tolerance = loose_tolerance
        self.coefficients = np.zeros(matrices.shape)
        self.converged = np.ones(len(matrices), bool)
        self._full_rank_mask = is_full_rank(self.matrices)

    def fit_penalties(self, penalties: Floats, mask: Bools | bool = True) -> None:
        """Refit the matrices in `mask` at `penalties` (matrix,). Other fits, and failed ones, stay unchanged."""
        active_mask = self.converged & mask
        if active_mask.all():
            self.converged = self._fit_subset(slice(None), np.ascontiguousarray(penalties))
        elif active_mask.any():
            self.converged[active_mask] = self._fit_subset(active_mask, penalties[active_mask])

    def _fit_subset(self, subset: Bools | slice, penalties: Floats) -> Bools:
        """Refit `matrices[subset]`, with one of `penalties` each. Return a mask of the fits that converged."""
        raise NotImplementedError

    def get_edges(self) -> Bools:
        """Return the edges (matrix, pair) of the current fits."""
        return _find_edges(self.coefficients, self.requires_both)


class GlassoPath(PenaltyPath):
    """A path of graphical lasso fits."""

    def __init__(self, matrices: Floats, *, loose_tolerance: bool = False) -> None:
        super().__init__(matrices, loose_tolerance=loose_tolerance)
        self.covariances = copy_aligned(self.matrices * np.eye(matrices.shape[1]))

    def _fit_subset(self, subset: Bools | slice, penalties: Floats) -> Bools:
        covariances = self.covariances[subset]
        coefficients = self.coefficients[subset]
        full_rank_mask = self._full_rank_mask[subset]
        converged = fit_graphical_lasso(
            self.matrices[subset], full_rank_mask, penalties, self.loose_tolerance, covariances, coefficients
        )
        self.covariances[subset] = covariances
        self.coefficients[subset] = coefficients
        return converged

    def compute_precisions(self) -> Floats:
        """Return the precision matrices (matrix, variable, variable) of the current fits."""
        return compute_precisions(self.covariances, self.coefficients)

    def compute_deviances(self, emp_covs: Floats, mask: Bools) -> Floats:
        """Return tr(SK) − log det K for each fit K and its S in `emp_covs`; infinity outside `mask` or on failure."""
        return compute_deviances(self.compute_precisions(), np.ascontiguousarray(emp_covs), mask & self.converged)


class NeighborhoodPath(PenaltyPath):
    """A path of nodewise lasso fits."""

    def _fit_subset(self, subset: Bools | slice, penalties: Floats) -> Bools:
        coefficients = self.coefficients[subset]
        full_rank_mask = self._full_rank_mask[subset]
        converged = fit_neighborhoods(self.matrices[subset], full_rank_mask, penalties, False, coefficients)
        self.coefficients[subset] = coefficients
        return converged


@kernel("f8[::1](f8[:, :, ::1], f8[:, :, ::1], b1[::1])", reorder_sums=True, calls=[factorize_cholesky])
def compute_deviances(precisions: Floats, emp_covs: Floats, mask: Bools) -> Floats:
    """Return tr(SK) − log det K where `mask` is set and K is positive definite. Overwrites `precisions`."""
    deviances = np.full(len(mask), np.inf)
    for index in np.flatnonzero(mask):
        trace = np.dot(precisions[index].ravel(), emp_covs[index].ravel())
        factorize_cholesky(precisions[index], precisions.shape[1])
        if precisions[index, -1, -1] > 0:
            deviances[index] = trace - 2 * np.log(np.diag(precisions[index])).sum()
    return deviances


@kernel("b1[:, ::1](f8[:, :, ::1], b1)")
def _find_edges(coefficients: Floats, requires_both: bool) -> Bools:
    """Return a mask (matrix, pair) of the pairs with a nonzero coefficient, or with two if `requires_both`."""
    matrix_count, variable_count, _ = coefficients.shape
    edges = np.empty((matrix_count, variable_count * (variable_count - 1) // 2), np.bool_)
    is_nonzero = np.empty((variable_count, variable_count), np.uint8)
    for index in range(matrix_count):
        for i in range(variable_count):
            for j in range(variable_count):
                is_nonzero[i, j] = coefficients[index, i, j] != 0
        pair = np.uint64(0)
        for i in range(variable_count):
            for j in range(np.uint64(i + 1), np.uint64(variable_count)):
                edges[index, pair] = is_nonzero[i, j] + is_nonzero[j, i] > requires_both
                pair += np.uint64(1)
    return edges
