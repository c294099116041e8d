"""The default test keeps its nominal level on realistic data, and loses little power on Gaussian data."""

import level
import numpy as np
import pytest
from scipy import signal, stats
from statsmodels.regression.linear_model import OLS
from support import summarize_study

import gms_hpc
from gms_hpc.selection.networks.correlation import Partial
from gms_hpc.selection.networks.partial_auto.network import PartialAuto
from gms_hpc.selection.preprocessing.prewhitening import prewhiten_rows
from gms_hpc.selection.samples import Samples

VARIABLE_COUNT = 20
SAMPLE_SIZE = 300


def draw_shared_scale_sample(rng, covariance):
    """Draw rounded data in which ten columns share a random scale in each row."""
    data = level.draw_sample(rng, covariance, SAMPLE_SIZE, "gaussian")
    data[:, :10] *= np.where(rng.random((SAMPLE_SIZE, 1)) < 0.4, 1.5, 0.2)
    return np.round(1.5 * data)


def draw_seasonal_sample(rng, covariance):
    """Draw a moving average whose only autocorrelation is at lag 7."""
    data = level.draw_sample(rng, covariance, SAMPLE_SIZE + 7, "gaussian")
    return data[7:] + data[:-7]


def draw_regime_switching_sample(rng, covariance):
    """Draw rounded data whose scale switches between two regimes, every 25 rows on average."""
    is_volatile = np.cumsum(rng.random(SAMPLE_SIZE) < 1 / 25) % 2
    return np.round(4 * level.draw_sample(rng, covariance, SAMPLE_SIZE, "gaussian") * (1 + 2 * is_volatile[:, None]))


def draw_rare_binary_sample(rng, covariance):
    return 1.0 * (level.draw_sample(rng, covariance, SAMPLE_SIZE, "gaussian") > 1.5)


EXTRA_SAMPLERS = {
    "shared_scale": draw_shared_scale_sample,
    "seasonal": draw_seasonal_sample,
    "regime_switching": draw_regime_switching_sample,
    "rare_binary": draw_rare_binary_sample,
}
DISTRIBUTIONS = [*level.DISTRIBUTIONS, *EXTRA_SAMPLERS]


def draw_sample(rng, covariance, distribution):
    if distribution in EXTRA_SAMPLERS:
        return EXTRA_SAMPLERS[distribution](rng, covariance)
    return level.draw_sample(rng, covariance, SAMPLE_SIZE, distribution)


def simulate_error_rates(distribution, replicate_count, *, is_graph_empty):
    """Return the false discovery proportion and the TPR of BH on the default test, for each replicate."""
    rng = np.random.default_rng(12)
    if is_graph_empty:
        precisions = np.tile(np.eye(VARIABLE_COUNT), (replicate_count, 1, 1))
    else:
        precisions = np.array([level.draw_sparse_precision(rng, VARIABLE_COUNT) for _ in range(replicate_count)])
    rows = np.array([draw_sample(rng, np.linalg.inv(precision), distribution).T for precision in precisions])
    truth = precisions[:, *np.triu_indices(VARIABLE_COUNT, 1)] != 0
    p_values = PartialAuto().compute_evidence(Samples(rows)).p_values
    edges = stats.false_discovery_control(p_values, axis=1) <= 0.05
    fdp = (edges & ~truth).sum(axis=1) / np.maximum(edges.sum(axis=1), 1)
    tpr = (edges & truth).sum(axis=1) / np.maximum(truth.sum(axis=1), 1)
    return fdp, tpr


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("replicate_count", [200, pytest.param(500, marks=pytest.mark.soak)])
def test_type_one_error_on_an_empty_graph_is_at_most_nominal(distribution, replicate_count):
    fdp, _ = simulate_error_rates(distribution, replicate_count, is_graph_empty=True)
    assert stats.binomtest(int(fdp.sum()), len(fdp), 0.05, "greater").pvalue > 0.01 / len(DISTRIBUTIONS)


