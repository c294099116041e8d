"""Measure the default test's FDR and TPR on ordinal, high-dimensional, clustered and two-group data.

python analysis/default_test.py [items] [other_items] [wide] [weak_spots] [people] [differences]
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import gms_hpc
from gms_hpc.selection.networks.partial_auto.network import PartialAuto
from gms_hpc.selection.samples import Samples

ROOT = Path(__file__).parent.parent
sys.path += [str(ROOT / "benchmarks/reference"), str(ROOT / "jobs")]
import latent  # noqa: E402

GAUSSIAN = {"name": "gaussian"}
FIVE_CATEGORIES = {"margins": "likert", "levels": 5}
# The default generator of the R package huge.
HUGE_GENERATOR = {"name": "diagonal_shift", "weight": 0.3, "floor": 0.2}


def measure_item_rates(
    variable_count: int, sample_size: int, model_kind: str, margin: str, replicate_count: int
) -> np.ndarray:
    """Return BH's mean FDR and TPR for the default test, then for the prototype in `latent`, on the same samples."""
    rng = np.random.default_rng(7)
    rates = []
    for _ in range(replicate_count):
        rows, truth = latent.draw_sample(rng, variable_count, sample_size, model_kind, margin)
        evidence = PartialAuto().compute_evidence(Samples(rows.T[None]))
        score_test = evidence.component_tests[0]
        prototype_p_values = latent.combine_p_values(rows, score_test.values[0], score_test.p_values[0])
        default_rates = latent.compute_fdr_and_tpr(evidence.p_values[0], truth)
        prototype_rates = latent.compute_fdr_and_tpr(prototype_p_values, truth)
        rates.append([*default_rates, *prototype_rates])
    return np.mean(rates, axis=0)


def check_items() -> None:
    """Compare the default test with its prototype on ordinal items."""
    settings = [(model_kind, margin) for model_kind in ("symptoms", "strong") for margin in latent.MARGINS]
    sizes = ((6, 200, 400), (16, 300, 300), (16, 1000, 150), (16, 4000, 60), (40, 800, 30))
    for variable_count, sample_size, replicate_count in sizes:
        rates = [measure_item_rates(variable_count, sample_size, *setting, replicate_count) for setting in settings]
        fdr, tpr, _, prototype_tpr = np.transpose(rates)
        tpr_gains = tpr - prototype_tpr
        print(
            f"N = {variable_count}, n = {sample_size}: FDR {fdr.min():.3f} to {fdr.max():.3f}; TPR {tpr.mean():.2f}, "
            f"{tpr_gains.min():+.3f} to {tpr_gains.max():+.3f} beside the prototype's",
            flush=True,
        )


def tabulate_study(study: dict[str, Any], row_axes: list[str], column_axes: list[str]) -> pd.DataFrame:
    """Run `study`, by default with `partial_auto` and BH. Return mean FDR and TPR by `row_axes` and `column_axes`."""
    study = {"network": "partial_auto", "procedure": "BH"} | study
    with tempfile.TemporaryDirectory() as directory:
        path = gms_hpc.run(study, Path(directory, "results.h5"), quiet=True)
        table = gms_hpc.summarize(path, where={"metric": ["FDR", "TPR"]})
    print("The largest standard errors:", table.groupby("metric")["se"].max().round(3).to_dict())
    return table.pivot_table("mean", row_axes, [*column_axes, "metric"], sort=False).round(3)


def check_other_items() -> None:
    """Test items that are not thresholded Gaussian variables, or whose rows are dependent or confounded."""
    likert = GAUSSIAN | {"margins": "likert", "levels": 3, "shift": 0.7}
    distributions = [f"other_laws:{name}" for name in ("ising", "uneven_items", "censored", "counts")]
    distributions += [likert, likert | {"serial": 0.5}, likert | {"cluster": 10}]
    distributions += [likert | {"name": "student", "dof": 5}]
    distributions += [likert | {"cluster": 150}, likert | {"confounder": 0.8}]
    distributions += [GAUSSIAN | {"margins": "lognormal", "confounder": 1}]
    study = {"variables": 14, "degree": 2, "graph": ["band", "erdos_renyi"], "generator": HUGE_GENERATOR}
    study |= {"distribution": distributions, "models": 60, "replicates": 2, "sample_size": [300, 3000]}
    study["network"] = {"name": "partial_auto", "cluster": True, "adjust": True}
    print(tabulate_study(study, ["distribution"], ["graph", "sample_size"]).to_string())


