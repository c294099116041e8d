"""Checks of every registered component and every kind of plug-in. A new component is covered automatically."""

import html
from typing import ClassVar

import numpy as np
import pytest
from pydantic import create_model
from scipy import stats
from support import SMALL_STUDY, files_are_identical, run_study

import gms_hpc
from gms_hpc.core.component import Component, to_list
from gms_hpc.models.distributions.base import Gaussian
from gms_hpc.selection.samples import Samples
from gms_hpc.selection.threshold import ThresholdEvidence
from gms_hpc.study.loader import read_study

REQUIRED_OPTIONS = {"dof": 3, "share": 0.5, "above": 0.1}
# Options that select other code paths.
VARIANTS = {
    "network": [
        {"name": "partial_auto", "prewhiten": True},
        {"name": "partial_auto", "row_factor": "keep", "constant_rows": "drop"},
    ],
    "procedure": [
        *({"name": "glasso", "penalty": penalty} for penalty in (0.2, "cv", "stars")),
        *(
            {"name": "glasso", "penalty": 0.2, "correlation": name}
            for name in ("kendall", "fechner", "spearman", "latent")
        ),
        {"name": "mb", "penalty": 0.2, "rule": "and"},
        {"name": "glasso", "sweep": {"penalty_multiplier": [0.5, 1, 2]}, "tuning": "ebic"},
    ],
    "distribution": [
        *({"name": "gaussian", "margins": name} for name in ("lognormal", "likert", "binary", "zero_inflated")),
        {"name": "gaussian", "margins": "likert", "levels": 4, "shift": 0.5, "confounder": 0.5},
        {"name": "gaussian", "confounder": 1, "confounder_shape": "curved"},
        {"name": "student", "dof": 2},
        {"name": "student", "dof": 4, "serial": 0.5, "cluster": 4, "margins": "exponential"},
        {"name": "gaussian", "serial": 1},
    ],
}
BASE_STUDY = {"variables": 8, "density": 0.3, "generator": "cordoba", "models": 1, "replicates": 3, "alpha": 0.2}


def build_minimal_choice(cls):
    """Return the choice of the component `cls` that sets only its required options."""
    required_names = [name for name, field in cls.model_fields.items() if field.is_required()]
    return {"name": cls.name} | {name: REQUIRED_OPTIONS[name] for name in required_names}


def list_choices(kind):
    """Return a choice of every registered component of `kind`, and its `VARIANTS`."""
    return [*map(build_minimal_choice, Component.registry[kind].values()), *VARIANTS[kind]]


def format_test_id(choice):
    return "-".join(map(str, choice.values()))


def assert_select_matches_study(tmp_path, keys):
    """Compare `select` with `replay`, and `replay` with the result file, for each distribution in `keys`.

    The sample sizes are twice the variable count, and a larger one.
    """
    study = BASE_STUDY | {"sample_size": [16, 60]} | keys
    results = gms_hpc.load(run_study(tmp_path, study))
    choices = to_list(study.get("distribution", "gaussian"))
    comparison_count = 0
    for distribution, choice in zip(results["distribution"].values, choices, strict=True):
        for sample_size in study["sample_size"]:
            counts = []
            for replicate in range(3):
                replayed = gms_hpc.replay(
                    study | {"distribution": choice}, replicate=replicate, sample_size=sample_size
                )
                if replayed.failures:
                    with pytest.raises(gms_hpc.GmsError):
                        gms_hpc.select(replayed.sample, keys["network"], keys["procedure"], 0.2)
                    continue
                truth = replayed.edges["truth"]
                selected = replayed.edges.iloc[:, 3]
                counts.append([(selected & truth).sum(), (selected & ~truth).sum()])
                try:
                    selection = gms_hpc.select(replayed.sample, keys["network"], keys["procedure"], 0.2)
                except gms_hpc.InputError as error:
                    assert "duplicates" in str(error) or "simulations only" in str(error)
                    comparison_count += "simulations only" in str(error)
                else:
                    np.testing.assert_array_equal(selection.edges["selected"], selected)
                    comparison_count += 1
            cell = results.sel(distribution=distribution, sample_size=sample_size).squeeze()
            assert cell.failures == 3 - len(counts)
            if counts:
                np.testing.assert_allclose(cell.counts[:2], np.mean(counts, axis=0))
    assert comparison_count >= 3 * len(results["distribution"])


@pytest.mark.parametrize("network", list_choices("network"), ids=format_test_id)
def test_select_matches_the_study_for_each_network(tmp_path, network):
    keys = {"network": network, "procedure": "BH", "distribution": list_choices("distribution")}
    assert_select_matches_study(tmp_path, keys)


@pytest.mark.parametrize("procedure", list_choices("procedure"), ids=format_test_id)
def test_select_matches_the_study_for_each_procedure(tmp_path, procedure):
    distributions = ["gaussian", {"name": "student", "dof": 2}, {"name": "gaussian", "margins": "likert"}]
    assert_select_matches_study(
        tmp_path, {"network": "partial_auto", "procedure": procedure, "distribution": distributions}
    )


