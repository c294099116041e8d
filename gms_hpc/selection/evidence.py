"""A network's tests of every pair in a batch of samples. Arrays are (replicate, pair) unless stated otherwise."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.selection.null_distributions import NormalNull, NullDistribution, ReciprocalNull
from gms_hpc.selection.samples import Failures

# The indices of some replicates, their statistics, and the null distribution that all of those share.
type StatisticBlock = tuple[Ints | slice, Floats, NullDistribution]
# Implements `Evidence.get_residuals`.
type ResidualFunction = Callable[[int], Floats | None]
# Implements `Evidence.compute_p_values_up_to`.
type LazyPValues = Callable[[float], Floats]


class AppliedTest(NamedTuple):
    """The test that a network applied to one sample, with an explanation for users."""

    network: str
    explanation: str
    # The effective sample size divided by the number of rows.
    relative_efficiency: float = 1.0
    # The names of the diagnostic checks that were positive.
    findings: tuple[str, ...] = ()


def compute_fisher_z(values: Floats) -> Floats:
    """Return Fisher's z, artanh, of the correlations `values`. They are clipped so that it is finite."""
    return np.arctanh(np.clip(values, -1 + 1e-15, 1 - 1e-15))


def compute_fisher_slope(first: Floats, second: Floats | float = 0.0) -> Floats:
    """Return the difference quotient of Fisher's z between the correlations `first` and `second`."""
    second = np.where(np.abs(second - first) < 1e-8, first - np.copysign(1e-8, first), second)
    return (compute_fisher_z(first) - compute_fisher_z(second)) / (first - second)


class Evidence:
    """The estimate, standard error and p-value of every pair in a batch of samples.

    This class is abstract. A network returns `SharedNullEvidence` if one null distribution holds for all pairs, and
    otherwise `PairwiseEvidence` or `StudentEvidence`.

    Parameters
    ----------
    shape
        The numbers of replicates and of pairs.
    failures
        The reason for each replicate that could not be tested.
    dof
        The degrees of freedom of the standard errors.
    has_normal_values
        Whether the values themselves are normal, and not their Fisher z's.
        The standard errors then include the factor `compute_fisher_slope(values)`.
    applied_test
        The test of the first replicate, if the network's name does not describe it.
    residuals
        The implementation of `get_residuals`, which the procedure max_t needs.
    """

    is_one_sided: ClassVar[bool] = False

    def __init__(
        self,
        shape: tuple[int, ...],
        failures: Failures | None = None,
        *,
        dof: Floats | float = np.inf,
        has_normal_values: bool = False,
        applied_test: AppliedTest | None = None,
        residuals: ResidualFunction | None = None,
    ) -> None:
        self.shape = shape
        self.failures = failures or {}
        self.applied_test = applied_test
        self._dof = dof
        self._has_normal_values = has_normal_values
        self._residuals = residuals

    @cached_property
    def values(self) -> Floats:
        """The estimates of the network's measure of dependence."""
        raise NotImplementedError

    @cached_property
    def p_values(self) -> Floats:
        """The p-values, which are two-sided unless `is_one_sided`."""
        raise NotImplementedError

    @cached_property
    def standard_errors(self) -> Floats:
        """The standard errors of the values' Fisher z's."""
        raise NotImplementedError

    @cached_property
    def scores(self) -> Floats:
        """A ranking of the pairs: the larger the score, the smaller the p-value."""
        return -self.p_values

    @cached_property
    def dof(self) -> Floats | float:
        """The degrees of freedom of the standard errors, broadcastable to `shape`."""
        return self._dof

    @cached_property
    def has_normal_values(self) -> Bools | bool:
        """Whether the values themselves are normal, and not their Fisher z's. It is broadcastable to `shape`."""
        return self._has_normal_values

    @property
    def component_tests(self) -> list[Evidence]:
        """The one or two tests that must all reject for a pair to be an edge."""
        return [self]

    def get_residuals(self, replicate: int) -> Floats | None:
        """Return columns (variable, observation) whose correlations are ± the values of `replicate`, or None."""
        return self._residuals(replicate) if self._residuals else None

    def compute_critical_values(self, alpha: float) -> Floats:
        """Return the smallest absolute value at which each pair would be significant at level `alpha`."""
        raise NotImplementedError

    def compute_intervals(self, alpha: float) -> Floats:
        """Return the confidence bounds (2, replicate, pair) at level 1 − `alpha`.

        They exclude zero exactly where p < `alpha`.
        """
        critical_values = self.compute_critical_values(alpha)
        if self.has_normal_values:
            return np.clip([self.values - critical_values, self.values + critical_values], -1, 1)
        centers = compute_fisher_z(self.values)
        half_widths = compute_fisher_z(critical_values)
        return np.tanh([centers - half_widths, centers + half_widths])

    def compute_error_factors(self, reference_values: Floats) -> Floats | float:
        """Return the factors on `standard_errors` for the distance of the Fisher z's from those of `reference_values`.

        Where the values are normal, Fisher's z scales their errors as it scales their distance from the reference.
        """
        if not np.any(self.has_normal_values):
            return 1.0
        slope_ratios = compute_fisher_slope(self.values, reference_values) / compute_fisher_slope(self.values)
        return np.where(self.has_normal_values, slope_ratios, 1.0)

    def compute_p_values_up_to(self, max_p_value: float) -> Floats:
        """Return p-values that are exact up to `max_p_value`. A larger one may be any number above that bound."""
        return self.p_values

    def get_statistic_blocks(self, max_p_value: float) -> list[StatisticBlock]:
        """Return the statistics grouped by null distribution, for decisions at p-values up to `max_p_value`."""
        null = ReciprocalNull()
        statistics = null.compute_critical_values(self.compute_p_values_up_to(max_p_value))
        return [(slice(None), np.ascontiguousarray(statistics), null)]