def check_high_dimensional() -> None:
    """Test samples with more variables than rows."""
    distributions = [GAUSSIAN, {"name": "student", "dof": 3}]
    distributions += [GAUSSIAN | {"margins": ["lognormal", "zero_inflated"]}]
    distributions += [GAUSSIAN | {"serial": 0.5}, GAUSSIAN | {"cluster": 5}]
    distributions += [{"name": "student", "dof": 3} | FIVE_CATEGORIES]
    distributions += [f"other_laws:{name}" for name in ("counts", "garch", "shared_volatility", "spikes")]
    for variable_count, sample_size, model_count in ((100, 50, 40), (200, 100, 20)):
        study = {"variables": variable_count, "sample_size": sample_size, "graph": "band"}
        study |= {"degree": [0, 2 - 2 / variable_count], "generator": HUGE_GENERATOR}
        study |= {"models": model_count, "replicates": 5, "distribution": distributions}
        study["network"] = ["partial_auto", "partial_desparsified"]
        print(tabulate_study(study, ["distribution"], ["network", "degree"]).to_string())


def check_known_limitations() -> None:
    """Test volatility that only some columns share, and small samples of binary items."""
    study = {"variables": 20, "graph": "band", "degree": [0, 1.9], "generator": HUGE_GENERATOR}
    study |= {"models": 200, "replicates": 10}
    study |= {"sample_size": [100, 400], "distribution": "other_laws:shared_volatility"}
    print(tabulate_study(study, ["sample_size"], ["degree"]).to_string())
    study |= {"variables": 10, "degree": [0, 1.8], "sample_size": [60, 120, 240]}
    study["distribution"] = GAUSSIAN | {"margins": "binary"}
    print(tabulate_study(study, ["sample_size"], ["degree"]).to_string())


def check_heterogeneous_clusters() -> None:
    """Test clusters whose partial correlations vary around those of the model."""
    distributions = [
        {"name": "other_laws:people_differ", "rows": cluster_size, "cluster": cluster_size, "spread": spread}
        for cluster_size in (3, 30, 100)
        for spread in (0, 0.05, 0.1)
    ]
    study = {"variables": 10, "degree": [0, 3], "generator": {"name": "fixed_strength", "strength": 0.12}}
    study |= {"models": 100, "replicates": 4, "sample_size": [600, 2000], "distribution": distributions}
    study["network"] = [{"name": name, "cluster": True, "label": name} for name in ("partial_auto", "partial")]
    print(tabulate_study(study, ["distribution", "sample_size"], ["network", "degree"]).to_string())


# A generator's name is hashed into its random stream, so renaming this one changes the manual's figures.
def symptoms(adjacency: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a precision matrix with positive edges on `adjacency`, and correlations up to about 0.65."""
    weights = np.triu(adjacency * rng.uniform(0.5, 1, adjacency.shape))
    weights += weights.T
    scale = np.sqrt(np.maximum(weights.sum(axis=1), 1e-9))
    return np.eye(len(weights)) - 0.9 * weights / np.outer(scale, scale)


def check_differences() -> None:
    """Test two groups. With no edge removed, BH's FDR is the fraction of equal networks that are called different."""
    skewed_likert = GAUSSIAN | {"margins": "likert", "levels": 4, "shift": 1}
    distributions = [GAUSSIAN, GAUSSIAN | {"margins": "lognormal"}, {"name": "student", "dof": 3}]
    distributions += [GAUSSIAN | {"serial": 0.5}, skewed_likert, "other_laws:counts", "other_laws:garch"]
    study = {"variables": 16, "degree": 3, "generator": symptoms, "models": 300, "replicates": 1}
    variants = [(distributions, {}), (skewed_likert | {"label": "one group scores higher"}, {"shift": 0.2})]
    for sample_sizes, ratio in (([300, 2000], 1), (100, 10)):
        for distribution, second in variants:
            for removed in (0.25, 0):
                target = {"name": "difference", "removed": removed, "ratio": ratio, "second": second}
                overrides = {"target": target, "distribution": distribution, "sample_size": sample_sizes}
                table = tabulate_study(study | overrides, ["distribution"], ["sample_size"])
                print(target, table.to_string(), sep="\n", flush=True)


CHECKS = {
    "items": check_items,
    "other_items": check_other_items,
    "wide": check_high_dimensional,
    "weak_spots": check_known_limitations,
    "people": check_heterogeneous_clusters,
    "differences": check_differences,
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for check_name in sys.argv[1:] or CHECKS:
            CHECKS[check_name]()
