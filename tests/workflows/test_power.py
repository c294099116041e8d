"""The sample size that `power` estimates, against closed forms and fresh samples."""

import signal
from pathlib import Path

import calibration
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import (
    CASES,
    build_mpi_command,
    count_written_tasks,
    files_are_identical,
    run_command,
    start_process,
    wait_until,
)

import gms_hpc
from gms_hpc.data_analysis.figures.power_curve import draw_power_curve
from gms_hpc.workflows.power import simulation

PILOT = CASES / "power_too_low/data.csv"
CHAIN = np.diag([0.3, 0.25, -0.2], 1)


@pytest.fixture(params=["quick", pytest.param("full", marks=pytest.mark.soak)])
def pilot_study_size(request, monkeypatch):
    """Simulate fewer models of a pilot by default, and the full number in the soak tests."""
    if request.param == "quick":
        monkeypatch.setattr(simulation, "_SMALL_PILOT_MODEL_COUNT", 40)


def test_sample_size_for_one_assumed_edge_matches_fishers_z(tmp_path):
    (tmp_path / "m.csv").write_text("source,target,weight\na,b,0.2\n")
    result = gms_hpc.power(model=tmp_path / "m.csv", target=0.9)
    expected = ((stats.norm.ppf(0.975) + stats.norm.ppf(0.9)) / np.arctanh(0.2)) ** 2 + 3
    assert result.sample_size == pytest.approx(expected, rel=0.07)
    assert result.low <= result.sample_size <= result.high


def test_a_matrix_and_an_edge_list_give_one_curve(cli):
    case_directory = CASES / "power_from_weights"
    curve = gms_hpc.power(model=case_directory / "weights.csv").curve
    pd.testing.assert_frame_equal(curve, gms_hpc.power(model=case_directory / "edges.csv").curve)
    weights = pd.read_csv(case_directory / "weights.csv", index_col=0)
    pd.testing.assert_frame_equal(curve, gms_hpc.power(model=weights).curve)
    assert curve["TPR"].iloc[0] < 0.2 < 0.99 < curve["TPR"].iloc[-1]
    assert "for the model's edges" in cli("power", "--model", case_directory / "edges.csv")[1]


@pytest.mark.usefixtures("pilot_study_size")
def test_the_four_strong_edges_of_an_equicorrelated_pilot_need_about_105():
    """The three other selected edges are weak in truth, so they need many more."""
    result = gms_hpc.power(PILOT, at_least=0.25)
    assert result.at_least.low < 105 < result.at_least.high
    assert result.low > 200
    assert "FDR" not in result.curve
    assert np.interp(np.log(result.sample_size), np.log(result.curve.index), result.curve["TPR"]) == pytest.approx(
        0.8, 0.01
    )


@pytest.mark.soak
@pytest.mark.timeout(900)
@pytest.mark.parametrize("setting", calibration.POWER_SETTINGS)
def test_new_samples_of_the_estimated_size_reach_the_target(setting):
    scores = np.array(list(calibration.score_pilots(*calibration.POWER_SETTINGS[setting], 50)))
    assert np.nanmedian(scores[:, 0]) == pytest.approx(0.8, abs=0.07)
    assert np.isnan(scores[:, 2]).all() or np.nanmedian(scores[:, 2]) == pytest.approx(0.8, abs=0.07)


@pytest.mark.usefixtures("pilot_study_size")
def test_a_wide_range_has_no_single_size(cli):
    assert gms_hpc.power(PILOT).at_least.sample_size is None
    assert "A TPR of 0.8 needs a size within a range for all edges of at least 0.1:" in cli("power", PILOT)[1]
    model = gms_hpc.generate(6, 0.4, generator={"name": "fixed_strength", "strength": 0.25})
    large_pilot_size = gms_hpc.power(model.sample(20_000)).at_least.sample_size
    assert large_pilot_size == pytest.approx(gms_hpc.power(model=np.eye(6) - model.matrix).sample_size, rel=0.1)


