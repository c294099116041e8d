"""Running a long compiled call on another thread, because Python handles no signal and no message during one."""

import atexit
import contextlib
import ctypes
import queue
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from gms_hpc.core.task_context import check_cancelled

_POLL_SECONDS = 0.02


class _KernelThread:
    """A thread that runs the long calls of the thread that created it."""

    def __init__(self) -> None:
        self.owner_id = threading.get_native_id()
        self._calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._outcomes: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._is_busy = False
        # A daemon, so that a cancelled call does not delay the exit.
        self._thread = threading.Thread(target=self._serve_calls, daemon=True)
        self._thread.start()

    def _serve_calls(self) -> None:
        for function, arguments in iter(self._calls.get, None):
            try:
                self._outcomes.put((function(*arguments), None))
            except BaseException as error:
                self._outcomes.put((None, error))

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """Return `function(*arguments)`. If the task is cancelled first, the call is left running."""
        self._is_busy = True
        self._calls.put((function, arguments))
        while True:
            try:
                result, error = self._outcomes.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                check_cancelled()
                continue
            self._is_busy = False
            if error:
                raise error
            return result

    def close(self) -> None:
        self._calls.put(None)
        if self._is_busy:
            atexit.register(self._skip_exit_handlers)

    def _skip_exit_handlers(self) -> None:
        """After Python has shut down, C's `exit` would free BLAS's buffers under the running call, and crash it."""
        if self._thread.is_alive():
            libc = ctypes.CDLL(None)
            libc.fflush(None)
            libc.on_exit(libc._exit, None)  # The last handler runs first, and is given the exit code.


_kernel_thread: ContextVar[_KernelThread | None] = ContextVar("kernel_thread", default=None)


@contextlib.contextmanager
def allow_kernel_cancellation() -> Iterator[None]:
    """Within the block, `call_interruptibly` checks for cancellation while a kernel runs."""
    thread = _KernelThread()
    with contextlib.closing(thread), _kernel_thread.set(thread):
        yield


def call_interruptibly(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Return `function(*arguments)`, where `function` releases the GIL, or raise `TaskCancelled` meanwhile."""
    thread = _kernel_thread.get()
    # A forked child has the object, but not its thread.
    if thread and thread.owner_id == threading.get_native_id():
        return thread.call(function, arguments)
    return function(*arguments)
