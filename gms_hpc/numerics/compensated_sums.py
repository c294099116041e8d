"""Sums in double-double arithmetic (Dekker 1971), whose rounded value does not depend on how the terms were grouped.

An array of sums has a last axis of `FIELD_COUNT` fields, or of `FIELD_COUNT_WITH_SQUARES` if it gives variances.
"""

import numpy as np

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.core.jit import kernel

# The number of terms, and the leading parts of their sum and of the sum of their squares. Each rounding error follows.
COUNT, _SUM, _SQUARES = 0, 1, 3
# The value of every term, or NaN if they differ. The variance of equal terms would be a rounding error otherwise.
_COMMON_VALUE = 5
FIELD_COUNT, FIELD_COUNT_WITH_SQUARES = 3, 6
_SPLITTER = 2.0**27 + 1


def _two_sum(a: float, b: float) -> tuple[float, float]:
    """Return a + b and its exact rounding error."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _two_product(a: float, b: float) -> tuple[float, float]:
    """Return a × b and its exact rounding error."""
    product = a * b
    a_high = _SPLITTER * a - (_SPLITTER * a - a)
    b_high = _SPLITTER * b - (_SPLITTER * b - b)
    a_low, b_low = a - a_high, b - b_high
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


@kernel("void(f8[:, ::1], i8[::1], i8[::1], f8[:, :, ::1])", calls=[_two_sum, _two_product])
def accumulate_values(values: Floats, columns: Ints, rows: Ints, sums: Floats) -> None:
    """Add each `values[i, k]` that is not NaN to `sums[rows[k], columns[i]]`."""
    for k in range(len(rows)):
        for i in range(len(columns)):
            value, row, column = values[i, k], np.uint64(rows[k]), np.uint64(columns[i])
            if np.isnan(value):
                continue
            sums[row, column, COUNT] += 1
            sums[row, column, _SUM], error = _two_sum(sums[row, column, _SUM], value)
            sums[row, column, _SUM + 1] += error
            if sums.shape[2] == FIELD_COUNT_WITH_SQUARES:
                square, product_error = _two_product(value, value)
                sums[row, column, _SQUARES], error = _two_sum(sums[row, column, _SQUARES], square)
                sums[row, column, _SQUARES + 1] += error + product_error
                is_common = sums[row, column, COUNT] == 1 or sums[row, column, _COMMON_VALUE] == value
                sums[row, column, _COMMON_VALUE] = value if is_common else np.nan


@np.errstate(invalid="ignore", over="ignore")  # An infinite sum has no rounding error.
def add_sums(first: Floats, second: Floats) -> Floats:
    """Return the sums over the terms of both `first` and `second`."""
    sums = first + second
    for field in range(_SUM, sums.shape[-1] - 1, 2):
        sums[..., field + 1] += _two_sum(first[..., field], second[..., field])[1]  # type: ignore[arg-type]
    if sums.shape[-1] == FIELD_COUNT_WITH_SQUARES:
        # A sum with no terms takes the other's value.
        first_value = np.where(first[..., COUNT], first[..., _COMMON_VALUE], second[..., _COMMON_VALUE])
        second_value = np.where(second[..., COUNT], second[..., _COMMON_VALUE], first_value)
        sums[..., _COMMON_VALUE] = np.where(first_value == second_value, first_value, np.nan)
    return sums


@np.errstate(all="ignore")
def compute_means(sums: Floats) -> Floats:
    """Return the mean of each sum's terms, and NaN where it has none."""
    leading = sums[..., _SUM]
    means = np.where(np.isinf(leading), leading, leading + sums[..., _SUM + 1]) / sums[..., COUNT]
    return np.where(np.isnan(means), np.nan, means)  # The NaN of 0/0 has other bits.


@np.errstate(all="ignore")
def compute_variances(sums: Floats) -> Floats:
    """Return the sample variance of each sum's terms, and NaN where it has fewer than two or an infinite one."""
    count = sums[..., COUNT]
    total, total_error = _two_sum(sums[..., _SUM], sums[..., _SUM + 1])  # type: ignore[arg-type]
    squares, squares_error = _two_sum(sums[..., _SQUARES], sums[..., _SQUARES + 1])  # type: ignore[arg-type]
    # count × Σx² − (Σx)², in which the leading parts cancel.
    minuend, minuend_error = _two_product(count, squares)  # type: ignore[arg-type]
    subtrahend, subtrahend_error = _two_product(total, total)
    difference, leading_error = _two_sum(minuend, -subtrahend)
    trailing_error = count * squares_error - (2 * total + total_error) * total_error
    error = leading_error + ((minuend_error - subtrahend_error) + trailing_error)
    variances: Floats = np.maximum(difference + error, 0) / (count * (count - 1))
    variances = np.where(np.isfinite(sums[..., _COMMON_VALUE]), 0, variances)
    return np.where((count > 1) & ~np.isnan(variances), variances, np.nan)
