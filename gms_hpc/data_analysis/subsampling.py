"""Stability: how often each edge is selected again in random subsamples of a dataset.

Rows are drawn without replacement. Repeated rows would look heavy-tailed to the default test, and would count as new
evidence in every other test.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints, Rng, count_pairs
from gms_hpc.core.executor import Executor
from gms_hpc.core.threads import limit_threads
from gms_hpc.data_analysis.centrality import compute_centralities
from gms_hpc.data_analysis.fitting import DatasetFit
from gms_hpc.errors import GmsError, InputError, format_option
from gms_hpc.models.distributions.sampling import BATCH_VALUES
from gms_hpc.selection.difference import TwoGroupSamples
from gms_hpc.selection.fit_context import FitSettings
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.partial_auto.diagnosis import diagnose_sample
from gms_hpc.selection.samples import DEFAULT_DESIGN, Samples

# Fewer clusters have too few subsets, so rows or blocks are drawn instead.
_MIN_CLUSTER_COUNT = 8
_BLOCK_COUNT = 20
# With half of the rows, an edge whose adjusted p-value is 10⁻⁵ would be lost in a third of the subsamples.
_SUBSAMPLE_FRACTION = 0.8


class Stability(NamedTuple):
    """The summary of a method's fits to subsamples."""

    # (pair,): the fraction of the successful fits that select each pair.
    selection_frequencies: Floats
    # (subsample, centrality, variable), scaled to the sampling error of a new dataset. None for a comparison.
    centrality_deviations: Floats | None
    note: str


def estimate_stability(
    method: Method, fits: list[DatasetFit], alpha: float, subsample_count: int, seed: int, executor: Executor
) -> Stability:
    """Refit `method` at level `alpha` to `subsample_count` subsamples, which the processes of `executor` share.

    `fits` has one fit, or one per group if `method` compares groups. Raise `GmsError` if most refits fail.
    """
    samplers = [Subsampler(fit) for fit in fits]
    fitter = SubsampleFitter(method, samplers, FitSettings((alpha,), seed=seed))
    with limit_threads():
        totals = executor.map_range(fitter.fit_subsamples, subsample_count)
    success_count = sum(total.success_count for total in totals)
    if 2 * success_count < subsample_count:
        raise GmsError(
            f"only {success_count:,} of {subsample_count:,} resamples have a result: the method fails on fewer rows. "
            f"Omit {format_option('bootstrap')}, or choose another method."
        )
    note = (
        f"Stability is the fraction of {success_count:,} subsamples in which a pair is selected again. "
        f"Each has {' and '.join(sampler.describe_size() for sampler in samplers)}, drawn at random."
    )
    if success_count < subsample_count:
        note += f" {subsample_count - success_count:,} more had no result."
    centrality_deviations = None
    if len(samplers) == 1:
        centralities = np.concatenate([batch for total in totals for batch in total.centrality_batches])
        centrality_deviations = samplers[0].deviation_scale * (centralities - centralities.mean(axis=0))
    selection_frequencies = sum(total.selection_counts for total in totals) / success_count
    return Stability(np.asarray(selection_frequencies), centrality_deviations, note)


class Subsampler:
    """Draws subsamples of the retained rows of a fit. The sampling unit is a cluster, a block of rows or a row."""

    def __init__(self, fit: DatasetFit) -> None:
        self.sample = fit.retained_sample
        self.is_untied = bool((np.diff(np.sort(self.sample.rows)) > 0).all())
        self.unit_name, self.unit_indices = _assign_sampling_units(fit)
        self.unit_count = len(np.unique(self.unit_indices))

        reserved_fraction = _compute_reserved_fraction(fit)
        drawn_fraction = reserved_fraction + _SUBSAMPLE_FRACTION * (1 - reserved_fraction)
        self.drawn_unit_count = min(round(self.unit_count * drawn_fraction), self.unit_count - 1)
        subsample_size = self.drawn_unit_count / self.unit_count * fit.context.samples.sample_size
        min_sample_size = fit.method.sample_consumer.get_min_sample_size(self.sample.variable_count)
        if subsample_size < min_sample_size:
            raise InputError(
                f"{format_option('bootstrap')} leaves rows out, and this table has none to spare: the method needs "
                f"{min_sample_size:,} rows. Omit that option, or use fewer columns."
            )
        # The delete-d jackknife's factor: a new dataset's estimate varies this many times as much as a subsample's.
        omitted_unit_count = self.unit_count - self.drawn_unit_count
        free_unit_count = self.drawn_unit_count - reserved_fraction * self.unit_count
        self.deviation_scale = np.sqrt(free_unit_count / omitted_unit_count)

    @property
    def supports_batches(self) -> bool:
        """Whether all subsamples have the same size and design, so that they can be fitted as one batch."""
        return self.unit_name == "rows" and self.sample.design.is_unstructured

    def describe_size(self) -> str:
        """Return the size of a subsample in words, such as "16 of the 20 clusters"."""
        return f"{self.drawn_unit_count:,} of the {self.unit_count:,} {self.unit_name}"

    def draw_subsamples(self, rngs: list[Rng]) -> Samples:
        """Draw one subsample with each of `rngs`. There must be only one, unless `supports_batches`."""
        row_masks = [self._draw_units(rng)[self.unit_indices] for rng in rngs]
        design = DEFAULT_DESIGN if self.supports_batches else self.sample.design.drop_rows(~row_masks[0])
        rows = np.array([self.sample.rows[0].compress(row_mask, axis=1) for row_mask in row_masks])
        return Samples(rows, self.is_untied, design)

    def _draw_units(self, rng: Rng) -> Bools:
        """Return a mask of the drawn units. A subject's priority does not depend on which others the group has."""
        if self.unit_name != "subjects":
            return rng.permutation(self.unit_count) < self.drawn_unit_count
        priorities = rng.random(self.unit_indices.max() + 1)
        return priorities < np.sort(priorities[np.unique(self.unit_indices)])[self.drawn_unit_count]


