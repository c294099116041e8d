"""The Pearson and partial correlation networks, both functions of the scatter matrix."""

from typing import ClassVar

from gms_hpc.numerics.factor_correlations import compute_partial_correlations
from gms_hpc.selection.evidence import Evidence, SharedNullEvidence
from gms_hpc.selection.networks.base import ConditionalNetwork, Network
from gms_hpc.selection.null_distributions import CorrelationNull
from gms_hpc.selection.samples import Samples, build_failures

COLLINEARITY_MESSAGE = "a column is a linear function of others"


class Partial(ConditionalNetwork):
    """Student's test of partial correlation, exact for Gaussian data."""

    name: ClassVar[str] = "partial"
    needs_rows: ClassVar[bool] = False
    needs_full_rank: ClassVar[bool] = True
    has_residuals: ClassVar[bool] = True

    def compute_evidence(self, samples: Samples) -> Evidence:
        """Test the partial correlations of `samples` with n − N degrees of freedom. Collinear replicates fail."""
        return SharedNullEvidence(
            compute_partial_correlations(samples.scatter_root, samples.unmixing_matrix),
            CorrelationNull(samples.sample_size - samples.variable_count),
            failures=build_failures(samples.find_collinear(), COLLINEARITY_MESSAGE),
            residuals=lambda replicate: samples.whitening[replicate].T @ samples.whitened_rows[replicate],
        )


class Pearson(Network):
    """Student's test of Pearson's correlation, exact for Gaussian data."""

    name: ClassVar[str] = "pearson"
    needs_rows: ClassVar[bool] = False
    has_residuals: ClassVar[bool] = True

    def get_min_sample_size(self, variable_count: int) -> int:
        """Return 3, which leaves one degree of freedom for any `variable_count`."""
        return 3

    def compute_evidence(self, samples: Samples) -> Evidence:
        """Test the correlations of `samples` with n − 2 degrees of freedom."""
        return SharedNullEvidence(
            samples.compute_pair_correlations(),
            CorrelationNull(samples.sample_size - 2),
            residuals=lambda replicate: samples.rows[replicate],
        )
