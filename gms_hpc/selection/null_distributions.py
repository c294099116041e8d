"""Null distributions of two-sided tests, as maps between a statistic's absolute value and its p-value."""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from gms_hpc.core.arrays import Floats, count_pairs


class NullDistribution(Protocol):
    """A null distribution that all pairs of many samples share. It is hashable, to cache its critical values."""

    @property
    def standard_deviation(self) -> float:
        """The statistic's standard deviation, or for a correlation that of its Fisher z."""

    def compute_p_values(self, statistics: Floats) -> Floats:
        """Return the two-sided p-values of `statistics`."""

    def compute_critical_values(self, p_values: Floats) -> Floats:
        """Return the absolute statistics from which the p-value is at most `p_values`."""


@dataclass(frozen=True)
class CorrelationNull:
    """The distribution of a correlation r for which r√(dof/(1−r²)) is Student with `dof` degrees of freedom."""

    dof: float

    @property
    def standard_deviation(self) -> float:
        return float(compute_fisher_standard_error(self.dof))

    def compute_p_values(self, statistics: Floats) -> Floats:
        return compute_correlation_p_value(statistics, self.dof)

    def compute_critical_values(self, p_values: Floats) -> Floats:
        from scipy.special import stdtrit

        t = stdtrit(self.dof, p_values / 2)
        return np.abs(t) / np.sqrt(self.dof + t * t)


def compute_fisher_standard_error(dof: float | Floats) -> Floats:
    """Return the standard error of Fisher's z, 1/√(`dof` − 1). Below 2 degrees of freedom it is 1/√(`dof`/2)."""
    return 1 / np.sqrt(np.maximum(dof - 1, dof / 2))


def compute_correlation_p_value(correlation: Floats, dof: float | Floats) -> Floats:
    """Return the two-sided p-value of `correlation` under `CorrelationNull(dof)`."""
    from scipy.special import stdtr

    r = np.minimum(np.abs(correlation), 1)
    with np.errstate(divide="ignore"):
        return 2 * stdtr(dof, -r * np.sqrt(dof / ((1 - r) * (1 + r))))


@dataclass(frozen=True)
class ReciprocalNull:
    """The distribution of the statistic 1/p, which puts p-values from any null distributions on one scale."""

    standard_deviation = math.nan

    def compute_p_values(self, statistics: Floats) -> Floats:
        return np.reciprocal(statistics)

    def compute_critical_values(self, p_values: Floats) -> Floats:
        return 1 / np.maximum(p_values, 1e-300)


@dataclass(frozen=True)
class NormalNull:
    """The normal distribution with mean 0 and `standard_deviation`."""

    standard_deviation: float

    def compute_p_values(self, statistics: Floats) -> Floats:
        from scipy.special import ndtr

        return 2 * ndtr(-np.abs(statistics) / self.standard_deviation)

    def compute_critical_values(self, p_values: Floats) -> Floats:
        from scipy.special import ndtri

        return np.abs(ndtri(p_values / 2)) * self.standard_deviation


@dataclass(frozen=True)
class ExactKendallNull:
    """The distribution of concordant minus discordant pairs in a random permutation of `sample_size` values."""

    sample_size: int

    @property
    def standard_deviation(self) -> float:
        n = self.sample_size
        return (n * (n - 1) * (2 * n + 5) / 18) ** 0.5

    def compute_p_values(self, statistics: Floats) -> Floats:
        discordant_counts = (count_pairs(self.sample_size) - np.abs(statistics)) // 2
        return _tabulate_kendall_p_values(self.sample_size)[discordant_counts.astype(int)]

    def compute_critical_values(self, p_values: Floats) -> Floats:
        table = _tabulate_kendall_p_values(self.sample_size)
        max_discordant_counts = np.searchsorted(table, p_values, side="right") - 1
        # Halfway to the next possible statistic, so that rounding cannot change a decision.
        return count_pairs(self.sample_size) - 2.0 * max_discordant_counts - 1


@cache
def _tabulate_kendall_p_values(sample_size: int) -> Floats:
    """Return the exact two-sided p-value of k discordant pairs, for k from 0 to half of all pairs."""
    # Entry k counts the permutations of `length` values that have at most k inversions.
    cumulative_counts = [1] * (count_pairs(sample_size) // 2 + 1)
    for length in range(2, sample_size + 1):
        # Inserting the largest value adds from 0 to `length` − 1 inversions.
        shifted_counts = [0] * length + cumulative_counts
        counts = [count - shifted_counts[k] for k, count in enumerate(cumulative_counts)]
        cumulative_counts = list(itertools.accumulate(counts))
    return np.array([min(2 * count / math.factorial(sample_size), 1.0) for count in cumulative_counts])
