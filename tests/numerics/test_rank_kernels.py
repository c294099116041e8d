"""Sort orders and rank statistics, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from gms_hpc.numerics.ranks import compute_asymmetry_scores, compute_normal_scores
from gms_hpc.numerics.sorting import argsort_columns


@pytest.mark.parametrize("sample_size", [1, 2, 255, 256, 300, 4096, 4097])
def test_argsort_columns_matches_numpy_on_edge_cases(sample_size):
    noise = np.random.default_rng(sample_size).standard_normal((8, sample_size))
    columns = {
        "gaussian": noise[0],
        "outlier": np.r_[1e12, noise[1, 1:]],
        "large offset": 1e9 + noise[2],
        "ties": noise[3].round(),
        "float32 underflow": 1e-60 * noise[4],
        "float32 overflow": 1e60 * noise[5],
        "near ties": noise[6].round() + 1e-12 * noise[7],
        "constant": np.zeros(sample_size),
    }
    rows = np.array([list(columns.values())])
    orders = argsort_columns(rows)
    np.testing.assert_array_equal(np.take_along_axis(rows, orders.astype(int), 2), np.sort(rows))
    np.testing.assert_array_equal(np.sort(orders), np.broadcast_to(np.arange(sample_size), rows.shape))


def test_normal_and_asymmetry_scores_match_scipy_midranks():
    data = np.random.default_rng(0).poisson([1, 3, 1000], (101, 3)) * 0.1
    rows = data.T[None]
    np.testing.assert_allclose(compute_normal_scores(rows)[0].T, special.ndtri(stats.rankdata(data, axis=0) / 102))

    deviations = np.round(data - np.median(data, axis=0), 9)
    centered_ranks = stats.rankdata(np.abs(deviations), axis=0) / 102 - 0.5
    expected = (np.sign(deviations) * centered_ranks).sum(axis=0) / np.sqrt(101 / 12)
    np.testing.assert_allclose(compute_asymmetry_scores(rows)[0], expected)
