"""Every format of a paper's table, with 0 to 3 row axes and 0 to 3 column axes."""

import csv
import io
import itertools
import re
import subprocess

import pandas as pd
import pytest

from gms_hpc.core.file_output import write_csv
from gms_hpc.reporting.tables.formats import format_latex, format_markdown, write_table
from gms_hpc.reporting.tables.paper_table import Cell, PaperTable

ROW_VALUES = {"method": ["BH", "=1+1"], "variables": [6, 9], "weight": [-0.3, 0.3]}
COLUMN_VALUES = {"metric": ["TPR", "MCC"], "sample_size": [30, 90], "graph": ["band", "hub"]}
COLUMN_HEADINGS = [["TPR", "MCC"], ["n = 30", "n = 90"], ["band", "hub"]]
AXIS_COUNTS = list(itertools.product(range(4), repeat=2))
with_axis_counts = pytest.mark.parametrize(("row_axis_count", "column_axis_count"), AXIS_COUNTS)


@pytest.fixture(autouse=True)
def widen_page(monkeypatch):
    """Keep each table in one `tabular`. test_paper_output.py has a table that is split."""
    monkeypatch.setattr("gms_hpc.reporting.tables.formats._PAGE_WIDTH", 1000)


def build_table(row_axis_count, column_axis_count):
    """The cell in row i and column j has the mean -i.j, counted from 1."""
    row_axes, column_axes = list(ROW_VALUES)[:row_axis_count], list(COLUMN_VALUES)[:column_axis_count]
    rows = list(itertools.product(*map(ROW_VALUES.get, row_axes)))
    columns = list(itertools.product(*map(COLUMN_VALUES.get, column_axes)))
    cells = {
        row + column: Cell(f"-{i}.{j}", "0.03") for i, row in enumerate(rows, 1) for j, column in enumerate(columns, 1)
    }
    return PaperTable(row_axes, column_axes, rows, columns, cells, ["A note."])


def build_expected_numbers(table):
    return [[f"-{i + 1}.{j + 1} (0.03)" for j in range(len(table.columns))] for i in range(len(table.rows))]


def build_expected_headings(column_axis_count):
    if not column_axis_count:
        return [("mean (standard error)",)]
    return list(itertools.product(*COLUMN_HEADINGS[:column_axis_count]))


def parse_latex_rows(text):
    """Return the cells of each row, with a spanning cell repeated in each of its columns."""
    text = re.sub(r"\\multicolumn\{(\d+)\}\{c\}\{(.*?)\}", lambda match: " & ".join([match[2]] * int(match[1])), text)
    lines = [line.removesuffix(r"\\") for line in text.replace("$-$", "-").splitlines() if line.endswith(r"\\")]
    return [[cell.strip() for cell in line.split("&")] for line in lines]


@with_axis_counts
def test_csv_escapes_user_text_and_not_numbers(row_axis_count, column_axis_count, tmp_path):
    table = build_table(row_axis_count, column_axis_count)
    write_table(table, tmp_path / "table.csv")
    header, *body = csv.reader((tmp_path / "table.csv").read_text().splitlines())
    assert header == [*table.row_axes, *map(", ".join, build_expected_headings(column_axis_count))]
    assert [row[row_axis_count:] for row in body] == build_expected_numbers(table)
    expected_labels = [["'=1+1" if value == "=1+1" else str(value) for value in row] for row in table.rows]
    assert [row[:row_axis_count] for row in body] == expected_labels


@with_axis_counts
def test_markdown_has_every_heading_and_number(row_axis_count, column_axis_count):
    table = build_table(row_axis_count, column_axis_count)
    lines = [line for line in format_markdown(table).splitlines() if line.startswith("|")]
    header, _, *body = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    assert header == [*table.row_axes, *map(", ".join, build_expected_headings(column_axis_count))]
    assert [row[row_axis_count:] for row in body] == build_expected_numbers(table)
    assert [row[:row_axis_count] for row in body] == [list(map(str, row)) for row in table.rows]


@with_axis_counts
def test_latex_has_every_heading_and_number(row_axis_count, column_axis_count):
    table = build_table(row_axis_count, column_axis_count)
    rows = parse_latex_rows(format_latex(table))
    header_row_count = max(column_axis_count, 1)
    header, body = rows[:header_row_count], rows[header_row_count:]
    headings = list(zip(*(row[row_axis_count:] for row in header), strict=True))
    assert headings == build_expected_headings(column_axis_count)
    assert header[-1][:row_axis_count] == ["method", "N", "weight"][:row_axis_count]
    assert [row[row_axis_count:] for row in body] == build_expected_numbers(table)
    labels = pd.DataFrame([[cell or None for cell in row[:row_axis_count]] for row in body]).ffill()
    assert labels.to_numpy().tolist() == [list(map(str, row)) for row in table.rows]


def test_a_wide_latex_table_is_split_between_its_outer_headings(monkeypatch):
    monkeypatch.setattr("gms_hpc.reporting.tables.formats._PAGE_WIDTH", 66)
    table = build_table(1, 3)
    table.metric_titles = {"TPR": "A title that is wider than the four columns below it together"}
    parts = format_latex(table.apply_metric_titles()).split(r"\par\medskip")
    assert [parse_latex_rows(part)[0][1:] for part in parts] == [[table.metric_titles["TPR"]] * 4, ["MCC"] * 4]


def test_csv_escapes_columns_with_duplicate_names():
    stream = io.StringIO()
    write_csv(pd.DataFrame([["=a", "-b", -1.5]], columns=["@x", "@x", 7]), stream)
    assert stream.getvalue().splitlines() == ["'@x,'@x,7", "'=a,'-b,-1.5"]


@pytest.mark.latex
def test_every_layout_compiles_and_prints_its_headings(tmp_path):
    tables = [build_table(*counts) for counts in AXIS_COUNTS]
    marked_cell = Cell("∞", "∞", is_best=True, has_failures=True, has_undefined_values=True)
    tables[-1].cells[tables[-1].rows[0] + tables[-1].columns[0]] = marked_cell
    preamble = r"\documentclass{article}\usepackage{booktabs}\pagestyle{empty}\begin{document}\tiny"
    (tmp_path / "paper.tex").write_text(
        "\n".join([preamble, "\\newpage\n".join(map(format_latex, tables)), r"\end{document}"])
    )
    options = {"check": True, "stdin": subprocess.DEVNULL, "timeout": 300, "cwd": tmp_path}
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], **options)
    subprocess.run(["pdftotext", "-layout", "paper.pdf"], **options)
    pages = (tmp_path / "paper.txt").read_text().split("\f")[:-1]
    for page, (row_axis_count, column_axis_count) in zip(pages, AXIS_COUNTS, strict=True):
        expected = ["TPR", "MCC"] if column_axis_count else ["mean", "(standard", "error)"]
        assert page.split("\n")[0].split()[-len(expected) :] == expected
        assert ("−0.3" in page) == (row_axis_count == 3)
