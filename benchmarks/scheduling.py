"""The real scheduler on thousands of simulated ranks, with rank 0's measured time for each message."""

import heapq
import logging
import subprocess
import sys
import time
from collections import deque
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from timing import BIN_DIRECTORY, ENVIRONMENT, print_table

from gms_hpc.parallel.cost_model import WARM_UP_WEIGHT, CostModel
from gms_hpc.parallel.scheduler import Scheduler

# For the measurement of a message's cost.
TASK_COUNT = 200_000
MESSAGES_IN_FLIGHT = 32
RANK_COUNTS = (48, 512, 4096)
WARM_UP_SECONDS = 0.6
# The mean seconds of a task at each point, and the model count. The scheduler was tuned on the first three.
MIXTURES = {
    "equal": ([0.01] * 20, 50_000),
    "mixed": ([0.01] * 10 + [10] * 10, 500),
    "three levels": ([0.002, 0.3] * 14 + [45] * 2, 2000),
    "cubic": ([2e-6 * variable_count**3 for variable_count in (10, 20, 50, 100, 200) for _ in range(9)], 1000),
    "lognormal": (np.random.default_rng(37).lognormal(-1, 2, 60).tolist(), 3000),
}


def benchmark_scheduler() -> None:
    """simulated efficiency against a longest-first schedule that knows every task's time and has free messages"""
    command = [BIN_DIRECTORY / "mpirun", "-n", "2", sys.executable, __file__]
    message_seconds = float(subprocess.check_output(command, env=ENVIRONMENT))
    print(f"A message costs rank 0 {message_seconds * 1e6:.0f} µs, measured over shared memory.")
    rng, rows = np.random.default_rng(0), []
    for name, (point_seconds, model_count) in MIXTURES.items():
        task_seconds = np.tile(point_seconds, model_count) * rng.uniform(0.9, 1.1, len(point_seconds) * model_count)
        for warm_up_seconds in (0, WARM_UP_SECONDS):
            row = {"mixture": name, "warm-up s": warm_up_seconds}
            for rank_count in RANK_COUNTS:
                ideal_seconds = simulate_longest_first(task_seconds, rank_count) + warm_up_seconds
                seconds = simulate_run(task_seconds, len(point_seconds), rank_count, warm_up_seconds, message_seconds)
                row[f"{rank_count} ranks"] = ideal_seconds / seconds
            rows.append(row)
    print_table(rows)


def simulate_longest_first(task_seconds: np.ndarray, rank_count: int) -> float:
    """Return the wall time of a greedy schedule that knows every task's time."""
    finish_times = [0.0] * rank_count
    for seconds in np.sort(task_seconds)[::-1].tolist():
        heapq.heapreplace(finish_times, finish_times[0] + seconds)
    return max(finish_times)


def simulate_run(
    task_seconds: np.ndarray, point_count: int, rank_count: int, warm_up_seconds: float, message_seconds: float
) -> float:
    """Return the wall time for tasks that cannot be divided. Each rank's first task takes `warm_up_seconds` longer.

    Rank 0 does not compute. A report and its reply take it `message_seconds`, or the scheduler's own time if that is
    more, and a first chunk takes half as long.
    """
    start = time.process_time()
    scheduler = Scheduler(np.arange(len(task_seconds)), CostModel(point_count, 1, 1), rank_count)
    now = time.process_time() - start
    idle_ranks, warm_ranks, reports = deque(range(1, rank_count)), set(), []
    while reports or scheduler.has_work:
        start, min_seconds = time.process_time(), message_seconds / 2
        if reports and (reports[0][0] <= now or not (idle_ranks and scheduler.has_work)):
            arrival_time, rank, timings, unstarted_tasks = heapq.heappop(reports)
            now, min_seconds = max(now, arrival_time), message_seconds
            scheduler.record_timings(timings)
            if len(unstarted_tasks):
                scheduler.return_tasks(unstarted_tasks)
            warm_ranks.add(rank)
            idle_ranks.append(rank)
        chunk = scheduler.take_chunk()
        now += max(time.process_time() - start, min_seconds)
        if chunk:
            rank = idle_ranks.popleft()
            seconds = task_seconds[chunk.tasks]
            seconds[0] += 0 if rank in warm_ranks else warm_up_seconds
            # As a real rank does, it returns the tasks that it has not started within twice its budget.
            count = min(np.searchsorted(seconds.cumsum(), 2 * chunk.budget_seconds) + 1, len(seconds))
            timings = build_timings(chunk.tasks[:count] % point_count, seconds[:count])
            timings[0, 1:] *= 1 if rank in warm_ranks else WARM_UP_WEIGHT
            heapq.heappush(reports, (now + seconds[:count].sum(), rank, timings, chunk.tasks[count:]))
    return now


def build_timings(point_indices: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return the rows of `Timing` for tasks of one sample, whose matrices cost nothing."""
    return np.column_stack([point_indices, np.ones(len(seconds)), seconds, np.zeros((len(seconds), 2))])


def _measure_messages() -> None:
    """Print the seconds that a busy dispatcher needs for a report and its reply. Rank 1 stands in for many ranks."""
    # Importing these initializes MPI, which the parent process must not do.
    from gms_hpc.parallel.communicator import Communicator
    from gms_hpc.parallel.dispatcher import Dispatcher
    from gms_hpc.parallel.messages import ChunkReport, WorkAssignment
    from gms_hpc.parallel.progress import ProgressReporter
    from gms_hpc.storage.status import FileProgress
    from gms_hpc.study.grid import Grid
    from gms_hpc.study.loader import read_study

    communicator = Communicator()
    if communicator.rank:
        timings = build_timings(np.zeros(40), np.full(40, 0.1))
        while message := communicator.comm.recv():
            rank, request = message
            communicator.send_message(0, (rank, ChunkReport(len(request.chunk.tasks), [], timings, {})))
        return
    relay = SimpleNamespace(
        rank_count=RANK_COUNTS[-1],
        send_message=lambda rank, message: communicator.send_message(1, (rank, message)),
        poll_message=lambda: (received := communicator.poll_message()) and received[1],
    )
    grid = Grid(read_study({"variables": 5, "density": 0.5, "models": TASK_COUNT}))
    # No task runs, so the dispatcher needs no file or lock.
    assignment = WorkAssignment(grid, Path(), "", 0, {}, {}, [])
    costs, progress = CostModel.from_grid(grid), ProgressReporter(relay.rank_count)
    status = FileProgress(np.ones(TASK_COUNT, bool), TASK_COUNT, None)
    dispatcher = Dispatcher(relay, SimpleNamespace(lock=None), assignment, status.pending_mask, costs, progress)
    dispatcher._scheduler = scheduler = Scheduler(np.arange(TASK_COUNT), costs, relay.rank_count)
    dispatcher._idle_workers = deque(range(1, 1 + MESSAGES_IN_FLIGHT))
    logging.disable(logging.INFO)
    busy_seconds = 0.0
    with progress.track_round(status, costs):
        while scheduler.has_work or dispatcher._chunks:
            report_count, start = scheduler._report_count, time.process_time()
            dispatcher._handle_messages()
            if scheduler._report_count > report_count:
                busy_seconds += time.process_time() - start
    communicator.comm.send(None, 1)
    print(busy_seconds / scheduler._report_count)


if __name__ == "__main__":
    _measure_messages()
