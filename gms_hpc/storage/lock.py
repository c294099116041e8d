"""The lock that allows one job at a time on a result file. A killed job's lock does not block the next job.

The lock file holds the owner's name and a heartbeat counter. Creating that file is what excludes other jobs, because
creation is atomic on every cluster file system. `flock` is not reliable: Lustre may keep it within a node, and NFS
keeps that of a dead node. It only shows without delay that an owner on the same host has died. No timestamps are
compared, because the clocks of the nodes may differ.
"""

import contextlib
import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gms_hpc.errors import GmsError, InputError

HEARTBEAT_INTERVAL_SECONDS = 1.0
# An owner on another host counts as dead once its heartbeat counter has not changed for this long.
HEARTBEAT_TIMEOUT_SECONDS = 10.0
# Two jobs can both find a lock stale, and each replace it. After this delay, only one finds that its file remains.
_TAKEOVER_DELAY_SECONDS = 0.3


class LockHandle(NamedTuple):
    """The held lock of the file `result_path`."""

    result_path: Path
    lost_event: threading.Event

    def check_ownership(self) -> None:
        """Raise an error if another job has taken the lock."""
        if self.lost_event.is_set():
            raise GmsError(
                f"another job took over the lock of {self.result_path} while this job was unresponsive, so this job "
                "stops."
            )


@contextlib.contextmanager
def lock_result_file(result_path: Path) -> Iterator[LockHandle]:
    """Hold the lock file of `result_path` within the block, or raise `InputError` if a running job holds it."""
    lock_path = result_path.with_name(f"{result_path.name}.lock")
    try:
        _check_regular_file(result_path)
        lock_path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = _acquire_lock(lock_path, result_path)
    except OSError as error:
        raise InputError(
            f"cannot write in the directory {result_path.parent}: {error.strerror}. Choose another output path."
        ) from None
    released_event = threading.Event()
    lost_event = threading.Event()

    def send_heartbeats() -> None:
        counter = 0
        while not released_event.wait(HEARTBEAT_INTERVAL_SECONDS):
            counter += 1
            _write_heartbeat(descriptor, counter)
            if _has_other_owner(lock_path):
                lost_event.set()

    heartbeat_thread = threading.Thread(target=send_heartbeats, daemon=True)
    heartbeat_thread.start()
    try:
        yield LockHandle(result_path, lost_event)
    finally:
        released_event.set()
        heartbeat_thread.join()
        if not _has_other_owner(lock_path):
            lock_path.unlink(missing_ok=True)
        os.close(descriptor)


def _check_regular_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"the output {path} is a directory. Name a file, such as {path / 'results.h5'}.")
    if path.exists() and not path.is_file():
        raise InputError(f"the output {path} is not a regular file. Name another file.")


def _acquire_lock(lock_path: Path, result_path: Path) -> int:
    """Create the file `lock_path`, in place of a stale one if necessary, and return its descriptor."""
    is_takeover = False
    while True:
        try:
            descriptor = os.open(lock_path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        except FileExistsError:
            contents = _read_lock(lock_path)
            if _is_owner_alive(lock_path, contents):
                owner = _read_owner(lock_path) or "this host"
                raise InputError(
                    f"another job, on {owner}, is writing {result_path}. Wait until it ends, or name another file."
                ) from None
            if _read_lock(lock_path) == contents:
                lock_path.unlink(missing_ok=True)
                is_takeover = True
            continue
        with contextlib.suppress(OSError):  # This file system may have no flock.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        _write_heartbeat(descriptor, 0)
        if is_takeover:
            time.sleep(_TAKEOVER_DELAY_SECONDS)
        with contextlib.suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), lock_path.stat()):
                return descriptor
        os.close(descriptor)


def _is_owner_alive(lock_path: Path, initial_contents: str) -> bool:
    """Test the owner's `flock` if it is on this host, or else wait for the file to change from `initial_contents`."""
    if initial_contents.startswith(f"{socket.gethostname()} "):
        try:
            with lock_path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return False
        except BlockingIOError:
            return True
        except OSError:
            pass  # The file was removed, or this file system has no flock.
    deadline = time.monotonic() + HEARTBEAT_TIMEOUT_SECONDS
    while lock_path.exists() and time.monotonic() < deadline:
        time.sleep(HEARTBEAT_INTERVAL_SECONDS / 4)
        contents = _read_lock(lock_path)
        if contents != initial_contents:
            return bool(contents)
    return False


def _get_process_name() -> str:
    return f"{socket.gethostname()} (process {os.getpid()})"


def _write_heartbeat(descriptor: int, counter: int) -> None:
    with contextlib.suppress(OSError):  # A full disk is reported where the results are written.
        os.pwrite(descriptor, f"{_get_process_name()}\n{counter}\n".encode(), 0)
        os.fsync(descriptor)


def _has_other_owner(lock_path: Path) -> bool:
    return _read_owner(lock_path) not in ("", _get_process_name())


def _read_owner(lock_path: Path) -> str:
    return _read_lock(lock_path).partition("\n")[0]


def _read_lock(lock_path: Path) -> str:
    """Return the contents of `lock_path`, or "" if it cannot be read."""
    try:
        return lock_path.read_text(errors="replace")
    except OSError:  # NFS reports "stale file handle" for a file that has just been removed.
        return ""
