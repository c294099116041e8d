"""Estimator objects, results with several parts, metrics of the weights, and plug-in metrics."""

import numpy as np
import pytest
from sklearn.covariance import GraphicalLasso, GraphicalLassoCV
from sklearn.metrics import roc_auc_score
from support import COMMAND, FILES, run_command, run_study, summarize_study, write_study

import gms_hpc

STUDY = {"variables": 8, "density": 0.3, "generator": "diagonal_shift", "models": 1, "replicates": 4}
STUDY |= {"sample_size": 100, "network": "partial"}
PAIR_INDICES = np.triu_indices(8, 1)


def compute_posterior(sample):
    precision = np.linalg.inv(np.corrcoef(sample.T))
    return 1 / (1 + np.exp(5 - 20 * np.abs(precision) / np.sqrt(np.outer(*[precision.diagonal()] * 2))))


def test_scores_and_edges_come_from_one_call(tmp_path):
    calls = tmp_path / "calls"

    def select_bayesian(sample):
        with calls.open("a") as log:
            log.write(".")
        return {"scores": compute_posterior(sample), "edges": compute_posterior(sample) > 0.5}

    study = STUDY | {"procedure": select_bayesian, "metrics": ["AUC", "AP"]}
    results = gms_hpc.load(run_study(tmp_path, study)).squeeze()
    assert len(calls.read_text()) == 4 + 2  # The preflight makes two calls.
    replays = [gms_hpc.replay(study, replicate=index) for index in range(4)]
    truth = replays[0].edges["truth"]
    all_scores = [compute_posterior(replay.sample)[PAIR_INDICES] for replay in replays]
    assert results.metrics.sel(metric="AUC") == pytest.approx(
        np.mean([roc_auc_score(truth, scores) for scores in all_scores])
    )
    assert results.counts.sel(outcome="TP") == np.mean([(truth & (scores > 0.5)).sum() for scores in all_scores])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (compute_posterior, "If large ones do, as posterior probabilities do, return them as 'scores'"),
        (lambda sample: {"graph": 1}, "Rival returned graph. Wrap it"),
        (lambda sample: {"scores": compute_posterior(sample)}, "Rival should return 'edges' or 'precision' too"),
        (lambda sample: np.eye(8) + 0.3 * np.eye(8, k=7), r"entry \(1, 8\) is 0.3, and entry \(8, 1\) is 0"),
    ],
)
def test_a_message_names_the_label_and_the_remedy(tmp_path, function, expected):
    with pytest.raises(gms_hpc.InputError, match=expected):
        run_study(tmp_path, STUDY | {"procedure": {"name": function, "label": "Rival"}})


def test_rounding_error_is_tolerated():
    model = gms_hpc.generate(8, 0.3, generator="uniform")
    rounded = np.linalg.inv(np.linalg.inv(model.matrix))
    assert (rounded != 0).sum() > (model.matrix != 0).sum()
    actual = gms_hpc.select(model.sample(30), procedure=lambda sample: rounded)
    np.testing.assert_array_equal(actual.adjacency, model.adjacency)
    np.testing.assert_allclose(actual.edges["value"], -model.matrix[PAIR_INDICES], atol=1e-9)
    regenerated = gms_hpc.generate(graph=model.graph, generator=lambda adjacency, rng: rounded + 1e-8)
    np.testing.assert_allclose(regenerated.matrix, model.matrix, atol=1e-7)


class StatefulEstimator:
    def __init__(self, weight=0.2):
        self.weight = weight
        self.fit_count = 0

    def fit(self, sample):
        self.fit_count += 1
        self.precision_ = np.eye(sample.shape[1]) + self.weight * (self.fit_count > 1)


def test_an_estimator_is_a_procedure_and_each_sample_gets_a_fresh_one(tmp_path):
    lassos = [GraphicalLasso(alpha=0.3), {"name": "sklearn.covariance:GraphicalLasso", "alpha": 0.3}]
    study = STUDY | {"procedure": [*lassos, StatefulEstimator(), GraphicalLassoCV(cv=3)], "metrics": "KL"}
    study["replicates"] = 2
    results = gms_hpc.load(run_study(tmp_path, study)).squeeze()
    assert results["procedure"].values[[0, 2, 3]].tolist() == [
        "GraphicalLasso(alpha=0.3)",
        "StatefulEstimator",
        "GraphicalLassoCV(cv=3)",
    ]
    np.testing.assert_array_equal(results.metrics[0], results.metrics[1])
    assert results.counts[2, :2].sum() == 0
    replay = gms_hpc.replay(study)
    expected = GraphicalLasso(alpha=0.3).fit(replay.sample).precision_[PAIR_INDICES] != 0
    np.testing.assert_array_equal(replay.edges.iloc[:, 3], expected)


