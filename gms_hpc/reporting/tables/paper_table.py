"""A summary as a table for a paper: mean (standard error), with the best method marked."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import pandas as pd
from pandas.api.types import is_numeric_dtype

from gms_hpc.core.axes import AXES
from gms_hpc.core.axis_indexing import resolve_name
from gms_hpc.errors import InputError, format_option
from gms_hpc.reporting.method_labels import (
    OWN_GRAPH_LABEL,
    get_model_axes,
    merge_method_columns,
    relabel_placeholder_graphs,
)
from gms_hpc.reporting.option_axes import find_numeric_options, split_option
from gms_hpc.reporting.summary import Summary
from gms_hpc.reporting.text import format_axis_value

# One value for each of several axes.
type Key = tuple[Any, ...]

MAX_CELLS = 20_000
FAILURE_SYMBOL = "†"
UNDEFINED_SYMBOL = "‡"
_METHOD_AXES = ("method", "network", "procedure")
_UNIT_PHRASES = {"graph": "models", "matrix": "matrices on one graph", "sample": "samples of one model"}


class Cell(NamedTuple):
    """A formatted mean and standard error, and the marks that they get. The default is an empty cell."""

    mean: str = ""
    standard_error: str = ""
    is_best: bool = False
    has_failures: bool = False
    has_undefined_values: bool = False


@dataclass
class PaperTable:
    """A table that is independent of the output format. The key of a cell is that of its row plus its column's."""

    row_axes: list[str]
    column_axes: list[str]
    rows: list[Key]
    columns: list[Key]
    cells: dict[Key, Cell]
    # The sentences for the caption: the values of the fixed axes, and the meaning of the marks.
    notes: list[str]
    # The title of each metric whose name is no abbreviation, such as "spectral_norm".
    metric_titles: dict[str, str] = field(default_factory=dict)

    def get_row_cells(self, row: Key) -> list[Cell]:
        """Return one cell per column for the key `row`."""
        return [self.cells.get(row + column, Cell()) for column in self.columns]

    def apply_metric_titles(self) -> Self:
        """Return a copy whose keys have the `metric_titles` in place of the metrics' names."""

        def rename_metric(key: Key, axes: list[str]) -> Key:
            pairs = zip(axes, key, strict=True)
            return tuple(self.metric_titles.get(value, value) if axis == "metric" else value for axis, value in pairs)

        return replace(
            self,
            rows=[rename_metric(row, self.row_axes) for row in self.rows],
            columns=[rename_metric(column, self.column_axes) for column in self.columns],
            cells={rename_metric(key, self.row_axes + self.column_axes): cell for key, cell in self.cells.items()},
        )


def build_paper_table(
    summary: Summary, rows: Sequence[str], columns: Sequence[str], models: bool = False
) -> PaperTable:
    """Tabulate the metrics in `summary`, or with `models` the statistics of its models.

    `rows` and `columns` name axes, "method", "metric" or numeric options. If one of the two is empty, it gets the
    other axes that vary.
    """
    components = summary.components
    table = relabel_placeholder_graphs(summary.build_annotated_table(models), components)
    if table.empty:
        raise InputError(f"there is nothing to tabulate: {summary.format_progress()}.")
    study_axes = [axis for axis in AXES if axis in table]
    options = find_numeric_options(components, study_axes)
    method_axes = ["method"] if "procedure" in table else []
    valid_names = [*study_axes, *method_axes, "metric", *options]
    row_axes = [resolve_name("axis", name, valid_names) for name in rows]
    column_axes = [resolve_name("axis", name, valid_names) for name in columns]
    if not row_axes and not column_axes:
        row_axes = method_axes or get_model_axes(table)
    requested_axes = [*row_axes, *column_axes]
    _validate_distinct_axes(requested_axes)

    table = _add_metric_metadata(table, summary)
    if "alpha" in table and "alpha" not in requested_axes and not summary.uses_level:
        table = table[table["alpha"] == table["alpha"].iloc[0]].drop(columns="alpha")  # Every level is the same fit.
    for name in requested_axes:
        if name in options:
            table = split_option(table, components, options[name], name).dropna(subset=name)
    if "method" in requested_axes:
        table = merge_method_columns(table)

    axes = [axis for axis in valid_names if axis in table]
    varying_axes = [axis for axis in axes if axis not in requested_axes and table[axis].nunique() > 1]
    row_axes, column_axes = _assign_varying_axes(row_axes, column_axes, varying_axes)
    key_axes = [*row_axes, *column_axes]
    _validate_unique_cells(table, key_axes, varying_axes)
    row_keys = _list_sorted_keys(table, row_axes)
    column_keys = _list_sorted_keys(table, column_axes)
    _validate_cell_count(len(row_keys) * len(column_keys))

    compared_axes = {*_METHOD_AXES, *(option for option, axis in options.items() if axis in _METHOD_AXES)}
    setting_axes = [axis for axis in axes if axis in (*key_axes, "metric") and axis not in compared_axes]
    cells = _build_cells(table, key_axes, setting_axes)
    fixed_axes = [axis for axis in axes if axis not in key_axes and axis not in varying_axes]
    notes = [_format_caption(summary, table, fixed_axes), *_list_footnotes(summary, cells.values())]
    return PaperTable(row_axes, column_axes, row_keys, column_keys, cells, notes, _select_metric_titles(summary))


