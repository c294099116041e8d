"""Deciding when a point of a study with a `standard_error` has enough models."""

import math

import numpy as np

from gms_hpc.core.arrays import Bools, Floats, Ints
from gms_hpc.numerics.running_moments import RunningMoments, compute_nanmean
from gms_hpc.storage.header import Header
from gms_hpc.storage.hyperslabs import Hyperslab, get_hyperslab_shape

# A point is tested at these model counts only, so its results depend neither on the ranks nor on interruptions.
MODEL_COUNT_STEPS = np.round(30 * 1.3 ** np.arange(70), -1).astype(np.int64)

# The moments of some models, by the slices of their points.
type PartialMoments = dict[tuple[slice, ...], RunningMoments]


def apply_initial_model_counts(header: Header) -> Header:
    """Return `header` with the fewest models that could reach its `standard_error`, or as it is if it has none."""
    max_standard_error = header.get_document("study").get("standard_error")
    if not max_standard_error:
        return header
    is_sufficient = is_precise(np.zeros(1), MODEL_COUNT_STEPS.astype(float), max_standard_error)
    min_model_count = MODEL_COUNT_STEPS[is_sufficient.argmax()]
    return header.replace_model_counts(np.minimum(header.planned_model_counts, min_model_count))


def is_precise(variances: Floats, model_counts: Floats | Ints, max_standard_error: float) -> Bools:
    """Return whether means over `model_counts` models, with these `variances`, reach `max_standard_error`.

    The sum of squares is raised by 1, as if one more model had differed from the rest by 1. A rare event that has
    not occurred yet therefore does not pass as a zero variance.
    """
    return variances * (model_counts - 1) + 1 <= max_standard_error**2 * model_counts * (model_counts - 1)


class PrecisionMonitor:
    """Accumulates the variance between models of each mean in a file with `header`. Timings are not monitored."""

    def __init__(self, header: Header) -> None:
        study = header.get_document("study")
        self.header = header
        self.max_standard_error = study["standard_error"]
        self._max_model_count = study["models"]
        self._array_name = "metrics" if header.cell_axes else "statistics"
        # A row's first axis is `matrix`, which is averaged out.
        column_shape = header.get_shape(header.get_row_axes(self._array_name)[1:])
        is_time = header.get_metric_mask("time") if header.cell_axes else np.False_
        self._monitored_mask = np.broadcast_to(~is_time, column_shape).ravel()
        self._moments = RunningMoments((*header.get_shape(header.point_axes), len(self._monitored_mask)))

    def accumulate_block(self, partial_moments: PartialMoments, hyperslab: Hyperslab, rows: dict[str, Floats]) -> None:
        """Add the `rows` in `hyperslab` to `partial_moments`. Each model contributes its mean over its matrices."""
        values = rows[self._array_name].reshape(*get_hyperslab_shape(hyperslab), -1, len(self._monitored_mask))
        model_means = compute_nanmean(values, -2)
        region = hyperslab[1:]
        if region not in partial_moments:
            partial_moments[region] = RunningMoments(model_means.shape[1:])
        partial_moments[region].add_block(model_means, ())

    def merge_moments(self, partial_moments: PartialMoments) -> None:
        """Add the models of `partial_moments`. The last bits of the variances depend on the order of the calls."""
        for region, moments in partial_moments.items():
            self._moments.merge_moments(moments, region)

    def count_moment_bytes(self, hyperslab: Hyperslab) -> int:
        """Return the size of the moments of the points in `hyperslab`."""
        point_count = math.prod(get_hyperslab_shape(hyperslab[1:]))
        return point_count * len(self._monitored_mask) * RunningMoments.BYTES_PER_CELL

    def get_imprecise_mask(self) -> Bools:
        """Return a mask of the points that have a mean with too large an error. A cell with no result has no mean."""
        model_counts = self._moments.count
        precise_mask = is_precise(np.nan_to_num(self._moments.variance), model_counts, self.max_standard_error)
        precise_mask |= model_counts == 0
        return ~precise_mask[..., self._monitored_mask].all(axis=-1).ravel()

    def compute_next_model_counts(self) -> Ints:
        """Return the number of models that each point is to have, once all the planned ones are complete."""
        model_counts = self.header.planned_model_counts
        is_between_steps = ~np.isin(model_counts, MODEL_COUNT_STEPS)
        needs_more = (self.get_imprecise_mask() | is_between_steps) & (model_counts > 0)
        next_steps = MODEL_COUNT_STEPS[np.searchsorted(MODEL_COUNT_STEPS, model_counts, side="right")]
        capped_steps = np.minimum(next_steps, self._max_model_count)
        return np.where(needs_more, np.maximum(capped_steps, model_counts), model_counts)

    def needs_more_models(self) -> bool:
        """Return whether any point is to get more models than are planned."""
        return bool((self.compute_next_model_counts() > self.header.planned_model_counts).any())

    def describe_capped_points(self) -> list[str]:
        """Return a line for each point that has reached the study's `models`, but not its `standard_error`."""
        standard_errors = np.nan_to_num(self._moments.standard_error[..., self._monitored_mask]).max(axis=-1).ravel()
        is_capped = self.header.planned_model_counts >= self._max_model_count
        lines = []
        for point in np.flatnonzero(self.get_imprecise_mask() & is_capped):
            name = self.header.format_flat_index(self.header.point_axes, point) or "the study"
            caveat = "" if standard_errors[point] > self.max_standard_error else ", too few to rule out a rare event"
            lines.append(
                f"{name} stopped at the cap of {self._max_model_count:,} models{caveat}: its largest standard error "
                f"is {standard_errors[point]:.2g}. Raise 'models' to go on."
            )
        return lines
