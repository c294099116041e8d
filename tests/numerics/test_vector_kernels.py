"""Each vector kernel against NumPy or SciPy, on sizes that are no multiple of the lanes.

`make test-simd` repeats this file at both vector widths, with bounds checks.
"""

import importlib

import numba
import numpy as np
import pytest
from scipy import special, stats

from gms_hpc.numerics import kendall
from gms_hpc.numerics.factor_correlations import compute_partial_correlations, compute_pearson_correlations
from gms_hpc.numerics.polychoric_influences import compute_threshold_influences
from gms_hpc.numerics.signs import sum_sign_products
from gms_hpc.numerics.simd import operations
from gms_hpc.numerics.simd.operations import LANES_16, LANES_64, broadcast, load, store
from gms_hpc.selection.evidence import SharedNullEvidence
from gms_hpc.selection.null_distributions import NormalNull
from gms_hpc.selection.procedures.decision import MultipleTestBatch
from gms_hpc.selection.procedures.multiple import BenjaminiHochberg, Storey

COLUMN_TRANSFORMS = {
    "normal": lambda z: z,
    "huge offset": lambda z: 1e6 + z,
    "huge scale": lambda z: 1e307 * z,
    "subnormal scale": lambda z: 1e-310 * z,
    "cubed Cauchy": lambda z: np.tan(np.pi * (stats.norm.cdf(z) - 0.5)) ** 3,
    "wide lognormal": lambda z: np.exp(40 * z),
    "two tight clusters": lambda z: np.sign(z) + 1e-6 * np.roll(z, 1),
    "sorted": np.sort,
}


def compute_expected_scores(data):
    i, j = np.triu_indices(data.shape[1], 1)
    signs = np.sign(stats.rankdata(data, axis=2)[..., None] - stats.rankdata(data, axis=2)[..., None, :])
    return np.einsum("rist,rjst->rij", signs, signs)[:, i, j] / 2


@pytest.mark.parametrize("transform", COLUMN_TRANSFORMS)
@pytest.mark.parametrize("sample_sizes", [[2, 3], [15, 16, 17, 33], [40, 100, 301]])
def test_kendall_is_exact_at_any_scale_offset_or_tail(sample_sizes, transform):
    data = np.random.default_rng(1).standard_normal((3, 7, sample_sizes[-1]))
    data[1, 2:] = COLUMN_TRANSFORMS[transform](data[1, 2:])
    for n, scores in zip(sample_sizes, kendall.compute_concordance(data, sample_sizes), strict=True):
        np.testing.assert_array_equal(scores, compute_expected_scores(data[:, :, :n]))


@pytest.mark.parametrize("sample_sizes", [[64, 128, 700], [2500, 2501, 4097], [270_000]])
def test_kendall_is_exact_on_long_samples(sample_sizes):
    data = np.random.default_rng(2).standard_normal((1, 3, sample_sizes[-1]))
    data[0, 1] = np.sign(data[0, 1]) + 1e-6 * data[0, 2]
    for n, scores in zip(sample_sizes, kendall.compute_concordance(data, sample_sizes), strict=True):
        taus = [stats.kendalltau(data[0, i, :n], data[0, j, :n]).statistic for i, j in ((0, 1), (0, 2), (1, 2))]
        np.testing.assert_array_equal(scores[0], np.round(np.array(taus) * n * (n - 1) / 2))


@pytest.mark.parametrize(
    ("transform", "expected_pass_count"),
    [("normal", 1), ("huge offset", 1), ("sorted", 1), ("two tight clusters", 2)],
)
def test_kendall_sorts_only_samples_whose_keys_collide(monkeypatch, transform, expected_pass_count):
    passes = []
    compare_strings = kendall._compare_strings
    monkeypatch.setattr(kendall, "_compare_strings", lambda *args: passes.append(compare_strings(*args)) or passes[-1])
    kendall.compute_concordance(COLUMN_TRANSFORMS[transform](np.random.default_rng(3).normal(size=(4, 5, 900))), [900])
    assert len(passes) == expected_pass_count
    assert passes[-1] == 0


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("variable_count", "sample_size"), [(2, 3), (5, 63), (9, 64), (14, 131)])
def test_sign_products_match_numpy(variable_count, sample_size, has_zeros):
    data = np.random.default_rng(4).standard_normal((3, variable_count, sample_size + 2 * has_zeros))
    if has_zeros:
        data[1, 0, : sample_size - 1] -= data[1, 0, : sample_size - 1].mean()
        data[1, 0, sample_size - 1] = 0
    centered = data[:, :, :sample_size] - data[:, :, :sample_size].mean(axis=2, keepdims=True)
    signs = np.sign(centered.round(13))
    i, j = np.triu_indices(variable_count, 1)
    sums = np.full((2, 3, len(i)), np.nan)
    assert sum_sign_products(data, sample_size, sums) != has_zeros
    np.testing.assert_array_equal(sums, [(signs @ signs.mT)[:, i, j], (abs(signs) @ abs(signs).mT)[:, i, j]])


