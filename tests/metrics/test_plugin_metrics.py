"""What a metric is given, and how its values are averaged, against values recorded from the same samples."""

import numpy as np
import pytest
import xarray as xr
from support import run_study

import gms_hpc
from gms_hpc.numerics.running_moments import RunningMoments

STUDY = {"variables": 8, "density": 0.3, "network": "partial", "models": 3, "replicates": 10, "sample_size": 100}


def threshold_partial(sample, cutoff=0.2):
    precision = np.linalg.inv(np.cov(sample.T))
    partial = np.triu(-precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())), 1)
    return np.where(abs(partial + partial.T) > cutoff, partial + partial.T, 0)


def compute_top_ten_precision(result, matrix):
    upper = np.triu_indices(len(matrix), 1)
    return (matrix[upper] != 0)[np.argsort(-result["scores"][upper], kind="stable")[:10]].mean()


def count_edges(result, matrix, offset=0):
    return offset + np.count_nonzero(np.triu(result["edges"], 1))


def count_nonempty_selection(result, matrix):
    return count_edges(result, matrix) or np.nan


def compute_frobenius_error(result, matrix):
    return np.nan if result["precision"] is None else np.linalg.norm(result["precision"] - matrix)


def count_true_edges(result, matrix):
    return np.count_nonzero(np.triu(matrix, 1))


def draw_gaussian(covariance, n, rng):
    return rng.multivariate_normal(np.zeros(len(covariance)), covariance, n)


def label_metric(function, label, **options):
    return {"name": function, "label": label, **options}


def test_a_metric_that_reads_scores_follows_a_sweep_that_grows_or_is_merged(tmp_path):
    def build_study(*cutoffs):
        procedure = {"name": threshold_partial, "sweep": {"cutoff": cutoffs}}
        return STUDY | {"procedure": procedure, "metrics": [compute_top_ten_precision]}

    joint_study = build_study(0.1, 0.4, 0.5)
    parts = [run_study(tmp_path, build_study(0.1, 0.4), "grown.h5"), run_study(tmp_path, build_study(0.5), "part.h5")]
    gms_hpc.merge(parts, tmp_path / "merged.h5")
    expected = gms_hpc.load(run_study(tmp_path, joint_study))
    for name in ("grown.h5", "merged.h5"):
        xr.testing.assert_equal(gms_hpc.load(run_study(tmp_path, joint_study, name)), expected)


@pytest.mark.parametrize(
    "metrics",
    [
        ["AUC", label_metric(count_edges, "AUC")],
        [label_metric(count_edges, "F1")],
        [label_metric(count_edges, "fdr")],
        [label_metric("AUC", "TPR")],
        [label_metric(count_edges, "X"), label_metric(count_true_edges, "X")],
    ],
)
def test_two_metrics_with_one_label_are_refused(tmp_path, metrics):
    with pytest.raises(gms_hpc.InputError, match="two metrics have one label"):
        run_study(tmp_path, STUDY | {"metrics": metrics})


def test_a_label_cannot_name_a_statistic_or_change_its_metric(tmp_path):
    with pytest.raises(gms_hpc.InputError, match="statistic of the models"):
        run_study(tmp_path, STUDY | {"metrics": [label_metric(count_edges, "mean_abs")]})
    run_study(tmp_path, STUDY | {"metrics": ["TPR", label_metric("AUC", "area")]})
    with pytest.raises(gms_hpc.InputError, match="area is not the same"):
        run_study(tmp_path, STUDY | {"metrics": ["TPR", label_metric("AP", "area")]})


def test_a_plugin_gets_the_matrix_that_the_built_in_metrics_get(tmp_path):
    distributions = ["gaussian", {"name": "student", "dof": 5}, {"name": "gaussian", "margins": "lognormal"}]
    metrics = ["frobenius", label_metric(compute_frobenius_error, "error"), label_metric(count_true_edges, "edges")]
    study = STUDY | {"distribution": distributions, "procedure": {"name": "glasso", "penalty": 0.01}}
    results = gms_hpc.load(run_study(tmp_path, study | {"metrics": metrics}))
    expected = results.metrics.sel(metric="frobenius")
    assert np.isfinite(expected.isel(distribution=[0, 1])).all()
    np.testing.assert_allclose(results.metrics.sel(metric="error"), expected)
    np.testing.assert_allclose(
        results.metrics.sel(metric="edges"), results.counts.sel(outcome=["TP", "FN"]).sum("outcome")
    )


