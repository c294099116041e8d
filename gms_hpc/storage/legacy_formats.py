"""Supplying the attributes that files of formats 1 to 3 lack. Only the reader needs this."""

import json
from typing import Any

from gms_hpc.storage.legacy_metrics import LEGACY_METRIC_METADATA
from gms_hpc.storage.method_table import describe_methods

_MARGINAL_NETWORKS = ("pearson", "fechner", "kendall")


def upgrade_attributes(attributes: dict[str, Any], metric_labels: list[str]) -> dict[str, Any]:
    """Return the `attributes` of an older file, whose axis `metric` has `metric_labels`, in the current format."""
    if attributes["format_version"] < 3:
        attributes = _upgrade_to_format_3(attributes, metric_labels)
    return _upgrade_to_format_4(attributes)


def _upgrade_to_format_4(attributes: dict[str, Any]) -> dict[str, Any]:
    """Add each metric's `name`, which can differ from its label."""
    names_by_label = {}
    for config in json.loads(attributes["study"]).get("metrics", ()):
        if isinstance(config, dict) and "label" in config:
            names_by_label[config["label"]] = config["name"]
    metrics = json.loads(attributes["metric_traits"])
    for label, metadata in metrics.items():
        metadata["name"] = names_by_label.get(label, label)
        if "identity" in metadata:  # A plug-in may read the scores.
            metadata["needs"] = "scores"
    return attributes | {"metric_traits": json.dumps(metrics)}


def _upgrade_to_format_3(attributes: dict[str, Any], metric_labels: list[str]) -> dict[str, Any]:
    """Add the target, the table of methods, and the metadata of the components and metrics."""
    study = json.loads(attributes["study"])
    if metric_labels:
        study["target"] = "edges"
    components = json.loads(attributes["components"])
    for axis, metadata_by_label in components.items():
        for label, recorded in metadata_by_label.items():
            metadata_by_label[label] = _infer_component_metadata(axis, label, recorded) | recorded
    documents = {
        "study": study,
        "components": components,
        "methods": describe_methods(components) if metric_labels else [],
        "metric_traits": {label: LEGACY_METRIC_METADATA[label] for label in metric_labels},
    }
    if attributes["format_version"] == 1:
        documents["fingerprint"] = {"numbers": attributes["fingerprint"]}
    return attributes | {name: json.dumps(document) for name, document in documents.items()}


def _infer_component_metadata(axis: str, label: str, recorded: dict[str, Any]) -> dict[str, Any]:
    """Return the metadata of format 3 for the component `label` on `axis`, from what format 1 or 2 `recorded`."""
    config = recorded["written"]
    name = config["name"]
    is_format_1 = "shown" not in recorded
    metadata: dict[str, Any] = {"shown": config, "swept": [], "curve": None, "summary": "", "revisions": {}}
    if axis == "distribution":
        is_unmodified = not config.get("margins") and not config.get("serial") and config.get("cluster", 1) == 1
        metadata["is_plain"] = is_format_1 or (name == "gaussian" and is_unmodified)
    elif axis == "network":
        metadata["conditional"] = recorded.get("conditional", name not in _MARGINAL_NETWORKS)
        uses_scatter_matrix = metadata["conditional"] or "pearson" in (name, config.get("truth"))
        # Format 1 did not guarantee that any two networks get the same samples, so each has a unique value.
        metadata["scatter_first"] = label if is_format_1 else uses_scatter_matrix
    elif axis == "procedure":
        # In format 1, exactly the procedures that cannot fail read the evidence and the level.
        is_test = recorded.get("needs_evidence", not recorded["can_fail"])
        metadata["is_test"] = is_test
        metadata["needs_level"] = is_test
        metadata["needs_truth"] = name == "oracle_BH"
        metadata["conditional_only"] = name in ("glasso", "mb")
    return metadata
