"""What a standard error would cost, from a pilot that separates the variance between models from that within them."""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.errors import Infeasible
from gms_hpc.numerics.compensated_sums import compute_means
from gms_hpc.numerics.running_moments import RunningMoments
from gms_hpc.simulation.simulator import Simulator
from gms_hpc.storage.stopping_rule import MODEL_COUNT_STEPS, is_precise
from gms_hpc.study.grid import Grid
from gms_hpc.study.schema import Study

CANDIDATE_REPLICATE_COUNTS = (1, 3, 10, 30, 100, 300)
_PILOT_REPLICATE_COUNT = 4
_MIN_PILOT_MODEL_COUNT = 10
_MAX_PILOT_MODEL_COUNT = 300


class PointTimings(NamedTuple):
    """The measured cost of a task at some points of a grid. Each field has one entry for each of those points."""

    point_indices: list[int]
    # The number of the study's points that each represents.
    weights: Ints
    fixed_seconds: Floats
    replicate_seconds: Floats

    def estimate_task_seconds(self, replicate_count: int) -> Floats:
        """Return the seconds that a task with `replicate_count` replicates takes at each point."""
        return self.fixed_seconds + replicate_count * self.replicate_seconds


@dataclass
class PrecisionCosts:
    """Predicts standard errors and their cost. The variances have the shape (timed point, cell × metric)."""

    timings: PointTimings
    between_model_variances: Floats
    # Those of a model's mean with one replicate.
    within_model_variances: Floats
    metric_labels: list[str]

    def find_noisiest_metric(self, replicate_count: int) -> str:
        """Return the label of the metric with the largest variance, when models have `replicate_count` replicates."""
        column = self._compute_variances(replicate_count).max(axis=0).argmax()
        return self.metric_labels[column % len(self.metric_labels)]

    def estimate_max_standard_error(self, model_count: int, replicate_count: int) -> float:
        """Return the largest standard error of any mean over `model_count` models of `replicate_count` replicates."""
        return float(np.sqrt(self._compute_variances(replicate_count).max() / model_count))

    def estimate_model_counts(self, standard_error: float, replicate_count: int) -> Ints:
        """Return for each timed point how many models of `replicate_count` replicates reach `standard_error`."""
        max_variances = self._compute_variances(replicate_count).max(axis=1, keepdims=True)
        is_sufficient = is_precise(max_variances, MODEL_COUNT_STEPS.astype(float), standard_error)
        step_indices = np.where(is_sufficient.any(axis=1), is_sufficient.argmax(axis=1), -1)
        return MODEL_COUNT_STEPS[step_indices]

    def estimate_core_seconds(self, standard_error: float, replicate_count: int) -> float:
        """Return the CPU time in which the whole study reaches `standard_error`, with `replicate_count` replicates."""
        model_counts = self.estimate_model_counts(standard_error, replicate_count)
        return float(self.timings.weights @ (model_counts * self.timings.estimate_task_seconds(replicate_count)))

    def find_cheapest_replicate_count(self, standard_error: float) -> int:
        """Return the candidate replicate count that reaches `standard_error` in the least CPU time."""
        return min(CANDIDATE_REPLICATE_COUNTS, key=lambda count: self.estimate_core_seconds(standard_error, count))

    def _compute_variances(self, replicate_count: int) -> Floats:
        """Return the variances of a model's means over `replicate_count` replicates, with 0 where they are unknown."""
        return np.nan_to_num(self.between_model_variances + self.within_model_variances / replicate_count)


