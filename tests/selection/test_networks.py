"""Networks and multiple tests on identical samples, against SciPy's p-values and statsmodels' procedures."""

import numpy as np
import plain
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from gms_hpc.metrics.base import Metric
from gms_hpc.metrics.counts import Counts
from gms_hpc.models.distributions.elliptical import MixedNoiseSamples, MixingTransform
from gms_hpc.selection.evidence import IntersectionEvidence, PairwiseEvidence, StudentEvidence
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.networks.kendall import Kendall
from gms_hpc.selection.procedures.decision import MultipleTestBatch
from gms_hpc.selection.procedures.multiple import MultipleTest
from gms_hpc.selection.samples import DEFAULT_DESIGN, Samples, compute_scatter_root

STATSMODELS_METHODS = {
    "B": "bonferroni",
    "H": "holm",
    "holm_sidak": "holm-sidak",
    "BH": "fdr_bh",
    "BY": "fdr_by",
    "BKY": "fdr_tsbky",
}
DATA_DRIVEN_PROCEDURES = ["SI", *STATSMODELS_METHODS, "storey"]
PROCEDURES = [*DATA_DRIVEN_PROCEDURES, "oracle_BH"]
NETWORKS = ["partial", "pearson", "fechner", "kendall"]
ALPHAS = (0.001, 0.05, 0.37)


def compute_reference_p_values(network_name, sample):
    """Return the p-value of each pair in `sample` (observation, variable), by NumPy and SciPy alone."""
    n, variable_count = sample.shape
    first, second = np.triu_indices(variable_count, 1)
    pairs = list(zip(first, second, strict=True))
    if network_name == "partial":  # By regression on the other variables, not by inverting a matrix.
        r = []
        for pair in pairs:
            predictors = np.column_stack([np.ones(n), np.delete(sample, pair, axis=1)])
            residuals = sample[:, pair] - predictors @ np.linalg.lstsq(predictors, sample[:, pair])[0]
            r.append(np.corrcoef(residuals.T)[0, 1])
        dof = n - variable_count
        return 2 * stats.t.sf(np.abs(r) * np.sqrt(dof / (1 - np.square(r))), dof)
    if network_name == "fechner":
        signs = np.sign(sample - sample.mean(axis=0))
        return 2 * stats.norm.sf(np.abs((signs[:, first] * signs[:, second]).sum(axis=0)) / np.sqrt(n))
    run_test = stats.pearsonr if network_name == "pearson" else stats.kendalltau
    return np.array([run_test(sample[:, i], sample[:, j]).pvalue for i, j in pairs])


def select_reference_edges(procedure_name, p_values, alpha, truth):
    """Return the mask of rejected `p_values`, by statsmodels. Only the oracle reads `truth`."""
    if procedure_name == "SI":
        return p_values < alpha
    if procedure_name in STATSMODELS_METHODS:
        return multipletests(p_values, alpha, STATSMODELS_METHODS[procedure_name])[0]
    if procedure_name == "storey":
        null_fraction = ((p_values > 0.5).sum() + 1) / (0.5 * len(p_values))
        return multipletests(np.where(p_values <= 0.5, p_values, np.inf), alpha / null_fraction, "fdr_bh")[0]
    if truth.all():
        return np.ones(len(p_values), bool)
    return multipletests(p_values, alpha / (~truth).mean(), "fdr_bh")[0]


def build_test_batch(procedure_names, alphas):
    return MultipleTestBatch(tuple(MultipleTest.find_class(name)() for name in procedure_names), alphas)


def select_edges(procedure_name, alpha, p_values):
    """Return the mask of the `p_values` that the package's procedure rejects."""
    evidence = PairwiseEvidence(p_values[None], p_values[None], p_values[None])
    return build_test_batch([procedure_name], [alpha]).select_edges(evidence, 0)[0, 0]


def mix_noise(noise, factor, network):
    """Return the Gaussian samples from `noise` for the model whose matrix has the Cholesky `factor`."""
    return MixedNoiseSamples(noise, MixingTransform(factor, network.is_conditional), DEFAULT_DESIGN, None)


