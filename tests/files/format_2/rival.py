import numpy as np


def ridge(sample):
    precision = np.linalg.inv(np.cov(sample.T) + 0.1 * np.eye(sample.shape[1]))
    return precision * (np.abs(precision + precision.T) > 0.4)
