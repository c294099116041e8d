"""The generators, against closed forms, rejection sampling and a convex solver."""

import itertools
from pathlib import Path

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support import run_study, summarize_study

import gms_hpc
from gms_hpc.core.axis_values import parse_component
from gms_hpc.models.base import Family, Generator, Graph
from gms_hpc.models.generators.cordoba import _project_rows
from gms_hpc.numerics.nearest_correlation import find_nearest_correlation

FAMILIES = ["erdos_renyi", "barabasi_albert", "watts_strogatz", "stochastic_block"]
GENERATORS = [
    "dominant_diagonal",
    {"name": "dominant_diagonal", "symmetric": True},
    "cordoba",
    "uniform",
    {"name": "shifted", "mean": 0.05},
    {"name": "shifted", "mean": -0.02},
    {"name": "fixed_strength", "strength": 0.05},
    "diagonal_shift",
]
SPECIAL_GRAPHS = {
    "empty": nx.empty_graph(5),
    "complete": nx.complete_graph(9),
    "star": nx.star_graph(19),
    "disconnected": nx.disjoint_union_all([nx.cycle_graph(5), nx.empty_graph(2), nx.path_graph(3)]),
    "pair": nx.path_graph(2),
    "two nodes": nx.empty_graph(2),
}


def convert_graph(networkx_graph):
    return Graph(nx.to_numpy_array(networkx_graph, dtype=bool))


def draw_edge_entries(choice, networkx_graph, draw_count):
    """Return the entries (draw, edge) of `draw_count` matrices from the generator `choice`."""
    generator = parse_component(Generator, choice, Path())
    graph = convert_graph(networkx_graph)
    rng = np.random.default_rng(0)
    upper_mask = np.triu(graph.adjacency)
    return np.array([generator.draw_model(rng, graph).matrix[upper_mask] for _ in range(draw_count)])


def assert_valid_model(model):
    matrix = model.matrix
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_array_equal(matrix.diagonal(), 1)
    np.testing.assert_array_equal(matrix != np.eye(len(matrix)), model.adjacency)
    assert 0 < np.linalg.eigvalsh(matrix)[0] == pytest.approx(model.min_eigenvalue, abs=1e-12)


@pytest.mark.parametrize(
    ("family", "generator"), [*itertools.product(FAMILIES, GENERATORS), ("erdos_renyi", "cholesky")], ids=str
)
@settings(max_examples=12)
@given(variable_count=st.integers(2, 25), density=st.floats(0, 1), seed=st.integers(0, 99))
def test_every_model_is_valid(family, generator, variable_count, density, seed):
    while Family.find_class(family)().find_undefined_reason(variable_count, density):  # Move into the family's range.
        density = (density + 0.3) / 2
        variable_count += 1
    assert_valid_model(gms_hpc.generate(variable_count, density, family, generator, seed))


@pytest.mark.parametrize("generator", GENERATORS, ids=str)
@pytest.mark.parametrize("name", SPECIAL_GRAPHS)
def test_special_graphs(name, generator):
    model = gms_hpc.generate(graph=SPECIAL_GRAPHS[name], generator=generator)
    assert_valid_model(model)
    assert nx.utils.edges_equal(model.graph.edges(), SPECIAL_GRAPHS[name].edges())


@pytest.mark.parametrize(
    ("generator", "density"), [("cordoba", 0.9), ("cholesky", 0.9), ("cholesky", 1), ("uniform", 0.9)]
)
def test_near_singular_draws_do_not_break_a_study(tmp_path, generator, density):
    assert_valid_model(gms_hpc.generate(200, density, generator=generator))
    study = {"variables": 200, "density": density, "generator": generator, "models": 1, "replicates": 2}
    study |= {"sample_size": 210, "distribution": ["gaussian", {"name": "student", "dof": 3}]}
    assert np.isfinite(gms_hpc.load(run_study(tmp_path, study)).metrics).all()


@pytest.mark.parametrize("generator", ["cordoba", "uniform"])
@pytest.mark.parametrize(
    ("graph", "expected"),
    [(nx.complete_graph(8), 1 / 9), (nx.star_graph(6), 1 / 8), (nx.path_graph(4), [0.25, 0.1875, 0.25])],
)
def test_mean_squares_of_the_uniform_distribution(generator, graph, expected):
    squares = draw_edge_entries(generator, graph, 2000) ** 2
    assert (np.abs(squares.mean(axis=0) - expected) < 4 * stats.sem(squares)).all()


