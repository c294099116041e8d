"""The command-line arguments and the plot style that the scripts in this directory share."""

import argparse
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import gms_hpc

plt.switch_backend("agg")
plt.rcParams.update(
    {
        "axes.prop_cycle": plt.cycler(
            color=["#0072B2", "#E69F00", "#000000", "#009E73", "#CC79A7", "#D55E00"],
            linestyle=["-", "--", ":", "-.", (0, (6, 2)), (0, (3, 1, 1, 1, 1, 1))],
        ),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "figure.constrained_layout.use": True,
        "legend.frameon": False,
        "legend.handlelength": 3,
        "text.parse_math": False,
    }
)


def run_script(main: Callable[..., None], *input_names: str) -> None:
    """Call `main` with the paths on the command line: one for each of `input_names`, then the output directory."""
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    for name in (*input_names, "output_directory"):
        parser.add_argument(name, type=Path)
    try:
        main(*vars(parser.parse_args()).values())
    except gms_hpc.GmsError as error:
        parser.exit(error.exit_code, f"{parser.prog}: {error}\n")


def plot_curves(panel: Axes, table: pd.DataFrame, x_column: str, line_column: str) -> None:
    """Plot `mean` against `x_column` for each value of `line_column`, with bands of ±1.96 standard errors."""
    for (label, rows), marker in zip(table.groupby(line_column, sort=False), itertools.cycle("osx^Dv")):
        (line,) = panel.plot(rows[x_column], rows["mean"], label=label, marker=marker, markersize=4, fillstyle="none")
        lower = rows["mean"] - 1.96 * rows["se"]
        upper = rows["mean"] + 1.96 * rows["se"]
        panel.fill_between(rows[x_column], lower, upper, color=line.get_color(), alpha=0.2, lw=0)
    panel.set_xlabel(x_column)


def save_figure(figure: Figure, path: Path) -> None:
    """Give `figure` the legend of its first panel, write it to `path`, and print `path`."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 6))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(path)
