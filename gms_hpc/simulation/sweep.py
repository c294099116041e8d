"""The ranking that the values of a sweep give the pairs together."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.selection.result import Result


class SweepRanking:
    """Ranks a pair by how many of a sweep's values select it, and then by the sum of their own scores."""

    def __init__(self) -> None:
        self._results: list[Result] = []

    def join(self, result: Result) -> Result:
        """Add `result` to the sweep, and return a copy with the sweep's scores, which are computed on first use."""
        self._results.append(result)
        return replace(result, scores=lambda: self.scores)

    @cached_property
    def scores(self) -> Floats:
        from scipy.stats import rankdata

        shape = self._results[0].edges.shape
        vote_counts = score_sums = np.zeros(shape)
        for result in self._results:
            is_valid = ~result.get_failure_mask()[:, :, None]
            vote_counts = vote_counts + (result.edges & is_valid)
            score_sums = score_sums + np.nan_to_num(result.scores() if result.scores else 0) * is_valid
        return vote_counts * shape[-1] + rankdata(score_sums, axis=-1)
