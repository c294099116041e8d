"""The outputs of a study of estimators, which use no level, on scenarios that have their own sample sizes."""

import html
import math
import re
from pathlib import Path

import pytest
from support import run_study

import gms_hpc
from gms_hpc.reporting.figures.plot import plan_figures
from gms_hpc.reporting.summary import Summary

PENALTIES = {"start": 0.1, "stop": 0.6, "count": 7, "scale": "log"}
STUDY = {
    "scenario": [
        {"label": "Small", "variables": 4, "sample_size": 20},
        {"label": "Large", "variables": 5, "sample_size": 40},
    ],
    "density": 0.5,
    "models": 2,
    "replicates": 1,
    "network": "partial",
    "alpha": [0.05, 0.1],
    "procedure": [
        {"name": "glasso", "label": "Default"},
        {"name": "glasso", "label": "Tuned", "sweep": {"penalty": PENALTIES}, "tuning": {"name": "ebic", "gamma": 0}},
    ],
    "metrics": ["spectral_norm", {"name": lambda result, matrix: -math.inf, "label": "Loss"}],
}


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("estimators"), STUDY)


@pytest.mark.parametrize("options", [["--rows", "method"], ["--brief"]])
def test_a_table_has_every_scenario_and_no_level(result_path, cli, options):
    _, stdout, _ = cli("summarize", result_path, "--metrics", "TPR", *options)
    assert stdout.count("Small") == stdout.count("Large") == 1
    assert "α" not in stdout


def test_only_typeset_tables_have_the_titles_of_the_metrics(result_path, cli):
    command = "summarize", result_path, "--rows", "scenario,variables,sample_size,method", "--metrics"
    for name in ("t.tex", "t.md", "t.csv"):
        assert cli(*command, "spectral_norm,TPR", "-o", name)[0] == 0
    assert "Spectral norm of the error & TPR" in Path("t.tex").read_text()
    assert re.search(r"Spectral norm of the error \| +TPR", Path("t.md").read_text())
    assert "spectral_norm,TPR" in Path("t.csv").read_text()
    csv_errors, latex_errors = (re.findall(r"\(\d\.\d+\)", Path(name).read_text()) for name in ("t.csv", "t.tex"))
    assert csv_errors == latex_errors != []


def test_negative_infinity_keeps_its_sign(result_path, cli):
    assert cli("summarize", result_path, "--rows", "method", "--metrics", "Loss")[1].count("-∞") == 4


def test_the_scenarios_share_one_figure(result_path):
    summary = Summary.from_results(result_path, {"alpha": 0.05})
    assert [plan.file_stem for plan in plan_figures(summary, None, None, ["TPR"], False)] == ["metrics_partial"]


def test_a_report_of_one_metric_compares_the_methods_and_explains_their_labels(result_path, tmp_path):
    page = gms_hpc.report(result_path, tmp_path / "r.html", where={"metric": "spectral_norm"}).read_text()
    text = html.unescape(page[: page.index("<script")])
    assert "By spectral norm of the error, Tuned is best or not clearly behind in all 2 settings." in text
    assert "by the procedures Default and Tuned." in text
    assert "“Default” is glasso with its default options." in text
    assert "“Tuned” is glasso(sweep={penalty: 7 values from 0.1 to 0.6}, tuning=ebic(gamma=0))." in text
