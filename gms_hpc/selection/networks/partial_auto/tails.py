"""The test of a correlation whose variance is inflated, and whose null distribution may be skewed."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.selection.evidence import LazyPValues, build_lazy_p_values
from gms_hpc.selection.null_distributions import compute_fisher_standard_error

# Bernstein's inequality would let the short tail's variance fall to zero and below. It keeps at least this fraction.
_MIN_SHORT_TAIL_FRACTION = 1 / 5


class SkewedStudentTest:
    """A two-sided Student test with a long and a short tail, whose variances follow Bernstein's inequality.

    The statistic is the slope r/√(1 − r²) of a correlation r.

    Parameters
    ----------
    correlations : (replicate, pair)
        The correlations to test.
    dof
        Their degrees of freedom for independent Gaussian rows.
    inflation, skew : (replicate, pair)
        The variance inflation, and √n times the skewness of the statistic.
    inflation_dof : (replicate, 1)
        The degrees of freedom of the estimate `inflation`, or infinity.
    """

    def __init__(
        self, correlations: Floats, dof: float, inflation: Floats, skew: Floats, inflation_dof: Floats
    ) -> None:
        self.dof = np.minimum(dof / inflation, inflation_dof)
        self.standard_errors = compute_fisher_standard_error(dof / inflation)
        magnitudes = np.minimum(np.abs(correlations), 1)
        with np.errstate(divide="ignore"):
            self._slopes = magnitudes / np.sqrt((1 - magnitudes) * (1 + magnitudes))
        skew_variance = np.abs(skew * correlations) / 3
        long_precision = dof / (inflation + skew_variance)
        short_precision = dof / np.maximum(inflation - skew_variance, inflation * _MIN_SHORT_TAIL_FRACTION)
        long_dof = np.minimum(long_precision, inflation_dof)
        short_dof = np.minimum(short_precision, inflation_dof)
        self._tail_parameters = long_precision, short_precision, long_dof, short_dof

    def build_lazy_p_values(self) -> LazyPValues:
        """Return a function that computes only the p-values that can be below its argument."""

        def compute_masked_p_values(mask: Bools) -> Floats:
            return _sum_tails(self._slopes[mask], *(parameter[mask] for parameter in self._tail_parameters))

        _, short_precision, _, _ = self._tail_parameters
        return build_lazy_p_values(self._slopes * np.sqrt(short_precision), compute_masked_p_values)

    def compute_critical_values(self, alpha: float) -> Floats:
        """Return the absolute correlation (replicate, pair) at which the two tails sum to `alpha`."""
        from scipy.optimize.elementwise import find_root
        from scipy.special import stdtrit

        def compute_excess_probability(slopes: Floats, *tail_parameters: Floats) -> Floats:
            return _sum_tails(slopes, *tail_parameters) - alpha

        long_precision, short_precision, long_dof, short_dof = self._tail_parameters
        long_quantiles = -stdtrit(long_dof, alpha / 2) / np.sqrt(long_precision)
        short_quantiles = -stdtrit(short_dof, alpha / 2) / np.sqrt(short_precision)
        bracket = 0.999 * short_quantiles, 1.001 * long_quantiles
        root = find_root(compute_excess_probability, bracket, args=self._tail_parameters, tolerances={"xrtol": 1e-9})
        return root.x / np.sqrt(1 + root.x**2)


def _sum_tails(
    slopes: Floats, long_precision: Floats, short_precision: Floats, long_dof: Floats, short_dof: Floats
) -> Floats:
    """Return the p-values of `slopes`: the sum of two Student tails, each with its precision (1/variance) and dof."""
    from scipy.special import stdtr

    return stdtr(long_dof, -slopes * np.sqrt(long_precision)) + stdtr(short_dof, -slopes * np.sqrt(short_precision))
