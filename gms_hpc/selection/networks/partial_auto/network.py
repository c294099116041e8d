"""The default test: Student's test of partial correlation, corrected for the violations found in each sample."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.numerics.ranks import compute_normal_scores
from gms_hpc.selection.evidence import (
    Evidence,
    GroupedEvidence,
    IntersectionEvidence,
    PairwiseEvidence,
    SharedNullEvidence,
)
from gms_hpc.selection.networks.base import ConditionalNetwork
from gms_hpc.selection.networks.correlation import COLLINEARITY_MESSAGE
from gms_hpc.selection.networks.latent import compute_latent_evidence
from gms_hpc.selection.networks.partial_auto.cluster_heterogeneity import estimate_cluster_inflation
from gms_hpc.selection.networks.partial_auto.diagnosis import (
    detect_frequent_ties,
    detect_heavy_tails,
    detect_ordinal_columns,
    detect_skew,
)
from gms_hpc.selection.networks.partial_auto.findings import Findings
from gms_hpc.selection.networks.partial_auto.high_dimensional import compute_high_dimensional_evidence
from gms_hpc.selection.networks.partial_auto.inflation import (
    estimate_hat_matrix_inflation,
    estimate_heteroscedastic_inflation,
    estimate_serial_inflation,
)
from gms_hpc.selection.networks.partial_auto.regressions import Regressions
from gms_hpc.selection.networks.partial_auto.serial_dependence import detect_serial_dependence
from gms_hpc.selection.networks.partial_auto.sign_flip import SignFlipTest
from gms_hpc.selection.networks.partial_auto.tails import SkewedStudentTest
from gms_hpc.selection.networks.robust import TYLER_MIN_DOF, compute_tyler_efficiency
from gms_hpc.selection.null_distributions import CorrelationNull
from gms_hpc.selection.samples import Samples, build_failures

# Variances that are 5% too small raise a level of 0.05 to 0.056, which does not justify giving up the exact test.
_MAX_NEGLIGIBLE_INFLATION = 1.05
# With fewer rows, the lasso's normal approximation and the checks are meaningless.
_MIN_HIGH_DIMENSIONAL_SAMPLE_SIZE = 10


class PartialAuto(ConditionalNetwork):
    """The test of partial correlation, corrected for skew, ties, heavy tails, dependent rows and few rows."""

    name: ClassVar[str] = "partial_auto"
    can_fail: ClassVar[bool] = True
    needs_full_rank: ClassVar[bool] = True
    has_residuals: ClassVar[bool] = True
    misled_by: ClassVar[tuple[str, ...]] = ()
    drops_duplicate_rows: ClassVar[bool] = True
    checks_ambiguities: ClassVar[bool] = True

    @property
    def revision(self) -> int:
        return 2

    def get_min_sample_size(self, variable_count: int) -> int:
        """Return the smallest sample size for either the classical or the high-dimensional test."""
        return min(variable_count + 1, _MIN_HIGH_DIMENSIONAL_SAMPLE_SIZE)

    @np.errstate(invalid="ignore", over="ignore")  # Collinear samples give NaN, and are reported as failures.
    def compute_evidence(self, samples: Samples) -> Evidence:
        """Check each replicate of `samples`, and test it with the corrections that it needs."""
        skewed_mask = detect_skew(samples)
        groups: list[tuple[Ints, Evidence]] = []
        if not skewed_mask.all():
            groups += _check_and_test(samples, samples, np.flatnonzero(~skewed_mask))
        if skewed_mask.any():
            skewed_indices = np.flatnonzero(skewed_mask)
            skewed_samples = samples.take_replicates(skewed_mask)
            normal_scores = skewed_samples.transform_to_scores(compute_normal_scores)
            for indices, evidence in _check_and_test(skewed_samples, normal_scores, np.arange(len(skewed_indices))):
                groups.append((skewed_indices[indices], evidence))
        return GroupedEvidence(groups)


def _check_and_test(samples: Samples, scores: Samples, indices: Ints) -> Iterator[tuple[Ints, Evidence]]:
    """Check the replicates at `indices`. Yield the indices and the evidence of each group that has equal findings.

    `scores` holds the normal scores of `samples` if those are skewed, and is otherwise `samples` itself.
    """
    is_skewed = scores is not samples
    if scores.sample_size <= scores.variable_count:
        for index in indices:
            has_frequent_ties = bool(detect_frequent_ties(samples.unmixed.take_replicates([index]))[0])
            yield np.array([index]), compute_high_dimensional_evidence(scores.rows[index], is_skewed, has_frequent_ties)
        return

    fit = Regressions.from_samples(scores).take_replicates(indices)
    clusters = scores.adjusted_clusters
    heavy_tailed_mask = detect_heavy_tails(fit.whitened_rows)
    serial_mask, common_mask = detect_serial_dependence(fit.whitened_rows)
    if samples.is_prewhitened:  # An autoregression leaves blocks of similar rows, which the check can then miss.
        common_mask |= estimate_hat_matrix_inflation(fit.whitened_rows) > _MAX_NEGLIGIBLE_INFLATION
        serial_mask |= common_mask
    weighted_mask = heavy_tailed_mask & (fit.dof >= TYLER_MIN_DOF)
    if weighted_mask.any():
        weighted_mask &= ~detect_frequent_ties(samples.unmixed)[indices]
        fit, weighted_mask = fit.refit_with_tyler_weights(weighted_mask)
    valid_mask = ~fit.collinear_mask
    ordinal_mask = detect_ordinal_columns(samples.unmixed)[indices] & valid_mask

    groups = _group_by_findings(
        is_skewed & valid_mask, ordinal_mask, heavy_tailed_mask, weighted_mask, serial_mask, common_mask
    )
    for findings, members in groups.items():
        get_samples = partial(samples.take_replicates, indices[members])
        yield indices[members], _test_group(fit.take_replicates(members), findings, clusters, get_samples)


def _group_by_findings(*masks: Bools) -> dict[Findings, Ints]:
    """Return the indices of the replicates with each set of findings. `masks` follow the fields of `Findings`."""
    groups: dict[Findings, list[int]] = {}
    for replicate, flags in enumerate(np.transpose(masks).tolist()):
        groups.setdefault(Findings(*flags), []).append(replicate)
    return {findings: np.array(indices) for findings, indices in groups.items()}


def _test_group(
    fit: Regressions, findings: Findings, clusters: Ints | None, get_samples: Callable[[], Samples]
) -> Evidence:
    """Test the partial correlations in `fit`, whose replicates share `findings`, with the matching inflations.

    `clusters` holds each row's cluster, if any. `get_samples` returns the replicates' rows for the latent test.
    """
    no_inflation = np.ones_like(fit.correlations)
    scale_inflation: Floats = no_inflation
    skew: Floats = np.zeros_like(fit.correlations)
    if findings.skewed or findings.heavy_tailed:
        scale_inflation, skew = estimate_heteroscedastic_inflation(fit)
    efficiency = compute_tyler_efficiency(fit.variable_count) if findings.weighted else 1
    scale_inflation = np.maximum(scale_inflation / efficiency, 1) / efficiency
    serial_inflation = estimate_serial_inflation(fit, findings.common_serial) if findings.serial else no_inflation
    cluster_inflation: Floats = no_inflation
    inflation_dof: Floats = np.full((len(fit.correlations), 1), np.inf)
    if clusters is not None and not fit.collinear_mask.all():
        expected_inflation = scale_inflation * serial_inflation * efficiency**2
        cluster_inflation, inflation_dof = estimate_cluster_inflation(fit, clusters, expected_inflation)
    heterogeneous_mask = np.isfinite(inflation_dof[:, 0])

    # The description is that of the first replicate.
    first_findings = findings._replace(heterogeneous_clusters=bool(heterogeneous_mask[0]))
    applied_test = first_findings.describe_test(fit.sample_size, 1 / float(np.median(serial_inflation[0])))
    failures = build_failures(fit.collinear_mask, COLLINEARITY_MESSAGE)
    if not any(findings) and not heterogeneous_mask.any():
        return SharedNullEvidence(
            fit.correlations,
            CorrelationNull(fit.dof),
            failures=failures,
            residuals=fit.compute_residuals,
            applied_test=applied_test,
        )

    inflation = scale_inflation * serial_inflation * cluster_inflation
    test = SkewedStudentTest(fit.correlations, fit.dof, inflation, skew, inflation_dof)
    decision = SignFlipTest(test, fit) if findings.heavy_tailed and not findings.ordinal else test
    evidence = PairwiseEvidence(
        fit.correlations,
        decision.build_lazy_p_values(),
        test.standard_errors,
        decision.compute_critical_values,
        failures,
        dof=test.dof,
        residuals=fit.compute_residuals,
        applied_test=applied_test,
    )
    if not findings.ordinal:
        return evidence
    latent_evidence = compute_latent_evidence(get_samples(), serial_inflation * cluster_inflation, inflation_dof)
    return IntersectionEvidence(evidence, latent_evidence)
