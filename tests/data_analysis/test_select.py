"""The values, p-values, messages and output files of `select`."""

from unittest.mock import Mock
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import gms_hpc
from gms_hpc.selection.preprocessing import pipeline

NETWORKS = ["partial", "pearson", "fechner", "kendall", "partial_tyler", "partial_auto"]
MODEL_CONFIG = {"graph": nx.cycle_graph(6), "generator": {"name": "fixed_strength", "strength": 0.3}}
CYCLE_COVARIANCE = np.linalg.inv(np.eye(6) - 0.3 * nx.to_numpy_array(MODEL_CONFIG["graph"]))
FRAME = pd.DataFrame(
    np.random.default_rng(0).multivariate_normal(np.zeros(6), CYCLE_COVARIANCE, 400), columns=list("abcdef")
)


def assert_equals_scipy(rows):
    for network, test in (("kendall", stats.kendalltau), ("pearson", stats.pearsonr)):
        edges = gms_hpc.select(rows, network, na="none").edges
        expected = [test(rows[:, a], rows[:, b]) for a, b in zip(edges["source"], edges["target"], strict=True)]
        np.testing.assert_allclose(edges["value"], [result.statistic for result in expected], atol=1e-12)
        np.testing.assert_allclose(edges["p_value"], [result.pvalue for result in expected], rtol=1e-7)


@given(
    arrays(np.int64, st.tuples(st.integers(3, 40), st.integers(2, 4)), elements=st.integers(-3, 6), fill=st.nothing())
)
def test_small_samples_with_ties_agree_with_scipy(rows):
    assume(np.ptp(rows, axis=0).all() and np.abs(np.triu(np.corrcoef(rows.T), 1)).max() < 0.9999)
    assert_equals_scipy(rows)


@pytest.mark.parametrize("sample_size", [20, 40, 300, 5000])
def test_tied_and_untied_columns_agree_with_scipy(sample_size):
    rows = np.random.default_rng(sample_size).standard_normal((sample_size, 5))
    rows[:, 1:3] = rows[:, 1:3].round()
    rows[:, 4] = np.exp(5 * rows[:, 0]) if sample_size < 100 else rows[:, 4]
    assert_equals_scipy(rows)


def test_fechner_leaves_out_values_at_the_mean():
    rows = np.array([[1, 2, 3, 3, 4, 5], [1, 2, 9, 4, 7, 7]]).T * [0.1, 1] + [0.7, 0]
    (edge,) = gms_hpc.select(rows, "fechner").edges.itertuples()
    assert edge.value == 1
    assert edge.p_value == pytest.approx(2 * stats.norm.sf(4 / np.sqrt(4)))


@pytest.mark.parametrize("procedure", ["BH", {"name": "glasso", "penalty": 0.1, "correlation": "kendall"}])
@pytest.mark.parametrize("network", NETWORKS)
def test_scale_and_offset_change_nothing(network, procedure):
    network = network if procedure == "BH" else None
    frame = (FRAME * 2).round()
    frame["a"] = np.resize([1.0, 2, 3, 2], 400)  # Half of these equal their mean.
    expected = gms_hpc.select(frame, network, procedure).edges
    for rescaled in (frame * [1e9, 1, 1e-9, 1e200, 1, 1], frame + np.array([1e9, 0, 1e9, 0, -1e9, 0])):
        pd.testing.assert_frame_equal(gms_hpc.select(rescaled, network, procedure).edges, expected, rtol=1e-5)


def test_default_test_finds_the_graph_and_reports_the_applied_test():
    selection = gms_hpc.select(FRAME)
    assert selection.network == "partial"
    assert nx.utils.edges_equal(selection.graph.edges(), nx.cycle_graph("abcdef").edges())
    np.testing.assert_array_equal(selection.adjacency, nx.to_numpy_array(nx.cycle_graph(6)))
    precision = np.linalg.inv(FRAME.cov())
    assert selection.edges["value"][0] == pytest.approx(-precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1]))
    heavy_tailed = gms_hpc.select(
        gms_hpc.generate(**MODEL_CONFIG, distribution={"name": "student", "dof": 3}).sample(400)
    )
    assert heavy_tailed.description.startswith("partial_tyler with BH at 0.05: The tails are heavy")
    assert not heavy_tailed.notes


