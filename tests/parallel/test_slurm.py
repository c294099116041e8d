"""The shipped scripts on a real Slurm, whose two nodes are network namespaces with 13 interfaces. Needs root."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support import (
    COMMAND,
    ENVIRONMENT,
    ROOT,
    build_mpi_command,
    count_written_tasks,
    files_are_identical,
    run_command,
    wait_until,
    write_study,
)

pytestmark = [pytest.mark.slurm, pytest.mark.timeout(900)]

CLUSTER_SCRIPT = Path(__file__).with_name("two_nodes.sh")


class Cluster:
    """Runs commands on the first node, through `command_prefix`, in the directory `project`."""

    def __init__(self, command_prefix, environment, project):
        self.command_prefix = command_prefix
        self.environment = environment
        self.project = project

    def run_command(self, *command, directory="."):
        return run_command(
            [*self.command_prefix, *map(str, command)], self.environment, cwd=self.project / directory
        ).stdout.strip()

    def submit_job(self, *arguments, directory="."):
        job_id = self.run_command("sbatch", "--parsable", *arguments, directory=directory)
        assert job_id.isdigit()
        return job_id

    def get_job_field(self, job_id, name):
        fields = self.run_command("scontrol", "show", "job", job_id).split()
        return dict(field.partition("=")[::2] for field in fields)[name]

    def wait_for_job(self, job_id):
        """Return the final state and restart count of `job_id`. Skip the two minutes' delay after a requeue."""

        def has_ended():
            state = self.get_job_field(job_id, "JobState")
            if state == "PENDING" and self.get_job_field(job_id, "Reason") == "BeginTime":
                time.sleep(3)  # A restart within the same second would find its credential revoked.
                self.run_command("scontrol", "update", f"job={job_id}", "StartTime=now")
            return state in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT")

        wait_until(has_ended, 600)
        return self.get_job_field(job_id, "JobState"), int(self.get_job_field(job_id, "Restarts"))

    def read_log(self, job_id):
        return next(self.project.rglob(f"*-{job_id}.out")).read_text()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "jobs", project / "jobs")
    (project / ".venv").symlink_to(ROOT / ".venv")
    environment = {"PATH": ENVIRONMENT["PATH"] + ":/usr/sbin", "PMIX_NAMESPACE": "inherited"}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        try:
            setup = subprocess.run(
                [CLUSTER_SCRIPT, "start", directory, "11"], env=ENVIRONMENT | environment, timeout=60
            )
            assert setup.returncode == 0
            slurm = Cluster([CLUSTER_SCRIPT, "on", directory], environment, project)
            wait_until(lambda: slurm.run_command("sinfo", "-h", "-o", "%t %D") == "idle 2")
            assert len(slurm.run_command("ip", "-o", "link").splitlines()) >= 13
            yield slurm
        finally:
            subprocess.run([CLUSTER_SCRIPT, "stop", directory], env=ENVIRONMENT | environment, timeout=60)


def find_rank_process(job_id, rank):
    for directory in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            variables = (directory / "environ").read_bytes().split(b"\0")
            expected_variables = {
                f"SLURM_JOB_ID={job_id}".encode(),
                f"PMI_RANK={rank}".encode(),
                b"PMIX_NAMESPACE=inherited",
            }
            if expected_variables <= set(variables) and b"gms_hpc\0run" in (directory / "cmdline").read_bytes():
                return int(directory.name)
    raise LookupError(rank)


def test_near_the_time_limit_a_job_requeues_and_gives_an_identical_file(cluster, tmp_path):
    """With 3 minutes, the script's own USR1@120 comes within the first minute."""
    settings = ["--set", "models=2500"]
    job_id = cluster.submit_job("--time=3", "jobs/cHARISMa_n100.slurm", *settings)
    state, restarts = cluster.wait_for_job(job_id)
    assert state == "COMPLETED", cluster.read_log(job_id)
    assert restarts >= 1
    assert "stopped by SIGUSR1" in cluster.read_log(job_id)
    reference_command = build_mpi_command(
        2, "run", ROOT / "jobs/paper.yaml", "--set", "sample_size=100", *settings, "-o", tmp_path / "r.h5"
    )
    assert run_command(reference_command, timeout=400).returncode == 0
    assert files_are_identical(cluster.project / "results/paper_n100.h5", tmp_path / "r.h5")


@pytest.mark.parametrize("sample_size", [40, 300])
def test_the_scripts_for_the_other_sample_sizes_complete(cluster, sample_size):
    job_id = cluster.submit_job(f"jobs/cHARISMa_n{sample_size}.slurm", "--set", "models=2")
    assert cluster.wait_for_job(job_id) == ("COMPLETED", 0), cluster.read_log(job_id)
    assert "on 4 ranks" in cluster.read_log(job_id)
    assert count_written_tasks(cluster.project / f"results/paper_n{sample_size}.h5") == 40