@pytest.fixture(autouse=True)
def disable_garbage_collection(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)  # statsmodels collects on every call of Holm's procedure.


@pytest.mark.parametrize("network_name", NETWORKS)
@pytest.mark.parametrize(
    ("variable_count", "density", "sample_sizes"),
    [(7, 0.4, [10, 33, 34, 63, 64, 65, 129]), (2, 1, [5, 33, 64]), (2, 0, [34]), (6, 0, [40]), (5, 1, [40, 2500])],
)
def test_edges_match_scipy_and_statsmodels(network_name, variable_count, density, sample_sizes):
    rng = np.random.default_rng(variable_count)
    matrix = plain.dominant_diagonal(rng, variable_count, density)
    truth = matrix[np.triu_indices(variable_count, 1)] != 0
    non_edge_count = (~truth).sum()
    network = Network.find_class(network_name)()
    noise = rng.standard_normal((5, variable_count, 2500))
    nested_samples = [mix_noise(noise[:, :, :n], np.linalg.cholesky(matrix), network) for n in sample_sizes]
    for samples, evidence in zip(nested_samples, network.compute_nested_evidence(nested_samples), strict=True):
        batch = build_test_batch(PROCEDURES, ALPHAS)
        rejection_counts, true_positive_counts = batch.count_rejections(evidence, truth, non_edge_count)
        edges = batch.select_edges(evidence, non_edge_count)
        for replicate, sample in enumerate(samples.rows):
            p_values = compute_reference_p_values(network_name, sample.T)
            np.testing.assert_allclose(evidence.p_values[replicate], p_values, rtol=1e-7, atol=1e-15)
            expected = np.array(
                [select_reference_edges(name, p_values, alpha, truth) for name in PROCEDURES for alpha in ALPHAS]
            )
            np.testing.assert_array_equal(edges[replicate], expected)
            np.testing.assert_array_equal(rejection_counts[replicate], expected.sum(axis=1))
            np.testing.assert_array_equal(true_positive_counts[replicate], (expected & truth).sum(axis=1))


@pytest.mark.parametrize("network_name", NETWORKS)
@pytest.mark.parametrize(("off_diagonal", "alpha", "edge_count"), [(0.7, 0.05, 6), (0.0, 1e-6, 0)])
def test_complete_and_empty_graphs_are_recovered(network_name, off_diagonal, alpha, edge_count):
    network = Network.find_class(network_name)()
    matrix = np.full((4, 4), off_diagonal) + (1 - off_diagonal) * np.eye(4)
    noise = np.random.default_rng(0).standard_normal((3, 4, 300))
    evidence = network.compute_evidence(mix_noise(noise, np.linalg.cholesky(matrix), network))
    truth = np.full(6, edge_count > 0)
    rejection_counts, _ = build_test_batch(PROCEDURES, [alpha]).count_rejections(evidence, truth, 6 - edge_count)
    assert (rejection_counts == edge_count).all()


def test_kendall_handles_a_batch_of_tied_and_untied_samples():
    rows = np.random.default_rng(0).standard_normal((6, 4, 25))
    rows[::2, 0] = rows[::2, 0] > 0
    rows[:3, 2] = rows[:3, 2].round()
    expected = [compute_reference_p_values("kendall", sample.T) for sample in rows]
    np.testing.assert_allclose(Kendall().compute_evidence(Samples(rows)).p_values, expected, rtol=1e-9)


@pytest.mark.parametrize("sample_size", [2, 7, 64, 65, 900, 5000])
def test_kendall_matches_scipy_for_all_combinations_of_ties(sample_size):
    rng = np.random.default_rng(sample_size)
    rows = rng.standard_normal((8, sample_size)) + rng.standard_normal(sample_size)
    rows[:2] = rows[:2].round()
    rows[2:4] = rows[2:4].round(2)
    rows[4:6] = np.maximum(rows[4:6], 0)
    rows[:, :2] = -9, 9  # No column is constant.
    evidence = Kendall().compute_evidence(Samples(rows[None]))
    actual = [evidence.values[0], evidence.p_values[0]]
    expected = [stats.kendalltau(rows[i], rows[j]) for i, j in zip(*np.triu_indices(8, 1), strict=True)]
    np.testing.assert_allclose(actual, np.transpose(expected), rtol=1e-8, atol=1e-300)


