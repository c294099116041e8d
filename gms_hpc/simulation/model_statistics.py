"""The statistics that a task records of each matrix."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.axes import MODEL_STATISTICS
from gms_hpc.core.jit import kernel
from gms_hpc.models.base import Model
from gms_hpc.study.outputs import HISTOGRAM_BIN_COUNT


def build_model_row(model: Model | None) -> Floats:
    """Return a matrix's `infeasible`, `MODEL_STATISTICS` and histogram in one row. `model` is None if infeasible."""
    histogram_start = 1 + len(MODEL_STATISTICS)
    row = np.full(histogram_start + HISTOGRAM_BIN_COUNT, np.nan)
    row[0] = model is None
    if model:
        edge_count, absolute_sum = _summarize_edges(model.matrix, model.graph.adjacency, row[histogram_start:])
        density = edge_count / len(model.graph.edge_mask)
        mean_abs = absolute_sum / edge_count if edge_count else np.nan
        row[1:histogram_start] = density, mean_abs, model.min_eigenvalue, model.repaired, model.fill_in
    return row


@kernel("Tuple((i8, f8))(f8[:, :], b1[:, :], f8[::1])")
def _summarize_edges(matrix: Floats, adjacency: Bools, histogram: Floats) -> tuple[int, float]:
    """Return the number of edges and the sum of their absolute entries. `histogram` has equal bins on [−1, 1]."""
    histogram[:] = 0
    edge_count, absolute_sum = 0, 0.0
    for i in range(len(matrix)):
        for j in range(i):
            entry = matrix[i, j] * adjacency[i, j]
            bin_index = min(int((entry + 1) / 2 * len(histogram)), len(histogram) - 1)
            histogram[bin_index] += entry != 0
            edge_count += entry != 0
            absolute_sum += abs(entry)
    return edge_count, absolute_sum
