"""Which calls the preflight makes, and its errors on ranks other than 0."""

import numpy as np
import pytest
from support import build_mpi_command, run_command, run_study, write_study

import gms_hpc
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import read_study
from gms_hpc.workflows.preflight import run_preflight

STUDY = {"variables": [8, 6], "density": 0.3, "models": 2, "sample_size": [30, 20, 5], "replicates": 5}
FAULTY_PLUGINS = """import ctypes
import numpy as np
def select_nothing(sample):
    return np.eye(sample.shape[1])
def return_wrong_shape(sample):
    return np.eye(3)
def crash_process(sample):
    ctypes.string_at(0)
"""


def test_each_plugin_is_tried_on_its_cheapest_cell():
    calls = []

    def draw_graph(variables, density, rng):
        calls.append(("graph", variables))
        return np.zeros((variables, variables))

    def compute_p_values(sample):
        calls.append(("network", sample.shape))
        return np.ones((sample.shape[1],) * 2)

    def select_edges(sample):
        calls.append(("procedure", sample.shape))
        return np.eye(sample.shape[1])

    def compute_metric(result, matrix):
        calls.append(("metric", len(matrix)))
        return 0

    study = STUDY | {
        "graph": [draw_graph, "erdos_renyi"],
        "generator": ["dominant_diagonal", "diagonal_shift"],
        "distribution": ["gaussian", {"name": "student", "dof": 5}],
        "network": [{"name": compute_p_values, "truth": "partial"}, "partial"],
        "procedure": [select_edges, {"name": "glasso", "penalty": 0.1}, "BH"],
    }
    run_preflight(Grid(read_study(study)))
    assert calls == [("graph", 6), *[("network", (5, 6))] * 2, *[("procedure", (5, 6))] * 2]
    calls.clear()
    run_preflight(Grid(read_study(STUDY | {"procedure": [select_edges, "BH"], "metrics": [compute_metric]})))
    assert [name for name, _ in calls].count("procedure") == 2
    assert ("metric", 6) in calls


@pytest.mark.parametrize(
    ("function", "expected"),
    [("return_wrong_shape", "6 × 6"), pytest.param("crash_process", "rank 1 crashed", marks=pytest.mark.soak)],
)
def test_a_faulty_plugin_on_rank_1_stops_the_run_with_its_replay_command(tmp_path, function, expected):
    (tmp_path / "faulty.py").write_text(FAULTY_PLUGINS)
    write_study(tmp_path, STUDY | {"procedure": ["faulty:select_nothing", f"faulty:{function}"]})
    result = run_command(build_mpi_command(2, "run", "study.yaml", "-o", "r.h5"), cwd=tmp_path)
    assert result.returncode
    assert "preflight: trying 2 plug-ins" in result.stderr
    assert expected in result.stderr
    assert "gms-hpc replay study.yaml --where variables=6" in result.stderr
    assert function in result.stderr.partition("gms-hpc replay")[2]
    assert not (tmp_path / "r.h5").exists()


def test_a_faulty_metric_that_is_added_to_a_file_leaves_it_resumable(tmp_path):
    def return_text(result, matrix):
        return "many"

    def count_edges(result, matrix):
        return result["edges"].sum() / 2

    study = STUDY | {"variables": 6, "sample_size": 20, "network": "partial", "procedure": "BH"}
    path = run_study(tmp_path, study)
    original_bytes = path.read_bytes()
    with pytest.raises(gms_hpc.InputError, match="should return one number"):
        run_study(tmp_path, study | {"metrics": [{"name": return_text, "label": "size"}]})
    assert path.read_bytes() == original_bytes
    run_study(tmp_path, study | {"metrics": [{"name": count_edges, "label": "size"}]})
    assert np.isfinite(gms_hpc.load(path, metric="size").metrics).all()
