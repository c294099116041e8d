"""`gms_hpc.generate`: one model, and samples from it."""

import itertools
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.core.axis_values import validate_value
from gms_hpc.core.component import Choice, Count
from gms_hpc.errors import GmsError, InputError, format_option
from gms_hpc.models.base import Model
from gms_hpc.models.distributions.sampling import SampleRequest, SampleSource
from gms_hpc.models.sampler import ModelSampler
from gms_hpc.study.grid import Grid
from gms_hpc.study.random_streams import RandomStreams
from gms_hpc.study.schema import Study

if TYPE_CHECKING:
    import networkx as nx

_MAX_GENERATED_VALUES = 200_000_000


class DrawnModel:
    """The attributes that `generate` and `replay` both return for `model`. `nodes` replaces its nodes' names."""

    def __init__(self, model: Model, nodes: list[Any] | None = None) -> None:
        self.matrix: Floats = model.scaled_matrix
        self._unit_matrix = model.matrix
        self.adjacency: Bools = model.graph.adjacency
        self.nodes = nodes or list(model.graph.names)
        self.is_precision = model.is_precision

    @property
    def edge_weights(self) -> Floats:
        """Each edge's partial correlation if K is the precision matrix, and else its correlation. Zero elsewhere."""
        return np.where(self.adjacency, -self._unit_matrix if self.is_precision else self._unit_matrix, 0.0)

    @cached_property
    def graph(self) -> nx.Graph:
        """The graph, with `edge_weights` as the edges' weights."""
        import networkx as nx

        return nx.from_numpy_array(self.edge_weights, nodelist=self.nodes)


class GeneratedModel(DrawnModel):
    """A graph, a matrix on it, and the distribution that they define.

    Attributes
    ----------
    matrix
        K: positive definite, and non-zero exactly on the edges. Its diagonal is 1 under every built-in generator.
    adjacency
        The graph as a Boolean matrix.
    nodes
        The nodes, in the order of the rows.
    min_eigenvalue, repaired, fill_in
        As in `summarize(models=True)`.
    """

    def __init__(self, study: Study, nodes: list[Any] | None) -> None:
        (point,) = Grid(study).points
        (network,) = study.network
        if reason := point.find_incompatibility(network):
            raise InputError(f"{reason}.")
        model, self._streams = ModelSampler(RandomStreams(study.seed)).draw_model(point, 0)
        model = model.interpret_matrix(network.is_conditional)
        super().__init__(model, nodes)
        self.min_eigenvalue = model.min_eigenvalue
        self.repaired = model.repaired
        self.fill_in = model.fill_in
        self.inputs = study.list_input_files()
        self.notes = study.list_warnings()
        self._model = model
        self._distribution = study.distribution[0]
        self._is_conditional = network.is_conditional
        self._sample_indices = itertools.count()

    @cached_property
    def covariance(self) -> Floats:
        """K⁻¹ for a partial network, and K for the others. That is of the rows before any scales or margins."""
        if not self._is_conditional:
            return self.matrix
        inverse_factor = np.linalg.inv(self._model.compute_cholesky_factor())
        return inverse_factor.T @ inverse_factor

    def sample(self, sample_size: int) -> Floats:
        """Draw an array (`sample_size`, variable). Each call gives a new one, in an order that the seed fixes."""
        sample_index = next(self._sample_indices)
        max_sample_size = _MAX_GENERATED_VALUES // len(self.matrix)
        sample_size = validate_value("sample_size", sample_size, Annotated[Count, Field(ge=1, le=max_sample_size)])
        source = SampleSource(self._is_conditional, scatter_first=False)
        request = SampleRequest(
            streams=lambda name: self._streams(f"{name}/{sample_index}"),
            cholesky_factor=self._model.compute_cholesky_factor(),
            replicate_count=1,
            sample_sizes={source: [sample_size]},
            sample_sizes_with_rows=(),
            replicates=range(1),
            parameters=self._model.parameters,
        )
        (batch,) = self._distribution.draw_samples(request)
        _, _, (samples,) = batch
        if samples.failures:
            raise GmsError(f"the distribution {self._distribution.label} failed: {samples.failures[0]}.")
        return samples.rows[0].T


def generate(
    variables: int | None = None,
    density: float | None = None,
    graph: Choice | nx.Graph = "erdos_renyi",
    generator: Choice = "dominant_diagonal",
    seed: int = 0,
    *,
    degree: float | None = None,
    distribution: Choice = "gaussian",
    network: str = "partial",
) -> GeneratedModel:
    """Draw one model: the first that a study with these keys would draw.

    Parameters
    ----------
    variables, density, degree, graph, generator, seed, distribution
        One value each, as in a study. A NetworkX graph sets `variables` and `density`.
    network
        Decides whether the matrix is the precision (`partial`) or the covariance (the others).

    Raises
    ------
    Infeasible
        If the generator has no matrix for the graph.

    Examples
    --------
    >>> model = gms_hpc.generate(variables=10, density=0.3, seed=1)
    >>> model.matrix.shape, model.sample(200).shape
    ((10, 10), (200, 10))
    """
    config = {"graph": graph, "generator": generator, "seed": seed, "distribution": distribution, "network": network}
    optional_keys = {"variables": variables, "density": density, "degree": degree}
    config |= {key: value for key, value in optional_keys.items() if value is not None}
    # A study needs a procedure, although none is run.
    study = Study.parse(config | {"models": 1, "procedure": "SI"}, Path.cwd())
    _check_single_model(study)
    networkx_nodes = list(graph.adj) if hasattr(graph, "adj") else None
    return GeneratedModel(study, networkx_nodes)


def _check_single_model(study: Study) -> None:
    """Raise `InputError` unless `study` has one value on each axis that determines a model or its samples."""
    for axis in (*study.point_axes, "distribution", "network"):
        values = getattr(study, axis)
        if len(values) > 1:
            raise InputError(f"generate draws one model, so {axis} takes one value, not {len(values)}.")
    if len(study.axes.get(study.density_axis, ())) > 1:  # The graph has added its own density to the requested one.
        raise InputError(
            f"the graph {study.graph[0].label} fixes its own number of edges. "
            f"Leave out {format_option(study.density_axis)}."
        )
