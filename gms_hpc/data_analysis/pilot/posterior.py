"""The empirical Bayes posterior of the true partial correlations, given the observed ones.

Selected edges look stronger than they are, and a refit on them makes them stronger still. So the prior distribution
of the true values is estimated from all the observed ones, by nonparametric maximum likelihood (Kiefer and Wolfowitz
1956), and each pair's value is drawn from its posterior under that prior.
"""

import numpy as np

from gms_hpc.core.arrays import Floats, Rng
from gms_hpc.core.jit import kernel

_GRID_POINT_COUNT = 60
_EM_ITERATION_COUNT = 300
# Dirichlet weights on the pairs carry the uncertainty of the prior. These vary more than the Bayesian bootstrap's,
# because weak edges that cannot be told from non-edges leave more uncertainty than resampling shows.
_DIRICHLET_CONCENTRATION = 0.5


class Posterior:
    """The posterior of each pair's partial correlation, on a grid of values of Fisher's z."""

    def __init__(self, fisher_z: Floats, information: Floats) -> None:
        """Take each pair's observed `fisher_z` and its `information`, the reciprocal of its variance."""
        self.fisher_z = fisher_z
        self.information = information
        # The grid contains zero and is finest where the values are, so a large pilot keeps its precision.
        uniform_points = np.linspace(fisher_z.min(), fisher_z.max(), _GRID_POINT_COUNT)
        quantile_points = np.quantile(fisher_z, np.linspace(0, 1, _GRID_POINT_COUNT // 2))
        self._grid = np.unique([0, *uniform_points, *quantile_points])
        self._initial_prior = np.gradient(self._grid) if len(self._grid) > 1 else np.ones(1)
        # Pairs that agree to a tenth of a standard error share a bin and its posterior, which bounds the work.
        bin_keys = np.round([10 * fisher_z * np.sqrt(information), 5 * np.log(information)])
        _, self._bin_indices, self._bin_sizes = np.unique(bin_keys, axis=1, return_inverse=True, return_counts=True)
        bin_means = np.bincount(self._bin_indices, fisher_z) / self._bin_sizes
        bin_information = np.bincount(self._bin_indices, information) / self._bin_sizes
        distances = (bin_means[:, None] - self._grid) ** 2 * bin_information[:, None] / 2
        # (bin, grid point), with a maximum of 1 in each bin.
        self._likelihoods = np.exp(distances.min(axis=1, keepdims=True) - distances) + 1e-100

    def draw_partial_correlations(self, rng: Rng) -> Floats:
        """Draw a prior, and then each pair's partial correlation from its posterior."""
        bin_weights = rng.dirichlet(_DIRICHLET_CONCENTRATION * self._bin_sizes)
        prior = _estimate_prior(self._likelihoods, bin_weights, self._initial_prior)
        cumulative = np.cumsum(self._likelihoods * prior, axis=1)
        # Each bin's distribution function is offset by its index, so that one search serves all bins.
        offset_cdfs = cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]
        offset_uniforms = self._bin_indices + rng.random(len(self._bin_indices))
        flat_indices = np.searchsorted(offset_cdfs.ravel(), offset_uniforms, side="right")
        return np.tanh(self._grid[flat_indices % len(self._grid)])


@kernel("f8[::1](f8[:, ::1], f8[::1], f8[::1])")
def _estimate_prior(likelihoods: Floats, weights: Floats, prior: Floats) -> Floats:
    """Maximize the mixture likelihood by EM from `prior`. `likelihoods` is (bin, grid point), and `weights` (bin,)."""
    for _ in range(_EM_ITERATION_COUNT):
        prior = prior * ((weights / (likelihoods @ prior)) @ likelihoods) + 1e-100
    return prior
