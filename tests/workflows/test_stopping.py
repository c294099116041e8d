"""Stopping at a standard error."""

import numpy as np
import pytest
from support import build_mpi_command, files_are_identical, run_command, run_study, write_study

import gms_hpc
from gms_hpc.storage.stopping_rule import MODEL_COUNT_STEPS

STUDY = {"variables": 6, "density": [0.15, 0.8], "sample_size": 40, "network": "partial", "procedure": ["SI", "BH"]}


def test_each_point_stops_at_the_first_model_count_that_is_precise_enough(tmp_path):
    path = run_study(tmp_path, STUDY | {"standard_error": 0.02, "models": 10**6})
    results = gms_hpc.load(path)
    assert gms_hpc.summarize(path)["se"].max() <= 0.02
    assert len(set(results.planned.values.flat)) == 2
    assert path.stat().st_size < 2e6
    fixed_study = STUDY | {"models": results.sizes["model"], "replicates": 10}
    fixed_results = gms_hpc.load(run_study(tmp_path, fixed_study, "fixed.h5"))
    for density, model_count in zip(STUDY["density"], results.planned.values.flat, strict=True):
        expected = fixed_results.metrics.sel(density=density)
        assert results.metrics.sel(density=density)[:model_count].equals(expected[:model_count])
        previous_count = MODEL_COUNT_STEPS[model_count > MODEL_COUNT_STEPS][-1]
        sums_of_squares = expected[:previous_count].var("model", ddof=1) * (previous_count - 1)
        assert sums_of_squares.max() + 1 > 0.02**2 * previous_count * (previous_count - 1)


def test_more_ranks_a_raised_cap_a_lower_error_and_more_cells_give_an_identical_file(tmp_path, cli):
    study = STUDY | {"standard_error": 0.015}
    path = tmp_path / "extended.h5"
    stderr = cli("run", write_study(tmp_path, study | {"models": 100, "procedure": "BH"}), "-o", path)[2]
    assert "density 0.15 stopped at the cap of 100 models" in stderr
    assert "stopped at the cap" in cli("status", path)[1]
    run_study(tmp_path, study | {"procedure": "BH"}, path.name)
    study["standard_error"] = 0.012
    study_path = write_study(tmp_path, study)
    assert run_command(build_mpi_command(2, "run", study_path, "-o", path)).returncode == 0
    assert files_are_identical(path, run_study(tmp_path, study))
    stderr = cli("run", study_path, "--set", "standard_error=0.1", "-o", path)[2]
    assert "standard_error: the file has 0.012, the study has 0.1" in stderr


def test_an_event_that_never_occurs_does_not_stop_a_point_early(tmp_path):
    study = STUDY | {"density": 0, "procedure": "B", "alpha": 1e-9, "standard_error": 0.004}
    summary = gms_hpc.summarize(run_study(tmp_path, study))
    assert (summary["se"] == 0).all()
    assert (summary["models"] >= 1 / 0.004).all()


@pytest.mark.parametrize("seed_count", [15, pytest.param(200, marks=pytest.mark.soak)])
def test_the_confidence_intervals_cover_the_true_means(tmp_path, seed_count):
    study = STUDY | {"density": 0.3, "replicates": 3}
    true_means = gms_hpc.summarize(run_study(tmp_path, study | {"models": 200 * seed_count, "seed": -1}))["mean"]
    is_covered = []
    for seed in range(seed_count):
        summary = gms_hpc.summarize(run_study(tmp_path, study | {"standard_error": 0.03, "seed": seed}, overwrite=True))
        is_covered.append((summary["mean"] - true_means).abs() <= 1.96 * summary["se"])
    print(f"The intervals cover {np.mean(is_covered):.1%} of the time")
    assert np.mean(is_covered) >= 0.92


def test_plan_predicts_the_task_count_and_cost_of_a_standard_error(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("gms_hpc.workflows.cost_estimation._TRIAL_SECONDS", 0.5)
    study = write_study(tmp_path, STUDY | {"standard_error": 0.01})
    stdout = cli("plan", study)[1]
    predicted_count = int(stdout.split("tasks:")[1].split()[1].replace(",", ""))
    assert predicted_count == pytest.approx(gms_hpc.load(run_study(tmp_path, study)).done.sum(), rel=0.5)
    assert "standard_error: 0.01 is cheapest at about" in stdout
