"""The distributions of samples, against their closed forms."""

import numpy as np
import pytest
from scipy import stats
from support import SMALL_STUDY, run_study

import gms_hpc
from gms_hpc.models.distributions.base import Gaussian
from gms_hpc.models.distributions.heavy_tailed import Student
from gms_hpc.models.distributions.margins import apply_margins
from gms_hpc.models.distributions.sampling import SampleRequest, SampleSource
from gms_hpc.numerics.ziggurat import draw_standard_gamma, draw_standard_normal


def generate_model(density=1, **options):
    """Return the model of these tests, or its like at another `density`, with these options of the distribution."""
    return gms_hpc.generate(4, density, generator="uniform", seed=3, distribution={"name": "gaussian"} | options)


def draw_sample(n=20_000, density=1, **options):
    return generate_model(density, **options).sample(n)


def draw_scatter_first(n, replicate_count):
    """Return the `Samples` of each batch of Gaussian samples of `n` rows whose scatter matrix is drawn first."""

    def create_rng(name):
        return np.random.default_rng(list(name.encode()))

    request = SampleRequest(
        streams=create_rng,
        cholesky_factor=np.linalg.cholesky(generate_model().matrix),
        replicate_count=replicate_count,
        sample_sizes={SampleSource(is_conditional=True, scatter_first=True): [n]},
        sample_sizes_with_rows=[n],
        replicates=range(replicate_count),
    )
    return [batch.nested_samples[0] for batch in Gaussian().draw_samples(request)]


@pytest.mark.parametrize("n", [3, 5, 30])
def test_bartlett_roots_have_the_wishart_moments(n):
    roots = np.concatenate([samples.scatter_root for samples in draw_scatter_first(n, 40_000)])
    scatters = roots @ roots.mT
    np.testing.assert_allclose(scatters.mean(axis=0) / (n - 1), np.eye(4), atol=0.02)
    np.testing.assert_allclose(scatters.var(axis=0) / (n - 1), 1 + np.eye(4), rtol=0.06)


@pytest.mark.parametrize("n", [2, 4, 5, 9])
def test_rows_built_from_a_scatter_have_it_and_are_independent_gaussians(n):
    batches = draw_scatter_first(n, 20_000)
    rows = np.concatenate([samples.rows for samples in batches])
    deviations = rows - rows.mean(axis=2, keepdims=True)
    scatters = np.concatenate([samples.scatter for samples in batches])
    np.testing.assert_allclose(deviations @ deviations.mT, scatters, rtol=1e-4, atol=1e-6)
    whitened = (np.linalg.cholesky(generate_model().matrix).T @ rows).reshape(len(rows), -1)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(4 * n), atol=0.04)
    assert stats.kstest((whitened**2).sum(axis=1), stats.chi2(4 * n).cdf).pvalue > 0.001
    assert stats.kstest(whitened[:, -1], stats.norm.cdf).pvalue > 0.001


@pytest.mark.parametrize("bit_generator", [np.random.SFC64, np.random.PCG64])
def test_normals_and_the_generator_state_equal_numpys(bit_generator):
    actual_rng = np.random.Generator(bit_generator(3))
    expected_rng = np.random.Generator(bit_generator(3))
    for shape in ((0,), (1000, 2000), (7,)):
        np.testing.assert_allclose(
            draw_standard_normal(actual_rng, shape), expected_rng.standard_normal(shape), rtol=1e-12
        )
        assert actual_rng.random() == expected_rng.random()


def test_heavy_tailed_rows_have_their_distributions():
    student_rows = draw_sample(density=0, name="student", dof=3)
    assert stats.kstest((student_rows**2).mean(axis=1), stats.f(4, 3).cdf).pvalue > 0.01
    mixture_rows = draw_sample(density=0, name="mixture", share=0.3, dof=5)
    student = stats.t(5, scale=np.sqrt(3 / 5))
    assert stats.kstest(mixture_rows[:, 0], lambda x: 0.7 * stats.norm.cdf(x) + 0.3 * student.cdf(x)).pvalue > 0.01


