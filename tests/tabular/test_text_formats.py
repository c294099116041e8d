"""Each variant of a delimited text file gives the original values, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest

import gms_hpc
from gms_hpc.tabular.loader import load_dataset
from gms_hpc.tabular.options import DatasetOptions

NAMES = ["рост", "poids, kg", "dose level", "cost"]
CLEAN_FRAME = pd.DataFrame(
    (np.random.default_rng(3).standard_normal((30, 4)) * [1, 10, 100, 1000] + [0, 50, 500, 5000]).round(2),
    columns=NAMES,
)
CSV = CLEAN_FRAME.to_csv(index=False)
LABELED_FRAME = CLEAN_FRAME.set_axis([f"p {row}" for row in range(30)])
NAMED_VARIANTS = {
    "tabs": CLEAN_FRAME.to_csv(sep="\t", index=False),
    "semicolons and decimal commas": CLEAN_FRAME.to_csv(sep=";", decimal=",", index=False),
    "quoted decimal commas": CLEAN_FRAME.to_csv(decimal=",", index=False),
    "byte-order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "UTF-16": CLEAN_FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
    "everything quoted": CLEAN_FRAME.to_csv(index=False, quoting=1),
    "pandas' index": CLEAN_FRAME.to_csv(),
    "R's write.csv": LABELED_FRAME.to_csv(quoting=2),
    "R's write.table": CLEAN_FRAME.to_csv(sep=" ", quoting=2, index_label=False),
    "an id column": CLEAN_FRAME.set_axis(range(130, 100, -1)).to_csv(index_label="Subject ID"),
    "an index and an id": CLEAN_FRAME.set_axis(range(1, 31)).reset_index(names="ID").to_csv(),
    "a shuffled respondent number": CLEAN_FRAME.assign(Respondent=np.roll(range(1, 31), 7)).to_csv(index=False),
    "consecutive numbers under any name": CLEAN_FRAME.assign(who=range(1001, 1031)).to_csv(index=False),
    "the same, shuffled": CLEAN_FRAME.assign(who=np.roll(range(1001, 1031), 7)).to_csv(index=False),
    "student numbers with gaps": CLEAN_FRAME.assign(Student=np.roll(range(1001, 1091, 3), 7)).to_csv(index=False),
    "labels that start with #": CLEAN_FRAME.set_axis([f"# {row}" for row in range(30)]).to_csv(index_label="id"),
    "line breaks in cells": CLEAN_FRAME.assign(note="a\nb").rename(columns={"dose level": "dose\nlevel"}).to_csv(),
    "dates": CLEAN_FRAME.set_axis(pd.date_range("2020", periods=30)).to_csv(index_label="day"),
    "a column of remarks": CLEAN_FRAME.assign(remarks="ok").to_csv(index=False),
    "a title": "Trial 7, spring 2024\n\n" + CSV,
    "a padded title": "Trial 7,,,\n,,,\n" + CSV,
    "Excel's separator line": "sep=;\n" + CLEAN_FRAME.to_csv(sep=";", index=False),
    "empty rows": CSV.replace("\n", "\n\n,,,\n"),
    "trailing separators": CSV.replace("\n", ",\n"),
    "an empty first column": "".join(f",{line}\n" for line in CSV.splitlines()),
    "thousands": CLEAN_FRAME.to_csv(index=False, float_format="{:,.2f}".format),
    "French thousands": CLEAN_FRAME.to_csv(
        sep=";", index=False, float_format=lambda x: f"{x:,.2f}".replace(",", "\u202f").replace(".", ",")
    ),
    "lone carriage returns and an end mark": CSV.replace("\n", "\r") + "\x1a",
    "a line between the header and the data": CSV.replace("cost\n", "cost\nDate,,,\n"),
    "compact dates": CLEAN_FRAME.set_axis(range(20200101, 20200131)).to_csv(index_label="when"),
    "a spreadsheet's day numbers": CLEAN_FRAME.set_axis(range(44000, 44210, 7)).to_csv(index_label="Date"),
    "answers that include 'average'": CLEAN_FRAME.assign(mark=["good", "poor", "average"] * 10).to_csv(index=False),
    "a real minus sign": CSV.replace("-", "−"),
}
UNNAMED_VARIANTS = {
    "no header": CLEAN_FRAME.to_csv(header=False, index=False),
    "a title and no header": "Trial 7\n" + CLEAN_FRAME.to_csv(header=False, index=False),
    "pandas' numbered columns": CLEAN_FRAME.set_axis(range(4), axis=1).to_csv(index=False),
    "pandas' numbered columns and index": CLEAN_FRAME.set_axis(range(4), axis=1).to_csv(),
    "savetxt": "# a b c d\n" + CLEAN_FRAME.to_csv(sep=" ", header=False, index=False, float_format="%.18e"),
    "aligned": CLEAN_FRAME.to_string(header=False, index=False),
}


def load_contents(tmp_path, contents, **options):
    (tmp_path / "t.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return load_dataset(tmp_path / "t.csv", DatasetOptions(**options))


@pytest.mark.parametrize("variant", NAMED_VARIANTS | UNNAMED_VARIANTS)
def test_each_variant_gives_the_original_values(tmp_path, variant):
    dataset = load_contents(tmp_path, (NAMED_VARIANTS | UNNAMED_VARIANTS)[variant])
    np.testing.assert_array_equal(dataset.values, CLEAN_FRAME.T)
    assert variant in UNNAMED_VARIANTS or dataset.names == NAMES


def build_csv_with_cell(text):
    frame = CLEAN_FRAME.astype(object)
    frame.iloc[4, 3] = text
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ("", "the file is empty"),
        ("a\n1\n2\n3\n", "two or more columns"),
        (b"PK\x03\x04\xff\xfe\x80", "CSV UTF-8"),
        (CSV.encode("cp1251"), "--encoding"),
        (build_csv_with_cell("high"), "'cost' has 'high' on line 6"),
        (build_csv_with_cell("inf"), "'cost' has 'inf' on line 6"),
        (build_csv_with_cell("1,5"), "'cost' has '1,5' on line 6"),
        (build_csv_with_cell("0,123"), "'cost' has '0,123' on line 6"),
        ("NA,NA\n" * 4, "the table has no values"),
        (build_csv_with_cell("(2.5"), "'cost' has '(2.5' on line 6"),
        (build_csv_with_cell("-99999"), "-99999 in 'cost' looks like a code for a missing value. Add --na -99999"),
        (
            LABELED_FRAME.set_axis(["A", "B"] * 15).to_csv() + "Average," + ",".join(map(str, CLEAN_FRAME.mean())),
            "line 32 holds",
        ),
        (build_csv_with_cell("NA"), "missing from 'cost', first on line 6"),
        (CLEAN_FRAME.assign(cost=CLEAN_FRAME["cost"].map("{} kg".format)).to_csv(index=False), "'cost' has"),
        (CSV + "1,2,3,4,5\n", "line 32 has 5 values"),
        (CSV + ",".join(map(str, CLEAN_FRAME.sum())), "line 32 holds totals"),
        (LABELED_FRAME.to_csv() + "Mean,1,2,3,4", "line 32 holds totals or means"),
        (CSV.replace("cost\n", "cost\ncm,kg,mg,eur\n"), "line 2 looks like a row of units"),
        (CSV.replace("cost", "рост"), "more than one column is named 'рост'"),
        ("a;b\n1.234;5\n987;7\n2.500;6\n12;9\n", "could mark decimals or thousands"),
        ("1,2,3\n2,2,5\n4,1,1\n3,5,2\n", "line 1 could be a header or data"),
        (CLEAN_FRAME.round().set_axis([1990, 1995, 2000, 2005], axis=1).to_csv(index=False), "could be a header"),
        (CLEAN_FRAME.round().set_axis([9000, 9001, 9007, 9030], axis=1).to_csv(index=False), "could be a header"),
        (CLEAN_FRAME.set_axis([0.5, 1.0, 1.5, 2.0], axis=1).to_csv(index=False), "could be a header"),
        (LABELED_FRAME.to_csv() + "median,1,2,3,4\nsd,1,1,1,2", "line 32 holds totals"),
        (CLEAN_FRAME.assign(k=7).to_csv(index=False), "'k' never varies"),
        (CLEAN_FRAME.assign(k=np.nan).to_csv(index=False), "'k' has no values"),
        (CLEAN_FRAME.assign(k=3 - 2 * CLEAN_FRAME["cost"]).to_csv(index=False), "'cost', 'k' are duplicates"),
        (
            CLEAN_FRAME.assign(k=CLEAN_FRAME["cost"] + CLEAN_FRAME["рост"]).to_csv(index=False),
            "'рост', 'cost', 'k' are collinear",
        ),
        (CLEAN_FRAME[:4].to_csv(index=False), "needs at least 5 rows for 4 columns"),
    ],
    ids=lambda value: value if len(value) < 60 else "table",
)
def test_invalid_text_gives_one_message_with_the_cause(tmp_path, cli, contents, expected):
    (tmp_path / "t.csv").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    exit_code, stdout, stderr = cli("select", "t.csv")
    assert (exit_code, stdout, stderr.count("\n")) == (2, "", 1)
    assert expected in stderr


def test_options_resolve_ambiguous_files(tmp_path):
    assert load_contents(tmp_path, CSV.encode("cp1251"), encoding="cp1251").names == NAMES
    assert list(load_contents(tmp_path, "a;b\n1.234;5\n987;7\n2.500;6\n", decimal=",").values[0]) == [1234, 987, 2500]
    likert = "1,2,3\n2,2,5\n4,1,1\n3,5,2\n"
    assert [load_contents(tmp_path, likert, header=header).values.shape[1] for header in (True, False)] == [3, 4]


def test_increasing_integers_must_be_dropped_or_kept_explicitly():
    frame = CLEAN_FRAME.assign(who=np.arange(1, 31) ** 2 + 1000)
    with pytest.raises(gms_hpc.InputError, match="'who' holds integers that increase"):
        gms_hpc.select(frame)
    assert gms_hpc.select(frame, keep=["*", "who"]).names == list(frame)
    assert gms_hpc.select(frame, drop="who").names == list(CLEAN_FRAME)


def test_incomplete_rows_are_dropped_on_request_with_a_note(tmp_path, cli):
    (tmp_path / "t.csv").write_text(build_csv_with_cell(""))
    exit_code, stdout, _ = cli("select", "t.csv", "--missing", "drop", "-o", "out.csv")
    assert exit_code == 0
    assert "1 of 30 rows have missing values" in stdout
    np.testing.assert_allclose(pd.read_csv("out.csv")["value"], gms_hpc.select(CLEAN_FRAME.drop(4)).edges["value"])
