"""The report's glossary: each component of a study, with the description that the result file stores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gms_hpc.core.formatting import format_label, format_value
from gms_hpc.reporting.method_labels import ComponentMetadata, format_label_without, is_number
from gms_hpc.reporting.summary import Summary
from gms_hpc.reporting.text import MAX_LISTED_VALUES, format_values, join_words


class Term(NamedTuple):
    """A component's name and description, and a sentence on the options behind each custom label of it."""

    name: str
    description: str
    aliases: list[str]


def build_glossary(summary: Summary, axes: Sequence[str]) -> list[Term]:
    """Return one term for each distinct component on `axes` that has a description."""
    components = [
        summary.components[axis][label]
        for axis in axes
        if axis in summary.coordinates
        for label in summary.coordinates[axis].tolist()
    ]
    terms: dict[tuple[str, str], Term] = {}
    for component in components:
        name, description = component["written"]["name"], component["summary"]
        if not description:
            continue
        term = terms.setdefault((name, description), Term(name, description, []))
        alias = _describe_custom_label(component)
        if component["shown"]["name"] != name and alias not in term.aliases:
            term.aliases.append(alias)
    return list(terms.values())


def _describe_custom_label(component: ComponentMetadata) -> str:
    """Return a clause with the name and the options behind the label of `component`. A sweep's members share it."""
    swept_options = component["swept"]
    config = {key: value for key, value in component["written"].items() if key not in swept_options}
    clause = f"“{format_label_without(component, swept_options)}” is {_format_option_value(config)}"
    if swept_options:
        return f"{clause} with a sweep of {join_words(swept_options)}"
    return clause if len(config) > 1 else f"{clause} with its default options"


def _format_option_value(value: Any) -> str:
    """Format `value`, which may be a nested component. A long list of numbers is given by its count and range."""
    if isinstance(value, Mapping):
        texts = {key: _format_option_value(item) for key, item in value.items()}
        if "name" in texts:
            return format_label(texts)
        return "{" + ", ".join(f"{key}: {text}" for key, text in texts.items()) + "}"
    if isinstance(value, list) and len(value) > MAX_LISTED_VALUES and all(map(is_number, value)):
        return format_values(value)
    return format_value(value)
