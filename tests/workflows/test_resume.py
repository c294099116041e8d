"""No finished task is lost, and no invalid row is read, whatever happens to a run."""

import os
import random
import re
import resource
import shutil
import signal
import time
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from support import (
    SMALL_STUDY,
    build_mpi_command,
    count_written_tasks,
    files_are_identical,
    kill_process_tree,
    list_descendants,
    list_error_lines,
    run_command,
    run_study,
    start_process,
    wait_until,
    write_study,
)

import gms_hpc

LONG_STUDY = {"variables": 20, "density": [0.1, 0.5], "models": 5000, "sample_size": [40, 300]}
# It keeps a job running for a known time without using the CPU, and changes no result.
DELAYED_GENERATOR = """
import os, time
import numpy as np
def generate_matrix(adjacency, rng):
    time.sleep(float(os.environ.get("TASK_DELAY_SECONDS", 0)))
    return np.eye(len(adjacency)) + adjacency * rng.uniform(0.05, 0.15)
"""


@pytest.fixture(scope="module")
def reference_path(tmp_path_factory):
    """The complete result file of SMALL_STUDY. No test may change it."""
    return run_study(tmp_path_factory.mktemp("reference"), SMALL_STUDY)


@pytest.fixture
def result_path(tmp_path, reference_path):
    """A copy of the reference file, where `run_study(tmp_path, ...)` writes."""
    return Path(shutil.copy(reference_path, tmp_path / "results.h5"))


def write_delayed_study(directory, model_count):
    """Write a study with two tasks for each of `model_count` models, which each sleep for TASK_DELAY_SECONDS."""
    (directory / "delayed.py").write_text(DELAYED_GENERATOR)
    return write_study(directory, SMALL_STUDY | {"generator": "delayed:generate_matrix", "models": model_count})


def list_file_names(directory):
    return sorted(path.name for path in directory.iterdir())


def check_kills_change_no_result(output_directory, study, task_count, kill_count):
    """Kill `kill_count` runs of `study` at random times and on random rank counts, and then let one finish."""
    path = output_directory / "killed.h5"
    rng = random.Random(kill_count)
    rank_count = 0
    for kill_index in range(kill_count):
        old_count = count_written_tasks(path)
        rank_count = rng.choice([count for count in (1, 2, 3, 4) if count != rank_count])
        with start_process(
            build_mpi_command(rank_count, "run", study, "-o", path), {"TASK_DELAY_SECONDS": "0.2"}
        ) as job:
            if kill_index % 3:
                wait_until(lambda old_count=old_count: count_written_tasks(path) > old_count)
                time.sleep(rng.uniform(0, 0.5))
            else:  # Every third run is killed while it starts.
                time.sleep(rng.uniform(0, 2))
            kill_process_tree(job)
        assert job.returncode == -signal.SIGKILL
        assert not path.exists() or old_count <= gms_hpc.load(path).done.sum() < task_count
    assert run_command(build_mpi_command(2, "run", study, "-o", path), timeout=400).returncode == 0
    assert files_are_identical(path, run_study(output_directory, study))
    assert list_file_names(output_directory) == ["killed.h5", "results.h5"]


@pytest.mark.faults
def test_3_kills_change_no_result(tmp_path):
    check_kills_change_no_result(tmp_path / "output", write_delayed_study(tmp_path, 60), task_count=120, kill_count=3)


@pytest.mark.soak
@pytest.mark.timeout(900)
def test_30_kills_during_computation_change_no_result(tmp_path):
    study = write_study(tmp_path, LONG_STUDY | {"models": 6000})
    check_kills_change_no_result(tmp_path / "output", study, task_count=12_000, kill_count=30)


def check_signal_stops_job(job, process_id, signal_name, path):
    """Send `signal_name` twice to `process_id`, and check how the `job` that writes `path` ends."""
    for _ in range(2):
        os.kill(process_id, getattr(signal, signal_name))
    _, stderr = job.communicate(timeout=20)
    assert job.returncode == 75
    (message,) = list_error_lines(stderr)
    assert f"stopped by {signal_name}" in message
    assert gms_hpc.load(path).done.sum() == count_written_tasks(path)


@pytest.mark.faults
@pytest.mark.parametrize(("signal_name", "rank_count"), [("SIGTERM", 0), ("SIGINT", 0), ("SIGTERM", 3)])
def test_a_signal_to_one_process_stops_the_run_with_exit_code_75(tmp_path, signal_name, rank_count):
    path = tmp_path / "r.h5"
    study = write_study(tmp_path, LONG_STUDY | {"models": 1000})
    with start_process(build_mpi_command(rank_count, "run", study, "-o", path)) as job:
        wait_until(lambda: count_written_tasks(path) > 5)
        process_id = list_descendants(job.pid)[-1] if rank_count else job.pid
        check_signal_stops_job(job, process_id, signal_name, path)


