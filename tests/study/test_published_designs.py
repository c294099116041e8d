"""What published studies need: linked axes, rivals that compare groups, scaled models, transforms and metrics."""

import ising
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import precision_score
from support import run_study

import gms_hpc

STUDY = {"variables": 7, "density": 0.3, "models": 2, "replicates": 2, "sample_size": 90, "network": "partial"}
STUDY |= {"generator": "diagonal_shift", "procedure": "BH"}
DIFFERENCE = {"name": "difference", "pair_count": 4, "effect_size": 0.25}
SMALL = {"label": "Small", "variables": 5, "sample_size": 40, "degree": 2}
LARGE = {"label": "Large", "variables": 8, "sample_size": [60, 90], "degree": 2}


def draw_path(variables, rng):
    return np.eye(variables, k=1) + np.eye(variables, k=-1)


def draw_path_ignoring_density(variables, density, rng):
    return draw_path(variables, rng)


def draw_random_graph(variables, density, rng):
    upper = np.triu(rng.random((variables, variables)) < density, 1)
    return upper | upper.T


def draw_scaled_matrix(adjacency, rng):
    scales = np.arange(1.0, len(adjacency) + 1)
    return (np.eye(len(adjacency)) - adjacency / (1 + adjacency.sum(axis=0).max())) * np.outer(scales, scales)


def invert_covariance(sample):
    return {"precision": np.linalg.inv(np.cov(sample.T))}


def select_large_differences(first, second, cutoff=0.25):
    return np.abs(np.corrcoef(second.T) - np.corrcoef(first.T)) > cutoff


def take_logarithms(sample, offset=0):
    return np.log(sample + offset)


def fail_on_positive_start(sample):
    if sample[0, 0] > 0:
        raise ValueError("positive start")
    return sample


TUNED = {"name": "glasso", "sweep": {"penalty": [0.05, 0.15, 0.4]}}
FISHER = {"name": "group_differences:compare_fisher_z", "truth": "partial"}
# Each is added to STUDY.
NEW_OPTIONS = {
    **{rule: {"procedure": TUNED | {"tuning": rule}} for rule in ("oracle", "validation", "ebic", "cv", "stars")},
    "validation with dropped rows": {
        "procedure": TUNED | {"tuning": "validation", "missing": "drop"},
        "distribution": {"name": "gaussian", "missing": 0.03},
    },
    "oracle with imputation": {
        "procedure": TUNED | {"tuning": "oracle", "missing": "impute"},
        "distribution": {"name": "gaussian", "missing": 0.03},
    },
    "multiplier": {"procedure": {"name": "mb", "sweep": {"penalty_multiplier": [0.5, 1]}, "tuning": "stars"}},
    "condition number": {"generator": {"name": "diagonal_shift", "condition_number": 20}},
    "scaled matrix": {"generator": f"{__name__}:draw_scaled_matrix", "procedure": f"{__name__}:invert_covariance"},
    "parameters": {"generator": "ising:draw_model", "distribution": "ising:draw_sample"},
    "two-group network": {"target": DIFFERENCE, "network": FISHER},
    "two-group procedure with dropped rows": {
        "target": DIFFERENCE,
        "procedure": {"name": f"{__name__}:select_large_differences", "missing": "drop"},
        "distribution": {"name": "gaussian", "missing": 0.03},
    },
    "two-group oracle": {
        "target": DIFFERENCE,
        "procedure": {
            "name": f"{__name__}:select_large_differences",
            "sweep": {"cutoff": [0.2, 0.4]},
            "tuning": "oracle",
        },
    },
    "clr": {
        "procedure": {"name": "glasso", "transform": {"name": "clr", "pseudocount": 0.5}},
        "distribution": {"name": "gaussian", "margins": "zero_inflated"},
    },
    "plug-in transform": {
        "procedure": {"name": "BH", "transform": [{"name": f"{__name__}:take_logarithms", "offset": 1}, "difference"]},
        "distribution": {"name": "gaussian", "margins": "lognormal"},
    },
}


@pytest.mark.parametrize("name", NEW_OPTIONS)
def test_a_new_option_grows_merges_and_replays(tmp_path, name):
    study = STUDY | {"metrics": ["PPV", "edge_count", "spectral_norm", "l1_norm", "sign_recovery"]} | NEW_OPTIONS[name]
    whole_study = study | {"sample_size": [60, 90]}
    expected = gms_hpc.load(run_study(tmp_path, whole_study, "whole.h5"))
    part_paths = [run_study(tmp_path, study | {"sample_size": size}, f"{size}.h5") for size in (60, 90)]
    merged_path = gms_hpc.merge(part_paths, tmp_path / "merged.h5")
    for path in merged_path, run_study(tmp_path, whole_study, "90.h5"):
        np.testing.assert_array_equal(gms_hpc.load(path).metrics, expected.metrics)

    counts = []
    for replicate in range(2):
        edges = gms_hpc.replay(merged_path, model=1, replicate=replicate, sample_size=90).edges
        truth, selected = edges["truth"], edges.iloc[:, 3]
        counts.append([(selected & truth).sum(), (selected & ~truth).sum()])
    np.testing.assert_allclose(expected.counts.sel(model=1, sample_size=90).squeeze()[:2], np.mean(counts, axis=0))


