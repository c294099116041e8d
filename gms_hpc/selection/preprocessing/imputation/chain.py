"""Data augmentation (Tanner and Wong 1987): alternately draw the model's parameters and the missing values.

In the model each column is an autoregression, of order 0 unless the rows are a time series. A row's innovations are
multivariate Student around their cluster's mean, or Gaussian if the tails are light.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints, Rng
from gms_hpc.selection.preprocessing.imputation.column_sampler import (
    AutoregressiveFilters,
    compute_innovations,
    draw_categories,
    redraw_missing_values,
)
from gms_hpc.selection.preprocessing.imputation.parameter_sampler import draw_parameters
from gms_hpc.selection.preprocessing.imputation.scales import ColumnScale
from gms_hpc.selection.preprocessing.prewhitening import count_predecessors, fit_burg_lattice
from gms_hpc.selection.samples import compute_gram

# During burn-in, the autoregressions are refitted after this many steps.
_REFIT_INTERVAL = 4


class AugmentationChain:
    """A Gibbs sampler of one sample's missing scores.

    Parameters
    ----------
    centered_scores
        The scores minus `fitted_means`, (variable, row), with NaN for missing values.
    fitted_means
        The part of the scores that clusters and covariates explain.
    scales
        The scale of each variable. Any further entries of `centered_scores` are covariates.
    clusters
        Each row's cluster, sorted and numbered from 0.
    breaks
        The mask of the rows without a predecessor, or None if the rows are not a time series.
    rng
        The source of all draws.
    """

    def __init__(
        self,
        centered_scores: Floats,
        fitted_means: Floats,
        scales: list[ColumnScale],
        clusters: Ints,
        breaks: Bools | None,
        rng: Rng,
    ) -> None:
        centered_scores = np.ascontiguousarray(centered_scores)
        self._missing_mask = np.isnan(centered_scores)
        self._fitted_means = fitted_means
        self._breaks = breaks
        self._rng = rng
        self._categories = {
            variable: scale.compute_categories() for variable, scale in enumerate(scales) if scale.is_ordinal
        }
        self._clusters = clusters
        _, cluster_starts = np.unique(clusters, return_index=True)
        # Whether a cluster has any observed value of a variable, (cluster, variable).
        self._is_observed_in_cluster = np.logical_or.reduceat(~self._missing_mask, cluster_starts, axis=1).T

        # The state: completed scores, and the precision weight of each row under Student's distribution.
        self._values = np.nan_to_num(centered_scores)
        self._weights: Floats = np.ones(len(clusters))
        if breaks is not None:
            for column, is_missing in zip(self._values, self._missing_mask, strict=True):
                observed_indices = np.flatnonzero(~is_missing)
                column[is_missing] = np.interp(np.flatnonzero(is_missing), observed_indices, column[observed_indices])
        self._filters = self._fit_filters()

    def draw_states(self, state_count: int) -> Iterator[Floats]:
        """Burn in, and yield `state_count` thinned states as completed scores that include the fitted means."""
        # The chain mixes at about the rate of the smallest fraction of rows in which a pair is observed together.
        overlap = max(float(compute_gram(1.0 - self._missing_mask).min()) / len(self._weights), 0.1)
        for step in range(int(10 + 8 / overlap**2)):
            if self._breaks is not None and step > 0 and step % _REFIT_INTERVAL == 0:
                self._filters = self._fit_filters()
            self._run_step()
        for _ in range(state_count):
            for _ in range(math.ceil(1.4 / overlap**2)):
                residuals, precision = self._run_step()
            yield self._draw_ordinal_values(residuals, precision) + self._fitted_means

    def _fit_filters(self) -> AutoregressiveFilters:
        """Fit the autoregressions to the current values. Levinson's recursion gives a filter of every lower order."""
        variable_count, row_count = self._values.shape
        reflections: list[Floats] = []
        predecessor_counts = np.zeros(row_count, np.int64)
        if self._breaks is not None:
            _, reflections = fit_burg_lattice(self._values[None], self._breaks)
            predecessor_counts = count_predecessors(self._breaks)
        taps = np.zeros((variable_count, len(reflections) + 1, len(reflections) + 1))
        orders = np.zeros(variable_count, np.int64)
        taps[:, 0, 0] = 1 / np.maximum(self._values.std(axis=1), 1e-9)
        for lag, (reflection,) in enumerate(reflections, 1):
            previous_taps = taps[:, lag - 1, : lag + 1]
            error_scales = np.sqrt(np.maximum(1 - reflection**2, 1e-12))[:, None]
            taps[:, lag, : lag + 1] = (previous_taps - reflection[:, None] * previous_taps[:, ::-1]) / error_scales
            orders[reflection != 0] = lag
        return AutoregressiveFilters(taps, orders, predecessor_counts)

    def _run_step(self) -> tuple[Floats, Floats]:
        """Draw the parameters, then the missing values. Return the residuals (row, variable) and their precision."""
        residuals = compute_innovations(self._values, *self._filters)
        precision_root = draw_parameters(
            residuals, self._weights, self._clusters, self._is_observed_in_cluster, self._rng
        )
        if not self._categories:
            self._weights = self._draw_weights(residuals @ precision_root)
        precision = compute_gram(precision_root)
        normals = self._rng.standard_normal(np.count_nonzero(self._missing_mask))
        redraw_missing_values(
            self._values, self._missing_mask, normals, residuals, precision, self._weights, *self._filters
        )
        return residuals, precision

    def _draw_ordinal_values(self, residuals: Floats, precision: Floats) -> Floats:
        """Return a copy of the values with a category for each missing ordinal one. This updates `residuals`.

        The chain continues from the continuous values: fitted to its own rounding, it could drift.
        """
        values = self._values.copy()
        taps, orders, predecessor_counts = self._filters
        for variable, (category_scores, frequencies) in self._categories.items():
            missing_indices = np.flatnonzero(self._missing_mask[variable])
            draw_categories(
                values[variable],
                missing_indices,
                self._rng.random(len(missing_indices)),
                residuals,
                variable,
                precision[variable],
                self._weights,
                taps[variable, : orders[variable] + 1],
                predecessor_counts,
                self._fitted_means[variable],
                category_scores,
                frequencies,
            )
        return values

    def _draw_weights(self, whitened_residuals: Floats) -> Floats:
        """Draw each row's precision weight, given `whitened_residuals`, (row, variable). Gaussian rows get 1.

        Student's degrees of freedom are estimated from the excess variance of the rows' log squared norms.
        """
        row_count, variable_count = whitened_residuals.shape
        gaussian_mean, gaussian_variance, squared_deviation_sd = _compute_log_norm_moments(variable_count)
        squared_norms = np.vecdot(whitened_residuals, whitened_residuals) + 1e-12
        log_norms = np.log(squared_norms)
        mean = log_norms.sum() / row_count
        log_norms -= mean
        excess_variance = log_norms @ log_norms / row_count - gaussian_variance
        if excess_variance < 2 * squared_deviation_sd / math.sqrt(row_count):
            return np.ones(row_count)
        from scipy.special import digamma

        dof = 1 + 2 / excess_variance  # The trigamma function of x is nearly 1/(x − ½).
        scale = np.exp(mean - gaussian_mean + digamma(dof / 2) - np.log(dof / 2))
        return self._rng.chisquare(dof + variable_count, row_count) / (dof + squared_norms / scale)


@cache
def _compute_log_norm_moments(variable_count: int) -> tuple[float, float, float]:
    """Return the mean and variance of a Gaussian row's log squared norm, and the SD of its squared deviation."""
    from scipy.special import digamma, zeta

    shape = variable_count / 2  # That of the squared norm's gamma distribution.
    variance = zeta(2, shape)
    return digamma(shape) + math.log(2), variance, math.sqrt(6 * zeta(4, shape) + 2 * variance**2)
