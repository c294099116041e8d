"""Choosing the columns of a DataFrame that become variables."""

import fnmatch
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Ints
from gms_hpc.errors import InputError, build_unknown_name_error, format_option
from gms_hpc.tabular.column_inference import find_label_columns, is_binary_text, is_grouping
from gms_hpc.tabular.column_metadata import ColumnMetadata
from gms_hpc.tabular.dataset import quote_names
from gms_hpc.tabular.design_matrix import encode_groups
from gms_hpc.tabular.numbers import is_number, parse_standalone_number
from gms_hpc.tabular.options import DatasetOptions
from gms_hpc.tabular.validation import build_non_numeric_error, check_shape


class VariableSelection(NamedTuple):
    """The columns that become variables, with the `groupings` and `notes` of their `Dataset`."""

    variables: pd.DataFrame
    groupings: dict[Any, Ints]
    notes: list[str]


def select_variables(
    frame: pd.DataFrame, metadata: ColumnMetadata, options: DatasetOptions, has_names: bool
) -> VariableSelection:
    """Select the columns of `frame` that `options` request and that are not labels, and encode binary text.

    `has_names` is false for an array, whose numeric columns are never taken for labels.
    """
    _check_code_columns(frame, metadata, options.na)
    columns = mask_missing_codes(_filter_columns(frame, options), options.na)
    metadata.check_usable([*columns.columns, *options.cluster, *options.adjust])
    check_shape(columns)
    columns, notes = _encode_binary_text(columns)

    label_names = _find_unrequested_labels(columns, metadata, options, has_names)
    grouping_names = [name for name in label_names if is_grouping(pd.factorize(columns[name])[0])]
    groupings = {name: encode_groups(columns[name]) for name in grouping_names}
    if label_names:
        quoted_names = quote_names(str(name) or "the first column" for name in label_names)
        notes.append(f"Left out as row labels or text: {quoted_names}.")

    variables = columns.drop(columns=label_names) if label_names else columns
    if variables.shape[1] < 2 <= len(label_names):
        raise build_non_numeric_error(frame[label_names], variables)
    check_shape(variables)
    if not options.is_code_detection_disabled:
        metadata.check_nonresponse_labels(variables)
    return VariableSelection(variables, groupings, notes)


def mask_missing_codes(frame: pd.DataFrame, codes: Sequence[Any]) -> pd.DataFrame:
    """Return `frame` with NaN in each cell that equals one of `codes`, as text or as a number.

    A code of the form COLUMN=CODE applies to that column alone.
    """
    texts_by_column: dict[str, list[str]] = defaultdict(list)
    column_names = set(map(str, frame.columns))
    for code in codes:
        name, _, text = str(code).rpartition("=")
        if name and name in column_names:
            texts_by_column[name].append(text.strip())
        elif str(code).lower() != "none":
            texts_by_column[""].append(str(code).strip())
    for name, texts in texts_by_column.items():
        numbers = [number for number in map(parse_standalone_number, texts) if number is not None]
        column_mask = np.array([not name or str(column) == name for column in frame.columns], bool)
        frame = frame.mask(frame.isin([*texts, *numbers]) & column_mask).infer_objects()
    return frame


def _check_code_columns(frame: pd.DataFrame, metadata: ColumnMetadata, codes: Sequence[Any]) -> None:
    """Raise InputError if one of `codes` is COLUMN=NUMBER for no column of `frame`, and is no cell or value label."""
    column_names = list(map(str, frame.columns))
    value_labels = {str(label).casefold() for labels in metadata.value_labels.values() for label in labels.values()}
    for code in map(str, codes):
        name, _, text = code.rpartition("=")
        has_unknown_column = name and name not in column_names and is_number(text.strip())
        if has_unknown_column and code.casefold() not in value_labels and not frame.isin([code]).any(axis=None):
            raise build_unknown_name_error("column", name, column_names)


def _filter_columns(frame: pd.DataFrame, options: DatasetOptions) -> pd.DataFrame:
    """Return the columns that match `options.keep`, except those in `drop`, `cluster` and `adjust`."""
    excluded_names = [*options.drop, *options.cluster, *options.adjust]
    for name in excluded_names:
        if name not in frame.columns:
            raise build_unknown_name_error("column", name, map(str, frame.columns))
    keep_mask = np.full(frame.shape[1], not options.keep)
    for pattern in options.keep:
        matches = [name == pattern or fnmatch.fnmatchcase(str(name), str(pattern)) for name in frame.columns]
        if not any(matches):
            raise build_unknown_name_error("column", pattern, map(str, frame.columns))
        keep_mask |= matches
    keep_mask &= ~frame.columns.isin(excluded_names)
    if not keep_mask.all():
        frame = frame.loc[:, keep_mask]
    duplicate_names = frame.columns[frame.columns.duplicated()].unique()
    if len(duplicate_names):
        raise InputError(f"more than one column is named {quote_names(duplicate_names)}. Rename them.")
    return frame


def _encode_binary_text(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Encode each column of two words, such as No and Yes, as 0 and 1. Return the new frame, and notes."""
    names_by_encoding = defaultdict(list)
    for name, column in frame.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).items():
        if is_binary_text(name, column):
            codes = encode_groups(column)
            zero_word, one_word = (column[codes == code].iloc[0] for code in (0, 1))
            names_by_encoding[f"{one_word} is 1 and {zero_word} is 0"].append(name)
            frame = frame.copy(deep=False)
            frame[name] = np.where(codes < 0, np.nan, codes)
    notes = [f"In {quote_names(names)}, {encoding}." for encoding, names in names_by_encoding.items()]
    encoded_count = sum(map(len, names_by_encoding.values()))
    if encoded_count == 1:  # Several are more likely the items of a questionnaire.
        notes[0] += (
            " It is a node of the graph. If it marks two groups, "
            f"{format_option('adjust')} or {format_option('compare')} may suit you better."
        )
    return frame, notes


def _find_unrequested_labels(
    frame: pd.DataFrame, metadata: ColumnMetadata, options: DatasetOptions, has_names: bool
) -> list[Any]:
    """Return the label and nominal columns of `frame`. A numeric column whose exact name is in `keep` is data."""
    requested_names = [name for name in options.keep if name in frame and frame[name].dtype.kind in "iuf"]
    candidates = frame.drop(columns=requested_names) if requested_names else frame
    label_names = find_label_columns(candidates, include_numeric=has_names)
    if not options.keep:
        label_names += [name for name in metadata.find_nominal_columns(frame) if name not in label_names]
    return label_names