class SharedNullEvidence(Evidence):
    """Two-sided tests whose `statistics` all have the distribution `null`, so that decisions need no p-values.

    A statistic over `divisor` is the pair's value. The other parameters are those of `Evidence`.
    """

    def __init__(
        self,
        statistics: Floats,
        null: NullDistribution,
        divisor: Floats | float = 1.0,
        failures: Failures | None = None,
        *,
        has_normal_values: bool = False,
        applied_test: AppliedTest | None = None,
        residuals: ResidualFunction | None = None,
    ) -> None:
        super().__init__(
            statistics.shape,
            failures,
            has_normal_values=has_normal_values,
            applied_test=applied_test,
            residuals=residuals,
        )
        self.statistics = np.ascontiguousarray(statistics, float)  # As the decision kernels require.
        self.null = null
        self.divisor = divisor
        if has_normal_values:  # Not lazily: failed fits hold inf and NaN, and the caller's `np.errstate` must apply.
            self.standard_errors = self.standard_errors * compute_fisher_slope(self.values)

    @cached_property
    def values(self) -> Floats:
        return np.clip(self.statistics / self.divisor, -1, 1)

    @cached_property
    def p_values(self) -> Floats:
        return self.null.compute_p_values(self.statistics)

    @cached_property
    def standard_errors(self) -> Floats:
        return np.broadcast_to(self.null.standard_deviation / self.divisor, self.shape)

    @cached_property
    def scores(self) -> Floats:
        """The absolute statistics, which also order the p-values that underflow to zero."""
        return np.abs(self.statistics)

    def compute_critical_values(self, alpha: float) -> Floats:
        return np.broadcast_to(self.null.compute_critical_values(np.array([alpha])) / self.divisor, self.shape)

    def get_statistic_blocks(self, max_p_value: float) -> list[StatisticBlock]:
        return [(slice(None), self.statistics, self.null)]


