"""The uniform and G-Wishart distributions of matrices on any graph, by Gibbs sampling of whole rows."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Bools, Floats, Rng
from gms_hpc.core.component import Count, Number
from gms_hpc.core.jit import kernel
from gms_hpc.models.base import Generator, Graph, Model
from gms_hpc.numerics.linalg import factorize_cholesky
from gms_hpc.numerics.simd.kernel import copy_aligned

# Rank-one updates accumulate rounding error, so the inverse is recomputed after this many sweeps.
_SWEEPS_PER_INVERSION = 5


class GibbsGenerator(Generator):
    """A generator that runs a Gibbs sampler for `sweeps` passes over the rows of K."""

    sweeps: Count = Field(20, ge=1, le=100_000, description="Gibbs sweeps over the rows, from the identity")

    def run_gibbs_sampler(self, rng: Rng, graph: Graph, dof: float) -> Model:
        """Draw K on `graph` from the density that is proportional to det K to the power (`dof` − 2)/2."""
        matrix = np.eye(graph.variable_count)
        inverse = copy_aligned(matrix)
        for first_sweep in range(0, self.sweeps, _SWEEPS_PER_INVERSION):
            if first_sweep:
                inverse[:] = np.linalg.inv(matrix)
            # Passing `rng` to a kernel takes longer than a sweep of a small graph, so one call runs several.
            sweep_count = min(_SWEEPS_PER_INVERSION, self.sweeps - first_sweep)
            _resample_rows(matrix, inverse, graph.adjacency, dof, sweep_count, rng)
        return Model.from_matrix(graph, matrix)


class Uniform(GibbsGenerator):
    """Uniform over all valid matrices on the graph, with no triangulation."""

    name: ClassVar[str] = "uniform"

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        return self.run_gibbs_sampler(rng, graph, 2.0)


class GWishart(GibbsGenerator):
    """The G-Wishart distribution of Bayesian studies, with the identity as its scale, and then a unit diagonal."""

    name: ClassVar[str] = "g_wishart"
    dof: Number = Field(3.0, ge=2, le=1e6, description="degrees of freedom; more give weaker edges, and 2 is uniform")

    def draw_model(self, rng: Rng, graph: Graph) -> Model:
        return self.run_gibbs_sampler(rng, graph, self.dof)


@kernel(
    "void(f8[:, ::1], f8[:, ::1], b1[:, ::1], f8, i8, npy_rng)",
    reorder_sums=True,
    calls=[factorize_cholesky],
    interruptible_size=40_000,
)
def _resample_rows(matrix: Floats, inverse: Floats, adjacency: Bools, dof: float, sweep_count: int, rng: Rng) -> None:
    """Run `sweep_count` Gibbs sweeps over the rows of `matrix`, and update it and its `inverse` in place.

    The entries x of row i on its edges in `adjacency` keep the matrix positive definite if xᵀWx < 1. W is the
    neighbors' block of the inverse of `matrix` without row and column i. `dof` = 2 makes x uniform in that ellipsoid.
    """
    variable_count = len(matrix)
    factor = np.empty((variable_count, variable_count))
    neighbors = np.empty(variable_count, np.uint64)
    x = np.empty(variable_count)
    downdate = np.empty(variable_count)
    update = np.empty(variable_count)
    for step in range(sweep_count * variable_count):
        i = np.uint64(step % variable_count)
        degree = 0
        for j in range(variable_count):
            neighbors[degree] = j
            degree += adjacency[i, j]
        if degree == 0:
            continue

        # Without row and column i, the inverse is `inverse` − downdate·downdateᵀ. Factorize its block W.
        scale = 1 / np.sqrt(inverse[i, i])
        for k in range(variable_count):
            downdate[k] = inverse[i, k] * scale
        for a in range(degree):
            neighbor = neighbors[a]
            for b in range(np.uint64(a), np.uint64(degree)):
                factor[a, b] = inverse[neighbor, neighbors[b]] - downdate[neighbor] * downdate[neighbors[b]]
        factorize_cholesky(factor, degree)

        # A uniform point on a sphere, with two coordinates dropped, is uniform in the ball. In general `dof` are
        # dropped. Back substitution then maps the ball to the ellipsoid.
        dropped_squares = squared_norm = 2 * rng.standard_gamma(dof / 2)
        for a in range(degree):
            x[a] = rng.standard_normal()
            squared_norm += x[a] * x[a]
        scale = 1 / np.sqrt(squared_norm)
        for a in range(degree - 1, -1, -1):
            residual = x[a] * scale
            for b in range(np.uint64(a + 1), np.uint64(degree)):
                residual -= factor[a, b] * x[b]
            x[a] = residual * (1 / factor[a, a])

        # Store the row. The new inverse is `inverse` − downdate·downdateᵀ + update·updateᵀ.
        update[:] = 0.0
        inner_product = 0.0
        for a in range(degree):
            weight = x[a]
            matrix[i, neighbors[a]] = matrix[neighbors[a], i] = weight
            inner_product += weight * downdate[neighbors[a]]
            inverse_row = inverse[neighbors[a]]
            for k in range(variable_count):
                update[k] += weight * inverse_row[k]
        scale = np.sqrt(squared_norm / dropped_squares)
        for k in range(variable_count):
            update[k] = (update[k] - inner_product * downdate[k]) * scale
        update[i] = -scale
        for j in range(variable_count):
            inverse_row = inverse[j]
            update_entry = update[j]
            downdate_entry = downdate[j]
            for k in range(variable_count):
                inverse_row[k] += update_entry * update[k] - downdate_entry * downdate[k]
