"""Which job is requeued, with mocks of the launcher, squeue and scontrol."""

import os
import shlex
import signal

import pytest
from support import SMALL_STUDY, run_study

from gms_hpc.parallel.slurm import run_slurm_job
from gms_hpc.storage.reader import ResultFile

ARRAY_QUEUE = "501 500_1 RUNNING\n500 500_2 RUNNING"


@pytest.fixture(scope="module")
def result_file(tmp_path_factory):
    return run_study(
        tmp_path_factory.mktemp("result"), {key: SMALL_STUDY[key] for key in ("variables", "density", "models")}
    )


@pytest.fixture
def run_mock_job(tmp_path, monkeypatch, result_file):
    """The launcher writes a result file and exits as at the time limit. Returns the arguments of scontrol."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("GMS_HPC_LAUNCHER", "launcher")

    def run_with_mocks(environment, queue, written_file="results.h5"):
        for name in ("JOB_ID", "ARRAY_JOB_ID", "ARRAY_TASK_ID"):
            monkeypatch.delenv(f"SLURM_{name}", raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        scripts = {
            "launcher": f"cp {shlex.quote(str(result_file))} {written_file}; exit 75",
            "squeue": f"echo '{queue}'",
            "scontrol": 'echo "$@" >> scontrol.log',
        }
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "scontrol.log").touch()
        assert run_slurm_job([], tmp_path / "results.h5") == 75
        return (tmp_path / "scontrol.log").read_text().strip()

    return run_with_mocks


@pytest.mark.parametrize(
    ("environment", "queue", "expected"),
    [
        ({"JOB_ID": 900, "ARRAY_JOB_ID": 500, "ARRAY_TASK_ID": 2}, "900 900 RUNNING", "requeue 900"),
        ({"JOB_ID": 900, "ARRAY_JOB_ID": 500, "ARRAY_TASK_ID": 2}, "", "requeue 900"),
        ({"JOB_ID": 900, "ARRAY_TASK_ID": 2}, "900 900 RUNNING", "requeue 900"),
        ({"JOB_ID": 501, "ARRAY_JOB_ID": 500, "ARRAY_TASK_ID": 1}, "501 500_1 RUNNING", "requeue 500_1"),
        ({"JOB_ID": 500, "ARRAY_JOB_ID": 500, "ARRAY_TASK_ID": 2}, "", "requeue 500_2"),
        ({"JOB_ID": 500, "ARRAY_JOB_ID": 500, "ARRAY_TASK_ID": 1}, ARRAY_QUEUE, "requeue 500_2"),
        ({"JOB_ID": 500}, ARRAY_QUEUE, "requeue 500_2"),
        ({"JOB_ID": 500}, "501 500_1 COMPLETING\n500 500_2 RUNNING", "requeue 500_2"),
        ({"JOB_ID": 500}, "501 500_1 RUNNING\n500 500_2 COMPLETING", ""),
    ],
)
def test_only_the_running_job_is_requeued(run_mock_job, environment, queue, expected):
    assert run_mock_job(environment, queue) == expected


def test_progress_behind_a_symbolic_link_is_detected(run_mock_job, tmp_path):
    (tmp_path / "results.h5").symlink_to("scratch.h5")
    assert run_mock_job({"JOB_ID": 900}, "900 900 RUNNING", "scratch.h5.growing") == "requeue 900"


def test_requeueing_counts_tasks_without_reading_their_rows(run_mock_job, monkeypatch, result_file):
    monkeypatch.delattr(ResultFile, "read_blocks")
    assert run_mock_job({"JOB_ID": 900}, "900 900 RUNNING") == "requeue 900"
    with ResultFile(result_file) as file:
        assert file.count_complete_tasks() == 8
