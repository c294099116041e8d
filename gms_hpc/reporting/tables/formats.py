"""The output of a `PaperTable` as LaTeX, Markdown or CSV. In each, the user's labels are escaped."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from gms_hpc.core.file_output import write_atomically, write_csv
from gms_hpc.core.formatting import format_rounded, replace_control_characters
from gms_hpc.reporting.tables.latex_text import escape_latex, list_engine_requirements
from gms_hpc.reporting.tables.paper_table import FAILURE_SYMBOL, UNDEFINED_SYMBOL, Cell, Key, PaperTable
from gms_hpc.reporting.text import format_axis_value, get_symbol

TABLE_SUFFIXES = (".csv", ".tex", ".md")
# The heading of the only column of a table that has no column axis.
_VALUE_HEADING = "mean (standard error)"
# The characters that Markdown interprets. An underscore between two letters or digits is not one.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# In characters: the text width of the LaTeX class article in two fonts, and the space between columns.
_PAGE_WIDTH, _SMALL_FONT_PAGE_WIDTH, _COLUMN_GAP = 66, 90, 2
_LATEX_CELL_SYMBOLS = str.maketrans(
    {"-": "$-$", "∞": r"$\infty$", FAILURE_SYMBOL: r"$^\dagger$", UNDEFINED_SYMBOL: r"$^\ddagger$"}
)


def write_table(table: PaperTable, path: Path) -> None:
    """Write `table` to `path`, in the format that its suffix selects from `TABLE_SUFFIXES`.

    LaTeX and Markdown get the metrics' titles. CSV keeps their names, by which a program selects its columns.
    """
    suffix = path.suffix.lower()
    if suffix == ".csv":
        frame = _build_frame(table, lambda label: label, "{}*")  # `write_csv` escapes the labels.
        write_csv(frame, path, formatted_number_columns=range(len(table.row_axes), frame.shape[1]))
        return
    table = table.apply_metric_titles()
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(format_latex(table) if suffix == ".tex" else format_markdown(table), "utf-8")


def _build_headings(table: PaperTable) -> list[tuple[str, ...]]:
    """Return each column's heading, with one element per column axis."""
    headings = [tuple(map(format_axis_value, table.column_axes, column, strict=True)) for column in table.columns]
    return [heading or (_VALUE_HEADING,) for heading in headings]


def _build_frame(table: PaperTable, escape_label: Callable[[Any], Any], best_template: str) -> pd.DataFrame:
    """Return `table` with a single header row, formatted cells, and `escape_label` applied to every label."""
    headings = [*table.row_axes, *(", ".join(heading) for heading in _build_headings(table))]
    records = []
    for row in table.rows:
        cells = [_format_cell(cell, best_template) for cell in table.get_row_cells(row)]
        records.append([*map(escape_label, row), *cells])
    return pd.DataFrame(records, columns=list(map(escape_label, headings)))


def _format_cell(cell: Cell, best_template: str) -> str:
    """Format `cell` as "mean (standard error)" with its footnote symbols. `best_template` wraps the best mean."""
    text = best_template.format(cell.mean) if cell.is_best else cell.mean
    if cell.standard_error:
        text += f" ({cell.standard_error})"
    if cell.has_failures:
        text += FAILURE_SYMBOL
    if cell.has_undefined_values:
        text += UNDEFINED_SYMBOL
    return text


def format_markdown(table: PaperTable) -> str:
    """Return `table` as a Markdown pipe table, followed by a paragraph with its notes."""
    alignments = ["left"] * len(table.row_axes) + ["right"] * len(table.columns)
    frame = _build_frame(table, _escape_markdown, "**{}**")
    text = frame.to_markdown(index=False, colalign=alignments, disable_numparse=True)
    return f"{text}\n\n{' '.join(map(_escape_markdown, table.notes))}\n"


def _escape_markdown(label: Any) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", replace_control_characters(format_rounded(label)))


def format_latex(table: PaperTable) -> str:
    """Return `table` as a `tabular` for \\input, which needs the package booktabs. Its notes become comments.

    A table that is too wide for a page gets a small font, and any columns that still overflow continue below.
    """
    tabulars = _format_tabular(table)
    if _estimate_width(table, table.columns) > _PAGE_WIDTH:
        parts = [_format_tabular(replace(table, columns=part)) for part in _split_columns(table, table.columns)]
        tabulars = "{\\scriptsize\\setlength{\\tabcolsep}{3pt}\n" + "\\par\\medskip\n".join(parts) + "}\n"
    notes = [*table.notes, *list_engine_requirements(tabulars)]
    return "".join(f"% {replace_control_characters(note)}\n" for note in notes) + tabulars


