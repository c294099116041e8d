"""Reading a table with a row for each variable, such as its group or its position in a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gms_hpc.errors import InputError
from gms_hpc.tabular.readers.binary_formats import WORKBOOK_SUFFIXES, read_sheet
from gms_hpc.tabular.readers.text_file import read_lines, split_lines, unescape_name

_NAME_HEADERS = ("variable", "node", "name")


def read_node_table(source: Any, *header_choices: Sequence[str]) -> dict[str, list[str]]:
    """Map each variable's name in `source`, a file, a DataFrame or a mapping, to its cells in some columns.

    Those are the columns of the first of `header_choices` that some row has, in any letter case. Without such a row
    they are the columns after the first.
    """
    rows = [[unescape_name(cell.strip()) for cell in row] for row in _read_rows(source)]
    name_index, value_indices = 0, list(range(1, 1 + len(header_choices[0])))
    if header := _find_header(rows, header_choices):
        row_index, name_index, value_indices = header
        rows = rows[row_index + 1 :]
    table: dict[str, list[str]] = {}
    for row in rows:
        if len(row) > max(name_index, *value_indices) and row[name_index]:
            values = [row[index] for index in value_indices]
            if table.setdefault(row[name_index], values) != values:
                raise InputError(f"'{row[name_index]}' has two rows that differ. Keep one.")
    return table


def _read_rows(source: Any) -> list[list[str]]:
    """Return the cells of `source` as text, with any header. Names such as 010 or NA must stay as they were typed."""
    if isinstance(source, str | Path):
        return _read_file_rows(Path(source).expanduser())
    if isinstance(source, Mapping | pd.Series):
        return [[str(name), *map(str, pd.Series(value))] for name, value in source.items()]
    if not isinstance(source, pd.DataFrame):
        raise InputError(f"expected a file, a DataFrame or a mapping, but got the type {type(source).__name__}.")
    if not pd.api.types.is_integer_dtype(source.index):
        source = source.reset_index()
    return [list(map(str, source.columns)), *source.astype(object).fillna("").map(str).to_numpy().tolist()]


def _read_file_rows(path: Path) -> list[list[str]]:
    """Return the cells of a workbook or a text file. Text is Unicode, as gms-hpc writes it, whatever the data's is."""
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return list(split_lines(read_lines(path)).values())
    cells = read_sheet(path, None).cells.map(str)
    return cells.loc[:, (cells != "").any()].to_numpy().tolist()


def _find_header(rows: list[list[str]], header_choices: Sequence[Sequence[str]]) -> tuple[int, int, list[int]] | None:
    """Return the index of the header among `rows`, that of its column of names, and those of its chosen columns."""
    for headers in header_choices:
        for row_index, row in enumerate(rows):
            cells = [cell.casefold() for cell in row]
            if set(headers) <= set(cells):
                value_indices = [cells.index(header) for header in headers]
                name_index = next((cells.index(header) for header in _NAME_HEADERS if header in cells), None)
                if name_index is None:
                    name_index = min(set(range(len(cells) + 1)) - set(value_indices))
                return row_index, name_index, value_indices
    return None
