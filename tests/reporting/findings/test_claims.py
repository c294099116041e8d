"""Every claim against the numbers, on results that are drawn with crossing, null and dominant effects."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import run_study

import gms_hpc
from gms_hpc.reporting.findings.error_control import evaluate_error_control
from gms_hpc.reporting.findings.regions import describe_region, describe_setting
from gms_hpc.reporting.findings.topics import list_method_findings
from gms_hpc.reporting.result_selection import open_selection
from gms_hpc.reporting.settings import SettingTable
from gms_hpc.reporting.summary import Summary

MODEL_COUNT = 30
AXES = ["density", "sample_size"]


def select_nothing(sample):
    return np.zeros((sample.shape[1],) * 2, bool)


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    procedures = ["BH", "BY", "storey", {"name": select_nothing, "label": "Mine"}]
    study = {"variables": 6, "density": [0.4, 0.6, 0.8], "models": MODEL_COUNT, "replicates": 4}
    study |= {"sample_size": [20, 40], "network": "partial", "procedure": procedures}
    return run_study(tmp_path_factory.mktemp("claims"), study)


def draw_results(result_path, effect, rng):
    """Return the results with other metrics: a large effect of each model, the methods' `effect`, and noise."""
    results = gms_hpc.load(result_path)
    metrics = results["metrics"]
    method_effects = metrics["procedure"].copy(data=rng.permutation([0, 0.08, 0.16, 0.24]))
    signs = {"null": 0, "dominant": 1, "crossing": np.sign(metrics["sample_size"] - 30)}[effect]
    slopes = {"null": 0, "dominant": -0.5, "crossing": 0.5 * signs}[effect]
    model_effects = metrics["model"].copy(data=rng.normal(0, 0.03, MODEL_COUNT))
    noise = metrics.copy(data=rng.normal(0, 0.02, metrics.shape))
    values = noise + 0.5 + model_effects + signs * method_effects + slopes * (metrics["density"] - 0.6)
    error_rates = 0.03 + noise / 4 + 0.06 * (effect != "null") * (method_effects == 0.08) * (metrics["density"] > 0.5)
    return results.assign(metrics=values.where(metrics["metric"] != "FDR", error_rates).transpose(*metrics.dims))


def list_findings(results):
    settings = SettingTable(Summary.from_results(results))
    with open_selection(results) as selection:
        return list_method_findings(settings, evaluate_error_control(settings), selection.blocks, "density")


def check_claim(results, claim):
    """Check `claim` with SciPy on each model's values, in every setting that it names."""

    def get_values(row, method, **changes):
        coordinates = {axis: row[axis] for axis in AXES} | changes
        return results["metrics"].sel(procedure=method, metric=claim.metric, **coordinates).to_numpy().ravel()

    for _, row in claim.rows.iterrows():
        match claim.kind:
            case "exceeded":
                assert stats.ttest_1samp(get_values(row, row["method"]), 0.05, alternative="greater").pvalue < 0.05 / 6
            case "kept":
                assert all(get_values(row, method).mean() < 0.075 for method in claim.methods)
            case "best" | "undecided":
                rivals = [method for method in results["procedure"].values if method != "Mine" or claim.metric == "MCC"]
                if claim.metric == "TPR":
                    fdr = results["metrics"].sel(metric="FDR", **{axis: row[axis] for axis in AXES})
                    rivals = [method for method in rivals if fdr.sel(procedure=method).mean() < 0.05]
                best_mean = max(get_values(row, rival).mean() for rival in rivals)
                assert all(get_values(row, method).mean() > best_mean - 0.025 for method in claim.methods)
            case "better" | "worse" | "similar":
                rival = max(["BH", "BY", "storey"], key=lambda method: get_values(row, method).mean())
                gap = np.mean(get_values(row, "Mine") - get_values(row, rival))
                assert {"better": gap > 0.04, "similar": abs(gap) < 0.04, "worse": gap < -0.04}[claim.kind]
            case "rises" | "falls":
                change = get_values(row, row["method"]) - get_values(row, row["method"], density=row["start"])
                alternative = "greater" if claim.kind == "rises" else "less"
                assert stats.ttest_1samp(change, 0, alternative=alternative).pvalue < 0.001
    for _, row in claim.examples.iterrows():
        values = get_values(row, row["method"])
        assert row["mean"] == pytest.approx(values.mean())
        if "rival" in row:
            assert row["rival_mean"] == pytest.approx(get_values(row, row["rival"]).mean())
            assert row["se"] == pytest.approx(stats.sem(values - get_values(row, row["rival"])))
    assert len(claim.examples.merge(claim.rows[AXES].drop_duplicates())) == len(claim.examples)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("effect", ["null", "dominant", "crossing"])
def test_every_claim_holds_and_every_effect_is_claimed(result_path, effect, seed):
    results = draw_results(result_path, effect, np.random.default_rng(seed))
    findings = list_findings(results)
    kinds = {}
    for finding in findings:
        for claim in finding.claims:
            check_claim(results, claim)
            assert all(f"{mean:.3f}" in finding.text for mean in claim.examples["mean"])
            if finding.topic != "Your own method":
                kinds.setdefault((finding.topic, claim.metric), []).append(claim.kind)
    expected_winners = {"null": ["undecided"], "dominant": ["best"], "crossing": ["best", "best"]}[effect]
    assert kinds["Power and accuracy", "MCC"] == expected_winners
    expected_trends = {"null": None, "dominant": ["falls"], "crossing": ["falls", "rises"]}[effect]
    assert kinds.get(("Trends", "TPR")) == expected_trends


