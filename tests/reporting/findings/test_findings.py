"""The report's findings against `summarize`, and its initial view."""

import html
import json
import re
import shutil

import h5py
import numpy as np
import pytest
from scipy import stats
from support import files_are_identical, run_study

import gms_hpc
from gms_hpc.reporting.axis_selection import select_initial_view
from gms_hpc.reporting.findings import error_control
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.summary import Summary

HEAVY_TAILED_STUDY = {
    "variables": 8,
    "degree": [0, 2],
    "generator": {"name": "fixed_strength", "strength": 0.25},
    "models": 60,
    "replicates": 25,
    "distribution": {"name": "student", "dof": [1000, 3, 2]},
    "sample_size": 100,
    "network": ["partial", "partial_tyler"],
    "procedure": ["SI", "BH", "BY", "oracle_BH"],
}
MINIMAL_STUDY = {"variables": 6, "density": 0.3, "models": 2, "sample_size": 30, "replicates": 1, "network": "partial"}


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("tails"), HEAVY_TAILED_STUDY)


@pytest.fixture(scope="module")
def page(result_path):
    return render_report(result_path)


def render_report(result_path, **options):
    return gms_hpc.report(result_path, result_path.with_suffix(".html"), **options).read_text()


def find_sentence(page, prefix):
    """Return the only finding in `page` that starts with `prefix`."""
    section = page[page.index('id="findings"') : page.index('id="explorer"')]
    sentences = map(html.unescape, re.findall("<li>(.*?)</li>", section))
    (match,) = [sentence for sentence in sentences if sentence.startswith(prefix)]
    return match


def test_exceeded_level_is_reported_with_its_settings(result_path, page):
    rows = gms_hpc.summarize(result_path, where={"network": "partial", "procedure": "BH", "metric": "FDR"})
    is_exceeded = stats.t.sf((rows["mean"] - 0.05) / rows["se"], rows["models"] - 1) < 0.05 / len(rows)
    assert set(rows.loc[is_exceeded, "distribution"]) == {"student(dof=3)", "student(dof=2)"}
    worst = rows.loc[rows["mean"].idxmax()]
    assert find_sentence(page, "partial + BH exceeds") == (
        "partial + BH exceeds FDR ≤ 0.05 in the 4 settings with the distribution student at dof ≤ 3. Its FDR reaches "
        f"{worst['mean']:.3f} (s.e. {worst['se']:.2g}) at degree = {worst['degree']:g}, {worst['distribution']}."
    )
    assert "partial_tyler + BH" in find_sentence(page, "FDR ≤ 0.05 is kept")


def test_power_comparison_is_paired_and_excludes_methods_without_error_control(result_path, page):
    power = gms_hpc.load(result_path).metrics.sel(degree=2, metric="TPR", distribution="student(dof=1000)").squeeze()
    best = power.sel(network="partial", procedure="BH")
    assert power.sel(network="partial", procedure=["SI", "oracle_BH"]).mean("model").min() > best.mean()
    worst = power.sel(network="partial_tyler", procedure="BY")
    sentence = find_sentence(page, "By TPR, among the methods not seen to exceed FDR ≤ 0.05")
    assert (
        "partial_tyler + BH is best or not clearly behind in the 2 settings with the distribution student at"
        in sentence
    )
    assert "But partial + BH is best or not clearly behind at degree = 2, student(dof=1000)." in sentence
    rival = power.sel(network="partial_tyler", procedure="BH")
    assert f"{best.mean():.3f} for partial + BH, against {rival.mean():.3f} for partial_tyler + BH" in sentence
    assert f"(s.e. of the gap {stats.sem(best - rival):.2g})" in sentence
    assert worst.mean() < rival.mean()
    assert "oracle_BH" in find_sentence(page, "Left out, as needing the true graph")
    rows = gms_hpc.summarize(result_path, where={"network": "partial", "procedure": "SI", "metric": "FDR"})
    assert f"{rows['mean'].max():.3f} for partial + SI" in find_sentence(page, "Without error control")


def test_largest_change_along_the_main_axis_is_reported(result_path, page):
    rows = gms_hpc.summarize(result_path, where={"metric": "FDR", "degree": 2, "procedure": ["SI", "BH", "BY"]})
    means = rows.pivot_table("mean", ["network", "procedure"], "distribution")[["student(dof=2)", "student(dof=1000)"]]
    method = means.diff(axis=1).iloc[:, 1].idxmin()
    sentence = find_sentence(page, "From dof = 2 to dof = 1000, the FDR falls")
    assert f"most for {' + '.join(method)} " in sentence
    assert "from {:.3f} to {:.3f}".format(*means.loc[method]) in sentence


