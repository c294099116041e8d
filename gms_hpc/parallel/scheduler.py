"""Dividing the missing work into chunks: the expensive points first, and shorter chunks towards the end.

A chunk is some whole tasks, or a range of one task's samples. It has a time budget, after which the rank returns what
it has not done. So a wrong estimate, or none at the start, delays no other rank for long.
"""

import heapq
import math
from collections import deque
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.parallel.cost_model import CostModel

_TARGET_CHUNK_SECONDS = 1.0
_MIN_CHUNK_SECONDS = 0.02
# With many ranks, chunks grow so that rank 0 gets at most this many messages: in the long run, and near the end.
MAX_MESSAGES_PER_SECOND = 1000
_PEAK_MESSAGES_PER_SECOND = 9000
# A chunk is at most this fraction of a rank's share of the remaining work.
_SHARE_FRACTION = 0.5
# Tasks below this cost stay in the file's order, where a chunk's rows take one write.
_CHEAP_TASK_SECONDS = 0.05
# Budgets are divided by a task's seconds, which a coarse clock can measure as 0.
_MIN_TASK_SECONDS = 1e-9
# Sorting the tasks again costs about as much as one message for every this many of them.
_TASKS_PER_MESSAGE_COST = 10_000


class Chunk(NamedTuple):
    """The `samples` of each of `tasks`. Sample s is replicate s % replicates of matrix s // replicates."""

    tasks: Ints
    samples: range
    budget_seconds: float


class _TaskQueue:
    """Whole tasks that cost about the same, in increasing order but for those that were returned."""

    def __init__(self, tasks: Ints, points: Ints, point_weights: Ints) -> None:
        """`point_weights` are those of the `points` in `mean_seconds`."""
        self.arrays = deque([tasks] if len(tasks) else [])
        self.task_count = len(tasks)
        self.points = points
        self.point_weights = point_weights
        self.mean_seconds = 0.0
        self.has_unmeasured_points = False

    def take_tasks(self, max_count: int) -> Ints:
        """Remove and return the first tasks: at least one, and at most `max_count`."""
        tasks = self.arrays.popleft()
        if len(tasks) > max_count:
            self.arrays.appendleft(tasks[max_count:])
            tasks = tasks[:max_count]
        self.task_count -= len(tasks)
        return tasks

    def return_tasks(self, tasks: Ints) -> None:
        """Insert `tasks` before all others."""
        self.arrays.appendleft(tasks)
        self.task_count += len(tasks)

    def update_estimates(self, task_seconds: Floats, unmeasured_mask: Bools) -> None:
        """Set `mean_seconds` and `has_unmeasured_points` from the two arrays, which cover all points of the grid."""
        if len(self.points):
            self.has_unmeasured_points = bool(unmeasured_mask[self.points].any())
            self.mean_seconds = float(np.average(task_seconds[self.points], weights=self.point_weights))