def test_the_new_metrics_match_numpy_and_scikit_learn(tmp_path):
    study = STUDY | {"generator": draw_scaled_matrix, "models": 8, "replicates": 1, "sample_size": 250}
    study |= {"procedure": ["BH", invert_covariance, {"name": "glasso", "penalty": 0.9}], "density": 0.15}
    study |= {"metrics": ["PPV", "edge_count", "spectral_norm", "l1_norm", "sign_recovery"]}
    metrics = gms_hpc.load(run_study(tmp_path, study)).metrics.squeeze()
    for model in range(8):
        replayed = gms_hpc.replay(study, model=model)
        truth = replayed.edges["truth"]
        test, inverse, empty = (dict(zip(metrics["metric"].values, row, strict=True)) for row in metrics[model].values)
        selected = replayed.edges["BH"]
        np.testing.assert_equal(test["PPV"], precision_score(truth, selected, zero_division=np.nan))
        assert test["edge_count"] == selected.sum()
        is_positive = gms_hpc.select(replayed.sample, "partial").edges["value"] > 0
        assert test["sign_recovery"] == ((selected == truth).all() and is_positive[selected].all())
        error = invert_covariance(replayed.sample)["precision"] - replayed.matrix
        assert inverse["spectral_norm"] == pytest.approx(np.abs(np.linalg.eigvalsh(error)).max())
        assert inverse["l1_norm"] == pytest.approx(np.abs(error).sum(axis=0).max())
        assert np.isnan(empty["PPV"])
    assert set(metrics.sel(metric="sign_recovery").values[:, 0]) == {0, 1}


def test_sign_recovery_needs_the_true_signs(tmp_path):
    def select_path(sample, sign):
        return sign * 0.3 * draw_path(sample.shape[1], None)

    study = STUDY | {"graph": draw_path, "generator": draw_scaled_matrix, "metrics": "sign_recovery"}
    results = gms_hpc.load(
        run_study(tmp_path, study | {"procedure": {"name": select_path, "sweep": {"sign": [1, -1]}}})
    )
    assert results.metrics.sel(metric="sign_recovery").squeeze().values.tolist() == [[1, 0], [1, 0]]


def test_precision_points_to_ppv():
    with pytest.raises(gms_hpc.InputError, match="Did you mean 'PPV'"):
        gms_hpc.replay(STUDY | {"metrics": ["precision"]})


def test_a_generator_sets_the_condition_number_or_the_diagonal():
    generator = {"name": "diagonal_shift", "condition_number": 37}
    assert np.linalg.cond(gms_hpc.generate(12, 0.3, generator=generator).matrix) == pytest.approx(37)
    model = gms_hpc.generate(4, 0.7, generator=draw_scaled_matrix)
    np.testing.assert_allclose(model.matrix, draw_scaled_matrix(model.adjacency, None))
    np.testing.assert_allclose(np.linalg.inv(np.cov(model.sample(200_000).T)), model.matrix, rtol=0.05, atol=0.1)


def test_the_ising_sampler_matches_the_exact_distribution():
    model = gms_hpc.generate(2, 1, generator=ising.draw_model, distribution=ising.draw_sample)
    sample = model.sample(20_000)
    table = stats.contingency.crosstab(*sample.T).count
    assert np.log(stats.contingency.odds_ratio(table, kind="sample").statistic) == pytest.approx(
        -model.matrix[0, 1], abs=0.1
    )
    np.testing.assert_allclose(sample.mean(axis=0), 0.5, atol=0.015)


def test_scenarios_run_only_at_their_own_sample_sizes_and_grow(tmp_path):
    study = {"models": 2, "replicates": 2, "network": "partial", "procedure": "BH", "sample_size": 30}
    listed = {"label": "Listed", "variables": 6, "degree": 1}
    whole_path = run_study(tmp_path, study | {"scenario": [SMALL, LARGE, listed]}, "whole.h5")
    summary = gms_hpc.summarize(whole_path)
    settings = {("Small", 5, 40), ("Large", 8, 60), ("Large", 8, 90), ("Listed", 6, 30)}
    assert set(summary[["scenario", "variables", "sample_size"]].itertuples(index=False)) == settings
    assert gms_hpc.replay(whole_path, scenario="Small").sample.shape == (40, 5)

    parts = [
        run_study(tmp_path, study | {"scenario": [SMALL, listed]}),
        run_study(tmp_path, study | {"scenario": LARGE}, "b.h5"),
    ]
    merged_path = gms_hpc.merge(parts, tmp_path / "merged.h5")
    for name in merged_path.name, parts[0].name:
        actual = gms_hpc.summarize(run_study(tmp_path, study | {"scenario": [SMALL, LARGE, listed]}, name))
        pd.testing.assert_frame_equal(actual, summary)
    with pytest.raises(gms_hpc.InputError, match=r"lists 40, which .* belongs to single scenarios"):
        run_study(tmp_path, study | {"scenario": [SMALL, LARGE, listed], "sample_size": [30, 40]}, "whole.h5")


