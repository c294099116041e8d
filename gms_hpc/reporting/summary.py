"""The reduction of results to tidy tables, in one pass and in bounded memory."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.axes import POINT_AXES, UNDEFINED_COUNTS, VARIANCES
from gms_hpc.errors import InputError
from gms_hpc.numerics.running_moments import RunningMoments, compute_nanmean
from gms_hpc.reporting.result_selection import INNER_AXES, ResultSelection, open_selection
from gms_hpc.reporting.text import STATISTIC_METADATA, UNIT_PLURALS
from gms_hpc.storage.checksum import COMPLETE, PARTIAL
from gms_hpc.storage.dataset import ResultSource
from gms_hpc.storage.method_table import get_distinct_fit_mask
from gms_hpc.storage.reader import SelectionBlock
from gms_hpc.storage.status_text import format_progress, list_exclusions

_AVERAGED_ARRAYS = {"statistics", "metrics"}
_SUMMED_ARRAYS = {"histogram", "infeasible", "failures", UNDEFINED_COUNTS}
# The keys of a method in the file's header that have another name in `Summary.methods`.
_METHOD_COLUMNS = {"promise": "controlled_error_rate", "stands_alone": "ignores_network"}


def summarize(results: ResultSource, models: bool = False, *, where: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """Average over graphs, with Monte Carlo standard errors.

    Parameters
    ----------
    results
        A result file, which is streamed, or the Dataset from `load`, or a selection from it.
    models
        Summarize the statistics of the models. A study without samples has nothing else.
    where
        For any axis, the value or the list of values to keep.

    Returns
    -------
    pandas.DataFrame
        A column for each axis, then `metric`, `mean`, `se` and `models`. Where fits can fail there is also
        `failures`, and where matrices can be infeasible, `infeasible`. If a metric has no value on some samples,
        `undefined_count` counts them.

    Examples
    --------
    >>> table = gms_hpc.summarize("results.h5", where={"network": "partial", "procedure": "BH", "metric": "TPR"})
    >>> table[["density", "mean", "se"]].round(2)
       density  mean    se
    0      0.2  0.32  0.03
    1      0.4  0.14  0.03
    """
    return Summary.from_results(results, where).build_table(models)


class Summary:
    """The running means, standard errors and failure counts of a selection of results.

    `from_results` returns a complete summary. The constructor returns an empty one, which `add_block` fills.
    """

    def __init__(self, selection: ResultSelection) -> None:
        if not selection.planned_task_count:
            raise InputError("this selection from the results holds no task. Select at least one model and one point.")
        self.coordinates = selection.coordinates
        self.attributes = selection.attributes
        self.point_axes = tuple(axis for axis in POINT_AXES if axis in self.coordinates)
        self.study: dict[str, Any] = json.loads(self.attributes["study"])
        self.components: dict[str, dict[str, Any]] = json.loads(self.attributes["components"])
        # The metadata of the study's metrics and of the models' statistics, by name.
        self.metrics: dict[str, dict[str, Any]] = json.loads(self.attributes["metric_traits"]) | STATISTIC_METADATA
        self.planned_task_count = selection.planned_task_count
        self.completed_task_count = 0
        self.partial_task_count = 0
        self._requested_metrics = selection.requested_metrics
        self._moments: dict[str, RunningMoments] = {}
        self._sums: dict[str, Floats] = {}

    @classmethod
    def from_results(cls, results: ResultSource, where: Mapping[str, Any] | None = None) -> Self:
        """Summarize the tasks in `results` that have the axis values in `where`."""
        with open_selection(results, where) as selection:
            summary = cls(selection)
            for block in selection.blocks:
                summary.add_block(block)
        return summary

    def add_block(self, block: SelectionBlock) -> None:
        """Add the tasks in `block` to the counts, sums and moments."""
        point_slices = block.hyperslab[1:]
        self.completed_task_count += int(np.count_nonzero(block.states == COMPLETE))
        self.partial_task_count += int(np.count_nonzero(block.states >= PARTIAL))
        for name in block.arrays.keys() & _SUMMED_ARRAYS:
            sums = self._sums.setdefault(name, np.zeros(self._get_shape(name)))
            sums[point_slices] += np.nansum(block.arrays[name], (0, self._matrix_axis))
        for name in block.arrays.keys() & _AVERAGED_ARRAYS:
            self._update_moments(name, block.arrays, point_slices)

    def _update_moments(self, name: str, arrays: Mapping[str, Floats], point_slices: tuple[slice, ...]) -> None:
        """Add the array `name` of a block to its moments at `point_slices`."""
        if name not in self._moments:
            self._moments[name] = RunningMoments(self._get_shape(name))
        values = self.reduce_to_units(arrays[name])
        if name == "metrics" and self.sampling_unit == "sample" and VARIANCES in arrays:
            # The file holds the mean and the variance over the samples of the only model.
            excluded_counts = arrays["failures"][..., None] + arrays.get(UNDEFINED_COUNTS, 0)
            sample_counts = self.study["replicates"] - self.reduce_to_units(excluded_counts)[0]
            variances = self.reduce_to_units(arrays[VARIANCES])[0]
            self._moments[name].set_summary(sample_counts, values[0], variances, point_slices)
        else:
            self._moments[name].add_block(values, point_slices)

    def reduce_to_units(self, array: Floats) -> Floats:
        """Reduce `array` (model, *points, matrix, ...) to independent observations (unit, *points, ...).

        These are the means over each graph's matrices or, in a study of one graph, the values of its matrices.
        """
        if self.sampling_unit == "graph":
            return compute_nanmean(array, self._matrix_axis)
        return np.moveaxis(array, self._matrix_axis, 1)[0]

    @property
    def _matrix_axis(self) -> int:
        return 1 + len(self.point_axes)

    def _get_axes(self, name: str) -> tuple[str, ...]:
        return self.point_axes + INNER_AXES[name]

    def _get_shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.coordinates[axis]) for axis in self._get_axes(name))

    @property
    def sampling_unit(self) -> str:
        """What standard errors are taken over: the first of "graph", "matrix" and "sample" that is repeated."""
        if self.study["models"] > 1:
            return "graph"
        return "matrix" if self.study["matrices_per_graph"] > 1 else "sample"

    @property
    def has_samples(self) -> bool:
        """Whether the study draws samples and scores methods, rather than only measuring its models."""
        return "metrics" in self._moments

    @property
    def uses_level(self) -> bool:
        """Whether the level α affects any procedure in the selection."""
        labels = self.coordinates.get("procedure", ())
        return any(self.components["procedure"][label]["needs_level"] for label in labels)

    @property
    def is_unfinished(self) -> bool:
        """Whether any planned task of the selection is incomplete."""
        return self.completed_task_count < self.planned_task_count

    @property
    def infeasible_count(self) -> int:
        """The number of matrices that could not be generated."""
        return int(self._sums["infeasible"].sum())

    @cached_property
    def methods(self) -> pd.DataFrame:
        """One row per network and procedure that form a method in the whole study, with its name and metadata."""
        return pd.DataFrame(json.loads(self.attributes["methods"])).rename(columns=_METHOD_COLUMNS)

    def format_progress(self) -> str:
        """Return a phrase with the numbers of completed and planned tasks."""
        return format_progress(self.completed_task_count, self.planned_task_count, self.partial_task_count)

    def format_failures(self) -> list[str]:
        """Return one line on the infeasible matrices and one on the failed fits, each only if there are any."""
        failure_count = 0
        if self.has_samples:
            is_distinct_fit = get_distinct_fit_mask(self.attributes, self.coordinates)
            failure_count = int(np.sum(self._sums["failures"] * is_distinct_fit))
        return list_exclusions(self.infeasible_count, failure_count)

    def list_extra_metrics(self) -> list[str]:
        """Return the names of the metrics that the study requests in addition to the standard ones."""
        return [name for name, metadata in self.metrics.items() if not metadata["is_standard"]]

    def get_unit_counts(self, rows: pd.DataFrame) -> pd.Series:
        """Return the number of graphs, matrices or samples over which each standard error in `rows` is taken."""
        return rows["models"] if self.sampling_unit == "graph" else rows.get(self._unit_column, rows["models"])

    @property
    def _unit_column(self) -> str:
        """The column that counts the sampling units in a study of one graph."""
        return UNIT_PLURALS[self.sampling_unit]

    def build_table(self, models: bool = False) -> pd.DataFrame:
        """Return the table that `summarize` documents: of the metrics, or with `models` of the models' statistics."""
        if models or not self.has_samples:
            table = self._tabulate_moments("statistics", "infeasible", ("graph", "generator", "scenario"))
            return table.rename(columns={"statistic": "metric"})
        return self._tabulate_moments("metrics", "failures", ("distribution", "network", "procedure"))

    def build_annotated_table(self, models: bool = False) -> pd.DataFrame:
        """Return `build_table(models)` with the metadata of each row's method, which thus survives relabeling."""
        table = self.build_table(models)
        if "procedure" not in table:
            return table
        metadata = self.methods[["network", "procedure", "ignores_network", "needs_level", "needs_truth"]]
        return table.merge(metadata, on=["network", "procedure"])

    def build_finite_table(self) -> pd.DataFrame:
        """Return `build_annotated_table()` with NaN in place of infinite means, which cannot be drawn."""
        return self.build_annotated_table().replace({"mean": {np.inf: np.nan, -np.inf: np.nan}})

    def build_histogram(self) -> pd.DataFrame:
        """Return the probability density of the matrix entries on the edges at each point, in the column "mean"."""
        counts = self._sums["histogram"]
        totals = counts.sum(axis=-1, keepdims=True)
        bin_width = np.diff(self.coordinates["entry"]).mean()
        density = counts / np.where(totals, totals, np.nan) / bin_width
        return self.flatten_arrays(self._get_axes("histogram"), mean=density).dropna()

    def flatten_arrays(self, axes: tuple[str, ...], **arrays: np.ndarray) -> pd.DataFrame:
        """Return a table with one column for each of `axes`, and one for each of the `arrays` over those axes."""
        index = pd.MultiIndex.from_product([self.coordinates[axis] for axis in axes], names=axes)
        return index.to_frame(index=False).assign(**{name: array.ravel() for name, array in arrays.items()})

    def _tabulate_moments(self, name: str, failure_name: str, component_axes: tuple[str, ...]) -> pd.DataFrame:
        """Return one row for each entry of the array `name` that has a mean, has failed or is undefined.

        The counts in the array `failure_name` become a column if any is positive, or if a component on one of
        `component_axes` can fail.
        """
        moments = self._moments[name]
        unit_counts = moments.count.astype(int)
        columns = {"mean": moments.mean, "se": moments.standard_error, "models": unit_counts}
        if self.sampling_unit != "graph":
            columns["models"] = np.minimum(unit_counts, 1)
            if (name, self.sampling_unit) != ("statistics", "sample"):
                columns[self._unit_column] = unit_counts

        failure_counts = np.broadcast_to(self._sums[failure_name][..., None], unit_counts.shape).astype(int)
        components = [component for axis in component_axes for component in self.components.get(axis, {}).values()]
        if failure_counts.any() or any(component["can_fail"] for component in components):
            columns[failure_name] = failure_counts
        has_only_failures = (failure_counts > 0) & ~unit_counts.any(axis=-1, keepdims=True)
        keep_mask = (unit_counts > 0) | has_only_failures

        if name == "metrics" and UNDEFINED_COUNTS in self._sums:
            undefined_counts = self._sums[UNDEFINED_COUNTS].astype(int) * self._find_applicable_metrics()
            keep_mask |= undefined_counts > 0
            if undefined_counts.any():
                columns["undefined_count"] = undefined_counts

        row_indices = np.arange(keep_mask.size).reshape(keep_mask.shape)
        if name == "metrics":
            row_indices = row_indices[..., self._sort_metric_indices()]
        row_indices = row_indices[keep_mask.ravel()[row_indices]]
        return self.flatten_arrays(self._get_axes(name), **columns).iloc[row_indices].reset_index(drop=True)

    def _find_applicable_metrics(self) -> Bools:
        """Return a mask of the metrics that have a value anywhere, per method and distribution. Others get no row."""
        axes = self._get_axes("metrics")
        setting_axes = tuple(axes.index(axis) for axis in (*self.point_axes, "sample_size", "alpha"))
        return np.asarray(self._moments["metrics"].count.any(axis=setting_axes, keepdims=True))

    def _sort_metric_indices(self) -> list[int]:
        """Return the indices of the metrics in the order in which `where` lists them."""
        ranks = {name: rank for rank, name in enumerate(self._requested_metrics)}
        names = self.coordinates["metric"].tolist()
        return sorted(range(len(names)), key=lambda index: ranks.get(names[index].lower(), len(ranks)))
