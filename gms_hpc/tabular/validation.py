"""The checks that reject a dataset, each with a message that names the cause and the remedy."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Bools
from gms_hpc.errors import InputError, format_option
from gms_hpc.tabular.column_inference import find_increasing_columns, find_missing_codes
from gms_hpc.tabular.dataset import MAX_VARIABLES, Dataset, quote_names
from gms_hpc.tabular.design_matrix import is_categorical
from gms_hpc.tabular.options import DatasetOptions, format_repeatable_option

MAX_ROWS = 10_000_000
_MAX_REPORTED_CELLS = 6
_MAX_SUGGESTED_DROPS = 12


def format_row_location(frame: pd.DataFrame | pd.Series, row_index: Any) -> str:
    """Return where the user finds the row at position `row_index` of `frame`, such as "line 7" or "row 5"."""
    unit = frame.index.name if frame.index.name in ("line", "column") else "row"
    return f"{unit} {frame.index[row_index]}"


def check_shape(frame: pd.DataFrame) -> None:
    """Raise InputError if `frame` has too few or too many rows or columns. A 2 × 2 frame may be a matrix."""
    row_count, column_count = frame.shape
    if (3 <= row_count <= MAX_ROWS and 2 <= column_count <= MAX_VARIABLES) or frame.shape == (2, 2):
        return
    message = (
        f"there are {row_count:,} usable rows and {column_count:,} columns. A dataset needs 3 to {MAX_ROWS:,} rows "
        f"(observations) and 2 to {MAX_VARIABLES:,} columns (variables)."
    )
    if column_count > MAX_VARIABLES >= row_count:
        message += f" If the variables are in rows, add {format_option('transpose', True)}."
    raise InputError(message)


def build_non_numeric_error(labels: pd.DataFrame, variables: pd.DataFrame) -> InputError:
    """Return the error for data with several columns of `labels` and fewer than two numeric `variables`."""
    edge_list_hint = f"If this is an edge list, give it to power with {format_option('model')}."
    keys = [name for name, column in labels.items() if column.nunique() <= len(column) / 2]
    if variables.shape[1] and len(keys) > 1 and not labels.duplicated(keys).any():
        return InputError(
            f"the data are in long format, with a row for each {' and '.join(map(repr, keys))}. Reshape them so that "
            f"each variable has a column, as pandas' pivot or R's pivot_wider do. {edge_list_hint}"
        )
    return InputError(
        f"the columns hold text, such as '{labels.iloc[0, -1]!s:.20}': code the answers as numbers, in their order. "
        + edge_list_hint
    )


def check_no_id_column(dataset: Dataset, options: DatasetOptions) -> None:
    """Raise InputError if one variable of `dataset` increases like an id, unless `options.keep` names it."""
    names = [dataset.names[index] for index in find_increasing_columns(dataset.values)]
    names = [name for name in names if name not in options.keep]
    if len(names) == 1:  # Several are running totals, which the tests treat as serially dependent rows.
        raise InputError(
            f"'{names[0]}' holds integers that increase in every row, as an id does. Leave it out with "
            f"{format_option('drop', names[0])}, or declare it as data with {format_option('keep', ['*', names[0]])}."
        )


def check_covariates(covariates: pd.DataFrame, options: DatasetOptions) -> None:
    """Raise InputError if a continuous column of `covariates` seems to hold a missing-value code."""
    if options.is_code_detection_disabled or covariates.empty:
        return
    numeric = covariates.select_dtypes("number")
    # In a categorical covariate, a code is only one more category.
    continuous = numeric.loc[:, [not is_categorical(column) for _, column in numeric.items()]]
    for code, indices in find_missing_codes(continuous.to_numpy(float, na_value=np.nan).T).items():
        names = continuous.columns[indices]
        problem = _describe_missing_code(code, quote_names(names))
        raise InputError(f"{problem}. {_advise_declaring_codes(_list_declarations(code, names))}")


@dataclass
class _ProblemReport:
    """The problems of a dataset, as clauses, and their remedies, as sentences."""

    problems: list[str] = field(default_factory=list)
    remedies: list[str] = field(default_factory=list)


def check_columns(
    dataset: Dataset,
    frame: pd.DataFrame,
    parse_errors: dict[Any, str],
    design_missing_masks: dict[Any, Bools],
    options: DatasetOptions,
) -> None:
    """Raise one InputError for all invalid columns, with options that together resolve every problem.

    Parameters
    ----------
    dataset
        The variables to check.
    frame
        The same variables as they were read, whose index locates a row for the user.
    parse_errors
        For each column with a cell that is not a finite number, a description of that cell.
    design_missing_masks
        For each group, cluster or covariate column with empty cells, the mask of those rows.
    options
        Its `na` and `missing` say which missing values are accepted.
    """
    report = _ProblemReport()
    usable_mask = _report_unusable_columns(report, dataset, parse_errors)
    codes = {} if options.is_code_detection_disabled else _report_missing_codes(report, dataset, usable_mask)
    if options.missing == "refuse":
        _report_missing_values(report, dataset, frame, usable_mask, codes)
        _report_missing_design_values(report, frame, design_missing_masks)
    if report.problems:
        raise InputError(f"{'; '.join(report.problems)}. {' '.join(report.remedies)}")


def _report_unusable_columns(report: _ProblemReport, dataset: Dataset, parse_errors: dict[Any, str]) -> Bools:
    """Add the non-numeric, empty and constant variables to `report`. Return the mask of the others."""
    report.problems += list(parse_errors.values())[:_MAX_REPORTED_CELLS]
    usable_mask = np.array([name not in parse_errors for name in dataset.names])
    minima = np.fmin.reduce(dataset.values, axis=1)
    maxima = np.fmax.reduce(dataset.values, axis=1)
    empty_mask = np.isnan(minima) & usable_mask
    constant_mask = (minima == maxima) & usable_mask
    if empty_mask.any():
        report.problems.append(f"{dataset.format_names(empty_mask)} has no values")
    if constant_mask.any():
        report.problems.append(f"{dataset.format_names(constant_mask)} never varies")
    usable_mask &= ~(empty_mask | constant_mask)
    if not usable_mask.all():
        unusable_names = [dataset.names[index] for index in np.flatnonzero(~usable_mask)[:_MAX_SUGGESTED_DROPS]]
        report.remedies.append(
            f"Correct that, or add {format_repeatable_option('drop', unusable_names)}, "
            f"or choose the columns with {format_option('keep', 'PATTERN')}."
        )
    if parse_errors:
        report.remedies.append(f"If a cell means 'missing', declare it with {format_option('na')}.")
    return usable_mask


def _report_missing_codes(report: _ProblemReport, dataset: Dataset, usable_mask: Bools) -> dict[float, list[int]]:
    """Add the suspected codes in the variables of `usable_mask` to `report`, and return each one's variables."""
    codes, declarations = {}, []
    for code, indices in find_missing_codes(dataset.values).items():
        if usable_mask[indices].any():
            codes[code] = indices
            report.problems.append(_describe_missing_code(code, dataset.format_names(np.array(indices))))
            declarations += _list_declarations(code, [dataset.names[index] for index in indices])
    if codes:
        report.remedies.append(_advise_declaring_codes(declarations))
    return codes


