import numpy as np


def threshold_partial(sample: np.ndarray, cutoff: float = 0.2) -> np.ndarray:
    precision = np.linalg.inv(np.cov(sample.T))
    scale = np.sqrt(np.diag(precision))
    partial = np.triu(-precision / np.outer(scale, scale), 1)
    return np.where(abs(partial + partial.T) > cutoff, partial + partial.T, 0)


def count_edges(result, matrix):
    return np.count_nonzero(np.triu(result["edges"], 1))


def count_nonempty_selection(result, matrix):
    return np.count_nonzero(np.triu(result["edges"], 1)) or np.nan


def count_with_offset(result, matrix):
    return 1e9 + result["edges"].sum()


def draw_gaussian(covariance, n, rng):
    return rng.standard_normal((n, len(covariance))) @ np.linalg.cholesky(covariance).T