@pytest.mark.parametrize("graph", [f"{__name__}:draw_path", f"{__name__}:draw_path_ignoring_density"])
def test_a_plugin_graph_needs_no_density(tmp_path, cli, graph):
    study = {key: value for key, value in STUDY.items() if key != "density"}
    path = run_study(tmp_path, study | {"graph": graph, "variables": [5, 7]})
    assert (gms_hpc.load(path).counts.sel(outcome=["TP", "FN"], variables=7).sum("outcome") == 6).all()
    assert gms_hpc.replay(path, variables=5).adjacency.sum() == 8
    assert "TPR" in cli("summarize", path, "--brief")[1]
    assert "draw_path" in gms_hpc.report(path, tmp_path / "report.html").read_text()
    with pytest.raises(gms_hpc.InputError, match="failed without a density"):
        run_study(tmp_path, study | {"graph": draw_random_graph}, "other.h5")


@pytest.mark.parametrize("network", ["partial", "pearson"])
def test_the_second_group_has_higher_values_on_the_changed_pairs(network):
    replayed = gms_hpc.replay(STUDY | {"target": DIFFERENCE, "sample_size": 50_000, "network": network, "density": 0.1})
    selection = gms_hpc.select(pd.DataFrame(replayed.sample).assign(g=replayed.groups), network, compare="g")
    assert replayed.edges["truth"].sum() == 4
    np.testing.assert_allclose(selection.edges["value"], 0.25 * replayed.edges["truth"], atol=0.025)


@pytest.mark.parametrize("keys", [{"network": FISHER}, {"procedure": select_large_differences}])
def test_select_compares_groups_with_a_plugin_as_a_study_does(keys):
    replayed = gms_hpc.replay(STUDY | {"target": DIFFERENCE, "sample_size": 400} | keys)
    table = pd.DataFrame(replayed.sample).assign(g=replayed.groups)
    selection = gms_hpc.select(table, compare="g", bootstrap=3, **keys)
    np.testing.assert_array_equal(selection.edges["selected"], replayed.edges.iloc[:, 3])
    assert selection.edges["selected"].any()
    assert "was given both groups" in selection.methods
    with pytest.raises(gms_hpc.InputError, match="second group's sample"):
        gms_hpc.select(replayed.sample, **keys)


def test_clr_and_a_plugin_transform_match_numpy():
    counts = np.random.default_rng(0).poisson(gms_hpc.generate(6, 0.4).sample(200) ** 2 * 9)
    logarithms = np.log(counts + 1)
    for transform, rows in [
        ("clr", logarithms - logarithms.mean(axis=1, keepdims=True)),
        ({"name": take_logarithms, "offset": 1}, logarithms),
    ]:
        actual = gms_hpc.select(counts, "pearson", transform=transform, na="none")
        np.testing.assert_allclose(actual.edges["value"], np.corrcoef(rows.T)[np.triu_indices(6, 1)])
    with pytest.raises(gms_hpc.InputError, match="clr makes the columns collinear"):
        gms_hpc.select(counts, transform="clr", na="none")
    with pytest.raises(gms_hpc.InputError, match="needs values that are positive"):
        gms_hpc.select(counts - 1, "pearson", transform="clr", na="none")


def test_a_failed_transform_fails_only_its_sample(tmp_path):
    study = STUDY | {"models": 1, "replicates": 8, "procedure": {"name": "BH", "transform": fail_on_positive_start}}
    replays = [gms_hpc.replay(study, replicate=replicate) for replicate in range(8)]
    assert all(("positive start" in str(replay.failures)) == (replay.sample[0, 0] > 0) for replay in replays)
    assert (
        0
        < gms_hpc.load(run_study(tmp_path, study)).failures.item()
        == sum(bool(replay.failures) for replay in replays)
        < 8
    )


def test_an_edited_transform_cannot_resume(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = STUDY | {"procedure": {"name": "BH", "transform": "edited_transform:apply"}}
    (tmp_path / "edited_transform.py").write_text("def apply(sample):\n    return sample\n")
    run_study(tmp_path, study)
    (tmp_path / "edited_transform.py").write_text("def apply(sample):\n    return sample**3\n")
    with pytest.raises(gms_hpc.InputError, match="is not the same"):
        run_study(tmp_path, study)


def test_a_penalty_multiplier_scales_the_root_of_log_n_over_n():
    rows = gms_hpc.generate(5, 0.5, generator="cordoba").sample(80)
    expected, actual = (
        gms_hpc.select(rows, procedure={"name": "glasso"} | option).edges["value"]
        for option in ({"penalty": 0.5 * np.sqrt(np.log(5) / 80)}, {"penalty_multiplier": 0.5})
    )
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_a_failed_sample_is_not_also_counted_as_undefined(tmp_path):
    network = {"name": "partial", "transform": fail_on_positive_start}
    study = STUDY | {"models": 1, "replicates": 20, "sample_size": 400, "network": network, "metrics": "PPV"}
    results = gms_hpc.load(run_study(tmp_path, study)).squeeze()
    assert 0 < results.failures < 20
    assert results.undefined_counts.sel(metric="PPV") == 0
