"""Estimating what a study will cost, by timing a few of its tasks."""

import resource
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gms_hpc.core.arrays import Ints
from gms_hpc.core.jit import get_time_excluding_compilation
from gms_hpc.models.distributions.sampling import get_block_size
from gms_hpc.parallel.cost_model import CostModel
from gms_hpc.simulation.simulator import Simulator
from gms_hpc.storage.header import BLOCK_BYTES, Header
from gms_hpc.study.grid import Grid
from gms_hpc.study.schema import Study
from gms_hpc.workflows.header_builder import build_header
from gms_hpc.workflows.precision_pilot import PointTimings, PrecisionCosts, run_pilot

# The time budget of the timings, and again of the precision pilot.
_TRIAL_SECONDS = 3.0
_TIMED_DENSITY_COUNT = 3
# A task's rows exist this many times in memory while they are written, and so do a block's while it is verified.
_ROW_COPY_COUNT = 4


@dataclass
class CostEstimate:
    """The predicted cost of a study. `rank_bytes` is the peak memory of one rank."""

    task_count: int
    # The number of samples, or of matrices in a study without samples. Further ranks would be idle.
    max_rank_count: int
    core_seconds: float
    wall_seconds: float
    # The time for one matrix and one of its samples at the most expensive point, which no rank count reduces.
    min_wall_seconds: float
    rank_bytes: int
    file_bytes: int
    # None if the study has no samples, or if they are too slow for a pilot.
    precision: PrecisionCosts | None


def estimate_cost(grid: Grid, rank_count: int) -> CostEstimate:
    """Time some points of `grid` with few replicates, and extrapolate to the whole study on `rank_count` ranks."""
    study = grid.study
    point_groups = _group_points_across_densities(grid)
    point_indices, weights = _choose_representative_points(point_groups)
    timer = _TaskTimer(grid, _TRIAL_SECONDS / (len(point_groups) * _TIMED_DENSITY_COUNT))
    fixed_seconds, replicate_seconds = np.array([timer.measure_costs(index) for index in point_indices]).T
    timings = PointTimings(point_indices, weights, fixed_seconds, replicate_seconds)
    precision = run_pilot(grid, timings, _TRIAL_SECONDS) if study.sample_size else None

    model_counts = np.full(len(point_indices), study.models)
    if precision and study.standard_error:
        model_counts = np.minimum(precision.estimate_model_counts(study.standard_error, study.replicates), study.models)
    task_counts = weights * model_counts
    task_count = int(task_counts.sum())
    costs = _build_cost_model(study, timings)
    max_rank_count = task_count * costs.samples_per_task
    header = build_header(grid, {}, Path()).replace_model_counts(grid.defined_mask * model_counts.max())
    return CostEstimate(
        task_count=task_count,
        max_rank_count=max_rank_count,
        core_seconds=costs.estimate_wall_seconds(task_counts, 1),
        wall_seconds=costs.estimate_wall_seconds(task_counts, min(rank_count, max_rank_count)),
        min_wall_seconds=float(costs.estimate_step_seconds().max()),
        rank_bytes=_estimate_rank_bytes(study, header, timer.max_replicate_count),
        file_bytes=header.file_bytes,
        precision=precision,
    )


def _build_cost_model(study: Study, timings: PointTimings) -> CostModel:
    """Return the scheduler's cost model for `study`, with one point for each point of `timings`."""
    point_count = len(timings.point_indices)
    costs = CostModel(point_count, study.matrices_per_graph, study.samples_per_matrix)
    # Each timing covers all the matrices of a task, with one sample of each.
    counts = np.full(point_count, float(study.matrices_per_graph))
    columns = [np.arange(point_count), counts, timings.replicate_seconds, counts, timings.fixed_seconds]
    costs.add_timings(np.column_stack(columns))
    return costs


