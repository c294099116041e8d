"""How many Gibbs sweeps `uniform` needs at N = 100. Takes about a quarter of an hour.

    python analysis/sweeps.py

Prints, for three statistics of the whole matrix, how far the mean after each number of sweeps is from the mean under
the uniform distribution, in standard deviations of that distribution. On chordal graphs `cordoba` draws from it
exactly, and on the others a long chain approximates it.
"""

import networkx as nx
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gms_hpc

DRAW_COUNT = 200
SWEEP_COUNTS = (2, 5, 10, 15, 20, 30)
GRAPHS = {
    "star": nx.star_graph(99),
    "tree": nx.barabasi_albert_graph(100, 1, seed=0),
    "complete": nx.complete_graph(100),
    "barabasi_albert 0.1": nx.barabasi_albert_graph(100, 5, seed=0),
    **{f"erdos_renyi {density}": nx.gnp_random_graph(100, density, seed=0) for density in (0.1, 0.5, 0.9)},
}


def draw_matrix_statistics(graph: nx.Graph, generator: object, first_seed: int) -> pd.DataFrame:
    """Return three statistics of `DRAW_COUNT` matrices from `generator` on `graph`, seeded from `first_seed`."""
    rows = []
    for seed in range(first_seed, first_seed + DRAW_COUNT):
        model = gms_hpc.generate(graph=graph, generator=generator, seed=seed)
        log_eigenvalues = np.log(np.linalg.eigvalsh(model.matrix))
        rows.append([np.abs(model.matrix[model.adjacency]).mean(), log_eigenvalues.sum(), log_eigenvalues[0]])
    return pd.DataFrame(rows, columns=["mean_abs", "log det", "log min eigenvalue"])


def main() -> None:
    """Print the standardized bias of each statistic after each of `SWEEP_COUNTS`, for each of `GRAPHS`."""
    print(f"The standard error of each entry is about {np.sqrt(2 / DRAW_COUNT):.2f}.")
    for name, graph in GRAPHS.items():
        reference_generator = "cordoba" if nx.is_chordal(graph) else {"name": "uniform", "sweeps": 150}
        reference = draw_matrix_statistics(graph, reference_generator, DRAW_COUNT)
        means = {
            sweep_count: draw_matrix_statistics(graph, {"name": "uniform", "sweeps": sweep_count}, 0).mean()
            for sweep_count in SWEEP_COUNTS
        }
        biases = (pd.DataFrame(means).T - reference.mean()) / reference.std()
        print(f"\n{name}\n{biases.T.round(2).to_string()}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