@pytest.mark.parametrize("variable_count", [2, 3, 7, 13, 40, 41])
def test_correlations_match_numpy_and_do_not_depend_on_the_lane(variable_count):
    rng = np.random.default_rng(5)
    *roots, mixing = np.linalg.cholesky(stats.wishart.rvs(60, np.eye(variable_count), size=12, random_state=rng))
    roots = np.array(roots)
    i, j = np.triu_indices(variable_count, 1)

    def scale_pairs(matrices):
        return matrices[:, i, j] / np.sqrt(matrices[:, i, i] * matrices[:, j, j])

    scatters = mixing @ roots @ roots.mT @ mixing.T
    for compute, matrix, expected in (
        (compute_pearson_correlations, mixing, scale_pairs(scatters)),
        (compute_partial_correlations, np.linalg.inv(mixing), -scale_pairs(np.linalg.inv(scatters))),
    ):
        actual = compute(roots, matrix)
        np.testing.assert_allclose(actual, expected, atol=1e-10)
        np.testing.assert_array_equal(compute(roots[6:7], matrix), actual[6:7])


@pytest.mark.parametrize("pair_count", [1, 3, 10, 21, 190])
def test_rejection_counts_match_scipy(pair_count):
    rng = np.random.default_rng(pair_count)
    truth = rng.random(pair_count) < 0.4
    z_scores = rng.standard_normal((9, pair_count)) + 3 * truth
    z_scores[0] = 9
    p_values = 2 * stats.norm.sf(abs(z_scores))
    batch = MultipleTestBatch([BenjaminiHochberg(), Storey()], [0.05])
    counts = batch.count_rejections(SharedNullEvidence(z_scores, NormalNull(1)), truth, 0)
    adjusted = stats.false_discovery_control(p_values, axis=1)
    null_fractions = 2 * ((p_values > 0.5).sum(axis=1, keepdims=True) + 1) / pair_count
    for rule, edges in enumerate([adjusted <= 0.05, (adjusted * null_fractions <= 0.05) & (p_values <= 0.5)]):
        np.testing.assert_array_equal(counts[:, :, rule], [edges.sum(axis=1), (edges & truth).sum(axis=1)])


@pytest.mark.parametrize("term_count", [1, LANES_64, 2 * LANES_64 + 1])
def test_threshold_influences_match_scipys_hermite_polynomials(term_count):
    rng = np.random.default_rng(8)
    row_count, batch_count = 53, 7
    scores = np.array([rng.integers(0, 4, row_count), rng.standard_normal(row_count)], float)
    orders = np.argsort(scores).astype(np.uint32)
    thresholds = stats.norm.ppf(np.arange(row_count + 1) / row_count)
    batch_indices = rng.permutation(row_count) % batch_count
    degrees = np.arange(1, term_count + 1)[:, None]
    polynomials = special.eval_hermitenorm(degrees, thresholds[1:-1]) / np.sqrt(special.factorial(degrees))
    actual = compute_threshold_influences(scores, orders, thresholds, batch_indices, batch_count, term_count)
    for column, order, influences in zip(scores, orders, actual, strict=True):
        row_terms = np.cumulative_sum(np.diff(column[order]) * polynomials, axis=1, include_initial=True)
        centered_terms = row_terms - row_terms.mean(axis=1, keepdims=True)
        np.testing.assert_allclose(influences, centered_terms @ np.eye(batch_count)[batch_indices[order]], atol=1e-10)


def apply_every_operation(floats, words, keys):
    first, second = load(floats, (0,)), load(floats, (1,))
    store(floats, (2,), operations.where(first >= second, operations.sqrt(abs(first)), 2.0) / (1 - second))
    bits = operations.count_bits(~load(words, (1,)) ^ load(words, (2,)) | broadcast(words[0]))
    mask = load(keys, (0,)) > load(keys, (1,))
    store(keys, (0,), operations.shift_in_mask(load(keys, (1,)) & np.int16(-2), mask))
    return operations.sum_lanes(bits), operations.pack_mask(mask)


def test_compiled_operations_match_their_numpy_definitions():
    importlib.import_module("gms_hpc.numerics.simd.lowering")
    rng = np.random.default_rng(6)
    expected = [
        rng.standard_normal((3, LANES_64)),
        rng.integers(0, 2**64, LANES_64 + 2, np.uint64),
        rng.integers(-(2**15), 2**15, LANES_16 + 1, np.int16),
    ]
    actual = [array.copy() for array in expected]
    assert numba.njit(apply_every_operation)(*actual) == apply_every_operation(*expected)
    np.testing.assert_equal(actual, expected)


def test_the_bounds_check_covers_the_last_lane():
    importlib.import_module("gms_hpc.numerics.simd.lowering")
    sum_vector = numba.njit(boundscheck=True)(lambda array, row, start: operations.sum_lanes(load(array, (row, start))))
    array = np.ones((2, LANES_64 + 1), np.int64)
    assert sum_vector(array, 1, 1) == LANES_64
    for index in (0, 2), (2, 0), (1, -1):
        with pytest.raises(IndexError):
            sum_vector(array, *index)