@pytest.mark.parametrize(
    ("generator", "graph"),
    [
        ("cordoba", nx.bull_graph()),
        ("cordoba", nx.diamond_graph()),
        ("uniform", nx.bull_graph()),
        ("uniform", nx.cycle_graph(4)),
        ("uniform", nx.complete_bipartite_graph(2, 3)),
    ],
)
def test_the_distribution_matches_rejection_sampling(generator, graph):
    i, j = np.nonzero(np.triu(nx.to_numpy_array(graph)))

    def compute_features(entries):
        matrices = np.tile(np.eye(len(graph)), (len(entries), 1, 1))
        matrices[:, i, j] = matrices[:, j, i] = entries
        return np.column_stack([np.linalg.eigvalsh(matrices)[:, 0], entries.prod(axis=1), entries])

    proposals = compute_features(np.random.default_rng(1).uniform(-1, 1, (100_000, len(i))))
    expected = proposals[proposals[:, 0] > 0]
    actual = compute_features(draw_edge_entries(generator, graph, 3000))
    assert stats.ks_2samp(expected, actual).pvalue.min() > 0.001


@pytest.mark.parametrize("seed", range(10))
def test_the_cover_is_chordal_and_each_step_has_the_minimum_fill_in(seed):
    graph = nx.gnp_random_graph(14, 0.1 + 0.07 * seed, seed)
    order, cover = convert_graph(graph).chordal_cover
    assert nx.is_chordal(nx.from_numpy_array(cover))
    remaining_graph = graph.copy()
    fill_in = 0
    for node in order[::-1]:
        missing_edges = {
            candidate: list(nx.non_edges(remaining_graph.subgraph(remaining_graph[candidate])))
            for candidate in remaining_graph
        }
        assert len(missing_edges[node]) == min(map(len, missing_edges.values()))
        remaining_graph.add_edges_from(missing_edges[node])
        remaining_graph.remove_node(node)
        fill_in += len(missing_edges[node])
    assert gms_hpc.generate(graph=graph, generator="cordoba").fill_in == fill_in


@pytest.mark.parametrize("density", [0.1, 0.3, 0.5, 0.9])
@pytest.mark.parametrize(("clique", "diagonal"), [(0, 6), (20, 1), (20, 0.6)])
def test_cordobas_projection_equals_least_squares(density, clique, diagonal):
    """A clique with a small diagonal makes the triangle nearly singular."""
    adjacency = nx.to_numpy_array(nx.gnp_random_graph(30, density, 0), dtype=bool)
    adjacency[:clique, :clique] = True
    rows = np.tril(np.random.default_rng(0).standard_normal((30, 30)), -1) + diagonal * np.eye(30)
    actual_rows = rows.copy()
    for i in range(30):
        non_neighbor_basis = np.linalg.qr(rows[:i][~adjacency[i, :i]].T).Q
        for _ in range(2):
            rows[i] -= non_neighbor_basis @ (non_neighbor_basis.T @ rows[i])
        rows[i] /= np.linalg.norm(rows[i])
    _project_rows(actual_rows, adjacency)
    np.testing.assert_allclose(actual_rows @ actual_rows.T, rows @ rows.T, atol=1e-10)


@pytest.mark.parametrize("seed", range(16))
def test_shifted_equals_a_convex_solver(seed):
    rng = np.random.default_rng(seed)
    adjacency = nx.to_numpy_array(nx.gnm_random_graph(7, 5 + seed, seed), dtype=bool)
    target = np.triu(rng.uniform(-1, 1, (7, 7)) * adjacency)
    target = target + target.T
    mean = [0.3, -0.1, 0.01, 0.6][seed % 4]
    floor = 0.1
    matrix = cp.Variable((7, 7), symmetric=True)
    constraints = [
        cp.multiply(matrix, ~adjacency) == np.eye(7),
        matrix >> floor * np.eye(7),
        np.sign(mean) * (cp.sum(cp.multiply(matrix, adjacency)) / adjacency.sum() - mean) >= 0,
    ]
    cp.Problem(cp.Minimize(cp.sum_squares(matrix - target)), constraints).solve(cp.SCS, eps=1e-9)
    if matrix.value is None:
        with pytest.raises(gms_hpc.Infeasible):
            find_nearest_correlation(target, adjacency, mean, floor)
        return
    actual = find_nearest_correlation(target, adjacency, mean, floor)
    np.testing.assert_allclose(actual, matrix.value, atol=1e-6)
    assert np.linalg.eigvalsh(actual)[0] >= floor
    assert np.sign(mean) * (actual[adjacency].mean() - mean) >= -1e-15


