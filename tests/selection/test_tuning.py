"""`tuning` over a sweep, against the lassos' own rules and against a search by hand."""

import numpy as np
import pytest
from scipy import stats
from support import run_study

import gms_hpc
from gms_hpc.numerics.lasso_paths import GlassoPath
from gms_hpc.study.loader import read_study

PENALTIES = [0.02, 0.05, 0.1, 0.2, 0.4]
STUDY = {"variables": 8, "density": 0.3, "generator": "diagonal_shift", "sample_size": 80, "network": "partial"}
STUDY |= {"models": 6, "replicates": 1}


def fit_glasso(sample, penalty):
    path = GlassoPath(np.cov(sample.T, bias=True)[None])
    path.fit_penalties(np.array([penalty]))
    return {"precision": path.compute_precisions()[0]}


def fit_by_inverse_penalty(sample, strength):
    return fit_glasso(sample, 1 / strength)


def select_by_threshold(sample, cutoff):
    if cutoff < 0.03:
        raise ArithmeticError("too dense")
    return np.abs(np.corrcoef(sample.T)) > cutoff


def select_with_own_tuning(sample, cutoff, tuning):
    return select_by_threshold(sample, cutoff * tuning)


def build_tuned(tuning, name="glasso", **sweep):
    return {"name": name, "sweep": sweep or {"penalty": PENALTIES}, "tuning": tuning}


@pytest.mark.parametrize(("rule", "step_count", "ratio"), [("ebic", 100, 100), ("cv", 30, 100), ("stars", 10, 10)])
@pytest.mark.parametrize("seed", range(3))
def test_a_sweep_on_the_same_grid_chooses_the_built_in_penalty(rule, step_count, ratio, seed):
    sample = stats.zscore(gms_hpc.generate(7, 0.3, generator="diagonal_shift", seed=seed).sample(150))
    grid = np.abs(np.triu(np.corrcoef(sample.T), 1)).max() * np.geomspace(1, 1 / ratio, step_count)
    expected = gms_hpc.select(sample, procedure={"name": "glasso", "penalty": rule})
    wrapper = fit_glasso if rule != "stars" else lambda sample, penalty: fit_glasso(stats.zscore(sample), penalty)
    for name in "glasso", wrapper:
        actual = gms_hpc.select(sample, procedure=build_tuned(rule, name, penalty=grid.tolist()))
        assert actual.penalty == pytest.approx(expected.penalty)
        np.testing.assert_allclose(actual.edges["value"], expected.edges["value"], atol=1e-5)


@pytest.mark.parametrize("rule", ["ebic", "cv", "stars"])
def test_a_sweep_whose_graphs_grow_with_the_value_is_searched_from_its_sparse_end(rule):
    sample = stats.zscore(gms_hpc.generate(7, 0.3, generator="diagonal_shift").sample(300))
    expected = gms_hpc.select(sample, procedure=build_tuned(rule, fit_glasso))
    strengths = [1 / penalty for penalty in PENALTIES]
    actual = gms_hpc.select(sample, procedure=build_tuned(rule, fit_by_inverse_penalty, strength=strengths))
    assert actual.penalty == pytest.approx(1 / expected.penalty)
    assert f"The strength, {actual.penalty:.3g}, was chosen by" in actual.methods


@pytest.mark.parametrize("rule", ["ebic", "cv"])
def test_the_tuned_value_of_a_plugin_does_not_depend_on_the_units(rule):
    def fit_in_original_units(sample, penalty):
        scales = sample.std(axis=0)
        return {"precision": fit_glasso(sample / scales, penalty)["precision"] / np.outer(scales, scales)}

    sample = gms_hpc.generate(7, 0.3, generator="diagonal_shift").sample(150)
    procedure = build_tuned(rule, fit_in_original_units)
    penalties = {gms_hpc.select(scale * sample, procedure=procedure).penalty for scale in (0.01, 1, 100)}
    assert len(penalties) == 1


@pytest.mark.parametrize(("metric", "find_best"), [("F1", np.max), ("MCC", np.max), ("KL", np.min)])
def test_an_oracle_equals_the_best_value_on_every_sample(tmp_path, metric, find_best):
    procedures = [{"name": "glasso", "penalty": PENALTIES}, build_tuned({"name": "oracle", "metric": metric})]
    results = gms_hpc.load(run_study(tmp_path, STUDY | {"procedure": procedures, "metrics": "KL"})).squeeze()
    values = results.metrics.sel(metric=metric).values
    np.testing.assert_array_equal(values[:, -1], find_best(values[:, :-1], axis=1))
    chosen_indices = np.searchsorted(PENALTIES, results.metrics.sel(metric="penalty").values[:, -1])
    np.testing.assert_array_equal(values[np.arange(len(values)), chosen_indices], values[:, -1])
    assert len(set(chosen_indices)) > 1


