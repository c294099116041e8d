"""The scripts behind the manual's figures run, on small versions of their studies."""

import importlib

import numpy as np
import pytest
from PIL import Image
from support import ROOT

import gms_hpc

pytestmark = pytest.mark.manual

SIZE_OVERRIDES = ["models=2", "matrices_per_graph=1"]


@pytest.mark.parametrize(
    ("script", "studies"),
    [
        ("collapse", {"collapse": ["replicates=2"]}),
        ("heavy_tails", {"heavy_tails": ["replicates=1", "variables=6"]}),
        ("levels", {"levels": ["replicates=1", "variables=6", "sample_size=60"]}),
        ("triangulation", {"triangulation": ["variables=21"]}),
        ("matrix_figures", {"matrices_51": [], "matrices_by_size": ["variables=[10, 20]"]}),
    ],
)
def test_a_script_draws_its_study(tmp_path, cli, script, studies):
    for name, overrides in studies.items():
        arguments = [f"--set={override}" for override in (*SIZE_OVERRIDES, *overrides)]
        assert cli("run", ROOT / f"jobs/{name}.yaml", *arguments, "-o", f"{name}.h5")[0] == 0
    importlib.import_module(script).main(*(tmp_path / f"{name}.h5" for name in studies), tmp_path / "figures")
    assert_figures_not_blank(tmp_path / "figures")


@pytest.fixture
def series(tmp_path):
    """The path of a table of six autocorrelated series."""
    generator = {"name": "shifted", "mean": 0.3}
    distribution = {"name": "gaussian", "serial": 0.5}
    rows = gms_hpc.generate(6, 1, generator=generator, network="pearson", distribution=distribution).sample(800)
    np.savetxt(tmp_path / "series.csv", rows, delimiter=",", header="a,b,c,d,e,f", comments="")
    return tmp_path / "series.csv"


@pytest.mark.parametrize("script", ["wavelet_correlations", "realism"])
def test_a_script_draws_a_table_of_series(tmp_path, series, monkeypatch, script):
    monkeypatch.setattr("realism.MODEL_COUNT", 3)
    importlib.import_module(script).main(series, tmp_path / "figures")
    assert_figures_not_blank(tmp_path / "figures")


def assert_figures_not_blank(output_directory):
    figures = list(output_directory.glob("*.png"))
    assert figures
    assert all(np.asarray(Image.open(figure)).std() > 5 for figure in figures)


def test_the_scripts_that_only_print(series, capsys, monkeypatch):
    import early_stop
    import false_edges
    import networkx as nx
    import sweeps

    monkeypatch.setattr(false_edges, "SURROGATE_COUNT", 3)
    monkeypatch.setattr(sweeps, "DRAW_COUNT", 3)
    monkeypatch.setattr(sweeps, "GRAPHS", {"path": nx.path_graph(4), "cycle": nx.cycle_graph(4)})
    false_edges.main([series])
    early_stop.main(2)
    sweeps.main()
    output = capsys.readouterr().out
    assert output.count("the same penalty in 2 of 2") == 6
    assert "with_random_phases: " in output
    assert output.count("log det") == 2
