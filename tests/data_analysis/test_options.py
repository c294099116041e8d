"""Combinations of the preprocessing options, and the agreement of `select` with a study."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import signal
from support import CASES, summarize_study

import gms_hpc
from gms_hpc.selection.preprocessing.imputation.column_sampler import compute_innovations, redraw_missing_values
from gms_hpc.selection.preprocessing.imputation.multiple_imputation import draw_imputations
from gms_hpc.selection.samples import Samples

CASE_DIRECTORY = CASES / "options"
MODEL_CONFIG = {"variables": 6, "degree": 2, "generator": {"name": "fixed_strength", "strength": 0.3}, "models": 1}


@settings(max_examples=60)
@given(
    distribution=st.sampled_from([{"name": "gaussian"}, {"name": "student", "dof": 3}]),
    margins=st.sampled_from([None, "lognormal", "likert"]),
    serial=st.sampled_from([0, 0.6, 1]),
    cluster=st.sampled_from([1, 20]),
    transform=st.sampled_from([[], ["difference"], ["prewhiten"], ["returns"], ["log", "prewhiten"]]),
    missing=st.sampled_from(["refuse", "drop", "impute"]),
    method=st.sampled_from(
        [
            ("partial_auto", "BH"),
            ("partial", "H"),
            ("kendall", "storey"),
            ("partial", {"name": "glasso", "penalty": 0.2}),
        ]
    ),
    seed=st.integers(0, 99),
)
# Two nearly constant columns are equal in the complete rows, but not in all that they share.
@example({"name": "student", "dof": 3}, "likert", 1, 1, ["difference"], "impute", ("partial_auto", "BH"), 80)
def test_select_matches_a_replayed_study_under_any_options(
    distribution, margins, serial, cluster, transform, missing, method, seed
):
    if {"log", "returns"} & set(transform):
        margins = "lognormal"
    distribution = distribution | {
        "margins": margins,
        "serial": serial,
        "cluster": cluster,
        "missing": 0 if missing == "refuse" else 0.04,
    }
    network, procedure = method
    preprocessing = {"transform": transform, "missing": missing, "cluster": True}
    procedure_config = (procedure if isinstance(procedure, dict) else {"name": procedure}) | preprocessing
    study = MODEL_CONFIG | {
        "seed": seed,
        "sample_size": 160,
        "distribution": distribution,
        "network": network,
        "procedure": procedure_config,
    }
    replayed = gms_hpc.replay(study, replicate=1)
    frame = pd.DataFrame(replayed.sample)
    options = {"transform": transform, "missing": missing, "na": "none"}
    if cluster > 1:
        frame["person"] = np.arange(160) // cluster
        options["cluster"] = "person"
    if replayed.failures:
        with pytest.raises(gms_hpc.GmsError):
            gms_hpc.select(frame, network, procedure, **options)
    else:
        selection = gms_hpc.select(frame, network, procedure, **options)
        np.testing.assert_array_equal(selection.edges["selected"], replayed.edges.iloc[:, 3])


def test_distribution_removes_the_given_fraction_of_the_complete_sample():
    complete, incomplete = (
        gms_hpc.generate(5, 0.5, distribution={"name": "student", "dof": 5, "missing": fraction}).sample(4000)
        for fraction in (0, 0.1)
    )
    assert np.isnan(incomplete).mean() == pytest.approx(0.1, abs=0.006)
    np.testing.assert_array_equal(incomplete[~np.isnan(incomplete)], complete[~np.isnan(incomplete)])


def test_method_that_refuses_missing_values_is_undefined_only_where_they_occur(tmp_path):
    study = MODEL_CONFIG | {
        "sample_size": 50,
        "replicates": 2,
        "distribution": {"name": "gaussian", "missing": [0, 0.1]},
    }
    summary = summarize_study(tmp_path, study | {"network": "partial", "procedure": "BH"}, "distribution")
    assert set(summary.index.get_level_values(0)) == {"gaussian(missing=0)"}


def test_consecutive_missing_values_follow_their_exact_conditional_distribution():
    row_count = 12
    missing_indices = np.array([0, 1, 4, 5, 6, 8, 11])
    rng = np.random.default_rng(0)
    coefficients = np.array([[[0.5, 0, 0], [0.9, -0.6, 0], [1, -1.1, 0.3]]] * 2)
    orders = np.array([2, 0])
    predecessor_counts = np.arange(row_count)
    values = rng.standard_normal((2, row_count))
    weights = rng.uniform(0.5, 2, row_count)
    precision = np.array([[1.2, -0.5], [-0.5, 1]])
    filters = np.array(
        [
            compute_innovations(np.array([unit, unit]), coefficients, orders, predecessor_counts)[:, 0]
            for unit in np.eye(row_count)
        ]
    ).T
    residuals = compute_innovations(values, coefficients, orders, predecessor_counts)
    missing_filters = filters[:, missing_indices]
    conditional_precision = precision[0, 0] * missing_filters.T @ (weights[:, None] * missing_filters)
    expected = values[0, missing_indices] - np.linalg.solve(
        conditional_precision, missing_filters.T @ (weights * (residuals @ precision[0]))
    )

    def draw_missing_values(normals):
        columns = values.copy()
        missing_mask = np.array([np.isin(np.arange(row_count), missing_indices), np.zeros(row_count, bool)])
        redraw_missing_values(
            columns,
            missing_mask,
            normals,
            residuals.copy(),
            precision,
            weights,
            coefficients,
            orders,
            predecessor_counts,
        )
        return columns[0, missing_indices]

    np.testing.assert_allclose(draw_missing_values(np.zeros(7)), expected)
    root = np.array([draw_missing_values(unit) - expected for unit in np.eye(7)])
    np.testing.assert_allclose(root.T @ root, np.linalg.inv(conditional_precision), atol=1e-12)


def test_imputed_series_keep_their_level_and_their_intervals(tmp_path):
    study = MODEL_CONFIG | {"models": 60, "replicates": 1, "sample_size": 300, "procedure": "BH", "metrics": "coverage"}
    study["distribution"] = {"name": "gaussian", "serial": 0.9, "missing": 0.07}
    summary = summarize_study(
        tmp_path, study | {"network": {"name": "partial_auto", "prewhiten": True, "missing": "impute"}}
    )["mean"]
    assert summary["FDR"].item() < 0.07
    assert 0.92 < summary["coverage"].item() < 0.98


def test_imputing_keeps_the_power_on_heavy_tails(tmp_path):
    study = {"variables": 16, "degree": 3, "generator": {"name": "fixed_strength", "strength": 0.2}, "models": 25}
    study |= {"replicates": 1, "sample_size": 350, "distribution": {"name": "student", "dof": 3, "missing": [0, 0.05]}}
    study |= {"network": {"name": "partial_auto", "missing": "impute"}, "procedure": "BH"}
    complete_tpr, imputed_tpr = (
        summarize_study(tmp_path, study, "distribution").xs("TPR", level="metric")["mean"].sort_values()[::-1]
    )
    assert imputed_tpr > 0.85 * complete_tpr


def test_imputed_binary_values_are_binary_and_keep_their_correlation():
    rng = np.random.default_rng(0)
    responses = 1.0 * (rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 4000).T > 0.8)
    incomplete = responses.copy()
    incomplete[1, ::2] = np.nan
    imputations = draw_imputations(Samples(incomplete[None]), rng, is_time_series=False)
    assert set(np.unique(imputations)) == {0, 1}
    actual = np.mean([np.corrcoef(imputation[:, ::2])[0, 1] for imputation in imputations])
    assert actual == pytest.approx(np.corrcoef(responses[:, 1::2])[0, 1], abs=0.05)


def test_imputation_uses_the_covariates():
    rng = np.random.default_rng(0)
    age = rng.standard_normal(1000)
    frame = pd.DataFrame(rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 1000) + 3 * age[:, None])
    incomplete = frame.mask(rng.random(frame.shape) < 0.15).assign(age=age)
    edge = gms_hpc.select(incomplete, "pearson", adjust="age", missing="impute").edges.iloc[0]
    assert edge["value"] == pytest.approx(0.5, abs=0.06)
    assert edge["upper"] - edge["lower"] < 0.13


def test_imputation_detects_autocorrelation_and_uses_neighboring_rows():
    rng = np.random.default_rng(0)
    series = signal.lfilter([1], [1, -0.9], rng.standard_normal((3, 500)))
    missing_mask = rng.random(series.shape) < 0.05
    imputations = draw_imputations(Samples(np.where(missing_mask, np.nan, series)[None]), rng, is_time_series=False)
    conditional_variance = 1 / (1 + 0.9**2)
    assert np.var((imputations - series)[:, missing_mask]) == pytest.approx(2 * conditional_variance, rel=0.25)


@pytest.mark.parametrize("network", ["partial_auto", "partial_gfc"])
def test_one_imputed_value_does_not_lower_the_min_p_value_in_high_dimensions(network):
    rows = gms_hpc.generate(30, 0.05, generator="diagonal_shift").sample(25)
    complete_p_values = gms_hpc.select(rows, network).edges["p_value"]
    rows[0, 0] = np.nan
    assert gms_hpc.select(rows, network, missing="impute").edges["p_value"].min() > complete_p_values.min()


def test_no_difference_spans_a_dropped_row():
    frame = pd.read_csv(CASE_DIRECTORY / "growth_gaps.csv")
    actual = gms_hpc.select(frame, transform="difference", missing="drop")
    expected = gms_hpc.select(frame.diff().dropna())
    pd.testing.assert_frame_equal(actual.edges, expected.edges)
    assert not gms_hpc.select(CASE_DIRECTORY / "growth_full.csv", transform="difference").edges["selected"].any()


def test_imputed_prices_are_not_outliers():
    prewhitened, returns = (
        gms_hpc.select(CASE_DIRECTORY / "prices_gaps.csv", transform=name, missing="impute").edges.query("selected")
        for name in ("prewhiten", "returns")
    )
    assert len(prewhitened) == 5
    np.testing.assert_allclose(prewhitened["value"], returns["value"], atol=0.03)


@pytest.mark.parametrize(
    ("name", "options", "edge_count"),
    [
        ("prices.csv", {"transform": "prewhiten", "network": "partial"}, 5),
        ("three_edges_100x50.csv", {}, 3),
        ("noise_100x50.csv", {"network": "partial"}, 0),
    ],
)
def test_clear_edges_are_stable_and_other_pairs_are_not(name, options, edge_count):
    edges = gms_hpc.select(CASE_DIRECTORY / name, bootstrap=100, **options).edges
    assert (edges["stability"] >= 0.9).sum() == edges["selected"].sum() == edge_count
    assert edges.query("~selected")["stability"].max() <= 0.3


def test_missing_value_code_is_not_a_cluster():
    selection = gms_hpc.select(CASE_DIRECTORY / "person999.csv", cluster="person", na=999, missing="drop")
    assert selection.sample_size == 171
    assert "The graph is that within the 40 clusters." in selection.notes


def test_a_variable_that_is_dropped_from_a_matrix_loses_its_row():
    matrix = pd.read_csv(CASE_DIRECTORY / "corr.csv", index_col=0).drop(index="e", columns="e")
    selection = gms_hpc.select(CASE_DIRECTORY / "corr.csv", observations=200, drop="e")
    pd.testing.assert_frame_equal(selection.edges, gms_hpc.select(matrix, observations=200).edges)


@pytest.mark.parametrize(("weights", "expected"), [([1, 0], "are duplicates"), ([1, 1], "are collinear")])
def test_a_dependence_must_hold_in_all_rows_that_have_its_columns(weights, expected):
    data = np.random.default_rng(0).standard_normal((120, 5))
    data[:, 2] = data[:, :2] @ weights
    data[:20, 4] = np.nan
    with pytest.raises(gms_hpc.InputError, match=expected):
        gms_hpc.select(data, "partial", missing="impute")
    data[:20, 2] += np.linspace(-1, 1, 20)
    assert gms_hpc.select(data, "partial", missing="impute").adjacency.iloc[0, 2]
