"""Mapping the tasks and cells of an existing file, the source, to those of a larger study, the target."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gms_hpc.core.arrays import Bools, Ints
from gms_hpc.storage.checksum import COMPLETE, PARTIAL
from gms_hpc.storage.header import Header
from gms_hpc.storage.hyperslabs import Hyperslab
from gms_hpc.storage.reader import ResultFile, TaskBlock


class SourceFile:
    """An open `file` whose results are copied to a file with the header `target`.

    Attributes
    ----------
    target_columns
        For each array that both files have, the target's column for each of the source's.
    has_same_columns
        Whether a row can be copied as it is.
    """

    def __init__(self, file: ResultFile, target: Header) -> None:
        self.file = file
        self._target = target
        source = file.header
        self.target_columns = {
            name: _map_flat_indices(source, target, source.get_row_axes(name))
            for name in source.dimensions
            if name in target.dimensions
        }
        is_order_kept = all((np.diff(columns) == 1).all() for columns in self.target_columns.values())
        self.has_same_columns = source.row_lengths == target.row_lengths and is_order_kept
        self._target_points = find_target_points(source, target)
        self._target_indices = {axis: _map_axis_indices(source, target, axis) for axis in source.point_axes}
        self._target_indices["model"] = np.arange(source.model_count)
        self._coverages_by_state: dict[int, Bools] = {}

    def read_blocks(self, target_hyperslab: Hyperslab) -> Iterator[TaskBlock]:
        """Yield the source's tasks that belong in `target_hyperslab`."""
        selection = {}
        for axis, axis_slice in zip(self._target.task_axes, target_hyperslab, strict=True):
            indices = self._target_indices[axis]
            selection[axis] = np.flatnonzero((indices >= axis_slice.start) & (indices < axis_slice.stop))
        return self.file.read_blocks(selection)

    def find_target_tasks(self, source_tasks: Ints) -> Ints:
        """Return the target's flat index for each of the `source_tasks`."""
        models, points = np.divmod(source_tasks, len(self._target_points))
        return models * self._target.point_count + self._target_points[points]

    def get_coverage(self, state: int) -> Bools:
        """Return a mask of the target's (cell, metric) that a source task in `state` has valid results for."""
        if state not in self._coverages_by_state:
            source_coverage = np.array(True) if state == COMPLETE else self.file.coverages[state - PARTIAL]
            self._coverages_by_state[state] = self.map_coverage(source_coverage)
        return self._coverages_by_state[state]

    def map_indices(self, axes: Sequence[str]) -> Ints:
        """Return the target's flat index over `axes` for each of the source's."""
        return _map_flat_indices(self.file.header, self._target, axes)

    def map_coverage(self, source_coverage: Bools) -> Bools:
        """Return the target's (cell, metric) that the source's entries `source_coverage` are valid results for."""
        source, target = self.file.header, self._target
        if not target.cell_axes:
            return np.zeros((0, 1), bool)
        axes = (*target.cell_axes, "metric")
        coverage = np.zeros(target.get_shape(axes), bool)
        if source.cell_axes:
            coverage.flat[self.map_indices(axes)] = source_coverage.ravel()
            if not source.get_metric_mask("penalty").any():  # Then none of its procedures chooses a penalty.
                coverage[..., target.get_metric_mask("penalty")] = coverage[..., :1]
            has_new_sweep = target.find_changed_sweeps(source)
            coverage &= ~(has_new_sweep[:, None, None] & target.get_metric_mask("scores"))
        return coverage.reshape(-1, coverage.shape[-1])


def find_target_points(source: Header, target: Header) -> Ints:
    """Return the flat index in `target` of each point of `source`."""
    return _map_flat_indices(source, target, source.point_axes)


def include_planned_models(target: Header, sources: Iterable[Header]) -> Ints:
    """Return for each point of `target` the largest model count that it or any of the `sources` plans."""
    model_counts = target.planned_model_counts.copy()
    for source in sources:
        np.maximum.at(model_counts, find_target_points(source, target), source.planned_model_counts)
    return model_counts


def _map_axis_indices(source: Header, target: Header, axis: str) -> Ints:
    """Return the index in `target` of each value that `source` has on `axis`."""
    target_indices = {identity: index for index, identity in enumerate(target.get_identities(axis))}
    return np.array([target_indices[identity] for identity in source.get_identities(axis)])


def _map_flat_indices(source: Header, target: Header, axes: Sequence[str]) -> Ints:
    """Return the flat index over `axes` in `target` for each flat index over them in `source`."""
    mesh = np.ix_(*(_map_axis_indices(source, target, axis) for axis in axes))
    return np.ravel(np.ravel_multi_index(mesh, target.get_shape(axes)))
