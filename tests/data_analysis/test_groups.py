"""Grouped, duplicate and sorted rows, and high-dimensional data."""

import default_test
import numpy as np
import other_laws
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.tools.tools import add_constant
from support import CASES, summarize_study

import gms_hpc
from gms_hpc.selection.networks.partial_auto.network import PartialAuto
from gms_hpc.selection.preprocessing.duplicate_rows import find_duplicate_rows
from gms_hpc.selection.samples import Samples


def select_case(name, **options):
    return gms_hpc.select(CASES / f"groups/{name}.csv", **options)


def join_messages(selection):
    return " ".join([selection.description, *selection.notes])


def test_groups_with_different_means_raise_an_error_that_lists_the_options(cli):
    exit_code, _, stderr = cli("select", CASES / "groups/pooled_groups.csv")
    assert exit_code == 2
    assert all(f"--{option} site" in stderr for option in ("adjust", "compare", "drop"))
    assert select_case("pooled_groups", drop="site").edges["selected"].any()


def test_groups_with_one_differing_column_are_pooled():
    rng = np.random.default_rng(0)
    for _ in range(50):
        frame = pd.DataFrame(rng.standard_normal((200, 6))).assign(site=rng.choice(list("abcd"), 200))
        frame[0] += 3 * (frame["site"] == "a")  # One column alone makes no edge.
        assert "'site'" in gms_hpc.select(frame).notes[0]


@pytest.mark.parametrize(
    ("name", "options", "expected_text"),
    [
        ("pooled_groups", {"adjust": "site"}, "'site', as 4 categories"),
        ("two_ids", {"adjust": "id"}, "'id', as 2 categories"),
        ("nominal_codes", {"adjust": "activity"}, "as 5 categories"),
        ("seasons", {"adjust": "month"}, "as 12 categories"),
        ("duplicated_rows", {}, "300 of 450 rows are duplicates"),
        ("subjects_differ", {"cluster": "subject"}, "own graphs differ"),
        ("wide_skewed", {"na": "none"}, "takes the graph to be sparse"),
        ("straight_liners", {}, "58 of 500 rows are duplicates"),
    ],
)
def test_structured_rows_give_no_false_edge_and_an_explanation(name, options, expected_text):
    selection = select_case(name, **options)
    assert not selection.edges["selected"].any()
    assert expected_text in join_messages(selection)


def test_row_factor_nested_ids_duplicates_and_sorted_clusters():
    assert "exact." not in select_case("straight_liners").description
    classical = select_case("sequencing_depth", na="none", network="partial")
    assert "one factor seems to scale whole rows" in join_messages(classical)
    assert "240 clusters" in join_messages(select_case("nested_ids", cluster=["study", "id"]))
    assert "some rows are duplicates" in join_messages(select_case("duplicated_rows", network="partial"))
    ordered, shuffled = (
        select_case(f"{name}_with_cluster", cluster="line", na="none", row_factor="keep")
        for name in ("sorted", "shuffled")
    )
    pd.testing.assert_frame_equal(ordered.edges, shuffled.edges)
    assert ordered.edges["selected"].sum() > 10


@pytest.mark.parametrize(
    "distribution", [{"margins": "lognormal"}, {"margins": "likert"}, {"name": "student", "dof": 3}]
)
@pytest.mark.parametrize("options", [{"cluster": "subject"}, {"drop": "subject"}], ids=str)
def test_sorting_by_a_total_changes_no_p_value(distribution, options):
    rows = gms_hpc.generate(8, 0.4, distribution={"name": "gaussian"} | distribution).sample(600)
    frame = pd.DataFrame(rows).assign(subject=np.random.default_rng(0).integers(5, size=600))
    expected = gms_hpc.select(frame, **options)
    actual = gms_hpc.select(frame.iloc[rows.sum(axis=1).argsort(kind="stable")], **options)
    np.testing.assert_allclose(actual.edges["p_value"], expected.edges["p_value"], rtol=1e-4)


def build_truncated_power_term(values, knots):
    """Return the one curved term of a natural cubic spline with three `knots`."""
    cubes = [np.maximum(values - knot, 0) ** 3 / (max(knots) - knot) for knot in list(knots)[:2]]
    return cubes[0] - cubes[1]