@pytest.mark.parametrize(("t_statistic", "expected_kind"), [(3.0, "undecided"), (4.0, "best")])
def test_comparisons_have_a_bonferroni_correction(result_path, t_statistic, expected_kind):
    assert (2 * stats.t.sf(t_statistic, MODEL_COUNT - 1) < 0.05 / 36) == (expected_kind == "best")
    results = gms_hpc.load(result_path)
    gaps = stats.zscore(np.random.default_rng(0).normal(size=MODEL_COUNT), ddof=1) + t_statistic / MODEL_COUNT**0.5
    values = 0 * results["metrics"] + 0.1 * results["model"].copy(data=gaps) * (results["procedure"] == "BY")
    findings = list_findings(results.assign(metrics=values))
    (finding,) = [finding for finding in findings if re.match("By MCC, (BY|no method)", finding.text)]
    assert finding.claims[0].kind == expected_kind


def test_differences_do_not_depend_on_the_blocks_of_the_file(result_path, monkeypatch):
    expected = [finding.text for finding in list_findings(gms_hpc.load(result_path))]
    monkeypatch.setattr("gms_hpc.storage.header.BLOCK_BYTES", 1)
    assert [finding.text for finding in list_findings(result_path)] == expected


def test_a_region_counts_the_settings_that_meet_its_condition(result_path):
    settings = SettingTable(Summary.from_results(result_path))
    scope = pd.MultiIndex.from_product([range(1, 7), [20, 40, 80]], names=["variables", "sample_size"]).to_frame()
    rng = np.random.default_rng(0)
    for _ in range(200):
        low, high = sorted(rng.integers(1, 7, 2))
        rows = scope[scope["variables"].between(low, high) & (rng.random(18) < rng.choice([0.4, 1]))]
        if not 1 < len(rows) < 18:
            continue
        clause = describe_region(settings, rows, scope, list(scope), "setting")
        count, match_count, condition = re.fullmatch(
            r" in (?:(\d+) of )?the (\d+) settings(?: with (.*))?", clause
        ).groups()
        query = re.sub(
            r"= ((?:\d+, )*\d+(?: or \d+)?)", lambda match: f"in [{match[1].replace(' or', ',')}]", condition or "N ≥ 0"
        )
        query = query.replace("≤", "<=").replace("≥", ">=")
        matches = scope.rename(columns={"variables": "N", "sample_size": "n"}).query(query)
        assert (int(count or match_count), int(match_count)) == (len(rows), len(matches))
        assert rows.index.isin(matches.index).all()


def test_a_certain_but_invisible_lead_is_no_finding(result_path):
    results = gms_hpc.load(result_path)
    values = 0 * results["metrics"] + 0.015 * (results["procedure"] == "BY")
    findings = list_findings(results.assign(metrics=values))
    kinds = {claim.kind for finding in findings for claim in finding.claims}
    assert "undecided" in kinds
    assert any("no method is clearly ahead of another in any of the 6 settings" in finding.text for finding in findings)
    assert "best" not in kinds


def test_a_sweep_is_compared_at_its_best_value(tmp_path):
    procedures = ["BH", {"name": "glasso", "sweep": {"penalty": [0.1, 0.99]}}]
    study = {"variables": 6, "density": 0.4, "generator": "cordoba", "models": 5, "replicates": 2, "sample_size": 100}
    path = run_study(tmp_path, study | {"network": "partial", "procedure": procedures})
    findings = list_findings(path)
    assert findings[-1].text.startswith("A sweep's best value")
    (claim,) = [claim for finding in findings for claim in finding.claims if claim.metric == "MCC"]
    means = gms_hpc.summarize(path, where={"metric": "MCC"})["mean"]
    assert sorted(claim.examples.iloc[0][["mean", "rival_mean"]]) == pytest.approx(sorted(means[:2]))


def test_a_setting_omits_only_what_the_label_of_its_scenario_states(tmp_path):
    scenarios = [
        {"label": "Small, N = 4", "variables": 4},
        {"label": "Sparse, hub", "variables": 5, "generator": "uniform"},
    ]
    distributions = ["gaussian", {"name": "student", "dof": 5, "label": "Heavy, hub"}]
    study = {"scenario": scenarios, "density": 0.5, "distribution": distributions, "models": 1, "replicates": 1}
    path = run_study(tmp_path, study | {"sample_size": 20, "network": "partial", "procedure": "BH"})
    settings = SettingTable(Summary.from_results(path, {"metric": "TPR"}))
    assert [describe_setting(settings, row) for _, row in settings.rows.iterrows()] == [
        "Small, N = 4, gaussian",
        "Small, N = 4, Heavy, hub",
        "N = 5, Sparse, hub, gaussian",
        "N = 5, Sparse, hub, Heavy, hub",
    ]
