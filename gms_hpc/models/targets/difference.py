"""The target of the pairs that differ between two groups, and the samples of both groups."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from gms_hpc.core.arrays import Bools, Floats, Ints, to_symmetric_matrix
from gms_hpc.core.component import Count, Number
from gms_hpc.errors import Infeasible, InputError
from gms_hpc.models.base import ROUNDING_FLOOR, Graph, Model
from gms_hpc.models.distributions.base import Distribution
from gms_hpc.models.distributions.sampling import SampleBatch, SampleRequest, StreamFactory
from gms_hpc.models.targets.base import Target
from gms_hpc.selection.difference import TwoGroupSamples
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.base import Network
from gms_hpc.selection.procedures.base import Procedure
from gms_hpc.selection.samples import Samples

_MAX_ATTEMPT_COUNT = 200


class Difference(Target):
    """The pairs that differ between two groups. The second lacks some edges, or has higher values on some pairs."""

    name: ClassVar[str] = "difference"
    list_options: ClassVar[tuple[str, ...]] = ("second",)
    removed: Number = Field(0.25, ge=0, le=1, description="the fraction of the edges that the second group lacks")
    pair_count: Count | None = Field(None, ge=0, description="in place of removed: this many random pairs differ")
    effect_size: Number | None = Field(None, gt=-2, lt=2, description="what the second group adds to their values")
    ratio: Number = Field(1.0, ge=1, le=100, description="the second group has this many times the sample size")
    paired: Number | None = Field(
        None, gt=-1, lt=1, description="the same subjects are in both groups, with this correlation between their rows"
    )
    second: dict[str, Any] = Field({}, description="options of the distribution that differ there, as {shift: -1}")

    @model_validator(mode="after")
    def _validate_effect_options(self) -> Self:
        if (self.pair_count is None) != (self.effect_size is None):
            raise InputError("'pair_count' and 'effect_size' go together. Give both.")
        if self.pair_count is not None and "removed" in self.model_fields_set:
            raise InputError("'pair_count' and 'effect_size' replace 'removed'. Keep one way to differ.")
        if self.paired is not None and self.ratio != 1:
            raise InputError("'paired' groups have the same size, so they go without 'ratio'.")
        return self

    def build_method(self, network: Network, procedure: Procedure) -> Method:
        return Method(network, procedure, compares_groups=True)

    def validate_distribution(self, distribution: Distribution) -> None:
        if self.second and (distribution.is_plugin or "missing" in self.second):
            raise InputError("'second' takes the options of a built-in distribution, other than 'missing'.")
        if self.paired is not None and distribution.is_plugin:
            raise InputError("'paired' needs a built-in distribution.")
        if distribution.takes_parameters:
            raise InputError(
                f"{distribution.label} draws from 'parameters', which the target difference cannot change."
            )
        self._build_second_distribution(distribution)

    def get_largest_group_size(self, sample_size: int) -> int:
        return round(self.ratio * sample_size)

    def draws_rows(self, distribution: Distribution, method: Method) -> bool:
        if self.paired is not None or super().draws_rows(distribution, method):
            return True
        return not self._build_second_distribution(distribution).is_iid_gaussian

    def compute_truth(self, model: Model, is_conditional: bool, streams: StreamFactory) -> Bools:
        return self._draw_second_model(model, is_conditional, streams)[1]

    def compute_true_values(
        self, model: Model, is_conditional: bool, streams: StreamFactory, network: Network | None
    ) -> Floats:
        second_model, _ = self._draw_second_model(model, is_conditional, streams)
        second_values = super().compute_true_values(second_model, is_conditional, streams, network)
        return second_values - super().compute_true_values(model, is_conditional, streams, network)

    def draw_samples(self, model: Model, distribution: Distribution, request: SampleRequest) -> Iterator[SampleBatch]:
        if not request.sample_sizes:
            return
        second_distribution = self._build_second_distribution(distribution)
        for source, sample_sizes in request.sample_sizes.items():
            second_model, _ = self._draw_second_model(model, source.is_conditional, request.streams)
            first_source = source._replace(scatter_first=source.scatter_first and self.paired is None)
            second_source = source._replace(
                scatter_first=first_source.scatter_first and second_distribution.is_iid_gaussian
            )
            for first_size in sample_sizes:
                second_size = self.get_largest_group_size(first_size)
                first_request = request._replace(sample_sizes={first_source: [first_size]})
                second_request = request.add_stream_prefix("second")._replace(
                    cholesky_factor=second_model.compute_cholesky_factor(),
                    sample_sizes={second_source: [second_size]},
                    sample_sizes_with_rows=[second_size] if first_size in request.sample_sizes_with_rows else [],
                    positions={(source, second_size): request.positions.get((source, first_size), {})},
                    partner_correlation=self.paired or 0.0,
                )
                first_batches = distribution.draw_samples(first_request)
                second_batches = second_distribution.draw_samples(second_request)
                for first_replicate, samples in _align_batches(first_batches, second_batches):
                    if self.paired is not None:
                        samples = TwoGroupSamples(*map(_add_subjects, samples.groups))
                    yield SampleBatch(source, first_replicate, [samples])

    def _build_second_distribution(self, distribution: Distribution) -> Distribution:
        """Return the first group's `distribution`, updated with the options in `second`."""
        if not self.second:
            return distribution
        return distribution.from_options(distribution.model_dump(exclude_unset=True) | self.second)

    def _draw_second_model(self, model: Model, is_conditional: bool, streams: StreamFactory) -> tuple[Model, Bools]:
        """Change random pairs of `model`, keeping K positive definite. Return the new model and the changed pairs.

        The same `streams` give the same result.
        """
        rng = streams("difference")
        graph = model.graph
        candidates, changed_count = self._list_candidate_pairs(graph)
        if self.effect_size is None:
            changed_matrix: Floats = np.eye(graph.variable_count)
        else:
            changed_matrix = model.matrix + (-self.effect_size if is_conditional else self.effect_size)
        for _ in range(_MAX_ATTEMPT_COUNT):
            changed_pairs = np.zeros(len(graph.edge_mask), bool)
            changed_pairs[rng.choice(candidates, changed_count, replace=False)] = True
            matrix = np.where(to_symmetric_matrix(changed_pairs, graph.variable_count), changed_matrix, model.matrix)
            if np.linalg.eigvalsh(matrix)[0] > ROUNDING_FLOOR / 2:
                second_graph = Graph((matrix != 0) & ~np.eye(graph.variable_count, dtype=bool))
                return replace(Model.from_matrix(second_graph, matrix), scales=model.scales), changed_pairs
        raise Infeasible(
            f"with {changed_count} pairs changed, this model's K was not positive definite "
            f"in {_MAX_ATTEMPT_COUNT} attempts"
        )

    def _list_candidate_pairs(self, graph: Graph) -> tuple[Ints, int]:
        """Return the indices of the pairs of `graph` that may differ, and how many of them do."""
        if self.pair_count is None:
            edge_indices = np.flatnonzero(graph.edge_mask)
            min_count = 1 if self.removed > 0 else 0
            return edge_indices, min(max(round(self.removed * len(edge_indices)), min_count), len(edge_indices))
        if self.pair_count > len(graph.edge_mask):
            raise Infeasible(f"pair_count is {self.pair_count}, but there are only {len(graph.edge_mask)} pairs")
        return np.arange(len(graph.edge_mask)), self.pair_count if self.effect_size else 0


