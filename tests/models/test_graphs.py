"""Graph families: their densities, the graphs of the R package huge, and custom graphs."""

import math

import networkx as nx
import numpy as np
import pytest
from support import CASES, summarize_study

import gms_hpc

RANDOM_FAMILIES = ["erdos_renyi", "barabasi_albert", "watts_strogatz", "stochastic_block"]
DISCONNECTED_GRAPH = nx.disjoint_union_all([nx.cycle_graph(5), nx.empty_graph(2), nx.path_graph(3)])
HUGE_GENERATOR = {"name": "diagonal_shift", "weight": 0.3, "floor": 0.2}


def test_models_match_those_of_huge():
    band = gms_hpc.generate(30, graph={"name": "band", "width": 2}, generator=HUGE_GENERATOR)
    distance = np.abs(np.subtract.outer(range(30), range(30)))
    np.testing.assert_array_equal(band.adjacency, (distance == 1) | (distance == 2))
    shifted = 0.3 * band.adjacency + (0.2 - np.linalg.eigvalsh(0.3 * band.adjacency)[0]) * np.eye(30)
    np.testing.assert_allclose(band.matrix, shifted / shifted[0, 0])
    stars = nx.disjoint_union_all([nx.star_graph(19)] * 5)
    for model_options in ({"graph": {"name": "hub", "hubs": 1}}, {"graph": "hub", "degree": 1.9}):
        assert nx.utils.edges_equal(gms_hpc.generate(100, **model_options).graph.edges(), stars.edges())
    assert nx.utils.edges_equal(gms_hpc.generate(50, 0.04, "band").graph.edges(), nx.path_graph(50).edges())
    cluster = gms_hpc.generate(100, graph={"name": "cluster", "probability": 0.3}).graph
    assert sorted(map(sorted, nx.connected_components(cluster))) == np.arange(100).reshape(5, 20).tolist()


def test_degree_is_the_mean_number_of_edges_per_node(tmp_path):
    study = {"variables": [25, 50], "degree": 3, "graph": ["erdos_renyi", "band", "hub", "cluster"], "models": 200}
    table = summarize_study(tmp_path, study, "variables", "degree", "graph").xs("density_realised", level="metric")
    variable_counts = table.index.get_level_values("variables")
    assert len(table) == 8
    assert ((table["mean"] - 3 / (variable_counts - 1)).abs() < 3.5 * table["se"]).all()


def test_fixed_graphs_can_be_listed_with_random_families(tmp_path):
    graphs = ["erdos_renyi", nx.path_graph(5), {"name": "band", "width": 2}]
    table = summarize_study(
        tmp_path, {"variables": 9, "density": [0.1, 0.2], "graph": graphs, "models": 2}, "variables", "density"
    )
    assert set(table.index.droplevel("metric")) == {(9, 0.1), (9, 0.2), (5, 0.4), (9, round(15 / 36, 12))}
    assert table.groupby(level=[0, 1])["graph"].nunique().max() == 1


@pytest.mark.parametrize(
    ("file_name", "edge_count"),
    [("comment.txt", 3), ("attributes.txt", 4), ("some_weights.txt", 4), ("mixed_names.csv", 4)],
)
def test_an_edge_list_keeps_every_edge(file_name, edge_count):
    graph = gms_hpc.generate(graph={"name": "custom", "file": CASES / "edge_lists" / file_name}).graph
    assert nx.is_isomorphic(graph, nx.path_graph(edge_count + 1))


@pytest.mark.parametrize(("variable_count", "density"), [(7, 0.45), (30, 0.11), (30, 0.37)])
def test_the_mean_density_is_the_requested_one(tmp_path, variable_count, density):
    study = {"variables": variable_count, "density": density, "models": 600, "graph": RANDOM_FAMILIES}
    table = summarize_study(tmp_path, study | {"generator": ["diagonal_shift", "cholesky"]}, "graph", "generator")
    densities = table.xs("density_realised", level="metric")
    assert len(densities) == 5
    assert ((densities["mean"] - density).abs() < 3.5 * densities["se"]).all()


@pytest.mark.parametrize(
    "text",
    ["1 2\n2 3\n", "My graph\n\nFrom;To;w\n1;2;0,5\n3;2;1\n", "source,target,selected\n1,2,True\n1,3,False\n2,3,True"],
)
def test_a_graph_from_a_file(tmp_path, text):
    (tmp_path / "edges.txt").write_text(text)
    model = gms_hpc.generate(graph={"name": "custom", "file": tmp_path / "edges.txt"})
    assert list(model.graph.edges) == [(1, 2), (2, 3)]


def test_an_unknown_boolean_in_an_edge_list_is_rejected(tmp_path):
    (tmp_path / "edges.csv").write_text("source,target,selected\na,b,WAHR")
    with pytest.raises(gms_hpc.InputError, match="not 'WAHR' as on line 2"):
        gms_hpc.generate(graph={"name": "custom", "file": tmp_path / "edges.csv"})


def test_a_custom_graph_in_a_study(tmp_path):
    nx.write_graphml(DISCONNECTED_GRAPH, tmp_path / "custom.graphml")
    for graph in (DISCONNECTED_GRAPH, {"name": "custom", "file": str(tmp_path / "custom.graphml")}):
        table = summarize_study(tmp_path, {"graph": graph, "models": 2, "sample_size": 30}, "variables")
        assert table.index[0][0] == 10
        np.testing.assert_allclose(table["density"], 7 / 45)
    with pytest.raises(gms_hpc.InputError, match="has 10 variables"):
        gms_hpc.generate(variables=11, graph=DISCONNECTED_GRAPH)


@pytest.mark.parametrize(
    ("variable_count", "cluster_edge_count", "hub_edge_count"),
    [(20, 54, 18), (30, 85, 28), (50, 142, 47), (100, 288, 95)],
)
def test_the_manuals_options_give_the_edge_counts_of_huge(tmp_path, variable_count, cluster_edge_count, hub_edge_count):
    block_count = max(math.ceil(variable_count / 20), 2)
    run_length = math.ceil(variable_count / block_count)
    graphs = [
        {"name": "cluster", "run": run_length, "probability": 6 * block_count / variable_count},
        {"name": "hub", "run": run_length, "hubs": 1},
    ]
    table = summarize_study(tmp_path, {"variables": variable_count, "graph": graphs, "models": 100}, "graph")
    edge_counts = table.xs("density_realised", level="metric")["mean"] * variable_count * (variable_count - 1) / 2
    assert edge_counts.sort_index().tolist() == [
        pytest.approx(cluster_edge_count, rel=0.03),
        pytest.approx(hub_edge_count),
    ]


@pytest.mark.parametrize(("key", "value"), [("density", 0.5), ("degree", 3)])
def test_generate_names_the_graph_that_contradicts_the_density(key, value):
    with pytest.raises(gms_hpc.InputError, match=rf"band\(width=1\) fixes its own number of edges. Leave out {key}="):
        gms_hpc.generate(10, graph={"name": "band", "width": 1}, **{key: value})
