"""Files with the defects that real ones had, each with its expected result."""

import sys

import numpy as np
import pandas as pd
import pytest
from support import CASES

import gms_hpc


def select_edges(file_name, **options):
    edges = gms_hpc.select(CASES / file_name, **options).edges.query("selected")
    return set(zip(edges["source"], edges["target"], strict=True))


def build_chain(prefix, variable_count):
    return {(f"{prefix}{k}", f"{prefix}{k + 1}") for k in range(1, variable_count)}


@pytest.mark.parametrize(
    ("file_name", "arguments", "expected"),
    [
        ("missing_codes/coded.csv", [], ["999 in 'q1'", "--na 999"]),
        ("missing_codes/null_cells.csv", [], ["values are missing", "--missing impute"]),
        ("planned_missing/data.csv", [], ["with --missing impute.\n"]),
        ("planned_missing/data.csv", ["--missing", "drop"], ["only 0 of 300 rows", "--missing impute"]),
        ("rounded_dependence/items_and_mean.csv", [], ["'q1', 'q2'", "'scale_mean' are collinear"]),
        ("rounded_dependence/percentages.csv", [], ["'part1', 'part2'", "'part8' are collinear"]),
        ("correlation_matrix/data.csv", ["--network", "pearson"], ["--observations"]),
        ("correlation_matrix/lower_triangle.csv", ["--procedure", "glasso"], ["--observations"]),
        ("correlation_matrix/data.csv", ["--observations", "500", "--network", "kendall"], ["needs the rows"]),
        ("power_too_low/data.csv", ["--observations", "500"], ["square matrix"]),
        ("several_header_rows/tickers.csv", [], ["2 (with 'STK4')", "--header-row"]),
        ("several_header_rows/survey.csv", [], ["--header-row"]),
        (
            "several_header_rows/survey_one_header.csv",
            [],
            ["'ExternalReference' has no", "'Status', 'Progress', 'Finished'"],
        ),
        ("labels_and_dates/words.csv", [], ["code the answers as numbers"]),
        ("spreadsheet/data.xlsx", ["--sheet", "Dta"], ["unknown sheet"]),
    ],
)
def test_invalid_file_gives_one_message_with_a_remedy(cli, file_name, arguments, expected):
    exit_code, stdout, stderr = cli("select", CASES / file_name, *arguments)
    assert (exit_code, stdout, stderr.count("\n")) == (2, "", 1)
    assert all(part in stderr for part in expected), stderr


def test_declared_missing_code_equals_an_empty_cell():
    coded = gms_hpc.select(CASES / "missing_codes/coded.csv", na=999, missing="drop")
    pd.testing.assert_frame_equal(coded.edges, gms_hpc.select(CASES / "missing_codes/blank.csv", missing="drop").edges)
    assert select_edges("missing_codes/coded.csv", na="999", missing="drop") == build_chain("q", 8)
    assert gms_hpc.select(CASES / "missing_codes/coded.csv", na="none").sample_size == 200


@pytest.mark.parametrize(("code", "is_code"), [(9, True), (-1, True), (-9, True), (99, True), (98, True), (6, False)])
def test_missing_codes_are_detected_in_likert_items(code, is_code):
    frame = pd.read_csv(CASES / "missing_codes/blank.csv").fillna(code)
    if is_code:
        with pytest.raises(gms_hpc.InputError, match=f"{code} in 'q1'"):
            gms_hpc.select(frame)
    else:
        assert gms_hpc.select(frame).sample_size == 200


def test_imputation_recovers_the_chain_under_planned_missingness():
    assert select_edges("planned_missing/data.csv", missing="impute", network="partial") == build_chain("q", 9)
    # The default network also requires an edge between the latent variables, which are estimated less precisely.
    default_edges = select_edges("planned_missing/data.csv", missing="impute")
    assert default_edges <= build_chain("q", 9)
    assert len(default_edges) >= 6


def test_collinearity_tolerance_follows_the_rounding():
    frame = np.random.default_rng(0).standard_normal((150, 5))
    frame[:, 4] = frame[:, :4].sum(axis=1) + 0.003 * frame[:, 4]
    assert gms_hpc.select(frame.round(4)).edges["selected"].all()
    with pytest.raises(gms_hpc.InputError, match="collinear"):
        gms_hpc.select(frame.round(2))
    assert "are collinear" in gms_hpc.select(frame.round(2), procedure={"name": "glasso", "penalty": 0.1}).notes[-1]


@pytest.mark.parametrize("file_name", ["data.csv", "lower_triangle.csv", "ragged"])
def test_correlation_matrix_is_read_in_full_or_as_a_triangle(tmp_path, file_name):
    lines = (CASES / "correlation_matrix/lower_triangle.csv").read_text().splitlines()
    (tmp_path / "ragged").write_text("\n".join(line.rstrip(",") for line in lines))
    path = tmp_path / file_name if file_name == "ragged" else f"correlation_matrix/{file_name}"
    assert select_edges(path, observations=500) == build_chain("v", 8) | {("v5", "v7")}


