"""The one-sided test of whether each correlation exceeds a threshold."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.selection.evidence import Evidence, PairwiseEvidence
from gms_hpc.selection.networks.base import Network


class ThresholdEvidence(PairwiseEvidence):
    """Tests of whether each correlation exceeds `threshold`, from the values and standard errors of `two_sided`.

    `two_sided` is the evidence of `network` for samples of `sample_size` rows. All its component tests must reject.
    The confidence intervals stay two-sided.
    """

    is_one_sided: ClassVar[bool] = True

    def __init__(self, two_sided: Evidence, network: Network, threshold: float, sample_size: int) -> None:
        from scipy.special import stdtr

        tests = two_sided.component_tests
        excess_scores = [network.compute_excess_scores(test, threshold, sample_size) for test in tests]
        p_values = [stdtr(test.dof, -scores) for test, scores in zip(tests, excess_scores, strict=True)]
        super().__init__(
            two_sided.values,
            np.max(p_values, axis=0),
            two_sided.standard_errors,
            failures=two_sided.failures,
            applied_test=two_sided.applied_test,
            residuals=two_sided.get_residuals,
        )
        self._two_sided = two_sided
        self._excess_scores = excess_scores

    @cached_property
    def scores(self) -> Floats:
        """The smallest signed z-score, over the component tests, by which each value exceeds the threshold."""
        return np.min(self._excess_scores, axis=0)

    def compute_intervals(self, alpha: float) -> Floats:
        return self._two_sided.compute_intervals(alpha)