def test_glossary_describes_every_component(result_path, page):
    for components in Summary.from_results(result_path).components.values():
        for component in components.values():
            assert component["summary"] in html.unescape(page[: page.index("<script")])


@pytest.mark.parametrize(
    ("mean", "se", "models", "outcome"),
    [
        (0.18, 0.16, 5, "inconclusive"),
        (0.18, 0.01, 50, "exceeded"),
        (0.051, 0.002, 50, "kept"),
        (0.0, float("nan"), 1, "inconclusive"),
        (0.0, 0.0, 2, "inconclusive"),
        (0.08, 0.0, 2, "inconclusive"),
        (0.0, 0.0, 50, "kept"),
    ],
)
def test_error_control_outcome_depends_on_the_standard_error(result_path, mean, se, models, outcome):
    settings = SettingTable(Summary.from_results(result_path, where={"procedure": "BH"}))
    settings.rows = settings.rows.assign(mean=mean, se=se, models=models)
    assert set(error_control.evaluate_error_control(settings)["outcome"]) == {outcome}


@pytest.mark.parametrize(("t_statistic", "outcome"), [(2.2, "kept"), (2.6, "exceeded")])
def test_error_control_test_has_a_bonferroni_correction(result_path, t_statistic, outcome):
    assert (stats.t.sf(t_statistic, 59) < 0.05, stats.t.sf(t_statistic, 59) < 0.05 / 6) == (True, outcome == "exceeded")
    settings = SettingTable(Summary.from_results(result_path, where={"procedure": "BH"}))
    settings.rows = settings.rows.assign(mean=0.05 + t_statistic * 0.001, se=0.001)
    assert set(error_control.evaluate_error_control(settings)["outcome"]) == {outcome}


def test_an_exceeded_level_is_quoted_from_a_setting_that_exceeds_it(result_path):
    settings = SettingTable(Summary.from_results(result_path, where={"network": "partial", "procedure": "BH"}))
    is_noisy = settings.rows["degree"] == 0
    settings.rows = settings.rows.assign(mean=np.where(is_noisy, 0.3, 0.1), se=np.where(is_noisy, 0.2, 0.001))
    claim = next(error_control.claim_error_control(settings, error_control.evaluate_error_control(settings)))
    assert (claim.kind, claim.examples["mean"].item(), set(claim.rows["degree"])) == ("exceeded", 0.1, {2})


def test_unfinished_report_counts_the_completed_graphs(result_path, tmp_path):
    unfinished_path = shutil.copy(result_path, tmp_path / "unfinished.h5")
    with h5py.File(unfinished_path, "r+") as file:
        file["checksum"][7:] = 0
    page = render_report(unfinished_path)
    assert "So far, the points that have been run rest on 7 each" in page
    assert ": 7 models of each kind." in get_paragraph(page, "study-description")
    assert "settings so far." in find_sentence(page, "FDR ≤ 0.05 is kept")


def test_x_parameter_selects_the_main_axis(result_path):
    data = re.search(r'id="explorer-data">(.*?)</script>', render_report(result_path, x="PROCEDURE"))[1]
    view = json.loads(data)["chartTypes"]["errors"]["initialView"]
    assert (view["x"], view["lines"]) == ("procedure", "network")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"density": [0.2, 0.4, 0.6], "generator": ["uniform", "cordoba"]}, ("density", "procedure", "generator")),
        (
            {
                "distribution": {"name": "student", "dof": [3, 5, 9]},
                "network": ["partial", "kendall"],
                "procedure": "BH",
            },
            ("dof", "network", ""),
        ),
        (
            {
                "variables": [5, 6, 7],
                "network": ["partial", "partial_gfc"],
                "procedure": ["BH", {"name": "mb", "penalty": 0.2}],
            },
            ("variables", "method", ""),
        ),
        ({"procedure": {"name": "mb", "penalty": [0.1, 0.2, 0.3]}}, ("penalty", "procedure", "")),
        (
            {"sample_size": None, "density": [0.3, 0.5], "graph": ["erdos_renyi", "band", "hub"]},
            ("graph", "density", ""),
        ),
    ],
)
def test_initial_view_uses_the_varying_axes(tmp_path, changes, expected):
    settings = SettingTable(Summary.from_results(run_study(tmp_path, MINIMAL_STUDY | changes)))
    assert select_initial_view(settings, settings.rows)[:3] == expected


