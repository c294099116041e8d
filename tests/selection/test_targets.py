"""Trees, thresholds and max-T, in studies and in `select`."""

from itertools import combinations
from typing import ClassVar

import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import minimum_spanning_tree
from support import FILES, ROOT, run_study, summarize_study

import gms_hpc
from gms_hpc.core.component import Component
from gms_hpc.selection.networks.correlation import Pearson

MARKET = {"name": "correlation", "file": ROOT / "jobs/market.csv"}


def build_block_model(block_size, correlation):
    """Return the study keys of one model whose blocks of `block_size` variables have a constant `correlation`."""
    generator = {"name": "fixed_strength", "strength": correlation, "plus": 1}
    return {"graph": {"name": "cluster", "run": block_size, "probability": 1}, "generator": generator, "models": 1}


@pytest.mark.parametrize("network", ["pearson", "partial", "kendall", "partial_auto", "partial_gfc"])
def test_spanning_tree_matches_scipy(network):
    edges = gms_hpc.select(gms_hpc.generate(12, 0.5, generator="uniform").sample(300), network, "tree").edges
    distances = np.zeros((12, 12))
    distances[np.triu_indices(12, 1)] = 2 - edges["value"]
    np.testing.assert_array_equal(
        edges["selected"], minimum_spanning_tree(distances).toarray()[np.triu_indices(12, 1)] > 0
    )


def test_heavy_tails_increase_the_fdr_of_the_pearson_tree_but_not_of_the_fechner_tree(tmp_path):
    study = {"generator": MARKET, "target": "tree", "models": 1, "replicates": 300, "sample_size": 250}
    study |= {
        "network": ["pearson", "fechner"],
        "distribution": ["gaussian", {"name": "student", "dof": 3, "label": "t"}],
    }
    fdr = summarize_study(tmp_path, study, "network", "distribution").xs("FDR", level="metric")
    increases = fdr["mean"].unstack().diff(axis=1)["t"]
    standard_errors = fdr["se"].pow(2).groupby("network").sum() ** 0.5
    assert abs(increases["fechner"]) < 3 * standard_errors["fechner"]
    assert increases["pearson"] > 10 * standard_errors["pearson"]


def test_non_unique_tree_and_incompatible_procedure_are_reported(tmp_path, capsys):
    study = {
        "variables": 6,
        "density": [0.1, 1],
        "generator": "uniform",
        "models": 2,
        "sample_size": 50,
        "target": "tree",
    }
    study |= {"network": "pearson", "procedure": ["tree", "BH"]}
    fdr = summarize_study(tmp_path, study, "density").xs("FDR", level="metric")
    assert fdr["failures"].tolist() == [200, 0]
    stderr = capsys.readouterr().err
    assert "BH does not look for a tree" in stderr
    assert "spanning tree is not unique" in stderr


@pytest.mark.parametrize(
    ("networks", "block_size", "correlation", "above"),
    [
        (["pearson", "fechner", "kendall"], 8, 0.3, 0.3),
        (["pearson", "fechner", "kendall"], 8, 0.7, 0.7),
        (["partial", "partial_auto"], 3, 0.3, -0.3),
    ],
)
def test_threshold_tests_have_their_nominal_level_at_the_threshold(tmp_path, networks, block_size, correlation, above):
    study = build_block_model(block_size, correlation) | {
        "variables": block_size,
        "target": {"name": "threshold", "above": above},
    }
    study |= {"replicates": 2000, "sample_size": 300, "network": networks, "procedure": "SI"}
    assert summarize_study(tmp_path, study, "network").xs("TNR", level="metric")["mean"].between(0.935, 0.965).all()


@pytest.mark.parametrize(
    ("network", "procedure"), [("partial_auto", "BH"), ("kendall", "storey"), ("pearson", "max_t")]
)
@pytest.mark.parametrize("distribution_options", [{}, {"margins": "likert", "missing": 0.03}])
def test_select_with_a_threshold_matches_the_study(network, procedure, distribution_options):
    study = {"variables": 7, "density": 0.6, "generator": "diagonal_shift", "models": 1, "sample_size": 1500}
    study |= {
        "network": {"name": network, "missing": "impute"},
        "procedure": procedure,
        "distribution": {"name": "gaussian"} | distribution_options,
    }
    replayed = gms_hpc.replay(study | {"target": {"name": "threshold", "above": 0.1}})
    edges = gms_hpc.select(replayed.sample, network, procedure, above=0.1, missing="impute").edges
    np.testing.assert_array_equal(edges["selected"], replayed.edges[procedure])
    assert edges.query("selected")["value"].min() > 0.1


