"""One interface for reading a selection from a result file or from the Dataset that `load` returns."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from gms_hpc.core.arrays import Floats
from gms_hpc.core.axes import AXES, CELL_AXES, POINT_AXES, UNDEFINED_COUNTS, VARIANCES
from gms_hpc.core.axis_indexing import find_axis_indices
from gms_hpc.errors import InputError
from gms_hpc.storage.checksum import COMPLETE
from gms_hpc.storage.dataset import ResultSource
from gms_hpc.storage.reader import ResultFile, SelectionBlock

# Each array of a block has the axes (model, *point axes, matrix), and then these.
INNER_AXES = {
    "statistics": ("statistic",),
    "histogram": ("entry",),
    "infeasible": (),
    "metrics": (*CELL_AXES, "metric"),
    "failures": CELL_AXES,
    VARIANCES: (*CELL_AXES, "metric"),
    UNDEFINED_COUNTS: (*CELL_AXES, "metric"),
}
_REQUIRED_ARRAYS = {"statistics", "histogram", "infeasible", "done", "planned"}


class ResultSelection(NamedTuple):
    """The header of a selection of results, and its `blocks` of tasks, which can be iterated once."""

    coordinates: Mapping[str, Any]
    attributes: Mapping[str, Any]
    planned_task_count: int
    # The lower-case names of the metrics in `where`, in the user's order.
    requested_metrics: list[str]
    blocks: Iterable[SelectionBlock]


@contextlib.contextmanager
def open_selection(results: ResultSource, where: Mapping[str, Any] | None = None) -> Iterator[ResultSelection]:
    """Open `results`, restricted to the axis values in `where`. A file is streamed, and stays open in the context."""
    where = where or {}
    if isinstance(results, xr.Dataset):
        yield _select_from_dataset(results, where)
    elif isinstance(results, str | PathLike):
        with ResultFile(results) as file:
            yield _select_from_file(file, where)
    else:
        raise InputError(
            f"results has the type {type(results).__name__}: expected a result file or the Dataset from load."
        )


def _select_from_file(file: ResultFile, where: Mapping[str, Any]) -> ResultSelection:
    indices = find_axis_indices(_get_selectable_axes(file.header.coordinates), where)
    header = file.header.select_indices(indices)
    task_count = int(header.planned_model_counts.sum())
    blocks = file.read_selection(indices)
    return ResultSelection(header.coordinates, header.attributes, task_count, _list_requested_metrics(where), blocks)


def _select_from_dataset(dataset: xr.Dataset, where: Mapping[str, Any]) -> ResultSelection:
    """Return the selection `where` from `dataset` as a single block."""
    missing_arrays = _REQUIRED_ARRAYS - dataset.keys()
    if missing_arrays:
        raise InputError(
            f"results lacks {', '.join(sorted(missing_arrays))}: "
            "expected the Dataset from load, or a selection from it with all its arrays."
        )
    coordinates = {str(axis): np.atleast_1d(values) for axis, values in dataset.coords.items()}
    indices = find_axis_indices(_get_selectable_axes(coordinates), where)
    dataset = dataset.isel({axis: indices[axis] for axis in indices if axis in dataset.dims})
    coordinates |= {axis: coordinates[axis][indices[axis]] for axis in indices}
    point_axes = tuple(axis for axis in POINT_AXES if axis in coordinates)
    is_planned = _restore_axes(dataset["planned"], point_axes)[..., None] > coordinates["model"]
    arrays = {
        name: _restore_axes(dataset[name], ("model", *point_axes, "matrix", *inner_axes))
        for name, inner_axes in INNER_AXES.items()
        if name in dataset
    }
    hyperslab = (slice(None),) * (1 + len(point_axes))
    block = SelectionBlock(hyperslab, dataset["done"].to_numpy() * COMPLETE, arrays)
    return ResultSelection(coordinates, dataset.attrs, int(is_planned.sum()), _list_requested_metrics(where), [block])


def _get_selectable_axes(coordinates: Mapping[str, Any]) -> dict[str, Any]:
    return {axis: coordinates[axis] for axis in (*AXES, "metric") if axis in coordinates}


def _list_requested_metrics(where: Mapping[str, Any]) -> list[str]:
    return [str(name).strip().lower() for name in np.atleast_1d(where.get("metric", []))]


def _restore_axes(array: xr.DataArray, axes: tuple[str, ...]) -> Floats:
    """Return `array` with exactly `axes`. An axis that a scalar selection removed gets length 1."""
    return array.expand_dims([axis for axis in axes if axis not in array.dims]).transpose(*axes).to_numpy()
