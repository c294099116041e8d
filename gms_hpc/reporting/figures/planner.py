"""The figures of one layout of a summary: metrics against an axis, trade-off curves, and histograms of entries."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas.api.types import is_numeric_dtype

from gms_hpc.core.formatting import format_rounded
from gms_hpc.core.plotting import create_panels
from gms_hpc.reporting.axis_selection import FigureLayout
from gms_hpc.reporting.curves import TRADE_OFF_RATES, build_trade_off_curves, has_trade_offs
from gms_hpc.reporting.figures.panel import draw_histogram, draw_metric, draw_trade_off, list_rotated_labels
from gms_hpc.reporting.figures.style import Palette, build_palette, is_logarithmic
from gms_hpc.reporting.method_labels import drop_placeholder_graph
from gms_hpc.reporting.point_flags import list_flag_notes
from gms_hpc.reporting.summary import Summary
from gms_hpc.reporting.text import CHART_NOTES, format_axis_value

# The value of each axis that is fixed within a figure.
type FixedValues = dict[str, Any]
# The title and the rows of each panel of a figure.
type Facets = list[tuple[str, pd.DataFrame]]

_MAX_PANELS = 20
_MAX_STEM_LENGTH = 120
_FILE_PREFIXES = {"sample_size": "n", "variables": "N", "density": "d", "degree": "degree", "alpha": "alpha"}


class FigurePlan(NamedTuple):
    """A figure that is not drawn yet: its file name without a suffix, and the function that draws it."""

    file_stem: str
    draw_figure: Callable[[], Figure]


class FigurePlanner:
    """Plans the figures of `table`, a table of metrics or of model statistics from `summary`, in `layout`."""

    def __init__(self, summary: Summary, table: pd.DataFrame, layout: FigureLayout) -> None:
        self._summary = summary
        self._layout = layout
        self._table = table
        self.rows = layout.reshape_table(table)
        line_values = list(self.rows[layout.lines].unique())
        study_values = [] if layout.lines in summary.components else summary.study.get(layout.lines, [])
        study_palette = build_palette(layout.lines, summary.components, [*study_values, *line_values])
        self._palette = {value: study_palette[value] for value in line_values}
        varying_axes = [axis for axis in layout.fixed_axes if self.rows[axis].nunique() > 1]
        self._file_name_axes = list(dict.fromkeys(["network", "sample_size", *varying_axes]))
        self._infeasible_points = self._find_infeasible_points()

    def plan_metric_figures(self, metric_groups: Mapping[str, Sequence[str]]) -> Iterator[FigurePlan]:
        """Yield a figure per fixed value and entry of `metric_groups`, which maps a file prefix to its panels."""
        for fixed, rows in self._layout.split_by_figure(self.rows):
            # A metric keeps its panel even if every fit failed, so that the legend shows the count.
            drawable_rows = rows if "failures" in rows else rows.dropna(subset="mean")
            available_metrics = set(drawable_rows["metric"])
            for prefix, group in metric_groups.items():
                metrics = [metric for metric in group if metric in available_metrics]
                if metrics:
                    yield FigurePlan(self._build_stem(prefix, fixed), partial(self._draw_metrics, fixed, rows, metrics))

    def plan_trade_off_figures(self) -> Iterator[FigurePlan]:
        """Yield the ROC and precision–recall figures. A curve runs over a test's levels or over an option's values."""
        layout = self._layout
        if layout.lines not in ("procedure", "method") or not has_trade_offs(self._table, self._summary):
            return
        option = (layout.option_axis, layout.x) if layout.option_axis else None
        points = build_trade_off_curves(self._table, self._summary, option, layout.by_method)
        palette = build_palette(layout.lines, self._summary.components, list(points[layout.lines].unique()))
        has_panel_per_x = layout.x in points and layout.x != "alpha"
        for prefix, rates in TRADE_OFF_RATES.items():
            for fixed, rows in layout.split_by_figure(points, ignored_axes=["alpha"]):
                pages = self._paginate_facets(rows) if has_panel_per_x else [[("", rows)]]
                for facets in pages:
                    draw_figure = partial(self._draw_trade_offs, rates, fixed, facets, palette)
                    yield FigurePlan(self._build_stem(prefix, fixed), draw_figure)

    def plan_histogram_figures(self) -> Iterator[FigurePlan]:
        """Yield the figures of the distribution of the matrix entries on the edges."""
        histogram = self._layout.reshape_table(self._summary.build_histogram())
        for fixed, rows in self._layout.split_by_figure(histogram):
            for facets in self._paginate_facets(rows):
                yield FigurePlan(self._build_stem("entries", fixed), partial(self._draw_histograms, fixed, facets))

    def _build_stem(self, prefix: str, fixed: FixedValues) -> str:
        """Return a file stem such as "errors_kendall_n20". It is not necessarily unique."""
        axes = [axis for axis in self._file_name_axes if axis in fixed]
        parts = [f"{_FILE_PREFIXES.get(axis, '')}{format_rounded(fixed[axis])}" for axis in axes]
        return re.sub(r"[^\w.]+", "_", "_".join([prefix, *parts])).strip("_")[:_MAX_STEM_LENGTH]

    def _draw_metrics(self, fixed: FixedValues, rows: pd.DataFrame, metrics: list[str]) -> Figure:
        """Draw one panel for each of `metrics`."""
        x = self._layout.x
        rows = self._add_infeasible_points(fixed, rows[rows["metric"].isin(metrics)])
        legend = self._build_legend(rows, self._palette)
        column_count = 2 if len(metrics) == 4 else min(len(metrics), 3)
        figure, panels = create_panels(
            len(metrics),
            column_count,
            self._format_title(fixed),
            legend,
            note=_format_metric_notes(rows, self._summary),
            marker_only_labels=() if is_numeric_dtype(rows[x]) else legend,
            rotated_tick_labels=list_rotated_labels(rows[x]),
        )
        logarithmic_x = is_logarithmic(x, self.rows[x].unique().tolist())
        for metric, panel in zip(metrics, panels, strict=True):
            metric_rows = rows[rows["metric"] == metric]
            metadata = self._summary.metrics[metric]
            if not self._summary.uses_level:  # Omit the line at the level α.
                metadata = metadata | {"is_error_rate": False}
            draw_metric(panel, metric_rows, metadata, self._layout, self._palette, logarithmic_x)
        return figure

    def _find_infeasible_points(self) -> pd.DataFrame:
        """Return one row per point without a feasible matrix. Only a table of metrics lacks such rows."""
        if "sample_size" not in self.rows:
            return pd.DataFrame()
        model_rows = self._summary.build_table(models=True)
        is_infeasible_point = (model_rows["models"] == 0) & (model_rows["metric"] == "density_realised")
        return self._layout.reshape_table(model_rows[is_infeasible_point])

    def _add_infeasible_points(self, fixed: FixedValues, rows: pd.DataFrame) -> pd.DataFrame:
        """Add rows without a mean for the infeasible points that match `fixed`, so that the figure marks them."""
        points, lines = self._infeasible_points, self._layout.lines
        if points.empty or self._layout.x not in points:
            return rows
        for axis in fixed.keys() & set(points):
            points = points[points[axis] == fixed[axis]]
        missing_axes = [axis for axis in {lines, "alpha"} if axis not in points]
        cells = rows[[*missing_axes, "metric"]].drop_duplicates()
        empty_rows = points.drop(columns="metric").merge(cells, how="cross")
        if empty_rows.empty:
            return rows
        return pd.concat([rows, empty_rows[empty_rows[lines].isin(self._palette)]])

    def _draw_trade_offs(self, rates: tuple[str, str], fixed: FixedValues, facets: Facets, palette: Palette) -> Figure:
        lines = self._layout.lines
        points = pd.concat([rows for _, rows in facets])
        notes = list_flag_notes(points)
        if "precision" in rates:
            notes.append(CHART_NOTES["precision"])
        for title, rows in facets:
            if len(failed_points := rows[rows["TPR"].isna()]):
                names = (failed_points[lines] + ", " + failed_points["point_label"]).str.rstrip(", ").unique()
                location = f" at {title}" if len(facets) > 1 else ""
                notes.append(f"{CHART_NOTES['all_failed']}{location}: {'; '.join(names)}.")
        figure, panels = self._create_faceted_figure(fixed, facets, palette, " ".join(notes))
        for panel, (_, rows) in zip(panels, facets, strict=True):
            draw_trade_off(panel, rows, rates, lines, palette)
        return figure

    def _draw_histograms(self, fixed: FixedValues, facets: Facets) -> Figure:
        palette = {value: style._replace(marker="") for value, style in self._palette.items()}
        figure, panels = self._create_faceted_figure(fixed, facets, palette)
        for panel, (_, rows) in zip(panels, facets, strict=True):
            draw_histogram(panel, rows, self._layout.lines, palette)
        return figure

    def _paginate_facets(self, rows: pd.DataFrame) -> list[Facets]:
        """Split `rows` into one facet per value of x, and those into figures of at most `_MAX_PANELS`."""
        x = self._layout.x
        facets = [(format_axis_value(x, value), group) for value, group in rows.groupby(x, sort=False)]
        return [facets[start : start + _MAX_PANELS] for start in range(0, len(facets), _MAX_PANELS)]

    def _create_faceted_figure(
        self, fixed: FixedValues, facets: Facets, palette: Palette, note: str = ""
    ) -> tuple[Figure, list[Axes]]:
        """Return a figure with its legend and `note`, and an empty titled panel for each of `facets`."""
        lines = self._layout.lines
        all_rows = pd.concat([rows for _, rows in facets])
        legend = self._build_legend(all_rows, palette)
        # A line that has at most one point in every panel appears in the legend as a marker only.
        connected_lines = {value for _, rows in facets for value in rows.loc[rows.duplicated(lines), lines]}
        labeled_lines = zip(legend, all_rows[lines].unique(), strict=False)
        marker_only_labels = [label for label, value in labeled_lines if value not in connected_lines]
        column_count = len(facets) if len(facets) < 4 else math.ceil(math.sqrt(len(facets)))
        figure, panels = create_panels(
            len(facets),
            column_count,
            self._format_title(fixed),
            legend,
            note=note,
            marker_only_labels=marker_only_labels,
        )
        for panel, (title, _) in zip(panels, facets, strict=True):
            panel.set_title(title)
        return figure, panels

    def _format_title(self, fixed: FixedValues) -> str:
        axis_values = drop_placeholder_graph(fixed, self._summary.components)
        if not self._summary.uses_level:
            axis_values.pop("alpha", None)
        title = ", ".join(format_axis_value(axis, value) for axis, value in axis_values.items())
        if self._summary.is_unfinished:
            title += f". Unfinished: {self._summary.format_progress()}"
        if self._summary.infeasible_count:
            title += f". The study had {self._summary.infeasible_count:,} infeasible matrices"
        return title

    def _build_legend(self, rows: pd.DataFrame, palette: Palette) -> Palette:
        """Return the style of each line in `rows` by its label, which counts failed fits or infeasible matrices."""
        legend = {}
        for value, line_rows in rows.groupby(self._layout.lines, sort=False):
            label = format_axis_value(self._layout.lines, value)
            if "failures" in line_rows:
                failure_count = _drop_repeated_fits(line_rows).groupby("metric")["failures"].sum().max()
                label += f" ({failure_count:,.0f} failed)" if failure_count else ""
            if "sample_size" not in line_rows and "infeasible" in line_rows:
                infeasible_count = line_rows.groupby("metric")["infeasible"].sum().max()
                label += f" ({infeasible_count:,} infeasible)" if infeasible_count else ""
            legend[label] = palette[value]
        return legend


def _drop_repeated_fits(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one row of a fit that is repeated for each level, network or x because its method ignores that axis."""
    is_repeated = rows["needs_level"].eq(False) & (rows["alpha"] != rows["alpha"].iloc[0])
    if "network" in rows:
        is_repeated |= rows["ignores_network"].eq(True) & (rows["network"] != rows["network"].iloc[0])
    if "is_constant" in rows:
        is_repeated |= rows["is_constant"].eq(True) & rows.index.duplicated()
    return rows[~is_repeated]


def _format_metric_notes(rows: pd.DataFrame, summary: Summary) -> str:
    """Return the notes that explain the bands, reference lines and markers of a figure of `rows`."""
    has_standard_errors = rows["se"].notna().any()
    is_applicable = {
        "band": has_standard_errors,
        "level": summary.uses_level and any(summary.metrics[name]["is_error_rate"] for name in rows["metric"].unique()),
        summary.sampling_unit: has_standard_errors and summary.sampling_unit != "graph",
        "constant": "is_constant" in rows and rows["is_constant"].eq(True).any(),
        "missing": rows["mean"].isna().any(),
    }
    notes = [CHART_NOTES[name] for name in is_applicable if is_applicable[name]]
    return " ".join([*notes, *list_flag_notes(rows)])