def _list_declarations(code: float, names: Iterable[Any]) -> list[Any]:
    """Return the values of the option `na` for `code` in the columns `names`. Zero is a real value in many others."""
    if code == 0:
        return [f"{name}=0" for name in names]
    return [int(code) if code.is_integer() else code]


def _describe_missing_code(code: float, quoted_names: str) -> str:
    return f"{code:g} in {quoted_names} looks like a code for a missing value"


def _advise_declaring_codes(declarations: list[Any]) -> str:
    return f"Add {format_repeatable_option('na', declarations)} if so, and {format_option('na', 'none')} if not."


def _report_missing_values(
    report: _ProblemReport, dataset: Dataset, frame: pd.DataFrame, usable_mask: Bools, codes: dict[float, list[int]]
) -> None:
    """Add the missing values in the variables of `usable_mask` to `report`. The suspected `codes` count as missing."""
    missing_mask = np.isnan(dataset.values)
    for code, indices in codes.items():
        missing_mask[indices] |= dataset.values[indices] == code
    missing_mask &= usable_mask[:, None]
    if not missing_mask.any():
        return
    incomplete_mask = missing_mask.any(axis=0)
    first_index = incomplete_mask.argmax()
    location = format_row_location(frame, first_index)
    if np.isnan(dataset.values[:, first_index:]).all():
        report.problems.append(f"no variable has a value from {location} to the end of the table")
        report.remedies.append("If that is a footnote, remove it.")
    elif not codes:
        names = dataset.format_names(missing_mask.any(axis=1))
        report.problems.append(f"values are missing from {names}, first on {location}")
    report.remedies.append(_advise_handling_incomplete_rows(incomplete_mask, int(usable_mask.sum())))


def _advise_handling_incomplete_rows(incomplete_mask: Bools, variable_count: int) -> str:
    """Suggest imputation, and also dropping if that leaves enough rows for `variable_count` variables."""
    incomplete_count = np.count_nonzero(incomplete_mask)
    advice = f"Use the {incomplete_count:,} incomplete rows with {format_option('missing', 'impute')}"
    if len(incomplete_mask) - incomplete_count > variable_count + 2:
        advice += f", or leave them out with {format_option('missing', 'drop')}"
    return f"{advice}."


def _report_missing_design_values(report: _ProblemReport, frame: pd.DataFrame, masks: dict[Any, Bools]) -> None:
    """Add the first empty cell of each group, cluster or covariate column in `masks` to `report`."""
    for name, mask in masks.items():
        report.problems.append(f"'{name}' is empty on {format_row_location(frame, mask.argmax())}")
    if masks:
        report.remedies.append(
            f"With {format_option('missing', 'drop')} or {format_option('missing', 'impute')}, "
            "rows with no group, cluster or covariate are left out."
        )
