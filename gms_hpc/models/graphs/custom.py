"""The family of a user's graph, from a list of edges, a file or NetworkX."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from gms_hpc.errors import InputError, prefix_input_errors
from gms_hpc.models.graphs.families import FixedFamily, build_graph
from gms_hpc.tabular.dataset import MAX_VARIABLES
from gms_hpc.tabular.readers.edge_list import Node, read_edges


def _validate_node(node: Any) -> Any:
    """Reject a Boolean `node`, because pydantic would convert False to the node 0."""
    if isinstance(node, bool):
        raise InputError(f"a node should be a string or an integer, not the Boolean {node}. Put its name in quotes.")
    return node


_Node = Annotated[Node, BeforeValidator(_validate_node)]


class Custom(FixedFamily):
    """A graph of your own. It sets the number of variables and the density."""

    name: ClassVar[str] = "custom"
    data_options: ClassVar[tuple[str, ...]] = ("file", "edges", "nodes")
    file: Path | None = Field(None, description="GraphML, or a table with the columns source and target")
    edges: list[tuple[_Node, _Node]] | None = Field(None, description="pairs of nodes, in place of a file")
    nodes: list[_Node] | None = Field(None, description="all the nodes in order, if some have no edge")

    def load_inputs(self, study_directory: Path) -> None:
        if (self.file is None) == (self.edges is None):
            raise InputError("custom: give either 'file' or 'edges'.")
        file_nodes, edges = self._read_nodes_and_edges(study_directory)
        endpoints = [node for edge in edges for node in edge]
        names = self.nodes or order_nodes(file_nodes + endpoints)
        _validate_graph(names, edges)
        node_indices = {name: index for index, name in enumerate(names)}
        index_pairs = [(node_indices[source], node_indices[target]) for source, target in edges]
        self._graph = build_graph(index_pairs, len(names), names)

    def _read_nodes_and_edges(self, study_directory: Path) -> tuple[list[Node], list[tuple[Node, Node]]]:
        """Return the nodes and edges in `file`, or without a file, no nodes and the option `edges`."""
        if self.file is None:
            return [], self.edges or []
        with prefix_input_errors(f"{self.file}: "):
            nodes, edges = read_edges(study_directory / self.file.expanduser())
        return list(nodes), [(edge.source, edge.target) for edge in edges]


def order_nodes(nodes: list[Node]) -> list[Node]:
    """Return the distinct `nodes`: sorted if all are integers, and otherwise in order of first occurrence."""
    distinct_nodes = list(dict.fromkeys(nodes))
    return sorted(distinct_nodes) if all(isinstance(node, int) for node in distinct_nodes) else distinct_nodes


def _validate_graph(names: list[Node], edges: list[tuple[Node, Node]]) -> None:
    """Require a supported number of distinct node `names`, and that each of `edges` joins two of them."""
    for name, count in Counter(map(str, names)).items():
        if count > 1:
            raise InputError(f"custom: two nodes have the name '{name}'. Each should be named once.")
    if not 2 <= len(names) <= MAX_VARIABLES:
        raise InputError(f"custom: a graph needs 2 to {MAX_VARIABLES:,} nodes, not {len(names):,}.")
    known_names = set(names)
    for source, target in edges:
        if source == target or not {source, target} <= known_names:
            raise InputError(f"custom: the edge {source}–{target} should join two different nodes of the graph.")
