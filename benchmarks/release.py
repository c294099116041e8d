"""This code against an earlier commit's. Two processes run each job alternately, under the same machine load.

python benchmarks/release.py [WORD]...    times the jobs whose names contain one of the words
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from threadpoolctl import threadpool_limits
from timing import (
    AVX2_ENVIRONMENT,
    ENVIRONMENT,
    PAPER_STUDY_PATH,
    ROOT,
    TEMPORARY_DIRECTORY,
    print_table,
    time_call,
    time_first_run,
)

import gms_hpc

# The jobs use only the public calls, because the modules of this commit may have other paths.
RELEASE = os.environ.get("RELEASE", "927ecf2")
_MAX_REPEAT_COUNT = 9
# A job is not repeated once its timed runs have taken this long.
_JOB_BUDGET_SECONDS = 12

# A call, and the number of replicates, or other units, that it computes.
type Job = tuple[Callable[[], object], int]


def _build_study_job(**study: Any) -> Job:
    replicate_count = study["models"] * study["replicates"] * len(study["density"])
    return partial(gms_hpc.run, study, TEMPORARY_DIRECTORY / "r.h5", overwrite=True, quiet=True), replicate_count


def _build_paper_job(**overrides: Any) -> Job:
    study = yaml.safe_load(PAPER_STUDY_PATH.read_text()) | {"density": np.linspace(0.1, 0.9, 20).tolist()}
    del study["title"]
    return _build_study_job(**study | overrides)


def _build_stopping_rule_job() -> Job:
    call, _ = _build_paper_job(standard_error=0.006, replicates=10, models=10_000)
    return call, 1


def _build_distribution_job(network: str = "partial_auto", **distribution: Any) -> Job:
    sizes = {"variables": 20, "density": [0.1, 0.2], "sample_size": 300, "models": 20, "replicates": 100}
    return _build_study_job(**sizes, network=network, procedure="BH", distribution={"name": "gaussian"} | distribution)


def _build_ebic_study_job() -> Job:
    sizes = {"variables": 50, "density": [0.1], "sample_size": 300, "models": 20, "replicates": 1}
    return _build_study_job(**sizes, generator="cordoba", network="partial", procedure="glasso")


def _build_ebic_select_job() -> Job:
    return partial(gms_hpc.select, np.load(os.environ["WISHART_SAMPLE"]), procedure="glasso"), 1


def _build_imputation_job() -> Job:
    increments = gms_hpc.generate(20, 0.15, generator="diagonal_shift").sample(7000)
    prices = np.exp(increments.cumsum(axis=0) / 100)
    prices[np.arange(7000)[:, None] < np.linspace(0, 5000, 20)] = np.nan
    return partial(gms_hpc.select, pd.DataFrame(prices), transform="returns", missing="impute"), 1


def _build_bootstrap_job() -> Job:
    table = gms_hpc.generate(170, 3 / 170, generator="diagonal_shift").sample(2300)
    return partial(gms_hpc.select, table, bootstrap=100), 1


def _build_plugin_metric_job() -> Job:
    (TEMPORARY_DIRECTORY / "edge_metric.py").write_text(
        "def count(result, matrix):\n    return result['edges'].sum()\n"
    )
    sys.path.insert(0, str(TEMPORARY_DIRECTORY))
    sizes = {"variables": 20, "density": [0.1], "sample_size": 300, "models": 4, "replicates": 100}
    procedure = {"name": "glasso", "penalty": 0.15}
    return _build_study_job(**sizes, network="partial", procedure=procedure, metrics=["edge_metric:count"])


def _build_imputed_bootstrap_job() -> Job:
    """A questionnaire of six-point items with 0.7% of its answers missing."""
    latent = gms_hpc.generate(25, 0.15, generator="diagonal_shift").sample(2800)
    answers = np.digitize(latent / latent.std(axis=0), [-1.2, -0.6, 0, 0.5, 1.1]) + 1.0
    answers[np.random.default_rng(0).random(answers.shape) < 0.007] = np.nan
    return partial(gms_hpc.select, pd.DataFrame(answers), missing="impute", bootstrap=3), 4


def _build_size_job(variable_count: int, sample_size: int) -> Job:
    """The paper's networks and procedures, on enough samples for about half a second."""
    sample_count = int(np.clip(6e10 / (variable_count * min(sample_size + 200, 2500)) ** 2, 2, 20_000))
    replicate_count = min(sample_count, 100)
    sizes = {"variables": variable_count, "density": [0.1], "sample_size": sample_size, "replicates": replicate_count}
    networks = ["pearson", "fechner", "kendall", *(["partial"] if sample_size > variable_count else [])]
    return _build_study_job(**sizes, network=networks, models=sample_count // replicate_count)


JOBS: dict[str, Callable[[], Job]] = {
    "the paper's study": partial(_build_paper_job, models=10),
    "with 3 replicates a model": partial(_build_paper_job, models=60, replicates=3),
    "partial and pearson alone": partial(_build_paper_job, models=40, network=["partial", "pearson"]),
    **{
        f"size N = {variable_count}, n = {sample_size}": partial(_build_size_job, variable_count, sample_size)
        for variable_count in (5, 43, 200)
        for sample_size in (20, 310, 2400, 5000)
    },
    "glasso with a plug-in metric": _build_plugin_metric_job,
    "with standard_error: 0.006": _build_stopping_rule_job,
    "default test, Gaussian": _build_distribution_job,
    "default test, lognormal": partial(_build_distribution_job, margins="lognormal"),
    "default test, Student": partial(_build_distribution_job, name="student", dof=4),
    "default test, AR rows": partial(_build_distribution_job, serial=0.5),
    "default test, Likert": partial(_build_distribution_job, margins="likert"),
    "exponential margins of Student rows": partial(
        _build_distribution_job, "pearson", name="student", dof=4, margins="exponential"
    ),
    "EBIC, cordoba": _build_ebic_study_job,
    "EBIC, g_wishart": _build_ebic_select_job,
    "imputing staggered series": _build_imputation_job,
    "100 resamples of 2,300 × 170": _build_bootstrap_job,
    "resamples of 2,800 × 25 with imputation": _build_imputed_bootstrap_job,
}


def _serve_jobs() -> None:
    """Time each job that the standard input names, and print its seconds in total and per unit."""
    if not Path(gms_hpc.__file__).is_relative_to(os.environ["PYTHONPATH"]):
        sys.exit(f"gms_hpc was imported from {gms_hpc.__file__}, not from {os.environ['PYTHONPATH']}.")
    with threadpool_limits(1):
        for line in sys.stdin:
            call, unit_count = JOBS[line.strip()]()
            elapsed = time_call(call, 1)
            print(elapsed, elapsed / unit_count, flush=True)


def _extract_release() -> Path:
    """Extract the package at the commit `RELEASE`, and return the directory that contains it."""
    directory = TEMPORARY_DIRECTORY / RELEASE
    directory.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE, "gms_hpc"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
    return directory


def _compare_jobs(keywords: list[str], extra_environment: dict[str, str]) -> None:
    """Time the jobs whose names contain one of the `keywords`, at `RELEASE` and now, with `extra_environment`."""
    sample_path = TEMPORARY_DIRECTORY / "wishart.npy"
    np.save(sample_path, gms_hpc.generate(100, 0.1, generator="g_wishart").sample(300))
    environment = ENVIRONMENT | extra_environment | {"WISHART_SAMPLE": str(sample_path)}
    rows = []
    with ExitStack() as stack:
        servers = []
        for source_directory in (_extract_release(), ROOT):
            server = subprocess.Popen(
                [sys.executable, __file__, "--serve"],
                env=environment | {"PYTHONPATH": str(source_directory)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            servers.append(stack.enter_context(server))
        for name in JOBS:
            if any(keyword in name for keyword in keywords):
                before, now = 1e3 * _time_job(name, servers).T
                # The machine's speed drifts, so only adjacent runs are compared.
                ratio = np.median(before / now)
                rows.append({"job": name, f"{RELEASE}, ms": before.min(), "now, ms": now.min(), "ratio": ratio})
    print_table(rows)


def _time_job(name: str, servers: list[Any]) -> np.ndarray:
    """Run the job `name` on the `servers` alternately, and return the seconds per unit, (repeat, server)."""

    def run_job(server: Any) -> list[float]:
        print(name, file=server.stdin, flush=True)
        return [float(seconds) for seconds in server.stdout.readline().split()]

    timings = [[run_job(server) for server in servers]]  # The first run compiles, and is left out.
    while len(timings) <= _MAX_REPEAT_COUNT and np.array(timings)[1:, :, 0].sum() < _JOB_BUDGET_SECONDS:
        timings.append([run_job(server) for server in servers])
    return np.array(timings)[1:, :, 1]


def benchmark_release() -> None:
    """ms per replicate, or per call, at the commit $RELEASE and now"""
    _compare_jobs([""], {})


def benchmark_first_run() -> None:
    """seconds for one task of the paper's study with a cold Numba cache, at the commit $RELEASE and now"""
    print_table([{RELEASE: time_first_run(_extract_release()), "now": time_first_run(ROOT)} for _ in range(3)])


def benchmark_release_on_avx2() -> None:
    """ms per replicate of the paper's study at the commit $RELEASE and now, as on a processor that has AVX2 only"""
    _compare_jobs(
        ["paper", "3 replicates", "alone"], AVX2_ENVIRONMENT | {"NUMBA_CACHE_DIR": str(TEMPORARY_DIRECTORY / "avx2")}
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        _serve_jobs()
    else:
        _compare_jobs(sys.argv[1:] or [""], {})
