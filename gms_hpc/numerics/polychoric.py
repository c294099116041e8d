"""Polychoric correlations: those of the latent variables of tied columns, by Mehler's formula.

A column's score is the conditional mean of a Gaussian latent variable given the observed value. That works for any
columns: binary, Likert, zero-inflated or continuous.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache

import numpy as np

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.mehler import Steps, compute_hermite_coefficients, solve_correlations
from gms_hpc.numerics.polychoric_influences import (
    MIN_POWER,
    compute_influences,
    compute_threshold_influences,
    group_by_batch,
)
from gms_hpc.numerics.sorting import Orders, argsort_columns

_MAX_INFLUENCE_TERM_COUNT = 40
# Influences are summed within random batches of rows. That bounds the cost, at a 10% relative error in a variance.
_MAX_BATCH_COUNT = 192
_MAX_CHUNK_VALUES = 4_000_000
# The search for the reciprocal of Student's degrees of freedom: its start, its bounds and its number of steps.
_INITIAL_INVERSE_DOF = 0.2
_INVERSE_DOF_BOUNDS = (1e-3, 0.5)
_SECANT_STEP_COUNT = 3


@lru_cache(maxsize=16)
def _compute_thresholds(sample_size: int) -> tuple[Floats, Floats]:
    """Return the normal quantiles Φ⁻¹(k / `sample_size`) for k = 0 … `sample_size`, and the normal density at each."""
    from scipy.special import ndtri

    thresholds = ndtri(np.arange(sample_size + 1) / sample_size)
    return thresholds, np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)


@lru_cache(maxsize=16)
def _get_fixed_permutation(length: int) -> Ints:
    return np.random.default_rng(0).permutation(length)


def compute_tie_variance_loss(rows: Floats) -> Floats:
    """Return the fraction of each latent variable's variance that is lost to ties, as (replicate, variable).

    `rows` is (replicate, variable, observation). A column without ties loses 0, and a constant column loses 1.
    """
    _, variable_count, sample_size = rows.shape
    _, densities = _compute_thresholds(sample_size)
    untied_variance = float(np.sum(np.diff(densities) ** 2))
    chunks = np.array_split(rows, min(1 + rows.size // _MAX_CHUNK_VALUES, variable_count), axis=1)
    sorted_chunks = (np.ascontiguousarray(np.sort(chunk)) for chunk in chunks)
    return np.hstack([_compute_sorted_tie_loss(chunk, densities, untied_variance) for chunk in sorted_chunks])


@kernel("f8[:, ::1](f8[:, :, ::1], f8[::1], f8)")
def _compute_sorted_tie_loss(sorted_rows: Floats, densities: Floats, untied_variance: float) -> Floats:
    """Do the work of `compute_tie_variance_loss` on sorted columns, given the `densities` at the thresholds."""
    replicate_count, variable_count, sample_size = sorted_rows.shape
    losses = np.ones((replicate_count, variable_count))
    for replicate in range(replicate_count):
        for variable in range(variable_count):
            column = sorted_rows[replicate, variable]
            start = 0
            for end in range(1, sample_size + 1):
                if end == sample_size or column[end] != column[start]:
                    explained_variance = (densities[start] - densities[end]) ** 2 / (end - start)
                    losses[replicate, variable] -= explained_variance / untied_variance
                    start = end
    return losses


class PolychoricFit:
    """The polychoric correlations of one sample, whose `rows` are (variable, observation).

    With `allows_student`, the latent variables are multivariate Student if the scores' co-kurtosis requires it.

    Attributes
    ----------
    scores : (variable, observation)
        The conditional means of the latent variables.
    covariances, correlations : (variable, variable)
        The covariances of the scores, and the correlations of the latent variables.
    batch_count
        The number of batches of rows in `iter_influences`.
    """

    def __init__(self, rows: Floats, allows_student: bool = False) -> None:
        rows = np.ascontiguousarray(rows)
        self.sample_size = rows.shape[1]
        self.batch_count = min(self.sample_size, _MAX_BATCH_COUNT)
        self._orders = argsort_columns(rows[None])[0]
        self.scores, sorted_scores = _compute_scores(rows, self._orders, _compute_thresholds(self.sample_size)[1])
        self.covariances = self.scores @ self.scores.T / self.sample_size

        heights = np.diff(sorted_scores)
        max_heights = heights.max(axis=1, initial=0)
        # What one row in an extreme cell of a pair's contingency table adds to its covariance.
        self._row_effects = np.outer(max_heights, max_heights) / self.sample_size
        targets = self._clip_covariances(sorted_scores)
        skewnesses = np.vecdot(self.scores**2, self.scores) / self.sample_size / np.maximum(self.reliabilities, 1e-100)
        steps = _list_steps(sorted_scores, heights, skewnesses)
        coefficients = compute_hermite_coefficients(steps)
        solution = solve_correlations(targets, coefficients)
        # The thresholds' influences are those under Gaussian variables.
        self._gaussian_coefficients = np.ascontiguousarray(coefficients[0, :, 1:, 0])
        self._gaussian_correlations = solution[0]
        if allows_student:
            solution = self._fit_student(solution, targets, steps, skewnesses)
        self.correlations, self._derivatives, _ = solution

    @property
    def reliabilities(self) -> Floats:
        """The fraction of each latent variable's variance that its score explains."""
        return self.covariances.diagonal()

    @property
    def single_row_variances(self) -> Floats:
        """The squared effect on each correlation of one row in an extreme cell, (variable, variable)."""
        return (self._row_effects / self._derivatives) ** 2

    def _clip_covariances(self, sorted_scores: Floats) -> Floats:
        """Keep the covariances half a row inside Fréchet's bounds, at which a cell is empty and a correlation ±1."""
        lower_bounds = sorted_scores @ sorted_scores[:, ::-1].copy().T / self.sample_size + self._row_effects / 2
        upper_bounds = sorted_scores @ sorted_scores.T / self.sample_size - self._row_effects / 2
        return np.clip(self.covariances, np.minimum(lower_bounds, 0), np.maximum(upper_bounds, 0))

    def _fit_student(self, gaussian_solution: Floats, targets: Floats, steps: Steps, skewnesses: Floats) -> Floats:
        """Return the solution at the degrees of freedom that match the mean co-kurtosis of the scores.

        It is `gaussian_solution` unless the co-kurtosis exceeds that one's by two standard errors.
        """
        squares = self.scores * (self.scores - skewnesses[:, None]) - self.reliabilities[:, None]
        pair_products = squares.sum(axis=0) ** 2 - np.vecdot(squares.T, squares.T)
        solution = gaussian_solution
        previous_excess = pair_products.mean() - solution[2].sum()
        if previous_excess <= max(2 * pair_products.std() / self.sample_size**0.5, 1e-6):
            return solution
        previous_inverse_dof, inverse_dof = 0.0, _INITIAL_INVERSE_DOF
        for _ in range(_SECANT_STEP_COUNT):
            solution = solve_correlations(targets, compute_hermite_coefficients(steps, 1 / inverse_dof))
            excess = pair_products.mean() - solution[2].sum()
            step = excess * (inverse_dof - previous_inverse_dof) / (excess - previous_excess or 1.0)
            previous_inverse_dof, previous_excess = inverse_dof, excess
            inverse_dof = float(np.clip(inverse_dof - step, *_INVERSE_DOF_BOUNDS))
        return solution

    @cached_property
    def _batch_indices(self) -> Ints:
        """Each row's batch. The rows are first sorted by total score, so that their input order has no effect."""
        canonical_order = np.argsort(self.scores.sum(axis=0).round(9), kind="stable")
        batch_indices = np.empty(self.sample_size, np.int64)
        batch_indices[canonical_order] = _get_fixed_permutation(self.sample_size) % self.batch_count
        return batch_indices

    def iter_influences(self, weights: Floats) -> Iterator[Floats]:
        """Yield the influence of each batch of rows on `weights * correlations`, in chunks (variable, variable, batch).

        The sum of the squared influences over all batches estimates the variance.
        """
        variable_count = len(self.scores)
        max_correlation = np.abs(self._gaussian_correlations - np.eye(variable_count)).max()
        term_count = math.ceil(math.log(MIN_POWER) / math.log(max(max_correlation, MIN_POWER)))
        thresholds, _ = _compute_thresholds(self.sample_size)
        threshold_influences = compute_threshold_influences(
            self.scores,
            self._orders,
            thresholds,
            self._batch_indices,
            self.batch_count,
            min(term_count, _MAX_INFLUENCE_TERM_COUNT),
        )
        batched_scores, batch_sizes = group_by_batch(self.scores, self._batch_indices, self.batch_count)
        chunk_size = max(_MAX_CHUNK_VALUES // variable_count**2, 1)
        for start in range(0, self.batch_count, chunk_size):
            chunk = slice(start, start + chunk_size)
            yield compute_influences(
                np.ascontiguousarray(batched_scores[..., chunk]),
                np.ascontiguousarray(threshold_influences[..., chunk]),
                batch_sizes[chunk],
                self.covariances,
                self._gaussian_coefficients,
                self._gaussian_correlations,
                self._derivatives * self.sample_size / weights,
            )


def _list_steps(sorted_scores: Floats, heights: Floats, skewnesses: Floats) -> Steps:
    """Return the steps of the scores, whose differences are `heights`, and of the part of their squares beyond them.

    `skewnesses` holds the regression slope of each squared score on the score.
    """
    variables, ranks = np.nonzero(heights)
    score_heights = heights[variables, ranks]
    square_heights = score_heights * (2 * sorted_scores[variables, ranks] + score_heights - skewnesses[variables])
    offsets = np.searchsorted(variables, np.arange(len(heights) + 1))
    return Steps((ranks + 1) / sorted_scores.shape[1], np.array([score_heights, square_heights]), offsets)


@kernel("f8[:, :, ::1](f8[:, ::1], u4[:, ::1], f8[::1])")
def _compute_scores(rows: Floats, orders: Orders, densities: Floats) -> Floats:
    """Return the scores of `rows` twice: in their own order, and sorted by `orders`."""
    variable_count, sample_size = rows.shape
    scores = np.empty((2, variable_count, sample_size))
    for variable in range(variable_count):
        column = rows[variable]
        order = orders[variable]
        start = 0
        for end in range(1, sample_size + 1):
            if end == sample_size or column[order[end]] != column[order[start]]:
                score = (densities[start] - densities[end]) * sample_size / (end - start)
                for rank in range(start, end):
                    scores[0, variable, order[rank]] = scores[1, variable, rank] = score
                start = end
    return scores
