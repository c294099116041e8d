"""Kernels that draw one column's missing values, given everything else.

Changing the value at row t by δ changes the column's innovation at row t + k by δ times tap k of that row's filter.
So a column's missing values are jointly Gaussian, with a banded precision matrix.

The functions share these parameters:

residuals
    (row, variable): the innovations minus their means. They are updated together with the values.
precision_row
    The row of the innovations' precision matrix that belongs to the column `variable`.
weights
    The factor on the precision matrix in each row.
taps, orders, predecessor_counts
    The fields of `AutoregressiveFilters`. For one column, `taps` is only (order, lag), up to that column's order.
"""

from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.core.jit import kernel

_MAX_NEWTON_STEP_COUNT = 20


class AutoregressiveFilters(NamedTuple):
    """The linear filters that turn each variable's values into innovations."""

    # (variable, order, lag): the coefficient of each lagged value. A row with few predecessors uses a lower order.
    taps: Floats
    # The order of each variable's autoregression.
    orders: Ints
    # For each row, the number of rows since the last break.
    predecessor_counts: Ints


@kernel("f8[:, ::1](f8[:, ::1], f8[:, :, ::1], i8[::1], i8[::1])")
def compute_innovations(values: Floats, taps: Floats, orders: Ints, predecessor_counts: Ints) -> Floats:
    """Apply the `AutoregressiveFilters` to `values`, (variable, row), and return the innovations (row, variable)."""
    variable_count, row_count = values.shape
    innovations = np.empty((row_count, variable_count))
    for t in range(np.uint64(row_count)):
        for variable in range(np.uint64(variable_count)):
            order = np.uint64(min(predecessor_counts[t], orders[variable]))
            total = 0.0
            for lag in range(order + np.uint64(1)):
                total += taps[variable, order, lag] * values[variable, t - lag]
            innovations[t, variable] = total
    return innovations


def _get_tap(taps: Floats, predecessor_counts: Ints, row: int, t: int) -> float:
    """Return the derivative of the innovation at `row` with respect to the value at row `t`."""
    return taps[min(predecessor_counts[row], len(taps) - 1), row - t]


def _compute_gradient(
    t: int, residuals: Floats, precision_row: Floats, weights: Floats, taps: Floats, predecessor_counts: Ints
) -> float:
    """Return the derivative of the negative log density with respect to the column's value at row `t`."""
    gradient = 0.0
    for row in range(t, min(t + len(taps), len(weights))):
        inner_product = 0.0
        for other_variable in range(len(precision_row)):
            inner_product += precision_row[other_variable] * residuals[row, other_variable]
        gradient += inner_product * weights[row] * _get_tap(taps, predecessor_counts, row, t)
    return gradient


def _compute_relative_precision(s: int, t: int, weights: Floats, taps: Floats, predecessor_counts: Ints) -> float:
    """Return the precision entry between the column's values at rows `s` ≤ `t`, over an innovation's precision."""
    total = 0.0
    for row in range(t, min(s + len(taps), len(weights))):
        total += weights[row] * _get_tap(taps, predecessor_counts, row, s) * _get_tap(taps, predecessor_counts, row, t)
    return total


def _shift_value(
    column: Floats, t: int, shift: float, residuals: Floats, variable: int, taps: Floats, predecessor_counts: Ints
) -> None:
    """Add `shift` to `column` at row `t`, and update `residuals` to match."""
    column[t] += shift
    for row in range(t, min(t + len(taps), len(column))):
        residuals[row, variable] += shift * _get_tap(taps, predecessor_counts, row, t)


def _redraw_column(
    column: Floats,
    missing_indices: Ints,
    normals: Floats,
    residuals: Floats,
    variable: int,
    precision_row: Floats,
    weights: Floats,
    taps: Floats,
    predecessor_counts: Ints,
) -> None:
    """Draw `column` at all `missing_indices` jointly from standard `normals`, by a banded Cholesky factorization.

    Drawn one at a time, a long run of missing values in a random walk would hardly move.
    """
    missing_count = len(missing_indices)
    bandwidth = len(taps)
    # Entry (i, k) is the factor's entry between the missing values i and i − k.
    band = np.zeros((missing_count, bandwidth))
    shifts = np.empty(missing_count)
    for i in range(missing_count):  # Factorize, and substitute forwards.
        t = missing_indices[i]
        entry_count = min(i + 1, bandwidth)
        for k in range(entry_count - 1, -1, -1):
            s = missing_indices[i - k]
            entry = precision_row[variable] * _compute_relative_precision(s, t, weights, taps, predecessor_counts)
            for m in range(k + 1, entry_count):
                entry -= band[i, m] * band[i - k, m - k]
            band[i, k] = entry / band[i - k, 0] if k else np.sqrt(max(entry, 1e-12))
        remainder = -_compute_gradient(t, residuals, precision_row, weights, taps, predecessor_counts)
        for k in range(1, entry_count):
            remainder -= band[i, k] * shifts[i - k]
        shifts[i] = remainder / band[i, 0]
    for i in range(missing_count - 1, -1, -1):  # Add the noise, and substitute backwards.
        remainder = shifts[i] + normals[i]
        for k in range(1, min(missing_count - i, bandwidth)):
            remainder -= band[i + k, k] * shifts[i + k]
        shifts[i] = remainder / band[i, 0]
        _shift_value(column, missing_indices[i], shifts[i], residuals, variable, taps, predecessor_counts)


