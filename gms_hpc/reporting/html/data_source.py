"""One table as a data source of the explorer: its blocks of labels, fields, metrics and packed arrays.

`packing` explains the blocks. Each row of a block has these properties:

- "offset": its term in the index of a value.
- "coordinates": its axis values, as the result file has them.
- "keys": its value of each field, as the URL spells it. A field is an axis, the method or a numeric option.
- "freeAxes": the axes whose value the model determines, so that the row matches any selection on them.
"""

from typing import Any

import pandas as pd

from gms_hpc.core.formatting import format_rounded, format_value
from gms_hpc.reporting.curves import compute_curve_positions, format_point_label
from gms_hpc.reporting.figures import style
from gms_hpc.reporting.html.packing import pack_table
from gms_hpc.reporting.method_labels import build_curve_labels, build_method_names, list_graph_defining_generators
from gms_hpc.reporting.option_axes import expand_option_axis, find_numeric_options
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.text import CONFIDENCE_Z, HISTOGRAM_METADATA, format_axis_value, get_axis_title

type Json = dict[str, Any]

# The columns of the block of points that are not axes.
_COUNT_COLUMNS = ["infeasible", "models"]


def build_data_source(settings: SettingTable, table: pd.DataFrame) -> Json:
    """Return the JSON of `table`, which holds metrics, model statistics or the histogram of entries."""
    frames = _list_block_frames(settings, table)
    metadata = settings.summary.metrics | HISTOGRAM_METADATA
    rows_by_metric = dict(list(table.groupby("metric")))
    metrics = [name for name in metadata if name in rows_by_metric]
    axis_frames = [frame.drop(columns=[*_COUNT_COLUMNS, "method"], errors="ignore") for frame in frames]
    strides, arrays = pack_table(table[table["metric"].isin(metrics)], axis_frames, metrics)
    blocks = [_build_block(settings, frame, stride) for frame, stride in zip(frames, strides, strict=True)]

    # Each inner dictionary is an ordered set of the field's values.
    values_by_field: dict[str, dict[Any, None]] = {}
    for row in _list_all_rows(blocks):
        for name, value in row["keys"].items():
            values_by_field.setdefault(name, {})[value] = None
        row["keys"] = {name: format_value(value) for name, value in row["keys"].items()}
    max_level = table["alpha"].max() if "alpha" in table and settings.summary.uses_level else 0
    return {
        "blocks": blocks,
        "fields": [_describe_field(settings, name, list(values)) for name, values in values_by_field.items()],
        "metrics": [_describe_metric(name, metadata[name], rows_by_metric[name], max_level) for name in metrics],
        "arrays": arrays,
    }


