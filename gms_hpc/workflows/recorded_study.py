"""Rebuilding a study from the header of its result file, for `replay`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gms_hpc.core.arrays import Ints
from gms_hpc.core.axis_indexing import find_axis_indices
from gms_hpc.core.axis_values import parse_component
from gms_hpc.core.component import Component
from gms_hpc.errors import InputError
from gms_hpc.models.distributions.base import LATER_SCATTER_BLOCKS
from gms_hpc.models.distributions.sampling import SCATTER_BLOCK_SIZE
from gms_hpc.storage.compatibility import format_software_versions, has_different_numerics
from gms_hpc.storage.header import AxisIndices, Header
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.revisions import describe_later_scatter_blocks
from gms_hpc.study.random_fingerprint import compute_random_fingerprint
from gms_hpc.study.scenario import Scenario
from gms_hpc.study.schema import COMPONENT_BASE_CLASSES, Study
from gms_hpc.version import ALL_METRICS, NUMBERS_VERSION


def read_recorded_study(path: Path, where: Mapping[str, Any]) -> Study:
    """Return the part that `where` selects of the study in the result file `path`.

    Only the selected plug-ins are loaded. Raise `InputError` if that part would no longer give the file's results.
    """
    with ResultFile(path) as file:
        header = file.header
    coordinates = {axis: header.coordinates[axis] for axis in (*header.point_axes, *header.cell_axes)}
    selection = {axis: np.arange(len(values)) for axis, values in coordinates.items()}
    selection |= find_axis_indices(coordinates, where)
    planned_indices = _find_planned_indices(header, selection)
    selection |= planned_indices

    component_axes = list(header.get_document("components"))
    numeric_values = {
        axis: values[selection[axis]].tolist() for axis, values in coordinates.items() if axis not in component_axes
    }
    study = _parse_with_placeholders(numeric_values | header.get_document("study"), path.parent)
    _check_same_numerics(study, header, path)  # Before the components, which another release may not parse.
    components: dict[str, Any] = {}
    for axis in component_axes:
        components[axis] = tuple(_rebuild_component(header, axis, int(index), path) for index in selection[axis])
    study = replace(study, **components)
    _check_same_numerics(study, header, path)  # The fingerprint depends on the components.

    numeric_axes = {axis: tuple(values) for axis, values in numeric_values.items()}
    if planned_indices:  # A merged file can have points that its recorded study does not list.
        point_values: dict[str, Any] = {axis: numeric_axes[axis] for axis in planned_indices if axis in numeric_axes}
        scenarios = tuple(scenario.model_copy(update={"variables": ()}) for scenario in study.scenario)
        study = replace(study, scenario=scenarios, **point_values)
    return study.restrict_axes(numeric_axes)


def check_same_sample(path: Path, study: Study, replicate_index: int) -> None:
    """Raise `InputError` if the result file `path` had another sample at `replicate_index` than this release draws.

    `study` is a part of the file's study, with one distribution and one network.
    """
    (distribution,) = study.distribution
    (network,) = study.network
    if replicate_index < SCATTER_BLOCK_SIZE or not distribution.get_sample_source(network).scatter_first:
        return
    with ResultFile(path) as file:
        header = file.header
    recorded_revisions = header.get_revisions("distribution")[distribution.identity]
    if recorded_revisions.get(LATER_SCATTER_BLOCKS) != distribution.revisions().get(LATER_SCATTER_BLOCKS):
        raise InputError(
            f"cannot replay replicate {replicate_index} of {path}: this release draws other samples for "
            f"{describe_later_scatter_blocks(distribution.label, network.label)}. Use the versions that wrote it: "
            f"{format_software_versions(header)}."
        )


def _find_planned_indices(header: Header, selection: AxisIndices) -> dict[str, Ints]:
    """Return for each point axis the indices in `selection` at which `header` plans models, or {} if it plans none."""
    model_counts = header.select_indices(selection).model_count_grid
    if not model_counts.any():
        return {}
    return {
        axis: np.asarray(selection[axis])[np.unique(indices)]
        for axis, indices in zip(header.point_axes, np.nonzero(model_counts), strict=True)
    }


def _parse_with_placeholders(config: dict[str, Any], study_directory: Path) -> Study:
    """Parse the study `config` with built-in components in place of its own, so that no plug-in is loaded."""
    placeholders: dict[str, Any] = {
        "graph": "erdos_renyi",
        "generator": "uniform",
        "distribution": "gaussian",
        "network": "partial",
        "procedure": "SI",
        "metrics": [],
    }
    if "scenario" in config:
        placeholders["scenario"] = {"variables": 2, "density": 0}
    elif not config.keys() & {"density", "degree"}:  # Its graphs are plug-ins, which need none.
        return replace(Study.parse(config | placeholders | {"density": 0}, study_directory), density=())
    return Study.parse(config | placeholders, study_directory)


def _check_same_numerics(study: Study, header: Header, path: Path) -> None:
    if has_different_numerics(header, NUMBERS_VERSION, compute_random_fingerprint(study)):
        raise InputError(
            f"cannot replay {path}: the installed versions give different numerical results. Use the versions that "
            f"wrote it: {format_software_versions(header)}."
        )


def _rebuild_component(header: Header, axis: str, index: int, path: Path) -> Component:
    """Return the component at `index` on `axis` of the result file `path`, with the identity that `header` records.

    Its input files are searched for in the recorded directory, beside the result file, and in the working directory.
    """
    config = header.get_document("study")[axis][index]
    metadata = header.get_document("components")[axis][header.coordinates[axis][index]]
    result_directory = path.expanduser().resolve().parent
    recorded_directory = (result_directory / metadata.get("folder", ".")).resolve()
    problem = ""
    for directory in dict.fromkeys([recorded_directory, result_directory, Path.cwd()]):
        try:
            component = _parse_axis_value(axis, config, directory)
            is_same_component = component.identity == header.get_identities(axis)[index]
        except InputError as error:
            problem = problem or str(error)
            continue
        if not is_same_component:
            problem = f"{component.label} has changed since {path} was written."
        elif component.revisions().get(ALL_METRICS) != metadata["revisions"].get(ALL_METRICS):
            problem = problem or f"this release computes {component.label} differently from the one that wrote {path}."
        else:
            return component
    raise InputError(
        f"{problem} To replay it as it is now, or if it was passed from Python, give the study in place of the file."
    )


def _parse_axis_value(axis: str, config: Any, directory: Path) -> Component:
    if axis == "scenario":
        return Scenario.parse(config, directory)
    return parse_component(COMPONENT_BASE_CLASSES[axis], config, directory)
