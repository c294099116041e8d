"""Any replicate can be drawn again, and every failure names the command that repeats it."""

import shlex

import numpy as np
import pandas as pd
import pytest
from support import COMMAND, SMALL_STUDY, build_mpi_command, run_command, run_study, write_study

import gms_hpc
from gms_hpc.core.component import Component

FAILING_PROCEDURE = """def raise_error(value):
    raise ValueError(f'saw {value:.12f}')
def select_edges(sample):
    if sample[7, 1] > 2.2:
        raise_error(sample[7, 1])
    return sample.T @ sample > 5
"""
CRASHING_PROCEDURE = """import ctypes
def select_edges(sample):
    if sample[7, 1] > {threshold}:
        ctypes.string_at(0)
    return sample.T @ sample > 5
"""


def parse_replay_arguments(stderr):
    return shlex.split(stderr.split("To see it again: gms-hpc ")[1].splitlines()[0])


def test_the_replayed_samples_of_a_model_give_the_stored_counts(tmp_path, monkeypatch):
    variable_count = 42
    replicate_count = 4
    # The replicates span two blocks of random numbers, and the first block two batches.
    monkeypatch.setattr("gms_hpc.models.distributions.sampling.BLOCK_COLUMN_COUNT", 3 * variable_count)
    monkeypatch.setattr("gms_hpc.models.distributions.sampling.BATCH_VALUES", 2 * variable_count * 130)
    networks = list(Component.registry["network"])
    study = {
        "variables": variable_count,
        "density": 0.06,
        "models": 2,
        "matrices_per_graph": 2,
        "distribution": ["gaussian", {"name": "student", "dof": 3, "label": "heavy"}],
        "sample_size": [100, 130],
        "replicates": replicate_count,
        "network": networks,
        "procedure": "SI",
    }
    path = run_study(tmp_path, study)
    for network in networks:
        for distribution in ("gaussian", "heavy"):
            cell = {"network": network, "distribution": distribution, "sample_size": 100}
            counts = []
            for replicate in range(replicate_count):
                replay = gms_hpc.replay(path, model=1, matrix=1, replicate=replicate, **cell)
                selected = gms_hpc.select(replay.sample, network, "SI").edges["selected"]
                truth = replay.adjacency[np.triu_indices(variable_count, 1)]
                counts.append([(selected & truth).sum(), (selected & ~truth).sum()])
            stored_counts = gms_hpc.load(path, model=1, matrix=1, **cell).counts.squeeze()
            np.testing.assert_array_equal(stored_counts[:2], np.mean(counts, axis=0))
    assert replay.graph.number_of_edges() == truth.sum()


def test_the_replay_command_of_a_failed_procedure_shows_the_traceback(tmp_path, cli):
    study_directory = tmp_path / "study"
    study_directory.mkdir()
    (study_directory / "plugin.py").write_text(FAILING_PROCEDURE)
    procedures = ["BH", {"name": "plugin:select_edges", "label": "it's ours"}]
    study = write_study(study_directory, SMALL_STUDY | {"procedure": procedures})
    stderr = cli("run", study, "-o", "out/my results.h5")[2]
    failing_value = stderr.split("ValueError: saw ")[1][:14]
    arguments = parse_replay_arguments(stderr)
    for _ in range(2):
        exit_code, stdout, _ = cli(*arguments)
        assert exit_code == 0
        assert 'plugin.py", line 2, in raise_error' in stdout
        assert f"ValueError: saw {failing_value}" in stdout
    assert pd.read_csv("replay/sample.csv").iloc[7, 1] == pytest.approx(float(failing_value))
    file_names = {path.name for path in (tmp_path / "replay").iterdir()}
    assert file_names == {"matrix.csv", "edges.csv", "sample.csv", "chosen.csv", "replay.txt"}
    (study_directory / "plugin.py").write_text("def select_edges(sample): return sample.T @ sample > 5")
    assert "has changed since" in cli(*arguments)[2]
    assert "it's ours: " in cli("replay", study, *arguments[2:])[1]


