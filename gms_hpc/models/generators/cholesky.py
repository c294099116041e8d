"""The generator of Kalyagin and Kostylev (2023), which draws a sparse Cholesky factor."""

from functools import lru_cache
from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Bools, Rng, count_pairs, scale_to_unit_diagonal
from gms_hpc.models.base import Family, Generator, Graph, Model


@lru_cache(maxsize=1024)
def _solve_entry_probability(variable_count: int, density: float) -> float:
    """Return the probability of a non-zero entry below the diagonal of L that gives LᵀL this expected `density`."""
    from scipy.optimize import brentq

    # Column j is the later column of j pairs. Such a pair is no edge if its own entry is zero, and no later row
    # has both of its entries.
    j = np.arange(1, variable_count)

    def compute_density_error(probability: float) -> float:
        non_edge_counts = j * (1 - probability) * (1 - probability * probability) ** (variable_count - 1 - j)
        return 1 - non_edge_counts.sum() / count_pairs(variable_count) - density

    return brentq(compute_density_error, 0, 1, xtol=1e-14)


class FactorGraph(Graph):
    """The graph of LᵀL, for a triangular L whose columns are permuted into node order.

    `off_diagonal_mask` and `diagonal_mask` mark the non-zero entries of that permuted L.
    """

    def __init__(self, off_diagonal_mask: Bools, diagonal_mask: Bools) -> None:
        support = (off_diagonal_mask | diagonal_mask).astype(np.float32)
        super().__init__((support.T @ support > 0) & ~np.eye(len(support), dtype=bool))
        self.off_diagonal_mask = off_diagonal_mask
        self.diagonal_mask = diagonal_mask


class FactorFamily(Family):
    """The graphs of LᵀL, where the entries of L below the diagonal are non-zero independently."""

    def draw_graph(self, rng: Rng, variable_count: int, density: float) -> Graph:
        probability = _solve_entry_probability(variable_count, density)
        off_diagonal_mask = np.tril(rng.random((variable_count, variable_count)) < probability, -1)
        diagonal_mask = np.eye(variable_count, dtype=bool)
        node_order = rng.permutation(variable_count)
        return FactorGraph(off_diagonal_mask[:, node_order], diagonal_mask[:, node_order])


class Cholesky(Generator):
    """K = LᵀL for a random sparse triangular L. It makes its own graph."""

    name: ClassVar[str] = "cholesky"

    def get_graph_family(self) -> Family:
        return FactorFamily()

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        assert isinstance(graph, FactorGraph)
        factor = rng.uniform(0.1, 0.9, graph.adjacency.shape) * graph.off_diagonal_mask - graph.diagonal_mask
        return Model.from_matrix(graph, scale_to_unit_diagonal(factor.T @ factor))
