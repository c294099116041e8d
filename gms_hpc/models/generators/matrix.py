"""The generator of a user's partial correlations, and the base class of generators with one fixed model."""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Floats, Rng, scale_to_unit_diagonal
from gms_hpc.core.component import Number
from gms_hpc.errors import InputError
from gms_hpc.models.base import ROUNDING_FLOOR, Family, Generator, Graph, Model
from gms_hpc.models.graphs.custom import order_nodes
from gms_hpc.models.graphs.families import FixedFamily
from gms_hpc.tabular.dataset import MAX_VARIABLES
from gms_hpc.tabular.readers.edge_list import has_edge_header, read_edges


class FixedModelGenerator(Generator):
    """A generator whose every draw is the model in `file`, which determines the graph too."""

    data_options: ClassVar[tuple[str, ...]] = ("file",)
    file: Path
    _model: Model

    def read_model(self, path: Path) -> Model:
        """Read the model from `path`, or raise `InputError`."""
        raise NotImplementedError

    def load_inputs(self, study_directory: Path) -> None:
        path = study_directory / self.file.expanduser()
        try:
            self._model = self.read_model(path)
        except InputError as error:
            message = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{self.file}: {message}") from None

    @property
    def matrix(self) -> Floats:
        """The model's matrix K."""
        return self._model.matrix

    def serialize_inputs(self) -> bytes:
        return self._model.matrix.tobytes()

    def get_graph_family(self) -> Family:
        return FixedFamily.from_graph(self._model.graph)

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        return self._model


class Matrix(FixedModelGenerator):
    """Partial correlations of your own. They set the graph too."""

    name: ClassVar[str] = "matrix"
    is_precision_only: ClassVar[bool] = True
    file: Path = Field(description="a symmetric matrix, or a table with the columns source, target and weight")
    at_least: Number | None = Field(None, gt=0, lt=1, description="count only the edges this strong as true")

    def read_model(self, path: Path) -> Model:
        names, partial_correlations = _read_partial_correlations(path)
        return _restrict_truth(build_partial_correlation_model(names, partial_correlations), self.at_least)

    def restrict_truth(self, at_least: float) -> Matrix:
        """Return a copy of this generator with the option `at_least`."""
        generator = self.from_options({"file": self.file, "at_least": at_least})
        generator._model = _restrict_truth(self._model, at_least)
        return generator

    @classmethod
    def from_array(cls, values: Any) -> Matrix:
        """Create the generator from `values`, a square array or DataFrame, in place of a file.

        They are partial correlations, unless a DataFrame's index has the name that marks a precision matrix.
        """
        from gms_hpc.tabular.readers.matrix import PRECISION_LABEL, complete_symmetric_matrix, get_row_names, match_rows

        matrix = _to_square_array(values)
        names: list[Any] = list(range(len(matrix)))
        is_precision = False
        if hasattr(values, "columns"):
            names = list(values.columns)
            matrix = matrix[match_rows(get_row_names(values) or names, names)]
            is_precision = values.index.name == PRECISION_LABEL
        partial_correlations = _to_partial_correlations(complete_symmetric_matrix(names, matrix), is_precision)
        generator = cls.from_options({"file": "model"})
        generator._model = build_partial_correlation_model(names, partial_correlations)
        return generator


