"""Tests of partial correlation from a lasso of each variable on the others, for sparse graphs and any sample size."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Floats, get_pair_indices
from gms_hpc.core.component import Number
from gms_hpc.numerics.lasso import fit_neighborhoods, is_full_rank
from gms_hpc.selection.evidence import AppliedTest, SharedNullEvidence
from gms_hpc.selection.networks.base import ConditionalNetwork
from gms_hpc.selection.null_distributions import NormalNull
from gms_hpc.selection.penalty import ScaledPenalty
from gms_hpc.selection.samples import Samples, build_failures

_NONCONVERGENCE_MESSAGE = "the lasso fits a variable exactly or does not converge; a larger penalty would help"


class Nodewise(ScaledPenalty, ConditionalNetwork):
    """The base of tests that correct the bias of nodewise scaled lassos (Sun and Zhang 2012)."""

    can_fail: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = False
    penalty: Number | None = Field(default=None, gt=0, description="of the scaled lasso; by default √(2 log(N/√n) / n)")

    @property
    def revision(self) -> int:
        return 1

    def get_min_sample_size(self, variable_count: int) -> int:
        """Return 4 for any `variable_count`, because the lasso needs no full rank."""
        return 4

    def get_penalty(self, variable_count: int, sample_size: float) -> float:
        """Return the penalty that an option sets, or √(2 log(N/√n) / n) for N = `variable_count` and n = `sample_size`.

        For N ≤ √n that rule gives no positive penalty, and the universal penalty √(2 log N / n) is used instead.
        """
        if penalty := self.penalty or self.compute_scaled_penalty(variable_count, sample_size):
            return penalty
        log_argument = variable_count / sample_size**0.5 if variable_count**2 > sample_size else variable_count
        return float(np.sqrt(2 * np.log(log_argument) / sample_size))

    @np.errstate(all="ignore")  # Fits that do not converge can give NaN, and are reported as failures.
    def compute_evidence(self, samples: Samples) -> SharedNullEvidence:
        """Fit the lassos to `samples`, and test the bias-corrected partial correlations against a normal null."""
        matrices = samples.correlations
        penalty = self.get_penalty(samples.variable_count, samples.sample_size)
        penalties = np.full(len(matrices), penalty)
        coefficients = np.zeros(matrices.shape)
        converged = fit_neighborhoods(matrices, is_full_rank(matrices), penalties, True, coefficients)
        residual_weights = np.eye(samples.variable_count) - coefficients
        residual_covariances = residual_weights @ matrices @ residual_weights.mT
        values, variances = self.estimate_partial_correlations(coefficients, residual_covariances, penalty)
        i, j = get_pair_indices(samples.variable_count)
        standard_deviations = np.sqrt(np.broadcast_to(variances, values.shape)[:, i, j])
        explanation = f"{self.get_class_summary()} The scaled lasso's penalty is {penalty:.4g}."
        return SharedNullEvidence(
            np.ascontiguousarray(values[:, i, j] / standard_deviations),
            NormalNull(samples.sample_size**-0.5),
            1 / standard_deviations,
            build_failures(~converged, _NONCONVERGENCE_MESSAGE),
            has_normal_values=True,
            applied_test=AppliedTest(self.name, explanation),
        )

    def estimate_partial_correlations(
        self, coefficients: Floats, residual_covariances: Floats, penalty: float
    ) -> tuple[Floats, Floats | float]:
        """Return the bias-corrected partial correlations, and n times their variances.

        `coefficients` (replicate, response, predictor) come from the lassos at `penalty`. `residual_covariances` and
        the results are (replicate, variable, variable).
        """
        raise NotImplementedError


class Desparsified(Nodewise):
    """Janková and van de Geer's desparsified lasso, which works with n ≤ N on a sparse graph."""

    name: ClassVar[str] = "partial_desparsified"

    def estimate_partial_correlations(
        self, coefficients: Floats, residual_covariances: Floats, penalty: float
    ) -> tuple[Floats, Floats]:
        """Return ΘΣΘᵀ − Θ − Θᵀ for the lassos' precision Θ (Janková and van de Geer 2017), at unit diagonal."""
        variances = residual_covariances.diagonal(axis1=1, axis2=2)
        precision_diagonals = 1 / (variances + penalty * np.sqrt(variances) * np.abs(coefficients).sum(axis=2))
        precisions = (np.eye(coefficients.shape[1]) - coefficients) * precision_diagonals[:, :, None]
        scales = np.sqrt(_compute_outer_products(precision_diagonals))
        symmetric_sums = (precisions + precisions.mT) / scales
        estimates = residual_covariances * scales - symmetric_sums
        # The lasso shrinks Θ's diagonal too, so scaling by that diagonal alone would overestimate strong edges.
        diagonal_products = _compute_outer_products(estimates.diagonal(axis1=1, axis2=2))
        return estimates / np.sqrt(diagonal_products), (1 + (symmetric_sums / 2) ** 2) / diagonal_products


class Gfc(Nodewise):
    """Liu's bias-corrected test of the lasso's residuals, which works with n ≤ N on a sparse graph."""

    name: ClassVar[str] = "partial_gfc"

    def estimate_partial_correlations(
        self, coefficients: Floats, residual_covariances: Floats, penalty: float
    ) -> tuple[Floats, float]:
        """Return the correlations from `residual_covariances`, corrected by the `coefficients` as in Liu (2013)."""
        variances = residual_covariances.diagonal(axis1=1, axis2=2)
        bias = coefficients * variances[:, None, :]
        return (residual_covariances + bias + bias.mT) / np.sqrt(_compute_outer_products(variances)), 1.0


def _compute_outer_products(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]
