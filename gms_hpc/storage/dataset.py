"""Results as an xarray Dataset."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from gms_hpc.core.axis_indexing import find_axis_indices
from gms_hpc.errors import InputError, format_option
from gms_hpc.storage.checksum import COMPLETE
from gms_hpc.storage.reader import ResultFile

# What the reporting calls accept: the return value of `load`, or the path of a result file.
ResultSource = xr.Dataset | str | PathLike[str]


def load(path: str | PathLike[str], where: Mapping[str, Any] | None = None, **axes: Any) -> xr.Dataset:
    """Read a result file, or a selection from it, into memory.

    Parameters
    ----------
    path
        A result file, finished or not. Unfinished, damaged and undefined cells are NaN.
    where, **axes
        For any dimension, the value or the list of values to keep: ``network="kendall", model=range(100)``.

    Returns
    -------
    xarray.Dataset
        `metrics`, `counts` and `failures` of each cell, and `statistics`, `histogram` and `infeasible` of each
        matrix. `done` marks the finished tasks, `planned` counts each point's models, and `defined` marks the
        points that have any.

    Examples
    --------
    >>> results = gms_hpc.load("results.h5", network="kendall")
    >>> results.metrics.sel(metric="TPR").mean("model").squeeze().dims
    ('density', 'procedure')
    """
    with ResultFile(path) as file:
        selection = find_axis_indices(file.header.coordinates, {**(where or {}), **axes})
        header = file.header.select_indices(selection)
        try:
            arrays = {name: np.empty(header.get_shape(array_axes)) for name, array_axes in header.dimensions.items()}
        except MemoryError:
            raise InputError(
                f"{path} does not fit in memory. Load a selection with {format_option('where')}, or pass the path to "
                "summarize, which reads it in blocks."
            ) from None
        complete_mask = np.empty(header.get_shape(header.task_axes), bool)
        for block in file.read_selection(selection):
            complete_mask[block.hyperslab] = block.states == COMPLETE
            for name, values in block.arrays.items():
                arrays[name][block.hyperslab] = values
    model_counts = header.model_count_grid
    variables: dict[str, Any] = {name: (header.dimensions[name], values) for name, values in arrays.items()}
    variables |= {
        "done": (header.task_axes, complete_mask),
        "planned": (header.point_axes, model_counts),
        "defined": (header.point_axes, model_counts > 0),
    }
    return xr.Dataset(variables, header.coordinates, header.attributes)
