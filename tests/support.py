"""Helpers for running studies, in this process and on real ranks."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import yaml

import gms_hpc

ROOT = Path(__file__).parent.parent
FILES = ROOT / "tests/files"
CASES = FILES / "cases"
COMMAND = [sys.executable, "-m", "gms_hpc"]
MPIRUN = shlex.split(os.environ.get("GMS_HPC_TEST_MPIRUN", "")) or [str(Path(sys.executable).with_name("mpirun"))]
# A copy from before MPI starts in this process, which adds variables that would mislead a child's MPI.
ENVIRONMENT = dict(os.environ)
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)  # Hundreds of processes would each compile the package.
SMALL_STUDY = {"variables": 6, "density": [0.2, 0.6], "models": 4, "sample_size": [20, 40], "replicates": 10}


def run_study(directory, study, name="results.h5", **options):
    return gms_hpc.run(study, directory / name, quiet=True, **options)


def summarize_study(directory, study, *index):
    """Run a study, and return its summary indexed by these columns and the metric."""
    return gms_hpc.summarize(run_study(directory, study, overwrite=True)).set_index([*index, "metric"]).sort_index()


def write_study(directory, study, name="study.yaml"):
    path = directory / name
    path.write_text(yaml.safe_dump(study))
    return path


def build_mpi_command(rank_count, *arguments):
    """Return the command line of gms-hpc on `rank_count` ranks, or with 0, without a launcher."""
    launcher = [*MPIRUN, "-n", str(rank_count)] if rank_count else []
    return [*launcher, *COMMAND, *map(str, arguments)]


@contextlib.contextmanager
def start_process(command, environment=None, **options):
    """Start a command, and leave none of its processes behind."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=ENVIRONMENT | (environment or {}), text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            kill_process_tree(process)


def run_command(command, environment=None, timeout=120, **options):
    with start_process(command, environment, **options) as process:
        stdout, stderr = process.communicate(timeout=timeout)
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def list_descendants(pid):
    pids = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                pids += [child, *list_descendants(child)]
    return pids


def kill_process_tree(process):
    if process.poll() is None:
        tree = [process.pid, *list_descendants(process.pid)]
        for pid in tree:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.wait()
        wait_until(lambda: not any(map(_is_alive, tree)))


def _is_alive(pid):
    try:
        return any(Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return False


def wait_until(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def count_written_tasks(path):
    if not path.exists():
        return 0
    with h5py.File(path, "r", locking=False) as file:
        return np.count_nonzero(file["checksum"][:])


def read_raw_arrays(path):
    """Return the bytes of every numeric dataset, read with h5py alone."""
    with h5py.File(path) as file:
        return {name: array[:].tobytes() for name, array in file.items() if array.dtype != object}


def files_are_identical(first, second):
    return read_raw_arrays(first) == read_raw_arrays(second)


def list_error_lines(text):
    return [line for line in text.splitlines() if line.startswith("gms-hpc:")]


def list_system_calls():
    """Return all that the package takes from the modules whose contents depend on how Python was built."""
    source = "".join(path.read_text() for path in (ROOT / "gms_hpc").rglob("*.py"))
    return set(re.findall(r"(?<![\w.])(?:os|signal|time|threading|fcntl|resource|mmap|socket)\.[a-zA-Z]\w*", source))
