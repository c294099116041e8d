"""Summaries, figures and reports of a result file, through the public functions and the commands."""

import io
import json
import shutil
from xml.etree import ElementTree

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from support import SMALL_STUDY, run_study

import gms_hpc
from gms_hpc.core.axes import AXES

MINIMAL_STUDY = SMALL_STUDY | {"density": 0.3, "sample_size": 30, "network": "partial", "procedure": ["SI", "BH"]}


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("results"), SMALL_STUDY | {"models": 30, "matrices_per_graph": 3})


def read_svg_text(svg_path):
    """Return all text of the SVG file `svg_path`, with normalized whitespace."""
    return " ".join(" ".join(ElementTree.parse(svg_path).getroot().itertext()).split())


def test_h5py_and_xarray_read_the_file_without_the_package(result_path):
    loaded = gms_hpc.load(result_path)
    with xr.open_dataset(result_path, engine="h5netcdf") as dataset, h5py.File(result_path) as file:
        selection = {"network": "kendall", "metric": "TPR", "density": 0.6}
        xr.testing.assert_equal(dataset.metrics.sel(selection), loaded.metrics.sel(selection))
        assert tuple(axis.label for axis in file["metrics"].dims) == loaded.metrics.dims
        assert json.loads(file.attrs["study"])["models"] == 30
        assert "numpy" in json.loads(file.attrs["software"])
        assert gms_hpc.load(result_path).done.all()
    np.testing.assert_allclose(loaded.counts.sum("outcome"), 15)


def test_standard_error_is_over_graphs_for_any_block_size(result_path, monkeypatch):
    per_graph = gms_hpc.load(result_path).metrics.mean("matrix")
    monkeypatch.setattr("gms_hpc.storage.header.BLOCK_BYTES", 200_000)
    for table in (gms_hpc.summarize(result_path), gms_hpc.summarize(gms_hpc.load(result_path))):
        assert list(table) == [
            *(axis for axis in AXES if axis not in ("degree", "scenario")),
            "metric",
            "mean",
            "se",
            "models",
        ]
        np.testing.assert_allclose(table["mean"], per_graph.mean("model").values.ravel(), atol=1e-14)
        np.testing.assert_allclose(table["se"], stats.sem(per_graph.values).ravel(), atol=1e-14)
        assert (table["models"] == 30).all()


def test_summarize_accepts_a_dataset_selection(result_path):
    actual = gms_hpc.summarize(gms_hpc.load(result_path).sel(network="kendall", density=0.2))
    expected = gms_hpc.summarize(result_path).query("network == 'kendall' and density == 0.2")
    pd.testing.assert_frame_equal(actual, expected.reset_index(drop=True))


def test_summarize_writes_csv_when_piped_or_saved(result_path, cli):
    piped = pd.read_csv(io.StringIO(cli("summarize", result_path)[1]))
    assert cli("summarize", result_path, "-o", "new/s.csv")[0] == 0
    pd.testing.assert_frame_equal(piped, pd.read_csv("new/s.csv"))
    pd.testing.assert_frame_equal(piped, gms_hpc.summarize(result_path))
    models = pd.read_csv(io.StringIO(cli("summarize", result_path, "--models", "--where", "density=0.6")[1]))
    assert list(models["metric"]) == ["density_realised", "mean_abs", "min_eigenvalue", "repaired"]
    assert "kendall SI" in cli("summarize", result_path, "--brief")[1]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["summarize", "-o", "r.h5"], "should end in .csv"),
        (["summarize", "--where", "network=spearman"], "There are: partial, pearson"),
        (["plot", "-o", "p", "--x", "densty"], "Did you mean 'density'?"),
        (["plot", "-o", "p", "--format", "gif"], "unknown format"),
        (["plot", "-o", "p", "--metrics", "AUC"], "unknown metric"),
        (["report", "-o", "r.h5"], "should end in .html"),
        (["report", "-o", "r.html", "--x", "densty"], "Did you mean 'density'?"),
        (["report", "-o", "r.html", "--where", "alpha=0.2"], "There are: 0.05"),
    ],
)
def test_invalid_arguments_are_rejected(result_path, cli, arguments, expected):
    exit_code, _, stderr = cli(*arguments, result_path)
    assert exit_code == 2
    assert expected in stderr


def test_plot_writes_two_figures_per_network_and_sample_size(result_path, tmp_path):
    files = gms_hpc.plot(result_path, tmp_path, where={"network": "kendall"}, formats=["svg"])
    assert {file.stem for file in files} == {f"{kind}_kendall_n{n}" for kind in ("errors", "quality") for n in (20, 40)}
    assert {"TNR", "FOR", "FDR", "TPR", "density,", "BY"} <= set(
        read_svg_text(tmp_path / "errors_kendall_n20.svg").split()
    )


def test_plot_writes_each_format(result_path, tmp_path):
    where = {"network": "kendall", "sample_size": 20}
    files = gms_hpc.plot(result_path, tmp_path, where=where, metrics="FDR", formats=["svg", "pdf", "png"])
    assert {file.read_bytes()[:4] for file in files} == {b"<?xm", b"%PDF", b"\x89PNG"}


