"""The correlation between two groups' estimates, where the same subjects are in both."""

from typing import Any, NamedTuple

import numpy as np

from gms_hpc.core.arrays import Floats, Ints, count_pairs, get_pair_indices
from gms_hpc.core.jit import kernel
from gms_hpc.selection.samples import compute_gram, standardize_columns

# An influence is about a product of two normal variables, whose kurtosis of 9 gives m squares m/4 degrees of freedom.
_SUBJECTS_PER_DOF = 4


class Pairing(NamedTuple):
    """An estimate for one sample, or for a batch with a leading axis."""

    # (pair,): the correlation between the two groups' estimates of each pair.
    correlations: Floats
    # (1,): its degrees of freedom.
    dof: Floats


def estimate_pairing(residuals: list[Any], subjects: list[Any], variable_count: int) -> Pairing:
    """Correlate the subjects' influences on each pair's value in the first group with those in the second.

    `residuals` holds each group's `Evidence.get_residuals`, and `subjects` the subject of each of its rows. If one is
    None, the groups count as independent, which is conservative unless their estimates correlate negatively.
    """
    if any(array is None for array in (*residuals, *subjects)):
        return Pairing(np.zeros(count_pairs(variable_count)), np.array([np.inf]))
    subject_count = 1 + max(indices.max() for indices in subjects)
    columns = [standardize_columns(group_residuals) for group_residuals in residuals]
    correlations = np.array([compute_gram(group_columns) / group_columns.shape[1] for group_columns in columns])
    groups = np.repeat([0, 1], [len(indices) for indices in subjects])
    # A visit is the rows of one subject in one group.
    visits = 2 * np.concatenate(subjects) + groups
    order = np.argsort(visits, kind="stable")
    visit_starts = np.searchsorted(visits[order], np.arange(2 * subject_count + 1))
    rows = np.hstack(columns).T.take(order, axis=0)
    moments = _sum_influence_products(rows, visit_starts, correlations / 2)
    first_squares, second_squares, products = moments[:, *get_pair_indices(variable_count)]
    pair_correlations = products / np.maximum(np.sqrt(first_squares * second_squares), 1e-300)
    dof = max(min(len(np.unique(indices)) for indices in subjects) / _SUBJECTS_PER_DOF, 1)
    return Pairing(np.nan_to_num(pair_correlations), np.array([dof]))


@kernel("f8[:, :, ::1](f8[:, ::1], i8[::1], f8[:, :, ::1])", interruptible_size=1_000_000)
def _sum_influence_products(rows: Floats, visit_starts: Ints, half_correlations: Floats) -> Floats:
    """Sum over the subjects the square of their influence in each group, and the product of the two.

    A row's influence on the correlation r of a pair is xy − r(x² + y²)/2. `rows` (row, variable) are sorted by subject
    and then by group, and `half_correlations` holds each group's r/2. The result is three upper triangles.
    """
    variable_count = rows.shape[1]
    stop = np.uint64(variable_count)
    moments = np.zeros((3, variable_count, variable_count))
    influences = np.zeros((2, variable_count))
    for i in range(variable_count):
        start = np.uint64(i + 1)
        for subject in range(len(visit_starts) // 2):
            for group in range(2):
                for t in range(visit_starts[2 * subject + group], visit_starts[2 * subject + group + 1]):
                    x = rows[t, i]
                    for j in range(start, stop):
                        y = rows[t, j]
                        influences[group, j] += x * y - half_correlations[group, i, j] * (x * x + y * y)
            for j in range(start, stop):
                first, second = influences[0, j], influences[1, j]
                moments[0, i, j] += first * first
                moments[1, i, j] += second * second
                moments[2, i, j] += first * second
                influences[0, j] = influences[1, j] = 0.0
    return moments
