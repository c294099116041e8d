"""The labels of components, of methods (a network with a procedure), and of the curves that sweeps form."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gms_hpc.core.axes import AXES
from gms_hpc.core.formatting import format_label, format_method_name

# A component's entry in the result file's header. Its key "written" holds the name and all options, "shown" those
# that appear in the label, and "swept" the names of the options that a sweep varies.
type ComponentMetadata = Mapping[str, Any]
# The metadata of every component, by axis and label.
type Components = Mapping[str, Mapping[str, ComponentMetadata]]

OWN_GRAPH_LABEL = "its own graph"


def is_number(value: Any) -> bool:
    """Return whether `value` is an int or a float, and not a bool."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def get_curve_options(procedure: ComponentMetadata) -> list[str]:
    """Return the options that vary along the curve of `procedure`: the swept ones, or else a numeric penalty."""
    if procedure["swept"]:
        return procedure["swept"]
    return [option for option in ("penalty", "penalty_multiplier") if is_number(procedure["shown"].get(option))]


def format_label_without(component: ComponentMetadata, options: list[str]) -> str:
    """Return the label of `component` with `options` omitted."""
    return format_label({key: value for key, value in component["shown"].items() if key not in options})


def build_curve_labels(components: Components) -> dict[str, str]:
    """Return the label that each procedure in `components` shares with the other points of its curve."""
    return {
        label: format_label_without(procedure, get_curve_options(procedure))
        for label, procedure in components["procedure"].items()
    }


def list_graph_defining_generators(components: Components) -> list[str]:
    """Return the generators that define their graph. The file stores them under the default graph, a placeholder."""
    return [label for label, generator in components.get("generator", {}).items() if generator["own_graph"]]


def drop_placeholder_graph(axis_values: Mapping[str, Any], components: Components) -> dict[str, Any]:
    """Return `axis_values` without "graph" if every generator that they cover defines its graph."""
    generators = [axis_values["generator"]] if "generator" in axis_values else components.get("generator", ())
    is_placeholder = set(generators) <= set(list_graph_defining_generators(components))
    return {axis: value for axis, value in axis_values.items() if not (is_placeholder and axis == "graph")}


def relabel_placeholder_graphs(table: pd.DataFrame, components: Components) -> pd.DataFrame:
    """Set the column "graph" of `table` to `OWN_GRAPH_LABEL` where the generator defines the graph."""
    generators = list_graph_defining_generators(components)
    if not generators:
        return table
    return table.assign(graph=table["graph"].mask(table["generator"].isin(generators), OWN_GRAPH_LABEL))


def get_model_axes(table: pd.DataFrame) -> list[str]:
    """Return the columns of `table` that name the type of model."""
    return ["scenario"] if "scenario" in table else ["graph", "generator"]


def list_axis_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of `table` that are axes, "method", or options from `split_option`."""
    return [column for column in table if column in (*AXES, "method", *table.attrs.get("options", ()))]


def build_method_names(rows: pd.DataFrame) -> pd.Series:
    """Return each row's method name: "NETWORK + PROCEDURE", or only the procedure where `ignores_network` is set.

    The names are built from the current labels, so they are also valid after `split_option`.
    """
    full_names = map(format_method_name, rows["network"], rows["procedure"], strict=True)
    return pd.Series(full_names, rows.index, dtype=object).mask(rows["ignores_network"], rows["procedure"])


def merge_method_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Replace the columns "network" and "procedure" by "method". Methods that ignore the network come once, last."""
    merged = table.assign(procedure=build_method_names(table))
    merged = merged.drop(columns="network").rename(columns={"procedure": "method"})
    return merged.drop_duplicates([*list_axis_columns(merged), "metric"]).sort_values("ignores_network", kind="stable")
