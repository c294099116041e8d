"""The study behind `power`: planning it, and simulating it in one or two passes."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Floats
from gms_hpc.core.axis_values import parse_component, validate_value
from gms_hpc.core.component import Count, Number
from gms_hpc.core.threads import limit_threads
from gms_hpc.data_analysis.options import SelectOptions
from gms_hpc.errors import InputError, format_option
from gms_hpc.models.distributions.base import Distribution
from gms_hpc.simulation.simulator import Simulator
from gms_hpc.study.grid import Grid
from gms_hpc.study.schema import Study
from gms_hpc.workflows.power.effect_source import load_model_source, load_pilot_source
from gms_hpc.workflows.power.result import Power, build_power
from gms_hpc.workflows.power.sample_sizes import RowCounts, SampleSizePlanner
from gms_hpc.workflows.preflight import run_preflight

_DEFAULT_PILOT_AT_LEAST = 0.1
# The ends of a pilot's range are quantiles over the models, which vary widely if there are few pairs.
_SMALL_PILOT_MODEL_COUNT = 400


def refuse_comparison(compare: Any) -> None:
    """Raise `InputError` if `compare` is set, with the way to plan a comparison of two groups."""
    if compare is not None:
        raise InputError(
            f"power plans for one graph, so it has no {format_option('compare')}. To plan a comparison, run a study "
            "with 'target: {name: difference, pair_count: 5, effect_size: 0.2}' and several values of 'sample_size'. "
            "Add 'paired: 0.5' to the target, and 'cluster: true' to the network, for the same subjects measured twice."
        )


class StudyRunner(Protocol):
    def compute_metrics(self, grid: Grid) -> Floats:
        """Return the array `metrics` of `grid`, with the tasks of its defined points on the first axis."""


class InMemoryRunner:
    """Runs every task in this process, without MPI or a file."""

    def compute_metrics(self, grid: Grid) -> Floats:
        tasks = np.flatnonzero(np.tile(grid.defined_mask, grid.study.models)).tolist()
        with limit_threads():
            run_preflight(grid)
            simulator = Simulator(grid)
            return np.array([simulator.run_task(task)["metrics"] for task in tasks])


class PowerPlan:
    """A validated request to `power`. The parameters are those of `power`."""

    def __init__(
        self,
        data: Any,
        model: Any,
        options: SelectOptions,
        target: float,
        at_least: float | None,
        sample_sizes: Sequence[int],
        seed: int,
        distribution: Any = None,
    ) -> None:
        if (data is None) == (model is None):
            raise InputError(
                f"give either a table of data or {format_option('model')}, a file of assumed partial correlations."
            )
        if distribution and model is None:
            raise InputError(
                f"{format_option('distribution')} goes with {format_option('model')}. "
                "A pilot's distribution is that of its own rows."
            )
        self._distribution = parse_component(Distribution, distribution or "gaussian", Path.cwd())
        self.target = validate_value("target", target, Annotated[Number, Field(gt=0, le=1)])
        if at_least is not None:
            at_least = validate_value("at_least", at_least, Annotated[Number, Field(gt=0, lt=1)])
        self._requested_row_counts = validate_value(
            "sample_size", np.atleast_1d(sample_sizes).tolist(), list[Annotated[Count, Field(ge=2)]]
        )
        self._seed = validate_value("seed", seed, Count)
        self._alpha = options.alpha
        self._method = options.build_method(Path.cwd())
        if model is None:
            at_least = at_least or _DEFAULT_PILOT_AT_LEAST
            self.source = load_pilot_source(data, options, self._method, at_least, self._seed)
        else:
            self.source = load_model_source(model, options, self._method, at_least, self._distribution)
        self.at_least = at_least
        size_planner = SampleSizePlanner(self.source, self._method)
        self._row_counts = size_planner.choose_sizes(self._requested_row_counts)
        # The sizes of the second pass. Empty if there can be none.
        self._extended_row_counts: RowCounts = {}
        if not self._requested_row_counts and min(self._row_counts) > size_planner.min_size:
            self._extended_row_counts = size_planner.add_smaller_sizes(self._row_counts)

    def solve(self, runner: StudyRunner) -> Power:
        """Simulate the study with `runner`, and estimate the sample sizes that reach the target.

        If the smallest default size may already reach it, a second pass adds sizes down to the method's minimum.
        """
        result = self._simulate_power(runner, self._row_counts)
        if not self._extended_row_counts:
            return result
        max_initial_tpr = result.curve.filter(like="high").iloc[0].max()
        if max_initial_tpr < self.target:
            return result
        return self._simulate_power(runner, self._extended_row_counts)

    def build_extended_grid(self) -> Grid | None:
        """Return the grid of the second pass, or None if there can be none."""
        return self._build_grid(self._extended_row_counts) if self._extended_row_counts else None

    def _build_grid(self, row_counts: RowCounts) -> Grid:
        """Build the study of the method, at the sample sizes of `row_counts`."""
        network = self._method.network
        procedure = self._method.procedure
        variable_count = self.source.variable_count
        is_pilot = self.source.selection is not None
        if is_pilot:  # The relative efficiency already includes the cost of the preprocessing.
            network = network.copy_without_preprocessing()
            procedure = procedure.copy_without_preprocessing()
        # On Gaussian rows the default test is the classical one. The relative efficiency includes its corrections.
        is_classical = network.stream_key in ("partial", "partial_auto") and self._distribution.is_iid_gaussian
        if self._method.is_test and is_classical:  # Fast enough for a larger study.
            model_count = _SMALL_PILOT_MODEL_COUNT if is_pilot and variable_count <= 40 else 100
            replicate_count = int(np.clip(10_000 / variable_count**2, 2, 40))
        else:
            model_count = 60
            replicate_count = 3
        study_config = {
            "seed": self._seed,
            "generator": self.source.generators,
            "models": model_count,
            "sample_size": sorted(row_counts),
            "replicates": replicate_count,
            "network": "partial" if is_classical else network,
            "procedure": procedure,
            "alpha": self._alpha,
        }
        if not self._distribution.is_iid_gaussian:
            study_config["distribution"] = self._distribution
        return Grid(Study.parse(study_config, Path.cwd()))

    def _simulate_power(self, runner: StudyRunner, row_counts: RowCounts) -> Power:
        """Simulate the sample sizes of `row_counts` with `runner`, and summarize the results."""
        grid = self._build_grid(row_counts)
        study = grid.study
        # Each generator has one defined point, at its own density. The points are in the order of the densities.
        point_labels = [point.generator.label for point in itertools.compress(grid.points, grid.defined_mask)]
        point_indices = [point_labels.index(generator.label) for generator in study.generator]
        values = runner.compute_metrics(grid).reshape(study.models, len(point_labels), len(row_counts), -1)
        values = values[:, point_indices]
        metrics = {metric.label: values[..., index] for index, metric in enumerate(study.all_metrics)}
        sorted_counts = np.array([row_counts[size] for size in sorted(row_counts)])
        return build_power(metrics, sorted_counts, self._requested_row_counts, self.source, self.target, self.at_least)