@kernel(
    "void(f8[:, ::1], b1[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[::1], f8[:, :, ::1], i8[::1], i8[::1])",
    reorder_sums=True,
    calls=[_get_tap, _compute_gradient, _compute_relative_precision, _shift_value, _redraw_column],
)
def redraw_missing_values(
    values: Floats,
    missing_mask: Bools,
    normals: Floats,
    residuals: Floats,
    precision: Floats,
    weights: Floats,
    taps: Floats,
    orders: Ints,
    predecessor_counts: Ints,
) -> None:
    """Redraw `values`, (variable, row), in place at `missing_mask`, one variable after another.

    `normals` has one standard normal for each missing value, and `precision` is the innovations' precision matrix.
    """
    offset = 0
    for variable in range(len(values)):
        missing_indices = np.flatnonzero(missing_mask[variable])
        _redraw_column(
            values[variable],
            missing_indices,
            normals[offset:],
            residuals,
            variable,
            precision[variable],
            weights,
            taps[variable, : orders[variable] + 1],
            predecessor_counts,
        )
        offset += len(missing_indices)


def _tilt_frequencies(scores: Floats, frequencies: Floats, mean: float, variance: float, probabilities: Floats) -> None:
    """Tilt the `frequencies` of the category `scores` exponentially to have `mean`, and write `probabilities`.

    The tilt is the likelihood that would turn a standard normal prior into a posterior with `variance`.
    Newton's method finds its linear coefficient.
    """
    curvature = max(1 / variance - 1, 0.0)
    slope = mean / variance
    for _ in range(_MAX_NEWTON_STEP_COUNT):
        max_exponent = -np.inf
        for k in range(len(scores)):
            probabilities[k] = scores[k] * (slope - curvature * scores[k] / 2)
            max_exponent = max(max_exponent, probabilities[k])
        total = 0.0
        for k in range(len(scores)):
            probabilities[k] = frequencies[k] * np.exp(probabilities[k] - max_exponent)
            total += probabilities[k]
        tilted_mean = tilted_variance = 0.0
        for k in range(len(scores)):
            probabilities[k] /= total
            tilted_mean += probabilities[k] * scores[k]
        if abs(mean - tilted_mean) < 1e-3:
            break
        for k in range(len(scores)):
            tilted_variance += probabilities[k] * (scores[k] - tilted_mean) ** 2
        step = (mean - tilted_mean) / max(tilted_variance, 1e-9)
        slope += min(max(step, -1 / variance), 1 / variance)


def _invert_distribution(probabilities: Floats, uniform: float) -> int:
    """Return the first index at which the cumulative `probabilities` reach `uniform`, or else the last index."""
    index, cumulative = 0, probabilities[0]
    while cumulative < uniform and index < len(probabilities) - 1:
        index += 1
        cumulative += probabilities[index]
    return index


@kernel(
    "void(f8[::1], i8[::1], f8[::1], f8[:, ::1], i8, f8[::1], f8[::1], f8[:, ::1], i8[::1], f8[::1], f8[::1], f8[::1])",
    reorder_sums=True,
    calls=[
        _get_tap,
        _compute_gradient,
        _compute_relative_precision,
        _shift_value,
        _tilt_frequencies,
        _invert_distribution,
    ],
)
def draw_categories(
    column: Floats,
    missing_indices: Ints,
    uniforms: Floats,
    residuals: Floats,
    variable: int,
    precision_row: Floats,
    weights: Floats,
    taps: Floats,
    predecessor_counts: Ints,
    fitted_means: Floats,
    category_scores: Floats,
    frequencies: Floats,
) -> None:
    """Set `column` at each of `missing_indices` to one of `category_scores` minus `fitted_means`, using `uniforms`.

    The categories' `frequencies` are tilted to the model's conditional mean, which preserves its covariances too.
    """
    probabilities = np.empty(len(category_scores))
    for i in range(len(missing_indices)):
        t = missing_indices[i]
        variance = 1 / (precision_row[variable] * _compute_relative_precision(t, t, weights, taps, predecessor_counts))
        gradient = _compute_gradient(t, residuals, precision_row, weights, taps, predecessor_counts)
        mean = fitted_means[t] + column[t] - variance * gradient
        score = category_scores[0] if mean <= category_scores[0] else category_scores[-1]
        if category_scores[0] < mean < category_scores[-1]:
            _tilt_frequencies(category_scores, frequencies, mean, variance, probabilities)
            score = category_scores[_invert_distribution(probabilities, uniforms[i])]
        _shift_value(column, t, score - fitted_means[t] - column[t], residuals, variable, taps, predecessor_counts)
