"""The metadata of a result file: its axes, the dimensions of its arrays, and the description of its study.

A task is one model at one point. Each array has one row for each task, and the tasks are numbered in C order over
the task axes: `model` first, then the axes of the points.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.core.axes import CELL_AXES
from gms_hpc.core.formatting import format_rounded
from gms_hpc.storage.hyperslabs import Hyperslab, find_contiguous_ranges, split_into_hyperslabs

# The most that is read or written at once, unless one task is larger.
BLOCK_BYTES = 2**23
_METADATA_BYTES = 2**17

# The selected indices of some axes. An axis that is absent is selected in full.
type AxisIndices = Mapping[str, Sequence[int] | Ints]


@dataclass
class Header:
    """All that a result file holds apart from its results.

    Attributes
    ----------
    coordinates
        The values or labels of each axis, as an array.
    dimensions
        The axes of each array: the task axes, then those of a row.
    planned_model_counts
        The number of models that each point is to have, in flat order. An undefined point has none.
    attributes
        The HDF5 attributes. Most are JSON documents.
    """

    coordinates: dict[str, Any]
    dimensions: dict[str, tuple[str, ...]]
    planned_model_counts: Ints
    attributes: dict[str, Any]

    @property
    def task_axes(self) -> tuple[str, ...]:
        """`model`, followed by the `point_axes`."""
        return self.dimensions["infeasible"][:-1]

    @property
    def point_axes(self) -> tuple[str, ...]:
        return self.task_axes[1:]

    @property
    def cell_axes(self) -> tuple[str, ...]:
        """Empty in a study that draws no samples."""
        return CELL_AXES if "metrics" in self.dimensions else ()

    @property
    def model_count(self) -> int:
        """The length of the axis `model`, which is the largest planned count of any point."""
        return len(self.coordinates["model"])

    @property
    def point_count(self) -> int:
        return len(self.planned_model_counts)

    @property
    def model_count_grid(self) -> Ints:
        """`planned_model_counts`, with one dimension for each of the `point_axes`."""
        return self.planned_model_counts.reshape(self.get_shape(self.point_axes))

    @property
    def row_lengths(self) -> dict[str, int]:
        """The number of values that one task has in each array."""
        return {name: math.prod(self.get_shape(self.get_row_axes(name))) for name in self.dimensions}

    @property
    def task_bytes(self) -> int:
        """The size of one task's rows and checksum."""
        return 8 * (1 + sum(self.row_lengths.values()))

    @property
    def file_bytes(self) -> int:
        """An estimate of the file's size."""
        model_bytes = self.task_bytes * self.point_count + 8  # Its tasks, and its coordinate.
        plan_bytes = 9 * self.point_count  # The arrays `planned` and `defined`.
        return self.model_count * model_bytes + plan_bytes + _METADATA_BYTES

    def get_document(self, name: str) -> Any:
        """Return a new copy of the JSON document in the attribute `name`."""
        return json.loads(self.attributes[name])

    def get_shape(self, axes: Sequence[str]) -> tuple[int, ...]:
        """Return the length of each of the `axes`."""
        return tuple(len(self.coordinates[axis]) for axis in axes)

    def get_row_axes(self, array_name: str) -> tuple[str, ...]:
        """Return the axes of one task's row in the array `array_name`."""
        return self.dimensions[array_name][len(self.task_axes) :]

    def get_identities(self, axis: str) -> list[Any]:
        """Return what identifies each value of `axis` across files: a number itself, or a component's identity.

        A label does not, because a study can change it.
        """
        if axis in self.get_document("components"):
            return self.get_document("identity")[axis]
        return self.coordinates[axis].tolist()

    def get_revisions(self, axis: str) -> dict[str, dict[str, int]]:
        """Return the revision numbers, by metric, of each component on `axis`, by identity."""
        components = zip(self.get_identities(axis), self.get_document("components")[axis].values(), strict=True)
        return {identity: metadata["revisions"] for identity, metadata in components}

    def get_sweep_members(self) -> dict[str, set[str]]:
        """Map the identity of each procedure in a sweep to those of the whole sweep, which together rank the pairs."""
        procedures = self.get_document("components")["procedure"].values()
        identities_by_sweep: dict[str, set[str]] = defaultdict(set)
        members = {}
        for identity, metadata in zip(self.get_identities("procedure"), procedures, strict=True):
            if metadata["curve"]:
                members[identity] = identities_by_sweep[metadata["curve"]]
                members[identity].add(identity)
        return members

    def find_changed_sweeps(self, other: Header) -> Bools:
        """Return a mask of this header's procedures whose sweep has different members in `other`."""
        sweeps = self.get_sweep_members()
        other_sweeps = other.get_sweep_members()
        identities = self.get_identities("procedure")
        return np.array([sweeps.get(identity) != other_sweeps.get(identity) for identity in identities])

    def get_metric_mask(self, needs: str) -> Bools:
        """Return a mask of the metrics whose recorded input is `needs`, such as "time", "scores" or "penalty"."""
        metadata = self.get_document("metric_traits")
        return np.array([metadata[label]["needs"] == needs for label in self.coordinates["metric"]])

    def get_planned_mask(self) -> Bools:
        """Return a mask (model, point) of the tasks that the study is to have."""
        return np.arange(self.model_count)[:, None] < self.planned_model_counts

    def get_task_indices(self, hyperslab: Hyperslab) -> Ints:
        """Return the flat index of each task in `hyperslab`, in increasing order."""
        mesh = np.ix_(*(np.arange(axis_slice.start, axis_slice.stop) for axis_slice in hyperslab))
        return np.ravel(np.ravel_multi_index(mesh, self.get_shape(self.task_axes)))

    def iter_hyperslabs(self, selection: AxisIndices | None = None) -> Iterator[Hyperslab]:
        """Yield the tasks in `selection` as hyperslabs of at most BLOCK_BYTES, or of one task if that is larger."""
        axis_ranges = []
        for axis in self.task_axes:
            if selection and axis in selection:
                axis_ranges.append(find_contiguous_ranges(selection[axis]))
            else:
                axis_ranges.append([range(len(self.coordinates[axis]))])
        return split_into_hyperslabs(axis_ranges, BLOCK_BYTES // self.task_bytes)

    def format_flat_index(self, axes: Sequence[str], flat_index: int | np.integer) -> str:
        """Describe `flat_index` over `axes`, as in "density 0.2, graph band". Axes with one value are left out."""
        indices = np.unravel_index(flat_index, self.get_shape(axes))
        return ", ".join(
            f"{axis} {format_rounded(self.coordinates[axis][index].item())}"
            for axis, index in zip(axes, indices, strict=True)
            if len(self.coordinates[axis]) > 1
        )

    def select_rows(self, array_name: str, rows: Floats, task_shape: tuple[int, ...], selection: AxisIndices) -> Floats:
        """Reshape the flat `rows` of `array_name` to `task_shape` plus its row axes, and apply `selection` to those."""
        row_axes = self.get_row_axes(array_name)
        values = rows.reshape(task_shape + self.get_shape(row_axes))
        for dimension, axis in enumerate(row_axes, len(task_shape)):
            if axis in selection:
                values = values.take(selection[axis], dimension)
        return values

    def select_indices(self, selection: AxisIndices) -> Header:
        """Return a copy with only the coordinates and points in `selection`. Its attributes are unchanged."""
        indices = {axis: np.array(selection.get(axis, range(len(values)))) for axis, values in self.coordinates.items()}
        coordinates = {axis: values[indices[axis]] for axis, values in self.coordinates.items()}
        point_mesh = np.ix_(*(indices[axis] for axis in self.point_axes))
        return replace(self, coordinates=coordinates, planned_model_counts=self.model_count_grid[point_mesh].ravel())

    def replace_model_counts(self, model_counts: Ints) -> Header:
        """Return a copy that plans `model_counts` for the points, with an axis `model` as long as the largest."""
        coordinates = self.coordinates | {"model": np.arange(model_counts.max())}
        return replace(self, planned_model_counts=model_counts, coordinates=coordinates)