class Scheduler:
    """Assigns the whole `tasks`, and any ranges given to `add_range`, to `rank_count` ranks. It updates `costs`."""

    def __init__(self, tasks: Ints, costs: CostModel, rank_count: int) -> None:
        self._costs = costs
        self._rank_count = rank_count
        self._all_samples = range(costs.samples_per_task)
        self._max_budget = max(_TARGET_CHUNK_SECONDS, rank_count / MAX_MESSAGES_PER_SECOND)
        self._min_budget = max(_MIN_CHUNK_SECONDS, rank_count / _PEAK_MESSAGES_PER_SECOND)
        # A heap of the unassigned (task, start, stop) of the tasks that are divided. They go before any whole task.
        self._ranges: list[tuple[int, int, int]] = []
        self._range_sample_count = 0
        self._range_seconds = 0.0
        # Timings are applied in batches, because a NumPy call costs more than the rest of a message.
        self._pending_timings: list[Floats] = []
        self._report_count = 0
        # The values of `_report_count` from which the timings are next applied, and the tasks may next be sorted.
        self._next_update = 0
        self._next_sort = 0
        self._cost_classes = np.zeros(costs.point_count, np.int64)
        self._has_work_mask = np.bincount(tasks % costs.point_count, minlength=costs.point_count) > 0
        self._queues = self._build_queues(tasks)
        self._update_estimates()

    @property
    def has_work(self) -> bool:
        return bool(self._ranges) or any(queue.task_count for queue in self._queues)

    def take_chunk(self) -> Chunk | None:
        """Return the next chunk, or None if all the work is assigned."""
        queue = next((queue for queue in self._queues if queue.task_count), None)
        if not (queue or self._ranges):
            return None
        budget, max_sample_count = self._choose_chunk_size(queue.task_count if queue else 0)
        if queue and not self._ranges:
            max_task_count = max_sample_count / len(self._all_samples)
            if queue.mean_seconds:
                max_task_count = min(max_task_count, budget / queue.mean_seconds)
            # Tasks wait behind a long sample until it ends, which matters if each rank gets few of that length.
            has_few_models = queue.task_count < 2 * (self._rank_count - 1) * len(queue.points)
            if queue.has_unmeasured_points and has_few_models:
                max_task_count = min(max_task_count, 1)
            tasks = queue.take_tasks(max(round(max_task_count), 1))
            if max_task_count >= 0.5 or len(self._all_samples) == 1:
                return Chunk(tasks, self._all_samples, budget)
            self.add_range(int(tasks[0]), self._all_samples)
        return self._take_range(budget, max_sample_count)

    def add_range(self, task: int, samples: range) -> None:
        """Queue some `samples` of `task`, which an earlier run or a returned chunk has left."""
        heapq.heappush(self._ranges, (task, samples.start, samples.stop))
        self._count_range(task, len(samples))
        point = task % self._costs.point_count
        if not self._has_work_mask[point]:
            self._has_work_mask[point] = True
            self._has_unmeasured_points = True

    def return_tasks(self, tasks: Ints) -> None:
        """Queue whole `tasks` again, which a rank did not start within its budget."""
        if len(self._queues) == 1:
            self._queues[0].return_tasks(tasks)
            return
        cost_classes = self._cost_classes[tasks % self._costs.point_count]
        for cost_class in np.unique(cost_classes):
            self._queues[-1 - cost_class].return_tasks(tasks[cost_classes == cost_class])

    def record_timings(self, timings: Floats) -> None:
        """Use `timings`, of which each row is a `Timing`, for later chunks."""
        self._pending_timings.append(timings)
        self._report_count += 1
        if self._report_count >= self._next_update:
            # The first timings matter most, so the batches start small. An update's cost grows with the points.
            batch_size = min(self._report_count // 4, self._rank_count // 8)
            batch_size += self._costs.point_count // _TASKS_PER_MESSAGE_COST
            self._next_update = self._report_count + batch_size
            self._update_estimates()

    def _choose_chunk_size(self, task_count: int) -> tuple[float, float]:
        """Return the next chunk's budget in seconds, and a limit on its samples for when their cost is unknown.

        `task_count` is the length of the first queue.
        """
        # One rank has no other to wait for.
        fraction = _SHARE_FRACTION / self._rank_count if self._rank_count > 1 else 1.0
        max_sample_count = math.inf
        if self._has_unmeasured_points:  # Their tasks may be long, and would then wait behind each other.
            max_sample_count = fraction * (task_count * len(self._all_samples) + self._range_sample_count)
        if not self._has_timings:
            return self._max_budget, max_sample_count
        seconds = self._range_seconds + sum(queue.task_count * queue.mean_seconds for queue in self._queues)
        return min(max(fraction * seconds, self._min_budget), self._max_budget), max_sample_count

    def _take_range(self, budget: float, max_sample_count: float) -> Chunk:
        task, start, stop = heapq.heappop(self._ranges)
        point = task % self._costs.point_count
        if self._has_timings:
            # A shorter range would spend most of its time on drawing the matrix again.
            budget = max(budget, 2 * self._matrix_seconds[point])
            max_sample_count = min(max_sample_count, budget / self._task_seconds[point] * len(self._all_samples))
        sample_count = max(round(min(max_sample_count, stop - start)), 1)
        end = start + sample_count
        if end < stop:
            heapq.heappush(self._ranges, (task, end, stop))
        self._count_range(task, -sample_count)
        return Chunk(np.array([task]), range(start, end), budget)

    def _count_range(self, task: int, sample_count: int) -> None:
        """Add `sample_count` samples of `task`, or remove them if it is negative, in the totals of the ranges."""
        self._range_sample_count += sample_count
        task_fraction = sample_count / len(self._all_samples)
        self._range_seconds += task_fraction * self._task_seconds[task % self._costs.point_count]

    def _update_estimates(self) -> None:
        """Apply the pending timings, and sort the tasks again if a point has changed its cost class."""
        if self._pending_timings:
            self._costs.add_timings(np.concatenate(self._pending_timings))
            self._pending_timings = []
        self._has_timings = bool(self._costs.measured_mask.any())
        unmeasured_mask = self._has_work_mask & ~self._costs.measured_mask
        self._has_unmeasured_points = bool(unmeasured_mask.any())
        self._task_seconds = self._costs.estimate_task_seconds()
        if self._has_timings:
            self._task_seconds = np.maximum(self._task_seconds, _MIN_TASK_SECONDS)
        self._matrix_seconds = self._costs.estimate_matrix_seconds()
        # Each class costs twice as much as the one below.
        cost_classes = np.ceil(np.log2(np.maximum(self._task_seconds / _CHEAP_TASK_SECONDS, 1))).astype(np.int64)
        if self._has_timings:  # A point that has no timing yet may be the most expensive of all.
            cost_classes[unmeasured_mask] = cost_classes.max() + 1
        if self._report_count >= self._next_sort and (cost_classes != self._cost_classes).any():
            arrays = [array for queue in self._queues for array in queue.arrays]
            tasks = np.concatenate(arrays) if arrays else np.empty(0, np.int64)
            self._cost_classes = cost_classes
            self._queues = self._build_queues(np.sort(tasks, kind="stable"))
            self._next_sort = self._report_count + len(tasks) // _TASKS_PER_MESSAGE_COST
        for queue in self._queues:
            queue.update_estimates(self._task_seconds, unmeasured_mask)
        self._range_sample_count = 0
        self._range_seconds = 0.0
        for task, start, stop in self._ranges:
            self._count_range(task, stop - start)

    def _build_queues(self, tasks: Ints) -> list[_TaskQueue]:
        """Return a queue for each cost class up to the highest, which is first."""
        task_points = tasks % self._costs.point_count
        task_counts = np.bincount(task_points, minlength=self._costs.point_count)
        task_classes = self._cost_classes[task_points]
        queues = []
        for cost_class in range(self._cost_classes.max(), -1, -1):
            points = np.flatnonzero(self._cost_classes == cost_class)
            point_weights = task_counts[points] + 1  # A mean needs a positive total weight.
            queues.append(_TaskQueue(tasks[task_classes == cost_class], points, point_weights))
        return queues
