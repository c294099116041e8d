"""Adapters that make a user's function a network or a procedure."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from gms_hpc.core.arrays import Floats, count_pairs, get_pair_indices, scale_to_unit_diagonal, to_symmetric_matrix
from gms_hpc.core.task_context import check_cancelled, iterate_replicates
from gms_hpc.errors import Failure, InputError
from gms_hpc.plugins.base import Plugin
from gms_hpc.plugins.introspection import list_required_parameters
from gms_hpc.plugins.r.function import RFunction
from gms_hpc.plugins.validation import (
    ZERO_TOLERANCE,
    extract_result_parts,
    get_off_diagonal,
    symmetrize_zeros,
    to_dense,
    validate_symmetry,
)
from gms_hpc.selection.difference import TwoGroupSamples
from gms_hpc.selection.evidence import AppliedTest, Evidence, PairwiseEvidence
from gms_hpc.selection.fit_context import FitContext
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.null_distributions import NormalNull
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.selection.result import Result
from gms_hpc.selection.samples import Failures, Samples


class SamplePlugin(Plugin):
    """A plug-in whose function takes one sample, or those of two groups."""

    positional_parameters: ClassVar[tuple[str, ...]] = ("sample",)

    @classmethod
    def _get_positional_parameters(cls, function: Any, options: dict[str, Any]) -> tuple[str, ...]:
        """A function takes two samples if nothing else would fill its second required parameter."""
        supplied_names = {*options, *cls._get_optional_parameters(function)}
        required_names = list_required_parameters(function)
        if len(required_names) > 1 and required_names[1] not in supplied_names and not _takes_correlations(function):
            return "first_sample", "second_sample"
        return cls.positional_parameters

    @classmethod
    def _get_optional_parameters(cls, function: Any) -> tuple[str, ...]:
        return (*cls.optional_parameters, "n") if _takes_correlations(function) else cls.optional_parameters

    @property
    def takes_two_samples(self) -> bool:
        """Whether the function compares two groups."""
        return len(self._positional_parameters) == 2

    def validate_single_sample(self) -> None:
        """Raise `InputError` if the function requires a second argument. In R that shows only if it is used."""
        if self.takes_two_samples and not isinstance(self._function_object, RFunction):
            name = list_required_parameters(self._get_callable())[1]
            raise InputError(
                f"{self.function} cannot be called with (sample): missing a required argument: '{name}'. Give it as an "
                "option. If it is a second group's sample, use the target difference, or compare groups in select."
            )

    def call_on_sample(self, samples: Samples, replicate: int, **optional_arguments: Any) -> Any:
        """Return the function's result, or a `Failure`, for the sample at index `replicate` of `samples`."""
        check_cancelled()
        rng = samples.create_rng(replicate, self.function)
        if _takes_correlations(self._function_object):
            return self.call_function(rng, samples.correlations[replicate], n=samples.sample_size, **optional_arguments)
        groups = samples.groups if isinstance(samples, TwoGroupSamples) else [samples]
        return self.call_function(rng, *(group.rows[replicate].T.copy() for group in groups), **optional_arguments)

    def parse_pair_values(self, result: Any, variable_count: int, quantity: str) -> Floats | Failure:
        """Return one value for each pair from `result`, which is such a vector or a symmetric matrix of `quantity`."""
        shapes = (variable_count, variable_count), (count_pairs(variable_count),)
        array = self.convert_to_array(result, *shapes, qualifier=f" of {quantity}")
        matrix = array if array.ndim == 2 else to_symmetric_matrix(array, variable_count)
        if np.isnan(get_off_diagonal(matrix)).any():
            return Failure(f"one of its {quantity} is NaN")
        validate_symmetry(matrix, self.label, quantity)
        return matrix[get_pair_indices(variable_count)]

    def parse_p_values(self, result: Any, variable_count: int) -> Floats | Failure:
        """Return the p-value of each pair from `result`. Raise `InputError` if it is Boolean or outside [0, 1]."""
        p_values = self.parse_pair_values(result, variable_count, "p-values")
        if isinstance(p_values, Failure):
            return p_values
        if np.asarray(result).dtype == bool or p_values.min() < 0 or p_values.max() > 1:
            raise InputError(
                f"{self.label} should return p-values, from 0 to 1. If it returns a graph, list it under 'procedure'."
            )
        return p_values


