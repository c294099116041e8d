"""Kendall's network, with the tests of `scipy.stats.kendalltau`."""

import math
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Floats, count_pairs, get_pair_indices
from gms_hpc.numerics.kendall import compute_concordance
from gms_hpc.numerics.kendall_ties import compute_concordance_with_ties
from gms_hpc.selection.evidence import Evidence, PairwiseEvidence, SharedNullEvidence
from gms_hpc.selection.networks.base import SignNetwork
from gms_hpc.selection.null_distributions import ExactKendallNull, NormalNull, NullDistribution
from gms_hpc.selection.samples import Samples

_MAX_EXACT_SAMPLE_SIZE = 33


class Kendall(SignNetwork):
    """The test of Kendall's rank correlation: exact up to n = 33 without ties, else normal."""

    name: ClassVar[str] = "kendall"
    misled_by: ClassVar[tuple[str, ...]] = ("heavy_tailed", "serial", "duplicate_rows")

    def compute_variance(self, correlation: float, sample_size: int) -> float:
        """Return n(n − 1)/2 times the variance of τ for Gaussian data with `correlation` and n = `sample_size`."""
        tau, tau_at_half_correlation = self.convert_correlations(np.array([correlation, correlation / 2]))
        return float(1 - tau**2 + 2 * (sample_size - 2) * (1 / 9 - tau_at_half_correlation**2))

    def compute_evidence(self, samples: Samples) -> Evidence:
        """Test Kendall's τ-b of every pair in `samples`."""
        (evidence,) = self.compute_nested_evidence([samples])
        return evidence

    def compute_nested_evidence(self, nested_samples: Sequence[Samples]) -> Iterable[Evidence]:
        """Test each of `nested_samples`. Without ties, one pass over the largest gives the scores of all."""
        largest = nested_samples[-1]
        if not largest.is_untied:
            return (_compute_tied_evidence(samples.rows) for samples in nested_samples)
        sample_sizes = [samples.sample_size for samples in nested_samples]
        scores = compute_concordance(largest.rows, sample_sizes)
        return map(_build_untied_evidence, scores, sample_sizes, strict=True)


def _build_untied_evidence(scores: Floats, sample_size: int) -> Evidence:
    """Wrap Kendall's `scores` (replicate, pair) from `sample_size` observations without ties."""
    return SharedNullEvidence(scores, _build_untied_null(sample_size), count_pairs(sample_size))


def _build_untied_null(sample_size: int) -> NullDistribution:
    """Return the null distribution of Kendall's S without ties: exact for a small `sample_size`, otherwise normal."""
    exact_null = ExactKendallNull(sample_size)
    return exact_null if sample_size <= _MAX_EXACT_SAMPLE_SIZE else NormalNull(exact_null.standard_deviation)


def _compute_tied_evidence(rows: Floats) -> Evidence:
    """Test τ-b in `rows` (replicate, variable, observation), with a tie-corrected variance for each pair."""
    replicate_count, variable_count, n = rows.shape
    i, j = get_pair_indices(variable_count)
    if (np.diff(np.sort(rows)) == 0).any():
        scores, tie_sums = compute_concordance_with_ties(rows)
    else:  # Bit strings are faster on short samples.
        scores = compute_concordance(rows, [n])[0]
        tie_sums = np.zeros((3, replicate_count, variable_count))
    tied_pairs, tied_triples, tied_variance = tie_sums
    comparison_count = count_pairs(n)
    standard_deviations = np.sqrt(
        (n * (n - 1) * (2 * n + 5) - tied_variance[:, i] - tied_variance[:, j]) / 18
        + tied_pairs[:, i] * tied_pairs[:, j] / comparison_count
        + tied_triples[:, i] * tied_triples[:, j] / max(9 * n * (n - 1) * (n - 2), 1)
    )
    max_scores = np.sqrt((comparison_count - tied_pairs[:, i]) * (comparison_count - tied_pairs[:, j]))
    untied_mask = tied_pairs[:, i] + tied_pairs[:, j] == 0
    p_values = NormalNull(1).compute_p_values(scores / standard_deviations)
    p_values[untied_mask] = _compute_untied_p_values(scores[untied_mask], n)

    def compute_critical_values(alpha: float) -> Floats:
        alphas = np.array([alpha])
        untied_critical_scores = _build_untied_null(n).compute_critical_values(alphas)
        tied_critical_scores = NormalNull(1).compute_critical_values(alphas) * standard_deviations
        return np.where(untied_mask, untied_critical_scores, tied_critical_scores) / max_scores

    return PairwiseEvidence(scores / max_scores, p_values, standard_deviations / max_scores, compute_critical_values)


def _compute_untied_p_values(scores: Floats, sample_size: int) -> Floats:
    """Return the p-values of Kendall's `scores`. Like SciPy's, they are always exact for at most one inversion."""
    p_values = _build_untied_null(sample_size).compute_p_values(scores)
    if sample_size > _MAX_EXACT_SAMPLE_SIZE:
        for inversion_count, permutation_count in ((0, 1), (1, sample_size)):
            extreme_mask = np.abs(scores) == count_pairs(sample_size) - 2 * inversion_count
            p_values[extreme_mask] = 2 * permutation_count * math.exp(-math.lgamma(sample_size + 1))
    return p_values
