"""The environment that the launcher (mpirun or srun) gives a process. Nothing here starts MPI."""

import os
import subprocess
import sys
from pathlib import Path

# The first pair that is set applies. SLURM_NTASKS is unsuitable: a plain command in a batch script has it too.
_SIZE_AND_RANK_VARIABLES = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"),
    ("PMI_SIZE", "PMI_RANK"),
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID"),
)
_THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_LAUNCHER_NAMES = ("mpirun", "mpiexec", "prterun", "orterun")
# How far up the process tree the launcher is searched for.
_MAX_ANCESTOR_COUNT = 4


def configure_mpi_environment() -> None:
    """Set the variables that select and configure the MPI library. Call this before importing `mpi4py.MPI`."""
    has_explicit_library = "MPI4PY_LIBMPI" in os.environ
    # Under a site's Open MPI, mpi4py would still load the mpich wheel's library, which aborts.
    if "OMPI_COMM_WORLD_SIZE" in os.environ and not has_explicit_library:
        os.environ.setdefault("MPI4PY_MPIABI", "openmpi")
    uses_mpich_wheel = not has_explicit_library and os.environ.get("MPI4PY_MPIABI", "mpich") == "mpich"
    # MPICH does not start if it inherits PMIx variables, as from a shell that itself runs in a job step.
    if "PMI_SIZE" in os.environ or uses_mpich_wheel:
        for name in list(os.environ):
            if name.startswith("PMIX_"):
                del os.environ[name]
    # The address of UCX, the wheel's default, is too long for Slurm's PMI on nodes with many network interfaces.
    if uses_mpich_wheel and "SLURM_STEP_ID" in os.environ:
        os.environ.setdefault("MPIR_CVAR_CH4_NETMOD", "ofi")


def get_launcher_size_and_rank() -> tuple[int, int]:
    """Return the number of processes that the launcher started and the rank of this one, or (1, 0) without one."""
    for size_variable, rank_variable in _SIZE_AND_RANK_VARIABLES:
        if size_variable in os.environ:
            return int(os.environ[size_variable]), int(os.environ.get(rank_variable, 0))
    return 1, 0


def get_slurm_job_id() -> str:
    """Return an id that selects only this job, or "" outside Slurm. It reads the environment, and queries nothing.

    SLURM_JOB_ID is such an id, except in the one array task that has the whole array's id. Any other job may have
    inherited the SLURM_ARRAY_* variables from the task that submitted it.
    """
    job_id = os.environ.get("SLURM_JOB_ID", "")
    array_task_id = os.environ.get("SLURM_ARRAY_TASK_ID")
    if array_task_id and os.environ.get("SLURM_ARRAY_JOB_ID") == job_id:
        return f"{job_id}_{array_task_id}"
    return job_id


def is_srun_script_step() -> bool:
    """Return whether srun, without MPI, started another program, which can give each of its tasks its own command."""
    has_mpi_launcher = "PMI_SIZE" in os.environ or "OMPI_COMM_WORLD_SIZE" in os.environ
    if has_mpi_launcher or "SLURM_STEP_ID" not in os.environ:
        return False
    command = ["squeue", "-h", f"--steps={get_slurm_job_id()}.{os.environ['SLURM_STEP_ID']}", "-o", "%j"]
    try:  # A step is named after its program.
        step_name = subprocess.run(command, capture_output=True, text=True).stdout
    except OSError:
        return False
    return bool(step_name.strip()) and not step_name.startswith(("gms-hpc", "python"))


def disable_thread_pools() -> None:
    """Limit the numerical libraries to one thread. Call this before importing them.

    Idle thread pools in every rank can exhaust the thread limit of a large node.
    """
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"))


def is_stderr_terminal() -> bool:
    """Return whether standard error reaches a terminal. A launcher gives its ranks pipes, so its own is checked."""
    process_id = os.getppid()
    try:
        for _ in range(_MAX_ANCESTOR_COUNT):
            process_directory = Path("/proc", str(process_id))
            if (process_directory / "comm").read_text().startswith(_LAUNCHER_NAMES):
                return str((process_directory / "fd/2").readlink()).startswith(("/dev/pts/", "/dev/tty"))
            process_id = _read_parent_id(process_directory)
    except OSError:
        pass
    return sys.stderr.isatty()


def _read_parent_id(process_directory: Path) -> int:
    """Parse `stat`, which starts with "PID (NAME) STATE PARENT_PID". NAME can hold spaces and parentheses."""
    fields_after_name = (process_directory / "stat").read_text().rpartition(")")[2].split()
    return int(fields_after_name[1])
