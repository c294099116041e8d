"""Computing and writing chunks, as every rank does."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from gms_hpc.core.interruptible import allow_kernel_cancellation
from gms_hpc.core.jit import get_time_excluding_compilation
from gms_hpc.core.task_context import TaskCancelled, activate_task_context
from gms_hpc.errors import GmsError, Stopped, convert_to_gms_error
from gms_hpc.parallel.cost_model import WARM_UP_WEIGHT, Timing
from gms_hpc.parallel.messages import ChunkReport, ChunkRequest, WorkAssignment
from gms_hpc.parallel.rank_context import Mailbox, RankContext, add_replay_command
from gms_hpc.parallel.row_writer import RowWriter
from gms_hpc.simulation.failure_log import FailureLog, ReplayCommands
from gms_hpc.simulation.simulator import Simulator
from gms_hpc.simulation.slicer import Slicer
from gms_hpc.storage.range_sums import RangeSums, TaskSums

# A chunk is handed back after this many times its budget, and this many times its task's setup.
_OVERRUN_FACTOR = 2


class ChunkRunner:
    """Computes chunks of `assignment`, and writes their whole tasks. An exception in its block ends up in `error`.

    `run_context` is the rank's context outside rounds, and `mailbox` is polled between steps of work.
    """

    def __init__(self, assignment: WorkAssignment, rank: int, run_context: RankContext, mailbox: Mailbox) -> None:
        study = assignment.grid.study
        self.error: GmsError | None = None
        self._assignment = assignment
        self._rank = rank
        self._has_plugins = any(component.has_plugin for component in study.all_components)
        self._replay_commands = ReplayCommands(study, [assignment.display_name])
        self._context = RankContext(
            run_context.signals,
            run_context.watchdog,
            run_context.lock,
            mailbox,
            self._replay_commands,
            self._has_plugins,
        )
        self._simulator = Simulator(assignment.grid, FailureLog(self._replay_commands))
        self._slicer = Slicer(assignment.grid, self._simulator.assembler.reuse)
        # Those of the current task, until it is written or reported.
        self._task_sums: TaskSums | None = None
        self._is_warm = False
        self._reported_failure_count = 0
        self._exit_stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._exit_stack.enter_context(activate_task_context(self._context))
        self._exit_stack.enter_context(allow_kernel_cancellation())
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        try:
            self._exit_stack.close()
        except Exception as closing_error:
            error = error if isinstance(error, Exception) else closing_error
        self._context.watchdog.set_replay_command("")
        if error and not isinstance(error, TaskCancelled):
            self.error = convert_to_gms_error(error, self._rank)
        elif self._context.signals.received_signal:
            self.error = Stopped(self._context.signals.received_signal)
        return True

    @cached_property
    def _writer(self) -> RowWriter:
        """A rank that gets no chunk never opens the file."""
        return self._exit_stack.enter_context(contextlib.closing(RowWriter(self._assignment)))

    def run_chunk(self, request: ChunkRequest) -> ChunkReport:
        """Compute the chunk of `request`, or as much of it as its budget allows."""
        chunk, assembler, context = request.chunk, self._simulator.assembler, self._context
        deadline = get_time_excluding_compilation() + _OVERRUN_FACTOR * chunk.budget_seconds
        timing_rows, complete_count = [], 0
        for task in chunk.tasks.tolist():
            partial_task = self._writer.read_partial_task(task)
            self._task_sums = sums = assembler.create_sums(partial_task)
            start_time, context.setup_seconds = get_time_excluding_compilation(), 0.0
            for segment in self._slicer.iterate_slices(task, request.segments or sums.list_missing(chunk.samples)):
                if (
                    sums.done_fraction
                    and get_time_excluding_compilation() > deadline + _OVERRUN_FACTOR * context.setup_seconds
                ):
                    break
                with self._guard_computation():
                    result = self._simulator.run_segment(task, segment)
                sums.add(result)
            timing_rows.append(self._measure_task(task, sums, get_time_excluding_compilation() - start_time))
            if not sums.is_complete:
                break
            self._writer.add_task(task, assembler.build_arrays(task, sums, partial_task))
            self._task_sums = None
            complete_count += 1
            if get_time_excluding_compilation() > deadline:
                break
        self._writer.flush()
        timings = np.array(timing_rows, float)
        if not self._is_warm:
            timings[0, 1:] *= WARM_UP_WEIGHT
            self._is_warm = True
        return ChunkReport(complete_count, self.take_ranges(), timings, self._take_new_failures())

    def take_ranges(self) -> list[RangeSums]:
        """Return what has been computed of the current task, and forget it."""
        sums, self._task_sums = self._task_sums, None
        return sums.list_ranges() if sums else []

    @contextlib.contextmanager
    def _guard_computation(self) -> Iterator[None]:
        """Let a signal interrupt the block, and add to an error in it the command that repeats the error."""
        try:
            with self._context.signals.set_interruptible(allowed=True):
                yield
        except TaskCancelled:
            raise
        except BaseException as error:
            raise add_replay_command(error, self._rank, self._replay_commands.format_command(self._context)) from None
        if self._has_plugins:  # One may have caught a cancellation, and its return value is then no result.
            self._context.check_cancelled(force=True)

    def _measure_task(self, task: int, sums: TaskSums, seconds: float) -> Timing:
        """Return the timing of the work on `task` that gave `sums` in `seconds`."""
        study, setup_seconds = self._simulator.study, self._context.setup_seconds
        sample_count = sums.done_fraction * study.matrices_per_graph * study.samples_per_matrix
        point_index = task % len(self._assignment.grid.points)
        return Timing(point_index, sample_count, seconds - setup_seconds, len(sums.ranges_by_matrix), setup_seconds)

    def _take_new_failures(self) -> dict[str, str]:
        messages = dict(list(self._simulator.failure_log.messages.items())[self._reported_failure_count :])
        self._reported_failure_count += len(messages)
        return messages
