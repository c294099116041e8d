"""Named models in place of the product of graphs and generators."""

import json

import numpy as np
import pytest
from support import files_are_identical, run_study

import gms_hpc

STUDY = {"variables": [8, 10], "models": 3, "replicates": 3, "sample_size": 60, "network": ["partial", "pearson"]}
STUDY |= {"procedure": ["H", "BH"]}
BAND = {"label": "Band", "graph": {"name": "band", "width": 2}}
BAND["generator"] = {"name": "fixed_strength", "strength": 0.6, "decay": 0.5, "plus": 1}
RANDOM = {"label": "Random", "degree": 3, "generator": {"name": "diagonal_shift", "low": 0.4, "high": 0.8, "plus": 1}}
BAYESIAN = {"label": "Bayesian", "density": 0.1, "generator": {"name": "g_wishart", "dof": 3}}
STOCKS = {"label": "Stocks", "generator": {"name": "correlation", "file": "stocks.csv"}}


@pytest.fixture(autouse=True)
def write_stocks_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("stocks.csv", 0.6 ** np.abs(np.subtract.outer(range(5), range(5))), delimiter=",")


@pytest.mark.parametrize("listed_axes", [{}, {"density": [0.2, 0.4]}])
def test_a_study_has_the_bits_of_its_scenarios_merged_and_grows_by_another(tmp_path, listed_axes):
    scenarios = [BAND, RANDOM, BAYESIAN]
    study = STUDY | listed_axes
    combined = run_study(tmp_path, study | {"scenario": scenarios}, "combined.h5")
    parts = [run_study(tmp_path, study | {"scenario": [scenario]}, f"{scenario['label']}.h5") for scenario in scenarios]
    merged = gms_hpc.load(gms_hpc.merge(parts, "merged.h5"))
    expected = gms_hpc.load(combined)
    assert merged.metrics.sel(expected.metrics.coords).values.tobytes() == expected.metrics.values.tobytes()
    larger = study | {"scenario": [*scenarios, STOCKS]}
    assert files_are_identical(run_study(tmp_path, larger, "combined.h5"), run_study(tmp_path, larger, "larger.h5"))
    with pytest.raises(gms_hpc.InputError, match="scenario: Band is not the same"):
        run_study(
            tmp_path, larger | {"scenario": [BAND | {"generator": "uniform"}, RANDOM, BAYESIAN, STOCKS]}, "combined.h5"
        )


def test_a_scenario_has_the_numbers_of_the_same_model_in_a_grid(tmp_path):
    actual = gms_hpc.summarize(run_study(tmp_path, STUDY | {"scenario": [BAND, RANDOM]}), where={"scenario": "Random"})
    expected = gms_hpc.summarize(
        run_study(tmp_path, STUDY | {"degree": 3, "generator": RANDOM["generator"]}, "grid.h5")
    )
    np.testing.assert_array_equal(actual["mean"], expected["mean"])


@pytest.mark.parametrize("changes", [{}, {"degree": [1, 2]}, {"sample_size": None}, {"variables": 8}])
def test_every_output_takes_scenarios(tmp_path, cli, changes):
    run_study(tmp_path, STUDY | {"scenario": [BAND, RANDOM, STOCKS], "network": "partial"} | changes)
    for command in (["summarize", "--brief"], ["summarize", "--rows", "scenario"], ["report", "-o", "r.html"]):
        exit_code, stdout, stderr = cli(command[0], "results.h5", *command[1:])
        assert exit_code == 0, stderr
        assert "Random" in stdout or "Random" in (tmp_path / "r.html").read_text()
    metric = "mean_abs" if "sample_size" in changes else "TPR"
    assert cli("plot", "results.h5", "-o", "figures", "--metrics", metric)[0] == 0
    replay = gms_hpc.replay("results.h5", scenario="Stocks")
    np.testing.assert_array_equal(replay.adjacency, np.eye(5, k=1) + np.eye(5, k=-1))


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [
        ({"label": "A"}, "A needs 'density' or 'degree'"),
        (BAND | {"degree": 2}, "Band sets its number of edges twice"),
        (STOCKS | {"variables": 9}, "Stocks has 5 variables"),
        ({"lable": "A"}, "Did you mean 'label'"),
        ("band", "write a scenario as in"),
    ],
)
def test_an_invalid_scenario_is_rejected(tmp_path, scenario, expected):
    with pytest.raises(gms_hpc.InputError, match=expected):
        run_study(tmp_path, STUDY | {"scenario": [scenario]})


