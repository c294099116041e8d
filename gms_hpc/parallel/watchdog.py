"""A small process beside each rank, which reports the rank's position if it crashes or is killed."""

import contextlib
import mmap
import os
import subprocess
import tempfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Self

from gms_hpc.parallel.launcher import get_slurm_job_id

_MAX_MESSAGE_BYTES = 4096
_open_pipes: set[int] = set()


class CrashWatchdog:
    """Starts watchdog.sh for `rank`, which is one of `rank_count` that write the file `result_path`.

    A segmentation fault, or the out-of-memory killer, gives a process no chance to print a message. So the rank keeps
    its message in memory that it shares with the watchdog, which prints it if their pipe closes without a newline.
    """

    def __init__(self, rank: int, rank_count: int, result_path: Path) -> None:
        self._token_path = result_path.with_name(f".{result_path.name}.running")
        self._message_prefix = (
            f"gms-hpc: rank {rank} crashed or was killed, as by a fault in compiled code or a lack of memory."
        )
        script = (resources.files(__package__) / "watchdog.sh").read_text()
        # Only in a Slurm job is a stopped rank killed. On a workstation the user sees it, and may have intended it.
        job_id = get_slurm_job_id() if rank_count > 1 else ""
        script_arguments = [str(os.getpid()), str(rank), str(self._token_path), job_id]
        command = ["/bin/sh", "-c", script, "gms-hpc-watchdog", *script_arguments]
        read_descriptor, self._write_descriptor = os.pipe()
        with tempfile.TemporaryFile(buffering=0) as message_file, os.fdopen(read_descriptor) as pipe:
            message_file.write(bytes(_MAX_MESSAGE_BYTES))
            message_file.seek(0)
            self._message_buffer = mmap.mmap(message_file.fileno(), _MAX_MESSAGE_BYTES)
            self.set_replay_command("")
            subprocess.run(command, stdin=pipe, stdout=message_file, start_new_session=True, check=False)
        _open_pipes.add(self._write_descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _open_pipes.discard(self._write_descriptor)
        with contextlib.suppress(BrokenPipeError):
            os.write(self._write_descriptor, b"\n")
        os.close(self._write_descriptor)
        self._message_buffer.close()

    @contextlib.contextmanager
    def enable_reports(self) -> Iterator[None]:
        """Create the token file for the duration of the block. Rank 0 calls this for all ranks.

        A launcher kills all ranks when one dies, so only the watchdog that is first to remove the token reports.
        """
        self._token_path.touch()
        try:
            yield
        finally:
            self.disable_reports()

    def disable_reports(self) -> None:
        """Remove the token file, so that no rank's watchdog reports an exit whose cause is known."""
        self._token_path.unlink(missing_ok=True)

    def set_replay_command(self, command: str) -> None:
        """Put into the crash message the `command` that repeats the current work, or none if it is empty."""
        message = f"{self._message_prefix} To see it again: {command}" if command else self._message_prefix
        line = message.encode(errors="replace")[: _MAX_MESSAGE_BYTES - 1] + b"\n"
        self._message_buffer[: len(line)] = line


def _close_inherited_pipes() -> None:
    """A forked child that kept a pipe open would hide its parent's crash from the watchdog."""
    while _open_pipes:
        os.close(_open_pipes.pop())


os.register_at_fork(after_in_child=_close_inherited_pipes)
