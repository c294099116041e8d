"""Whole studies, against the plain NumPy reference."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from reference import plain
from timing import (
    AVX2_ENVIRONMENT,
    ENVIRONMENT,
    TEMPORARY_DIRECTORY,
    build_paper_command,
    print_table,
    run_command,
    time_call,
    time_model,
)

from gms_hpc.core.arrays import count_pairs
from gms_hpc.selection.null_distributions import CorrelationNull
from gms_hpc.selection.procedures.decision import CriticalValueTable
from gms_hpc.selection.procedures.multiple import Storey

STUDENT = {"name": "student", "dof": 3}


def time_plain_cells() -> float:
    """Return the µs that plain.py takes for one replicate of the paper's 12 cells."""
    return sum(plain.microseconds(*cell) for cell in plain.CELLS)


def benchmark_paper() -> None:
    """the full study through `gms-hpc run` on one core, in µs per replicate of the 12 cells"""
    run_command(*build_paper_command("models=1"))
    reference_before = time_plain_cells()
    wall_seconds = time_call(lambda: run_command(*build_paper_command()), 1)
    reference_time = min(reference_before, time_plain_cells())
    product_time = wall_seconds * 1e6 / (20 * 500 * 100)
    print_table(
        [
            {
                "wall s": wall_seconds,
                "gms-hpc": product_time,
                "plain.py": reference_time,
                "ratio": reference_time / product_time,
            }
        ]
    )


def time_plain_model(network: str, variable_count: int, n: int, replicate_count: int) -> float:
    """Return plain.py's seconds for one model of `network`. A slow cell is extrapolated from fewer replicates."""
    if network == "kendall" and variable_count * n * n > 6e8:  # It would need gigabytes for one sample.
        return np.nan
    rng = np.random.default_rng(0)
    operation_count = (
        variable_count * n * (n / 20 if network == "kendall" else 1) + 10 * variable_count * variable_count
    )
    timed_count = int(np.clip(3e7 / operation_count, 1, replicate_count))

    def run_model() -> None:
        plain.run_model(rng, plain.dominant_diagonal(rng, variable_count, 0.5), network, n, timed_count)

    return (
        time_call(run_model, int(np.clip(1e7 / (operation_count * timed_count), 1, 50))) * replicate_count / timed_count
    )


def time_numpy_draw(variable_count: int, n: int, replicate_count: int) -> float:
    """Return NumPy's seconds to draw one model's samples and multiply them by a Cholesky factor."""
    rng = np.random.default_rng(0)
    timed_count = int(np.clip(3e6 / (variable_count * n), 1, replicate_count))
    factor = np.tril(rng.random((variable_count, variable_count)))
    return (
        time_call(lambda: rng.standard_normal((timed_count, n, variable_count)) @ factor.T, 5)
        * replicate_count
        / timed_count
    )


def compare_with_plain(variable_count: int, n: int, replicate_count: int = 100) -> dict[str, Any]:
    """Return how many times faster each network is than plain.py, and all four together."""
    study = {"variables": variable_count, "sample_size": n, "replicates": replicate_count, "density": [0.5]}
    reference_time = {
        network: time_plain_model(network, variable_count, n, replicate_count) for network in plain.NETWORKS
    }
    runnable = [network for network in plain.NETWORKS if np.isfinite(reference_time[network])]
    product_time = {network: time_model(study | {"network": network}) for network in runnable}
    combined_time = time_model(study) if len(runnable) == 4 else np.nan
    ratios = {network: reference_time[network] / product_time.get(network, np.nan) for network in plain.NETWORKS}
    return (
        {"N": variable_count, "n": n, "replicates": replicate_count}
        | ratios
        | {
            "all four": sum(reference_time.values()) / combined_time,
            "all, µs per replicate": combined_time / replicate_count * 1e6,
            "fechner / draw": product_time["fechner"] / time_numpy_draw(variable_count, n, replicate_count),
        }
    )


def benchmark_cells() -> None:
    """times faster than plain.py, through gms_hpc.run"""
    print_table(
        [
            compare_with_plain(variable_count, n)
            for variable_count in (5, 20, 60, 200)
            for n in (variable_count + 5, 300, 5000)
        ]
    )


