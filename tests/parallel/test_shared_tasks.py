"""Real ranks share one task, which is stopped, killed, grown and merged before it is complete."""

import random
import re
import shutil
import signal
import time

import pytest
from support import (
    build_mpi_command,
    count_written_tasks,
    files_are_identical,
    kill_process_tree,
    run_command,
    run_study,
    start_process,
    wait_until,
    write_study,
)

import gms_hpc
from gms_hpc.storage.checkpoint import read_checkpoint
from gms_hpc.storage.range_sums import count_samples

REPLICATE_COUNT = 200
# Each call after the preflight is logged with its rank and a value that identifies the sample.
DELAYED_PROCEDURE = """
import os, time
import numpy as np
def select_edges(sample):
    if "LOGGED_FILE" in os.environ and os.path.exists(os.environ["LOGGED_FILE"]):
        time.sleep(float(os.environ["FIT_DELAY_SECONDS"]))
        with open("calls", "a") as log:
            print(os.environ.get("PMI_RANK", os.environ.get("OMPI_COMM_WORLD_RANK", 0)), sample[0, 0], file=log)
    return abs(np.corrcoef(sample.T)) > 0.2
"""
STUDY = {
    "variables": 6,
    "density": 0.4,
    "models": 1,
    "replicates": REPLICATE_COUNT,
    "sample_size": 20,
    "network": "partial",
    "procedure": ["BH", "delayed_fit:select_edges"],
}


def write_delayed_study(directory, **changes):
    (directory / "delayed_fit.py").write_text(DELAYED_PROCEDURE)
    return write_study(directory, STUDY | changes)


def start_run(directory, rank_count, delay_seconds):
    """Start study.yaml into r.h5, with a delay in each fit of the plug-in."""
    environment = {"LOGGED_FILE": "r.h5", "FIT_DELAY_SECONDS": str(delay_seconds)}
    return start_process(build_mpi_command(rank_count, "run", "study.yaml", "-o", "r.h5"), environment, cwd=directory)


def read_calls(directory):
    """Return the (rank, sample value) of each logged call."""
    path = directory / "calls"
    return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def count_saved_samples(path):
    return count_samples(read_checkpoint(path)) if path.exists() else 0


@pytest.fixture(scope="module")
def stopped_directory(tmp_path_factory):
    """A directory whose r.h5 was stopped on three ranks within its only task. No test may change it."""
    directory = tmp_path_factory.mktemp("stopped")
    write_delayed_study(directory)
    with start_run(directory, 3, 0.2) as job:
        wait_until(lambda: len(read_calls(directory)) > 40)
        job.send_signal(signal.SIGUSR1)
        assert job.wait(timeout=20) == 75
    return directory


@pytest.fixture
def stopped_path(tmp_path, stopped_directory):
    shutil.copytree(stopped_directory, tmp_path, dirs_exist_ok=True)
    return tmp_path / "r.h5"


def test_every_rank_works_on_a_single_task_and_a_stop_keeps_the_work(stopped_directory, cli):
    calls, path = read_calls(stopped_directory), stopped_directory / "r.h5"
    assert {rank for rank, _ in calls} == {"0", "1", "2"}
    assert len({sample for _, sample in calls}) == len(calls)
    # Each rank loses at most its current slice, which is about a second's work.
    saved_count = int(re.search(r"0 of 1 tasks done.* (\d+) samples saved", cli("status", path)[1], re.DOTALL)[1])
    assert len(calls) - 3 * 5 <= saved_count <= len(calls)
    assert gms_hpc.load(path).metrics.isnull().all()


def test_a_stopped_task_resumes_without_repeating_its_saved_samples(tmp_path, stopped_path):
    saved_count = count_saved_samples(stopped_path)
    (tmp_path / "calls").unlink()
    with start_run(tmp_path, 2, 0) as job:
        assert job.wait(timeout=60) == 0
    assert (
        len({sample for _, sample in read_calls(tmp_path)}) <= REPLICATE_COUNT - saved_count + 2
    )  # And the preflight's.
    assert files_are_identical(stopped_path, run_study(tmp_path, tmp_path / "study.yaml"))
    assert stopped_path.read_bytes()[-64:-46] != b"gms-hpc checkpoint"


@pytest.mark.parametrize(
    "changes", [{"models": 2}, {"density": [0.2, 0.4]}, {"sample_size": [10, 20], "network": ["kendall", "partial"]}]
)
def test_a_stopped_task_survives_growth(tmp_path, stopped_path, changes, capsys):
    study = write_delayed_study(tmp_path, **changes)
    gms_hpc.run(study, stopped_path)
    assert "samples saved" in capsys.readouterr().err
    assert files_are_identical(stopped_path, run_study(tmp_path, study))


def test_a_stopped_task_survives_a_merge(tmp_path, stopped_path, cli):
    other_path = run_study(tmp_path, write_delayed_study(tmp_path, density=0.2), "other.h5")
    assert cli("merge", other_path, stopped_path, "-o", "merged.h5")[0] == 0
    assert count_saved_samples(tmp_path / "merged.h5") == count_saved_samples(stopped_path) > 0
    study = write_delayed_study(tmp_path, density=[0.2, 0.4])
    assert files_are_identical(run_study(tmp_path, study, "merged.h5"), run_study(tmp_path, study))


@pytest.mark.faults
@pytest.mark.parametrize("kill_count", [1, pytest.param(12, marks=[pytest.mark.soak, pytest.mark.timeout(600)])])
def test_kills_within_a_task_keep_its_checkpoint_and_change_no_result(tmp_path, kill_count):
    study, path = write_delayed_study(tmp_path, replicates=400 * kill_count), tmp_path / "r.h5"
    rng = random.Random(kill_count)
    for _ in range(kill_count):
        old_count = count_saved_samples(path)
        with start_run(tmp_path, rng.randint(2, 4), 0.2) as job:
            wait_until(lambda old_count=old_count: count_saved_samples(path) > old_count)
            time.sleep(rng.uniform(0, 6) * (kill_count > 1))
            kill_process_tree(job)
        assert count_saved_samples(path) > old_count
        assert count_written_tasks(path) == 0
    assert run_command(build_mpi_command(0, "run", study, "-o", path)).returncode == 0
    assert files_are_identical(path, run_study(tmp_path, study))


def test_a_generator_that_ignores_its_rng_is_refused_when_its_task_is_shared(tmp_path):
    (tmp_path / "unseeded.py").write_text(
        "import numpy as np\ndef generate_matrix(adjacency, rng):\n"
        "    return np.eye(6) + adjacency * np.random.default_rng().uniform(0.01, 0.15)\n"
    )
    study = write_delayed_study(tmp_path, generator="unseeded:generate_matrix")
    result = run_command(build_mpi_command(2, "run", study, "-o", "r.h5"), cwd=tmp_path)
    assert result.returncode
    assert "'rng'" in result.stderr
    assert count_written_tasks(tmp_path / "r.h5") == 0
