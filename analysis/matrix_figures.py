"""Figures 1, 2 and 5 of Achard, Gannaz and Polisano, from jobs/matrices_51.yaml and jobs/matrices_by_size.yaml."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from common import plot_curves, run_script, save_figure

import gms_hpc


def plot_fill_in(results: xr.Dataset, output_directory: Path) -> None:
    """Figure 1: the number of edges that the chordal cover adds, by graph family."""
    fill_in = results.statistics.sel(statistic="fill_in", density=0.1, matrix=0)
    figure, panel = plt.subplots(figsize=(8, 4))
    bins = np.arange(0, fill_in.max() + 30, 10)
    for graph in results.graph.values:
        panel.step(bins[:-1], np.histogram(fill_in.sel(graph=graph), bins)[0], where="post", label=graph)
    panel.set(xlabel="edges added by the chordal cover", ylabel="graphs", title="N = 51, d = 0.1")
    save_figure(figure, output_directory / "figure1_fill_in.png")


def plot_entries(results: xr.Dataset, output_directory: Path) -> None:
    """Figure 2: the distribution of the entries on the edges, by graph family and density."""
    counts = results.histogram.sum(["model", "matrix"])
    probability_densities = counts / counts.integrate("entry")
    figure, panels = plt.subplots(1, 2, figsize=(10, 4))
    for panel, density in zip(panels, results.density.values, strict=True):
        histograms = probability_densities.sel(density=density).transpose("entry", "graph")
        panel.plot(results.entry, histograms, label=results.graph.values)
        panel.set(xlabel="entry on an edge", ylabel="probability density", title=f"N = 51, d = {density}")
    save_figure(figure, output_directory / "figure2_entries.png")


def plot_mean_magnitudes(results_by_size: Path, graphs: np.ndarray, output_directory: Path) -> None:
    """Figure 5: the mean absolute entry against the number of variables, for each of the families `graphs`."""
    table = gms_hpc.summarize(results_by_size).query("metric == 'mean_abs'")
    table = table.set_index("graph").loc[graphs].reset_index()  # Each family keeps its color from the other figures.
    figure, panels = plt.subplots(2, 2, figsize=(10, 7), sharex=True, sharey=True)
    for panel, (density, rows) in zip(panels.flat, table.groupby("density"), strict=True):
        plot_curves(panel, rows, "variables", "graph")
        panel.set(ylabel="mean size of an entry on an edge", title=f"d = {density}")
    save_figure(figure, output_directory / "figure5_mean_abs.png")


def main(results_at_51: Path, results_by_size: Path, output_directory: Path) -> None:
    """Write the three figures from the two result files to `output_directory`."""
    results = gms_hpc.load(results_at_51).sel(variables=51, generator="cordoba")
    plot_fill_in(results, output_directory)
    plot_entries(results, output_directory)
    plot_mean_magnitudes(results_by_size, results.graph.values, output_directory)


if __name__ == "__main__":
    run_script(main, "results_at_51", "results_by_size")
