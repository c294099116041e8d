"""The task context of a rank in a run: it handles signals, messages and the crash watchdog between steps of work."""

import contextlib
import time
from collections.abc import Iterator
from typing import Protocol

from gms_hpc.core.task_context import TaskCancelled, TaskContext
from gms_hpc.errors import GmsError, convert_to_gms_error
from gms_hpc.parallel.signals import StopSignalHandler
from gms_hpc.parallel.watchdog import CrashWatchdog
from gms_hpc.simulation.failure_log import ReplayCommands
from gms_hpc.storage.lock import LockHandle

_POLL_SECONDS = 0.002


def add_replay_command(error: BaseException, rank: int, command: str) -> GmsError:
    """Return an `error` that was raised on `rank` as a `GmsError` whose message ends with the replay `command`."""
    converted = convert_to_gms_error(error, rank)
    return type(converted)(f"{str(converted).rstrip('.')}. To see it again: {command}")


class Mailbox(Protocol):
    def poll_messages(self) -> object:
        """Handle the messages that have arrived. Raise `TaskCancelled` if one of them ends the round."""


class RankContext(TaskContext):
    """The context of one phase of a run on one rank.

    Parameters
    ----------
    signals, watchdog
        Those of this process.
    lock
        On rank 0, the result file's lock, whose loss ends the run.
    mailbox
        During a round, the receiver of this rank's messages.
    replay_commands
        While tasks are computed, gives the watchdog the command that would repeat a crash.
    has_plugins
        Whether that command must be precise. The package's own code needs only the model.
    """

    def __init__(
        self,
        signals: StopSignalHandler,
        watchdog: CrashWatchdog,
        lock: LockHandle | None = None,
        mailbox: Mailbox | None = None,
        replay_commands: ReplayCommands | None = None,
        has_plugins: bool = False,
    ) -> None:
        super().__init__()
        self.signals = signals
        self.watchdog = watchdog
        self.lock = lock
        self._mailbox = mailbox
        self._replay_commands = replay_commands
        self._has_plugins = has_plugins
        self._next_poll_time = 0.0

    @contextlib.contextmanager
    def report_replay_command(self, replay_commands: ReplayCommands, rank: int) -> Iterator[None]:
        """Outside a round, add the command from `replay_commands` to the message of a crash or an error on `rank`."""
        self._replay_commands = replay_commands
        self._has_plugins = True
        try:
            yield
        except (Exception, SystemExit) as error:
            raise add_replay_command(error, rank, replay_commands.format_command(self)) from None
        finally:
            self._replay_commands = None
            self.watchdog.set_replay_command("")

    def check_lock(self) -> None:
        """On rank 0, raise an error if another job has taken the result file's lock."""
        if self.lock:
            self.lock.check_ownership()

    def check_cancelled(self, force: bool = False) -> None:
        """Check for a signal. Also check the lock and the messages, with `force` or every few milliseconds."""
        if self._replay_commands and (self._has_plugins or not self.cell):
            self.watchdog.set_replay_command(self._replay_commands.format_command(self))
        if self.signals.received_signal:
            raise TaskCancelled(self.signals.received_signal)
        if force or time.monotonic() > self._next_poll_time:
            with self.signals.set_interruptible(allowed=False):
                self.check_lock()
                if self._mailbox:
                    self._mailbox.poll_messages()
            self._next_poll_time = time.monotonic() + _POLL_SECONDS
