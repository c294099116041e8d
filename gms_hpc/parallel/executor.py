"""Sharing a command among the processes of one launcher that were given that command. The first one prints."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from gms_hpc.core.executor import Executor, SerialExecutor
from gms_hpc.core.task_context import TaskCancelled
from gms_hpc.core.threads import limit_threads
from gms_hpc.errors import GmsError, Stopped, convert_to_gms_error
from gms_hpc.parallel.launcher import disable_thread_pools, get_launcher_size_and_rank
from gms_hpc.parallel.signals import StopSignalHandler

if TYPE_CHECKING:
    from gms_hpc.parallel.communicator import Communicator


@contextlib.contextmanager
def open_command_communicator() -> Iterator[Communicator]:
    """Start MPI, and yield the communicator of the processes with this directory and command line.

    Only rank 0 raises a `GmsError`, because some launchers kill all ranks when one fails, before its message is out.
    """
    from gms_hpc.parallel.communicator import Communicator

    with Communicator(repr([Path.cwd(), *sys.argv[1:]])) as communicator:
        try:
            yield communicator
        except GmsError:
            if communicator.rank == 0:
                raise


def run_with_executor(command: Callable[[Executor], None]) -> None:
    """Call `command` on rank 0, with an executor that shares its loops among the ranks. One process needs no MPI."""
    if get_launcher_size_and_rank()[0] == 1:
        command(SerialExecutor())
        return
    disable_thread_pools()
    with open_command_communicator() as communicator:
        executor = MpiExecutor(communicator)
        if communicator.rank:
            executor.serve_loops()
            return
        try:
            command(executor)
        finally:
            communicator.broadcast(None)


class SharedLoop(NamedTuple):
    """A call of `map_range`, as rank 0 broadcasts it."""

    function: Callable[[range], Any]
    item_count: int


class MpiExecutor:
    """Rank 0 calls `map_range`, while the other ranks pass each loop that it broadcasts to `run_part`.

    With `signals`, a stop signal may interrupt a rank's own part, but not its communication.
    """

    def __init__(self, communicator: Communicator, signals: StopSignalHandler | None = None) -> None:
        self._communicator = communicator
        self._signals = signals
        self.process_count = communicator.rank_count

    def map_range[Result](self, function: Callable[[range], Result], item_count: int) -> list[Result]:
        """Call `function` with a part of `range(item_count)` on each rank that gets one. List the results, or raise."""
        if item_count <= 1 or self.process_count == 1:
            return [function(range(item_count))]
        loop = SharedLoop(function, item_count)
        with self._set_interruptible(False):
            self._communicator.broadcast(loop)
            results = self.run_part(loop)[:item_count]
        errors = [result for result in results if isinstance(result, GmsError)]
        if errors:  # A failure takes precedence over a signal.
            raise min(errors, key=lambda error: isinstance(error, Stopped))
        return results

    def serve_loops(self) -> None:
        """Compute this rank's part of each loop that rank 0 broadcasts, until it broadcasts None."""
        while loop := self._communicator.broadcast():
            with limit_threads():
                self.run_part(loop)

    def run_part(self, loop: SharedLoop) -> Any:
        """Compute this rank's part of `loop`. Return every rank's result or error on rank 0, and None on the others."""
        rank = self._communicator.rank
        items = range(rank, loop.item_count, self.process_count)
        try:
            with self._set_interruptible(True):
                result = loop.function(items) if items else None
        except TaskCancelled as cancellation:
            result = Stopped(str(cancellation))
        except (Exception, SystemExit) as error:
            result = convert_to_gms_error(error, rank)
        return self._communicator.gather(result)

    def _set_interruptible(self, allowed: bool) -> contextlib.AbstractContextManager[None]:
        return self._signals.set_interruptible(allowed) if self._signals else contextlib.nullcontext()
