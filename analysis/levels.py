"""Which tests keep their nominal level under which distribution, and at what power? From jobs/levels.yaml."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import run_script, save_figure
from matplotlib.colors import BoundaryNorm, ListedColormap

import gms_hpc

ALPHA = 0.05
LEVEL_COLORS = {
    "cmap": ListedColormap(["#ffffff", "#f9d9a9", "#d55e00"]),
    "norm": BoundaryNorm([0, 0.065, 0.1, 1.01], 3),
}
TPR_COLORS = {"cmap": "Blues", "vmin": 0, "vmax": 1.6}


def pivot_means(table: pd.DataFrame, degree: int, metric: str) -> pd.DataFrame:
    """Return the means of `metric` at `degree` in the summary `table`, by distribution and network."""
    rows = table[(table["degree"] == degree) & (table["metric"] == metric)]
    return rows.pivot_table("mean", "distribution", "network", sort=False)


def main(results: Path, output_directory: Path) -> None:
    """Plot heat maps of the type I error, the FDR and the TPR in `results`, and print those of `partial_auto`."""
    table = gms_hpc.summarize(results, where={"metric": ["FDR", "TPR"]})
    null_fdr = pivot_means(table, 0, "FDR")
    fdr = pivot_means(table, 3, "FDR")
    tpr = pivot_means(table, 3, "TPR")
    figure, panels = plt.subplots(1, 3, figsize=(15, 9.5), sharey=True)
    heat_maps = {
        "Samples with an edge, on the empty graph": (null_fdr, LEVEL_COLORS),
        "FDR, at 3 edges a node": (fdr, LEVEL_COLORS),
        "TPR there, where the FDR is at most 0.065": (tpr.where(fdr <= 0.065), TPR_COLORS),
    }
    for panel, (title, (values, colors)) in zip(panels, heat_maps.items(), strict=True):
        panel.imshow(values, aspect="auto", **colors)
        for (row, column), value in np.ndenumerate(values):
            panel.text(column, row, "" if np.isnan(value) else f"{value:.2f}", ha="center", va="center", fontsize=9)
        panel.set_xticks(range(values.shape[1]), values.columns, rotation=40, ha="right")
        panel.set_yticks(range(len(values)), values.index)
        panel.set_title(title)
    figure.suptitle(f"BH at {ALPHA}, N = 20, n = 300. Pale orange is above 0.065, and dark above 0.1.")
    save_figure(figure, output_directory / "levels.png")
    rates = null_fdr.join([fdr.add_prefix("FDR "), tpr.add_prefix("TPR ")])
    print(rates.filter(like="partial_auto").round(3).to_string())
    print(f"The largest standard error is {table['se'].max():.4f}.")


if __name__ == "__main__":
    run_script(main, "results")