@pytest.mark.parametrize("cluster", [[], ["subject"]])
def test_adjusting_gives_the_p_values_of_a_regression(cluster):
    rng = np.random.default_rng(1)
    covariates = pd.DataFrame(
        {"age": rng.uniform(20, 70, 90), "site": rng.choice(list("xyz"), 90), "subject": np.arange(90) % 9}
    )
    covariates["months"] = 12 * covariates["age"]  # A covariate that adds nothing costs no degree of freedom.
    frame = pd.DataFrame(rng.standard_normal((90, 4)) + covariates[["age"]].to_numpy() / 10, columns=list("abcd"))
    regressors = pd.get_dummies(covariates[["age", "site", *cluster]], columns=["site", *cluster], drop_first=True)
    # The curved terms that 90 rows can afford for each of two numeric covariates.
    ranks = covariates["age"].rank() / 91
    regressors = regressors.assign(z=stats.norm.ppf(ranks), square=stats.norm.ppf(ranks) ** 2, rank=ranks)
    regressors = regressors.assign(spline=build_truncated_power_term(ranks, ranks.quantile([0, 0.5, 1], "nearest")))
    expected = OLS(frame["a"], add_constant(frame[list("bcd")].join(regressors) * 1.0)).fit().pvalues[1:4]
    options = {"adjust": ["age", "site", "months"], "cluster": cluster, "keep": list("abcd")}
    np.testing.assert_allclose(
        gms_hpc.select(frame.join(covariates), "partial", **options).edges["p_value"][:3], expected
    )


def test_a_study_adjusts_as_select_does():
    distribution = {"name": "gaussian", "confounder": 1, "margins": "lognormal"}
    study = {"variables": 8, "density": 0.3, "generator": "diagonal_shift", "models": 1, "sample_size": 300}
    replayed = gms_hpc.replay(
        study | {"distribution": distribution, "network": {"name": "partial_auto", "adjust": True}, "procedure": "BH"}
    )
    frame = pd.DataFrame(replayed.sample).assign(x=np.random.Generator(np.random.SFC64(0)).standard_normal(300))
    np.testing.assert_array_equal(gms_hpc.select(frame, adjust="x").edges["selected"], replayed.edges["BH"])
    assert (replayed.edges["BH"] & ~replayed.edges["truth"]).sum() <= 1 < replayed.edges["BH"].sum()


def test_binary_text_column_is_a_variable():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((300, 2)), columns=["a", "b"])
    smokes = frame["a"] + rng.standard_normal(300) > 0
    selection = gms_hpc.select(frame.assign(smokes=np.where(smokes, "Yes", rng.choice(["No", " no"], 300))))
    pd.testing.assert_frame_equal(selection.edges, gms_hpc.select(frame.assign(smokes=1 * smokes)).edges)


@pytest.mark.parametrize("variable_count", [2, 3, 6, 12, 30])
@pytest.mark.parametrize("thresholds", [[1.0], [0.4, 1.1], [-1, -0.3, 0.3, 1]])
def test_ordinal_rows_that_agree_by_chance_are_not_duplicates(variable_count, thresholds):
    rng = np.random.default_rng(variable_count)
    latent_variables = rng.standard_normal((20, variable_count, 2000)) + rng.standard_normal((20, 1, 2000))
    assert find_duplicate_rows(Samples(1.0 * np.digitize(latent_variables, thresholds))).mean() < 0.002


def test_duplicated_ordinal_rows_are_dropped():
    items = np.digitize(other_laws.copied_rows(np.eye(12), 450, np.random.default_rng(0)), [-1, 0, 1])
    assert gms_hpc.select(items).sample_size == 150


def test_default_test_allows_for_heterogeneous_clusters(tmp_path):
    distribution = {"name": "other_laws:people_differ", "rows": 40, "cluster": 40}
    study = {"variables": 10, "degree": 3, "generator": {"name": "fixed_strength", "strength": 0.12}, "models": 80}
    study |= {"replicates": 2, "sample_size": 800, "procedure": "BH"}
    study["distribution"] = [
        distribution | {"spread": 0, "label": "same"},
        distribution | {"spread": 0.15, "label": "differ"},
    ]
    study["network"] = [{"name": name, "cluster": True, "label": name} for name in ("partial_auto", "partial")]
    means = summarize_study(tmp_path, study, "distribution", "network")["mean"]
    assert means["differ", "partial_auto", "FDR"] < 0.08 < 0.15 < means["differ", "partial", "FDR"]
    assert means["same", "partial_auto", "TPR"] > 0.95 * means["same", "partial", "TPR"]


