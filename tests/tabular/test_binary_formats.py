"""Workbooks, the files of statistics packages, and their column metadata."""

import gzip
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from support import CASES

import gms_hpc

FILE_CASES = CASES / "files"


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("merged_ids.xlsx", "'person' has merged cells"),
        ("formulas.xlsx", "'f' has formulas with no saved value, as in F2"),
        ("value_labels.sav", "6 in 'a', 'e' is labelled \"Don't know\". Add --na"),
        ("long_format.csv", "long format, with a row for each 'id' and 'item'"),
    ],
)
def test_invalid_file_gives_one_message_with_the_cause(cli, file_name, expected):
    exit_code, _, stderr = cli("select", FILE_CASES / file_name)
    assert (exit_code, stderr.count("\n")) == (2, 1)
    assert expected in stderr


def test_suggested_flags_work_verbatim(cli):
    _, _, stderr = cli("select", FILE_CASES / "value_labels.sav")
    suggested_arguments = shlex.split(re.search("Add (.*?) if ", stderr)[1])
    exit_code, stdout, _ = cli("select", FILE_CASES / "value_labels.sav", *suggested_arguments, "--missing", "drop")
    assert (exit_code, stdout) == cli("select", FILE_CASES / "value_labels.sav", "--na", 6, "--missing", "drop")[:2]
    assert "2 of 10 pairs" in stdout
    assert cli("select", FILE_CASES / "formulas.xlsx", "--drop", "f")[0] == 0


def test_stata_nonresponse_labels_are_detected(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 7, (99, 3)), columns=[*"abc"])
    frame.to_stata(tmp_path / "t.dta", write_index=False, value_labels={"b": {6: "Refused"}})
    with pytest.raises(gms_hpc.InputError, match="6 in 'b' is labelled"):
        gms_hpc.select(tmp_path / "t.dta")


def test_hidden_sheets_nominal_columns_and_file_notes_are_ignored():
    assert gms_hpc.select(FILE_CASES / "hidden_sheet.xlsx").names == [*"vwxyz"]
    assert gms_hpc.select(FILE_CASES / "hidden_sheet.xlsx", sheet="old").names == [*"abcde"]
    assert gms_hpc.select(FILE_CASES / "nominal.sav").names == [*"abcde"]
    assert "region" in gms_hpc.select(FILE_CASES / "nominal.sav", keep="*").names
    assert gms_hpc.select(FILE_CASES / "document.sav").notes == []
    assert gms_hpc.select(pd.read_spss(FILE_CASES / "document.sav")).notes == []


def test_yes_and_no_are_encoded_as_1_and_0(tmp_path):
    responses = pd.read_csv(FILE_CASES / "word_answers.csv")
    expected = gms_hpc.select((responses == "Yes").astype(int)).edges
    assert expected.loc[expected["value"].idxmax(), ["source", "target", "selected"]].tolist() == ["q1", "q2", True]
    responses.to_excel(tmp_path / "w.xlsx", index=False)
    responses.to_csv(tmp_path / "w.csv", index=False, header=False, sep=";")
    for path in (FILE_CASES / "word_answers.csv", tmp_path / "w.xlsx", tmp_path / "w.csv"):
        np.testing.assert_allclose(gms_hpc.select(path).edges["p_value"], expected["p_value"])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_the_header_options_apply_to_a_file_of_only_yes_and_no(tmp_path, suffix):
    def write_rows(rows):
        frame, path = pd.DataFrame(rows), tmp_path / f"answers{suffix}"
        (frame.to_csv if suffix == ".csv" else frame.to_excel)(path, index=False, header=False)
        return path

    answers = np.random.default_rng(0).choice(["Yes", "No"], (60, 3)).tolist()
    expected = gms_hpc.select(pd.DataFrame(answers, columns=[*"abc"])).edges
    path = write_rows([["Survey", "of the", "ward"], [*"abc"], *answers])
    pd.testing.assert_frame_equal(gms_hpc.select(path, header_row=2).edges, expected)
    with pytest.raises(gms_hpc.InputError, match=r"look like a header: 1 \(with 'ward'\), 2 \(with 'c'\)"):
        gms_hpc.select(path)
    with pytest.raises(gms_hpc.InputError, match="header_row=99: that line"):
        gms_hpc.select(path, header_row=99)
    path = write_rows([["Maybe", "Perhaps", "No"], *answers])
    assert gms_hpc.select(path, header=True).names == ["Maybe", "Perhaps", "No"]
    assert gms_hpc.select(write_rows([["YES", "no", "YES"], *answers])).sample_size == 61
    path = write_rows([[*"abc"], ["YES", "no", "YES"], *answers])
    assert gms_hpc.select(path).sample_size == 61
    with pytest.raises(gms_hpc.InputError, match="hold text, such as 'c'"):
        gms_hpc.select(path, header=False)


def test_parquet_with_lists_and_an_index_and_gzipped_text_are_read(tmp_path):
    frame = pd.DataFrame(gms_hpc.generate(4, 0.5).sample(90), columns=[*"abcd"]).assign(who=np.arange(90) // 9)
    expected = gms_hpc.select(frame, cluster="who").edges
    frame.assign(tags=[[1, 2]] * 90).set_index("who").to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(frame.to_csv(index=False).encode()))
    for file_name in ("t.parquet", "t.csv.gz"):
        pd.testing.assert_frame_equal(gms_hpc.select(tmp_path / file_name, cluster="who").edges, expected)


@pytest.mark.parametrize("row", [0, 3])
def test_invalid_cell_of_a_weight_matrix_is_named(tmp_path, row):
    cells = np.full((4, 4), "0.1", object)
    cells[row, 0] = "0.1x"
    np.savetxt(tmp_path / "m.csv", cells, "%s", ",")
    with pytest.raises(gms_hpc.InputError, match=f"row {row + 1} of the matrix has '0.1x'"):
        gms_hpc.power(model=tmp_path / "m.csv")
