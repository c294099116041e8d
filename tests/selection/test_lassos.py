"""The lassos, their tuning and the nodewise tests, against scikit-learn and R's packages."""

import numpy as np
import pandas as pd
import pytest
from early_stop import is_same_penalty
from scipy import stats
from sklearn.covariance import GraphicalLassoCV, graphical_lasso
from sklearn.linear_model import lasso_path
from support import FILES, SMALL_STUDY, run_study, summarize_study

import gms_hpc
from gms_hpc.numerics.lasso_paths import GlassoPath
from gms_hpc.selection.procedures import tuning
from gms_hpc.selection.samples import Samples


def iterate_precisions(matrix, penalties):
    """Yield the glasso's estimate at each of `penalties`, each started from the one before."""
    path = GlassoPath(matrix[None])
    for penalty in penalties:
        path.fit_penalties(np.array([float(penalty)]))
        yield path.compute_precisions()[0]


def compute_objective(matrix, precision, penalty):
    off_diagonal = np.abs(precision).sum() - np.trace(precision)
    return np.vdot(matrix, precision) - np.linalg.slogdet(precision)[1] + penalty * off_diagonal


def fit_reference_precision(matrix, penalty):
    return graphical_lasso(matrix, penalty, tol=1e-10, enet_tol=1e-12, max_iter=2000)[1]


@pytest.mark.parametrize(("variable_count", "sample_size"), [(2, 10), (20, 100), (20, 15), (40, 300)])
def test_glasso_path_matches_scikit_learn(variable_count, sample_size):
    matrix = np.corrcoef(gms_hpc.generate(variable_count, 0.2, seed=sample_size).sample(sample_size).T)
    penalties = [1.5, 0.3, 0.1, 0.05]
    for penalty, warm_started in zip(penalties, iterate_precisions(matrix, penalties), strict=True):
        expected = fit_reference_precision(matrix, penalty)
        for actual in (warm_started, *iterate_precisions(matrix, [penalty])):
            np.testing.assert_array_equal(actual != 0, expected != 0)
            assert compute_objective(matrix, actual, penalty) == pytest.approx(
                compute_objective(matrix, expected, penalty), abs=1e-9
            )


@pytest.mark.parametrize("correlation", ["kendall", "fechner"])
def test_glasso_accepts_rank_and_sign_correlations(correlation):
    sample = gms_hpc.generate(8, 0.4).sample(200)
    signs = np.sign(sample - sample.mean(axis=0))
    taus = [[stats.kendalltau(a, b).statistic for a in sample.T] for b in sample.T]
    matrix = np.sin(np.pi / 2 * (np.array(taus) if correlation == "kendall" else signs.T @ signs / 200))
    expected = fit_reference_precision(matrix, 0.1)[np.triu_indices(8, 1)] != 0
    glasso = {"name": "glasso", "penalty": 0.1, "correlation": correlation}
    np.testing.assert_array_equal(gms_hpc.select(sample, procedure=glasso).edges["selected"], expected)


def test_glasso_accepts_spearman_correlations():
    sample = np.exp(gms_hpc.generate(8, 0.4).sample(200)).round(1)
    expected = fit_reference_precision(stats.spearmanr(sample).statistic, 0.1)[np.triu_indices(8, 1)] != 0
    glasso = {"name": "glasso", "penalty": 0.1, "correlation": "spearman"}
    np.testing.assert_array_equal(gms_hpc.select(sample, procedure=glasso).edges["selected"], expected)


@pytest.mark.parametrize("network", ["partial_desparsified", "partial_auto"])
@pytest.mark.parametrize(("variable_count", "sample_size", "strength"), [(70, 60, 0.48), (90, 90, 0.42)])
def test_desparsified_values_are_nearly_unbiased_on_a_chain(network, variable_count, sample_size, strength):
    precision = np.eye(variable_count) - strength * (np.eye(variable_count, k=1) + np.eye(variable_count, k=-1))
    rng = np.random.default_rng(0)
    samples = rng.multivariate_normal(np.zeros(variable_count), np.linalg.inv(precision), (3, sample_size))
    edge_mask = precision[np.triu_indices(variable_count, 1)] != 0
    edges = pd.concat(gms_hpc.select(sample, network).edges[edge_mask] for sample in samples)
    assert edges["value"].mean() == pytest.approx(strength, abs=0.035)
    assert ((edges["lower"] <= strength) & (strength <= edges["upper"])).mean() > 0.93


