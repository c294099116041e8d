"""Some replicates of a task in, their sums out: a pure function of the study and of their indices."""

from functools import lru_cache

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.jit import get_time_excluding_compilation
from gms_hpc.core.task_context import ModelPosition, get_task_context
from gms_hpc.errors import Infeasible
from gms_hpc.models.base import Model
from gms_hpc.models.distributions.sampling import StreamFactory
from gms_hpc.models.sampler import ModelSampler, Point
from gms_hpc.numerics.compensated_sums import FIELD_COUNT
from gms_hpc.simulation.execution_plan import ExecutionPlan
from gms_hpc.simulation.failure_log import FailureLog, ReplayCommands
from gms_hpc.simulation.model_statistics import build_model_row
from gms_hpc.simulation.scorer import Scorer
from gms_hpc.simulation.task_arrays import TaskAssembler
from gms_hpc.storage.range_sums import RangeSums, Segment
from gms_hpc.study.grid import Grid
from gms_hpc.study.random_streams import RandomStreams

_MAX_CACHED_SCORERS = 64


class Simulator:
    """Computes the tasks of `grid`, whole or in segments.

    `failure_log` receives the first failure of each kind. With `is_preflight`, plug-ins' results are checked more
    closely.
    """

    def __init__(self, grid: Grid, failure_log: FailureLog | None = None, is_preflight: bool = False) -> None:
        self.grid = grid
        self.study = grid.study
        self.failure_log = failure_log or FailureLog(ReplayCommands(grid.study))
        self.model_sampler = ModelSampler(RandomStreams(grid.study.seed))
        self.assembler = TaskAssembler(grid)
        self._is_preflight = is_preflight
        self._get_cached_scorer = lru_cache(_MAX_CACHED_SCORERS)(self._build_scorer)
        # Consecutive segments are mostly of one matrix.
        self._last_position: ModelPosition | None = None
        self._last_draw: tuple[Model, StreamFactory] | None = None
        # Once glibc has freed a block this large, it stops returning each batch's memory to the system and
        # faulting it in again (see M_MMAP_THRESHOLD in mallopt(3)).
        np.empty(30 * 2**20, np.uint8)

    def run_task(self, task: int) -> dict[str, Floats]:
        """Compute all of `task` at once, and return its arrays (matrix, ...) for the result file."""
        sums = self.assembler.create_sums()
        for segment in sums.list_missing(range(self.study.matrices_per_graph * self.study.samples_per_matrix)):
            sums.add(self.run_segment(task, segment))
        return self.assembler.build_arrays(task, sums)

    def run_segment(self, task: int, segment: Segment) -> RangeSums:
        """Draw the matrix and the samples of `segment` in `task`, and return the sums of the entries that it lacks."""
        model_index, point_index = divmod(task, len(self.grid.points))
        draw = self._draw_model(ModelPosition(point_index, model_index, segment.matrix_index))
        sums: Floats = np.zeros((0, 0, FIELD_COUNT))
        if self.study.sample_size:
            scorer = self.get_scorer(self.grid.points[point_index], segment.known_mask)
            sums = scorer.score_model(*draw, segment.replicates) if draw else scorer.get_empty_sums()
        entry_mask = ~segment.known_mask
        result = RangeSums(
            task, segment.matrix_index, segment.replicates, entry_mask, sums, build_model_row(draw and draw[0])
        )
        # A fit gives all its metrics, though some may be known.
        return result.restrict(entry_mask) if segment.known_mask.any() else result

    def get_scorer(self, point: Point, known_mask: Bools) -> Scorer:
        """Return the scorer that fits what `known_mask` (cell, metric) lacks at `point`."""
        return self._get_cached_scorer(
            self.grid.get_cell_mask(point).tobytes(), point.variable_count, known_mask.tobytes()
        )

    def _build_scorer(self, defined_bytes: bytes, _variable_count: int, known_bytes: bytes) -> Scorer:
        """The masks are bytes, to be hashable. A scorer keeps critical values, which depend on the variable count."""
        reuse = self.assembler.reuse
        assert reuse
        missing_mask = reuse.get_missing_mask(np.frombuffer(known_bytes, bool).reshape(self.assembler.empty_mask.shape))
        requested_mask = missing_mask & np.frombuffer(defined_bytes, bool).reshape(missing_mask.shape)
        plan = ExecutionPlan(self.study, reuse.original_indices, requested_mask)
        return Scorer(plan, self.failure_log, self._is_preflight)

    def _draw_model(self, position: ModelPosition) -> tuple[Model, StreamFactory] | None:
        """Return the model at `position` with the streams of its samples, or None if it is infeasible."""
        context = get_task_context()
        context.set_position(cell={}, replicates=(0,), model=position)
        if position != self._last_position:
            point, start_time = self.grid.points[position.point_index], get_time_excluding_compilation()
            try:
                self._last_draw = self.model_sampler.draw_model(point, position.model_index, position.matrix_index)
            except Infeasible as reason:
                self._last_draw = None
                self.failure_log.record_infeasible(point, reason)
            self._last_position = position
            context.setup_seconds += get_time_excluding_compilation() - start_time
        return self._last_draw
