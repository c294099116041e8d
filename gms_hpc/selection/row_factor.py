"""The test of partial correlations after the removal of a factor that scales whole rows.

Such a factor adds a term of rank one to the partial correlations. Most pairs of a sparse graph have only that term.
"""

import numpy as np

from gms_hpc.core.arrays import Floats, get_pair_indices
from gms_hpc.core.jit import kernel
from gms_hpc.selection.evidence import Evidence, StudentEvidence, compute_fisher_slope

# Tukey's biweight, with 95% efficiency at the normal distribution.
_BIWEIGHT_CUTOFF = 4.685
_ITERATION_COUNT = 40


def remove_row_factor(evidence: Evidence, variable_count: int) -> Evidence:
    """Return the test of the partial correlations in `evidence` minus their robustly fitted term of rank one."""
    observed_test = evidence.component_tests[0]  # The factor multiplies the observed values.
    values = observed_test.values - _fit_rank_one(observed_test.values, observed_test.standard_errors, variable_count)
    values = np.clip(values, -0.999, 0.999)
    # Each pair shares its two loadings with the others, whose noise and edges add to its error.
    standard_errors = observed_test.standard_errors * (variable_count - 1) / (variable_count - 3)
    return StudentEvidence(
        values,
        standard_errors * compute_fisher_slope(values),
        observed_test.dof,
        evidence.failures,
        has_normal_values=True,
        applied_test=evidence.applied_test,
        residuals=evidence.get_residuals,
    )


@np.errstate(all="ignore")  # Failed replicates can hold NaN.
def _fit_rank_one(values: Floats, standard_errors: Floats, variable_count: int) -> Floats:
    """Fit the products of one loading per variable to `values` (replicate, pair), by reweighted least squares."""
    i, j = get_pair_indices(variable_count)
    loadings = np.sqrt(np.maximum(np.median(values, axis=1, keepdims=True), 1e-4)).repeat(variable_count, axis=1)
    inverse_cutoffs = 1 / (_BIWEIGHT_CUTOFF * standard_errors)
    _refine_loadings(np.ascontiguousarray(values), np.ascontiguousarray(inverse_cutoffs), loadings)
    return loadings[:, i] * loadings[:, j]


@kernel("void(f8[:, ::1], f8[:, ::1], f8[:, ::1])", reorder_sums=True)
def _refine_loadings(values: Floats, inverse_cutoffs: Floats, loadings: Floats) -> None:
    """Update `loadings` (replicate, variable) in place. Each step goes half way to the biweight's least squares."""
    replicate_count, variable_count = loadings.shape
    numerators = np.zeros(variable_count)
    denominators = np.zeros(variable_count)
    for replicate in range(replicate_count):
        loading = loadings[replicate]
        for _ in range(_ITERATION_COUNT):
            first_pair = np.uint64(0)
            for i in range(variable_count):
                numerator = denominator = 0.0
                first_loading = loading[i]
                for offset in range(np.uint64(variable_count - i - 1)):
                    pair, j = first_pair + offset, np.uint64(i + 1) + offset
                    residual = (values[replicate, pair] - first_loading * loading[j]) * inverse_cutoffs[replicate, pair]
                    weight = (1 - residual**2 if residual**2 < 0.999 else 0.001) ** 2
                    numerator += weight * values[replicate, pair] * loading[j]
                    denominator += weight * loading[j] ** 2
                    numerators[j] += weight * values[replicate, pair] * first_loading
                    denominators[j] += weight * first_loading**2
                numerators[i] += numerator
                denominators[i] += denominator
                first_pair += np.uint64(variable_count - i - 1)
            for i in range(variable_count):
                loading[i] = (loading[i] + numerators[i] / denominators[i]) / 2
                numerators[i] = denominators[i] = 0.0
