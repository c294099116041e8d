"""A message about the data spells each option as the caller's interface takes it."""

import numpy as np
import pandas as pd
import pytest
from support import run_study, write_study

import gms_hpc

FRAME = pd.DataFrame(np.random.default_rng(0).standard_normal((40, 3)).round(3), columns=[*"abc"])
# A file's contents, and the remedy in Python, in a command and in a study file.
CASES = {
    "choice": (
        FRAME.assign(a=FRAME["a"].mask(FRAME.index == 3)).to_csv(index=False),
        {"python": 'missing="impute"', "command": "--missing impute", "study": "'missing: impute'"},
    ),
    "number": (
        FRAME.assign(a=FRAME["a"].mask(FRAME.index == 3, -999)).to_csv(index=False),
        {"python": "na=-999 ", "command": "--na -999 ", "study": "'na: -999'"},
    ),
    "list": (
        FRAME.assign(**{"k": 7, "my k": 7}).to_csv(index=False),
        {"python": "drop=['k', 'my k']", "command": "--drop k --drop 'my k'", "study": """'drop: ["k", "my k"]'"""},
    ),
    "switch": (
        "1,2,3\n2,2,5\n4,1,1\n3,5,2\n",
        {
            "python": "header=True or header=False",
            "command": "--header or --no-header",
            "study": "'header: true' or 'header: false'",
        },
    ),
    "underscore": (
        FRAME.to_csv(index=False).replace("c\n", "c\ncm,kg,mg\n"),
        {"python": "header_row=1", "command": "--header-row 1", "study": "'header_row: 1'"},
    ),
}
STUDY = {"generator": {"name": "fitted", "data": "data.csv"}, "models": 1, "sample_size": 20}


@pytest.fixture(params=CASES)
def expected(request, tmp_path):
    """Write an invalid data.csv, and return its remedy by interface."""
    contents, remedies = CASES[request.param]
    (tmp_path / "data.csv").write_text(contents)
    return remedies


def test_python_caller_gets_keyword_arguments(cli, expected):
    cli("select", "data.csv")  # The command's spelling must end with the command.
    with pytest.raises(gms_hpc.InputError) as error:
        gms_hpc.select("data.csv")
    assert expected["python"] in str(error.value)
    assert "--" not in str(error.value)


def test_command_gets_flags(cli, expected):
    exit_code, _, stderr = cli("select", "data.csv")
    assert exit_code == 2
    assert expected["command"] in stderr


def test_study_file_gets_keys_in_python_and_in_a_command(tmp_path, cli, expected):
    study_path = write_study(tmp_path, STUDY)
    with pytest.raises(gms_hpc.InputError) as error:
        run_study(tmp_path, study_path)
    exit_code, _, stderr = cli("plan", study_path)
    assert exit_code == 2
    for message in (str(error.value), stderr):
        assert expected["study"] in message
        assert "--" not in message
