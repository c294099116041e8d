"""Rank statistics of columns: a test of symmetry, and normal and uniform scores.

`rows` is always (replicate, variable, observation).
"""

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.sorting import Orders, argsort_columns

_MAX_CHUNK_VALUES = 2_000_000
_SENTINEL_KEY = 2**31 - 1
# Correlated columns have correlated z-scores, whose sum of squares exceeds a χ² quantile too often without this factor.
_DEPENDENCE_FACTOR = 1.3
# One symmetric column in 16,000 exceeds this z-score.
_SINGLE_COLUMN_CRITICAL_VALUE = 4.0


def compute_asymmetry_scores(rows: Floats) -> Floats:
    """Return a z-score (replicate, variable) of the skew of each column of `rows`. It is positive for right skew.

    The statistic is the sum of the signed, centered ranks of the distances from the median.
    """
    variable_count = rows.shape[1]
    if rows.size > _MAX_CHUNK_VALUES and variable_count > 1:
        return np.hstack([compute_asymmetry_scores(rows[:, [variable]]) for variable in range(variable_count)])
    return _sum_signed_ranks(np.ascontiguousarray(np.sort(rows)))


def is_skewed(asymmetry_scores: Floats) -> Bools:
    """Return a mask of the replicates whose `asymmetry_scores` are significant jointly, or extreme in one column."""
    from scipy.special import chdtri

    joint_critical_value = _DEPENDENCE_FACTOR * chdtri(asymmetry_scores.shape[1], 0.01)
    is_jointly_skewed = (asymmetry_scores**2).sum(axis=1) > joint_critical_value
    return is_jointly_skewed | (np.abs(asymmetry_scores).max(axis=1) > _SINGLE_COLUMN_CRITICAL_VALUE)


def _compare_sides(keys: NDArray[np.int32], below_count: int, above_count: int) -> int:
    """Return how often a distance above the median exceeds one below it, minus how often it is the other way round.

    `keys` holds the distances of a sorted column, between two sentinels. Two merges run outwards from the median at
    once, and without branches. They differ in the side that comes first in a tie.
    """
    last = len(keys) - 1
    below = tied_below = np.uint64(below_count)
    above = tied_above = np.uint64(last - above_count)
    difference = 0
    for _ in range(below_count + above_count):
        takes_below = keys[below] < keys[above]
        difference += takes_below * (last - np.int64(above))
        below, above = below - np.uint64(takes_below), above + np.uint64(not takes_below)
        takes_above = keys[tied_above] < keys[tied_below]
        difference -= takes_above * np.int64(tied_below)
        tied_below, tied_above = tied_below - np.uint64(not takes_above), tied_above + np.uint64(takes_above)
    return difference


@kernel("f8[:, ::1](f8[:, :, ::1])", calls=[_compare_sides])
def _sum_signed_ranks(sorted_rows: Floats) -> Floats:
    """Return each sorted column's standardized sum of the signed, centered midranks of its distances from the median.

    Distances are rounded to 20 bits, so that ties do not depend on the column's unit or offset.
    """
    replicate_count, variable_count, n = sorted_rows.shape
    scores = np.empty((replicate_count, variable_count))
    distances = np.empty(n + 2, np.float32)
    keys = distances.view(np.int32)
    keys[0] = keys[n + 1] = _SENTINEL_KEY
    for replicate in range(replicate_count):
        for variable in range(variable_count):
            column = sorted_rows[replicate, variable]
            median = (column[(n - 1) // 2] + column[n // 2]) / 2
            scale = 1 / max(column[-1] - median, median - column[0])
            for t in range(n):
                distances[t + 1] = abs(column[t] - median) * scale
            below_count = above_count = 0
            for t in range(n):
                keys[t + 1] = key = min((keys[t + 1] + 8) & ~15, _SENTINEL_KEY - 1)
                below_count += (key > 0) & (column[t] < median)
                above_count += (key > 0) & (column[t] > median)
            zero_count = n - below_count - above_count
            total = 2 * _compare_sides(keys, below_count, above_count) + (above_count - below_count) * zero_count
            scores[replicate, variable] = total / (2 * (n + 1)) / np.sqrt(n / 12)
    return scores


def compute_normal_scores(rows: Floats) -> Floats:
    """Return Φ⁻¹(midrank / (n + 1)) for each value of `rows`, ranked within its column of n observations."""
    from scipy.special import ndtri

    rows = np.ascontiguousarray(rows)
    return _look_up_midranks(rows, argsort_columns(rows), ndtri(_list_scaled_midranks(rows.shape[2])))


def compute_uniform_scores(rows: Floats) -> Floats:
    """Return midrank / (n + 1) for each value of `rows`, ranked within its column of n observations."""
    rows = np.ascontiguousarray(rows)
    return _look_up_midranks(rows, argsort_columns(rows), _list_scaled_midranks(rows.shape[2]))


def _list_scaled_midranks(sample_size: int) -> Floats:
    """Return the possible midranks 1, 1.5, …, `sample_size`, divided by `sample_size + 1`."""
    return np.arange(2, 2 * sample_size + 1) / (2 * sample_size + 2)


@kernel("f8[:, :, ::1](f8[:, :, ::1], u4[:, :, ::1], f8[::1])")
def _look_up_midranks(rows: Floats, orders: Orders, score_table: Floats) -> Floats:
    """Replace each value by `score_table[first + last]`, where its ties span the indices first … last in `orders`."""
    replicate_count, variable_count, sample_size = rows.shape
    scores = np.empty(rows.shape)
    for replicate in range(replicate_count):
        for variable in range(variable_count):
            column = rows[replicate, variable]
            order = orders[replicate, variable]
            column_scores = scores[replicate, variable]
            has_ties, previous = False, np.nan
            for rank in range(np.uint64(sample_size)):  # This pass has no branch, and is right unless there are ties.
                column_scores[order[rank]] = score_table[rank + rank]
                has_ties |= column[order[rank]] == previous
                previous = column[order[rank]]
            if not has_ties:
                continue
            start = 0
            for end in range(1, sample_size + 1):
                if end == sample_size or column[order[end]] != column[order[start]]:
                    for k in range(start, end):
                        column_scores[order[k]] = score_table[start + end - 1]
                    start = end
    return scores
