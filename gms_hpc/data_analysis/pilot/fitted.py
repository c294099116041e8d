"""The generator `fitted`: models that a user's dataset could have come from."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Rng, to_symmetric_matrix
from gms_hpc.core.component import Count, Number
from gms_hpc.data_analysis.options import SelectOptions
from gms_hpc.data_analysis.pilot.estimates import Pilot, fit_pilot
from gms_hpc.data_analysis.pilot.posterior import Posterior
from gms_hpc.errors import Infeasible, use_option_style
from gms_hpc.models.base import Family, Generator, Graph, Model
from gms_hpc.models.graphs.families import FixedFamily
from gms_hpc.version import ALL_METRICS


class Fitted(SelectOptions, Generator):
    """Partial correlations drawn from what your data allow. The selected edges count as the true ones."""

    name: ClassVar[str] = "fitted"
    is_precision_only: ClassVar[bool] = True
    data_options: ClassVar[tuple[str, ...]] = ("data", "drop", "keep", "na", "transform", "network", "procedure")
    list_options: ClassVar[tuple[str, ...]] = ("cluster", "adjust")
    data: Path = Field(description="a table, as `gms-hpc select` reads it")
    at_least: Number | None = Field(None, gt=0, lt=1, description="count all pairs this strong as true instead")
    seed: Count = Field(0, description="the seed of the table's imputations, as in `gms-hpc select`")
    _graph: Graph
    _posterior: Posterior
    _min_eigenvalue: float

    @classmethod
    def from_pilot(cls, pilot: Pilot, options: dict[str, Any]) -> Self:
        """Create the generator with `options` from a `pilot` that is already fitted, without reading `data`."""
        generator = cls(**options)
        generator._load_pilot(pilot)
        return generator

    def load_inputs(self, study_directory: Path) -> None:
        """Read and fit `data`, which is relative to `study_directory`."""
        with use_option_style("study"):
            method = self.build_method(study_directory)
            dataset = self.read_dataset_for_method(method, study_directory / self.data.expanduser())
            self._load_pilot(fit_pilot(dataset, method, self.alpha, self.seed))

    def _load_pilot(self, pilot: Pilot) -> None:
        names = pilot.fit.dataset.names
        self._graph = Graph(to_symmetric_matrix(pilot.fit.result.edges[0, 0], len(names)), names)
        self._posterior = Posterior(pilot.fisher_z, pilot.information)
        observed_matrix = np.eye(len(names)) - to_symmetric_matrix(np.tanh(pilot.fisher_z), len(names))
        self._min_eigenvalue = float(np.clip(np.linalg.eigvalsh(observed_matrix)[0], 1e-6, 0.05))

    def revisions(self) -> dict[str, int]:
        return {ALL_METRICS: 1}

    def get_given_options(self) -> dict[str, Any]:
        """Return the options that were set, as JSON values. A function passed from Python is written as its name."""
        options = self.model_dump(
            mode="json", exclude_unset=True, fallback=lambda value: getattr(value, "__name__", str(value))
        )
        return {"name": self.name, "data": options.pop("data"), **options}

    def serialize_inputs(self) -> bytes:
        """Return a digest of the estimates and the graph. Rounding keeps it the same on another processor."""
        rounded_z = self._posterior.fisher_z.round(5) + 0.0  # Adding 0.0 turns −0.0 into 0.0.
        estimates = np.append(rounded_z, np.log(self._posterior.information).round(2))
        return hashlib.sha256(estimates.tobytes() + self._graph.edge_mask.tobytes()).digest()

    def get_graph_family(self) -> Family:
        """Return the family whose only graph is the selected one."""
        return FixedFamily.from_graph(self._graph)

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        """Draw each pair independently from its posterior, and shrink the matrix if it is not positive definite."""
        variable_count = graph.variable_count
        partial_correlations = to_symmetric_matrix(self._posterior.draw_partial_correlations(rng), variable_count)
        model = Model.from_matrix(graph, np.eye(variable_count) - partial_correlations, self._min_eigenvalue)
        if not self.at_least:
            return model
        strong_graph = Graph((np.abs(model.matrix) >= self.at_least) & ~np.eye(variable_count, dtype=bool), graph.names)
        if not strong_graph.edge_mask.any():
            raise Infeasible(f"no pair of this draw is as strong as {self.at_least:g}")
        return replace(model, graph=strong_graph)
