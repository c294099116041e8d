"""The base classes of networks."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.selection.evidence import Evidence, compute_fisher_z
from gms_hpc.selection.preprocessing.base import PreprocessingOptions
from gms_hpc.selection.samples import Samples


class Network(PreprocessingOptions):
    """A measure of dependence with a test for each pair. A subclass sets `name` and implements `compute_evidence`."""

    kind: ClassVar[str] = "network"
    # Whether the network reads the observations, and not only their scatter matrix.
    needs_rows: ClassVar[bool] = True
    # Whether the network inverts the scatter matrix.
    needs_full_rank: ClassVar[bool] = False
    # Whether the values of its evidence are correlations with standard errors.
    has_standard_errors: ClassVar[bool] = True
    # Whether its evidence provides `get_residuals`.
    has_residuals: ClassVar[bool] = False
    # The checks of `diagnose_sample` whose findings make the test exceed its nominal level. `select` reports them.
    misled_by: ClassVar[tuple[str, ...]] = ("skewed", "heavy_tailed", "serial", "duplicate_rows")

    @property
    def is_conditional(self) -> bool:
        """Whether the model's matrix K is the precision matrix. Otherwise it is the covariance matrix."""
        return False

    @property
    def scatter_first(self) -> bool:
        """Whether Gaussian samples are drawn starting from their scatter matrix, whose cost does not depend on n."""
        return self.is_conditional or not self.needs_rows

    def build_metadata(self) -> dict[str, Any]:
        """Return the network's entry in the header of a result file."""
        return super().build_metadata() | {"conditional": self.is_conditional, "scatter_first": self.scatter_first}

    def get_min_sample_size(self, variable_count: int) -> int:
        """Return the smallest sample size at which the test is defined for `variable_count` variables."""
        return variable_count + 1 if self.needs_full_rank else 2

    def convert_correlations(self, correlations: Floats) -> Floats:
        """Return the population values of this measure for an elliptical distribution with these `correlations`."""
        return correlations

    def compute_wald_standard_errors(self, evidence: Evidence) -> Floats:
        """Return the standard errors of the Fisher z's at the estimates in `evidence`, instead of under the null."""
        return evidence.standard_errors

    def compute_excess_scores(self, evidence: Evidence, threshold: float, sample_size: int) -> Floats:
        """Return the z-scores by which the values in `evidence` exceed the value for the correlation `threshold`."""
        threshold_value = self.convert_correlations(np.array(threshold))
        standard_errors = evidence.standard_errors * evidence.compute_error_factors(threshold_value)
        return (compute_fisher_z(evidence.values) - np.arctanh(threshold_value)) / standard_errors

    def compute_evidence(self, samples: Samples) -> Evidence:
        """Test every pair of variables in every replicate of `samples`, in which no column is constant."""
        raise NotImplementedError

    def compute_nested_evidence(self, nested_samples: Sequence[Samples]) -> Iterable[Evidence]:
        """Return the evidence for each of `nested_samples`, whose observations are each a prefix of the next one's.

        A network overrides this if it can share work between the sample sizes.
        """
        return map(self.compute_evidence, nested_samples)


class ConditionalNetwork(Network):
    """A network whose edges are the pairs that are dependent given all other variables."""

    @property
    def is_conditional(self) -> bool:
        return True


class SignNetwork(Network):
    """A network whose measure counts agreeing signs. For a correlation ρ its population value is (2/π) arcsin ρ."""

    def convert_correlations(self, correlations: Floats) -> Floats:
        """Return (2/π) arcsin of `correlations`."""
        return 2 / np.pi * np.arcsin(correlations)

    def compute_excess_scores(self, evidence: Evidence, threshold: float, sample_size: int) -> Floats:
        """Return the z-scores on the measure's own scale, with its variance at the correlation `threshold`."""
        variance_ratio = self.compute_variance(threshold, sample_size) / self.compute_variance(0, sample_size)
        standard_errors = evidence.standard_errors * np.sqrt(variance_ratio)
        return (evidence.values - self.convert_correlations(np.array(threshold))) / standard_errors

    def compute_variance(self, correlation: float, sample_size: int) -> float:
        """Return the measure's variance for Gaussian data with `correlation` and `sample_size`, up to a factor."""
        raise NotImplementedError
