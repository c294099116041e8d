"""Rubin's rules: one test from the tests of a sample's imputations."""

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.selection.evidence import AppliedTest, ResidualFunction, StudentEvidence

# An imputation can be nearly singular by chance, and its z and standard error then diverge.
# Both are clipped at this multiple of their typical size.
_CLIPPING_FACTOR = 3


def pool_imputations(
    fisher_z: Floats,
    standard_errors: Floats,
    *,
    has_normal_values: bool = False,
    applied_test: AppliedTest | None = None,
    residuals: ResidualFunction | None = None,
) -> StudentEvidence:
    """Combine `fisher_z` and its `standard_errors`, both (imputation, pair), into the evidence of one sample.

    Outlying imputations are clipped, and then pooled by Rubin's rules, with the degrees of freedom of Barnard and
    Rubin (1999). The keyword arguments are those of `Evidence`.
    """
    fisher_z, standard_errors = _clip_outliers(fisher_z, standard_errors)
    imputation_count = len(fisher_z)
    within_variance = np.mean(standard_errors**2, axis=0, keepdims=True)
    between_variance = fisher_z.var(axis=0, ddof=1, keepdims=True) * (1 + 1 / imputation_count)
    total_variance = within_variance + between_variance
    missing_information = between_variance / total_variance
    complete_dof = 1 / within_variance + 1
    observed_dof = (complete_dof + 1) / (complete_dof + 3) * complete_dof * (1 - missing_information)
    return StudentEvidence(
        np.tanh(fisher_z.mean(axis=0, keepdims=True)),
        np.sqrt(total_variance),
        1 / (missing_information**2 / (imputation_count - 1) + 1 / observed_dof),
        has_normal_values=has_normal_values,
        applied_test=applied_test,
        residuals=residuals,
    )


def _clip_outliers(fisher_z: Floats, standard_errors: Floats) -> tuple[Floats, Floats]:
    """Clip `fisher_z` and `standard_errors` to a robust range around their medians over the imputations."""
    median_z = np.median(fisher_z, axis=0)
    median_error = np.median(standard_errors, axis=0)
    max_deviation = _CLIPPING_FACTOR * (np.median(np.abs(fisher_z - median_z), axis=0) + median_error)
    clipped_z = np.clip(fisher_z, median_z - max_deviation, median_z + max_deviation)
    return clipped_z, np.minimum(standard_errors, _CLIPPING_FACTOR * median_error)
