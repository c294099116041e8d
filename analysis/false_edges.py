"""How many edges does the default method select in a real table, and in surrogates that have no true edge?

python analysis/false_edges.py TABLE...
"""

import sys

import numpy as np

import gms_hpc

SURROGATE_COUNT = 100


def permute_columns(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `table` with each column permuted independently."""
    return rng.permuted(table, axis=0)


def randomize_phases(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `table` with random Fourier phases. Each column keeps its spectrum, and so its autocorrelation."""
    spectra = np.fft.rfft(table, axis=0)
    return np.fft.irfft(spectra * np.exp(2j * np.pi * rng.random(spectra.shape)), len(table), axis=0)


def count_selected_edges(table: np.ndarray) -> int:
    """Return how many edges the default method selects in `table`."""
    return int(gms_hpc.select(table).edges["selected"].sum())


def main(paths: list[str]) -> None:
    """Print the number of selected edges in each of the tables at `paths`, and in its surrogates."""
    for path in paths:
        table = gms_hpc.read_table(path).to_numpy(float)
        rng = np.random.default_rng(0)
        print(f"{path}: {count_selected_edges(table)} edges")
        for label, draw_surrogate in {"permuted": permute_columns, "with_random_phases": randomize_phases}.items():
            counts = [count_selected_edges(draw_surrogate(table, rng)) for _ in range(SURROGATE_COUNT)]
            print(f"  {label}: {np.mean(counts):.2f} on average, and at most {max(counts)}")


if __name__ == "__main__":
    main(sys.argv[1:])
