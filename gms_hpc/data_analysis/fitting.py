"""Preprocessing and fitting a user's dataset: a batch of one sample, through the `Method` that a study runs.

Where a study counts a failure, these functions raise an error that names the cause.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Bools
from gms_hpc.data_analysis import validation
from gms_hpc.data_analysis.group_validation import validate_pooling
from gms_hpc.errors import GmsError, InputError
from gms_hpc.numerics.ranks import compute_normal_scores
from gms_hpc.selection.fit_context import FitContext, FitSettings
from gms_hpc.selection.method import Method
from gms_hpc.selection.networks.correlation import COLLINEARITY_MESSAGE
from gms_hpc.selection.result import Result
from gms_hpc.selection.samples import Samples
from gms_hpc.tabular.dataset import Dataset


class PreprocessedSample(NamedTuple):
    """The output of a method's pipeline on one dataset."""

    # The input of the fit: one sample, or its imputations.
    samples: Samples
    # The rows after the unfitted transforms and after dropping rows, but before imputation and decorrelation.
    retained_sample: Samples
    duplicate_row_count: int
    constant_row_count: int


@dataclass
class DatasetFit:
    """A method's result on a dataset. `retained_sample` and the two counts are as in `PreprocessedSample`."""

    dataset: Dataset
    method: Method
    retained_sample: Samples
    duplicate_row_count: int
    constant_row_count: int
    context: FitContext
    result: Result

    @property
    def is_imputed(self) -> bool:
        """Whether the method was fitted to multiple imputations."""
        return self.context.samples.replicate_count > 1

    def compute_imputed_mask(self) -> Bools:
        """Mark the imputed values, (variable, row). A row that differencing left empty is dropped instead."""
        missing_mask = np.isnan(self.retained_sample.rows[0])
        return missing_mask & ~missing_mask.all(axis=0)


def fit_dataset(dataset: Dataset, method: Method, alpha: float, seed: int = 0) -> DatasetFit:
    """Validate and preprocess `dataset`, and fit `method` at level `alpha`. `seed` is that of the imputations."""
    validation.validate_method(dataset, method)
    sample = validation.build_validated_sample(dataset)
    preprocessed = preprocess_sample(dataset, sample, method, seed)
    return fit_method(dataset, preprocessed, method, alpha, seed)


def preprocess_sample(dataset: Dataset, sample: Samples, method: Method, seed: int) -> PreprocessedSample:
    """Run the pipeline of `method` once on the `sample` of `dataset`, with `seed` for the imputations.

    Each step's output is validated before the next step runs, so that an error can name the step that caused it.
    """
    if dataset.matrix_sample_size:  # A correlation matrix has no rows to preprocess.
        validation.validate_retained_rows(dataset, sample, method)
        return PreprocessedSample(sample, sample, 0, 0)
    raw_rows = sample.rows
    retained_sample = sample
    duplicate_row_count = constant_row_count = 0
    for step in method.pipeline.iterate_steps(sample, seed):
        step_input = sample
        sample = step.samples
        match step.name:
            case "transform":
                assert step.transform
                validation.validate_transform(dataset, step.transform, step_input, sample)
            case "drop_constant":
                constant_row_count = step_input.sample_size - sample.sample_size
            case "deduplicate":
                duplicate_row_count = step_input.sample_size - sample.sample_size
                if question := method.pipeline.find_ambiguities(sample).get(0):
                    raise InputError(f"{question}.")
            case "drop_incomplete":
                retained_sample = sample
                if step_input.design.has_missing and not sample.design.has_missing:
                    validation.validate_complete_rows(dataset, sample)
                validation.validate_retained_rows(dataset, sample, method)
            case "decorrelate" if not retained_sample.design.has_missing:
                validation.validate_adjusted_rows(dataset, step_input, sample, method)
        # A study's own check comes last, because its reasons name no column.
        is_modified = sample.rows is not raw_rows
        if is_modified and step.name not in ("transform", "drop_constant", "deduplicate"):
            raise_if_failed(method, method.find_failure_reason(sample))
    return PreprocessedSample(sample, retained_sample, duplicate_row_count, constant_row_count)


def fit_method(
    dataset: Dataset, preprocessed: PreprocessedSample, method: Method, alpha: float, seed: int
) -> DatasetFit:
    """Fit `method` at level `alpha` to the `preprocessed` sample of `dataset`, or raise the reason that it fails."""
    validate_pooling(dataset, preprocessed.samples)
    settings = FitSettings((alpha,), is_preflight=True, seed=seed)
    context = method.wrap_preprocessed(preprocessed.samples, settings)
    result = method.run_procedure(context)
    retained_sample = preprocessed.retained_sample
    failure_reason = result.failures.get(0)
    if failure_reason == COLLINEARITY_MESSAGE and not retained_sample.design.has_missing:
        normal_scores = Samples(compute_normal_scores(retained_sample.rows))
        validation.validate_full_rank(dataset, normal_scores, " in their ranks")
    raise_if_failed(method, failure_reason)
    return DatasetFit(
        dataset=dataset,
        method=method,
        retained_sample=retained_sample,
        duplicate_row_count=preprocessed.duplicate_row_count,
        constant_row_count=preprocessed.constant_row_count,
        context=context,
        result=result,
    )


def raise_if_failed(method: Method, failure_reason: str | None) -> None:
    """Raise any `failure_reason`. A test fails only because of its input, whereas an estimator may not converge."""
    if failure_reason:
        error_class = InputError if method.is_test else GmsError
        raise error_class(f"{method.sample_consumer.label} failed: {failure_reason}.")
