"""Compensated sums, against exact rational arithmetic."""

import statistics
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

from gms_hpc.numerics.compensated_sums import (
    FIELD_COUNT_WITH_SQUARES,
    accumulate_values,
    add_sums,
    compute_means,
    compute_variances,
)

VALUE_GENERATORS = {
    "ratios": lambda rng: rng.integers(0, 190, 3000) / rng.integers(1, 190, 3000),
    "heavy tails": lambda rng: rng.standard_cauchy(3000),
    "large offset": lambda rng: 1e6 + rng.normal(size=3000),
    "huge offset": lambda rng: 1e10 + rng.integers(0, 3, 3000),
    "constant": lambda rng: np.full(3000, 0.1),
}


def sum_values(values):
    sums = np.zeros((1, 1, FIELD_COUNT_WITH_SQUARES))
    accumulate_values(np.array([values], float), np.zeros(1, np.int64), np.zeros(len(values), np.int64), sums)
    return sums


@pytest.mark.parametrize("name", VALUE_GENERATORS)
def test_any_grouping_gives_the_correctly_rounded_sum(name):
    rng = np.random.default_rng(0)
    values = VALUE_GENERATORS[name](rng)
    exact_values = list(map(Fraction, values))
    expected_mean = float(sum(exact_values)) / len(values)
    expected_variance = float(statistics.variance(exact_values))
    for group_count in (1, 2, 7, 300):
        groups = np.split(values, np.sort(rng.integers(0, len(values), group_count - 1)))
        sums = reduce(add_sums, (sum_values(groups[index]) for index in rng.permutation(group_count)))
        assert compute_means(sums).item() == expected_mean
        assert compute_variances(sums).item() == pytest.approx(expected_variance, rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("values", "expected_mean", "expected_variance"),
    [([], np.nan, np.nan), ([np.nan, 2], 2, np.nan), ([1, np.nan, 3], 2, 2), ([1, np.inf], np.inf, np.nan)],
)
def test_nan_is_skipped_and_infinity_is_kept(values, expected_mean, expected_variance):
    sums = add_sums(sum_values(values[:1]), sum_values(values[1:]))
    np.testing.assert_equal(
        [compute_means(sums).item(), compute_variances(sums).item()], [expected_mean, expected_variance]
    )