@pytest.mark.parametrize(
    ("kind", "choice"),
    [
        (kind, choice)
        for kind in ("network", "procedure")
        for choice in list_choices(kind)
        if choice["name"] != "oracle_BH"
    ],
    ids=str,
)
def test_edges_are_invariant_to_scale_and_offset(kind, choice):
    data = (4 * gms_hpc.generate(6, 0.4, generator="uniform", seed=2).sample(200)).round()
    expected = gms_hpc.select(data, **{kind: choice}).edges
    assert expected["selected"].any()
    for transformed in (data * [1e9, 1, 1e-9, 1e150, 0.1, 1], data + np.array([1e9, 0, 0.1, 0, -1e9, 0])):
        actual = gms_hpc.select(transformed, **{kind: choice}).edges
        np.testing.assert_array_equal(actual["selected"], expected["selected"])
        np.testing.assert_allclose(actual[["value", "p_value"]], expected[["value", "p_value"]], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", list(Component.registry["network"]))
def test_intervals_and_thresholds_hold_on_a_strong_edge(name):
    """An estimate's bias shows most here, and so does a missing `convert_correlations`."""
    network, correlation, sample_size = Component.registry["network"][name](), 0.7, 600
    rows = np.random.default_rng(0).multivariate_normal(
        [0, 0], [[1, correlation], [correlation, 1]], (250, sample_size)
    )
    evidence = network.compute_evidence(Samples(np.ascontiguousarray(rows.mT)))
    lower, upper = evidence.compute_intervals(0.05)
    true_value = network.convert_correlations(np.array(correlation))
    assert np.mean((lower <= true_value) & (true_value <= upper)) > 0.9
    assert np.mean(ThresholdEvidence(evidence, network, correlation, sample_size).p_values < 0.05) < 0.1


@pytest.mark.parametrize("kind", ["network", "procedure", "distribution"])
def test_results_are_bitwise_independent_of_batch_size_and_other_choices(tmp_path, monkeypatch, kind):
    study = BASE_STUDY | {
        "sample_size": [20, 45],
        "network": ["partial_auto", "kendall"],
        "procedure": ["BH", "glasso"],
    }
    study |= {"distribution": ["gaussian", VARIANTS["distribution"][-2]], "metrics": ["AUC", "frobenius"]}
    together = gms_hpc.load(run_study(tmp_path, study | {kind: list_choices(kind)})).metrics
    monkeypatch.setattr("gms_hpc.models.distributions.sampling.BATCH_VALUES", 1)
    for choice in list_choices(kind):
        alone = gms_hpc.load(run_study(tmp_path, study | {kind: choice, "sample_size": 20}, overwrite=True)).metrics
        assert alone.values.tobytes() == together.sel(alone.coords).values.tobytes(), choice


@pytest.mark.parametrize("kind", ["graph", "generator", "distribution", "network", "procedure"])
def test_new_option_with_a_default_keeps_results_and_allows_resuming(tmp_path, monkeypatch, kind):
    registered = {name: cls for name, cls in Component.registry[kind].items() if not set(cls.data_options) - {"target"}}
    choices = list(map(build_minimal_choice, registered.values()))
    study = BASE_STUDY | {"sample_size": 30, "network": "partial", "procedure": "BH", kind: choices}
    partial_path = run_study(tmp_path, study)
    complete_path = run_study(tmp_path, study | {"models": 2}, "whole.h5")
    for name, cls in registered.items():
        extended_class = create_model(cls.__name__, __base__=cls, __doc__=cls.__doc__, new_option=(int, 7))
        monkeypatch.setitem(Component.registry[kind], name, extended_class)
    assert all(component.new_option == 7 for component in getattr(read_study(study), kind))
    assert files_are_identical(run_study(tmp_path, study | {"models": 2}, partial_path.name), complete_path)


@pytest.mark.parametrize("transform", list(Component.registry["transform"]))
@pytest.mark.parametrize("procedure", ["BH", "glasso"])
def test_select_matches_the_study_for_each_transform(tmp_path, transform, procedure):
    distributions = [{"name": "gaussian", "margins": "lognormal", "serial": serial} for serial in (0, 0.6)]
    keys = {
        "network": "partial_desparsified" if transform == "clr" else "partial_auto",
        "procedure": {"name": procedure, "transform": transform},
        "distribution": distributions,
    }
    assert_select_matches_study(tmp_path, keys)


METRIC_STUDY = BASE_STUDY | {"models": 3, "sample_size": 60, "network": "partial", "procedure": ["BH", "glasso"]}


def test_each_metric_is_bounded_independent_and_in_every_output(tmp_path, cli, subtests):
    metrics = Component.registry["metric"]
    default_values = gms_hpc.load(run_study(tmp_path, METRIC_STUDY)).metrics
    path = run_study(tmp_path, METRIC_STUDY | {"metrics": list(metrics)}, "all.h5")
    report_text = html.unescape(gms_hpc.report(path, tmp_path / "r.html").read_text())
    for name, metric in metrics.items():
        with subtests.test(name):
            all_values = gms_hpc.load(run_study(tmp_path, METRIC_STUDY | {"metrics": name}, f"{name}.h5")).metrics
            np.testing.assert_array_equal(all_values.sel(metric=default_values["metric"]), default_values)
            lower_bound, upper_bound = metric.bounds
            values = all_values.sel(metric=name)
            assert lower_bound <= values.min() <= values.max() <= (upper_bound or np.inf)
            assert name in cli("summarize", tmp_path / f"{name}.h5", "--rows", "method", "--metrics", name)[1]
            assert metric.title in report_text


@pytest.mark.parametrize(
    "target", list(map(build_minimal_choice, Component.registry["target"].values())), ids=format_test_id
)
def test_study_scores_against_the_truth_that_replay_shows(tmp_path, target):
    procedure = Component.registry["target"][target["name"]].default_procedures[0]
    study = BASE_STUDY | {
        "density": 1,
        "sample_size": 60,
        "network": "pearson",
        "procedure": procedure,
        "target": target,
    }
    expected = []
    for replicate in range(3):
        edges = gms_hpc.replay(study, replicate=replicate).edges
        expected.append([(edges.truth & edges[procedure]).sum(), (edges.truth & ~edges[procedure]).sum()])
    actual = gms_hpc.load(run_study(tmp_path, study)).counts.sel(outcome=["TP", "FN"]).squeeze()
    np.testing.assert_allclose(actual, np.mean(expected, axis=0))


def build_path_graph(variables, density, rng):
    return np.eye(variables, k=1) + np.eye(variables, k=-1)


def build_equal_weight_matrix(adjacency, rng):
    return np.eye(len(adjacency)) - adjacency * 0.8 / np.linalg.eigvalsh(adjacency)[-1]


def draw_normal_rows(covariance, n, rng):
    return rng.multivariate_normal(np.zeros(len(covariance)), covariance, n)


def compute_absolute_partial_correlations(sample):
    precision = np.linalg.inv(np.cov(sample.T))
    return np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))


