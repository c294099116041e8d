"""One model in, the sums of each cell's metrics out: draw samples, fit each method, and compare with the truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gms_hpc.core.arrays import Floats
from gms_hpc.core.jit import get_time_excluding_compilation
from gms_hpc.core.task_context import get_task_context
from gms_hpc.errors import Infeasible
from gms_hpc.metrics.base import Comparison, Truth
from gms_hpc.models.base import Model
from gms_hpc.models.distributions.sampling import SampleBatch, SampleRequest, SampleSource, StreamFactory
from gms_hpc.selection.evidence import Evidence
from gms_hpc.selection.fit_context import FitContext, FitSettings
from gms_hpc.selection.result import Result
from gms_hpc.selection.samples import Samples
from gms_hpc.simulation.accumulator import FAILED, MetricAccumulator
from gms_hpc.simulation.execution_plan import ExecutionPlan, Fit, FitGroup, PlannedRequest
from gms_hpc.simulation.failure_log import FailureLog
from gms_hpc.simulation.sweep import SweepRanking
from gms_hpc.simulation.truth import build_truth


class Scorer:
    """Carries out one `ExecutionPlan` on model after model."""

    def __init__(self, plan: ExecutionPlan, failure_log: FailureLog, is_preflight: bool) -> None:
        self.plan = plan
        self._study = study = plan.study
        self._failure_log = failure_log
        self._accumulator = MetricAccumulator(study.all_metrics, len(plan.cell_indices), study.models == 1)
        self._settings = FitSettings(study.alpha, is_preflight=is_preflight)
        self._is_timed = any("time" in metric.needs for metric in study.all_metrics)
        self._warm_groups: set[FitGroup] = set()

    def score_model(self, model: Model, streams: StreamFactory, replicates: range) -> Floats:
        """Return the compensated sums (cell, metric or outcome, field) over the `replicates` of `model`."""
        self._accumulator.clear()
        # Partial and marginal networks share one draw, unless each has a model of its own.
        models_by_kind = [(model, [True, False])]
        if model.precision_model:
            models_by_kind = [(model.precision_model, [True]), (model, [False])]
        for kind_model, conditional_values in models_by_kind:
            for request in self.plan.requests:
                sources = [source for source in request.sample_sizes if source.is_conditional in conditional_values]
                truths = self._build_truths(kind_model, request, sources, streams)
                for batch, validation in self._draw_batches(kind_model, request, list(truths), streams, replicates):
                    self._score_batch(batch, validation, request, truths[batch.source])
        return self._accumulator.get_sums(self.plan.cell_indices)

    def get_empty_sums(self) -> Floats:
        """Return the sums over no sample."""
        self._accumulator.clear()
        return self._accumulator.get_sums(self.plan.cell_indices)

    def _build_truths(
        self, model: Model, request: PlannedRequest, sources: list[SampleSource], streams: StreamFactory
    ) -> dict[SampleSource, Truth]:
        """Return the truth for each of `sources` under which the target exists. The others' samples count as failed."""
        target = self._study.target
        truths = {}
        for source in sources:
            try:
                truths[source] = build_truth(target, model, request.distribution, source.is_conditional, streams)
            except Infeasible as reason:
                get_task_context().set_position(request.positions[source, request.sample_sizes[source][0]], (0,))
                self._failure_log.record_failures(f"the target {target.name}", {0: str(reason)})
        return truths

    def _draw_batches(
        self,
        model: Model,
        request: PlannedRequest,
        sources: list[SampleSource],
        streams: StreamFactory,
        replicates: range,
    ) -> Iterator[tuple[SampleBatch, SampleBatch]]:
        """Yield the batches that `request` needs from `sources`, each with its validation batch or else itself."""
        draw_request = SampleRequest(
            streams,
            model.compute_cholesky_factor(),
            self._study.replicates,
            {source: request.sample_sizes[source] for source in sources},
            request.sizes_with_rows,
            replicates,
            request.positions,
            model.parameters,
        )
        draw_samples = partial(self._study.target.draw_samples, model, request.distribution)
        if request.needs_validation_samples:
            return zip(draw_samples(draw_request), draw_samples(draw_request.for_validation()), strict=True)
        return map(lambda batch: (batch, batch), draw_samples(draw_request))  # noqa: C417 - a generator would add a frame

    def _score_batch(self, batch: SampleBatch, validation: SampleBatch, request: PlannedRequest, truth: Truth) -> None:
        """Fit every method to the batch's samples of each size, and add the results to the accumulator."""
        context = get_task_context()
        self._settings.truth = truth
        failures_by_size = [samples.find_unusable() for samples in batch.nested_samples]
        # Sharing work between sizes would misattribute its time.
        can_nest = len(batch.nested_samples) > 1 and not (self._is_timed or any(failures_by_size))
        nested_evidence = _start_nested_evidence(batch, request) if can_nest else {}
        for size_index, (samples, failures) in enumerate(zip(batch.nested_samples, failures_by_size, strict=True)):
            self._settings.validation_samples = validation.nested_samples[size_index]
            key = batch.source, samples.sample_size
            replicates: Sequence[int] = range(batch.first_replicate, batch.first_replicate + samples.replicate_count)
            if failures:
                context.set_position(request.positions[key], replicates)
                self._failure_log.record_failures(request.distribution.label, failures)
                usable_indices = [index for index in range(samples.replicate_count) if index not in failures]
                if not usable_indices:
                    continue
                samples = samples.get_subset(usable_indices)
                self._settings.validation_samples = validation.nested_samples[size_index].get_subset(usable_indices)
                replicates = [replicates[index] for index in usable_indices]
            outcomes = []
            for group in request.fit_groups[key]:
                outcomes += self._fit_group(group, samples, replicates, truth, nested_evidence.get(group))
            if outcomes:
                self._score_fits(outcomes, replicates, truth)
        # A rank caches many scorers, and each would keep its last samples and model in memory.
        self._settings.truth = self._settings.validation_samples = None

    def _fit_group(
        self,
        group: FitGroup,
        samples: Samples,
        replicates: Sequence[int],
        truth: Truth,
        nested_evidence: Iterator[Evidence] | None,
    ) -> list[tuple[Fit, Result, float]]:
        """Fit `group` to `samples`. Count its batched tests, and return each other fit with its result and seconds."""
        context, method = get_task_context(), group.method
        if self._is_timed and group not in self._warm_groups:  # Compiling and importing must not be timed.
            assert self._settings.validation_samples
            settings = replace(self._settings, validation_samples=self._settings.validation_samples.get_replicate(0))
            for fit in group.single_fits:
                context.set_position(fit.position, replicates[:1])
                fit.method.fit(samples.get_replicate(0), settings)
            self._warm_groups.add(group)
        context.set_position(group.position, replicates)
        start_time = get_time_excluding_compilation()
        if nested_evidence:
            fit_context = FitContext(samples, method.network, self._settings, next(nested_evidence))
        else:
            fit_context = method.create_context(samples, self._settings)
        network_failures = fit_context.evidence.failures if method.is_test else {}
        shared_seconds = get_time_excluding_compilation() - start_time
        self._failure_log.record_failures(group.sample_consumer_label, network_failures)

        if group.test_batch:
            counts = group.test_batch.count_rejections(
                fit_context.evidence, truth.edge_mask, self._settings.non_edge_count
            )
            if network_failures:
                counts[0, list(network_failures)] = FAILED  # In place of the number of selected pairs.
            self._accumulator.add_counts(counts, truth, group.batch_cell_indices)
        outcomes = []
        for fit in group.single_fits:
            context.set_position(fit.position, replicates)
            start_time = get_time_excluding_compilation()
            result = fit.method.run_procedure(fit_context)
            outcomes.append((fit, result, shared_seconds + get_time_excluding_compilation() - start_time))
            if result.failures.keys() - network_failures.keys():
                self._failure_log.record_failures(fit.position["procedure"], result.failures)
        return outcomes

    def _score_fits(self, outcomes: list[tuple[Fit, Result, float]], replicates: Sequence[int], truth: Truth) -> None:
        """Add each fit's metrics to the accumulator. The values of a sweep first rank the pairs together."""
        sweeps: dict[object, SweepRanking] = defaultdict(SweepRanking)
        results = [sweeps[fit.sweep_key].join(result) if fit.sweep_key else result for fit, result, _ in outcomes]
        for (fit, _, seconds), result in zip(outcomes, results, strict=True):
            get_task_context().set_position(fit.position, replicates)
            comparison = Comparison(fit.method, result, truth, self._study.alpha, seconds)
            self._accumulator.add_comparison(comparison, fit.cell_indices)


def _start_nested_evidence(batch: SampleBatch, request: PlannedRequest) -> dict[FitGroup, Iterator[Evidence]]:
    """Map each group with raw evidence to its network's evidence for the batch's samples, in increasing size."""
    members: dict[str, list[tuple[FitGroup, Samples]]] = defaultdict(list)
    for samples in batch.nested_samples:
        for group in request.fit_groups[batch.source, samples.sample_size]:
            if group.has_raw_evidence:
                members[group.sample_consumer_label].append((group, samples))
    iterators: dict[FitGroup, Iterator[Evidence]] = {}
    for pairs in members.values():
        groups, nested_samples = zip(*pairs, strict=True)
        iterators |= dict.fromkeys(groups, iter(groups[0].method.network.compute_nested_evidence(nested_samples)))
    return iterators
