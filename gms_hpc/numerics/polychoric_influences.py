"""The influence of batches of rows on polychoric correlations, directly and through the estimated thresholds."""

import numpy as np

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.simd.kernel import count_vectors, vector_kernel
from gms_hpc.numerics.simd.operations import LANES_64, load, store
from gms_hpc.numerics.sorting import Orders

# An influence omits the terms in which the power of the correlation is smaller than this.
MIN_POWER = 1e-3


def _evaluate_hermite(z: float, square_roots: Floats, values: Floats) -> None:
    """Fill `values` with the orthonormal Hermite polynomials at `z`. `square_roots` holds √0, √1, √2, …"""
    values[0] = 1.0
    values[1] = z
    for k in range(1, len(values) - 1):
        values[k + 1] = (z * values[k] - square_roots[k] * values[k - 1]) * (1 / square_roots[k + 1])


@kernel("Tuple((f8[:, :, ::1], f8[::1]))(f8[:, ::1], i8[::1], i8)")
def group_by_batch(scores: Floats, batch_indices: Ints, batch_count: int) -> tuple[Floats, Floats]:
    """Return `scores` as (variable, row within the batch, batch), padded with zeros, and the batch sizes."""
    variable_count, sample_size = scores.shape
    max_batch_size = (sample_size + batch_count - 1) // batch_count
    batched_scores = np.zeros((variable_count, max_batch_size, batch_count))
    batch_sizes = np.zeros(batch_count)
    flat_indices = np.empty(sample_size, np.uint64)
    for t in range(sample_size):
        batch = batch_indices[t]
        flat_indices[t] = batch_sizes[batch] * batch_count + batch
        batch_sizes[batch] += 1
    for variable in range(variable_count):
        batched_column = batched_scores[variable].ravel()
        for t in range(sample_size):
            batched_column[flat_indices[t]] = scores[variable, t]
    return batched_scores, batch_sizes


@vector_kernel(
    "f8[:, :, ::1](f8[:, ::1], u4[:, ::1], f8[::1], i8[::1], i8, i8)",
    reorder_sums=True,
    calls=[count_vectors, _evaluate_hermite],
)
def compute_threshold_influences(
    scores: Floats, orders: Orders, thresholds: Floats, batch_indices: Ints, batch_count: int, term_count: int
) -> Floats:
    """Return n times each batch's influence on the Hermite coefficients via the thresholds: (variable, term, batch)."""
    variable_count, sample_size = scores.shape
    influences = np.empty((variable_count, term_count, batch_count))
    batch_fractions = np.zeros(batch_count)
    for t in range(sample_size):
        batch_fractions[batch_indices[t]] += 1 / sample_size
    square_roots = np.sqrt(np.arange(term_count + 1.0))
    polynomials = np.empty(term_count + 1)
    # The terms are padded to whole vectors.
    cumulative_terms = np.empty(LANES_64 * count_vectors(term_count, LANES_64))
    batch_sums = np.empty((batch_count, len(cumulative_terms)))
    for variable in range(variable_count):
        column = scores[variable]
        order = orders[variable]
        cumulative_terms[:] = batch_sums[:] = 0.0
        for rank in range(1, sample_size):
            step = column[order[rank]] - column[order[rank - 1]]
            if step > 0:
                _evaluate_hermite(thresholds[rank], square_roots, polynomials)
                for k in range(term_count):
                    cumulative_terms[k] += step * polynomials[k + 1]
            row_batch = batch_indices[order[rank]]
            for k in range(0, len(cumulative_terms), LANES_64):
                store(batch_sums, (row_batch, k), load(batch_sums, (row_batch, k)) + load(cumulative_terms, (k,)))
        for k in range(term_count):
            total = 0.0
            for batch in range(batch_count):
                total += batch_sums[batch, k]
            for batch in range(batch_count):
                influences[variable, k, batch] = batch_sums[batch, k] - batch_fractions[batch] * total
    return influences


@kernel("f8[:, :, ::1](f8[:, :, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])")
def compute_influences(
    batched_scores: Floats,
    threshold_influences: Floats,
    batch_sizes: Floats,
    covariances: Floats,
    coefficients: Floats,
    correlations: Floats,
    derivatives: Floats,
) -> Floats:
    """Return the influence of each batch on each correlation, as (variable, variable, batch).

    A row's influence is its centered product of scores, minus its effect via the thresholds, divided by `derivatives`.
    """
    variable_count, max_batch_size, batch_count = batched_scores.shape
    influences = np.zeros((variable_count, variable_count, batch_count))
    totals = np.empty(batch_count)
    for i in range(variable_count):
        for j in range(i):
            for batch in range(batch_count):
                totals[batch] = -covariances[i, j] * batch_sizes[batch]
            for row in range(max_batch_size):
                for batch in range(batch_count):
                    totals[batch] += batched_scores[i, row, batch] * batched_scores[j, row, batch]
            power = 1.0
            for k in range(threshold_influences.shape[1]):
                power *= correlations[i, j]
                if abs(power) < MIN_POWER:
                    break
                weight_i = power * coefficients[j, k]
                weight_j = power * coefficients[i, k]
                for batch in range(batch_count):
                    totals[batch] -= (
                        weight_i * threshold_influences[i, k, batch] + weight_j * threshold_influences[j, k, batch]
                    )
            scale = 1 / derivatives[i, j]
            for batch in range(batch_count):
                influences[i, j, batch] = influences[j, i, batch] = totals[batch] * scale
    return influences