def test_the_script_from_init_completes(cluster):
    cluster.run_command(*COMMAND, "init", "starter")
    job_id = cluster.submit_job("job.slurm", directory="starter")
    assert cluster.wait_for_job(job_id) == ("COMPLETED", 0), cluster.read_log(job_id)


@pytest.mark.parametrize(
    ("launcher", "setting", "expected"),
    [("srun --mpi=pmi2", "density=1.5", "density should be"), ("srun --mpi=none", "seed=1", "started 4 processes")],
)
def test_a_failing_job_is_not_requeued(cluster, launcher, setting, expected):
    export = f"--export=ALL,GMS_HPC_LAUNCHER={launcher}"
    job_id = cluster.submit_job(export, "jobs/generic.slurm", "jobs/quick.yaml", "--set", setting, "-o", "bad.h5")
    assert cluster.wait_for_job(job_id) == ("FAILED", 0)
    assert cluster.read_log(job_id).count(expected) == 1


def write_delayed_study(cluster, name, delay_seconds):
    """Write a study of one task, whose 400 fits each sleep for `delay_seconds` once the file `name`.h5 exists."""
    (cluster.project / f"{name}.py").write_text(
        "import os, time, numpy\ndef select_edges(sample):\n"
        f"    time.sleep({delay_seconds} * os.path.exists('{name}.h5'))\n"
        "    return abs(numpy.corrcoef(sample.T)) > 0.2\n"
    )
    study = {"variables": 6, "density": 0.4, "models": 1, "replicates": 400, "sample_size": 20, "network": "partial"}
    return write_study(cluster.project, study | {"procedure": f"{name}:select_edges"}, f"{name}.yaml")


def test_a_task_that_outlasts_the_time_limit_finishes_after_requeues(cluster, tmp_path):
    """The task takes four ranks 70 seconds, and the script's own USR1@120 comes within the first minute."""
    study = write_delayed_study(cluster, "one_task", 0.7)
    job_id = cluster.submit_job("--time=3", "jobs/generic.slurm", study, "-o", "one_task.h5")
    state, restarts = cluster.wait_for_job(job_id)
    assert state == "COMPLETED", cluster.read_log(job_id)
    assert restarts >= 1
    assert "samples saved" in cluster.read_log(job_id)
    assert run_command(build_mpi_command(0, "run", study, "-o", "r.h5"), cwd=tmp_path).returncode == 0
    assert files_are_identical(cluster.project / "one_task.h5", tmp_path / "r.h5")


def test_a_job_without_progress_is_not_requeued(cluster):
    job_id = cluster.submit_job("jobs/generic.slurm", write_delayed_study(cluster, "stuck", 600), "-o", "stuck.h5")
    wait_until((cluster.project / "stuck.h5").exists)
    cluster.run_command("scancel", "--batch", "--signal=USR1", job_id)
    assert cluster.wait_for_job(job_id) == ("FAILED", 0)
    assert "no fit finished" in cluster.read_log(job_id)


def test_a_cancelled_job_stays_cancelled(cluster):
    job_id = cluster.submit_job("jobs/generic.slurm", "jobs/paper.yaml", "-o", "cancelled.h5")
    wait_until(lambda: count_written_tasks(cluster.project / "cancelled.h5"))
    cluster.run_command("scancel", job_id)
    assert cluster.wait_for_job(job_id) == ("CANCELLED", 0)


def start_long_job(cluster, output_name):
    settings = ["--set=models=5000", "--set=density=0.3", "--set=replicates=2000"]
    job_id = cluster.submit_job("jobs/generic.slurm", "jobs/paper.yaml", *settings, "-o", output_name)
    wait_until(lambda: count_written_tasks(cluster.project / output_name) > 8)
    return job_id


@pytest.mark.parametrize(("rank", "signal_name"), [(2, "SIGKILL"), (3, "SIGSTOP"), (0, "SIGSTOP")])
def test_a_job_with_a_dead_or_stopped_rank_ends_within_a_minute(cluster, rank, signal_name):
    job_id = start_long_job(cluster, f"{signal_name}{rank}.h5")
    os.kill(find_rank_process(job_id, rank), getattr(signal, signal_name))
    wait_until(lambda: cluster.get_job_field(job_id, "JobState") == "FAILED", 60)
    (message,) = [line for line in cluster.read_log(job_id).splitlines() if "crashed or was killed" in line]
    assert f"rank {rank} " in message
    assert "--model" in message
    assert cluster.read_log(job_id).count("aborting") <= 3