@pytest.mark.usefixtures("pilot_study_size")
def test_dependence_and_missing_values_raise_the_sample_size():
    model_config = {"variables": 8, "density": 0.3, "generator": {"name": "fixed_strength", "strength": 0.25}}
    rows = gms_hpc.generate(**model_config).sample(4000)
    serial = gms_hpc.power(
        gms_hpc.generate(**model_config, distribution={"name": "gaussian", "serial": 0.6}).sample(4000),
        sample_size=range(50, 900, 50),
    )
    independent = gms_hpc.power(rows, sample_size=range(50, 400, 25))
    assert serial.sample_size / independent.sample_size == pytest.approx(1.36 / 0.64, rel=0.2)
    assert "effective sample size is 0.4" in serial.notes[0]
    incomplete_rows = np.where(np.random.default_rng(0).random(rows.shape) < 0.15, np.nan, rows)
    for strategy, min_ratio in (("impute", 1.2), ("drop", 2.8)):
        assert (
            gms_hpc.power(incomplete_rows, missing=strategy, sample_size=range(50, 900, 50)).sample_size
            > min_ratio * independent.sample_size
        )


@pytest.mark.parametrize("procedure", ["glasso", lambda sample: np.abs(np.corrcoef(sample.T)) > 0.63])
def test_power_accepts_estimators_and_plugins(procedure):
    # Two calls, because one would also simulate the sizes in between.
    small, large = (gms_hpc.power(PILOT, procedure=procedure, sample_size=[n], keep="item?") for n in (20, 400))
    assert small.curve["TPR"].item() <= large.curve["TPR"].item()


def test_command_saves_its_study_and_preserves_other_files(tmp_path, cli):
    Path("power.yaml").write_text("my notes")
    command = ["power", PILOT, "--sample-size", "50,200,800,3200,12800", "-o", "."]
    assert "power.yaml exists already" in cli(*command)[2]
    assert Path("power.yaml").read_text() == "my notes"
    process = run_command(build_mpi_command(2, *command[:-1], "plan"), cwd=tmp_path)
    expected = gms_hpc.power(PILOT, sample_size=[50, 200, 800, 3200, 12800])
    assert f"needs about n = {expected.sample_size:,} for the selected edges: {expected.low:,} to" in process.stdout
    assert "on 2 ranks" in process.stderr
    assert Path("plan/power.png").exists()
    assert "800 of 800 tasks done" in cli("run", "plan/power.yaml", "-o", "plan/power.h5")[2]


def test_command_overwrites_its_own_output_unless_a_user_extended_it(cli):
    command = ["power", "--model", CASES / "power_from_weights/edges.csv", "--sample-size", "50,200", "-o", "plan"]
    assert cli(*command)[0] == cli(*command, "--procedure", "H")[0] == 0
    assert cli("run", "plan/power.yaml", "-o", "plan/power.h5", "--set", "models=120")[0] == 0
    assert "holds another study" in cli(*command)[2]


def test_command_replaces_its_unfinished_file_unless_a_user_extended_it(cli, monkeypatch):
    def stop_run(*_, **__):
        raise gms_hpc.Stopped("stopped")

    def run_until_stopped(*options):
        with monkeypatch.context() as patch:
            patch.setattr("gms_hpc.parallel.dispatcher.Dispatcher.run_round", stop_run)
            assert cli(*command, *options)[0] == 75

    command = ["power", "--model", CASES / "power_from_weights/edges.csv", "--sample-size", "50", "-o", "plan"]
    run_until_stopped()
    assert cli(*command, "--procedure", "H")[0] == 0
    run_until_stopped("--procedure", "B")
    assert not Path("plan/power.png").exists()
    assert cli("run", "plan/power.yaml", "-o", "plan/power.h5", "--set", "models=101")[0] == 0
    extended_bytes = Path("plan/power.h5").read_bytes()
    assert "holds another study" in cli(*command, "--procedure", "B")[2]
    assert Path("plan/power.h5").read_bytes() == extended_bytes
    assert cli(*command, "--overwrite")[0] == 0


@pytest.mark.soak
@pytest.mark.parametrize(("rank_count", "stop_signal"), [(2, signal.SIGUSR1), (0, signal.SIGTERM), (0, signal.SIGKILL)])
def test_a_stopped_command_resumes_with_the_same_results(tmp_path, rank_count, stop_signal):
    (tmp_path / "slow.py").write_text(
        "import os, time\nimport numpy as np\n\n\ndef fit(sample):\n"
        "    time.sleep(float(os.environ.get('FIT_SECONDS', 0)))\n"
        "    return np.abs(np.corrcoef(sample.T)) > 0.2\n"
    )
    arguments = ["power", "--model", CASES / "power_from_weights/edges.csv", "--procedure", "slow:fit"]
    arguments += ["--sample-size", "50,70", "-o"]
    command = build_mpi_command(rank_count, *arguments, "stopped")
    with start_process(command, {"FIT_SECONDS": "0.1"}, cwd=tmp_path) as process:
        wait_until(lambda: count_written_tasks(tmp_path / "stopped/power.h5"))
        process.send_signal(stop_signal)
        process.communicate(timeout=60)
    assert process.returncode == (-signal.SIGKILL if stop_signal == signal.SIGKILL else 75)
    done_count = count_written_tasks(tmp_path / "stopped/power.h5")
    assert done_count < 60
    resumed = run_command(command, cwd=tmp_path)
    assert f" {done_count} of 60 tasks done" in resumed.stderr
    expected = run_command(build_mpi_command(0, *arguments, "fresh"), cwd=tmp_path)
    assert resumed.stdout.replace("stopped", "fresh") == expected.stdout
    assert files_are_identical(tmp_path / "stopped/power.h5", tmp_path / "fresh/power.h5")