@pytest.mark.parametrize("margin", ["binary", "ceiling", "exponential"])
def test_the_default_keeps_its_level_on_independent_skewed_columns(margin):
    rng = np.random.default_rng(0)
    shape = (2000, 6)
    draw_rows = {
        "binary": lambda: rng.random(shape) < 0.15,
        "ceiling": lambda: rng.choice(5, shape, p=[0.03, 0.05, 0.1, 0.22, 0.6]),
        "exponential": lambda: rng.exponential(size=shape),
    }[margin]
    false_positive_count = sum(gms_hpc.select(draw_rows()).edges["selected"].any() for _ in range(100))
    assert stats.binomtest(false_positive_count, 100, 0.05, "greater").pvalue > 0.01


def test_each_preprocessing_step_runs_once(monkeypatch):
    spies = {name: Mock(wraps=getattr(pipeline, name)) for name in ("find_duplicate_rows", "adjust_covariates")}
    for name, spy in spies.items():
        monkeypatch.setattr(pipeline, name, spy)
    frame = np.exp(FRAME).assign(age=np.random.default_rng(0).normal(size=400))
    selection = gms_hpc.select(pd.concat([frame, frame[:40]]), transform="log", adjust="age")
    assert "40 of 440 rows are duplicates, and were left out." in selection.notes
    assert spies["find_duplicate_rows"].call_count == 1
    # The default test also adjusts ranks for its checks, and those have additional covariates.
    adjusted_designs = [call.args[0].design for call in spies["adjust_covariates"].call_args_list]
    assert sum(len(design.covariates) == 1 for design in adjusted_designs) == 1


def test_tests_that_assume_symmetry_caution_on_skewed_columns():
    for network in ("partial_tyler", "fechner"):
        assert "the columns are skewed" in gms_hpc.select(np.exp(FRAME), network).notes[0]
    assert not gms_hpc.select(np.exp(FRAME), "kendall").notes


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--procedure", "oracle_BH"], "simulations only"),
        (["--procedure", "{name: glasso, penalty: 0.1}", "--network", "kendall"], "only for the partial network"),
        (["--alpha", "5"], "alpha should be less than 1"),
        (["--drop", "aa"], "Did you mean 'a'?"),
        (["-o", "d.csv"], "is the data file"),
        (["-o", "graph.xlsx"], "should end in .csv or"),
    ],
)
def test_bad_arguments(cli, arguments, expected):
    FRAME.to_csv("d.csv", index=False)
    exit_code, _, stderr = cli("select", "d.csv", *arguments)
    assert exit_code == 2
    assert expected in stderr


def test_names_stay_text_in_every_output(cli):
    names = ["=1+1", "<b>", "$x$", "$\\frac$", "a\x1b[2Jb", "@y"]
    FRAME.set_axis(names, axis=1).to_csv("d.csv", index=False)
    exit_code, stdout, _ = cli(
        "select", "d.csv", *(f"-og.{suffix}" for suffix in ("csv", "graphml", "svg", "png", "pdf"))
    )
    displayed_names = {name.replace("\x1b", " ") for name in names}
    assert exit_code == 0
    assert "\x1b" not in stdout
    frame = pd.read_csv("g.csv")
    assert list(frame) == ["source", "target", "value", "p_value", "p_adjusted", "selected", "lower", "upper"]
    assert {*frame["source"], *frame["target"]} == {"'=1+1", *names[1:5], "'@y"}
    pd.testing.assert_frame_equal(frame.iloc[:, 2:], gms_hpc.select(FRAME).edges.iloc[:, 2:])
    assert set(nx.read_graphml("g.graphml")) == displayed_names
    assert displayed_names <= set(ElementTree.parse("g.svg").getroot().itertext())
