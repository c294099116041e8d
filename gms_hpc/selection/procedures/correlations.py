"""The correlation matrices that a lasso can be fitted to."""

from typing import Literal

import numpy as np

from gms_hpc.core.arrays import Floats, scale_to_unit_diagonal, to_symmetric_matrix
from gms_hpc.numerics.ranks import compute_uniform_scores
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.networks.latent import estimate_latent_covariance
from gms_hpc.selection.samples import Samples

CorrelationName = Literal["pearson", "spearman", "kendall", "fechner", "latent"]


def compute_correlation_matrices(samples: Samples, name: CorrelationName) -> Floats:
    """Return a positive semi-definite correlation matrix of the kind `name` for each of `samples`.

    A column that is constant, as it can be in a subsample, has correlation 0 with the others.
    """
    if name == "pearson":
        return samples.correlations
    if name == "spearman":
        return samples.transform_to_scores(compute_uniform_scores).correlations
    if name == "latent":
        matrices = [estimate_latent_covariance(samples, replicate)[1] for replicate in range(samples.replicate_count)]
        return _clip_negative_eigenvalues(np.array(matrices))
    with np.errstate(invalid="ignore", divide="ignore"):
        sign_correlations = np.nan_to_num(Network.find_class(name)().compute_evidence(samples).values)
    off_diagonal = to_symmetric_matrix(np.sin(np.pi / 2 * sign_correlations), samples.variable_count)
    return _clip_negative_eigenvalues(off_diagonal + np.eye(samples.variable_count))


def _clip_negative_eigenvalues(matrices: Floats) -> Floats:
    """Set the negative eigenvalues of `matrices` to 0, and scale the results to a unit diagonal."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    clipped = (eigenvectors * np.maximum(eigenvalues, 0)[:, None]) @ eigenvectors.mT
    return scale_to_unit_diagonal(np.where(eigenvalues[:, :1, None] >= 0, matrices, clipped))
