"""The regressions of each variable on all the others, for a batch of samples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.numerics.factor_correlations import compute_partial_correlations
from gms_hpc.numerics.linalg import solve_lower_triangular
from gms_hpc.numerics.tyler import fit_tyler
from gms_hpc.selection.samples import Samples


@dataclass
class Regressions:
    """The nodewise least-squares regressions of a batch of samples, represented by their whitening.

    Attributes
    ----------
    whitened_rows : (replicate, variable, observation)
        Rows whose scatter matrix is the identity, or zeros for a collinear replicate.
    roots : (replicate, variable, variable)
        Lower triangular matrices A, such that A⁻¹ `unmixing_matrix` maps the centered rows to `whitened_rows`.
    unmixing_matrix : (variable, variable)
        That of the samples.
    collinear_mask : (replicate,)
        Whether a column is a linear function of others.
    """

    whitened_rows: Floats
    roots: Floats
    unmixing_matrix: Floats
    collinear_mask: Bools

    @classmethod
    def from_samples(cls, samples: Samples) -> Regressions:
        """Fit the unweighted regressions of `samples`."""
        whitened_rows = samples.whitened_rows
        collinear_mask = samples.find_collinear()
        if collinear_mask.any():
            whitened_rows = np.where(collinear_mask[:, None, None], 0, whitened_rows)
        return cls(whitened_rows, samples.scatter_root, samples.unmixing_matrix, collinear_mask)

    def take_replicates(self, indices: Ints) -> Regressions:
        """Return the replicates at `indices`, which must be strictly increasing."""
        if len(indices) == len(self.collinear_mask):
            return self
        return Regressions(
            self.whitened_rows[indices], self.roots[indices], self.unmixing_matrix, self.collinear_mask[indices]
        )

    def refit_with_tyler_weights(self, mask: Bools) -> tuple[Regressions, Bools]:
        """Refit the replicates in `mask` by Tyler's estimator. Return the new fit, and a mask of where it converged."""
        shape_factors, directions, converged = fit_tyler(_select_replicates(self.whitened_rows, mask))
        directions *= np.sqrt(self.variable_count / self.sample_size)
        weighted_mask = mask.copy()
        weighted_mask[mask] = converged
        weighted_fit = Regressions(
            _select_replicates(directions, converged),
            self.roots[weighted_mask] @ shape_factors[converged],
            self.unmixing_matrix,
            self.collinear_mask[weighted_mask],
        )
        return self._replace_replicates(weighted_mask, weighted_fit), weighted_mask

    def _replace_replicates(self, mask: Bools, replacement: Regressions) -> Regressions:
        """Return a copy in which the replicates in `mask` are those of `replacement`."""
        if mask.all():
            return replacement
        merged = Regressions(
            self.whitened_rows.copy(), self.roots.copy(), self.unmixing_matrix, self.collinear_mask.copy()
        )
        merged.whitened_rows[mask] = replacement.whitened_rows
        merged.roots[mask] = replacement.roots
        merged.collinear_mask[mask] = replacement.collinear_mask
        return merged

    def compute_residuals(self, replicate: int) -> Floats:
        """Return the residuals (variable, observation) of one `replicate`, each scaled to norm 1."""
        return self.loadings[replicate] @ self.whitened_rows[replicate]

    @property
    def variable_count(self) -> int:
        return self.whitened_rows.shape[1]

    @property
    def sample_size(self) -> int:
        return self.whitened_rows.shape[2]

    @property
    def dof(self) -> int:
        """The residual degrees of freedom, n − N."""
        return self.sample_size - self.variable_count

    @cached_property
    def correlations(self) -> Floats:
        """The partial correlations, (replicate, pair)."""
        return compute_partial_correlations(self.roots, self.unmixing_matrix)

    @cached_property
    def residuals(self) -> Floats:
        """The residuals (replicate, variable, observation), each scaled to norm 1."""
        return self.loadings @ self.whitened_rows

    @cached_property
    def loadings(self) -> Floats:
        """The matrices that map `whitened_rows` to residuals of norm 1."""
        whitening = solve_lower_triangular(self.roots, self.unmixing_matrix[None])
        return (whitening / np.linalg.norm(whitening, axis=1, keepdims=True)).mT


def _select_replicates(rows: Floats, mask: Bools) -> Floats:
    """Return `rows[mask]`, without a copy if `mask` has all replicates."""
    return rows if mask.all() else rows[mask]
