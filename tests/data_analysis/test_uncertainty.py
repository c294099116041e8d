"""Intervals, the bootstrap and imputation."""

from functools import partial
from types import SimpleNamespace
from xml.etree import ElementTree

import calibration
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import CASES, build_mpi_command, run_command

import gms_hpc
from gms_hpc.selection.preprocessing.imputation.pooling import pool_imputations

MODEL_CONFIG = {"variables": 8, "density": 0.3, "generator": {"name": "fixed_strength", "strength": 0.25}}


@pytest.mark.parametrize("network", ["partial_auto", "partial", "pearson", "kendall", "fechner", "partial_gfc"])
@pytest.mark.parametrize("alpha", [0.05, 0.3])
def test_an_interval_excludes_zero_where_the_test_rejects(network, alpha):
    edges = gms_hpc.select(CASES / "floor_items/data.csv", network, alpha=alpha).edges
    np.testing.assert_array_equal((edges["lower"] > 0) | (edges["upper"] < 0), edges["p_value"] < alpha)
    assert ((edges["lower"] < edges["value"]) & (edges["value"] < edges["upper"])).all()


def test_pearsons_interval_is_fishers():
    data = np.random.default_rng(0).standard_normal((200, 4)).cumsum(axis=1)
    data[:, 3] = data[:, 2] + 0.001 * data[:, 3]
    for edge in gms_hpc.select(data, "pearson").edges.itertuples():
        expected = stats.pearsonr(data[:, edge.source], data[:, edge.target]).confidence_interval()
        np.testing.assert_allclose(np.arctanh([edge.lower, edge.upper]), np.arctanh(expected), atol=0.002)


@pytest.mark.parametrize("distribution", calibration.DISTRIBUTIONS)
def test_the_intervals_cover(distribution):
    pair_coverage, edge_coverage = calibration.measure_coverage(calibration.DISTRIBUTIONS[distribution], 60)
    assert 0.93 < pair_coverage < 0.98
    assert 0.92 < edge_coverage < 0.98


def test_pooling_equals_rubins_rules_as_statsmodels_applies_them():
    from statsmodels.imputation.mice import MICE

    rng = np.random.default_rng(0)
    scores = rng.normal(0.2, 0.05, (7, 3))
    standard_errors = rng.uniform(0.04, 0.06, (7, 3))
    model = SimpleNamespace(exog_names=list("abc"), endog_names="y")
    fits = [
        SimpleNamespace(params=z, cov_params=partial(np.diag, e**2), scale=1.0)
        for z, e in zip(scores, standard_errors, strict=True)
    ]
    fits = [SimpleNamespace(_results=fit, **vars(fit)) for fit in fits]
    expected = MICE.combine(SimpleNamespace(results_list=fits, model_class=None, **vars(model)))
    evidence = pool_imputations(scores, standard_errors)
    np.testing.assert_allclose(
        [np.arctanh(evidence.values[0]), evidence.standard_errors[0]], [expected.params, expected.bse]
    )


def test_identical_imputations_have_barnard_and_rubins_degrees_of_freedom():
    """Fisher's z from 13 rows has a variance of 1/10, and the test has 11 degrees of freedom."""
    evidence = pool_imputations(np.full((5, 1), 0.6), np.full((5, 1), 0.1**0.5))
    assert evidence.p_values.item() == pytest.approx(2 * stats.t.sf(0.6 / 0.1**0.5, 11 * (11 + 1) / (11 + 3)))


@pytest.mark.parametrize("dataset_count", [20, pytest.param(150, marks=pytest.mark.soak)])
def test_pooled_z_scores_have_unit_variance(dataset_count):
    """With most of one column missing, most of the variance lies between the imputations."""
    rng = np.random.default_rng(4)
    scores = []
    for _ in range(dataset_count):
        data = rng.standard_normal((200, 2))
        data[:120, 1] = np.nan
        scores.append(stats.norm.isf(gms_hpc.select(data, "pearson", missing="impute").edges["p_value"][0] / 2))
    assert np.mean(np.square(scores)) == pytest.approx(1, abs=0.25)


