"""The test of whether each pair's value differs between two groups."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.selection.evidence import (
    Evidence,
    PairwiseEvidence,
    build_student_p_values,
    compute_fisher_z,
)
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.pairing import Pairing
from gms_hpc.selection.samples import Failures, Samples

# Identical groups would have no variance.
_MAX_PAIRING = 0.999


class TwoGroupSamples(Samples):
    """A batch in which each replicate is a sample from `first` and one from `second`. `sample_size` is the first's."""

    def __init__(self, first: Samples, second: Samples) -> None:
        super().__init__(None, shape=(first.replicate_count, first.variable_count, first.sample_size))
        self.groups = (first, second)

    @property
    def rows(self) -> Floats:
        """The observations of the first group, followed by those of the second."""
        return np.concatenate([group.rows for group in self.groups], axis=2)

    def find_unusable(self) -> Failures:
        first, second = self.groups
        return second.find_unusable() | first.find_unusable()

    def get_subset(self, replicates: list[int]) -> TwoGroupSamples:
        return TwoGroupSamples(*(group.get_subset(replicates) for group in self.groups))

    def take_replicates(self, replicates: Bools | Ints | list[int]) -> TwoGroupSamples:
        return TwoGroupSamples(*(group.take_replicates(replicates) for group in self.groups))


class DifferenceEvidence(PairwiseEvidence):
    """Welch's test of the Fisher z's that `network` gave in two groups. A value is `second`'s minus `first`'s.

    With a `pairing`, the variance of a difference loses twice the covariance of the two z's.
    """

    def __init__(self, first: Evidence, second: Evidence, network: Network, pairing: Pairing | None = None) -> None:
        first_variances = _compute_group_variances(first, second, network)
        second_variances = _compute_group_variances(second, first, network)
        standard_errors = np.sqrt(first_variances + second_variances)
        with np.errstate(divide="ignore"):
            dof = standard_errors**4 / (first_variances**2 / first.dof + second_variances**2 / second.dof)
        if pairing:
            covariances = np.minimum(pairing.correlations, _MAX_PAIRING) * np.sqrt(first_variances * second_variances)
            standard_errors = np.sqrt(first_variances + second_variances - 2 * covariances)
            dof = np.minimum(dof, pairing.dof)
        first_z = compute_fisher_z(first.values)
        second_z = compute_fisher_z(second.values)
        self._mean_z = (first_z + second_z) / 2
        self._z_differences = second_z - first_z
        super().__init__(
            second.values - first.values,
            build_student_p_values(self._z_differences / standard_errors, dof),
            standard_errors,
            failures=second.failures | first.failures,
            dof=dof,
        )

    def compute_intervals(self, alpha: float) -> Floats:
        """Vary the difference of the z's about their fixed mean, so that zero is excluded exactly where p < `alpha`."""
        from scipy.special import stdtrit

        half_widths = -stdtrit(self.dof, alpha / 2) * self.standard_errors
        offsets = np.array([self._z_differences - half_widths, self._z_differences + half_widths]) / 2
        return np.tanh(self._mean_z + offsets) - np.tanh(self._mean_z - offsets)


def _compute_group_variances(group: Evidence, other_group: Evidence, network: Network) -> Floats:
    """Return what `group` contributes to the variance of the difference between its Fisher z's and `other_group`'s."""
    standard_errors = network.compute_wald_standard_errors(group) * group.compute_error_factors(other_group.values)
    return standard_errors**2
