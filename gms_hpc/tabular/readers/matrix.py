"""Reading a symmetric matrix, in full or as one triangle, with or without names."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gms_hpc.core.arrays import Floats, scale_to_unit_diagonal
from gms_hpc.errors import InputError, format_option
from gms_hpc.tabular.numbers import is_number, is_number_or_missing, parse_standalone_number
from gms_hpc.tabular.readers.text_file import read_lines, split_lines, unescape_name

if TYPE_CHECKING:
    import pandas as pd

# The corner cell of a precision matrix. Its values alone look like partial correlations, which have the other sign.
PRECISION_LABEL = "precision"


class NamedMatrix(NamedTuple):
    """A symmetric matrix from a file. Without names in the file, `names` are the indices from 0."""

    names: list[Any]
    # An empty diagonal is NaN.
    values: Floats
    is_precision: bool


def read_matrix(path: Path) -> NamedMatrix | None:
    """Read the symmetric matrix in the text file `path`. Return None if its numbers do not form a square."""
    rows = _read_rows(path)
    has_row_names = _has_row_names(rows)
    first_value_index = 1 if has_row_names else 0
    variable_count = len(rows[-1]) - first_value_index
    if not 2 <= variable_count <= len(rows):
        return None
    header_row = rows[-variable_count - 1] if len(rows) > variable_count else []
    names = header_row[-variable_count:]
    matrix_rows = rows[-variable_count:]
    cells = [row[first_value_index:] for row in matrix_rows]
    if not _is_square_matrix(cells, names):
        return None
    values = _parse_cells(cells)
    if has_row_names:
        row_order = match_rows([row[0] for row in matrix_rows], names)
        names = [matrix_rows[index][0] for index in row_order]
        values = values[row_order]
    are_names_valid = len(set(names) - {""}) == variable_count
    nodes: list[Any] = list(map(unescape_name, names)) if are_names_valid else list(range(variable_count))
    is_precision = has_row_names and header_row[:-variable_count] == [PRECISION_LABEL]
    return NamedMatrix(nodes, complete_symmetric_matrix(nodes, values), is_precision)


def _read_rows(path: Path) -> list[list[str]]:
    rows = list(split_lines(read_lines(path)).values())
    if not any(row[-1] for row in rows):  # Each line ends with a separator.
        return [row[:-1] for row in rows]
    return rows


def _has_row_names(rows: list[list[str]]) -> bool:
    """Return whether the last two `rows` start with text, or a header of their width starts with an empty cell."""
    if not any(is_number_or_missing(row[0]) for row in rows[-2:]):
        return True
    header = rows[max(len(rows) - len(rows[-1]), 0)]  # With a column of names, the table is square.
    return not header[0] and all(header[1:]) and len(header) > 2


def _is_square_matrix(cells: list[list[str]], header: list[str]) -> bool:
    """Return whether `cells`, below `header`, are a square or a triangle of numbers, apart from a few typing errors."""
    variable_count = len(cells)
    invalid_count = sum(not is_number_or_missing(cell) for row in cells for cell in row)
    if any(len(row) > variable_count for row in cells) or 2 * invalid_count >= variable_count:
        return False
    if len(header) == variable_count and is_number(header[-1]) and not _are_consecutive_integers(header):
        return False  # The header is one more row of numbers.
    source, target = cells[-1][:2]
    is_weighted_edge_list = variable_count == 3 and (source + target).isdecimal() and source != target
    return not is_weighted_edge_list


def _are_consecutive_integers(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and set(np.diff(list(map(int, cells)))) == {1}


def _parse_cells(cells: list[list[str]]) -> Floats:
    """Return `cells` as a square array, with NaN for a missing cell."""
    values = np.full((len(cells), len(cells)), np.nan)
    for index, row in enumerate(cells):
        for cell in row:
            if not is_number_or_missing(cell):
                raise InputError(f"row {index + 1} of the matrix has '{cell:.40}', which is not a number.")
        values[index, : len(row)] = [parse_standalone_number(cell) for cell in row]
    return values


def match_rows(row_names: Iterable[Any], column_names: Iterable[Any]) -> list[int]:
    """Return the index in `row_names` of each of `column_names`.

    Names that differ, such as abbreviations, are matched by position.
    """
    rows = [str(name).strip() for name in row_names]
    columns = [str(name).strip() for name in column_names]
    row_indices = {name: index for index, name in enumerate(rows)}
    if len(rows) == len(row_indices) == len(columns):
        if row_indices.keys() == set(columns):
            return [row_indices[name] for name in columns]
        for index, name in enumerate(columns):
            if row_indices.get(name, index) != index and not name.isdecimal():
                unmatched_row = min(row_indices.keys() - set(columns))
                raise InputError(
                    f"'{name}' is row {row_indices[name] + 1} but column {index + 1} of the matrix, and the row "
                    f"'{unmatched_row}' has no column. Give the rows and the columns the same names."
                )
    return list(range(len(rows)))


def get_row_names(frame: pd.DataFrame) -> list[Any] | None:
    """Return the index of `frame`, unless it only numbers the rows or the lines of a file."""
    is_default = getattr(frame.index, "step", None) == 1 or frame.index.name == "line"
    return None if is_default else list(frame.index)


def is_covariance_matrix(values: Floats) -> bool:
    """Return whether `values` is a correlation or covariance matrix, or one triangle of it."""
    try:
        to_correlation_matrix(list(range(len(values))), values)
    except InputError:
        return False
    return True


def to_correlation_matrix(names: list[Any], values: Floats) -> Floats:
    """Return the correlation matrix of `values`: a correlation or covariance matrix, or one triangle of it.

    `values` is indexed by (column, row), and `names` are its variables, for messages.
    """
    column_count, row_count = values.shape
    if row_count != column_count:
        raise InputError(
            f"{format_option('observations')} is for a square matrix, "
            f"and this has {row_count:,} rows and {column_count:,} columns."
        )
    matrix = complete_symmetric_matrix(names, values.copy())
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal(), nan=1))
    correlations = None if (matrix.diagonal() <= 0).any() else scale_to_unit_diagonal(matrix)
    if correlations is None or np.abs(correlations).max() > 1:
        raise InputError(
            "this is not a correlation or covariance matrix: its diagonal is too small for its other values."
        )
    # Rounding to two decimals can make a singular matrix slightly indefinite, but no more.
    if np.linalg.eigvalsh(correlations)[0] < -0.01 * len(values) ** 0.5:
        raise InputError(
            "no data have these correlations: the matrix is not positive definite. Check it for typing errors."
        )
    return correlations


def complete_symmetric_matrix(names: list[Any], values: Floats) -> Floats:
    """Fill an empty or all-zero triangle of `values` from the other, in place, and return the symmetrized matrix.

    Raise InputError, with the pair's `names`, if the two triangles differ.
    """
    upper_mask = np.triu(np.ones(values.shape, bool), 1)
    for triangle_mask in (upper_mask, upper_mask.T):
        is_empty = not np.nan_to_num(values[triangle_mask]).any()
        if is_empty and not np.isnan(values.T[triangle_mask]).any():
            values[triangle_mask] = values.T[triangle_mask]
    asymmetric_pairs = np.argwhere(~np.isclose(values, values.T, rtol=1e-6, atol=1e-9) & upper_mask)
    if len(asymmetric_pairs):
        i, j = asymmetric_pairs[0]
        raise InputError(
            f"the matrix should be symmetric and complete, but for {names[i]} and {names[j]} it has "
            f"{values[i, j]:g} and {values[j, i]:g}."
        )
    return (values + values.T) / 2
