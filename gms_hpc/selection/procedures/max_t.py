"""The max-T test, by a multiplier bootstrap of influence functions (Drton and Perlman 2007; Romano and Wolf 2005).

Under the null hypothesis the pairs' z-scores are jointly normal, with the correlations of the rows' influences on them.
So standard normal multipliers on the rows, times the influences scaled to unit length, are draws of all the z-scores.
"""

import math
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

import numpy as np
from pydantic import Field

from gms_hpc.core.arrays import Floats, Ints, get_pair_indices
from gms_hpc.core.component import Count
from gms_hpc.core.jit import kernel
from gms_hpc.core.task_context import iterate_replicates
from gms_hpc.selection.fit_context import FitContext
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.selection.result import Result
from gms_hpc.selection.samples import standardize_columns

# The rows only estimate the influences' correlations, and this many give those to within 0.01.
_MAX_ROW_COUNT = 10_000
_MAX_BLOCK_VALUE_COUNT = 4_000_000


class MaxT(Procedure):
    """Compares each pair with the largest statistic of simulated nulls. It gains on Holm where pairs are dependent."""

    name: ClassVar[str] = "max_t"
    controlled_error_rate: ClassVar[str] = "FWER"
    is_test: ClassVar[bool] = True
    draws: Count = Field(1000, ge=100, le=100_000, description="how many times the null is simulated")
    step_down: bool = Field(True, description="leave the pairs already rejected out of the maximum")

    @property
    def needs_rows(self) -> bool:
        return True

    def find_incompatibility(self, network: Network) -> str | None:
        return None if network.has_residuals else "max_t works only under pearson, partial and partial_auto"

    def select_edges(self, context: FitContext) -> Result:
        evidence = context.evidence
        adjusted_p_values = np.ones(evidence.shape)
        failures = dict(evidence.failures)
        for replicate in iterate_replicates(len(adjusted_p_values)):
            if replicate in evidence.failures:
                continue
            residuals = evidence.get_residuals(replicate)
            if residuals is None:
                failures[replicate] = "max_t needs more rows than columns"
            else:
                adjusted_p_values[replicate] = self._adjust_p_values(evidence.p_values[replicate], residuals, context)
        edges = adjusted_p_values[:, None] <= np.array(context.settings.alphas)[:, None]
        return replace(Result.from_evidence(edges, evidence), adjusted_p_values=adjusted_p_values, failures=failures)

    def _adjust_p_values(self, p_values: Floats, residuals: Floats, context: FitContext) -> Floats:
        """Return one sample's adjusted `p_values`, from the `residuals` (variable, observation) that they test."""
        from scipy.special import ndtri

        order = np.argsort(-p_values, kind="stable")
        sorted_p_values = p_values[order]
        tail_count = 1 if context.evidence.is_one_sided else 2
        z_scores = -ndtri(sorted_p_values / tail_count)
        exceedance_counts = self._simulate_exceedances(z_scores, order, residuals, context)
        # The draws cannot resolve very small p-values. There Bonferroni's bound is the sharper one.
        family_sizes = np.arange(1, len(order) + 1) if self.step_down else len(order)
        adjusted = np.clip((exceedance_counts + 1) / (self.draws + 1), sorted_p_values, family_sizes * sorted_p_values)
        return np.maximum.accumulate(adjusted[::-1])[::-1][np.argsort(order)]

    def _simulate_exceedances(self, z_scores: Floats, order: Ints, residuals: Floats, context: FitContext) -> Ints:
        """Count the draws whose maximum reaches each of the increasing `z_scores`, which are of the pairs `order`."""
        stride = math.ceil(residuals.shape[1] / _MAX_ROW_COUNT)
        columns = standardize_columns(residuals[:, ::stride]).astype(np.float32)
        variable_count, row_count = columns.shape
        first_indices, second_indices = get_pair_indices(variable_count)
        pair_count = len(order)
        exceedance_counts = np.zeros(pair_count, np.int64)
        for block_index, draw_count in enumerate(_compute_block_sizes(self.draws, row_count)):
            multipliers = _draw_multipliers(context.settings.seed, block_index, row_count, draw_count)
            maxima = np.full(draw_count, -np.inf, np.float32)
            pair_block_count = len(_compute_block_sizes(pair_count, max(row_count, draw_count)))
            for ranks in np.array_split(np.arange(pair_count), pair_block_count):
                pairs = order[ranks]
                null_scores = _compute_influences(columns, first_indices[pairs], second_indices[pairs]) @ multipliers
                if not context.evidence.is_one_sided:
                    np.abs(null_scores, out=null_scores)
                step_down_counts = _count_exceedances(null_scores, z_scores[ranks], maxima)
                if self.step_down:
                    exceedance_counts[ranks] += step_down_counts
            if not self.step_down:
                exceedance_counts += draw_count - np.searchsorted(np.sort(maxima), z_scores)
        return exceedance_counts


@lru_cache(maxsize=4)
def _draw_multipliers(seed: int, block_index: int, row_count: int, draw_count: int) -> Floats:
    """Return standard normals (row, draw). All samples can share them, because each has its own influences."""
    rng = np.random.default_rng([abs(seed), seed < 0, block_index])
    return rng.standard_normal((row_count, draw_count), np.float32)


def _compute_block_sizes(item_count: int, values_per_item: int) -> list[int]:
    """Split `item_count` items into blocks of at most `_MAX_BLOCK_VALUE_COUNT` values, and return the blocks' sizes."""
    block_size = max(_MAX_BLOCK_VALUE_COUNT // values_per_item, 1)
    return [min(block_size, item_count - start) for start in range(0, item_count, block_size)]


@kernel("f4[:, ::1](f4[:, ::1], i8[::1], i8[::1])", reorder_sums=True)
def _compute_influences(columns: Floats, first_indices: Ints, second_indices: Ints) -> Floats:
    """Return each row's influence xy − r(x² + y²)/2 on the correlation r of each pair, scaled to unit length.

    A pair is the standardized `columns` at one of `first_indices` and of `second_indices`. The result is (pair, row).
    """
    influences = np.empty((len(first_indices), columns.shape[1]), np.float32)
    for pair in range(len(first_indices)):
        x = columns[first_indices[pair]]
        y = columns[second_indices[pair]]
        influence = influences[pair]
        half_correlation = np.float32(np.dot(x, y) / len(x) / 2)
        sum_of_squares = np.float32(1e-30)
        for t in range(len(x)):
            influence[t] = x[t] * y[t] - half_correlation * (x[t] * x[t] + y[t] * y[t])
            sum_of_squares += influence[t] * influence[t]
        influence *= np.float32(1 / np.sqrt(sum_of_squares))
    return influences


@kernel("i8[::1](f4[:, ::1], f8[::1], f4[::1])", reorder_sums=True)
def _count_exceedances(null_scores: Floats, z_scores: Floats, maxima: Floats) -> Ints:
    """Count, for each of the increasing `z_scores`, the draws whose running maximum reaches it.

    `maxima` holds each draw's running maximum of `null_scores`, (pair, draw), and is updated in place.
    """
    counts = np.zeros(len(z_scores), np.int64)
    for pair in range(len(z_scores)):
        count = 0
        z_score = np.float32(z_scores[pair])
        for draw in range(len(maxima)):
            maxima[draw] = max(maxima[draw], null_scores[pair, draw])
            count += maxima[draw] >= z_score
        counts[pair] = count
    return counts