@pytest.mark.faults
def test_a_running_job_can_be_analyzed_refuses_a_second_job_and_stops_on_a_signal_to_its_launcher(tmp_path, cli):
    study = write_delayed_study(tmp_path, 5000)
    path = tmp_path / "r.h5"
    with start_process(build_mpi_command(2, "run", study, "-o", path), {"TASK_DELAY_SECONDS": "0.1"}) as job:
        wait_until(lambda: count_written_tasks(path) > 10)
        assert "of 10,000 tasks done" in cli("status", path)[1]
        where = ["--where", "network=kendall", "--where", "sample_size=40"]
        for command in (["summarize"], ["plot", "-o", "figures", *where]):
            exit_code, _, stderr = cli(*command, path)
            assert exit_code == 0
            assert "is unfinished" in stderr
        (tmp_path / "link.h5").symlink_to(path)
        for options in (["-o", path], ["-o", "link.h5", "--overwrite"]):
            exit_code, _, stderr = cli("run", study, *options)
            assert exit_code == 2
            assert "another job" in stderr
        check_signal_stops_job(job, job.pid, "SIGUSR1", path)


@pytest.mark.faults
def test_a_signal_interrupts_a_long_plugin_call(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\ndef select_edges(sample):\n    open('busy', 'w').close()\n    time.sleep(600)"
    )
    study = write_study(tmp_path, SMALL_STUDY | {"procedure": "slow:select_edges"})
    with start_process(build_mpi_command(0, "run", study, "-o", "r.h5"), cwd=tmp_path) as job:
        wait_until((tmp_path / "busy").exists)
        job.terminate()
        assert job.wait(timeout=20) == 75


@pytest.mark.parametrize(
    "array_name", ["metrics", "counts", "failures", "statistics", "histogram", "infeasible", "checksum"]
)
def test_a_damaged_row_reaches_no_summary_and_is_recomputed(tmp_path, cli, result_path, reference_path, array_name):
    with h5py.File(result_path, "r+") as file:
        first_entry_of_model_2 = (2,) + (0,) * (file[array_name].ndim - 1)
        file[array_name][first_entry_of_model_2] = 1234
    assert gms_hpc.load(result_path).metrics[2, 0, 0].isnull().all()
    assert gms_hpc.summarize(result_path).groupby("density")["models"].max().tolist() == [3, 4]
    assert "1 tasks are damaged" in cli("status", result_path)[1]
    assert files_are_identical(run_study(tmp_path, SMALL_STUDY), reference_path)


def test_a_row_that_is_damaged_during_the_run_is_recomputed_before_it_ends(tmp_path, monkeypatch, reference_path):
    from gms_hpc.parallel.row_writer import RowWriter  # The import starts MPI.

    write_rows = RowWriter._write_rows
    damaged_tasks = []

    def truncate_first_write(self, array_name, tasks, rows):
        if array_name == "metrics" and not damaged_tasks:
            damaged_tasks.extend(tasks)
            rows = rows.copy()
            rows[0, 8:] = 0
        write_rows(self, array_name, tasks, rows)

    monkeypatch.setattr(RowWriter, "_write_rows", truncate_first_write)
    assert files_are_identical(run_study(tmp_path, SMALL_STUDY), reference_path)
    assert damaged_tasks


def test_raising_models_keeps_the_finished_tasks(tmp_path, cli, result_path):
    exit_code, _, stderr = cli("run", write_study(tmp_path, SMALL_STUDY), "--set", "models=7", "-o", result_path)
    assert exit_code == 0
    assert "8 of 14 tasks done" in stderr
    assert files_are_identical(result_path, run_study(tmp_path, SMALL_STUDY | {"models": 7}, "fresh.h5"))


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("models=3", "models: the file has 4, the study has 3"),
        ("alpha=0.1", "alpha: the study drops 0.05"),
        ("sample_size=", "sample_size"),
    ],
)
def test_another_study_is_refused_unless_overwriting(tmp_path, cli, result_path, setting, expected):
    old_bytes = result_path.read_bytes()
    command = ["run", write_study(tmp_path, SMALL_STUDY), "--set", setting, "-o", result_path]
    exit_code, _, stderr = cli(*command)
    assert (exit_code, result_path.read_bytes()) == (2, old_bytes)
    assert expected in stderr
    assert "replace it with --overwrite" in stderr
    assert cli(*command, "--overwrite")[0] == 0
    assert result_path.read_bytes() != old_bytes