def _split_columns(table: PaperTable, columns: list[Key], level: int = 0) -> list[list[Key]]:
    """Split `columns` of `table` into parts that each fit a page in the small font.

    The columns under one heading at `level` stay together. If they are too wide, they are split at the next level.
    """

    def fits_page(part: list[Key]) -> bool:
        return _estimate_width(table, part) <= _SMALL_FONT_PAGE_WIDTH

    parts: list[list[Key]] = []
    is_last_part_open = False
    for group in _group_columns(columns, level):
        if is_last_part_open and fits_page(parts[-1] + group):
            parts[-1] += group
        elif len(group) == 1 or fits_page(group):
            parts.append(group)
            is_last_part_open = True
        else:
            parts += _split_columns(table, group, level + 1)
            is_last_part_open = False
    return parts


def _group_columns(columns: list[Key], level: int) -> list[list[Key]]:
    """Return the runs of `columns` that share a heading on the column axis at index `level`."""
    return [list(group) for _, group in itertools.groupby(columns, lambda column: column[: level + 1])]


def _estimate_width(table: PaperTable, columns: list[Key]) -> int:
    """Return the number of characters across a `tabular` with the row labels of `table` and its `columns`."""
    row_labels = [[*map(get_symbol, table.row_axes)], *([*map(format_rounded, row)] for row in table.rows)]
    label_width = sum(max(map(len, labels)) + _COLUMN_GAP for labels in zip(*row_labels, strict=True))
    return label_width + _estimate_column_width(table, columns, 0)


def _estimate_column_width(table: PaperTable, columns: list[Key], level: int) -> int:
    """Return the width of `columns` with their headings from `level` on. A long heading widens its columns."""
    if level == len(table.column_axes):
        (column,) = columns
        return max(len(_format_cell(table.cells.get(row + column, Cell()), "{}")) for row in table.rows) + _COLUMN_GAP
    width = 0
    for group in _group_columns(columns, level):
        heading = format_axis_value(table.column_axes[level], group[0][level])
        width += max(len(heading) + _COLUMN_GAP, _estimate_column_width(table, group, level + 1))
    return width


def _format_tabular(table: PaperTable) -> str:
    alignment = "l" * len(table.row_axes) + "c" * len(table.columns)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *_build_latex_header(table),
        r"\midrule",
        *_build_latex_body(table),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _build_latex_header(table: PaperTable) -> Iterator[str]:
    """Yield one row per column axis. An outer heading spans its columns, and the last row names the row axes."""
    headings = _build_headings(table)
    for level in range(len(headings[0]) - 1):
        cells = [""] * len(table.row_axes)
        rules = []
        last_column = len(table.row_axes)
        for prefix, group in itertools.groupby(heading[: level + 1] for heading in headings):
            column_count = len(list(group))
            cells.append(rf"\multicolumn{{{column_count}}}{{c}}{{{_format_latex_label(prefix[-1])}}}")
            rules.append(rf"\cmidrule(lr){{{last_column + 1}-{last_column + column_count}}}")
            last_column += column_count
        yield _join_latex_cells(cells)
        yield " ".join(rules)
    labels = [*map(get_symbol, table.row_axes), *(heading[-1] for heading in headings)]
    yield _join_latex_cells(map(_format_latex_label, labels))


def _build_latex_body(table: PaperTable) -> Iterator[str]:
    """Yield one line per row. Leading labels that repeat those of the previous row are blank."""
    for previous_row, row in itertools.pairwise([(), *table.rows]):
        labels = [
            "" if row[: level + 1] == previous_row[: level + 1] else _format_latex_label(value)
            for level, value in enumerate(row)
        ]
        yield _join_latex_cells([*labels, *map(_format_latex_cell, table.get_row_cells(row))])


def _format_latex_label(value: Any) -> str:
    """Escape the label `value`. A negative number, alone or after "=", gets a minus sign instead of a hyphen."""
    return escape_latex(re.sub(r"(^|= ?)-(?=\d)", r"\1−", format_rounded(value)))


def _format_latex_cell(cell: Cell) -> str:
    return _format_cell(cell, r"\textbf{{{}}}").translate(_LATEX_CELL_SYMBOLS) or "--"


def _join_latex_cells(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
