"""The preprocessing steps of a method, in their fixed order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.selection.preprocessing.adjustment import adjust_covariates
from gms_hpc.selection.preprocessing.ambiguities import (
    describe_constant_rows,
    describe_row_factors,
    find_constant_rows,
    find_excess_constant_rows,
)
from gms_hpc.selection.preprocessing.base import PreprocessingOptions, Transform
from gms_hpc.selection.preprocessing.duplicate_rows import find_duplicate_rows
from gms_hpc.selection.preprocessing.imputation.multiple_imputation import draw_imputations
from gms_hpc.selection.preprocessing.prewhitening import Prewhiten
from gms_hpc.selection.samples import DEFAULT_DESIGN, Failures, Samples
from gms_hpc.tabular.dataset import Design


class PreprocessingStep(NamedTuple):
    """The output of one step of a `Pipeline`."""

    name: Literal["transform", "drop_constant", "deduplicate", "drop_incomplete", "impute", "decorrelate"]
    samples: Samples
    # Set only in the step "transform".
    transform: Transform | None = None


@dataclass(frozen=True)
class Pipeline:
    """The steps that a method's `PreprocessingOptions` request. `iterate_steps` runs them in order."""

    transforms: tuple[Transform, ...] = ()
    cluster: bool = False
    adjust: bool = False
    missing: str = "refuse"
    drops_duplicate_rows: bool = False
    constant_rows: str = "ask"
    row_factor: str = "ask"
    checks_ambiguities: bool = False

    @classmethod
    def from_options(cls, *components: PreprocessingOptions) -> Pipeline:
        """Combine the steps of `components`. The last one that sets a choice such as `missing` determines it."""
        transforms = [transform for component in components for transform in component.transform]
        if any(component.prewhiten for component in components) and not any(
            isinstance(transform, Prewhiten) for transform in transforms
        ):
            transforms.append(Prewhiten())

        def get_choice(option: str) -> str:
            default = PreprocessingOptions.model_fields[option].default
            choices = [getattr(component, option) for component in reversed(components)]
            return next((choice for choice in choices if choice != default), default)

        return cls(
            transforms=tuple(transforms),
            cluster=any(component.cluster for component in components),
            adjust=any(component.adjust for component in components),
            missing=get_choice("missing"),
            drops_duplicate_rows=any(component.drops_duplicate_rows for component in components),
            constant_rows=get_choice("constant_rows"),
            row_factor=get_choice("row_factor"),
            checks_ambiguities=any(component.checks_ambiguities for component in components),
        )

    def to_options(self) -> dict[str, Any]:
        """Return the `PreprocessingOptions` that request these steps."""
        names = "cluster", "adjust", "missing", "constant_rows", "row_factor"
        return {"transform": self.transforms} | {name: getattr(self, name) for name in names}

    @property
    def unfitted_transforms(self) -> list[Transform]:
        """The transforms that run first, before missing values are handled."""
        return [transform for transform in self.transforms if not transform.is_fitted]

    def is_identity_for(self, samples: Samples) -> bool:
        """Return whether no step would change `samples`."""
        if samples.design is DEFAULT_DESIGN and samples.is_untied:  # The fast path of most studies.
            return not (self.transforms or self.find_ambiguities(samples))
        design = self._restrict_design(samples.design)
        is_adjusted = design.clusters is not None or design.covariates is not None
        has_unused_subjects = design.subjects is not samples.design.subjects
        return not (self.transforms or is_adjusted or has_unused_subjects or self.is_sample_specific(samples))

    def is_sample_specific(self, samples: Samples) -> bool:
        """Return whether the replicates of `samples` may be left with different numbers of rows, or with none."""
        if samples.design.has_missing or self.constant_rows == "drop" or self.find_ambiguities(samples):
            return True
        return self.drops_duplicate_rows and bool(find_duplicate_rows(samples).any())

    def find_ambiguities(self, samples: Samples) -> Failures:
        """Return the question for each of `samples` on which the method needs a choice that the options do not make."""
        return self.describe_ambiguities(samples) if self.checks_ambiguities else {}

    def describe_ambiguities(self, samples: Samples) -> Failures:
        """Return the question for each of `samples` that has constant rows or a row factor, with no option for it."""
        questions = describe_row_factors(samples) if self.row_factor == "ask" else {}
        return questions | (describe_constant_rows(samples) if self.constant_rows == "ask" else {})

    def iterate_steps(self, sample: Samples, seed: int) -> Iterator[PreprocessingStep]:
        """Yield the output of each unfitted transform of `sample`, a batch of one, and then `iterate_row_steps`.

        Nothing is validated here. A step runs only when it is requested, so the caller can first check its input.
        """
        design = self._restrict_design(sample.design)
        if design is not sample.design:  # Otherwise the statistics that `sample` has cached stay in use.
            sample = sample.replace_design(design)
        for transform in self.unfitted_transforms:
            sample = transform.apply(sample)
            yield PreprocessingStep("transform", sample, transform)
        yield from self.iterate_row_steps(sample, seed)

    def iterate_row_steps(self, sample: Samples, seed: int) -> Iterator[PreprocessingStep]:
        """Yield the five steps after the unfitted transforms of one `sample`. `seed` seeds the imputations.

        A step that has nothing to do yields the same object as the step before it.
        """
        original = sample
        sample = self.drop_constant_rows(sample)
        yield PreprocessingStep("drop_constant", sample)

        sample = self.drop_duplicate_rows(sample)
        has_lost_rows = sample is not original
        yield PreprocessingStep("deduplicate", sample)

        imputes = sample.design.has_missing and self.missing == "impute"
        # After deduplication this step also normalizes the design's `breaks`.
        if not imputes and (sample.design.has_missing or has_lost_rows):
            sample = self.handle_missing_values(sample, seed)
        yield PreprocessingStep("drop_incomplete", sample)

        if imputes:
            sample = self.handle_missing_values(sample, seed)
        yield PreprocessingStep("impute", sample)

        yield PreprocessingStep("decorrelate", self.decorrelate_rows(sample))

    def _restrict_design(self, design: Design) -> Design:
        """Return `design` without the clusters, subjects or covariates that the options do not adjust for."""
        if not self.cluster and (design.clusters is not None or design.subjects is not None):
            design = replace(design, clusters=None, subjects=None)
        if not self.adjust and design.covariates is not None:
            design = replace(design, covariates=None)
        return design

    def apply_unfitted_transforms(self, samples: Samples) -> Samples:
        """Restrict the design of the batch `samples` to what the method may know, and apply `unfitted_transforms`."""
        samples = samples.replace_design(self._restrict_design(samples.design))
        for transform in self.unfitted_transforms:
            samples = transform.apply(samples)
        return samples

    def drop_constant_rows(self, sample: Samples) -> Samples:
        """Return one `sample` without its excess of constant rows, if `constant_rows` says so."""
        return _drop_rows(sample, find_excess_constant_rows(sample.rows[0])) if self.constant_rows == "drop" else sample

    def drop_duplicate_rows(self, sample: Samples) -> Samples:
        """Return one `sample` without its accidental duplicate rows, if `drops_duplicate_rows`."""
        if not self.drops_duplicate_rows:
            return sample
        duplicate_mask = find_duplicate_rows(sample)[0]
        if self.constant_rows == "keep":
            duplicate_mask &= ~find_constant_rows(sample.rows[0])
        return _drop_rows(sample, duplicate_mask)

    def handle_missing_values(self, sample: Samples, seed: int) -> Samples:
        """Return one `sample` without its incomplete rows, or a batch of its imputations, which `seed` seeds."""
        missing_mask = np.isnan(sample.rows[0])
        drop_mask = missing_mask.all(axis=0) if self.missing == "impute" else missing_mask.any(axis=0)
        design = replace(sample.design, has_missing=False).drop_rows(drop_mask)
        sample = sample.replace_rows(sample.rows.compress(~drop_mask, axis=2), design)
        if not missing_mask[:, ~drop_mask].any():
            return sample
        is_time_series = any(transform.is_fitted for transform in self.transforms)
        rng = sample.create_rng(0, f"imputation {seed}")
        return sample.replace_rows(draw_imputations(sample, rng, is_time_series))

    def decorrelate_rows(self, samples: Samples) -> Samples:
        """Adjust complete `samples` for their design's clusters and covariates, then apply the fitted transforms."""
        steps: list[Callable[[Samples], Samples]] = [
            transform.apply for transform in self.transforms if transform.is_fitted
        ]
        if samples.design.clusters is not None or samples.design.covariates is not None:
            steps.insert(0, partial(adjust_covariates, keeps_order=bool(steps)))
        return DecorrelatedSamples(samples, steps) if steps else samples


def _drop_rows(sample: Samples, drop_mask: Bools) -> Samples:
    """Return one `sample` without the rows of `drop_mask`, which leave no break. It is the same object if none is."""
    if not drop_mask.any():
        return sample
    return sample.replace_rows(sample.rows.compress(~drop_mask, axis=2), sample.design.take_rows(~drop_mask))


class DecorrelatedSamples(Samples):
    """The output of `steps` that mix the rows of `unmixed`. It keeps both, so that a test can rank the rows first."""

    def __init__(self, unmixed: Samples, steps: list[Callable[[Samples], Samples]]) -> None:
        output = unmixed
        for step in steps:
            output = step(output)
        super().__init__(
            output.rows, design=output.design, failures=output.failures, is_prewhitened=output.is_prewhitened
        )
        self._unmixed = unmixed
        self._steps = steps

    @property
    def unmixed(self) -> Samples:
        return self._unmixed

    def take_replicates(self, replicates: Bools | Ints | list[int]) -> Samples:
        return DecorrelatedSamples(self._unmixed.take_replicates(replicates), self._steps)

    def preprocess_rows(self, rows: Floats) -> Samples:
        return DecorrelatedSamples(Samples(rows, design=self._unmixed.design), self._steps)
