"""Fechner's network, which measures how often two variables lie on the same side of their means."""

from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Floats, count_pairs
from gms_hpc.numerics.signs import sum_sign_products
from gms_hpc.selection.evidence import Evidence, SharedNullEvidence
from gms_hpc.selection.networks.base import SignNetwork
from gms_hpc.selection.null_distributions import NormalNull
from gms_hpc.selection.samples import Samples


class _SignEvidence(SharedNullEvidence):
    """Tests of means of signs. Their variance is constant on the scale of the arcsine, and not of Fisher's z."""

    def compute_intervals(self, alpha: float) -> Floats:
        centers = np.arcsin(self.values)
        half_widths = np.arcsin(np.minimum(self.compute_critical_values(alpha), 1))
        return np.sin(np.clip([centers - half_widths, centers + half_widths], -np.pi / 2, np.pi / 2))


class Fechner(SignNetwork):
    """The normal test of Fechner's sign correlation."""

    name: ClassVar[str] = "fechner"
    misled_by: ClassVar[tuple[str, ...]] = ("sign_imbalance", "serial", "duplicate_rows")

    def revisions(self) -> dict[str, int]:
        return {"coverage": 1} | super().revisions()

    def compute_wald_standard_errors(self, evidence: Evidence) -> Floats:
        """Return the standard errors of the Fisher z's at the values r in `evidence`: the null's over √(1 − r²)."""
        return evidence.standard_errors / np.sqrt(np.maximum(1 - evidence.values**2, 1e-3))

    def compute_variance(self, correlation: float, sample_size: int) -> float:
        """Return the variance of one product of signs at `correlation`, which does not depend on `sample_size`."""
        return float(1 - self.convert_correlations(np.array(correlation)) ** 2)

    def compute_evidence(self, samples: Samples) -> Evidence:
        """Test the sums of sign products in `samples`. As in the sign test, a value at its mean does not count."""
        sums = np.empty((2, samples.replicate_count, count_pairs(samples.variable_count)))
        all_signs_nonzero = sum_sign_products(samples.scaled_rows, samples.sample_size, sums)
        if all_signs_nonzero:
            return _SignEvidence(sums[0], NormalNull(samples.sample_size**0.5), samples.sample_size)
        product_sums, nonzero_counts = sums
        standard_deviations = np.sqrt(np.maximum(nonzero_counts, 1))
        return _SignEvidence(product_sums / standard_deviations, NormalNull(1), standard_deviations)