def test_threshold_test_is_fisher_z_for_pearson_and_rejected_for_glasso():
    data = gms_hpc.generate(4, 1, generator="uniform").sample(200)
    edges = gms_hpc.select(data, "pearson", above=0.2).edges
    np.testing.assert_allclose(
        edges["p_value"], stats.norm.sf((np.arctanh(edges["value"]) - np.arctanh(0.2)) * 197**0.5)
    )
    with pytest.raises(gms_hpc.InputError, match="glasso cannot test a threshold"):
        gms_hpc.select(data, procedure="glasso", above=0.2)


def test_a_pair_must_exceed_the_threshold_between_the_latent_variables_too():
    """The ends of a chain of binary items have a partial correlation, and their latent variables have none."""
    chain = 0.8 ** np.abs(np.subtract.outer(range(3), range(3)))
    items = np.random.default_rng(0).multivariate_normal(np.zeros(3), chain, 5000) > 0
    assert gms_hpc.select(items, "partial", above=0.1).edges["selected"].tolist() == [True, True, True]
    assert gms_hpc.select(items, above=0.1).edges["selected"].tolist() == [True, False, True]


def test_one_sided_max_t_has_the_joint_distribution_of_pearson_and_filon():
    rho = 0.7
    pairs = list(combinations(range(5), 2))
    data = np.random.default_rng(0).multivariate_normal(np.zeros(5), rho + (1 - rho) * np.eye(5), 10_000)
    covariance_by_shared_variables = {
        0: 2 * rho**2 * (1 - rho) ** 2,
        1: rho * (1 - 2 * rho**2) - rho**2 * (1 - 3 * rho**2) / 2,
        2: (1 - rho**2) ** 2,
    }
    covariances = [[covariance_by_shared_variables[len({*a} & {*b})] for a in pairs] for b in pairs]
    null = stats.multivariate_normal(cov=np.divide(covariances, (1 - rho**2) ** 2), seed=0, abseps=1e-3)
    procedure = {"name": "max_t", "draws": 5000, "step_down": False}
    edges = gms_hpc.select(data, "pearson", procedure, above=rho - 0.005).edges
    expected = [1 - null.cdf(np.full(len(pairs), score)) for score in stats.norm.isf(edges["p_value"])]
    assert np.ptp(expected) > 0.3
    np.testing.assert_allclose(edges["p_adjusted"], expected, atol=0.025)


def test_max_t_matches_the_r_package_testcor():
    sample = np.loadtxt(FILES / "peers/sbm26_n300.csv", delimiter=",")
    expected = np.loadtxt(FILES / "peers/sbm26_max_t.csv", delimiter=",")

    def adjust_p_values(procedure):
        return gms_hpc.select(sample, "pearson", procedure).edges["p_adjusted"]

    single_step = adjust_p_values({"name": "max_t", "draws": 10_000, "step_down": False})
    step_down = adjust_p_values({"name": "max_t", "draws": 10_000})
    holm = adjust_p_values("H")
    np.testing.assert_allclose(single_step, expected[np.triu_indices(26, 1)], atol=0.03)
    assert (step_down <= np.minimum(single_step, holm) + 1e-12).all()
    assert (step_down < single_step - 0.01).any()


def test_a_threshold_is_converted_to_the_scale_of_a_new_network(monkeypatch):
    monkeypatch.setitem(Component.registry, "network", dict(Component.registry["network"]))

    class Halved(Pearson):
        """Its population value is half the correlation."""

        name: ClassVar[str] = "halved"

        def convert_correlations(self, correlations):
            return correlations / 2

    data = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 200)
    actual = gms_hpc.select(data, "halved", "SI", above=0.6).edges["p_value"]
    np.testing.assert_allclose(actual, gms_hpc.select(data, "pearson", "SI", above=0.3).edges["p_value"])


def test_max_t_is_less_conservative_than_holm_under_dependence(tmp_path):
    study = build_block_model(13, 0.8) | {"variables": 26, "replicates": 1500, "sample_size": 300, "network": "pearson"}
    max_t = {"name": "max_t", "draws": 199, "label": "max_t"}  # With 199 draws, 0.05 is an attainable p-value.
    summary = summarize_study(tmp_path, study | {"procedure": ["H", max_t]}, "procedure")
    fwer = summary.xs("FWER", level="metric")["mean"]
    assert fwer["H"] < 0.02 < 0.03 < fwer["max_t"] < 0.065


def test_max_t_keeps_its_level_under_the_default_network(tmp_path):
    distributions = [
        {"name": "student", "dof": 3},
        {"name": "gaussian", "margins": "lognormal"},
        {"name": "gaussian", "serial": 0.5},
    ]
    study = {"variables": 8, "density": 0.4, "generator": "uniform", "models": 100, "replicates": 5, "sample_size": 200}
    results = run_study(
        tmp_path, study | {"network": "partial_auto", "procedure": "max_t", "distribution": distributions}
    )
    assert gms_hpc.summarize(results, where={"metric": "FWER"})["mean"].max() < 0.075