def _select_metric_titles(summary: Summary) -> dict[str, str]:
    """Map each lowercase metric name in `summary` to its title, unless that title is the name of a metric too."""
    titles = {name: metadata["title"] for name, metadata in summary.metrics.items() if name.islower()}
    return {name: title for name, title in titles.items() if title not in summary.metrics}


def _validate_distinct_axes(axes: list[str]) -> None:
    has_method_conflict = "method" in axes and ("network" in axes or "procedure" in axes)
    if len(set(axes)) < len(axes) or has_method_conflict:
        raise InputError(
            f"{format_option('rows')} and {format_option('columns')} list {', '.join(axes)}: name each axis once. "
            "'method' includes both the network and the procedure."
        )


def _validate_unique_cells(table: pd.DataFrame, key_axes: list[str], varying_axes: list[str]) -> None:
    """Raise InputError if one of `varying_axes` has several values within a cell that `key_axes` identify."""
    for axis in varying_axes:
        if axis not in key_axes and table.groupby(key_axes)[axis].nunique().max() > 1:
            raise InputError(
                f"{axis} has several values. Add it to {format_option('rows')} or {format_option('columns')}, "
                f"or select one with {format_option('where')}."
            )


def _validate_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELLS:
        raise InputError(
            f"the table would have {cell_count:,} cells, and the limit is {MAX_CELLS:,}. "
            f"Narrow it with {format_option('where')}."
        )


