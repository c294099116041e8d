"""The metrics on request, against scikit-learn and their closed forms on replayed samples."""

import time

import numpy as np
import pytest
from sklearn.covariance import graphical_lasso
from sklearn.metrics import average_precision_score, roc_auc_score
from support import run_study

import gms_hpc
from gms_hpc.metrics.ranking import compute_ranking_areas

STUDY = {"variables": 7, "density": 0.4, "generator": "uniform", "models": 1, "sample_size": 40, "replicates": 3}
UPPER_TRIANGLE = np.triu_indices(7, 1)


def run_and_replay(tmp_path, study, metrics):
    actual = gms_hpc.load(run_study(tmp_path, study | {"metrics": metrics}, overwrite=True)).metrics.sel(metric=metrics)
    return actual.squeeze().values, [gms_hpc.replay(study, replicate=replicate) for replicate in range(3)]


def compute_mean_areas(replays, ranking):
    scores = (roc_auc_score, average_precision_score)
    return [
        np.mean([score(replay.adjacency[UPPER_TRIANGLE], ranking(replay)) for replay in replays]) for score in scores
    ]


@pytest.mark.parametrize("distinct_count", [1, 2, 5, 10**6])
def test_the_areas_equal_scikit_learns_with_ties(distinct_count):
    rng = np.random.default_rng(distinct_count)
    truth, rankings = rng.random(60) < 0.3, rng.integers(distinct_count, size=(20, 60)) * 1.0
    expected = [[score(truth, ranking) for ranking in rankings] for score in (roc_auc_score, average_precision_score)]
    np.testing.assert_allclose(compute_ranking_areas(rankings, truth), expected)
    assert np.isnan(compute_ranking_areas(rankings, np.zeros(60, bool))).all()


@pytest.mark.parametrize("network", ["partial", "fechner", "partial_auto"])
def test_a_test_ranks_by_its_p_values(tmp_path, network):
    study = STUDY | {"network": network, "procedure": "BH", "distribution": {"name": "student", "dof": 3}}
    actual, replays = run_and_replay(tmp_path, study, ["AUC", "AP"])
    np.testing.assert_allclose(
        actual, compute_mean_areas(replays, lambda replay: -gms_hpc.select(replay.sample, network).edges["p_value"])
    )


def test_a_lasso_ranks_by_its_path_and_estimates_k_in_the_samples_units(tmp_path):
    def fit(sample, penalty):
        return graphical_lasso(np.corrcoef(sample.T), penalty, tol=1e-10, enet_tol=1e-12, max_iter=500)[1]

    def count_entries(replay):
        grid = np.abs(np.corrcoef(replay.sample.T)[UPPER_TRIANGLE]).max() * np.geomspace(1, 0.001, 91)
        return sum(fit(replay.sample, penalty)[UPPER_TRIANGLE] != 0 for penalty in grid[1:])

    study = STUDY | {"network": "partial", "procedure": "glasso"}
    actual, replays = run_and_replay(tmp_path, study, ["AUC", "AP", "frobenius", "KL", "penalty"])
    expected = []
    for replay in replays:
        penalty, scales = gms_hpc.select(replay.sample, procedure="glasso").penalty, replay.sample.std(axis=0)
        estimate = fit(replay.sample, penalty) / np.outer(scales, scales)
        ratio = estimate @ np.linalg.inv(replay.matrix)
        divergence = (np.trace(ratio) - np.linalg.slogdet(ratio)[1] - 7) / 2
        expected.append([np.linalg.norm(estimate - replay.matrix), divergence, penalty])
    np.testing.assert_allclose(
        actual, [*compute_mean_areas(replays, count_entries), *np.mean(expected, axis=0)], rtol=1e-5
    )


def test_a_sweep_of_graphs_ranks_by_its_votes(tmp_path):
    sweep = {"name": lambda sample, cut: np.abs(np.corrcoef(sample.T)) > cut, "sweep": {"cut": [0.1, 0.2, 0.4]}}
    actual, replays = run_and_replay(tmp_path, STUDY | {"network": "pearson", "procedure": sweep}, ["AUC", "AP"])
    np.testing.assert_allclose(
        actual, [compute_mean_areas(replays, lambda replay: replay.edges.iloc[:, 3:].sum(axis=1))] * 3
    )


def test_an_estimate_that_is_sometimes_not_positive_definite_has_an_infinite_kl(tmp_path, cli):
    def estimate_unreliably(sample):
        precision = np.linalg.inv(np.cov(sample.T))
        precision[0, 1] = precision[1, 0] = 1e6 if sample[0, 0] > 1 else precision[0, 1]
        return precision

    study = STUDY | {
        "network": "partial",
        "procedure": [{"name": estimate_unreliably, "label": "Ours"}, "glasso"],
        "models": 12,
    }
    path = run_study(tmp_path, study | {"metrics": ["KL"], "density": [0.4, 0.5]})
    assert 0 < np.isinf(gms_hpc.load(path).metrics.sel(metric="KL", procedure="Ours")).mean() < 1
    table = gms_hpc.summarize(path).query("metric == 'KL'")
    assert list(np.isinf(table["mean"])) == list(table["se"].isna()) == [True, False] * 2
    plugin_row, glasso = cli("summarize", path, "--rows", "method", "--metrics", "KL")[1].splitlines()[2:4]
    assert (plugin_row.count("∞"), plugin_row.count("**"), glasso.count("**")) == (2, 0, 4)
    assert cli("plot", path, "-o", "figures", "--metrics", "KL")[0] == cli("report", path, "-o", "r.html")[0] == 0


