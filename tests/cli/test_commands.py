"""The commands' arguments, output and exit codes."""

import io
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import COMMAND, SMALL_STUDY, run_command, run_study, write_study

import gms_hpc
from gms_hpc.core.component import Component


def test_version_imports_no_large_library():
    result = run_command([sys.executable, "-X", "importtime", "-m", "gms_hpc", "--version"])
    assert result.stdout == f"gms-hpc {gms_hpc.__version__}\n"
    assert not re.search("numpy|pydantic|mpi4py", result.stderr)


def test_output_is_utf8_under_an_ascii_locale(tmp_path):
    (tmp_path / "d.csv").write_text("рост,coût\n" + "".join(f"{k / 3},{k * k}\n" for k in range(9)), "utf-8")
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    for arguments, expected in ((["select", "d.csv", "--network", "pearson"], "рост   coût"), (["list"], "LᵀL")):
        result = run_command([*COMMAND, *arguments], ascii_locale, cwd=tmp_path, encoding="utf-8")
        assert result.returncode == 0, result.stderr
        assert expected in result.stdout


@pytest.mark.parametrize(
    ("command_line", "hint"),
    [
        ("select data.csv --procedure bonferroni", "Did you mean 'B'?"),
        ("select data.csv --procedure mine.ridge", "module:function"),
        ("select data.csv --penalty 0.2", "See 'gms-hpc select --help'"),
        ("select results.h5", "use summarize"),
    ],
)
def test_common_usage_error_gets_a_hint(tmp_path, cli, command_line, hint):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n3,1\n2,5\n7,3\n")
    exit_code, _, stderr = cli(*command_line.split())
    assert exit_code == 2
    assert hint in stderr


def test_list_has_every_name_and_option(cli):
    stdout = cli("list")[1]
    for components in Component.registry.values():
        for name, component in components.items():
            assert f"  {name} " in stdout
            assert all(f"{option}: " in stdout for option in component.model_fields)
    assert "None" not in stdout


def test_plan_counts_tasks_and_estimates_the_file_size(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("gms_hpc.workflows.cost_estimation._TRIAL_SECONDS", 0.1)
    study = SMALL_STUDY | {"models": 500, "sample_size": [5, 30]}
    exit_code, stdout, _ = cli("plan", write_study(tmp_path, study))
    assert exit_code == 0
    assert "needs a sample_size of at least 7" in stdout
    assert re.search(r"tasks: +1,000\n", stdout)
    megabytes = float(re.search(r"file size: +([\d.]+) MB", stdout)[1])
    assert 0 <= megabytes - run_study(tmp_path, study).stat().st_size / 1e6 < 0.2


def test_init_writes_a_study_that_runs_and_overwrites_nothing(cli):
    assert cli("init", "new")[0] == 0
    assert sys.executable in Path("new/job.slurm").read_text()
    assert cli("run", "new/study.yaml", "--set", "models=1", "-o", "r.h5")[0] == 0
    assert "exists already" in cli("init", "new")[2]


def test_generate_writes_what_the_python_call_returns(cli):
    arguments = shlex.split("generate --variables 6 --density 0.5 --generator '{name: uniform, sweeps: 5}' --seed 3")
    model = gms_hpc.generate(6, 0.5, generator={"name": "uniform", "sweeps": 5}, seed=3)
    np.testing.assert_allclose(pd.read_csv(io.StringIO(cli(*arguments)[1])), model.matrix)
    assert cli(*arguments, "--sample-size", 9, "-o", "m")[0] == 0
    np.testing.assert_allclose(pd.read_csv("m/sample.csv"), model.sample(9))
    np.testing.assert_allclose(pd.read_csv("m/covariance.csv"), model.covariance)
    assert len(pd.read_csv("m/edges.csv")) == model.graph.number_of_edges()
    assert "exists already" in cli(*arguments, "-o", "m")[2]


@pytest.mark.parametrize("input_name", ["study.yaml", "link.h5", "mine.py", "edges.csv"])
def test_run_never_replaces_an_input(tmp_path, cli, input_name):
    (tmp_path / "mine.py").write_text("def f(sample): return sample.T @ sample > 0")
    (tmp_path / "edges.csv").write_text("1,2\n2,3\n")
    study = {"graph": {"name": "custom", "file": "edges.csv"}, "models": 1, "sample_size": 9, "procedure": "mine:f"}
    (tmp_path / "link.h5").symlink_to(write_study(tmp_path, study))
    original_bytes = (tmp_path / input_name).read_bytes()
    for extra_arguments in ([], ["--overwrite"]):
        exit_code, _, stderr = cli("run", "study.yaml", "-o", input_name, *extra_arguments)
        assert (exit_code, (tmp_path / input_name).read_bytes()) == (2, original_bytes)
        assert "input of this command" in stderr
        assert "--overwrite" not in stderr


def test_overwrite_removes_stale_files_keeps_modes_and_protects_inputs(tmp_path, cli):
    command = ["generate", "--variables", 5, "--density", 0.5, "-o", "m", "--overwrite"]
    cli(*command, "--sample-size", 9)
    Path("m/matrix.csv").chmod(0o600)
    assert cli(*command, "--seed", 1)[0] == 0
    assert not Path("m/sample.csv").exists()
    assert Path("m/matrix.csv").stat().st_mode & 0o777 == 0o600
    assert "input of this command" in cli("generate", "--graph", "{name: custom, file: m/edges.csv}", *command[5:])[2]
    run_study(tmp_path, SMALL_STUDY).chmod(0o600)
    assert run_study(tmp_path, SMALL_STUDY, overwrite=True).stat().st_mode & 0o777 == 0o600
