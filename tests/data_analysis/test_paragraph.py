"""The methods paragraph says what was done, and nothing else."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import gms_hpc
import gms_hpc.study.schema  # It declares every kind of component.
from gms_hpc.core.component import Component
from gms_hpc.data_analysis.methods_text.references import REFERENCES

CHAIN_COVARIANCE = linalg.toeplitz(0.4 ** np.arange(6))
ROWS = pd.DataFrame(np.random.default_rng(2).multivariate_normal(np.zeros(6), CHAIN_COVARIANCE, 300)).add_prefix("x")
INCOMPLETE_ROWS = ROWS.mask(np.random.default_rng(0).random(ROWS.shape) < 0.03)
GROUPED_ROWS = ROWS.assign(arm=np.arange(300) % 2)
# Phrases that identify each network. None may appear under another network.
NETWORK_PHRASES = {
    "partial": "given all other variables.",
    "partial_auto": "checks",
    "partial_tyler": "robust estimate of shape",
    "partial_latent": "latent Gaussian",
    "partial_desparsified": "desparsified",
    "partial_gfc": "GFC",
    "pearson": "Pearson",
    "kendall": "Kendall",
    "fechner": "Fechner",
}
PROCEDURE_PHRASES = {
    "SI": "no correction for multiple testing, at a level of 0.05",
    "B": "Bonferroni's correction, at a family-wise",
    "H": "(Holm 1979), at a family-wise",
    "holm_sidak": "(Drton and Perlman 2007), at a family-wise",
    "BH": "(Benjamini and Hochberg 1995), at a false discovery",
    "BY": "(Benjamini and Yekutieli 2001), at a false discovery",
    "BKY": "(Benjamini, Krieger and Yekutieli 2006), at a false discovery",
    "storey": "(Storey, Taylor and Siegmund 2004), at a false discovery",
    "max_t": "step-down max-T on 1,000 draws (Romano and Wolf 2005), at a family-wise",
    "tree": "maximum spanning tree of the signed values.",
    "glasso": "graphical lasso",
    "mb": "neighbourhood selection",
}


def build_checked_paragraph(frame, **options):
    text, *references = gms_hpc.select(frame, **options).methods.split("\n\n")
    citations = set(re.findall(r"\(([^()]+ \d{4})\)", text))
    assert sorted(REFERENCES[citation] for citation in citations) == references
    return text


@pytest.mark.parametrize(
    ("frame", "options", "expected_phrases", "absent_phrases"),
    [
        (ROWS, {}, ["6 variables in 300 rows", "found nothing", "false discovery rate of 0.05"], ["skewed"]),
        (
            np.exp(ROWS),
            {"procedure": "H", "alpha": 0.01},
            ["normal scores", "family-wise error rate of 0.01"],
            ["nothing"],
        ),
        (ROWS.round().clip(-1, 1), {}, ["the latent variables behind"], ["found nothing"]),
        (
            INCOMPLETE_ROWS,
            {"missing": "impute"},
            [f"imputed {INCOMPLETE_ROWS.isna().sum().sum()} missing", "Rubin"],
            ["complete rows"],
        ),
        (
            INCOMPLETE_ROWS,
            {"missing": "drop"},
            [f"in {len(INCOMPLETE_ROWS.dropna())} rows", "complete rows"],
            ["imputed"],
        ),
        (pd.concat([ROWS, ROWS[:40]]), {}, ["in 300 rows", "40 further rows"], []),
        (
            ROWS.cumsum(),
            {"transform": "difference"},
            ["in 299 rows", "changes from row to row"],
            ["autocorrelated, and"],
        ),
        (ROWS.assign(site=np.arange(300) % 3), {"adjust": "site"}, ["6 variables", "adjusted for site"], []),
        (ROWS.assign(arm=np.arange(300) % 2), {"compare": "arm"}, ["(150 rows)", "Simes"], []),
        (
            ROWS,
            {"procedure": "glasso", "bootstrap": 5},
            ["extended BIC with γ = 0.5", "of 5 subsamples"],
            ["discovery"],
        ),
        (ROWS, {"procedure": {"name": "mb", "penalty": 0.2}}, ["penalty was 0.2"], ["StARS"]),
        (ROWS, {"network": "pearson", "above": 0.2}, ["exceeds 0.2"], ["partial"]),
    ],
)
def test_paragraph_describes_the_analysis(frame, options, expected_phrases, absent_phrases):
    text = build_checked_paragraph(frame, **options)
    assert [phrase for phrase in expected_phrases if phrase not in text] == []
    assert [phrase for phrase in absent_phrases if phrase in text] == []


def list_built_in_names(kind):
    components = Component.registry[kind].items()
    return [name for name, cls in components if cls.__module__.startswith("gms_hpc") and name != "oracle_BH"]


def find_described_names(phrases, text):
    return [name for name, phrase in phrases.items() if phrase in text]


def has_student_p_values(selection, rows):
    """Tell whether the p-values are those of Student's test of the values, as partial or marginal correlations."""
    values = selection.edges["value"].abs().clip(upper=0.999999)
    p_values = selection.edges["p_value"]
    return any(
        np.allclose(p_values, 2 * stats.t.sf(values * np.sqrt(dof / (1 - values**2)), dof), rtol=1e-6, atol=0)
        for dof in (len(rows) - len(selection.names), len(rows) - 2)
    )