@pytest.mark.parametrize(("rank", "signal_name"), [(1, "SIGSTOP"), (0, "SIGSTOP"), (3, "SIGKILL")])
def test_near_its_time_limit_a_job_with_a_dead_or_stopped_rank_requeues(cluster, rank, signal_name):
    job_id = start_long_job(cluster, f"late{signal_name}{rank}.h5")
    process_id = find_rank_process(job_id, rank)
    os.kill(process_id, signal.SIGSTOP)
    cluster.run_command("scancel", "--batch", "--signal=USR1", job_id)
    time.sleep(2)
    os.kill(process_id, getattr(signal, signal_name))
    wait_until(lambda: cluster.get_job_field(job_id, "Restarts") == "1", 60)
    cluster.run_command("scancel", job_id)
    assert f"rank {rank} " in cluster.read_log(job_id).lower()


def test_one_task_of_an_array_requeues_and_no_other(cluster):
    """The last task has the array's own id."""
    script = cluster.project / "array.slurm"
    command = "exec .venv/bin/gms-hpc slurm jobs/paper.yaml --set models=5000 -o array$SLURM_ARRAY_TASK_ID.h5"
    script.write_text(f"#!/bin/bash\n#SBATCH --requeue\n#SBATCH --output=%x-%A_%a.out\n{command}\n")
    job_id = cluster.submit_job("--array=1-2", "--ntasks=1", script)
    try:
        wait_until(lambda: all(count_written_tasks(cluster.project / f"array{task}.h5") for task in (1, 2)))
        assert cluster.get_job_field(f"{job_id}_2", "JobId") == job_id
        cluster.run_command("scancel", "--batch", "--signal=USR1", f"{job_id}_2")
        wait_until(lambda: cluster.get_job_field(f"{job_id}_2", "Restarts") == "1", 60)
        assert [cluster.get_job_field(f"{job_id}_1", name) for name in ("Restarts", "JobState")] == ["0", "RUNNING"]
    finally:
        cluster.run_command("scancel", job_id)


def test_a_job_submitted_by_an_array_task_requeues_only_itself(cluster):
    script = cluster.project / "parent.slurm"
    id_file = cluster.project / "child_id"
    child = "--ntasks=1 jobs/generic.slurm jobs/paper.yaml --set models=5000 -o child.h5"
    script.write_text(f"#!/bin/bash\n#SBATCH --requeue\nsbatch --parsable {child} > {id_file}\nsleep 600\n")
    array_id = cluster.submit_job("--array=2", "--ntasks=1", script)
    wait_until(lambda: count_written_tasks(cluster.project / "child.h5"))
    child_id = id_file.read_text().strip()
    try:
        cluster.run_command("scancel", "--batch", "--signal=USR1", child_id)
        wait_until(lambda: cluster.get_job_field(child_id, "Restarts") == "1", 60)
        assert [cluster.get_job_field(f"{array_id}_2", name) for name in ("Restarts", "JobState")] == ["0", "RUNNING"]
    finally:
        cluster.run_command("scancel", array_id, child_id)


def test_every_array_task_finds_its_own_step(cluster):
    script = cluster.project / "steps.slurm"
    code = "from gms_hpc.parallel.launcher import is_srun_script_step; print(is_srun_script_step())"
    script.write_text(f"#!/bin/bash\nsrun --mpi=none env .venv/bin/python -c '{code}' > step$SLURM_ARRAY_TASK_ID\n")
    array_id = cluster.submit_job("--array=1-2", "--ntasks=1", script)
    for task_id in (1, 2):
        assert cluster.wait_for_job(f"{array_id}_{task_id}") == ("COMPLETED", 0)
        assert (cluster.project / f"step{task_id}").read_text() == "True\n"


@pytest.mark.parametrize("mpi", ["none", "pmi2"])
def test_different_commands_under_srun_run_independently(cluster, mpi):
    for commands in (
        "generate --variables 5 --density 0.5 --sample-size 99 --seed $SLURM_PROCID -o $NAME",
        "select $NAME/sample.csv -o $NAME/plain.csv",
        "select $NAME/sample.csv --bootstrap 9 -o $NAME/resampled.csv",
        "run jobs/quick.yaml --set models=1 --set seed=$SLURM_PROCID -o $NAME/results.h5",
    ):
        script = f"NAME={mpi}$SLURM_PROCID; .venv/bin/gms-hpc {commands}"
        cluster.run_command("srun", f"--mpi={mpi}", "-n", 4, "bash", "-c", script)
    for task in range(4):
        directory = cluster.project / f"{mpi}{task}"
        assert (directory / "plain.csv").exists() and (directory / "resampled.csv").exists()
        assert count_written_tasks(directory / "results.h5") == 5
