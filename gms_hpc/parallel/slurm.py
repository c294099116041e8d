"""The body of a Slurm job: launch the ranks, and requeue the job if they stop near the time limit."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from gms_hpc.core.log import get_logger
from gms_hpc.errors import GmsError, InputError, Stopped
from gms_hpc.parallel.launcher import get_slurm_job_id
from gms_hpc.storage.checkpoint import read_checkpoint
from gms_hpc.storage.range_sums import count_samples
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.resume import get_staging_path

logger = get_logger(__name__)

# Longer than rank 0 waits for an unresponsive rank, and well within the two minutes before the time limit.
_STOP_TIMEOUT_SECONDS = 40.0
_TERMINATE_TIMEOUT_SECONDS = 5.0
_POLL_SECONDS = 0.1


def run_slurm_job(run_arguments: Sequence[str], output: Path) -> int:
    """Run `gms-hpc run` with `run_arguments` on the job's allocation, and return the job's exit code.

    The job is requeued if it stopped for the time limit, and has added work to the result file `output`.
    """
    if not get_slurm_job_id():
        raise InputError("'gms-hpc slurm' must run in a script for sbatch. Elsewhere, use 'mpirun -n P gms-hpc run'.")
    # The time at which each signal first arrived.
    signal_times: dict[int, float] = {}
    launcher: subprocess.Popen[bytes] | None = None

    def forward_signal(signal_number: int, _frame: object) -> None:
        signal_times.setdefault(signal_number, time.monotonic())
        if launcher:  # Every launcher forwards USR1 and waits, whereas TERM makes some kill the ranks.
            launcher.send_signal(signal.SIGUSR1)

    for signal_number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(signal_number, forward_signal)
    initial_counts = _measure_progress(output)
    if signal_times:
        raise GmsError("the job received a signal before it could start, so it is not requeued.")
    launcher = _start_launcher(run_arguments)
    exit_code = _wait_for_launcher(launcher, signal_times)
    job_id = _find_job_to_requeue() if _is_stopped_by_time_limit(exit_code, signal_times) else None
    if not job_id:
        return exit_code if exit_code >= 0 else 128 - exit_code  # As a shell reports death by a signal.
    counts = _measure_progress(output)
    if counts == initial_counts or not any(counts):
        raise GmsError("no fit finished within the time limit, so the job is not requeued. Raise sbatch's --time.")
    logger.info(f"requeueing job {job_id}")
    if subprocess.run(["scontrol", "requeue", job_id], check=False).returncode:
        raise Stopped(f"Slurm refused to requeue job {job_id}. Submit it again to resume.")
    return Stopped.exit_code


def _start_launcher(run_arguments: Sequence[str]) -> subprocess.Popen[bytes]:
    launcher_command = shlex.split(os.environ.get("GMS_HPC_LAUNCHER", "srun --mpi=pmi2"))
    command = [*launcher_command, sys.executable, "-m", "gms_hpc", "run", *run_arguments]
    # Without this, srun keeps the other ranks running when one dies, and they wait for it until the time limit.
    environment = os.environ | {"SLURM_KILL_BAD_EXIT": "1"}
    try:
        return subprocess.Popen(command, env=environment)
    except OSError as error:
        raise InputError(f"cannot start the launcher {command[0]}: {error.strerror}. Check GMS_HPC_LAUNCHER.") from None


def _wait_for_launcher(launcher: subprocess.Popen[bytes], signal_times: dict[int, float]) -> int:
    """Return the exit code of `launcher`. Kill it if it still runs too long after the first of the `signal_times`.

    That happens if rank 0 itself is unresponsive, because no other rank aborts the job.
    """
    while launcher.poll() is None:
        time.sleep(_POLL_SECONDS)
        if signal_times and time.monotonic() - min(signal_times.values()) > _STOP_TIMEOUT_SECONDS:
            logger.error(
                f"gms-hpc: rank 0 did not respond to the signal within {_STOP_TIMEOUT_SECONDS:g} s, so the ranks are "
                "killed."
            )
            launcher.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                launcher.wait(_TERMINATE_TIMEOUT_SECONDS)
            launcher.kill()
            break
    return launcher.wait()


def _is_stopped_by_time_limit(exit_code: int, signal_times: dict[int, float]) -> bool:
    """Decide this from the launcher's `exit_code`, and from the signals that the job received."""
    if signal.SIGTERM in signal_times:  # That is scancel, or a preemption, after which Slurm itself requeues.
        return False
    if exit_code == Stopped.exit_code:
        return True
    # After an abort, or if a rank died, the launcher returns the code of a killed process instead.
    return signal.SIGUSR1 in signal_times and exit_code not in (0, InputError.exit_code)


def _measure_progress(output: Path) -> list[float]:
    """Count the complete tasks and the checkpointed samples in the result file `output`, and in its staging file."""
    path = output.expanduser().resolve()  # A run writes its staging file beside the target of a symbolic link.
    counts: list[float] = []
    for file_path in (path, get_staging_path(path)):
        try:
            with ResultFile(file_path) as file:  # Verifying the tasks could outlast the time limit.
                counts += [file.count_complete_tasks(), count_samples(read_checkpoint(file_path))]
        except InputError:  # There is no file yet, or the run will report what is wrong with it.
            counts += [0, 0]
    return counts


def _find_job_to_requeue() -> str | None:
    """Return Slurm's id of this job alone, or None if it was cancelled, which its ranks can detect first.

    Slurm is queried because a script can change or unset the SLURM_ARRAY_* variables.
    """
    job_id = os.environ["SLURM_JOB_ID"]
    command = ["squeue", "-h", "-j", job_id, "-o", "%A %i %T"]
    # An array's id lists all its tasks. %A is unique to each, and %i is ARRAY_TASK.
    for line in subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines():
        match line.split():
            case [unique_id, _, "COMPLETING" | "CANCELLED"] if unique_id == job_id:
                return None
            case [unique_id, display_id, _] if unique_id == job_id:
                return display_id if "_" in display_id else job_id
    return get_slurm_job_id()  # A busy controller can time out.
