"""Trying each of a study's plug-ins on two samples, so that a faulty one stops a run before it touches the file."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools
from gms_hpc.core.component import Component
from gms_hpc.core.executor import Executor, SerialExecutor
from gms_hpc.core.formatting import format_count
from gms_hpc.core.interruptible import allow_kernel_cancellation
from gms_hpc.core.log import get_logger
from gms_hpc.core.task_context import get_task_context
from gms_hpc.parallel.rank_context import RankContext
from gms_hpc.simulation.failure_log import ReplayCommands
from gms_hpc.simulation.simulator import Simulator
from gms_hpc.storage.range_sums import Segment
from gms_hpc.study.grid import Grid
from gms_hpc.study.schema import Study

if TYPE_CHECKING:  # Every rank imports this module.
    from gms_hpc.storage.header import Header

logger = get_logger(__name__)

_MAX_REPLICATE_COUNT = 2


class _Trial(NamedTuple):
    """The first model of a point, and one fit on its samples."""

    point_index: int
    # The indices (distribution, sample size, network, procedure), or None to draw only the model.
    cell: tuple[int, ...] | None


def run_preflight(
    grid: Grid,
    stored_header: Header | None = None,
    executor: Executor | None = None,
    replay_arguments: Sequence[str] = (),
) -> None:
    """Try each plug-in of `grid` on its cheapest cell, or raise its error. The processes of `executor` share the work.

    A plug-in that the file with `stored_header` has results of is called only where a new one depends on it.
    In a run, an error or a crash names the `replay` command that takes the study from `replay_arguments`.
    """
    plugins = _list_new_plugins(grid.study, stored_header)
    if not plugins:
        return
    trials = _plan_trials(grid, plugins)
    logger.info(f"preflight: trying {format_count(len({plugin.identity for plugin in plugins}), 'plug-in')}")
    (executor or SerialExecutor()).map_range(partial(_run_trials, grid, trials, replay_arguments), len(trials))


def _list_new_plugins(study: Study, stored_header: Header | None) -> list[Component]:
    """Return the plug-ins of `study` that the file with `stored_header` has no results of."""
    stored_identities: set[str] = set()
    if stored_header:
        stored_identities.update(*stored_header.get_document("identity").values())
        metrics = stored_header.get_document("metric_traits").values()
        stored_identities.update(metadata["identity"] for metadata in metrics if "identity" in metadata)
    components: list[Component] = [*study.graph, *study.generator]
    for scenario in study.scenario:
        if scenario.identity not in stored_identities:
            components += scenario.nested_components
    if study.sample_size:
        components += [*study.distribution, *study.network, *study.procedure, *study.metrics]
    return [
        component for component in components if component.has_plugin and component.identity not in stored_identities
    ]


def _plan_trials(grid: Grid, plugins: list[Component]) -> list[_Trial]:
    """Return a trial for each of `plugins` that `grid` calls. Several can have the same one, which is listed once."""

    def get_point_cost(point_index: int) -> tuple[int, int]:
        point = grid.points[point_index]
        return point.variable_count, point.graph.is_plugin + point.generator.is_plugin

    point_indices = sorted(np.flatnonzero(grid.defined_mask).tolist(), key=get_point_cost)
    trials = {}
    for plugin in plugins:
        if plugin.identity not in trials:  # Scenarios can have equal parts.
            trials[plugin.identity] = next(_iterate_trials(grid, plugin, point_indices), None)
    return list(dict.fromkeys(trial for trial in trials.values() if trial))


def _iterate_trials(grid: Grid, plugin: Component, point_indices: list[int]) -> Iterator[_Trial]:
    """Yield the cheapest trial that calls `plugin` at each of `point_indices` that has one."""
    if plugin.kind in ("graph", "generator"):
        for point_index in point_indices:
            if getattr(grid.points[point_index], plugin.kind) is plugin:
                yield _Trial(point_index, None)
        return
    study = grid.study
    call_mask = _get_call_mask(study, plugin)
    # The fewest plug-ins first, because any of them can be slow, and then the smallest sample.
    plugin_counts = sum(
        _get_call_mask(study, component)
        for component in (*study.distribution, *study.network, *study.procedure)
        if component.has_plugin
    )
    costs = plugin_counts * max(study.sample_size) + np.reshape(study.sample_size, (1, -1, 1, 1))
    for point_index in point_indices:
        candidate_mask = grid.get_cell_mask(grid.points[point_index]) & call_mask
        if candidate_mask.any():
            flat_index = np.argmin(np.where(candidate_mask, costs, np.inf))
            yield _Trial(point_index, tuple(map(int, np.unravel_index(flat_index, candidate_mask.shape))))


def _get_call_mask(study: Study, plugin: Component) -> Bools:
    """Return the cells of `study` that call `plugin`, as (distribution, 1, network, procedure)."""
    mask = np.full((len(study.distribution), 1, len(study.network), len(study.procedure)), plugin.kind == "metric")
    mask[[distribution is plugin for distribution in study.distribution]] = True
    mask[..., [procedure is plugin for procedure in study.procedure]] = True
    for network_index, network in enumerate(study.network):
        if network is plugin:  # An estimator does not call its network.
            mask[:, :, network_index] = [method.is_test for method in study.methods[network_index]]
    return mask


def _run_trials(grid: Grid, trials: list[_Trial], replay_arguments: Sequence[str], trial_indices: range) -> None:
    """Run this process's `trial_indices` of `trials`."""
    study = grid.study
    context = get_task_context()
    simulator = Simulator(grid, is_preflight=True)
    replicates = range(min(study.samples_per_matrix, _MAX_REPLICATE_COUNT))
    with contextlib.ExitStack() as stack:
        stack.enter_context(allow_kernel_cancellation())
        if isinstance(context, RankContext):
            rank = trial_indices.start  # The executor assigns the items round-robin.
            stack.enter_context(context.report_replay_command(ReplayCommands(study, replay_arguments), rank))
        for index in trial_indices:
            point_index, cell = trials[index]
            known_mask = np.ones(simulator.assembler.empty_mask.shape, bool)
            if cell:
                cell_shape = [len(study.axes[axis]) for axis in study.cell_axes]
                known_mask.reshape(*cell_shape, -1)[cell] = False
            simulator.run_segment(point_index, Segment(0, replicates, known_mask))
