"""A task's position and cancellation, and the parts of a result that are computed only when they are read."""

import logging
import tracemalloc

import numpy as np
import pytest
from support import SMALL_STUDY, run_study

import gms_hpc
from gms_hpc.core.task_context import TaskCancelled, TaskContext, activate_task_context, iterate_replicates
from gms_hpc.simulation.simulator import Simulator
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import read_study


class RecordingContext(TaskContext):
    def __init__(self, max_check_count=np.inf):
        super().__init__()
        self.positions, self.max_check_count = [], max_check_count

    def check_cancelled(self):
        self.positions.append((self.model, dict(self.cell), self.replicate))
        if len(self.positions) > self.max_check_count:
            raise TaskCancelled


def test_an_inner_loop_keeps_the_position_of_the_outer_one():
    context = RecordingContext()
    with activate_task_context(context):
        context.set_position({}, [4, 7])
        replicates = [context.replicate for _ in iterate_replicates(2) for _ in iterate_replicates(2)]
    assert replicates == [4, 4, 7, 7]


def test_a_plugin_is_called_at_the_position_of_its_sample_and_can_be_cancelled():
    context, calls = RecordingContext(), []

    def record_call(sample):
        calls.append((context.cell["sample_size"], context.replicate, sample))
        return np.zeros((6, 6), bool)

    # Each sample keeps other rows, so each is fitted alone.
    distribution = {"name": "gaussian", "missing": 0.02}
    study = SMALL_STUDY | {"network": "partial", "distribution": distribution, "replicates": 3}
    simulator = Simulator(Grid(read_study(study | {"procedure": {"name": record_call, "missing": "drop"}})))
    with activate_task_context(context):
        simulator.run_task(3)
    assert context.model == (1, 1, 0)
    assert sorted(call[:2] for call in calls) == [(n, replicate) for n in (20, 40) for replicate in range(3)]
    for n, replicate, sample in calls:
        replay_study = study | {"procedure": {"name": "BH", "missing": "drop"}}
        expected = gms_hpc.replay(replay_study, density=0.6, model=1, sample_size=n, replicate=replicate).sample
        np.testing.assert_array_equal(sample, expected[~np.isnan(expected).any(axis=1)])
    with activate_task_context(RecordingContext(max_check_count=5)), pytest.raises(TaskCancelled):
        simulator.run_task(3)


def count_edges(result, matrix):
    return result["edges"].sum()


def sum_scores(result, matrix):
    return result["scores"].sum()


def test_a_lassos_ranking_is_computed_only_for_a_metric_that_reads_it(tmp_path, monkeypatch):
    def refuse_ranking(*_):
        raise gms_hpc.GmsError("the ranking was computed")

    monkeypatch.setattr("gms_hpc.metrics.base.Comparison.scores", property(refuse_ranking))
    study = SMALL_STUDY | {"network": "partial", "procedure": {"name": "glasso", "penalty": 0.2}}
    results = gms_hpc.load(run_study(tmp_path, study | {"metrics": [count_edges]}))
    selected_counts = results.counts.sel(outcome=["TP", "FP"]).sum("outcome")
    np.testing.assert_allclose(results.metrics.isel(metric=-1), 2 * selected_counts)
    with pytest.raises(gms_hpc.GmsError, match="the ranking was computed"):
        run_study(tmp_path, study | {"metrics": [sum_scores]}, overwrite=True)


def test_progress_goes_to_the_package_logger_unless_the_run_is_quiet(tmp_path, caplog, monkeypatch):
    gms_hpc.run(SMALL_STUDY, tmp_path / "first.h5", quiet=True)
    monkeypatch.setattr(logging.getLogger("gms_hpc"), "handlers", [caplog.handler])
    gms_hpc.run(SMALL_STUDY, tmp_path / "quiet.h5", quiet=True)
    assert caplog.messages == []
    gms_hpc.run(SMALL_STUDY, tmp_path / "results.h5")
    assert "complete and verified" in caplog.messages[-1]


@pytest.mark.parametrize("network", ["fechner", "partial_auto"])
def test_a_simulator_keeps_no_sample_after_its_task(network):
    study = {"variables": 10, "density": 0.3, "models": 1, "replicates": 2, "sample_size": 20_000, "network": network}
    grid = Grid(read_study(study | {"distribution": {"name": "student", "dof": 4}}))
    Simulator(grid).run_task(0)  # This loads the kernels.
    simulator = Simulator(grid)
    tracemalloc.start()
    simulator.run_task(0)
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 8 * 10 * 20_000 / 2
