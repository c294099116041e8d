"""`gms_hpc.report`: one self-contained HTML page."""

import functools
import itertools
import json
from collections.abc import Iterable, Mapping
from importlib import resources
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import yaml

from gms_hpc.core.file_output import validate_output_path, write_atomically
from gms_hpc.core.formatting import format_count, format_rounded
from gms_hpc.reporting.axis_selection import select_initial_view
from gms_hpc.reporting.findings import error_control, opening
from gms_hpc.reporting.findings.claims import MIN_VISIBLE_FRACTION, MIN_VISIBLE_RELATIVE_DIFFERENCE, TEST_LEVEL
from gms_hpc.reporting.findings.regions import describe_setting
from gms_hpc.reporting.findings.topics import list_method_findings, list_model_findings, select_headline
from gms_hpc.reporting.html.explorer import build_explorer_data
from gms_hpc.reporting.html.glossary import build_glossary
from gms_hpc.reporting.method_labels import list_graph_defining_generators
from gms_hpc.reporting.result_selection import open_selection
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.summary import Summary
from gms_hpc.reporting.text import UNIT_PLURALS, describe_target, format_mean, format_values, join_words
from gms_hpc.storage.dataset import ResultSource
from gms_hpc.storage.reader import SelectionBlock

MAX_EMAIL_BYTES = 15_000_000


def report(
    results: ResultSource, output: str | PathLike[str], *, x: str | None = None, where: Mapping[str, Any] | None = None
) -> Path:
    """Write a self-contained page about a study, finished or not: its findings, and an explorer of its results.

    Parameters
    ----------
    results
        A result file, or the Dataset from `load`.
    output
        The HTML file.
    x
        The main axis of the findings and of the initial view: an axis, "method", or a numeric option such as `dof`.
        By default, what the study varies most.
    where
        Values of axes to keep.

    Examples
    --------
    >>> gms_hpc.report("results.h5", "report.html").name
    'report.html'
    """
    output_path = validate_output_path(output, (".html", ".htm"), [results])
    settings = SettingTable(Summary.from_results(results, where))
    # The means decide which differences a second pass estimates.
    with open_selection(results, where) as selection:
        context = _build_study_context(settings) | _build_results_context(settings, selection.blocks, x)
    page = _load_template().render(
        context,
        is_narrowed=bool(where),
        plotly_source=(resources.files("plotly") / "package_data/plotly.min.js").read_text("utf-8"),
    )
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text(page, "utf-8")
    return output_path


@functools.cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gms_hpc.reporting.html"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "format_rounded": format_rounded,
        "format_mean": format_mean,
        "format_count": format_count,
        "format_anchor": lambda heading: heading.lower().replace(" ", "-"),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("report.html")


def _build_study_context(settings: SettingTable) -> dict[str, Any]:
    """Return the template variables that describe the study, and that exist even without a result."""
    summary = settings.summary
    generators = list(summary.coordinates.get("generator", ()))
    graph_defining = [label for label in generators if label in list_graph_defining_generators(settings.components)]
    uses_graph_families = graph_defining != generators
    graph_axes = ["graph"] if uses_graph_families else []
    return {
        "summary": summary,
        "study": settings.study,
        "title": opening.format_title(settings, None),
        "study_description": opening.describe_study(settings),
        "target_description": describe_target(settings.study.get("target")),
        "graph_defining_generators": join_words(graph_defining) if graph_defining else "",
        "uses_graph_families": uses_graph_families,
        "sampling_units": UNIT_PLURALS[summary.sampling_unit],
        "density_axis": settings.density_axis,
        "uses_level": settings.summary.uses_level,
        "axis_values": {axis: format_values(summary.coordinates[axis].tolist()) for axis in settings.axes},
        "method_terms": build_glossary(summary, ("procedure", "network")),
        "model_terms": build_glossary(summary, ("scenario", *graph_axes, "generator", "distribution")),
        "study_yaml": yaml.safe_dump(settings.study, sort_keys=False, default_flow_style=None, allow_unicode=True),
        "undefined_combinations": json.loads(summary.attributes["undefined"]),
        "software": json.loads(summary.attributes["software"]),
    }


def _build_results_context(
    settings: SettingTable, blocks: Iterable[SelectionBlock], requested_x: str | None
) -> dict[str, Any]:
    """Return the template variables of the findings, the explorer and the tables, or {} if no task is complete."""
    if settings.model_rows.empty:
        return {}
    table = settings.rows if settings.has_metrics else settings.model_rows
    view = select_initial_view(settings, table, requested_x if len(settings.rows) else None)
    points = settings.get_point_rows()
    metric_names = {*settings.rows["metric"].unique(), *settings.model_rows["metric"].unique()}
    infeasible_points = [point for _, point in points.iterrows() if point.get("infeasible")]
    context: dict[str, Any] = {
        "title": opening.format_title(settings, view.x),
        "metrics": [metadata for name, metadata in settings.summary.metrics.items() if name in metric_names],
        "min_visible_fraction": f"{MIN_VISIBLE_FRACTION:.0%}",
        "min_visible_time_fraction": f"{MIN_VISIBLE_RELATIVE_DIFFERENCE:.0%}",
        "graph_count_range": sorted({int(points["models"].min()), int(points["models"].max())}),
        "infeasible_rows": [
            point.to_dict() | {"setting": describe_setting(settings, point)} for point in infeasible_points
        ],
    }
    if settings.has_metrics:
        outcomes = error_control.evaluate_error_control(settings)
        findings = list_method_findings(settings, outcomes, blocks, view.x)
        worst_outcomes = error_control.aggregate_outcomes(outcomes, ["distribution", "method", "alpha"])
        context |= {
            "reference_level": settings.reference_level,
            "error_control_rows": worst_outcomes.to_dict("records"),
            "test_level": TEST_LEVEL,
            "tolerance_factor": error_control.TOLERANCE_FACTOR,
            "failure_rows": _count_failures(settings),
        }
    else:
        findings = list_model_findings(settings, view.x)
    headline = select_headline(findings)
    topics = {topic: list(group) for topic, group in itertools.groupby(findings, lambda finding: finding.topic)}
    return context | {"topics": topics, "headline": headline, "explorer": build_explorer_data(settings, view, headline)}


def _count_failures(settings: SettingTable) -> list[dict[str, Any]]:
    """Return the failed and drawn samples of each method, distribution, N and n that has any failure."""
    rows = settings.rows
    if "failures" not in rows:
        return []
    rows = rows[(rows["metric"] == rows["metric"].iloc[0]) & (rows["alpha"] == settings.reference_level)]
    rows = rows.merge(settings.method_pairs).drop_duplicates([*settings.setting_axes, "method"])
    key_columns = ["method", "distribution", "variables", "sample_size"]
    counts = rows.groupby(key_columns, sort=False, as_index=False)[["failures", "drawn_sample_count"]].sum()
    return counts[counts["failures"] > 0].to_dict("records")