def build_partial_correlation_model(names: list[Any], partial_correlations: Floats) -> Model:
    """Return the model on nodes with these `names` that has the `partial_correlations`, whose diagonal is zero."""
    _check_variable_count(len(names))
    magnitudes = np.abs(partial_correlations)
    if magnitudes.max() >= 1:
        row, column = np.unravel_index(magnitudes.argmax(), magnitudes.shape)
        raise InputError(
            f"partial correlations lie between −1 and 1, but that of {names[row]} and {names[column]} is "
            f"{partial_correlations[row, column]:g}."
        )
    precision = np.eye(len(names)) - partial_correlations
    min_eigenvalue = np.linalg.eigvalsh(precision)[0]
    # A generated matrix can have the smallest eigenvalue ROUNDING_FLOOR, up to rounding error.
    if min_eigenvalue < ROUNDING_FLOOR / 2:
        raise InputError(
            "no distribution has these partial correlations: their precision matrix is not positive definite. "
            f"Multiplied by less than {1 / (1 - min_eigenvalue):.3g}, they would be valid. If they are marginal "
            "correlations, use the generator 'correlation'."
        )
    return Model.from_matrix(Graph(partial_correlations != 0, names), precision)


def _check_variable_count(variable_count: int) -> None:
    if not 2 <= variable_count <= MAX_VARIABLES:
        raise InputError(f"a model needs 2 to {MAX_VARIABLES:,} variables, not {variable_count:,}.")


def _restrict_truth(model: Model, at_least: float | None) -> Model:
    """Return `model` with the same matrix, and only the edges whose absolute value is `at_least` or more."""
    if at_least is None:
        return model
    adjacency = model.graph.adjacency & (np.abs(model.matrix) >= at_least)
    return replace(model, graph=Graph(adjacency, model.graph.names))


def _to_square_array(values: Any) -> Floats:
    """Copy `values` into a square array of floats, or raise `InputError`."""
    message = "a model should be a square matrix of partial correlations, or a file."
    try:
        matrix = np.array(values, float)
    except TypeError, ValueError:
        raise InputError(message) from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(message)
    return matrix


def _to_partial_correlations(matrix: Floats, is_precision: bool) -> Floats:
    """Return partial correlations with a zero diagonal. `matrix` holds them already, unless `is_precision`."""
    if is_precision:
        if not (matrix.diagonal() > 0).all():
            raise InputError("the diagonal of a precision matrix should be positive.")
        matrix = -scale_to_unit_diagonal(matrix)
    diagonal = np.nan_to_num(matrix.diagonal()).round(12)
    if not np.isin(diagonal, (0, 1, -1)).all():
        raise InputError("the diagonal of a matrix of partial correlations should be 0 or 1.")
    np.fill_diagonal(matrix, 0)
    return matrix


def _read_partial_correlations(path: Path) -> tuple[list[Any], Floats]:
    """Return the variable names and partial correlations in `path`, which holds a matrix or a weighted edge list."""
    from gms_hpc.tabular.readers.matrix import read_matrix

    is_edge_list = has_edge_header(path)
    matrix_file = None if is_edge_list else read_matrix(path)
    if matrix_file:
        return matrix_file.names, _to_partial_correlations(matrix_file.values, matrix_file.is_precision)
    try:
        nodes, edges = read_edges(path)
    except InputError as error:
        if is_edge_list:
            raise
        raise InputError(f"this is no square matrix, with any names before its values. As a list: {error}") from None
    names = order_nodes(nodes)
    return names, _build_weight_matrix(names, edges)


def _build_weight_matrix(names: list[Any], edges: list[Any]) -> Floats:
    """Return the symmetric matrix of `edges`, which are (source, target, weight), with rows in the order of `names`."""
    if len(names) > MAX_VARIABLES:  # The matrix might not fit in memory.
        _check_variable_count(len(names))
    node_indices = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(names), len(names)))
    for source, target, weight in edges:
        if source == target or not isinstance(weight, int | float) or not np.isfinite(weight):
            raise InputError(
                f"the edge {source}–{target} should join two different nodes, and have a weight. A model is a square "
                "matrix or a list of edges, and not a table of data."
            )
        row, column = node_indices[source], node_indices[target]
        if matrix[row, column] not in (0, weight):
            raise InputError(
                f"the edge {source}–{target} has two weights, {matrix[row, column]:g} and {weight:g}. Keep one."
            )
        matrix[row, column] = matrix[column, row] = weight
    return matrix
