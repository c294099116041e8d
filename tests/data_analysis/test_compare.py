"""Two groups' networks, and the node table."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from default_test import HUGE_GENERATOR, symptoms
from scipy import stats
from statsmodels.regression.linear_model import OLS
from support import CASES, summarize_study

import gms_hpc

DATA_PATH = CASES / "groups/compare_groups.csv"
MODEL_CONFIG = {"variables": 8, "degree": 3, "generator": {"name": "fixed_strength", "strength": 0.25}}


def test_comparison_selects_only_the_differing_pair(cli):
    selection = gms_hpc.select(DATA_PATH, compare="group")
    assert selection.edges.query("selected")[["source", "target"]].to_numpy().tolist() == [["v1", "v2"]]
    np.testing.assert_allclose(selection.edges["value"], selection.edges["value_2"] - selection.edges["value_1"])
    np.testing.assert_array_equal(selection.edges.eval("lower > 0 or upper < 0"), selection.edges["p_value"] < 0.05)
    assert selection.p_value == selection.edges["p_adjusted"].min()
    outputs = ["-o", "g.png", "-o", "g.graphml", "--nodes", "n.csv", "--nodes", "n.png", "--intervals", "i.png"]
    exit_code, stdout, _ = cli("select", DATA_PATH, "--compare", "group", "--bootstrap", 20, *outputs)
    assert exit_code == 0
    assert " differ (p = " in stdout
    assert "pairs differ" in stdout
    assert pd.read_csv("n.csv").groupby("group")["strength_upper"].count().tolist() == [len(selection.names)] * 2
    assert nx.read_graphml("g.graphml").nodes["v3"]["degree_2"] == 1


@pytest.mark.parametrize(("network", "lost_dof"), [("pearson", 3), ("partial", 5)])
def test_p_values_equal_fishers_z_test(network, lost_dof):
    frame = pd.DataFrame(gms_hpc.generate(4, 0.5, generator="uniform").sample(500)).assign(g=np.arange(500) % 5 == 0)
    edges = gms_hpc.select(frame, network, compare="g").edges
    first, second = (gms_hpc.select(rows.drop(columns="g"), network).edges["value"] for _, rows in frame.groupby("g"))
    scores = (np.arctanh(second) - np.arctanh(first)) / np.sqrt(1 / (400 - lost_dof) + 1 / (100 - lost_dof))
    np.testing.assert_allclose(edges["p_value"], 2 * stats.norm.sf(np.abs(scores)))


@pytest.mark.parametrize(
    ("distribution", "preprocessing"),
    [
        ({}, {}),
        ({"margins": "likert"}, {}),
        ({"serial": 0.6, "missing": 0.03}, {"transform": "prewhiten", "missing": "impute"}),
        ({"serial": 1, "missing": 0.02}, {"transform": "difference", "missing": "drop"}),
    ],
)
def test_comparison_matches_a_replayed_study(tmp_path, distribution, preprocessing):
    study = MODEL_CONFIG | {
        "models": 1,
        "replicates": 2,
        "sample_size": 500,
        "distribution": {"name": "gaussian"} | distribution,
    }
    study |= {
        "network": {"name": "partial_auto"} | preprocessing,
        "procedure": "BH",
        "target": {"name": "difference", "ratio": 2},
    }
    true_positive_rates = []
    for replicate in range(2):
        replayed = gms_hpc.replay(study, replicate=replicate)
        selection = gms_hpc.select(
            pd.DataFrame(replayed.sample).assign(g=replayed.groups), compare="g", **preprocessing
        )
        np.testing.assert_array_equal(selection.edges["selected"], replayed.edges["BH"])
        true_positive_rates.append(replayed.edges.query("truth")["BH"].mean())
    assert summarize_study(tmp_path, study)["mean"]["TPR"] == pytest.approx(np.mean(true_positive_rates))
    assert np.mean(true_positive_rates) > 0.3


def test_comparison_ignores_means_scales_and_category_frequencies(tmp_path):
    frame = pd.read_csv(DATA_PATH)
    rescaled = frame.copy()
    rescaled.loc[frame["group"] == frame["group"][0], frame.columns.drop("group")] *= 7
    rescaled.loc[frame["group"] == frame["group"][0], "v1"] += 100
    pd.testing.assert_frame_equal(
        gms_hpc.select(frame, compare="group").edges, gms_hpc.select(rescaled, compare="group").edges
    )
    study = {"variables": 8, "degree": 3, "generator": symptoms, "models": 60, "replicates": 1, "sample_size": 3000}
    study |= {"distribution": {"name": "gaussian", "margins": "likert", "levels": 2, "shift": 1.3}, "procedure": "BH"}
    study |= {
        "network": ["partial", "partial_auto"],
        "target": {"name": "difference", "removed": 0, "second": {"shift": 0}},
    }
    fwer = summarize_study(tmp_path, study, "network")["mean"].xs("FWER", level="metric")
    assert fwer["partial_auto"] <= 0.08 < 0.5 < fwer["partial"]


@pytest.mark.parametrize("network", ["pearson", "kendall", "fechner", "partial_tyler", "partial_latent", "partial_gfc"])
def test_equal_strong_edges_do_not_differ_under_any_network(tmp_path, network):
    study = {"variables": 2, "density": 1, "generator": {"name": "fixed_strength", "strength": 0.8}, "models": 1}
    study |= {"replicates": 500, "sample_size": 200, "network": network, "procedure": "SI"}
    assert summarize_study(tmp_path, study | {"target": {"name": "difference", "removed": 0}})["mean"]["FWER"] < 0.075


@pytest.mark.parametrize("network", ["partial_auto", "partial_desparsified"])
@pytest.mark.parametrize("target", [{"name": "difference", "removed": 0}, {"name": "threshold", "above": 0}])
def test_high_dimensional_difference_and_threshold_tests_control_the_fdr(tmp_path, network, target):
    study = {
        "variables": 40,
        "graph": {"name": "band", "width": 1},
        "generator": HUGE_GENERATOR,
        "models": 1,
        "replicates": 200,
    }
    study |= {"sample_size": 22, "network": network, "procedure": "BH", "target": target}
    assert summarize_study(tmp_path, study)["mean"]["FDR"] < 0.07


def test_the_lasso_based_tests_compare_the_values_themselves():
    rows = gms_hpc.generate(**MODEL_CONFIG).sample(120)
    edges = gms_hpc.select(pd.DataFrame(rows).assign(g=np.arange(120) >= 40), "partial_gfc", compare="g").edges
    np.testing.assert_allclose(edges["p_value"], 2 * stats.norm.sf(edges["value"].abs() / np.sqrt(1 / 40 + 1 / 80)))
    np.testing.assert_array_equal(edges.eval("lower > 0 or upper < 0"), edges["p_value"] < 0.05)


def test_simulated_groups_are_independent_and_intervals_cover_the_differences(tmp_path):
    study = MODEL_CONFIG | {"models": 30, "replicates": 20, "sample_size": 400, "network": "partial", "procedure": "SI"}
    means = summarize_study(tmp_path, study | {"target": "difference", "metrics": "coverage"})["mean"]
    assert means["TNR"] == pytest.approx(0.95, abs=0.01)
    assert means["coverage"] == pytest.approx(0.95, abs=0.02)


def test_comparison_messages_name_the_remedy(cli):
    frame = pd.DataFrame(gms_hpc.generate(**MODEL_CONFIG).sample(300), columns=[*"abcdefgh"])
    frame.assign(arm=["x", "y y", "Z"] * 100, person=np.arange(300) // 10).to_csv("t.csv", index=False)
    assert "Choose two, as in --compare 'arm=x,y y'." in cli("select", "t.csv", "--compare", "arm")[2]
    assert "Z and x are not shown to differ" in cli("select", "t.csv", "--compare", "arm=z,X", "--drop", "person")[1]
    assert "30 subjects are in both" in "".join(
        cli("select", "t.csv", "--compare", "arm=x,z", "--cluster", "person")[1:]
    )
    options = "--compare", "arm=x,z", "--drop", "person"
    assert "glasso cannot compare" in cli("select", "t.csv", *options, "--procedure", "glasso")[2]
    assert "same file" in cli("select", "t.csv", "-o", "n.csv", "--nodes", "n.csv")[2]
    assert not Path("n.csv").exists()


def test_covariates_are_adjusted_within_each_group():
    rng = np.random.default_rng(0)
    age = rng.standard_normal(2000)
    group = np.arange(2000) % 2
    frame = pd.DataFrame(rng.standard_normal((2000, 4)) + (age * group)[:, None]).assign(age=age, group=group)
    assert gms_hpc.select(frame.drop(columns="age"), compare="group").edges["selected"].all()
    assert not gms_hpc.select(frame, compare="group", adjust="age").edges["selected"].any()


@pytest.mark.parametrize("procedure", ["BH", "glasso"])
def test_centralities_match_networkx_and_least_squares(procedure):
    rows = gms_hpc.generate(**MODEL_CONFIG).sample(400)
    selection = gms_hpc.select(rows, procedure=procedure)
    graph = selection.graph
    nx.set_edge_attributes(graph, {(a, b): abs(value) for a, b, value in graph.edges(data="value")}, "size")
    for node in selection.nodes.itertuples():
        assert node.degree == graph.degree(node.variable) == graph.nodes[node.variable]["degree"]
        assert node.strength == pytest.approx(graph.degree(node.variable, "size"))
        assert node.expected_influence == pytest.approx(graph.degree(node.variable, "value"))
        fit = OLS(rows[:, node.variable], np.column_stack([np.ones(400), rows[:, list(graph[node.variable])]])).fit()
        assert node.predictability == pytest.approx(fit.rsquared, abs=1e-9)


def test_centrality_intervals_match_the_sampling_error_and_rank_no_node_first_by_chance():
    """On a cycle all variables have the same centrality."""
    model = gms_hpc.generate(graph=nx.cycle_graph(10), generator={"name": "fixed_strength", "strength": 0.3, "plus": 0})
    node_tables = [gms_hpc.select(model.sample(500), bootstrap=100).nodes for _ in range(30)]
    nodes = pd.concat(node_tables)
    for name in ("strength", "predictability"):
        standard_errors = (nodes[f"{name}_upper"] - nodes[f"{name}_lower"]).mean() / 3.92
        assert standard_errors / nodes[name].std() == pytest.approx(1.1, abs=0.3)
    assert np.mean([node_table["strength_first"].max() > 0.9 for node_table in node_tables]) < 0.1
    assert node_tables[0]["degree_first"].sum() == pytest.approx(1)


def test_named_groups_keep_their_order():
    frame = pd.DataFrame(gms_hpc.generate(4, 0.5).sample(120)).assign(g=["A", "B"] * 60)
    forward, backward = (gms_hpc.select(frame, compare=groups) for groups in ("g=A,B", "g=B,A"))
    assert list(backward.groups) == ["B", "A"]
    np.testing.assert_allclose(backward.edges["value"], -forward.edges["value"])
    np.testing.assert_allclose(backward.edges["value_1"], forward.edges["value_2"])