def test_a_sweep_of_estimates_ranks_as_well_as_its_finest_value(tmp_path):
    def threshold_covariance(sample, cut):
        covariance = np.cov(sample.T)
        return covariance * (np.abs(np.corrcoef(sample.T)) > cut)

    sweep = {"name": threshold_covariance, "sweep": {"cut": [0, 0.2, 0.4]}, "label": "Ours"}
    actual, replays = run_and_replay(tmp_path, STUDY | {"network": "pearson", "procedure": sweep}, ["AUC", "AP", "KL"])
    assert list(replays[0].edges)[3:] == ["Ours(cut=0)", "Ours(cut=0.2)", "Ours(cut=0.4)"]
    np.testing.assert_allclose(
        actual[:, :2],
        [compute_mean_areas(replays, lambda replay: np.abs(np.corrcoef(replay.sample.T))[UPPER_TRIANGLE])] * 3,
    )
    ratios = [np.linalg.solve(np.cov(replay.sample.T), replay.matrix) for replay in replays]
    assert actual[0, 2] == pytest.approx(np.mean([(np.trace(r) - np.linalg.slogdet(r)[1] - 7) / 2 for r in ratios]))


def test_what_does_not_apply_has_no_row_and_asking_changes_no_other_number(tmp_path):
    def fit_slowly(sample):
        time.sleep(0.01)
        return np.eye(7) > 0

    study = STUDY | {"network": "partial", "procedure": ["BH", "storey", {"name": "mb", "penalty": 0.2}, fit_slowly]}
    base_table = gms_hpc.summarize(run_study(tmp_path, study))
    table = gms_hpc.summarize(run_study(tmp_path, study | {"metrics": ["auc", "KL", "seconds"]}, "more.h5"))
    extra_mask = ~table["metric"].isin(base_table["metric"])
    assert table[~extra_mask].reset_index(drop=True).equals(base_table)
    assert table[extra_mask].groupby("procedure", sort=False)["metric"].agg(list).tolist() == [
        ["AUC", "seconds"]
    ] * 3 + [["seconds"]]
    assert table["mean"].iloc[-1] >= 0.01


@pytest.mark.parametrize("name", ["glasso", "mb"])
@pytest.mark.parametrize(
    "model",
    [
        {"variables": 50, "density": 0.1, "generator": "uniform", "sample_size": 700},
        {"variables": 20, "density": 0.1, "sample_size": 20_000},
        {"variables": 16, "density": 0.4, "generator": "cordoba", "sample_size": 40},
        {"variables": 14, "degree": 2, "graph": "band", "generator": "diagonal_shift", "sample_size": 10},
    ],
    ids=["uniform", "a large sample", "dense", "more variables than rows"],
)
def test_a_lassos_auc_is_that_of_a_long_sweep(tmp_path, name, model):
    study = model | {"models": 1, "replicates": 1, "network": "partial", "procedure": {"name": name, "penalty": 0.2}}
    replay = gms_hpc.replay(study)
    largest = np.abs(np.triu(np.corrcoef(replay.sample.T), 1)).max()
    sweep = {"name": name, "sweep": {"penalty": largest * np.geomspace(1, 0.001, 100)}}
    votes = gms_hpc.replay(study | {"procedure": sweep}).edges.iloc[:, 3:].sum(axis=1)
    actual = gms_hpc.summarize(run_study(tmp_path, study | {"metrics": "AUC"}), where={"metric": "AUC"})["mean"].item()
    assert actual == pytest.approx(roc_auc_score(replay.edges["truth"], votes), abs=0.01)


def draw_gaussian(covariance, n, rng):
    return rng.multivariate_normal(np.zeros(len(covariance)), covariance, n)


@pytest.mark.parametrize("network", ["partial", "pearson"])
def test_a_perfect_estimate_has_no_error_under_any_distribution_that_has_a_matrix(tmp_path, network):
    def estimate_matrix(sample, inverted):
        return np.linalg.inv(np.cov(sample.T)) if inverted else np.cov(sample.T)

    with_matrix = [
        {"name": "student", "dof": 5},
        {"name": "student", "dof": 9, "serial": 0.4, "cluster": 3},
        {"name": "mixture", "share": 0.5, "dof": 6},
        {"name": draw_gaussian, "keeps_covariance": True},
    ]
    without_matrix = [
        {"name": "student", "dof": 2},
        {"name": "gaussian", "margins": "lognormal"},
        {"name": "gaussian", "serial": 1},
        draw_gaussian,
    ]
    study = STUDY | {
        "generator": "dominant_diagonal",
        "sample_size": 50_000,
        "distribution": with_matrix + without_matrix,
    }
    study |= {"network": network, "procedure": {"name": estimate_matrix, "inverted": network == "partial"}}
    actual = gms_hpc.load(run_study(tmp_path, study | {"metrics": ["KL", "frobenius"]})).metrics.squeeze()
    assert (actual.sel(metric="KL")[:4] < 0.003).all()
    assert (actual.sel(metric="frobenius")[:4] < 0.2).all()
    assert actual.sel(metric=["KL", "frobenius"])[4:].isnull().all()
