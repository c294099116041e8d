"""Runs the benchmarks: ratios measured side by side, through the commands and the Python calls, on one thread.

python benchmarks/run.py [PART]...
"""

import sys

import features
import file_phases
import interfaces
import peers
import ranks
import release
import rivals
import scheduling
import scipy.linalg  # noqa: F401 - its BLAS must be loaded before the threads are limited
import startup
import studies
from threadpoolctl import threadpool_limits

# Each function prints a table, whose caption is its docstring.
PARTS = {
    "paper": studies.benchmark_paper,
    "avx2": studies.benchmark_paper_on_avx2,
    "precision": studies.benchmark_stopping_rule,
    "release": release.benchmark_release,
    "release_avx2": release.benchmark_release_on_avx2,
    "first_run": release.benchmark_first_run,
    "cells": studies.benchmark_cells,
    "untuned": studies.benchmark_random_sizes,
    "replicates": studies.benchmark_replicate_counts,
    "variants": studies.benchmark_variants,
    "threshold_grid": studies.benchmark_threshold_grid,
    "rivals": rivals.benchmark_r_packages,
    "qgraph": rivals.benchmark_qgraph,
    "max_t": rivals.benchmark_max_t,
    "bridge": rivals.benchmark_r_bridge,
    "bootstrap": rivals.benchmark_bootstrap,
    "generators": peers.benchmark_generators,
    "glasso": peers.benchmark_glasso,
    "kendall": peers.benchmark_kendall,
    "studies": features.benchmark_studies,
    "tyler": features.benchmark_tyler,
    "calls": features.benchmark_calls,
    "commands": interfaces.benchmark_commands,
    "memory": interfaces.benchmark_memory,
    "scaling": ranks.benchmark_scaling,
    "mixed": ranks.benchmark_mixed_costs,
    "one_task": ranks.benchmark_one_task,
    "scheduler": scheduling.benchmark_scheduler,
    "startup": startup.benchmark_startup,
    "file_phases": file_phases.benchmark_file_phases,
}

if __name__ == "__main__":
    if unknown_parts := set(sys.argv[1:]) - PARTS.keys():
        sys.exit(f"Unknown part {min(unknown_parts)}. Choose from: {' '.join(PARTS)}")
    with threadpool_limits(1):
        for name in sys.argv[1:] or PARTS:
            print(f"\n## {name}: {PARTS[name].__doc__}", flush=True)
            PARTS[name]()