def test_the_weights_metrics_are_those_of_bootnet(tmp_path):
    estimate = np.loadtxt(FILES / "peers/likert_ebic.csv", delimiter=",")
    study = {"generator": {"name": "matrix", "file": FILES / "peers/likert_truth.csv"}, "models": 1, "replicates": 1}
    study |= {"sample_size": 30, "network": "partial", "procedure": lambda sample: estimate}
    expected = {"weight_correlation": 0.868, "strength_correlation": 0.377, "exact": 0, "weight_error": 0.0249}
    actual = summarize_study(tmp_path, study | {"metrics": list(expected)})["mean"].to_dict()
    for name, value in (expected | {"TPR": 0.593, "TNR": 0.935}).items():
        assert actual[name] == pytest.approx(value, abs=0.00005 if name == "weight_error" else 0.0005), name
    truth = np.loadtxt(FILES / "peers/likert_truth.csv", delimiter=",")
    perfect = summarize_study(tmp_path, study | {"metrics": list(expected), "procedure": lambda sample: truth})["mean"]
    assert perfect[list(expected)].tolist() == pytest.approx([1, 1, 1, 0])


def test_a_pair_that_a_test_does_not_select_has_no_weight(tmp_path):
    study = {"generator": {"name": "matrix", "file": FILES / "peers/likert_truth.csv"}, "models": 1, "replicates": 1}
    study |= {"sample_size": 300, "network": "partial", "procedure": "BH", "metrics": "weight_error"}
    truth = np.loadtxt(FILES / "peers/likert_truth.csv", delimiter=",")[np.triu_indices(25, 1)]
    actual = gms_hpc.select(gms_hpc.replay(study).sample, "partial").edges
    expected = np.abs(actual["value"].where(actual["selected"], 0) - truth).mean()
    assert summarize_study(tmp_path, study)["mean"]["weight_error"] == pytest.approx(expected)


def test_a_function_is_a_metric_and_an_edit_to_it_is_refused(tmp_path, cli):
    source = (
        "def count_missed(result, matrix):\n    return ((matrix != 0) & ~result['edges']).sum() / 2 - len(matrix) / 2\n"
    )
    (tmp_path / "user_metrics.py").write_text(source)
    study = STUDY | {
        "procedure": ["BH", "glasso"],
        "metrics": {"name": "user_metrics:count_missed", "higher_is_better": False},
    }
    results = gms_hpc.load(run_study(tmp_path, study))
    np.testing.assert_allclose(results.metrics[..., -2], results.counts.sel(outcome="FN"))
    assert cli("report", "results.h5", "-o", "r.html")[0] == cli("plot", "results.h5", "-o", "figures")[0] == 0
    (tmp_path / "user_metrics.py").write_text(source.replace("/ 2", "/ 3"))
    with pytest.raises(gms_hpc.InputError, match=r"user_metrics:count_missed.* there is a change in user_metrics\.py"):
        run_study(tmp_path, study)


def test_swept_values_are_short_and_can_be_chosen_and_metrics_keep_their_order(tmp_path, cli):
    sweep = {"name": "glasso", "sweep": {"penalty": {"start": 0.01, "stop": 0.2, "count": 3, "scale": "log"}}}
    run_study(tmp_path, STUDY | {"procedure": ["BH", sweep]})
    lines = cli("summarize", "results.h5", "--rows", "method", "--metrics", "FDR,TPR", "--where", "penalty=0.04472")[1]
    header, _, *rows = (line.replace("|", " ").split() for line in lines.splitlines()[:5])
    assert header == ["method", "FDR", "TPR"]
    assert [row[:1] for row in rows] == [["BH"], ["glasso(penalty=0.04472)"], []]


def test_without_r_one_message_says_what_to_install(tmp_path):
    study = write_study(tmp_path, STUDY | {"procedure": "qgraph::EBICglasso"})
    result = run_command([*COMMAND, "plan", study], {"PATH": str(tmp_path)})
    assert (result.returncode, result.stderr.count("\n"), "Install R" in result.stderr) == (2, 1, True)


@pytest.mark.parametrize("diagonal", [0.0, 1.0])
def test_partial_correlations_keep_their_signs_with_either_diagonal(diagonal):
    def estimate_partial_correlations(sample):
        precision = np.linalg.inv(np.cov(sample.T))
        matrix = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
        return np.where(np.eye(len(matrix)), diagonal, matrix * (np.abs(matrix) > 0.15))

    rows = gms_hpc.generate(5, 0.5, generator="cordoba").sample(300)
    actual = gms_hpc.select(rows, "partial", estimate_partial_correlations).edges
    classical = gms_hpc.select(rows, "partial", "BH").edges
    assert actual["selected"].any()
    np.testing.assert_allclose(actual["value"], classical["value"] * actual["selected"])


@pytest.mark.parametrize("diagonal", [0.0, 1.0])
def test_a_float_adjacency_matrix_is_no_estimate_with_either_diagonal(tmp_path, diagonal):
    def select_band(sample):
        return diagonal * np.eye(8) + np.eye(8, k=1) + np.eye(8, k=-1)

    study = STUDY | {"graph": lambda variables, rng: select_band(None), "metrics": ["frobenius", "weight_error"]}
    study |= {"generator": lambda adjacency, rng: np.eye(8) + 0.4 * adjacency, "procedure": [select_band, "glasso"]}
    table = gms_hpc.summarize(run_study(tmp_path, study)).query("procedure != 'glasso'").set_index("metric")
    assert table.loc["F1", "mean"] == 1
    assert not {"frobenius", "weight_error"} & set(table.index)


def test_parameters_that_are_no_mapping_are_rejected():
    with pytest.raises(gms_hpc.InputError, match="a mapping 'parameters'"):
        gms_hpc.generate(3, 0, generator=lambda adjacency, rng: {"matrix": np.eye(3), "parameters": np.ones(3)})
