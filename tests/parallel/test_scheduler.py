"""The scheduler and its cost model, with no ranks."""

import numpy as np
import pytest

from gms_hpc.parallel.cost_model import CostModel, Timing
from gms_hpc.parallel.scheduler import MAX_MESSAGES_PER_SECOND, Scheduler


def build_timings(sample_seconds, matrix_seconds=0.0):
    """Return the timings of one sample and one matrix at each point."""
    return np.array([Timing(index, 1, seconds, 1, matrix_seconds) for index, seconds in enumerate(sample_seconds)])


def list_chunks(tasks, sample_seconds, replicate_count, rank_count):
    """Return all the chunks of a scheduler that has been told the `sample_seconds` of each point."""
    scheduler = Scheduler(tasks, CostModel(len(sample_seconds), 1, replicate_count), rank_count)
    scheduler.record_timings(build_timings(sample_seconds))
    return list(iter(scheduler.take_chunk, None))


@pytest.mark.parametrize("rank_count", [1, 4, 100])
def test_every_sample_is_assigned_once_although_chunks_are_returned(rank_count):
    rng, sample_seconds, replicate_count = np.random.default_rng(rank_count), [0.001, 0.5, 0.02], 40
    tasks = np.flatnonzero(np.arange(90) % 7)
    scheduler = Scheduler(tasks, CostModel(3, 1, replicate_count), rank_count)
    done_counts = np.zeros((90, replicate_count), int)
    while chunk := scheduler.take_chunk():
        done_task_count = rng.integers(len(chunk.tasks)) + 1
        done_samples = chunk.samples[: rng.integers(len(chunk.samples)) + 1]
        done_counts[chunk.tasks[: done_task_count - 1]] += 1
        done_counts[chunk.tasks[done_task_count - 1], done_samples] += 1
        if done_task_count < len(chunk.tasks):
            scheduler.return_tasks(chunk.tasks[done_task_count:])
        if done_samples != chunk.samples:
            scheduler.add_range(int(chunk.tasks[done_task_count - 1]), chunk.samples[len(done_samples) :])
        scheduler.record_timings(build_timings(sample_seconds))
    assert not scheduler.has_work
    assert (done_counts == np.isin(np.arange(90), tasks)[:, None]).all()


def test_expensive_points_start_first():
    chunks = list_chunks(np.arange(300), [0.01, 10, 0.5], replicate_count=1, rank_count=8)
    assert (np.concatenate([chunk.tasks for chunk in chunks]) % 3).tolist() == [1] * 100 + [2] * 100 + [0] * 100


def test_tasks_of_unknown_cost_go_one_at_a_time_if_each_rank_gets_few_of_a_point():
    def count_first_tasks(model_count):
        return len(Scheduler(np.arange(30 * model_count), CostModel(30, 1, 1), 100).take_chunk().tasks)

    assert count_first_tasks(100) == 1 < count_first_tasks(1000)


def test_a_single_task_is_divided_among_all_ranks_before_any_timing():
    scheduler = Scheduler(np.arange(1), CostModel(1, 1, 400), 8)
    assert all(scheduler.take_chunk() for _ in range(8))


@pytest.mark.parametrize(("rank_count", "task_count", "task_seconds"), [(4, 10_000, 0.01), (4096, 2_000_000, 0.05)])
def test_chunks_shrink_and_bound_the_message_rate(rank_count, task_count, task_seconds):
    sizes = [len(chunk.tasks) for chunk in list_chunks(np.arange(task_count), [task_seconds], 1, rank_count)]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-2] < sizes[0] / 4
    assert rank_count / (sizes[0] * task_seconds) <= MAX_MESSAGES_PER_SECOND * 1.01


def test_the_wall_time_weights_each_point_and_is_at_least_one_matrix_and_sample():
    costs = CostModel(point_count=2, matrix_count=1, replicate_count=10)
    costs.add_timings(build_timings([0.01, 3], matrix_seconds=2))
    assert costs.estimate_wall_seconds(np.array([100, 5]), 4) == pytest.approx((100 * 2.1 + 5 * 32) / 4)
    assert costs.estimate_wall_seconds(np.array([100, 5]), 10_000) == pytest.approx(5)