def compute_p_values(sample, above=None):
    return 2 * stats.norm.sf(np.abs(np.corrcoef(sample.T)) * np.sqrt(len(sample)))


def select_edges(sample):
    return np.abs(np.corrcoef(sample.T)) > 0.3


@pytest.mark.parametrize("network", list_built_in_names("network"))
@pytest.mark.parametrize(
    ("frame", "options"),
    [(ROWS, {}), (ROWS, {"above": 0.1}), (GROUPED_ROWS, {"compare": "arm"}), (INCOMPLETE_ROWS, {"missing": "impute"})],
    ids=["plain", "above", "compare", "impute"],
)
def test_each_network_has_only_its_own_description(network, frame, options):
    selection = gms_hpc.select(frame, network=network, **options)
    text = selection.methods.split("\n\n")[0]
    assert find_described_names(NETWORK_PHRASES, text) == [network]
    assert ("Student" in text) == has_student_p_values(selection, frame)
    assert "Student" not in selection.description or has_student_p_values(selection, frame)
    if network == "partial_auto" and "compare" not in options:
        assert selection.description.startswith("partial with BH at 0.05: The checks found no skew")
        assert ("the classical test was used" in selection.description) == has_student_p_values(selection, frame)


@pytest.mark.parametrize("procedure", list_built_in_names("procedure"))
def test_each_procedure_has_only_its_own_description(procedure):
    text = build_checked_paragraph(ROWS, procedure=procedure)
    assert find_described_names(PROCEDURE_PHRASES, text) == [procedure]
    assert ("Student" in text) == (procedure not in ("tree", "glasso", "mb"))


@pytest.mark.parametrize("transform", list_built_in_names("transform"))
def test_each_transform_has_a_description(transform):
    assert re.search(
        "replaced by (their|the changes|the innovations)",
        build_checked_paragraph(ROWS + 9, transform=transform, network="pearson"),
    )


@pytest.mark.parametrize("network", list_built_in_names("network"))
def test_a_network_subclass_inherits_no_description(network, monkeypatch):
    monkeypatch.setitem(Component.registry, "network", dict(Component.registry["network"]))

    class Derived(Component.registry["network"][network]):
        """A new network."""

        name = "derived"

    first_sentence, text = build_checked_paragraph(ROWS, network="derived").split(". ", 1)
    assert first_sentence.startswith("We analysed 6 variables")
    assert text.startswith("Each pair was evaluated by the network 'derived'. Pairs were selected with")


@pytest.mark.parametrize("procedure", ["BH", "max_t", "glasso"])
def test_a_procedure_subclass_inherits_no_description(procedure, monkeypatch):
    monkeypatch.setitem(Component.registry, "procedure", dict(Component.registry["procedure"]))

    class Derived(Component.registry["procedure"][procedure]):
        """A new procedure."""

        name = "derived"

    assert "selected with the procedure 'derived'" in build_checked_paragraph(ROWS, procedure="derived")