def replay_edge_counts(study, model, **axes):
    replays = (gms_hpc.replay(study, model=model, replicate=index, **axes) for index in range(study["replicates"]))
    return np.array([replay.edges["BH"].sum() for replay in replays])


@pytest.mark.parametrize("model_count", [1, 3])
def test_a_sample_without_a_value_is_left_out_and_counted(tmp_path, model_count):
    study = STUDY | {"generator": {"name": "fixed_strength", "strength": 0.2}, "models": model_count, "procedure": "BH"}
    path = run_study(tmp_path, study | {"metrics": [label_metric(count_nonempty_selection, "count")]})
    counts = [replay_edge_counts(study, model) for model in range(model_count)]
    values = [model_counts[model_counts > 0] for model_counts in counts]
    assert all(1 < len(model_values) < study["replicates"] for model_values in values)
    units = values[0] if model_count == 1 else np.array([model_values.mean() for model_values in values])
    for results in (path, gms_hpc.load(path)):
        table = gms_hpc.summarize(results).set_index("metric")
        assert table.loc["count", "mean"] == pytest.approx(units.mean())
        assert table.loc["count", "se"] == pytest.approx(units.std(ddof=1) / len(units) ** 0.5)
        assert table.loc["count", "undefined_count"] == np.count_nonzero(np.array(counts) == 0)
        assert table.loc["TPR", "undefined_count"] == 0


def test_a_setting_without_a_value_keeps_its_row_but_a_method_without_the_metric_has_none(tmp_path, cli):
    path = run_study(tmp_path, STUDY | {"density": [0, 0.5], "procedure": "BH", "metrics": ["AUC", "KL"]})
    table = gms_hpc.summarize(path).set_index(["metric", "density"])
    assert table.loc[("AUC", 0), ["models", "undefined_count"]].tolist() == [0, 30]
    assert "KL" not in table.index
    assert "undefined_count" not in gms_hpc.summarize(path, where={"density": 0.5})
    for command in (["report", "-o", "report.html"], ["summarize", "--rows", "metric"], ["summarize", "--brief"]):
        assert cli(*command, path)[0] == 0


def test_adding_a_metric_gives_the_counts_of_a_fresh_run(tmp_path):
    study = STUDY | {"procedure": "BH"}
    grown_study = study | {"procedure": ["BH", "glasso"]}
    for step in (study, grown_study, grown_study | {"metrics": [count_nonempty_selection]}):
        expected = gms_hpc.load(run_study(tmp_path, step, "fresh.h5", overwrite=True))
        xr.testing.assert_equal(gms_hpc.load(run_study(tmp_path, step)), expected)


def test_files_with_different_optional_arrays_merge(tmp_path):
    study = STUDY | {"models": 1, "procedure": "BH"}
    parts = [
        run_study(tmp_path, study, "first.h5"),
        run_study(tmp_path, study | {"models": 2, "metrics": "AUC"}, "second.h5"),
    ]
    merged = gms_hpc.load(gms_hpc.merge(parts, tmp_path / "merged.h5"))
    xr.testing.assert_equal(merged, gms_hpc.load(parts[1]))


def test_an_offset_does_not_change_the_standard_error(tmp_path):
    metrics = [label_metric(count_edges, "plain"), label_metric(count_edges, "offset", offset=1e12)]
    study = STUDY | {"models": 1, "replicates": 50, "procedure": "BH", "metrics": metrics}
    errors = gms_hpc.summarize(run_study(tmp_path, study)).set_index("metric")["se"]
    assert errors["offset"] == errors["plain"] > 0


def test_an_infinite_mean_keeps_its_sign():
    moments = RunningMoments((3,))
    moments.add_block(np.array([[1, np.inf, -np.inf], [3, 1, 1]]), ())
    assert moments.mean.tolist() == [2, np.inf, -np.inf]


def test_true_values_are_used_only_if_a_distribution_keeps_the_covariance(tmp_path):
    metrics = ["coverage", "weight_correlation", "weight_error", "strength_correlation"]
    distributions = [draw_gaussian, {"name": draw_gaussian, "keeps_covariance": True}]
    results = gms_hpc.load(run_study(tmp_path, STUDY | {"distribution": distributions, "metrics": metrics}))
    assert np.isnan(results.metrics.sel(metric=metrics).isel(distribution=0)).all()
    assert np.isfinite(results.metrics.sel(metric=metrics).isel(distribution=1)).all()