@pytest.mark.parametrize(
    ("attribute", "value", "expected"),
    [
        ("numbers_version", 0, "different numerical results"),
        ("fingerprint", '{"numbers": "0"}', "different numerical results"),
        ("format_version", 99, "has format 99.* newer"),
    ],
)
def test_another_version_is_refused(tmp_path, result_path, attribute, value, expected):
    with h5py.File(result_path, "r+") as file:
        file.attrs[attribute] = value
    with pytest.raises(gms_hpc.InputError, match=expected):
        run_study(tmp_path, SMALL_STUDY)


@pytest.mark.parametrize(
    ("file_type", "expected"),
    [
        ("truncated", "truncated or damaged"),
        ("text", "not a gms-hpc result file"),
        ("hdf5", "not a gms-hpc result file"),
    ],
)
def test_a_truncated_or_foreign_file_is_refused_and_unchanged(tmp_path, cli, result_path, file_type, expected):
    if file_type == "truncated":
        os.truncate(result_path, result_path.stat().st_size // 2)
    elif file_type == "text":
        result_path.write_text("my thesis")
    else:
        with h5py.File(result_path, "w") as file:
            file["x"] = np.arange(3)
    old_bytes = result_path.read_bytes()
    study = write_study(tmp_path, SMALL_STUDY)
    for command in (["run", study, "-o"], ["status"], ["summarize"], ["plot", "-o", "figures"]):
        exit_code, _, stderr = cli(*command, result_path)
        assert (exit_code, result_path.read_bytes()) == (2, old_bytes)
        assert expected in stderr


@pytest.mark.parametrize(
    ("output", "expected"), [("study.yaml/r.h5", "cannot write in the directory"), (".", "is a directory")]
)
def test_an_unwritable_output_is_refused(tmp_path, cli, output, expected):
    exit_code, _, stderr = cli("run", write_study(tmp_path, SMALL_STUDY), "-o", output)
    assert exit_code == 2
    assert expected in stderr


def test_a_full_disk_is_detected_before_any_computation(tmp_path, monkeypatch, result_path):
    old_bytes = result_path.read_bytes()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(gms_hpc.GmsError, match="the disk is full"):
        run_study(tmp_path, SMALL_STUDY | {"models": 50})
    assert result_path.read_bytes() == old_bytes


@pytest.mark.faults
@pytest.mark.parametrize(("phase", "expected"), [("creating", "cannot create"), ("writing", "Is the disk full")])
def test_a_failed_write_keeps_earlier_results(tmp_path, phase, expected):
    """A limit on the file size makes real writes fail, as a quota does."""
    study = write_study(tmp_path, LONG_STUDY | {"models": 4000})
    path = run_study(tmp_path, LONG_STUDY | {"models": 2})
    old_metrics = gms_hpc.load(path).metrics
    size_limits = (20_000_000, 20_000_000)

    def set_initial_limit():
        if phase == "creating":
            resource.setrlimit(resource.RLIMIT_FSIZE, size_limits)

    with start_process(build_mpi_command(2, "run", study, "-o", path), preexec_fn=set_initial_limit) as job:
        if phase == "writing":
            wait_until(lambda: count_written_tasks(path) > 10)
            resource.prlimit(list_descendants(job.pid)[-1], resource.RLIMIT_FSIZE, size_limits)
        _, stderr = job.communicate(timeout=60)
    (message,) = list_error_lines(stderr)
    assert job.returncode == 1
    assert expected in message
    assert gms_hpc.load(path, model=[0, 1]).metrics.equals(old_metrics)
    assert list_file_names(tmp_path) == ["results.h5", "study.yaml"]


@pytest.mark.faults
def test_a_rank_uses_less_than_a_gigabyte_at_the_documented_size(tmp_path):
    study = {
        "variables": 500,
        "density": 0.1,
        "models": 1,
        "sample_size": 10_000,
        "replicates": 1,
        "distribution": {"name": "student", "dof": 3},
        "network": ["partial", "partial_auto", "pearson", "fechner"],
    }
    peak_kilobytes = 0
    with start_process(build_mpi_command(0, "run", write_study(tmp_path, study), "-o", tmp_path / "r.h5")) as job:
        while job.poll() is None:
            # A process that has exited has no such line.
            if match := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{job.pid}/status").read_text()):
                peak_kilobytes = int(match[1])
            time.sleep(0.05)
    assert job.returncode == 0
    assert 100_000 < peak_kilobytes < 1_000_000
