"""Every reader of a named matrix matches its rows to its columns by name."""

import numpy as np
import pandas as pd
import pytest
from support import CASES

import gms_hpc

CORRELATIONS = pd.read_csv(CASES / "correlation_matrix/data.csv", index_col=0)
REVERSED_PATH = CASES / "named_matrices/rows_reversed.csv"


def test_the_matrix_generator_matches_rows_by_name():
    model = gms_hpc.generate(generator={"name": "matrix", "file": REVERSED_PATH})
    assert model.nodes == [*"abcd"]
    upper_triangle = np.diag([0.4, 0, 0.15], 1)
    np.testing.assert_allclose(model.matrix, np.eye(4) - upper_triangle - upper_triangle.T)


def test_the_correlation_generator_matches_rows_by_name(tmp_path):
    CORRELATIONS[::-1].to_csv(tmp_path / "m.csv")
    model = gms_hpc.generate(generator={"name": "correlation", "file": tmp_path / "m.csv"}, network="pearson")
    np.testing.assert_allclose(model.matrix, CORRELATIONS)


def test_power_matches_the_rows_of_a_dataframe_by_name():
    frame = pd.read_csv(REVERSED_PATH, index_col=0)
    expected, actual = (gms_hpc.power(model=model, sample_size=[90]).curve for model in (frame.sort_index(), frame))
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("dropped", [[], ["v2"]])
def test_select_matches_rows_by_name(tmp_path, dropped):
    expected = gms_hpc.select(CORRELATIONS.drop(index=dropped, columns=dropped), observations=200).edges
    CORRELATIONS[::-1].to_csv(tmp_path / "m.csv")
    for data in (tmp_path / "m.csv", CORRELATIONS[::-1]):
        pd.testing.assert_frame_equal(gms_hpc.select(data, observations=200, drop=dropped).edges, expected)
        with pytest.raises(gms_hpc.InputError, match="this is a correlation or covariance matrix"):
            gms_hpc.select(data)


def test_reordered_rows_with_an_unmatched_name_are_rejected():
    with pytest.raises(gms_hpc.InputError, match="the row 'other' has no column"):
        gms_hpc.select(CORRELATIONS[::-1].rename(index={"v3": "other"}), observations=200)
