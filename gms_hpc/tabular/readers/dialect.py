"""Detecting the layout of a text file or a sheet: its separator, its header and its decimal mark."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from gms_hpc.errors import InputError, format_option
from gms_hpc.tabular.numbers import MISSING_TOKENS, is_number
from gms_hpc.tabular.readers.header_detection import Header, HeaderDetector, find_text_header
from gms_hpc.tabular.readers.text_file import SEPARATORS, split_line

SNIFFED_LINE_COUNT = 400
_MAX_SAMPLED_LINES = 100
# A number whose marks could all separate thousands, such as 1.234 or 1,234,567.
_GROUPED_NUMBER = re.compile(r"\D*[1-9]\d{0,2}(?P<mark>[.,])\d{3}(?P<repeated>(?P=mark)\d{3})*\D*")


class Layout(NamedTuple):
    """How to parse a file. The `separator` of a sheet is empty."""

    separator: str
    decimal: str
    header: Header


def sniff_text(lines: dict[int, str], header: bool | None, header_row: int | None, decimal: str | None) -> Layout:
    """Detect the layout of a text file from its first non-empty `lines`, by line number.

    `header`, `header_row` and `decimal` are the options of `read_table`, which override the detection.
    """
    sampled_lines = _sample_below_title(lines.values())
    separator = _detect_separator(sampled_lines)
    sampled_rows = [split_line(line, separator) for line in sampled_lines]
    rows = {number: split_line(line, separator) for number, line in lines.items()}
    column_count = Counter(map(len, sampled_rows)).most_common(1)[0][0]
    if not _compute_numeric_fraction(sampled_rows):
        return Layout(separator, ".", find_text_header(rows, column_count, header, header_row))
    is_lower_triangle = all(len(next_row) == len(row) + 1 for row, next_row in itertools.pairwise(sampled_rows))
    if is_lower_triangle:
        column_count = len(sampled_rows[-1])
    numeric_indices = _find_numeric_columns(sampled_rows, column_count)
    detected = HeaderDetector(rows, column_count, numeric_indices).find_header(header, header_row)
    data_rows = [row for number, row in rows.items() if number >= detected.first_data_line and len(row) == column_count]
    decimal = decimal or _detect_decimal_mark(_collect_columns(data_rows, detected.names, numeric_indices), separator)
    return Layout(separator, decimal, detected)


def sniff_sheet(rows: dict[int, list[Any]], header: bool | None, header_row: int | None, decimal: str | None) -> Layout:
    """Detect the layout of a sheet from its first `rows`, by line number. The options are those of `sniff_text`."""
    text_rows = {number: [str(cell).replace("\n", " ").strip() for cell in row] for number, row in rows.items()}
    text_rows = {number: row for number, row in text_rows.items() if any(row)}
    if not text_rows:
        raise InputError("the sheet is empty.")
    sampled_rows = _sample_below_title(text_rows.values())
    column_count = len(sampled_rows[0])
    if column_count < 2 or not any(is_number(cell) for row in sampled_rows for cell in row):
        return Layout("", ".", find_text_header(text_rows, column_count, header, header_row))
    numeric_indices = _find_numeric_columns(sampled_rows, column_count)
    detected = HeaderDetector(text_rows, column_count, numeric_indices).find_header(header, header_row)
    # Only text cells show the decimal mark. A numeric cell counts as a number without a mark, beside which the scale
    # of "1.234" matters.
    data_rows = [
        [cell.strip() if isinstance(cell, str) else "0" for cell in row]
        for number, row in rows.items()
        if number >= detected.first_data_line
    ]
    decimal = decimal or _detect_decimal_mark(_collect_columns(data_rows, detected.names, numeric_indices), "")
    return Layout("", decimal, detected)


def _sample_below_title[Line](lines: Collection[Line]) -> list[Line]:
    """Return some of the later half of `lines`, which holds no title."""
    return list(lines)[len(lines) // 2 :][:_MAX_SAMPLED_LINES]


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits `lines` into the most numbers. In a tie, prefer one that splits the last."""

    def score_separator(separator: str) -> tuple[float, bool]:
        rows = [split_line(line, separator) for line in lines]
        return _compute_numeric_fraction(rows), len(rows[-1]) > 1

    return max(SEPARATORS, key=score_separator)


def _compute_numeric_fraction(rows: list[list[str]]) -> float:
    """Return the fraction of the non-missing cells of `rows` that are numbers in a row of several cells."""
    number_count = sum(is_number(cell) for row in rows if len(row) > 1 for cell in row)
    cell_count = sum(cell not in MISSING_TOKENS for row in rows for cell in row)
    return number_count / max(cell_count, 1)


def _find_numeric_columns(rows: list[list[str]], column_count: int) -> list[int]:
    """Return the indices of the mostly numeric columns, judged by those `rows` that have `column_count` cells."""
    full_rows = [row for row in rows if len(row) == column_count]
    return [index for index, cells in enumerate(zip(*full_rows, strict=True)) if _is_mostly_numeric(cells)]


def _is_mostly_numeric(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > sum(cell not in MISSING_TOKENS for cell in cells)


def _collect_columns(rows: list[list[str]], names: list[str], indices: list[int]) -> dict[str, list[str]]:
    """Return the cells of the columns at `indices`, by name."""
    return {names[index] or f"V{index + 1}": [row[index] for row in rows] for index in indices}


def _detect_decimal_mark(columns: dict[str, list[str]], separator: str) -> str:
    """Infer the decimal mark from the cells of `columns` that have only one reading, such as 0,5 or 1.234,5."""
    votes: Counter[str] = Counter()
    # An example (column name, cell), by its mark and by whether its column also has numbers without a mark.
    ambiguous_cells: dict[tuple[str, bool], tuple[str, str]] = {}
    for name, cells in columns.items():
        numbers = [cell for cell in cells if is_number(cell)]
        marked_numbers = [cell for cell in numbers if "." in cell or "," in cell]
        has_unmarked = len(marked_numbers) < len(numbers)
        for cell in marked_numbers:
            match = _GROUPED_NUMBER.fullmatch(cell)
            if not match:
                last_mark = max(".,", key=cell.rfind)
                votes[last_mark] += 1
            elif match["repeated"]:  # A repeated mark separates thousands, so the other is the decimal mark.
                votes["," if match["mark"] == "." else "."] += 1
            else:
                ambiguous_cells[match["mark"], has_unmarked] = name, cell
    if votes:
        return votes.most_common(1)[0][0]
    for (mark, has_unmarked), (name, cell) in ambiguous_cells.items():
        # If every number of a column has the mark, the two readings differ only in scale, which changes no result.
        if has_unmarked and (mark, separator) != (".", ","):
            raise InputError(
                f"in column '{name}', the '{mark}' of {cell} could mark decimals or thousands. "
                f"Give the decimal mark, with {format_option('decimal', '.')} or {format_option('decimal', ',')}"
            )
    return next((mark for mark, _ in ambiguous_cells), ".")