def test_ill_conditioned_fits_terminate_and_count_as_failures(tmp_path):
    study = {"variables": 12, "density": 0.1, "models": 1, "replicates": 2, "sample_size": 6}
    glasso = {"name": "glasso", "penalty": [0.3, 1e-7], "correlation": ["pearson", "kendall"]}
    summary = gms_hpc.summarize(run_study(tmp_path, study | {"procedure": ["BH", glasso], "network": "partial"}))
    rows = summary[summary["metric"] == "TPR"]
    assert list(rows["failures"]) == [0, 0, 2, 2]
    assert list(rows["mean"].isna()) == [False, False, True, True]


def test_fits_converge_on_strongly_correlated_heavy_tailed_short_samples():
    options = {"generator": "cholesky", "distribution": {"name": "student", "dof": 1}}
    samples = [
        gms_hpc.generate(31, density, seed=seed, **options).sample(12) for seed in range(8) for density in (0.2, 0.7)
    ]
    path = GlassoPath(np.array([np.corrcoef(sample.T) for sample in samples]))
    path.fit_penalties(np.full(len(samples), 0.1))
    assert path.converged.all()
    gradients = np.linalg.inv(path.compute_precisions()) - path.matrices
    edge_mask = (path.coefficients != 0) & (path.coefficients.mT != 0)
    np.testing.assert_allclose(gradients[edge_mask], -0.1 * np.sign(path.coefficients[edge_mask]), atol=1e-3)


def test_result_at_one_penalty_is_independent_of_the_other_penalties(tmp_path):
    study = SMALL_STUDY | {"variables": 15, "network": "partial"}
    alone = summarize_study(tmp_path, study | {"procedure": {"name": "glasso", "penalty": 0.1}}, "procedure")
    together = summarize_study(
        tmp_path, study | {"procedure": {"name": "glasso", "penalty": [0.05, 0.1, 0.2]}}, "procedure"
    )
    assert alone.equals(together.loc[["glasso(penalty=0.1)"]])


@pytest.mark.parametrize("name", ["band", "random"])
def test_lassos_and_nodewise_tests_match_the_r_packages(name):
    data = pd.read_csv(FILES / f"peers/{name}.csv")
    expected = pd.read_csv(FILES / f"peers/{name}_expected.csv")
    for column, gamma in (("ebic", 0.5), ("ebic_gamma0", 0)):
        selection = gms_hpc.select(data, procedure={"name": "glasso", "gamma": gamma})
        np.testing.assert_array_equal(selection.edges["selected"], expected[column] != 0)
        np.testing.assert_allclose(selection.edges["value"], expected[column], atol=1e-5)
    path = pd.read_csv(FILES / f"peers/{name}_ebic_path.csv")
    default = gms_hpc.select(data, procedure="glasso")
    assert default.penalty == pytest.approx(path["lambda"][path["ebic"].idxmin()])
    assert f"penalty {default.penalty:.4g}" in default.description
    for rule in ("or", "and"):
        selection = gms_hpc.select(data, procedure={"name": "mb", "penalty": 0.2, "rule": rule})
        np.testing.assert_array_equal(selection.edges["selected"], expected[f"mb_{rule}"] != 0)
    for test, sign in (("gfc", 1), ("desparsified", -1)):
        edges = gms_hpc.select(data, f"partial_{test}").edges
        scores = sign * np.sign(edges["value"]) * stats.norm.isf(edges["p_value"] / 2)
        np.testing.assert_allclose(scores, expected[f"{test}_z"], atol=2e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("variable_count", "sample_size", "folds"), [(6, 200, 5), (12, 53, 3), (8, 8, 2)])
def test_cross_validation_matches_scikit_learn(variable_count, sample_size, folds):
    data = gms_hpc.generate(variable_count, 0.3, generator="uniform", seed=sample_size).sample(sample_size)
    max_correlation = np.abs(np.triu(np.corrcoef(data.T), 1)).max()
    grid = np.geomspace(max_correlation, max_correlation / 100, 30)
    expected = GraphicalLassoCV(alphas=grid, cv=folds, tol=1e-7, enet_tol=1e-12, max_iter=1000).fit(stats.zscore(data))
    selection = gms_hpc.select(data, procedure={"name": "glasso", "penalty": "cv", "folds": folds})
    assert selection.penalty == pytest.approx(expected.alpha_)
    np.testing.assert_array_equal(
        selection.edges["selected"], expected.precision_[np.triu_indices(variable_count, 1)] != 0
    )