def _group_points_across_densities(grid: Grid) -> list[list[int]]:
    """Return the indices of the defined points of `grid`, grouped by variable count, graph family and generator."""
    groups = defaultdict(list)
    for index in np.flatnonzero(grid.defined_mask).tolist():
        point = grid.points[index]
        groups[point.variable_count, point.graph.label, point.generator.label].append(index)
    return list(groups.values())


def _choose_representative_points(point_groups: list[list[int]]) -> tuple[list[int], Ints]:
    """Split each of the `point_groups` into a few parts. Return the middle point of each part, and its length."""
    parts = []
    for group in point_groups:
        parts += np.array_split(group, min(_TIMED_DENSITY_COUNT, len(group)))
    return [int(part[len(part) // 2]) for part in parts], np.array([len(part) for part in parts])


def _estimate_rank_bytes(study: Study, header: Header, timed_replicate_count: int) -> int:
    """Return this process's peak memory, plus what `study` needs beyond a timing of `timed_replicate_count`."""
    measured_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    variable_count = max(study.axes["variables"])
    # The timing may have stopped short of a whole block of replicates.
    untimed_replicate_count = max(min(get_block_size(variable_count), study.replicates) - timed_replicate_count, 0)
    sample_bytes = 8 * variable_count * max(study.sample_size, default=0)
    block_bytes = min(max(header.task_bytes, BLOCK_BYTES), header.file_bytes)
    return measured_bytes + untimed_replicate_count * sample_bytes + _ROW_COPY_COUNT * block_bytes


class _TaskTimer:
    """Times the points of `grid`, spending about `budget_seconds` on each."""

    def __init__(self, grid: Grid, budget_seconds: float) -> None:
        self._grid = grid
        self._budget_seconds = budget_seconds
        self._simulators_by_replicate_count: dict[int, Simulator] = {}

    @property
    def max_replicate_count(self) -> int:
        """The largest replicate count that has been timed."""
        return max(self._simulators_by_replicate_count)

    def measure_costs(self, point_index: int) -> tuple[float, float]:
        """Return the seconds that a task at `point_index` takes before its first sample, and for each replicate."""
        study = self._grid.study
        fixed_seconds = self._time_task(point_index, 0)
        replicate_seconds = 0.0
        if study.sample_size:
            max_replicate_count = max(study.replicates, 10)
            replicate_count = 1
            task_seconds = one_replicate_task_seconds = self._time_task(point_index, 1)
            replicate_seconds = max(one_replicate_task_seconds - fixed_seconds, 0)
            while replicate_count < max_replicate_count and task_seconds < self._budget_seconds / 4:
                replicate_count = min(10 * replicate_count, max_replicate_count)
                task_seconds = self._time_task(point_index, replicate_count)
                replicate_seconds = max(task_seconds - one_replicate_task_seconds, 0) / (replicate_count - 1)
            fixed_seconds = max(one_replicate_task_seconds - replicate_seconds, fixed_seconds)
        return fixed_seconds * study.matrices_per_graph, replicate_seconds * study.matrices_per_graph

    def _time_task(self, point_index: int, replicate_count: int) -> float:
        """Return the mean seconds of a task with one matrix. With a `replicate_count` of 0, it only draws the model."""
        simulator = self._get_simulator(replicate_count)
        simulator.run_task(point_index)  # Compiles the kernels, and fills the tables of critical values.
        start_time = get_time_excluding_compilation()
        model_count = 0
        while not model_count or get_time_excluding_compilation() - start_time < self._budget_seconds / 8:
            simulator.run_task(model_count * len(self._grid.points) + point_index)
            model_count += 1
        return (get_time_excluding_compilation() - start_time) / model_count

    def _get_simulator(self, replicate_count: int) -> Simulator:
        if replicate_count not in self._simulators_by_replicate_count:
            study = self._grid.study
            sample_sizes = study.sample_size if replicate_count else ()
            study = replace(study, matrices_per_graph=1, replicates=replicate_count, sample_size=sample_sizes)
            self._simulators_by_replicate_count[replicate_count] = Simulator(Grid(study))
        return self._simulators_by_replicate_count[replicate_count]
