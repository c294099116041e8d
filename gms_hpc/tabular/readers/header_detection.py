"""Finding the header among the first lines of a text file or a sheet."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from gms_hpc.errors import InputError, format_option
from gms_hpc.tabular.numbers import is_number, is_number_or_missing

_UNIT = re.compile(r"[(\[].*[)\]]|\S{0,3}|\S{1,4}/\S{1,4}|years?|days?|hours?")


class Header(NamedTuple):
    """The column names of a file, and where its data start."""

    # The name of a column that has none is empty.
    names: list[str]
    # The line number, from 1, of the first row of data.
    first_data_line: int
    notes: list[str]

    @classmethod
    def from_unnamed_columns(cls, column_count: int, first_data_line: int) -> Header:
        """Return the result for a file that has no header."""
        note = f"There is no header: the data start on line {first_data_line}."
        return cls([""] * column_count, first_data_line, [note])


def find_text_header(
    rows: dict[int, list[str]], column_count: int, header: bool | None, header_row: int | None
) -> Header:
    """Find the header of `rows`, by line number, that hold only text such as Yes and No.

    Unless the user's options `header` and `header_row` say otherwise, it is the first line with `column_count` cells,
    provided that none of its cells recurs in its column.
    """
    full_rows = {number: row for number, row in rows.items() if len(row) == column_count and all(row[1:])}
    if column_count < 2 or len(full_rows) < 3:
        raise InputError("found no table with two or more columns of numbers.")
    if header_row is not None:
        if header_row not in full_rows:
            raise InputError(
                f"{format_option('header_row', header_row)}: that line does not have {column_count} names."
            )
        return Header(full_rows[header_row], header_row + 1, [])
    first_line, second_line, *later_lines = full_rows
    # The first column may hold the rows' labels.
    cells = pd.DataFrame.from_dict(full_rows, orient="index").iloc[:, 1:].map(str.casefold)
    is_data = cells.apply(lambda column: column.duplicated(keep=False)).any(axis=1)
    if header is False or (header is None and is_data[first_line]):
        return Header.from_unnamed_columns(column_count, first_line)
    has_two_header_candidates = not is_data[second_line] and is_data[later_lines].all()
    has_binary_column = (cells.loc[later_lines].nunique() == 2).any()
    if has_two_header_candidates and has_binary_column:
        raise _build_header_choice_error({number: full_rows[number] for number in (first_line, second_line)})
    return Header(full_rows[first_line], first_line + 1, [])


def _build_header_choice_error(rows: dict[int, list[str]]) -> InputError:
    """Return the error for several `rows`, by line number, that could each be the header."""
    examples = ", ".join(f"{number} (with '{row[-1]:.20}')" for number, row in rows.items())
    return InputError(f"several lines look like a header: {examples}. Choose one with {format_option('header_row')}.")


class HeaderDetector:
    """Finds the header above numeric data.

    `rows` has the cells of the first non-empty lines, by line number. `column_count` and `numeric_indices`, the
    indices of the numeric columns, were inferred from the later ones.
    """

    def __init__(self, rows: dict[int, list[str]], column_count: int, numeric_indices: list[int]) -> None:
        self._line_numbers = list(rows)
        self._rows = list(rows.values())
        self._column_count = column_count
        self._numeric_indices = numeric_indices
        first_cells = [row[0] for row in self._rows if len(row) == column_count and self._is_data(row)]
        has_row_numbers = all(map(str.isdecimal, first_cells)) and len(set(first_cells)) == len(first_cells)
        # R writes no name above its column of row numbers.
        self._min_name_count = len(numeric_indices) - 1 if has_row_numbers else len(numeric_indices)

    def find_header(self, header: bool | None, header_row: int | None) -> Header:
        """Find the header, given the user's options `header` and `header_row`. Lines above it are a title."""
        header_index = None if header_row is None else self._get_row_index(header_row)
        data_index = self._find_first_data_row(0 if header_index is None else header_index + 1)
        if header_index is None and header is not False:
            header_index = self._find_names_above(data_index)
            if header_index is None and (header or self._is_numeric_header(data_index)):
                header_index = data_index
                data_index = self._find_first_data_row(header_index + 1)
        if header_index is None:
            return Header.from_unnamed_columns(self._column_count, self._line_numbers[data_index])
        skipped_lines = ", ".join(map(str, self._line_numbers[header_index + 1 : data_index]))
        notes = [f"Lines without numbers under the header are left out: {skipped_lines}."] if skipped_lines else []
        return Header(self._align_names(header_index), self._line_numbers[data_index], notes)

    def _get_row_index(self, header_row: int) -> int:
        if header_row not in self._line_numbers:
            raise InputError(f"{format_option('header_row', header_row)}: that line is empty, or past the end.")
        return self._line_numbers.index(header_row)

    def _is_data(self, row: list[str]) -> bool:
        """Return whether most of the non-empty cells of `row` in the numeric columns are numbers or missing."""
        padded_row = ["", *row] if len(row) == self._column_count - 1 else row
        cells = [padded_row[index] for index in self._numeric_indices if index < len(padded_row) and padded_row[index]]
        return len(row) > 1 and 2 * sum(map(is_number_or_missing, cells)) > len(cells)

    def _has_enough_names(self, row: list[str]) -> bool:
        name_count = sum(map(bool, row))
        return name_count > max(len(self._numeric_indices) // 2, 1) and len(row) >= self._min_name_count

    def _find_first_data_row(self, start_index: int) -> int:
        for index in range(start_index, len(self._rows)):
            if self._is_data(self._rows[index]):
                return index
        raise InputError("there is a header, but no data." if start_index else "found no row of numbers at the top.")

    def _find_names_above(self, data_index: int) -> int | None:
        """Return the index of the one row above `data_index` that can be the header, or None if none can."""
        rows = self._rows
        candidates = [index for index in range(data_index) if self._has_enough_names(_strip_comment(rows[index]))]
        if not candidates:
            if data_index and sum(map(bool, rows[data_index - 1])) > self._column_count / 2 + 1:
                raise InputError(
                    f"line {self._line_numbers[data_index - 1]} has too few names "
                    f"for a header of {self._column_count} columns."
                )
            return None
        last_index = candidates.pop()
        width = len(rows[last_index])
        alternatives = [index for index in candidates if len(rows[index]) == width and rows[index][0][:1] != "#"]
        if alternatives:
            raise self._build_ambiguity_error([*alternatives, last_index])
        is_adjacent = last_index == data_index - 1
        return last_index if is_adjacent or width >= self._column_count - 1 else None

    def _build_ambiguity_error(self, candidates: list[int]) -> InputError:
        """Return the error for several rows, at the indices `candidates`, that could each be the header."""
        if len(candidates) == 2 and all(map(_UNIT.fullmatch, self._rows[candidates[1]])):
            names_line, units_line = (self._line_numbers[index] for index in candidates)
            return InputError(
                f"line {units_line} looks like a row of units. If line {names_line} is the header, "
                f"add {format_option('header_row', names_line)}."
            )
        return _build_header_choice_error({self._line_numbers[index]: self._rows[index] for index in candidates[-4:]})

    def _is_numeric_header(self, row_index: int) -> bool:
        """Return whether the numbers at `row_index` are names, such as pandas' 0, 1, 2 or consecutive years.

        Raise InputError if they could be either names or data.
        """
        row = self._rows[row_index]
        if len(row) == self._column_count - 1:
            return True
        has_corner_label = self._numeric_indices[:1] == [0] and not is_number(row[0])
        column_indices = self._numeric_indices[1:] if has_corner_label else self._numeric_indices
        cells = pd.DataFrame(self._rows[row_index:]).reindex(columns=column_indices)
        values = cells.map(lambda cell: str(cell).replace(",", ".")).apply(pd.to_numeric, errors="coerce")
        first, rest = values.iloc[0], values.iloc[1:]
        if len(first) < 2 or first.isna().any():
            return False
        steps = set(np.diff(first).round(9))
        is_only_integer_row = (first % 1 == 0).all() and (rest % 1 == 0).mean(axis=None) < 0.1
        if steps == {1} and (is_only_integer_row or has_corner_label or not row[0]):
            return True
        is_evenly_spaced = len(steps) == 1 and steps != {0} and len(first) > 2
        is_outlying = len(rest) >= 20 and ((first < rest.min()) | (first > rest.max())).mean() > 0.75
        if is_only_integer_row or is_evenly_spaced or is_outlying:
            raise InputError(
                f"line {self._line_numbers[row_index]} could be a header or data. "
                f"Say which, with {format_option('header', True)} or {format_option('header', False)}."
            )
        return False

    def _align_names(self, header_index: int) -> list[str]:
        """Return one name for each column, from the row at `header_index`."""
        names = _strip_comment(self._rows[header_index])
        while len(names) > self._column_count and not names[-1]:
            names = names[:-1]
        if len(names) == self._column_count - 1:  # Either the rows start with a label, or they end in a separator.
            is_last_column_numeric = self._column_count - 1 in self._numeric_indices
            names = ["", *names] if is_last_column_numeric else [*names, ""]
        if len(names) != self._column_count:
            raise InputError(
                f"the header on line {self._line_numbers[header_index]} has {len(names)} names, "
                f"but the rows have {self._column_count} values."
            )
        return names


def _strip_comment(row: list[str]) -> list[str]:
    """Return `row` without the # that numpy.savetxt puts before a header."""
    if row[0] == "#" and len(row) > 1:
        return row[1:]
    return [row[0].lstrip("# "), *row[1:]]
