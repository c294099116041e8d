"""`gms_hpc.plot`: the selection of a study's figures, and their output."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from gms_hpc.core.axis_indexing import resolve_name
from gms_hpc.core.plotting import FIGURE_FORMATS, save_figure, use_figure_style
from gms_hpc.errors import InputError, format_option
from gms_hpc.reporting.axis_selection import select_figure_layout
from gms_hpc.reporting.figures.planner import FigurePlan, FigurePlanner
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.summary import Summary
from gms_hpc.storage.dataset import ResultSource

# The panels of the paper's two figures, by file prefix.
_PAPER_METRIC_GROUPS: dict[str, Sequence[str]] = {
    "errors": ("TNR", "FOR", "FDR", "TPR"),
    "quality": ("BA", "F1", "MCC"),
}
MAX_FIGURES = 1000


def plot(
    results: ResultSource,
    folder: str | PathLike[str],
    *,
    x: str | None = None,
    lines: str | None = None,
    where: Mapping[str, Any] | None = None,
    metrics: Sequence[str] = (),
    models: bool = False,
    formats: Sequence[str] = ("png",),
) -> list[Path]:
    """Draw the figures of a study, with bands of ±1.96 standard errors.

    Parameters
    ----------
    results
        A result file, or the Dataset from `load`.
    folder
        The output directory.
    x
        An axis, or a numeric option such as `share`. By default density, if it varies.
    lines
        The axis whose values are the lines. By default the procedure. "method" puts all networks in one figure.
    where
        Values of axes to keep.
    metrics
        The panels of one figure, in place of the default figures.
    models
        Draw the statistics of the models. A study without samples has nothing else.
    formats
        Any of "png", "pdf" and "svg".

    Returns
    -------
    list of pathlib.Path
        The files that were written.

    Examples
    --------
    >>> paths = gms_hpc.plot("results.h5", "figures", where={"network": "partial"}, metrics=["TPR", "FDR"])
    >>> [path.suffix for path in paths]
    ['.png']
    """
    summary = Summary.from_results(results, where)
    formats = validate_formats(formats)
    return save_figures(plan_figures(summary, x, lines, metrics, models), Path(folder), formats)


def validate_formats(formats: Sequence[str]) -> list[str]:
    """Return the canonical names of `formats`, which may be a single name. Raise InputError for an unknown one."""
    names = [formats] if isinstance(formats, str) else formats
    return [resolve_name("format", name, FIGURE_FORMATS) for name in names]


def plan_figures(
    summary: Summary, x: str | None, lines: str | None, metrics: Sequence[str], models: bool
) -> list[FigurePlan]:
    """Return the figures of `summary` without drawing them. The other parameters are those of `plot`."""
    settings = SettingTable(summary)
    table = settings.model_rows if models else settings.rows
    if table.empty:
        raise InputError(f"there is nothing to draw yet: {summary.format_progress()}.")
    layout = select_figure_layout(settings, table, x, lines)
    planner = FigurePlanner(summary, table, layout)
    figure_count = len(_PAPER_METRIC_GROUPS) * sum(1 for _ in layout.split_by_figure(planner.rows))
    if figure_count > MAX_FIGURES:
        raise InputError(
            f"the selection has {figure_count:,} figures, and the limit is {MAX_FIGURES:,}. "
            f"Narrow it with {format_option('where')}."
        )
    available_metrics = list(planner.rows["metric"].unique())
    requested_metrics = [metrics] if isinstance(metrics, str) else metrics
    if requested_metrics:
        names = [resolve_name("metric", name, available_metrics) for name in requested_metrics]
        return list(planner.plan_metric_figures({"metrics": names}))
    if "sample_size" in table:
        metric_groups = _PAPER_METRIC_GROUPS | {"measures": summary.list_extra_metrics()}
        return [*planner.plan_metric_figures(metric_groups), *planner.plan_trade_off_figures()]
    return [*planner.plan_metric_figures({"models": available_metrics}), *planner.plan_histogram_figures()]


def save_figures(plans: Iterable[FigurePlan], output_directory: Path, formats: Sequence[str]) -> list[Path]:
    """Draw each of `plans`, save it to `output_directory` in each of the validated `formats`, and return the paths."""
    paths: list[Path] = []
    used_stems: set[str] = set()  # In lower case, because a file system may ignore case.
    with use_figure_style():
        for plan in plans:
            stem = plan.file_stem
            if stem.lower() in used_stems:
                stem = f"{stem}_{len(used_stems)}"
            used_stems.add(stem.lower())
            figure = plan.draw_figure()
            paths += [save_figure(figure, output_directory.expanduser() / f"{stem}.{suffix}") for suffix in formats]
    return paths