def benchmark_random_sizes() -> None:
    """times faster than plain.py, at sizes that are drawn at random on each run"""
    rng = np.random.default_rng(time.time_ns())
    sizes = np.exp(rng.uniform(np.log(5), np.log(150), 5)).astype(int).tolist()
    print_table(
        [
            compare_with_plain(variable_count, variable_count + int(np.exp(rng.uniform(np.log(5), np.log(2000)))))
            for variable_count in sorted(sizes)
        ]
    )


def benchmark_replicate_counts() -> None:
    """times faster than plain.py, for few and many replicates"""
    print_table([compare_with_plain(20, 100, replicate_count) for replicate_count in (1, 100, 10_000)])


def benchmark_variants() -> None:
    """µs per replicate of what plain.py cannot run"""
    configs = {
        "partial": {},
        "partial, 10 levels": {"alpha": np.linspace(0.01, 0.1, 10)},
        "partial, adaptive": {"procedure": ["storey", "BKY", "oracle_BH"]},
        "four networks": {"network": plain.NETWORKS},
        "four networks, 10 levels": {"network": plain.NETWORKS, "alpha": np.linspace(0.01, 0.1, 10)},
        "four networks, student": {"network": plain.NETWORKS, "distribution": STUDENT},
        "partial_tyler, student": {"network": "partial_tyler", "distribution": STUDENT},
        "partial_auto": {"network": "partial_auto"},
        "glasso, 0.1": {"procedure": {"name": "glasso", "penalty": 0.1}},
    }
    rows = []
    for name, config in configs.items():
        row = {"study": name}
        for variable_count, n, replicate_count in (
            (5, 50, 100),
            (20, 25, 100),
            (20, 300, 100),
            (60, 300, 100),
            (200, 1000, 10),
        ):
            study = {
                "variables": variable_count,
                "sample_size": n,
                "replicates": replicate_count,
                "network": "partial",
                "density": [0.2],
            }
            row[f"N={variable_count} n={n}"] = time_model(study | config, 0.6) / replicate_count * 1e6
        rows.append(row)
    print_table(rows)


def benchmark_paper_on_avx2() -> None:
    """the paper's study as on a processor that has AVX2 only, against plain.py with the same settings"""
    script = "from reference import plain; print(sum(plain.microseconds(*cell) for cell in plain.CELLS))"
    environment = AVX2_ENVIRONMENT | {"NUMBA_CACHE_DIR": str(TEMPORARY_DIRECTORY / "avx2")}
    run_command(*build_paper_command("models=1"), **environment)
    wall_seconds = time_call(lambda: run_command(*build_paper_command("models=200"), **environment), 1)
    reference_time = float(
        subprocess.check_output(
            [sys.executable, "-c", script], env=ENVIRONMENT | AVX2_ENVIRONMENT, cwd=Path(__file__).parent
        )
    )
    product_time = wall_seconds * 1e6 / (20 * 200 * 100)
    print_table([{"gms-hpc": product_time, "plain.py": reference_time, "ratio": reference_time / product_time}])


def benchmark_stopping_rule() -> None:
    """CPU seconds for the paper's grid, as published and with standard_error: 0.006"""

    def measure_cpu_seconds(*settings: str) -> float:
        before = os.times()
        run_command(*build_paper_command(*settings))
        return sum(os.times()[2:4]) - sum(before[2:4])

    run_command(*build_paper_command("models=1"))
    stopped = measure_cpu_seconds("standard_error=0.006", "replicates=10", "models=10000")
    published = measure_cpu_seconds()
    print_table([{"published": published, "with standard_error": stopped, "fraction": stopped / published}])


def benchmark_threshold_grid() -> None:
    """µs per sample for storey, by the grid of critical values and by computing every p-value"""
    rows = []
    for variable_count, replicate_count in ((20, 100), (200, 2)):
        pair_count = count_pairs(variable_count)
        correlations = np.random.default_rng(0).normal(0, 0.08, (replicate_count, pair_count))
        edge_mask = np.zeros(pair_count, bool)
        null = CorrelationNull(280)
        table = CriticalValueTable([Storey()], np.array([0.05]), pair_count, null)
        calls = {
            "threshold grid": partial(table.find_cutoffs, correlations, edge_mask, 0),
            "p-values": partial(null.compute_p_values, correlations),
        }
        timings = {name: time_call(call, 20) / replicate_count * 1e6 for name, call in calls.items()}
        rows.append({"N": variable_count} | timings)
    print_table(rows)