class PairwiseEvidence(Evidence):
    """Tests in which each pair has its own null distribution.

    Expensive `p_values` can be given as the function `compute_p_values_up_to`. `critical_values` implements
    `compute_critical_values`; without it, a value over its standard error is taken to be standard normal.
    The other parameters are those of `Evidence`.
    """

    def __init__(
        self,
        values: Floats,
        p_values: Floats | LazyPValues,
        standard_errors: Floats,
        critical_values: Callable[[float], Floats] | None = None,
        failures: Failures | None = None,
        *,
        dof: Floats | float = np.inf,
        has_normal_values: bool = False,
        applied_test: AppliedTest | None = None,
        residuals: ResidualFunction | None = None,
    ) -> None:
        super().__init__(
            values.shape,
            failures,
            dof=dof,
            has_normal_values=has_normal_values,
            applied_test=applied_test,
            residuals=residuals,
        )
        self.values = values
        self.standard_errors = standard_errors
        self._p_values = p_values
        self._critical_values = critical_values

    @classmethod
    def from_failure(cls, pair_count: int, reason: str) -> PairwiseEvidence:
        """Return the evidence of one sample that failed for `reason`: all `pair_count` p-values are 1."""
        shape = (1, pair_count)
        return cls(np.zeros(shape), np.ones(shape), np.ones(shape), failures={0: reason})

    @cached_property
    def p_values(self) -> Floats:
        return self.compute_p_values_up_to(1.0)

    def compute_p_values_up_to(self, max_p_value: float) -> Floats:
        return self._p_values(max_p_value) if callable(self._p_values) else self._p_values

    def compute_critical_values(self, alpha: float) -> Floats:
        if self._critical_values:
            return self._critical_values(alpha)
        return NormalNull(1).compute_critical_values(np.array([alpha])) * self.standard_errors


def build_lazy_p_values(z_scores: Floats, compute_p_values: Callable[[Bools], Floats]) -> LazyPValues:
    """Return a `compute_p_values_up_to` that calls `compute_p_values(mask)` only where needed, and once for each pair.

    The two-sided normal p-values of the non-negative `z_scores` must be lower bounds of the exact ones.
    Student's tail costs more than all the rest of a small test, and few pairs come near a threshold.
    """
    p_values = np.ones(z_scores.shape)
    is_computed = np.zeros(z_scores.shape, bool)

    def compute_up_to(max_p_value: float) -> Floats:
        min_z_score = 0.999 * NormalNull(1).compute_critical_values(np.array(min(max_p_value, 1.0)))
        mask = ~(is_computed | (z_scores < min_z_score))
        p_values[mask] = compute_p_values(mask)
        is_computed[mask] = True
        return p_values

    return compute_up_to


def build_student_p_values(statistics: Floats, dof: Floats | float) -> LazyPValues:
    """Return the lazy two-sided p-values of `statistics` that are Student with `dof` degrees of freedom."""
    from scipy.special import stdtr

    magnitudes = np.abs(statistics)
    pair_dof = np.broadcast_to(dof, statistics.shape)
    return build_lazy_p_values(magnitudes, lambda mask: 2 * stdtr(pair_dof[mask], -magnitudes[mask]))


class StudentEvidence(PairwiseEvidence):
    """Tests in which the Fisher z's of `values`, over `standard_errors`, are Student with `dof` degrees of freedom."""

    def __init__(
        self,
        values: Floats,
        standard_errors: Floats,
        dof: Floats | float,
        failures: Failures | None = None,
        *,
        has_normal_values: bool = False,
        applied_test: AppliedTest | None = None,
        residuals: ResidualFunction | None = None,
    ) -> None:
        super().__init__(
            values,
            build_student_p_values(compute_fisher_z(values) / standard_errors, dof),
            standard_errors,
            failures=failures,
            dof=dof,
            has_normal_values=has_normal_values,
            applied_test=applied_test,
            residuals=residuals,
        )

    def compute_critical_values(self, alpha: float) -> Floats:
        from scipy.special import stdtrit

        margins = -stdtrit(self.dof, alpha / 2) * self.standard_errors
        return margins / compute_fisher_slope(self.values) if self.has_normal_values else np.tanh(margins)