def _assign_sampling_units(fit: DatasetFit) -> tuple[str, Ints]:
    """Return the plural name of the sampling units of `fit`, and the index of each retained row's unit."""
    row_count = fit.retained_sample.sample_size
    clusters, subjects = fit.retained_sample.design.clusters, fit.retained_sample.design.subjects
    if subjects is not None and len(np.unique(subjects)) >= _MIN_CLUSTER_COUNT:
        return "subjects", subjects
    if clusters is not None and len(np.unique(clusters)) >= _MIN_CLUSTER_COUNT:
        return "clusters", np.unique(clusters, return_inverse=True)[1]
    samples = fit.context.samples
    is_time_series = samples.is_prewhitened or diagnose_sample(samples.get_replicate(0), ["serial"])
    if is_time_series and row_count > _BLOCK_COUNT:
        return "blocks of consecutive rows", np.arange(row_count) * _BLOCK_COUNT // row_count
    return "rows", np.arange(row_count)


def _compute_reserved_fraction(fit: DatasetFit) -> float:
    """Return the fraction of the rows that the regressions of `fit` use up, and that no subsample can spare."""
    sample_size = fit.context.samples.sample_size
    variable_count = fit.retained_sample.variable_count
    if fit.method.needs_full_rank and sample_size > variable_count:
        return variable_count / sample_size
    return 0.0


class SubsampleTotals(NamedTuple):
    """The totals of the successful fits to a range of subsamples."""

    success_count: int
    # (pair,): the number of fits that select each pair.
    selection_counts: Ints
    # Each is (subsample, centrality, variable). There are none for a comparison.
    centrality_batches: list[Floats]


class SubsampleFitter:
    """Fits a method to subsamples. Subsample k depends only on the seed and on k, so any rank may fit it."""

    def __init__(self, method: Method, samplers: list[Subsampler], settings: FitSettings) -> None:
        """`samplers` has one sampler per group."""
        self.samplers = samplers
        self.settings = settings
        # The unfitted transforms, such as logarithms and differences, were already applied to the retained rows.
        fitted_transforms = tuple(transform for transform in method.pipeline.transforms if transform.is_fitted)
        # The whole dataset has answered these questions, which a subsample must not raise by chance.
        choices = {
            "constant_rows": "keep",
            "row_factor": "remove" if method.pipeline.row_factor == "remove" else "keep",
        }
        self.method = replace(
            method,
            network=method.network.copy_with_preprocessing(transform=()),
            procedure=method.procedure.copy_with_preprocessing(transform=fitted_transforms, **choices),
        )

    def fit_subsamples(self, subsample_indices: range) -> SubsampleTotals:
        """Fit the subsamples with `subsample_indices`, and total the fits that succeed."""
        success_count = 0
        selection_counts = np.zeros(count_pairs(self.samplers[0].sample.variable_count), np.int64)
        centrality_batches = []
        for batch in self._draw_batches(subsample_indices):
            if failures := batch.find_unusable():
                batch = batch.take_replicates(sorted(set(range(batch.replicate_count)) - failures.keys()))
            if not batch.replicate_count:
                continue
            context = self.method.create_context(batch, self.settings)
            result = self.method.run_procedure(context)
            success_mask = ~result.get_failure_mask()[:, 0]
            success_count += int(success_mask.sum())
            selection_counts += result.edges[success_mask, 0].sum(axis=0)
            if len(self.samplers) == 1:
                centrality_batches.append(compute_centralities(result, context.correlations)[success_mask])
        return SubsampleTotals(success_count, selection_counts, centrality_batches)

    def _draw_batches(self, subsample_indices: range) -> Iterator[Samples]:
        seed = self.settings.seed
        batch_size = 1
        if all(sampler.supports_batches for sampler in self.samplers):
            value_count = sum(sampler.sample.rows.size for sampler in self.samplers)
            batch_size = max(4 * BATCH_VALUES // value_count, 1)
        for start in range(0, len(subsample_indices), batch_size):
            batch_indices = subsample_indices[start : start + batch_size]
            rngs = [np.random.default_rng([abs(seed), seed < 0, index]) for index in batch_indices]
            groups = [
                # Paired groups draw the same numbers, and so mostly the same subjects.
                sampler.draw_subsamples(copy.deepcopy(rngs) if sampler.unit_name == "subjects" else rngs)
                for sampler in self.samplers
            ]
            yield TwoGroupSamples(*groups) if len(groups) == 2 else groups[0]