@pytest.mark.parametrize(
    ("distribution", "min_tpr"),
    [
        ("gaussian", 0.72),
        ("sorted_by_total", 0.72),
        ("sorted_by_column", 0.72),
        ("lognormal", 0.70),
        ("student3", 0.65),
        ("likert", 0.48),
        ("zero_inflated", 0.28),
        ("ar0.5", 0.29),
        ("clusters", 0.08),
        ("regime_switching", 0.6),
    ],
)
def test_power_and_fdr_on_a_sparse_graph(distribution, min_tpr):
    fdp, tpr = simulate_error_rates(distribution, 150, is_graph_empty=False)
    assert fdp.mean() < 0.05 * (1 - 3 / 19) + 3 * stats.sem(fdp)
    assert tpr.mean() > min_tpr - 2 * stats.sem(tpr)


def test_zero_inflated_columns_keep_the_nominal_level():
    """Their tails appear heavy, but with Tyler's weights almost no pair would be rejected."""
    rng = np.random.default_rng(1)
    rows = rng.standard_normal((1000, 3, 500)) * (rng.random((1000, 3, 500)) < 0.4)
    assert 0.03 < np.mean(PartialAuto().compute_evidence(Samples(rows)).p_values < 0.05) < 0.06


def test_gaussian_data_nearly_always_get_the_exact_test():
    samples = Samples(np.random.default_rng(0).standard_normal((400, 10, 200)))
    actual = PartialAuto().compute_evidence(samples).p_values
    expected = Partial().compute_evidence(samples).p_values
    assert (actual == expected).all(axis=1).mean() > 0.9


def test_prewhitening_and_cluster_adjustment_restore_power(tmp_path):
    study = {
        "variables": VARIABLE_COUNT,
        "degree": 3,
        "generator": {"name": "fixed_strength", "strength": 0.2},
        "models": 40,
        "replicates": 5,
        "sample_size": SAMPLE_SIZE,
        "distribution": ["gaussian", {"name": "gaussian", "serial": 0.9}, {"name": "gaussian", "cluster": 10}],
        "network": [{"name": "partial_auto", option: True, "label": option} for option in ("prewhiten", "cluster")],
        "procedure": "BH",
    }
    means = summarize_study(tmp_path, study, "distribution", "network")["mean"]
    for distribution, network in (("gaussian(serial=0.9)", "prewhiten"), ("gaussian(cluster=10)", "cluster")):
        assert means[distribution, network, "FDR"] < 0.055
        assert means[distribution, network, "TPR"] > 0.88 * means["gaussian", "cluster", "TPR"]
    assert means["gaussian(cluster=10)", "prewhiten", "FDR"] < 0.06


def test_study_and_select_agree_on_student_data_with_few_rows(tmp_path):
    """Regression test: separate implementations once gave an FDR of 0.05 in a study and 0.32 in `select`."""
    study = {
        "variables": 40,
        "density": 0.05,
        "generator": "uniform",
        "distribution": {"name": "student", "dof": 2},
        "models": 60,
        "replicates": 1,
        "sample_size": 80,
        "network": "partial_auto",
        "procedure": "BH",
    }
    false_discovery_proportions = []
    for model in range(study["models"]):
        replay = gms_hpc.replay(study, model=model)
        edges = gms_hpc.select(replay.sample).edges["selected"]
        false_discovery_proportions.append((edges & ~replay.edges["truth"]).sum() / max(edges.sum(), 1))
    select_fdr = np.mean(false_discovery_proportions)
    assert summarize_study(tmp_path, study)["mean"]["FDR"] == pytest.approx(select_fdr)
    assert select_fdr < 0.07


def test_cluster_adjustment_matches_a_regression_with_cluster_dummies():
    rng = np.random.default_rng(1)
    clusters = rng.integers(12, size=70)
    data = rng.standard_normal((70, 4)) + 5 * rng.standard_normal((12, 4))[clusters]
    expected = OLS(data[:, 0], np.column_stack([data[:, 1:], np.eye(12)[clusters]])).fit().pvalues[:3]
    actual = gms_hpc.select(np.column_stack([data, clusters]), "partial", cluster=4).edges["p_value"][:3]
    np.testing.assert_allclose(actual, expected)


def test_prewhitening_recovers_the_innovations():
    innovations = np.random.default_rng(2).standard_normal((3, 2000))
    polynomials = [[1, -0.9], [1, -1.1, 0.6], [1]]
    series = np.array([signal.lfilter([1], polynomials[i], innovations[i]) for i in range(3)])
    assert np.corrcoef(prewhiten_rows(series[None])[0], innovations).diagonal(3).min() > 0.995