def test_default_test_with_half_as_many_rows_as_columns(tmp_path):
    distributions = [
        "gaussian",
        {"name": "student", "dof": 3},
        {"name": "gaussian", "margins": ["lognormal", "zero_inflated"]},
    ]
    study = {
        "variables": 100,
        "sample_size": 50,
        "graph": "band",
        "degree": [0, 1.98],
        "generator": default_test.HUGE_GENERATOR,
    }
    study |= {"models": 20, "replicates": 5, "distribution": [*distributions, {"name": "gaussian", "serial": 0.5}]}
    study |= {"network": ["partial_auto", "partial_desparsified"], "procedure": "BH"}
    means = summarize_study(tmp_path, study, "network", "degree", "distribution")["mean"]
    assert means["partial_auto"].xs("FDR", level="metric").max() <= 0.1
    assert means["partial_auto", 1.98, "gaussian", "TPR"] > 0.9 * means["partial_desparsified", 1.98, "gaussian", "TPR"]


def draw_rounded_student(rng, variable_count, sample_size):
    return np.round(rng.standard_normal((variable_count, sample_size)) / np.sqrt(rng.chisquare(3, sample_size) / 3))


def draw_student_with_a_dummy(rng, variable_count, sample_size):
    return np.vstack(
        [
            rng.integers(2, size=sample_size),
            rng.standard_normal((variable_count - 1, sample_size)) / np.sqrt(rng.chisquare(3, sample_size)),
        ]
    )


def draw_four_volatilities(rng, variable_count, sample_size):
    return rng.standard_normal((variable_count, sample_size)) * np.where(
        rng.random((4, sample_size)) < 0.3, 5, 1
    ).repeat(variable_count // 4, axis=0)


def draw_rare_moves(rng, variable_count, sample_size):
    values = rng.standard_normal((variable_count, sample_size))
    return np.sign(values) * (np.abs(values) > 1.3 * np.sqrt(rng.chisquare(3, sample_size) / 3))


def draw_spikes(rng, variable_count, sample_size):
    return other_laws.spikes(np.eye(variable_count), sample_size, rng).T


def draw_rare_ones(rng, variable_count, sample_size):
    return 1.0 * (rng.random((variable_count, sample_size)) < 0.2)


def draw_hidden_clusters(rng, variable_count, sample_size):
    return rng.permutation(
        rng.standard_normal((variable_count, sample_size))
        + rng.standard_normal((variable_count, sample_size // 4)).repeat(4, 1),
        axis=1,
    )


@pytest.mark.parametrize(
    "draw_columns",
    [
        draw_rounded_student,
        draw_student_with_a_dummy,
        draw_four_volatilities,
        draw_rare_moves,
        draw_spikes,
        draw_rare_ones,
    ],
)
def test_high_dimensional_test_controls_the_fdr_on_uncorrelated_columns(draw_columns):
    rng = np.random.default_rng(5)
    p_values = (
        PartialAuto().compute_evidence(Samples(np.array([draw_columns(rng, 88, 70) for _ in range(100)]))).p_values
    )
    assert np.mean(stats.false_discovery_control(p_values, axis=1).min(axis=1) <= 0.05) <= 0.08


def test_few_heavy_tailed_columns_among_many_get_no_false_edges():
    """Those columns are too few to make the rows' norms heteroscedastic."""
    rows = np.random.default_rng(5).standard_normal((100, 200, 30))
    rows[:, :14] **= 3
    heavy_pair_mask = np.triu_indices(200, 1)[1] < 14
    assert np.mean(PartialAuto().compute_evidence(Samples(rows)).p_values[:, heavy_pair_mask] < 0.001) < 0.002


def test_high_dimensional_statistics_are_rescaled_for_unexplained_overdispersion():
    rng = np.random.default_rng(5)
    p_values = (
        PartialAuto()
        .compute_evidence(Samples(np.array([draw_hidden_clusters(rng, 88, 72) for _ in range(20)])))
        .p_values
    )
    assert np.mean(p_values < 0.05) < 0.06


def test_rounding_does_not_decide_the_order_of_the_covariates():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.lognormal(size=(301, 4)))
    covariates = rng.normal(size=(2, 301))
    selections = [
        gms_hpc.select(frame.assign(age=unit * covariates[0], dose=covariates[1] + unit), adjust=["age", "dose"])
        for unit in np.linspace(0.1, 9, 12)
    ]
    np.testing.assert_allclose(
        [selection.edges["p_value"] for selection in selections], [selections[0].edges["p_value"]] * 12, rtol=1e-8
    )
