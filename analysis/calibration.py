"""Measure the coverage of `select`'s intervals, and the accuracy of `power`'s sample sizes.

python analysis/calibration.py [intervals] [power]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import gms_hpc
from gms_hpc.core.arrays import count_pairs, get_pair_indices, to_symmetric_matrix
from gms_hpc.selection.fit_context import FitSettings
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.partial_auto.network import PartialAuto
from gms_hpc.selection.procedures.multiple import BenjaminiHochberg
from gms_hpc.selection.samples import Samples

GAUSSIAN = {"name": "gaussian"}
DISTRIBUTIONS = {
    "Gaussian": GAUSSIAN,
    "Student(3)": {"name": "student", "dof": 3},
    "lognormal": GAUSSIAN | {"margins": "lognormal"},
    "AR(0.5)": GAUSSIAN | {"serial": 0.5},
}
TARGET_TPR = 0.8


def measure_coverage(distribution: dict[str, Any], model_count: int, sample_size: int = 250) -> tuple[float, float]:
    """Return the fraction of 95% intervals that contain the true value, among all pairs and among the edges.

    It uses one sample of `sample_size` rows of `distribution` from each of `model_count` models.
    """
    is_covered = []
    is_edge = []
    for seed in range(model_count):
        model = gms_hpc.generate(10, 0.3, generator="uniform", seed=seed, distribution=distribution)
        intervals = gms_hpc.select(model.sample(sample_size)).edges
        true_values = -model.matrix[get_pair_indices(10)]
        is_covered += list((intervals["lower"] <= true_values) & (true_values <= intervals["upper"]))
        is_edge += list(true_values != 0)
    return np.mean(is_covered), np.mean(is_covered, where=is_edge)


# A generator's name is hashed into its random stream, so renaming the next two changes the manual's figures.
def sparse(adjacency: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a matrix whose edges in `adjacency` have random signs, and magnitudes from 0.08 to 0.35."""
    variable_count = len(adjacency)
    magnitudes = rng.uniform(0.08, 0.35, count_pairs(variable_count))
    signs = rng.choice([-1, 1], count_pairs(variable_count))
    return np.eye(variable_count) + to_symmetric_matrix(magnitudes * signs, variable_count) * adjacency


def many_weak(adjacency: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a matrix of the size of `adjacency` with six strong pairs, and all the others between 0 and 0.07."""
    variable_count = len(adjacency)
    weak_values = rng.uniform(0.001, 0.07, count_pairs(variable_count))
    matrix = np.eye(variable_count) - to_symmetric_matrix(weak_values, variable_count)
    for node in range(0, 12, 2):
        matrix[node, node + 1] = matrix[node + 1, node] = -rng.uniform(0.2, 0.35)
    return matrix


# By label: the arguments of `generate`, and the pilot's sample size.
POWER_SETTINGS = {
    "sparse, n = 200": ({"variables": 16, "degree": 2.5, "generator": sparse}, 200),
    "many weak edges, n = 250": ({"variables": 14, "density": 1, "generator": many_weak}, 250),
    "Likert, n = 350": (
        {"variables": 12, "degree": 3, "generator": sparse, "distribution": GAUSSIAN | {"margins": "likert"}},
        350,
    ),
    "AR(0.5), n = 400": (
        {"variables": 10, "degree": 3, "generator": sparse, "distribution": DISTRIBUTIONS["AR(0.5)"]},
        400,
    ),
}


def measure_selection_rates(model: Any, sample_sizes: np.ndarray, replicate_count: int) -> np.ndarray:
    """Return how often the default method selects each pair in new samples from `model`, (sample size, pair)."""
    method = Method(PartialAuto(), BenjaminiHochberg())
    rates = []
    for sample_size in sample_sizes:
        samples = Samples(np.array([model.sample(sample_size).T for _ in range(replicate_count)]))
        rates.append(method.fit(samples, FitSettings()).edges.mean(axis=(0, 1)))
    return np.array(rates)


def score_estimate(estimate: Any, edge_rates: np.ndarray, sample_sizes: np.ndarray) -> list[float]:
    """Return the true TPR at the sample size of `estimate`, and whether its range contains the size that is needed.

    `estimate` comes from `power`, and `edge_rates` (sample size, edge) are the selection rates at `sample_sizes`.
    """
    log_sizes = np.log(sample_sizes)
    tpr_curve = np.maximum.accumulate(edge_rates.mean(axis=1))
    required_size = np.exp(np.interp(TARGET_TPR, tpr_curve, log_sizes, right=np.inf))
    attained_tpr = np.interp(np.log(estimate.sample_size or np.nan), log_sizes, tpr_curve)
    return [attained_tpr, (estimate.low or np.inf) <= required_size <= (estimate.high or np.inf)]


def score_pilots(
    model_options: dict[str, Any], pilot_size: int, pilot_count: int, replicate_count: int = 200
) -> Iterator[list[float]]:
    """Yield each pilot's `score_estimate` for its selected edges, followed by that for the edges of at least 0.1."""
    model = gms_hpc.generate(**model_options, seed=1)
    sample_sizes = np.round(pilot_size * 2.0 ** np.arange(-2.5, 4.1, 0.5)).astype(int)
    rates = measure_selection_rates(model, sample_sizes, replicate_count)
    is_strong = np.abs(model.matrix[get_pair_indices(len(model.matrix))]) >= 0.1
    for _ in range(pilot_count):
        estimate = gms_hpc.power(model.sample(pilot_size))
        is_selected = estimate.selection.edges["selected"]
        yield [
            *score_estimate(estimate, rates[:, is_selected], sample_sizes),
            *score_estimate(estimate.at_least, rates[:, is_strong], sample_sizes),
        ]


def check_intervals() -> None:
    """Print the coverage of `select`'s intervals under each of `DISTRIBUTIONS`."""
    for label, distribution in DISTRIBUTIONS.items():
        pair_coverage, edge_coverage = measure_coverage(distribution, 400)
        print(f"{label}: {pair_coverage:.3f} of all intervals cover, and {edge_coverage:.3f} of the edges'", flush=True)


def check_power() -> None:
    """Print the accuracy of `power`'s sample sizes under each of `POWER_SETTINGS`."""
    for label, (model_options, pilot_size) in POWER_SETTINGS.items():
        scores = np.array(list(score_pilots(model_options, pilot_size, 50))).T
        for edge_set, (tprs, is_covered) in {"selected": scores[:2], "at least 0.1": scores[2:]}.items():
            finite_tprs = tprs[np.isfinite(tprs)]
            median = f", with a median TPR of {np.median(finite_tprs):.2f}" if len(finite_tprs) else ""
            print(
                f"{label}, {edge_set}: {len(finite_tprs)} sizes named{median}; {is_covered.mean():.0%} of ranges hold",
                flush=True,
            )


CHECKS = {"intervals": check_intervals, "power": check_power}

if __name__ == "__main__":
    with threadpool_limits(1):
        for check_name in sys.argv[1:] or CHECKS:
            CHECKS[check_name]()
