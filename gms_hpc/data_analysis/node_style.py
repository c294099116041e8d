"""The groups and positions that a user gives to the nodes, so that several pictures share them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Floats
from gms_hpc.errors import InputError, prefix_input_errors
from gms_hpc.tabular.dataset import quote_names
from gms_hpc.tabular.numbers import parse_standalone_number
from gms_hpc.tabular.readers.node_table import read_node_table

# More colors cannot be told apart.
MAX_GROUP_COUNT = 12


class NodeStyle(NamedTuple):
    """Each variable's group and its position (variable, 2), where those are given.

    The categories of `groups` are all in the user's table, so that a group keeps its color in every picture.
    """

    groups: pd.Categorical | None = None
    positions: Floats | None = None


def read_node_style(names: Sequence[Any], node_groups: Any, layout: Any) -> NodeStyle:
    """Read the tables `node_groups` and `layout`, either of which may be None, for the variables `names`."""
    groups = positions = None
    if node_groups is not None:
        with prefix_input_errors("in the node groups, "):
            groups = _read_groups(names, node_groups)
    if layout is not None:
        with prefix_input_errors("in the layout, "):
            positions = _read_positions(names, layout)
    return NodeStyle(groups, positions)


def _read_groups(names: Sequence[Any], source: Any) -> pd.Categorical:
    table = read_node_table(source, ["node_group"], ["group"])
    labels = [cells[0] for cells in _match_names(names, table, "a variable and its group")]
    categories = [label for label in dict.fromkeys(cells[0] for cells in table.values()) if label]
    if len(categories) > MAX_GROUP_COUNT:
        raise InputError(f"the table has {len(categories)} groups, but a picture has only {MAX_GROUP_COUNT} colors.")
    return pd.Categorical([label or None for label in labels], categories)


def _read_positions(names: Sequence[Any], source: Any) -> Floats:
    rows = _match_names(names, read_node_table(source, ["x", "y"]), "a variable, its x and its y")
    positions = np.array([[parse_standalone_number(cell) for cell in cells] for cells in rows], float)
    invalid_names = [name for name, position in zip(names, positions, strict=True) if not np.isfinite(position).all()]
    if invalid_names:
        raise InputError(f"the x or y of {quote_names(invalid_names)} is no number.")
    return positions


def _match_names(names: Sequence[Any], table: dict[str, list[str]], row_description: str) -> list[list[str]]:
    """Return the cells of each of `names` in `table`. Letter case matters only where it tells two rows apart."""
    table = {name.casefold(): cells for name, cells in table.items()} | table
    rows = [table.get(str(name).strip()) or table.get(str(name).strip().casefold()) for name in names]
    if missing_names := [name for name, cells in zip(names, rows, strict=True) if cells is None]:
        raise InputError(f"the table has no row for {quote_names(missing_names)}. Each row needs {row_description}.")
    return [cells for cells in rows if cells]
