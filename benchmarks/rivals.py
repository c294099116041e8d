"""The lassos, the nodewise test and the bootstrap, against R's packages.

R's times were measured separately, on one thread, in units of plain.py's time for the paper's 12 cells in the same
minute: huge 1.6, qgraph 1.9.3, SILGGM 1.0.0 and bootnet. That unit is measured again here, so no R is needed.
"""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from studies import time_plain_cells
from timing import ENVIRONMENT, TEMPORARY_DIRECTORY, print_table, time_call, time_model

import gms_hpc
from gms_hpc.selection.fit_context import FitSettings
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.selection.procedures.correlations import compute_correlation_matrices
from gms_hpc.selection.samples import Samples

BAND = {"graph": {"name": "band", "width": 1}, "generator": {"name": "diagonal_shift", "weight": 0.3, "floor": 0.2}}
# At N = 20, 100 and 200, with n = 100.
R_UNITS = {
    "glasso at ten penalties (huge)": (0.25, 7.9, 48),
    "glasso by EBIC (qgraph)": (4.4, 498, 5350),
    "mb by StARS (huge)": (125, 207, 613),
    "partial_desparsified (SILGGM)": (0.65, 13, 57),
}
TESTCOR_SECONDS = 0.16
PEER_DATA_DIRECTORY = Path(__file__).parent.parent / "tests/files/peers"
SINGLE_THREAD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
BOOTNET_UNITS = {"partial": 9.0, "glasso": 12.5}


def benchmark_r_packages() -> None:
    """times faster than R, a replicate through gms_hpc.run"""
    rows = {name: {"method": name} for name in R_UNITS}
    for size_index, (variable_count, replicate_count) in enumerate(((20, 100), (100, 5), (200, 2))):
        max_correlation = np.abs(np.triu(np.corrcoef(gms_hpc.generate(variable_count, **BAND).sample(100).T), 1)).max()
        path = {"name": "glasso", "penalty": np.geomspace(max_correlation, max_correlation / 10, 10).tolist()}
        configs = [
            {"procedure": path},
            {"procedure": "glasso"},
            {"procedure": "mb"},
            {"network": "partial_desparsified"},
        ]
        study = BAND | {
            "variables": variable_count,
            "density": [2 / variable_count],
            "sample_size": 100,
            "replicates": replicate_count,
        }
        for name, config in zip(R_UNITS, configs, strict=True):
            product_time = (
                time_model(study | {"network": "partial", "procedure": "BH"} | config) / replicate_count * 1e6
            )
            rows[name] |= {
                f"µs, N={variable_count}": product_time,
                f"ratio, N={variable_count}": R_UNITS[name][size_index] * time_plain_cells() / product_time,
            }
    print_table(list(rows.values()))


def benchmark_bootstrap() -> None:
    """a resample of gms_hpc.select at N = 20, n = 500, against bootnet"""
    table = gms_hpc.generate(20, **BAND).sample(500)
    rows = []
    for name, options in (("partial", {"network": "partial"}), ("glasso", {"procedure": "glasso"})):
        product_time = time_call(lambda options=options: gms_hpc.select(table, bootstrap=500, **options)) / 500 * 1e6
        rows.append(
            {"method": name, "µs": product_time, "ratio": BOOTNET_UNITS[name] * time_plain_cells() / product_time}
        )
    print_table(rows)


def benchmark_r_bridge() -> None:
    """ms per replicate at N = 20, n = 300, for functions in R and in Python that do nothing"""
    (TEMPORARY_DIRECTORY / "idle.R").write_text("idle <- function(sample) diag(ncol(sample))")
    study = {"variables": 20, "density": [0.2], "sample_size": 300, "replicates": 1000, "network": "partial"}
    try:
        r_time = time_model(study | {"procedure": f"{TEMPORARY_DIRECTORY}/idle.R:idle"}, 8)
        python_time = time_model(study | {"procedure": lambda sample: np.eye(20)}, 8)
    except gms_hpc.InputError as error:
        print(f"This part is skipped: {error}")
        return
    print_table([{"R": r_time, "Python": python_time, "the bridge": r_time - python_time}])


def _time_r_call(call: str, table: np.ndarray, repeat_count: int) -> float:
    """Return the seconds per evaluation of the R expression `call`, in which `x` is `table`, with qgraph loaded."""
    path = TEMPORARY_DIRECTORY / "x.csv"
    np.savetxt(path, table, delimiter=",")
    script = (
        "suppressMessages(library(qgraph)); x <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE));"
        f"fit <- function() suppressWarnings(suppressMessages({call})); if ({repeat_count} > 1) result <- fit();"
        f"cat(system.time(for (k in 1:{repeat_count}) result <- fit())[[3]] / {repeat_count})"
    )
    return float(subprocess.check_output(["Rscript", "-e", script, path], env=ENVIRONMENT | SINGLE_THREAD_ENVIRONMENT))


def benchmark_qgraph() -> None:
    """ms side by side with qgraph, where R has it (Debian: r-cran-qgraph)"""
    items = np.loadtxt(PEER_DATA_DIRECTORY / "likert_600x25.csv", delimiter=",")
    tables = {
        f"band, 100 × {variable_count}": gms_hpc.generate(variable_count, **BAND).sample(100)
        for variable_count in (20, 100)
    } | {
        "Likert items, 600 × 25": items,
        "cordoba, 300 × 50": gms_hpc.generate(50, 0.1, generator="cordoba").sample(300),
        "g_wishart, 300 × 100": gms_hpc.generate(100, 0.1, generator="g_wishart").sample(300),
    }
    rows = []
    try:
        for name, table in tables.items():
            r_time = _time_r_call(
                "EBICglasso(cor(x), nrow(x), checkPD = FALSE)", table, 1 if table.shape[1] > 25 else 20
            )
            fit_time = time_call(partial(_fit_method, "partial", "glasso", table), 5)
            select_time = time_call(partial(gms_hpc.select, table, procedure="glasso"), 5)
            rows.append({"job": f"EBIC: {name}", "qgraph": r_time, "the fit": fit_time, "select": select_time})
        fit_time = time_call(lambda: compute_correlation_matrices(Samples(items.T[None]), "latent"), 20)
        rows.append({"job": "cor_auto, 600 × 25", "qgraph": _time_r_call("cor_auto(x)", items, 2), "the fit": fit_time})
    except FileNotFoundError, subprocess.CalledProcessError:
        print("R or qgraph is missing, so this part is skipped.")
        return
    times = pd.DataFrame(rows).set_index("job") * 1e3
    print_table(times.assign(ratio=times["qgraph"] / times["the fit"]).reset_index().to_dict("records"))


def _fit_method(network: str, procedure: str, table: np.ndarray) -> None:
    """Fit `network` and `procedure` to `table`, without the validation of `gms_hpc.select`."""
    Method(Network.find_class(network)(), Procedure.find_class(procedure)()).fit(Samples(table.T[None]), FitSettings())


def benchmark_max_t() -> None:
    """ms for step-down max-T with 1,000 draws at 300 × 26, against TestCor's time from another machine"""
    table = np.loadtxt(PEER_DATA_DIRECTORY / "sbm26_n300.csv", delimiter=",")
    fit_time = time_call(partial(_fit_method, "pearson", "max_t", table), 20)
    select_time = time_call(partial(gms_hpc.select, table, network="pearson", procedure="max_t"), 20)
    print_table([{"the fit": fit_time * 1e3, "select": select_time * 1e3, "ratio": TESTCOR_SECONDS / fit_time}])
