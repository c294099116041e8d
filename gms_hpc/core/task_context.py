"""Where the current task is, and whether it must stop.

Slow loops anywhere in the package call `check_cancelled` or `iterate_replicates`. Outside a run these do nothing.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple


class TaskCancelled(BaseException):
    """Ends the current task. It is no `Exception`, so that a plug-in cannot mistake it for a failed fit."""


class ModelPosition(NamedTuple):
    """The indices that identify one matrix of a study."""

    point_index: int
    model_index: int
    matrix_index: int


class TaskContext:
    """The position of the current task, from which a failure or a crash gets its `replay` command."""

    def __init__(self) -> None:
        self.model: ModelPosition | None = None
        # The value of each cell axis that is fixed so far. It is empty while the model is drawn.
        self.cell: Mapping[str, Any] = {}
        # The replicate of each sample in the current batch, and the one being worked on.
        self.replicates: Sequence[int] = (0,)
        self.replicate = 0
        self.is_iterating = False
        # Time that each range of a task's replicates spends again: on its matrix, and on draws that it discards.
        self.setup_seconds = 0.0

    def set_position(
        self, cell: Mapping[str, Any], replicates: Sequence[int], model: ModelPosition | None = None
    ) -> None:
        """Record that work starts on the `replicates` of `cell`, in `model` or else the same model as before."""
        self.model = model or self.model
        self.cell = cell
        self.replicates = replicates
        self.replicate = replicates[0]
        self.is_iterating = False
        self.check_cancelled()

    def check_cancelled(self) -> None:
        """Raise `TaskCancelled` if the task must stop. Only a rank's context ever does."""


_active_context = ContextVar("task_context", default=TaskContext())  # noqa: B039 - nothing reads its position


def get_task_context() -> TaskContext:
    """Return the context that this thread has activated, or else one that never cancels."""
    return _active_context.get()


@contextlib.contextmanager
def activate_task_context(context: TaskContext) -> Iterator[None]:
    """Make `context` the result of `get_task_context` within the block."""
    with _active_context.set(context):
        yield


def check_cancelled() -> None:
    """Raise `TaskCancelled` if the current task must stop."""
    _active_context.get().check_cancelled()


def iterate_replicates(replicate_count: int) -> Iterator[int]:
    """Yield the indices of a batch's samples. Before each, update the position and check for cancellation.

    An inner loop runs over parts of one sample, such as its imputations, so it leaves the position as it is.
    """
    context = get_task_context()
    is_outermost = not context.is_iterating
    context.is_iterating = True
    try:
        for index in range(replicate_count):
            if is_outermost and replicate_count == len(context.replicates):
                context.replicate = context.replicates[index]
            context.check_cancelled()
            yield index
    finally:
        if is_outermost:
            context.is_iterating = False