class PluginNetwork(SamplePlugin, Network):
    """A function `f(sample)` that returns a p-value for each pair."""

    optional_parameters: ClassVar[tuple[str, ...]] = ("rng",)
    has_standard_errors: ClassVar[bool] = False
    misled_by: ClassVar[tuple[str, ...]] = ()  # Its assumptions are unknown.
    # `pearson` is `marginal` on the samples of the network `pearson`, which has separate ones on Gaussian data.
    truth: Literal["partial", "marginal", "pearson"]

    @property
    def is_conditional(self) -> bool:
        """Whether the function tests conditional independence."""
        return self.truth == "partial"

    @property
    def scatter_first(self) -> bool:
        """Whether Gaussian samples are drawn from their scatter matrix, as for `partial` and `pearson`."""
        return self.truth != "marginal"

    def compute_evidence(self, samples: Samples) -> Evidence:
        """Call the function on each of the `samples`. A pair's value is the absolute z-score of its p-value."""
        p_values = np.ones((samples.replicate_count, count_pairs(samples.variable_count)))
        failures = Failures()
        for replicate in iterate_replicates(samples.replicate_count):
            outcome = self._compute_p_values(samples, replicate)
            if isinstance(outcome, Failure):
                failures[replicate] = outcome
            else:
                p_values[replicate] = outcome
        z_scores = NormalNull(1).compute_critical_values(np.maximum(p_values, 1e-300))
        standard_errors = np.full(z_scores.shape, np.nan)
        applied_test = AppliedTest(self.label, "Your own test. A value is the size of its p-value's z-score.")
        return PairwiseEvidence(z_scores, p_values, standard_errors, failures=failures, applied_test=applied_test)

    def _compute_p_values(self, samples: Samples, replicate: int) -> Floats | Failure:
        result = self.call_on_sample(samples, replicate)
        if isinstance(result, Failure):
            return result
        if isinstance(result, Mapping):
            result = extract_result_parts(result, self.label).get("p_values")
            if result is None:
                raise InputError(f"{self.label} returns no p_values, so list it under 'procedure'.")
        return self.parse_p_values(result, samples.variable_count)


class PluginProcedure(SamplePlugin, Procedure):
    """A function `f(sample)` that returns a matrix that is non-zero on the edges, or a mapping with `RESULT_KEYS`."""

    optional_parameters: ClassVar[tuple[str, ...]] = ("alpha", "rng")
    has_estimate: ClassVar[bool] = True

    @property
    def needs_level(self) -> bool:
        """Whether the function takes `alpha` from the study."""
        return "alpha" in self._declared_parameters

    def select_edges(self, context: FitContext) -> Result:
        """Call the function on each sample of `context`, and at each level if it takes `alpha`."""
        samples = context.samples
        alphas = context.settings.alphas if self.needs_level else context.settings.alphas[:1]
        batch_shape = samples.replicate_count, len(alphas)
        matrix_shape = samples.variable_count, samples.variable_count
        arrays = _allocate_result_arrays(batch_shape, samples.variable_count)
        failures = Failures()
        failure_mask = np.zeros(batch_shape, bool)
        bare_matrices = []
        for replicate in iterate_replicates(samples.replicate_count):
            for level, alpha in enumerate(alphas):
                result = self.call_on_sample(samples, replicate, alpha=alpha)
                parts = self._parse_result(result, samples.get_replicate(replicate), context.network.is_conditional)
                if isinstance(parts, Failure):
                    failures[replicate] = parts
                    failure_mask[replicate, level] = True
                    continue
                for name, values in parts.items():
                    arrays[name][replicate, level] = values
                if context.settings.is_preflight and not isinstance(result, Mapping) and _has_float_dtype(result):
                    bare_matrices.append(self.convert_to_array(result, matrix_shape))
        self._reject_probabilities(bare_matrices)
        return Result(
            arrays["edges"] != 0,
            failures,
            values=lambda: arrays["values"],
            scores=lambda: arrays["scores"],
            estimate=lambda: arrays["precision"],
            p_values=lambda: arrays["p_values"],
            failed_levels=failure_mask,
        )

    def _reject_probabilities(self, matrices: list[Floats]) -> None:
        """Raise `InputError` if the `matrices`, which would be read as edge weights, appear to hold probabilities."""
        if matrices and _resemble_probabilities(np.array(matrices)):
            raise InputError(
                f"{self.label} seems to return p-values or other probabilities, which would score as a nearly complete "
                f"graph. If small ones mean an edge, list it under 'network', as {{name: \"{self.function}\", "
                "truth: partial}. If large ones do, as posterior probabilities do, return them as 'scores', with "
                "'edges' beside them."
            )

    def _parse_result(self, result: Any, sample: Samples, is_conditional: bool) -> dict[str, Floats] | Failure:
        """Convert the function's `result` on `sample`, a batch of one, to entries of the result arrays, by name.

        If `is_conditional`, the values are partial correlations, and otherwise correlations.
        """
        if isinstance(result, Failure):
            return result
        is_bare = not isinstance(result, Mapping)
        returned = {"edges": result} if is_bare else extract_result_parts(result, self.label)
        if not returned.keys() & {"edges", "precision"}:
            advice = " To choose them by a multiple test, list it under 'network'." if "p_values" in returned else ""
            raise InputError(f"{self.label} should return 'edges' or 'precision' too.{advice}")
        parts: dict[str, Any] = {}
        for key in ("edges", "precision"):
            if key in returned:
                matrix_parts = self._parse_matrix(returned[key], None if is_bare else key, sample, is_conditional)
                if isinstance(matrix_parts, Failure):
                    return matrix_parts
                if "edges" in parts:  # Explicit edges take precedence over the non-zeros of the estimate.
                    del matrix_parts["edges"]
                parts |= matrix_parts
        if "values" in parts:
            parts["scores"] = np.abs(parts["values"])
            if _is_binary(parts["values"]) and parts["values"].any():
                del parts["values"]  # These are not weights, but the usual form of an adjacency matrix in R.
        if "p_values" in returned:
            p_values = self.parse_p_values(returned["p_values"], sample.variable_count)
            parts["p_values"] = p_values
            parts["scores"] = p_values if isinstance(p_values, Failure) else -p_values
        if "scores" in returned:
            parts["scores"] = self.parse_pair_values(returned["scores"], sample.variable_count, "scores")
        return next((part for part in parts.values() if isinstance(part, Failure)), parts)

    def _parse_matrix(
        self, returned: Any, key: str | None, sample: Samples, is_conditional: bool
    ) -> dict[str, Any] | Failure:
        """Return the "edges" in the matrix `returned` for `sample`, and any "values" and "precision".

        `key` is "edges" or "precision", or None for a bare matrix. A bare float matrix with a positive diagonal is
        an estimate of K, like "precision", unless it holds partial correlations or only zeros and ones. Any other
        float matrix holds edge weights.
        """
        shape = sample.variable_count, sample.variable_count
        matrix = self.convert_to_array(returned, shape, qualifier=f" as '{key}'" if key else "")
        if not np.isfinite(get_off_diagonal(matrix)).all():
            return Failure("the matrix has NaN or infinite entries")
        matrix = symmetrize_zeros(matrix, self.label)
        pair_indices = get_pair_indices(sample.variable_count)
        parts: dict[str, Any] = {"edges": matrix[pair_indices] != 0}
        if key is None:
            is_adjacency = _is_binary(matrix) and parts["edges"].any()
            has_partial_correlations = is_conditional and _is_partial_correlation_matrix(matrix, sample)
            may_be_estimate = _has_float_dtype(returned) and not is_adjacency and not has_partial_correlations
        else:
            may_be_estimate = key == "precision"
        if may_be_estimate and (matrix.diagonal() > 0).all():
            entries = scale_to_unit_diagonal(matrix)[pair_indices]
            parts["precision"] = matrix
            parts["values"] = 0.0 - entries if is_conditional else entries  # Negation would give -0.0.
        elif key == "precision":
            return Failure("its precision has a diagonal entry that is not positive")
        elif _has_float_dtype(returned):
            parts["values"] = matrix[pair_indices]
        return parts