def get_paragraph(page, element_id):
    return html.unescape(re.search(rf'id="{element_id}">(.*?)</p>', page, re.S)[1])


def test_headline_states_the_result_of_the_paper(tmp_path):
    study = {"variables": 20, "density": [0.1, 0.5, 0.9], "models": 10, "replicates": 10, "sample_size": [100, 300]}
    result_path = run_study(tmp_path, study | {"network": "partial"})
    page = render_report(result_path)
    assert "<h1>How well 5 methods find the edges, by density and sample size</h1>" in page
    assert "20 variables and a density of 0.1, 0.5 or 0.9" in get_paragraph(page, "study-description")
    assert ": 10 models of each kind." in get_paragraph(page, "study-description")
    assert get_paragraph(page, "conclusion").startswith("From d = 0.1 to d = 0.9, the TPR falls on ")
    # B and H differ by a negligible amount.
    assert "no method is clearly ahead" in find_sentence(page, "By TPR, among the methods not seen to exceed FWER")
    titled_path = run_study(tmp_path, study | {"network": "partial", "title": "A <b>title"}, "titled.h5")
    assert "<h1>A &lt;b&gt;title</h1>" in render_report(titled_path)
    assert files_are_identical(result_path, titled_path)


@pytest.mark.parametrize(
    ("metric", "name"), [("weight_error", "error of the weights"), ("weight_correlation", "correlation of the weights")]
)
def test_ranking_follows_the_direction_of_the_metric(tmp_path, metric, name):
    """A penalty of 0.99 selects no edge."""
    procedures = ["BH", {"name": "glasso", "penalty": 0.99, "label": "Empty"}]
    study = MINIMAL_STUDY | {"generator": "uniform", "sample_size": 2000, "procedure": procedures, "metrics": metric}
    page = render_report(run_study(tmp_path, study | {"models": 8}))
    assert find_sentence(page, f"By {name}").startswith(f"By {name}, BH is best")


def select_truth_or_fail(sample):
    """Return the true band graph, or fail on most samples."""
    assert sample[0, 0] > 0.5
    return np.eye(sample.shape[1], k=1) + np.eye(sample.shape[1], k=-1) > 0


def threshold_correlations(sample):
    return np.abs(np.corrcoef(sample.T)) > 0.45


def test_plugin_is_compared_in_each_setting_and_failing_methods_are_unranked(tmp_path):
    study = {"variables": 12, "graph": {"name": "band", "width": 1}, "generator": "diagonal_shift", "models": 5}
    study |= {"replicates": 10, "sample_size": [10, 200], "network": "partial_desparsified", "metrics": "seconds"}
    procedures = [
        "BH",
        {"name": threshold_correlations, "label": "Mine"},
        {"name": select_truth_or_fail, "label": "Lucky"},
    ]
    result_path = run_study(tmp_path, study | {"procedure": procedures})
    page = render_report(result_path)
    plugin_mcc, builtin_mcc = (
        gms_hpc.summarize(result_path, where={"sample_size": 10, "metric": "MCC", "procedure": name})["mean"].item()
        for name in ("Mine", "BH")
    )
    assert plugin_mcc > builtin_mcc + 0.02
    sentence = get_paragraph(page, "conclusion")
    assert sentence.startswith("By MCC, Mine is ahead of each setting's most accurate built-in method at n = 10.")
    assert f"{plugin_mcc:.3f} for Mine, against {builtin_mcc:.3f} for BH (s.e. of the gap " in sentence
    assert "s.e. of the gap" in find_sentence(page, "By time, Mine is")
    assert "Lucky" not in sentence
    assert "Lucky" in find_sentence(page, "Left out where over 10% of the fits failed")


@pytest.mark.parametrize(
    ("target", "phrase"),
    [
        ("tree", "edges of the spanning tree"),
        ({"name": "threshold", "above": 0.1}, "correlation exceeds 0.1"),
        ("difference", "pairs that differ"),
    ],
)
def test_report_names_the_target(tmp_path, target, phrase):
    study = MINIMAL_STUDY | {
        "density": 1,
        "generator": "uniform",
        "network": ["pearson", "kendall"],
        "target": target,
        "models": 30,
    }
    page = render_report(run_study(tmp_path, study))
    assert phrase in get_paragraph(page, "study-description")
    assert phrase in html.unescape(page[page.index('id="findings"') : page.index('id="explorer"')])
    assert ("α" in page[: page.index("<script")]) == (target != "tree")