def test_generator_options_set_the_weights():
    band = gms_hpc.generate(7, graph=BAND["graph"], generator=BAND["generator"]).matrix
    np.testing.assert_allclose(band[2], [0.3, 0.6, 1, 0.6, 0.3, 0, 0])
    generator = {"name": "diagonal_shift", "low": 0.4, "high": 0.8, "plus": 0.8}
    entries = gms_hpc.generate(80, 1, generator=generator).matrix[np.triu_indices(80, 1)]
    assert np.mean(entries > 0) == pytest.approx(0.8, abs=0.02)
    assert np.quantile(np.abs(entries), [0, 0.5]) / np.abs(entries).max() == pytest.approx([0.5, 0.75], abs=0.02)


@pytest.mark.parametrize("network", ["partial", "kendall"])
def test_rows_have_a_users_correlations_under_any_network(network):
    rows = gms_hpc.generate(generator=STOCKS["generator"], network=network).sample(50_000)
    np.testing.assert_allclose(np.corrcoef(rows.T), np.loadtxt("stocks.csv", delimiter=","), atol=0.015)


@pytest.mark.parametrize(
    "parts",
    [
        [{"scenario": [RANDOM | {"variables": 6}]}, {"scenario": [RANDOM | {"variables": 8}]}],
        [{"scenario": [RANDOM | {"variables": 6}]}, {"scenario": [RANDOM], "variables": 8}],
        [{"scenario": [RANDOM], "variables": 6}, {"scenario": [RANDOM | {"variables": 8}]}],
    ],
)
def test_a_scenario_merged_at_two_sizes_replays_and_resumes_at_both(tmp_path, parts):
    paths = [run_study(tmp_path, part | {"models": 1}, f"{index}.h5") for index, part in enumerate(parts)]
    merged = gms_hpc.merge(paths, "merged.h5")
    for path, variable_count in zip(paths, (6, 8), strict=True):
        np.testing.assert_array_equal(
            gms_hpc.replay(merged, variables=variable_count).matrix, gms_hpc.replay(path).matrix
        )
    recorded = json.loads(gms_hpc.load(merged).attrs["study"])
    assert recorded["scenario"][0]["variables"] == [6, 8]
    assert files_are_identical(run_study(tmp_path, recorded, "merged.h5"), run_study(tmp_path, recorded, "fresh.h5"))


def test_a_merged_file_replays_a_point_that_its_study_does_not_list(tmp_path):
    graphs = [{"name": "custom", "edges": [[0, 1], [1, 2], [2, 3]]}, "erdos_renyi"]
    first = run_study(tmp_path, {"graph": graphs, "models": 1}, "first.h5")
    merged = gms_hpc.merge([first, run_study(tmp_path, {"variables": 6, "density": 0.2, "models": 1})], "merged.h5")
    actual = gms_hpc.replay(merged, graph="erdos_renyi", variables=4)
    np.testing.assert_array_equal(actual.matrix, gms_hpc.replay(first, graph="erdos_renyi").matrix)


def test_scenarios_that_differ_only_in_size_are_to_be_joined(tmp_path):
    scenarios = [{"label": "Small", "variables": 4}, {"label": "Large", "variables": 6}]
    with pytest.raises(gms_hpc.InputError, match=r"Small and Large differ only .* 'variables: \[4, 6\]'"):
        run_study(tmp_path, {"scenario": scenarios, "density": 0.3, "models": 1})
