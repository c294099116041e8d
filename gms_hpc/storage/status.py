"""Verifying a whole result file, and counting what it holds."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from gms_hpc.core.arrays import Bools, Ints
from gms_hpc.core.executor import Executor, SerialExecutor
from gms_hpc.core.formatting import format_count
from gms_hpc.core.task_context import check_cancelled
from gms_hpc.storage import status_text
from gms_hpc.storage.checkpoint import read_checkpoint
from gms_hpc.storage.checksum import COMPLETE, PARTIAL
from gms_hpc.storage.header import Header
from gms_hpc.storage.hyperslabs import MAX_GROUP_COUNT, Hyperslab, group_hyperslabs
from gms_hpc.storage.method_table import get_distinct_fit_mask
from gms_hpc.storage.range_sums import count_samples
from gms_hpc.storage.reader import FileReference, ResultFile, TaskBlock
from gms_hpc.storage.shared_file import LazilyUnpickled
from gms_hpc.storage.stopping_rule import PartialMoments, PrecisionMonitor

_MAX_LISTED_POINTS = 20
# The most that the groups' partial moments may add to rank 0's memory, beyond one copy for each point.
_MAX_GATHERED_BYTES = 2**26


@dataclass
class FileProgress:
    """What a file holds.

    Attributes
    ----------
    pending_mask
        For each flat task index, whether the task is planned and not complete.
    task_count, partial_count, damaged_count
        The tasks that are planned, that have only some cells, and that have a wrong checksum.
    precision_monitor
        None unless the study has a `standard_error`.
    matrix_count, infeasible_count
        The matrices that were attempted, and the infeasible ones among them.
    failure_count
        The fits that failed. One that is stored in several cells counts once.
    has_scores
        Whether any fit has a result. It is true for a study without samples.
    checkpoint_sample_count
        The samples of pending tasks that the checkpoint has, or in a study without samples, the matrices.
    """

    pending_mask: Bools
    task_count: int
    precision_monitor: PrecisionMonitor | None
    partial_count: int = 0
    damaged_count: int = 0
    infeasible_count: int = 0
    matrix_count: int = 0
    failure_count: int = 0
    has_scores: bool = False
    checkpoint_sample_count: float = 0

    @classmethod
    def from_header(cls, header: Header) -> Self:
        """Return the progress of a file with `header` and no results."""
        return cls(header.get_planned_mask().ravel(), int(header.planned_model_counts.sum()), _build_monitor(header))

    @property
    def complete_count(self) -> int:
        return self.task_count - int(np.count_nonzero(self.pending_mask))

    def format_progress(self) -> str:
        """Say how many tasks are done, and whether the stopping rule will add more."""
        monitor = self.precision_monitor
        if monitor and self.complete_count == self.task_count and monitor.needs_more_models():
            return (
                f"{self.complete_count:,} tasks done, and more to come: a standard error is above "
                f"{monitor.max_standard_error:g}"
            )
        text = status_text.format_progress(self.complete_count, self.task_count, self.partial_count)
        if self.checkpoint_sample_count:
            text += f", with {format_count(math.ceil(self.checkpoint_sample_count), 'sample')} saved"
        return text

    def list_exclusions(self) -> list[str]:
        """Return lines on what the means leave out, and on the points that did not reach the `standard_error`."""
        lines = status_text.list_exclusions(self.infeasible_count, self.failure_count, self.damaged_count)
        if self.precision_monitor and self.complete_count == self.task_count:
            capped_points = self.precision_monitor.describe_capped_points()
            lines += capped_points[:_MAX_LISTED_POINTS]
            omitted_count = len(capped_points) - _MAX_LISTED_POINTS
            if omitted_count > 0:
                lines.append(f"{omitted_count:,} more points stopped at the cap. The summary's 'models' shows them.")
        return lines


@dataclass
class _GroupTotals:
    """What one group of hyperslabs holds. The keys of `counts` are fields of `FileProgress`."""

    complete_tasks: list[Ints] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    has_scores: bool = False
    moments: PartialMoments = field(default_factory=dict)

    def add_block(self, block: TaskBlock, fit_mask: Bools | None) -> None:
        """Count the tasks of `block`. `fit_mask` has one cell of each fit, and is None in a study without samples."""
        self.complete_tasks.append(block.tasks[block.states == COMPLETE])
        self.counts.update(
            partial_count=int(np.count_nonzero(block.states >= PARTIAL)),
            damaged_count=block.damaged_count,
            matrix_count=int(np.isfinite(block.rows["infeasible"]).sum()),
            infeasible_count=int(np.nansum(block.rows["infeasible"])),
        )
        if fit_mask is None:
            self.has_scores = True
        else:
            failures = block.rows["failures"].reshape(-1, len(fit_mask))
            self.counts.update(failure_count=int(np.nansum(failures[:, fit_mask])))
            self.has_scores = self.has_scores or not np.isnan(block.rows["counts"]).all()


def read_progress(file: ResultFile, executor: Executor | None = None) -> FileProgress:
    """Read and verify every task in `file`, on the ranks of `executor` or in this process, and return the totals."""
    progress = FileProgress.from_header(file.header)
    monitor = progress.precision_monitor
    groups = _group_by_points(file.header, monitor)
    verify_groups = LazilyUnpickled(partial(_verify_groups, FileReference(file), groups))
    totals_by_group: dict[int, _GroupTotals] = {}
    for rank_totals in (executor or SerialExecutor()).map_range(verify_groups, len(groups)):
        totals_by_group |= rank_totals
    counts: Counter[str] = Counter()
    # In the order of the groups, so that no bit of the moments depends on the number of ranks.
    for _, totals in sorted(totals_by_group.items()):
        progress.pending_mask[np.concatenate(totals.complete_tasks)] = False
        progress.has_scores |= totals.has_scores
        counts.update(totals.counts)
        if monitor:
            monitor.merge_moments(totals.moments)
    progress.checkpoint_sample_count = count_samples(
        part for part in read_checkpoint(file.path) if progress.pending_mask[part.task]
    )
    return replace(progress, **counts)  # type: ignore[arg-type]


def _build_monitor(header: Header) -> PrecisionMonitor | None:
    return PrecisionMonitor(header) if header.get_document("study").get("standard_error") else None


def _group_by_points(header: Header, monitor: PrecisionMonitor | None) -> list[Sequence[Hyperslab]]:
    """Group the hyperslabs of `header`. Those with the same points are adjacent, so that they share their moments."""
    hyperslabs = sorted(header.iter_hyperslabs(), key=lambda hyperslab: hyperslab[1:])
    max_group_count = MAX_GROUP_COUNT
    if monitor:
        max_group_count = min(max_group_count, 1 + _MAX_GATHERED_BYTES // monitor.count_moment_bytes(hyperslabs[0]))
    return group_hyperslabs(hyperslabs, max_group_count)


def _verify_groups(
    reference: FileReference, groups: Sequence[Sequence[Hyperslab]], group_indices: range
) -> dict[int, _GroupTotals]:
    """Return the totals of the `groups` at `group_indices` in the file `reference`, by index."""
    totals_by_group = {index: _GroupTotals() for index in group_indices}
    with reference.open_file() as file:
        header = file.header
        monitor = _build_monitor(header)
        fit_mask = get_distinct_fit_mask(header.attributes, header.coordinates).ravel() if header.cell_axes else None
        for index, totals in totals_by_group.items():
            for hyperslab in groups[index]:
                check_cancelled()
                block = file.read_block(hyperslab)
                totals.add_block(block, fit_mask)
                if monitor:
                    monitor.accumulate_block(totals.moments, hyperslab, block.rows)
    return totals_by_group
