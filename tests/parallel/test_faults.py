"""Faults that need no cluster: signals during long steps, misbehaving plug-ins, and stale caches."""

import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from support import (
    ROOT,
    SMALL_STUDY,
    build_mpi_command,
    files_are_identical,
    run_command,
    run_study,
    start_process,
    wait_until,
    write_study,
)

import gms_hpc
from gms_hpc.parallel import row_writer

pytestmark = pytest.mark.faults

LARGE_MODEL = {"variables": 1000, "density": 0.1, "models": 1, "replicates": 1}
HEAVY_TAILED = LARGE_MODEL | {"distribution": {"name": "student", "dof": 3}, "network": "partial_tyler"}
LONG_STEPS = {
    "kendall": LARGE_MODEL | {"sample_size": 10_000, "network": "kendall"},
    "cordoba": LARGE_MODEL | {"generator": "cordoba", "density": 0.5},
    "uniform": LARGE_MODEL | {"generator": "uniform", "density": 0.9},
    "tyler": HEAVY_TAILED | {"sample_size": 1010, "replicates": 9},
}
SOAK_LONG_STEPS = {
    "glasso": LARGE_MODEL
    | {"sample_size": 200, "network": "partial", "procedure": {"name": "glasso", "penalty": 0.001}},
    "bitwise kendall": LARGE_MODEL | {"sample_size": 2000, "network": "kendall", "replicates": 9},
    "shifted": LARGE_MODEL | {"generator": "shifted"},
    "margins": HEAVY_TAILED
    | {"sample_size": 10_000, "distribution": {"name": "student", "dof": 3, "margins": "likert"}},
    "partial_auto": HEAVY_TAILED
    | {"sample_size": 10_000, "network": "partial_auto", "replicates": 9, "procedure": "storey"},
    "nodewise": LARGE_MODEL
    | {"sample_size": 500, "network": {"name": "partial_gfc", "penalty": 0.035}, "replicates": 9},
    "stars": LARGE_MODEL | {"sample_size": 10_000, "network": "partial", "procedure": "mb", "replicates": 9},
}
# It draws no samples, and so compiles few kernels.
MODEL_STUDY = {"variables": 6, "density": 0.3, "models": 4, "generator": "diagonal_shift"}
PLUGIN_STUDY = SMALL_STUDY | {"procedure": "plugin:select_edges", "network": "partial", "sample_size": 20}

CANCELLED_BLAS_SCRIPT = """
import sys
import numpy, scipy.linalg
from gms_hpc.core.interruptible import allow_kernel_cancellation, call_interruptibly
from gms_hpc.core.task_context import TaskContext, activate_task_context
class ExitingContext(TaskContext):
    def check_cancelled(self):
        sys.exit(75)
matrix = numpy.ones((4000, 4000))
print("buffered output", end="")
with activate_task_context(ExitingContext()), allow_kernel_cancellation():
    call_interruptibly(numpy.dot, (matrix, matrix))
"""
CATCH_ALL_PROCEDURE = """
import os, time
import numpy as np
def select_edges(sample):
    try:
        if os.path.exists("r.h5") and not os.path.exists("busy"):
            open("busy", "w").close()
            time.sleep(60)
        return np.ones((6, 6))
    except:
        return np.eye(6)
"""
POOL_PROCEDURE = """
import multiprocessing
import numpy as np
def is_positive(row):
    return row > 0
def select_edges(sample):
    with multiprocessing.Pool(2) as pool:
        return np.array(pool.map(is_positive, sample.T @ sample))
"""
# Rank 0's first task waits until the other rank has done 12 of the 20, which is more than it got at the start.
BLOCKING_GENERATOR = """
import os, time
import numpy as np
from mpi4py import MPI
def generate_matrix(adjacency, rng):
    if MPI.COMM_WORLD.rank:
        open("calls", "a").write(".")
    elif os.path.exists("r.h5"):
        while not os.path.exists("calls") or os.path.getsize("calls") < 12:
            time.sleep(0.01)
    return np.eye(6) + 0.1 * adjacency
"""


@pytest.mark.parametrize(
    "step", [*LONG_STEPS, *(pytest.param(name, marks=pytest.mark.soak) for name in SOAK_LONG_STEPS)]
)
def test_a_signal_stops_the_longest_steps_within_5_seconds(tmp_path, step):
    study = (LONG_STEPS | SOAK_LONG_STEPS)[step]
    # A small version compiles the same kernels.
    run_study(tmp_path, study | {"variables": 12, "sample_size": 3000 if step == "kendall" else 40}, "compiled.h5")
    with start_process(build_mpi_command(0, "run", write_study(tmp_path, study), "-o", tmp_path / "r.h5")) as job:
        wait_until((tmp_path / "r.h5").exists)
        time.sleep(1.5)
        job.send_signal(signal.SIGUSR1)
        assert job.wait(timeout=5) == 75