@pytest.mark.parametrize(
    ("changes", "file_stem", "expected"),
    [
        ({"sample_size": [20, 40, 900]}, "errors_partial", "sample size, n"),
        ({"distribution": {"name": "mixture", "share": [0, 0.5, 1]}}, "errors_partial_n30", "share"),
        ({"generator": ["cordoba", "uniform"]}, "quality_partial_n30", "uniform"),
        ({"alpha": [0.01, 0.1]}, "roc_partial_n30", "false positive rate"),
        ({"procedure": {"name": "glasso", "penalty": [0.1, 0.2]}, "density": [0.2, 0.4]}, "roc_partial_n30", "glasso"),
        ({"procedure": {"name": "glasso", "penalty": [0.1, 0.2]}}, "errors_partial_n30", "penalty"),
        ({"sample_size": None, "variables": [5, 9], "graph": ["erdos_renyi", "stochastic_block"]}, "entries", "N = 9"),
        ({"sample_size": None}, "models", "mean_abs"),
        (
            {"procedure": ["BH", {"name": "glasso", "penalty": 1e-9}], "sample_size": [4, 30], "replicates": 2},
            "errors_partial",
            "(8 failed)",
        ),
    ],
)
def test_figures_and_report_select_their_x_axis(tmp_path, changes, file_stem, expected):
    results = run_study(tmp_path, MINIMAL_STUDY | changes)
    gms_hpc.plot(results, tmp_path, formats=["svg"])
    assert expected in read_svg_text(tmp_path / f"{file_stem}.svg")
    assert "Complete:" in gms_hpc.report(results, tmp_path / "r.html").read_text()


def test_file_without_completed_tasks(result_path, tmp_path, cli):
    empty_path = shutil.copy(result_path, tmp_path / "empty.h5")
    with h5py.File(empty_path, "r+") as file:
        file["checksum"][:] = 0
    assert gms_hpc.summarize(empty_path).empty
    assert "nothing to draw yet" in cli("plot", empty_path, "-o", "p")[2]
    assert "Unfinished: 0 of 60" in gms_hpc.report(empty_path, tmp_path / "r.html").read_text()


def test_plot_command_prints_the_figure_count(result_path, cli):
    _, stdout, stderr = cli("plot", result_path, "-o", "p", "--where", "network=kendall", "--metrics", "FDR")
    assert stderr.startswith("Drawing 2 figures")
    assert stdout.startswith("2 figures")


def test_figure_marks_infeasible_and_single_graph_points(tmp_path):
    generator = {"name": "fixed_strength", "strength": 0.6}
    results = run_study(tmp_path, MINIMAL_STUDY | {"density": [0.01, 0.02, 1], "generator": generator})
    with h5py.File(results, "r+") as file:
        file["checksum"][1:, :, 0] = 0
    (figure,) = gms_hpc.plot(results, tmp_path, metrics=["FDR"], formats=["svg"])
    for expected in ("× on the axis", "Ring: one graph only", "Grey line: the level α", " 1 "):
        assert expected in read_svg_text(figure)


def test_large_report_suggests_the_where_option(result_path, cli, monkeypatch):
    monkeypatch.setattr("gms_hpc.reporting.html.report.MAX_EMAIL_BYTES", 1000)
    assert "too much to mail. Narrow it with --where" in cli("report", result_path, "-o", "r.html")[2]
    monkeypatch.setattr("gms_hpc.reporting.html.packing.MAX_VALUES", 200)
    exit_code, _, stderr = cli("report", result_path, "-o", "r.html")
    assert exit_code == 2
    assert "Narrow it with --where" in stderr
    assert cli("report", result_path, "-o", "r.html", "--where", "network=kendall")[0] == 0


def test_standard_error_of_one_model_is_over_its_samples(tmp_path, cli):
    study = MINIMAL_STUDY | {"models": 1, "replicates": 40, "sample_size": [12, 60, 2000], "metrics": "AUC"}
    result_path = run_study(tmp_path, study | {"procedure": ["BH", "BY"]})
    replays = [gms_hpc.replay(result_path, replicate=replicate, sample_size=60).edges for replicate in range(40)]
    true_positive_rates = [edges.loc[edges["truth"], "BH"].mean() for edges in replays]
    for results in (result_path, gms_hpc.load(result_path)):
        rows = gms_hpc.summarize(results, where={"sample_size": 60, "procedure": "BH"}).set_index("metric")
        assert rows.loc["TPR", "se"] == pytest.approx(stats.sem(true_positive_rates))
        assert rows.loc["TPR", ["models", "samples"]].tolist() == [1, 40]
        assert rows.loc["AUC", "se"] > 0
    page = gms_hpc.report(result_path, tmp_path / "r.html").read_text()
    assert "standard errors are over its samples" in page
    assert "s.e. at most" in next(line for line in page.split("<li>") if "the TPR rises" in line)
    assert "over 40 samples of one model" in cli("summarize", result_path, "--rows", "method")[1]
    (figure,) = gms_hpc.plot(result_path, tmp_path, metrics=["TPR"], formats=["svg"])
    assert "Each point is one model" in read_svg_text(figure)


def test_standard_error_of_one_graph_is_over_its_matrices(tmp_path):
    result_path = run_study(tmp_path, MINIMAL_STUDY | {"models": 1, "matrices_per_graph": 7})
    table = gms_hpc.summarize(result_path)
    np.testing.assert_allclose(table["se"], stats.sem(gms_hpc.load(result_path).metrics.squeeze()).ravel(), atol=1e-14)
    assert (table["matrices"] == 7).all()


def test_captions_omit_the_placeholder_graph(tmp_path, cli):
    (tmp_path / "mine.csv").write_text("source,target,weight\na,b,0.3\nb,c,0.2\n")
    study = {"generator": {"name": "matrix", "file": "mine.csv"}, "models": 3, "sample_size": [20, 50, 90]}
    result_path = run_study(tmp_path, study | {"network": "partial"})
    page = gms_hpc.report(result_path, tmp_path / "r.html").read_text()
    texts = [
        page[: page.index("To reproduce it")],
        *map(read_svg_text, gms_hpc.plot(result_path, tmp_path, formats=["svg"])),
    ]
    texts += [cli("summarize", result_path, *options)[1] for options in (["--brief"], ["--rows", "method"])]
    for text in texts:
        assert "mine.csv" in text
        assert "erdos_renyi" not in text
