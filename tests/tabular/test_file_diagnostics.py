"""File variants that must be read, and messages that must name the cause."""

import shutil

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from support import CASES

import gms_hpc
from gms_hpc.tabular.readers.edge_list import read_edges

FILE_CASES = CASES / "files"
LIKERT_ITEMS = pd.DataFrame(np.random.default_rng(0).integers(1, 8, (99, 3)), columns=[*"abc"])


@pytest.mark.parametrize(
    ("file_name", "options", "expected"),
    [
        ("fenced.csv", {}, "line 1 is a Markdown code fence"),
        ("error_cell.xlsx", {}, "has '#DIV/0!' on line 2"),
        ("not_asked_in_one_group.csv", {"compare": "g", "missing": "impute"}, "'v5' has no values in the group 'a'"),
    ],
)
def test_error_names_the_cause(file_name, options, expected):
    with pytest.raises(gms_hpc.InputError, match=expected):
        gms_hpc.select(FILE_CASES / file_name, **options)


def test_an_error_cell_can_be_declared_missing():
    selection = gms_hpc.select(FILE_CASES / "error_cell.xlsx", na="#DIV/0!", missing="drop")
    assert selection.sample_size == len(pd.read_excel(FILE_CASES / "error_cell.xlsx")) - 1


def test_a_footnote_is_not_reported_as_missing_values(tmp_path):
    (tmp_path / "t.csv").write_text(LIKERT_ITEMS.to_csv(index_label="id") + "Source: a survey\n")
    with pytest.raises(gms_hpc.InputError, match=r"from line 101 to the end of the table\. If that is a footnote"):
        gms_hpc.select(tmp_path / "t.csv")


def test_a_repeated_stata_label_keeps_all_labels(tmp_path):
    value_labels = {"a": {6: "Refused", 7: "Refused"}, "b": {7: "Refused"}}
    LIKERT_ITEMS.to_stata(tmp_path / "t.dta", write_index=False, value_labels=value_labels)
    with pytest.raises(gms_hpc.InputError, match="in 'a', 'b' is labelled \"Refused\""):
        gms_hpc.select(tmp_path / "t.dta")
    selection = gms_hpc.select(tmp_path / "t.dta", na="Refused", missing="drop")
    assert selection.sample_size == len(LIKERT_ITEMS.query("a < 6 and b < 7"))


def test_a_zsav_file_is_read(tmp_path):
    pyreadstat.write_sav(LIKERT_ITEMS, tmp_path / "t.zsav", compress=True)
    np.testing.assert_array_equal(gms_hpc.read_table(tmp_path / "t.zsav"), LIKERT_ITEMS)


def test_an_xlsx_file_named_xls_is_read(tmp_path):
    expected = LIKERT_ITEMS.mask(LIKERT_ITEMS == 7)
    expected.to_excel(tmp_path / "t.xlsx", index=False)
    shutil.copy(tmp_path / "t.xlsx", tmp_path / "t.xls")
    np.testing.assert_array_equal(gms_hpc.read_table(tmp_path / "t.xls"), expected.dropna(how="all"))


def test_pandas_default_excel_engine_is_not_used(tmp_path):
    LIKERT_ITEMS.to_excel(tmp_path / "t.xlsx", index=False)
    with pd.option_context("io.excel.xlsx.reader", "calamine"):
        np.testing.assert_array_equal(gms_hpc.read_table(tmp_path / "t.xlsx"), LIKERT_ITEMS)


def test_an_option_without_effect_is_reported(tmp_path):
    LIKERT_ITEMS.to_stata(tmp_path / "t.dta", write_index=False)
    assert "sheet= has no effect on data in this format." in gms_hpc.select(tmp_path / "t.dta", sheet="x").notes
    notes = gms_hpc.select(LIKERT_ITEMS, procedure="tree", alpha=0.01).notes
    assert "alpha=0.01 has no effect on the edges that tree selects." in notes
    with pytest.raises(gms_hpc.InputError, match="header=False contradicts header_row=1"):
        gms_hpc.read_table(FILE_CASES / "word_answers.csv", header=False, header_row=1)


def test_an_edge_list_gets_no_advice_on_an_encoding_option(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target\nGröße,b\n", "cp1252")
    with pytest.raises(gms_hpc.InputError, match=r"^this is not UTF-8 text\. Save it as 'CSV UTF-8'\.$"):
        read_edges(tmp_path / "edges.csv")


@pytest.mark.parametrize(("attribute_type", "weight"), [("double", "0,5"), ("decimal", "0.5")])
def test_an_invalid_graphml_attribute_is_an_input_error(tmp_path, attribute_type, weight):
    (tmp_path / "g.graphml").write_text(
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
        f'<key id="w" for="edge" attr.name="weight" attr.type="{attribute_type}"/>'
        f'<graph><edge source="a" target="b"><data key="w">{weight}</data></edge></graph></graphml>'
    )
    with pytest.raises(gms_hpc.InputError, match="cannot be read as GraphML"):
        read_edges(tmp_path / "g.graphml")


def test_a_missing_value_code_for_an_unknown_column_is_an_error():
    frame = LIKERT_ITEMS.rename(columns={"a": "dose"})
    with pytest.raises(gms_hpc.InputError, match=r"unknown column 'doze'\. Did you mean 'dose'"):
        gms_hpc.select(frame, na="doze=7", missing="drop")
    assert gms_hpc.select(frame, na="dose=7", drop="dose").sample_size == len(frame)


def test_na_none_masks_no_cell_beside_a_column_of_row_labels(tmp_path):
    LIKERT_ITEMS.assign(pain=["none", "some", "some"] * 33).to_csv(tmp_path / "t.csv")
    assert gms_hpc.select(tmp_path / "t.csv", na="none").names == [*"abc", "pain"]


def test_a_code_in_a_numeric_covariate_is_found_after_one_in_a_categorical_covariate():
    frame = LIKERT_ITEMS.assign(site=np.arange(99) % 3, age=np.random.default_rng(1).uniform(20, 60, 99))
    frame.loc[:9, ["site", "age"]] = 999
    with pytest.raises(gms_hpc.InputError, match="999 in 'age' looks like a code"):
        gms_hpc.select(frame, adjust=["site", "age"])


def test_the_advice_on_clusters_names_the_column_of_ids():
    frame = LIKERT_ITEMS.assign(city=["Oslo", "Rome", "Lima"] * 33, subject=np.arange(99) // 3)
    assert gms_hpc.select(frame).notes[-1].startswith("If the rows of each 'subject' belong together")