def test_an_oracle_skips_failed_values_and_other_rules_report_the_reason(tmp_path):
    study = STUDY | {"procedure": build_tuned("oracle", select_by_threshold, cutoff=[0.01, 0.3])}
    assert (gms_hpc.load(run_study(tmp_path, study)).metrics.sel(metric="penalty") == 0.3).all()
    with pytest.raises(gms_hpc.GmsError, match="too dense"):
        procedure = build_tuned({"name": "stars", "threshold": 1}, select_by_threshold, cutoff=[0.01, 0.3])
        gms_hpc.select(gms_hpc.generate(5, 0.3).sample(50), procedure=procedure)


def test_validation_scores_a_second_independent_sample(tmp_path):
    """On the sample itself the least penalty would always win. On a new one it comes close to the oracle's KL."""
    rules = ["validation", {"name": "oracle", "metric": "KL"}]
    study = STUDY | {"variables": 15, "sample_size": 40, "models": 20, "metrics": "KL"}
    study |= {"procedure": [build_tuned(rules), {"name": "glasso", "penalty": PENALTIES[0]}]}
    means = gms_hpc.load(run_study(tmp_path, study)).metrics.squeeze().mean("model")
    validation_loss, oracle_loss, overfitted_loss = means.sel(metric="KL").values
    assert oracle_loss < validation_loss < 1.08 * oracle_loss < 0.7 * overfitted_loss


def test_a_label_always_marks_an_oracle():
    oracle = build_tuned("oracle")
    procedures = [oracle, oracle | {"label": "best", "correlation": "kendall"}, build_tuned("ebic") | {"label": "EBIC"}]
    study = read_study(STUDY | {"procedure": procedures})
    labels = ["glasso(tuning=oracle(metric=F1))", "best (oracle)", "EBIC"]
    assert [procedure.label for procedure in study.procedure] == labels
    assert [procedure.label for procedure in read_study(study.to_config()).procedure] == labels


def test_a_function_keeps_its_own_parameter_tuning():
    procedure = build_tuned(2, select_with_own_tuning, cutoff=[0.1, 0.2])
    assert len(read_study(STUDY | {"procedure": procedure}).procedure) == 2


def test_penalty_multiplier_scales_with_both_sizes():
    sample = gms_hpc.generate(9, 0.3, generator="diagonal_shift").sample(70)
    penalty = 0.8 * np.sqrt(np.log(9) / 70)
    for kind, name in ("procedure", "glasso"), ("procedure", "mb"), ("network", "partial_gfc"):
        actual = gms_hpc.select(sample, **{kind: {"name": name, "penalty_multiplier": 0.8}})
        expected = gms_hpc.select(sample, **{kind: {"name": name, "penalty": penalty}})
        np.testing.assert_allclose(actual.edges["value"], expected.edges["value"], atol=1e-9)
        assert actual.penalty is None


@pytest.mark.parametrize(
    ("procedure", "message"),
    [
        ({"name": "glasso", "tuning": "ebic"}, "sweeps one option"),
        ({"name": "glasso", "penalty": "bic"}, "gamma: 0"),
        ({"name": "glasso", "penalty": 0.1, "penalty_multiplier": 2}, "goes without 'penalty'"),
        (build_tuned("ebicc"), "Did you mean 'ebic'"),
        (build_tuned("ebic", "mb"), "mb has none"),
        (build_tuned("stars", penalty=["cv", "ebic"]), "distinct numbers"),
        (build_tuned("stars", "max_t", draws=[100, 200]), "takes the study's alpha"),
        (build_tuned({"name": "oracle", "metric": "edge_count"}), "cannot optimize edge_count"),
        (build_tuned("ebic", select_by_threshold, cutoff=[0.1, 0.2]), "returns no 'precision'"),
        (build_tuned("oracle"), "true graph, so it is for simulations only"),
        (build_tuned("validation"), "second sample .* simulations only"),
    ],
)
def test_a_rule_that_does_not_apply_is_refused(procedure, message):
    with pytest.raises(gms_hpc.InputError, match=message):
        gms_hpc.select(gms_hpc.generate(5, 0.3).sample(50), procedure=procedure)
