"""The generator of matrices whose edges have a chosen mean, like those of empirical correlation matrices."""

from pathlib import Path
from typing import ClassVar

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Floats, Rng, get_pair_indices, to_symmetric_matrix
from gms_hpc.core.component import Number
from gms_hpc.errors import Infeasible, InputError
from gms_hpc.models.base import Generator, Graph, Model
from gms_hpc.numerics.nearest_correlation import find_nearest_correlation

_ZERO_TOLERANCE = 1e-12


class Shifted(Generator):
    """The valid matrix nearest to a target, with a bound on the mean of its edges."""

    name: ClassVar[str] = "shifted"
    can_fail: ClassVar[bool] = True
    data_options: ClassVar[tuple[str, ...]] = ("target",)
    mean: Number = Field(0.1, gt=-1, lt=1, description="minimum mean over the edges; if negative, the maximum")
    floor: Number = Field(0.05, ge=1e-6, lt=1, description="minimum eigenvalue")
    spread: Number = Field(1.0, gt=0, le=10, description="a random target is uniform on ±spread")
    target: list[list[Number]] | None = Field(None, description="an N × N matrix in place of a random target")

    def load_inputs(self, study_directory: Path) -> None:
        if self.target is None:
            return
        if {len(row) for row in self.target} != {len(self.target)}:
            raise InputError("shifted: target should be a square matrix, written as a list of its rows.")
        if not np.allclose(self.target, np.transpose(self.target)):
            raise InputError("shifted: target should be symmetric.")

    def serialize_inputs(self) -> bytes:
        return np.array(self.target or []).tobytes()

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        target = to_symmetric_matrix(self._draw_target_entries(rng, graph) * graph.edge_mask, graph.variable_count)
        matrix = find_nearest_correlation(target, graph.adjacency, self.mean, self.floor)
        if self.target is not None and (np.abs(matrix[graph.adjacency]) < _ZERO_TOLERANCE).any():
            raise Infeasible("the matrix nearest to the target is zero on an edge; make the target non-zero there")
        return Model.from_matrix(graph, matrix)

    def _draw_target_entries(self, rng: Rng, graph: Graph) -> Floats:
        """Return a target for each pair of `graph`, in pair order: from the option `target`, or else random."""
        if self.target is None:
            return rng.uniform(-self.spread, self.spread, len(graph.edge_mask))
        if len(self.target) != graph.variable_count:
            raise Infeasible(f"the target has {len(self.target)} rows, but there are {graph.variable_count} variables")
        return np.array(self.target)[get_pair_indices(graph.variable_count)]
