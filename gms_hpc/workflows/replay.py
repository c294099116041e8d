"""`gms_hpc.replay`: one replicate of a study again, with each procedure's edges."""

import itertools
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import h5py
import numpy as np
import pandas as pd
from pydantic import Field

from gms_hpc.core.arrays import Floats, Ints, get_pair_indices
from gms_hpc.core.axis_indexing import find_axis_indices
from gms_hpc.core.axis_values import validate_value
from gms_hpc.core.component import Count
from gms_hpc.core.formatting import format_value
from gms_hpc.core.threads import limit_threads
from gms_hpc.errors import Failure, Infeasible, InputError, format_option
from gms_hpc.models.base import Model
from gms_hpc.models.distributions.sampling import SampleRequest
from gms_hpc.models.sampler import ModelSampler
from gms_hpc.selection.difference import TwoGroupSamples
from gms_hpc.selection.fit_context import FitSettings
from gms_hpc.selection.samples import Samples
from gms_hpc.simulation.truth import build_truth
from gms_hpc.study.grid import Grid, check_group_size
from gms_hpc.study.loader import StudySource, read_study
from gms_hpc.study.outputs import build_coordinates
from gms_hpc.study.random_streams import RandomStreams
from gms_hpc.study.schema import Study
from gms_hpc.workflows.generate import DrawnModel
from gms_hpc.workflows.recorded_study import check_same_sample, read_recorded_study

# The cell axes that determine a sample.
_SAMPLE_AXES = ("distribution", "sample_size", "network")


class Replay(DrawnModel):
    """One replicate.

    Attributes
    ----------
    matrix, adjacency, nodes
        The model's K, its graph as a Boolean matrix, and the nodes in the order of their rows.
    sample
        (observation, variable), as the network saw it. None in a study without samples.
    groups
        Under the target `difference`, each row's group: 1 or 2. Else None.
    edges
        One row a pair: source, target, truth, and a Boolean column for each procedure and level that has a result.
    failures
        Why the others have none, with a plug-in's full traceback.
    """

    def __init__(
        self, model: Model, sample: Floats | None, groups: Ints | None, edges: pd.DataFrame, failures: dict[str, str]
    ) -> None:
        super().__init__(model)
        self.sample = sample
        self.groups = groups
        self.edges = edges
        self.failures = failures


def replay(results: StudySource, *, model: int = 0, replicate: int = 0, matrix: int = 0, **axes: Any) -> Replay:
    """Draw one replicate again. Like `run`, this runs the study's plug-ins.

    Parameters
    ----------
    results
        A result file, or the study itself. One that was given Python functions needs the study.
    model, replicate, matrix
        Their indices, from 0.
    **axes
        The value of each axis that has several. `procedure` and `alpha` may be left out, or be lists.

    Examples
    --------
    >>> again = gms_hpc.replay("results.h5", model=3, replicate=7, density=0.2, network="partial")
    >>> again.sample.shape
    (100, 8)
    """
    with limit_threads():
        replayer = Replayer(results, (), axes, model, replicate, matrix, has_axis_keywords=True)
        replayer.draw_sample()
        return replayer.run_procedures()


