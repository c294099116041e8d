"""Building a `Design` from the columns of clusters and covariates."""

from typing import Any

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.errors import InputError, format_option
from gms_hpc.tabular.dataset import Design
from gms_hpc.tabular.numbers import is_number

# An integer covariate is categorical if it has at most as many values as a day has hours, with enough rows for each.
_MAX_INTEGER_CATEGORIES = 24
_MIN_ROWS_PER_CATEGORY = 5
_MAX_CATEGORIES = 500


def encode_groups(column: pd.Series) -> Ints:
    """Return each cell's index among the sorted distinct values of `column`, or −1 for an empty cell.

    Letter case and surrounding whitespace are ignored.
    """
    if column.dtype.kind == "O":
        column = column.astype(object).map(_normalize_label, na_action="ignore")
    return pd.factorize(column, sort=True)[0]


def _normalize_label(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip().casefold()


def build_design(clusters: pd.DataFrame, covariates: pd.DataFrame) -> Design:
    """Return the design given by the columns of `clusters` and `covariates`. Either may have no columns."""
    regressors = [_encode_covariate(name, column) for name, column in covariates.items()]
    return Design(
        clusters=_encode_clusters(clusters) if clusters.shape[1] else None,
        covariates=np.vstack(regressors) if regressors else None,
    )


def describe_covariates(covariates: pd.DataFrame) -> list[str]:
    """Return a note on how each column of `covariates` is encoded."""
    notes = []
    for name, column in covariates.items():
        encoding = (
            f"{encode_groups(column).max() + 1} categories" if is_categorical(column) else "a number, by a smooth curve"
        )
        notes.append(f"Adjusted for '{name}', as {encoding}.")
    return notes


def _encode_clusters(clusters: pd.DataFrame) -> Ints:
    """Return an index for each combination of the columns of `clusters`, or −1 for a row with an empty cell."""
    # Unlike group labels, ids that differ only in letter case may be different subjects.
    keys = [column.to_numpy() for _, column in clusters.items()]
    return clusters.groupby(keys, sort=False).ngroup().fillna(-1).to_numpy(np.int64)


def is_categorical(column: pd.Series) -> bool:
    """Return whether the covariate `column` is adjusted for by its categories, and not as a number."""
    if column.dtype.kind not in "iuf":
        return column.dtype.kind != "M"
    max_category_count = min(_MAX_INTEGER_CATEGORIES, len(column) / _MIN_ROWS_PER_CATEGORY)
    return bool((column.dropna() % 1 == 0).all()) and column.nunique() <= max_category_count


def _encode_covariate(name: Any, column: pd.Series) -> Floats:
    """Return the regressors (regressor, row) of the covariate `column`: its values, or its categories' indicators."""
    if column.nunique() < 2:
        raise InputError(f"'{name}' never varies, so there is nothing to adjust for. {_advise_dropping(name)}")
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.total_seconds() + 0.5  # The fraction keeps it from being categorical.
    if is_categorical(column):
        return _encode_indicators(name, column)
    values = column.to_numpy(float, na_value=0.0)
    if np.isinf(values).any():
        raise InputError(f"'{name}' has an infinite value. Correct it, or declare it with {format_option('na')}.")
    return values[None]


def _advise_dropping(name: Any) -> str:
    return f"Replace {format_option('adjust', name)} with {format_option('drop', name)}."


def _encode_indicators(name: Any, column: pd.Series) -> Floats:
    """Return an indicator (category, row) for each category of `column` but the first."""
    distinct_cells = pd.Series(column.dropna().astype(str).unique())
    if len(distinct_cells) > _MAX_INTEGER_CATEGORIES:
        words = distinct_cells[~distinct_cells.map(is_number)]
        if 0 < len(words) < len(distinct_cells) / 2:
            raise InputError(
                f"'{name}' has '{words.iloc[0]:.40}' among its numbers. "
                f"Correct it, or declare it as missing with {format_option('na')}."
            )
    codes = encode_groups(column)
    if codes.max() >= min(_MAX_CATEGORIES, len(column) / 2):
        raise InputError(
            f"'{name}' has {codes.max() + 1:,} different values, too many to adjust for as categories. Give a date as "
            f"a number, and the ids of subjects or batches with {format_option('cluster')}."
        )
    return 1.0 * (codes == np.arange(1, codes.max() + 1)[:, None])
