"""The two groups of rows that the option `compare` names."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Bools
from gms_hpc.core.formatting import format_value
from gms_hpc.errors import InputError, build_unknown_name_error, format_option
from gms_hpc.tabular.column_inference import is_grouping
from gms_hpc.tabular.dataset import ComparisonGroups, Dataset, Design, quote_names
from gms_hpc.tabular.design_matrix import encode_groups

# Groups whose runs have at least this mean length are periods of one time series. Shorter runs are two series,
# interleaved.
_MIN_MEAN_RUN_LENGTH = 5
# With fewer rows for each subject and group, removing the subjects' means would leave most rows unused.
_MIN_MEAN_CLUSTER_SIZE = 1.5
_MIN_SHARED_ID_COUNT = 10
# The code of a row that belongs to a third group. That of a row with an empty cell is −1.
EXCLUDED_GROUP = -2


def parse_comparison(frame: pd.DataFrame, compare: Any) -> tuple[Any, list[str]]:
    """Parse `compare`, which is "COLUMN" or "COLUMN=A,B". Return the column of `frame`, and any group labels."""
    if compare in frame.columns:
        return compare, []
    column, _, labels = str(compare).partition("=")
    if column not in frame.columns:
        raise build_unknown_name_error("column", column, map(str, frame.columns))
    if not labels:
        return column, []
    return column, [label.strip() for label in labels.split(",")]


def assign_groups(column: pd.Series, requested_labels: list[str]) -> ComparisonGroups:
    """Assign each cell of `column` to one of the two `requested_labels`. Without those, it must have two values."""
    codes = encode_groups(column)
    distinct_codes, first_indices = np.unique(codes, return_index=True)
    labels = [format_value(column.iloc[index]).strip() for index in first_indices[distinct_codes >= 0]]
    first_code, second_code = _find_group_codes(column.name, labels, requested_labels or labels)
    return ComparisonGroups(
        column.name,
        [labels[first_code], labels[second_code]],
        np.select([codes == first_code, codes == second_code, codes < 0], [0, 1, -1], EXCLUDED_GROUP),
    )


def _find_group_codes(column_name: Any, labels: list[str], requested_labels: list[str]) -> list[int]:
    """Return the indices of the two `requested_labels` in `labels`, ignoring letter case."""
    if len(labels) < 2:
        raise InputError(
            f"'{column_name}' never varies, so there is nothing to compare. "
            f"Give {format_option('compare')} a column with two groups."
        )
    if len(requested_labels) != 2 or requested_labels[0].casefold() == requested_labels[1].casefold():
        example = format_option("compare", f"{column_name}={labels[0]},{labels[1]}")
        raise InputError(
            f"'{column_name}' has {len(labels):,} groups: {quote_names(labels)}. Choose two, as in {example}."
        )
    folded_labels = [label.casefold() for label in labels]
    for label in requested_labels:
        if label.casefold() not in folded_labels:
            raise build_unknown_name_error(f"group of '{column_name}'", label, labels[:40])
    return [folded_labels.index(label.casefold()) for label in requested_labels]


def split_by_group(dataset: Dataset) -> dict[str, Dataset]:
    """Return the rows of each of `dataset.groups` as a dataset, by group label."""
    assert dataset.groups
    codes = dataset.groups.codes
    labels = dataset.groups.labels
    dataset = replace(dataset, design=_pair_subjects(dataset.design, dataset.groups))
    run_count = int(np.count_nonzero(np.diff(codes))) + 1
    is_one_series = len(codes) >= _MIN_MEAN_RUN_LENGTH * run_count
    datasets = {}
    for code, label in enumerate(labels):
        datasets[label] = _extract_group(dataset, codes == code, is_one_series)
        empty_mask = np.isnan(datasets[label].values).all(axis=1)
        if empty_mask.any():
            raise InputError(
                f"{dataset.format_names(empty_mask)} has no values in the group '{label}'. "
                f"Leave it out with {format_option('drop')}."
            )
    return datasets


def count_shared_clusters(design: Design, groups: ComparisonGroups) -> int:
    """Return how many clusters of `design` have rows in both `groups`."""
    clusters = design.clusters
    return 0 if clusters is None else len(np.intersect1d(clusters[groups.codes == 0], clusters[groups.codes == 1]))


def _pair_subjects(design: Design, groups: ComparisonGroups) -> Design:
    """Return `design` with its clusters as subjects, if some have rows in both `groups`.

    They stay clusters only if they have several rows within a group.
    """
    clusters = design.clusters
    if clusters is None or not count_shared_clusters(design, groups):
        return design
    cluster_group_count = np.unique([clusters, groups.codes], axis=1).shape[1]
    has_repeated_rows = len(clusters) >= _MIN_MEAN_CLUSTER_SIZE * cluster_group_count
    return replace(design, subjects=clusters, clusters=clusters if has_repeated_rows else None)


def check_no_shared_ids(ids: pd.DataFrame, groups: ComparisonGroups) -> None:
    """Raise `InputError` if most values of a column of `ids` are in both `groups`, which would then be paired."""
    for name, column in ids.items():
        codes = encode_groups(column)
        first_ids, second_ids = (set(codes[(groups.codes == group) & (codes >= 0)]) for group in (0, 1))
        shared_count = len(first_ids & second_ids)
        if shared_count >= max(min(len(first_ids), len(second_ids)) / 2, _MIN_SHARED_ID_COUNT):
            raise InputError(
                f"{shared_count:,} values of '{name}' are in both groups of '{groups.column}'. If those are the same "
                f"subjects, {format_option('cluster', name)} gives the paired test. If not, add "
                f"{format_option('drop', name)}."
            )


def _extract_group(dataset: Dataset, row_mask: Bools, is_one_series: bool) -> Dataset:
    """Return the rows of `row_mask`. If `is_one_series`, the other group's rows leave breaks in the design."""
    values = dataset.values[:, row_mask]
    design = dataset.design.drop_rows(~row_mask) if is_one_series else dataset.design.take_rows(row_mask)
    groupings = {name: codes[row_mask] for name, codes in dataset.groupings.items() if is_grouping(codes[row_mask])}
    design = replace(design, has_missing=bool(np.isnan(values).any()))
    return Dataset(dataset.names, values, [], groupings, design, unusable_row_count=dataset.unusable_row_count)
