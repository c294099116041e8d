"""Copying the results of existing files into the file of a larger study."""

from collections.abc import Sequence

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.core.axes import UNDEFINED_COUNTS, VARIANCES
from gms_hpc.errors import InputError
from gms_hpc.storage.checkpoint_transfer import transfer_checkpoints
from gms_hpc.storage.checksum import COMPLETE, PARTIAL, UNFINISHED
from gms_hpc.storage.coverage import expand_coverage
from gms_hpc.storage.header import Header
from gms_hpc.storage.hyperslabs import Hyperslab
from gms_hpc.storage.range_sums import RangeSums
from gms_hpc.storage.reader import ResultFile, TaskBlock
from gms_hpc.storage.source_file import SourceFile

# Another processor can change a model's last bits, and with them the iteration at which a fit stops.
_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-9


class RowTransfer:
    """Builds the rows of a file with the header `target` from the results in `files`. Overlaps must agree."""

    def __init__(self, target: Header, files: Sequence[ResultFile]) -> None:
        # The coverage of each partial state that has occurred so far.
        self.coverages: list[Bools] = []
        self._target = target
        self._sources = [SourceFile(file, target) for file in files]
        self._states_by_coverage: dict[bytes, int] = {}

    def get_block(self, hyperslab: Hyperslab) -> TaskBlock:
        """Return the target's tasks in `hyperslab`, with NaN where no source has a result."""
        tasks = self._target.get_task_indices(hyperslab)
        rows = {name: np.full((len(tasks), length), np.nan) for name, length in self._target.row_lengths.items()}
        block = TaskBlock(hyperslab, tasks, rows, np.full(len(tasks), UNFINISHED, np.int64), damaged_count=0)
        for source in self._sources:
            for source_block in source.read_blocks(hyperslab):
                self._copy_block(source, source_block, block)
        return block

    def list_checkpoint_ranges(self) -> list[RangeSums]:
        """Return the saved ranges of the sources' unfinished tasks."""
        return transfer_checkpoints(self._target, self._sources)

    def _copy_block(self, source: SourceFile, source_block: TaskBlock, block: TaskBlock) -> None:
        """Copy `source_block` into the target's `block`, in groups of tasks that have the same two states."""
        row_indices = np.searchsorted(block.tasks, source.find_target_tasks(source_block.tasks))
        target_states = block.states[row_indices]
        for source_state, target_state in np.unique([source_block.states, target_states], axis=1).T:
            if source_state == UNFINISHED:
                continue
            group_mask = (source_block.states == source_state) & (target_states == target_state)
            source_rows = {name: source_block.rows[name][group_mask] for name in source.target_columns}
            self._copy_rows(source, source_rows, source.get_coverage(source_state), block, row_indices[group_mask])

    def _copy_rows(
        self,
        source: SourceFile,
        source_rows: dict[str, Floats],
        source_coverage: Bools,
        block: TaskBlock,
        row_indices: Ints,
    ) -> None:
        """Merge `source_rows` into the `row_indices` of `block`, which all have one state, and update that state.

        Values that the block lacks are copied, and those that it has must agree.
        """
        target_state = block.states[row_indices[0]]
        if source.has_same_columns and target_state == UNFINISHED and source_coverage.all():
            for name, values in source_rows.items():
                block.rows[name][row_indices] = values
            block.states[row_indices] = COMPLETE
            return
        if target_state >= PARTIAL:
            target_coverage = self.coverages[target_state - PARTIAL]
        else:
            target_coverage = np.full(source_coverage.shape, target_state == COMPLETE)
        # A study without samples has no cells, and so an empty coverage.
        source_masks = expand_coverage(block.rows, source_coverage) if source_coverage.size else {}
        target_masks = expand_coverage(block.rows, target_coverage) if target_coverage.size else {}
        for name, values in source_rows.items():
            columns = source.target_columns[name]
            if name in source_masks:
                in_source = source_masks[name][columns]
                in_target = target_masks[name][columns]
            else:  # An array that describes the model.
                in_source = np.ones(len(columns), bool)
                in_target = np.full(len(columns), target_state != UNFINISHED)
            is_shared = in_source & in_target
            self._reconcile_overlap(source, name, values[:, is_shared], block, row_indices, columns[is_shared])
            is_new = in_source & ~in_target
            block.rows[name][np.ix_(row_indices, columns[is_new])] = values[:, is_new]
        if UNDEFINED_COUNTS in block.rows and source_masks:
            self._infer_undefined_counts(block.rows, row_indices, source_masks["metrics"])
        block.states[row_indices] = self._register_coverage(source_coverage | target_coverage)

    def _reconcile_overlap(
        self, source: SourceFile, array_name: str, values: Floats, block: TaskBlock, row_indices: Ints, columns: Ints
    ) -> None:
        """Raise `InputError` unless the source's `values` match what `block` has at `row_indices` and `columns`."""
        mesh = np.ix_(row_indices, columns)
        stored_values = block.rows[array_name][mesh]
        if array_name == VARIANCES:  # A file of format 2 has the means without them.
            block.rows[array_name][mesh] = np.where(np.isnan(stored_values), values, stored_values)
            return
        differs = ~np.isclose(stored_values, values, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE, equal_nan=True)
        if array_name == "metrics":
            is_time = self._target.get_metric_mask("time")
            differs &= ~is_time[columns % len(is_time)]
        if differs.any():
            row, column = np.argwhere(differs)[0]
            location = self._format_location(array_name, block.tasks[row_indices[row]], columns[column])
            raise InputError(
                f"{source.file.path} disagrees with an earlier file on {array_name} at {location}: "
                f"{values[row, column]:.6g} against {stored_values[row, column]:.6g}."
            )

    def _format_location(self, array_name: str, task: int, column: int) -> str:
        target = self._target
        task_text = target.format_flat_index(target.task_axes, task)
        column_text = target.format_flat_index(target.get_row_axes(array_name), column)
        return ", ".join(filter(None, (task_text, column_text)))

    def _infer_undefined_counts(self, rows: dict[str, Floats], row_indices: Ints, column_mask: Bools) -> None:
        """Fill in the undefined counts that a source lacks, at `row_indices` and `column_mask` of `rows`.

        In such a source, a metric has a value on all of a matrix's scored samples or on none.
        """
        scored_counts = self._target.get_document("study")["replicates"] - rows["failures"][row_indices]
        metric_count = len(self._target.coordinates["metric"])
        inferred_counts = scored_counts.repeat(metric_count, axis=1) * np.isnan(rows["metrics"][row_indices])
        stored_counts = rows[UNDEFINED_COUNTS][row_indices]
        is_missing = np.isnan(stored_counts) & column_mask
        rows[UNDEFINED_COUNTS][row_indices] = np.where(is_missing, inferred_counts, stored_counts)

    def _register_coverage(self, coverage: Bools) -> int:
        """Return the state of a task with `coverage`, which is added to `coverages` if it is partial and new."""
        if coverage.all():
            return COMPLETE
        key = coverage.tobytes()
        if key not in self._states_by_coverage:
            self._states_by_coverage[key] = PARTIAL + len(self.coverages)
            self.coverages.append(coverage)
        return self._states_by_coverage[key]
