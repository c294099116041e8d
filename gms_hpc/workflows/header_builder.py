"""Building the header of a study's result file."""

import copy
import json
import os
import platform
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from gms_hpc.storage.header import Header
from gms_hpc.storage.method_table import ComponentMetadata, describe_methods
from gms_hpc.study.grid import Grid
from gms_hpc.study.outputs import build_coordinates, get_task_dimensions
from gms_hpc.study.schema import Study
from gms_hpc.version import NUMBERS_VERSION, VERSION

_RECORDED_LIBRARIES = ("numpy", "scipy", "numba", "networkx", "h5py", "mpi4py")


def build_header(grid: Grid, fingerprint: dict[str, str], path: Path) -> Header:
    """Return the header of the result file `path`, in which each defined point of `grid` has all the study's models.

    `fingerprint` identifies the random numbers that the installed libraries draw.
    """
    study = grid.study
    components = _build_component_metadata(study, path.absolute().parent)
    metrics = study.all_metrics if study.sample_size else ()
    documents = {
        "study": study.to_config(),
        "identity": {axis: [component.identity for component in study.axes[axis]] for axis in components},
        "components": components,
        "methods": describe_methods(components),
        "metric_traits": {metric.label: metric.build_metadata() for metric in metrics},
        "undefined": list(grid.undefined_reasons),
        "software": _get_software_versions(),
        "fingerprint": fingerprint,
    }
    encoded_documents = {name: json.dumps(document) for name, document in documents.items()}
    coordinates = {axis: np.array(values) for axis, values in build_coordinates(study).items()}
    return Header(
        coordinates=coordinates | {"model": np.arange(study.models)},
        dimensions={name: ("model", *study.point_axes, *axes) for name, axes in get_task_dimensions(study).items()},
        planned_model_counts=grid.defined_mask * study.models,
        attributes={"numbers_version": NUMBERS_VERSION} | encoded_documents,
    )


def _build_component_metadata(study: Study, output_directory: Path) -> ComponentMetadata:
    """Return the metadata of the components of `study`, with its directory for those that have input files."""
    components = copy.deepcopy(study.component_metadata)
    for axis, metadata_by_label in components.items():
        for component in study.axes[axis]:
            if component.serialize_inputs():
                # A relative path stays valid when a project is moved, and reveals nothing about the machine.
                metadata_by_label[component.label]["folder"] = os.path.relpath(study.directory, output_directory)
    return components


@cache
def _get_software_versions() -> dict[str, str]:
    library_versions = {name: metadata.version(name) for name in _RECORDED_LIBRARIES}
    return {"gms-hpc": VERSION, "python": platform.python_version()} | library_versions