def test_the_replay_command_of_a_failed_network_shows_the_failure(tmp_path, cli):
    (tmp_path / "failing.py").write_text("def test_pairs(sample):\n    raise ValueError('singular')\n")
    study = {
        "variables": 8,
        "density": 0.3,
        "models": 1,
        "sample_size": 100,
        "replicates": 2,
        "network": {"name": "failing:test_pairs", "truth": "partial"},
        "procedure": [{"name": "glasso", "penalty": 0.1}, "BH"],
    }
    arguments = parse_replay_arguments(cli("run", write_study(tmp_path, study), "-o", "results.h5")[2])
    assert "procedure=BH" in arguments
    cli(*arguments)
    assert "ValueError: singular" in (tmp_path / "replay/replay.txt").read_text()


@pytest.mark.faults
@pytest.mark.parametrize(("rank_count", "threshold"), [(0, -9), (2, 2.6)], ids=["in the preflight", "in a task"])
def test_a_crash_names_its_replay_command(tmp_path, rank_count, threshold):
    (tmp_path / "plugin.py").write_text(CRASHING_PROCEDURE.format(threshold=threshold))
    study = write_study(tmp_path, SMALL_STUDY | {"procedure": "plugin:select_edges", "models": 50})
    result = run_command(build_mpi_command(rank_count, "run", study, "-o", "r.h5"), cwd=tmp_path)
    assert result.returncode
    assert "crashed or was killed" in result.stderr
    assert run_command([*COMMAND, *parse_replay_arguments(result.stderr)], cwd=tmp_path).returncode == -11
    assert pd.read_csv(tmp_path / "replay/sample.csv").iloc[7, 1] > threshold


def test_an_infeasible_matrix_names_its_replay_command(tmp_path, cli):
    study = write_study(tmp_path, SMALL_STUDY | {"generator": {"name": "fixed_strength", "strength": 0.55}})
    exit_code, _, stderr = cli(*parse_replay_arguments(cli("run", study, "-o", "r.h5")[2]))
    assert exit_code == 2
    assert "this matrix is infeasible: strength 0.55" in stderr


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("small"), SMALL_STUDY)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "select one value of density to replay, as in --where density=0.2"),
        (["--where", "density=0.2"], "select one value of sample_size, network"),
        (["--model", "4"], "model should be less than 4"),
        (["--replicate", "-1"], "replicate should be greater than or equal to 0"),
        (["--where", "density=0.3"], "0.2, 0.6"),
        (["--set", "seed=1"], "--set applies to a study file"),
    ],
)
def test_invalid_coordinates_are_refused(cli, result_path, arguments, expected):
    exit_code, _, stderr = cli("replay", result_path, *arguments)
    assert exit_code == 2
    assert expected in stderr


def test_the_python_call_asks_for_missing_axes_as_keywords(result_path):
    with pytest.raises(gms_hpc.InputError, match=r'as in sample_size=20, network="\w+"\.'):
        gms_hpc.replay(result_path, density=0.2)


def test_graphs_with_a_fixed_size_or_density_are_replayed_beside_a_family(tmp_path):
    graphs = [
        "erdos_renyi",
        {"name": "band", "width": 1},
        {"name": "custom", "edges": [["a", "b"], ["b", "c"]], "label": "abc"},
    ]
    path = run_study(tmp_path, {"variables": 6, "degree": 3, "graph": graphs, "models": 1})
    assert gms_hpc.replay(path, graph="abc").nodes == ["a", "b", "c"]
    assert gms_hpc.replay(path, graph="band", variables=6).adjacency.sum() == 10
    expected = gms_hpc.generate(6, degree=3).matrix
    np.testing.assert_array_equal(gms_hpc.replay(path, graph="erdos_renyi").matrix, expected)
