"""Reading a data file as R, pandas, a spreadsheet or a statistics package saved it. pandas does the parsing."""

import functools
import re
import warnings
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TextIO

import pandas as pd

from gms_hpc.errors import InputError, format_option, prefix_input_errors
from gms_hpc.tabular.numbers import MISSING_TOKENS, parse_number
from gms_hpc.tabular.readers.binary_formats import (
    READERS,
    WORKBOOK_SUFFIXES,
    Sheet,
    read_sheet,
    translate_library_errors,
)
from gms_hpc.tabular.readers.dialect import SNIFFED_LINE_COUNT, Layout, sniff_sheet, sniff_text
from gms_hpc.tabular.readers.text_file import open_text, read_nonempty_lines


def read_table(
    path: str | PathLike[str],
    *,
    header: bool | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read delimited text or a file of Excel, SPSS, Stata or Parquet. Find a table's title and header.

    Parameters
    ----------
    path
        The file.
    header, header_row, decimal
        Whether there is a header, its line from 1, and "." or ",". They are needed only where the file is ambiguous.
    sheet
        The name of a workbook's sheet. By default the first that is not hidden.
    encoding
        The encoding of a text file that is not Unicode.

    Returns
    -------
    pandas.DataFrame
        Text and sheets are indexed by line number. A column with no name is called V1, V2, ... by its position.

    Examples
    --------
    >>> gms_hpc.read_table("data.csv").shape
    (300, 8)
    """
    expanded_path = Path(path).expanduser()
    suffix = expanded_path.suffix.lower()
    with prefix_input_errors(f"{path}: "):
        if suffix == ".h5":
            raise InputError("an HDF5 file is not a data file. For a study's results, use summarize.")
        if header is False and header_row is not None:
            raise InputError(
                f"{format_option('header', False)} contradicts {format_option('header_row', header_row)}. "
                "Give only one of them."
            )
        if suffix in READERS:
            with translate_library_errors(expanded_path):
                frame = READERS[suffix](expanded_path)
            return frame if any(frame.index.names) else frame.set_axis(range(1, len(frame) + 1))
        if suffix in WORKBOOK_SUFFIXES:
            sheet_name = None if sheet is None else str(sheet)
            return _parse_sheet(read_sheet(expanded_path, sheet_name), header, header_row, decimal)
        if sheet is not None:
            raise InputError(f"{format_option('sheet', sheet)} is for Excel workbooks, and this is not one. Remove it.")
        with open_text(expanded_path, encoding, has_encoding_option=True) as stream:
            return _parse_text(stream, header, header_row, decimal)


def list_unused_options(data: object, option_names: Collection[str]) -> list[str]:
    """Return those `option_names` of `read_table` that do not apply to `data`, a path or an array in memory."""
    if not isinstance(data, str | PathLike):
        return list(option_names)
    suffix = Path(data).suffix.lower()
    if suffix in READERS:
        return list(option_names)
    return ["encoding"] if suffix in WORKBOOK_SUFFIXES and "encoding" in option_names else []


def _parse_sheet(sheet: Sheet, header: bool | None, header_row: int | None, decimal: str | None) -> pd.DataFrame:
    """Return the data of `sheet`. Numeric cells keep their values, and only text cells are parsed."""
    first_rows = sheet.cells[: SNIFFED_LINE_COUNT + (header_row or 0)].to_numpy().tolist()
    try:
        layout = sniff_sheet(dict(enumerate(first_rows, 1)), header, header_row, decimal)
    except InputError as error:
        raise InputError(f"{error} {sheet.note}".rstrip()) from None
    if sheet.note:
        layout.header.notes.append(sheet.note)
    first_data_line = layout.header.first_data_line
    column_errors: dict[int, str] = {}
    for (line_number, column_index), message in sheet.cell_errors.items():
        if line_number >= first_data_line:
            column_errors.setdefault(column_index, message)
    return _finalize_frame(sheet.cells[first_data_line - 1 :].infer_objects(), layout, column_errors)


def _parse_text(stream: TextIO, header: bool | None, header_row: int | None, decimal: str | None) -> pd.DataFrame:
    """Detect the layout of the delimited text in `stream`, and return its data."""
    first_lines = read_nonempty_lines(stream, SNIFFED_LINE_COUNT + (header_row or 0))
    layout = sniff_text(first_lines, header, header_row, decimal)
    stream.seek(0)
    return _finalize_frame(_read_delimited_cells(stream, layout), layout, {})


def _read_delimited_cells(stream: TextIO, layout: Layout) -> pd.DataFrame:
    """Return a row for each line of `stream` from the first data line on, with numbered columns."""
    column_count = len(layout.header.names)
    first_data_line = layout.header.first_data_line
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                # If the separator is a comma too, numbers with decimal commas are quoted, and are read as text.
                decimal=layout.decimal if layout.decimal != layout.separator else "\0",
                names=range(column_count),
                skiprows=first_data_line - 1,
                skip_blank_lines=False,
                skipinitialspace=True,
                na_values=MISSING_TOKENS,
                keep_default_na=False,
            )
    except pd.errors.ParserError as error:
        if match := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise InputError(f"line {match[1]} has {match[2]} values, where the table has {column_count}.") from None
        raise InputError("a quotation mark is not closed.") from None
    if not frame.index.equals(pd.RangeIndex(len(frame))):  # pandas takes a first row's extra values for an index.
        raise InputError(f"line {first_data_line} has more values than the table's {column_count}.")
    return frame


def _finalize_frame(frame: pd.DataFrame, layout: Layout, column_errors: dict[int, str]) -> pd.DataFrame:
    """Parse the formatted numbers of `frame`, drop empty rows and empty unnamed columns, and label both axes.

    The notes of `layout`, and `column_errors` (by column index), go into `attrs` for `ColumnMetadata`.
    """
    header = layout.header
    for index in frame.select_dtypes(exclude=["number", "bool"]):
        frame[index] = _parse_formatted_numbers(frame[index], layout.decimal)
    frame.index = pd.RangeIndex(header.first_data_line, header.first_data_line + len(frame), name="line")
    nonempty_mask = frame.notna().any(axis=1)
    if not nonempty_mask.all():
        frame = frame[nonempty_mask]
    indices = [index for index, name in enumerate(header.names) if name or frame[index].notna().any()]
    if not indices:
        raise InputError("the table has no values: every cell is missing.")
    names = [header.names[index] or f"V{position}" for position, index in enumerate(indices, 1)]
    if indices[0] == 0 and not header.names[0] and any(header.names):
        names[0] = ""  # The row labels of R and pandas.
    if len(indices) < frame.shape[1]:
        frame = frame[indices]
    frame = frame.set_axis(names, axis=1)
    frame.attrs["notes"] = header.notes
    frame.attrs["column_errors"] = {
        name: column_errors[index] for index, name in zip(indices, names, strict=True) if index in column_errors
    }
    return frame


def _parse_formatted_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """Convert the text cells of `column` that are numbers or missing. Any other cell is unchanged."""

    @functools.lru_cache(4096, typed=True)
    def parse_cell(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        text = cell.strip()
        if text in MISSING_TOKENS:
            return float("nan")
        number = parse_number(text, decimal)
        return cell if number is None else number

    return column.astype(object).map(parse_cell)
