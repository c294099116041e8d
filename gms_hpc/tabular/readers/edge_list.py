"""Reading a graph: GraphML, or an edge list with or without a header and weights."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from gms_hpc.errors import InputError
from gms_hpc.tabular.numbers import parse_standalone_number
from gms_hpc.tabular.readers.text_file import read_lines, split_lines, unescape_name

Node = int | str
# The cells of each line, by line number.
type _Rows = dict[int, list[str]]

_BOOLEANS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
_ENDPOINT_HEADERS = (("source", "target"), ("from", "to"), ("node1", "node2"))
_WEIGHT_HEADERS = ("weight", "value", "partial", "pcor")
# An edge's attributes as NetworkX writes them. The group is the weight.
_NETWORKX_ATTRIBUTES = re.compile(r"""\s\{(?:.*['"]weight['"]: ([^,}]+))?.*\}\s*$""")
_COMMENT = re.compile(r"(^|\s)#(\s.*|$)")


class Edge(NamedTuple):
    """An edge as a file gives it."""

    source: Node
    target: Node
    weight: float | None = None


class EdgeListLayout(NamedTuple):
    """The line number of the first edge, and the index of each column, or None for an absent one."""

    first_line: int
    source: int = 0
    target: int = 1
    weight: int | None = 2
    selected: int | None = None
    # One cell of this column lists all nodes in order, as JSON. Edges alone omit isolated nodes.
    nodes: int | None = None


def read_edges(path: Path) -> tuple[list[Node], list[Edge]]:
    """Read the graph in `path`. Return its nodes in order of appearance, possibly repeated, and its edges."""
    if path.suffix.lower() == ".graphml":
        return _read_graphml(path)
    return _parse_edge_list(_read_rows(path))


def has_edge_header(path: Path) -> bool:
    """Return whether `path` is GraphML, or has a header such as "source,target"."""
    return path.suffix.lower() == ".graphml" or _parse_header(_read_rows(path)) is not None


def _read_graphml(path: Path) -> tuple[list[Node], list[Edge]]:
    import networkx as nx

    try:
        graph = nx.read_graphml(path)
    except KeyError as error:
        raise InputError(f"cannot be read as GraphML: {error} is not a valid attribute type or value.") from None
    except (OSError, SyntaxError, ValueError, nx.NetworkXError) as error:
        raise InputError(f"cannot be read as GraphML: {error}.") from None
    edges = [
        Edge(source, target, attributes.get("weight", attributes.get("value")))
        for source, target, attributes in graph.edges(data=True)
    ]
    return list(graph), edges


def _read_rows(path: Path) -> _Rows:
    """Split the lines of `path` into cells. Comments are removed, and NetworkX's attributes reduced to the weight."""
    lines = {}
    for line_number, raw_line in read_lines(path).items():
        line = _NETWORKX_ATTRIBUTES.sub(r" \1", _COMMENT.sub("", raw_line))
        if line.strip():
            lines[line_number] = line
    return split_lines(lines) if lines else {}


def _parse_edge_list(rows: _Rows) -> tuple[list[Node], list[Edge]]:
    """Return the nodes and the edges of `rows`. A pair whose `selected` is false contributes only its nodes."""
    layout = _parse_header(rows) or EdgeListLayout(_find_first_edge_line(rows))
    declared_nodes: list[Node] = []
    endpoints: list[Node] = []
    edges = []
    spellings: dict[Node, str] = {}
    for line_number, row in rows.items():
        if line_number < layout.first_line:
            continue
        declared_nodes += _parse_node_list(_get_cell(row, layout.nodes), line_number)
        names = _get_cell(row, layout.source), _get_cell(row, layout.target)
        if not all(names):
            raise InputError(f"line {line_number} should name two nodes.")
        is_edge = layout.selected is None or _parse_selected(_get_cell(row, layout.selected), line_number)
        source, target = (_parse_endpoint(name, spellings, line_number) for name in names)
        endpoints += [source, target]
        if is_edge:
            edges.append(Edge(source, target, parse_standalone_number(_get_cell(row, layout.weight))))
    return declared_nodes + endpoints, edges


def _get_cell(row: list[str], index: int | None) -> str:
    return row[index] if index is not None and index < len(row) else ""


def _parse_selected(cell: str, line_number: int) -> bool:
    if cell.lower() not in _BOOLEANS:
        raise InputError(f"'selected' should be True or False, not '{cell}' as on line {line_number}.")
    return _BOOLEANS[cell.lower()]


def _parse_node(name: str) -> Node:
    return int(name) if name.isdecimal() else unescape_name(name)


def _parse_endpoint(name: str, spellings: dict[Node, str], line_number: int) -> Node:
    """Parse the node `name`. `spellings` records each number's first spelling, so that 1 and 01 are not merged."""
    node = _parse_node(name)
    if isinstance(node, int) and spellings.setdefault(node, name) != name:
        raise InputError(
            f"the nodes {spellings[node]} and {name} on line {line_number} are the same number. Rename one."
        )
    return node


def _parse_node_list(cell: str, line_number: int) -> list[Node]:
    if not cell.startswith("["):
        return []
    try:
        return [_parse_node(str(name).strip()) for name in json.loads(cell)]
    except ValueError:
        raise InputError(f"'nodes' on line {line_number} should be a JSON list of names.") from None


def _parse_header(rows: _Rows) -> EdgeListLayout | None:
    """Return the layout given by the first of `rows` that names both endpoint columns, if there is one."""
    for line_number, row in rows.items():
        indices = {cell.lower(): index for index, cell in enumerate(row)}
        for source_header, target_header in _ENDPOINT_HEADERS:
            if source_header not in indices or target_header not in indices:
                continue
            source, target = indices[source_header], indices[target_header]
            weight = next((indices[header] for header in _WEIGHT_HEADERS if header in indices), None)
            if weight is None and len(row) == 3:
                (weight,) = {0, 1, 2} - {source, target}
            selected = indices.get("selected", indices.get("truth"))  # `select` and `replay` list all pairs.
            return EdgeListLayout(line_number + 1, source, target, weight, selected, indices.get("nodes"))
    return None


def _find_first_edge_line(rows: _Rows) -> int:
    """Return the line number of the first edge. Earlier lines are a title if they hold no number and name no node."""
    first_line = next((line_number for line_number, row in rows.items() if _is_unambiguous_edge(row)), None)
    if first_line is None:
        raise InputError("expected two node numbers a line, or a header with the columns source and target.")
    name_counts = Counter(name for row in rows.values() for name in row[:2])
    for line_number, row in rows.items():
        if line_number < first_line and len(row) == 2:
            if any(name_counts[name] > 1 and not name.isdecimal() for name in row):
                return line_number
            if any(map(str.isdecimal, row)):
                raise InputError(f"line {line_number} could be a title or an edge. Add a header: source and target.")
    return first_line


def _is_unambiguous_edge(row: list[str]) -> bool:
    """Return whether `row` has a numeric weight or two node numbers."""
    has_weight = len(row) == 3 and parse_standalone_number(row[2]) is not None
    return has_weight or (len(row) > 1 and all(map(str.isdecimal, row[:2])))
