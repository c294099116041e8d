"""How close does `shifted` come to the distribution of the correlations in a table of time series?"""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import run_script, save_figure
from scipy import optimize, stats
from wavelet_correlations import compute_wavelet_correlations

import gms_hpc

MODEL_COUNT = 20
BINS = np.linspace(-1, 1, 51)


def tune_spread(variable_count: int, shifted: dict[str, Any], target_deviation: float) -> float:
    """Return the option `spread` with which the entries of the generator `shifted` have `target_deviation`."""

    def compute_squared_error(spread: float) -> float:
        generator = shifted | {"spread": spread}
        models = [gms_hpc.generate(variable_count, 1, generator=generator, seed=-k) for k in range(1, 11)]
        return (np.mean([model.matrix[model.adjacency].std() for model in models]) - target_deviation) ** 2

    return round(optimize.minimize_scalar(compute_squared_error, bounds=(0.01, 10), options={"xatol": 0.01}).x, 1)


def describe_entries(entries: np.ndarray) -> dict[str, float]:
    """Return the mean, the standard deviation and the positive fraction of `entries`."""
    return {"mean": entries.mean(), "s.d.": entries.std(), "positive": (entries > 0).mean()}


def main(series: Path, output_directory: Path) -> None:
    """Compare the wavelet correlations of `series` with the entries of generated matrices, in a table and a plot."""
    observed = compute_wavelet_correlations(series)
    variable_count = round((1 + np.sqrt(1 + 8 * len(observed))) / 2)
    shifted = {"name": "shifted", "mean": round(observed.mean(), 3), "floor": 0.001}
    tuned_spread = tune_spread(variable_count, shifted, observed.std())
    candidates = {
        "cordoba": (1.0, "cordoba"),
        "shifted, spread 1": (1.0, shifted),
        f"shifted, spread {tuned_spread}": (1.0, shifted | {"spread": tuned_spread}),
        "shifted, d = 0.5": (0.5, shifted),
    }
    figure, panel = plt.subplots(figsize=(9, 4.5))
    panel.hist(observed, BINS, density=True, color="0.85", label="real")
    rows = {"real": {name: f"{value:.3f}" for name, value in describe_entries(observed).items()}}
    for label, (density, generator) in candidates.items():
        try:
            models = [
                gms_hpc.generate(variable_count, density, generator=generator, seed=seed) for seed in range(MODEL_COUNT)
            ]
        except gms_hpc.Infeasible as error:
            print(f"{label}: {error}")
            continue
        entries_by_model = [model.matrix[np.triu(model.adjacency)] for model in models]
        statistics = pd.DataFrame(map(describe_entries, entries_by_model))
        statistics["Kolmogorov distance"] = [
            stats.ks_2samp(entries, observed).statistic for entries in entries_by_model
        ]
        rows[label] = {name: f"{column.mean():.3f} ± {column.sem():.4f}" for name, column in statistics.items()}
        histogram, _ = np.histogram(np.concatenate(entries_by_model), BINS, density=True)
        panel.plot((BINS[1:] + BINS[:-1]) / 2, histogram, label=label)
    print(pd.DataFrame(rows).T.fillna("").to_string())
    panel.set(xlabel="correlation", ylabel="probability density", title=f"N = {variable_count}")
    save_figure(figure, output_directory / "realism.png")


if __name__ == "__main__":
    run_script(main, "series")