def test_a_cancelled_blas_call_does_not_crash_the_exit():
    result = run_command([sys.executable, "-c", CANCELLED_BLAS_SCRIPT], {"OPENBLAS_NUM_THREADS": "1"})
    assert (result.returncode, result.stdout) == (75, "buffered output")


def test_the_result_of_a_plugin_that_catches_the_cancellation_is_not_stored(tmp_path, cli):
    (tmp_path / "plugin.py").write_text(CATCH_ALL_PROCEDURE)
    arguments = ["run", write_study(tmp_path, PLUGIN_STUDY | {"replicates": 1}), "-o", "r.h5"]
    with start_process(build_mpi_command(0, *arguments), cwd=tmp_path) as job:
        wait_until((tmp_path / "busy").exists)
        job.terminate()
        assert job.wait(timeout=5) == 75
    assert cli(*arguments)[0] == 0
    assert (gms_hpc.summarize(tmp_path / "r.h5", where={"metric": "TNR"})["mean"] == 0).all()


def test_a_plugin_may_use_a_process_pool(tmp_path):
    (tmp_path / "plugin.py").write_text(POOL_PROCEDURE)
    study = write_study(tmp_path, PLUGIN_STUDY | {"replicates": 3})
    result = run_command(build_mpi_command(2, "run", study, "-o", "r.h5"), timeout=60, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_rank_0_dispatches_during_its_own_long_call(tmp_path):
    (tmp_path / "plugin.py").write_text(BLOCKING_GENERATOR)
    study = write_study(tmp_path, MODEL_STUDY | {"models": 20, "generator": "plugin:generate_matrix"})
    assert run_command(build_mpi_command(2, "run", study, "-o", "r.h5"), timeout=30, cwd=tmp_path).returncode == 0


@pytest.fixture(scope="module")
def reference_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("reference"), MODEL_STUDY)


@pytest.fixture
def package_copy(tmp_path):
    """A copy of the package in `tmp_path`, with no compiled kernel."""
    return shutil.copytree(ROOT / "gms_hpc", tmp_path / "gms_hpc", ignore=shutil.ignore_patterns("*.nb?"))


def check_run_from_copy(directory, rank_count, environment, reference_path):
    """Run MODEL_STUDY with the package in `directory`, and compare its results with `reference_path`."""
    command = build_mpi_command(rank_count, "run", write_study(directory, MODEL_STUDY), "-o", "r.h5", "--overwrite")
    result = run_command(command, environment | {"PYTHONPATH": str(directory)}, cwd=directory)
    assert result.returncode == 0, result.stderr
    assert files_are_identical(directory / "r.h5", reference_path)


def test_a_cold_or_warm_numba_cache_and_an_inherited_pmix_namespace(tmp_path, package_copy, reference_path):
    environment = {"PMIX_NAMESPACE": "outer"}
    check_run_from_copy(tmp_path, 2, environment, reference_path)
    assert list(package_copy.rglob("*.nbc"))
    check_run_from_copy(tmp_path, 0, environment, reference_path)


def test_a_read_only_install_runs_without_a_cache(tmp_path, package_copy, reference_path):
    # A file in place of a directory blocks even root.
    for init_path in package_copy.rglob("__init__.py"):
        shutil.rmtree(init_path.with_name("__pycache__"), ignore_errors=True)
        init_path.with_name("__pycache__").touch()
    check_run_from_copy(tmp_path, 0, {"XDG_CACHE_HOME": str(package_copy / "__pycache__/cache")}, reference_path)
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("has_older_file", [False, True])
def test_a_rank_lists_the_directory_until_it_sees_the_new_file(tmp_path, monkeypatch, has_older_file):
    """Listing a directory is what refreshes an NFS client's cache of a name."""
    path = tmp_path / "r.h5"
    if has_older_file:
        path.write_bytes(bytes(8))
    iterdir = Path.iterdir

    def refresh_and_list(directory):
        path.write_bytes(bytes(64))
        return iterdir(directory)

    monkeypatch.setattr(Path, "iterdir", refresh_and_list)
    row_writer._open_mpi_file(path, 64).Close()
    monkeypatch.setattr("gms_hpc.storage.shared_file.OPEN_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(gms_hpc.GmsError, match="may not share a file system"):
        row_writer._open_mpi_file(path, 65)
