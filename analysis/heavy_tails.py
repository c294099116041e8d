"""Which methods keep their error level as the tails grow? From jobs/heavy_tails.yaml."""

from pathlib import Path

import matplotlib.pyplot as plt
from common import plot_curves, run_script, save_figure

import gms_hpc


def main(results: Path, output_directory: Path) -> None:
    """Plot the FDR and TPR in `results` against the tail weight, and print them."""
    table = gms_hpc.summarize(results).query("metric in ['TPR', 'FDR']")
    figure, panels = plt.subplots(2, 2, figsize=(11, 7), sharey="row")
    option_by_distribution = {"student": "dof", "mixture": "share"}
    for panel_column, (distribution, option) in zip(panels.T, option_by_distribution.items(), strict=True):
        rows = table[table["distribution"].str.startswith(distribution) & (table["sample_size"] == 300)]
        option_values = rows["distribution"].str.extract(rf"{option}=([\d.]+)", expand=False).astype(float)
        rows = rows.assign(**{option: option_values})
        for panel, metric in zip(panel_column, ("FDR", "TPR"), strict=True):
            plot_curves(panel, rows[rows["metric"] == metric], option, "network")
            panel.set(title=f"{metric} of BH at 0.05, {distribution}, n = 300")
            if distribution == "student":  # Reverse the axis, so that tails grow to the right in both columns.
                ticks = option_values.unique()
                panel.set(xscale="log", xlim=(33, 1.8), xticks=ticks, xticklabels=ticks.astype(int))
                panel.minorticks_off()
        panel_column[0].axhline(0.05, color="0.6", linewidth=0.8)
    save_figure(figure, output_directory / "heavy_tails.png")
    means = table.pivot(index=["metric", "sample_size", "distribution"], columns="network", values="mean")
    print(means.round(3).to_string())
    print(f"The largest standard error is {table['se'].max():.4f}, and {table['failures'].max()} fits failed.")


if __name__ == "__main__":
    run_script(main, "results")