@pytest.mark.parametrize("name", ["mb", "glasso"])
@pytest.mark.parametrize("sample_size", [60, 200])
def test_stars_matches_its_definition_on_the_whole_path(name, sample_size):
    def fit_reference_graphs(data, penalties):
        if name == "glasso":
            matrix = np.corrcoef(data.T)
            return [graphical_lasso(matrix, penalty, tol=1e-8, enet_tol=1e-10)[1] != 0 for penalty in penalties]
        data = stats.zscore(data)
        edge_mask = np.zeros((len(penalties), 8, 8), bool)
        for j in range(8):
            others = np.arange(8) != j
            _, coefficients, _ = lasso_path(data[:, others], data[:, j], alphas=penalties, tol=1e-10)
            edge_mask[:, j, others] = coefficients.T != 0
        return edge_mask | edge_mask.mT

    data = gms_hpc.generate(8, 0.25, "band", "diagonal_shift").sample(sample_size)
    pair_indices = np.triu_indices(8, 1)
    grid = np.abs(np.corrcoef(data.T)[pair_indices]).max() * np.geomspace(1, 0.1, 10)
    subsamples = tuning.Stars().draw_subsamples(data.T, Samples(data.T[None]).create_rng(0, "stars"))
    assert subsamples.shape == (20, 8, {60: 48, 200: 141}[sample_size])
    frequencies = np.mean([fit_reference_graphs(subsample.T, grid) for subsample in subsamples], axis=0)[
        :, *pair_indices
    ]
    is_unstable = (4 * frequencies * (1 - frequencies)).mean(axis=1) >= 0.1
    step = max(np.argmax(np.append(is_unstable, True)) - 1, 0)
    selection = gms_hpc.select(data, procedure={"name": name, "penalty": "stars"})
    assert selection.penalty == pytest.approx(grid[step])
    assert step > 0
    np.testing.assert_array_equal(selection.edges["selected"], fit_reference_graphs(data, grid)[step][pair_indices])


@pytest.mark.parametrize(("variable_count", "sample_size", "gamma"), [(8, 500, 0.5), (12, 10, 0), (15, 40, 0.5)])
def test_early_stopping_does_not_change_the_ebic_penalty(variable_count, sample_size, gamma):
    models = [gms_hpc.generate(variable_count, 0.3, generator="cordoba", seed=seed) for seed in range(15)]
    assert all(is_same_penalty(model.sample(sample_size), gamma) for model in models)


def test_nodewise_tests_reproduce_the_error_rates_of_silggm(tmp_path):
    study = {"variables": 100, "sample_size": 50, "models": 60, "replicates": 4, "procedure": "BH"}
    study |= {
        "graph": {"name": "band", "width": 1},
        "generator": {"name": "diagonal_shift", "weight": 0.3, "floor": 0.2},
    }
    summary = summarize_study(tmp_path, study | {"network": ["partial_desparsified", "partial_gfc"]}, "network")
    expected = {"desparsified": {"FDR": 0.021, "TPR": 0.26}, "gfc": {"FDR": 0.063, "TPR": 0.38}}
    for test, metrics in expected.items():
        for metric, value in metrics.items():
            row = summary.loc[f"partial_{test}", metric]
            assert abs(row["mean"] - value) < 3 * np.hypot(row["se"], 0.004)


def test_too_few_rows_for_the_classical_test_gives_an_error_with_alternatives():
    data = gms_hpc.generate(30, 0.05, "band", "diagonal_shift").sample(25)
    with pytest.raises(gms_hpc.InputError, match=r"graph is sparse, the default test works.*glasso.* and mb"):
        gms_hpc.select(data, "partial")
    for options in ({}, {"network": "partial_gfc"}, {"procedure": "mb"}):
        assert gms_hpc.select(data, **options).edges["selected"].any()


def test_failed_fit_is_counted_once_across_levels_and_networks(tmp_path, cli):
    study = {"variables": 12, "density": 0.1, "models": 1, "replicates": 2, "sample_size": 6, "alpha": [0.01, 0.05]}
    study |= {
        "network": ["partial_gfc", "partial_desparsified"],
        "procedure": ["BH", {"name": "glasso", "penalty": 1e-7}],
    }
    path = run_study(tmp_path, study)
    assert "\n2 identifications failed" in cli("status", path)[1]
    assert cli("summarize", path)[2].startswith("2 identifications failed")
