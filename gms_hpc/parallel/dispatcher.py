"""Rank 0's part in a round: it keeps every other rank supplied with chunks, and computes in between."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from gms_hpc.core.arrays import Bools
from gms_hpc.core.task_context import TaskCancelled
from gms_hpc.errors import GmsError, Stopped, convert_to_gms_error
from gms_hpc.parallel.chunk_runner import ChunkRunner
from gms_hpc.parallel.communicator import Communicator, wait_until
from gms_hpc.parallel.cost_model import CostModel
from gms_hpc.parallel.messages import ChunkReport, ChunkRequest, ControlMessage, WorkAssignment, WorkerExit
from gms_hpc.parallel.progress import ProgressReporter
from gms_hpc.parallel.range_collector import RangeCollector
from gms_hpc.parallel.rank_context import RankContext
from gms_hpc.parallel.scheduler import Chunk, Scheduler

# With more ranks than this, rank 0 only dispatches: its computing would delay the others by more than it adds.
MAX_RANKS_WITH_COMPUTING_ROOT = 64
# After this long, a rank that has not obeyed STOP is taken to be stuck.
_STOP_TIMEOUT_SECONDS = 20.0
_BACKGROUND_POLL_SECONDS = 0.005


class Dispatcher:
    """Runs one round on rank 0: the tasks of `assignment` that are in `pending_mask`. It updates `costs`."""

    def __init__(
        self,
        communicator: Communicator,
        context: RankContext,
        assignment: WorkAssignment,
        pending_mask: Bools,
        costs: CostModel,
        progress: ProgressReporter,
    ) -> None:
        self._communicator = communicator
        self._context = context
        self._assignment = assignment
        self._pending_mask = pending_mask
        self._costs = costs
        self._progress = progress
        self._collector = RangeCollector(assignment)
        self._scheduler = Scheduler(np.empty(0, np.int64), costs, communicator.rank_count)
        # The workers that have not exited, those among them that wait for a chunk, and each busy rank's chunk.
        self._workers = set(range(1, communicator.rank_count))
        self._idle_workers = deque(sorted(self._workers))
        self._chunks: dict[int, Chunk] = {}
        self._error: GmsError | None = None
        self._stop_deadline = float("inf")
        self._mutex = threading.RLock()

    def run_round(self) -> None:
        """Return when every rank has closed the file. Raise the error that ended the round early, if any."""
        is_loaded = False
        with ChunkRunner(self._assignment, 0, self._context, self) as runner:
            self._load_work()
            is_loaded = True
            request = self._assign_chunk(0)
            with self._handle_messages_in_background():
                while request or (request := self._wait_for_chunk()):
                    report = runner.run_chunk(request)
                    with self._mutex:
                        self._record_report(0, report)
                    request = None
        self._record_exit(0, WorkerExit(runner.error, runner.take_ranges()))
        if not self._error:
            self._send_to_workers(ControlMessage.FINISH)
        wait_until(self._have_workers_exited)
        with self._catch_errors(), contextlib.closing(self._collector):
            if is_loaded:
                self._context.check_lock()
                self._collector.save_checkpoint()
        for rank in range(1, self._communicator.rank_count):
            self._communicator.send_message(rank, ControlMessage.ROUND_END)
        if self._error:
            raise self._error

    def poll_messages(self) -> None:
        """Raise `TaskCancelled` if a worker has failed or was stopped. Handle messages if no thread can."""
        if not self._communicator.supports_threads:
            self._handle_messages()
        if self._error:
            raise TaskCancelled

    def _load_work(self) -> None:
        """Queue the pending tasks: whole, or what the checkpoint lacks of them."""
        complete_tasks = self._collector.load_checkpoint(self._pending_mask)
        is_unstarted = self._pending_mask.copy()
        is_unstarted[[*complete_tasks, *self._collector.sums_by_task]] = False
        self._scheduler = Scheduler(np.flatnonzero(is_unstarted), self._costs, self._communicator.rank_count)
        for task in self._collector.sums_by_task:
            self._queue_missing(task, range(self._costs.samples_per_task))
        self._progress.record_work(complete_tasks, self._collector.sums_by_task)

    def _wait_for_chunk(self) -> ChunkRequest | None:
        """Return rank 0's next chunk, or None once all the work is done. Another rank may yet hand some back."""
        request: ChunkRequest | None = None

        def has_chunk_or_end() -> bool:
            nonlocal request
            with self._mutex:
                self._handle_messages()
                if self._error or self._context.signals.received_signal:
                    raise TaskCancelled
                self._context.check_lock()
                request = self._assign_chunk(0)
                return bool(request) or not (self._chunks or self._scheduler.has_work)

        wait_until(has_chunk_or_end)
        return request

    def _assign_chunk(self, rank: int) -> ChunkRequest | None:
        """Take the next chunk from the scheduler for `rank`, if there is one."""
        if rank == 0 and self._communicator.rank_count > MAX_RANKS_WITH_COMPUTING_ROOT:
            return None
        if self._error or not (chunk := self._scheduler.take_chunk()):
            return None
        self._chunks[rank] = chunk
        sums = self._collector.sums_by_task.get(int(chunk.tasks[0]))
        return ChunkRequest(chunk, sums.list_missing(chunk.samples) if sums else None)

    @contextlib.contextmanager
    def _handle_messages_in_background(self) -> Iterator[None]:
        """A plug-in can occupy rank 0 for minutes, so a thread handles its messages within the block."""
        is_finished = threading.Event()

        def handle_until_finished() -> None:
            while not is_finished.wait(_BACKGROUND_POLL_SECONDS):
                self._handle_messages()

        self._handle_messages()
        thread = threading.Thread(target=handle_until_finished, daemon=True)
        if self._workers and self._communicator.supports_threads:
            thread.start()
        try:
            yield
        finally:
            is_finished.set()
            if thread.ident:
                thread.join()

    def _handle_messages(self) -> None:
        """Record the waiting messages, give each idle worker a chunk, and write the checkpoint if it is due."""
        with self._mutex, self._catch_errors():
            while True:
                if received := self._communicator.poll_message():
                    rank, message = received
                    if isinstance(message, WorkerExit):
                        self._record_exit(rank, message)
                    else:
                        self._idle_workers.append(rank)
                        self._record_report(rank, message)
                # One at a time, so that the first timings can inform the chunks of thousands of ranks.
                if self._idle_workers and (request := self._assign_chunk(self._idle_workers[0])):
                    self._communicator.send_message(self._idle_workers.popleft(), request)
                elif not received:
                    break
            if not self._error:
                self._context.check_lock()
                self._collector.save_if_due()

    def _record_report(self, rank: int, report: ChunkReport) -> None:
        """Take the results of the chunk of `rank`, and queue again what it has not done."""
        chunk = self._chunks.pop(rank)
        self._scheduler.record_timings(report.timings)
        self._progress.log_failures(report.failure_messages)
        started_count = report.complete_count + (1 if report.ranges else 0)
        unstarted_tasks = chunk.tasks[started_count:]
        if len(unstarted_tasks):
            self._scheduler.return_tasks(unstarted_tasks)
        assembled_tasks = self._collector.add_ranges(report.ranges)
        if report.ranges and not assembled_tasks:
            self._queue_missing(report.ranges[0].task, chunk.samples)
        if report.complete_count:  # A resumed task can have been computed anew as a whole.
            self._collector.sums_by_task.pop(int(chunk.tasks[0]), None)
        complete_tasks = assembled_tasks or chunk.tasks[: report.complete_count]
        self._progress.record_work(complete_tasks, self._collector.sums_by_task)

    def _queue_missing(self, task: int, samples: range) -> None:
        """Give the scheduler the ranges among `samples` that the collector's sums of `task` lack."""
        ranges: list[range] = []
        for matrix_index, replicates, _ in self._collector.sums_by_task[task].list_missing(samples):
            offset = matrix_index * self._costs.replicate_count
            start = offset + replicates.start
            if ranges and ranges[-1].stop == start:
                start = ranges.pop().start
            ranges.append(range(start, offset + replicates.stop))
        for missing in ranges:
            self._scheduler.add_range(task, missing)

    def _record_exit(self, rank: int, message: WorkerExit) -> None:
        self._workers.discard(rank)
        self._chunks.pop(rank, None)
        self._stop_workers(message.error)
        with self._catch_errors():
            self._collector.add_ranges(message.ranges)

    @contextlib.contextmanager
    def _catch_errors(self) -> Iterator[None]:
        """End the round on an error in the block. Raising it would leave the workers waiting."""
        try:
            yield
        except Exception as error:
            self._stop_workers(convert_to_gms_error(error, 0))

    def _have_workers_exited(self) -> bool:
        """Handle messages and signals, and abort the job if a worker has ignored STOP for too long."""
        self._handle_messages()
        if self._context.signals.received_signal:
            self._stop_workers(Stopped(self._context.signals.received_signal))
        if self._error and self._workers and time.monotonic() > self._stop_deadline:
            with self._catch_errors():
                self._context.check_lock()
                self._collector.save_checkpoint()
            message = f"{str(self._error).rstrip('.')}. {self._describe_stuck_worker()}: aborting."
            self._context.watchdog.disable_reports()
            self._communicator.abort(type(self._error)(message))
        return not self._workers

    def _describe_stuck_worker(self) -> str:
        rank = min(self._workers)
        if rank not in self._chunks:
            return f"Rank {rank} is stuck"
        points = self._assignment.grid.points
        model_index, point_index = divmod(self._chunks[rank].tasks[0], len(points))
        return f"Rank {rank} is stuck at or after model {model_index} of {points[point_index]}"

    def _stop_workers(self, error: GmsError | None) -> None:
        """End the round because of `error`, if there is one."""
        if error is None:
            return
        if self._error is None:
            self._error = error
            self._stop_deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
            self._send_to_workers(ControlMessage.STOP)
        elif isinstance(self._error, Stopped) and not isinstance(error, Stopped):
            self._error = error  # A failure takes precedence over a signal: a job that failed must not be requeued.

    def _send_to_workers(self, message: ControlMessage) -> None:
        for rank in self._workers:
            self._communicator.send_message(rank, message)
