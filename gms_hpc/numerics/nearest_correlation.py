"""The nearest correlation matrix with a given graph, by Newton's method on the dual problem.

This extends Qi and Sun (2006, SIAM J. Matrix Anal. Appl. 28, 360) from a unit diagonal to zeros on the non-edges and a
given sum over the edges. K = min_eigenvalue·I + Y, with Y positive semi-definite. The Lagrange multipliers form a
matrix Z that is free off the edges and constant on them, and Y is the positive part of target + Z.
"""

from dataclasses import dataclass

import numpy as np

from gms_hpc.core.arrays import Bools, Floats
from gms_hpc.errors import Infeasible

_TOLERANCE = 1e-10
_MAX_NEWTON_STEPS = 100
_MAX_CONJUGATE_GRADIENT_STEPS = 200


def find_nearest_correlation(target: Floats, adjacency: Bools, edge_mean: float, min_eigenvalue: float) -> Floats:
    """Return the matrix with a unit diagonal that is nearest to `target` in Frobenius norm, or raise `Infeasible`.

    Parameters
    ----------
    target : (variable, variable)
        A symmetric matrix that is zero except on the edges.
    adjacency : (variable, variable)
        The edges. All other off-diagonal entries of the result are zero.
    edge_mean
        A bound on the result's mean over the edges: an upper bound if negative, otherwise a lower bound.
    min_eigenvalue
        A lower bound on the result's eigenvalues.
    """
    if not adjacency.any():
        return np.eye(len(target))
    # The margin covers the decrease of an eigenvalue when the constraints are enforced exactly at the end.
    diagonal = 1 - min_eigenvalue - 2 * _TOLERANCE
    sign = -1 if edge_mean < 0 else 1
    optimum = _DualProblem(target, adjacency, diagonal, edge_mean).find_optimum()
    # The problem is convex, so the bound on the mean holds as an equality unless its multiplier has the wrong sign.
    if optimum is None or sign * optimum.multipliers[adjacency][0] < 0:
        optimum = _DualProblem(target, adjacency, diagonal, None).find_optimum()
        if optimum is None or sign * (optimum.positive_part[adjacency].mean() - edge_mean) < -_TOLERANCE:
            raise Infeasible(
                f"no matrix was found on this graph with mean {edge_mean:g} over the edges and smallest "
                f"eigenvalue {min_eigenvalue:g}: bring 'mean' nearer to 0, or lower 'floor'"
            )
    matrix = (optimum.positive_part + optimum.positive_part.T) / 2 * adjacency
    matrix[adjacency] += sign * max(sign * (edge_mean - matrix[adjacency].mean()), 0)
    return matrix + np.eye(len(target))


@dataclass
class _DualPoint:
    """The multipliers Z, the spectrum and positive part Y of target + Z, and the dual objective with its gradient."""

    multipliers: Floats
    eigenvalues: Floats
    eigenvectors: Floats
    positive_part: Floats
    gradient: Floats
    objective: float


