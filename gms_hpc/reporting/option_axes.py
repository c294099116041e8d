"""Numeric options of components, such as a distribution's `dof`, used as axes."""

from collections.abc import Iterable

import pandas as pd

from gms_hpc.core.axes import AXES
from gms_hpc.reporting.method_labels import Components, format_label_without, is_number

# Maps the column name of each numeric option to the axis whose components have that option.
type OptionAxes = dict[str, str]

_VALUE_COLUMNS = ("mean", "se", "models", "samples", "matrices", "failures", "infeasible")
_RESERVED_COLUMNS = {*AXES, "method", "metric", "entry", *_VALUE_COLUMNS}


def find_numeric_options(components: Components, axes: Iterable[str]) -> OptionAxes:
    """Return the numeric options of the components on `axes`, sorted by name.

    An option whose name is already a column is called "AXIS.OPTION".
    """
    options: OptionAxes = {}
    for axis in axes:
        configs = [component["written"] for component in components.get(axis, {}).values()]
        for name in {key for config in configs for key, value in config.items() if is_number(value)}:
            column = f"{axis}.{name}" if name in _RESERVED_COLUMNS or name in options else name
            options[column] = axis
    return dict(sorted(options.items()))


def split_option(table: pd.DataFrame, components: Components, axis: str, column: str) -> pd.DataFrame:
    """Move a numeric option out of the labels on `axis` into `column`, which is NaN where a component lacks it.

    The result lists all columns that were created in this way in `attrs["options"]`.
    """
    option = column.removeprefix(f"{axis}.")
    values, new_labels = {}, {}
    for label, component in components[axis].items():
        value = component["written"].get(option)
        if is_number(value):
            values[label] = value
            new_labels[label] = format_label_without(component, [option])
    labels = table[axis].map(lambda label: new_labels.get(label, label))
    split_table = table.assign(**{column: table[axis].map(values), axis: labels})
    split_table.attrs["options"] = [*table.attrs.get("options", ()), column]
    return split_table


def count_swept_values(components: Components, rows: pd.DataFrame, options: OptionAxes) -> dict[str, int]:
    """Return each option's maximum number of values among the components in `rows` that differ only in it."""
    value_counts = {}
    for option, axis in options.items():
        labels = split_option(rows[[axis]].drop_duplicates(), components, axis, option).dropna()
        if len(labels):
            value_counts[option] = int(labels.groupby(axis)[option].nunique().max())
    return value_counts


def expand_option_axis(table: pd.DataFrame, components: Components, axis: str, column: str) -> pd.DataFrame:
    """Prepare `table` for the option `column` of `axis` as the x axis.

    The rows of a network or procedure without the option are repeated at each of its values, with `is_constant`
    set. Other components without it are dropped.
    """
    split_table = split_option(table, components, axis, column)
    with_option = split_table.dropna(subset=column).assign(is_constant=False)
    without_option = split_table[split_table[column].isna()]
    if axis not in ("network", "procedure") or without_option.empty:
        return with_option
    labels = without_option[axis]
    labels = labels.mask(labels.isin(with_option[axis]), labels + f" (no {column})")
    constant_rows = [
        without_option.assign(**{axis: labels, column: value}, is_constant=True)
        for value in with_option[column].unique()
    ]
    return pd.concat([with_option, *constant_rows])
