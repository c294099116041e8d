"""The top of the report: its title and the description of the study."""

from typing import Any

from gms_hpc.core.formatting import format_count, format_rounded
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.text import describe_target, get_axis_title, join_words


def format_title(settings: SettingTable, x: str | None) -> str:
    """Return the study's key `title`, or else a title that names up to two varying axes, the main axis `x` first."""
    if title := settings.study.get("title"):
        return title
    subject = "How strong the edges of random models are"
    if settings.summary.has_samples:
        methods = format_count(len(settings.methods), "method") if settings.has_metrics else "methods"
        verb = "finds" if methods == "1 method" else "find"
        subject = f"How well {methods} {verb} the {describe_target(settings.study['target'])}"
    axes = [axis for axis in settings.setting_axes if settings.rows[axis].nunique() > 1]
    if x and (x in axes or x not in settings.axes):
        axes = list(dict.fromkeys([x, *axes]))
    names = [get_axis_title(axis).partition(",")[0] for axis in axes[:2]]
    return f"{subject}, by {join_words(names)}" if names else subject


def describe_study(settings: SettingTable) -> str:
    """Return a paragraph on the study's models, samples and methods."""
    models = f"{_describe_numeric_axis(settings, 'variables')} variables"
    if settings.density_axis:
        models += f" and a {settings.density_axis} of {_describe_numeric_axis(settings, settings.density_axis)}"
    source_axis = "scenario" if "scenario" in settings.axes else "generator"
    models += f", from {_describe_categorical_axis(settings, source_axis, source_axis)}"
    if "graph" in settings.axes and settings.summary.coordinates["graph"].tolist() != ["erdos_renyi"]:
        models += f" on {_describe_categorical_axis(settings, 'graph', 'graph type')}"
    first_sentence = f"This study takes graphical models with {models}{_describe_model_count(settings)}."
    if not settings.summary.has_samples:
        return f"{first_sentence} It draws no samples, and measures the models themselves."
    methods = _describe_categorical_axis(settings, "procedure", "procedure")
    procedures = settings.components["procedure"]
    if any(procedures[label]["is_test"] for label in _list_axis_values(settings, "procedure")):
        methods += f" with {_describe_categorical_axis(settings, 'network', 'test')}"
    return (
        f"{first_sentence} Each gives {format_count(settings.study['replicates'], 'sample')} of "
        f"{_describe_numeric_axis(settings, 'sample_size')} rows, under "
        f"{_describe_categorical_axis(settings, 'distribution', 'distribution')}. "
        f"The {describe_target(settings.study['target'])} are sought in each sample, by {methods}."
    )


def _describe_model_count(settings: SettingTable) -> str:
    """Return a clause with the number of models that are done at each point."""
    points = settings.get_point_rows()
    if points.empty:
        return ""
    low, high = (points["models"] * settings.study["matrices_per_graph"]).agg(["min", "max"])
    count = format_count(high, "model") if low == high else f"{low:,} to {high:,} models"
    return f": {count} of each kind" if len(points) > 1 else f": {count}"


def _list_axis_values(settings: SettingTable, axis: str) -> list[Any]:
    """Return the values of `axis` that have results, or all its values if none has."""
    values = settings.summary.coordinates[axis].tolist()
    values_with_results = set(settings.rows.get(axis, ()))
    return [value for value in values if value in values_with_results] or values


def _describe_numeric_axis(settings: SettingTable, axis: str) -> str:
    """List up to three values of `axis`, or give the range of more."""
    values = sorted(_list_axis_values(settings, axis))
    if len(values) < 4:
        return join_words(map(format_rounded, values), conjunction="or")
    return f"{format_rounded(values[0])} to {format_rounded(values[-1])}"


def _describe_categorical_axis(settings: SettingTable, axis: str, noun: str) -> str:
    """List the labels of `axis` after `noun`, or count them if the list is long."""
    labels = _list_axis_values(settings, axis)
    if len(labels) == 1:
        return f"the {noun} {labels[0]}"
    label_list = join_words(labels)
    return f"the {noun}s {label_list}" if len(label_list) < 50 else format_count(len(labels), noun)
