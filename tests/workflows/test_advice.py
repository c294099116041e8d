"""The estimates and the advice of `plan`."""

import numpy as np
import pytest
from support import run_study, write_study

import gms_hpc
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import read_study
from gms_hpc.workflows.cost_estimation import _TaskTimer
from gms_hpc.workflows.precision_pilot import PointTimings, run_pilot

ONE_POINT = {"variables": 8, "density": 0.3, "sample_size": 100, "network": "partial", "procedure": "BH"}


@pytest.fixture(autouse=True)
def shorten_timing(monkeypatch):
    monkeypatch.setattr("gms_hpc.workflows.cost_estimation._TRIAL_SECONDS", 0.5)


@pytest.mark.parametrize("matrix_count", [1, 30])
def test_a_study_of_one_model_is_planned_for_that_model(tmp_path, cli, matrix_count):
    study = write_study(tmp_path, ONE_POINT | {"models": 1, "matrices_per_graph": matrix_count, "replicates": 400})
    exit_code, stdout, _ = cli("plan", study)
    assert exit_code == 0
    assert not any(advice in stdout for advice in ("no loss of precision", "raise 'models'", "standard_error:"))
    actual_error = gms_hpc.summarize(gms_hpc.run(study, "results.h5", quiet=True))["se"].max()
    planned_error = float(stdout.partition("will be about ")[2].partition(",")[0])
    assert 0.5 < planned_error / actual_error < 2


@pytest.mark.parametrize(
    ("options", "expected_lines"),
    [
        ([], ["wall time:     159 s on 4 ranks", "longest step:  8 s for one matrix and one sample"]),
        (["--ranks", 1], ["(636 s on one core", "wall time:     636 s on 1 rank,"]),
        (["--ranks", 300], ["wall time:     8 s on 300 ranks"]),
        (["--ranks", 301], ["wall time:     8 s on 301 ranks", "usable ranks:  at most 300, one for each sample"]),
    ],
)
def test_plan_estimates_the_wall_time_from_its_timings(tmp_path, cli, monkeypatch, options, expected_lines):
    # For the 3 matrices of a task: 6 s to draw each, and 2 s for a sample of each.
    monkeypatch.setattr(_TaskTimer, "measure_costs", lambda *_: (18.0, 6.0))
    monkeypatch.setattr(_TaskTimer, "max_replicate_count", 1)
    study = write_study(tmp_path, ONE_POINT | {"models": 2, "matrices_per_graph": 3, "replicates": 50})
    stdout = cli("plan", study, *options)[1]
    for line in expected_lines:
        assert line in stdout
    assert ("usable ranks" in stdout) == (301 in options)


def test_plan_rejects_a_rank_count_below_one(tmp_path, cli):
    exit_code, _, stderr = cli("plan", write_study(tmp_path, ONE_POINT | {"models": 1}), "--ranks", 0)
    assert exit_code == 2
    assert "--ranks must be at least 1" in stderr


def test_a_study_that_is_smaller_than_the_pilot_gets_a_pilot_with_one_replicate(tmp_path):
    study = ONE_POINT | {"models": 4, "replicates": 2}
    grid = Grid(read_study(study))
    # The study takes 240 s, the smallest pilot with four replicates 2,400 s, and that with one 600 s.
    timings = PointTimings([0], np.array([1]), fixed_seconds=np.zeros(1), replicate_seconds=np.array([30.0]))
    assert run_pilot(grid, timings, budget_seconds=50) is None
    planned_error = run_pilot(grid, timings, budget_seconds=100).estimate_max_standard_error(200, 2)
    actual_error = gms_hpc.summarize(run_study(tmp_path, study | {"models": 200}))["se"].max()
    assert planned_error == pytest.approx(actual_error, rel=0.25)


def test_an_infeasible_point_does_not_prevent_the_pilot():
    generator = {"name": "fixed_strength", "strength": 0.4}
    grid = Grid(read_study(ONE_POINT | {"density": [0.1, 1], "generator": generator, "models": 50}))
    timings = PointTimings([0, 1], np.ones(2, int), fixed_seconds=np.zeros(2), replicate_seconds=np.zeros(2))
    model_counts = run_pilot(grid, timings, budget_seconds=0).estimate_model_counts(0.01, 1)
    # A run stops a point without results at the first step above 1 / standard_error.
    assert model_counts[0] > model_counts[1] == 110