@pytest.mark.parametrize("options", [{"network": "partial"}, {"network": "partial_gfc"}, {"procedure": "glasso"}])
def test_covariance_matrix_gives_the_edges_of_its_observations(options):
    frame = pd.read_csv(CASES / "power_too_low/data.csv") * np.arange(1, 17)
    selection = gms_hpc.select(frame.cov(), observations=200, **options)
    pd.testing.assert_frame_equal(selection.edges, gms_hpc.select(frame, **options).edges, atol=1e-6)


@pytest.mark.parametrize("file_name", ["data.csv", "probe_names.csv"])
def test_transpose_reads_variables_from_rows(file_name):
    path = CASES / "genes_in_rows" / file_name
    assert gms_hpc.select(path).names == [f"sample{k}" for k in range(1, 9)]
    genes = pd.read_csv(path, index_col=0).T
    pd.testing.assert_frame_equal(
        gms_hpc.select(path, "pearson", transpose=True).edges, gms_hpc.select(genes, "pearson").edges, check_dtype=False
    )


def test_header_row_selects_one_of_several_headers():
    directory = CASES / "several_header_rows"
    assert gms_hpc.select(directory / "tickers.csv", header_row=2).names == ["STK1", "STK2", "STK3", "STK4"]
    survey = gms_hpc.select(directory / "survey.csv", header_row=1, keep="Q*")
    pd.testing.assert_frame_equal(
        survey.edges, gms_hpc.select(pd.read_csv(directory / "survey_one_header.csv").filter(like="Q")).edges
    )


@pytest.mark.parametrize("file_name", ["compact_dates.csv", "dotted_dates.csv"])
def test_date_columns_are_dropped_with_a_note(file_name):
    selection = gms_hpc.select(CASES / "labels_and_dates" / file_name)
    assert selection.names == ["STK1", "STK2", "STK3", "STK4"]
    assert "'Date'" in selection.notes[0]


def test_binary_formats_give_identical_edges(tmp_path, monkeypatch):
    expected = gms_hpc.select(CASES / "spreadsheet/data.xlsx")
    frame = pd.read_excel(CASES / "spreadsheet/data.xlsx")
    frame.to_stata(tmp_path / "t.dta", write_index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        pd.DataFrame([["About this study"]]).to_excel(workbook, sheet_name="Cover", index=False, header=False)
        frame.to_excel(workbook, sheet_name="2024", startrow=2, startcol=1, index=False)
    for path in (CASES / "spreadsheet/data.sav", tmp_path / "t.dta", tmp_path / "t.parquet", frame):
        pd.testing.assert_frame_equal(gms_hpc.select(path).edges, expected.edges)
    pd.testing.assert_frame_equal(gms_hpc.select(tmp_path / "t.xlsx", sheet=2024).edges, expected.edges)
    with pytest.raises(gms_hpc.InputError, match="sheet= chooses among: Cover, 2024"):
        gms_hpc.select(tmp_path / "t.xlsx")
    (tmp_path / "t.xlsx").write_text("not a workbook")
    with pytest.raises(gms_hpc.InputError, match=r"cannot be read as a \.xlsx"):
        gms_hpc.select(tmp_path / "t.xlsx")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(gms_hpc.InputError, match="pip install pyreadstat"):
        gms_hpc.select(CASES / "spreadsheet/data.sav")


def test_names_that_differ_only_in_case_or_unicode_form_get_a_note(cli):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((30, 4)), columns=["Age", "age", "é", "e\u0301"])
    assert sum("differ only in letter case" in note for note in gms_hpc.select(frame).notes) == 2
    assert "'Ab', 'ab' differ only" in cli("generate", "--graph", "{name: custom, edges: [[Ab, c], [c, ab]]}")[2]


@pytest.mark.parametrize(("file_name", "decimal"), [("numbers.xlsx", ","), ("commas_and_numbers.xlsx", None)])
def test_numeric_sheet_cells_ignore_the_decimal_mark(file_name, decimal):
    cells = pd.read_excel(CASES / "files" / file_name, dtype=object)
    expected = cells.map(lambda cell: float(cell.replace(",", ".")) if isinstance(cell, str) else cell)
    np.testing.assert_array_equal(
        gms_hpc.read_table(CASES / "files" / file_name, decimal=decimal), expected.astype(float)
    )


def test_text_cell_beside_numeric_cells_can_have_an_ambiguous_mark(tmp_path):
    frame = pd.DataFrame({"a": [1.5, "1,234", 2.25, 7.0], "b": [1, 5, 2, 3.5]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(gms_hpc.InputError, match="could mark decimals or thousands"):
        gms_hpc.read_table(tmp_path / "t.xlsx")
    assert list(gms_hpc.read_table(tmp_path / "t.xlsx", decimal=".")["a"]) == [1.5, 1234, 2.25, 7]


def test_outdated_library_is_named(monkeypatch):
    monkeypatch.setattr("openpyxl.__version__", "3.1.2")
    with pytest.raises(gms_hpc.InputError, match=r"too old.*openpyxl"):
        gms_hpc.select(CASES / "spreadsheet/data.xlsx")