def _add_metric_metadata(table: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """Add the columns "is_time" and "metric_sign": 1 if higher is better, -1 if lower is, and NaN if not ranked."""
    metadata = pd.DataFrame(summary.metrics).T.reindex(table["metric"]).set_axis(table.index)
    signs = metadata["better"].map({"higher": 1, "lower": -1})
    # A method that needs the true graph is only a reference, and is never marked as the best.
    return table.assign(
        metric_sign=signs.mask(table["needs_truth"]) if "procedure" in table else math.nan,
        is_time=metadata["needs"] == "time",
    )


def _assign_varying_axes(
    row_axes: list[str], column_axes: list[str], varying_axes: list[str]
) -> tuple[list[str], list[str]]:
    """Put `varying_axes` on the side that is empty, if any. Unless requested elsewhere, "metric" is a column axis."""
    is_metric_requested = "metric" in (*row_axes, *column_axes)
    remaining_axes = [axis for axis in varying_axes if axis != "metric"]
    if not column_axes:
        column_axes = remaining_axes
    elif not row_axes:
        row_axes = remaining_axes
    if not is_metric_requested and ("metric" in varying_axes or not column_axes):
        column_axes = [*column_axes, "metric"]
    return row_axes, column_axes


def _list_sorted_keys(table: pd.DataFrame, axes: list[str]) -> list[Key]:
    """Return the combinations of values on `axes`. Numbers ascend, and labels keep the study's order."""
    ranks_by_axis = []
    for axis in axes:
        values = table[axis].unique()
        ordered_values = sorted(values) if is_numeric_dtype(table[axis]) else values
        ranks_by_axis.append({value: rank for rank, value in enumerate(ordered_values)})
    keys = set(table[axes].itertuples(index=False, name=None)) or {()}
    return sorted(keys, key=lambda key: [ranks[value] for ranks, value in zip(ranks_by_axis, key, strict=True)])


def _build_cells(table: pd.DataFrame, key_axes: list[str], setting_axes: list[str]) -> dict[Key, Cell]:
    """Return the cell of each row of `table`, keyed by `key_axes`. The best is marked within each setting."""
    decimal_counts = _count_decimals(table)
    rounded_means = pd.Series(list(map(round, table["mean"], decimal_counts, strict=True)), table.index)
    scores = rounded_means * table["metric_sign"]
    scores_by_setting = scores.groupby([table[axis] for axis in setting_axes])
    is_best = (scores == scores_by_setting.transform("max")) & (scores_by_setting.transform("min") < scores)
    zeros = pd.Series(0, table.index)
    cells = map(
        Cell,
        map(_format_number, table["mean"], decimal_counts, strict=True),
        map(_format_number, table["se"], decimal_counts, strict=True),
        is_best,
        table.get("failures", table.get("infeasible", zeros)) > 0,
        table.get("undefined_count", zeros) > 0,
        strict=True,
    )
    return dict(zip(table[key_axes].itertuples(index=False, name=None), cells, strict=True))


def _count_decimals(table: pd.DataFrame) -> list[int]:
    """Return each row's number of decimals: enough for its metric's median standard error, or two digits of a time."""
    median_errors = table["se"].where(table["se"] > 0).groupby(table["metric"]).transform("median")
    time_resolutions = table["mean"].fillna(1).clip(1e-9, 10) / 10
    resolutions = median_errors.fillna(0.001).clip(1e-4, 0.1).where(~table["is_time"], time_resolutions)
    return [math.ceil(-math.log10(resolution) - 1e-9) for resolution in resolutions]


def _format_number(value: float, decimal_count: int) -> str:
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    return f"{value:z.{decimal_count}f}"


def _format_caption(summary: Summary, table: pd.DataFrame, fixed_axes: list[str]) -> str:
    """Return the sentence that says what the means in `table` are taken over, and the values of `fixed_axes`."""
    if summary.sampling_unit == "graph" or table["se"].notna().any():
        unit_counts = summary.get_unit_counts(table)[table["models"] > 0]
        extremes = sorted({unit_counts.min(), unit_counts.max()}) if len(unit_counts) else []
        count_range = " to ".join(f"{count:,}" for count in extremes) or "no"
        caption = f"Mean (standard error) over {count_range} {_UNIT_PHRASES[summary.sampling_unit]}"
    else:
        caption = "Mean (standard error) of one model"
    fixed_values = {axis: table[axis].iloc[0] for axis in fixed_axes}
    if metric := fixed_values.get("metric"):
        fixed_values["metric"] = _select_metric_titles(summary).get(metric, metric)
    phrases = [format_axis_value(axis, value) for axis, value in fixed_values.items() if value != OWN_GRAPH_LABEL]
    return f"{caption}: {', '.join(phrases)}." if phrases else f"{caption}."


def _list_footnotes(summary: Summary, cells: Collection[Cell]) -> list[str]:
    """Return a sentence for each mark that occurs in `cells`, and one if the study is unfinished."""
    notes = []
    if any(cell.is_best for cell in cells):
        notes.append("The best mean among the methods is marked, whether or not its lead is significant.")
    if any(cell.mean.endswith("∞") for cell in cells):
        notes.append("∞: the metric is infinite on some samples, as KL is where an estimate is not positive definite.")
    if any(cell.has_failures for cell in cells):
        notes.append(f"{FAILURE_SYMBOL} Some samples or matrices have no result, and are left out.")
    if any(cell.has_undefined_values for cell in cells):
        notes.append(f"{UNDEFINED_SYMBOL} The metric has no value on some samples, which are left out of its mean.")
    if summary.is_unfinished:
        notes.append(f"Unfinished: {summary.format_progress()}.")
    return notes
