"""Figure 3 of Achard, Gannaz and Polisano: correlations of wavelet coefficients, from a table of time series."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import run_script, save_figure

import gms_hpc

WAVELET = "db8"
LEVEL = 4


def compute_wavelet_correlations(series: Path) -> np.ndarray:
    """Return the pairwise correlations of the detail coefficients of `series`, without boundary effects."""
    try:
        import pywt
    except ImportError:
        raise gms_hpc.GmsError("this needs PyWavelets: pip install '.[wavelets]'") from None
    table = gms_hpc.read_table(series)
    columns = gms_hpc.select(table, "pearson").names  # Validates the table, and omits row labels.
    approximation = table[columns].to_numpy(float)
    wavelet = pywt.Wavelet(WAVELET)
    for _ in range(LEVEL):
        interior = slice(wavelet.dec_len // 2 - 1, len(approximation) // 2)
        if interior.stop - interior.start < 4:
            raise gms_hpc.InputError(f"{series} has too few rows for level {LEVEL} of the {WAVELET} wavelet.")
        approximation, detail = (
            coefficients[interior] for coefficients in pywt.dwt(approximation, wavelet, "zero", axis=0)
        )
    return np.corrcoef(detail.T)[np.triu_indices(len(columns), 1)]


def main(series: Path, output_directory: Path) -> None:
    """Plot the histogram of the wavelet correlations of `series`."""
    values = compute_wavelet_correlations(series)
    figure, panel = plt.subplots(figsize=(7, 4))
    panel.hist(values, np.linspace(-1, 1, 51), density=True)
    summary = f"mean {values.mean():.3f}, s.d. {values.std():.3f}, {(values > 0).mean():.0%} positive"
    panel.set(xlabel=f"correlation at level {LEVEL}", ylabel="probability density", title=f"{series.name}: {summary}")
    save_figure(figure, output_directory / "figure3_wavelet_correlations.png")


if __name__ == "__main__":
    run_script(main, "series")
