"""Real MPI ranks. GMS_HPC_TEST_MPIRUN names another launcher than that of the virtual environment."""

import os
import pty
import re
import sys

import numpy as np
import pytest
from support import (
    COMMAND,
    MPIRUN,
    ROOT,
    SMALL_STUDY,
    build_mpi_command,
    files_are_identical,
    list_error_lines,
    run_command,
    run_study,
    write_study,
)

import gms_hpc

EXITING_PROCEDURE = """import numpy as np
from mpi4py import MPI
def select_edges(sample):
    if MPI.COMM_WORLD.rank:
        raise SystemExit('boom')
    return np.eye(6)
"""
# It logs each call after the preflight: the rank's thread count, whether it fails, and a value of the sample.
LOGGING_PROCEDURE = """import os
import numpy as np
from mpi4py import MPI
from threadpoolctl import threadpool_info
THREAD_COUNT = max(pool["num_threads"] for pool in threadpool_info())
def select_edges(sample):
    fails = int(abs(sample[0, 0]) * 1e6) % 10 == 0
    if os.path.exists("r.h5"):
        with open(f"calls-{MPI.COMM_WORLD.rank}", "a") as log:
            print(THREAD_COUNT, int(fails), sample[0, 0], file=log)
    if fails:
        raise ValueError("one in ten")
    return np.eye(6)
"""


def write_plugin_study(directory, source, model_count):
    (directory / "plugin.py").write_text(source)
    changes = {"sample_size": 20, "network": "partial", "procedure": "plugin:select_edges", "models": model_count}
    return write_study(directory, SMALL_STUDY | changes)


@pytest.fixture(scope="module")
def reference_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("reference"), SMALL_STUDY | {"models": 30})


def run_on_ranks(rank_count, study, output):
    """Run `study` into `output`, check the start of its log, and return that log."""
    result = run_command(build_mpi_command(rank_count, "run", study, "-o", output))
    assert result.returncode == 0, result.stderr
    assert f"on {rank_count} rank" in result.stderr
    assert "\r" not in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("rank_count", "output_name"),
    [pytest.param(1, "ranks.h5", id="1"), pytest.param(4, f"{'long' * 50}/at 12:30.h5", id="4, long path with colon")],
)
def test_any_rank_count_gives_an_identical_file(tmp_path, reference_path, rank_count, output_name):
    run_on_ranks(rank_count, write_study(tmp_path, SMALL_STUDY | {"models": 30}), tmp_path / output_name)
    assert files_are_identical(tmp_path / output_name, reference_path)


def test_more_ranks_than_tasks_give_an_identical_file(tmp_path):
    study = write_study(tmp_path, SMALL_STUDY | {"models": 1})
    run_on_ranks(3, study, tmp_path / "ranks.h5")
    assert files_are_identical(tmp_path / "ranks.h5", run_study(tmp_path, study))