def _add_subjects(samples: Samples) -> Samples:
    """Return `samples` with each cluster as a subject, or each row if there are no clusters."""
    clusters = samples.design.clusters
    subjects = np.arange(samples.sample_size) if clusters is None else clusters
    return samples.replace_design(replace(samples.design, subjects=subjects))


def _align_batches(
    first_batches: Iterator[SampleBatch], second_batches: Iterator[SampleBatch]
) -> Iterator[tuple[int, TwoGroupSamples]]:
    """Pair the two groups' batches, whose lengths differ. Yield each overlap's first replicate and its samples."""
    second_batch = next(second_batches)
    start = second_batch.first_replicate
    for first_batch in first_batches:
        while start < _get_stop_replicate(first_batch):
            if start == _get_stop_replicate(second_batch):
                second_batch = next(second_batches)
            overlap = range(start, min(_get_stop_replicate(first_batch), _get_stop_replicate(second_batch)))
            yield start, TwoGroupSamples(_slice_batch(first_batch, overlap), _slice_batch(second_batch, overlap))
            start = overlap.stop


def _get_stop_replicate(batch: SampleBatch) -> int:
    """Return the index of the first replicate after `batch`."""
    return batch.first_replicate + batch.nested_samples[0].replicate_count


def _slice_batch(batch: SampleBatch, replicates: range) -> Samples:
    """Return the samples and failures of these `replicates` from a `batch` of one sample size."""
    (samples,) = batch.nested_samples
    batch_indices = [replicate - batch.first_replicate for replicate in replicates]
    subset = samples.get_subset(batch_indices)
    subset.failures = {
        subset_index: samples.failures[batch_index]
        for subset_index, batch_index in enumerate(batch_indices)
        if batch_index in samples.failures
    }
    return subset
