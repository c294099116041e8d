"""The maximum spanning tree."""

from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints, get_pair_index_matrix
from gms_hpc.core.jit import kernel
from gms_hpc.selection.fit_context import FitContext
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.selection.result import Result


class SpanningTree(Procedure):
    """The tree that joins all variables by the greatest sum of the network's values."""

    name: ClassVar[str] = "tree"
    is_test: ClassVar[bool] = True

    @property
    def needs_level(self) -> bool:
        return False

    def find_incompatibility(self, network: Network) -> str | None:
        if network.has_standard_errors:
            return None
        return f"tree needs correlations, and {network.label} gives only p-values"

    def select_edges(self, context: FitContext) -> Result:
        trees = find_spanning_trees(context.evidence.values, context.samples.variable_count)
        result = Result.from_evidence(trees[:, None], context.evidence)
        return replace(result, scores=result.values)


def find_spanning_trees(values: Floats, variable_count: int) -> Bools:
    """Return the edge masks of the maximum spanning trees on `variable_count` nodes, for `values` (replicate, pair)."""
    weights = np.nan_to_num(values) + _get_tie_breakers(values.shape[1])
    return _run_prim(np.ascontiguousarray(weights), get_pair_index_matrix(variable_count))


@lru_cache(maxsize=8)
def _get_tie_breakers(pair_count: int) -> Floats:
    """Return a tiny, fixed random offset for each of `pair_count` pairs.

    Sign correlations are often tied. Preferring the first of those would favor models that list their tree first.
    """
    return np.random.default_rng(0).random(pair_count) * 1e-12


@kernel("b1[:, ::1](f8[:, ::1], i8[:, ::1])")
def _run_prim(weights: Floats, pair_indices: Ints) -> Bools:
    """Return the maximum spanning trees of `weights`, (replicate, pair), by the algorithm of Prim (1957).

    `pair_indices` maps two nodes to the index of their pair.
    """
    trees = np.zeros(weights.shape, np.bool_)
    node_count = len(pair_indices)
    for replicate in range(len(weights)):
        pair_weights = weights[replicate]
        is_outside = np.ones(node_count, np.bool_)
        # For each node outside the tree, the heaviest pair that joins it to the tree.
        best_pairs = pair_indices[0].copy()
        added_node = 0
        for _ in range(node_count - 1):
            is_outside[added_node] = False
            best_node = -1
            for node in range(node_count):
                if is_outside[node]:
                    if pair_weights[pair_indices[added_node, node]] > pair_weights[best_pairs[node]]:
                        best_pairs[node] = pair_indices[added_node, node]
                    if best_node < 0 or pair_weights[best_pairs[node]] > pair_weights[best_pairs[best_node]]:
                        best_node = node
            trees[replicate, best_pairs[best_node]] = True
            added_node = best_node
    return trees
