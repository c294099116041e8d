"""A batch of samples, with the cached statistics that networks and procedures share."""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints, Rng
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.linalg import extract_scaled_pairs, solve_lower_triangular
from gms_hpc.numerics.simd.operations import HAS_AVX512
from gms_hpc.tabular.dataset import Design

DEFAULT_DESIGN = Design()
# A standardized column is collinear with others if its residual on them has no larger standard deviation.
_COLLINEARITY_TOLERANCE = 2e-7
_MIN_RANKED_STRATUM_SIZE = 20
# Up to these sizes BLAS's general matrix product is faster than its symmetric one, but only with AVX-512.
_MAX_SMALL_VARIABLE_COUNT = 32 if HAS_AVX512 else 0
_MAX_SMALL_SAMPLE_SIZE = 4096
_RNG_KEY_ROW_COUNT = 256

# Maps the index of each replicate that has no result to the reason.
Failures = dict[int, str]


def build_failures(failure_mask: Bools, reason: str) -> Failures:
    """Map each replicate in `failure_mask` to `reason`."""
    return dict.fromkeys(failure_mask.nonzero()[0].tolist(), reason)


class Samples:
    """A batch of samples of one size. A user's dataset is a batch of one.

    This class assumes nothing about the rows. A distribution that knows more returns a subclass that computes the
    same quantities faster or more accurately.

    Parameters
    ----------
    rows
        The data, (replicate, variable, observation). It is None only in a subclass that overrides the property `rows`.
    is_untied
        Whether no column can hold a value twice. False means that one may.
    design
        The rows' clusters, covariates and breaks, and whether values may be missing.
    failures
        The reason for each sample that could not be drawn.
    is_prewhitened
        Whether each column's autoregression has been removed.
    shape
        The numbers of replicates, variables and observations, if they are not `rows.shape`.
    """

    def __init__(
        self,
        rows: Floats | None,
        is_untied: bool = False,
        design: Design = DEFAULT_DESIGN,
        *,
        failures: Failures | None = None,
        is_prewhitened: bool = False,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        self._rows = rows
        self.is_untied = is_untied
        self.design = design
        self.failures = failures or {}
        self.is_prewhitened = is_prewhitened
        dimensions: tuple[int, ...] = shape or self.rows.shape
        self.replicate_count, self.variable_count, self.sample_size = dimensions

    @property
    def rows(self) -> Floats:
        """The data, (replicate, variable, observation)."""
        assert self._rows is not None, "a subclass that passes rows=None must override `rows`"
        return self._rows

    @cached_property
    def scaled_rows(self) -> Floats:
        """The rows, contiguous and of about unit scale.

        If the samples are a prefix of longer ones, the last axis may be longer than `sample_size`.
        """
        return standardize_columns(self.rows)

    @cached_property
    def scatter(self) -> Floats:
        """The centered scatter matrices of `scaled_rows`, (replicate, variable, variable)."""
        return compute_gram(self.scaled_rows)

    @cached_property
    def correlations(self) -> Floats:
        """The Pearson correlation matrices. A constant column has correlation 0 with the others."""
        return _convert_to_correlations(np.ascontiguousarray(self.scatter))

    @property
    def standard_deviations(self) -> Floats:
        """The standard deviations (replicate, variable), with divisor n."""
        return self.rows.std(axis=2)

    @property
    def noise(self) -> Floats:
        """The centered rows in the best-conditioned coordinates available, for affine equivariant estimators."""
        return self.scaled_rows

    @property
    def unmixing_matrix(self) -> Floats:
        """The matrix that maps the centered `scaled_rows` to `noise`."""
        return np.eye(self.variable_count)

    @cached_property
    def scatter_root(self) -> Floats:
        """The lower triangular matrices A for which AAᵀ is the scatter matrix of `noise`."""
        return compute_scatter_root(self.noise)

    @cached_property
    def whitened_rows(self) -> Floats:
        """The inverse of `scatter_root` times `noise`. Its scatter matrix is the identity."""
        return whiten_rows(self.noise, self.scatter_root)

    @cached_property
    def whitening(self) -> Floats:
        """The matrices W that map the centered `scaled_rows` to `whitened_rows`. WᵀW inverts `scatter`."""
        return solve_lower_triangular(self.scatter_root, self.unmixing_matrix[None])

    def compute_pair_correlations(self) -> Floats:
        """Return the Pearson correlations, (replicate, pair)."""
        return extract_scaled_pairs(self.scatter, 1.0)

    def find_collinear(self) -> Bools:
        """Return a mask of the replicates in which a column is a linear function of others."""
        min_residual_norms = np.abs(self.scatter_root.diagonal(axis1=1, axis2=2)).min(axis=1)
        return ~(min_residual_norms > _COLLINEARITY_TOLERANCE * self.sample_size**0.5)  # NaN counts as collinear.

    def find_unusable(self) -> Failures:
        """Return the replicates that could not be drawn, or have a constant column or a value that is not finite."""
        with np.errstate(invalid="ignore"):
            if self.design.has_missing:
                ranges = np.fmax.reduce(self.rows, axis=2) - np.fmin.reduce(self.rows, axis=2)
            else:
                ranges = np.ptp(self.rows, axis=2)
        constant_failures = build_failures((ranges == 0).any(axis=1), "a column is constant")
        nonfinite_failures = build_failures(~np.isfinite(ranges).all(axis=1), "a value is not finite")
        return constant_failures | nonfinite_failures | self.failures

    def create_rng(self, replicate: int, name: str) -> Rng:
        """Return a generator seeded by `name` and by the signs of the first differences of `replicate`.

        The same sample therefore gets the same random numbers in a study and in `select`, in any units.
        """
        first_rows = self.rows[replicate, :, :_RNG_KEY_ROW_COUNT]
        key = name.encode() + np.packbits(first_rows[:, 1:] > first_rows[:, :-1]).tobytes()
        return np.random.default_rng(np.frombuffer(hashlib.blake2b(key, digest_size=16).digest(), "<u4"))

    def get_replicate(self, replicate: int) -> Samples:
        """Return the sample at index `replicate` as a batch of one."""
        return self.get_subset([replicate])

    def get_subset(self, replicates: list[int]) -> Samples:
        """Return the samples at the indices `replicates`, with the same optimized subclass as this batch."""
        return self.take_replicates(replicates)

    def take_replicates(self, replicates: Bools | Ints | list[int]) -> Samples:
        """Copy the rows of `replicates`, a mask or indices, into a batch without a distribution's optimizations."""
        return Samples(self.rows[replicates], self.is_untied, self.design)

    def replace_rows(self, rows: Floats, design: Design | None = None, *, is_prewhitened: bool = False) -> Samples:
        """Return the output of a preprocessing step: new `rows`, optionally a new `design`, and the same failures."""
        return Samples(rows, design=design or self.design, failures=dict(self.failures), is_prewhitened=is_prewhitened)

    def replace_design(self, design: Design) -> Samples:
        """Return the same rows and failures with another `design`, without a distribution's optimizations."""
        return Samples(self.rows, self.is_untied, design, failures=dict(self.failures))

    @property
    def unmixed(self) -> Samples:
        """The samples before adjustment and prewhitening, which mix rows. Ranks and ties are defined on these."""
        return self

    @property
    def adjusted_clusters(self) -> Ints | None:
        """Each row's cluster if preprocessing has removed the cluster means, and otherwise None."""
        return None if self.unmixed is self else self.design.clusters

    def get_strata(self, min_row_count: int) -> list[Ints | slice]:
        """Return the row indices of `unmixed` for each group whose mean preprocessing removes.

        Without such groups of at least `min_row_count` rows, all rows form one stratum.
        """
        strata = None if self.unmixed is self else self.unmixed.design.find_strata(min_row_count)
        return [*strata] if strata else [slice(None)]

    def transform_to_scores(self, compute_scores: Callable[[Floats], Floats]) -> Samples:
        """Apply the rank transform `compute_scores` to each stratum of `unmixed`, and preprocess the scores again.

        Pooled ranks of groups with distant means would distort each group.
        """
        rows = self.unmixed.rows
        scores = np.empty(rows.shape)
        for stratum in self.get_strata(_MIN_RANKED_STRATUM_SIZE):
            scores[:, :, stratum] = compute_scores(rows[:, :, stratum])
        return self.preprocess_rows(scores)

    def preprocess_rows(self, rows: Floats) -> Samples:
        """Apply the steps that led from `unmixed` to these samples to other `rows`, such as its ranks."""
        return Samples(rows)


class CorrelationMatrixSample(Samples):
    """One sample of which only the matrix `correlations` and `sample_size` are known. It has no rows."""

    def __init__(self, correlations: Floats, sample_size: int) -> None:
        variable_count = len(correlations)
        super().__init__(np.empty((1, variable_count, 0)), shape=(1, variable_count, sample_size))
        self._correlation_matrix = correlations

    @cached_property
    def scatter(self) -> Floats:
        return self.sample_size * self._correlation_matrix[None]

    @cached_property
    def scatter_root(self) -> Floats:
        return np.linalg.cholesky(self.scatter)

    def find_unusable(self) -> Failures:
        return {}


def standardize_columns(data: Floats) -> Floats:
    """Return a copy of `data` with mean 0 and variance 1 along the last axis.

    A value that equals the mean up to rounding becomes exactly 0.
    """
    standardized = np.array(data, float, order="C")
    _standardize_in_place(standardized.reshape(-1, standardized.shape[-1]))
    return standardized


@kernel("void(f8[:, ::1])", reorder_sums=True)
def _standardize_in_place(columns: Floats) -> None:
    """Give each of `columns`, (column, observation), mean 0 and variance 1. A constant one becomes 0."""
    sample_size = columns.shape[1]
    for index in range(len(columns)):
        column = columns[index]
        max_magnitude = 0.0
        for t in range(sample_size):
            max_magnitude = max(max_magnitude, abs(column[t]))
        # A power of two scales without rounding, and keeps the squares from overflowing.
        scale = math.ldexp(1.0, -max(math.frexp(max_magnitude)[1], -1000))
        mean = 0.0
        for _ in range(3):  # The last pass removes the first mean's rounding error.
            total = 0.0
            for t in range(sample_size):
                column[t] = column[t] * scale - mean
                total += column[t]
            scale = 1.0
            mean = total / sample_size
        sum_of_squares = 0.0
        for t in range(sample_size):
            column[t] *= abs(column[t]) > 2.0**-52
            sum_of_squares += column[t] * column[t]
        scale = np.sqrt(sample_size / sum_of_squares) if sum_of_squares else 0.0
        for t in range(sample_size):
            column[t] *= scale


@kernel("f8[:, :, ::1](f8[:, :, ::1])")
def _convert_to_correlations(scatters: Floats) -> Floats:
    """Scale each of `scatters` to a unit diagonal. A variable with no variance gets correlations of 0."""
    replicate_count, variable_count, _ = scatters.shape
    matrices = np.empty(scatters.shape)
    scales = np.empty(variable_count)
    for replicate in range(replicate_count):
        for i in range(variable_count):
            scales[i] = 1 / np.sqrt(scatters[replicate, i, i]) if scatters[replicate, i, i] else 0.0
        for i in range(variable_count):
            for j in range(variable_count):
                matrices[replicate, i, j] = scatters[replicate, i, j] * (scales[i] * scales[j])
            matrices[replicate, i, i] = 1.0
    return matrices


def center_columns(data: Floats) -> Floats:
    """Return `data` minus its means along the last axis."""
    return data - data.mean(axis=-1, keepdims=True)


def compute_gram(data: Floats) -> Floats:
    """Return XXᵀ for each matrix X in `data`, (..., variable, observation)."""
    # Given one array twice, NumPy calls BLAS's symmetric product, which is slower for small matrices.
    is_small = data.shape[-2] <= _MAX_SMALL_VARIABLE_COUNT and data.shape[-1] <= _MAX_SMALL_SAMPLE_SIZE
    return data @ (data.copy() if is_small else data).mT


def compute_scatter_root(centered_rows: Floats) -> Floats:
    """Return the Cholesky factors of the scatter matrices of `centered_rows`, (replicate, variable, observation)."""
    try:
        return np.linalg.cholesky(compute_gram(centered_rows))
    except np.linalg.LinAlgError:
        if len(centered_rows) > 1:  # One by one, so that no sample's bits depend on its batch.
            return np.concatenate([compute_scatter_root(sample[None]) for sample in centered_rows])
        # With n near N or a huge outlier, the product can round to a singular matrix. QR does not form it.
        return np.ascontiguousarray(np.asarray(np.linalg.qr(centered_rows.mT, mode="r")).mT)


def whiten_rows(centered_rows: Floats, scatter_roots: Floats) -> Floats:
    """Multiply `centered_rows` by the inverses of their `scatter_roots`, so that each scatter matrix is I."""
    return solve_lower_triangular(scatter_roots, np.eye(scatter_roots.shape[1])[None]) @ centered_rows