class _DualProblem:
    """The dual problem for Y with the given `diagonal`, and with `edge_mean` as an equality unless it is None."""

    def __init__(self, target: Floats, adjacency: Bools, diagonal: float, edge_mean: float | None) -> None:
        self.non_edge_mask = 1.0 - adjacency
        self.edge_direction = np.zeros_like(target) if edge_mean is None else adjacency / np.sqrt(adjacency.sum())
        self.constraint_values = diagonal * np.eye(len(target)) + (edge_mean or 0.0) * adjacency
        self.target = target + diagonal * np.eye(len(target))

    def project_on_constraints(self, matrix: Floats) -> Floats:
        """Return the constrained part of `matrix`: its diagonal, its non-edges and its mean over the edges."""
        return matrix * self.non_edge_mask + np.vdot(matrix, self.edge_direction) * self.edge_direction

    def evaluate_point(self, multipliers: Floats) -> _DualPoint:
        """Compute the objective and its gradient at `multipliers`."""
        eigenvalues, eigenvectors = np.linalg.eigh(self.target + multipliers)
        clipped_eigenvalues = np.maximum(eigenvalues, 0)
        positive_part = (eigenvectors * clipped_eigenvalues) @ eigenvectors.T
        objective = float(clipped_eigenvalues @ clipped_eigenvalues / 2 - np.vdot(self.constraint_values, multipliers))
        gradient = self.project_on_constraints(positive_part - self.constraint_values)
        return _DualPoint(multipliers, eigenvalues, eigenvectors, positive_part, gradient, objective)

    def find_optimum(self) -> _DualPoint | None:
        """Run Newton's method with Armijo's line search. Return None on infeasibility or without convergence."""
        point = self.evaluate_point(self.project_on_constraints(self.constraint_values - self.target))
        for _ in range(_MAX_NEWTON_STEPS):
            gradient_norm = float(np.linalg.norm(point.gradient))
            if gradient_norm < _TOLERANCE:
                return point
            if self.is_infeasibility_certificate(point):
                return None
            step = self.compute_newton_step(point, gradient_norm)
            slope = float(np.vdot(step, point.gradient))
            rounding_error = 1e-13 * (1 + abs(point.objective) + point.eigenvalues[-1] ** 2)
            for step_length in 0.5 ** np.arange(30):
                candidate = self.evaluate_point(point.multipliers + step_length * step)
                if candidate.objective <= point.objective + 1e-4 * step_length * slope + rounding_error:
                    break
            point = candidate
        return None

    def is_infeasibility_certificate(self, point: _DualPoint) -> bool:
        """Return whether `point` violates ⟨constraint_values, Z⟩ = ⟨Y, Z⟩ ≤ tr(Y)·λmax(Z), true for any feasible Y."""
        if point.objective > 0:  # A certificate needs large multipliers, which make the objective negative.
            return False
        max_eigenvalue = np.linalg.eigvalsh(point.multipliers)[-1]
        upper_bound = np.trace(self.constraint_values) * max_eigenvalue + 1e-9
        return bool(np.vdot(self.constraint_values, point.multipliers) > upper_bound)

    def compute_newton_step(self, point: _DualPoint, gradient_norm: float) -> Floats:
        """Solve the damped Newton system at `point` by conjugate gradients, to an accuracy set by `gradient_norm`."""
        from scipy.sparse.linalg import LinearOperator, cg

        eigenvalues = point.eigenvalues
        eigenvectors = point.eigenvectors
        # The derivative of the positive part is the identity minus a term that involves only the eigenvectors of
        # negative eigenvalues, which are few. `weights` is half of that term, in the basis of eigenvectors.
        negative_mask = eigenvalues < 0
        negative_vectors = eigenvectors[:, negative_mask]
        negative_values = eigenvalues[negative_mask, None]
        weights = np.where(negative_mask, 0.5, negative_values / (negative_values - np.maximum(eigenvalues, 0)))
        damping = 1e-4 * min(gradient_norm, 1)

        def apply_hessian(flat_direction: Floats) -> Floats:
            direction = flat_direction.reshape(eigenvectors.shape)
            rotated_direction = negative_vectors.T @ direction @ eigenvectors
            half_term = negative_vectors @ ((weights * rotated_direction) @ eigenvectors.T)
            return (self.project_on_constraints(direction - half_term - half_term.T) + damping * direction).ravel()

        step, _ = cg(
            LinearOperator((eigenvectors.size, eigenvectors.size), apply_hessian, dtype=float),
            -point.gradient.ravel(),
            rtol=min(0.1, gradient_norm**0.5),
            atol=_TOLERANCE / 4,
            maxiter=_MAX_CONJUGATE_GRADIENT_STEPS,
        )
        step = step.reshape(eigenvectors.shape)
        return (step + step.T) / 2
