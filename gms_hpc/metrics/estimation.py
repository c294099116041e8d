"""How far an estimate is from the true matrix of the rows' distribution."""

from typing import Any, ClassVar

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.metrics.base import Comparison, Metric


class NormMetric(Metric):
    """A norm of the estimate minus the true matrix. A subclass sets `order`, as `numpy.linalg.matrix_norm` takes it."""

    order: ClassVar[Any]
    better = "lower"
    needs = frozenset({"estimate"})
    bounds = (0, None)

    def compute_values(self, comparison: Comparison) -> Floats | float:
        if comparison.estimates is None or comparison.truth.matrix is None:
            return np.nan
        errors = comparison.estimates - comparison.truth.matrix
        has_estimate = np.isfinite(errors).all(axis=(2, 3))
        norms = np.full(has_estimate.shape, np.nan)
        norms[has_estimate] = np.linalg.matrix_norm(errors[has_estimate], ord=self.order)
        return norms


class Frobenius(NormMetric):
    """The distance of the estimated matrix from the true one."""

    name = "frobenius"
    title = "Frobenius error"
    order = "fro"
    sort_order = 12


class SpectralNorm(NormMetric):
    """The largest singular value of the estimated matrix minus the true one."""

    name = "spectral_norm"
    synonyms = ("operator_norm",)
    title = "Spectral norm of the error"
    order = 2
    sort_order = 14


class L1Norm(NormMetric):
    """The largest absolute column sum of the estimated matrix minus the true one."""

    name = "l1_norm"
    title = "Matrix ℓ1 norm of the error"
    order = 1
    sort_order = 15


class KullbackLeibler(Metric):
    """The divergence of the estimate's Gaussian from the true one; infinite if it is not positive definite."""

    name = "KL"
    title = "Kullback–Leibler divergence, KL"
    better = "lower"
    sort_order = 13
    needs = frozenset({"estimate"})
    bounds = (0, None)

    def compute_values(self, comparison: Comparison) -> Floats | float:
        estimates, truth = comparison.estimates, comparison.truth
        if estimates is None or truth.matrix is None:
            return np.nan
        has_estimate = np.isfinite(estimates).all(axis=(2, 3))
        whitening = np.linalg.inv(np.linalg.cholesky(truth.matrix))
        whitened_estimates = whitening @ estimates[has_estimate] @ whitening.T
        # Those of the estimated precision matrix times the true covariance matrix.
        eigenvalues = np.linalg.eigvalsh((whitened_estimates + whitened_estimates.mT) / 2)
        eigenvalues[eigenvalues <= 0] = np.nan
        if not truth.is_conditional:
            eigenvalues = 1 / eigenvalues
        divergences = np.full(has_estimate.shape, np.nan)
        divergences[has_estimate] = (eigenvalues - np.log(eigenvalues) - 1).sum(axis=-1) / 2
        divergences[has_estimate & np.isnan(divergences)] = np.inf
        return divergences
