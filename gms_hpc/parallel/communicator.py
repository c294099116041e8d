"""Starting MPI, and passing messages without busy-waiting."""

import hashlib
import os
import pickle
import time
from collections.abc import Callable
from typing import Any, NoReturn, Self

from gms_hpc.core.log import get_logger
from gms_hpc.errors import GmsError, InputError
from gms_hpc.parallel.launcher import configure_mpi_environment, get_launcher_size_and_rank, is_srun_script_step
from gms_hpc.parallel.pickling import pickle_by_value

try:
    configure_mpi_environment()  # The import starts MPI, which reads the environment.
    from mpi4py import MPI
except (ImportError, RuntimeError) as error:
    raise GmsError(f"cannot load MPI. Set MPI4PY_LIBMPI to your launcher's libmpi.so. {error}") from None

logger = get_logger(__name__)

_MIN_SLEEP_SECONDS = 5e-5
_MAX_SLEEP_SECONDS = 4e-3


def wait_until(condition: Callable[[], Any]) -> None:
    """Poll `condition` with exponential backoff. MPICH's blocking calls spin, which starves ranks that share a core."""
    sleep_seconds = _MIN_SLEEP_SECONDS
    while not condition():
        time.sleep(sleep_seconds)
        sleep_seconds = min(2 * sleep_seconds, _MAX_SLEEP_SECONDS)


def is_isolated_rank() -> bool:
    """Return whether the launcher started several processes, although MPI_COMM_WORLD holds only this one."""
    return MPI.COMM_WORLD.Get_size() == 1 and get_launcher_size_and_rank()[0] > 1


def check_launcher() -> None:
    """Raise `InputError` if the launcher started isolated copies of one run, of which one would do all the work."""
    if is_isolated_rank() and not is_srun_script_step():
        process_count, _ = get_launcher_size_and_rank()
        raise InputError(
            f"the launcher started {process_count} processes, but each is alone in its MPI world: the launcher and "
            f"the MPI library ({MPI.get_vendor()[0]}) do not match. Use the mpirun beside gms-hpc, or "
            "'srun --mpi=pmi2', or set MPI4PY_LIBMPI to the launcher's libmpi.so."
        )


class Communicator:
    """The ranks that pass the same `group_key`. Its messages are separate from any that a user's code sends.

    Every process of MPI_COMM_WORLD must construct one.
    """

    def __init__(self, group_key: str = "") -> None:
        world, request = MPI.COMM_WORLD.Idup()
        wait_until(request.Test)
        digest = hashlib.sha256(os.fsencode(group_key)).digest()
        first_rank_of_group = world.allgather(digest).index(digest)
        self.comm = world.Split(first_rank_of_group)
        world.Free()
        self.rank = self.comm.Get_rank()
        self.rank_count = self.comm.Get_size()
        self.supports_threads = MPI.Query_thread() == MPI.THREAD_MULTIPLE
        self._pending_sends: dict[int, list[MPI.Request]] = {}
        self._status = MPI.Status()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for requests in self._pending_sends.values():
            MPI.Request.Waitall(requests)
        self.comm.Free()

    def broadcast(self, value: Any = None) -> Any:
        """Return rank 0's `value` on every rank."""
        wait_until(self.comm.Ibarrier().Test)
        if self.rank_count == 1:
            return value
        if self.rank == 0:
            # A study can hold a user's function, which pickle would send by its name only.
            self.comm.bcast(pickle_by_value(value))
            return value
        return pickle.loads(self.comm.bcast(None))

    def gather(self, value: Any) -> Any:
        """Return the list of every rank's `value` on rank 0, and None on the others."""
        wait_until(self.comm.Ibarrier().Test)
        return self.comm.gather(value)

    def send_message(self, rank: int, message: Any) -> None:
        """Send `message` to `rank` without blocking. MPI cannot go on after a failure, so that aborts the job."""
        try:
            pending_requests = [request for request in self._pending_sends.get(rank, ()) if not request.Test()]
            self._pending_sends[rank] = [*pending_requests, self.comm.isend(message, rank)]
        except MPI.Exception:
            self.abort(GmsError(f"rank {self.rank} cannot reach rank {rank}: aborting."))

    def poll_message(self) -> tuple[int, Any] | None:
        """Return the sender's rank and the next message, or None if no message has arrived."""
        # An unsuccessful probe also drives MPI's progress, so a second one can find a message that has just arrived.
        message = self.comm.improbe(status=self._status) or self.comm.improbe(status=self._status)
        return (self._status.Get_source(), message.recv()) if message else None

    def abort(self, error: GmsError) -> NoReturn:
        """Log `error`, and terminate every process of the job with its exit code. This is the last resort."""
        logger.error(f"gms-hpc: {error}")
        MPI.COMM_WORLD.Abort(error.exit_code)  # On any other communicator, MPICH does not inform the launcher.
        os._exit(error.exit_code)  # Under srun, Abort can return before this process is killed.
