"""What the work at each point costs. The scheduler, the time remaining and `plan` all use these estimates."""

from typing import NamedTuple, Self

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.study.grid import Grid

# A rank's first timing includes its imports, so any later one outweighs it.
WARM_UP_WEIGHT = 1e-6


class Timing(NamedTuple):
    """A measurement of some work on one task. Timings travel as the rows of one array, which is quick to unpickle."""

    point_index: int
    # The samples that were scored, and the time for them. A sample of which only some fits ran counts in part.
    sample_count: float
    sample_seconds: float
    # The matrices that were drawn, and the time for them. Every rank that shares a matrix draws it.
    matrix_count: float
    matrix_seconds: float


class CostModel:
    """The mean seconds for a sample and for a matrix at each of `point_count` points.

    A task has `matrix_count` matrices, each with `replicate_count` samples.
    """

    def __init__(self, point_count: int, matrix_count: int, replicate_count: int) -> None:
        self.point_count = point_count
        self.matrix_count = matrix_count
        self.replicate_count = replicate_count
        self.samples_per_task = matrix_count * replicate_count
        # The totals of the last four fields of `Timing`.
        self._totals = np.zeros((4, point_count))

    @classmethod
    def from_grid(cls, grid: Grid) -> Self:
        """Return the model for the points of `grid`, with no timings."""
        return cls(len(grid.points), grid.study.matrices_per_graph, grid.study.samples_per_matrix)

    @property
    def measured_mask(self) -> Bools:
        """The points that have a timing."""
        return self._totals[0] > 0

    def add_timings(self, timings: Floats) -> None:
        """Include `timings`, of which each row is a `Timing`, in the estimates."""
        point_indices = timings[:, 0].astype(np.int64)
        for totals, values in zip(self._totals, timings.T[1:], strict=True):
            totals += np.bincount(point_indices, values, self.point_count)

    def estimate_sample_seconds(self) -> Floats:
        """Return the seconds for one sample at each point, without drawing its matrix."""
        return _divide_or_average(self._totals[1], self._totals[0])

    def estimate_matrix_seconds(self) -> Floats:
        """Return the seconds for drawing one matrix at each point."""
        return _divide_or_average(self._totals[3], self._totals[2])

    def estimate_step_seconds(self) -> Floats:
        """Return the seconds for one matrix and one of its samples at each point, which no rank count reduces."""
        return self.estimate_matrix_seconds() + self.estimate_sample_seconds()

    def estimate_task_seconds(self) -> Floats:
        """Return the seconds for a whole task at each point."""
        matrix_seconds = self.estimate_matrix_seconds() + self.replicate_count * self.estimate_sample_seconds()
        return self.matrix_count * matrix_seconds

    def estimate_wall_seconds(self, task_counts: Floats | Ints, rank_count: int) -> float:
        """Return how long `rank_count` ranks take for `task_counts` tasks at each point, which may be fractional."""
        core_seconds = float(task_counts @ self.estimate_task_seconds())
        longest_step_seconds = float(self.estimate_step_seconds()[task_counts > 0].max(initial=0))
        return max(core_seconds / rank_count, longest_step_seconds)


def _divide_or_average(seconds: Floats, counts: Floats) -> Floats:
    """Return `seconds` over `counts`. A point with no count gets the mean of the others, or else zero."""
    is_measured = counts > 0
    means = seconds / np.where(is_measured, counts, 1)
    return np.where(is_measured, means, means[is_measured].mean() if is_measured.any() else 0.0)
