"""Heuristics for the columns and rows that are not data: labels, dates, ids, totals and missing-value codes."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.tabular.numbers import is_quantity

_LABEL_NAME = re.compile(
    r"|unnamed: 0|\.\.\.1|#|№|n[or]\.?|index|row(\W?names?)?|obs|case"
    r"|(student|pupil|record|customer|employee|user)(\W?no\.?)?|code",
    re.I,
)
_ID_NAME = re.compile(r"(.*[\W_])?id|.*(?-i:[a-z]I[dD])", re.I)
_GROUP_NAME = re.compile(
    _ID_NAME.pattern + r"|(subject|participant|person|patient|respondent|batch)[\W_]?(id|no\.?|number)?",
    re.I,
)
_TIME_NAME = re.compile(r"(.*[\W_])?(date|datetime|timestamp)|t|time|day|week|month|year|period|datum|дата|год", re.I)
_SUMMARY_LABEL = re.compile(
    r"(grand )?totals?|sum|mean|average|median|minimum|maximum|std|st\.? ?dev\.?|(?-i:sd)|standard deviation"
    r"|moyenne|somme|summe|итого|всего|среднее",
    re.I,
)
_MAX_SUMMARY_ROWS = 6
# Fewer rows than this can increase, or be consecutive, by chance.
_MIN_ID_ROWS = 10

_CODE_MAGNITUDES = (
    *(nines - offset for nines in (9, 99, 999, 9999, 99999, 999999) for offset in (0, 1, 2)),
    *(77, 88, 777, 888),
    *(99.9, 99.99, 999.9, 999.99, 9999.9),
)
_CONVENTIONAL_CODES = {-1, *_CODE_MAGNITUDES, *(-magnitude for magnitude in _CODE_MAGNITUDES)}
_MAX_CODES_PER_TAIL = 4
# Zero is suspected only in a column with this many other values, in at most this fraction of its rows, and this many
# standard deviations below its median.
_MIN_MEASURED_VALUE_COUNT, _MAX_ZERO_FRACTION, _MIN_ZERO_DISTANCE = 15, 0.2, 3.5
_NORMAL_QUARTILE = 0.6745


def find_label_columns(frame: pd.DataFrame, include_numeric: bool) -> list[Any]:
    """Return the names of the columns of `frame` that hold text or dates.

    With `include_numeric`, also return the numeric columns that hold ids, times or row numbers.
    """
    label_columns: list[Any] = []
    permutation_columns: list[Any] = []
    for index, (name, column) in enumerate(frame.items()):
        if column.dtype.kind not in "iuf":
            if _is_text_or_date(column, is_first=index == 0):
                label_columns.append(name)
        elif include_numeric and len(column):
            values = column.to_numpy(float, na_value=np.nan)
            values = values[~np.isnan(values)]
            if name == "" or _is_time(name, values) or _is_id(name, values):
                label_columns.append(name)
            elif _is_permuted_range(values):
                if _is_increasing(values):
                    label_columns.append(name)
                else:
                    permutation_columns.append(name)
    if len(permutation_columns) == 1:  # One is a shuffled row number, but several are ranks.
        label_columns += permutation_columns
    return label_columns


def find_increasing_columns(values: Floats) -> Ints:
    """Return the indices of the variables in `values` (variable, observation) that are strictly increasing integers.

    Such a variable is a non-consecutive id, a running total or a sort key.
    """
    starts_increasing = (np.diff(values[:, :_MIN_ID_ROWS]) > 0).all(axis=1)
    candidates = np.flatnonzero(starts_increasing & (values.shape[1] >= _MIN_ID_ROWS))
    return candidates[[_is_integer_valued(values[index]) and _is_increasing(values[index]) for index in candidates]]


def is_group_name(name: Any) -> bool:
    """Return whether the column name `name` is a conventional one for the ids of subjects or batches."""
    return bool(_GROUP_NAME.fullmatch(str(name)))


def is_grouping(codes: Ints) -> bool:
    """Return whether `codes`, with −1 for an empty cell, mark several groups of at least two rows on average."""
    return 1 < len(np.unique(codes[codes >= 0])) <= len(codes) / 2


def is_binary_text(name: Any, column: pd.Series) -> bool:
    """Return whether `column` holds two words, such as Yes and No, and not ids, row labels or malformed numbers."""
    words = {str(cell).strip().casefold() for cell in column.dropna().unique()[:100]}
    is_label = name == "" or _ID_NAME.fullmatch(str(name)) or column.count() < 4
    return len(words) == 2 and not is_label and not any(map(is_quantity, words))


def _is_text_or_date(column: pd.Series, is_first: bool) -> bool:
    """Return whether `column` holds names, dates or free text, and not malformed numbers such as "12 kg"."""
    if column.dtype.kind != "O" or column.isna().all():
        return column.dtype.kind == "M"
    distinct_cells = pd.Series(column.dropna().astype(str).unique())
    if is_group_name(column.name):
        return True
    if _LABEL_NAME.fullmatch(str(column.name)) and len(distinct_cells) == column.count():
        return True
    is_unique = len(distinct_cells) == len(column)
    if is_first and is_unique and distinct_cells.str.fullmatch(r"\w*[^\W\d]\w*").all():  # Alphanumeric ids.
        return True
    return not any(map(is_quantity, distinct_cells))


def _is_increasing(values: Floats) -> bool:
    return bool((np.diff(values) > 0).all())


def _is_integer_valued(values: Floats) -> bool:
    """Return whether `values` is not empty and holds only integers. The first values rule most columns out."""
    head = values[:100]
    return len(values) > 0 and bool((np.trunc(head) == head).all() and (np.trunc(values) == values).all())


def _are_distinct_integers(values: Floats) -> bool:
    return _is_integer_valued(values) and len(np.unique(values)) == len(values)


def _is_id(name: Any, values: Floats) -> bool:
    """Return whether both the `name` and the `values` of a numeric column are those of an id."""
    if is_group_name(name):
        is_indicator = len(np.unique(values)) <= 2 and not _ID_NAME.fullmatch(str(name))  # `patient` may be 0 or 1.
        return _is_integer_valued(values) and not is_indicator
    return bool(_LABEL_NAME.fullmatch(str(name))) and _are_distinct_integers(values)


def _is_permuted_range(values: Floats) -> bool:
    """Return whether `values` holds consecutive integers, in any order."""
    spans_range = len(values) >= _MIN_ID_ROWS and np.ptp(values) == len(values) - 1
    return bool(spans_range) and _are_distinct_integers(values)


def _is_time(name: Any, values: Floats) -> bool:
    """Return whether `values` are dates such as 20210104, or are strictly monotonic under the `name` of a time."""
    if _is_integer_valued(values) and values.min() >= 19000101 and values.max() <= 21001231:
        texts = np.unique(values).astype(int).astype(str)
        return bool(pd.to_datetime(texts, format="%Y%m%d", errors="coerce").notna().all())
    if not _TIME_NAME.fullmatch(str(name)):
        return False
    steps = np.diff(values)
    return len(steps) > 1 and bool((steps > 0).all() or (steps < 0).all())


def find_summary_row(frame: pd.DataFrame, values: Floats) -> int | None:
    """Return the index of the first trailing row of totals or means, or None if there is none.

    Such rows are recognized by a label in `frame`, or by `values` (variable, observation).
    """
    with np.errstate(all="ignore"):
        for _, column in frame.select_dtypes(exclude=["number", "bool"]).items():
            row_index = _find_summary_label(column, values)
            if row_index is not None:
                return row_index
        return values.shape[1] - 1 if _ends_with_totals(values) else None


def _find_summary_label(column: pd.Series, values: Floats) -> int | None:
    """Return the index of the first of the trailing cells of `column` that are labels such as "Total"."""
    last_cells = column.iloc[::-1].iloc[:_MAX_SUMMARY_ROWS]
    label_count = _count_leading_true([bool(_SUMMARY_LABEL.fullmatch(str(cell).strip(": "))) for cell in last_cells])
    if not label_count:
        return None
    row_index = len(column) - label_count
    # "average" can also be one of a few categories, such as good, average and poor.
    is_category = column[:row_index].nunique() <= row_index / 2 and column.iloc[row_index].lower() == "average"
    distances = np.abs(values[:, row_index] - values[:, :row_index].mean(axis=1))
    is_mean = (distances < 0.05 * values.std(axis=1)).all()
    return row_index if is_mean or not is_category else None


def _ends_with_totals(values: Floats) -> bool:
    """Return whether the last observation of `values` (variable, observation) is the sum of the others."""
    others = values[:, :-1]
    last = values[:, -1]
    if others.shape[1] <= 5 or not np.allclose(others.sum(axis=1), last, rtol=1e-3, atol=0):
        return False
    # The other values of a centered column also sum to the magnitude of its last, but then that is no outlier.
    return bool((np.abs(last) > np.abs(others).max(axis=1)).any())


def _count_leading_true(flags: list[bool]) -> int:
    return [*flags, False].index(False)


def find_missing_codes(values: Floats) -> dict[float, list[int]]:
    """Find conventional missing-value codes, such as 999 or −9, that are outliers in `values` (variable, observation).

    Return the indices of the affected variables, by code.
    """
    indices_by_code: dict[float, list[int]] = {}
    for index, column in enumerate(values):
        extremes = {np.fmax.reduce(column), np.fmin.reduce(column)}
        if 0 in extremes and _has_isolated_zeros(column[~np.isnan(column)]):
            indices_by_code.setdefault(0.0, []).append(index)
        if not extremes & _CONVENTIONAL_CODES:
            continue
        ascending = np.unique(column[~np.isnan(column)])
        for code in _find_trailing_codes(ascending) + _find_trailing_codes(ascending[::-1]):
            indices_by_code.setdefault(code, []).append(index)
    # A count can reach 9, or a difference −1, once by chance.
    return {
        code: indices
        for code, indices in indices_by_code.items()
        if abs(code) > 90 or np.count_nonzero(values[indices] == code) > 2
    }


def _has_isolated_zeros(column: Floats) -> bool:
    """Return whether a few zeros stand far below the other values of `column`, as in a measurement that cannot be 0.

    The other values of counts and of zero-inflated columns come close to zero, or are spread as widely as their mean.
    """
    others = column[column != 0]
    if len(others) < (1 - _MAX_ZERO_FRACTION) * len(column) or len(np.unique(others)) < _MIN_MEASURED_VALUE_COUNT:
        return False
    lower_quartile, median = np.quantile(others, [0.25, 0.5])
    lower_deviation = (median - lower_quartile) / _NORMAL_QUARTILE
    return bool(
        others.min() > lower_deviation
        and median > _MIN_ZERO_DISTANCE * lower_deviation
        and others.min() > 3 * np.diff(np.unique(others)).min()
    )


def _find_trailing_codes(sorted_values: Floats) -> list[float]:
    """Return the shortest run of conventional codes that ends the distinct `sorted_values`, far from the others."""
    last_values = sorted_values[::-1][:_MAX_CODES_PER_TAIL]
    candidate_count = _count_leading_true([value in _CONVENTIONAL_CODES for value in last_values])
    for code_count in range(1, candidate_count + 1):
        other_values = sorted_values[:-code_count]
        if len(other_values) > 1 and _is_outlying_code(sorted_values[-code_count], other_values):
            return sorted_values[-code_count:].tolist()
    return []


def _is_outlying_code(code: float, other_values: Floats) -> bool:
    """Return whether `code` is implausible beside the sorted `other_values`, whose last is the nearest to it."""
    if code < 0 <= other_values.min() and other_values.max() >= 4 and _is_integer_valued(other_values):
        return True
    is_distant = abs(code - other_values[-1]) >= 0.9 * np.ptp(other_values)
    return bool(is_distant) and code not in (-1, 7, 8, -7, -8)