def test_imputation_removes_the_bias_of_values_missing_at_random():
    """With y missing wherever x is high, the complete rows understate the correlation."""
    data = np.random.default_rng(1).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 3000)
    data[data[:, 0] > 0.3, 1] = np.nan
    imputed, dropped = (
        gms_hpc.select(data, "pearson", missing=strategy).edges.iloc[0] for strategy in ("impute", "drop")
    )
    assert dropped["upper"] < imputed["lower"] < 0.6 < imputed["upper"]


@pytest.mark.parametrize(
    "options", [{"procedure": "glasso"}, {"cluster": "subject"}, {"transform": "prewhiten"}, {"bootstrap": 3}]
)
def test_imputation_combines_with_other_options(options):
    model = gms_hpc.generate(**MODEL_CONFIG)
    data = pd.DataFrame(model.sample(600)).mask(np.random.default_rng(0).random((600, 8)) < 0.05)
    data = data.assign(subject=np.arange(600) // 20) if "cluster" in options else data
    assert (gms_hpc.select(data, missing="impute", **options).adjacency.to_numpy() >= model.adjacency).all()


@pytest.mark.parametrize(("procedure", "subsample_size"), [("BH", 122), ("glasso", 120), ("mb", 120)])
def test_stability_is_the_selection_frequency_in_subsamples(procedure, subsample_size):
    data = gms_hpc.generate(**MODEL_CONFIG).sample(150)
    subsamples = [data[np.random.default_rng([5, 0, k]).permutation(150) < subsample_size] for k in range(12)]
    expected = np.mean([gms_hpc.select(rows, procedure=procedure).edges["selected"] for rows in subsamples], axis=0)
    np.testing.assert_allclose(
        gms_hpc.select(data, procedure=procedure, bootstrap=12, seed=5).edges["stability"], expected
    )


@pytest.mark.parametrize(
    ("name", "options", "unit_name"),
    [
        ("serial_rows/signals.csv", {}, "blocks of"),
        ("repeated_ids/data.csv", {"cluster": "participant_id"}, "clusters, drawn"),
    ],
)
def test_dependent_rows_are_drawn_together(name, options, unit_name):
    """Rows drawn one by one would look independent, and these tables' false edges would then seem stable."""
    selection = gms_hpc.select(CASES / name, bootstrap=100, **options)
    assert unit_name in selection.notes[-1]
    assert selection.edges["stability"].mean() < 0.1


def test_a_lasso_has_no_intervals_but_the_stability_that_its_refusal_suggests(cli):
    command = ["select", CASES / "power_too_low/data.csv", "--procedure", "glasso", "--bootstrap", 5, "-o", "e.csv"]
    exit_code, _, stderr = cli(*command, "--intervals", "i.svg")
    assert exit_code == 2
    assert "--bootstrap adds the column 'stability'" in stderr
    assert cli(*command)[0] == 0
    assert pd.read_csv("e.csv")["stability"].between(0, 1).all()


def test_ranks_share_a_bootstrap(tmp_path):
    data_path = CASES / "power_too_low/data.csv"
    result = run_command(
        build_mpi_command(3, "select", data_path, "--bootstrap", 50, "-o", "s.csv", "--intervals", "i.svg"),
        cwd=tmp_path,
    )
    assert (result.returncode, result.stdout.count("pairs are edges")) == (0, 1), result.stderr
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "s.csv"), gms_hpc.select(data_path, bootstrap=50).edges)
    assert "95% interval" in (tmp_path / "i.svg").read_text()
    failed = run_command(build_mpi_command(2, "select", "absent.csv", "--bootstrap", 50), cwd=tmp_path)
    assert (failed.returncode, failed.stderr.count("gms-hpc:")) == (2, 1)


def test_graph_figure_ignores_the_column_order_and_emits_no_warning(cli, recwarn):
    data = pd.DataFrame(gms_hpc.generate(**MODEL_CONFIG).sample(500), columns=[*"abcdef", "身長", "वज़न"])
    label_positions = []
    for columns in (data.columns, data.columns[::-1]):
        data[columns].to_csv("t.csv", index=False)
        assert cli("select", "t.csv", "-o", "g.png", "-o", "g.svg")[1].count("letters that the font lacks") == 1
        texts = ElementTree.parse("g.svg").iterfind(".//{*}text")
        label_positions.append({text.text: (text.get("x"), text.get("y")) for text in texts if text.text in data})
    assert label_positions[0] == label_positions[1]
    assert len(label_positions[0]) == 8
    assert not recwarn.list
