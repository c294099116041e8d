"""Timing calls, commands and studies."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

import gms_hpc

# A copy from before MPI starts in this process, which adds variables that would mislead a child's MPI.
ENVIRONMENT = dict(os.environ)
_temporary_directory = tempfile.TemporaryDirectory()
TEMPORARY_DIRECTORY = Path(_temporary_directory.name)
BIN_DIRECTORY = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent
PAPER_STUDY_PATH = ROOT / "jobs/paper.yaml"
AVX2_ENVIRONMENT = {
    "NUMBA_CPU_NAME": "znver2",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def time_call(call: Callable[[], object], repeat_count: int = 3) -> float:
    """Return the minimum wall time, in seconds, of `repeat_count` runs of `call`."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return min(durations)


def run_command(program: object, *arguments: object, **environment: str) -> None:
    """Run `program`, of this virtual environment, in the temporary directory, with the extra `environment`."""
    subprocess.run(
        [BIN_DIRECTORY / str(program), *map(str, arguments)],
        cwd=TEMPORARY_DIRECTORY,
        env=ENVIRONMENT | environment,
        stdout=subprocess.DEVNULL,
        check=True,
    )


def build_paper_command(*settings: str, output: str = "paper.h5") -> list[object]:
    """Return the command that runs the paper's study into `output`, with each `KEY=VALUE` of `settings`."""
    options = [f"--set={setting}" for setting in settings]
    return ["gms-hpc", "run", PAPER_STUDY_PATH, "-o", output, "--overwrite", "--quiet", *options]


def time_first_run(source_directory: Path) -> float:
    """Return the seconds for one task of the paper's study, by a copy of the package with no compiled kernel."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(source_directory / "gms_hpc", f"{directory}/gms_hpc", ignore=shutil.ignore_patterns("*.nb?"))
        run_command("python", "-m", "compileall", "-q", directory)
        _, *arguments = build_paper_command("models=1", "density=0.5", output="one.h5")
        return time_call(lambda: run_command("python", "-m", "gms_hpc", *arguments, PYTHONPATH=directory), 1)


def time_model(study: dict[str, Any], budget_seconds: float = 1.0) -> float:
    """Return the seconds per model of `gms_hpc.run` on `study`, timed on enough models to fill `budget_seconds`."""
    study = {"density": [0.1, 0.5, 0.9]} | study
    point_count = len(study["density"])
    path = TEMPORARY_DIRECTORY / "r.h5"

    def time_run(model_count: int) -> float:
        return time_call(lambda: gms_hpc.run(study | {"models": model_count}, path, overwrite=True, quiet=True), 1)

    time_run(1)  # Compiles, and tabulates critical values.
    model_count = 1
    elapsed = time_run(model_count)
    while elapsed < budget_seconds / 2 and model_count * 2 * point_count < 10**6:
        model_count = int(model_count * max(budget_seconds / elapsed, 2))
        elapsed = time_run(model_count)
    return min(elapsed, time_run(model_count)) / (model_count * point_count)


def print_table(rows: list[dict[str, Any]]) -> None:
    """Print `rows`, each of which maps column names to values, with about three significant digits."""

    def format_number(value: float) -> str:
        return f"{value:,.0f}" if value > 99 else f"{value:.3g}"

    print(pd.DataFrame(rows).to_string(index=False, na_rep="-", float_format=format_number), flush=True)
