"""Matplotlib figures made of panels that share one legend."""

import contextlib
import math
import textwrap
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gms_hpc.core.file_output import write_atomically
from gms_hpc.core.formatting import replace_control_characters

FIGURE_FORMATS = ("png", "pdf", "svg")
GRID_COLOR = "#e4e4e4"
LINE_WIDTH = 1.6

# Lengths are in inches. A panel's width and height include its ticks, axis labels and title.
_PANEL_WIDTH = 4.2
_PANEL_HEIGHT = 3.1
_ROW_SPACING = 0.85
_MIN_FIGURE_WIDTH = 6.0

_RC_PARAMS: dict[Any, Any] = {
    "text.parse_math": False,  # A name such as $x$ is text.
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.titlesize": 11,
    "axes.titley": 1.0,  # Placing a title automatically measures every tick label again.
    "grid.color": GRID_COLOR,
    "pdf.fonttype": 42,  # Journals reject Type 3 fonts.
    "svg.fonttype": "none",
}


class LineStyle(NamedTuple):
    """The appearance of one series. `dashes` has Matplotlib's on and off lengths, and is empty for a solid line."""

    color: str
    dashes: tuple[float, ...]
    marker: str
    width: float = LINE_WIDTH


@contextlib.contextmanager
def use_figure_style() -> Iterator[None]:
    """Apply the package's Matplotlib settings within the block."""
    with matplotlib.rc_context(_RC_PARAMS):
        yield


def build_line_options(style: LineStyle, **overrides: Any) -> dict[str, Any]:
    """Return the keyword arguments of `Axes.plot` for `style`, updated with `overrides`."""
    return {
        "color": style.color,
        "linestyle": (0, style.dashes) if style.dashes else "-",
        "linewidth": style.width,
        "marker": style.marker,
        "markersize": 3.5 + style.width,
        "markerfacecolor": "none",
        "zorder": 3 - style.width / 10,  # A wide line goes under the thin ones.
        **overrides,
    }


def create_panels(
    panel_count: int,
    column_count: int,
    title: str,
    legend: Mapping[str, LineStyle],
    *,
    note: str = "",
    marker_only_labels: Collection[str] = (),
    rotated_tick_labels: Collection[str] = (),
) -> tuple[Figure, list[Axes]]:
    """Create a figure with a grid of empty panels and one legend. Return it with the panels in row-major order.

    The layout is computed in inches from the lengths of the texts, because a layout engine would draw each figure
    twice.

    Parameters
    ----------
    panel_count, column_count
        The number of panels, and how many are in a row.
    title, note
        The texts above the panels and below the legend.
    legend
        The style of each series, by label.
    marker_only_labels
        The keys of `legend` that are shown without a line.
    rotated_tick_labels
        The rotated labels that the caller will put on each x axis. Space is reserved for them.
    """
    panel_width = max(_PANEL_WIDTH, 0.33 * len(rotated_tick_labels))
    width = max(panel_width * column_count, _MIN_FIGURE_WIDTH)
    title_lines = textwrap.wrap(replace_control_characters(title), int(width * 11))
    note_lines = textwrap.wrap(note, int(width * 16))
    legend_labels = [textwrap.shorten(replace_control_characters(label), int(width * 12)) for label in legend]
    legend_column_count = _count_legend_columns(legend_labels, width)

    tick_label_height = 0.036 * max(map(len, rotated_tick_labels), default=0)
    note_height = 0.15 * len(note_lines) + 0.05
    legend_height = 0.22 * math.ceil(len(legend_labels) / legend_column_count)
    top_margin = 0.5 + 0.2 * len(title_lines)
    bottom_margin = 0.7 + tick_label_height + legend_height + note_height
    axes_height = _PANEL_HEIGHT - _ROW_SPACING
    row_spacing = _ROW_SPACING + tick_label_height
    row_count = math.ceil(panel_count / column_count)
    height = top_margin + axes_height * row_count + row_spacing * (row_count - 1) + bottom_margin

    figure = Figure((width, height))
    grid = figure.add_gridspec(
        row_count,
        column_count,
        wspace=0.24,
        hspace=row_spacing / axes_height,
        left=max(0.75, tick_label_height) / width,
        right=1 - 0.2 / width,
        top=1 - top_margin / height,
        bottom=bottom_margin / height,
    )
    figure.suptitle("\n".join(title_lines), y=1 - 0.1 / height, fontsize=11)
    figure.text(0.5, 0.06 / height, "\n".join(note_lines), ha="center", va="bottom", fontsize=8, color="#555555")
    figure.legend(
        [_create_legend_handle(style, has_line=label not in marker_only_labels) for label, style in legend.items()],
        legend_labels,
        loc="lower center",
        bbox_to_anchor=(0.5, note_height / height),
        ncols=legend_column_count,
        frameon=False,
        handlelength=3.5,
    )
    panels = [figure.add_subplot(grid[index]) for index in range(panel_count)]
    for panel in panels:
        panel.grid(True)
        panel.set_axisbelow(True)
    return figure, panels


def _count_legend_columns(labels: list[str], figure_width: float) -> int:
    """Return how many of the legend's `labels` fit side by side in `figure_width` inches, and at least 1."""
    entry_width = 0.8 + 0.085 * max(map(len, labels))
    return max(min(len(labels), int(figure_width / entry_width)), 1)


def _create_legend_handle(style: LineStyle, has_line: bool) -> Line2D:
    handle = Line2D([], [], **build_line_options(style))
    if not has_line:
        handle.set_linestyle("")
    return handle


def save_figure(figure: Figure, path: Path) -> Path:
    """Write `figure` atomically to `path`, in the format of its suffix, and return `path`."""
    with write_atomically(path) as temporary_path, warnings.catch_warnings():
        if path.suffix.lower() == ".svg":  # The viewer draws its text, so a glyph missing from our fonts is harmless.
            warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=130)
    return path
