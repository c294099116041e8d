"""How well a method ranks the edges above the other pairs."""

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.core.jit import kernel
from gms_hpc.metrics.base import Comparison, Metric


class AreaUnderRoc(Metric):
    """The probability that an edge is ranked above a non-edge."""

    name = "AUC"
    title = "Area under the ROC curve, AUC"
    better = "higher"
    sort_order = 10
    needs = frozenset({"scores"})

    def compute_values(self, comparison: Comparison) -> Floats | float:
        if comparison.scores is None:
            return np.nan
        return compute_ranking_areas(comparison.scores, comparison.truth.edge_mask)[0]


class AveragePrecision(Metric):
    """The area under the ranking's precision–recall curve. A lasso ranks by its whole path, a plug-in by one fit."""

    name = "AP"
    title = "Average precision, AP"
    better = "higher"
    sort_order = 11
    needs = frozenset({"scores"})

    def compute_values(self, comparison: Comparison) -> Floats | float:
        if comparison.scores is None:
            return np.nan
        return compute_ranking_areas(comparison.scores, comparison.truth.edge_mask)[1]


def compute_ranking_areas(scores: Floats, edge_mask: Bools) -> Floats:
    """Return the AUC and the average precision, (2, ...), of `scores` (..., pair) for the true `edge_mask`.

    Both are NaN for a ranking that has a NaN score.
    """
    flat_scores = np.ascontiguousarray(scores.reshape(-1, len(edge_mask)), float)
    areas = _integrate_curves(flat_scores, np.argsort(-flat_scores), edge_mask)
    areas[:, np.isnan(flat_scores).any(axis=1)] = np.nan
    return areas.reshape(2, *scores.shape[:-1])


@kernel("f8[:, ::1](f8[:, ::1], i8[:, ::1], b1[::1])")
def _integrate_curves(scores: Floats, orders: Ints, edge_mask: Bools) -> Floats:
    """Return both areas of each row of `scores`, which `orders` sorts downwards. Ties count as in scikit-learn."""
    pair_count, edge_count = len(edge_mask), float(edge_mask.sum())
    areas = np.zeros((2, len(scores)))
    for row, order in enumerate(orders):
        # The pairs from `start` to `end` have equal scores, and enter the curves together.
        tp = previous_tp = start = 0
        for end in range(1, pair_count + 1):
            tp += edge_mask[order[end - 1]]
            if end == pair_count or scores[row, order[end]] != scores[row, order[start]]:
                new_fp = end - start - tp + previous_tp
                areas[0, row] += new_fp * (tp + previous_tp) / 2
                areas[1, row] += (tp - previous_tp) * tp / end
                start, previous_tp = end, tp
        areas[0, row] /= edge_count * (pair_count - edge_count)
        areas[1, row] /= edge_count
    return areas
