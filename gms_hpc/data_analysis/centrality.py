"""Node centralities of a selected graph, and their intervals."""

from typing import Any

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Bools, Floats, to_symmetric_matrix
from gms_hpc.core.jit import kernel
from gms_hpc.numerics.linalg import factorize_cholesky
from gms_hpc.selection.result import Result

CENTRALITY_NAMES = ("degree", "strength", "expected_influence", "predictability")


def compute_centralities(result: Result, correlations: Floats) -> Floats:
    """Return the `CENTRALITY_NAMES` of each graph in `result`, as (replicate, centrality, variable).

    `correlations` is (replicate, variable, variable). An edge with no value has the weight 1.
    """
    edges = result.edges[:, 0]
    variable_count = correlations.shape[1]
    values = result.values()[:, 0] if result.values else np.ones(edges.shape)
    weights = to_symmetric_matrix(np.where(edges, np.nan_to_num(values, nan=1), 0.0), variable_count)
    adjacency = to_symmetric_matrix(edges, variable_count)
    predictability = _compute_predictability(np.ascontiguousarray(correlations), adjacency)
    return np.stack([adjacency.sum(axis=2), np.abs(weights).sum(axis=2), weights.sum(axis=2), predictability], axis=1)


@kernel("f8[:, ::1](f8[:, :, ::1], b1[:, :, ::1])", calls=[factorize_cholesky])
def _compute_predictability(correlations: Floats, adjacency: Bools) -> Floats:
    """Return the R² of each variable on its neighbors in `adjacency`, (replicate, variable).

    With the variable ordered after its neighbors, the last diagonal entry of the Cholesky factor is √(1 − R²).
    """
    replicate_count, variable_count, _ = correlations.shape
    r_squared = np.empty((replicate_count, variable_count))
    factor = np.empty((variable_count, variable_count))
    indices = np.empty(variable_count + 1, np.int64)
    for replicate in range(replicate_count):
        for node in range(variable_count):
            degree = 0
            for candidate in range(variable_count):
                indices[degree] = candidate  # The next candidate overwrites a non-neighbor.
                degree += adjacency[replicate, node, candidate]
            indices[degree] = node
            for i in range(degree + 1):
                for j in range(i, degree + 1):
                    factor[i, j] = correlations[replicate, indices[i], indices[j]]
                factor[i, i] += 1e-12 * (i < degree)  # Neighbors may be collinear.
            factorize_cholesky(factor, degree + 1)
            residual_deviation = factor[degree, degree]
            r_squared[replicate, node] = 1 - residual_deviation**2 if residual_deviation > 0 else 1.0
    return r_squared


def build_node_table(names: list[Any], centralities: Floats, deviations: Floats | None, alpha: float) -> pd.DataFrame:
    """Tabulate `centralities`, (centrality, variable), with a row for each of `names`.

    `deviations`, (subsample, centrality, variable), are scaled to the sampling error of a new dataset. They add
    intervals of level 1 − `alpha`, and the fraction of the subsamples in which each variable ranks first.
    """
    columns: dict[str, Any] = {"variable": pd.Index(names, tupleize_cols=False)}
    for index, name in enumerate(CENTRALITY_NAMES):
        estimates = centralities[index]
        columns[name] = estimates.astype(int) if name == "degree" else estimates
        if deviations is None:
            continue
        draws = estimates + deviations[:, index]
        min_value = -np.inf if name == "expected_influence" else 0
        max_value = {"degree": len(names) - 1, "predictability": 1}.get(name, np.inf)
        lower, upper = np.clip(np.quantile(draws, [alpha / 2, 1 - alpha / 2], axis=0), min_value, max_value)
        is_first = draws >= draws.max(axis=1, keepdims=True) - 1e-12
        first_fractions = (is_first / is_first.sum(axis=1, keepdims=True)).mean(axis=0)  # Ties share the rank.
        columns |= {f"{name}_lower": lower, f"{name}_upper": upper, f"{name}_first": first_fractions}
    return pd.DataFrame(columns)
