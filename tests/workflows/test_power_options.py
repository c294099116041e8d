"""The options `sample_size`, `at_least` and `seed` of `power`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gms_hpc
from gms_hpc.data_analysis.options import SelectOptions
from gms_hpc.workflows.power.effect_source import EffectSource
from gms_hpc.workflows.power.result import build_power
from gms_hpc.workflows.power.simulation import PowerPlan

CHAIN = np.diag([0.3, 0.25, -0.2], 1)


def compute_fisher_sample_size(correlation, alpha, target):
    return ((stats.norm.isf(alpha / 2) + stats.norm.ppf(target)) / np.arctanh(correlation)) ** 2 + 3


def test_sparse_sample_sizes_give_the_default_estimate():
    result = gms_hpc.power(model=CHAIN, target=0.9, sample_size=[100, 500, 1000])
    assert result.low <= gms_hpc.power(model=CHAIN, target=0.9).sample_size <= result.high
    assert result.curve.index.tolist() == [100, 500, 1000]


def test_at_least_restricts_the_second_estimate_of_a_model(cli):
    Path("m.csv").write_text("source,target,weight\na,b,0.3\nc,d,0.05\n")
    result = gms_hpc.power(model="m.csv", at_least=0.3, procedure="SI", sample_size=[50, 150])
    assert result.at_least.sample_size == pytest.approx(compute_fisher_sample_size(0.3, 0.05, 0.8) + 2, rel=0.05)
    assert result.sample_size is None
    expected_curve = gms_hpc.power(model="m.csv", procedure="SI", sample_size=[50, 150]).curve
    pd.testing.assert_frame_equal(result.curve[expected_curve.columns], expected_curve)
    stdout = cli("power", "--model", "m.csv", "--at-least", 0.3, "--procedure", "SI", "--sample-size", "50,150")[1]
    assert f"n = {result.at_least.sample_size} for all edges of at least 0.3" in stdout
    assert "200 of 200 tasks done" in cli("run", "m_power/power.yaml", "-o", "m_power/power.h5")[2]


def test_at_least_below_or_above_every_edge_of_a_model():
    result = gms_hpc.power(model=CHAIN, at_least=0.2, sample_size=[130, 190])
    assert result.at_least == (result.sample_size, result.low, result.high)
    notes = gms_hpc.power(model=CHAIN, at_least=0.5, sample_size=[130]).notes
    assert notes == ["No edge is as strong as 0.5, so at_least= has no answer."]


def test_the_seed_reaches_the_imputations_and_the_saved_study(tmp_path):
    rows = gms_hpc.generate(4, 0.7, generator={"name": "fixed_strength", "strength": 0.3}).sample(150)
    rows[np.random.default_rng(0).random(rows.shape) < 0.1] = np.nan
    path = tmp_path / "pilot.csv"
    pd.DataFrame(rows, columns=[*"abcd"]).to_csv(path, index=False)
    plan = PowerPlan(path, None, SelectOptions(missing="impute"), 0.8, 0.1, [100], 7)
    pd.testing.assert_frame_equal(plan.source.selection.edges, gms_hpc.select(path, missing="impute", seed=7).edges)
    generator = plan.source.generators[0]
    options = {key: value for key, value in generator.to_config().items() if key != "name"}
    assert type(generator).create_and_load(options, tmp_path).identity == generator.identity


def test_power_plans_for_the_distribution_of_the_rows():
    binary = {"name": "gaussian", "margins": "binary"}
    options = {"model": CHAIN, "procedure": "SI", "sample_size": [150, 1500]}
    curve = gms_hpc.power(distribution=binary, **options).curve["TPR"]
    covariance = np.linalg.inv(np.eye(4) - CHAIN - CHAIN.T)
    latent_variables = np.random.default_rng(0).multivariate_normal(np.zeros(4), covariance, (60, 1500))
    samples = latent_variables > stats.norm.isf(0.15) * np.sqrt(covariance.diagonal())
    selections = [gms_hpc.select(sample, procedure="SI").adjacency for sample in samples]
    assert curve[1500] == pytest.approx(np.mean([np.diag(adjacency, 1) for adjacency in selections]), abs=0.08)
    assert curve[150] < gms_hpc.power(**options).curve["TPR"][150] - 0.3


def test_power_says_how_to_plan_a_comparison(cli):
    exit_code, _, stderr = cli("power", "pilot.csv", "--compare", "wave")
    assert exit_code == 2
    assert "target: {name: difference" in stderr


@pytest.mark.parametrize("resolves_at_least", [False, True])
def test_a_note_says_why_only_one_of_two_equal_ranges_has_a_single_size(resolves_at_least):
    row_counts = np.array([100, 200, 400])
    # Ten models, with the same TPR curve for the selected edges and for those of at least 0.1.
    tpr = np.linspace(0, 0.02, 10)[:, None, None] + np.tile([0.5, 0.7, 0.9], (2, 1))
    source = EffectSource([], 8, row_counts, [], selection=object(), resolves_at_least=resolves_at_least)
    result = build_power({"TPR": tpr}, row_counts, [], source, target=0.8, at_least=0.1)
    assert result.at_least == (result.sample_size if resolves_at_least else None, result.low, result.high)
    assert any("only estimates which edges reach 0.1" in note for note in result.notes) != resolves_at_least
