"""Families of random graphs with a given expected density, and the family of one fixed graph."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PrivateAttr

from gms_hpc.core.arrays import Ints, Rng, count_pairs, to_symmetric_matrix
from gms_hpc.core.component import Number
from gms_hpc.models.base import Family, Graph

_DENSITY_TOLERANCE = 1e-9


def build_graph(edges: Iterable[tuple[int, int]], variable_count: int, names: Sequence[Any] | None = None) -> Graph:
    """Build a graph on `variable_count` nodes with these `names`, from `edges`, which are pairs of node indices."""
    adjacency = np.zeros((variable_count, variable_count), bool)
    sources, targets = np.array(list(edges), np.int64).reshape(-1, 2).T
    adjacency[sources, targets] = adjacency[targets, sources] = True
    return Graph(adjacency, names)


def find_density_violation(
    label: str, variable_count: int, density: float, min_density: float, max_density: float
) -> str | None:
    """Return a message about the family `label` if `density` is outside [`min_density`, `max_density`], or None."""
    if min_density - _DENSITY_TOLERANCE <= density <= max_density + _DENSITY_TOLERANCE:
        return None
    return f"{label} on {variable_count} variables reaches only densities from {min_density:.4g} to {max_density:.4g}"


def _draw_networkx_seed(rng: Rng) -> int:
    """Draw an integer seed. NetworkX is fastest with Python's own generator, which it builds from an integer."""
    return int(rng.integers(2**63))


class ErdosRenyi(Family):
    """Every pair is an edge with the same probability."""

    name: ClassVar[str] = "erdos_renyi"

    def draw_graph(self, rng: Rng, variable_count: int, density: float) -> Graph:
        # NetworkX's gnp_random_graph has this distribution, but would take longer than a small task's samples.
        edge_mask = rng.random(count_pairs(variable_count)) < density
        return Graph(to_symmetric_matrix(edge_mask, variable_count))


class SteppedFamily(Family):
    """A family whose edge count is set by an integer parameter 1, 2, ...

    Each draw picks one of two adjacent parameter values at random, so that the expected density is the requested one.
    """

    def count_edges(self, variable_count: int) -> Ints:
        """Return the edge count on `variable_count` nodes at each value of the parameter, in increasing order."""
        raise NotImplementedError

    def draw_edges(self, variable_count: int, parameter: int, seed: int) -> Iterable[tuple[int, int]]:
        """Draw the edges of a graph with this `parameter` from `seed`, as pairs of node indices."""
        raise NotImplementedError

    def find_undefined_reason(self, variable_count: int, density: float) -> str | None:
        densities = self.count_edges(variable_count) / count_pairs(variable_count)
        return find_density_violation(self.name, variable_count, density, densities[0], densities[-1])

    def draw_graph(self, rng: Rng, variable_count: int, density: float) -> Graph:
        edge_counts = self.count_edges(variable_count)
        parameters = np.arange(1, len(edge_counts) + 1)
        mean_parameter = np.interp(density * count_pairs(variable_count), edge_counts, parameters)
        parameter = int(mean_parameter + rng.random())
        return build_graph(self.draw_edges(variable_count, parameter, _draw_networkx_seed(rng)), variable_count)


class BarabasiAlbert(SteppedFamily):
    """Preferential attachment, which makes hubs. Densities from 2/N to about 0.5."""

    name: ClassVar[str] = "barabasi_albert"

    def count_edges(self, variable_count: int) -> Ints:
        edges_per_new_node = np.arange(1, variable_count // 2 + 1)
        return edges_per_new_node * (variable_count - edges_per_new_node)

    def draw_edges(self, variable_count: int, parameter: int, seed: int) -> Iterable[tuple[int, int]]:
        import networkx as nx

        return nx.barabasi_albert_graph(variable_count, parameter, seed).edges


class WattsStrogatz(SteppedFamily):
    """A small world: a ring lattice with some edges rewired. Densities from 2/(N−1)."""

    name: ClassVar[str] = "watts_strogatz"
    rewiring: Number = Field(0.1, ge=0, le=1, description="probability that an edge is rewired")

    def count_edges(self, variable_count: int) -> Ints:
        neighbors_per_side = np.arange(1, variable_count // 2 + 1)
        return np.minimum(variable_count * neighbors_per_side, count_pairs(variable_count))

    def draw_edges(self, variable_count: int, parameter: int, seed: int) -> Iterable[tuple[int, int]]:
        import networkx as nx

        return nx.watts_strogatz_graph(variable_count, 2 * parameter, self.rewiring, seed).edges


class StochasticBlock(Family):
    """Two communities of equal size. Densities up to about (1 + 1/contrast)/2."""

    name: ClassVar[str] = "stochastic_block"
    contrast: Number = Field(3.0, ge=1, description="edge probability within a community over that between")

    def _compute_max_density(self, variable_count: int) -> float:
        """Return the expected density on `variable_count` nodes when both communities are complete."""
        first_size, second_size = _split_in_half(variable_count)
        between_fraction = first_size * second_size / count_pairs(variable_count)
        return 1 - between_fraction + between_fraction / self.contrast

    def find_undefined_reason(self, variable_count: int, density: float) -> str | None:
        return find_density_violation(self.label, variable_count, density, 0, self._compute_max_density(variable_count))

    def draw_graph(self, rng: Rng, variable_count: int, density: float) -> Graph:
        import networkx as nx

        within_probability = min(density / self._compute_max_density(variable_count), 1)
        between_probability = within_probability / self.contrast
        # Sparse mode skips ahead geometrically, which it cannot do with a probability near zero.
        graph = nx.stochastic_block_model(
            _split_in_half(variable_count),
            [[within_probability, between_probability], [between_probability, within_probability]],
            seed=_draw_networkx_seed(rng),
            sparse=False,
        )
        return build_graph(graph.edges, variable_count)


def _split_in_half(variable_count: int) -> list[int]:
    return [variable_count // 2, variable_count - variable_count // 2]


class FixedFamily(Family):
    """A family of one graph, which determines the number of variables and the density."""

    _graph: Graph = PrivateAttr()

    @classmethod
    def from_graph(cls, graph: Graph) -> FixedFamily:
        """Create the family whose every draw is `graph`."""
        family = cls()
        family._graph = graph
        return family

    def get_fixed_graph(self) -> Graph:
        return self._graph

    def serialize_inputs(self) -> bytes:
        return self._graph.adjacency.tobytes()

    def get_fixed_density(self, variable_count: int) -> float:
        return float(self._graph.edge_mask.mean())

    def draw_graph(self, rng: Rng, variable_count: int, density: float) -> Graph:
        return self._graph
