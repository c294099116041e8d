"""The JSON of the report's explorer. The page's script only selects from it and draws."""

from typing import Any

import pandas as pd

from gms_hpc.core.formatting import format_value
from gms_hpc.core.plotting import GRID_COLOR
from gms_hpc.reporting.axis_selection import View, select_initial_view
from gms_hpc.reporting.curves import RATE_TITLES, TRADE_OFF_METRICS, TRADE_OFF_RATES, has_trade_offs
from gms_hpc.reporting.figures import style
from gms_hpc.reporting.findings.claims import sort_by_gap
from gms_hpc.reporting.findings.topics import Finding
from gms_hpc.reporting.html.data_source import Json, build_data_source
from gms_hpc.reporting.point_flags import FLAG_NOTES, OUTLINE_MARKERS
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.text import CHART_NOTES, CONFIDENCE_Z, ENTRY_DENSITY

_TRADE_OFF_TITLES = {"roc": "ROC curves", "precision_recall": "Precision–recall curves"}


def build_explorer_data(settings: SettingTable, initial_view: View, headline: Finding | None) -> Json:
    """Return the data sources, the chart types that read them, and the appearance and notes of all charts.

    The explorer opens on `initial_view`. `headline` selects the chart at the top of the page. The
    keys of "chartTypes" are the values of the URL parameter `show`.
    """
    summary = settings.summary
    sources, chart_types = {}, {}
    model_view = initial_view
    if settings.has_metrics:
        sources["errors"] = build_data_source(settings, settings.rows)
        error_rates = sorted({"FDR", *settings.methods["controlled_error_rate"]} - {""})
        chart_types["errors"] = _build_chart_type("Errors", "errors", initial_view, [*error_rates, "TPR"])
        if has_trade_offs(settings.rows, summary):
            chart_types |= _build_trade_off_chart_types(initial_view)
        model_view = select_initial_view(settings, settings.model_rows)
    sources["models"] = build_data_source(settings, settings.model_rows)
    statistics = ["mean_abs", "min_eigenvalue"]
    chart_types["models"] = _build_chart_type("Statistics of the models", "models", model_view, statistics)
    histogram = summary.build_histogram()
    if len(histogram):
        sources["entries"] = build_data_source(settings, histogram.assign(metric=ENTRY_DENSITY))
        entry_view = model_view._replace(x="entry")
        chart_types["entries"] = _build_chart_type("Entries on the edges", "entries", entry_view, [], hasFixedX=True)
    return {
        "sources": sources,
        "chartTypes": chart_types,
        "appearance": _build_appearance(),
        "notes": CHART_NOTES | {"sampling_unit": CHART_NOTES.get(summary.sampling_unit, "")},
        "usesLevel": settings.summary.uses_level,
        "progressNote": f"Unfinished: {summary.format_progress()}." if summary.is_unfinished else "",
        "headlineParameters": _build_url_parameters(settings, initial_view, headline) if headline else [],
    }


def _build_chart_type(title: str, source: str, view: View, metrics: list[str], **properties: Any) -> Json:
    """Describe a chart type that reads the data source named `source`, and opens on `view` with `metrics`."""
    fixed = {axis: format_value(value) for axis, value in view.fixed.items()}
    initial_view = view._asdict() | {"fixed": fixed, "metrics": metrics}
    return {"title": title, "source": source, "initialView": initial_view, **properties}


def _build_trade_off_chart_types(view: View) -> Json:
    """Describe the ROC and precision–recall charts. They open on the panels and fixed values of `view`."""
    lines = view.lines if view.lines in ("method", "network") else "procedure"
    return {
        name: _build_chart_type(
            _TRADE_OFF_TITLES[name],
            "errors",
            view._replace(x="alpha", lines=lines),
            list(TRADE_OFF_METRICS),
            hasFixedX=True,
            tradeOffRates=[{"name": rate, "title": RATE_TITLES[rate]} for rate in rates],
        )
        for name, rates in TRADE_OFF_RATES.items()
    }


def _build_appearance() -> Json:
    """Return the constants that make the page's charts look like the figures."""
    outlines = {flag: style.PLOTLY_MARKERS[marker] for flag, marker in OUTLINE_MARKERS.items()}
    return {
        "confidenceZ": CONFIDENCE_Z,
        "bandOpacity": style.BAND_OPACITY,
        "gridColor": GRID_COLOR,
        "guideColor": style.GUIDE_COLOR,
        "labelSpacing": style.LABEL_SPACING,
        "labelOffsets": style.LABEL_OFFSETS,
        "dodgeWidth": style.DODGE_WIDTH,
        "flags": [{"flag": flag, "note": note, "outline": outlines.get(flag)} for flag, note in FLAG_NOTES.items()],
    }


def _build_url_parameters(settings: SettingTable, view: View, finding: Finding) -> list[tuple[str, str]]:
    """Return the URL parameters that change `view` so that it shows the metric and the example of `finding`."""
    first_claim, last_claim = finding.claims[0], finding.claims[-1]
    examples = pd.concat([claim.examples for claim in finding.claims])
    if "rival_mean" in examples:
        examples = sort_by_gap(examples)
    metrics = [first_claim.metric, *(("TPR", "FDR") if settings.has_metrics else ())]
    parameters = [("metrics", metric) for metric in metrics]
    if len(examples):
        parameters += [(axis, format_value(examples[axis].tolist()[0])) for axis in settings.axes]
    # The panels show an axis along which the winner or the direction changes.
    for axis in settings.setting_axes:
        if axis not in (view.x, view.lines) and set(first_claim.rows[axis]).isdisjoint(last_claim.rows[axis]):
            parameters.append(("panels", axis))
    spans_networks = "rival" in examples and (examples["network"] != examples["rival_network"]).any()
    if spans_networks and view.x != "method":
        parameters.append(("lines", "method" if settings.methods["procedure"].nunique() > 1 else "network"))
    return parameters
