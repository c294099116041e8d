"""Tables with a curved covariate, a drifting column, a diagnosis, a zero code, paired rows or a row factor."""

import numpy as np
import pandas as pd
import pytest
from support import CASES, summarize_study

import gms_hpc

TABLES = CASES / "tables"


def list_edges(table, **options):
    edges = gms_hpc.select(TABLES / f"{table}.csv" if isinstance(table, str) else table, **options).edges
    return {(edge.source, edge.target) for edge in edges[edges["selected"]].itertuples()}


def test_columns_that_are_curved_in_age_have_no_edge():
    assert not list_edges("curved_age", adjust="age")


def test_the_order_of_enrolment_changes_no_edge():
    assert list_edges("enrolment_order") == list_edges("enrolment_shuffled")
    assert len(list_edges("enrolment_order")) == 12


def test_a_diagnosis_hides_no_edge():
    assert {edge for edge in list_edges("diagnosis_node") if "status" not in edge} == {("v1", "v2")}
    assert not any("Caution" in note for note in gms_hpc.select(TABLES / "diagnosis_node.csv").notes)


def test_isolated_zeros_raise_a_question_whose_answer_works(cli):
    exit_code, _, stderr = cli("select", TABLES / "zero_means_missing.csv")
    assert exit_code == 2
    assert "looks like a code for a missing value" in stderr
    codes = [word for word in stderr.split() if word.endswith("=0")]
    expected = pd.read_csv(TABLES / "zero_means_missing.csv").replace(0, np.nan).dropna()
    actual = gms_hpc.select(TABLES / "zero_means_missing.csv", na=codes, missing="drop")
    pd.testing.assert_frame_equal(actual.edges, gms_hpc.select(expected).edges)


@pytest.mark.parametrize("mean", [0.5, 3, 8, 20])
def test_zeros_of_counts_and_zero_inflated_columns_raise_no_question(mean):
    rng = np.random.default_rng(0)
    zero_inflated = rng.gamma(2, mean, (2000, 3)) * (rng.random((2000, 3)) > 0.1)
    assert gms_hpc.select(np.hstack([rng.poisson(mean, (2000, 3)), zero_inflated])).sample_size == 2000


def test_a_row_factor_raises_a_question_whose_answers_work(cli):
    path = CASES / "groups/sequencing_depth.csv"
    exit_code, _, stderr = cli("select", path, "--na", "none")
    assert exit_code == 2
    assert "--row-factor remove" in stderr
    assert not list_edges(path, na="none", row_factor="remove")
    assert len(list_edges(path, na="none", row_factor="keep")) > 20


def test_constant_rows_raise_a_question_whose_answers_work():
    rng = np.random.default_rng(0)
    rows = rng.integers(1, 6, (500, 6))
    rows[:60] = rng.integers(1, 6, (60, 1))
    rows = rng.permutation(rows)
    with pytest.raises(gms_hpc.InputError, match=r'one answer throughout.*constant_rows="drop"'):
        gms_hpc.select(rows)
    assert not list_edges(rows, constant_rows="drop")
    assert gms_hpc.select(rows, constant_rows="drop").sample_size <= 445
    assert list_edges(rows, constant_rows="keep")


def test_shared_ids_raise_a_question_and_give_the_paired_test(cli):
    exit_code, _, stderr = cli("select", TABLES / "before_after.csv", "--compare", "wave")
    assert exit_code == 2
    assert "--cluster id gives the paired test" in stderr
    paired, independent = (
        gms_hpc.select(TABLES / "before_after.csv", compare="wave", **{option: "id"}) for option in ("cluster", "drop")
    )
    assert list_edges("before_after", compare="wave", cluster="id") == {("v1", "v2")}
    paired_width, independent_width = (
        np.median(result.edges.eval("upper - lower")) for result in (paired, independent)
    )
    assert paired_width / independent_width == pytest.approx(0.063 / 0.102, abs=0.1)


def test_subjects_are_paired_by_id_and_not_by_position():
    frame = pd.read_csv(TABLES / "before_after.csv")
    first_row, other_rows = frame[:1], frame[1:].sample(frac=1, random_state=0)
    expected, actual = (
        gms_hpc.select(table, "partial", compare="wave", cluster="id").edges["p_value"]
        for table in (frame, pd.concat([first_row, other_rows]))
    )
    np.testing.assert_allclose(actual, expected)


def test_paired_subjects_with_several_rows_lose_their_means():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.standard_normal((400, 4))).add_prefix("x")
    design = {"id": np.arange(400) // 10, "wave": np.arange(400) % 2}
    subject_means = 5 * rng.standard_normal((40, 4))[design["id"]]
    expected, actual = (
        gms_hpc.select(table.assign(**design), "partial", compare="wave", cluster="id").edges["value"]
        for table in (frame, frame + subject_means)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-10)


def test_paired_groups_keep_their_level_and_gain_power(tmp_path):
    study = {
        "variables": 6,
        "degree": 2,
        "generator": {"name": "fixed_strength", "strength": 0.2},
        "models": 30,
        "replicates": 5,
        "sample_size": 200,
        "target": {"name": "difference", "paired": 0.8, "removed": 0.5},
        "distribution": [{"name": "gaussian", "margins": margins} for margins in (None, "lognormal", "likert")],
        "network": [{"name": "partial_auto", "cluster": True, "label": "paired"}, "partial_auto"],
        "procedure": "SI",
    }
    means = summarize_study(tmp_path, study, "network", "distribution")["mean"].unstack()
    assert means.loc["paired", "TNR"].between(0.94, 0.985).all()
    assert (means.loc["paired", "TPR"] > means.loc["partial_auto", "TPR"] + 0.15).all()


def test_paired_rows_have_the_stated_correlation_and_unit_variance():
    study = {"variables": 3, "density": 0, "models": 1, "sample_size": 20_000, "network": "partial", "procedure": "BH"}
    sample = gms_hpc.replay(study | {"target": {"name": "difference", "paired": 0.6}}).sample
    first, second = np.split(np.asarray(sample, float)[:, :3], 2)
    np.testing.assert_allclose(np.cov(first[:, 0], second[:, 0]), [[1, 0.6], [0.6, 1]], atol=0.03)


@pytest.mark.parametrize("options", [{"drop": "wave"}, {"compare": "wave"}], ids=str)
def test_rows_without_a_covariate_are_reported_under_imputation(options):
    frame = pd.read_csv(TABLES / "curved_age.csv").assign(wave=lambda table: table.index % 2)
    frame.loc[:2, "age"] = np.nan
    selection = gms_hpc.select(frame, adjust="age", missing="impute", **options)
    assert "we left out 3 further rows for lack of a covariate" in selection.methods
