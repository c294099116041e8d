"""Which cells of a study are the same fit. This needs only the metadata that a result file records."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from gms_hpc.core.arrays import Bools, Ints
from gms_hpc.core.formatting import format_method_name

# The header's document `components`: each component's metadata, by axis and label.
type ComponentMetadata = dict[str, dict[str, dict[str, Any]]]

_COPIED_PROCEDURE_KEYS = ("promise", "is_test", "needs_level", "needs_truth")


def find_canonical_networks(components: ComponentMetadata) -> Ints:
    """Return for each (distribution, network, procedure) of `components` the first network with the same results.

    A procedure that is no test ignores the evidence, so it repeats under all networks that get the same samples.
    """
    first_with_same_samples = []
    for distribution in components["distribution"].values():
        sample_sources = [
            (network["conditional"], distribution["is_plain"] and network["scatter_first"])
            for network in components["network"].values()
        ]
        first_with_same_samples.append([sample_sources.index(source) for source in sample_sources])
    is_test = [procedure["is_test"] for procedure in components["procedure"].values()]
    network_indices = np.arange(len(components["network"]))
    return np.where(is_test, network_indices[:, None], np.array(first_with_same_samples)[:, :, None])


def find_canonical_cells(components: ComponentMetadata, sample_size_count: int, level_count: int) -> Ints:
    """Return for each cell of `components` the flat index of the first cell that is the same fit.

    The result has the shape (distribution, sample_size, network, procedure, alpha).
    """
    canonical_networks = find_canonical_networks(components)
    distribution_count, network_count, procedure_count = canonical_networks.shape
    shape = distribution_count, sample_size_count, network_count, procedure_count, level_count
    distributions, sample_sizes, _, procedures, levels = np.indices(shape)
    networks = canonical_networks[:, None, :, :, None]
    needs_level = np.array([procedure["needs_level"] for procedure in components["procedure"].values()])
    canonical_levels = np.where(needs_level[:, None], levels, 0)
    return np.ravel_multi_index((distributions, sample_sizes, networks, procedures, canonical_levels), shape)


def get_distinct_fit_mask(attributes: Mapping[Any, Any], coordinates: Mapping[str, Any]) -> Bools:
    """Return a mask with one cell for each distinct fit, among the `coordinates` of a file with these `attributes`.

    A lasso's fit, for example, is stored at every level and under several networks.
    """
    all_components = json.loads(attributes["components"])
    components = {}
    for axis in ("distribution", "network", "procedure"):
        components[axis] = {label: all_components[axis][label] for label in coordinates[axis]}
    cells = find_canonical_cells(components, len(coordinates["sample_size"]), len(coordinates["alpha"]))
    return cells == np.arange(cells.size).reshape(cells.shape)


def describe_methods(components: ComponentMetadata) -> list[dict[str, Any]]:
    """Return the header's document `methods`, with an entry for each valid network and procedure in `components`.

    A procedure with the same results under all its networks is standalone: it is named without the network, and
    listed last. The others are ordered by network.
    """
    if "procedure" not in components:
        return []
    canonical_networks = find_canonical_networks(components)
    networks = list(components["network"].items())
    keyed_methods = []
    for procedure_index, (procedure_label, procedure) in enumerate(components["procedure"].items()):
        network_indices = [
            index
            for index, (_, network) in enumerate(networks)
            if network["conditional"] or not procedure["conditional_only"]
        ]
        first_network = min(network_indices, default=0)
        is_standalone = bool((canonical_networks[:, network_indices, procedure_index] == first_network).all())
        for network_index in network_indices:
            network_label, network = networks[network_index]
            method = {
                "method": procedure_label if is_standalone else format_method_name(network_label, procedure_label),
                "network": network_label,
                "procedure": procedure_label,
                "stands_alone": is_standalone,
                "correlations": "partial" if network["conditional"] else "marginal",
            }
            method |= {key: procedure[key] for key in _COPIED_PROCEDURE_KEYS}
            sort_key = is_standalone, procedure_index if is_standalone else network_index
            keyed_methods.append((sort_key, method))
    return [method for _, method in sorted(keyed_methods, key=lambda item: item[0])]
