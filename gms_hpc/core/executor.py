"""The interface for sharing a loop among processes. `parallel.executor` implements it on MPI ranks."""

from collections.abc import Callable
from typing import Protocol


class Executor(Protocol):
    process_count: int

    def map_range[Result](self, function: Callable[[range], Result], item_count: int) -> list[Result]:
        """Call `function` on each process with its part of `range(item_count)`, and list the results."""


class SerialExecutor:
    """Runs the whole loop in this process."""

    process_count = 1

    def map_range[Result](self, function: Callable[[range], Result], item_count: int) -> list[Result]:
        return [function(range(item_count))]
