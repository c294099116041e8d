"""A model that is written and read back is the same model."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gms_hpc

# It has isolated nodes, and its edges name the other nodes out of order.
SPARSE_MODEL = {"variables": 9, "density": 0.15, "generator": "uniform", "seed": 1}


def read_model(generator_name, path):
    return gms_hpc.generate(generator={"name": generator_name, "file": path})


@pytest.mark.parametrize(
    ("generator_name", "file_name"),
    [("matrix", "edges"), ("matrix", "matrix"), ("correlation", "matrix"), ("correlation", "covariance")],
)
def test_the_files_of_generate_give_the_same_model(cli, generator_name, file_name):
    expected = gms_hpc.generate(**SPARSE_MODEL)
    assert list(nx.isolates(expected.graph))
    cli("generate", *(f"--{key}={value}" for key, value in SPARSE_MODEL.items()), "-o", "m")
    actual = read_model(generator_name, f"m/{file_name}.csv")
    assert actual.nodes == [f"X{node}" for node in expected.nodes]
    np.testing.assert_allclose(actual.matrix, expected.matrix, atol=1e-12)
    np.testing.assert_array_equal(actual.adjacency, expected.adjacency)


def test_the_files_of_replay_give_the_same_model(cli):
    study = SPARSE_MODEL | {"models": 1, "sample_size": 30, "network": "partial", "procedure": "BH"}
    Path("study.yaml").write_text(str(study))
    cli("replay", "study.yaml", "-o", "m")
    expected = gms_hpc.replay(study)
    for path in ("m/edges.csv", "m/matrix.csv"):
        np.testing.assert_allclose(read_model("matrix", path).matrix, expected.matrix)
    for path in ("m/edges.csv", "m/chosen.csv"):
        actual = gms_hpc.generate(graph={"name": "custom", "file": path})
        np.testing.assert_array_equal(actual.adjacency, expected.adjacency)


def test_edge_values_keep_their_sign_and_nodes_their_names(cli):
    Path("supposed.csv").write_text("source,target,weight\na,-b,0.3\n-b,c,-0.2\n")
    cli("generate", "--generator", "{name: matrix, file: supposed.csv}", "-o", "m")
    assert pd.read_csv("m/edges.csv")["value"].tolist() == [0.3, -0.2]
    for path in ("m/edges.csv", "m/matrix.csv"):
        assert read_model("matrix", path).nodes == ["a", "-b", "c"]
    assert "this is a precision matrix" in cli("select", "m/matrix.csv", "--observations", 100)[2]


def test_graph_weights_are_the_correlations_that_the_network_tests(tmp_path):
    for model in (gms_hpc.generate(**SPARSE_MODEL), gms_hpc.replay(SPARSE_MODEL | {"models": 1, "network": "partial"})):
        nx.write_graphml(model.graph, tmp_path / "m.graphml")
        np.testing.assert_allclose(read_model("matrix", tmp_path / "m.graphml").matrix, model.matrix)
    marginal = gms_hpc.generate(**SPARSE_MODEL, network="pearson")
    np.testing.assert_allclose(nx.to_numpy_array(marginal.graph) + np.eye(9), marginal.covariance)
