"""Stopping promptly on TERM, INT and USR1."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any, Self

from gms_hpc.core.task_context import TaskCancelled

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)
# How long a step may run on after a signal before the handler interrupts it.
_INTERRUPT_TIMEOUT_SECONDS = 1.0
_fork_state = threading.local()


class StopSignalHandler:
    """Records the first stop signal in `received_signal`, which the task context polls between steps of work.

    If a step does not end in time, a thread repeats the signal, and the handler then raises `TaskCancelled`.
    With `restore`, the previous handlers return at the end of the `with` block. Without it the signals are ignored
    from then on, so that a repeated one cannot change the exit code.
    """

    def __init__(self, restore: bool = True) -> None:
        self.received_signal: str | None = None
        self._restores_handlers = restore
        self._previous_handlers: dict[int, Any] = {}
        self._is_interruptible = False
        self._received_time = 0.0
        self._repeat_thread: threading.Thread | None = None
        self._exit_event = threading.Event()

    def __enter__(self) -> Self:
        self.install_handlers()
        return self

    def __exit__(self, *_: object) -> None:
        if self._repeat_thread:
            self._exit_event.set()
            self._repeat_thread.join()
        for signal_number, previous_handler in self._previous_handlers.items():
            if self._restores_handlers:
                signal.signal(signal_number, previous_handler or signal.SIG_DFL)
            else:
                signal.signal(signal_number, signal.SIG_IGN)

    def install_handlers(self) -> None:
        """Handle the stop signals, if this is the main thread. Calling this again is safe."""
        if threading.current_thread() is threading.main_thread():
            for signal_number in _STOP_SIGNALS:
                previous_handler = signal.signal(signal_number, self._handle_signal)
                self._previous_handlers.setdefault(signal_number, previous_handler)

    @contextlib.contextmanager
    def set_interruptible(self, allowed: bool) -> Iterator[None]:
        """Set whether the handler is `allowed` to raise within the block. That is safe in computation, not in MPI."""
        was_interruptible = self._is_interruptible
        self._is_interruptible = allowed
        try:
            yield
        finally:
            self._is_interruptible = was_interruptible

    def _handle_signal(self, signal_number: int, _frame: object) -> None:
        if self.received_signal is None:
            self._received_time = time.monotonic()
            self.received_signal = signal.Signals(signal_number).name
            arguments = threading.get_ident(), signal_number
            self._repeat_thread = threading.Thread(target=self._repeat_signal, args=arguments, daemon=True)
            self._repeat_thread.start()
        elif self._is_interruptible and time.monotonic() - self._received_time >= _INTERRUPT_TIMEOUT_SECONDS:
            self._is_interruptible = False
            raise TaskCancelled(self.received_signal)

    def _repeat_signal(self, thread_id: int, signal_number: int) -> None:
        while not self._exit_event.wait(_INTERRUPT_TIMEOUT_SECONDS):
            signal.pthread_kill(thread_id, signal_number)


def _block_stop_signals() -> None:
    """Block them during a fork: one that reached the child before it had reset the handlers would be lost."""
    _fork_state.signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)


def _restore_signal_mask() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _fork_state.signal_mask)


def _reset_handlers_in_child() -> None:
    """Remove the inherited handlers. A plug-in's process pool sends TERM to its workers, which must end them."""
    for signal_number in _STOP_SIGNALS:
        handler_owner = getattr(signal.getsignal(signal_number), "__self__", None)
        if isinstance(handler_owner, StopSignalHandler):
            signal.signal(signal_number, signal.SIG_DFL if signal_number == signal.SIGTERM else signal.SIG_IGN)
    _restore_signal_mask()


os.register_at_fork(
    before=_block_stop_signals, after_in_parent=_restore_signal_mask, after_in_child=_reset_handlers_in_child
)
