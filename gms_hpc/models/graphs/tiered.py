"""The band, hub and cluster graphs of the R package huge, at any density that they can reach."""

import math
from typing import ClassVar

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Ints, Rng, count_pairs, get_pair_indices, to_symmetric_matrix
from gms_hpc.core.component import Count, Number
from gms_hpc.models.base import Family, Graph
from gms_hpc.models.graphs.families import find_density_violation


class TieredFamily(Family):
    """A family that ranks the pairs in tiers, and joins whole tiers in order until it reaches the density.

    The pairs of the last tier that is needed become edges independently, with equal probability.
    """

    def get_pair_tiers(self, variable_count: int) -> Ints:
        """Return each pair's tier in pair order: from 1, or 0 if the pair is never an edge."""
        raise NotImplementedError

    def get_requested_tier_count(self) -> float | None:
        """Return how many tiers the options fill, possibly a fraction, or None if the study's density decides."""
        raise NotImplementedError

    def get_fixed_density(self, variable_count: int) -> float | None:
        tier_count = self.get_requested_tier_count()
        if tier_count is None:
            return None
        tiers = self.get_pair_tiers(variable_count)
        edge_probabilities = np.clip(tier_count + 1 - tiers, 0, 1) * (tiers > 0)
        return float(np.mean(edge_probabilities))

    def find_undefined_reason(self, variable_count: int, density: float) -> str | None:
        max_density = float(np.mean(self.get_pair_tiers(variable_count) > 0))
        return find_density_violation(self.label, variable_count, density, 0, max_density)

    def draw_graph(self, rng: Rng, variable_count: int, density: float) -> Graph:
        tiers = self.get_pair_tiers(variable_count)
        tier_sizes = np.bincount(tiers)[1:]
        earlier_pair_counts = tier_sizes.cumsum() - tier_sizes
        expected_edge_count = round(density * count_pairs(variable_count), 5)
        # By tier, from 0. A value above 1 fills the tier, and one below 0 leaves it empty.
        edge_probabilities = np.append(0, (expected_edge_count - earlier_pair_counts) / tier_sizes)
        edge_mask = rng.random(len(tiers)) < edge_probabilities[tiers]
        return Graph(to_symmetric_matrix(edge_mask, variable_count))


class Band(TieredFamily):
    """Each node is joined to its nearest in a row: a path, then nodes two apart, and so on."""

    name: ClassVar[str] = "band"
    width: Count | None = Field(None, ge=1, description="join nodes at most this far apart, whatever the density")

    def get_pair_tiers(self, variable_count: int) -> Ints:
        first_nodes, second_nodes = get_pair_indices(variable_count)
        return second_nodes - first_nodes

    def get_requested_tier_count(self) -> int | None:
        return self.width


class BlockFamily(TieredFamily):
    """A family whose edges lie within nearly equal blocks of at most `run` consecutive nodes."""

    run: Count = Field(20, ge=2, description="the most nodes in a run of consecutive nodes")

    def get_block_positions(self, variable_count: int) -> Ints:
        """Return the position of each pair's first node in its block, from 1, or 0 for a pair across two blocks."""
        block_count = math.ceil(variable_count / self.run)
        blocks = np.arange(variable_count) * block_count // variable_count
        first_nodes, second_nodes = get_pair_indices(variable_count)
        block_starts = np.searchsorted(blocks, blocks[first_nodes])
        return (first_nodes + 1 - block_starts) * (blocks[first_nodes] == blocks[second_nodes])


class Hub(BlockFamily):
    """Runs of about 20 nodes. The first of each is joined to the rest, then the second, and so on."""

    name: ClassVar[str] = "hub"
    hubs: Count | None = Field(None, ge=1, description="this many hubs in each run, whatever the density")

    def get_pair_tiers(self, variable_count: int) -> Ints:
        return self.get_block_positions(variable_count)

    def get_requested_tier_count(self) -> int | None:
        return self.hubs


class Cluster(BlockFamily):
    """Runs of about 20 nodes, with random edges within each and none between them."""

    name: ClassVar[str] = "cluster"
    probability: Number | None = Field(None, ge=0, le=1, description="of an edge within a run, whatever the density")

    def get_pair_tiers(self, variable_count: int) -> Ints:
        return np.minimum(self.get_block_positions(variable_count), 1)

    def get_requested_tier_count(self) -> float | None:
        return self.probability