@pytest.mark.parametrize("rank_count", [1, 2, pytest.param(4, marks=pytest.mark.soak)])
def test_the_python_call_is_collective(rank_count):
    plugins = ["-p", "pytest_mpi", "-p", "pytest_timeout", "-p", "no:cacheprovider", "--disable-plugin-autoload"]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--with-mpi",
        "-q",
        "--noconftest",
        *plugins,
        "tests/parallel/collective",
    ]
    result = run_command([*MPIRUN, "-n", str(rank_count), *command], {"PYTEST_ADDOPTS": ""}, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("2 passed") == rank_count


@pytest.mark.parametrize("arguments", [["--set", "density=1.5", "-o", "r.h5"], ["--no-such-option"]])
def test_an_input_error_is_printed_once(tmp_path, arguments):
    result = run_command(build_mpi_command(2, "run", write_study(tmp_path, SMALL_STUDY), *arguments), cwd=tmp_path)
    assert (result.returncode, len(list_error_lines(result.stderr))) == (2, 1)
    assert "Traceback" not in result.stderr


def test_an_exception_on_other_ranks_ends_the_job_with_one_message(tmp_path):
    study = write_plugin_study(tmp_path, EXITING_PROCEDURE, model_count=10_000)
    result = run_command(build_mpi_command(3, "run", study, "-o", tmp_path / "r.h5"))
    (message,) = list_error_lines(result.stderr)
    assert result.returncode == 1
    assert re.search(r"rank \d failed at .*plugin.py:5 with SystemExit: boom", message)
    assert "Traceback" not in result.stderr


def test_failed_fits_are_counted_across_ranks_which_each_use_one_thread(tmp_path):
    rank_count = 3
    study = write_plugin_study(tmp_path, LOGGING_PROCEDURE, model_count=100)
    command = build_mpi_command(rank_count, "run", study, "-o", "r.h5")
    result = run_command(command, {"OMP_NUM_THREADS": "2"}, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    logs = [np.loadtxt(tmp_path / f"calls-{rank}") for rank in range(rank_count)]
    calls = np.concatenate(logs)
    assert len(calls) == 2000
    assert set(calls[:, 0]) == {1}
    failure_count = int(calls[:, 1].sum())
    assert gms_hpc.summarize(tmp_path / "r.h5").query("metric == 'TPR'")["failures"].sum() == failure_count
    assert f"{failure_count} identifications failed" in result.stderr
    assert result.stderr.count("ValueError: one in ten") == 1


@pytest.mark.parametrize(("rank", "exit_code", "message_count"), [(0, 2, 1), (2, 0, 0)])
def test_a_launcher_that_starts_isolated_ranks_is_refused_once(tmp_path, rank, exit_code, message_count):
    command = [*COMMAND, "run", write_study(tmp_path, SMALL_STUDY), "-o", tmp_path / "r.h5"]
    result = run_command(command, {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": str(rank)})
    assert (result.returncode, result.stderr.count("started 4 processes")) == (exit_code, message_count)
    assert not (tmp_path / "r.h5").exists()


def test_a_progress_bar_reaches_a_terminal_through_the_launcher(tmp_path):
    read_descriptor, terminal_descriptor = pty.openpty()
    command = build_mpi_command(1, "run", write_study(tmp_path, SMALL_STUDY), "-o", tmp_path / "r.h5")
    assert run_command(command, stderr=terminal_descriptor).returncode == 0
    assert re.search(r"%\|.*\| \d of 8 tasks, 00:0\d left", os.read(read_descriptor, 65536).decode())
    os.close(read_descriptor)
    os.close(terminal_descriptor)


def test_different_commands_under_one_launcher_run_independently(tmp_path):
    """Ranks 0 and 1 get the same command, and share its work."""
    study = write_study(tmp_path, SMALL_STUDY)
    script = 'seed=$((${PMI_RANK:-$OMPI_COMM_WORLD_RANK} / 2)); exec "$@" --set seed=$seed -o $seed.h5'
    result = run_command([*MPIRUN, "-n", "3", "bash", "-c", script, "bash", *COMMAND, "run", study], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert re.search("0.h5: .* on 2 ranks", result.stderr)
    assert re.search("1.h5: .* on 1 rank", result.stderr)
    for seed in (0, 1):
        expected_path = run_study(tmp_path, SMALL_STUDY | {"seed": seed}, overwrite=True)
        assert files_are_identical(tmp_path / f"{seed}.h5", expected_path)


@pytest.mark.parametrize("options", [[], ["--bootstrap", "5"]])
def test_any_task_of_srun_runs_select_and_reports_its_own_errors(tmp_path, cli, monkeypatch, options):
    np.savetxt("d.csv", gms_hpc.generate(4, 0.5).sample(50), delimiter=",")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setenv("SLURM_PROCID", "2")
    assert cli("select", "d.csv", *options, "-o", "e.csv")[0] == 0
    assert (tmp_path / "e.csv").exists()
    exit_code, _, stderr = cli("select", "absent.csv", *options)
    assert (exit_code, len(list_error_lines(stderr))) == (2, 1)
