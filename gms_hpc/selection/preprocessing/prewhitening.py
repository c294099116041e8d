"""Prewhitening: the removal of each column's autocorrelation by a fitted autoregression."""

from typing import ClassVar

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.selection.preprocessing.base import Transform
from gms_hpc.selection.samples import Samples, center_columns, standardize_columns
from gms_hpc.tabular.dataset import Design

# A year of monthly values.
_MAX_ORDER = 12
_MIN_ROWS_PER_LAG = 10


class Prewhiten(Transform):
    """What is new in each row: the innovations of each column's own autoregression."""

    name: ClassVar[str] = "prewhiten"
    is_fitted: ClassVar[bool] = True

    def apply(self, samples: Samples) -> Samples:
        design = samples.design
        innovations = prewhiten_rows(samples.rows, design.breaks)
        if design.breaks is not None:
            design = design.take_rows(np.append(False, ~design.breaks[1:]))
        return samples.replace_rows(innovations, Design(design.clusters), is_prewhitened=True)


def prewhiten_rows(rows: Floats, breaks: Bools | None = None) -> Floats:
    """Return the centered innovations of each column's autoregression in `rows`, (replicate, variable, observation).

    The first rows are predicted at a lower order, so none is lost. If there is a mask `breaks` of the rows that follow
    a dropped row, all rows without a predecessor are left out.
    """
    innovations, _ = fit_burg_lattice(rows, breaks)
    if breaks is not None:
        innovations = innovations.compress(count_predecessors(breaks) > 0, axis=2)
    return center_columns(innovations)


def count_predecessors(breaks: Bools) -> Ints:
    """Return each row's distance from the latest row in the mask `breaks`, or else from the first row."""
    indices = np.arange(len(breaks))
    return indices - np.maximum.accumulate(np.where(breaks, indices, 0))


def fit_burg_lattice(rows: Floats, breaks: Bools | None) -> tuple[Floats, list[Floats]]:
    """Fit an autoregression to each column of `rows` by Burg's method. No lag crosses a row in the mask `breaks`.

    Return the innovations, shaped like `rows`, and each lag's partial autocorrelations, (replicate, variable).
    A partial autocorrelation that would increase the BIC is set to zero.
    """
    sample_size = rows.shape[2]
    predecessor_counts = np.arange(sample_size) if breaks is None else count_predecessors(breaks)
    forward_errors = standardize_columns(rows)
    backward_errors = forward_errors.copy()
    partial_autocorrelations = []
    later: slice | Ints
    earlier: slice | Ints
    for lag in range(1, min(_MAX_ORDER, sample_size // _MIN_ROWS_PER_LAG) + 1):
        predictable_indices = np.flatnonzero(predecessor_counts >= lag)
        if len(predictable_indices) < _MIN_ROWS_PER_LAG - 1:
            break
        if breaks is None:
            later, earlier = slice(lag, None), slice(None, -lag)
        else:
            later, earlier = predictable_indices, predictable_indices - lag
            # Without centering, the rows with many predecessors would lose a drift that the others keep.
            forward_errors -= forward_errors[:, :, later].mean(axis=2, keepdims=True)
            backward_errors -= backward_errors[:, :, earlier].mean(axis=2, keepdims=True)
        forward = forward_errors[:, :, later]
        backward = backward_errors[:, :, earlier]
        sum_of_squares = np.vecdot(forward, forward) + np.vecdot(backward, backward)
        reflection = (2 * np.vecdot(forward, backward) / np.maximum(sum_of_squares, 1e-300))[:, :, None]
        reflection *= (len(predictable_indices) + lag) * reflection**2 > np.log(sample_size)
        # `forward` and `backward` may be views, so both updates are computed before either is stored.
        next_forward = forward - reflection * backward
        next_backward = backward - reflection * forward
        forward_errors[:, :, later] = next_forward
        backward_errors[:, :, earlier] = next_backward
        forward_errors[:, :, predecessor_counts < lag] *= np.sqrt(np.maximum(1 - reflection**2, 0))
        partial_autocorrelations.append(reflection[:, :, 0])
    return forward_errors, partial_autocorrelations