class Replayer:
    """Replays in steps, so that the command can save a sample before it calls a procedure that crashed on it.

    The constructor draws the model. Call `draw_sample`, and then `build_partial_replay` or `run_procedures`.

    Parameters
    ----------
    source, settings
        A result file or a study, and `KEY=VALUE` changes to a study.
    where
        The selected values of the axes.
    model_index, replicate_index, matrix_index
        The replicate to draw.
    has_axis_keywords
        Whether the user gives each axis as its own option, and not through `where`. An error's example follows that.
    """

    def __init__(
        self,
        source: StudySource,
        settings: Sequence[str],
        where: Mapping[str, Any],
        model_index: int,
        replicate_index: int,
        matrix_index: int,
        *,
        has_axis_keywords: bool = False,
    ) -> None:
        self._has_axis_keywords = has_axis_keywords
        self._result_path = _find_result_path(source)
        self.study = study = _load_selected_study(source, settings, where)
        model_index = _validate_index("model", model_index, study.models)
        matrix_index = _validate_index("matrix", matrix_index, study.matrices_per_graph)
        self._replicate_index = _validate_index("replicate", replicate_index, study.replicates)
        self._grid = Grid(study)
        points = list(itertools.compress(self._grid.points, self._grid.defined_mask))
        if len(points) > 1:
            raise self._build_ambiguity_error(study.point_axes)
        (self._point,) = points
        sample_sizes = tuple(size for size in study.sample_size if size in self._point.sample_sizes)
        if sample_sizes != study.sample_size:  # The others belong to other scenarios.
            self.study = study = study.restrict_axes({"sample_size": sample_sizes})
            self._grid = Grid(study)
        sampler = ModelSampler(RandomStreams(study.seed))
        try:
            model, self._streams = sampler.draw_model(self._point, model_index, matrix_index)
        except Infeasible as error:
            raise Infeasible(f"this matrix is infeasible: {_format_with_traceback(error.args[0])}") from None
        self._model = model.interpret_matrix(study.network[0].is_conditional)
        self._samples: Samples | None = None
        self._validation_samples: Samples | None = None
        self._draw_failures: dict[str, str] = {}

    def draw_sample(self) -> None:
        """Draw the replicate's sample from the same random streams as the run, if the study has samples."""
        study = self.study
        if not study.sample_size:
            return
        if any(len(study.axes[axis]) > 1 for axis in _SAMPLE_AXES):
            raise self._build_ambiguity_error(_SAMPLE_AXES)
        if self._result_path:
            check_same_sample(self._result_path, study, self._replicate_index)
        check_group_size(study)  # A replay draws rows even where a run draws only their scatter matrix.
        (distribution,) = study.distribution
        (sample_size,) = study.sample_size
        (network,) = study.network
        request = SampleRequest(
            streams=self._streams,
            cholesky_factor=self._model.compute_cholesky_factor(),
            replicate_count=study.replicates,
            sample_sizes={distribution.get_sample_source(network): [sample_size]},
            sample_sizes_with_rows=[sample_size],
            replicates=range(self._replicate_index, self._replicate_index + 1),
            parameters=self._model.parameters,
        )
        if any(procedure.needs_validation_samples for procedure in study.procedure):
            ((_, _, (samples,)),) = study.target.draw_samples(self._model, distribution, request.for_validation())
            self._validation_samples = samples.get_replicate(0)
        ((_, _, (samples,)),) = study.target.draw_samples(self._model, distribution, request)
        self._samples = samples.get_replicate(0)
        if reason := samples.find_unusable().get(0):
            self._draw_failures[distribution.label] = _format_with_traceback(reason)

    def build_partial_replay(self) -> Replay:
        """Return the model, its true edges and the sample, without running any procedure."""
        return self._build_replay(self._build_truth_table(), {})

    def run_procedures(self) -> Replay:
        """Return the replay with the edges that each selected procedure chooses at each level, or its failure."""
        study = self.study
        truth_table = self._build_truth_table()
        if self._samples is None or self._draw_failures:
            return self._build_replay(truth_table, {})
        is_conditional = study.network[0].is_conditional
        truth = build_truth(study.target, self._model, study.distribution[0], is_conditional, self._streams)
        settings = FitSettings(study.alpha, truth, self._validation_samples)
        is_defined = self._grid.get_cell_mask(self._point)[0, 0, 0]
        edge_columns = {}
        failures = {}
        for method in itertools.compress(study.methods[0], is_defined):
            result = method.fit(self._samples, settings)
            for level_index, has_failed in enumerate(result.get_failure_mask()[0]):
                name = method.procedure.label
                if result.edges.shape[1] > 1:
                    name += f" at {format_value(study.alpha[level_index])}"
                if name in truth_table.columns:
                    name += " (procedure)"
                if has_failed:
                    failures[name] = _format_with_traceback(result.failures[0])
                else:
                    edge_columns[name] = result.edges[0, level_index]
        return self._build_replay(pd.concat([truth_table, pd.DataFrame(edge_columns)], axis=1), failures)

    def _build_truth_table(self) -> pd.DataFrame:
        """Return the columns source, target and truth, with one row for each pair."""
        graph = self._model.graph
        names = pd.Index(graph.names, tupleize_cols=False)
        sources, targets = get_pair_indices(graph.variable_count)
        truth = self.study.target.compute_truth(self._model, self.study.network[0].is_conditional, self._streams)
        return pd.DataFrame({"source": names[sources], "target": names[targets], "truth": truth})

    def _build_replay(self, edges: pd.DataFrame, fit_failures: dict[str, str]) -> Replay:
        sample = None if self._samples is None else self._samples.rows[0].T.copy()
        groups = None
        if isinstance(self._samples, TwoGroupSamples):
            groups = np.repeat([1, 2], [group.sample_size for group in self._samples.groups])
        return Replay(self._model, sample, groups, edges, self._draw_failures | fit_failures)

    def _build_ambiguity_error(self, axes: Sequence[str]) -> InputError:
        """Return the error that asks for one value on each of the `axes` on which the study still has several."""
        coordinates = build_coordinates(self.study)
        first_values = {axis: coordinates[axis][0] for axis in axes if len(coordinates[axis]) > 1}
        if self._has_axis_keywords:
            example = ", ".join(format_option(axis, value) for axis, value in first_values.items())
        else:
            example = format_option("where", {axis: format_value(value) for axis, value in first_values.items()})
        return InputError(f"select one value of {', '.join(first_values)} to replay, as in {example}.")


def _find_result_path(source: StudySource) -> Path | None:
    """Return `source` as a path if it is a result file, or None if it is a study."""
    if isinstance(source, Mapping) or not h5py.is_hdf5(Path(source).expanduser()):
        return None
    return Path(source)


def _load_selected_study(source: StudySource, settings: Sequence[str], where: Mapping[str, Any]) -> Study:
    """Return the study in `source`, a result file or a study with `settings`, with only the axis values in `where`."""
    if result_path := _find_result_path(source):
        if settings:
            raise InputError(f"{format_option('set')} applies to a study file, but {source} is a result file.")
        return read_recorded_study(result_path, where)
    study = read_study(source, settings)
    coordinates = build_coordinates(study)
    selection = find_axis_indices({axis: coordinates[axis] for axis in study.axes}, where)
    values = {axis: tuple(study.axes[axis][index] for index in indices) for axis, indices in selection.items()}
    return study.restrict_axes(values)


def _validate_index(name: str, index: int, count: int) -> int:
    """Return `index`, or raise an error about the parameter `name` unless it is an integer in `range(count)`."""
    return validate_value(name, index, _get_index_type(count))


def _format_with_traceback(reason: str) -> str:
    return f"{reason}\n{reason.traceback}".rstrip() if isinstance(reason, Failure) else reason


@lru_cache(maxsize=16)
def _get_index_type(count: int) -> Any:
    """Pydantic takes longer to compile a new type than a small sample takes to fit."""
    return Annotated[Count, Field(ge=0, lt=count)]