def _allocate_result_arrays(batch_shape: tuple[int, int], variable_count: int) -> dict[str, Floats]:
    """Return a procedure's arrays, with no edges and otherwise NaN. `batch_shape` is (replicate, level)."""
    pair_shape = (*batch_shape, count_pairs(variable_count))
    return {
        "edges": np.zeros(pair_shape),
        "values": np.full(pair_shape, np.nan),
        "scores": np.full(pair_shape, np.nan),
        "p_values": np.full(pair_shape, np.nan),
        "precision": np.full((*batch_shape, variable_count, variable_count), np.nan),
    }


def _takes_correlations(function: Any) -> bool:
    return isinstance(function, RFunction) and function.takes_correlations


def _has_float_dtype(matrix: Any) -> bool:
    return np.asarray(to_dense(matrix)).dtype.kind == "f"


def _is_binary(values: Floats) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def _is_partial_correlation_matrix(matrix: Floats, sample: Samples) -> bool:
    """Return whether `matrix` has a unit diagonal, and signs that mostly agree with the correlations of `sample`.

    A matrix with a unit diagonal may also be K, whose off-diagonal entries have the opposite signs.
    """
    if not np.allclose(matrix.diagonal(), 1, rtol=0, atol=ZERO_TOLERANCE):
        return False
    return bool(np.triu(matrix * sample.correlations[0], 1).sum() > 0)


def _resemble_probabilities(matrices: Floats) -> bool:
    """Return whether the entries of `matrices` (fit, N, N) lie in [0, 1], vary, and are mostly non-zero.

    Edge weights, in contrast, are mostly zero or small.
    """
    entries = matrices[:, *get_pair_indices(matrices.shape[1])]
    diagonals = np.nan_to_num(matrices.diagonal(axis1=1, axis2=2))
    if len(np.unique(entries)) < 3 or entries.min() < 0 or entries.max() > 1 or np.ptp(diagonals) > 1e-6:
        return False
    is_mostly_nonzero = np.mean(entries > 0) > 0.5
    has_large_entries = entries.max() > 0.99 or np.mean(entries > 0.5) > 0.15
    return bool(entries.all() or (is_mostly_nonzero and has_large_entries))