def test_shifted_keeps_a_valid_target_and_reaches_the_stars_limit():
    target = [[1, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 1]]
    model = gms_hpc.generate(graph=nx.path_graph(3), generator={"name": "shifted", "target": target})
    np.testing.assert_allclose(model.matrix, target, atol=1e-9)
    assert_valid_model(gms_hpc.generate(graph=nx.star_graph(9), generator={"name": "shifted", "mean": 0.95 / 3 - 1e-4}))


@pytest.mark.parametrize(
    ("graph", "generator", "reason"),
    [
        (nx.star_graph(9), {"name": "shifted", "mean": 0.95 / 3 + 1e-4}, "nearer to 0"),
        (nx.star_graph(9), {"name": "fixed_strength", "strength": 0.34}, "below 0.333"),
        (nx.complete_graph(40), {"name": "fixed_strength", "strength": 0.15}, "draws of the signs"),
    ],
)
def test_an_infeasible_request_raises_with_its_reason(graph, generator, reason):
    with pytest.raises(gms_hpc.Infeasible, match=reason):
        gms_hpc.generate(graph=graph, generator=generator)


def test_infeasible_matrices_are_counted_and_all_infeasible_is_an_error(tmp_path):
    study = {
        "variables": 10,
        "density": [0, 0.3, 1],
        "models": 20,
        "generator": {"name": "fixed_strength", "strength": 0.45},
    }
    table = summarize_study(tmp_path, study, "density").xs("density_realised", level="metric")
    assert (table["models"] + table["infeasible"] == 20).all()
    assert table["infeasible"][0] == 0 < table["infeasible"][0.3] < table["infeasible"][1] == 20
    with pytest.raises(gms_hpc.Infeasible, match="degree 9"):
        run_study(tmp_path, study | {"density": 1}, "none.h5")
    assert not (tmp_path / "none.h5").exists()


def test_an_isolated_edge_that_cancels_is_still_an_edge():
    magnitudes = np.abs(draw_edge_entries("dominant_diagonal", nx.path_graph(2), 50)).round(12)
    assert set(magnitudes.flat) == {1e-9, round(2 / 3, 12)}


def test_fixed_strength_and_the_repair():
    assert set(np.abs(draw_edge_entries({"name": "fixed_strength", "strength": 0.3}, nx.cycle_graph(9), 5)).flat) == {
        0.3
    }
    star = gms_hpc.generate(graph=nx.star_graph(19))
    assert star.repaired
    assert np.linalg.eigvalsh(star.matrix)[0] == pytest.approx(0.05)


def test_model_statistics_describe_the_generated_model(tmp_path):
    model_options = {"variables": 15, "density": 0.3, "generator": "cordoba", "seed": 4}
    model = gms_hpc.generate(**model_options)
    first_matrix = (
        gms_hpc.load(run_study(tmp_path, model_options | {"models": 1, "matrices_per_graph": 2}))
        .squeeze()
        .isel(matrix=0)
    )
    entries = model.matrix[np.triu(model.adjacency)]
    expected = [nx.density(model.graph), np.abs(entries).mean(), model.min_eigenvalue, 0, model.fill_in]
    np.testing.assert_allclose(first_matrix.statistics, expected)
    np.testing.assert_array_equal(first_matrix.histogram, np.histogram(entries, 100, (-1, 1))[0])


@pytest.mark.parametrize("network", ["partial", "kendall"])
def test_samples_have_the_models_covariance(network):
    model = gms_hpc.generate(5, 0.6, seed=1, network=network)
    np.testing.assert_allclose(
        model.covariance, np.linalg.inv(model.matrix) if network == "partial" else model.matrix, atol=1e-12
    )
    np.testing.assert_allclose(np.cov(model.sample(200_000).T), model.covariance, atol=0.02)
    assert not np.allclose(model.sample(3), model.sample(3))