def test_the_fitted_generator_counts_the_selected_edges_and_does_not_strengthen_them():
    selection = gms_hpc.select(PILOT)
    models = [gms_hpc.generate(generator={"name": "fitted", "data": PILOT}, seed=seed) for seed in range(10)]
    np.testing.assert_array_equal(models[0].adjacency, selection.adjacency)
    assert models[0].nodes == selection.names
    mean_strength = np.mean([-model.matrix[model.adjacency].mean() for model in models])
    assert 0.7 < mean_strength / selection.edges.query("selected")["value"].mean() < 1
    with pytest.raises(gms_hpc.InputError, match="no truth for the pearson network"):
        gms_hpc.generate(generator={"name": "fitted", "data": PILOT}, network="pearson")


@pytest.mark.parametrize("network", ["partial_tyler", "partial_auto"])
def test_requested_network_reaches_the_target_at_the_estimated_size(network):
    sample_size = gms_hpc.power(model=CHAIN, network=network).sample_size
    rng = np.random.default_rng(0)
    covariance = np.linalg.inv(np.eye(4) - CHAIN - CHAIN.T)
    selections = [
        gms_hpc.select(rng.multivariate_normal([0] * 4, covariance, sample_size), network) for _ in range(250)
    ]
    assert np.mean([selection.adjacency.to_numpy()[CHAIN != 0] for selection in selections]) == pytest.approx(
        0.8, abs=0.05
    )


@pytest.mark.usefixtures("pilot_study_size")
def test_smallest_simulated_size_is_not_reported_as_the_estimate(cli):
    strong = gms_hpc.generate(5, 0.4, "band", {"name": "fixed_strength", "strength": 0.45})
    expected = gms_hpc.power(model=np.eye(5) - strong.matrix).sample_size
    np.savetxt("pilot.csv", strong.sample(4000), delimiter=",")
    actual = gms_hpc.power("pilot.csv").sample_size
    assert actual == pytest.approx(expected, rel=0.15)
    _, stdout, stderr = cli("power", "pilot.csv")
    assert f"about n = {actual} for the selected" in stdout
    assert "keeping all its results, and adding sample_size" in stderr
    # The file of the second pass serves the first pass too.
    _, repeated_stdout, stderr = cli("power", "pilot.csv")
    assert repeated_stdout == stdout
    assert " 0 of " not in stderr
    too_large = gms_hpc.power("pilot.csv", sample_size=[500, 900])
    assert too_large.sample_size is None
    assert "reached already at n = 500" in too_large.notes[0]


def test_dataset_option_is_rejected_with_a_model():
    with pytest.raises(gms_hpc.InputError, match="transform= is for a table"):
        gms_hpc.power(model=CHAIN, transform="difference")


def test_generate_and_replay_agree_on_a_fitted_models_strong_edges():
    generator = {"name": "fitted", "data": PILOT, "at_least": 0.25}
    model = gms_hpc.generate(generator=generator)
    replayed = gms_hpc.replay({"generator": generator, "models": 1})
    np.testing.assert_array_equal(model.matrix, replayed.matrix)
    for source in (model, replayed):
        np.testing.assert_array_equal(source.adjacency, np.abs(model.matrix - np.eye(len(model.matrix))) >= 0.25)


def test_the_figure_gives_a_range_where_there_is_no_single_size(tmp_path):
    curve = pd.DataFrame({"TPR": [0.5, 0.9], "low": [0.4, 0.85], "high": [0.7, 1]}, [50, 300])
    draw_power_curve(curve, {"": ("edges", (None, 70, 277))}, 0.8, tmp_path / "power.svg")
    assert "edges: n = 70 to 277" in (tmp_path / "power.svg").read_text()