def compute_fisher_p_values(sample):
    scores = np.arctanh(compute_absolute_partial_correlations(sample)[np.triu_indices(sample.shape[1], 1)])
    return 2 * stats.norm.sf(scores * np.sqrt(len(sample) - sample.shape[1] - 1))


def select_strong_pairs(sample):
    return compute_absolute_partial_correlations(sample) > 2.5 / np.sqrt(len(sample))


PLUGINS = {
    "graph": build_path_graph,
    "generator": build_equal_weight_matrix,
    "distribution": draw_normal_rows,
    "network": {"name": compute_fisher_p_values, "truth": "partial"},
    "procedure": select_strong_pairs,
}


@pytest.mark.parametrize("kinds", [*((kind,) for kind in PLUGINS), tuple(PLUGINS)], ids="+".join)
def test_plugin_works_in_run_replay_select_and_power(tmp_path, monkeypatch, kinds):
    monkeypatch.setattr("gms_hpc.workflows.power.simulation._SMALL_PILOT_MODEL_COUNT", 10)
    assert {*PLUGINS, "metric", "transform"} == Component.plugin_adapters.keys()
    keys = {"network": "partial", "procedure": "BH"} | {kind: PLUGINS[kind] for kind in kinds}
    assert_select_matches_study(tmp_path, keys)
    if not {"network", "procedure"} & set(kinds):  # `power` takes no other plug-in from these keys.
        return
    replayed = gms_hpc.replay(BASE_STUDY | keys | {"sample_size": 400})
    method = {"network": compute_fisher_p_values if "network" in kinds else "partial", "procedure": keys["procedure"]}
    for source in ({"data": replayed.sample}, {"model": np.eye(8) - replayed.matrix}):
        small_sample_tpr, large_sample_tpr = (
            gms_hpc.power(**source, **method, sample_size=[sample_size]).curve["TPR"].item()
            for sample_size in (20, 2000)
        )
        assert small_sample_tpr + 0.2 < large_sample_tpr


def test_subclass_of_gaussian_can_override_the_row_scales(tmp_path, monkeypatch):
    monkeypatch.setitem(Component.registry, "distribution", dict(Component.registry["distribution"]))

    class Spiky(Gaussian):
        """One row in ten is ten times as large."""

        name: ClassVar[str] = "spiky"

        def draw_row_scales(self, streams, shape):
            return np.where(streams("spikes").random(shape) < 0.1, 10.0, 1.0)

    study = SMALL_STUDY | {
        "density": 0,
        "sample_size": 200,
        "network": "partial",
        "procedure": "B",
        "distribution": "spiky",
    }
    assert gms_hpc.summarize(run_study(tmp_path, study), where={"metric": "FWER"})["mean"].item() > 0.8


def test_select_matches_the_study_when_a_row_factor_is_removed(tmp_path):
    network = {"name": "partial_auto", "row_factor": "remove"}
    distributions = ["gaussian", {"name": "gaussian", "margins": "lognormal"}]
    assert_select_matches_study(tmp_path, {"network": network, "procedure": "BH", "distribution": distributions})
