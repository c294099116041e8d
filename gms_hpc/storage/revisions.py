"""Finding the results in a file that another release computes differently."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gms_hpc.core.axes import UNDEFINED_COUNTS
from gms_hpc.models.distributions.base import LATER_SCATTER_BLOCKS
from gms_hpc.models.distributions.sampling import SCATTER_BLOCK_SIZE
from gms_hpc.storage.compatibility import list_differing_keys
from gms_hpc.storage.header import AxisIndices, Header
from gms_hpc.storage.outdated_metrics import list_outdated_metrics
from gms_hpc.storage.reader import ResultFile
from gms_hpc.version import ALL_METRICS


class _RevisedResults(NamedTuple):
    """The `selection` of a file that a revision affects, and its `description` for a message."""

    description: str
    selection: AxisIndices


def list_revised_results(file: ResultFile, other: Header) -> list[str]:
    """Name each metric or component that has results in `file`, and another revision in the header `other`."""
    candidates = [*_find_revised_metrics(file.header, other), *_find_revised_components(file.header, other)]
    lines = [description for description, selection in candidates if _has_results(file, selection)]
    if UNDEFINED_COUNTS in other.dimensions and UNDEFINED_COUNTS not in file.header.dimensions:
        lines += list_outdated_metrics(file)
    return lines


def _get_metric_labels(header: Header) -> list[str]:
    return header.coordinates["metric"].tolist() if header.cell_axes else []


def _find_revised_metrics(header: Header, other: Header) -> Iterator[_RevisedResults]:
    labels = _get_metric_labels(header)
    metrics = header.get_document("metric_traits")
    for label, other_metadata in other.get_document("metric_traits").items():
        if label in labels and other_metadata["revision"] != metrics[label]["revision"]:
            yield _RevisedResults(f"the metric {label}", {"metric": [labels.index(label)]})


def _find_revised_components(header: Header, other: Header) -> Iterator[_RevisedResults]:
    """A component's revision applies to all its results, to those of one metric, or to its later replicates."""
    metric_labels = _get_metric_labels(header)
    metrics = header.get_document("metric_traits")
    for axis in header.get_document("components"):
        if axis not in other.coordinates:
            continue
        revisions = header.get_revisions(axis)
        other_revisions = other.get_revisions(axis)
        for index, identity in enumerate(header.get_identities(axis)):
            if identity not in other_revisions:
                continue
            revised_names = list_differing_keys(revisions[identity], other_revisions[identity])
            component = f"the {axis} {header.coordinates[axis][index]}"
            if ALL_METRICS in revised_names:
                yield _RevisedResults(component, {axis: [index]})
            if LATER_SCATTER_BLOCKS in revised_names:
                yield from _find_later_scatter_blocks(header, index)
            for metric_index, metric_label in enumerate(metric_labels):
                if metrics[metric_label]["name"] in revised_names:
                    yield _RevisedResults(f"{metric_label} for {component}", {axis: [index], "metric": [metric_index]})


def _find_later_scatter_blocks(header: Header, distribution_index: int) -> Iterator[_RevisedResults]:
    """Yield the results at `distribution_index` that include scatter matrices from after the first block."""
    if header.get_document("study")["replicates"] <= SCATTER_BLOCK_SIZE:
        return
    distribution = header.coordinates["distribution"][distribution_index]
    networks = header.get_document("components")["network"]
    for network_index, network in enumerate(header.coordinates["network"]):
        if networks[network]["scatter_first"]:
            selection = {"distribution": [distribution_index], "network": [network_index]}
            yield _RevisedResults(describe_later_scatter_blocks(distribution, network), selection)


def describe_later_scatter_blocks(distribution: str, network: str) -> str:
    """Name the samples that `LATER_SCATTER_BLOCKS` refers to, for the labels `distribution` and `network`."""
    return (
        f"the replicates after the first {SCATTER_BLOCK_SIZE:,} of the distribution {distribution} "
        f"with the network {network}"
    )


def _has_results(file: ResultFile, selection: AxisIndices) -> bool:
    """Return whether `file` has any value other than NaN in `selection`."""
    header = file.header
    array_name = "infeasible" if selection.keys() <= set(header.task_axes) else "metrics"
    for block in file.read_blocks(selection):
        if not np.isnan(header.select_rows(array_name, block.rows[array_name], block.tasks.shape, selection)).all():
            return True
    return False
