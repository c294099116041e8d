"""How much of Barabási–Albert's lower mean_abs remains without triangulation? From jobs/triangulation.yaml."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from common import plot_curves, run_script, save_figure

import gms_hpc


def compute_standard_error(values: xr.DataArray) -> xr.DataArray:
    """Return the standard error of the mean of `values` over the models."""
    return values.std("model", ddof=1) / np.sqrt(values.sizes["model"])


def tabulate_remaining_fraction(differences: xr.DataArray) -> pd.DataFrame:
    """Return the ratio of the mean `differences` under `uniform` and `cordoba`, and its delta-method standard error."""
    cordoba = differences.sel(generator="cordoba", drop=True)
    uniform = differences.sel(generator="uniform", drop=True)
    fraction = uniform.mean("model") / cordoba.mean("model")
    standard_error = compute_standard_error(uniform - fraction * cordoba) / abs(cordoba.mean("model"))
    return pd.DataFrame({"share": fraction.to_series(), "se": standard_error.to_series()})


def main(results: Path, output_directory: Path) -> None:
    """Print and plot the difference in `mean_abs` between the two graph families in `results`, for each generator."""
    table = gms_hpc.summarize(results).query("metric == 'mean_abs'")
    by_graph = gms_hpc.load(results).statistics.sel(statistic="mean_abs", drop=True).mean("matrix").squeeze(drop=True)
    # Both generators get the same graphs, so their differences are paired by model.
    differences = by_graph.sel(graph="erdos_renyi", drop=True) - by_graph.sel(graph="barabasi_albert", drop=True)
    summary = pd.DataFrame(
        {"mean": differences.mean("model").to_series(), "se": compute_standard_error(differences).to_series()}
    )
    print(table.pivot(index="density", columns=["generator", "graph"], values=["mean", "se"]).round(4).to_string())
    print("Erdős–Rényi less Barabási–Albert", summary.unstack().round(5).to_string(), sep="\n")
    print("Share that remains", tabulate_remaining_fraction(differences).round(3), sep="\n")

    figure, (left_panel, right_panel) = plt.subplots(1, 2, figsize=(11, 4.2))
    plot_curves(left_panel, table.assign(line=table["generator"] + ", " + table["graph"]), "density", "line")
    plot_curves(right_panel, summary.reset_index(), "density", "generator")
    left_panel.set(title="mean_abs at N = 51")
    right_panel.axhline(0, color="0.6", linewidth=0.8)
    right_panel.set(title="Erdős–Rényi less Barabási–Albert")
    right_panel.legend()
    save_figure(figure, output_directory / "triangulation.png")


if __name__ == "__main__":
    run_script(main, "results")
