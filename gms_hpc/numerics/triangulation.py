"""Chordal completion of a graph by the minimum-fill heuristic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gms_hpc.core.arrays import Ints
from gms_hpc.core.jit import kernel


@kernel("i8[::1](u1[:, ::1])", interruptible_size=40_000)
def triangulate_minimum_fill(adjacency: NDArray[np.uint8]) -> Ints:
    """Add edges to `adjacency` (node, node) in place until the graph is chordal. Return the elimination order.

    Each step eliminates the node with the fewest missing edges among its neighbors, so a chordal graph gains no edge.
    """
    node_count = len(adjacency)
    remaining = adjacency.copy()

    def count_exclusive_neighbors(first: Any, second: Any) -> int:
        """Count the remaining neighbors of `first` that are not neighbors of `second`."""
        count = 0
        for node in range(node_count):
            count += remaining[first, node] > remaining[second, node]
        return count

    # The number of edges that the elimination of each node would add.
    fill_counts = np.zeros(node_count, np.int64)
    for node in range(node_count):
        for neighbor in np.flatnonzero(remaining[node]):
            fill_counts[node] += count_exclusive_neighbors(node, neighbor) - 1
    fill_counts //= 2

    order = np.empty(node_count, np.int64)
    for step in range(node_count):
        node = int(np.argmin(fill_counts))
        order[step] = node
        neighbors = np.flatnonzero(remaining[node])
        for i in neighbors:
            for j in neighbors:
                if i < j and not remaining[i, j]:
                    fill_counts[i] += count_exclusive_neighbors(i, j)
                    fill_counts[j] += count_exclusive_neighbors(j, i)
                    for k in range(node_count):
                        fill_counts[k] -= remaining[i, k] & remaining[j, k]
                    remaining[i, j] = remaining[j, i] = 1
                    adjacency[i, j] = adjacency[j, i] = 1
        for i in neighbors:
            fill_counts[i] -= count_exclusive_neighbors(i, node) - 1
        remaining[node, :] = 0
        remaining[:, node] = 0
        fill_counts[node] = node_count * node_count  # Larger than any real count, so that it is not chosen again.
    return order