def _list_block_frames(settings: SettingTable, table: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the labels of each block of `table`. The points come from the model rows, which have infeasible ones."""
    point_axes = list(settings.summary.point_axes)
    frames = [settings.model_rows.drop_duplicates(point_axes).filter([*point_axes, *_COUNT_COLUMNS])]
    if "procedure" in table:
        frames += [table[[axis]].drop_duplicates() for axis in ("distribution", "sample_size")]
        frames += [settings.method_pairs, table[["alpha"]].drop_duplicates()]
    if "entry" in table:
        frames.append(table[["entry"]].drop_duplicates())
    return [frame.reset_index(drop=True) for frame in frames]


def _build_block(settings: SettingTable, frame: pd.DataFrame, stride: int) -> Json:
    """Return the "rows" of `frame`, and their "variants" for each option as the x axis and for trade-off curves."""
    axes = [column for column in frame if column not in (*_COUNT_COLUMNS, "method")]
    rows = [
        {"offset": index * stride, "coordinates": coordinates, "freeAxes": []}
        for index, coordinates in enumerate(frame[axes].to_dict("records"))
    ]
    if "variables" in frame:
        _annotate_points(settings, frame, rows)
    if "method" in frame:
        frame = frame.assign(ignores_network=frame["method"] == frame["procedure"])
    variants = {
        option: _attach_keys(rows, expand_option_axis(frame, settings.components, axis, option))
        for option, axis in find_numeric_options(settings.components, settings.axes).items()
        if axis in frame
    }
    if "procedure" in frame:
        variants["(curves)"] = _build_curve_rows(settings, frame, rows)
    return {
        "rows": _attach_keys(rows, frame),
        "variants": {name: variants[name] for name in variants if variants[name]},
    }


def _attach_keys(rows: list[Json], labels: pd.DataFrame) -> list[Json]:
    """Return, for each row of `labels`, a copy of the element of `rows` at its index, with the labels as "keys"."""
    if "method" in labels:
        labels = labels.assign(method=build_method_names(labels.reset_index()).to_numpy())
    records = labels.drop(columns=[*_COUNT_COLUMNS, "ignores_network"], errors="ignore").to_dict("records")
    labeled_rows = []
    for index, keys in zip(labels.index, records, strict=True):
        row = rows[index] | {"keys": keys}
        if keys.pop("is_constant", False):
            row["isConstant"] = True
        labeled_rows.append(row)
    return labeled_rows


def _build_curve_rows(settings: SettingTable, methods: pd.DataFrame, rows: list[Json]) -> list[Json]:
    """Return the `rows` of the block `methods`, relabeled so that the procedures of one curve share a label."""
    procedures = settings.components["procedure"]
    positions = compute_curve_positions(procedures)
    curve_labels = methods["procedure"].map(build_curve_labels(settings.components))
    curve_rows = _attach_keys(rows, methods.assign(procedure=curve_labels))
    for row, label in zip(curve_rows, methods["procedure"], strict=True):
        row["pointLabel"] = format_point_label(procedures[label])
        row["curvePosition"] = positions[label]
        row["needsLevel"] = procedures[label]["needs_level"]
    return curve_rows


def _annotate_points(settings: SettingTable, points: pd.DataFrame, rows: list[Json]) -> None:
    """Add to each of `rows`, in place, the free axes and the infeasible count of its row in `points`."""
    has_intrinsic_density = settings.has_intrinsic_density(points)
    has_fixed_variable_count = settings.has_intrinsic_value("variables", points)
    graph_defining_generators = list_graph_defining_generators(settings.components)
    for index, row in enumerate(rows):
        if has_intrinsic_density[index] and not has_intrinsic_density.all():
            row["freeAxes"].append(settings.density_axis)
        if has_fixed_variable_count[index]:
            row["freeAxes"].append("variables")
        if row["coordinates"].get("generator") in graph_defining_generators:
            row["freeAxes"].append("graph")
        if "infeasible" in points:
            row["infeasible"] = int(points.loc[index, "infeasible"])
            row["hasNoMatrix"] = bool(points.loc[index, "models"] == 0)


def _list_all_rows(blocks: list[Json]) -> list[Json]:
    """Return the rows of `blocks` and of all their variants."""
    all_rows = []
    for block in blocks:
        for rows in (block["rows"], *block["variants"].values()):
            all_rows += rows
    return all_rows


def _describe_field(settings: SettingTable, name: str, values: list[Any]) -> Json:
    """Return the title and scale of the field `name`, and the labels and style of each of its `values`."""
    is_numeric = not isinstance(values[0], str)
    if is_numeric:
        values = sorted(values)
    else:
        study_order = list(dict.fromkeys([*settings.components.get(name, ()), *values]))
        values = sorted(values, key=study_order.index)
    study_values = settings.study.get(name) if is_numeric and name in settings.axes else None
    palette = style.build_palette(name, settings.components, [*(study_values or []), *values])
    is_logarithmic = style.is_logarithmic(name, values)
    return {
        "name": name,
        "title": get_axis_title(name),
        "isOption": name not in (*settings.axes, "method", "entry"),
        "isNumeric": is_numeric,
        "isLogarithmic": is_logarithmic,
        "ticks": style.compute_ticks(values, is_logarithmic) if is_numeric else [],
        "values": [
            {
                "key": format_value(value),
                "value": value,
                "text": format_rounded(value),
                "label": format_axis_value(name, value),
                "style": palette[value]._asdict() | {"marker": style.PLOTLY_MARKERS[palette[value].marker]},
            }
            for value in values
        ],
    }


def _describe_metric(name: str, metadata: Json, rows: pd.DataFrame, max_level: float) -> Json:
    """Describe the metric `name`, with its range over all its `rows`, so that no selection changes the y axis.

    The range of an error rate includes `max_level`, which is 0 if no method has a level.
    """
    is_logarithmic = metadata["scale"] == "logarithmic"
    starts_at_zero = metadata["scale"] == "from zero"
    half_widths = CONFIDENCE_Z * rows["se"].fillna(0) if "se" in rows and not is_logarithmic else 0
    low = (rows["mean"] - half_widths).min()
    high = (rows["mean"] + half_widths).max()
    if pd.isna(low):  # Every fit failed.
        low, high = 0, 1
    if metadata["is_error_rate"]:
        high = max(high, max_level)
    lower_bound, upper_bound = metadata["bounds"]
    if starts_at_zero:
        low = 0
    elif lower_bound is not None:
        low = max(low, lower_bound)
    if upper_bound:
        high = min(high, upper_bound)
    return {
        "name": name,
        "title": metadata["title"],
        "range": [float(low), float(high)],
        "startsAtZero": starts_at_zero,
        "isLogarithmic": is_logarithmic,
        "hasLevel": bool(metadata["is_error_rate"] and max_level),
    }
