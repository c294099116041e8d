"""The G-Wishart against closed forms and rejection sampling."""

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from gms_hpc.models.base import Graph
from gms_hpc.models.generators.uniform import GWishart, Uniform


def draw_matrices(networkx_graph, dof, draw_count):
    """Return `draw_count` G-Wishart matrices on `networkx_graph`, and its adjacency matrix."""
    graph = Graph(nx.to_numpy_array(networkx_graph, dtype=bool))
    generator = GWishart(dof=dof)
    rng = np.random.default_rng(0)
    return np.array([generator.draw_model(rng, graph).matrix for _ in range(draw_count)]), graph.adjacency


@pytest.mark.parametrize(
    ("networkx_graph", "dof", "expected"),
    [
        (nx.complete_graph(6), 3, 1 / 8),
        (nx.complete_graph(4), 9, 1 / 12),
        (nx.cycle_graph(4), 3, 0.167),
        (nx.cycle_graph(4), 6, 0.111),
    ],
)
def test_the_mean_square_of_an_entry(networkx_graph, dof, expected):
    matrices, adjacency = draw_matrices(networkx_graph, dof, 3000)
    assert np.mean(matrices[:, adjacency] ** 2) == pytest.approx(expected, abs=0.004)


def test_draws_agree_with_rejection_sampling_on_a_cycle_of_five():
    actual, adjacency = draw_matrices(nx.cycle_graph(5), 4, 3000)
    rng = np.random.default_rng(1)
    upper = np.triu(rng.uniform(-1, 1, (100_000, 5, 5)) * adjacency)
    proposed = upper + upper.mT + np.eye(5)
    is_positive_definite = np.linalg.eigvalsh(proposed)[:, 0] > 0
    expected = proposed[is_positive_definite & (rng.random(100_000) < np.linalg.det(proposed))]
    for statistic in (
        np.linalg.det,
        lambda matrices: matrices[:, 0, 1],
        lambda matrices: np.linalg.inv(matrices)[:, 0, 2],
    ):
        assert stats.ks_2samp(statistic(actual), statistic(expected)).pvalue > 0.01


def test_two_degrees_of_freedom_are_uniform():
    graph = Graph(nx.to_numpy_array(nx.cycle_graph(5), dtype=bool))
    actual = GWishart(dof=2).draw_model(np.random.default_rng(0), graph)
    expected = Uniform().draw_model(np.random.default_rng(0), graph)
    np.testing.assert_array_equal(actual.matrix, expected.matrix)
