"""The arrays that a task produces, and their labelled dimensions."""

from typing import Any

import numpy as np

from gms_hpc.core.axes import CELL_AXES, MODEL_STATISTICS, PAIR_OUTCOMES, UNDEFINED_COUNTS, VARIANCES
from gms_hpc.core.component import Component
from gms_hpc.study.schema import Study

HISTOGRAM_BIN_COUNT = 100


def get_task_dimensions(study: Study) -> dict[str, tuple[str, ...]]:
    """Return the dimensions of each array that a task of `study` produces, by the array's name."""
    dimensions: dict[str, tuple[str, ...]] = {
        "statistics": ("matrix", "statistic"),
        "histogram": ("matrix", "entry"),
        "infeasible": ("matrix",),
    }
    if study.sample_size:
        cell_dimensions = ("matrix", *CELL_AXES)
        dimensions |= {
            "metrics": (*cell_dimensions, "metric"),
            "counts": (*cell_dimensions, "outcome"),
            "failures": cell_dimensions,
        }
        if study.models == 1:
            dimensions[VARIANCES] = dimensions["metrics"]
        if not all(metric.is_standard for metric in study.all_metrics):
            dimensions[UNDEFINED_COUNTS] = dimensions["metrics"]
    return dimensions


def build_coordinates(study: Study) -> dict[str, Any]:
    """Return the labels along each dimension of the result file of `study`."""
    coordinates: dict[str, Any] = {
        axis: [value.label if isinstance(value, Component) else value for value in values]
        for axis, values in study.axes.items()
    }
    coordinates |= {
        "model": range(study.models),
        "matrix": range(study.matrices_per_graph),
        "statistic": MODEL_STATISTICS,
        # The centers of the histogram's bins, which cover [-1, 1].
        "entry": (2 * np.arange(HISTOGRAM_BIN_COUNT) + 1 - HISTOGRAM_BIN_COUNT) / HISTOGRAM_BIN_COUNT,
    }
    if study.sample_size:
        coordinates |= {"metric": [metric.label for metric in study.all_metrics], "outcome": PAIR_OUTCOMES}
    return coordinates


def get_task_shapes(study: Study) -> dict[str, list[int]]:
    """Return the shape of each array that a task of `study` produces, by the array's name."""
    coordinates = build_coordinates(study)
    return {name: [len(coordinates[axis]) for axis in axes] for name, axes in get_task_dimensions(study).items()}
