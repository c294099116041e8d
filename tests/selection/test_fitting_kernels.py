"""The kernels behind imputation, paired groups and the row factor, against NumPy and closed forms."""

import numpy as np
import pytest

from gms_hpc.selection.pairing import estimate_pairing
from gms_hpc.selection.preprocessing.imputation.parameter_sampler import draw_parameters
from gms_hpc.selection.row_factor import _fit_rank_one


def test_drawn_parameters_have_the_moments_of_the_normal_wishart_posterior():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((24, 3)) @ np.triu(np.ones((3, 3)))
    clusters, weights = np.repeat([0, 1], [8, 16]), rng.uniform(0.5, 2, 24)
    means = np.array([np.average(rows[clusters == k], 0, weights[clusters == k]) for k in (0, 1)])
    deviations = rows - means[clusters]
    scatter = deviations.T * weights @ deviations + np.eye(3)
    dof = 24 - 2 + 1
    precisions, first_means = [], []
    for _ in range(4000):
        residuals = rows.copy()
        root = draw_parameters(residuals, weights, clusters, np.ones((2, 3), bool), rng)
        precisions.append(root @ root.T)
        first_means.append(rows[0] - residuals[0])
    np.testing.assert_allclose(np.mean(precisions, axis=0) @ scatter / dof, np.eye(3), atol=0.03)
    np.testing.assert_allclose(np.mean(first_means, axis=0), means[0], atol=0.04)
    expected_covariance = scatter / (dof - 3 - 1) / weights[:8].sum()
    np.testing.assert_allclose(np.cov(np.transpose(first_means)), expected_covariance, rtol=0.1)


def test_the_pairing_is_the_correlation_of_the_subjects_summed_influences():
    rng = np.random.default_rng(1)
    # The subjects have any number of rows in each group, in any order.
    subjects = [rng.integers(0, 20, 50), rng.integers(3, 25, 61)]
    residuals = [rng.standard_normal((7, len(indices))) for indices in subjects]
    expected = []
    for i, j in zip(*np.triu_indices(7, 1), strict=True):
        sums = []
        for columns, indices in zip(residuals, subjects, strict=True):
            x, y = ((column - column.mean()) / column.std() for column in columns[[i, j]])
            sums.append(np.bincount(indices, x * y - np.mean(x * y) * (x * x + y * y) / 2, 25))
        expected.append(sums[0] @ sums[1] / np.linalg.norm(sums[0]) / np.linalg.norm(sums[1]))
    np.testing.assert_allclose(estimate_pairing(residuals, subjects, 7).correlations, expected, atol=1e-12)


@pytest.mark.parametrize("variable_count", [7, 18])
def test_the_rank_one_fit_ignores_an_edge(variable_count):
    loadings = np.random.default_rng(2).uniform(0.2, 0.4, (3, variable_count))
    i, j = np.triu_indices(variable_count, 1)
    expected = loadings[:, i] * loadings[:, j]
    values = expected + 0.5 * (np.arange(len(i)) == 4)
    np.testing.assert_allclose(_fit_rank_one(values, np.full(values.shape, 0.03), variable_count), expected, atol=1e-5)
