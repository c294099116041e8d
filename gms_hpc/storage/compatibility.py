"""Comparing two headers, to decide whether the results of their studies can be stored in one file."""

from collections.abc import Iterator
from typing import Any

from gms_hpc.core.formatting import format_value
from gms_hpc.models.targets.base import is_same_target
from gms_hpc.storage.header import Header

_MAX_LISTED_VALUES = 8


def has_different_numerics(header: Header, numbers_version: int, fingerprint: dict[str, str]) -> bool:
    """Return whether `header` has another `numbers_version`, or another value for an entry of `fingerprint`.

    The first changes with a release that changes all results, and the second with a library's random numbers.
    """
    if header.attributes["numbers_version"] != numbers_version:
        return True
    recorded = header.get_document("fingerprint")
    return any(recorded[name] != fingerprint[name] for name in recorded.keys() & fingerprint.keys())


def format_software_versions(header: Header) -> str:
    """Return the versions that `header` records, as in "gms-hpc 0.4.0, python 3.14.0"."""
    return ", ".join(f"{name} {version}" for name, version in header.get_document("software").items())


def list_differing_keys(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """Return the keys whose values differ between `first` and `second`, or that only one of them has."""
    return [key for key in first | second if first.get(key) != second.get(key)]


def list_conflicts(first: Header, second: Header, names: tuple[str, str]) -> list[str]:
    """Return a line for each setting or label that gives other results in `first` than in `second`.

    The lines call the two headers by their `names`.
    """
    lines = list(_describe_setting_conflicts(first, second, names))
    if first.task_axes != second.task_axes:
        lines.append(
            f"{names[0]} is indexed by {_format_exclusive_axes(first, second)}, "
            f"and {names[1]} by {_format_exclusive_axes(second, first)}"
        )
    lines += _describe_sample_size_conflicts(first, second, names)
    lines += _describe_sample_size_conflicts(second, first, names[::-1])
    lines += _describe_component_conflicts(first, second, names)
    lines += _describe_metric_conflicts(first, second, names)
    return lines


def _describe_setting_conflicts(first: Header, second: Header, names: tuple[str, str]) -> Iterator[str]:
    first_study = first.get_document("study")
    second_study = second.get_document("study")
    for key in ("seed", "matrices_per_graph", "replicates", "target"):
        if key not in first_study or key not in second_study:
            continue
        first_value, second_value = first_study[key], second_study[key]
        is_same = is_same_target(first_value, second_value) if key == "target" else first_value == second_value
        if not is_same:
            yield f"{key}: {names[0]} has {first_value}, {names[1]} has {second_value}"


def _describe_sample_size_conflicts(first: Header, second: Header, names: tuple[str, str]) -> Iterator[str]:
    """Yield a line for each size that `second` lists, and that only some scenarios of `first` have.

    The other scenarios' tasks in `first` count as complete at that size, though they have no result there.
    """
    study = first.get_document("study")
    if all("sample_size" in scenario for scenario in study.get("scenario", ())):
        return
    scenario_sizes = set(first.coordinates.get("sample_size", ())) - set(study.get("sample_size", ()))
    listed_sizes = set(second.get_document("study").get("sample_size", ()))
    for sample_size in sorted(scenario_sizes & listed_sizes):
        yield f"sample_size: {names[1]} lists {sample_size}, which in {names[0]} belongs to single scenarios"


def _format_exclusive_axes(header: Header, other: Header) -> str:
    """Name the task axes that `header` has and `other` lacks."""
    return " and ".join(axis for axis in header.task_axes if axis not in other.task_axes) or "scenario alone"


def _describe_component_conflicts(first: Header, second: Header, names: tuple[str, str]) -> Iterator[str]:
    """Yield a line for each label of both headers whose component in `first` is nowhere in `second`."""
    for axis, first_components in first.get_document("components").items():
        if axis not in second.coordinates:
            continue
        second_components = second.get_document("components")[axis]
        second_identities = second.get_identities(axis)
        for label, identity in zip(first.coordinates[axis], first.get_identities(axis), strict=True):
            if label in second_components and identity not in second_identities:
                yield _format_label_conflict(axis, label, first_components[label], second_components[label], names)


def _describe_metric_conflicts(first: Header, second: Header, names: tuple[str, str]) -> Iterator[str]:
    second_metrics = second.get_document("metric_traits")
    for label, metadata in first.get_document("metric_traits").items():
        if label in second_metrics and _get_metric_identity(metadata) != _get_metric_identity(second_metrics[label]):
            yield _format_label_conflict("metrics", label, metadata, second_metrics[label], names)


def _get_metric_identity(metadata: dict[str, Any]) -> str:
    """Return the `identity` of a plug-in, or the name of a built-in metric."""
    return metadata.get("identity", metadata["name"])


def _format_label_conflict(
    key: str, label: str, first: dict[str, Any], second: dict[str, Any], names: tuple[str, str]
) -> str:
    """Say that `label` under the study's `key` has two meanings, and why, if its two metadata show that."""
    changed_parts = []
    if "parts" in first and "parts" in second:
        changed_parts = list_differing_keys(first["parts"], second["parts"])
    cause = "its options, code or data differ"
    if changed_parts:
        cause = f"there is a change in {_format_list(changed_parts)}"
    return f"{key}: {label} is not the same in {names[0]} and {names[1]}; {cause}"


def find_missing_values(header: Header, other: Header) -> dict[str, str]:
    """Return as text, by study key, the axis values and metrics that `other` has and `header` lacks."""
    missing_values = {}
    for axis in (*other.point_axes, *other.cell_axes):
        identities = set(header.get_identities(axis)) if axis in header.coordinates else set()
        other_values = zip(other.coordinates[axis].tolist(), other.get_identities(axis), strict=True)
        labels = [format_value(label) for label, identity in other_values if identity not in identities]
        if labels:
            missing_values[axis] = _format_list(labels)
    metrics = header.get_document("metric_traits")
    missing_metrics = [
        label
        for label, metadata in other.get_document("metric_traits").items()
        # The metric of a chosen penalty is added and dropped with its procedure.
        if label not in metrics and metadata["needs"] != "penalty"
    ]
    if missing_metrics:
        missing_values["metrics"] = _format_list(missing_metrics)
    if other.cell_axes and not header.cell_axes:  # `sample_size` implies the other cell axes and the metrics.
        return {key: text for key, text in missing_values.items() if key in (*other.task_axes, "sample_size")}
    return missing_values


def describe_invalidated_sweeps(old: Header, new: Header) -> str:
    """Name the results in `old` that are invalid in `new` because their sweep has other values, or return "".

    All the values of a sweep rank the pairs together, so the metrics of the scores depend on the whole sweep.
    """
    if not old.cell_axes:
        return ""
    labels = old.coordinates["procedure"][old.find_changed_sweeps(new)].tolist()
    metrics = old.coordinates["metric"][old.get_metric_mask("scores")].tolist()
    if not labels or not metrics:
        return ""
    return f"{' and '.join(metrics)} of {_format_list(labels)}"


def _format_list(values: list[str]) -> str:
    """Join the first `values` with commas, and count the rest."""
    text = ", ".join(values[:_MAX_LISTED_VALUES])
    omitted_count = len(values) - _MAX_LISTED_VALUES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
