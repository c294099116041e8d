"""An estimator of our own, for jobs/rivals.yaml."""

import numpy as np


def thresholded(sample: np.ndarray, cut: float, shrinkage: float = 0.3) -> np.ndarray:
    """Invert a shrunken correlation matrix, and keep the entries that stand out from the rest."""
    size, scale = sample.shape[1], sample.std(axis=0)
    precision = np.linalg.inv((1 - shrinkage) * np.corrcoef(sample.T) + shrinkage * np.eye(size))
    precision = (precision + precision.T) / 2
    partial = np.abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    noise = np.median(partial) / 0.6745
    return np.where(partial > min(cut * noise, 0.99), precision, 0) / np.outer(scale, scale)
