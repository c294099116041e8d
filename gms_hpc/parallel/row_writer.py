"""Each rank writes its own rows into the shared result file, with MPI-IO."""

import contextlib
import os
import time
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.errors import GmsError
from gms_hpc.parallel.communicator import MPI
from gms_hpc.parallel.messages import WorkAssignment
from gms_hpc.simulation.task_arrays import PartialTask
from gms_hpc.storage.checkpoint import get_hdf5_size
from gms_hpc.storage.checksum import PARTIAL, compute_checksums, get_states, verify_checksums
from gms_hpc.storage.shared_file import iterate_open_attempts

_FLUSH_SECONDS = 1.0
_FLUSH_BYTES = 2**22
_MAX_MPI_PATH_BYTES = 200


class RowWriter:
    """Writes tasks into the file of `assignment`. Consecutive ones are buffered, so that each array takes one write."""

    def __init__(self, assignment: WorkAssignment) -> None:
        self._assignment = assignment
        self._path = assignment.path
        self._offsets = assignment.offsets
        self._buffer: list[dict[str, Floats]] = []
        self._buffer_capacity = 0
        self._first_buffered_task = 0
        self._last_flush_time = time.monotonic()
        self._file = _open_mpi_file(assignment.path, assignment.file_size)

    def read_partial_task(self, task: int) -> PartialTask | None:
        """Return the cells that a smaller study has stored in `task`, or None if it has no valid ones."""
        row_lengths, coverages = self._assignment.row_lengths, self._assignment.coverages
        if not coverages:
            return None
        checksums = self._read_row("checksum", task, 1, "<u8")
        if get_states(checksums)[0] < PARTIAL:
            return None
        rows = {name: self._read_row(name, task, length, "<f8")[None] for name, length in row_lengths.items()}
        (state,) = verify_checksums(np.array([task]), rows, checksums, coverages)
        return PartialTask(rows, coverages[state - PARTIAL]) if state >= PARTIAL else None

    def add_task(self, task: int, arrays: dict[str, Floats]) -> None:
        """Buffer the `arrays` of `task`, and flush if the buffer is full or the last flush is too long ago."""
        if task != self._first_buffered_task + len(self._buffer):
            self.flush()
            self._first_buffered_task = task
        if not self._buffer_capacity:
            self._buffer_capacity = 1 + _FLUSH_BYTES // sum(array.nbytes for array in arrays.values())
        self._buffer.append(arrays)
        if len(self._buffer) >= self._buffer_capacity or time.monotonic() - self._last_flush_time > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Write the buffered tasks. Their checksums are written last, so an interrupted write is never valid."""
        buffer = self._buffer
        tasks = range(self._first_buffered_task, self._first_buffered_task + len(buffer))
        self._buffer = []
        self._first_buffered_task = tasks.stop
        self._last_flush_time = time.monotonic()
        if not buffer:
            return
        rows = {}
        for name in buffer[0]:
            rows[name] = np.array([arrays[name] for arrays in buffer], "<f8").reshape(len(tasks), -1)
            self._write_rows(name, tasks, rows[name])
        self._write_rows("checksum", tasks, compute_checksums(np.array(tasks), rows))

    def close(self) -> None:
        """Flush the buffer, synchronize the file with its storage, and close it."""
        try:
            self.flush()
            self._file.Sync()
        except MPI.Exception as error:
            raise build_write_error(self._path, error) from None
        finally:
            self._file.Close()

    def _read_row(self, array_name: str, task: int, length: int, dtype: str) -> np.ndarray:
        row = np.zeros(length, dtype)
        self._file.Read_at(self._offsets[array_name] + task * row.nbytes, [row, MPI.BYTE])
        return row

    def _write_rows(self, array_name: str, tasks: range, rows: np.ndarray) -> None:
        status = MPI.Status()
        try:
            self._file.Write_at(self._offsets[array_name] + tasks.start * rows[0].nbytes, [rows, MPI.BYTE], status)
        except MPI.Exception as error:
            raise build_write_error(self._path, error) from None
        written_bytes = status.Get_count(MPI.BYTE)
        if written_bytes != rows.nbytes:  # Open MPI raises nothing on a full disk.
            raise build_write_error(self._path, f"only {written_bytes:,} of {rows.nbytes:,} bytes were written")


def build_write_error(path: Path, reason: object) -> GmsError:
    """Return the error for a write to the result file `path` that failed for `reason`."""
    last_line = str(reason).splitlines()[-1].strip()
    return GmsError(
        f"cannot write {path}: {last_line}. Is the disk full, or a quota exceeded? The finished tasks are "
        "kept: free some space and run the same command again."
    )


def _open_mpi_file(path: Path, file_size: int) -> MPI.File:
    """Open `path` for MPI-IO by this rank alone, once it has `file_size` bytes."""
    try:
        with _wait_for_file(path, file_size) as file:
            # ROMIO reads what precedes a colon as a file system's name, and Open MPI overruns a buffer on long paths.
            is_unsupported_path = ":" in str(path) or len(os.fsencode(path)) > _MAX_MPI_PATH_BYTES
            name = f"/dev/fd/{file.fileno()}" if is_unsupported_path else str(path)
            # On COMM_SELF no call is collective, and no rank waits for another.
            return MPI.File.Open(MPI.COMM_SELF, name, MPI.MODE_RDWR)
    except OSError as error:
        raise GmsError(f"cannot open {path} on {MPI.Get_processor_name()}: {error.strerror}.") from None


def _wait_for_file(path: Path, file_size: int) -> BinaryIO:
    """Open `path` as soon as it has `file_size` bytes, apart from its checkpoint."""
    for _ in iterate_open_attempts(path):
        with contextlib.suppress(FileNotFoundError):
            if get_hdf5_size(path) == file_size:
                break
    return path.open("r+b")
