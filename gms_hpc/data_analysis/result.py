"""`Selection`, the result of `select`, and its construction from a fit."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Floats, get_pair_indices, to_symmetric_matrix
from gms_hpc.data_analysis.centrality import build_node_table, compute_centralities
from gms_hpc.data_analysis.fitting import DatasetFit
from gms_hpc.data_analysis.node_style import NodeStyle
from gms_hpc.data_analysis.notes import FitDescription
from gms_hpc.data_analysis.subsampling import Stability
from gms_hpc.selection.method import Method
from gms_hpc.selection.procedures.multiple import MultipleTest
from gms_hpc.selection.result import Result

if TYPE_CHECKING:
    import networkx as nx


@dataclass
class Selection:
    """The graph selected from a dataset.

    Attributes
    ----------
    edges
        One row per pair: source, target, value, p_value, p_adjusted, selected, and the interval lower to upper.
        After a bootstrap, also stability. With `compare`, value is value_2 minus value_1, those of the two groups.
    nodes
        One row per variable: degree, strength, expected_influence and predictability. After a bootstrap each has its
        interval, and the fraction of the subsamples in which the variable ranks first. With `compare`, one row per
        group and variable. x and y are its position in the picture, and node_group is from `node_groups`.
    groups, p_value
        With `compare`, each group's own `Selection` by its name, and the p-value for any difference at all.
    names
        The columns that were used.
    network
        The test that was applied. `partial_auto` gives `partial` or `partial_tyler` where it applied just that test.
    description
        Which test was applied and why, in one line.
    methods
        What was done, as a paragraph for a paper, followed by its references.
    notes
        The rows and columns that were left out, and any caution about the test.
    penalty
        The penalty, or other value of a sweep, that tuning chose.
    """

    edges: pd.DataFrame
    names: list[Any]
    sample_size: int
    network: str
    description: str
    notes: list[str]
    penalty: float | None
    centralities: pd.DataFrame
    groups: dict[str, Selection] = field(default_factory=dict)
    p_value: float | None = None
    methods: str = ""
    group_column: Any = None
    node_style: NodeStyle = field(default_factory=NodeStyle)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """The centralities with each node's position, which takes long enough to compute it only on demand."""
        variable_indices = np.arange(len(self.centralities)) % len(self.names)
        x, y = self.positions[variable_indices].T
        nodes = self.centralities.assign(x=x, y=y)
        groups = self.node_style.groups
        return nodes if groups is None else nodes.assign(node_group=groups[variable_indices])

    @cached_property
    def positions(self) -> Floats:
        """Each node's position (variable, 2): the user's, or else a layout of the edges of all groups."""
        from gms_hpc.data_analysis.layout import compute_layout

        if self.node_style.positions is not None:
            return self.node_style.positions
        weights = np.abs(self.build_weight_matrices()).sum(axis=0)
        return compute_layout(list(map(str, self.names)), weights)

    def build_weight_matrix(self) -> Floats:
        """Return the symmetric matrix of the selected pairs' values, with 0 for the other pairs."""
        return to_symmetric_matrix((self.edges["value"] * self.edges["selected"]).to_numpy(), len(self.names))

    def build_weight_matrices(self) -> list[Floats]:
        """Return the weight matrix of each of any `groups`, and last that of this selection."""
        return [selection.build_weight_matrix() for selection in (*self.groups.values(), self)]

    @cached_property
    def adjacency(self) -> pd.DataFrame:
        """The adjacency matrix, labelled by column."""
        matrix = to_symmetric_matrix(self.edges["selected"].to_numpy(), len(self.names))
        return pd.DataFrame(matrix, index=self.names, columns=self.names)

    @cached_property
    def graph(self) -> nx.Graph:
        """Every column as a node with its centralities, and the selected edges with their values and p-values."""
        import networkx as nx

        graph = nx.empty_graph(self.names)
        group_numbers = {label: number for number, label in enumerate(self.groups, start=1)}
        for node in self.centralities.to_dict("records"):
            name = node.pop("variable")
            suffix = f"_{group_numbers[node.pop('group')]}" if self.groups else ""
            graph.add_node(name, **{key + suffix: value for key, value in node.items()})
        if self.node_style.groups is not None:
            labels = pd.Series(self.node_style.groups, pd.Index(self.names, tupleize_cols=False))
            nx.set_node_attributes(graph, labels.dropna().to_dict(), "node_group")
        selected_edges = self.edges[self.edges["selected"]].drop(columns="selected")
        for edge in selected_edges.to_dict("records"):
            graph.add_edge(edge.pop("source"), edge.pop("target"), **edge)
        return graph


def build_selection(
    fit: DatasetFit,
    description: FitDescription,
    alpha: float,
    stability: Stability | None = None,
    methods_text: str = "",
) -> Selection:
    """Build the `Selection` of one `fit`, with intervals of level 1 − `alpha` and the columns of any `stability`."""
    names = fit.dataset.names
    edges = build_edge_table(names, fit.method, fit.result, alpha)
    notes = list(description.notes)
    centralities = compute_centralities(fit.result, fit.context.correlations)[0]
    centrality_deviations = None
    if stability:
        edges["stability"] = stability.selection_frequencies
        notes.append(stability.note)
        centrality_deviations = stability.centrality_deviations
    return Selection(
        edges=edges,
        names=names,
        sample_size=fit.retained_sample.sample_size,
        network=description.network_name,
        description=description.summary,
        notes=notes,
        penalty=None if fit.result.penalty is None else float(fit.result.penalty[0]),
        centralities=build_node_table(names, centralities, centrality_deviations, alpha),
        methods=methods_text,
    )


def build_edge_table(names: list[Any], method: Method, result: Result, alpha: float) -> pd.DataFrame:
    """Tabulate the `result` of one sample, with a row per pair of `names`. What `method` does not compute is NaN."""
    selected = result.edges[0, 0]
    unavailable = np.full(len(selected), np.nan)
    values = result.values()[0, 0] if result.values else unavailable
    p_values = result.p_values()[0, 0] if result.p_values else unavailable
    adjusted_p_values = unavailable
    if isinstance(method.procedure, MultipleTest):
        adjusted_p_values = method.procedure.adjust_p_values(p_values, alpha)
    elif result.adjusted_p_values is not None:
        adjusted_p_values = result.adjusted_p_values[0]
    lower = upper = unavailable
    if result.evidence and method.network.has_standard_errors:
        lower, upper = result.evidence.compute_intervals(alpha)[:, 0]
    name_index = pd.Index(names, tupleize_cols=False)
    source_indices, target_indices = get_pair_indices(len(names))
    columns = {
        "source": name_index[source_indices],
        "target": name_index[target_indices],
        "value": np.where(np.isnan(values), selected, values),
        "p_value": p_values,
        "p_adjusted": adjusted_p_values,
        "selected": selected,
        "lower": lower,
        "upper": upper,
    }
    return pd.DataFrame(columns)