def run_pilot(grid: Grid, timings: PointTimings, budget_seconds: float) -> PrecisionCosts | None:
    """Estimate the variances at the points of `timings`, by scoring models of `grid` twice for `budget_seconds`.

    Return None if even the smallest pilot is too slow, or if no point has two feasible models.
    """
    study = grid.study
    replicate_count = _choose_replicate_count(study, timings, budget_seconds)
    if replicate_count is None:
        return None
    simulator = Simulator(Grid(replace(study, replicates=replicate_count)))
    metrics = study.all_metrics
    metric_indices = [index for index, metric in enumerate(metrics) if "time" not in metric.needs]
    point_seconds = budget_seconds / len(timings.point_indices)
    cell_count = len(simulator.assembler.empty_mask)
    # They stay unknown at an infeasible point, which has no means in a run either.
    shape = len(timings.point_indices), cell_count * len(metric_indices)
    between_variances = np.full(shape, np.nan)
    within_variances = np.full(shape, np.nan)
    for row, point_index in enumerate(timings.point_indices):
        score_pairs = _collect_score_pairs(simulator, point_index, point_seconds)
        if len(score_pairs) >= 2:
            scores = np.array(score_pairs)[..., metric_indices].reshape(len(score_pairs), 2, -1)
            between_variances[row], within_variances[row] = _decompose_variance(scores, simulator.study)
    if np.isnan(within_variances).all():
        return None
    metric_labels = [metrics[index].label for index in metric_indices]
    return PrecisionCosts(timings, between_variances, within_variances, metric_labels)


def _choose_replicate_count(study: Study, timings: PointTimings, budget_seconds: float) -> int | None:
    """Return the replicates in each of a pilot model's two sets of samples, or None if even one is too slow.

    The smallest pilot may exceed `budget_seconds` up to tenfold. It has a single replicate if more would also take
    longer than `study` itself.
    """

    def estimate_pilot_seconds(replicate_count: int) -> float:
        matrix_seconds = timings.estimate_task_seconds(replicate_count).sum() / study.matrices_per_graph
        return float(2 * _MIN_PILOT_MODEL_COUNT * matrix_seconds)

    max_seconds = 10 * budget_seconds
    study_seconds = study.models * timings.weights @ timings.estimate_task_seconds(study.replicates)
    if estimate_pilot_seconds(_PILOT_REPLICATE_COUNT) <= np.clip(study_seconds, budget_seconds, max_seconds):
        return _PILOT_REPLICATE_COUNT
    return 1 if estimate_pilot_seconds(1) <= max_seconds else None


def _collect_score_pairs(simulator: Simulator, point_index: int, budget_seconds: float) -> list[list[Floats]]:
    """Score models at `point_index` for about `budget_seconds`, each on two independent sets of samples."""
    point = simulator.grid.points[point_index]
    study = simulator.study
    sampler = simulator.model_sampler
    deadline = time.monotonic() + budget_seconds
    score_pairs = []
    for index in range(_MAX_PILOT_MODEL_COUNT):
        if index >= _MIN_PILOT_MODEL_COUNT and time.monotonic() > deadline:
            break
        try:
            if study.models > 1:
                model, _ = sampler.draw_model(point, index, 0)
            else:  # A study of one model is about that model, so its pilot draws no other.
                model, _ = sampler.draw_model(point, 0, index % study.matrices_per_graph)
        except Infeasible:
            continue
        scorer = simulator.get_scorer(point, simulator.assembler.empty_mask)
        stream_pair = [sampler.streams.create_matrix_streams(point, index, matrix_index) for matrix_index in (0, 1)]
        sums_pair = [scorer.score_model(model, streams, range(study.replicates)) for streams in stream_pair]
        score_pairs.append(list(map(compute_means, sums_pair)))
    return score_pairs


def _decompose_variance(scores: Floats, study: Study) -> tuple[Floats, Floats]:
    """Return each column's variance between the models of `study`, and within one that has a single replicate.

    `scores` is (model, 2, column), and each is a mean over `study.replicates` samples.
    """
    scores = np.where(np.isfinite(scores), scores, np.nan)
    pair_means = RunningMoments(scores.shape[2:])
    pair_means.add_block(scores.mean(axis=1), ())
    pair_variances = RunningMoments(scores.shape[2:])
    pair_variances.add_block((scores[:, 1] - scores[:, 0]) ** 2 / 2, ())
    between_variance = np.maximum(pair_means.variance - pair_variances.mean / 2, 0)
    matrix_count = study.matrices_per_graph
    if study.models == 1:  # Only its matrices vary, if it has several.
        between_variance *= 1 / matrix_count if matrix_count > 1 else 0
    return between_variance, pair_variances.mean * study.replicates / matrix_count
