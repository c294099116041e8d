"""The generator of a user's correlation matrix."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Floats, scale_to_unit_diagonal
from gms_hpc.errors import InputError
from gms_hpc.models.base import ROUNDING_FLOOR, Graph, Model
from gms_hpc.models.generators.matrix import FixedModelGenerator
from gms_hpc.tabular.dataset import MAX_VARIABLES


class Correlation(FixedModelGenerator):
    """A correlation matrix of your own. The partial networks look for the graph of its inverse."""

    name: ClassVar[str] = "correlation"
    file: Path = Field(description="a correlation or covariance matrix, or one triangle of it")

    def read_model(self, path: Path) -> Model:
        from gms_hpc.tabular.readers.matrix import read_matrix, to_correlation_matrix

        matrix_file = read_matrix(path)
        if not matrix_file or len(matrix_file.names) > MAX_VARIABLES:
            raise InputError(f"expected a square matrix of 2 to {MAX_VARIABLES:,} variables.")
        names = matrix_file.names
        correlations = to_correlation_matrix(names, matrix_file.values)
        min_eigenvalue = np.linalg.eigvalsh(correlations)[0]
        if min_eigenvalue < ROUNDING_FLOOR:
            raise InputError(
                f"the matrix is not positive definite: its smallest eigenvalue is {min_eigenvalue:.2g}. "
                "Give its entries with more digits."
            )
        if matrix_file.is_precision:
            correlations = scale_to_unit_diagonal(np.linalg.inv(correlations))
        precision = scale_to_unit_diagonal(np.linalg.inv(correlations))
        return replace(_build_model(correlations, names), precision_model=_build_model(precision, names))


def _build_model(matrix: Floats, names: list[Any]) -> Model:
    """Return the model of `matrix` on nodes with these `names`. Its edges are the entries above rounding error."""
    matrix = np.where(np.abs(matrix) > ROUNDING_FLOOR, matrix, 0.0)
    adjacency = (matrix != 0) & ~np.eye(len(matrix), dtype=bool)
    return Model.from_matrix(Graph(adjacency, names), matrix)