@pytest.mark.parametrize("procedure_name", DATA_DRIVEN_PROCEDURES)
def test_procedures_match_statsmodels_on_tied_and_dense_p_values(procedure_name):
    rng = np.random.default_rng(1)
    procedure = MultipleTest.find_class(procedure_name)()
    for trial in range(200):
        # Long lists put p-values between the grid points that bracket an adaptive threshold.
        max_length = 40 if trial % 4 else 3000
        p_values = rng.random(rng.integers(1, max_length)) ** rng.uniform(1, 6)
        if trial % 2:
            p_values = rng.choice(p_values[:8], len(p_values))
        edges = select_edges(procedure_name, 0.1, p_values)
        adjusted_p_values = procedure.adjust_p_values(p_values, 0.1)
        np.testing.assert_array_equal(edges, select_reference_edges(procedure_name, p_values, 0.1, None))
        if procedure_name in STATSMODELS_METHODS and not (procedure_name == "BKY" and edges.all()):
            expected = multipletests(p_values, 0.1, STATSMODELS_METHODS[procedure_name])[1]
            np.testing.assert_allclose(adjusted_p_values, expected, rtol=1e-9)
        np.testing.assert_array_equal(edges, adjusted_p_values <= 0.1)


def test_only_stepwise_procedures_reject_a_p_value_equal_to_its_threshold():
    p_values = np.array([1 / 60, 0.9, 0.9])
    is_rejected = {name: select_edges(name, 0.05, p_values)[0] for name in ("B", "H", "BH")}
    assert is_rejected == {"B": False, "H": True, "BH": True}
    assert not select_edges("SI", 0.05, np.array([0.05]))[0]


@pytest.mark.parametrize("procedure_name", ["SI", "H", "BH", "storey", "BKY"])
@pytest.mark.parametrize("alpha", [0.05, 0.6])
def test_lazy_p_values_give_the_same_decisions(procedure_name, alpha):
    rng = np.random.default_rng(5)
    values = rng.normal(0, 0.13, (40, 60)) + rng.normal(0, 0.03, (2, 40, 60))
    dof = rng.uniform(2, 200, (40, 60))
    standard_errors = np.full((40, 60), 0.07)
    first_p_values, second_p_values = 2 * stats.t.sf(np.abs(np.arctanh(values)) / standard_errors, dof)
    one_sided_p_values = np.where(values[0] * values[1] > 0, second_p_values / 2, 1 - second_p_values / 2)
    expected_p_values = np.maximum(first_p_values, one_sided_p_values)
    eager_evidence = PairwiseEvidence(values[0], expected_p_values, standard_errors)
    lazy_evidence = IntersectionEvidence(
        StudentEvidence(values[0], standard_errors, dof), StudentEvidence(values[1], standard_errors, dof)
    )
    batch = build_test_batch([procedure_name], [alpha])
    np.testing.assert_array_equal(batch.select_edges(lazy_evidence, 0), batch.select_edges(eager_evidence, 0))
    np.testing.assert_allclose(lazy_evidence.p_values, expected_p_values)


def test_a_numerically_singular_scatter_matrix_has_a_root():
    data = np.random.default_rng(0).standard_normal((20, 6, 7))
    data[:, :, 0] *= 1e10
    roots = compute_scatter_root(data - data.mean(axis=2, keepdims=True))
    np.testing.assert_allclose(roots @ roots.mT, [6 * np.cov(sample) for sample in data], rtol=1e-6)


@pytest.mark.parametrize("edge_count", [0, 1, 4, 6])
def test_metrics_match_the_reference_for_every_confusion_matrix(edge_count):
    tp, fp = np.indices((edge_count + 1, 7 - edge_count), float).reshape(2, -1)
    counts = tp, fp, edge_count - tp, 6 - edge_count - fp
    actual = [Metric.find_class(name)().of_counts(Counts(*counts)) for name in plain.METRICS]
    np.testing.assert_allclose(np.transpose(actual), plain.metrics(*counts), atol=1e-15)