@pytest.mark.parametrize("options", [{}, {"name": "student", "dof": 2}, {"name": "mixture", "share": 0.5}])
def test_margins_are_as_named_and_keep_the_ranks(options):
    latent = draw_sample(**options)
    for margins, cdf in (("lognormal", stats.lognorm(1).cdf), ("exponential", stats.expon.cdf)):
        rows = draw_sample(margins=margins, **options)
        assert stats.kstest(rows[:, 1], cdf).pvalue > 0.001
        np.testing.assert_array_equal(rows.argsort(axis=0), latent.argsort(axis=0))
    expected_fractions = np.diff(stats.norm.cdf([-np.inf, -0.3, 0.5, 1.1, 1.7, np.inf]))
    categories = draw_sample(margins="likert", **options)[:, 0].astype(int)
    np.testing.assert_allclose(np.bincount(categories)[1:] / 20_000, expected_fractions, atol=0.01)
    assert draw_sample(margins="binary", **options).mean() == pytest.approx(0.15, abs=0.01)
    assert (draw_sample(margins="zero_inflated", **options) == 0).mean() == pytest.approx(0.6, abs=0.015)


def compute_autocorrelation(rows, lag):
    return np.corrcoef(rows[lag:, 0], rows[:-lag, 0])[0, 1]


def test_dependent_rows_keep_the_covariance():
    serial_rows = draw_sample(100_000, serial=0.6)
    clustered_rows = draw_sample(100_000, cluster=4)
    random_walk_steps = np.diff(draw_sample(100_000, serial=1), axis=0)
    for rows in (serial_rows, clustered_rows, random_walk_steps):
        np.testing.assert_allclose(np.linalg.inv(np.cov(rows.T)), generate_model().matrix, atol=0.025)
    assert [compute_autocorrelation(serial_rows, lag) for lag in (1, 2)] == pytest.approx([0.6, 0.36], abs=0.015)
    cluster_correlations = np.corrcoef(clustered_rows[:, 0].reshape(-1, 8).T)
    np.testing.assert_allclose(cluster_correlations, (np.kron(np.eye(2), np.ones((4, 4))) + np.eye(8)) / 2, atol=0.03)
    serial_cluster_correlations = np.corrcoef(draw_sample(100_000, serial=0.6, cluster=4)[:, 0].reshape(-1, 8).T)
    assert serial_cluster_correlations[[0, 0, 3], [1, 2, 4]] == pytest.approx([0.8, 0.68, 0], abs=0.03)


def test_a_function_is_a_distribution_with_the_same_options():
    def draw_uniform_rows(covariance, n, rng):
        return rng.uniform(-(3**0.5), 3**0.5, (n, len(covariance))) @ np.linalg.cholesky(covariance).T

    rows = draw_sample(50_000, name=draw_uniform_rows, serial=0.5)
    np.testing.assert_allclose(np.linalg.inv(np.cov(rows.T)), generate_model().matrix, atol=0.03)
    assert compute_autocorrelation(rows, 1) == pytest.approx(0.5, abs=0.02)


def test_a_constant_column_is_a_counted_failure(tmp_path):
    study = SMALL_STUDY | {"density": 0, "models": 100, "sample_size": 20, "network": ["pearson", "fechner", "kendall"]}
    table = gms_hpc.summarize(run_study(tmp_path, study | {"distribution": {"name": "gaussian", "margins": "binary"}}))
    failure_probability = 1 - (1 - stats.norm.cdf(1.04) ** 20) ** 6
    assert table["failures"].nunique() == 1
    assert stats.binomtest(table["failures"][0], 1000, failure_probability).pvalue > 0.01


def test_ties_reach_kendalls_test_in_a_study(tmp_path):
    study = SMALL_STUDY | {"density": 0, "models": 100, "sample_size": 200, "network": "kendall", "procedure": "SI"}
    path = run_study(tmp_path, study | {"distribution": {"name": "gaussian", "margins": "binary"}})
    assert gms_hpc.summarize(path, where={"metric": "TNR"})["mean"].item() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("dof", [1, 2.5, 30])
def test_tabulated_margins_equal_scipys(dof):
    values = np.r_[stats.t.rvs(dof, size=20_000, random_state=0), 0, -16, 16, 16 - 1e-15]
    actual = apply_margins(values, "exponential", Student(dof=dof).to_normal_scores)
    np.testing.assert_allclose(actual, -stats.t.logsf(values, dof), rtol=1e-8, atol=1e-15)


@pytest.mark.parametrize("shapes", [[149.5, 20, 1.5], [2, 1, 0.5], []])
def test_gamma_numbers_are_numpys(shapes):
    actual_rng, expected_rng = (np.random.Generator(np.random.SFC64(3)) for _ in range(2))
    actual = draw_standard_gamma(actual_rng, np.array(shapes, float), 20_000)
    np.testing.assert_allclose(actual, expected_rng.standard_gamma(shapes, (20_000, len(shapes))), rtol=1e-9)
    assert actual_rng.random() == expected_rng.random()
