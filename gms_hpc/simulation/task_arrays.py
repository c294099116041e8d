"""From the sums of a task's ranges to its arrays in the result file."""

import functools
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.axes import MODEL_STATISTICS, UNDEFINED_COUNTS, VARIANCES
from gms_hpc.numerics.compensated_sums import COUNT, add_sums, compute_means, compute_variances
from gms_hpc.simulation.cell_reuse import CellReuse
from gms_hpc.storage.range_sums import TaskSums
from gms_hpc.study.grid import Grid
from gms_hpc.study.outputs import get_task_shapes


class PartialTask(NamedTuple):
    """The flat `rows` of a task in the result file, in which a smaller study has computed the entries `coverage`."""

    rows: dict[str, Floats]
    coverage: Bools


class TaskAssembler:
    """Starts and finishes the `TaskSums` of the tasks of `grid`."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._study = study = grid.study
        self._array_names = get_task_shapes(study).keys()
        self.reuse = CellReuse(study) if study.sample_size else None
        shape = (self.reuse.flat_original_indices.size, len(study.all_metrics)) if self.reuse else (0, 1)
        self.empty_mask = np.zeros(shape, bool)

    def create_sums(self, partial_task: PartialTask | None = None) -> TaskSums:
        """Return the empty sums of a task, which need none of the entries that `partial_task` has."""
        stored_mask = self.empty_mask
        if partial_task and self.reuse:
            stored_mask = self.reuse.expand_coverage(partial_task.coverage)
        return TaskSums(self._study.matrices_per_graph, self._study.samples_per_matrix, stored_mask)

    def build_arrays(self, task: int, sums: TaskSums, partial_task: PartialTask | None = None) -> dict[str, Floats]:
        """Return the arrays (matrix, ...) of `task` from its complete `sums`, and from any `partial_task`."""
        ranges_by_matrix = [sums.ranges_by_matrix[index] for index in range(self._study.matrices_per_graph)]
        model_rows = np.array([ranges[0].model_row for ranges in ranges_by_matrix])
        histogram_start = 1 + len(MODEL_STATISTICS)
        model_arrays = {
            "statistics": model_rows[:, 1:histogram_start],
            "histogram": model_rows[:, histogram_start:],
            "infeasible": model_rows[:, :1],
        }
        if not self.reuse:
            return model_arrays
        totals = np.array([functools.reduce(add_sums, (part.sums for part in ranges)) for ranges in ranges_by_matrix])
        point = self._grid.points[task % len(self._grid.points)]
        defined_mask = self._grid.get_cell_mask(point).repeat(len(self._study.alpha))
        cell_arrays = self._summarize_cells(totals, defined_mask & (model_rows[:, :1] == 0))
        if UNDEFINED_COUNTS in self._array_names:
            if partial_task:  # Where only a metric was added, `totals` lacks the scored samples, but the file has them.
                self.reuse.restore_cells(cell_arrays, partial_task.rows, partial_task.coverage)
            scored_counts = self._study.samples_per_matrix - cell_arrays["failures"][:, :, None]
            counts = np.maximum(scored_counts - totals[:, :, : len(self._study.all_metrics), COUNT], 0)
            cell_arrays[UNDEFINED_COUNTS] = np.where(np.isnan(counts), np.nan, counts)
        if partial_task:
            self.reuse.restore_cells(cell_arrays, partial_task.rows, partial_task.coverage)
            # The old checksum must hold until the new one is written, even on a processor that rounds differently.
            model_arrays = {name: partial_task.rows[name].reshape(array.shape) for name, array in model_arrays.items()}
        return model_arrays | cell_arrays

    def _summarize_cells(self, totals: Floats, sampled_mask: Bools) -> dict[str, Floats]:
        """Return the arrays by cell, from `totals` (matrix, cell, column, field) and the mask of the sampled cells."""
        metrics = self._study.all_metrics
        means = compute_means(totals)
        # Every scored sample has a count of true positives, which follows the metrics.
        scored_counts = totals[:, :, len(metrics), COUNT]
        arrays = {
            "metrics": means[:, :, : len(metrics)].copy(),
            "counts": means[:, :, len(metrics) :].copy(),
            "failures": np.where(sampled_mask, self._study.samples_per_matrix - scored_counts, np.nan),
        }
        if VARIANCES in self._array_names:
            arrays[VARIANCES] = compute_variances(totals[:, :, : len(metrics)])
            # Fits are timed in batches.
            arrays[VARIANCES][:, :, ["time" in metric.needs for metric in metrics]] = np.nan
        return arrays
