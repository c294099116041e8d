"""Adapters that make a user's function a graph family, a generator or a distribution."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gms_hpc.core.arrays import Floats, Rng
from gms_hpc.core.task_context import get_task_context
from gms_hpc.errors import Failure, Infeasible, InputError, PluginError
from gms_hpc.models.base import ROUNDING_FLOOR, Family, Generator, Graph, Model
from gms_hpc.models.distributions.base import Distribution
from gms_hpc.models.distributions.elliptical import MixingTransform
from gms_hpc.models.distributions.sampling import BATCH_VALUES, SampleBatch, SampleRequest
from gms_hpc.plugins.base import Plugin
from gms_hpc.plugins.introspection import list_required_parameters
from gms_hpc.plugins.r.function import RFunction
from gms_hpc.plugins.validation import validate_pairs
from gms_hpc.selection.samples import Failures, Samples

# Iterative samplers leave errors of about this size in entries that should be exact.
_TOLERANCE = 1e-6
# Beyond this, the tolerances of the sign tests would no longer be negligible.
_MAX_DIAGONAL = 1e8
# A small discrete sample can repeat by chance, so it must repeat under this many seeds to count as constant.
_PROBE_SEED_COUNT = 10


def _spawn_rng(rng: Rng) -> Rng:
    """Return a new generator seeded from `rng`. A function may keep it, whereas `rng` is reseeded for later draws."""
    return np.random.default_rng(rng.integers(2**32, size=4))


class PluginFamily(Plugin, Family):
    """A function `f(variables, density, rng)` or `f(variables, rng)` that returns a graph or an adjacency matrix."""

    positional_parameters: ClassVar[tuple[str, ...]] = ("variables", "density", "rng")

    @classmethod
    def _get_positional_parameters(cls, function: Any, options: dict[str, Any]) -> tuple[str, ...]:
        """The function takes no density if its second parameter is `rng`. In R, which has no `rng`, if it has none."""
        names = list_required_parameters(function)
        if isinstance(function, RFunction):
            has_density = "density" in function.parameters or (len(names) > 1 and names[1] not in options)
        else:
            has_density = names[1:2] != ["rng"]
        return cls.positional_parameters if has_density else ("variables", "rng")

    @property
    def needs_density(self) -> bool:
        """False, because the function may ignore its density."""
        return False

    def draw_graph(self, rng: Rng, variable_count: int, density: float) -> Graph:
        """Call the function with `variable_count` and any `density`. Raise `Infeasible` if the call fails."""
        arguments: list[Any] = [variable_count]
        if "density" in self._positional_parameters:
            arguments.append(None if np.isnan(density) else density)
        result = self.call_function(rng, *arguments, _spawn_rng(rng))
        if isinstance(result, Failure) and None in arguments:
            raise InputError(f"{self.label} failed without a density: {result}. Add a line such as 'density: 0.2'.")
        if isinstance(result, Failure):
            raise Infeasible(result)
        if hasattr(result, "adj"):
            import networkx as nx

            result = nx.to_numpy_array(result, weight=None)
        matrix = self.convert_to_array(result, (variable_count, variable_count))
        adjacency = (matrix != 0) & ~np.eye(variable_count, dtype=bool)
        if (adjacency != adjacency.T).any() or np.isnan(matrix[adjacency]).any():
            raise InputError(f"{self.label} should return an undirected graph or a symmetric matrix, without NaN.")
        return Graph(adjacency)


class PluginGenerator(Plugin, Generator):
    """A function `f(adjacency, rng)` that returns K, or a mapping with `matrix` and `parameters`."""

    positional_parameters: ClassVar[tuple[str, ...]] = ("adjacency", "rng")

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        """Call the function on `graph`. Raise `Infeasible` if the call fails or K is not positive definite."""
        result = self.call_function(rng, graph.adjacency.copy(), _spawn_rng(rng))
        if isinstance(result, Failure):
            raise Infeasible(result)
        parameters: Any = {}
        if isinstance(result, Mapping):
            parameters = result.get("parameters")
            if isinstance(parameters, list | None) and not parameters:  # R's `list()` has no names, so it is a list.
                parameters = {}
            if "matrix" not in result or not isinstance(parameters, Mapping):
                raise InputError(
                    f"{self.label} should return K, or a mapping with 'matrix' and a mapping 'parameters'."
                )
            result = result["matrix"]
        matrix = self.convert_to_array(result, graph.adjacency.shape)
        diagonal = matrix.diagonal()
        if not (np.isfinite(matrix).all() and 1 / _MAX_DIAGONAL <= diagonal.min() <= diagonal.max() <= _MAX_DIAGONAL):
            raise InputError(
                f"{self.label} should return a matrix that is finite, "
                f"with a diagonal between {1 / _MAX_DIAGONAL:g} and {_MAX_DIAGONAL:g}."
            )
        scales = None if np.allclose(diagonal, 1, rtol=0, atol=_TOLERANCE) else np.sqrt(diagonal)
        if scales is not None:
            matrix /= np.outer(scales, scales)
        requirement = f"{self.label} should return a matrix that is"
        asymmetry = np.abs(matrix - matrix.T)
        validate_pairs(matrix, asymmetry > _TOLERANCE, asymmetry, f"{requirement} symmetric")
        magnitudes = np.abs(matrix)
        mismatch_mask = np.where(graph.adjacency, matrix == 0, magnitudes > _TOLERANCE)
        validate_pairs(matrix, mismatch_mask, magnitudes, f"{requirement} non-zero exactly on the edges")
        matrix = (matrix + matrix.T) / 2 * graph.adjacency + np.eye(graph.variable_count)
        if np.linalg.eigvalsh(matrix)[0] < -ROUNDING_FLOOR:
            raise Infeasible("the matrix is not positive definite")
        return replace(Model.from_matrix(graph, matrix), scales=scales, parameters=parameters)


class PluginDistribution(Plugin, Distribution):
    """A function `f(covariance, n, rng)` that returns a sample, (observation, variable)."""

    positional_parameters: ClassVar[tuple[str, ...]] = ("covariance", "n", "rng")
    optional_parameters: ClassVar[tuple[str, ...]] = ("parameters",)
    # Whether the rows have exactly the covariance that the function is given, and not only its graph.
    keeps_covariance: bool = False
    _is_seeding_checked: bool = False

    def get_mean_square_scale(self) -> float | None:
        """Return 1 if the rows have the given covariance, and None if their scale is unknown."""
        return 1.0 if self.keeps_covariance else None

    @property
    def takes_parameters(self) -> bool:
        """Whether the function declares `parameters`."""
        return "parameters" in self._declared_parameters

    @property
    def is_iid_gaussian(self) -> bool:
        """False, because nothing is known about the function's distribution."""
        return False

    def draw_samples(self, request: SampleRequest) -> Iterator[SampleBatch]:
        """Yield the batches of `request`, with one call of the function for each set of independent rows."""
        variable_count = len(request.cholesky_factor)
        for source, sample_sizes in request.sample_sizes.items():
            mixing = MixingTransform(request.cholesky_factor, source.is_conditional)
            for sample_size in sample_sizes:
                position = request.positions.get((source, sample_size), {})
                batch_size = max(BATCH_VALUES // (variable_count * sample_size), 1)
                for start in request.replicates[::batch_size]:
                    replicates = range(start, min(start + batch_size, request.replicates.stop))
                    samples = self._draw_batch(request, mixing, sample_size, replicates, position)
                    yield SampleBatch(source, start, [self.insert_missing_values(samples, request.streams, start)])

    def _draw_batch(
        self,
        request: SampleRequest,
        mixing: MixingTransform,
        sample_size: int,
        replicates: range,
        position: Mapping[str, Any],
    ) -> Samples:
        """Draw `sample_size` rows with the covariance of `mixing` for each of the `replicates` of `request`.

        `position` is the cell that a failure or a crash is reported in. A failed draw leaves NaN.
        """
        failures = Failures()

        def draw_independent_rows(stream_prefix: str, row_count: int) -> Floats:
            rows = np.full((row_count, len(replicates), len(request.cholesky_factor)), np.nan)
            for index, replicate in enumerate(replicates):
                get_task_context().set_position(position, [replicate])
                draw_rows = partial(self._draw_rows, mixing.covariance, request.parameters, int(row_count))
                stream_name = f"{stream_prefix}function/{replicate}"
                sample = draw_rows(request.streams(stream_name))
                if isinstance(sample, Failure):
                    failures[index] = sample
                    continue
                rows[:, index] = sample
                if not self._is_seeding_checked and np.isfinite(sample).all():
                    self._validate_seeding(draw_rows, sample, request.streams(stream_name))
                    self._is_seeding_checked = True
            return rows

        rows = self.draw_dependent_rows(draw_independent_rows, sample_size).transpose(1, 2, 0)
        rows = self.apply_confounder_and_margins(rows, mixing)
        return Samples(np.ascontiguousarray(rows), design=self.build_design(sample_size), failures=failures)

    def _draw_rows(
        self, covariance: Floats, parameters: Mapping[str, Any], row_count: int, rng: Rng
    ) -> Floats | Failure:
        arguments = covariance.copy(), row_count, _spawn_rng(rng)
        result = self.call_function(rng, *arguments, parameters=copy.deepcopy(parameters))
        return result if isinstance(result, Failure) else self.convert_to_array(result, (row_count, len(covariance)))

    def _validate_seeding(self, draw_rows: Callable[[Rng], Floats | Failure], sample: Floats, rng: Rng) -> None:
        """Raise `PluginError` unless `draw_rows` reproduces `sample` from `rng`, and differs for another seed."""
        tolerance = _TOLERANCE * np.ptp(sample, axis=0)

        def is_same_sample(other: Floats | Failure) -> bool:
            return not isinstance(other, Failure) and bool((np.abs(other - sample) <= tolerance).all())

        if isinstance(self._function_object, RFunction):
            advice = "Draw from R's generator, which is seeded before each call, and do not call set.seed."
        else:
            advice = "Draw from its argument 'rng', or seed any other generator from 'rng' in each call."
        if not is_same_sample(draw_rows(rng)):
            raise PluginError(
                f"the distribution {self.label} returns different samples for the same seed, "
                f"so its results cannot be reproduced. {advice}"
            )
        if all(is_same_sample(draw_rows(np.random.default_rng(seed))) for seed in range(_PROBE_SEED_COUNT)):
            raise PluginError(
                f"the distribution {self.label} returns the same sample for every seed, "
                f"so all replicates would be identical. {advice}"
            )
