"""Reporting a run's progress: a bar on a terminal, and a few lines in a log file."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.core.log import PACKAGE_LOGGER, get_logger
from gms_hpc.parallel.cost_model import CostModel
from gms_hpc.parallel.launcher import is_stderr_terminal
from gms_hpc.storage.range_sums import TaskSums
from gms_hpc.storage.status import FileProgress

logger = get_logger(__name__)

_MIN_INTERVAL_SECONDS = 5.0
_MAX_INTERVAL_SECONDS = 3600.0
_UPDATE_SECONDS = 0.1
_BAR_STYLE = {"bar_format": "{percentage:3.0f}%|{bar}| {desc}", "ncols": 79, "nrows": 24, "leave": False}


class _ProgressBar(tqdm):
    """tqdm's default lock is a semaphore, which starts a resource tracker and is left behind by a kill."""


_ProgressBar.set_lock(threading.RLock())


class ProgressReporter:
    """Logs the progress of each round on `rank_count` ranks, and the first failure of each kind."""

    def __init__(self, rank_count: int) -> None:
        self.failure_messages: dict[str, str] = {}
        self._rank_count = rank_count
        self._round: _RoundProgress | None = None
        self._last_throttled_time = time.monotonic()

    def log_throttled(self, message: str) -> None:
        """Log `message` at most every few seconds, and not at all in a short run."""
        if time.monotonic() - self._last_throttled_time > _MIN_INTERVAL_SECONDS:
            self._last_throttled_time = time.monotonic()
            logger.info(message)

    def log_failures(self, failure_messages: dict[str, str]) -> None:
        """Log those of `failure_messages` whose label is new."""
        for label, message in failure_messages.items():
            if label not in self.failure_messages:
                self.failure_messages[label] = message
                logger.warning(message)

    @contextlib.contextmanager
    def track_round(self, status: FileProgress, costs: CostModel) -> Iterator[None]:
        """Show progress within the block, starting from `status`. The time remaining comes from `costs`."""
        with contextlib.ExitStack() as stack:
            bar = None
            if logger.isEnabledFor(logging.INFO) and is_stderr_terminal():
                bar = _ProgressBar(total=status.task_count, initial=status.complete_count, **_BAR_STYLE)
                stack.enter_context(bar)
                stack.enter_context(logging_redirect_tqdm([PACKAGE_LOGGER], _ProgressBar))
            self._round = _RoundProgress(status, costs, self._rank_count, bar)
            yield

    def record_work(self, complete_tasks: Sequence[int] | Ints, started_tasks: Mapping[int, TaskSums]) -> None:
        """Count the `complete_tasks` as done, and the finished fractions of the current `started_tasks`."""
        assert self._round
        self._round.record_work(complete_tasks, started_tasks)


class _RoundProgress:
    """The work that is left in a round, shown in `bar` if there is one, and else in the log."""

    def __init__(self, status: FileProgress, costs: CostModel, rank_count: int, bar: tqdm | None) -> None:
        self._costs = costs
        self._rank_count = rank_count
        self._bar = bar
        self._task_count = status.task_count
        self._pending_counts = status.pending_mask.reshape(-1, costs.point_count).sum(axis=0)
        # They are counted only when progress is shown, because rank 0 can get thousands of reports a second.
        self._uncounted_tasks: list[Sequence[int] | Ints] = []
        self._next_update_time = 0.0
        self._last_line_time = time.monotonic()
        self._logged_tenths = 10 * status.complete_count // status.task_count

    def record_work(self, complete_tasks: Sequence[int] | Ints, started_tasks: Mapping[int, TaskSums]) -> None:
        """Count `complete_tasks` and the finished fractions of `started_tasks`, and show them if an update is due."""
        self._uncounted_tasks.append(complete_tasks)
        if time.monotonic() < self._next_update_time:
            return
        self._next_update_time = time.monotonic() + _UPDATE_SECONDS
        points = np.concatenate(self._uncounted_tasks).astype(np.int64) % self._costs.point_count
        self._uncounted_tasks = []
        self._pending_counts -= np.bincount(points, minlength=self._costs.point_count)
        remaining_counts = self._pending_counts.astype(float)
        for task, sums in started_tasks.items():
            remaining_counts[task % self._costs.point_count] -= sums.done_fraction
        self._show_progress(remaining_counts)

    def _show_progress(self, remaining_counts: Floats) -> None:
        """Update the bar, or log a line for each tenth of the work, from the tasks that remain at each point."""
        if not self._costs.measured_mask.any():
            return
        done_count = self._task_count - remaining_counts.sum()
        complete_count = self._task_count - self._pending_counts.sum()
        seconds_left = self._costs.estimate_wall_seconds(remaining_counts, self._rank_count)
        text = f"{complete_count:,} of {self._task_count:,} tasks"
        if self._bar is None and done_count - complete_count >= 0.01 * self._task_count:
            text += f", {math.floor(100 * done_count / self._task_count)}% of the samples"
        text += f", {tqdm.format_interval(seconds_left)} left"
        if self._bar is not None:
            self._bar.n = done_count
            self._bar.set_description_str(text)
            return
        tenths = int(10 * done_count / self._task_count)
        is_new_tenth = self._logged_tenths < tenths < 10
        interval_seconds = _MIN_INTERVAL_SECONDS if is_new_tenth else _MAX_INTERVAL_SECONDS
        if time.monotonic() - self._last_line_time > interval_seconds:
            logger.info(text)
            self._last_line_time = time.monotonic()
            self._logged_tenths = tenths