@pytest.mark.parametrize(
    "options",
    [
        {"network": compute_p_values},
        {"network": {"name": compute_p_values, "truth": "partial", "above": 0.2}, "above": 0.2},
        {"procedure": select_edges},
    ],
)
def test_a_plugin_is_named_and_not_described(options):
    text = build_checked_paragraph(ROWS, **options)
    assert "the user-supplied function" in text
    assert not re.search("Student|checks|one side|partial correlation", text)


def test_steps_are_described_in_execution_order():
    frame = (ROWS + 9).assign(site=np.arange(300) // 100, age=np.random.default_rng(1).normal(size=300))
    text = build_checked_paragraph(frame, transform=["prewhiten", "log"], cluster="site", adjust="age")
    assert re.search("logarithms.*clusters given by site.*adjusted for age.*autoregressions", text)


def test_a_tree_reports_no_correction_of_a_test():
    frame = ROWS.round().clip(-1, 1)
    assert "had to hold" in build_checked_paragraph(frame)
    assert "had to hold" not in build_checked_paragraph(frame, procedure="tree")


@pytest.mark.parametrize(("row_count", "options", "sample_size"), [(12, {}, 12), (24, {"cluster": "site"}, 19)])
def test_high_dimensional_fit_reports_its_sample_size(row_count, options, sample_size):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(row_count, 20))).add_prefix("x")
    text = build_checked_paragraph(frame.assign(site=np.arange(row_count) // 4) if options else frame, **options)
    assert f"after preprocessing, {sample_size}, did not exceed" in text
    assert "Student" not in text


def test_a_correlation_matrix_claims_no_checks():
    text = build_checked_paragraph(ROWS.corr(), observations=300, network="partial_gfc")
    assert "Only their correlation matrix" in text
    assert f"the penalty {np.sqrt(2 * np.log(6) / 300):.3g}" in text
    assert not re.search("checks|Student", text)


def test_a_sign_network_reports_the_threshold_on_its_own_scale():
    assert "whether each value exceeds 0.333" in build_checked_paragraph(ROWS, network="kendall", above=0.5)


def test_values_of_a_dropped_row_are_not_counted_as_imputed():
    frame = ROWS.cumsum()
    # Of the three differences with missing values, the second is empty.
    frame.iloc[10, :3] = frame.iloc[11, 3:] = np.nan
    selection = gms_hpc.select(frame, transform="difference", missing="impute")
    assert "imputed 6 missing values" in selection.methods
    assert "6 missing values in 2 rows" in " ".join(selection.notes)


def test_an_imputed_lasso_reports_its_median_penalty():
    selection = gms_hpc.select(INCOMPLETE_ROWS, procedure="glasso", missing="impute")
    assert f"its median was {selection.penalty:.3g}" in selection.methods
    assert "more than half of the imputations" in selection.methods


def test_the_description_of_a_tree_names_only_what_changed_its_values():
    for frame in (ROWS, ROWS.round().clip(-1, 1)):
        description = gms_hpc.select(frame, procedure="tree").description
        assert description.endswith("with tree: The tree follows from the values alone, and uses no p-values.")
    assert "their ranks were used" in gms_hpc.select(np.exp(ROWS), procedure="tree").description


def test_only_a_numeric_covariate_has_a_spline():
    frame = ROWS.assign(site=np.arange(300) % 3, age=np.random.default_rng(1).normal(size=300))
    assert "adjusted for site. " in build_checked_paragraph(frame, adjust="site", drop="age")
    assert "spline" in build_checked_paragraph(frame, adjust=["site", "age"])


def test_unusable_rows_are_reported_if_the_procedure_requests_imputation():
    frame = ROWS.copy()
    frame.iloc[7] = np.nan
    text = build_checked_paragraph(frame, procedure={"name": "BH", "missing": "impute"})
    assert "we left out 1 further row for lack of" in text
