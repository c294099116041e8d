"""Reading workbooks, Parquet and the files of statistics packages, with the metadata of their columns."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gms_hpc.errors import InputError, build_unknown_name_error, format_option

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
# The package extra and the library that each suffix needs.
_OPTIONAL_DEPENDENCIES = {
    ".sav": ("spss", "pyreadstat"),
    ".zsav": ("spss", "pyreadstat"),
    ".parquet": ("parquet", "pyarrow"),
    ".xls": ("xls", "xlrd"),
}
_ZIP_SIGNATURE = b"PK"

# Why a cell cannot be used, by its line number from 1 and its column index from 0.
type CellErrors = dict[tuple[int, int], str]


class Sheet(NamedTuple):
    """One sheet of a workbook, with its cells as objects."""

    cells: pd.DataFrame
    # Says which sheet this is, if it was chosen by default from several. Otherwise empty.
    note: str
    cell_errors: CellErrors


@contextlib.contextmanager
def translate_library_errors(path: Path) -> Iterator[None]:
    """Convert the errors of a library that reads `path` to InputError, and suppress its warnings."""
    try:
        path.open("rb").close()
        with warnings.catch_warnings(action="ignore"):  # They are about styles and macros, which hold no data.
            yield
    except InputError:
        raise
    except ImportError as error:
        if path.suffix.lower() not in _OPTIONAL_DEPENDENCIES:
            raise InputError(f"a library for this format is missing or too old: {error}") from None
        extra, library = _OPTIONAL_DEPENDENCIES[path.suffix.lower()]
        raise InputError(f"this format needs the extra '{extra}'. Add it with: pip install {library} -U") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.") from None
    except Exception as error:  # Each library has its own exception types for a damaged file.
        raise InputError(f"cannot be read as a {path.suffix} file: {error}") from None


def _read_spss(path: Path) -> pd.DataFrame:
    frame = pd.read_spss(path, convert_categoricals=False)
    nominal_columns = [name for name, measure in frame.attrs["variable_measure"].items() if measure == "nominal"]
    frame.attrs = {"value_labels": frame.attrs["variable_value_labels"], "nominal_columns": nominal_columns}
    return frame


def _read_stata(path: Path) -> pd.DataFrame:
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        frame = reader.read()
        label_sets = reader.value_labels()
        # pandas' only public mapping from columns to label sets is its categoricals, which reject a repeated label.
        set_names = dict(zip(frame.columns, reader._lbllist, strict=True))
    frame.attrs["value_labels"] = {column: label_sets[name] for column, name in set_names.items() if name in label_sets}
    return frame


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    frame.attrs = {}  # The file's own attributes must not be taken for `ColumnMetadata`.
    return frame


# By suffix. Values with labels keep their numeric codes.
READERS = {".sav": _read_spss, ".zsav": _read_spss, ".dta": _read_stata, ".parquet": _read_parquet}


def read_sheet(path: Path, requested_name: str | None) -> Sheet:
    """Read the sheet `requested_name` of the workbook `path`, or else the first that is neither hidden nor empty."""
    with translate_library_errors(path), _open_workbook(path) as workbook:
        visible_names = _list_visible_sheets(workbook)
        if requested_name is not None and requested_name not in workbook.sheet_names:
            raise build_unknown_name_error("sheet", requested_name, workbook.sheet_names)
        name = requested_name or (visible_names or workbook.sheet_names)[0]
        cells = workbook.parse(name, header=None, dtype=object, na_filter=False)
        _restore_error_cells(workbook, name, cells)
        cell_errors = {} if workbook.engine == "xlrd" else _find_cell_errors(path, workbook.book[name], cells)
    note = ""
    if requested_name is None and len(visible_names) > 1:
        note = f"This is the sheet '{name}'. {format_option('sheet')} chooses among: {', '.join(visible_names)}."
    return Sheet(cells, note, cell_errors)


def _open_workbook(path: Path) -> pd.ExcelFile:
    """Open `path` with an explicit engine, because the callers use the engine's objects."""
    with path.open("rb") as stream:
        is_zip = stream.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
    if path.suffix.lower() == ".xls" and not is_zip:  # Exporters often give an xlsx file the suffix .xls.
        return pd.ExcelFile(path, engine="xlrd")
    # openpyxl does not report merged cells in read-only mode.
    return pd.ExcelFile(path, engine="openpyxl", engine_kwargs={"read_only": False})


def _list_visible_sheets(workbook: pd.ExcelFile) -> list[str]:
    """Return the names of the sheets of `workbook` that are neither hidden nor empty."""
    if workbook.engine == "xlrd":
        return [sheet.name for sheet in workbook.book.sheets() if sheet.nrows and not sheet.visibility]
    visible_sheets = [sheet for sheet in workbook.book.worksheets if sheet.sheet_state == "visible"]
    return [sheet.title for sheet in visible_sheets if any(map(any, sheet.values))]


def _restore_error_cells(workbook: pd.ExcelFile, sheet_name: str, cells: pd.DataFrame) -> None:
    """Restore the text of errors such as #DIV/0! in `cells`. pandas reads them as NaN, like missing values."""
    for row, column in zip(*cells.isna().to_numpy().nonzero(), strict=True):
        if workbook.engine == "xlrd":
            from xlrd import error_text_from_code

            text = error_text_from_code[workbook.book.sheet_by_name(sheet_name).cell_value(row, column)]
        else:
            text = workbook.book[sheet_name].cell(row + 1, column + 1).value
        cells.iat[row, column] = text


def _find_cell_errors(path: Path, sheet: Any, cells: pd.DataFrame) -> CellErrors:
    """Find the `cells` of the openpyxl `sheet` that only look empty: vertically merged ones, and formulas."""
    errors = {
        (area.max_row, area.min_col - 1): f"has merged cells, as in {area.coord}. Unmerge them, and fill every row"
        for area in sheet.merged_cells.ranges
        if area.max_row > area.min_row
    }
    if (cells == "").any(axis=None):
        errors |= _find_unevaluated_formulas(path, sheet)
    return errors


def _find_unevaluated_formulas(path: Path, sheet: Any) -> CellErrors:
    """Find the formulas with no saved value. The openpyxl `sheet` has only values, so `path` is read again."""
    import openpyxl

    errors = {}
    # Given a path, openpyxl rejects the suffix .xls.
    with path.open("rb") as stream, contextlib.closing(openpyxl.load_workbook(stream, read_only=True)) as workbook:
        for cell in itertools.chain.from_iterable(workbook[sheet.title]):
            if cell.data_type != "f":
                continue
            saved_cell = sheet.cell(cell.row, cell.column)
            if saved_cell.value is None and saved_cell.data_type == "n":
                errors[cell.row, cell.column - 1] = (
                    f"has formulas with no saved value, as in {cell.coordinate}. Save it from a spreadsheet"
                )
    return errors
