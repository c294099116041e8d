"""Generators, the graphical lasso and Kendall's tau, against the tools that people would use instead."""

import time
import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
from sklearn.covariance import graphical_lasso
from studies import time_plain_cells
from timing import print_table, time_call, time_model

import gms_hpc
from gms_hpc.numerics.lasso_paths import GlassoPath

GENERATORS = ("dominant_diagonal", "diagonal_shift", "cholesky", "fixed_strength", "cordoba", "uniform", "shifted")


def fit_glasso(matrix: np.ndarray, penalty: float) -> np.ndarray | None:
    """Return the graphical lasso of the correlation `matrix` at `penalty`, or None if it does not converge."""
    path = GlassoPath(matrix[None])
    path.fit_penalties(np.array([penalty]))
    return path.compute_precisions()[0] if path.converged[0] else None


def benchmark_generators() -> None:
    """µs per matrix through gms_hpc.run, with 10 matrices a graph and the graph and its cover included"""
    rows = []
    for name in GENERATORS:
        row = {"generator": name}
        generator = {"name": name} | {"fixed_strength": {"strength": 0.04}, "shifted": {"mean": 0.05}}.get(name, {})
        for variable_count, density in ((20, 0.5), (51, 0.1), (51, 0.5), (200, 0.1), (200, 0.5)):
            study = {
                "variables": variable_count,
                "density": [density],
                "generator": generator,
                "matrices_per_graph": 10,
            }
            row[f"N={variable_count} d={density}"] = time_model(study) * 1e5
        rows.append(row)
    print_table(rows)
    print(f"A quarter of plain.py's 'all cells' is {time_plain_cells() / 4:.0f} µs.")
    _compare_with_cvxpy()


def _compare_with_cvxpy() -> None:
    """Time the generator `shifted` against CVXPY on the same projection problem."""
    adjacency = gms_hpc.generate(51, 0.1).adjacency
    rng = np.random.default_rng(0)
    target = np.triu(rng.uniform(-1, 1, (51, 51)), 1)
    target = (target + target.T) * adjacency
    matrix = cp.Variable((51, 51), symmetric=True)
    constraints = [cp.multiply(matrix, ~adjacency) == np.eye(51), matrix >> 0.05 * np.eye(51)]
    constraints.append(cp.sum(cp.multiply(matrix, adjacency)) >= 0.1 * adjacency.sum())
    peer_time = time_call(
        lambda: cp.Problem(cp.Minimize(cp.sum_squares(matrix - target)), constraints).solve(cp.SCS, eps=1e-9)
    )
    product_time = time_call(
        lambda: gms_hpc.generate(51, 0.1, generator={"name": "shifted", "target": target.tolist()})
    )
    ratio = peer_time / product_time
    print(f"gms_hpc.generate with shifted at N = 51, d = 0.1 is {ratio:.1f} times faster than CVXPY with SCS.")


def benchmark_glasso() -> None:
    """µs per fit at penalty 0.1, against scikit-learn at its defaults and at equal accuracy"""
    warnings.simplefilter("ignore")
    print_table([_measure_glasso(variable_count, n) for variable_count, n in ((20, 100), (100, 300))])
    singular_matrix = np.corrcoef(gms_hpc.generate(50, 0.2).sample(20).T)
    start = time.perf_counter()
    precision = fit_glasso(singular_matrix, 1e-4)
    outcome = "is counted as failed" if precision is None else "converges"
    print(f"N = 50, n = 20, penalty 1e-4 {outcome} in {time.perf_counter() - start:.2f} s.")


def _measure_glasso(variable_count: int, n: int) -> dict[str, float]:
    """Return the error and the timings of the graphical lasso on `variable_count` variables and `n` rows."""
    matrices = [np.corrcoef(gms_hpc.generate(variable_count, 0.2, seed=seed).sample(n).T) for seed in range(10)]

    def fit_with_sklearn(tolerance: float, inner_tolerance: float) -> list[np.ndarray]:
        return [
            graphical_lasso(matrix, 0.1, tol=tolerance, enet_tol=inner_tolerance, max_iter=200)[1]
            for matrix in matrices
        ]

    def fit_with_product() -> list[np.ndarray]:
        return [fit_glasso(matrix, 0.1) for matrix in matrices]

    exact = np.array(fit_with_sklearn(1e-12, 1e-14))
    error = np.abs(fit_with_product() - exact).max()
    tolerance = next(
        t for t in 10.0 ** -np.arange(3, 13) if np.abs(fit_with_sklearn(t, t / 100) - exact).max() <= error
    )
    fit_time = time_call(fit_with_product) * 1e5
    equal_accuracy_time = time_call(lambda: fit_with_sklearn(tolerance, tolerance / 100)) * 1e5
    default_time = time_call(lambda: fit_with_sklearn(1e-4, 1e-4)) * 1e5
    study = {"variables": variable_count, "density": [0.2], "sample_size": n, "network": "partial"}
    replicate_time = time_model(study | {"procedure": {"name": "glasso", "penalty": 0.1}}) * 1e4
    ratios = {"ratio at equal accuracy": equal_accuracy_time / fit_time, "ratio to defaults": default_time / fit_time}
    return {"N": variable_count, "error": error, "fit": fit_time, **ratios, "a replicate of a study": replicate_time}


def benchmark_kendall() -> None:
    """ms for gms_hpc.select with p-values, against DataFrame.corr"""
    rows = []
    for n, variable_count, has_ties in (
        (2000, 100, False),
        (2000, 100, True),
        (25_000, 20, True),
        (100_000, 20, False),
        (100_000, 20, True),
    ):
        frame = pd.DataFrame(np.random.default_rng(0).standard_normal((n, variable_count))).round(0 if has_ties else 15)
        product_time = time_call(lambda frame=frame: gms_hpc.select(frame, "kendall")) * 1e3
        peer_time = time_call(lambda frame=frame: frame.corr(method="kendall"), 2) * 1e3
        rows.append(
            {
                "rows": n,
                "columns": variable_count,
                "ties": has_ties,
                "gms-hpc": product_time,
                "pandas": peer_time,
                "ratio": peer_time / product_time,
            }
        )
    print_table(rows)
