"""How much of the loss of power at high density is due to weaker edges? From jobs/collapse.yaml."""

from pathlib import Path

import matplotlib.pyplot as plt
from common import plot_curves, run_script, save_figure

import gms_hpc


def main(results: Path, output_directory: Path) -> None:
    """Plot the TPR and FDR in `results` against the density for each generator, and print the extremes."""
    table = gms_hpc.summarize(results).query("metric in ['TPR', 'FDR']")
    figure, panels = plt.subplots(2, 2, figsize=(10, 7), sharex=True, sharey="row")
    groups = table.sort_values("metric", ascending=False, kind="stable").groupby(["metric", "generator"], sort=False)
    for panel, ((metric, generator), rows) in zip(panels.flat, groups, strict=True):
        plot_curves(panel, rows, "density", "procedure")
        panel.set(title=f"{metric}, {generator}")
    save_figure(figure, output_directory / "collapse.png")
    extremes = table.query("density in [0.1, 0.9]")
    means = extremes.pivot(index=["metric", "generator", "density"], columns="procedure", values="mean")
    print(means.round(3).to_string())
    print(f"The largest standard error is {extremes['se'].max():.4f}.")
    print(gms_hpc.summarize(results, models=True).query("metric == 'mean_abs' and density in [0.1, 0.9]").to_string())


if __name__ == "__main__":
    run_script(main, "results")
