"""The header of a merged file: the union of the axes, components and studies of its input files."""

import json
import math
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gms_hpc.core.axes import VARIANCES
from gms_hpc.errors import InputError
from gms_hpc.storage.header import Header
from gms_hpc.storage.method_table import describe_methods
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.source_file import include_planned_models

_NUMERIC_AXES = ("variables", "density", "degree", "sample_size", "alpha")


class _ComponentRecord(NamedTuple):
    """What a header holds of one component: its coordinate, its entry in the study, and its metadata."""

    label: str
    config: Any
    metadata: dict[str, Any]


def build_union_header(files: list[ResultFile], output_directory: Path) -> Header:
    """Return a header with every point, cell, metric and model of the compatible `files`.

    The paths of plug-ins and data files in it are relative to `output_directory`.
    """
    headers = [file.header for file in files]
    # The header with the most arrays supplies all that is not merged.
    template = max(headers, key=lambda header: (bool(header.cell_axes), len(header.dimensions)))
    coordinates = dict(template.coordinates)
    study = _merge_studies([header.get_document("study") for header in headers])
    identities = {}
    components = {}
    for axis in (*template.point_axes, *template.cell_axes):
        files_with_axis = [file for file in files if axis in file.header.coordinates]
        if axis in template.get_document("components"):
            records = _merge_components(files_with_axis, axis, output_directory)
            coordinates[axis] = np.array([record.label for record in records.values()])
            identities[axis] = list(records)
            study[axis] = [record.config for record in records.values()]
            components[axis] = {record.label: record.metadata for record in records.values()}
        else:
            coordinates[axis] = np.unique(np.concatenate([file.header.coordinates[axis] for file in files_with_axis]))
    metrics = _merge_mappings(headers, "metric_traits")
    if metrics:
        coordinates["metric"] = np.array(sorted(metrics, key=lambda label: (metrics[label]["place"], label)))
    coordinates["model"] = np.arange(max(header.model_count for header in headers))
    if "standard_error" not in study:
        study["models"] = len(coordinates["model"])
    undefined_reasons = [reason for header in headers for reason in header.get_document("undefined")]
    documents = {
        "study": study,
        "identity": identities,
        "components": components,
        "methods": describe_methods(components),
        "metric_traits": metrics,
        "undefined": list(dict.fromkeys(undefined_reasons)),
        "fingerprint": _merge_mappings(headers, "fingerprint"),
    }
    attributes = template.attributes | {name: json.dumps(document) for name, document in documents.items()}
    dimensions = {name: axes for header in (template, *headers) for name, axes in header.dimensions.items()}
    if study["models"] > 1:
        dimensions.pop(VARIANCES, None)
    point_count = math.prod(len(coordinates[axis]) for axis in template.point_axes)
    union = Header(coordinates, dimensions, np.zeros(point_count, np.int64), attributes)
    return replace(union, planned_model_counts=include_planned_models(union, headers))


def _merge_mappings(headers: list[Header], document_name: str) -> dict[str, Any]:
    """Return the union of the mapping `document_name` over `headers`. The last value of a key is kept."""
    merged: dict[str, Any] = {}
    for header in headers:
        merged |= header.get_document(document_name)
    return merged


def _merge_components(files: list[ResultFile], axis: str, output_directory: Path) -> dict[str, _ComponentRecord]:
    """Return the components on `axis` by identity, each as the first of the `files` that has it records it."""
    records: dict[str, _ComponentRecord] = {}
    for file in files:
        identities = file.header.get_identities(axis)
        configs = file.header.get_document("study")[axis]
        metadata_by_label = file.header.get_document("components")[axis]
        for identity, config, (label, metadata) in zip(identities, configs, metadata_by_label.items(), strict=True):
            study_directory = file.path.resolve().parent / metadata.get("folder", ".")
            metadata["folder"] = os.path.relpath(study_directory, output_directory)
            records.setdefault(identity, _ComponentRecord(label, config, metadata))
    if axis == "scenario":
        for identity, variable_counts in _merge_variable_counts(files).items():
            records[identity].config["variables"] = variable_counts
    labels = [record.label for record in records.values()]
    if len(set(labels)) < len(labels):
        raise InputError(
            f"cannot merge: the label {max(labels, key=labels.count)} names more than one {axis} in the files. "
            "Give each its own 'label'."
        )
    return records


def _merge_variable_counts(files: list[ResultFile]) -> dict[str, list[int]]:
    """Return all the variable counts, by identity, of each scenario that sets `variables` in any of the `files`.

    They are not part of a scenario's identity.
    """
    variable_counts: dict[str, set[int]] = defaultdict(set)
    identities_with_counts = set()
    for file in files:
        study = file.header.get_document("study")
        for identity, scenario in zip(file.header.get_identities("scenario"), study["scenario"], strict=True):
            variable_counts[identity].update(scenario.get("variables") or study.get("variables", ()))
            if "variables" in scenario:
                identities_with_counts.add(identity)
    return {identity: sorted(variable_counts[identity]) for identity in identities_with_counts}


def _merge_studies(studies: list[dict[str, Any]]) -> dict[str, Any]:
    """Merge the numeric axes, metrics and stopping rules of `studies`. Any other key keeps its first value."""
    merged: dict[str, Any] = {}
    for key in dict.fromkeys(key for study in studies for key in study):
        values = [study[key] for study in studies if key in study]
        if key in _NUMERIC_AXES:
            merged[key] = sorted(set().union(*values))
        elif key == "metrics":
            unique_configs = {json.dumps(config): config for configs in values for config in configs}
            merged[key] = list(unique_configs.values())
        elif key == "models":
            merged[key] = max(values)
        elif key == "standard_error":
            if len(values) == len(studies):
                merged[key] = min(values)
        else:
            merged[key] = values[0]
    return merged
