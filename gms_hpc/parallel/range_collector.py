"""Rank 0 adds up the ranges of the tasks that are divided, writes those that are complete, and checkpoints the rest."""

import time
from collections.abc import Iterable
from functools import cached_property

from gms_hpc.core.arrays import Bools
from gms_hpc.parallel.messages import WorkAssignment
from gms_hpc.parallel.row_writer import RowWriter, build_write_error
from gms_hpc.simulation.task_arrays import TaskAssembler
from gms_hpc.storage.checkpoint import read_checkpoint, write_checkpoint
from gms_hpc.storage.range_sums import RangeSums, TaskSums

CHECKPOINT_SECONDS = 5.0
# On a slow file system, checkpoints are spaced to take at most this fraction of rank 0's time.
_MAX_CHECKPOINT_FRACTION = 0.1


class RangeCollector:
    """Holds the sums of the unfinished tasks of `assignment` that have been started."""

    def __init__(self, assignment: WorkAssignment) -> None:
        self.assembler = TaskAssembler(assignment.grid)
        self.sums_by_task: dict[int, TaskSums] = {}
        self._assignment = assignment
        self._has_changed = False
        self._next_checkpoint_time = time.monotonic() + CHECKPOINT_SECONDS

    @cached_property
    def _writer(self) -> RowWriter:
        """It is not the one of rank 0's chunks, because another thread may use it meanwhile."""
        return RowWriter(self._assignment)

    def load_checkpoint(self, pending_mask: Bools) -> list[int]:
        """Add the file's saved ranges of the tasks in `pending_mask`. Return the tasks that they complete."""
        ranges = read_checkpoint(self._assignment.path)
        self._has_changed = True
        return self.add_ranges(part for part in ranges if pending_mask[part.task])

    def add_ranges(self, ranges: Iterable[RangeSums]) -> list[int]:
        """Add `ranges` to their tasks. Write the tasks that are then complete, and return them."""
        tasks = set()
        for part in ranges:
            if part.task not in self.sums_by_task:
                self.sums_by_task[part.task] = self.assembler.create_sums(self._writer.read_partial_task(part.task))
            self.sums_by_task[part.task].add(part)
            self._has_changed = True
            tasks.add(part.task)
        complete_tasks = [task for task in tasks if self.sums_by_task[task].is_complete]
        for task in complete_tasks:
            partial_task = self._writer.read_partial_task(task)
            self._writer.add_task(task, self.assembler.build_arrays(task, self.sums_by_task[task], partial_task))
            self._writer.flush()
            del self.sums_by_task[task]
        return complete_tasks

    def save_if_due(self) -> None:
        """Write the checkpoint if it has changed, unless the last one is recent."""
        if self._has_changed and (start_time := time.monotonic()) > self._next_checkpoint_time:
            self.save_checkpoint()
            duration = time.monotonic() - start_time
            self._next_checkpoint_time = start_time + max(CHECKPOINT_SECONDS, duration / _MAX_CHECKPOINT_FRACTION)

    def save_checkpoint(self) -> None:
        """Replace the file's checkpoint with the sums so far."""
        ranges = [part for sums in self.sums_by_task.values() for part in sums.list_ranges()]
        try:
            write_checkpoint(self._assignment.path, ranges)
        except OSError as error:
            raise build_write_error(self._assignment.path, error.strerror) from None
        self._has_changed = False

    def close(self) -> None:
        if "_writer" in vars(self):
            self._writer.close()