class IntersectionEvidence(PairwiseEvidence):
    """An intersection-union test: a pair is an edge only if both `first` and `second` reject.

    The values, and so the signs, are those of `first`, so `second` need only be one-sided.
    The level holds if either null hypothesis does.
    """

    def __init__(self, first: Evidence, second: Evidence) -> None:
        def compute_up_to(max_p_value: float) -> Floats:
            half_p_values = second.compute_p_values_up_to(2 * max_p_value) / 2
            one_sided_p_values = np.where(first.values * second.values > 0, half_p_values, 1 - half_p_values)
            return np.maximum(first.compute_p_values_up_to(max_p_value), one_sided_p_values)

        super().__init__(
            first.values,
            compute_up_to,
            first.standard_errors,
            failures=first.failures | second.failures,
            dof=first.dof,
            applied_test=first.applied_test,
            residuals=first.get_residuals,
        )
        self.first = first
        self.second = second

    @property
    def component_tests(self) -> list[Evidence]:
        return [self.first, self.second]

    def compute_intervals(self, alpha: float) -> Floats:
        """Return the intervals of `first`, extended towards zero as far as the one-sided bounds of `second`."""
        first_lower, first_upper = self.first.compute_intervals(alpha)
        second_lower, second_upper = self.second.compute_intervals(min(2 * alpha, 1))
        lower = np.where(self.values >= 0, np.minimum(first_lower, second_lower), first_lower)
        upper = np.where(self.values <= 0, np.maximum(first_upper, second_upper), first_upper)
        return np.array([lower, upper])


def intersect_tests(tests: list[Evidence]) -> Evidence:
    """Return the evidence that rejects where all of the one or two `tests` do."""
    return tests[0] if len(tests) == 1 else IntersectionEvidence(*tests)


def align_component_tests(evidences: list[Evidence]) -> list[list[Evidence]]:
    """Return the first component test of each of `evidences`, and, if any has two, the last of each."""
    components = [evidence.component_tests for evidence in evidences]
    aligned = [[tests[0] for tests in components]]
    if any(len(tests) > 1 for tests in components):
        aligned.append([tests[-1] for tests in components])
    return aligned


class GroupedEvidence(Evidence):
    """A batch whose replicates were tested in `groups`. Each group is their indices in the batch and their evidence."""

    def __init__(self, groups: list[tuple[Ints, Evidence]]) -> None:
        failures = {}
        for indices, evidence in groups:
            for index_in_group, reason in evidence.failures.items():
                failures[int(indices[index_in_group])] = reason
        replicate_count = sum(len(indices) for indices, _ in groups)
        _, first_evidence = min(groups, key=lambda group: group[0][0])
        super().__init__((replicate_count, first_evidence.shape[1]), failures, applied_test=first_evidence.applied_test)
        self.groups = groups

    def _gather_arrays(self, get_array: Callable[[Evidence], Any]) -> Any:
        """Concatenate `get_array` of each group's evidence along the replicate axis, in the batch's order."""
        order = np.argsort(np.concatenate([indices for indices, _ in self.groups]))
        return np.concatenate([get_array(evidence) for _, evidence in self.groups], axis=-2).take(order, axis=-2)

    @cached_property
    def values(self) -> Floats:
        return self._gather_arrays(lambda evidence: evidence.values)

    @cached_property
    def p_values(self) -> Floats:
        return self._gather_arrays(lambda evidence: evidence.p_values)

    @cached_property
    def standard_errors(self) -> Floats:
        return self._gather_arrays(lambda evidence: evidence.standard_errors)

    @cached_property
    def scores(self) -> Floats:
        return self._gather_arrays(lambda evidence: evidence.scores)

    @cached_property
    def dof(self) -> Floats:
        return self._gather_arrays(lambda evidence: np.broadcast_to(evidence.dof, evidence.shape))

    @cached_property
    def has_normal_values(self) -> Bools:
        return self._gather_arrays(lambda evidence: np.broadcast_to(evidence.has_normal_values, evidence.shape))

    @property
    def component_tests(self) -> list[Evidence]:
        group_indices = [indices for indices, _ in self.groups]
        aligned = align_component_tests([evidence for _, evidence in self.groups])
        return [GroupedEvidence(list(zip(group_indices, tests, strict=True))) for tests in aligned]

    def get_residuals(self, replicate: int) -> Floats | None:
        indices, evidence = next(group for group in self.groups if replicate in group[0])
        return evidence.get_residuals(int(np.flatnonzero(indices == replicate)[0]))

    def compute_intervals(self, alpha: float) -> Floats:
        return self._gather_arrays(lambda evidence: evidence.compute_intervals(alpha))

    def get_statistic_blocks(self, max_p_value: float) -> list[StatisticBlock]:
        return [
            (indices[indices_in_group], statistics, null)
            for indices, evidence in self.groups
            for indices_in_group, statistics, null in evidence.get_statistic_blocks(max_p_value)
        ]
